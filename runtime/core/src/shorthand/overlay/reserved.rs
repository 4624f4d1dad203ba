//! What an overlay may not change: a child's identity, and the labels and selectors that tie it to its CR.

use orkestra_katalog::shorthand::FieldError;
use serde_json::Value;

use super::OVERLAY;
use crate::json;
use crate::schema::{DIRECTIVE, Kind};
use crate::shorthand::selection::pod_labels_path;
use crate::well_known::is_own_key;

type Path = &'static [&'static str];

const IS_OURS: &str = "cannot be changed, since the runtime sets it";

/// Refuses the keys that an overlay may not have, whatever their values are.
pub fn check_overlay(kind: &Kind, overlay: &Value) -> Result<(), FieldError> {
    if let Some((path, problem)) =
        reserved_paths(kind).into_iter().find(|(path, _)| written(overlay, path).is_some())
    {
        return Err(refusal(path, problem));
    }
    if overlay.get("metadata").is_some_and(Value::is_null) {
        return Err(refusal(&["metadata"], "cannot be removed"));
    }
    let is_free = |key: &&String| ["labels", "annotations", "finalizers"].contains(&key.as_str());
    if let Some(key) = json::entries(&overlay["metadata"]).map(|(key, _)| key).find(|key| !is_free(key)) {
        let problem = match key.as_str() {
            "name" | "namespace" => &format!("cannot be changed here; write `{key}` beside `overlay`"),
            _ => "cannot be set; an overlay's metadata takes `labels`, `annotations` and `finalizers`",
        };
        return Err(refusal(&["metadata", key], problem));
    }
    // A Service without a selector selects no Pods, so removing it is safe.
    if kind.type_ref.kind == "Service" && !overlay["spec"]["selector"].is_null() {
        let problem = "can only be removed, with `null`; write `selector` beside `overlay`";
        return Err(refusal(&["spec", "selector"], problem));
    }
    for path in label_paths(kind).chain([&["metadata", "labels"][..], &["metadata", "annotations"]]) {
        if let Some((key, _)) = json::entries(json::get(overlay, path)).find(|(key, _)| is_own_key(key)) {
            return Err(refusal(path, &format!("cannot change `{key}`, since the runtime sets it")));
        }
    }
    Ok(())
}

fn reserved_paths(kind: &Kind) -> Vec<(Path, &'static str)> {
    const DECIDED: &str = "cannot be changed; declare other kinds and versions under `custom`";
    let mut paths: Vec<(Path, _)> = vec![
        (&["apiVersion"], DECIDED),
        (&["kind"], DECIDED),
        (&["status"], "cannot be set; only a manifest under `custom` can have a status"),
        (&[DIRECTIVE], "cannot apply to the whole manifest; write that under `custom`"),
        (&["roleRef"], "cannot be changed here; write `roleRef` beside `overlay`"),
    ];
    if pod_labels_path(kind).is_some() {
        paths.push((&["spec", "selector"], IS_OURS));
        paths.push((&["spec", "jobTemplate", "spec", "selector"], IS_OURS));
    }
    paths
}

/// The maps of a manifest in which our labels decide which Pods are selected.
fn label_paths(kind: &Kind) -> impl Iterator<Item = Path> {
    let is_budget = kind.type_ref.kind == "PodDisruptionBudget";
    pod_labels_path(kind).into_iter().chain(is_budget.then_some(&["spec", "selector", "matchLabels"][..]))
}

/// Our labels in a manifest, each with the path of its map.
pub(super) fn own_labels(kind: &Kind, manifest: &Value) -> Vec<(Path, String)> {
    let keys = |path: Path| json::entries(json::get(manifest, path)).map(move |(key, _)| (path, key.clone()));
    label_paths(kind).flat_map(keys).filter(|(_, key)| is_own_key(key)).collect()
}

/// Fails if one of these labels is gone, because a map above it was removed or replaced.
pub(super) fn check_kept(labels: &[(Path, String)], manifest: &Value) -> Result<(), FieldError> {
    match labels.iter().find(|(path, key)| json::get(manifest, path)[key].is_null()) {
        Some((path, key)) => Err(refusal(path, &format!("would lose `{key}`, by which Pods are selected"))),
        None => Ok(()),
    }
}

/// The value at a path, even if it is null.
fn written<'a>(overlay: &'a Value, path: &[&str]) -> Option<&'a Value> {
    path.iter().try_fold(overlay, |value, key| value.get(key))
}

fn refusal(path: &[&str], problem: &str) -> FieldError {
    FieldError::new(path.join("."), problem).under(OVERLAY)
}
