//! Reads a channel's Secret, each time it is needed.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::api::core::v1::Secret;
use kube::Api;

use super::error::ChannelError;
use super::redact::Redactor;
use crate::crd::channel::SecretKeyRef;
use crate::guardian::Guardian;
use crate::text::is_object_name;

const READ_TIMEOUT: Duration = Duration::from_secs(8);

/// The content of a Secret. Neither this type nor any that contains part of it may implement `Debug`.
pub struct SecretData {
    /// The field of the spec that names the Secret.
    field: &'static str,
    id: String,
    data: BTreeMap<String, Vec<u8>>,
}

impl SecretData {
    pub async fn read(
        guardian: &Guardian,
        field: &'static str,
        namespace: &str,
        name: &str,
    ) -> Result<Self, ChannelError> {
        let id = format!("{namespace}/{name}");
        let unreadable =
            |why: String| ChannelError::Unreadable(format!("{field}: cannot read the Secret {id}: {why}"));
        let client = guardian.handle.client().map_err(|error| unreadable(error.to_string()))?;
        check_access(
            field,
            namespace,
            name,
            &guardian.settings.secret_namespaces,
            client.default_namespace(),
        )?;
        let secrets = Api::<Secret>::namespaced(client, namespace);
        let secret = match tokio::time::timeout(READ_TIMEOUT, secrets.get_opt(name)).await {
            Ok(Ok(Some(secret))) => secret,
            Ok(Ok(None)) => return Err(ChannelError::invalid(field, format!("there is no Secret {id}"))),
            Ok(Err(kube::Error::Api(status))) => return Err(unreadable(status.message)),
            Ok(Err(error)) => return Err(unreadable(Redactor::default().cause(&error))),
            Err(_) => return Err(unreadable("the API server does not answer".into())),
        };
        let data = secret.data.into_iter().flatten().map(|(key, value)| (key, value.0)).collect();
        Ok(Self { field, id, data })
    }

    pub async fn of(
        guardian: &Guardian,
        field: &'static str,
        key: &SecretKeyRef,
    ) -> Result<Self, ChannelError> {
        Self::read(guardian, field, &key.namespace, &key.name).await
    }

    /// Returns a value without the byte order mark or line ending that an editor or `echo` adds. An empty value
    /// counts as missing.
    pub fn optional(&self, key: &str) -> Result<Option<&str>, ChannelError> {
        let Some(bytes) = self.data.get(key) else { return Ok(None) };
        let text = str::from_utf8(bytes).map_err(|_| self.invalid_key(key, "is not UTF-8 text"))?;
        Ok(Some(text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']))
            .filter(|text| !text.is_empty()))
    }

    pub fn required(&self, key: &str) -> Result<&str, ChannelError> {
        self.optional(key)?.ok_or_else(|| self.invalid_key(key, "is missing or empty"))
    }

    /// Builds an error about a key's value, without showing the value.
    pub fn invalid_key(&self, key: &str, what: &str) -> ChannelError {
        ChannelError::invalid(self.field, format!("the key {key:?} of the Secret {} {what}", self.id))
    }

    #[cfg(test)]
    pub fn sample(data: &[(&str, &str)]) -> Self {
        let data = data.iter().map(|(key, value)| (key.to_string(), value.as_bytes().to_vec())).collect();
        Self { field: "spec.ref", id: "a/b".into(), data }
    }
}

/// Checks `secret-namespaces`. Without that, whoever may create a channel could send any Secret out of the cluster.
fn check_access(
    field: &str,
    namespace: &str,
    name: &str,
    allowed: &[String],
    own: &str,
) -> Result<(), ChannelError> {
    for (part, text) in [("namespace", namespace), ("name", name)] {
        // Both become part of the request's path.
        if !is_object_name(text) {
            return Err(ChannelError::invalid(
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
    Err(ChannelError::invalid(&format!("{field}.namespace"), why))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_must_be_in_an_allowed_namespace() {
        let is_allowed = |namespace, allowed: &[&str]| {
            let allowed: Vec<_> = allowed.iter().map(|one| one.to_string()).collect();
            check_access("spec.ref", namespace, "hook", &allowed, "own").is_ok()
        };
        assert!(is_allowed("own", &[]) && is_allowed("b", &["a", "b"]) && is_allowed("c", &["*"]));
        assert!(!is_allowed("other", &[]) && !is_allowed("own", &["a", "b"]) && !is_allowed("", &["*"]));
    }

    #[test]
    fn a_name_is_never_a_path() {
        for name in ["../../other/secrets/hook", "..", "a?b", "a%2Fb", ""] {
            let error = check_access("spec.ref", "own", name, &[], "own").unwrap_err();
            assert_eq!(error.to_string(), format!("spec.ref.name: {name:?} is not a valid name"));
        }
    }
}
