//! `preReconcile`: gates and sentinels.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use orkestra_tests::*;

/// Widgets behind these gates, each with a ConfigMap that shows `spec.v` and the label `v`.
fn gated(pre_reconcile: &str, more: &str) -> String {
    let child = r#"{name: "{{ .metadata.name }}", data: {v: "{{ .spec.v }}/{{ .metadata.labels.v }}"}}"#;
    operator(
        "Widget",
        &format!(
            "preReconcile: {pre_reconcile}\nreconcile:\n  onReconcile: {{configMaps: [{child}]}}\n{more}"
        ),
    )
}

#[track_caller]
fn shows(t: &Test<'_>, name: &str, value: &str) {
    t.wait("ConfigMap", name, |map| map["data"]["v"] == value);
}

/// Patches a Widget, and checks that the reconcile which follows leaves its child as it was.
#[track_caller]
fn assert_gated(t: &Test<'_>, run: &Running<'_>, patch: Value) {
    until("a first reconcile", || run.passes("w") > 0);
    let (reconciles, child) = (run.passes("w"), t.get("ConfigMap", "w"));
    t.patch("Widget", "w", patch);
    until("the gated reconcile", || run.passes("w") > reconciles);
    assert_eq!(t.get("ConfigMap", "w"), child);
}

#[test]
fn a_closed_gate_leaves_everything_alone_but_never_blocks_a_deletion() {
    for gate in ["enqueueGate", "reconcileGate"] {
        let t = Test::bare();
        let gates = format!("{{{gate}: {{when: [{{field: spec.on, equals: true}}]}}}}");
        let run = t.run(&gated(&gates, "runtime: {finalizers: [example.com/mine]}"));
        t.cr("Widget", "w", json!({"on": false}));
        assert_gated(&t, &run, json!({"spec": {"v": 1}}));
        // Only the condition `Gated` is written, once for each generation.
        eventually("two writes", || {
            let writes = run.writes();
            if writes == ["patch widgets/status w"; 2] { Ok(()) } else { Err(format!("{writes:?}")) }
        });

        t.patch("Widget", "w", json!({"spec": {"on": true}}));
        shows(&t, "w", "1/");
        assert!(t.ready("Widget", "w")["metadata"]["finalizers"].is_array());
        assert_gated(&t, &run, json!({"spec": {"on": false, "v": 2}}));
        t.delete("Widget", "w");
        t.gone("Widget", "w");
    }
}

#[test]
fn sentinels_choose_among_updates_and_a_new_cr_still_has_its_reconcile() {
    for gate in [
        "{sentinels: [labelsChanged]}",
        r#"{or: [{field: "{{ labelsChanged }}", equals: true}, {field: spec.v, equals: 1}]}"#,
    ] {
        let t = Test::bare();
        let run = t.run(&gated(&format!("{{sentinels: [labelsChanged], enqueueGate: {gate}}}"), ""));
        t.cr("Widget", "w", json!({"v": 1}));
        shows(&t, "w", "1/");
        assert_gated(&t, &run, json!({"spec": {"v": 2}}));
        t.patch("Widget", "w", json!({"metadata": {"labels": {"v": "a"}}}));
        shows(&t, "w", "2/a");
    }
}

#[test]
fn the_work_of_a_change_is_finished_behind_a_sentinel_gate() {
    let t = Test::bare();
    let operator_box = r#"
preReconcile: {sentinels: [generationChanged], enqueueGate: {sentinels: [generationChanged]}}
reconcile:
  onReconcile:
    jobs: [{name: job, image: busybox}]
    configMaps: [{name: w, fromConfigMap: source}]
emit: {status: {fields: [{path: label, value: "{{ .metadata.labels.v }}"}]}}"#;
    t.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: source}, data: {v: one}}");
    let run = t.run(&operator("Widget", operator_box));
    t.cr("Widget", "w", json!({}));
    t.reaches("Widget", "w", "ChildNotReady");
    assert_gated(&t, &run, json!({"metadata": {"labels": {"v": "a"}}}));
    run.says("held back by a gate");

    t.patch("ConfigMap", "source", json!({"data": {"v": "two"}}));
    shows(&t, "w", "two");
    crate::children::finish_job(&t, "job", true);
    t.ready("Widget", "w");
}

#[test]
fn a_change_that_waits_at_the_second_gate_is_not_lost() {
    let (t, is_up) = (Test::bare(), Arc::new(AtomicBool::new(false)));
    let up = is_up.clone();
    let hook = Webhook::start(move |_| Answer::new(if up.load(Ordering::SeqCst) { 200 } else { 503 }, ""));
    let gates = r#"{
  sentinels: [generationChanged], enqueueGate: {sentinels: [generationChanged]},
  reconcileGate: {failPolicy: closed, external: [{name: up, url: "$URL"}]}}"#;
    let run = t.run(&gated(&gates.replace("$URL", &hook.url), "  resync: 200ms"));
    t.cr("Widget", "w", json!({"v": 1}));
    hook.wait("/", 2);
    run.says("is held back, because its reconcileGate cannot be evaluated");
    assert_eq!(t.get("ConfigMap", "w"), None);
    is_up.store(true, Ordering::SeqCst);
    shows(&t, "w", "1/");
}

#[test]
fn gates_see_their_calls_and_fail_open_by_default() {
    let t = Test::bare();
    let hook = Webhook::start(|hit| match hit.path.rsplit('/').next() {
        Some("broken") => Answer::new(500, ""),
        name => Answer::ok(json!({"go": name == Some("yes")})),
    });
    let gates = r#"{
  external: [{name: shared, url: "$URL/shared/{{ .metadata.name }}"}],
  reconcileGate: {
    external: [{name: own, url: "$URL/own/{{ .external.shared.go }}/{{ .metadata.name }}"}],
    when: [{field: external.own.go, equals: true}]}}"#;
    let run = t.run(&gated(&gates.replace("$URL", &hook.url), ""));
    for name in ["no", "yes", "broken"] {
        t.cr("Widget", name, json!({}));
        until("its reconcile", || run.passes(name) > 0);
        assert_eq!(t.get("ConfigMap", name).is_some(), name != "no", "{name}");
    }
    assert_eq!(hook.hits("/own/true/yes").len(), 1);
    assert_eq!(run.said("is let through").len(), 1);
}

#[test]
fn what_a_watch_admits_is_retried_past_the_operators_gate() {
    let (t, hook) =
        (Test::bare(), Webhook::start(|hit| Answer::new(if hit.earlier == 0 { 500 } else { 200 }, "")));
    let operator_box = r#"
observe: {watch: [{apiVersion: test.orkestra.dev/v1, kind: Part, enqueueGate: {when: [{field: spec.go}]}}]}
preReconcile: {enqueueGate: {when: [{field: spec.never}]}}
reconcile: {onReconcile: {external: [{name: c, url: "$URL"}]}}"#;
    let run = t.run(&operator("Widget", &operator_box.replace("$URL", &hook.url)));
    t.cr("Widget", "w", json!({}));
    run.says("held back: its enqueueGate is closed");
    t.cr("Part", "p", json!({"go": true}));
    t.ready("Widget", "w");
    assert_eq!(hook.hits("/").len(), 2);
}
