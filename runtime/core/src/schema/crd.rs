//! The parts of a CustomResourceDefinition, as JSON.

use serde_json::Value;

use crate::json;

pub const KEEPS_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";
pub const RULES: &str = "x-kubernetes-validations";
pub const LIST_TYPE: &str = "x-kubernetes-list-type";
pub const LIST_KEYS: &str = "x-kubernetes-list-map-keys";

pub fn name(crd: &Value) -> &str {
    json::text(crd, &["metadata", "name"])
}

/// Each item of `spec.versions`, with its name.
pub fn versions(crd: &Value) -> impl Iterator<Item = (&str, &Value)> {
    json::items(&crd["spec"]["versions"]).iter().map(|version| (json::text(version, &["name"]), version))
}

/// The item of `spec.versions` that has this name, or null.
pub fn version<'a>(crd: &'a Value, wanted: &str) -> &'a Value {
    versions(crd).find(|(name, _)| *name == wanted).map_or(&Value::Null, |(_, version)| version)
}

/// The `openAPIV3Schema` of a version, or null.
pub fn schema<'a>(crd: &'a Value, name: &str) -> &'a Value {
    &version(crd, name)["schema"]["openAPIV3Schema"]
}

pub fn storage_version(crd: &Value) -> &str {
    versions(crd).find(|(_, version)| version["storage"] == true).map_or("", |(name, _)| name)
}

pub fn set_storage_version(crd: &mut Value, name: &str) {
    for version in json::slot(crd, &["spec", "versions"]).as_array_mut().into_iter().flatten() {
        *json::slot(version, &["storage"]) = (version["name"] == name).into();
    }
}

pub fn has_conversion_webhook(crd: &Value) -> bool {
    crd["spec"]["conversion"]["strategy"] == "Webhook"
}

/// The schema of the value under a key of a map, or null if the schema says nothing of it.
pub fn field<'a>(schema: &'a Value, key: &str) -> &'a Value {
    schema["properties"].get(key).unwrap_or(&schema["additionalProperties"])
}

/// A dotted path with one more key.
pub fn below(path: &str, key: &str) -> String {
    if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") }
}

/// Calls `visit` for a schema and each one inside it, with its path. `[]` stands for the items of a list, and `*`
/// for the values of a map.
pub fn walk<'a>(schema: &'a Value, path: &str, visit: &mut dyn FnMut(&str, &'a Value)) {
    if !schema.is_object() {
        return;
    }
    visit(path, schema);
    json::entries(&schema["properties"]).for_each(|(key, field)| walk(field, &below(path, key), visit));
    walk(&schema["items"], &format!("{path}[]"), visit);
    walk(&schema["additionalProperties"], &below(path, "*"), visit);
}

/// Does to a value what the API server does: removes the nulls that are not allowed, and fills in defaults.
pub fn fill_defaults(schema: &Value, value: &mut Value) {
    match value {
        _ if !schema.is_object() => {}
        Value::Array(items) => items.iter_mut().for_each(|item| fill_defaults(&schema["items"], item)),
        Value::Object(map) => {
            for (key, field) in json::entries(&schema["properties"]) {
                if field["nullable"] != true && map.get(key).is_some_and(Value::is_null) {
                    map.remove(key);
                }
                if let Some(default) = field.get("default") {
                    map.entry(key).or_insert_with(|| default.clone());
                }
            }
            map.iter_mut().for_each(|(key, value)| fill_defaults(field(schema, key), value));
        }
        _ => {}
    }
}
