//! What the stand-in writes to an object. Pure functions.

use kube::api::DynamicObject;
use serde_json::{Value, json};

use super::cluster::{Kind, Mode};

const FAILURE: &str = "Failed on purpose by the annotation orkestra.orkspace.io/dev";

/// One write.
#[derive(Debug, PartialEq)]
pub enum Action {
    /// Merge this into the status.
    Status(Value),
    /// End the grace period of a Pod that is being deleted.
    FinishDeletion,
}

/// What the writes depend on in the control plane.
#[derive(Debug, Clone, Copy, Default)]
pub struct Server {
    /// Whether real controllers write the workloads' status.
    pub managed: bool,
    /// See [`super::refuses_success_criteria`].
    pub refuses_success_criteria: bool,
}

/// The write that `object` needs, if any.
pub fn decide(kind: Kind, object: &DynamicObject, mode: Mode, server: Server, now: &str) -> Option<Action> {
    if mode == Mode::Skip {
        return None;
    }
    let meta = &object.metadata;
    if meta.deletion_timestamp.is_some() {
        let waiting = kind == Kind::Pod && meta.deletion_grace_period_seconds > Some(0);
        return waiting.then_some(Action::FinishDeletion);
    }
    let builder = StatusBuilder {
        spec: &object.data["spec"],
        status: &object.data["status"],
        generation: meta.generation.unwrap_or_default(),
        healthy: mode == Mode::Succeed,
        now,
    };
    let wanted = match (kind, server.managed) {
        (Kind::Pod, _) => builder.pod()?,
        (Kind::Deployment, true) => builder.fail_deployment_early()?,
        (Kind::Job, true) => builder.fail_job_early()?,
        (Kind::Deployment, false) => builder.deployment(),
        (Kind::ReplicaSet, false) => builder.replicas(),
        (Kind::StatefulSet, false) => builder.stateful_set(),
        (Kind::DaemonSet, false) => builder.daemon_set(),
        (Kind::Job, false) => builder.job(server)?,
        _ => return None,
    };
    (!covers(builder.status, &wanted)).then_some(Action::Status(wanted))
}

/// Whether `current` already says all that `wanted` does, times aside.
fn covers(current: &Value, wanted: &Value) -> bool {
    match wanted {
        Value::Object(fields) => fields
            .iter()
            .all(|(key, value)| key.ends_with("Time") || key.ends_with("At") || covers(&current[key], value)),
        Value::Array(list) => list.iter().all(|item| items(current).any(|have| covers(have, item))),
        // The server leaves most zero counts out.
        _ => current == wanted || (current.is_null() && *wanted == 0),
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

struct StatusBuilder<'a> {
    spec: &'a Value,
    status: &'a Value,
    generation: i64,
    healthy: bool,
    now: &'a str,
}

impl StatusBuilder<'_> {
    fn pod(&self) -> Option<Value> {
        let ended = self.status["phase"] == "Succeeded" || self.status["phase"] == "Failed";
        if ended || items(&self.spec["schedulingGates"]).next().is_some() {
            return None;
        }
        let now = self.now;
        let exit = |code, reason| json!({"terminated": {"exitCode": code, "reason": reason, "startedAt": now, "finishedAt": now}});
        let serves = self.spec["restartPolicy"] == "Always";
        let (phase, reason, state) = match (serves, self.healthy) {
            (true, true) => ("Running", "Running", json!({"running": {"startedAt": now}})),
            // In phase Failed, its controller would replace it without end.
            (true, false) => (
                "Running",
                "ContainersNotReady",
                json!({"waiting": {"reason": "CrashLoopBackOff", "message": FAILURE}}),
            ),
            (false, true) => ("Succeeded", "PodCompleted", exit(0, "Completed")),
            (false, false) => ("Failed", "PodFailed", exit(1, "Error")),
        };
        let ready = serves && self.healthy;
        let containers = items(&self.spec["containers"]).map(|container| {
            json!({
                "name": container["name"], "image": container["image"], "imageID": "",
                "ready": ready, "started": ready, "restartCount": 0, "state": state,
            })
        });
        Some(json!({
            "phase": phase,
            "startTime": self.start_time(),
            "containerStatuses": containers.collect::<Vec<_>>(),
            "conditions": [
                self.condition("PodScheduled", true, "Scheduled"),
                self.condition("Initialized", true, "Initialized"),
                self.condition("ContainersReady", ready, reason),
                self.condition("Ready", ready, reason),
            ],
        }))
    }

    /// The real controller would give up only after `progressDeadlineSeconds`. It keeps this
    /// condition until Pods become ready.
    fn fail_deployment_early(&self) -> Option<Value> {
        let stuck = self.status["observedGeneration"] == self.generation
            && self.status["unavailableReplicas"].as_i64() > Some(0)
            // With no deadline, the controller removes the condition each time it sees it.
            && self.spec["progressDeadlineSeconds"] != i32::MAX;
        (stuck && !self.healthy).then(|| json!({"conditions": [self.progressing(false)]}))
    }

    /// The real controller would retry for minutes. It ends a Job that has this condition.
    fn fail_job_early(&self) -> Option<Value> {
        let due = !self.healthy && self.job_is_open() && self.status["failed"].as_i64() > Some(0);
        due.then(|| json!({"conditions": [self.failure("FailureTarget", true, "BackoffLimitExceeded")]}))
    }

    fn replicas(&self) -> Value {
        let ready = if self.healthy { self.wanted_replicas() } else { 0 };
        json!({
            "observedGeneration": self.generation,
            "replicas": self.wanted_replicas(),
            "readyReplicas": ready,
            "availableReplicas": ready,
        })
    }

    fn deployment(&self) -> Value {
        let wanted = self.wanted_replicas();
        let available = self.healthy || wanted == 0;
        let reason = if available { "MinimumReplicasAvailable" } else { "MinimumReplicasUnavailable" };
        let mut status = self.replicas();
        status["updatedReplicas"] = wanted.into();
        status["unavailableReplicas"] = if available { 0 } else { wanted }.into();
        status["conditions"] =
            json!([self.condition("Available", available, reason), self.progressing(available)]);
        status
    }

    fn stateful_set(&self) -> Value {
        let mut status = self.replicas();
        status["currentReplicas"] = self.wanted_replicas().into();
        status["updatedReplicas"] = self.wanted_replicas().into();
        status["currentRevision"] = self.generation.to_string().into();
        status["updateRevision"] = self.generation.to_string().into();
        status
    }

    /// As on a cluster of one node.
    fn daemon_set(&self) -> Value {
        let ready = i64::from(self.healthy);
        json!({
            "observedGeneration": self.generation,
            "desiredNumberScheduled": 1,
            "currentNumberScheduled": 1,
            "updatedNumberScheduled": 1,
            "numberReady": ready,
            "numberAvailable": ready,
            "numberUnavailable": 1 - ready,
        })
    }

    fn job(&self, server: Server) -> Option<Value> {
        if !self.job_is_open() {
            return None;
        }
        if !self.healthy {
            let conditions =
                ["FailureTarget", "Failed"].map(|name| self.failure(name, true, "BackoffLimitExceeded"));
            return Some(json!({"startTime": self.start_time(), "failed": 1, "conditions": conditions}));
        }
        let count = self.spec["completions"].as_i64().unwrap_or(1);
        let criteria = (!server.refuses_success_criteria).then_some("SuccessCriteriaMet");
        let names = criteria.into_iter().chain(["Complete"]);
        let conditions = Vec::from_iter(names.map(|name| self.condition(name, true, "CompletionsReached")));
        let mut status = json!({
            "startTime": self.start_time(),
            "completionTime": self.now,
            "succeeded": count,
            "conditions": conditions,
        });
        if self.spec["completionMode"] == "Indexed" && count > 0 {
            let indexes = if count == 1 { "0".to_owned() } else { format!("0-{}", count - 1) };
            status["completedIndexes"] = indexes.into();
        }
        Some(status)
    }

    /// Whether a Job is running with its outcome still undecided.
    fn job_is_open(&self) -> bool {
        let decided = items(&self.status["conditions"]).any(|condition| {
            let name = condition["type"].as_str().unwrap_or_default();
            condition["status"] == "True"
                && matches!(name, "SuccessCriteriaMet" | "Complete" | "FailureTarget" | "Failed")
        });
        !decided && self.spec["suspend"] != true
    }

    fn wanted_replicas(&self) -> i64 {
        self.spec["replicas"].as_i64().unwrap_or(1)
    }

    fn start_time(&self) -> &str {
        self.status["startTime"].as_str().unwrap_or(self.now)
    }

    fn progressing(&self, done: bool) -> Value {
        if done {
            self.condition("Progressing", true, "NewReplicaSetAvailable")
        } else {
            self.failure("Progressing", false, "ProgressDeadlineExceeded")
        }
    }

    /// Its null message removes the one that a failure left.
    fn condition(&self, name: &str, is_true: bool, reason: &str) -> Value {
        let status = if is_true { "True" } else { "False" };
        json!({"type": name, "status": status, "reason": reason, "message": null, "lastTransitionTime": self.now})
    }

    fn failure(&self, name: &str, is_true: bool, reason: &str) -> Value {
        let mut condition = self.condition(name, is_true, reason);
        condition["message"] = FAILURE.into();
        condition
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn object(spec: &Value, status: &Value) -> DynamicObject {
        serde_json::from_value(json!({"metadata": {"generation": 2}, "spec": spec, "status": status}))
            .unwrap()
    }

    #[test]
    fn one_write_is_enough() {
        let spec = json!({"replicas": 3, "restartPolicy": "Always", "containers": [{"name": "a"}]});
        for kind in
            [Kind::Pod, Kind::Deployment, Kind::ReplicaSet, Kind::StatefulSet, Kind::DaemonSet, Kind::Job]
        {
            for mode in [Mode::Succeed, Mode::Fail] {
                let first = decide(kind, &object(&spec, &json!({})), mode, Server::default(), "then");
                let Some(Action::Status(status)) = first else { panic!("{kind:?} {mode:?}: {first:?}") };
                assert_eq!(
                    decide(kind, &object(&spec, &status), mode, Server::default(), "now"),
                    None,
                    "{kind:?} {mode:?}"
                );
            }
        }
    }

    #[test]
    fn some_objects_are_left_alone() {
        let stuck = json!({"observedGeneration": 2, "unavailableReplicas": 1});
        let complete = json!({"failed": 1, "conditions": [{"type": "Complete", "status": "True"}]});
        for (kind, mode, managed, spec, status) in [
            (Kind::Pod, Mode::Skip, true, json!({}), json!({})),
            (Kind::Pod, Mode::Fail, true, json!({}), json!({"phase": "Succeeded"})),
            (Kind::Pod, Mode::Succeed, true, json!({"schedulingGates": [{"name": "a"}]}), json!({})),
            (Kind::Deployment, Mode::Succeed, true, json!({}), stuck.clone()),
            (Kind::Deployment, Mode::Fail, true, json!({"progressDeadlineSeconds": i32::MAX}), stuck),
            (Kind::Deployment, Mode::Fail, true, json!({"replicas": 0}), json!({"observedGeneration": 2})),
            (Kind::StatefulSet, Mode::Succeed, true, json!({}), json!({})),
            (Kind::Job, Mode::Fail, true, json!({}), complete),
            (Kind::Job, Mode::Succeed, false, json!({"suspend": true}), json!({})),
            (Kind::CronJob, Mode::Succeed, false, json!({}), json!({})),
        ] {
            let action =
                decide(kind, &object(&spec, &status), mode, Server { managed, ..Server::default() }, "now");
            assert_eq!(action, None, "{kind:?} {mode:?} {spec} {status}");
        }
    }
}
