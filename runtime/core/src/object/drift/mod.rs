//! Whether a live child is still what we applied.
//!
//! Values are not compared, because the server normalises and defaults them. Instead we look at
//! `managedFields`: when someone else changes a field, the server removes it from our entry.

mod fields;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use orkestra_template::to_text;
use serde_json::{Map, Value, json};

pub(crate) use self::fields::{FieldPath, OwnedField};
use crate::schema::Kind;
use crate::{Object, Reads, json, well_known};

/// Whether applying `body` would change nothing.
pub fn is_current(live: &Object, body: &Value, kind: &Kind) -> bool {
    let Some(fields) = live.our_fields() else {
        return false;
    };
    let same_body =
        if is_secret(kind) { same_secret(&live.value(), body, &fields) } else { same_hash(live, body) };
    same_body && FieldPath::all_outside(&fields, body, &kind.schema).is_empty()
}

/// Whether the patch `body` of this field manager is applied: it owns just those fields, with those values.
pub(crate) fn is_patch_current(live: &Object, manager: &str, body: &Value) -> bool {
    live.patched_fields(manager).is_some_and(|set| {
        FieldPath::all_outside(&set, body, &live.kind().schema).is_empty()
            && fields::agree_within(&set, &live.value(), body, &live.kind().schema)
    })
}

/// The fields of `body` that we no longer own in the live object.
pub(crate) fn lost_fields(live: &Object, body: &Value) -> Vec<FieldPath> {
    FieldPath::all_outside(&live.our_fields().unwrap_or_default(), body, &live.kind().schema)
}

/// As [`lost_fields`], plus the fields for which `managedFields` cannot tell. Without a schema, an atomic
/// list looks the same there as one that merges by key.
pub(crate) fn possibly_lost_fields(live: &Object, body: &Value) -> Vec<FieldPath> {
    FieldPath::all_outside_or_empty(&live.our_fields().unwrap_or_default(), body, &live.kind().schema)
}

/// Whether the body that we last applied differs from this one, regardless of what others have changed since.
pub fn is_outdated(live: &Object, body: &Value, kind: &Kind) -> bool {
    if is_secret(kind) { !has_entries(&live.value()["data"], &body["data"]) } else { !same_hash(live, body) }
}

/// Whether `body` omits a workload's `replicas` while we still own that field. The server would reset it to
/// 1, so the caller keeps sending the count until an autoscaler has taken the field over.
pub(crate) fn would_reset_replicas(live: &Object, body: &Value) -> bool {
    body["spec"].is_object() && live.our_fields().is_some_and(|owned| drops_replicas(live, &owned, body))
}

/// Whether `body` omits a workload's `replicas`, which are among the `owned` fields.
pub(crate) fn drops_replicas(live: &Object, owned: &Value, body: &Value) -> bool {
    live.type_ref().group() == "apps"
        && body["spec"]["replicas"].is_null()
        && !owned["f:spec"]["f:replicas"].is_null()
}

/// Whether each value of a Secret is as we last wrote it.
pub(crate) fn has_only_our_data(secret: &Object) -> bool {
    secret.ownership.fields.is_some()
        && lost_fields(secret, &json!({"data": secret.value()["data"]})).is_empty()
}

/// Whether it is the core Secret.
pub fn is_secret(kind: &Kind) -> bool {
    kind.type_ref.kind == "Secret" && kind.type_ref.api_version == "v1"
}

/// `managedFields` does not follow `stringData` into `data`, so drift would go unseen.
pub(crate) fn encode_string_data(secret: &mut Value) {
    if let Some(Value::Object(plain)) = json::map(secret).remove("stringData") {
        let encoded =
            plain.into_iter().map(|(key, value)| (key, BASE64_STANDARD.encode(&*to_text(&value)).into()));
        json::map_at(secret, "data").extend(encoded);
    }
}

fn same_hash(live: &Object, body: &Value) -> bool {
    live.ownership.hash.as_deref() == Some(json::text(body, &["metadata", "annotations", well_known::HASH]))
}

/// A Secret has no hash, since one would let a reader of metadata guess a weak value.
fn same_secret(live: &Value, body: &Value, fields: &Value) -> bool {
    let maps: [&[&str]; 3] = [&["data"], &["metadata", "labels"], &["metadata", "annotations"]];
    let same_map = |path: &&[&str]| {
        let desired = json::get(body, path);
        let owned = path.iter().fold(fields, |fields, key| &fields[format!("f:{key}")]);
        let mut owned_keys =
            owned.as_object().into_iter().flat_map(Map::keys).filter_map(|key| key.strip_prefix("f:"));
        has_entries(json::get(live, path), desired)
            && owned_keys.all(|key| desired.get(key).is_some() || well_known::is_unhashed(key))
    };
    maps.iter().all(same_map)
        && ["type", "immutable"].iter().all(|key| body[key].is_null() || body[key] == live[key])
}

/// Whether a map has all the entries of `desired`.
pub(crate) fn has_entries(live: &Value, desired: &Value) -> bool {
    desired.as_object().into_iter().flatten().all(|(key, value)| live[key] == *value)
}

/// What is read of a Secret, to compare it and to tell its age.
pub(crate) fn secret_reads() -> Reads {
    Reads::of(&[
        &["data"],
        &["type"],
        &["immutable"],
        &["metadata", "labels"],
        &["metadata", "annotations"],
        &["metadata", "creationTimestamp"],
    ])
}
