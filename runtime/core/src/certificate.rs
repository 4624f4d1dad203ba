//! Makes the `data` of a TLS Secret: a certificate, signed by a CA whose key is then discarded.

use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::Timestamp;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose, PKCS_ECDSA_P256_SHA256,
};
use serde_json::{Value, json};

/// Allows for a peer whose clock is behind ours.
const BACKDATING: Duration = Duration::from_mins(5);
const LONGEST: Duration = Duration::from_hours(100 * 365 * 24);

/// Returns `tls.crt`, `tls.key` and `ca.crt`, each in base64.
pub fn issue(
    common_name: &str,
    hosts: Vec<String>,
    now: Timestamp,
    valid_for: Duration,
) -> Result<Value, rcgen::Error> {
    let now = SystemTime::from(now);
    let params = |hosts: Vec<String>, name: &str| {
        let mut params = CertificateParams::new(hosts)?;
        params.distinguished_name.push(DnType::CommonName, name);
        params.not_before = (now - BACKDATING).into();
        params.not_after = (now + valid_for.min(LONGEST)).into();
        Ok::<_, rcgen::Error>(params)
    };
    let mut authority = params(Vec::new(), "Orkestra self-signed CA")?;
    authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?)?;

    let mut leaf = params(hosts, common_name)?;
    leaf.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
    leaf.use_authority_key_identifier_extension = true;
    let key = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?;
    let leaf = leaf.signed_by(&key, &authority)?;
    let [leaf, key, authority] =
        [leaf.pem(), key.serialize_pem(), authority.pem()].map(|pem| BASE64_STANDARD.encode(pem));
    Ok(json!({"tls.crt": leaf, "tls.key": key, "ca.crt": authority}))
}
