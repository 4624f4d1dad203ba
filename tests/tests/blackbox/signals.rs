//! What the tests of `emit` and `observe.events` share.

use orkestra_tests::*;

/// Part of an `operatorBox`: a child that the server refuses while the CR's annotation `tier` is no
/// label value. An annotation leaves the generation as it is.
pub const FRAGILE_CHILD: &str = "
reconcile:
  onReconcile:
    custom:
      - apiVersion: v1
        kind: ConfigMap
        metadata:
          name: 'child-{{ .metadata.uid }}'
          labels: {tier: '{{ .metadata.annotations.tier }}'}
";
/// A `tier` that fails the reconcile.
pub const BAD: &str = "not a label";
/// A `tier` that does not.
pub const GOOD: &str = "gold";

/// A Widget operator with [`FRAGILE_CHILD`] and more.
pub fn fragile(rest: &str) -> String {
    operator("Widget", &format!("{FRAGILE_CHILD}{rest}"))
}

/// Creates a CR with this `tier`, or changes only that.
pub fn set_tier(t: &Test<'_>, kind: &str, name: &str, tier: &str) {
    let (api_version, kind) = kind.rsplit_once('/').unwrap_or(("test.orkestra.dev/v1", kind));
    let metadata = json!({"name": name, "annotations": {"tier": tier}});
    let cr =
        json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": {"name": "orders"}});
    t.apply(&cr.to_string());
}

/// Starts the program under an account that may do all that it needs but write Events.
pub fn launch_muted<'a>(t: &Test<'a>) -> Running<'a> {
    t.apply(
        "
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: $NS}
rules:
  - {apiGroups: [events.k8s.io, apiextensions.k8s.io], resources: ['*'], verbs: [get, list, watch]}
  - {apiGroups: [test.orkestra.dev, ''], resources: [widgets, widgets/status, configmaps], verbs: ['*']}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: $NS}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: $NS}
subjects: [{kind: User, name: $NS}]",
    );
    let run = t.launch(&Launch { admin: false, ..Launch::default() });
    run.started();
    run
}

/// Writes someone else's Event, with `changes` merged over a plain one. Its note is its name.
#[track_caller]
pub fn post(t: &Test<'_>, name: &str, changes: Value) -> Value {
    let mut event = json!({
        "apiVersion": "events.k8s.io/v1", "kind": "Event",
        "metadata": {"name": name, "namespace": "$NS"},
        "eventTime": "2024-01-01T00:00:00.000000Z",
        "type": "Normal", "reason": "Happened", "action": "Act", "note": name,
        "reportingController": "example.com/someone", "reportingInstance": "someone-1",
        "regarding": {"apiVersion": "example.com/v1", "kind": "Database", "name": "db", "namespace": "$NS"},
    });
    merge(&mut event, changes);
    create(t, &event)
}

/// Creates an object that names its namespace.
#[track_caller]
pub fn create(t: &Test<'_>, object: &Value) -> Value {
    let object: Value = serde_json::from_str(&t.expand(&object.to_string())).unwrap();
    let path = t.plane.collection(
        object["apiVersion"].as_str(),
        object["kind"].as_str().unwrap(),
        object["metadata"]["namespace"].as_str().unwrap(),
    );
    t.plane.request(http::Method::POST, &path, "application/json", &object).expect("the object is accepted")
}

fn merge(target: &mut Value, changes: Value) {
    match changes {
        Value::Object(map) => map.into_iter().for_each(|(key, value)| merge(&mut target[key], value)),
        value => *target = value,
    }
}

/// Waits until a CR's status has this value under this key.
#[track_caller]
pub fn shows(t: &Test<'_>, kind: &str, name: &str, key: &str, value: impl Into<Value>) -> Value {
    let value = value.into();
    t.wait(kind, name, |cr| cr["status"].is_object() && cr["status"][key] == value)["status"].take()
}

/// Waits until a CR's record lists someone else's Event as handled.
#[track_caller]
pub fn handles(t: &Test<'_>, kind: &str, name: &str, event: &Value) {
    let key = json!(orkestra_core::object::EventKey::of(event["metadata"]["uid"].as_str().unwrap()));
    t.wait(kind, name, |cr| {
        let record = cr["metadata"]["annotations"]["orkestra.orkspace.io/record"].as_str().unwrap_or("{}");
        let record: serde_json::Map<_, _> = serde_json::from_str(record).unwrap();
        let positions = record.values().filter_map(|own| own["subscriptions"].as_object()).flatten();
        positions.filter_map(|(_, position)| position["handled"].as_array()).any(|keys| keys.contains(&key))
    });
}

/// The text under one key of each Event.
pub fn column<'a>(events: &'a [Value], key: &str) -> Vec<&'a str> {
    events.iter().map(|event| event[key].as_str().unwrap_or_default()).collect()
}
