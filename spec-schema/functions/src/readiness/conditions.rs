//! Reads an object's `status.conditions`.

use serde_json::Value;

/// A condition's message is cut to this many characters.
pub(super) const MAX_MESSAGE: usize = 300;

pub(super) fn conditions(object: &Value) -> impl Iterator<Item = &Value> {
    object["status"]["conditions"].as_array().into_iter().flatten()
}

/// The first of an object's conditions that has this type.
pub fn condition<'a>(object: &'a Value, kind: &str) -> Option<&'a Value> {
    conditions(object).find(|found| found["type"] == kind)
}

/// Whether a condition's status is `True`.
pub fn is_true(condition: &Value) -> bool {
    condition["status"] == "True"
}

/// The first line of a condition's message, or else its type, status and reason.
pub(super) fn why(condition: &Value) -> String {
    let line = text(&condition["message"]).trim().lines().next().unwrap_or_default();
    if let Some((cut, _)) = line.char_indices().nth(MAX_MESSAGE) {
        return format!("{}…", &line[..cut]);
    }
    let [kind, status, reason] = ["type", "status", "reason"].map(|key| text(&condition[key]));
    match (line, reason) {
        ("", "") => format!("{kind} is {status}"),
        ("", _) => format!("{kind} is {status}: {reason}"),
        _ => line.to_owned(),
    }
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
