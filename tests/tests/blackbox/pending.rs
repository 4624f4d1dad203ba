//! `.events.<name>.pending`: every Event is delivered, at least once.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use orkestra_tests::*;

use crate::signals::handles;

/// Widgets stand for Databases; one without `spec.size` fails.
const DATABASE: &str = r#"
reconcile: {onReconcile: {configMaps: [{name: "{{ .metadata.name }}", data: {size: '{{ required "no size" .spec.size }}'}}]}}
emit: {events: {failed: {type: Warning, reason: DatabaseFailed, message: "{{ .status.lastError }}", on: [failure]}}}"#;

fn notifier(hook: &Webhook) -> String {
    let operator_box = r#"
observe: {events: {failed: {reason: DatabaseFailed}}}
reconcile:
  queue: {retryBackoff: {initial: 100ms, max: 500ms}}
  onReconcile:
    external:
      - name: post
        forEach: {field: .events.failed.pending, as: event}
        method: POST
        url: "$URL/failures"
        headers: {Idempotency-Key: "{{ .event.id }}"}
        body: '{{ dict "database" .event.regarding.name }}'"#;
    operator("Gadget", &operator_box.replace("$URL", &hook.url))
}

fn record(t: &Test<'_>, name: &str, annotations: Value) -> Value {
    let event = json!({
        "apiVersion": "v1", "kind": "Event", "metadata": {"name": name, "annotations": annotations},
        "reason": "DatabaseFailed", "type": "Warning", "count": 1,
        "involvedObject": {"kind": "Widget", "name": name, "namespace": t.namespace},
    });
    t.put(&event).expect("the Event is accepted")
}

#[test]
fn fifty_databases_that_fail_twice_give_a_hundred_keys_across_a_500_and_a_restart() {
    let t = Test::bare();
    let (accepted, is_down) = (Arc::new(Mutex::new(BTreeSet::new())), Arc::new(AtomicBool::new(false)));
    let (keys, down) = (accepted.clone(), is_down.clone());
    let hook = Webhook::start(move |hit| {
        let mut keys = keys.lock().unwrap();
        if hit.earlier == 20 || (keys.len() >= 70 && down.load(Ordering::SeqCst)) {
            return Answer::new(500, "");
        }
        keys.insert((hit.json()["database"].to_string(), hit.header("idempotency-key").to_owned()));
        Answer::ok("")
    });
    let delivered = || accepted.lock().unwrap().len();
    let mut run = t.run(&[operator("Widget", DATABASE), notifier(&hook)].join("---\n"));
    t.cr("Gadget", "notifier", json!({}));
    t.ready("Gadget", "notifier");
    let names: Vec<_> = (0..50).map(|number| format!("db-{number}")).collect();
    let set_all = |spec: Value| {
        std::thread::scope(|threads| {
            for name in &names {
                threads.spawn(|| t.cr("Widget", name, spec.clone()));
            }
        });
    };

    set_all(json!({"tier": "a"}));
    until("the first 50 keys", || delivered() == 50);
    assert_eq!(hook.hits("/").len(), 51, "only the call that got the 500 is made again");

    set_all(json!({"size": "1"}));
    names.iter().for_each(|name| drop(t.ready("Widget", name)));
    is_down.store(true, Ordering::SeqCst);
    set_all(json!({"tier": "a"}));
    until("20 more keys", || delivered() == 70);
    t.wait("Gadget", "notifier", |cr| cr["status"]["lastError"] == "the call post failed: the status is 500");
    run.stop();
    is_down.store(false, Ordering::SeqCst);
    run.restart();

    until("all 100 keys", || delivered() >= 100);
    t.ready("Gadget", "notifier");
    stays("there are no more", || delivered() == 100);
    let accepted = accepted.lock().unwrap();
    assert_eq!(accepted.iter().map(|(_, key)| key).collect::<BTreeSet<_>>().len(), 100);
    for name in &names {
        assert_eq!(accepted.iter().filter(|(database, _)| database.trim_matches('"') == name).count(), 2);
    }
}

#[test]
fn only_what_is_new_since_the_cr_and_not_yet_handled_is_pending() {
    let (t, hook) = (Test::bare(), Webhook::start(|_| Answer::ok("")));
    let old = record(&t, "old", json!({}));
    // Creation times are whole seconds.
    let mut probes = 0..;
    until("the next second", || {
        let probe = t.cr("Part", &format!("probe-{}", probes.next().unwrap_or_default()), json!({}));
        probe["metadata"]["creationTimestamp"] != old["metadata"]["creationTimestamp"]
    });
    let mut run = t.run(&notifier(&hook));
    t.cr("Gadget", "notifier", json!({}));
    t.ready("Gadget", "notifier");

    handles(&t, "Gadget", "notifier", &record(&t, "first", json!({})));
    t.patch("v1/Event", "first", json!({"count": 2}));
    record(&t, "stand-in", json!({"orkestra.orkspace.io/repeat": "true"}));
    handles(&t, "Gadget", "notifier", &record(&t, "second", json!({})));
    run.stop();
    t.patch("v1/Event", "second", json!({"count": 2}));
    record(&t, "missed", json!({}));
    let last = record(&t, "also-missed", json!({}));
    run.restart();
    handles(&t, "Gadget", "notifier", &last);
    run.assert_quiet(&t, "Gadget", "notifier");

    let delivered: Vec<_> = hook.hits("/").iter().map(|hit| hit.json()["database"].take()).collect();
    assert_eq!(delivered, ["first", "second", "missed", "also-missed"]);
}

#[test]
fn an_operator_that_reads_only_the_latest_keeps_no_position() {
    let t = Test::bare();
    let operator_box = r#"
observe: {events: {failed: {reason: DatabaseFailed}}}
emit: {status: {fields: [{path: latest, value: "{{ .events.failed.regarding.name }}"}]}}"#;
    let _run = t.run(&operator("Gadget", operator_box));
    t.cr("Gadget", "g", json!({}));
    record(&t, "first", json!({}));
    let cr = t.wait("Gadget", "g", |cr| cr["status"]["latest"] == "first");
    assert_eq!(cr["metadata"].get("annotations"), None);
}
