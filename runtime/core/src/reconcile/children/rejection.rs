//! Why the server refused to update a child.

use serde_json::Value;

use crate::ApiError;
use crate::expr::without_values;

const STATEFUL_SET: &str = "updates to statefulset spec";

pub(super) enum Rejection {
    /// The object that we meant is gone or has changed.
    Replaced,
    Immutable,
    /// The result of the merge is not valid.
    Invalid,
    Other,
}

/// The server has no code for these, only words.
pub(super) fn classify(refusal: &ApiError) -> Rejection {
    const IMMUTABLE: [&str; 6] = [
        "immutable",
        "may not change",
        "cannot change",
        STATEFUL_SET,
        "may not be changed",
        "cannot be changed",
    ];
    // A name or a value may hold the same words, and must not get a child replaced.
    let cause = without_values(cause(refusal));
    let says = |words: &str| cause.contains(words);
    match refusal.code {
        409 if !says("Apply failed with") => Rejection::Replaced,
        422 if says("metadata.uid") => Rejection::Replaced,
        422 if IMMUTABLE.into_iter().any(says) => Rejection::Immutable,
        422 => Rejection::Invalid,
        _ => Rejection::Other,
    }
}

/// Whether a refused trial creation is more than a clash with the object that is still there.
pub(super) fn would_not_pass_once_deleted(refusal: &ApiError) -> bool {
    let clashes =
        ["already allocated", "exceeded quota"].into_iter().any(|words| cause(refusal).contains(words));
    refusal.code != 409 && !clashes
}

/// The server's message, without the name of the object that it starts with.
pub(super) fn cause(refusal: &ApiError) -> &str {
    refusal.message.split_once(" is invalid: ").map_or(&refusal.message, |(_, cause)| cause)
}

/// For a StatefulSet the server lists only the fields that may change, so we name the others that would.
pub(super) fn name_frozen_fields(cause: &str, live: &Value, manifest: &Value) -> String {
    let frozen: Vec<_> = (manifest["spec"].as_object().into_iter().flatten())
        .filter(|(key, wanted)| !cause.contains(&format!("'{key}'")) && !includes(&live["spec"][key], wanted))
        .map(|(key, _)| format!("spec.{key}"))
        .collect();
    if cause.contains(STATEFUL_SET) && !frozen.is_empty() {
        format!("{}: field is immutable", frozen.join(", "))
    } else {
        cause.to_owned()
    }
}

/// Whether `live` is `wanted` but for what the server has defaulted.
fn includes(live: &Value, wanted: &Value) -> bool {
    match (live, wanted) {
        (_, Value::Object(wanted)) => wanted.iter().all(|(key, wanted)| includes(&live[key], wanted)),
        (Value::Array(live), Value::Array(wanted)) => {
            live.len() == wanted.len() && live.iter().zip(wanted).all(|(live, wanted)| includes(live, wanted))
        }
        _ => live == wanted,
    }
}
