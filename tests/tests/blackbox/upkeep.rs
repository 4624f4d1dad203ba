//! Which CRs an operator takes, and what it does to the CR itself: labels, finalizers and `cleanup`.

use orkestra_tests::*;

const SINCE: &str = "orkestra.orkspace.io/cleanup-pending-since";

/// Adds keys to the entry of an [`operator`].
fn with_entry(operator_box: &str, keys: &str) -> String {
    operator("Widget", operator_box) + &indent(keys, 6)
}

#[test]
fn selectors_and_namespace_narrow_the_watch() {
    let (t, other) = (Test::bare(), Test::bare());
    let keys = "namespace: $NS\nlabelSelector: {mine: 'yes'}\nfieldSelector: {metadata.name: w}";
    t.write("katalog.yaml", &with_entry("{}", keys));
    let run = t.launch(&Launch::with(&[]));
    run.started();
    let label = json!({"metadata": {"labels": {"mine": "yes"}}});
    t.cr("Widget", "w", json!({}));
    for (test, name) in [(&t, "x"), (&other, "w")] {
        test.cr("Widget", name, json!({}));
        test.patch("Widget", name, label.clone());
    }
    stays("none is taken", || run.passes("w") + run.passes("x") == 0);
    t.patch("Widget", "w", label);
    t.ready("Widget", "w");
}

#[test]
fn a_barred_namespace_gets_no_reconcile_and_no_child() {
    let [t, restricted, unlisted] = [(); 3].map(|()| Test::bare());
    let operator_box = r#"
runtime: {allowedNamespaces: ["$NS*", $BARRED], restrictedNamespaces: ["*$BARRED"]}
reconcile: {onReconcile: {configMaps: [{name: near, data: {a: b}}, {name: far, namespace: $BARRED, data: {a: b}}]}}"#;
    t.write("katalog.yaml", &operator("Widget", &operator_box.replace("$BARRED", &restricted.namespace)));
    let all = [&t, &restricted, &unlisted];
    let run = t.launch(&Launch::with(&all.map(|test| ["--namespace", &test.namespace]).concat()));
    for test in all {
        test.cr("Widget", "w", json!({}));
    }
    t.ready("Widget", "w");
    t.exists("ConfigMap", "near");
    until("all three to be looked at", || run.passes("w") >= 3);
    for test in [restricted, unlisted] {
        assert!(test.exists("Widget", "w")["status"].is_null() && test.list("ConfigMap").is_empty());
    }
}

#[test]
fn labels_and_declared_finalizers_are_kept_on_the_cr() {
    let t = Test::bare();
    let mut run =
        t.run(&with_entry("runtime: {finalizers: [example.com/mine]}", "labels: {tier: '{{ .spec.tier }}'}"));
    t.apply("{apiVersion: test.orkestra.dev/v1, kind: Widget, metadata: {name: w, finalizers: [example.com/theirs]}, spec: {tier: gold}}");
    let finalizers = json!(["example.com/theirs", "orkestra.orkspace.io/cleanup", "example.com/mine"]);
    assert_eq!(t.ready("Widget", "w")["metadata"]["finalizers"], finalizers);
    t.patch("Widget", "w", json!({"metadata": {"labels": {"tier": "tin"}}}));
    t.wait("Widget", "w", |cr| cr["metadata"]["labels"]["tier"] == "gold");
    run.assert_quiet(&t, "Widget", "w");

    t.delete("Widget", "w");
    t.wait("Widget", "w", |cr| cr["metadata"]["finalizers"] == json!(["example.com/theirs"]));
}

#[test]
fn remove_finalizers_strips_only_ours() {
    let t = Test::bare();
    let _run =
        t.run(&operator("Widget", "runtime: {finalizers: [example.com/mine], removeFinalizers: true}"));
    t.apply("{apiVersion: test.orkestra.dev/v1, kind: Widget, metadata: {name: w, finalizers: [example.com/mine, example.com/theirs, orkestra.orkspace.io/cleanup]}}");
    assert_eq!(t.ready("Widget", "w")["metadata"]["finalizers"], json!(["example.com/theirs"]));
}

#[test]
fn cleanup_deletes_the_cr_once_its_conditions_are_true() {
    let t = Test::bare();
    let operator_box = r#"
runtime: {finalizers: [example.com/mine], cleanup: {when: [{field: status.phase, equals: Done}]}}
emit: {status: {fields: [{path: phase, value: "{{ .spec.phase }}"}]}}"#;
    let _run = t.run(&operator("Widget", operator_box));
    t.cr("Widget", "w", json!({"phase": "Busy"}));
    t.ready("Widget", "w");
    t.cr("Widget", "w", json!({"phase": "Done"}));
    t.gone("Widget", "w");
}

#[test]
fn delete_after_is_timed_by_an_annotation_that_is_removed_when_the_conditions_turn_false() {
    let t = Test::bare();
    let cleanup = |kind, wait| {
        operator(
            kind,
            &format!("runtime: {{cleanup: {{when: [{{field: spec.done}}], deleteAfter: {wait}}}}}"),
        )
    };
    let mut run = t.run(&[cleanup("Widget", "1h"), cleanup("Gadget", "1s")].join("---\n"));
    t.cr("Gadget", "g", json!({"done": true}));
    t.cr("Widget", "w", json!({"done": true}));
    t.gone("Gadget", "g");
    assert!(t.ready("Widget", "w")["metadata"]["annotations"][SINCE].is_string());
    run.assert_quiet(&t, "Widget", "w");

    t.cr("Widget", "w", json!({"done": ""}));
    assert!(t.ready("Widget", "w")["metadata"]["annotations"][SINCE].is_null());
    t.patch(
        "Widget",
        "w",
        json!({"spec": {"done": true}, "metadata": {"annotations": {SINCE: "2020-01-01T00:00:00Z"}}}),
    );
    t.gone("Widget", "w");
}
