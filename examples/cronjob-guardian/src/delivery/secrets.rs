//! Reads a channel's Secret, each time it is needed.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::api::core::v1::Secret;
use kube::Api;

use super::channels::Unusable;
use super::redact::Redactor;
use crate::crd::channel::SecretKeyRef;
use crate::guardian::Guardian;

const READ_LIMIT: Duration = Duration::from_secs(8);

/// The content of a Secret. It has no `Debug`, and neither has anything that holds a part of it.
pub struct Values {
    /// The field of the spec that names the Secret.
    field: &'static str,
    id: String,
    data: BTreeMap<String, Vec<u8>>,
}

impl Values {
    pub async fn read(
        guardian: &Guardian,
        field: &'static str,
        namespace: &str,
        name: &str,
    ) -> Result<Self, Unusable> {
        let id = format!("{namespace}/{name}");
        let unreadable =
            |why: String| Unusable::Unreadable(format!("{field}: cannot read the Secret {id}: {why}"));
        let client = guardian.handle.client().map_err(|error| unreadable(error.to_string()))?;
        admit(field, namespace, name, &guardian.settings.secret_namespaces, client.default_namespace())?;
        let secrets = Api::<Secret>::namespaced(client, namespace);
        let secret = match tokio::time::timeout(READ_LIMIT, secrets.get_opt(name)).await {
            Ok(Ok(Some(secret))) => secret,
            Ok(Ok(None)) => return Err(Unusable::invalid(field, format!("there is no Secret {id}"))),
            Ok(Err(kube::Error::Api(status))) => return Err(unreadable(status.message)),
            Ok(Err(error)) => return Err(unreadable(Redactor::default().cause(&error))),
            Err(_) => return Err(unreadable("the API server does not answer".into())),
        };
        let data = secret.data.into_iter().flatten().map(|(key, value)| (key, value.0)).collect();
        Ok(Self { field, id, data })
    }

    pub async fn of(guardian: &Guardian, field: &'static str, key: &SecretKeyRef) -> Result<Self, Unusable> {
        Self::read(guardian, field, &key.namespace, &key.name).await
    }

    /// Without the line end that a file or `echo` leaves. An empty value counts as none.
    pub fn optional(&self, key: &str) -> Result<Option<&str>, Unusable> {
        let Some(bytes) = self.data.get(key) else { return Ok(None) };
        let text = str::from_utf8(bytes).map_err(|_| self.fault(key, "is not UTF-8 text"))?;
        Ok(Some(text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']))
            .filter(|text| !text.is_empty()))
    }

    pub fn required(&self, key: &str) -> Result<&str, Unusable> {
        self.optional(key)?.ok_or_else(|| self.fault(key, "is missing or empty"))
    }

    /// Says what is wrong with a value, without showing it.
    pub fn fault(&self, key: &str, what: &str) -> Unusable {
        Unusable::invalid(self.field, format!("the key {key:?} of the Secret {} {what}", self.id))
    }

    #[cfg(test)]
    pub fn sample(data: &[(&str, &str)]) -> Self {
        let data = data.iter().map(|(key, value)| (key.to_string(), value.as_bytes().to_vec())).collect();
        Self { field: "spec.ref", id: "a/b".into(), data }
    }
}

/// Whoever may create a channel could otherwise have any Secret sent away.
fn admit(field: &str, namespace: &str, name: &str, allowed: &[String], own: &str) -> Result<(), Unusable> {
    for (part, text) in [("namespace", namespace), ("name", name)] {
        if !is_name(text) {
            return Err(Unusable::invalid(
                &format!("{field}.{part}"),
                format!("{text:?} is not a valid name"),
            ));
        }
    }
    let allowed: Vec<_> =
        if allowed.is_empty() { vec![own] } else { allowed.iter().map(String::as_str).collect() };
    if allowed.contains(&"*") || allowed.contains(&namespace) {
        return Ok(());
    }
    let why = format!(
        "Secrets are read only from {}, not from {namespace}; move it, or change the setting secret-namespaces",
        allowed.join(", ")
    );
    Err(Unusable::invalid(&format!("{field}.namespace"), why))
}

/// Both names become part of a request's path.
fn is_name(text: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    text.len() <= 253
        && text.starts_with(is_plain)
        && text.chars().all(|c| is_plain(c) || c == '-' || c == '.')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_must_be_in_an_allowed_namespace() {
        let admits = |namespace, allowed: &[&str]| {
            let allowed: Vec<_> = allowed.iter().map(|one| one.to_string()).collect();
            admit("spec.ref", namespace, "hook", &allowed, "own").is_ok()
        };
        assert!(admits("own", &[]) && admits("b", &["a", "b"]) && admits("c", &["*"]));
        assert!(!admits("other", &[]) && !admits("own", &["a", "b"]) && !admits("", &["*"]));
    }

    #[test]
    fn a_name_is_never_a_path() {
        for name in ["../../other/secrets/hook", "..", "a?b", "a%2Fb", ""] {
            let refusal = admit("spec.ref", "own", name, &[], "own").unwrap_err();
            assert_eq!(refusal.to_string(), format!("spec.ref.name: {name:?} is not a valid name"));
        }
    }
}
