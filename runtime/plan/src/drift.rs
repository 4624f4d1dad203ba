//! Whether a live child is still what we applied.
//!
//! Values are not compared, because the server normalises and defaults them. Instead, whoever changes
//! a field takes it out of our `managedFields` entry.

use serde_json::{Map, Value};

use crate::schema::{Kind, Schema};
use crate::{Object, Reads, json, marks};

/// Whether applying `body` would change nothing.
pub fn is_current(live: &Object, body: &Value, kind: &Kind) -> bool {
    let Some(fields) = live.our_fields() else {
        return false;
    };
    let same_body =
        if is_secret(kind) { same_secret(&live.value(), body, &fields) } else { same_hash(live, body) };
    same_body && covers_object(&fields, body, &kind.schema)
}

/// Whether the child was made from another body than this, whatever others have done to it since.
pub fn is_outdated(live: &Object, body: &Value, kind: &Kind) -> bool {
    if is_secret(kind) { !holds(&live.value()["data"], &body["data"]) } else { !same_hash(live, body) }
}

/// Whether `body` gives up a workload's `replicas`, which we still hold. The server would put it back to 1,
/// so the count is sent along until whoever scales the workload has taken it over.
pub fn would_reset_replicas(live: &Object, body: &Value) -> bool {
    let holds_replicas = |fields: Value| !fields["f:spec"]["f:replicas"].is_null();
    live.type_ref().group() == "apps"
        && body["spec"].as_object().is_some_and(|spec| spec.get("replicas").is_none_or(Value::is_null))
        && live.our_fields().is_some_and(holds_replicas)
}

/// Whether each value of a Secret is as we last wrote it.
pub(crate) fn holds_only_our_data(secret: &Object) -> bool {
    secret
        .our_fields()
        .is_some_and(|fields| covers_map(&fields["f:data"], &secret.value()["data"], Schema::any()))
}

/// Whether it is the core Secret.
pub fn is_secret(kind: &Kind) -> bool {
    kind.type_ref.kind == "Secret" && kind.type_ref.api_version == "v1"
}

fn same_hash(live: &Object, body: &Value) -> bool {
    live.custody.hash.as_deref() == Some(json::text(body, &["metadata", "annotations", marks::HASH]))
}

/// A Secret has no hash, since one would let a reader of metadata guess a weak value.
fn same_secret(live: &Value, body: &Value, fields: &Value) -> bool {
    let maps: [&[&str]; 3] = [&["data"], &["metadata", "labels"], &["metadata", "annotations"]];
    let same_map = |path: &&[&str]| {
        let wanted = json::get(body, path);
        let owned = path.iter().fold(fields, |fields, key| &fields[format!("f:{key}")]);
        let mut owned_keys =
            owned.as_object().into_iter().flat_map(Map::keys).filter_map(|key| key.strip_prefix("f:"));
        holds(json::get(live, path), wanted)
            && owned_keys.all(|key| wanted.get(key).is_some() || key == marks::SHARD)
    };
    maps.iter().all(same_map)
        && ["type", "immutable"].iter().all(|key| body[key].is_null() || body[key] == live[key])
}

/// Whether a map has all the entries of `wanted`.
pub(crate) fn holds(live: &Value, wanted: &Value) -> bool {
    wanted.as_object().into_iter().flatten().all(|(key, value)| live[key] == *value)
}

fn covers_object(fields: &Value, body: &Value, schema: &Schema) -> bool {
    // The server does not track an object's identity.
    const UNTRACKED: [&str; 6] =
        ["name", "namespace", "uid", "resourceVersion", "creationTimestamp", "generation"];
    body.as_object().into_iter().flatten().all(|(key, value)| match key.as_str() {
        "apiVersion" | "kind" => true,
        "metadata" => (value.as_object().into_iter().flatten())
            .filter(|(key, _)| !UNTRACKED.contains(&key.as_str()))
            .all(|(key, value)| covers_key(&fields["f:metadata"], key, value, field(schema, "metadata"))),
        _ => covers_key(fields, key, value, schema),
    })
}

fn field<'a>(schema: &'a Schema, key: &str) -> &'a Schema {
    schema.field(key).unwrap_or(Schema::any())
}

fn covers_key(parent_fields: &Value, key: &str, value: &Value, parent: &Schema) -> bool {
    let schema = field(parent, key);
    let Some(fields) = parent_fields[format!("f:{key}")].as_object() else {
        return claims_nothing(value, schema);
    };
    match value {
        // Without parts it is either atomic, or a free-form map all of whose keys were taken from us.
        Value::Object(map) if fields.is_empty() => map.is_empty() || schema.atomic || parent.declares(key),
        Value::Object(_) => covers_map(&parent_fields[format!("f:{key}")], value, schema),
        Value::Array(items) if !fields.is_empty() => {
            covers_items(fields, items, schema.item().unwrap_or(Schema::any()))
        }
        _ => true,
    }
}

fn covers_map(fields: &Value, value: &Value, schema: &Schema) -> bool {
    value.as_object().into_iter().flatten().all(|(key, value)| covers_key(fields, key, value, schema))
}

/// An empty list that merges by key owns no path, and neither does a map of only such lists.
fn claims_nothing(value: &Value, schema: &Schema) -> bool {
    match value {
        Value::Null => true,
        Value::Array(items) => items.is_empty() && !schema.atomic,
        Value::Object(map) => {
            !map.is_empty() && map.iter().all(|(key, value)| claims_nothing(value, field(schema, key)))
        }
        _ => false,
    }
}

fn covers_items(fields: &Map<String, Value>, items: &[Value], schema: &Schema) -> bool {
    let members: Vec<(&str, Value, &Value)> = (fields.iter())
        .filter_map(|(key, inner)| {
            let (form, identity) = key.split_once(':')?;
            Some((form, serde_json::from_str(identity).ok()?, inner))
        })
        .collect();
    items.iter().all(|item| {
        members.iter().any(|(form, identity, inner)| match (*form, identity) {
            // A key that we left out was defaulted, as a port's protocol is.
            ("k", Value::Object(keys)) => {
                keys.iter().all(|(key, value)| item.get(key).is_none_or(|ours| ours == value))
                    && (inner.as_object().is_some_and(Map::is_empty) || covers_map(inner, item, schema))
            }
            _ => identity == item,
        })
    })
}

/// What is read of a Secret, to compare it and to tell its age.
pub fn secret_reads() -> Reads {
    Reads::of(&[
        &["data"],
        &["type"],
        &["immutable"],
        &["metadata", "labels"],
        &["metadata", "annotations"],
        &["metadata", "creationTimestamp"],
    ])
}
