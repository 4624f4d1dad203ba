//! The short forms in which `enrich` shows other objects. Pure functions.

use std::sync::{Arc, LazyLock};

use serde_json::{Value, json};

use super::pod_problem::is_ready;
use crate::{Reads, json};

pub(super) static SECRET_READS: LazyLock<Arc<Reads>> = LazyLock::new(|| Arc::new(Reads::of(&[&["type"]])));
pub(super) static NODE_READS: LazyLock<Arc<Reads>> =
    LazyLock::new(|| Arc::new(Reads::of(&[&["metadata", "labels"]])));

pub(super) fn pod(pod: &Value) -> Value {
    let (name, status) = (json::text(pod, &["metadata", "name"]), &pod["status"]);
    let containers = json::items(&status["containerStatuses"]);
    let exit_code =
        containers.iter().find_map(|container| container["state"]["terminated"]["exitCode"].as_i64());
    json!({
        "name": name,
        "ip": json::text(status, &["podIP"]),
        "phase": json::text(status, &["phase"]),
        "node": json::text(pod, &["spec", "nodeName"]),
        "ready": is_ready(pod),
        "restartCount": containers.iter().map(restarts).fold(0, i64::saturating_add),
        "ordinal": name.rsplit_once('-').and_then(|(_, suffix)| suffix.parse::<i64>().ok()).unwrap_or(-1),
        "exitCode": exit_code.unwrap_or(-1),
        "containers": Vec::from_iter(containers.iter().map(container)),
    })
}

fn restarts(container: &Value) -> i64 {
    container["restartCount"].as_i64().unwrap_or(0)
}

fn container(container: &Value) -> Value {
    let states = [("running", "Running"), ("waiting", "Waiting"), ("terminated", "Terminated")];
    let (key, state) =
        states.into_iter().find(|(key, _)| container["state"][key].is_object()).unwrap_or_default();
    json!({
        "name": container["name"],
        "image": json::text(container, &["image"]),
        "ready": container["ready"] == true,
        "restartCount": restarts(container),
        "state": state,
        "reason": json::text(container, &["state", key, "reason"]),
    })
}

pub(super) fn warning(event: &Value) -> Value {
    let series = &event["series"];
    let times = [&series["lastObservedTime"], &event["deprecatedLastTimestamp"], &event["eventTime"]];
    json!({
        "reason": json::text(event, &["reason"]),
        "message": json::text(event, &["note"]),
        "count": series["count"].as_i64().or(event["deprecatedCount"].as_i64()).unwrap_or(1),
        "lastTimestamp": times.into_iter().find_map(Value::as_str).unwrap_or_default(),
    })
}

/// Each address of an EndpointSlice with each of its ports.
pub(super) fn endpoints(slice: &Value) -> Vec<Value> {
    let mut all = Vec::new();
    for endpoint in json::items(&slice["endpoints"]) {
        let ready = endpoint["conditions"]["ready"] != false;
        for ip in json::items(&endpoint["addresses"]) {
            all.extend(
                json::items(&slice["ports"])
                    .iter()
                    .map(|it| json!({"ip": ip, "port": it["port"], "ready": ready})),
            );
        }
    }
    all
}

/// No value of it, and no annotation, which may have a copy of them.
pub(super) fn secret(secret: &Value) -> Value {
    let metadata = &secret["metadata"];
    json!({"metadata": {"name": metadata["name"], "namespace": metadata["namespace"]}, "type": secret["type"]})
}

pub(super) fn node(node: &Value) -> Value {
    let label = |key| json::text(node, &["metadata", "labels", key]);
    json!({
        "name": node["metadata"]["name"],
        "zone": label("topology.kubernetes.io/zone"),
        "region": label("topology.kubernetes.io/region"),
        "instanceType": label("node.kubernetes.io/instance-type"),
    })
}

/// An item of an autoscaler's `currentMetrics`, whose one map is named after its type.
pub(super) fn metric(metric: &Value) -> Value {
    let source =
        json::entries(metric).map(|(_, value)| value).find(|it| it.is_object()).unwrap_or(&Value::Null);
    let name = source["name"].as_str().unwrap_or_else(|| json::text(source, &["metric", "name"]));
    json!({"type": metric["type"], "name": name, "current": source["current"]})
}
