//! Wins in place where our manifest is valid alone, and the server's merge of it with what others have set is
//! not: a port that was edited into a second one, or a `value` beside our `valueFrom`.
//!
//! An apply cannot remove what we do not own. So the object is patched to our manifest laid over it, less what
//! others have set around the fields that the server refuses. That area grows until the server accepts.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};

use regex::Regex;
use serde_json::{Value, json};

use super::rejection::{cause, would_not_pass_once_deleted};
use crate::expr::without_values;
use crate::reconcile::{Halt, Pass, Verb};
use crate::{ApiError, Object, ObjectRef, World, Write, json, well_known};

/// Keys from the top of an object. A list on the way stands for each of its items.
type Path = Vec<String>;
/// In a [`Path`], the items of a list as against the list itself.
const ITEM: &str = "[]";
const MOST_TRIES: usize = 16;

impl<W: World> Pass<'_, W> {
    /// Whether the child was changed so that the apply can be tried again.
    pub(super) async fn clear_invalid_merge(
        &mut self,
        child: &Object,
        manifest: &Value,
        refusal: &ApiError,
    ) -> Result<bool, Halt> {
        let place = ObjectRef::of(child);
        let mut alone = manifest.clone();
        json::remove(&mut alone, &["metadata", "resourceVersion"]);
        if self
            .world
            .dry_run_create(&place, &alone)
            .await
            .is_err_and(|refusal| would_not_pass_once_deleted(&refusal))
        {
            return Ok(false);
        }
        let live = self.fetch(&place).await?.filter(|live| live.uid == child.uid).ok_or(Halt::Stale)?;
        for patch in patches(&live.value(), manifest, &refused_paths(cause(refusal))) {
            match self.world.write(&place, Write::Patch(&patch, &live)).await {
                Ok(patched) => return self.disown_patch(&*patched.ok_or(Halt::Stale)?).await.map(|_| true),
                Err(ApiError { code: 404 | 409, .. }) => return Err(Halt::Stale),
                Err(ApiError { code: 422, .. }) => {}
                Err(_) => break,
            }
        }
        Ok(false)
    }

    /// A field that our patch holds would stay when a later apply leaves it out.
    async fn disown_patch(&mut self, child: &Object) -> Result<Arc<Object>, Halt> {
        let place = ObjectRef::of(child);
        let mut managers = self
            .world
            .managed_fields(&place)
            .await
            .map_err(|refusal| format!("cannot read {place}: {refusal}"))?;
        managers.retain(|entry| entry["manager"] != well_known::MANAGER || entry["operation"] != "Update");
        let patch = json!({"metadata": {"uid": *child.uid, "managedFields": managers}});
        // Its own controller is busy with it now, and a conflict would leave the fields held for good.
        let mut any_version = child.clone();
        any_version.version = 0;
        self.patch_child(&any_version, &patch, Verb::Repaired).await
    }
}

/// The fields that a message of the server names, such as `spec.ports[1].name`.
fn refused_paths(message: &str) -> Vec<Path> {
    static FIELD: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"(?:^\[?|, )([a-z][\w.]*(?:\[[^\]]*\][\w.]*)*): [A-Z]").ok());
    static INDEX: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"\[\d+\]|(\[.*)").ok());
    let (Some(field), Some(index), message) = (&*FIELD, &*INDEX, without_values(message)) else {
        return Vec::new();
    };
    let path = |found: regex::Captures<'_>| {
        // What follows the key of a map is left out, since the key may hold dots.
        let step = |step: &regex::Captures<'_>| {
            if step.get(1).is_some() { String::new() } else { format!(".{ITEM}") }
        };
        index.replace_all(&found[1], step).split('.').map(str::to_owned).collect()
    };
    let paths: Vec<Path> = field.captures_iter(&message).map(path).collect();
    // A rule about the whole object names no field.
    if paths.is_empty() { vec![vec!["spec".to_owned()]] } else { paths }
}

/// The merge patches to try, the gentlest first.
fn patches(live: &Value, ours: &Value, refused: &[Path]) -> Vec<Value> {
    let content = |object: &Value| -> Value {
        let parts = object.as_object().into_iter().flatten();
        let parts = parts.filter(|(key, _)| !["metadata", "status"].contains(&key.as_str()));
        parts.map(|(key, part)| (key.clone(), part.clone())).collect()
    };
    let (live, ours) = (content(live), content(ours));
    let deepest = refused.iter().map(Vec::len).max().unwrap_or(0);
    let shortened = |by: usize| -> Vec<Path> {
        refused
            .iter()
            .map(|path| path[..path.len().saturating_sub(by).max(2).min(path.len())].to_vec())
            .collect()
    };
    let within = (0..deepest.saturating_sub(1)).map(shortened);
    // All of `spec` would take along much that has no part in it, so its fields are tried one by one first.
    let tops: Vec<Path> = refused.iter().map(|path| path[..1].to_vec()).collect();
    let foreign = tops.iter().flat_map(|top| {
        let keys = live[&top[0]].as_object().into_iter().flatten().map(|(key, _)| key);
        keys.filter(|key| ours[&top[0]][key].is_null()).map(|key| vec![vec![top[0].clone(), key.clone()]])
    });
    let whole = refused.iter().all(|path| path.len() <= 2).then(|| tops.clone());
    let mut patches = Vec::new();
    for cleared in within.chain(foreign).chain(whole) {
        let cleared: Vec<_> = cleared.iter().map(Vec::as_slice).collect();
        patches.extend(
            json::merge_patch(&live, &overlay(&live, &ours, &cleared))
                .filter(|patch| !patches.contains(patch)),
        );
    }
    patches.truncate(MOST_TRIES);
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
    fn the_refused_fields_are_read_from_the_message() {
        let message =
            r#"[spec.ports[1].name: Duplicate value: "a, b.c: X", spec.limits[a.b/c]: Required value]"#;
        assert_eq!(refused_paths(message), [vec!["spec", "ports", ITEM, "name"], vec!["spec", "limits"]]);
    }

    #[test]
    fn what_others_have_set_elsewhere_survives() {
        let live = json!({"spec": {"replicas": 7, "containers": [
            {"name": "a", "image": "old", "env": [{"name": "X", "value": "edited"}, {"name": "Y", "value": "theirs"}]},
            {"name": "sidecar", "env": [{"name": "X", "value": "theirs"}]},
        ]}});
        let ours = json!({"spec": {"containers": [{"name": "a", "image": "new", "env": [{"name": "X", "valueFrom": {}}]}]}});
        let patches =
            patches(&live, &ours, &refused_paths("spec.containers[0].env[0].valueFrom: Invalid value"));
        let containers = json!([
            {"name": "a", "image": "new", "env": [{"name": "X", "valueFrom": {}}, {"name": "Y", "value": "theirs"}]},
            {"name": "sidecar", "env": [{"name": "X", "value": "theirs"}]},
        ]);
        assert_eq!(patches[1], json!({"spec": {"containers": containers}}));
    }
}
