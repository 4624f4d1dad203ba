//! What markers imply for the maps around their fields.

use orkestra_core::json;
use orkestra_core::schema::crd::RULES;
use orkestra_core::schema::validation::{KEEPS_PRESENCE, UNCHANGED};
use serde_json::{Value, json};

use super::markers::push;

/// The words that a field's name has to be escaped from in CEL.
const RESERVED: &str = "true false null in as break const continue else for function if import let loop package \
                        namespace return var void while";

/// Gives a map the default `{}` if a field in it has a default, as kro does. Otherwise that default would apply only
/// to the CRs that write the map.
pub(super) fn default_maps(schema: &mut Value) {
    for element in ["items", "additionalProperties"] {
        schema.get_mut(element).into_iter().for_each(default_maps);
    }
    for field in schema
        .get_mut("properties")
        .and_then(Value::as_object_mut)
        .into_iter()
        .flat_map(|all| all.values_mut())
    {
        default_maps(field);
        // The API server checks a default as it is written, and `{}` could break these.
        let has_rules = json::items(&field[RULES]).iter().any(|rule| rule["rule"] != UNCHANGED);
        let has_defaults =
            json::entries(&field["properties"]).any(|(_, inner)| inner.get("default").is_some());
        if has_defaults && !has_rules && field["required"].is_null() && field["default"].is_null() {
            field["default"] = json!({});
        }
    }
}

/// `self == oldSelf` is evaluated only while both exist, so an immutable field could be removed and then set anew.
/// This adds a rule against that to the outermost map that is compared whenever the field changes.
pub(super) fn keep_immutable_fields(root: &mut Value) {
    let mut paths = Vec::new();
    find_immutable(root, &mut Vec::new(), true, &mut paths);
    for path in paths {
        let has = |name: &str| {
            let tests = (1..=path.len()).map(|length| {
                format!(
                    "has({name}.{})",
                    Vec::from_iter(path[..length].iter().map(|key| escaped(key))).join(".")
                )
            });
            format!("({})", Vec::from_iter(tests).join(" && "))
        };
        let rule = format!("{} == {}", has("self"), has("oldSelf"));
        push(
            root,
            RULES,
            json!({"rule": rule, "message": KEEPS_PRESENCE, "fieldPath": format!(".{}", path.join("."))}),
        );
    }
}

fn find_immutable(
    schema: &mut Value,
    path: &mut Vec<String>,
    always_exists: bool,
    found: &mut Vec<Vec<String>>,
) {
    if json::items(&schema[RULES]).iter().any(|rule| rule["rule"] == UNCHANGED) {
        return found.extend((!always_exists).then(|| path.clone()));
    }
    for element in ["items", "additionalProperties"] {
        schema.get_mut(element).into_iter().for_each(keep_immutable_fields);
    }
    let required = json::items(&schema["required"]).to_vec();
    let fields = schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten();
    for (key, field) in fields.filter(|(key, _)| is_accessible(key)) {
        let is_set = required.contains(&key.as_str().into()) || field.get("default").is_some();
        path.push(key.clone());
        find_immutable(field, path, always_exists && is_set, found);
        path.pop();
    }
}

/// Whether both CEL and `fieldPath` can name a field of this name.
fn is_accessible(key: &str) -> bool {
    !key.starts_with(|first: char| first.is_ascii_digit())
        && !key.is_empty()
        && key.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-".contains(letter))
}

fn escaped(key: &str) -> String {
    match RESERVED.split(' ').any(|word| word == key) {
        true => format!("__{key}__"),
        false => key.replace("__", "__underscores__").replace('-', "__dash__"),
    }
}
