//! Whether an object is ready, decided from the object alone and without a clock.
//!
//! The rules are those of kstatus, except that a Job must be complete, a failed Pod has failed, an
//! unschedulable Pod waits, a StatefulSet needs its replicas under any strategy, and a workload that no
//! controller has seen is not ready.

mod conditions;
pub mod references;
mod rules;
mod state;
#[cfg(test)]
pub(crate) mod tests;
mod workloads;

pub use conditions::{condition, is_true};
use conditions::{conditions, text, why};
use rules::Rule;
pub use rules::is_pending_claim;
use serde_json::Value;
pub use state::Readiness;
use state::{NOT_OBSERVED, waiting};

use crate::Host;

/// Checks whether an object is ready.
///
/// `operated` says that a loaded operator reconciles its kind, so that it needs `Ready=True` at its
/// generation. That does not apply to Kubernetes' own kinds, on which no operator writes a status.
pub fn readiness(object: &Value, operated: bool) -> Readiness {
    let group = text(&object["apiVersion"]).split_once('/').map_or("", |(group, _)| group);
    if !object["metadata"]["deletionTimestamp"].is_null() {
        return waiting("it is being deleted");
    }
    let rule = rules::of(group, text(&object["kind"]));
    let Some(check) = rule.check else { return Readiness::Ready };
    if let Some(state) = common(object) {
        return state;
    }
    if operated && !rules::is_built_in(group) { by_operator(object) } else { check(object) }
}

/// As [`readiness`], with what the host knows of the cluster. A PersistentVolumeClaim whose StorageClass has
/// `WaitForFirstConsumer` counts as ready until a Pod uses it, because it cannot be bound before that.
pub fn in_cluster(object: &Value, host: &dyn Host) -> Readiness {
    let class = text(&object["spec"]["storageClassName"]);
    if rules::is_unconsumed_claim(object) && host.waits_for_first_consumer(class) {
        return Readiness::Ready;
    }
    readiness(object, host.operates(text(&object["apiVersion"]), text(&object["kind"])))
}

/// All that [`readiness`] reads of a kind, besides `apiVersion` and `kind`. `*` is each element of a list.
pub fn paths(group: &str, kind: &str) -> &'static [&'static [&'static str]] {
    rules::of(group, kind).paths
}

/// The [`paths`] of every kind, with repeats.
pub(crate) fn paths_of_any_kind() -> impl Iterator<Item = &'static [&'static str]> {
    rules::all().flat_map(|rule: &Rule| rule.paths).copied()
}

/// The checks that apply to every kind, before its own.
fn common(object: &Value) -> Option<Readiness> {
    if is_behind(object, &object["status"]["observedGeneration"]) {
        return Some(waiting(NOT_OBSERVED));
    }
    conditions(object).filter(|found| is_true(found)).find_map(|found| match text(&found["type"]) {
        "Reconciling" => Some(Readiness::Waiting(why(found))),
        "Stalled" => Some(Readiness::Failed(why(found))),
        _ => None,
    })
}

/// A CRD's schema may drop both `observedGeneration` fields. The `Ready` condition is then trusted as it is.
fn by_operator(object: &Value) -> Readiness {
    match condition(object, "Ready") {
        None => waiting("it has no Ready condition yet"),
        Some(ready) if is_behind(object, &ready["observedGeneration"]) => waiting(NOT_OBSERVED),
        Some(ready) if is_true(ready) => Readiness::Ready,
        Some(ready) => Readiness::Waiting(why(ready)),
    }
}

fn is_behind(object: &Value, observed: &Value) -> bool {
    let generations = object["metadata"]["generation"].as_i64().zip(observed.as_i64());
    generations.is_some_and(|(generation, observed)| generation != observed)
}
