//! Declarative, typed and remote reconcilers get the same `emit` and the same children.

use orkestra_tests::*;

use crate::signals::column;

const MANAGED: &str = "[{kind: ConfigMap}, {kind: Secret}, {group: test.orkestra.dev, plural: parts}, {apiVersion: $GROUP/v1, kind: Absent}]";

const DECLARATIVE: &str = "
reconcile:
  managedResources: MANAGED
  onReconcile:
    custom:
      - forEach: {field: spec.children}
        apiVersion: '{{ .item.apiVersion }}'
        kind: '{{ .item.kind }}'
        metadata: {name: '{{ .item.metadata.name }}'}
        data: '{{ .item.data }}'
        spec: '{{ .item.spec }}'
    when: [{field: '{{ if eq .spec.act \"retry\" }}{{ required \"it is asked to fail\" nil }}{{ end }}', exists: false}]
";

const EMIT: &str = "
emit:
  status:
    fields:
      - {path: always, value: '{{ .spec.round }}'}
      - {path: success, value: '{{ .spec.round }}', on: [success]}
      - {path: failure, value: '{{ .spec.round }}', on: [failure]}
      - {path: ready, value: '{{ .spec.round }}', on: [ready]}
  events:
    always: {type: Normal, reason: R, message: '{{ .spec.round }}', on: [always]}
    success: {type: Normal, reason: R, message: '{{ .spec.round }}', on: [success]}
    failure: {type: Warning, reason: R, message: '{{ .spec.round }}', on: [failure]}
    ready: {type: Normal, reason: R, message: '{{ .spec.round }}', on: [ready]}
    sawStatus: {type: Normal, reason: R, message: '{{ .spec.round }}', when: [{field: .status.ready, equals: '{{ .spec.round }}'}]}
    sawChild: {type: Normal, reason: R, message: '{{ .spec.round }}', when: [{field: .children.custom.spec.size, equals: 2}]}
    sawError:
      type: Warning
      reason: R
      message: '{{ .spec.round }}'
      when: [{field: .status.lastError, exists: true}]
      or: [{field: .status.lastError, contains: asked to fail}, {field: .status.lastError, contains: Invalid value}]
";

/// Runs a case against each kind of reconciler. Each does what the CR's spec says.
fn with_each_reconciler(case: impl Fn(&Test<'_>, &mut Running<'_>) + Sync) {
    let remote = Webhook::start(|hit| {
        let spec = &hit.json()["object"]["spec"];
        Answer::ok(match spec["act"].as_str() {
            Some("retry") => json!({"result": "error", "error": "it is asked to fail"}),
            _ => json!({"result": "ok", "resources": spec["children"]}),
        })
    });
    let reconcilers = [
        ("declarative", DECLARATIVE.to_owned(), Launch::default()),
        (
            "typed",
            "reconcile: {default: false, managedResources: MANAGED}".to_owned(),
            Launch::typed("widget"),
        ),
        (
            "remote",
            format!(
                "reconcile: {{default: false, remote: {{endpoint: '{}', managedResources: MANAGED}}}}",
                remote.url
            ),
            Launch::default(),
        ),
    ];
    std::thread::scope(|threads| {
        for (name, reconcile, launch) in reconcilers {
            let case = &case;
            let run = move || {
                let t = Test::bare();
                t.write(
                    "katalog.yaml",
                    &operator("Widget", &format!("{}{EMIT}", reconcile.replace("MANAGED", MANAGED))),
                );
                let mut run = t.launch(&launch);
                run.started();
                case(&t, &mut run);
            };
            std::thread::Builder::new().name(name.into()).spawn_scoped(threads, run).unwrap();
        }
    });
}

fn part(name: &str, size: u32) -> Value {
    json!({"apiVersion": "test.orkestra.dev/v1", "kind": "Part", "metadata": {"name": name}, "spec": {"size": size}})
}

pub fn config_map(name: &str, text: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"text": text}})
}

#[test]
fn every_outcome_gives_the_same_status_and_events() {
    with_each_reconciler(|t, _| {
        let absent =
            json!({"apiVersion": t.expand("$GROUP/v1"), "kind": "Absent", "metadata": {"name": "a"}});
        // The CR, what its Part reports, how its reconciler acts, another child, the reason of Ready, and the events.
        let cases: [(_, _, _, _, _, &[&str]); 6] = [
            ("error", "Fine", "retry", None, "ReconcileError", &["always", "failure", "sawError"]),
            (
                "refused",
                "Fine",
                "",
                Some(config_map("Not_A_Name", "")),
                "ReconcileError",
                &["always", "failure", "sawChild", "sawError"],
            ),
            ("failed-child", "Stalled", "", None, "ChildFailed", &["always", "failure", "sawChild"]),
            ("unready", "Reconciling", "", None, "ChildNotReady", &["always", "success", "sawChild"]),
            (
                "ready",
                "Fine",
                "",
                None,
                "ReconcileSucceeded",
                &["always", "success", "ready", "sawStatus", "sawChild"],
            ),
            ("waiting", "Fine", "", Some(absent), "Waiting", &["always"]),
        ];
        for (name, reported, act, other, reason, expected) in cases {
            t.cr("Widget", name, json!({"round": "first", "act": "", "children": [part(name, 1)]}));
            t.ready("Widget", name);
            t.patch_status("Part", name, json!({"conditions": [{"type": reported, "status": "True"}]}));
            t.wait("Widget", name, |cr| (condition(cr, "Ready")["status"] == "True") == (reported == "Fine"));

            let size = if expected.contains(&"sawChild") || act == "retry" { 2 } else { 1 };
            let children: Vec<_> = other.into_iter().chain([part(name, size)]).collect();
            t.cr("Widget", name, json!({"round": "second", "act": act, "children": children}));
            let status = t.reaches("Widget", name, reason)["status"].take();
            for field in ["always", "success", "failure", "ready"] {
                assert_eq!(
                    status[field] == "second",
                    expected.contains(&field),
                    "{field} of {name}: {status}"
                );
            }
            eventually(&format!("the events {expected:?} of {name}"), || {
                let mut events = t.events(name);
                events.retain(|event| event["note"] == "second");
                let recorded = column(&events, "action");
                if recorded == expected { Ok(()) } else { Err(format!("{recorded:?}")) }
            });
        }
    });
}

#[test]
fn failing_recovering_and_failing_again_is_recorded_each_time() {
    with_each_reconciler(|t, _| {
        for act in ["retry", "", "retry"] {
            t.cr("Widget", "w", json!({"round": "same", "act": act, "children": []}));
            t.reaches("Widget", "w", if act.is_empty() { "ReconcileSucceeded" } else { "ReconcileError" });
        }
        eventually("three Events", || {
            let mut events = t.events("w");
            events.retain(|event| event["action"] == "failure" || event["action"] == "success");
            let recorded = column(&events, "action");
            if recorded == ["failure", "success", "failure"] { Ok(()) } else { Err(format!("{recorded:?}")) }
        });
    });
}

#[test]
fn children_are_owned_repaired_pruned_and_quiet() {
    with_each_reconciler(|t, run| {
        let text = "{{ .metadata.name }}\n---\n\"0123\"";
        let want =
            |children: &[Value]| t.cr("Widget", "w", json!({"round": "r", "act": "", "children": children}));
        let cr = want(&[config_map("a", text), config_map("b", "b")]);
        t.ready("Widget", "w");
        let a = t.exists("ConfigMap", "a");
        assert_eq!(
            (&a["data"]["text"], &a["metadata"]["ownerReferences"][0]["uid"]),
            (&json!(text), &cr["metadata"]["uid"])
        );
        run.assert_quiet(t, "Widget", "w");

        t.patch("ConfigMap", "a", json!({"data": {"text": "edited"}}));
        t.wait("ConfigMap", "a", |map| map["data"]["text"] == text);

        t.apply(&config_map("theirs", "theirs").to_string());
        want(&[config_map("a", text), config_map("theirs", "ours")]);
        assert!(t.failed("Widget", "w").contains("already exists"));
        assert_eq!(t.exists("ConfigMap", "theirs")["data"]["text"], "theirs");
        assert!(t.get("ConfigMap", "b").is_some(), "a failed pass deletes nothing");

        want(&[config_map("a", text)]);
        t.ready("Widget", "w");
        assert!(t.get("ConfigMap", "b").is_none() && t.get("ConfigMap", "theirs").is_some());
    });
}
