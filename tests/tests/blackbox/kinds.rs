//! Any kind can be reconciled: custom or built in, in a namespace or not, there at the start or later.

use orkestra_tests::*;

const PHASE: &str = "operatorBox: {emit: {status: {fields: [{path: size, value: '{{ .spec.size }}'}]}}}";

/// A kind whose name no other test has, as `Thing` with a suffix.
fn unique_kind(t: &Test<'_>) -> String {
    format!("Thing{}", t.namespace)
}

fn install(t: &Test<'_>, group: &str, kind: &str, scope: &str, status: Value) {
    t.apply(&crd(group, kind, scope, Value::Null, status).to_string());
}

#[test]
fn an_entry_is_found_by_its_kind_or_plural_even_if_it_is_installed_later() {
    let t = Test::bare();
    let kind = unique_kind(&t);
    t.write(
        "katalog.yaml",
        &format!("spec: {{crds: {{thing-$NSs: {{{PHASE}}}}}}}\n---\n{}", operator("Widget", "emit: {}")),
    );
    let run = t.launch(&Launch::default());
    run.says("waiting to start: the cluster has no kind thing-");
    t.cr("Widget", "meanwhile", json!({}));
    t.ready("Widget", "meanwhile");

    install(&t, "$GROUP", &kind, "Namespaced", Value::Null);
    let kind = format!("$GROUP/v1/{kind}");
    t.cr(&kind, "a", json!({"size": 3}));
    assert_eq!(t.ready(&kind, "a")["status"]["size"], "3");
}

#[test]
fn a_name_that_fits_two_kinds_is_an_error_that_lists_both() {
    let t = Test::bare();
    let kind = unique_kind(&t);
    ["a.$GROUP", "b.$GROUP"].iter().for_each(|group| install(&t, group, &kind, "Namespaced", Value::Null));
    ["a", "b"].iter().for_each(|group| drop(t.list(&format!("{group}.$GROUP/v1/{kind}"))));
    t.write("katalog.yaml", "spec: {crds: {thing$NS: {}}}");
    let mut run = t.launch(&Launch::default());
    assert_eq!(run.ended().code(), Some(1));
    let message = run.says("choose one with `apiTypes`");
    assert!(
        message.contains(&t.expand("a.$GROUP/v1")) && message.contains(&t.expand("b.$GROUP/v1")),
        "{message}"
    );
}

#[test]
fn a_built_in_kind_gets_children_and_no_status() {
    let t = Test::bare();
    let child = "reconcile: {onReconcile: {secrets: [{name: '{{ .metadata.name }}', data: {copy: '{{ .data.text }}'}}]}}";
    let run = t.run(&format!("spec: {{crds: {{configmap: {{operatorBox: {{{child}}}}}}}}}"));
    t.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {text: one}}");
    t.wait("Secret", "a", |secret| secret["data"]["copy"] == "b25l");
    t.patch("ConfigMap", "a", json!({"data": {"text": "two"}}));
    let secret = t.wait("Secret", "a", |secret| secret["data"]["copy"] == "dHdv");
    assert_eq!(secret["metadata"]["ownerReferences"][0]["kind"], "ConfigMap");
    assert!(run.writes().iter().all(|write| write == "patch secrets a"), "{:?}", run.writes());
}

#[test]
fn a_cluster_scoped_cr_owns_children_anywhere() {
    let t = Test::bare();
    install(&t, "$GROUP", "Region", "Cluster", Value::Null);
    let _run = t.run(
        "spec:
  crds:
    region:
      apiTypes: {group: $GROUP, version: v1, kind: Region}
      operatorBox:
        reconcile:
          onReconcile:
            configMaps: [{name: local, namespace: $NS}]
            custom: [{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: $NS}, value: '{{ .spec.rank }}'}]",
    );
    t.apply("{apiVersion: $GROUP/v1, kind: Region, metadata: {name: north}, spec: {rank: '7'}}");
    let region = t.ready("$GROUP/v1/Region", "north");
    assert!(region["metadata"]["finalizers"].is_null());
    assert_eq!(t.exists("PriorityClass", "$NS")["value"], 7);
    assert_eq!(
        t.exists("ConfigMap", "local")["metadata"]["ownerReferences"][0]["uid"],
        region["metadata"]["uid"]
    );
}

#[test]
fn a_crd_that_is_deleted_and_installed_again_is_picked_up() {
    let t = Test::bare();
    install(&t, "$GROUP", "Thing", "Namespaced", Value::Null);
    let run = t.run(&format!(
        "spec: {{crds: {{thing: {{apiTypes: {{group: $GROUP, version: v1, kind: Thing}}, {PHASE}}}}}}}"
    ));
    t.delete("CustomResourceDefinition", "things.$GROUP");
    t.gone("CustomResourceDefinition", "things.$GROUP");
    run.says("the kind is not installed");

    install(&t, "$GROUP", "Thing", "Namespaced", Value::Null);
    t.cr("$GROUP/v1/Thing", "a", json!({"size": 1}));
    t.ready("$GROUP/v1/Thing", "a");
}

#[test]
fn a_status_field_that_the_crd_gains_is_written_without_a_restart() {
    let t = Test::bare();
    let status = |fields: Value| json!({"type": "object", "properties": fields});
    install(&t, "$GROUP", "Thing", "Namespaced", status(json!({"observedGeneration": {"type": "integer"}})));
    let run = t.run(&format!(
        "spec: {{crds: {{thing: {{apiTypes: {{group: $GROUP, version: v1, kind: Thing}}, {PHASE}}}}}}}"
    ));
    t.cr("$GROUP/v1/Thing", "a", json!({"size": 1}));
    run.says("status.size is left out");

    install(&t, "$GROUP", "Thing", "Namespaced", status(json!({"size": {"type": "integer"}})));
    t.cr("$GROUP/v1/Thing", "a", json!({"size": 2}));
    t.wait("$GROUP/v1/Thing", "a", |thing| thing["status"]["size"] == 2);
}

#[test]
fn an_object_that_is_nested_too_deep_to_read_costs_only_itself() {
    let t = Test::bare();
    let deep = format!("{}1{}", r#"{"a":"#.repeat(200), "}".repeat(200));
    let body = format!(
        r#"{{"apiVersion":"test.orkestra.dev/v1","kind":"Widget","metadata":{{"name":"deep"}},"spec":{deep}}}"#
    );
    let request = http::Request::post(t.path("Widget", ""))
        .header("content-type", "application/json")
        .body(body.into_bytes());
    block_on(async {
        kube::Client::try_from(t.plane.control.config()).unwrap().request_text(request.unwrap()).await
    })
    .unwrap();
    t.cr("Widget", "plain", json!({"a": 1}));

    let _run =
        t.run(&operator("Widget", "emit: {status: {fields: [{path: spec, value: '{{ toJson .spec }}'}]}}"));
    assert_eq!(t.ready("Widget", "plain")["status"]["spec"], r#"{"a":1}"#);
    let events = t.told("deep", &["WidgetReconcileError"]);
    assert!(events[0]["note"].as_str().unwrap().starts_with("the CR cannot be read"), "{events:?}");
}
