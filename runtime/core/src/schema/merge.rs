//! Merges an overlay into a manifest by the rules of a strategic merge patch, converting scalars on the way.

use std::collections::{HashMap, HashSet};

use orkestra_katalog::shorthand::FieldError;
use orkestra_template::to_text;
use serde_json::{Map, Value};

use super::{Schema, Shape};
use crate::json;

/// The key that says how a map or a list is merged.
pub const DIRECTIVE: &str = "$patch";

/// Fields of which Kubernetes allows one at a time. The one that a patch sets displaces the others.
const ALTERNATIVES: [&[&str]; 5] = [
    &["value", "valueFrom"],
    &["configMapKeyRef", "fieldRef", "fileKeyRef", "resourceFieldRef", "secretKeyRef"],
    &["exec", "grpc", "httpGet", "tcpSocket"],
    &["maxUnavailable", "minAvailable"],
    &["csi", "fc", "hostPath", "iscsi", "local", "nfs"],
];

/// Merges `patch` into a shorthand's manifest: maps at every depth, and lists by their [`Schema::merge_keys`]. Null
/// removes a field. The key of the shorthand's container or port may depend on the CR, so an item without a key
/// stands for that one. After an error, `base` is incomplete. An error shows a value only in double quotes.
pub(crate) fn merge_overlay(base: &mut Value, patch: Value, schema: &Schema) -> Result<(), FieldError> {
    merge(base, patch, schema, "")
}

#[derive(PartialEq)]
enum Directive {
    Merge,
    Replace,
    Delete,
}

impl Directive {
    fn of(patch: &Value) -> Result<Self, FieldError> {
        match patch.get(DIRECTIVE).map(Value::as_str) {
            None => Ok(Self::Merge),
            Some(Some("replace")) => Ok(Self::Replace),
            Some(Some("delete")) => Ok(Self::Delete),
            Some(_) => Err(FieldError::new(DIRECTIVE, "must be `replace` or `delete`")),
        }
    }
}

/// `name` is the key that holds the value. The result is null if the patch removes it.
fn merge(base: &mut Value, patch: Value, schema: &Schema, name: &str) -> Result<(), FieldError> {
    match Directive::of(&patch)? {
        Directive::Merge => {}
        Directive::Replace => *base = Value::Null,
        Directive::Delete => {
            *base = Value::Null;
            return Ok(());
        }
    }
    match (&schema.shape, patch) {
        (_, Value::Null) => *base = Value::Null,
        (Shape::Object { .. } | Shape::Any, Value::Object(patch)) => {
            merge_map(json::map(base), patch, schema)?
        }
        (Shape::List(item), Value::Array(patch)) => {
            let old = if let Value::Array(old) = base.take() { old } else { Vec::new() };
            *base = merge_list(old, patch, schema, item, name)?.into();
        }
        (_, mut patch) => {
            schema.coerce(&mut patch).map_err(|mismatch| {
                FieldError::new("", format!("must be {}, but is {}", mismatch.wanted, mismatch.found))
            })?;
            *base = patch;
        }
    }
    Ok(())
}

fn merge_map(
    base: &mut Map<String, Value>,
    mut patch: Map<String, Value>,
    schema: &Schema,
) -> Result<(), FieldError> {
    // As in a manifest, a key that the schema lacks is left for the API server to judge.
    let field = |key: &str| schema.field(key).unwrap_or(Schema::any());
    patch.retain(|key, value| key != DIRECTIVE && (value.is_null() || !field(key).omits(value)));
    drop_displaced(base, &patch, schema);
    for (key, value) in patch {
        if key.starts_with('$') && schema.field(&key).is_none() {
            return Err(FieldError::new(
                key,
                format!("is not supported; the only directive is `{DIRECTIVE}`"),
            ));
        }
        let mut merged = base.remove(&key).unwrap_or_default();
        merge(&mut merged, value, field(&key), &key).map_err(|error| error.under(&key))?;
        if !merged.is_null() {
            base.insert(key, merged);
        }
    }
    Ok(())
}

/// Removes the fields that Kubernetes would refuse beside those of the patch.
fn drop_displaced(base: &mut Map<String, Value>, patch: &Map<String, Value>, schema: &Schema) {
    let sets =
        |key: &str| patch.get(key).is_some_and(|value| !value.is_null() && value[DIRECTIVE] != "delete");
    for group in ALTERNATIVES.into_iter().filter(|group| group.iter().all(|key| schema.declares(key))) {
        if group.iter().any(|key| sets(key)) {
            base.retain(|key, _| sets(key) || !group.contains(&key.as_str()));
        }
    }
    let is_volume = schema.declares("emptyDir");
    if is_volume && patch.keys().any(|key| key != "name" && sets(key)) {
        base.retain(|key, _| key == "name" || sets(key));
    }
    if schema.declares("rollingUpdate") && sets("type") && patch["type"] != "RollingUpdate" {
        base.remove("rollingUpdate");
    }
}

/// New items follow the old ones, so that the first container stays the first, and a variable can refer to those
/// that were there.
fn merge_list(
    mut items: Vec<Value>,
    patch: Vec<Value>,
    whole: &Schema,
    schema: &Schema,
    name: &str,
) -> Result<Vec<Value>, FieldError> {
    let replaces = |item: &Value| item[DIRECTIVE] == "replace" && json::entries(item).count() == 1;
    if whole.atomic || patch.iter().any(replaces) {
        items.clear();
    }
    let has_own_item = ["containers", "ports"].contains(&name) && items.len() == 1;
    let mut list = KeyedList::new(items, &whole.merge_keys, has_own_item);
    for (index, item) in patch.into_iter().enumerate() {
        if schema.omits(&item) || replaces(&item) {
            continue;
        }
        let spliced = if let Value::Array(inner) = item { inner } else { vec![item] };
        for item in spliced {
            list.merge(item, schema, name).map_err(|error| error.under(&format!("[{index}]")))?;
        }
    }
    list.items.retain(|item| !item.is_null());
    let is_set = !whole.atomic && whole.merge_keys.is_empty();
    if is_set {
        let mut seen = HashSet::new();
        list.items.retain(|item| seen.insert(item.clone()));
    }
    Ok(list.items)
}

/// A list that is being merged. A removed item is null, so that the positions stay valid.
struct KeyedList<'a> {
    items: Vec<Value>,
    keys: &'a [String],
    positions: HashMap<Vec<String>, usize>,
    has_own_item: bool,
}

impl<'a> KeyedList<'a> {
    fn new(items: Vec<Value>, keys: &'a [String], has_own_item: bool) -> Self {
        let positions = items.iter().enumerate().map(|(at, item)| (identity(item, keys), at)).collect();
        Self { items, keys, positions, has_own_item }
    }

    fn merge(&mut self, mut patch: Value, schema: &Schema, name: &str) -> Result<(), FieldError> {
        let found = match self.keys.first() {
            Some(key) if patch.is_object() => self.find(&mut patch, key)?,
            _ if Directive::of(&patch)? == Directive::Delete => {
                return Err(FieldError::new(DIRECTIVE, "cannot delete an item of a list that has no keys"));
            }
            _ => None,
        };
        let at = found.unwrap_or(self.items.len());
        self.items.extend(found.is_none().then_some(Value::Null));
        let item = &mut self.items[at];
        self.positions.remove(&identity(item, self.keys));
        merge(item, patch, schema, "")?;
        let is_new_container = name == "containers" && found.is_none() && item.is_object();
        if is_new_container && item["image"].is_null() {
            let problem = "names a new container, which has no `image`; leave `name` out to change the \
                           shorthand's container";
            return Err(FieldError::new("name", problem));
        }
        if item.is_object() {
            self.positions.insert(identity(item, self.keys), at);
        }
        Ok(())
    }

    /// The position of the item that a patch stands for. The patch is given the keys that it leaves out.
    fn find(&self, patch: &mut Value, first_key: &str) -> Result<Option<usize>, FieldError> {
        let own = self.items.first().filter(|item| self.has_own_item && item.is_object());
        if let Some(own) = own.filter(|_| patch.get(first_key).is_none()) {
            for key in self.keys {
                json::map(patch).entry(key).or_insert_with(|| own[key].clone());
            }
            return Ok(Some(0));
        }
        if json::is_blank(&patch[first_key]) {
            return Err(FieldError::missing(first_key));
        }
        // Server-side apply keys ports by their protocol too, so the default is spelled out.
        if self.keys.iter().any(|key| key == "protocol") && json::is_blank(&patch["protocol"]) {
            patch["protocol"] = "TCP".into();
        }
        Ok(self.positions.get(&identity(patch, self.keys)).copied())
    }
}

/// An item's keys as text, since a template may give `"80"` for 80.
fn identity(item: &Value, keys: &[String]) -> Vec<String> {
    keys.iter().map(|key| to_text(&item[key]).into_owned()).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::schema::{TypeRef, built_in};

    #[test]
    fn among_several_items_every_item_needs_its_key() {
        let schema = &built_in(&TypeRef::new("v1", "Pod")).unwrap().schema;
        let mut pod = json!({"metadata": {"finalizers": ["a"]}, "spec": {"containers": [{"name": "a"}]}});
        let patch = json!({"metadata": {"finalizers": ["b", "a"]}, "spec": {"containers": [{"name": "b", "image": "b"}]}});
        merge_overlay(&mut pod, patch, schema).unwrap();
        let containers = json!([{"name": "a"}, {"name": "b", "image": "b"}]);
        assert_eq!(pod, json!({"metadata": {"finalizers": ["a", "b"]}, "spec": {"containers": containers}}));
        let mut pod = json!({"spec": {"containers": containers}});
        let error = merge_overlay(&mut pod, json!({"spec": {"containers": [{"tty": true}]}}), schema);
        assert_eq!(error.unwrap_err().field, "spec.containers[0].name");
    }

    #[test]
    fn without_a_schema_maps_are_merged_and_lists_replaced() {
        let mut base = json!({"a": {"b": 1, "c": 2}, "list": [1]});
        merge_overlay(&mut base, json!({"a": {"b": null, "$ref": 3}, "list": [2]}), Schema::any()).unwrap();
        assert_eq!(base, json!({"a": {"c": 2, "$ref": 3}, "list": [2]}));
    }
}
