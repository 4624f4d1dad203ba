//! The status that an object's own controller would give it.

use jiff::Timestamp;
use orkestra_core::json;
use serde_json::{Value, json};

const WORKLOADS: [(&str, &str); 6] = [
    ("apps/v1", "Deployment"),
    ("apps/v1", "StatefulSet"),
    ("apps/v1", "DaemonSet"),
    ("apps/v1", "ReplicaSet"),
    ("batch/v1", "Job"),
    ("v1", "Pod"),
];

/// What a failed object says of itself.
const CAUSE: &str = "the simulation made it fail";

/// The kind of an object of Kubernetes' own; empty for any other.
fn built_in_kind(object: &Value) -> &str {
    let is_built_in = !json::text(object, &["apiVersion"]).contains('.');
    if is_built_in { json::text(object, &["kind"]) } else { "" }
}

/// Whether `ready: all` covers it.
pub fn is_workload(object: &Value) -> bool {
    WORKLOADS.iter().any(|(version, kind)| object["apiVersion"] == *version && object["kind"] == *kind)
        || built_in_kind(object) == "PersistentVolumeClaim"
}

fn condition(name: &str, status: &str, reason: &str) -> Value {
    json!({"type": name, "status": status, "reason": reason})
}

fn failure(name: &str, status: &str, reason: &str) -> Value {
    json!({"type": name, "status": status, "reason": reason, "message": CAUSE})
}

/// With all the fields that a CRD usually requires of a condition.
fn standard(mut condition: Value, now: &str) -> Value {
    json::map(&mut condition).entry("message").or_insert("".into());
    condition["lastTransitionTime"] = now.into();
    condition
}

fn start_time<'a>(job: &'a Value, now: &'a str) -> &'a str {
    job["status"]["startTime"].as_str().unwrap_or(now)
}

/// The fields of status that make it ready.
pub fn ready(object: &Value, now: Timestamp) -> Value {
    let now = format!("{now:.0}");
    let replicas = object["spec"]["replicas"].as_i64().unwrap_or(1);
    let mut status = json!({
        "observedGeneration": object["metadata"]["generation"],
        "replicas": replicas,
        "readyReplicas": replicas,
        "availableReplicas": replicas,
    });
    let more = match built_in_kind(object) {
        "Deployment" => json!({
            "updatedReplicas": replicas,
            "conditions": [
                condition("Available", "True", "MinimumReplicasAvailable"),
                condition("Progressing", "True", "NewReplicaSetAvailable"),
            ],
        }),
        "StatefulSet" => json!({"updatedReplicas": replicas, "currentReplicas": replicas}),
        "ReplicaSet" => json!({"fullyLabeledReplicas": replicas}),
        "DaemonSet" => {
            return json!({
                "observedGeneration": object["metadata"]["generation"],
                "desiredNumberScheduled": 1,
                "currentNumberScheduled": 1,
                "updatedNumberScheduled": 1,
                "numberReady": 1,
                "numberAvailable": 1,
            });
        }
        "Job" => {
            // The API server accepts a finished Job only with both conditions and both times.
            let conditions =
                ["SuccessCriteriaMet", "Complete"].map(|name| condition(name, "True", "CompletionsReached"));
            return json!({
                "succeeded": 1, "failed": null, "active": null, "ready": null, "conditions": conditions,
                "startTime": start_time(object, &now), "completionTime": now,
            });
        }
        "Pod" => return json!({"phase": "Running", "conditions": [condition("Ready", "True", "Ready")]}),
        "PersistentVolumeClaim" => return json!({"phase": "Bound"}),
        _ => {
            return json!({
                "observedGeneration": object["metadata"]["generation"],
                "conditions": [standard(condition("Ready", "True", "Ready"), &now)],
            });
        }
    };
    json::map(&mut status).extend(more.as_object().cloned().unwrap_or_default());
    status
}

/// The fields of status that make it failed, or at least not ready.
pub fn failed(object: &Value, now: Timestamp) -> Value {
    let now = format!("{now:.0}");
    let generation = &object["metadata"]["generation"];
    match built_in_kind(object) {
        "Deployment" => json!({
            "observedGeneration": generation,
            "readyReplicas": 0,
            "availableReplicas": 0,
            "conditions": [failure("Progressing", "False", "ProgressDeadlineExceeded")],
        }),
        "Job" => {
            let conditions =
                ["FailureTarget", "Failed"].map(|name| failure(name, "True", "BackoffLimitExceeded"));
            json!({
                "succeeded": null, "failed": 1, "active": null, "ready": null, "conditions": conditions,
                "startTime": start_time(object, &now), "completionTime": null,
            })
        }
        "Pod" => json!({"phase": "Failed", "conditions": null}),
        "PersistentVolumeClaim" => json!({"phase": "Lost"}),
        _ => json!({
            "observedGeneration": generation,
            "conditions": ([failure("Ready", "False", "Failed"), failure("Stalled", "True", "Failed")].map(|one| standard(one, &now))),
        }),
    }
}
