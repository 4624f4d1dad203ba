//! Prepares one entry of a kubeconfig for kube, whose parser is stricter than kubectl's.

use std::path::{MAIN_SEPARATOR, Path};

use orkestra_core::json;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// The keys that name a file, which is relative to the kubeconfig.
const FILES: [&str; 4] = ["certificate-authority", "client-certificate", "client-key", "tokenFile"];

/// Reads a cluster, a user or a context of a kubeconfig in `folder`. The error is the path of a wrong field, and
/// not its value, which may be a secret.
pub fn parse<T: DeserializeOwned>(entry: &Value, folder: &Path) -> Result<T, String> {
    let mut entry = entry.clone();
    let extensions = json::map(&mut entry).remove("extensions").unwrap_or_default();
    drop_blanks(&mut entry);
    for (key, value) in json::map(&mut entry) {
        match value.as_str() {
            Some(file) if FILES.contains(&key.as_str()) => {
                *value = folder.join(file).to_string_lossy().into()
            }
            Some(base64) if key.ends_with("-data") => *value = base64.replace(['\r', '\n'], "").into(),
            _ => {}
        }
    }
    if let Some(Value::String(command)) = entry.pointer_mut("/exec/command")
        && command.contains(MAIN_SEPARATOR)
    {
        *command = folder.join(&command).to_string_lossy().into_owned();
    }
    // One of them is passed to an exec plugin as it is.
    entry["extensions"] =
        json::items(&extensions).iter().filter(|it| !it["extension"].is_null()).cloned().collect();
    serde_path_to_error::deserialize(entry).map_err(|error| error.path().to_string())
}

/// In Go, null and the empty text are the same as no value.
fn drop_blanks(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null() && field != "");
            fields.values_mut().for_each(drop_blanks);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_blanks),
        Value::Null => *value = "".into(),
        Value::Number(number) => *value = number.to_string().into(),
        _ => {}
    }
}
