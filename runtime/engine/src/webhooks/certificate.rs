//! The webhooks' certificate: when to make a new one, which CAs the API server must trust, and when to serve it.
//!
//! A rotation only overwrites the Secret, as cert-manager does too. The new CA is then added to each bundle beside
//! the old one, and each replica goes on serving the old certificate until it has seen that.

use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::Timestamp;
use orkestra_compiler::webhooks::Address;
use orkestra_core::operator::webhooks::Rotation;
use orkestra_core::{json, well_known};
use parking_lot::RwLock;
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::serve::key_pair;

/// Time for every API server to learn of a bundle that our own watch has shown.
const PROPAGATION: Duration = Duration::from_secs(5);
/// How long an earlier CA stays trusted, for replicas that are slow to switch.
const OVERLAP: Duration = Duration::from_mins(10);
const MOST_EARLIER_CAS: usize = 3;
const PEM_END: &str = "-----END CERTIFICATE-----";

/// The certificate that new connections get.
#[derive(Debug, Default)]
pub struct ServedCertificate(RwLock<Option<Arc<CertifiedKey>>>);

impl ResolvesServerCert for ServedCertificate {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.0.read().clone()
    }
}

/// The contents of the Secret.
#[derive(Clone)]
struct Pair {
    data: Value,
    key: Arc<CertifiedKey>,
    /// In PEM.
    authorities: Vec<String>,
    seen_at: Instant,
}

impl Pair {
    fn read(data: &Value) -> Result<Self, String> {
        let [certificate, key, authority] = ["tls.crt", "tls.key", "ca.crt"].map(|key| decoded(&data[key]));
        let key = key_pair(("tls.crt", certificate.as_bytes()), ("tls.key", key.as_bytes()))?;
        // Without a CA, the certificate itself is what the API server is told to trust.
        let authorities = certificates(if authority.is_empty() { &certificate } else { &authority });
        Ok(Self { data: data.clone(), key, authorities, seen_at: Instant::now() })
    }
}

/// One replica's progress through a rotation.
pub struct Certificates {
    output: Arc<ServedCertificate>,
    served: Option<Pair>,
    latest: Option<Pair>,
    /// Since when every bundle has had the CA of `latest`.
    trusted_since: Option<Instant>,
}

impl Certificates {
    pub fn new(output: Arc<ServedCertificate>) -> Self {
        Self { output, served: None, latest: None, trusted_since: None }
    }

    pub fn has_one(&self) -> bool {
        self.served.is_some()
    }

    /// Takes in the Secret's `data`. The first certificate is served at once, since there is no other.
    pub fn observe(&mut self, data: &Value) -> Result<(), String> {
        if self.latest.as_ref().is_none_or(|latest| latest.data != *data) {
            (self.latest, self.trusted_since) = (Some(Pair::read(data)?), None);
        }
        if self.served.is_none() {
            self.serve_latest();
        }
        Ok(())
    }

    /// Takes in the `caBundle` of everything that is registered, and switches certificates once that is safe.
    pub fn observe_bundles(&mut self, bundles: &[Value]) {
        let Some((latest, served)) = self.latest.as_ref().zip(self.served.as_ref()) else { return };
        if latest.data == served.data {
            return;
        }
        let trusts = |bundle: &Value| {
            latest.authorities.iter().all(|one| certificates(&decoded(bundle)).contains(one))
        };
        self.trusted_since =
            bundles.iter().all(trusts).then(|| self.trusted_since.unwrap_or_else(Instant::now));
        if self.trusted_since.is_some_and(|since| since.elapsed() >= PROPAGATION) {
            tracing::info!("Serving the webhooks' new certificate");
            self.serve_latest();
        }
    }

    fn serve_latest(&mut self) {
        self.served.clone_from(&self.latest);
        *self.output.0.write() = self.served.as_ref().map(|pair| pair.key.clone());
    }

    /// What a `caBundle` should be, given what it is.
    pub fn bundle(&self, stored: &Value) -> Value {
        let needed = self.latest.iter().chain(&self.served).flat_map(|pair| &pair.authorities);
        let keeps_earlier = self.latest.as_ref().is_none_or(|latest| latest.seen_at.elapsed() < OVERLAP);
        bundle(stored, &needed.cloned().collect::<Vec<_>>(), keeps_earlier)
    }
}

fn bundle(stored: &Value, needed: &[String], keeps_earlier: bool) -> Value {
    let present = certificates(&decoded(stored));
    let earlier: Vec<_> = present.iter().filter(|one| !needed.contains(one)).collect();
    if needed.iter().all(|one| present.contains(one)) && (keeps_earlier || earlier.is_empty()) {
        return stored.clone();
    }
    let mut all: Vec<&str> = Vec::new();
    for one in needed.iter().chain(earlier.into_iter().take(if keeps_earlier { MOST_EARLIER_CAS } else { 0 }))
    {
        all.extend((!all.contains(&one.as_str())).then_some(one.as_str()));
    }
    BASE64_STANDARD.encode(all.concat()).into()
}

fn decoded(base64: &Value) -> String {
    let bytes = BASE64_STANDARD.decode(base64.as_str().unwrap_or_default()).unwrap_or_default();
    String::from_utf8(bytes).unwrap_or_default()
}

fn certificates(pem: &str) -> Vec<String> {
    pem.split_inclusive(PEM_END)
        .filter(|one| one.ends_with(PEM_END))
        .map(|one| format!("{}\n", one.trim()))
        .collect()
}

/// The name that the API server expects in the certificate.
pub fn host(address: &Address) -> String {
    match address {
        Address::Service(service) => format!("{}.{}.svc", service.name, service.namespace),
        Address::Url(url) => url.host_str().unwrap_or_default().trim_matches(['[', ']']).to_owned(),
    }
}

fn expiry(secret: &Value) -> Option<Timestamp> {
    json::text(secret, &["metadata", "annotations", well_known::EXPIRES]).parse().ok()
}

/// Whether to overwrite our own Secret. Any replica replaces a certificate that cannot work, since it may take
/// conversions for one of them to become the leader. Only the leader rotates, by the settings of its Katalog.
pub fn is_due(secret: &Value, host: &str, rotation: Rotation, is_leader: bool, now: Timestamp) -> bool {
    let Some(expiry) = expiry(secret).filter(|_| !secret["data"]["tls.crt"].is_null()) else { return true };
    let left = Duration::try_from(expiry.duration_since(now)).unwrap_or_default();
    let is_old = |threshold| {
        left.is_zero() || (is_leader && (left <= threshold || left > rotation.valid_for + OVERLAP))
    };
    secret["metadata"]["annotations"][well_known::CERTIFIES] != host || rotation.threshold.is_some_and(is_old)
}

/// A new certificate, as a patch of the Secret.
pub fn issue(host: &str, rotation: Rotation, now: Timestamp) -> Result<Value, String> {
    let data = orkestra_core::certificate::issue(
        "Orkestra webhooks",
        vec![host.to_owned()],
        now,
        rotation.valid_for,
    );
    let data = data.map_err(|error| format!("cannot make a certificate for {host}: {error}"))?;
    let expires = format!("{:.0}", now.checked_add(rotation.valid_for).unwrap_or(Timestamp::MAX));
    Ok(
        json!({"metadata": {"annotations": {well_known::EXPIRES: expires, well_known::CERTIFIES: host}}, "data": data}),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    const DAY: Duration = Duration::from_hours(24);

    #[test]
    fn only_the_leader_rotates_but_any_replica_replaces_what_cannot_work() {
        let (usual, began) = (Rotation::default(), Timestamp::now());
        let (never, shorter) =
            (Rotation { threshold: None, ..usual }, Rotation { valid_for: DAY * 90, ..usual });
        let secret = issue("a.b.svc", usual, began).unwrap();
        for (host, rotation, days, by_standby, by_leader) in [
            ("a.b.svc", usual, 334, false, false),
            ("a.b.svc", usual, 336, false, true),
            ("a.b.svc", usual, 366, true, true),
            ("a.b.svc", never, 366, false, false),
            ("a.b.svc", shorter, 0, false, true),
            ("c.b.svc", never, 0, true, true),
        ] {
            let due = [false, true].map(|leads| is_due(&secret, host, rotation, leads, began + DAY * days));
            assert_eq!(due, [by_standby, by_leader], "{host} after {days} days with {rotation:?}");
        }
        assert!(is_due(&Value::Null, "a.b.svc", never, false, began));
    }

    #[test]
    fn a_bundle_gains_the_new_ca_at_once_and_loses_the_old_one_later() {
        let [old, new] = ["old", "new"].map(|name| format!("{name}\n{PEM_END}\n"));
        let only_old = bundle(&Value::Null, std::slice::from_ref(&old), true);
        let both = bundle(&only_old, std::slice::from_ref(&new), true);
        assert_eq!(certificates(&decoded(&both)), [new.clone(), old.clone()]);
        // A replica that still serves the old one has nothing to change.
        assert_eq!(bundle(&both, &[old, new.clone()], false), both);
        assert_eq!(decoded(&bundle(&both, std::slice::from_ref(&new), false)), new);
    }
}
