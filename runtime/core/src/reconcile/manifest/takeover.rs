//! Keeps the shorthands of a CR as the Go runtime rendered them, wherever our own form would restart a Pod, take
//! it out of its Service or change an immutable field. It lasts until the workloads that it made are gone.

use orkestra_katalog::shorthand::Shorthand;
use serde_json::Value;

use crate::json;
use crate::operator::steps::Declaration;
use crate::reconcile::children::ChildSet;
use crate::schema::Kind;
use crate::shorthand::{SelectorChange, SelectorChanges, pod_labels_path};
use crate::well_known::{OWNER_KIND, OWNER_NAMESPACE, SERVING, TAKEN_OVER, WORKLOAD};

pub(super) fn keep_selectors(
    declarations: &[Declaration],
    children: &ChildSet,
    changes: &mut SelectorChanges,
) {
    if !children.owned.values().any(|child| child.ownership.is_taken_over) {
        return;
    }
    for (declaration, named) in declarations.iter().zip(&children.declarations) {
        for target in &named.targets {
            let is_taken_over = children.live(target).is_some_and(|live| live.ownership.is_taken_over);
            match (declaration.shorthand, changes.get(&target.id)) {
                (_, Some(SelectorChange::Unknown(_) | SelectorChange::AsWritten(_))) => {}
                (None, _) if is_taken_over => drop(changes.remove(&target.id)),
                (Some(form), _) if is_taken_over || matches!(form, Shorthand::Services | Shorthand::Pdb) => {
                    changes.insert(target.id.clone(), SelectorChange::TakenOver);
                }
                _ => {}
            }
        }
    }
}

pub(super) fn restore_selection(kind: &Kind, manifest: &mut Value) {
    let pod_labels = pod_labels_path(kind);
    let selectors: [&[&str]; 2] = [&["spec", "selector"], &["spec", "selector", "matchLabels"]];
    // A Service has the label of one workload only if its author has chosen it.
    let labels = [OWNER_KIND, OWNER_NAMESPACE, SERVING].into_iter().chain(pod_labels.map(|_| WORKLOAD));
    for label in labels {
        for path in selectors.into_iter().chain(pod_labels) {
            json::remove(manifest, &[path, &[label]].concat());
        }
    }
    if pod_labels.is_some() {
        *json::slot(manifest, &["metadata", "annotations", TAKEN_OVER]) = "true".into();
    }
    restore_claims(&mut manifest["spec"]);
}

/// The Go runtime gives a claim without a class the empty one, and mounts the claims before other volumes.
fn restore_claims(spec: &mut Value) {
    let Some(claims) = spec.get_mut("volumeClaimTemplates").and_then(Value::as_array_mut) else { return };
    for claim in claims.iter_mut() {
        json::map_at(claim, "spec").entry("storageClassName").or_insert("".into());
    }
    let names: Vec<_> = claims.iter().map(|claim| claim["metadata"]["name"].clone()).collect();
    if let Some(mounts) =
        spec.pointer_mut("/template/spec/containers/0/volumeMounts").and_then(Value::as_array_mut)
    {
        mounts.sort_by_key(|mount| !names.contains(&mount["name"]));
    }
}
