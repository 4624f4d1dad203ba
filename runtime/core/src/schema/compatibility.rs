//! Finds the changes between two CRDs that would break stored CRs or their clients, or drop data.

use serde_json::Value;

use super::crd::{self, below};
use super::validation::SIZES;
use crate::{json, well_known};

/// The breaking changes from one CRD to its successor.
#[derive(Debug)]
pub struct BreakingChanges {
    /// Each in words, starting with the version and the field.
    pub changes: Vec<String>,
    /// The value of `approveCrd` that approves exactly these.
    pub id: String,
}

impl BreakingChanges {
    /// `None` if every CR and client of `old` also works with `new`.
    pub fn between(old: &Value, new: &Value) -> Option<Self> {
        let mut changes = Vec::new();
        for (what, pointer) in
            [("scope", "/spec/scope"), ("kind", "/spec/names/kind"), ("name", "/metadata/name")]
        {
            let [was, is] =
                [old, new].map(|crd| crd.pointer(pointer).and_then(Value::as_str).unwrap_or_default());
            changes.extend((was != is).then(|| format!("the CRD's {what} changes from {was} to {is}")));
        }
        for (name, was) in crd::versions(old) {
            let is = crd::version(new, name);
            if is.is_null() {
                changes
                    .push(format!("{name} is withdrawn; `orkestra migrate` must have moved its CRs first"));
                continue;
            }
            if was["served"] == true && is["served"] != true {
                changes.push(format!("{name} is no longer served"));
            }
            if was["subresources"]["status"].is_object() && !is["subresources"]["status"].is_object() {
                changes.push(format!("{name} loses its status subresource"));
            }
            let found = compare(crd::schema(old, name), crd::schema(new, name), "");
            changes.extend(found.into_iter().map(|change| format!("{name}: {change}")));
        }
        let (was_stored, is_stored) = (crd::storage_version(old), crd::storage_version(new));
        if was_stored != is_stored && !crd::has_conversion_webhook(new) {
            let lost = dropped_fields(crd::schema(old, was_stored), crd::schema(new, is_stored));
            changes.extend(lost.iter().map(|path| {
                format!("{path} is dropped when a CR is stored as {is_stored}, since nothing converts it")
            }));
        }
        // A letter comes first, so that YAML never reads it as a number.
        let id = format!("c{}", well_known::short_hash(&changes.join("\n")));
        (!changes.is_empty()).then_some(Self { changes, id })
    }

    /// The same, unless `approved` is their id.
    pub fn unapproved(old: &Value, new: &Value, approved: Option<&str>) -> Option<Self> {
        Self::between(old, new).filter(|breaking| approved != Some(&breaking.id))
    }

    /// What to do about them.
    pub fn advice(&self, entry: &str) -> String {
        format!(
            "make the change in a new version, or approve it with `approveCrd: {}` in the entry {entry}",
            self.id
        )
    }
}

/// The paths in `from` whose values the server prunes when it reads them by the schema `to`.
pub fn dropped_fields(from: &Value, to: &Value) -> Vec<String> {
    let mut dropped = Vec::new();
    pairs(from, to, "", &mut |path, _, to| dropped.extend(to.is_none().then(|| path.to_owned())));
    dropped
}

fn compare(old: &Value, new: &Value, path: &str) -> Vec<String> {
    let mut changes = Vec::new();
    pairs(old, new, path, &mut |path, old, new| {
        let Some(new) = new else {
            return changes.push(format!("{path} is removed, and its values are dropped"));
        };
        let (was, is) = (type_of(old), type_of(new));
        if !accepts(is, was) {
            return changes.push(format!("{path} changes from {was} to {is}"));
        }
        let place = if path.is_empty() { "the CR" } else { path };
        changes.extend(tightened(old, new).into_iter().map(|change| format!("{place} {change}")));
        let is_new = |key: &&Value| !json::items(&old["required"]).contains(key);
        for key in json::items(&new["required"]).iter().filter(is_new).filter_map(Value::as_str) {
            let has_default =
                [old, new].iter().any(|schema| schema["properties"][key].get("default").is_some());
            changes.extend((!has_default).then(|| format!("{} is newly required", below(path, key))));
        }
    });
    changes
}

/// Calls `visit` for each schema in `old`, with its counterpart in `new`; none if the server would prune it.
fn pairs(old: &Value, new: &Value, path: &str, visit: &mut dyn FnMut(&str, &Value, Option<&Value>)) {
    visit(path, old, Some(new));
    if !accepts(type_of(new), type_of(old)) || type_of(new) == "any" {
        return;
    }
    let mut inner = |path: String, old: &Value, counterpart: &Value| match counterpart {
        Value::Object(_) => pairs(old, counterpart, &path, visit),
        _ if keeps_unknown(new) => {}
        _ => visit(&path, old, None),
    };
    let is_implicit = |key: &str| path.is_empty() && matches!(key, "apiVersion" | "kind" | "metadata");
    for (key, field) in json::entries(&old["properties"]).filter(|(key, _)| !is_implicit(key)) {
        inner(below(path, key), field, crd::field(new, key));
    }
    if old["items"].is_object() {
        inner(format!("{path}[]"), &old["items"], &new["items"]);
    }
    if old["additionalProperties"].is_object() || (keeps_unknown(old) && old["type"] == "object") {
        inner(below(path, "*"), &old["additionalProperties"], &new["additionalProperties"]);
    }
}

fn keeps_unknown(schema: &Value) -> bool {
    schema[crd::KEEPS_UNKNOWN] == true || schema["additionalProperties"] == true
}

fn type_of(schema: &Value) -> &str {
    let untyped = if schema["x-kubernetes-int-or-string"] == true { "integer or string" } else { "any" };
    schema["type"].as_str().unwrap_or(untyped)
}

fn accepts(new: &str, old: &str) -> bool {
    new == old
        || matches!(
            (new, old),
            ("any", _) | ("number", "integer") | ("integer or string", "integer" | "string")
        )
}

/// How `new` refuses values that `old` takes, apart from their type and their parts.
fn tightened(old: &Value, new: &Value) -> Vec<String> {
    let mut changes = Vec::new();
    let sizes = SIZES.iter().flat_map(|(_, least, most, _)| [(*least, 1.0), (*most, -1.0)]);
    for (key, sign) in [("minimum", 1.0), ("maximum", -1.0)].into_iter().chain(sizes) {
        let no_size = (key != "minimum" && sign > 0.0).then_some(0.0);
        match (old[key].as_f64().or(no_size), new[key].as_f64()) {
            (Some(was), Some(is)) if sign * (is - was) > 0.0 => {
                changes.push(format!("gets a tighter {key}: {is}, not {was}"))
            }
            (None, Some(is)) => changes.push(format!("gets a {key} of {is}")),
            _ => {}
        }
    }
    let is_checked = |key: &&str| *key != "format" || new["type"] == "string";
    let exact = [
        "pattern",
        "format",
        "multipleOf",
        "exclusiveMinimum",
        "exclusiveMaximum",
        "allOf",
        "anyOf",
        "oneOf",
        "not",
    ];
    for key in exact.into_iter().filter(is_checked) {
        if !new[key].is_null() && new[key] != false && !json::same(&old[key], &new[key]) {
            changes.push(format!("gets another {key}: {}", json::shorten(&new[key].to_string(), 80)));
        }
    }
    let (was, is) = (json::items(&old["enum"]), json::items(&new["enum"]));
    let list = |values: Vec<&Value>| Vec::from_iter(values.into_iter().map(Value::to_string)).join(", ");
    let gone: Vec<_> = was.iter().filter(|value| !is.is_empty() && !is.contains(value)).collect();
    if !gone.is_empty() {
        changes.push(format!("no longer allows {}", list(gone)));
    } else if was.is_empty() && !is.is_empty() {
        changes.push(format!("now allows only {}", list(is.iter().collect())));
    }
    if old["nullable"] == true && new["nullable"] != true {
        changes.push("may no longer be null".into());
    }
    let identity = |schema: &Value| [crd::LIST_TYPE, crd::LIST_KEYS].map(|key| schema[key].clone());
    if matches!(new[crd::LIST_TYPE].as_str(), Some("set" | "map")) && identity(old) != identity(new) {
        changes.push("must now have distinct items".into());
    }
    let rules = |schema| json::items(json::get(schema, &[crd::RULES])).iter();
    for rule in rules(new).filter(|rule| rules(old).all(|known| known["rule"] != rule["rule"])) {
        // A rule that compares with `oldSelf` limits updates, and no stored CR breaks it.
        let rule = json::text(rule, &["rule"]);
        changes.extend((!rule.contains("oldSelf")).then(|| format!("gets the rule `{rule}`")));
    }
    changes
}
