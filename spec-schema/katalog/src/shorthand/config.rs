//! The fields of `configMaps` and `secrets`, and those for copying an object.

use schemars::JsonSchema;
use serde::Deserialize;

use super::TextMap;

/// The keys of the shorthands that can copy an object, apart from the key that names the original.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Copying {
    /// The namespace of the object to copy. Defaults to that of the CR.
    pub from_namespace: Option<String>,
    /// Makes one object in each of these namespaces, instead of one in `namespace`.
    pub to_namespaces: Option<Vec<String>>,
}

/// The keys of `configMaps`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ConfigMap {
    /// The keys and values. They override those of a copied ConfigMap.
    pub data: Option<TextMap>,
    /// The name of a ConfigMap to copy.
    pub from_config_map: Option<String>,
}

/// The keys of `secrets`. It has no `Debug`, to keep its values out of logs.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Secret {
    /// The keys and their values in plain text.
    pub data: Option<TextMap>,
    /// The Secret's type. Defaults to `Opaque`, or to that of the Secret copied.
    pub r#type: Option<String>,
    /// The name of a Secret to copy.
    pub from_secret: Option<String>,
    /// Whether it is never updated once it exists, which keeps random values stable.
    pub once: Option<bool>,
    /// The age at which a `once` or `tls` Secret is regenerated, such as `90d`.
    pub rotate_after: Option<String>,
    /// Fills the Secret with a self-signed certificate.
    pub tls: Option<Certificate>,
}

/// A self-signed certificate.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Certificate {
    /// Its subject. Defaults to `<name>.<namespace>.svc`.
    pub common_name: Option<String>,
    /// The names that it covers.
    #[serde(default)]
    pub dns_names: Vec<String>,
    /// How long it is valid. Defaults to `rotateAfter`, else `1y`.
    pub valid_for: Option<String>,
}
