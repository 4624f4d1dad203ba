//! Whether an object is ready, judged from the object alone and without a clock.
//!
//! The rules are those of kstatus, except that a Job must be complete, a failed Pod has failed, an
//! unschedulable Pod waits, a StatefulSet needs its replicas under any strategy, and a workload that no
//! controller has seen is not ready.

pub mod references;
mod rules;
#[cfg(test)]
pub mod tests;
mod workloads;

use rules::Rule;
pub use rules::is_pending_claim;
use serde_json::Value;

use crate::notes::Host;

/// A condition's message is cut to this many characters.
const MAX_MESSAGE: usize = 300;

const NOT_OBSERVED: &str = "its controller has not seen the latest spec yet";

/// The verdict on one object. The text says why; it changes only when the cause does.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Readiness {
    /// It does what its spec asks.
    Ready,
    /// It may get there by itself.
    Waiting(String),
    /// It is not expected to get there without help.
    Failed(String),
}

/// Judges an object.
///
/// `operated` says that a loaded operator reconciles its kind, so that it needs `Ready=True` at its
/// generation. That does not apply to Kubernetes' own kinds, on which no operator writes a status.
pub fn readiness(object: &Value, operated: bool) -> Readiness {
    let group = text(&object["apiVersion"]).split_once('/').map_or("", |(group, _)| group);
    if !object["metadata"]["deletionTimestamp"].is_null() {
        return waiting("it is being deleted");
    }
    let rule = rules::of(group, text(&object["kind"]));
    let Some(judge) = rule.judge else { return Readiness::Ready };
    if let Some(verdict) = common(object) {
        return verdict;
    }
    if operated && !rules::is_built_in(group) { by_operator(object) } else { judge(object) }
}

/// As [`readiness`], with what the host knows of the cluster. A claim that is bound only for its first Pod
/// has done all that it can until there is one.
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

/// The tests that come before a kind's own.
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

/// A CRD's schema may drop both records of the observed generation; `Ready` is then taken at its word.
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

fn conditions(object: &Value) -> impl Iterator<Item = &Value> {
    object["status"]["conditions"].as_array().into_iter().flatten()
}

/// The first of an object's conditions that has this type.
pub fn condition<'a>(object: &'a Value, kind: &str) -> Option<&'a Value> {
    conditions(object).find(|found| found["type"] == kind)
}

/// Whether a condition's status is `True`.
pub fn is_true(condition: &Value) -> bool {
    condition["status"] == "True"
}

/// The first line of a condition's message, or else its type, status and reason.
fn why(condition: &Value) -> String {
    let line = text(&condition["message"]).trim().lines().next().unwrap_or_default();
    if let Some((cut, _)) = line.char_indices().nth(MAX_MESSAGE) {
        return format!("{}…", &line[..cut]);
    }
    let [kind, status, reason] = ["type", "status", "reason"].map(|key| text(&condition[key]));
    match (line, reason) {
        ("", "") => format!("{kind} is {status}"),
        ("", _) => format!("{kind} is {status}: {reason}"),
        _ => line.to_owned(),
    }
}

fn waiting(why: &str) -> Readiness {
    Readiness::Waiting(why.to_owned())
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
