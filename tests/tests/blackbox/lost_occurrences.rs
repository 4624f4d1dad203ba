//! A producer records every occurrence that reached status, under one id, whatever interrupts it.

use std::collections::{BTreeMap, BTreeSet};

use orkestra_tests::*;

use crate::children::reload;
use crate::signals::*;
use crate::subscribers::*;

const FAILED: &str = "
emit: {events: {Failed: {type: Warning, reason: Happened, message: '{{ .metadata.name }}', on: [failure]}}}";

fn widgets(count: usize) -> Vec<String> {
    sorted((0..count).map(|number| format!("w{number}")).collect())
}

/// The failure Events.
fn failures(t: &Test<'_>) -> Vec<Value> {
    t.list(EVENT).into_iter().filter(|event| event["action"] == "Failed").collect()
}

/// Waits until the failure Events are about exactly these Widgets.
#[track_caller]
fn await_failures(t: &Test<'_>, expected: &[impl ToString]) {
    let expected = sorted(expected.iter().map(ToString::to_string).collect());
    eventually(&format!("the failures of {expected:?}"), || {
        let seen = sorted(column(&failures(t), "note").into_iter().map(str::to_owned).collect());
        if seen == expected { Ok(()) } else { Err(format!("{seen:?}")) }
    });
}

#[track_caller]
fn await_all(t: &Test<'_>, what: &str, is_wanted: impl Fn(&Value) -> bool) {
    eventually(what, || {
        t.list("Widget").iter().find(|cr| !is_wanted(cr)).map_or(Ok(()), |cr| Err(cr.to_string()))
    });
}

fn is_delayed(cr: &Value) -> bool {
    condition(cr, "EventsDelayed")["status"] == "True"
}

/// Makes these Widgets fail and recover, while their Events cannot be written.
#[track_caller]
fn fail_unheard(t: &Test<'_>, names: &[impl AsRef<str>]) {
    for (tier, ready) in [(BAD, "False"), (GOOD, "True")] {
        names.iter().for_each(|name| set_tier(t, "Widget", name.as_ref(), tier));
        await_all(t, tier, |cr| condition(cr, "Ready")["status"] == ready && is_delayed(cr));
    }
}

/// A proxy that treats the writes of Events in this way, and forwards the rest.
fn treating_events(t: &Test<'_>, treatment: Treatment) -> Proxy {
    let proxy = Proxy::start(t);
    proxy.treat(move |asked| {
        let writes_event = asked.method != http::Method::GET && asked.uri.contains("/events");
        if writes_event { treatment } else { Treatment::Forward }
    });
    proxy
}

#[test]
fn fifty_forbidden_events_outlast_a_reload_and_a_restart() {
    let (t, names) = (Test::bare(), widgets(50));
    t.write("katalog.yaml", &fragile(FAILED));
    let mut run = launch_muted(&t);
    fail_unheard(&t, &names);
    reload(&t, &run, &fragile(FAILED).replace("{tier:", "{new: label, tier:"));
    run.restart();
    assert_eq!(failures(&t).len(), 0);

    let mut rules = t.exists("ClusterRole", "$NS")["rules"].take();
    rules[0]["verbs"] = json!(["*"]);
    t.patch("ClusterRole", "$NS", json!({"rules": rules}));
    await_failures(&t, &names);
    await_all(&t, "no trace of the delay", |cr| {
        !is_delayed(cr) && cr["metadata"]["annotations"]["orkestra.orkspace.io/record"].is_null()
    });
    run.assert_quiet(&t, "Widget", "w0");
    await_failures(&t, &names);
}

#[test]
fn a_kill_amid_failures_loses_none_that_reached_status_though_all_are_mended() {
    let t = Test::bare();
    t.write("katalog.yaml", &fragile(FAILED));
    let (proxy, all) = (Proxy::start(&t), widgets(60));
    all.iter().for_each(|name| set_tier(&t, "Widget", name, BAD));
    // The Events of the later Widgets hang, so that the kill is sure to fall between a status and its Event.
    let seen = std::sync::Mutex::new(BTreeSet::new());
    proxy.treat(move |asked| {
        let mut seen = seen.lock().unwrap();
        if asked.method != http::Method::POST || !asked.uri.contains("/events") {
            return Treatment::Forward;
        }
        if seen.len() < 10 {
            seen.insert(asked.at);
        }
        if seen.contains(&asked.at) { Treatment::Forward } else { Treatment::Stall }
    });
    let mut killed = t.launch(&proxy.launch());
    until("failures without Events", || {
        t.list("Widget").iter().filter(|cr| cr["status"]["lastError"].is_string()).count() > 11
    });
    killed.signal("KILL");
    let mend = json!({"metadata": {"annotations": {"tier": GOOD}}});
    let mut mended: Vec<_> = all.iter().map(|name| t.patch("Widget", name, mend.clone())).collect();
    mended.retain(|cr| cr["status"]["lastError"].is_string());
    let failed = names(&mended);
    assert!(failures(&t).len() < failed.len());

    let _run = t.launch(&Launch::default());
    failed.iter().for_each(|name| drop(t.ready("Widget", name)));
    await_failures(&t, &failed);
}

#[test]
fn the_next_leader_records_what_the_last_could_not() {
    let t = Test::bare();
    t.write("katalog.yaml", &fragile(FAILED));
    let proxy = treating_events(&t, Treatment::Answer(503));
    let mut leader = t.launch_until(&proxy.carry(Launch::replica("first", &[])), "Leading");
    let _standby = t.launch_until(&Launch::replica("second", &[]), "Standing by");
    fail_unheard(&t, &["w"]);
    fail_unheard(&t, &["w"]);
    leader.stop();
    await_all(&t, "the end of the delay", |cr| !is_delayed(cr));
    await_failures(&t, &["w", "w"]);
}

#[test]
fn the_next_shard_records_what_the_last_could_not() {
    let t = Test::bare();
    t.write("katalog.yaml", &fragile(FAILED));
    let proxy = treating_events(&t, Treatment::Answer(403));
    let (mut old, _new) = (t.launch(&proxy.carry(shard("a"))), t.launch(&shard("b")));
    let move_to = |name: &str| t.patch("Widget", "w", json!({"metadata": {"labels": {"shard": name}}}));
    set_tier(&t, "Widget", "w", GOOD);
    move_to("a");
    fail_unheard(&t, &["w"]);
    move_to("b");
    await_failures(&t, &["w"]);
    await_all(&t, "the end of the delay", |cr| !is_delayed(cr));

    // The old shard may still try, and must not make a second Event.
    proxy.treat(|_| Treatment::Forward);
    old.stop();
    await_failures(&t, &["w"]);
}

#[test]
fn merged_occurrences_add_up_across_a_kill() {
    let (t, receiver) = (Test::bare(), Receiver::start(|_| 200));
    let each_generation = "emit: {events: {Edited: {type: Normal, reason: Happened, message: edited}}}";
    let mut run =
        subscribe(&t, &[operator("Widget", each_generation), receiver.katalog(POSTING)].join("---\n"));
    // Returns how many occurrences there have been.
    let edit = |times: usize| {
        let once = |_| {
            t.cr("Widget", "w", json!({"edit": fastrand::u32(..)}));
            t.ready("Widget", "w")["metadata"]["generation"].as_u64()
        };
        (0..times).filter_map(once).max().unwrap()
    };
    let add_up_to = |total: u64| {
        eventually(&format!("{total} occurrences"), || {
            let count = |event: &Value| (event["id"].to_string(), event["occurrences"].as_u64().unwrap());
            let counts: BTreeMap<_, _> = receiver.accepted().iter().map(count).collect();
            if counts.values().sum::<u64>() == total { Ok(counts) } else { Err(format!("{counts:?}")) }
        })
    };
    until("the rate limit", || edit(7) > 20 && !run.said("too often").is_empty());
    assert!(add_up_to(edit(5)).values().any(|count| *count > 1));

    let total = edit(3);
    run.signal("KILL");
    run.restart();
    add_up_to(total);
}

#[test]
fn an_occurrence_keeps_its_id_and_first_time_and_is_delivered_once() {
    let (t, receiver) = (Test::bare(), Receiver::start(|_| 200));
    let reacting = "
emit:
  events:
    Noticed: {type: Normal, reason: Noticed, message: seen, occurredAt: '{{ .events.kept.time }}'}
  status: {fields: [{path: count, value: '{{ .events.kept.count }}', type: int}]}
observe: {events: {kept: {reason: Happened, regarding: {name: kept}}}}";
    t.write("producer.yaml", &[fragile(FAILED), operator("Gizmo", reacting)].join("---\n"));
    let mut subscriber = subscribe(&t, &receiver.katalog(POSTING));
    let mut producer = t.launch(&Launch::with(&["--namespace", "$NS", "--file", "producer.yaml"]));
    let identities = || {
        let identity = |event: &Value| {
            let annotation =
                |key: &str| &event["metadata"]["annotations"][format!("orkestra.orkspace.io/{key}")];
            format!("{} {} {}", event["note"], annotation("id"), annotation("first-time"))
        };
        sorted(failures(&t).iter().map(identity).collect())
    };
    let all = ["expired", "kept", "missed"];
    t.cr("Gizmo", "z", json!({}));
    all[..2].iter().for_each(|name| set_tier(&t, "Widget", name, BAD));
    receiver.gets(&all[..2]);
    subscriber.stop();
    set_tier(&t, "Widget", "missed", BAD);
    await_failures(&t, &all);
    let first = identities();

    // Repeats raise the count of one Event, and bring back the two that have expired.
    for name in ["expired", "missed"] {
        t.delete(EVENT, &names(&t.events(name))[0]);
    }
    all.iter().for_each(|name| producer.nudge(&t, "Widget", name));
    t.wait("Gizmo", "z", |cr| cr["status"]["count"].as_u64() > Some(1));
    await_failures(&t, &all);
    assert_eq!(identities(), first);
    subscriber.restart();
    receiver.gets(&all);

    producer.stop();
    expire(&t, "Happened");
    producer.restart();
    await_failures(&t, &all);
    assert_eq!(identities(), first);
    producer.nudge(&t, "Gizmo", "z");
    t.told("z", &["Noticed"]);

    happen(&t, &["last"]);
    receiver.gets(&["expired", "kept", "missed", "last"]);
    let seen = |event: &Value| format!("{} {} {}", event["message"], event["id"], event["firstTime"]);
    assert_eq!(sorted(receiver.accepted()[..3].iter().map(seen).collect()), first);
}

#[test]
fn a_namespace_that_is_being_deleted_takes_no_event_and_delays_nothing() {
    let (t, receiver) = (Test::bare(), Receiver::start(|_| 503));
    let mut run = subscribe(&t, &[fragile(FAILED), receiver.katalog(POSTING)].join("---\n"));
    set_tier(&t, "Widget", "w", GOOD);
    t.ready("Widget", "w");
    run.stop();
    happen(&t, &["a-1"]);
    // Without controllers it stays terminating, and refuses new Events and copies.
    t.delete("Namespace", "$NS");
    set_tier(&t, "Widget", "w", BAD);
    run.restart();
    t.failed("Widget", "w");
    t.wait("Gadget", "g", |cr| condition(cr, "Skipped").to_string().contains("not safe from expiry"));
    receiver.answer(|_| 200);
    receiver.gets(&["a-1"]);
    all_clear(&t);
    run.nudge(&t, "Widget", "w");
    assert!(!is_delayed(&t.exists("Widget", "w")));
}
