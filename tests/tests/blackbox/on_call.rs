//! What a person can ask of one CR: a pause and a reconcile.

use orkestra_tests::*;

const COPY: &str = r#"
reconcile: {onReconcile: {configMaps: [{name: "{{ .metadata.name }}", data: {a: "{{ .spec.a }}"}}]}}
emit: {events: {Up: {type: Normal, reason: Up, message: "{{ .spec.a }}", on: [ready]}}}
"#;

pub fn annotate(t: &Test<'_>, name: &str, key: &str, value: Option<&str>) {
    t.patch(
        "Widget",
        name,
        json!({"metadata": {"annotations": {format!("orkestra.orkspace.io/{key}"): value}}}),
    );
}

#[test]
fn a_paused_cr_gets_only_its_condition_and_catches_up_afterwards() {
    let t = Test::bare();
    let filter =
        "preReconcile: {sentinels: [generationChanged], enqueueGate: {sentinels: [generationChanged]}}";
    let mut run = t.run(&operator("Widget", &format!("{COPY}{filter}")));
    t.cr("Widget", "w", json!({"a": "1"}));
    t.told("w", &["Up"]);
    annotate(&t, "w", "paused", Some("true"));
    t.wait("Widget", "w", |cr| condition(cr, "Paused")["status"] == "True");

    let before = run.writes().len();
    t.delete("ConfigMap", "w");
    t.cr("Widget", "w", json!({"a": "2"}));
    annotate(&t, "w", "reconcile-at", Some("now"));
    let paused = t.wait("Widget", "w", |cr| condition(cr, "Paused")["observedGeneration"] == 2);
    assert_eq!(paused["status"]["observedGeneration"], 1);
    run.assert_quiet(&t, "Widget", "w");
    assert!(
        run.writes()[before..].iter().all(|write| write == "patch widgets/status w"),
        "{:?}",
        run.writes()
    );

    annotate(&t, "w", "paused", None);
    assert_eq!(condition(&t.ready("Widget", "w"), "Paused"), &Value::Null);
    assert_eq!(t.exists("ConfigMap", "w")["data"]["a"], "2");
}

#[test]
fn any_value_but_false_pauses_and_a_paused_cr_is_cleaned_up_when_it_is_deleted() {
    let t = Test::bare();
    let elsewhere = "reconcile: {onReconcile: {clusterRoles: [{name: $NS, rules: [{resources: [pods], apiGroups: [''], verbs: [get]}]}]}}";
    let _run = t.run(&operator("Widget", elsewhere));
    t.cr("Widget", "w", json!({}));
    t.exists("ClusterRole", "$NS");
    for (value, is_paused) in [("yes", true), ("false", false), ("incident 42", true)] {
        annotate(&t, "w", "paused", Some(value));
        t.wait("Widget", "w", |cr| (condition(cr, "Paused")["status"] == "True") == is_paused);
    }

    t.delete("Widget", "w");
    t.gone("Widget", "w");
    t.gone("ClusterRole", "$NS");
}

#[test]
fn a_request_passes_the_enqueue_gate_and_the_cache_once_and_status_shows_it() {
    let (t, server) = (Test::bare(), Webhook::start(|_| Answer::ok("{}")));
    let operator_box = format!(
        "
preReconcile: {{sentinels: [generationChanged], enqueueGate: {{sentinels: [generationChanged]}}}}
reconcile: {{onReconcile: {{external: [{{name: probe, url: '{}', cacheFor: 1h}}]}}}}",
        server.url
    );
    let run = t.run(&operator("Widget", &operator_box));
    t.cr("Widget", "w", json!({}));
    t.ready("Widget", "w");
    for (calls, value) in [(2, "first"), (3, "second")] {
        annotate(&t, "w", "reconcile-at", Some(value));
        t.wait("Widget", "w", |cr| cr["status"]["lastHandledReconcileAt"] == value);
        run.nudge(&t, "Widget", "w");
        assert_eq!(server.hits("").len(), calls);
    }
}

#[test]
fn a_crd_without_the_field_shows_a_handled_request_in_a_condition() {
    let t = Test::bare();
    let conditions =
        json!({"type": "array", "items": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    t.put(&crd(
        &t.group,
        "Thing",
        "Namespaced",
        Value::Null,
        json!({"type": "object", "properties": {"conditions": conditions}}),
    ))
    .unwrap();
    let _run = t.run("spec: {crds: {thing: {apiTypes: {group: $GROUP, version: v1, kind: Thing}}}}");
    t.cr("$GROUP/v1/Thing", "a", json!({}));
    t.patch(
        "$GROUP/v1/Thing",
        "a",
        json!({"metadata": {"annotations": {"orkestra.orkspace.io/reconcile-at": "noon"}}}),
    );
    t.wait("$GROUP/v1/Thing", "a", |cr| condition(cr, "ReconcileRequestHandled")["message"] == "noon");
}

#[test]
fn a_cr_that_a_gate_holds_says_so_until_it_opens() {
    let t = Test::bare();
    let gate = "preReconcile: {reconcileGate: {when: [{field: spec.open, equals: true}]}}";
    let mut run = t.run(&operator("Widget", &format!("{COPY}{gate}")));
    t.cr("Widget", "w", json!({"a": "1"}));
    let message = "its reconcileGate is closed, since the condition on spec.open does not hold";
    t.wait("Widget", "w", |cr| condition(cr, "Gated")["message"] == message);
    run.assert_quiet(&t, "Widget", "w");

    t.cr("Widget", "w", json!({"a": "1", "open": true}));
    assert_eq!(condition(&t.ready("Widget", "w"), "Gated"), &Value::Null);
}
