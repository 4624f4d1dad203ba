//! Functions on the summaries of Pods that `enrich` adds to a workload or a Job.

use serde_json::Value;

use super::readers::{distinct_text, each, integer_of, length, list_text, text_of};
use crate::arguments::{Arguments, items, same};
use crate::function::{Paths, function};
use crate::{Error, Function, ResultType};

const PODS: Paths = &[&["_pods"]];

/// A Pod that has restarted more often than this counts as crashing.
const TOLERATED_RESTARTS: i64 = 2;

pub(super) fn functions() -> Vec<Function> {
    vec![
        function(
            "podCount obj",
            ResultType::Integer,
            "The number of Pods.",
            ("{{ podCount .children.statefulset }}", "2"),
            length,
        )
        .reads(PODS),
        function(
            "readyPodCount obj",
            ResultType::Integer,
            "The number of ready Pods.",
            ("{{ readyPodCount .children.statefulset }}", "1"),
            |a| Ok(pods(a)?.filter(|pod| pod["ready"] == true).count().into()),
        )
        .reads(PODS),
        function(
            "podNames obj",
            ResultType::Text,
            "The Pods' names, joined by commas.",
            ("{{ podNames .children.statefulset }}", "db-0, db-1"),
            |a| each(a, "name"),
        )
        .reads(PODS),
        function(
            "podIPs obj",
            ResultType::Text,
            "The Pods' IPs, joined by commas.",
            ("{{ podIPs .children.statefulset }}", "10.244.0.7, 10.244.1.3"),
            |a| each(a, "ip"),
        )
        .reads(PODS),
        function(
            "podPhases obj",
            ResultType::Text,
            "The Pods' phases, joined by commas.",
            ("{{ podPhases .children.statefulset }}", "Running, Running"),
            |a| each(a, "phase"),
        )
        .reads(PODS),
        function(
            "podNodes obj",
            ResultType::Text,
            "The Pods' nodes, joined by commas.",
            ("{{ podNodes .children.statefulset }}", "n1, n2"),
            |a| each(a, "node"),
        )
        .reads(PODS),
        function(
            "podMaxRestarts obj",
            ResultType::Integer,
            "The most restarts of one Pod.",
            ("{{ podMaxRestarts .children.statefulset }}", "4"),
            |a| Ok(most_restarts(a)?.into()),
        )
        .reads(PODS),
        function(
            "hasCrashingPod obj",
            ResultType::Boolean,
            "Whether a Pod has restarted more than twice.",
            ("{{ hasCrashingPod .children.statefulset }}", "true"),
            |a| Ok((most_restarts(a)? > TOLERATED_RESTARTS).into()),
        )
        .reads(PODS),
        function(
            "podByOrdinal obj n",
            ResultType::Any,
            "The summary of the Pod whose name ends in `-n`; missing if there is none.",
            ("{{ (podByOrdinal .children.statefulset 0).ip }}", "10.244.0.7"),
            |a| by_ordinal(a).cloned(),
        )
        .reads(PODS),
        function(
            "podContainerState obj n container",
            ResultType::Text,
            "The state of a container of that Pod: `Running`, `Waiting` or `Terminated`.",
            (r#"{{ podContainerState .children.statefulset 1 "db" }}"#, "Waiting"),
            container_state,
        )
        .reads(PODS),
        function(
            "podContainerReasons obj",
            ResultType::Text,
            "The distinct reasons for which containers wait or have ended, joined by commas.",
            ("{{ podContainerReasons .children.statefulset }}", "CrashLoopBackOff"),
            |a| distinct_text(reasons(a)?),
        )
        .reads(PODS),
        function(
            "podCrashLoopDetected obj",
            ResultType::Boolean,
            "Whether a container has the reason `CrashLoopBackOff`.",
            ("{{ podCrashLoopDetected .children.statefulset }}", "true"),
            |a| has_reason(a, "CrashLoopBackOff"),
        )
        .reads(PODS),
        function(
            "podImagePullBackOffDetected obj",
            ResultType::Boolean,
            "Whether a container has the reason `ImagePullBackOff`.",
            ("{{ podImagePullBackOffDetected .children.statefulset }}", "false"),
            |a| has_reason(a, "ImagePullBackOff"),
        )
        .reads(PODS),
        function(
            "podErrImagePullDetected obj",
            ResultType::Boolean,
            "Whether a container has the reason `ErrImagePull`.",
            ("{{ podErrImagePullDetected .children.statefulset }}", "false"),
            |a| has_reason(a, "ErrImagePull"),
        )
        .reads(PODS),
        function(
            "podErrorDetected obj",
            ResultType::Boolean,
            "Whether a container has the reason `Error`.",
            ("{{ podErrorDetected .children.statefulset }}", "false"),
            |a| has_reason(a, "Error"),
        )
        .reads(PODS),
        function(
            "podOOMKilledDetected obj",
            ResultType::Boolean,
            "Whether a container has the reason `OOMKilled`.",
            ("{{ podOOMKilledDetected .children.statefulset }}", "false"),
            |a| has_reason(a, "OOMKilled"),
        )
        .reads(PODS),
        function(
            "podRunContainerErrorDetected obj",
            ResultType::Boolean,
            "Whether a container has the reason `RunContainerError`.",
            ("{{ podRunContainerErrorDetected .children.statefulset }}", "false"),
            |a| has_reason(a, "RunContainerError"),
        )
        .reads(PODS),
        function(
            "podCreateContainerErrorDetected obj",
            ResultType::Boolean,
            "Whether a container has the reason `CreateContainerError`.",
            ("{{ podCreateContainerErrorDetected .children.statefulset }}", "false"),
            |a| has_reason(a, "CreateContainerError"),
        )
        .reads(PODS),
        function(
            "podInvalidImageNameDetected obj",
            ResultType::Boolean,
            "Whether a container has the reason `InvalidImageName`.",
            ("{{ podInvalidImageNameDetected .children.statefulset }}", "false"),
            |a| has_reason(a, "InvalidImageName"),
        )
        .reads(PODS),
        function(
            "podPreStartHookErrorDetected obj",
            ResultType::Boolean,
            "Whether a container has the reason `PreStartHookError`.",
            ("{{ podPreStartHookErrorDetected .children.statefulset }}", "false"),
            |a| has_reason(a, "PreStartHookError"),
        )
        .reads(PODS),
        function(
            "podPostStartHookErrorDetected obj",
            ResultType::Boolean,
            "Whether a container has the reason `PostStartHookError`.",
            ("{{ podPostStartHookErrorDetected .children.statefulset }}", "false"),
            |a| has_reason(a, "PostStartHookError"),
        )
        .reads(PODS),
        function(
            "jobFirstExitCode obj",
            ResultType::Integer,
            "The exit code of the first Pod that has one, else -1.",
            ("{{ jobFirstExitCode .children.job }}", "1"),
            first_exit_code,
        )
        .reads(PODS),
        function(
            "jobActivePodNames obj",
            ResultType::Text,
            "The names of the Pods that have not finished, joined by commas.",
            (r#"{{ jobActivePodNames .children.job | default "none" }}"#, "none"),
            |a| names(a, |phase| phase != "Succeeded" && phase != "Failed"),
        )
        .reads(PODS),
        function(
            "jobSucceededPodNames obj",
            ResultType::Text,
            "The names of the Pods that have succeeded, joined by commas.",
            ("{{ jobSucceededPodNames .children.job }}", "shop-migrate-b"),
            |a| names(a, |phase| phase == "Succeeded"),
        )
        .reads(PODS),
        function(
            "jobFailedPodNames obj",
            ResultType::Text,
            "The names of the Pods that have failed, joined by commas.",
            ("{{ jobFailedPodNames .children.job }}", "shop-migrate-a"),
            |a| names(a, |phase| phase == "Failed"),
        )
        .reads(PODS),
    ]
}

fn pods<'a>(a: &Arguments<'a>) -> Result<std::slice::Iter<'a, Value>, Error> {
    Ok(items(a.field(0)?).iter())
}

fn most_restarts(a: &Arguments) -> Result<i64, Error> {
    pods(a)?.try_fold(0, |most, pod| Ok(integer_of(&pod["restartCount"])?.max(most)))
}

fn by_ordinal<'a>(a: &Arguments<'a>) -> Result<&'a Value, Error> {
    let wanted = a.integer(1)?;
    let found = pods(a)?.find(|pod| pod["ordinal"].as_i64().map(i128::from) == Some(wanted));
    Ok(found.unwrap_or(&Value::Null))
}

fn container_state(a: &Arguments) -> Result<Value, Error> {
    let found = items(&by_ordinal(a)?["containers"]).iter().find(|one| same(&one["name"], a.value(2)));
    Ok(text_of(found.map_or(&Value::Null, |container| &container["state"])))
}

fn reasons<'a>(a: &Arguments<'a>) -> Result<impl Iterator<Item = &'a Value>, Error> {
    Ok(pods(a)?.flat_map(|pod| items(&pod["containers"])).map(|container| &container["reason"]))
}

fn has_reason(a: &Arguments, wanted: &str) -> Result<Value, Error> {
    Ok(reasons(a)?.any(|reason| reason == wanted).into())
}

fn first_exit_code(a: &Arguments) -> Result<Value, Error> {
    Ok(pods(a)?.filter_map(|pod| pod["exitCode"].as_i64()).find(|code| *code >= 0).unwrap_or(-1).into())
}

fn names(a: &Arguments, in_phase: fn(&Value) -> bool) -> Result<Value, Error> {
    list_text(pods(a)?.filter(|pod| in_phase(&pod["phase"])).map(|pod| &pod["name"]))
}
