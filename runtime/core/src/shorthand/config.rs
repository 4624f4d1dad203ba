//! ConfigMaps and Secrets.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use orkestra_katalog::shorthand::FieldError;
use orkestra_katalog::shorthand::config::{ConfigMap, Secret};
use serde_json::{Value, json};

use super::Expansion;
use super::values::unless_empty;

pub(super) fn config_map(expansion: &mut Expansion<'_>) -> Result<Value, FieldError> {
    let config_map: ConfigMap = expansion.fields.take()?;
    Ok(json!({"data": unless_empty(config_map.data)}))
}

pub(super) fn secret(expansion: &mut Expansion<'_>) -> Result<Value, FieldError> {
    let secret: Secret = expansion.fields.take()?;
    if secret.tls.is_some() {
        return Ok(json!({"type": secret.r#type.as_deref().unwrap_or("kubernetes.io/tls")}));
    }
    if secret.from_secret.is_some() {
        return Ok(json!({"type": secret.r#type}));
    }
    let mut data = secret.data.ok_or_else(|| FieldError::all_missing(["data", "fromSecret", "tls"]))?;
    // Server-side apply does not track what is sent as `stringData`.
    data.0.values_mut().for_each(|value| *value = STANDARD.encode(&value));
    Ok(json!({"type": secret.r#type.as_deref().unwrap_or("Opaque"), "data": unless_empty(data)}))
}
