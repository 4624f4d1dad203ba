//! Reconcilers in Rust: what they are given, what they can say, and what happens when they go wrong.

use std::process::Command;

use orkestra_tests::*;

use crate::reconcilers::config_map;
use crate::signals::post;

const TYPED: &str =
    "reconcile: {default: false, timeout: 2s, managedResources: [{kind: ConfigMap}, {kind: Secret}]}
emit: {events: {Failed: {type: Warning, reason: Failed, message: '{{ .status.lastError }}', on: [failure]}}}";

fn run<'a>(t: &Test<'a>, kind: &str, operator_box: &str) -> Running<'a> {
    t.write("katalog.yaml", &operator(kind, operator_box));
    let run = t.launch(&Launch::typed(&kind.to_lowercase()));
    run.started();
    run
}

#[test]
fn it_is_given_args_children_cross_events_and_a_client_and_is_woken_by_each() {
    let t = Test::bare();
    let run = run(
        &t,
        "Widget",
        "observe:
  events: {ping: {reason: Happened}}
  cross: [{apiVersion: v1, kind: ConfigMap, selector: {name: settings}, as: settings}]
reconcile:
  default: false
  managedResources: [{kind: ConfigMap}]
  args: {size: '{{ .spec.size }}', fixed: [1, true], text: '0123'}",
    );
    t.cr("Widget", "w", json!({"act": "echo", "size": 7, "children": [config_map("own", "mine")]}));
    let echo = &t.wait("Widget", "w", |cr| cr["status"]["echo"]["own"].is_object())["status"]["echo"];
    assert_eq!(
        *echo,
        json!({"args": {"size": 7, "fixed": [1, true], "text": "0123"}, "own": {"text": "mine"}, "major": "1"})
    );

    t.apply(&config_map("settings", "shared").to_string());
    t.wait("Widget", "w", |cr| {
        cr["status"]["echo"]["cross"]["text"] == "shared" && cr["status"]["echo"]["own"]["text"] == "mine"
    });
    for name in ["one", "two", "three"] {
        post(&t, name, json!({}));
    }
    t.wait("Widget", "w", |cr| cr["status"]["echo"]["latest"] == "three");
    run.nudge(&t, "Widget", "w");
    assert!(
        run.lines()
            .iter()
            .any(|line| line["message"] == "reconciling w" && line["span"]["cr"] == t.expand("$NS/w"))
    );
    assert_eq!(run.said("handling"), ["handling one", "handling two", "handling three"]);
    assert!(t.exists("Widget", "w")["metadata"]["finalizers"].is_null(), "it has no clean-up");
}

#[test]
fn a_panic_a_hang_or_an_unreadable_cr_fails_only_that_cr_and_it_can_recover() {
    let t = Test::bare();
    let mut run = run(&t, "Widget", TYPED);
    let cases = [
        ("panic", json!({"act": "panic"}), "the reconciler panicked: it is asked to panic"),
        ("typo", json!({"act": "typo"}), "asks for `setings`, and observe.cross has only []"),
        ("hang", json!({"act": "hang"}), "did not return within 2s"),
        (
            "unreadable",
            json!({"requeueMs": "soon"}),
            "the CR does not fit its Rust type: spec.requeueMs: invalid type",
        ),
        ("block-1", json!({"act": "block"}), "did not return within 2s"),
        ("block-2", json!({"act": "block"}), "did not return within 2s"),
        ("block-3", json!({"act": "block"}), "did not return within 2s"),
    ];
    cases.iter().for_each(|(name, spec, _)| drop(t.cr("Widget", name, spec.clone())));
    for (name, _, cause) in &cases {
        assert_eq!(condition(&t.reaches("Widget", name, "ReconcileError"), "Ready")["status"], "False");
        let note = t.told(name, &["Failed"])[0]["note"].take();
        assert!(note.as_str().unwrap().contains(cause), "{name}: {note}");
    }
    for name in ["panic", "hang", "unreadable", "fine"] {
        t.cr("Widget", name, json!({"act": ""}));
        t.ready("Widget", name);
    }
    until("a retry", || run.passes("block-1") > 1);
    assert_eq!(run.said("reconciling block-1").len(), 1, "one CR never has two calls at once");
    run.stop();
}

#[test]
fn a_terminal_failure_waits_for_the_cr_to_change_and_others_are_retried() {
    let t = Test::bare();
    let run = run(&t, "Widget", TYPED);
    t.cr("Widget", "terminal", json!({"act": "terminal"}));
    assert_eq!(t.failed("Widget", "terminal"), "it is asked to give up");
    t.cr("Widget", "retried", json!({"act": "retry"}));
    until("retries", || run.said("reconciling retried").len() >= 3);
    run.nudge(&t, "Widget", "terminal");
    assert_eq!(run.said("reconciling terminal").len(), 1);
    assert_eq!(t.failed("Widget", "terminal"), "it is asked to give up");

    t.patch("Widget", "terminal", json!({"metadata": {"annotations": {"try": "again"}}}));
    until("another call", || run.said("reconciling terminal").len() == 2);
    t.cr("Widget", "terminal", json!({"act": ""}));
    t.ready("Widget", "terminal");
}

#[test]
fn waiting_deletes_nothing_and_a_requeue_calls_again_without_writing() {
    let t = Test::bare();
    let run = run(&t, "Widget", TYPED);
    t.cr("Widget", "w", json!({"children": [config_map("a", "a")]}));
    t.ready("Widget", "w");
    t.cr("Widget", "w", json!({"act": "wait", "requeueMs": 50, "children": [config_map("b", "b")]}));
    assert_eq!(condition(&t.reaches("Widget", "w", "Waiting"), "Ready")["message"], "it is asked to wait");
    until("requeued calls", || run.said("reconciling w").len() > 8);
    assert!(t.get("ConfigMap", "a").is_some() && t.get("ConfigMap", "b").is_some());
    assert_eq!(
        run.writes(),
        ["patch configmaps a", "patch widgets/status w", "patch configmaps b", "patch widgets/status w"]
    );
}

#[test]
fn its_status_is_merged_and_its_conditions_move_only_on_a_transition() {
    let t = Test::bare();
    let run = run(&t, "Widget", TYPED);
    let synced = |time: &str| json!([{"type": "Synced", "status": "True", "reason": "Done", "lastTransitionTime": time}]);
    t.cr("Widget", "w", json!({"status": {"a": {"b": 1}, "conditions": synced("2020-01-01T00:00:00Z")}}));
    t.ready("Widget", "w");
    run.nudge(&t, "Widget", "w");
    t.cr("Widget", "w", json!({"status": {"a": {"c": 2}, "conditions": synced("2021-01-01T00:00:00Z")}}));
    let cr = t.ready("Widget", "w");
    assert_eq!(cr["status"]["a"], json!({"b": 1, "c": 2}));
    assert_eq!(condition(&cr, "Synced")["lastTransitionTime"], "2020-01-01T00:00:00Z");
    assert_eq!(condition(&cr, "Nudged")["status"], "True");
}

#[test]
fn a_child_can_ask_to_be_kept_and_a_secret_stays_out_of_errors() {
    let t = Test::bare();
    let run = run(&t, "Widget", TYPED);
    let metadata = json!({"name": "s", "annotations": {"orkestra.orkspace.io/keep": "retain"}});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"password": "hunter2"}});
    t.cr("Widget", "w", json!({"children": [secret]}));
    t.ready("Widget", "w");
    t.cr("Widget", "w", json!({"children": []}));
    t.ready("Widget", "w");
    assert!(t.exists("Secret", "s")["metadata"]["ownerReferences"].is_null());

    t.cr("Widget", "w", json!({"act": "leak"}));
    assert_eq!(t.failed("Widget", "w"), r#"{"password":"[redacted]"}"#);
    t.cr("Widget", "w", json!({"act": "leak in a panic"}));
    assert!(t.failed("Widget", "w").contains("panicked"));
    t.cr("Widget", "w", json!({"act": "leak while waiting"}));
    assert_eq!(
        condition(&t.reaches("Widget", "w", "Waiting"), "Ready")["message"],
        r#"{"password":"[redacted]"}"#
    );
    assert!(!run.log().contains("aHVudGVyMg"));
}

#[test]
fn clean_up_runs_under_the_finalizer_and_is_retried() {
    let t = Test::bare();
    let run = run(&t, "Gadget", TYPED);
    t.cr("Gadget", "g", json!({"cleanup": "terminal"}));
    assert_eq!(t.ready("Gadget", "g")["metadata"]["finalizers"], json!(["orkestra.orkspace.io/cleanup"]));
    t.delete("Gadget", "g");
    t.told("g", &["GadgetDeleteError"]);
    assert!(t.get("ConfigMap", "after-g").is_none());
    until("the clean-up to be retried", || run.said("cleaning up").len() > 1);
    t.patch("Gadget", "g", json!({"spec": {"cleanup": ""}}));
    t.gone("Gadget", "g");
    assert!(t.get("ConfigMap", "after-g").is_some());

    t.cr("Gadget", "unreadable", json!({"act": 1}));
    t.failed("Gadget", "unreadable");
    assert!(t.exists("Gadget", "unreadable")["metadata"]["finalizers"].is_null());
}

#[test]
fn entries_and_reconcilers_that_do_not_pair_up_are_an_error_at_the_start() {
    let t = Test::bare();
    t.write("katalog.yaml", &[operator("Widget", TYPED), operator("Gizmo", "emit: {}")].join("---\n"));
    for (launch, cause) in [
        (
            Launch::default(),
            "katalog.yaml:3:5: `widget` says `default: false`, and this program has no reconciler for it",
        ),
        (Launch::typed("widget,widgte"), "registered for `widgte`, and the Katalog has no such entry"),
        (Launch::typed("widget,gizmo"), "registered for `gizmo`, and that entry does not use it"),
        (Launch::typed("widget,widget"), "another is registered for it already"),
    ] {
        let mut run = t.launch(&launch);
        assert_eq!(run.ended().code(), Some(1));
        run.says(cause);
        assert!(run.requests().is_empty());
    }
}

#[test]
fn the_library_builds_no_tooling_unless_it_is_asked_to() {
    let tree = |features: &str| {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args([
            "tree",
            "--offline",
            "-p",
            "orkestra",
            "-e",
            "normal",
            "--prefix",
            "none",
            "--features",
            features,
        ]);
        String::from_utf8(cargo.current_dir(repository()).output().unwrap().stdout).unwrap()
    };
    let (plain, with_dev) = (tree(""), tree("dev"));
    for tool in ["orkestra-local ", "indicatif "] {
        assert!(!plain.contains(tool) && with_dev.contains(tool), "{tool}");
    }
}
