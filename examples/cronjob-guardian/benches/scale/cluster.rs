//! The CronJobs, Jobs and monitors.

use std::sync::atomic::{AtomicU32, Ordering};

use cronjob_guardian::crd;
use jiff::{SignedDuration, Timestamp};
use orkestra_tests::{Plane, Value, json};

use super::Size;

const CLIENTS: usize = 16;
/// As many as Kubernetes keeps by default of a CronJob that succeeds.
pub const JOBS_KEPT: u32 = 3;
const DURATION: SignedDuration = SignedDuration::from_secs(45);

/// The last Job of one CronJob in a hundred has failed.
pub fn has_failed(number: u32) -> bool {
    number % 100 == 1
}

/// Returns the uid of each CronJob.
pub fn fill(plane: &Plane, size: Size) -> Vec<String> {
    crd::definitions().iter().for_each(|definition| plane.install(definition));
    for number in 0..size.namespaces {
        let namespace = size.cronjob(number).namespace;
        send(plane, "POST", "/api/v1/namespaces", json!({"metadata": {"name": namespace}}));
        let monitor = json!({
            "apiVersion": crd::API_VERSION,
            "kind": "CronJobMonitor",
            "metadata": {"name": "all"},
            "spec": {
                "deadManSwitch": {"autoFromSchedule": {"enabled": true}},
                "sla": {"maxDuration": "10m"},
                "alerting": {},
            },
        });
        send(
            plane,
            "POST",
            &format!("/apis/{}/namespaces/{namespace}/cronjobmonitors", crd::API_VERSION),
            monitor,
        );
    }
    let (next, uids) =
        (AtomicU32::new(0), parking_lot::Mutex::new(vec![String::new(); size.cronjobs as usize]));
    let client = || {
        let numbers = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        for number in numbers.take_while(|number| *number < size.cronjobs) {
            let uid = create(plane, size, number);
            uids.lock()[number as usize] = uid;
        }
    };
    std::thread::scope(|scope| (0..CLIENTS).for_each(|_| drop(scope.spawn(client))));
    uids.into_inner()
}

/// A CronJob with its finished Jobs.
fn create(plane: &Plane, size: Size, number: u32) -> String {
    let id = size.cronjob(number);
    let batch = format!("/apis/batch/v1/namespaces/{}", id.namespace);
    let labels = json!({"app.kubernetes.io/name": id.name, "app.kubernetes.io/part-of": id.namespace});
    let container = json!({
        "name": "main",
        "image": "registry.example/reports:1.4.2",
        "args": ["export", "--format=parquet"],
        "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}},
    });
    let spec = json!({"template": {"spec": {"restartPolicy": "Never", "containers": [container]}}});
    let cronjob = json!({
        "metadata": {"name": id.name, "labels": labels},
        "spec": {"schedule": format!("{} */3 * * *", number % 60), "jobTemplate": {"spec": spec}},
    });
    let uid = send(plane, "POST", &format!("{batch}/cronjobs"), cronjob)["metadata"]["uid"].take();

    let owner =
        json!({"apiVersion": "batch/v1", "kind": "CronJob", "name": id.name, "uid": uid, "controller": true});
    for age in (0..JOBS_KEPT).rev() {
        let end = Timestamp::from_second(Timestamp::now().as_second() - 60 * i64::from(age)).unwrap();
        let name = format!("{}-{}", id.name, end.as_second() / 60);
        let metadata = json!({
            "name": name,
            "labels": labels,
            "annotations": {"batch.kubernetes.io/cronjob-scheduled-timestamp": end - DURATION},
            "ownerReferences": [owner],
        });
        send(plane, "POST", &format!("{batch}/jobs"), json!({"metadata": metadata, "spec": spec}));
        let status = ended(plane, end, age == 0 && has_failed(number));
        send(plane, "PATCH", &format!("{batch}/jobs/{name}/status"), json!({"status": status}));
    }
    uid.as_str().unwrap().to_owned()
}

fn ended(plane: &Plane, end: Timestamp, has_failed: bool) -> Value {
    let start = end - DURATION;
    let reason = if has_failed { "BackoffLimitExceeded" } else { "CompletionsReached" };
    let message = if has_failed {
        "Job has reached the specified backoff limit"
    } else {
        "Reached expected number of succeeded pods"
    };
    let condition = |name| json!({"type": name, "status": "True", "reason": reason, "message": message, "lastProbeTime": end, "lastTransitionTime": end});
    let conditions = Vec::from_iter(plane.job_conditions(!has_failed).iter().map(condition));
    if has_failed {
        return json!({"startTime": start, "failed": 1, "conditions": conditions});
    }
    json!({"startTime": start, "completionTime": end, "succeeded": 1, "conditions": conditions})
}

fn send(plane: &Plane, method: &str, path: &str, body: Value) -> Value {
    let content_type = if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
    let answer = plane.request(method.parse().unwrap(), path, content_type, &body);
    answer.unwrap_or_else(|error| panic!("{method} {path}: {error:?}"))
}

/// How many CronJobs the monitors' statuses count, and how many of those as critical.
pub fn reported(plane: &Plane) -> [u64; 2] {
    let monitors = plane.get(&format!("/apis/{}/cronjobmonitors", crd::API_VERSION)).unwrap();
    let summaries =
        || monitors["items"].as_array().unwrap().iter().map(|monitor| &monitor["status"]["summary"]);
    ["totalCronJobs", "critical"].map(|key| summaries().filter_map(|summary| summary[key].as_u64()).sum())
}
