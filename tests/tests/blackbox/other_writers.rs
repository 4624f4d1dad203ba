//! What others write to a child never blocks our apply, and a fight shows on the CR.

use orkestra_tests::*;

use crate::children::*;

fn container(t: &Test<'_>, name: &str) -> Value {
    t.exists("Deployment", name)["spec"]["template"]["spec"]["containers"][0].take()
}

/// Edits an object as `kubectl edit` would.
fn edit(t: &Test<'_>, kind: &str, name: &str, change: impl FnOnce(&mut Value)) {
    let mut object = t.exists(kind, name);
    change(&mut object["spec"]);
    t.patch(kind, name, json!({"spec": object["spec"]}));
}

#[test]
fn an_edit_that_makes_the_merge_invalid_is_undone_in_place() {
    let t = Test::bare();
    let mut run = t.run(&keeping(
        "
services: [{name: a, port: 80}]
deployments:
  - {name: port, image: '{{ .spec.image }}', port: 9090, portName: metrics}
  - name: env
    image: '{{ .spec.image }}'
    env: [{name: MODE, valueFrom: {configMapKeyRef: {name: settings, key: mode}}}]",
    ));
    t.cr("Widget", "w", json!({"image": "one"}));
    awaits(&t, "w", "is not ready");
    let children = [("Service", "a"), ("Deployment", "port"), ("Deployment", "env")];
    let (uids, port, env) =
        (children.map(|(kind, name)| uid(&t, kind, name)), container(&t, "port"), container(&t, "env"));

    run.stop();
    edit(&t, "Service", "a", |spec| spec["ports"][0]["port"] = 81.into());
    edit(&t, "Deployment", "port", |spec| {
        spec["template"]["spec"]["containers"][0]["ports"][0]["containerPort"] = 9091.into()
    });
    edit(&t, "Deployment", "env", |spec| {
        spec["replicas"] = 4.into();
        spec["template"]["spec"]["containers"][0]["env"] =
            json!([{"name": "MODE", "value": "x"}, {"name": "THEIRS", "value": "y"}]);
    });
    t.cr("Widget", "w", json!({"image": "two"}));
    run.restart();
    t.reaches("Widget", "w", "ChildNotReady");
    assert_eq!(
        t.exists("Service", "a")["spec"]["ports"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| &it["port"])
            .collect::<Vec<_>>(),
        [80]
    );
    assert_eq!(
        (&container(&t, "port")["ports"], &container(&t, "port")["image"]),
        (&port["ports"], &json!("two"))
    );
    assert_eq!(container(&t, "env")["env"], json!([env["env"][0], {"name": "THEIRS", "value": "y"}]));
    assert_eq!(t.exists("Deployment", "env")["spec"]["replicas"], 4);
    assert_eq!(children.map(|(kind, name)| uid(&t, kind, name)), uids);
    run.assert_quiet(&t, "Widget", "w");

    // What the repair wrote is still ours to remove.
    reload(&t, &run, &keeping("deployments: [{name: env, image: three}]"));
    until("the variable to go", || container(&t, "env")["env"] == json!([{"name": "THEIRS", "value": "y"}]));
}

#[test]
fn what_the_server_or_another_has_set_gives_way_to_a_field_that_excludes_it() {
    let t = Test::bare();
    let _run = t.run(&keeping(
        "
custom:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: app}
    spec:
      strategy: '{{ .spec.strategy }}'
      selector: {matchLabels: {a: b}}
      template:
        metadata: {labels: {a: b}}
        spec:
          containers: [{name: a, image: a, livenessProbe: {tcpSocket: {port: 1}}}]
          volumes: [{name: v, emptyDir: {}}]
  - {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: app}, spec: {minAvailable: 1}}",
    ));
    t.cr("Widget", "w", json!({}));
    awaits(&t, "w", "is not ready");
    let before = t.exists("Deployment", "app")["spec"]["template"].take();
    t.cr("Widget", "w", json!({"strategy": {"type": "Recreate"}}));
    t.wait("Deployment", "app", |app| app["spec"]["strategy"] == json!({"type": "Recreate"}));

    edit(&t, "Deployment", "app", |spec| {
        spec["template"]["spec"]["containers"][0]["livenessProbe"] = json!({"exec": {"command": ["true"]}});
        spec["template"]["spec"]["volumes"] = json!([{"name": "v", "configMap": {"name": "c"}}]);
    });
    t.wait("Deployment", "app", |app| app["spec"]["template"] == before);
    let theirs =
        json!({"minAvailable": null, "maxUnavailable": 1, "unhealthyPodEvictionPolicy": "AlwaysAllow"});
    t.patch("PodDisruptionBudget", "app", json!({"spec": theirs}));
    t.wait("PodDisruptionBudget", "app", |budget| {
        budget["spec"] == json!({"minAvailable": 1, "unhealthyPodEvictionPolicy": "AlwaysAllow"})
    });
}

#[test]
fn the_rules_of_an_aggregated_role_are_left_to_its_controller() {
    let t = Test::live();
    t.apply("{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS-part, labels: {to: $NS}}, rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]}");
    let mut run = t.run(&keeping(
        "
custom:
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata: {name: $NS, labels: {n: '{{ .spec.n }}'}}
    aggregationRule: {clusterRoleSelectors: [{matchLabels: {to: $NS}}]}
    rules: []",
    ));
    settle(&t, json!({"n": 1}));
    t.wait("ClusterRole", "$NS", |role| role["rules"][0].is_object());
    run.assert_quiet(&t, "Widget", "w");
    let holder = |role: &Value| {
        role["metadata"]["managedFields"]
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["fieldsV1"]["f:rules"].is_object())
            .cloned()
    };
    let filled = holder(&t.exists("ClusterRole", "$NS"));
    settle(&t, json!({"n": 2}));
    let role = t.exists("ClusterRole", "$NS");
    assert_eq!((&role["metadata"]["labels"]["n"], holder(&role)), (&json!("2"), filled));
    assert_eq!(run.writes().iter().filter(|write| write.contains("clusterroles")).count(), 2);
}

#[test]
fn a_placeholder_yields_to_a_controller_and_a_denial_to_nobody() {
    let t = Test::bare();
    let mut run = t.run(&keeping(
        "
custom:
  - {apiVersion: test.orkestra.dev/v1, kind: Part, metadata: {name: p}, spec: {peers: [], caBundle: '', edited: ''}}
  - {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r}, rules: []}",
    ));
    settle(&t, json!({}));
    t.patch("Part", "p", json!({"spec": {"peers": ["a"], "caBundle": "pem"}}));
    let path = format!("{}?fieldManager=kubectl-edit", t.path("Part", "p"));
    t.plane
        .request(
            http::Method::PATCH,
            &path,
            "application/merge-patch+json",
            &json!({"spec": {"edited": "x"}}),
        )
        .unwrap();
    t.patch("Role", "r", json!({"rules": [{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]}]}));
    t.wait("Role", "r", |role| role["rules"][0].is_null());
    let part = t.wait("Part", "p", |part| part["spec"]["edited"] == "");
    assert_eq!(part["spec"], json!({"peers": ["a"], "caBundle": "pem", "edited": ""}));
    run.assert_quiet(&t, "Widget", "w");
}

#[test]
fn a_filled_placeholder_outlasts_later_applies() {
    let t = Test::bare();
    let entry = "[{name: it, data: {token: ''}, labels: {round: 'r{{ .spec.round }}'}}]";
    let _run = t.run(&keeping(&format!("{{secrets: {entry}, configMaps: {entry}}}")));
    settle(&t, json!({"round": 0}));
    let kinds = ["Secret", "ConfigMap"];
    kinds.iter().for_each(|kind| drop(t.patch(kind, "it", json!({"data": {"token": "YQ=="}}))));
    for round in 1..4 {
        settle(&t, json!({"round": round}));
        assert_eq!(kinds.map(|kind| t.exists(kind, "it")["data"]["token"].take()), ["YQ=="; 2], "{round}");
    }
}

#[test]
fn a_variable_that_is_rendered_empty_is_emptied_again() {
    let t = Test::bare();
    let _run = t.run(&keeping("deployments: [{name: web, image: a, env: [{name: PROXY, value: ''}]}]"));
    t.cr("Widget", "w", json!({}));
    t.exists("Deployment", "web");
    let path = format!("{}?fieldManager=kubectl-set", t.path("Deployment", "web"));
    let edit =
        json!([{"op": "add", "path": "/spec/template/spec/containers/0/env/0/value", "value": "debug"}]);
    t.plane.request(http::Method::PATCH, &path, "application/json-patch+json", &edit).unwrap();
    until("the repair", || container(&t, "web")["env"] == json!([{"name": "PROXY"}]));
}

#[test]
fn a_fight_names_the_child_the_field_and_the_rival_until_it_ends() {
    let t = Test::bare();
    let _run = t.run(&keeping("configMaps: [{name: map, data: {mode: ours}}]"));
    settle(&t, json!({}));
    for round in 1..=4 {
        assert_eq!(condition(&t.exists("Widget", "w"), "Ready")["status"], "True", "in round {round}");
        t.patch("ConfigMap", "map", json!({"data": {"mode": "theirs"}}));
        t.wait("ConfigMap", "map", |map| map["data"]["mode"] == "ours");
    }
    let cr = t.reaches("Widget", "w", "FieldConflict");
    let message = condition(&cr, "Ready")["message"].as_str().unwrap();
    assert!(
        ["ConfigMap $NS/map", "data.mode", "\"someone\""]
            .iter()
            .all(|part| message.contains(&t.expand(part))),
        "{message}"
    );
    t.ready("Widget", "w");
}
