//! What the API server demands of a CEL rule, apart from its CEL.

use orkestra_core::json;
use orkestra_core::schema::crd::{self, RULES};
use orkestra_core::schema::validation::UNCHANGED;
use serde_json::Value;

/// What is wrong with an item of `x-kubernetes-validations` in `schema`.
pub(super) fn problem(rule: &Value, schema: &Value) -> Option<String> {
    let text = |key: &str| rule[key].as_str().map(str::trim);
    let has_lines = |key: &str| text(key).is_some_and(|text| text.contains(['\n', '\r']));
    if let Some(key) = ["rule", "message", "messageExpression"].into_iter().find(|key| text(key) == Some(""))
    {
        Some(format!("this rule's `{key}` is empty"))
    } else if has_lines("message") {
        Some("this rule's `message` must be one line".into())
    } else if has_lines("rule") && text("message").is_none() {
        Some("a rule of several lines needs a `message`".into())
    } else {
        let path = rule["fieldPath"].as_str().filter(|path| !leads_to_field(schema, path))?;
        Some(format!("`fieldPath` must name a field of `spec`, as in `.replicas`, but is `{path}`"))
    }
}

/// The steps of a path are `.key` and `['key']`.
fn leads_to_field(mut schema: &Value, mut path: &str) -> bool {
    while !path.is_empty() {
        let step = match path.strip_prefix('.') {
            Some(rest) => Some(rest.split_at(rest.find(['.', '[', ']']).unwrap_or(rest.len()))),
            None => path.strip_prefix("['").and_then(|rest| rest.split_once("']")),
        };
        let Some((key, rest)) = step.filter(|(key, _)| !key.is_empty()) else { return false };
        (schema, path) = (crd::field(schema, key), rest);
    }
    schema.is_object()
}

/// The path of an immutable string of any length in a collection of any size. The API server estimates what its
/// rule could cost, and always finds that too much.
pub(super) fn too_costly(schema: &Value, path: &str, is_repeated: bool) -> Option<String> {
    let is_unbounded =
        schema["type"] == "string" && schema["maxLength"].is_null() && schema["enum"].is_null();
    if is_repeated && is_unbounded && json::items(&schema[RULES]).iter().any(|rule| rule["rule"] == UNCHANGED)
    {
        return Some(path.to_owned());
    }
    let inside =
        |key: &str, path: String, is_open: bool| too_costly(schema.get(key)?, &path, is_repeated || is_open);
    json::entries(&schema["properties"])
        .find_map(|(key, field)| too_costly(field, &crd::below(path, key), is_repeated))
        .or_else(|| inside("items", format!("{path}[]"), schema["maxItems"].is_null()))
        .or_else(|| inside("additionalProperties", crd::below(path, "*"), true))
}
