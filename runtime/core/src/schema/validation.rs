//! Checks a value against a CRD's schema as the API server does, but without CEL and formats.

use std::collections::HashSet;

use serde_json::Value;

use super::crd::{self, below};
use crate::json;

/// The CEL rule of `immutable=true`.
pub const UNCHANGED: &str = "self == oldSelf";
/// The message of the rule that goes with it, on a map above the field, which `fieldPath` names.
pub const KEEPS_PRESENCE: &str = "field is immutable, so it cannot be added or removed";

/// The keywords that bound a size: the type that they apply to, both keywords, and the unit.
pub(super) const SIZES: [(&str, &str, &str, &str); 3] = [
    ("string", "minLength", "maxLength", "characters"),
    ("array", "minItems", "maxItems", "items"),
    ("object", "minProperties", "maxProperties", "keys"),
];

/// Everything that is wrong with a value, each as `path: problem`. `old` is the value that is stored, if any.
/// What an update leaves unchanged is not checked.
pub fn violations(schema: &Value, path: &str, value: &Value, old: Option<&Value>) -> Vec<String> {
    let mut found = Vec::new();
    check(schema, path, value, old, &mut found);
    found
}

/// The checks of a schema that only an API server makes, each as `keyword at path`.
pub fn unchecked(schema: &Value) -> Vec<String> {
    let mut found = Vec::new();
    crd::walk(schema, "", &mut |path, schema| {
        let is_known = |rule: &Value| rule["rule"] == UNCHANGED || rule["message"] == KEEPS_PRESENCE;
        let has_cel = !json::items(&schema[crd::RULES]).iter().all(is_known);
        let has_format = schema["type"] == "string" && schema["format"].is_string();
        let has_junctor = schema["x-kubernetes-int-or-string"] != true
            && ["allOf", "anyOf", "oneOf", "not"].iter().any(|key| !schema[key].is_null());
        let checks =
            [(has_cel, "the CEL rules"), (has_format, "the format"), (has_junctor, "the alternatives")];
        let place = if path.is_empty() { "the whole CR" } else { path };
        let checks = checks.into_iter().filter(|(exists, _)| *exists && !path.starts_with("status"));
        found.extend(checks.map(|(_, what)| format!("{what} of {place}")));
    });
    found
}

fn check(schema: &Value, path: &str, value: &Value, old: Option<&Value>, found: &mut Vec<String>) {
    if !schema.is_object() || value.is_null() || old.is_some_and(|old| json::same(old, value)) {
        return;
    }
    found.extend(problems(schema, value).into_iter().map(|problem| format!("{path}: {problem}")));
    for rule in json::items(&schema[crd::RULES]) {
        let Some(old) = old else { break };
        let keys = json::dotted(json::text(rule, &["fieldPath"])).unwrap_or_default();
        if rule["rule"] == UNCHANGED {
            found.push(format!("{path}: {}", rule["message"].as_str().unwrap_or("field is immutable")));
        } else if rule["message"] == KEEPS_PRESENCE
            && json::get(old, &keys).is_null() != json::get(value, &keys).is_null()
        {
            found.push(format!("{}: {KEEPS_PRESENCE}", below(path, &keys.join("."))));
        }
    }
    for key in json::items(&schema["required"]).iter().filter_map(Value::as_str) {
        let was_missing = old.is_some_and(|old| old.is_object() && old.get(key).is_none());
        if value.is_object() && value.get(key).is_none() && !was_missing {
            found.push(format!("{}: is required", below(path, key)));
        }
    }
    for (key, inner) in json::entries(value) {
        check(crd::field(schema, key), &below(path, key), inner, old.and_then(|old| old.get(key)), found);
    }
    let is_keyed = schema[crd::LIST_TYPE] == "map";
    for (at, item) in json::items(value).iter().enumerate() {
        let mut stored = old.filter(|_| is_keyed).into_iter().flat_map(json::items);
        let old = stored.find(|old| identity(schema, old) == identity(schema, item));
        check(&schema["items"], &format!("{path}[{at}]"), item, old, found);
    }
}

/// What is wrong with a value itself, whatever it contains.
pub fn problems(schema: &Value, value: &Value) -> Vec<String> {
    let (actual, size) = match value {
        Value::String(text) => ("string", text.chars().count()),
        Value::Array(items) => ("array", items.len()),
        Value::Object(map) => ("object", map.len()),
        Value::Bool(_) => ("boolean", 0),
        _ if value.as_f64().is_some_and(|number| number.fract() == 0.0) => ("integer", 0),
        _ => ("number", 0),
    };
    if let Some(wanted) = schema["type"]
        .as_str()
        .filter(|wanted| *wanted != actual && (*wanted, actual) != ("number", "integer"))
    {
        return vec![format!("must be of type {wanted}")];
    }
    let mut found = Vec::new();
    let allowed = json::items(&schema["enum"]);
    if !allowed.is_empty() && !allowed.iter().any(|one| json::same(one, value)) {
        found.push(format!(
            "must be one of {}",
            Vec::from_iter(allowed.iter().map(Value::to_string)).join(", ")
        ));
    }
    for (key, exclusive, sign, words) in [
        ("minimum", "exclusiveMinimum", 1.0, ["at least", "above"]),
        ("maximum", "exclusiveMaximum", -1.0, ["at most", "below"]),
    ] {
        let is_exclusive = schema[exclusive] == true;
        let margin = value.as_f64().zip(schema[key].as_f64()).map(|(number, bound)| sign * (number - bound));
        if margin.is_some_and(|margin| margin < 0.0 || (margin == 0.0 && is_exclusive)) {
            found.push(format!("must be {} {}", words[usize::from(is_exclusive)], schema[key]));
        }
    }
    let times = value.as_f64().zip(schema["multipleOf"].as_f64()).map(|(number, step)| number / step);
    if times.is_some_and(|times| (times - times.round()).abs() > 1e-9) {
        found.push(format!("must be a multiple of {}", schema["multipleOf"]));
    }
    for (_, least, most, unit) in SIZES.iter().filter(|(of, ..)| *of == actual) {
        let bound = |key: &str| schema[key].as_u64().and_then(|bound| usize::try_from(bound).ok());
        found.extend(
            bound(least)
                .filter(|least| size < *least)
                .map(|least| format!("must have at least {least} {unit}")),
        );
        found.extend(
            bound(most).filter(|most| size > *most).map(|most| format!("must have at most {most} {unit}")),
        );
    }
    if let Some((pattern, text)) = schema["pattern"].as_str().zip(value.as_str())
        && orkestra_functions::compile_pattern(pattern).is_ok_and(|regex| !regex.is_match(text))
    {
        found.push(format!("must match {pattern}"));
    }
    if matches!(schema[crd::LIST_TYPE].as_str(), Some("set" | "map")) {
        let mut seen = HashSet::new();
        let repeated = json::items(value)
            .iter()
            .map(|item| identity(schema, item))
            .find(|one| !seen.insert(one.clone()));
        found.extend(repeated.map(|one| format!("has {} twice", json::shorten(&one, 80))));
    }
    found
}

/// What tells an item of a list from the others.
fn identity(list: &Value, item: &Value) -> String {
    let keys = json::items(&list[crd::LIST_KEYS]).iter().filter_map(Value::as_str);
    let parts: Vec<_> = keys.map(|key| format!("{key}={}", item[key])).collect();
    if parts.is_empty() { item.to_string() } else { parts.join(",") }
}
