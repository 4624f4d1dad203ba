//! Each pending Event is retried on its own, until it is delivered or set aside and reported.

use std::sync::{Arc, Barrier};

use orkestra_tests::*;

use crate::children::warning;
use crate::signals::*;
use crate::subscribers::*;

/// Refuses the Events whose message has `bad` in it.
fn refusing(message: &str) -> u16 {
    if message.contains("bad") { 400 } else { 200 }
}

#[test]
fn one_refused_event_of_fifty_is_set_aside_reported_and_replayed() {
    let (t, receiver) = (Test::bare(), Receiver::start(|message| if message == "a-15" { 400 } else { 200 }));
    let mut run = subscribe(&t, &receiver.katalog(POSTING));
    let mut all: Vec<_> = (10..60).map(|number| format!("a-{number}")).collect();
    let id = happen(&t, &all).remove(5);
    let refused = all.remove(5);
    assert_eq!(receiver.gets(&all), all);

    let named = t.expand(&format!("{id} (Happened about Database $NS/a): "));
    undelivered(&t, "SetAside", &[&named, "400"]);
    assert!(warning(&t, "g", "GadgetUndelivered").contains(&named));
    assert!(run.says(") is set aside").contains(&id));
    t.ready("Gadget", "g");

    expire(&t, "Happened");
    run.restart();
    run.nudge(&t, "Gadget", "g");
    undelivered(&t, "SetAside", &[&named]);
    assert_eq!(receiver.tried("/").len(), 50);

    receiver.answer(|_| 200);
    order(&t, "replay", "all");
    all.push(refused);
    assert_eq!(receiver.gets(&all), all);
    assert_eq!(receiver.accepted()[49]["id"], id);
    all_clear(&t);
}

#[test]
fn replay_and_dismiss_act_on_the_ids_that_they_name() {
    let (t, receiver) = (Test::bare(), Receiver::start(refusing));
    let mut run = subscribe(&t, &receiver.katalog(POSTING));
    let ids = happen(&t, &["bad-1", "bad-2", "bad-3", "bad-4"]);
    until("four refusals", || run.said(") is set aside").len() == 4);
    // One that is refused again is set aside again.
    order(&t, "replay", &ids[0]);
    receiver.hook.wait("/", 5);
    undelivered(&t, "SetAside", &["4 Events"]);

    receiver.answer(|_| 200);
    order(&t, "replay", "no-such-id");
    order(&t, "dismiss", "bad-2");
    order(&t, "replay", &ids[..3].join(","));
    assert_eq!(receiver.gets(&["bad-1", "bad-3"]), ["bad-1", "bad-3"]);
    until("only the last to be named", || {
        let message = undelivered(&t, "SetAside", &ids[3..]);
        !ids[..3].iter().any(|id| message.contains(id))
    });
    order(&t, "dismiss", "all");
    all_clear(&t);
    order(&t, "replay", "all");
    run.assert_quiet(&t, "Gadget", "g");
    receiver.gets(&["bad-1", "bad-3"]);
}

#[test]
fn dismissing_a_pending_event_frees_its_subject() {
    let (t, receiver) = (Test::bare(), Receiver::start(|message| if message == "a-1" { 500 } else { 200 }));
    let _run = subscribe(&t, &receiver.katalog(POSTING));
    let ids = happen(&t, &["a-1", "a-2"]);
    t.failed("Gadget", "g");
    order(&t, "dismiss", &ids[0]);
    receiver.gets(&["a-2"]);
    all_clear(&t);
}

#[test]
fn only_a_status_that_refuses_the_event_sets_it_aside_whatever_the_reply_says() {
    let (refusals, others) = ([400, 410, 413, 414, 415, 422, 431], [401, 403, 404, 408, 429, 500]);
    let hook = Webhook::start(|hit| match hit.earlier {
        0 => Answer::new(hit.path[1..4].parse().unwrap(), "<html>\r\n\0語\r\n".repeat(30_000)),
        _ => Answer::ok(""),
    });
    let t = Test::bare();
    let posting = POSTING.replace("$URL", &format!("{}/{{{{ .event.message }}}}", hook.url));
    let run = subscribe(&t, &operator("Gadget", &posting));
    let ids = happen(&t, &refusals.map(|status| status.to_string()));
    for status in others {
        happen(&t, &[status.to_string()]);
        hook.wait(&format!("/{status}"), 2);
    }
    t.ready("Gadget", "g");
    undelivered(&t, "SetAside", &[&ids[6]]);
    let lines = run.said(") is set aside");
    assert!(lines.len() == 7 && ids.iter().all(|id| lines.concat().contains(id)), "{lines:?}");
    assert_eq!(hook.hits("/").len(), refusals.len() + 2 * others.len());
}

#[test]
fn a_failing_event_delays_only_its_own_subject() {
    let (t, receiver) = (Test::bare(), Receiver::start(|message| if message == "a-1" { 500 } else { 200 }));
    let rest = "    configMaps: [{name: child, data: {a: '{{ .spec.a }}'}}]
emit:
  status: {fields: [{path: left, value: '{{ range .events.seen.pending }}{{ if .error }}{{ .message }}{{ end }}{{ end }}'}]}";
    let _run = subscribe(&t, &receiver.katalog(&format!("{POSTING}{rest}")));
    happen(&t, &["a-1", "a-2", "b-1", "a-3", "b-2"]);
    assert_eq!(receiver.gets(&["b-1", "b-2"]), ["b-1", "b-2"]);
    // So many failures of one Event look like an endpoint that is down, and must not block a new subject.
    until("several retries", || receiver.tried("/").len() > 7);
    happen(&t, &["c-1"]);
    receiver.gets(&["b-1", "b-2", "c-1"]);

    t.cr("Gadget", "g", json!({"a": "new"}));
    t.wait("ConfigMap", "child", |child| child["data"]["a"] == "new");
    assert!(t.failed("Gadget", "g").contains("the status is 500"));
    shows(&t, "Gadget", "g", "left", "a-1");
    receiver.answer(|_| 200);
    assert_eq!(receiver.gets(&["a-1", "a-2", "a-3", "b-1", "b-2", "c-1"])[3..], ["a-1", "a-2", "a-3"]);
    all_clear(&t);
}

#[test]
fn an_endpoint_that_is_down_is_spared_and_one_success_resumes_every_event() {
    let (t, receiver) = (Test::bare(), Receiver::start(|_| 503));
    // With this backoff, no retry is ever due.
    let _run = subscribe(
        &t,
        &receiver.katalog(&POSTING.replace("initial: 50ms, max: 200ms", "initial: 1h, max: 1h")),
    );
    let mut all: Vec<_> = (0..20).map(|number| format!("s{number}")).collect();
    happen(&t, &all);
    receiver.hook.wait("/", 4);
    let tried = receiver.tried("/");
    assert!(tried.len() < 20 && tried == all[..tried.len()], "{tried:?}");

    receiver.answer(|_| 200);
    all.push("new".into());
    happen(&t, &["new"]);
    receiver.gets(&all);
    all_clear(&t);
}

#[test]
fn retry_after_spares_the_endpoint_from_new_events_too() {
    let (t, hook) = (Test::bare(), Webhook::start(|_| Answer::new(429, "").header("retry-after", "3600")));
    let run = subscribe(&t, &operator("Gadget", &POSTING.replace("$URL", &hook.url)));
    happen(&t, &["a-1"]);
    assert!(t.failed("Gadget", "g").contains("429"));
    await_copies(&t, &happen(&t, &["b-1", "c-1"]));
    run.nudge(&t, "Gadget", "g");
    stays("there is one call", || hook.hits("/").len() == 1);
}

#[test]
fn a_call_that_hangs_is_given_up_and_the_other_subjects_go_on() {
    let never = Arc::new(Barrier::new(usize::MAX));
    let hook = Webhook::start(move |hit| Answer::ok(hit.earlier == 0 && never.wait().is_leader()));
    let t = Test::bare();
    let posting = format!("{POSTING}        timeout: 1s").replace("$URL", &hook.url);
    let _run = subscribe(&t, &operator("Gadget", &posting));
    happen(&t, &["a-1", "b-1"]);
    let sent = hook.wait("/", 3).iter().map(|hit| hit.json()[0]["message"].to_string()).collect();
    assert_eq!(sorted(sent).concat(), r#""a-1""a-1""b-1""#);
    all_clear(&t);
}

#[test]
fn a_retry_repeats_only_the_call_that_failed() {
    let hook = Webhook::start(|hit| match (&*hit.path, hit.earlier) {
        ("/optional", _) | ("/flaky", ..3) => Answer::new(500, ""),
        _ => Answer::ok(""),
    });
    let call = |name: &str, more: &str| {
        let each = "forEach: {field: .events.seen.pending, as: event}";
        format!("      - {{name: {name}, url: '$URL/{name}', {each}, {more}}}\n")
    };
    let more = [
        call("optional", "continueOnError: true"),
        call("unwanted", "when: [{field: .event.message, equals: other}]"),
        call("flaky", ""),
    ];
    let t = Test::bare();
    let posting = format!("{POSTING}{}", more.concat()).replace("$URL", &hook.url);
    let mut run = subscribe(&t, &operator("Gadget", &posting));
    happen(&t, &["a-1"]);
    hook.wait("/flaky", 4);
    all_clear(&t);
    run.assert_quiet(&t, "Gadget", "g");
    assert_eq!(["/g/", "/optional", "/unwanted", "/flaky"].map(|path| hook.hits(path).len()), [1, 1, 0, 4]);
}

#[test]
fn the_end_of_retention_sets_an_event_aside_and_its_subject_goes_on() {
    let (t, receiver) = (Test::bare(), Receiver::start(|message| if message == "a-1" { 503 } else { 200 }));
    let _run = subscribe(&t, &receiver.katalog(&POSTING.replace("Happened", "Happened, retention: 2s")));
    undelivered(&t, "SetAside", &happen(&t, &["a-1"]));
    t.ready("Gadget", "g");
    happen(&t, &["a-2"]);
    receiver.gets(&["a-2"]);
    // A replay starts the retention anew.
    receiver.answer(|_| 200);
    order(&t, "replay", "all");
    receiver.gets(&["a-1", "a-2"]);
    all_clear(&t);
}

#[test]
fn a_writers_clock_decides_nothing_and_identical_events_are_each_delivered() {
    let (t, receiver) = (Test::bare(), Receiver::start(|_| 200));
    let _run = subscribe(&t, &receiver.katalog(POSTING));
    happen_at(&t, "a-future", "2099-01-01T00:00:00.000000Z");
    happen_at(&t, "a-past", "2001-01-01T00:00:00.000000Z");
    std::thread::scope(|threads| {
        for name in ["one", "two", "three"] {
            threads.spawn(|| post(&t, name, json!({"note": "same"})));
        }
    });
    assert_eq!(receiver.gets(&["a-future", "a-past", "same", "same", "same"])[..2], ["a-future", "a-past"]);
    all_clear(&t);
}

#[test]
fn every_cr_gets_a_backlog_once_and_in_order() {
    let (t, receiver) = (Test::bare(), Receiver::start(|_| 503));
    let _run = t.run(&receiver.katalog(POSTING));
    let crs = ["g1", "g2", "g3"];
    crs.iter().for_each(|name| drop((t.cr("Gadget", name, json!({})), t.ready("Gadget", name))));
    // More than one reconcile lists.
    let all: Vec<_> = (100..220).map(|number| format!("s{}-{number}", number % 4)).collect();
    happen(&t, &all);
    receiver.answer(|_| 200);
    receiver.gets(&[&all[..]; 3].concat());
    for name in crs {
        let tried = receiver.tried(&format!("/{name}/"));
        for subject in ["s0", "s1", "s2", "s3"] {
            let of_subject =
                |all: &[String]| all.iter().filter(|one| one.starts_with(subject)).cloned().collect();
            let (mut tried, expected): (Vec<_>, Vec<_>) = (of_subject(&tried), of_subject(&all));
            tried.dedup();
            assert_eq!(tried, expected, "{name}");
        }
    }
}

#[test]
fn a_status_field_handles_an_event_with_a_successful_reconcile() {
    let t = Test::bare();
    let listing = "
observe: {events: {seen: {reason: Happened}}}
emit:
  status:
    fields:
      - path: listed
        value: '{{ range .events.seen.pending }}{{ .message }};{{ end }}'
        when: [{field: '{{ len .events.seen.pending }}', min: 1}]";
    let _run = t.run(&fragile(listing));
    set_tier(&t, "Widget", "w", BAD);
    t.failed("Widget", "w");
    for (name, listed) in [("a-1", "a-1;"), ("b-1", "a-1;b-1;")] {
        happen(&t, &[name]);
        shows(&t, "Widget", "w", "listed", listed);
    }
    set_tier(&t, "Widget", "w", GOOD);
    t.ready("Widget", "w");
    happen(&t, &["a-2"]);
    shows(&t, "Widget", "w", "listed", "a-2;");
}

/// The reconciler answers as the receiver does.
fn reconciler_outlasts_an_outage_and_a_poisonous_event(launch: &Launch, reconcile: &str) {
    let (t, receiver) = (Test::bare(), Receiver::start(|_| 200));
    let backoff = "queue: {retryBackoff: {initial: 50ms, max: 200ms}}";
    let operator_box = format!(
        "observe: {{events: {{seen: {{reason: Happened}}}}}}\nreconcile: {{default: false, {backoff}, {reconcile}}}"
    );
    t.write("katalog.yaml", &receiver.katalog(&operator_box));
    let mut run = t.launch(launch);
    t.cr("Gadget", "g", json!({"forwardTo": receiver.hook.url}));
    t.ready("Gadget", "g");

    receiver.answer(|_| 503);
    let ids = happen(&t, &["a-1", "b-bad", "b-2", "c-1"]);
    await_copies(&t, &ids);
    expire(&t, "Happened");
    // A reconciler that refuses everything is broken, which is not the fault of any Event.
    receiver.answer(|_| 400);
    run.restart();
    (0..4).for_each(|_| run.nudge(&t, "Gadget", "g"));
    assert_eq!(condition(&t.exists("Gadget", "g"), "Undelivered"), &Value::Null);

    receiver.answer(refusing);
    // Only an edit or a restart ends a terminal failure.
    t.patch("Gadget", "g", json!({"spec": {"mended": true}}));
    receiver.gets(&["a-1", "b-2", "c-1"]);
    undelivered(&t, "SetAside", &[&ids[1]]);
    t.ready("Gadget", "g");
    receiver.answer(|_| 200);
    order(&t, "replay", &ids[1]);
    receiver.gets(&["a-1", "b-2", "c-1", "b-bad"]);
    all_clear(&t);
}

#[test]
fn a_typed_reconciler_outlasts_an_outage_and_a_poisonous_event() {
    reconciler_outlasts_an_outage_and_a_poisonous_event(&Launch::typed("gadget"), "");
}

#[test]
fn a_remote_reconciler_outlasts_an_outage_and_a_poisonous_event() {
    reconciler_outlasts_an_outage_and_a_poisonous_event(&Launch::default(), "remote: {endpoint: '$URL/'}");
}
