//! Says in words what is wrong with a Pod. Pure functions.
//!
//! The words stay the same while Kubernetes retries, so that a Pod which keeps failing causes no further write.

use std::sync::LazyLock;

use orkestra_functions::readiness::{condition, is_true};
use regex::Regex;
use serde_json::Value;

use crate::json;

const LONGEST_DETAIL: usize = 240;

/// The worst sorts first.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Problem {
    severity: Severity,
    pub text: String,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Severity {
    Refused,
    Crashes,
    CannotStart,
    Unschedulable,
    Stopped,
}

impl Problem {
    fn new(severity: Severity, pod: &Value, reason: &str, detail: &str) -> Self {
        let (name, detail) = (json::text(pod, &["metadata", "name"]), json::shorten(detail, LONGEST_DETAIL));
        Self {
            severity,
            text: format!("{reason} in Pod {name}: {detail}").trim_end_matches([':', ' ']).to_owned(),
        }
    }

    /// A quota, Pod security or a webhook has refused a Pod, whose name differs on every try.
    fn refused(message: &str) -> Self {
        static NAME: LazyLock<Option<Regex>> =
            LazyLock::new(|| Regex::new(r#"^.*?pods "[^"]*" is forbidden: "#).ok());
        let detail = NAME.as_ref().map_or(message.into(), |name| name.replace(message, ""));
        let text = format!("FailedCreate of its Pods: {}", json::shorten(&detail, 2 * LONGEST_DETAIL));
        Self { severity: Severity::Refused, text }
    }
}

pub(super) fn is_ready(pod: &Value) -> bool {
    condition(pod, "Ready").is_some_and(is_true)
}

pub(super) fn of_workload(workload: &Value) -> Option<Problem> {
    let failure =
        condition(workload, "ReplicaFailure").filter(|it| is_true(it) && it["reason"] == "FailedCreate")?;
    Some(Problem::refused(json::text(failure, &["message"])))
}

pub(super) fn of_event(about: &Value, event: &Value) -> Option<Problem> {
    match (json::text(event, &["reason"]), json::text(event, &["note"])) {
        ("FailedCreate", note) => Some(Problem::refused(note)),
        (reason @ ("FailedMount" | "FailedAttachVolume"), note) => {
            Some(Problem::new(Severity::CannotStart, about, reason, note))
        }
        // Its note has the id of a sandbox, which differs on every try.
        (reason @ "FailedCreatePodSandBox", _) => {
            Some(Problem::new(Severity::CannotStart, about, reason, ""))
        }
        _ => None,
    }
}

pub(super) fn of_pod(pod: &Value) -> Option<Problem> {
    let status = &pod["status"];
    if is_ready(pod) || status["phase"] == "Succeeded" {
        return None;
    }
    let containers =
        ["initContainerStatuses", "containerStatuses"].into_iter().flat_map(|key| json::items(&status[key]));
    let unschedulable =
        condition(pod, "PodScheduled").filter(|it| it["reason"] == "Unschedulable").map(|it| {
            let message = json::text(it, &["message"]);
            Problem::new(
                Severity::Unschedulable,
                pod,
                "Unschedulable",
                message.split(" preemption:").next().unwrap_or(message),
            )
        });
    // An evicted Pod may stay for days after it has been replaced.
    let is_final =
        json::items(&pod["metadata"]["ownerReferences"]).iter().all(|owner| owner["kind"] != "ReplicaSet");
    match status["reason"].as_str().filter(|_| status["phase"] == "Failed") {
        Some(reason) => {
            is_final.then(|| Problem::new(Severity::Stopped, pod, reason, json::text(status, &["message"])))
        }
        None => containers.filter_map(|container| of_container(pod, container)).chain(unschedulable).min(),
    }
}

/// A container's own message is left out, since that may be the end of its log.
fn of_container(pod: &Value, container: &Value) -> Option<Problem> {
    let (name, state) = (json::text(container, &["name"]), &container["state"]);
    let problem = |severity, reason, what: &str| {
        Some(Problem::new(severity, pod, reason, &format!("container {name} {what}")))
    };
    let exit = [state, &container["lastState"]].into_iter().find_map(|state| state.get("terminated"));
    let exits = exit.map_or_else(
        || "keeps stopping".to_owned(),
        |exit| match json::text(exit, &["reason"]) {
            "" | "Error" | "Completed" => format!("exits with code {}", exit["exitCode"]),
            reason => format!("exits with code {} ({reason})", exit["exitCode"]),
        },
    );
    let has_failed = exit.is_some_and(|exit| exit["exitCode"] != 0);
    match json::text(state, &["waiting", "reason"]) {
        _ if container["ready"] == true => None,
        "ErrImagePull" | "ImagePullBackOff" => problem(
            Severity::CannotStart,
            "ImagePullBackOff",
            &format!("cannot pull the image {}", json::text(container, &["image"])),
        ),
        _ if pod["status"]["phase"] == "Failed" => {
            problem(Severity::Crashes, "Error", &exits).filter(|_| has_failed)
        }
        "CrashLoopBackOff" => problem(Severity::Crashes, "CrashLoopBackOff", &exits),
        // Between two back-offs it runs for a moment, and is then terminated.
        "" if container["restartCount"].as_i64() > Some(0) && exit.is_some() => {
            problem(Severity::Crashes, "CrashLoopBackOff", &exits)
        }
        "" | "ContainerCreating" | "PodInitializing" => None,
        reason => problem(
            Severity::CannotStart,
            reason,
            &format!("cannot start: {}", json::text(state, &["waiting", "message"])),
        ),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn text(list: &str, state: Value, last: Value, restarts: u8) -> Option<String> {
        let container =
            json!({"name": "c", "image": "i", "state": state, "lastState": last, "restartCount": restarts});
        of_pod(&json!({"metadata": {"name": "p"}, "status": {list: [container]}})).map(|problem| problem.text)
    }

    #[test]
    fn a_crash_reads_the_same_in_every_state_of_its_loop() {
        let exit = json!({"terminated": {"exitCode": 137, "reason": "OOMKilled", "message": "the log"}});
        for state in
            [json!({"waiting": {"reason": "CrashLoopBackOff"}}), json!({"running": {}}), exit.clone()]
        {
            for list in ["containerStatuses", "initContainerStatuses"] {
                let expected = "CrashLoopBackOff in Pod p: container c exits with code 137 (OOMKilled)";
                assert_eq!(text(list, state.clone(), exit.clone(), 2).unwrap(), expected);
            }
        }
    }

    #[test]
    fn a_container_that_waits_is_a_problem_unless_it_is_starting() {
        for (reason, expected) in [
            ("ErrImagePull", Some("ImagePullBackOff in Pod p: container c cannot pull the image i")),
            ("ImagePullBackOff", Some("ImagePullBackOff in Pod p: container c cannot pull the image i")),
            (
                "CreateContainerConfigError",
                Some("CreateContainerConfigError in Pod p: container c cannot start: m"),
            ),
            ("ContainerCreating", None),
        ] {
            let state = json!({"waiting": {"reason": reason, "message": "m"}});
            assert_eq!(text("containerStatuses", state, json!({}), 0).as_deref(), expected);
        }
    }

    #[test]
    fn a_refusal_leaves_out_the_name_that_differs_on_every_try() {
        let refused = Problem::refused(r#"Error creating: pods "a-x7k2p" is forbidden: exceeded quota: q"#);
        assert_eq!(refused.text, "FailedCreate of its Pods: exceeded quota: q");
    }
}
