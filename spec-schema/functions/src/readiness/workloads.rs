//! The readiness of Pods and of the kinds that run them.

use serde_json::Value;

use super::conditions::{condition, conditions, is_true, text, why};
use super::state::{NOT_OBSERVED, Readiness, waiting};

pub(super) fn deployment(object: &Value) -> Readiness {
    let progressing = condition(object, "Progressing");
    if progressing.is_some_and(|found| found["reason"] == "ProgressDeadlineExceeded") {
        return Readiness::Failed("its rollout exceeded the progress deadline".to_owned());
    }
    let want = desired_replicas(object);
    // Without a deadline the controller writes no Progressing condition.
    let has_deadline =
        object["spec"]["progressDeadlineSeconds"].as_i64().is_some_and(|s| s != i64::from(i32::MAX));
    let rolled_out =
        progressing.is_some_and(|found| is_true(found) && found["reason"] == "NewReplicaSetAvailable");
    unobserved(object)
        .or_else(|| short(object, "readyReplicas", want, "replicas are ready"))
        .or_else(|| short(object, "replicas", want, "replicas exist"))
        .or_else(|| short(object, "updatedReplicas", want, "replicas are up to date"))
        .or_else(|| surplus(object, want))
        .or_else(|| {
            short(object, "availableReplicas", count(object, "updatedReplicas"), "replicas are available")
        })
        .or_else(|| (has_deadline && !rolled_out).then(|| waiting("its rollout has not finished")))
        .or_else(|| {
            (!condition(object, "Available").is_some_and(is_true)).then(|| waiting("it is not available yet"))
        })
        .unwrap_or(Readiness::Ready)
}

pub(super) fn stateful_set(object: &Value) -> Readiness {
    let want = desired_replicas(object);
    let (strategy, status) = (&object["spec"]["updateStrategy"], &object["status"]);
    let rollout = || match strategy["rollingUpdate"]["partition"].as_i64() {
        _ if strategy["type"] == "OnDelete" => None,
        Some(partition) => {
            short(object, "updatedReplicas", want.saturating_sub(partition), "replicas are up to date")
        }
        None if status["currentRevision"] != status["updateRevision"] => {
            Some(waiting("its rollout has not finished"))
        }
        None => short(object, "currentReplicas", want, "replicas are up to date"),
    };
    unobserved(object)
        .or_else(|| short(object, "readyReplicas", want, "replicas are ready"))
        .or_else(|| short(object, "replicas", want, "replicas exist"))
        .or_else(|| surplus(object, want))
        .or_else(rollout)
        .unwrap_or(Readiness::Ready)
}

pub(super) fn daemon_set(object: &Value) -> Readiness {
    let Some(want) = object["status"]["desiredNumberScheduled"].as_i64() else {
        return waiting(NOT_OBSERVED);
    };
    unobserved(object)
        .or_else(|| short(object, "numberReady", want, "Pods are ready"))
        .or_else(|| short(object, "currentNumberScheduled", want, "Pods are scheduled"))
        .or_else(|| short(object, "updatedNumberScheduled", want, "Pods are up to date"))
        .or_else(|| short(object, "numberAvailable", want, "Pods are available"))
        .unwrap_or(Readiness::Ready)
}

pub(super) fn replica_set(object: &Value) -> Readiness {
    let want = desired_replicas(object);
    // The message names a Pod that differs on every try.
    let failing = condition(object, "ReplicaFailure").is_some_and(is_true);
    unobserved(object)
        .or_else(|| failing.then(|| waiting("it cannot create or delete its Pods")))
        .or_else(|| short(object, "readyReplicas", want, "replicas are ready"))
        .or_else(|| short(object, "fullyLabeledReplicas", want, "replicas are fully labelled"))
        .or_else(|| short(object, "availableReplicas", want, "replicas are available"))
        .or_else(|| surplus(object, want))
        .unwrap_or(Readiness::Ready)
}

pub(super) fn job(object: &Value) -> Readiness {
    let ending =
        conditions(object).filter(|found| is_true(found)).find_map(|found| match text(&found["type"]) {
            "Complete" => Some(Readiness::Ready),
            "Failed" => Some(Readiness::Failed(why(found))),
            _ => None,
        });
    let suspended = condition(object, "Suspended").is_some_and(is_true);
    ending.unwrap_or_else(|| waiting(if suspended { "it is suspended" } else { "it has not completed yet" }))
}

pub(super) fn pod(object: &Value) -> Readiness {
    let status = &object["status"];
    let unschedulable = |found: &Value| found["status"] == "False" && found["reason"] == "Unschedulable";
    match text(&status["phase"]) {
        "Succeeded" => Readiness::Ready,
        "Failed" => Readiness::Failed("its phase is Failed".to_owned()),
        "Running" if condition(object, "Ready").is_some_and(is_true) => Readiness::Ready,
        "Running" => {
            let mut containers = status["containerStatuses"].as_array().into_iter().flatten();
            match containers.find(|container| container["state"]["waiting"]["reason"] == "CrashLoopBackOff") {
                Some(container) => Readiness::Failed(format!(
                    "container {} is in CrashLoopBackOff",
                    text(&container["name"])
                )),
                None => waiting("it is running but not ready"),
            }
        }
        "Pending" if condition(object, "PodScheduled").is_some_and(unschedulable) => {
            waiting("it cannot be scheduled")
        }
        "Pending" | "" => waiting("it has not started yet"),
        _ => waiting("its state is unknown"),
    }
}

fn desired_replicas(object: &Value) -> i64 {
    object["spec"]["replicas"].as_i64().unwrap_or(1)
}

fn count(object: &Value, field: &str) -> i64 {
    object["status"][field].as_i64().unwrap_or(0)
}

fn unobserved(object: &Value) -> Option<Readiness> {
    let unseen =
        !object["metadata"]["generation"].is_null() && object["status"]["observedGeneration"].is_null();
    unseen.then(|| waiting(NOT_OBSERVED))
}

fn short(object: &Value, field: &str, want: i64, what: &str) -> Option<Readiness> {
    let have = count(object, field);
    (have < want).then(|| Readiness::Waiting(format!("{have} of {want} {what}")))
}

fn surplus(object: &Value, want: i64) -> Option<Readiness> {
    let have = count(object, "replicas");
    (have > want).then(|| Readiness::Waiting(format!("it is going from {have} replicas down to {want}")))
}
