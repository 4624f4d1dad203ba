//! A position that one process has stored hides no Event from the next, which may have seen other things.

use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use orkestra_core::well_known::short_hash;
use orkestra_tests::*;

use crate::signals::{handles, post};
use crate::subscribers::*;

/// A position stays ten seconds behind the newest Event, so only a later one can move it past those that exist.
fn outlast_the_slack() {
    let end = Timestamp::now() + SignedDuration::from_secs(12);
    until("the slack to pass", || Timestamp::now() > end);
}

#[test]
fn an_occurrence_that_was_recorded_again_stays_pending_for_a_process_that_finds_only_its_copy() {
    let (t, receiver) = (Test::bare(), Receiver::start(|_| 503));
    let proxy = Proxy::start(&t);
    t.write("katalog.yaml", &receiver.katalog(POSTING));
    let mut run = t.launch(&proxy.launch());
    t.cr("Gadget", "g", json!({}));
    t.ready("Gadget", "g");

    let own = "0123456789abcdef";
    let id = format!("{own}{:.8}", short_hash(&t.expand(&format!("$NS/{own}"))));
    let annotations = json!({"orkestra.orkspace.io/id": id, "orkestra.orkspace.io/first-time": ago(0)});
    let record = |name| post(&t, name, json!({"metadata": {"annotations": annotations}, "note": "twice"}));
    happen(&t, &["oldest"]);
    record("first");
    let others = ["a-1", "b-1", "c-1"];
    await_copies(&t, &happen(&t, &others));
    run.stop();
    t.delete(EVENT, "first");
    outlast_the_slack();
    record("again");

    // This process sees the new Event before the copy.
    receiver.answer(|message| if message.ends_with("-1") { 200 } else { 503 });
    proxy.treat(|asked| match asked.uri.contains("controllerrevisions") {
        true => Treatment::Delay(Duration::from_secs(1)),
        false => Treatment::Forward,
    });
    run.restart();
    others.iter().for_each(|name| handles(&t, "Gadget", "g", &t.exists(EVENT, name)));
    run.stop();

    t.delete(EVENT, "again");
    receiver.answer(|_| 200);
    run.restart();
    receiver.gets(&["a-1", "b-1", "c-1", "oldest", "twice"]);
}

#[test]
fn an_event_that_a_lagging_watch_has_not_shown_is_pending_for_the_next_process() {
    let (t, receiver) = (Test::bare(), Receiver::start(|_| 200));
    let (proxy, far) = (Proxy::start(&t), t.expand("$NS-far"));
    t.apply("{apiVersion: v1, kind: Namespace, metadata: {name: $NS-far}}");
    t.write("katalog.yaml", &receiver.katalog(&POSTING.replace("Happened", "Happened, namespace: '*'")));
    let mut run = t.launch(&proxy.carry(Launch::with(&["--namespace", "$NS", "--namespace", &far])));
    t.cr("Gadget", "g", json!({}));
    t.ready("Gadget", "g");

    let (events, stalled) = (format!("{far}/events"), Instant::now());
    proxy.treat(move |asked| match asked.uri.contains(&events) && asked.at < stalled {
        true => Treatment::Stall,
        false => Treatment::Forward,
    });
    post(&t, "unseen", json!({"metadata": {"namespace": far}, "regarding": {"namespace": far}}));
    happen(&t, &["a-1"]);
    outlast_the_slack();
    handles(&t, "Gadget", "g", &post(&t, "a-2", json!({})));
    run.signal("KILL");
    run.restart();
    receiver.gets(&["a-1", "a-2", "unseen"]);
}
