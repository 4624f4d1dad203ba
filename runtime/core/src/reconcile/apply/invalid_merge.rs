//! Repairs a child where our manifest is valid alone, but the API server's merge of it with other managers' fields
//! is not. Examples are a port that was edited into a second one, and a `value` beside our `valueFrom`.
//!
//! An apply cannot remove fields that we do not own. So the object is patched to our manifest laid over it, without
//! the fields that others have set near the rejected ones. That area grows until the API server accepts the patch.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::api_error::{details, would_fail_once_deleted};
use crate::expr::without_values;
use crate::reconcile::context::Context;
use crate::reconcile::outcome::Abort;
use crate::reconcile::report::Verb;
use crate::{ApiError, Object, ObjectRef, Write, json, well_known};

/// Keys from the top of an object. A list on the way stands for each of its items.
type Path = Vec<String>;
/// In a [`Path`], stands for the items of a list and not for the list itself.
const ITEM: &str = "[]";
const MAX_TRIES: usize = 16;

/// Returns whether the child was changed so that the apply can be tried again.
pub(super) async fn clear_invalid_merge(
    ctx: &mut Context<'_>,
    child: &Object,
    manifest: &Value,
    error: &ApiError,
) -> Result<bool, Abort> {
    let object_ref = ObjectRef::of(child);
    let mut alone = manifest.clone();
    json::remove(&mut alone, &["metadata", "resourceVersion"]);
    if ctx.world.dry_run_create(&object_ref, &alone).await.is_err_and(|error| would_fail_once_deleted(&error))
    {
        return Ok(false);
    }
    let live = ctx.fetch(&object_ref).await?.filter(|live| live.uid == child.uid).ok_or(Abort::Stale)?;
    for patch in patches(&live.value(), manifest, &rejected_paths(details(error))) {
        match ctx.world.write(&object_ref, Write::Patch(&patch, &live)).await {
            Ok(patched) => {
                return release_patched_fields(ctx, &*patched.ok_or(Abort::Stale)?).await.map(|()| true);
            }
            Err(ApiError { code: 404 | 409, .. }) => return Err(Abort::Stale),
            Err(ApiError { code: 422, .. }) => {}
            Err(_) => break,
        }
    }
    Ok(false)
}

/// Removes our patch from `managedFields`. A field that it owns would stay when a later apply leaves it out.
async fn release_patched_fields(ctx: &mut Context<'_>, child: &Object) -> Result<(), Abort> {
    let object_ref = ObjectRef::of(child);
    let mut managers = ctx
        .world
        .managed_fields(&object_ref)
        .await
        .map_err(|error| format!("cannot read {object_ref}: {error}"))?;
    managers.retain(|entry| entry["manager"] != well_known::MANAGER || entry["operation"] != "Update");
    let patch = json!({"metadata": {"uid": *child.uid, "managedFields": managers}});
    // The child's own controller is reacting to the patch now, and a conflict would leave the fields owned for good.
    let mut any_version = child.clone();
    any_version.version = 0;
    ctx.patch_child(&any_version, &patch, Verb::Repaired).await.map(drop)
}

/// The fields that a message of the server names, such as `spec.ports[1].name`.
fn rejected_paths(message: &str) -> Vec<Path> {
    static FIELD: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"(?:^\[?|, )([a-z][\w.]*(?:\[[^\]]*\][\w.]*)*): [A-Z]").ok());
    static INDEX: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"\[\d+\]|(\[.*)").ok());
    let (Some(field), Some(index), message) = (&*FIELD, &*INDEX, without_values(message)) else {
        return Vec::new();
    };
    let path = |found: regex::Captures<'_>| {
        // What follows the key of a map is left out, since the key may contain dots.
        let step = |step: &regex::Captures<'_>| {
            if step.get(1).is_some() { String::new() } else { format!(".{ITEM}") }
        };
        index.replace_all(&found[1], step).split('.').map(str::to_owned).collect()
    };
    let paths: Vec<Path> = field.captures_iter(&message).map(path).collect();
    // A rule about the whole object names no field.
    if paths.is_empty() { vec![vec!["spec".to_owned()]] } else { paths }
}

/// The merge patches to try, starting with the one that removes least.
fn patches(live: &Value, ours: &Value, rejected: &[Path]) -> Vec<Value> {
    let content = |object: &Value| -> Value {
        let parts = object.as_object().into_iter().flatten();
        let parts = parts.filter(|(key, _)| !["metadata", "status"].contains(&key.as_str()));
        parts.map(|(key, part)| (key.clone(), part.clone())).collect()
    };
    let (live, ours) = (content(live), content(ours));
    let deepest = rejected.iter().map(Vec::len).max().unwrap_or(0);
    let shortened = |by: usize| -> Vec<Path> {
        rejected
            .iter()
            .map(|path| path[..path.len().saturating_sub(by).max(2).min(path.len())].to_vec())
            .collect()
    };
    let within = (0..deepest.saturating_sub(1)).map(shortened);
    // Clearing all of `spec` would remove many unrelated fields, so its fields are tried one by one first.
    let tops: Vec<Path> = rejected.iter().map(|path| path[..1].to_vec()).collect();
    let foreign = tops.iter().flat_map(|top| {
        let keys = live[&top[0]].as_object().into_iter().flatten().map(|(key, _)| key);
        keys.filter(|key| ours[&top[0]][key].is_null()).map(|key| vec![vec![top[0].clone(), key.clone()]])
    });
    let whole = rejected.iter().all(|path| path.len() <= 2).then(|| tops.clone());
    let mut patches = Vec::new();
    for cleared in within.chain(foreign).chain(whole) {
        let cleared: Vec<_> = cleared.iter().map(Vec::as_slice).collect();
        patches.extend(
            json::merge_patch(&live, &overlay(&live, &ours, &cleared))
                .filter(|patch| !patches.contains(patch)),
        );
    }
    patches.truncate(MAX_TRIES);
    patches
}

/// `ours` over `live`, with nothing but ours at the `cleared` paths.
fn overlay(live: &Value, ours: &Value, cleared: &[&[String]]) -> Value {
    let under = |key: &str| -> Vec<&[String]> {
        cleared
            .iter()
            .filter_map(|path| path.split_first())
            .filter(|(first, _)| *first == key)
            .map(|(_, rest)| rest)
            .collect()
    };
    match (live, ours) {
        _ if cleared.iter().any(|path| path.is_empty()) => ours.clone(),
        (Value::Object(theirs), Value::Object(_) | Value::Null) => {
            let keys = theirs.keys().chain(ours.as_object().into_iter().flat_map(|ours| ours.keys()));
            let merged = keys.map(|key| (key.clone(), overlay(&live[key], &ours[key], &under(key))));
            merged.filter(|(_, value)| !value.is_null()).collect()
        }
        (Value::Array(theirs), Value::Array(own)) if are_named(theirs) && are_named(own) => {
            let find = |items: &[Value], item: &Value| {
                items.iter().find(|other| other["name"] == item["name"]).cloned()
            };
            let merged = |item: &Value| {
                find(own, item).map_or_else(|| item.clone(), |own| overlay(item, &own, &under(ITEM)))
            };
            theirs
                .iter()
                .map(merged)
                .chain(own.iter().filter(|item| find(theirs, item).is_none()).cloned())
                .collect()
        }
        (_, Value::Null) => live.clone(),
        _ => ours.clone(),
    }
}

/// Whether each item of a list has a name of its own.
fn are_named(items: &[Value]) -> bool {
    items.iter().filter_map(|item| item["name"].as_str()).collect::<HashSet<_>>().len() == items.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rejected_fields_are_read_from_the_message() {
        let message =
            r#"[spec.ports[1].name: Duplicate value: "a, b.c: X", spec.limits[a.b/c]: Required value]"#;
        assert_eq!(rejected_paths(message), [vec!["spec", "ports", ITEM, "name"], vec!["spec", "limits"]]);
    }

    #[test]
    fn what_others_have_set_elsewhere_survives() {
        let live = json!({"spec": {"replicas": 7, "containers": [
            {"name": "a", "image": "old", "env": [{"name": "X", "value": "edited"}, {"name": "Y", "value": "theirs"}]},
            {"name": "sidecar", "env": [{"name": "X", "value": "theirs"}]},
        ]}});
        let ours = json!({"spec": {"containers": [{"name": "a", "image": "new", "env": [{"name": "X", "valueFrom": {}}]}]}});
        let patches =
            patches(&live, &ours, &rejected_paths("spec.containers[0].env[0].valueFrom: Invalid value"));
        let containers = json!([
            {"name": "a", "image": "new", "env": [{"name": "X", "valueFrom": {}}, {"name": "Y", "value": "theirs"}]},
            {"name": "sidecar", "env": [{"name": "X", "value": "theirs"}]},
        ]);
        assert_eq!(patches[1], json!({"spec": {"containers": containers}}));
    }
}
