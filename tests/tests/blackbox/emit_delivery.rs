//! When an event becomes a new Event, when it only counts, and that none is lost or recorded twice.

use orkestra_tests::*;

use crate::signals::*;

const READY_OR_FAILED: &str = "
emit:
  events:
    Ready: {type: Normal, reason: Ready, message: ready, on: [ready]}
    Failed: {type: Warning, reason: Failed, message: failed, on: [failure]}";
const ONLY_FAILED: &str =
    "emit: {events: {Failed: {type: Warning, reason: Failed, message: failed, on: [failure]}}}";

fn failing_status(asked: &Asked) -> Treatment {
    if asked.uri.contains("/status") { Treatment::Answer(500) } else { Treatment::Forward }
}

#[test]
fn a_new_message_or_generation_makes_a_new_event_and_another_reconcile_does_not() {
    let t = Test::bare();
    let mut run = t.run(&operator(
        "Widget",
        "emit: {events: {Said: {type: Normal, reason: Said, message: 'says {{ .metadata.labels.word }}'}}}",
    ));
    t.cr("Widget", "w", json!({"unread": 1}));
    t.told("w", &["Said"]);
    run.nudge(&t, "Widget", "w");
    t.patch("Widget", "w", json!({"metadata": {"labels": {"word": "hello"}}}));
    t.told("w", &["Said"; 2]);
    t.cr("Widget", "w", json!({"unread": 2}));
    t.told("w", &["Said"; 3]);
    run.assert_quiet(&t, "Widget", "w");
    let events = t.events("w");
    assert_eq!(column(&events, "note"), ["says", "says hello", "says hello"]);
    assert!(events.iter().all(|event| event["series"].is_null()), "{events:?}");
}

#[test]
fn a_lasting_failure_raises_the_count_of_its_event_and_replaces_one_that_expired() {
    let t = Test::bare();
    let observer = "
observe: {events: {failed: {reason: Failed, regarding: {name: kept}}}}
emit: {status: {fields: [{path: count, value: '{{ .events.failed.count }}', type: int}]}}";
    let run = t.run(&[fragile(ONLY_FAILED), operator("Gadget", observer)].join("---\n"));
    t.cr("Gadget", "g", json!({}));
    for name in ["kept", "expired"] {
        set_tier(&t, "Widget", name, BAD);
    }
    let first = t.told("expired", &["Failed"]).remove(0);
    t.delete("events.k8s.io/v1/Event", first["metadata"]["name"].as_str().unwrap());
    ["kept", "expired"].iter().for_each(|name| run.nudge(&t, "Widget", name));

    t.wait("Gadget", "g", |cr| cr["status"]["count"].as_u64() >= Some(2));
    assert!(t.told("kept", &["Failed"])[0]["series"]["count"].as_u64() >= Some(2));
    let again = t.told("expired", &["Failed"]).remove(0);
    assert_eq!(again["metadata"]["annotations"]["orkestra.orkspace.io/repeat"], "true");
}

#[test]
fn fail_recover_fail_is_three_events_and_a_restart_adds_none() {
    let t = Test::bare();
    let mut run = t.run(&fragile(READY_OR_FAILED));
    let reasons = ["Failed", "Ready", "Failed", "Ready"];
    for (step, tier) in [BAD, GOOD, BAD].into_iter().enumerate() {
        set_tier(&t, "Widget", "w", tier);
        t.told("w", &reasons[..=step]);
    }
    run.restart();
    run.nudge(&t, "Widget", "w");
    set_tier(&t, "Widget", "w", GOOD);
    t.told("w", &reasons);
    run.assert_quiet(&t, "Widget", "w");
    assert_eq!(t.exists("Widget", "w")["metadata"]["generation"], 1);
}

#[test]
fn a_kill_between_the_status_and_the_event_loses_no_event() {
    let t = Test::bare();
    let mut run = t.run(&fragile(READY_OR_FAILED));
    set_tier(&t, "Widget", "recovers", GOOD);
    t.told("recovers", &["Ready"]);
    set_tier(&t, "Widget", "recovers", BAD);
    t.told("recovers", &["Ready", "Failed"]);
    run.stop();

    let mut muted = launch_muted(&t);
    for (name, tier) in [("recovers", GOOD), ("new", GOOD), ("fails", BAD)] {
        set_tier(&t, "Widget", name, tier);
        t.reaches("Widget", name, if tier == GOOD { "ReconcileSucceeded" } else { "ReconcileError" });
    }
    assert!(muted.says("An Event cannot be written").contains("forbidden"));
    muted.signal("KILL");
    assert!(t.events("new").is_empty());

    let _run = t.launch(&Launch::default());
    t.told("new", &["Ready"]);
    t.told("fails", &["Failed"]);
    t.told("recovers", &["Ready", "Failed", "Ready"]);
}

#[test]
fn a_second_failure_is_recorded_after_a_kill_though_no_event_marks_the_recovery() {
    let t = Test::bare();
    let mut run = t.run(&fragile(ONLY_FAILED));
    set_tier(&t, "Widget", "w", BAD);
    t.told("w", &["Failed"]);
    run.stop();

    let mut muted = launch_muted(&t);
    // So only the time of the transition tells the two failures apart.
    next_second();
    set_tier(&t, "Widget", "w", GOOD);
    t.ready("Widget", "w");
    set_tier(&t, "Widget", "w", BAD);
    t.reaches("Widget", "w", "ReconcileError");
    muted.signal("KILL");
    let _run = t.launch(&Launch::default());
    t.told("w", &["Failed", "Failed"]);
}

#[test]
fn an_event_that_has_merely_expired_comes_back_at_a_start_as_a_repeat() {
    let t = Test::bare();
    let mut run = t.run(&fragile(READY_OR_FAILED));
    set_tier(&t, "Widget", "w", GOOD);
    let first = t.told("w", &["Ready"]).remove(0);
    run.stop();
    t.delete("events.k8s.io/v1/Event", first["metadata"]["name"].as_str().unwrap());
    let mut writers = t.exists("Widget", "w")["metadata"]["managedFields"].take();
    writers
        .as_array_mut()
        .unwrap()
        .iter_mut()
        .for_each(|entry| entry["time"] = "2020-01-01T00:00:00Z".into());
    // The server ignores a change of nothing but those times.
    t.patch("Widget", "w", json!({"metadata": {"managedFields": writers, "labels": {"aged": "yes"}}}));

    run.restart();
    let again = t.told("w", &["Ready"]).remove(0);
    assert_eq!(again["metadata"]["annotations"]["orkestra.orkspace.io/repeat"], "true");
    run.assert_quiet(&t, "Widget", "w");
}

#[test]
fn an_occurrence_is_recorded_once_for_each_time() {
    let t = Test::bare();
    let event = "{type: Normal, reason: Ran, message: '{{ .spec.text }}', occurredAt: '{{ .spec.at }}'}";
    let mut run = t.run(&operator("Widget", &format!("emit: {{events: {{Ran: {event}}}}}")));
    let set = |at: &str, text: &str| {
        t.cr("Widget", "w", json!({"at": at, "text": text}));
        t.ready("Widget", "w")["status"]["emittedEvents"]["Ran"].take()
    };
    set("", "never");
    set("soon", "never");
    run.says("\"soon\" is not a time");
    let skipped = t.told("w", &["WidgetSkipped"]).remove(0);
    t.delete("events.k8s.io/v1/Event", skipped["metadata"]["name"].as_str().unwrap());
    assert_eq!(set("2099-01-01T01:00:00+01:00", "first"), Value::Null);
    let first = t.told("w", &["Ran"]).remove(0);
    assert_eq!([&first["eventTime"], &first["note"]], ["2099-01-01T00:00:00.000000Z", "first"]);

    // Until status has a record of it, the Event itself shows that it was recorded.
    run.restart();
    run.nudge(&t, "Widget", "w");
    assert_eq!(set("2099-01-01T00:00:00Z", "changed"), "2099-01-01T00:00:00Z");
    assert_eq!(t.told("w", &["Ran"]), std::slice::from_ref(&first));

    t.delete("events.k8s.io/v1/Event", first["metadata"]["name"].as_str().unwrap());
    run.restart();
    run.nudge(&t, "Widget", "w");
    set("2099-01-02T00:00:00Z", "second");
    until("only the second", || t.events("w").iter().map(|event| &event["note"]).eq([&json!("second")]));
}

#[test]
fn refused_events_fail_no_reconcile_and_arrive_in_order_once_they_are_allowed() {
    let t = Test::bare();
    t.write("katalog.yaml", &fragile(READY_OR_FAILED));
    let muted = launch_muted(&t);
    set_tier(&t, "Widget", "w", BAD);
    t.failed("Widget", "w");
    set_tier(&t, "Widget", "w", GOOD);
    t.ready("Widget", "w");
    muted.says("An Event cannot be written");

    let mut rules = t.exists("ClusterRole", "$NS")["rules"].take();
    rules[0]["verbs"] = json!(["*"]);
    t.patch("ClusterRole", "$NS", json!({"rules": rules}));
    t.told("w", &["Failed", "Ready"]);
    assert_eq!(muted.said("An Event cannot be written").len(), 1);
}

#[test]
fn long_names_messages_and_host_names_are_cut_to_what_the_server_takes() {
    let t = Test::bare();
    t.write(
        "katalog.yaml",
        &operator(
            "Widget",
            "emit: {events: {Long: {type: Normal, reason: '{{ .spec.reason }}', message: '{{ .spec.text }}'}}}",
        ),
    );
    let variables = vec![("HOSTNAME".to_owned(), "hôte".repeat(100))];
    let mut run = t.launch(&Launch { variables, ..Launch::default() });
    let reason = format!("{}...", "R".repeat(125));
    // They differ only in their last character.
    let names = ["a", "b"].map(|last| format!("{}{last}", "n.".repeat(126)));
    for name in &names {
        t.cr("Widget", name, json!({"reason": "R".repeat(200), "text": "語".repeat(1700)}));
        let event = t.told(name, &[&reason]).remove(0);
        assert_eq!(event["note"], format!("{}...", "語".repeat(340)));
        assert!(event["reportingInstance"].as_str().unwrap().starts_with("hôte"));
    }
    run.assert_quiet(&t, "Widget", &names[0]);
}

#[test]
fn a_failure_whose_status_is_stored_late_is_not_recorded_again_after_a_restart() {
    let t = Test::bare();
    let proxy = Proxy::start(&t);
    proxy.treat(failing_status);
    t.write("katalog.yaml", &fragile(ONLY_FAILED));
    let mut run = t.launch(&proxy.launch());
    set_tier(&t, "Widget", "w", BAD);
    t.told("w", &["Failed"]);
    // The backoff puts this one in a later second than the first.
    until("a fourth reconcile", || run.passes("w") >= 4);
    proxy.treat(|_| Treatment::Forward);
    t.failed("Widget", "w");

    run.restart();
    until("a second reconcile", || run.passes("w") >= 2);
    assert_eq!(column(&t.events("w"), "reason"), ["Failed"]);
}

#[test]
fn a_failure_keeps_its_id_through_a_restart_that_comes_before_its_status_is_stored() {
    let t = Test::bare();
    let proxy = Proxy::start(&t);
    t.write("katalog.yaml", &fragile(ONLY_FAILED));
    let mut run = t.launch(&proxy.launch());
    set_tier(&t, "Widget", "edited", "good");
    t.ready("Widget", "edited");
    proxy.treat(failing_status);
    t.patch("Widget", "edited", json!({"metadata": {"annotations": {"tier": BAD}}, "spec": {"name": "b"}}));
    set_tier(&t, "Widget", "new", BAD);
    let names = ["edited", "new"];
    for name in names {
        t.told(name, &["Failed"]);
    }
    // The backoff puts the restart in a later second than the failures.
    until("a fourth reconcile", || run.passes("new") >= 4);
    run.restart();
    until("a reconcile of each", || names.iter().all(|name| run.passes(name) >= 1));
    proxy.treat(|_| Treatment::Forward);

    for name in names {
        t.failed("Widget", name);
        let seen = run.passes(name);
        until("another reconcile", || run.passes(name) > seen);
        assert_eq!(column(&t.events(name), "reason"), ["Failed"], "{name}");
    }
}

#[test]
fn a_failure_that_status_never_showed_does_not_hide_the_next_one_after_a_restart() {
    let t = Test::bare();
    let proxy = Proxy::start(&t);
    t.write("katalog.yaml", &fragile(ONLY_FAILED));
    let mut run = t.launch(&proxy.launch());
    set_tier(&t, "Widget", "w", "good");
    t.ready("Widget", "w");
    proxy.treat(failing_status);
    set_tier(&t, "Widget", "w", BAD);
    t.told("w", &["Failed"]);
    until("a fourth reconcile", || run.passes("w") >= 4);
    set_tier(&t, "Widget", "w", "good");
    run.assert_quiet(&t, "Widget", "w");

    run.stop();
    proxy.treat(|_| Treatment::Forward);
    set_tier(&t, "Widget", "w", BAD);
    run.restart();
    t.told("w", &["Failed"; 2]);
}
