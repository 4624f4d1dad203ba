//! Deserializes JSON to the Rust types of users.

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::error::{Error, ErrorKind};

/// Reads a value as a type. The error names the field, and shows no value of a Secret.
pub fn read<T: DeserializeOwned>(value: &Value, what: &str) -> Result<T, Error> {
    let error = match serde_path_to_error::deserialize(value) {
        Ok(read) => return Ok(read),
        Err(error) => error,
    };
    // After a first reconcile that failed, status has only the fields of the runtime and of `emit`. If the
    // type requires the reconciler's own fields, treat that as no status.
    if error.path().to_string() == "status" && error.inner().to_string().starts_with("missing field") {
        let mut without_status = value.clone();
        if without_status.as_object_mut().and_then(|object| object.remove("status")).is_some() {
            return read(&without_status, what);
        }
    }
    let message = format!("{what} does not fit its Rust type");
    Err(match value["kind"].as_str() {
        // The error of serde may quote a value, so it is neither shown nor kept as the source.
        Some("Secret") => Error::new(ErrorKind::Deserialize, format!("{message} at {}", error.path())),
        _ => {
            Error::new(ErrorKind::Deserialize, format!("{message}: {error}")).with_source(error.into_inner())
        }
    })
}
