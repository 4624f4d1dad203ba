//! The certificate that is served when none is given. Its key never leaves the process.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use rcgen::{CertificateParams, DnType, ExtendedKeyUsagePurpose, KeyPair, PKCS_ECDSA_P256_SHA256};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use sha2::{Digest, Sha256};

use crate::host::instance_name;
use crate::shard::is_subdomain;

/// Allows for a client whose clock is behind ours.
const BACKDATING: Duration = Duration::from_hours(1);
/// Some browsers allow no exception for a certificate that lasts much longer.
const VALID_FOR: Duration = Duration::from_hours(365 * 24);
const RENEWED_AFTER: Duration = Duration::from_hours(330 * 24);

#[derive(Debug)]
pub struct SelfSigned {
    names: Vec<String>,
    /// The certificate, and when it was issued.
    current: Mutex<(Arc<CertifiedKey>, SystemTime)>,
}

impl SelfSigned {
    pub fn new(address: IpAddr) -> Result<Self, String> {
        // A client that uses `kubectl port-forward` connects under one of these names.
        let mut names = ["localhost", "127.0.0.1", "::1"].map(String::from).to_vec();
        names.extend(Some(instance_name().to_lowercase()).filter(|name| is_subdomain(name)));
        names.extend((!address.is_unspecified()).then(|| address.to_string()));
        let now = SystemTime::now();
        Ok(Self { current: Mutex::new((issue(&names, now)?, now)), names })
    }

    fn at(&self, now: SystemTime) -> Arc<CertifiedKey> {
        let mut current = self.current.lock();
        if now > current.1 + RENEWED_AFTER {
            match issue(&self.names, now) {
                Ok(renewed) => *current = (renewed, now),
                Err(failure) => tracing::warn!("The last certificate stays in use: {failure}"),
            }
        }
        current.0.clone()
    }
}

impl ResolvesServerCert for SelfSigned {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.at(SystemTime::now()))
    }
}

fn issue(names: &[String], now: SystemTime) -> Result<Arc<CertifiedKey>, String> {
    let make = || -> Result<_, Box<dyn std::error::Error>> {
        let mut params = CertificateParams::new(names)?;
        params.distinguished_name.push(DnType::CommonName, "Orkestra self-signed");
        (params.not_before, params.not_after) = ((now - BACKDATING).into(), (now + VALID_FOR).into());
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let key = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?;
        let certificate = params.self_signed(&key)?.der().clone();
        let fingerprint: Vec<_> =
            Sha256::digest(&certificate).iter().map(|byte| format!("{byte:02X}")).collect();
        let key = PrivatePkcs8KeyDer::from(key.serialize_der()).into();
        let pair = CertifiedKey::from_der(vec![certificate], key, &crate::cryptography::provider())?;
        tracing::info!(
            "Serving a self-signed certificate with the SHA-256 fingerprint {}",
            fingerprint.join(":")
        );
        Ok(Arc::new(pair))
    };
    make().map_err(|error| format!("cannot make a certificate: {error}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_kept_until_shortly_before_it_expires() {
        let (own, now) = (SelfSigned::new([0, 0, 0, 0].into()).unwrap(), SystemTime::now());
        let [first, later, last, again] =
            [Duration::ZERO, VALID_FOR / 2, VALID_FOR, VALID_FOR].map(|age| own.at(now + age).cert.clone());
        assert!(first == later && later != last && last == again);
    }
}
