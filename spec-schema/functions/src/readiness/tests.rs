//! The readiness of objects of each kind, whole and cut down to the paths that their rule declares.

use serde_json::{Value, json};

use super::conditions::MAX_MESSAGE;
use super::*;

/// Only what lies under these paths.
pub fn pruned(value: &Value, paths: &[&[&str]]) -> Value {
    let under = |step: &str| -> Vec<&[&str]> {
        paths.iter().filter(|path| path[0] == step).map(|path| &path[1..]).collect()
    };
    match value {
        _ if paths.iter().any(|path| path.is_empty()) => value.clone(),
        Value::Array(items) => items.iter().map(|item| pruned(item, &under("*"))).collect(),
        Value::Object(map) => {
            let kept = map.iter().filter(|(key, _)| !under(key).is_empty());
            kept.map(|(key, item)| (key.clone(), pruned(item, &under(key)))).collect()
        }
        _ => value.clone(),
    }
}

/// The state as `ready`, `waiting: why` or `failed: why`.
fn state(object: &Value, operated: bool) -> String {
    let group = text(&object["apiVersion"]).split_once('/').map_or("", |(group, _)| group);
    let read = [paths(group, text(&object["kind"])), &[&["apiVersion"], &["kind"]]].concat();
    let state = readiness(object, operated);
    assert_eq!(readiness(&pruned(object, &read), operated), state, "a path is not declared: {object}");
    match state {
        Readiness::Ready => "ready".to_owned(),
        Readiness::Waiting(why) => format!("waiting: {why}"),
        Readiness::Failed(why) => format!("failed: {why}"),
    }
}

fn merge(object: &mut Value, changes: &Value) {
    match changes.as_object() {
        Some(map) if object.is_object() => {
            map.iter().for_each(|(key, change)| merge(&mut object[key], change))
        }
        _ => *object = changes.clone(),
    }
}

/// Applies each change to the base object, and compares the start of the state.
fn check(base: &str, operated: bool, cases: &[(&str, &str)]) {
    for (changes, wanted) in cases {
        let mut object = json!({"metadata": {"generation": 2}});
        for yaml in [base, changes] {
            merge(&mut object, &serde_saphyr::from_str(&format!("{{{yaml}}}")).unwrap());
        }
        let found = state(&object, operated);
        assert!(found.starts_with(wanted), "{} with {changes}: {found}", object["kind"]);
    }
}

#[test]
fn deployments() {
    let base = "apiVersion: apps/v1, kind: Deployment, spec: {replicas: 3, progressDeadlineSeconds: 600},
        status: {observedGeneration: 2, replicas: 3, updatedReplicas: 3, readyReplicas: 3,
        availableReplicas: 3,
        conditions: [{type: Available, status: 'True'},
        {type: Progressing, status: 'True', reason: NewReplicaSetAvailable}]}";
    let only_available = "status: {conditions: [{type: Available, status: 'True'}]}";
    check(
        base,
        false,
        &[
            ("", "ready"),
            ("metadata: {deletionTimestamp: now}", "waiting: it is being deleted"),
            ("metadata: {generation: 3}", "waiting: its controller has not seen"),
            ("spec: {replicas: 0}, status: null", "waiting: its controller has not seen"),
            ("status: {readyReplicas: 1}", "waiting: 1 of 3 replicas are ready"),
            ("status: {updatedReplicas: 2}", "waiting: 2 of 3 replicas are up to date"),
            ("status: {availableReplicas: null}", "waiting: 0 of 3 replicas are available"),
            ("status: {replicas: 4}", "waiting: it is going from 4 replicas down to 3"),
            (only_available, "waiting: its rollout has not finished"),
            (&format!("spec: {{progressDeadlineSeconds: 2147483647}}, {only_available}"), "ready"),
            (
                "spec: {progressDeadlineSeconds: null}, status: {conditions: []}",
                "waiting: it is not available",
            ),
            ("status: {conditions: [{type: Progressing, reason: ProgressDeadlineExceeded}]}", "failed"),
        ],
    );
    check(base, true, &[("", "ready")]);
}

#[test]
fn stateful_sets() {
    let base = "apiVersion: apps/v1, kind: StatefulSet, spec: {replicas: 2}, status: {observedGeneration: 2,
        replicas: 2, readyReplicas: 2, currentReplicas: 2, currentRevision: a, updateRevision: a}";
    check(
        base,
        false,
        &[
            ("", "ready"),
            ("status: {observedGeneration: null}", "waiting: its controller has not seen"),
            ("status: {updateRevision: b}", "waiting: its rollout has not finished"),
            ("spec: {updateStrategy: {type: OnDelete}}, status: {updateRevision: b}", "ready"),
            ("spec: {updateStrategy: {type: OnDelete}}, status: {readyReplicas: 1}", "waiting: 1 of 2"),
            ("spec: {updateStrategy: {rollingUpdate: {partition: 0}}}", "waiting: 0 of 2 replicas are up to"),
            (
                "spec: {updateStrategy: {rollingUpdate: {partition: 1}}}, status: {updatedReplicas: 1}",
                "ready",
            ),
        ],
    );
}

#[test]
fn daemon_sets_and_replica_sets() {
    let base = "apiVersion: apps/v1, kind: DaemonSet, status: {observedGeneration: 2, numberReady: 2,
        desiredNumberScheduled: 2, currentNumberScheduled: 2, updatedNumberScheduled: 2, numberAvailable: 2}";
    check(
        base,
        false,
        &[
            ("", "ready"),
            ("status: {desiredNumberScheduled: null}", "waiting"),
            ("status: {desiredNumberScheduled: 0, observedGeneration: null}", "waiting"),
            ("status: {updatedNumberScheduled: 1}", "waiting: 1 of 2 Pods are up to date"),
        ],
    );
    let base = "apiVersion: apps/v1, kind: ReplicaSet, status: {observedGeneration: 2, replicas: 1,
        fullyLabeledReplicas: 1, availableReplicas: 1, readyReplicas: 1}";
    check(
        base,
        false,
        &[
            ("", "ready"),
            ("spec: {replicas: 2}", "waiting: 1 of 2 replicas are ready"),
            ("status: {conditions: [{type: ReplicaFailure, status: 'True'}]}", "waiting: it cannot create"),
        ],
    );
}

#[test]
fn jobs_and_pods() {
    check(
        "apiVersion: batch/v1, kind: Job",
        false,
        &[
            ("status: {startTime: now, active: 1, failed: 1}", "waiting: it has not completed"),
            ("status: {conditions: [{type: Suspended, status: 'True'}]}", "waiting: it is suspended"),
            ("status: {conditions: [{type: Complete, status: 'True'}]}", "ready"),
            ("status: {conditions: [{type: Failed, status: 'True', message: too late}]}", "failed: too late"),
        ],
    );
    let crashing = "{name: app, state: {waiting: {reason: CrashLoopBackOff}}}";
    let unschedulable = "{type: PodScheduled, status: 'False', reason: Unschedulable}";
    check(
        "apiVersion: v1, kind: Pod, status: {phase: Running}",
        false,
        &[
            ("", "waiting: it is running but not ready"),
            ("status: {conditions: [{type: Ready, status: 'True'}]}", "ready"),
            (&format!("status: {{containerStatuses: [{crashing}]}}"), "failed: container app is in"),
            (&format!("status: {{phase: Pending, conditions: [{unschedulable}]}}"), "waiting: it cannot be"),
            ("status: {phase: Succeeded}", "ready"),
            ("status: {phase: Failed}", "failed"),
            ("status: {phase: Unknown}", "waiting"),
        ],
    );
}

#[test]
fn other_built_in_kinds() {
    check(
        "apiVersion: v1",
        true,
        &[
            ("kind: ConfigMap", "ready"),
            ("kind: Namespace", "ready"),
            ("kind: Ingress, apiVersion: networking.k8s.io/v1", "ready"),
            ("kind: Secret, metadata: {deletionTimestamp: now}", "waiting"),
            ("kind: Service, spec: {type: LoadBalancer}", "waiting"),
            ("kind: Service, spec: {type: LoadBalancer, clusterIP: 10.0.0.1}", "ready"),
            ("kind: PersistentVolumeClaim, status: {phase: Pending}", "waiting"),
            ("kind: PersistentVolumeClaim, status: {phase: Bound}", "ready"),
        ],
    );
    check(
        "apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition",
        false,
        &[
            ("status: {conditions: [{type: Established, status: 'False', reason: Installing}]}", "waiting"),
            (
                "status: {conditions: [{type: NamesAccepted, status: 'False'}]}",
                "failed: NamesAccepted is False",
            ),
            ("status: {conditions: [{type: Established, status: 'True'}]}", "ready"),
        ],
    );
}

#[test]
fn custom_resources() {
    // The name of a built-in kind means nothing in another group.
    let base = "apiVersion: example.com/v1, kind: Job";
    check(
        base,
        false,
        &[
            ("", "ready"),
            ("status: {observedGeneration: 1}", "waiting"),
            (
                "status: {conditions: [7, {type: Ready, status: Unknown, reason: New}]}",
                "waiting: Ready is Unknown: New",
            ),
            ("status: {conditions: [{type: Reconciling, status: 'True'}]}", "waiting"),
            (r#"status: {conditions: [{type: Stalled, status: 'True', message: "a\nb"}]}"#, "failed: a"),
        ],
    );
    check(
        base,
        true,
        &[
            ("", "waiting: it has no Ready condition yet"),
            ("apiVersion: gateway.networking.k8s.io/v1", "waiting"),
            ("status: {conditions: [{type: Ready, status: 'False', message: no disk}]}", "waiting: no disk"),
            ("status: {conditions: [{type: Ready, status: 'True', observedGeneration: 1}]}", "waiting"),
            ("status: {observedGeneration: 1, conditions: [{type: Ready, status: 'True'}]}", "waiting"),
            ("status: {conditions: [{type: Ready, status: 'True', observedGeneration: 2}]}", "ready"),
            ("status: {conditions: [{type: Ready, status: 'True'}]}", "ready"),
        ],
    );
}

#[test]
fn a_long_message_is_cut() {
    let ready = json!({"type": "Ready", "status": "False", "message": "é".repeat(1000)});
    let object = json!({"status": {"conditions": [ready]}});
    assert_eq!(readiness(&object, false), Readiness::Waiting("é".repeat(MAX_MESSAGE) + "…"));
}
