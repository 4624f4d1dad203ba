//! The readiness rule of each kind, and what each rule reads.

use serde_json::Value;

use super::conditions::{condition, conditions, is_true, text, why};
use super::state::{Readiness, waiting};
use super::workloads;

/// How one kind is checked.
pub(super) struct Rule {
    /// `None` if an object of the kind is ready as soon as it exists.
    pub check: Option<fn(&Value) -> Readiness>,
    pub paths: &'static [&'static [&'static str]],
}

/// A rule that reads these paths, and those of the tests common to all kinds.
macro_rules! rule {
    ($check:expr $(, [$($step:literal),+])* $(,)?) => {
        Rule {
            check: Some($check),
            paths: &[
                &["metadata", "deletionTimestamp"],
                &["metadata", "generation"],
                &["status", "observedGeneration"],
                &["status", "conditions", "*", "type"],
                &["status", "conditions", "*", "status"],
                &["status", "conditions", "*", "reason"],
                &["status", "conditions", "*", "message"],
                $(&[$($step),+],)*
            ],
        }
    };
}

const EXISTS: Rule = Rule { check: None, paths: &[&["metadata", "deletionTimestamp"]] };

static ANY_OTHER: Rule = rule!(ready_condition, ["status", "conditions", "*", "observedGeneration"]);

static BY_KIND: &[(&str, &str, Rule)] = &[
    ("", "ConfigMap", EXISTS),
    ("", "Secret", EXISTS),
    ("", "ServiceAccount", EXISTS),
    ("batch", "CronJob", EXISTS),
    (
        "",
        "PersistentVolumeClaim",
        rule!(
            claim,
            ["status", "phase"],
            ["spec", "storageClassName"],
            ["spec", "volumeName"],
            ["metadata", "annotations", "volume.kubernetes.io/selected-node"]
        ),
    ),
    ("", "Service", rule!(service, ["spec", "type"], ["spec", "clusterIP"])),
    ("policy", "PodDisruptionBudget", rule!(|_| Readiness::Ready)),
    ("apiextensions.k8s.io", "CustomResourceDefinition", rule!(definition)),
    ("batch", "Job", rule!(workloads::job)),
    (
        "",
        "Pod",
        rule!(
            workloads::pod,
            ["status", "phase"],
            ["status", "containerStatuses", "*", "name"],
            ["status", "containerStatuses", "*", "state", "waiting", "reason"]
        ),
    ),
    (
        "apps",
        "Deployment",
        rule!(
            workloads::deployment,
            ["spec", "replicas"],
            ["spec", "progressDeadlineSeconds"],
            ["status", "replicas"],
            ["status", "updatedReplicas"],
            ["status", "readyReplicas"],
            ["status", "availableReplicas"]
        ),
    ),
    (
        "apps",
        "StatefulSet",
        rule!(
            workloads::stateful_set,
            ["spec", "replicas"],
            ["spec", "updateStrategy", "type"],
            ["spec", "updateStrategy", "rollingUpdate", "partition"],
            ["status", "replicas"],
            ["status", "readyReplicas"],
            ["status", "updatedReplicas"],
            ["status", "currentReplicas"],
            ["status", "currentRevision"],
            ["status", "updateRevision"]
        ),
    ),
    (
        "apps",
        "DaemonSet",
        rule!(
            workloads::daemon_set,
            ["status", "desiredNumberScheduled"],
            ["status", "currentNumberScheduled"],
            ["status", "updatedNumberScheduled"],
            ["status", "numberAvailable"],
            ["status", "numberReady"]
        ),
    ),
    (
        "apps",
        "ReplicaSet",
        rule!(
            workloads::replica_set,
            ["spec", "replicas"],
            ["status", "replicas"],
            ["status", "fullyLabeledReplicas"],
            ["status", "availableReplicas"],
            ["status", "readyReplicas"]
        ),
    ),
];

pub(super) fn of(group: &str, kind: &str) -> &'static Rule {
    BY_KIND.iter().find(|entry| (entry.0, entry.1) == (group, kind)).map_or(&ANY_OTHER, |entry| &entry.2)
}

pub(super) fn all() -> impl Iterator<Item = &'static Rule> {
    BY_KIND.iter().map(|entry| &entry.2).chain([&ANY_OTHER])
}

/// Whether the API server itself serves a group. The suffix does not tell: the Gateway API's CRDs have it.
pub(super) fn is_built_in(group: &str) -> bool {
    const SUFFIXED: &[&str] = &[
        "admissionregistration",
        "apiextensions",
        "apiregistration",
        "certificates",
        "coordination",
        "discovery",
        "events",
        "flowcontrol.apiserver",
        "networking",
        "node",
        "rbac.authorization",
        "resource",
        "scheduling",
        "storage",
    ];
    matches!(group, "" | "apps" | "autoscaling" | "batch" | "policy")
        || group.strip_suffix(".k8s.io").is_some_and(|name| SUFFIXED.contains(&name))
}

fn ready_condition(object: &Value) -> Readiness {
    match condition(object, "Ready") {
        Some(ready) if matches!(text(&ready["status"]), "False" | "Unknown") => {
            Readiness::Waiting(why(ready))
        }
        _ => Readiness::Ready,
    }
}

fn claim(object: &Value) -> Readiness {
    match text(&object["status"]["phase"]) {
        "Bound" => Readiness::Ready,
        "Lost" => waiting("it has lost its volume"),
        _ => waiting("it is not bound to a volume yet"),
    }
}

/// Whether it is a claim that has yet to get its volume.
pub fn is_pending_claim(object: &Value) -> bool {
    object["apiVersion"] == "v1"
        && object["kind"] == "PersistentVolumeClaim"
        && object["metadata"]["deletionTimestamp"].is_null()
        && !matches!(text(&object["status"]["phase"]), "Bound" | "Lost")
}

/// Whether it is a pending claim that names no volume, and for which no Pod has been scheduled.
pub(super) fn is_unconsumed_claim(object: &Value) -> bool {
    is_pending_claim(object)
        && text(&object["spec"]["volumeName"]).is_empty()
        && object["metadata"]["annotations"]["volume.kubernetes.io/selected-node"].is_null()
}

fn service(object: &Value) -> Readiness {
    if object["spec"]["type"] == "LoadBalancer" && text(&object["spec"]["clusterIP"]).is_empty() {
        return waiting("it has no cluster IP yet");
    }
    Readiness::Ready
}

fn definition(object: &Value) -> Readiness {
    let state = conditions(object).find_map(|found| match (text(&found["type"]), text(&found["status"])) {
        ("NamesAccepted", "False") => Some(Readiness::Failed(why(found))),
        ("Established", "False") if found["reason"] != "Installing" => Some(Readiness::Failed(why(found))),
        ("Established", _) if is_true(found) => Some(Readiness::Ready),
        _ => None,
    });
    state.unwrap_or_else(|| waiting("it is not established yet"))
}
