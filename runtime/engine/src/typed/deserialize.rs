//! Deserializes JSON to the Rust types of users.

use serde::de::DeserializeOwned;
use serde_json::Value;

/// Reads a value as a type. The error names the field, and shows no value of a Secret.
pub fn read<T: DeserializeOwned>(value: &Value, what: &str) -> Result<T, String> {
    let misfit = match serde_path_to_error::deserialize(value) {
        Ok(read) => return Ok(read),
        Err(misfit) => misfit,
    };
    // After a first reconcile that failed, status holds only what the runtime and `emit` have written. To a
    // type that requires the reconciler's own fields, that is no status yet.
    if misfit.path().to_string() == "status" && misfit.inner().to_string().starts_with("missing field") {
        let mut without_status = value.clone();
        if without_status.as_object_mut().and_then(|object| object.remove("status")).is_some() {
            return read(&without_status, what);
        }
    }
    Err(match value["kind"].as_str() {
        Some("Secret") => format!("{what} does not fit its Rust type at {}", misfit.path()),
        _ => format!("{what} does not fit its Rust type: {misfit}"),
    })
}
