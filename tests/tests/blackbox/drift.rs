//! What others do to a child is undone, and what the server does to it is not.

use http::Method;
use orkestra_tests::*;

use crate::children::*;

/// What a repair must bring back.
fn essence(child: &Value) -> Value {
    let metadata = &child["metadata"];
    json!([
        child["spec"],
        child["data"],
        metadata["labels"],
        metadata["annotations"],
        metadata["ownerReferences"]
    ])
}

#[test]
fn every_sort_of_drift_is_repaired() {
    let t = Test::bare();
    let mut run = t.run(&keeping(
        "
configMaps:
  - {name: map, data: {a: '1', b: '2'}, labels: {team: x}}
  - {name: far, namespace: $NS, data: {a: '1'}, retain: true}
secrets: [{name: secret, data: {a: one, b: two}}]
deployments:
  - name: web
    image: nginx
    replicas: 2
    port: 80
    args: [a, b]
    nodeSelector: {disk: ssd, zone: a}
    resources: {limits: {cpu: '1'}}
    env: [{name: A, value: '1'}, {name: B, value: '2'}]
custom:
  - {apiVersion: test.orkestra.dev/v1, kind: Part, metadata: {name: part}, spec: {list: [1, 2], map: {a: {b: c}}}}
  - {apiVersion: v1, kind: Secret, metadata: {name: plain}, stringData: {a: one}}",
    ));
    t.cr("Widget", "w", json!({}));
    awaits(&t, "w", "Deployment");
    let remove = |path: &str| json!([{"op": "remove", "path": path}]);
    let set = |path: &str, value: Value| json!([{"op": "replace", "path": path, "value": value}]);
    let pod = |path: &str| format!("/spec/template/spec/{path}");
    for (kind, name, patch) in [
        ("ConfigMap", "map", set("/data/a", json!("9"))),
        ("ConfigMap", "map", remove("/data/a")),
        ("ConfigMap", "map", remove("/data")),
        ("ConfigMap", "map", remove("/metadata/labels/team")),
        ("ConfigMap", "map", remove("/metadata/labels/orkestra.orkspace.io~1owner-uid")),
        ("ConfigMap", "map", remove("/metadata/labels")),
        ("ConfigMap", "map", remove("/metadata/annotations")),
        ("ConfigMap", "map", remove("/metadata/ownerReferences")),
        ("ConfigMap", "far", remove("/metadata/labels")),
        ("Secret", "secret", set("/data/a", json!("eA=="))),
        ("Secret", "secret", remove("/data/b")),
        ("Secret", "secret", remove("/metadata/ownerReferences")),
        ("Secret", "plain", set("/data/a", json!("eA=="))),
        ("Deployment", "web", set(&pod("containers/0/image"), json!("other"))),
        ("Deployment", "web", remove(&pod("containers/0/env/0"))),
        ("Deployment", "web", remove(&pod("containers/0/env"))),
        ("Deployment", "web", remove(&pod("containers/0/args/1"))),
        ("Deployment", "web", remove(&pod("containers/0/ports/0"))),
        ("Deployment", "web", remove(&pod("containers/0/resources/limits"))),
        ("Deployment", "web", remove(&pod("nodeSelector/zone"))),
        ("Part", "part", remove("/spec/list/0")),
        ("Part", "part", remove("/spec/map/a/b")),
        ("Part", "part", set("/spec/map", json!("text"))),
        ("Part", "part", set("/spec", json!({}))),
        ("Part", "part", remove("/spec")),
    ] {
        let before = essence(&t.exists(kind, name));
        let path = format!("{}?fieldManager=someone", t.path(kind, name));
        let drifted = t.plane.request(Method::PATCH, &path, "application/json-patch+json", &patch).unwrap();
        assert_ne!(essence(&drifted), before, "{patch}");
        until(&format!("the repair of {kind} {name} after {patch}"), || {
            essence(&t.exists(kind, name)) == before
        });
    }

    t.merge(&format!("{}/scale", t.path("Deployment", "web")), &json!({"spec": {"replicas": 5}}));
    t.wait("Deployment", "web", |web| web["spec"]["replicas"] == 2);

    t.patch(
        "ConfigMap",
        "map",
        json!({"metadata": {"annotations": {"theirs": "1"}}, "data": {"a": "9", "c": "3"}}),
    );
    let map = t.wait("ConfigMap", "map", |map| map["data"]["a"] == "1");
    assert_eq!((&map["metadata"]["annotations"]["theirs"], &map["data"]["c"]), (&json!("1"), &json!("3")));

    let old = uid(&t, "Part", "part");
    t.delete("Part", "part");
    assert_ne!(uid(&t, "Part", "part"), old);
    run.assert_quiet(&t, "Widget", "w");
}

#[test]
fn what_the_server_normalises_adds_or_drops_is_no_drift() {
    let t = Test::bare();
    t.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}");
    let mut run = t.run(&keeping(
        "
deployments:
  - {name: web, image: nginx, resources: {requests: {cpu: 0.5, memory: 1024Mi}, limits: {cpu: 1000m}}}
custom:
  - apiVersion: v1
    kind: Pod
    metadata: {name: pod, finalizers: [], annotations: {}}
    recreate: true
    spec:
      volumes: []
      nodeSelector: {}
      hostNetwork: false
      tolerations: [{key: a, operator: Exists}]
      containers:
        - {name: c, image: nginx, args: [], ports: [{containerPort: 80}], resources: {}, env: [{name: A, value: ''}]}",
    ));
    t.cr("Widget", "w", json!({}));
    awaits(&t, "w", "Deployment");
    let pod = uid(&t, "Pod", "pod");
    run.assert_quiet(&t, "Widget", "w");

    let web = t.exists("Deployment", "web");
    assert_eq!(
        web["spec"]["template"]["spec"]["containers"][0]["resources"],
        json!({"requests": {"cpu": "500m", "memory": "1Gi"}, "limits": {"cpu": "1"}})
    );
    assert_eq!(web["metadata"]["generation"], 1);
    assert_eq!(uid(&t, "Pod", "pod"), pod);
}

#[test]
fn replicas_that_the_katalog_leaves_out_belong_to_the_autoscaler() {
    let t = Test::bare();
    let mut run = t.run(&keeping(
        "deployments: [{name: web, image: '{{ .spec.image }}', replicas: '{{ .spec.replicas }}'}]",
    ));
    let scale = |count: u32| {
        t.merge(&format!("{}/scale", t.path("Deployment", "web")), &json!({"spec": {"replicas": count}}))
    };
    let replicas_with = |image: &str, replicas: Option<u32>| {
        t.cr("Widget", "w", json!({"image": image, "replicas": replicas}));
        let has_image = |web: &Value| web["spec"]["template"]["spec"]["containers"][0]["image"] == image;
        t.wait("Deployment", "web", has_image)["spec"]["replicas"].take()
    };
    assert_eq!(replicas_with("a", None), 1);
    scale(5);
    assert_eq!(replicas_with("b", None), 5);
    run.restart();
    assert_eq!(replicas_with("c", None), 5);

    assert_eq!(replicas_with("d", Some(3)), 3);
    assert_eq!(replicas_with("e", None), 3, "giving up the count must not reset it");
    run.assert_quiet(&t, "Widget", "w");
    scale(7);
    assert_eq!(replicas_with("f", None), 7);
}

#[test]
fn without_force_a_field_that_another_manager_owns_is_an_error() {
    let t = Test::bare();
    let _run = t.run(&keeping("configMaps: [{name: map, data: {a: '1'}, forceConflict: false}]"));
    settle(&t, json!({}));
    t.patch("ConfigMap", "map", json!({"data": {"a": "theirs"}}));
    fail(&t, json!({}), &["someone", ".data.a"]);
    assert_eq!(t.exists("ConfigMap", "map")["data"]["a"], "theirs");
}

#[test]
fn a_repair_outlasts_a_bad_connection() {
    let t = Test::bare();
    let proxy = Proxy::start(&t);
    t.write("katalog.yaml", &keeping("configMaps: [{name: map}]"));
    let _run = t.launch(&proxy.launch());
    for treatment in [Treatment::Stall, Treatment::Cut, Treatment::Answer(503)] {
        settle(&t, json!({}));
        proxy.treat(
            move |asked| if asked.uri.contains("/configmaps") { treatment } else { Treatment::Forward },
        );
        t.delete("ConfigMap", "map");
        stays("the child is missing", || t.get("ConfigMap", "map").is_none());
        proxy.treat(|_| Treatment::Forward);
        t.exists("ConfigMap", "map");
    }
}

/// Creating a child relies on this behaviour of the server, which no document promises.
#[test]
fn an_apply_at_version_one_creates_and_never_updates() {
    let t = Test::bare();
    for (api_version, kind, key) in [("v1", "ConfigMap", "data"), ("test.orkestra.dev/v1", "Part", "spec")] {
        let body = |value: &str| json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "a", "resourceVersion": "1"}, key: {"a": value}});
        t.put(&body("first")).unwrap();
        assert_eq!(t.put(&body("second")).unwrap_err().0, 409);
        assert_eq!(t.exists(kind, "a")[key]["a"], "first");
    }
}
