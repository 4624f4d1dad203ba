//! Only the leader works, and a change of leader loses and repeats nothing.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use orkestra_tests::*;

use crate::signals::{column, shows};

const COPY: &str = "
reconcile: {onReconcile: {configMaps: [{name: '{{ .metadata.name }}', data: {a: '{{ .spec.a }}'}}]}}
emit: {events: {Up: {type: Normal, reason: Up, message: '{{ .spec.a }}'}}}";
const LEASE: Duration = Duration::from_secs(6);

/// A replica whose Lease runs out soon.
fn brief(name: &str) -> Launch {
    Launch::replica(name, &["--lease-duration", &format!("{}s", LEASE.as_secs())])
}

/// Edits the Widget `w`, and waits for its child and its Event.
#[track_caller]
fn edit(t: &Test<'_>, value: &str) {
    t.cr("Widget", "w", json!({"a": value}));
    t.wait("ConfigMap", "w", |map| map["data"]["a"] == value);
    until("the Event", || column(&t.events("w"), "note").contains(&value));
}

#[test]
fn a_standby_only_reads_and_takes_over_from_its_caches() {
    let t = Test::bare();
    let hook = Webhook::start(|_| Answer::ok("{}"));
    let caller =
        "reconcile: {onReconcile: {external: [{name: call, url: 'URL/{{ .spec.a }}', cacheFor: 1h}]}}";
    let caller = operator("Gadget", &caller.replace("URL", &hook.url));
    t.write("katalog.yaml", &[operator("Widget", COPY), caller].join("---\n"));
    let mut leader = t.launch_until(&Launch::replica("first", &[]), "Leading");
    let mut standby = t.launch_until(&Launch::replica("second", &[]), "Standing by");
    edit(&t, "one");
    t.cr("Gadget", "g", json!({"a": "one"}));
    t.ready("Gadget", "g");
    // Neither its stopping nor its starting among CRs may write.
    standby.stop();
    standby.restart();
    edit(&t, "two");
    t.cr("Gadget", "g", json!({"a": "two"}));
    t.ready("Gadget", "g");
    stays("the standby is idle", || standby.writes().is_empty() && hook.hits("/").len() == 2);

    let before = standby.requests().len();
    leader.stop();
    until("a reconcile over every CR", || standby.passes("w") > 0 && standby.passes("g") > 0);
    stays("the takeover writes nothing", || standby.work().is_empty());
    edit(&t, "three");
    assert_eq!(column(&t.events("w"), "note"), ["one", "two", "three"]);
    let mut lists = standby.requests().split_off(before);
    lists.retain(|it| it.verb == "list" && ["widgets", "gadgets", "configmaps"].contains(&&*it.resource));
    assert_eq!(lists, []);
}

#[test]
fn a_replica_that_is_not_ready_leads_only_if_no_other_will() {
    let t = Test::bare();
    t.write("katalog.yaml", &operator("Widget", COPY));
    t.write("stuck.yaml", &[operator("Widget", COPY), operator("NeverInstalled", COPY)].join("---\n"));
    let mut leader = t.launch_until(&Launch::replica("first", &[]), "Leading");
    let stuck = Launch::replica("stuck", &["--file=stuck.yaml"]);
    let stuck = t.launch(&stuck);
    stuck.says("Standing by");
    let mut ready = t.launch_until(&Launch::replica("ready", &[]), "Standing by");
    until("readiness", || ready.get("/readyz").code == 200);
    assert_eq!(stuck.get("/readyz").code, 503);
    leader.stop();
    ready.says("Leading");
    assert_eq!(stuck.writes(), [""; 0]);
    ready.stop();
    stuck.says("Leading");
    edit(&t, "one");
}

#[test]
fn a_leader_that_was_frozen_past_its_lease_stands_by_and_can_lead_again() {
    let t = Test::bare();
    t.write("katalog.yaml", &operator("Widget", COPY));
    let mut first = t.launch_until(&brief("first"), "Leading");
    let mut second = t.launch_until(&brief("second"), "Standing by");
    edit(&t, "one");
    first.nudge(&t, "Widget", "w");

    first.send("STOP");
    edit(&t, "two");
    let before = first.work();
    first.send("CONT");
    first.says("No longer leading");
    edit(&t, "three");
    stays("the old leader is idle", || first.work() == before);
    t.leader_among(&["second"]);

    let reconciles = first.passes("w");
    second.stop();
    until("a reconcile of the old leader", || first.passes("w") > reconciles);
    edit(&t, "four");
    assert_eq!(column(&t.events("w"), "note"), ["one", "two", "three", "four"]);
}

#[test]
fn a_leader_that_cannot_renew_stops_before_its_lease_ends_and_resumes_when_it_can() {
    for trouble in [Treatment::Stall, Treatment::Answer(500)] {
        let t = Test::bare();
        t.write("katalog.yaml", &operator("Widget", COPY));
        let proxy = Proxy::start_as(&t, "$NS-only");
        let _run = t.launch_until(&proxy.carry(brief("only")), "Leading");
        edit(&t, "before");

        // The trouble begins after a renewal, so that the Lease's end is known.
        let (renewed, wrote) = (Arc::new(Mutex::new(None::<Instant>)), Arc::new(Mutex::new(None)));
        let (renewal, last_write, since) = (renewed.clone(), wrote.clone(), Instant::now());
        proxy.treat(move |asked| {
            if asked.method == "GET" || asked.at < since {
                Treatment::Forward
            } else if !asked.uri.contains("/leases") {
                let mut last_write = last_write.lock().unwrap();
                *last_write = (*last_write).max(Some(asked.at));
                Treatment::Forward
            } else if *renewal.lock().unwrap().get_or_insert(asked.at) == asked.at {
                Treatment::Forward
            } else {
                trouble
            }
        });
        let mut edits = 0;
        let end = eventually("edits until well after the Lease's end", || {
            edits += 1;
            t.cr("Widget", "w", json!({"a": edits.to_string()}));
            let end = renewed.lock().unwrap().ok_or("no renewal")? + LEASE;
            (end.elapsed() > Duration::from_secs(1)).then_some(end).ok_or_else(|| "too early".into())
        });
        let last_write = wrote.lock().unwrap().expect("it worked while it could");
        assert!(last_write < end, "it wrote {:?} after its Lease had ended", last_write - end);

        proxy.treat(|_| Treatment::Forward);
        let last = edits.to_string();
        t.wait("ConfigMap", "w", |map| map["data"]["a"] == last);
    }
}

/// Has a leader's first write to this resource arrive only after its successor has written `three`.
fn with_a_late_write(resource: &'static str, check: impl FnOnce(&Test<'_>)) {
    let t = Test::bare();
    let subscriber = "
observe: {events: {up: {reason: Up}}}
emit: {status: {fields: [{path: heard, value: '{{ .events.up.message }}'}]}}";
    t.write("katalog.yaml", &[operator("Widget", COPY), operator("Gadget", subscriber)].join("---\n"));
    let proxy = Proxy::start_as(&t, "$NS-first");
    let mut first = t.launch_until(&proxy.carry(brief("first")), "Leading");
    let _second = t.launch_until(&brief("second"), "Standing by");
    t.cr("Gadget", "g", json!({}));
    edit(&t, "one");

    let (since, held) = (Instant::now(), Arc::new(Mutex::new(false)));
    let holds = held.clone();
    proxy.treat(move |asked| {
        if asked.at < since || asked.method == "GET" || !asked.uri.contains(resource) {
            return Treatment::Forward;
        }
        *holds.lock().unwrap() = true;
        Treatment::Stall
    });
    t.cr("Widget", "w", json!({"a": "two"}));
    until("the write to be under way", || *held.lock().unwrap());
    // Frozen, it cannot withdraw the request.
    first.send("STOP");
    edit(&t, "three");
    shows(&t, "Gadget", "g", "heard", "three");

    let stored = || first.requests().iter().filter(|it| it.resource == resource && it.code < 300).count();
    let before = stored();
    proxy.treat(|_| Treatment::Forward);
    until("the late write to be stored", || stored() > before);
    check(&t);
}

#[test]
fn a_child_that_an_old_leader_writes_late_is_repaired() {
    with_a_late_write("configmaps", |t| {
        t.wait("ConfigMap", "w", |map| map["data"]["a"] == "three");
    });
}

#[test]
fn an_event_that_an_old_leader_writes_late_is_not_the_last_word() {
    with_a_late_write("events", |t| {
        t.cr("Gadget", "later", json!({}));
        t.ready("Gadget", "later");
        for name in ["g", "later"] {
            shows(t, "Gadget", name, "heard", "three");
        }
        stays("the subscriber keeps the truth", || t.exists("Gadget", "g")["status"]["heard"] == "three");
    });
}
