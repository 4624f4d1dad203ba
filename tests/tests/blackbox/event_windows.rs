//! `.events.<name>.recent`: the occurrences within a subscription's `window`.

use orkestra_core::well_known::short_hash;
use orkestra_tests::*;

use crate::signals::{column, post, shows};
use crate::subscribers::*;

fn listing(window: &str) -> String {
    let operator_box = "
observe: {events: {seen: {reason: Happened, window: WINDOW}}}
emit: {status: {fields: [{path: recent, value: '[{{ range .events.seen.recent }}{{ .message }};{{ end }}]'}]}}";
    operator("Gadget", &operator_box.replace("WINDOW", window))
}

/// Records an Event as a producer does for an occurrence that began this many seconds ago. Returns its id.
fn occurred(t: &Test<'_>, name: &str, age: i64) -> String {
    // The last digits of an id tie it to its namespace.
    let own = format!("{age:016x}");
    let id = format!("{own}{:.8}", short_hash(&format!("{}/{own}", t.namespace)));
    let annotations = json!({"orkestra.orkspace.io/id": id, "orkestra.orkspace.io/first-time": ago(age)});
    post(t, name, json!({"metadata": {"annotations": annotations}, "note": name.split('-').next()}));
    id
}

#[test]
fn a_window_lists_each_occurrence_once_across_repeats_expiry_and_a_kill() {
    let t = Test::bare();
    let mut run = subscribe(&t, &listing("10m"));
    let ids = [("b", 60), ("old", 700), ("a", 120)].map(|(name, age)| occurred(&t, name, age));
    for name in ["old", "a"] {
        t.patch(EVENT, name, json!({"series": {"count": 2, "lastObservedTime": ago(0)}}));
    }
    // A second Event for the occurrence `a`.
    occurred(&t, "a-again", 120);
    happen(&t, &["c"]);
    shows(&t, "Gadget", "g", "recent", "[a;b;c;]");
    await_copies(&t, &ids[2..]);

    run.signal("KILL");
    expire(&t, "Happened");
    run.restart();
    happen(&t, &["d"]);
    shows(&t, "Gadget", "g", "recent", "[a;b;c;d;]");
    run.assert_quiet(&t, "Gadget", "g");
}

#[test]
fn a_cr_is_woken_as_an_expired_event_leaves_the_window_after_a_restart() {
    let t = Test::bare();
    let mut run = subscribe(&t, &listing("10m"));
    let ids = [("leaves", 594), ("stays", 0)].map(|(name, age)| occurred(&t, name, age));
    shows(&t, "Gadget", "g", "recent", "[leaves;stays;]");
    await_copies(&t, &ids);
    expire(&t, "Happened");
    run.restart();
    shows(&t, "Gadget", "g", "recent", "[stays;]");
}

#[test]
fn the_repeats_of_someone_elses_event_are_one_occurrence() {
    let t = Test::bare();
    let reacting = "
observe: {events: {seen: {reason: Happened}}}
emit:
  status: {fields: [{path: count, value: '{{ .events.seen.count }}', type: int}]}
  events: {Noticed: {type: Normal, reason: Noticed, message: seen, occurredAt: '{{ .events.seen.time }}'}}";
    let run = subscribe(&t, &operator("Gadget", reacting));
    let first = ago(60);
    post(&t, "lasting", json!({"eventTime": first}));
    for count in [2, 3] {
        t.patch(EVENT, "lasting", json!({"series": {"count": count, "lastObservedTime": ago(0)}}));
        shows(&t, "Gadget", "g", "count", count);
    }
    run.nudge(&t, "Gadget", "g");
    assert_eq!(column(&t.told("g", &["Noticed"]), "eventTime"), [first]);
}
