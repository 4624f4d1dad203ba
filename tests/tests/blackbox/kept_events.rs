//! What a subscriber has not handled outlives the Event, the process and the cluster, or is reported as a gap.

use orkestra_tests::*;

use crate::children::{reload, restore, warning};
use crate::subscribers::*;

const GAP: &str = "may have been missed";

/// Delivers `done-1`. Then takes the webhook down, and lets three more Events come and expire.
#[track_caller]
fn leave_a_backlog(t: &Test<'_>, receiver: &Receiver) {
    happen(t, &["done-1"]);
    receiver.gets(&["done-1"]);
    receiver.answer(|_| 503);
    await_copies(t, &happen(t, &["a-1", "a-2", "b-1"]));
    ["a-1", "a-2", "b-1"].iter().for_each(|name| t.delete(EVENT, name));
}

#[track_caller]
fn get_the_backlog(receiver: &Receiver) {
    receiver.answer(|_| 200);
    receiver.gets(&["done-1", "a-1", "a-2", "b-1"]);
}

fn heartbeats(t: &Test<'_>) -> Vec<String> {
    names(&t.list(EVENT)).into_iter().filter(|name| name.starts_with("orkestra-heartbeat-")).collect()
}

#[test]
fn expired_events_are_delivered_after_a_kill_whatever_the_subscribers_kind() {
    let strict = json!({"type": "object", "properties": {"phase": {"type": "string"}}});
    for (api_version, kind) in
        [("test.orkestra.dev/v1", "Gadget"), ("$GROUP/v1", "Strict"), ("v1", "ConfigMap")]
    {
        let (t, receiver) = (Test::bare(), Receiver::start(|_| 200));
        if kind == "Strict" {
            t.plane.install(&crd(&t.group, kind, "Namespaced", Value::Null, strict.clone()));
        }
        let group = api_version.rsplit_once('/').map_or("", |(group, _)| group);
        let katalog = receiver.katalog(POSTING).replace("Gadget", kind);
        let mut run = t.run(&katalog.replace("test.orkestra.dev", &format!("'{group}'")));
        t.apply(&format!("{{apiVersion: {api_version}, kind: {kind}, metadata: {{name: g}}}}"));
        leave_a_backlog(&t, &receiver);
        run.signal("KILL");
        run.restart();
        get_the_backlog(&receiver);
        run.restart();
        happen(&t, &["last"]);
        receiver.gets(&["done-1", "a-1", "a-2", "b-1", "last"]);
        assert!(!json!(t.events("g")).to_string().contains("Undelivered"), "{kind}");
    }
}

#[test]
fn the_next_leader_delivers_the_backlog_once() {
    let (t, receiver) = (Test::bare(), Receiver::start(|_| 200));
    t.write("katalog.yaml", &receiver.katalog(POSTING));
    let mut leader = t.launch_until(&Launch::replica("first", &[]), "Leading");
    let standby = t.launch_until(&Launch::replica("second", &[]), "Standing by");
    t.cr("Gadget", "g", json!({}));
    leave_a_backlog(&t, &receiver);
    assert_eq!(standby.work(), [""; 0]);
    leader.stop();
    get_the_backlog(&receiver);
    all_clear(&t);
}

#[test]
fn the_next_shard_delivers_the_backlog_once() {
    let (t, receiver) = (Test::bare(), Receiver::start(|_| 200));
    t.write("katalog.yaml", &receiver.katalog(POSTING));
    let (old, new) = (t.launch(&shard("a")), t.launch(&shard("b")));
    let move_to = |name: &str| t.patch("Gadget", "g", json!({"metadata": {"labels": {"shard": name}}}));
    [&old, &new].iter().for_each(|run| run.started());
    t.cr("Gadget", "g", json!({}));
    move_to("a");
    leave_a_backlog(&t, &receiver);
    move_to("b");
    old.measures("controller_resource_count", &[], |count| count == 0.0);
    get_the_backlog(&receiver);
    all_clear(&t);
}

#[test]
fn a_restored_subscriber_has_its_backlog_and_what_it_set_aside() {
    let (t, receiver) = (Test::bare(), Receiver::start(|message| if message == "bad" { 400 } else { 200 }));
    let mut run = subscribe(&t, &receiver.katalog(POSTING));
    let refused = happen(&t, &["bad"]);
    undelivered(&t, "SetAside", &refused);
    leave_a_backlog(&t, &receiver);
    run.stop();
    expire(&t, "Happened");
    let copies = names(&t.list(COPY));
    let objects: Vec<_> = copies.iter().map(|name| (COPY, &**name)).chain([("Gadget", "g")]).collect();
    restore(&t, &objects);
    run.restart();
    get_the_backlog(&receiver);
    undelivered(&t, "SetAside", &refused);
    order(&t, "replay", "all");
    receiver.gets(&["done-1", "a-1", "a-2", "b-1", "bad"]);
}

#[test]
fn crs_share_a_copy_which_is_deleted_once_none_needs_it() {
    let (t, receiver) = (Test::bare(), Receiver::start(|_| 400));
    let mut run = subscribe(&t, &receiver.katalog(POSTING));
    t.cr("Gadget", "other", json!({}));
    let ids = happen(&t, &["a-1"]);
    until("both CRs to set it aside", || run.said(") is set aside").len() == 2);
    await_copies(&t, &ids);
    assert_eq!(t.list(COPY).len(), 1);
    assert!(t.list(COPY)[0]["metadata"]["labels"]["orkestra.orkspace.io/subscriber"].is_string());
    expire(&t, "Happened");
    t.delete("Gadget", "other");
    run.restart();
    receiver.answer(|_| 200);
    order(&t, "replay", "all");
    receiver.gets(&["a-1"]);
    until("the copy to be deleted", || t.list(COPY).is_empty());
}

#[test]
fn a_gap_is_reported_only_if_the_heartbeat_has_expired_too() {
    let (t, receiver) = (Test::bare(), Receiver::start(|_| 200));
    // This subscription would match the heartbeat.
    let mut run = subscribe(&t, &receiver.katalog(&POSTING.replace("reason: Happened", "type: Normal")));
    until("the heartbeat", || heartbeats(&t).len() == 1);
    run.signal("KILL");
    happen(&t, &["a-1"]);
    run.restart();
    receiver.gets(&["a-1"]);
    run.nudge(&t, "Gadget", "g");
    t.told("g", &[]);

    run.stop();
    happen(&t, &["a-lost", "a-3"]);
    [&heartbeats(&t)[0], "a-lost"].iter().for_each(|name| t.delete(EVENT, name));
    run.restart();
    receiver.gets(&["a-1", "a-3"]);
    undelivered(&t, "Gap", &[GAP]);
    assert!(warning(&t, "g", "GadgetUndelivered").contains(GAP));
    t.ready("Gadget", "g");

    // The report outlasts a restart.
    until("a new heartbeat", || heartbeats(&t).len() == 1);
    run.restart();
    run.nudge(&t, "Gadget", "g");
    undelivered(&t, "Gap", &[GAP]);
    order(&t, "dismiss", "all");
    run.assert_quiet(&t, "Gadget", "g");
    all_clear(&t);
}

#[test]
fn a_deleted_copy_is_a_gap_whose_report_ends_with_the_retention() {
    let (t, receiver) = (Test::bare(), Receiver::start(|_| 200));
    let mut run = subscribe(&t, &receiver.katalog(POSTING));
    leave_a_backlog(&t, &receiver);
    run.stop();
    names(&t.list(COPY)).iter().for_each(|name| t.delete(COPY, name));
    run.restart();
    undelivered(&t, "Gap", &[GAP]);
    reload(&t, &run, &receiver.katalog(&POSTING.replace("Happened", "Happened, retention: 2s")));
    all_clear(&t);
}

#[test]
fn a_renamed_subscription_gets_the_existing_events_again() {
    let (t, receiver) = (Test::bare(), Receiver::start(|_| 200));
    let run = subscribe(&t, &receiver.katalog(POSTING));
    happen(&t, &["a-1"]);
    receiver.gets(&["a-1"]);
    reload(&t, &run, &receiver.katalog(&POSTING.replace("seen", "heard")));
    receiver.gets(&["a-1", "a-1"]);
}

#[test]
fn a_position_in_status_is_carried_over_and_one_from_another_cluster_drops_nothing() {
    let (t, receiver) = (Test::bare(), Receiver::start(|_| 200));
    let crs = ["g", "migrated"];
    crs.iter().for_each(|name| drop(t.cr("Gadget", name, json!({}))));
    happen(&t, &["a-1", "b-1", "a-2"]);
    let handled = t.exists(EVENT, "b-1")["metadata"]["resourceVersion"].take();
    for (name, position) in crs.into_iter().zip([handled, json!("9000000000000")]) {
        let ready = json!({"type": "Ready", "status": "True", "reason": "ReconcileSucceeded", "lastTransitionTime": "2020-01-01T00:00:00Z"});
        let status =
            json!({"observedEvents": {"seen": position}, "observedGeneration": 1, "conditions": [ready]});
        let path = format!("{}/status?fieldManager=orkestra-runtime", t.path("Gadget", name));
        let patch = json!({"status": status});
        t.plane.request(http::Method::PATCH, &path, "application/merge-patch+json", &patch).unwrap();
    }
    let mut run = t.run(&receiver.katalog(POSTING));
    crs.iter().for_each(|name| drop(t.wait("Gadget", name, |cr| cr["status"]["observedEvents"].is_null())));
    receiver.hook.wait("/", 4);
    // A repeat gives an Event a version above the old position.
    t.patch(EVENT, "a-1", json!({"series": {"count": 2, "lastObservedTime": ago(0)}}));
    run.assert_quiet(&t, "Gadget", "g");
    happen(&t, &["a-3"]);
    receiver.hook.wait("/", 6);
    assert_eq!(receiver.tried("/g/"), ["a-2", "a-3"]);
    assert_eq!(receiver.tried("/migrated/"), ["a-1", "b-1", "a-2", "a-3"]);
    all_clear(&t);
}

#[test]
fn a_cr_that_leaves_a_shard_reports_a_gap_only_if_that_shard_is_long_gone() {
    let (t, receiver) = (Test::bare(), Receiver::start(|_| 200));
    t.write("katalog.yaml", &receiver.katalog(POSTING));
    let move_to = |name: &str| t.patch("Gadget", "g", json!({"metadata": {"labels": {"shard": name}}}));
    let mut first = t.launch(&shard("a"));
    t.cr("Gadget", "g", json!({}));
    move_to("a");
    t.ready("Gadget", "g");
    let heartbeat = heartbeats(&t).remove(0);
    let _second = t.launch(&shard("b"));
    until("the second heartbeat", || heartbeats(&t).len() == 2);
    for (name, is_first) in [("b", false), ("a", true)] {
        move_to(name);
        t.wait("Gadget", "g", |cr| {
            cr["metadata"]["annotations"].to_string().contains(&heartbeat) == is_first
        });
    }
    all_clear(&t);

    first.stop();
    t.delete(EVENT, &heartbeat);
    move_to("b");
    undelivered(&t, "Gap", &[GAP]);
}

#[test]
fn a_call_in_a_gate_that_fails_leaves_its_event_pending() {
    let (t, receiver) = (Test::bare(), Receiver::start(|_| 503));
    let operator_box = "
observe: {events: {seen: {reason: Happened}}}
preReconcile:
  external:
    - {name: post, forEach: {field: .events.seen.pending}, method: POST, url: '$URL/', body: '{{ list .item }}'}";
    let _run = subscribe(&t, &receiver.katalog(operator_box));
    happen(&t, &["a-1"]);
    assert_eq!(t.failed("Gadget", "g"), "the call post failed: the status is 503");
    receiver.answer(|_| 200);
    receiver.gets(&["a-1"]);
}

#[test]
fn a_replay_passes_an_enqueue_gate_and_a_dropped_subscription_is_reported() {
    let (t, receiver) = (Test::bare(), Receiver::start(|_| 400));
    let gate =
        "preReconcile: {sentinels: [generationChanged], enqueueGate: {sentinels: [generationChanged]}}";
    let run = subscribe(&t, &receiver.katalog(&format!("{POSTING}{gate}")));
    let ids = happen(&t, &["a-1", "b-1"]);
    undelivered(&t, "SetAside", &ids);
    receiver.answer(|_| 200);
    order(&t, "replay", &ids[0]);
    receiver.gets(&["a-1"]);

    reload(&t, &run, &operator("Gadget", "observe: {events: {seen: {reason: Happened}}}"));
    assert!(warning(&t, "g", "GadgetSkipped").contains("the undelivered Events of seen are dropped"));
}
