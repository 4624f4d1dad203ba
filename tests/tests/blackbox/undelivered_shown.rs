//! Events that are pending, set aside or missed, as `/katalog`, the metrics and the page show them.

use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};

use orkestra_tests::*;

const MARKUP: &str = "<img src=x onerror=alert(1)>";
const GADGET: &[&str] = &[r#"operator="gadget""#];
const NOTIFIER: &str = r#"
observe: {events: {failed: {reason: Failed}}}
reconcile:
  queue: {retryBackoff: {initial: 100ms, max: 500ms}}
  onReconcile:
    external:
      - {name: post, forEach: {field: .events.failed.pending, as: event}, method: POST, url: "URL/{{ .event.id }}"}"#;

/// The Gadget `a` calls a webhook for each Event, and the webhook answers with `status`.
struct Notifier<'a> {
    run: Running<'a>,
    status: Arc<AtomicU16>,
    _hook: Webhook,
}

fn notifier<'a>(t: &Test<'a>, status: u16) -> Notifier<'a> {
    let status = Arc::new(AtomicU16::new(status));
    let answer = status.clone();
    let hook = Webhook::start(move |_| Answer::new(answer.load(Ordering::SeqCst), ""));
    let gadget = operator("Gadget", &NOTIFIER.replace("URL", &hook.url));
    let run = t.run(&[gadget, operator("Widget", "reconcile: {workers: 1}")].join("---\n"));
    t.cr("Gadget", "a", json!({}));
    t.ready("Gadget", "a");
    Notifier { run, status, _hook: hook }
}

/// Records an Event about the Widget of this name, and returns its id.
fn record(t: &Test<'_>, number: usize, subject: &str) -> String {
    let event = json!({
        "apiVersion": "v1", "kind": "Event", "metadata": {"name": format!("e{number}")},
        "reason": "Failed", "type": "Warning", "count": 1,
        "involvedObject": {"kind": "Widget", "name": subject, "namespace": t.namespace},
    });
    t.put(&event).unwrap()["metadata"]["uid"].as_str().unwrap().to_owned()
}

fn backlog(t: &Test<'_>, run: &Running<'_>) -> Value {
    run.get(&t.expand("/katalog/gadget/cr/$NS/a")).json()["backlog"].take()
}

/// Does what a command of the page would do.
#[track_caller]
fn follow(t: &Test<'_>, command: &str) {
    let start = t.expand("kubectl annotate gadgets.test.orkestra.dev/a -n $NS --overwrite ");
    let annotation = command.strip_prefix(&start).and_then(|rest| rest.split_once('='));
    let (key, value) = annotation.unwrap_or_else(|| panic!("not a command for the CR: {command}"));
    t.patch("Gadget", "a", json!({"metadata": {"annotations": {key: value}}}));
}

#[test]
fn the_routes_and_the_gauges_follow_events_from_pending_to_set_aside_to_replayed() {
    let t = Test::bare();
    let Notifier { mut run, status, _hook } = notifier(&t, 503);
    assert_eq!(run.get("/katalog/widget").json().get("backlog"), Some(&Value::Null));
    run.measures("orkestra_events_pending", &[r#"operator="widget""#], |events| events == 0.0);

    let ids = [record(&t, 0, "one"), record(&t, 1, "two")];
    run.measures("orkestra_events_pending", GADGET, |events| events == 2.0);
    run.measures("orkestra_events_oldest_pending_seconds", GADGET, |age| age >= 1.0);
    let pending = backlog(&t, &run);
    assert_eq!([&pending["pending"], &pending["setAside"]], [&json!(2), &json!([])]);
    assert!(pending["oldestPendingSeconds"].as_u64() >= Some(1), "{pending}");

    status.store(400, Ordering::SeqCst);
    run.measures("orkestra_events_set_aside", GADGET, |events| events == 2.0);
    let totals = json!({
        "pending": 0, "oldestPendingSeconds": 0, "setAsideCount": 2, "gapCrCount": 0, "undeliveredCrCount": 1,
        "undeliveredCrs": [{"cr": t.expand("$NS/a"), "setAsideCount": 2, "hasGap": false}],
    });
    assert_eq!(run.get("/katalog/gadget").json()["backlog"], totals);

    run.restart();
    run.measures("orkestra_events_set_aside", GADGET, |events| events == 2.0);
    let refused = backlog(&t, &run);
    for (id, subject) in ids.iter().zip(["one", "two"]) {
        let event = refused["setAside"].as_array().unwrap().iter().find(|event| event["id"] == *id).unwrap();
        assert_eq!(event["subscription"], "failed");
        assert_eq!(event["summary"], t.expand(&format!("Failed about Widget $NS/{subject}")));
        assert!(event["error"].as_str().unwrap().contains("400"), "{event}");
    }

    status.store(200, Ordering::SeqCst);
    follow(&t, refused["replayCommand"].as_str().unwrap());
    run.measures("orkestra_events_set_aside", GADGET, |events| events == 0.0);
    run.measures("orkestra_events_pending", GADGET, |events| events == 0.0);
    assert_eq!(run.get("/katalog/gadget").json()["backlog"]["undeliveredCrs"], json!([]));
}

#[test]
fn the_page_lists_every_event_that_is_set_aside_as_text_with_the_commands() {
    let t = Test::bare();
    let Notifier { run, _hook, .. } = notifier(&t, 400);
    let browser = Browser::open(&run.url());
    browser.shows("h1", "Operators");
    assert_eq!(browser.text(".undelivered"), "");

    let ids: Vec<_> = (0..12).map(|number| record(&t, number, &format!("{number}{MARKUP}"))).collect();
    let notice = browser.shows(".undelivered", "12 Events are set aside");
    assert!(notice.contains("Events were not delivered to gadget"), "{notice}");
    browser.shows(".card[data-key=gadget] .badge", "undelivered");
    browser.click(".undelivered h2 a");
    browser.shows(".figures", "Pending Events 0 12 set aside");
    browser.click(".undelivered li a");

    let panel = "[aria-label=Delivery]";
    browser.shows(panel, "0 pending. 12 set aside.");
    browser.click(&format!("{panel} summary"));
    ids.iter().for_each(|id| drop(browser.shows(panel, id)));
    browser.shows(panel, &t.expand(&format!("Failed about Widget $NS/11{MARKUP} as failed")));
    browser.shows(&format!("{panel} .message"), "400");
    assert_eq!(browser.eval("document.querySelectorAll('main img').length"), 0);
    browser.shows(&format!("{panel} .foot code"), "orkestra.orkspace.io/replay=all");
    browser.resize(360, 700);
    browser.assert_fits();

    follow(&t, &browser.text(&format!("{panel} .foot:last-of-type code")));
    assert!(!browser.shows(panel, "0 pending. 0 set aside.").contains("kubectl"));
    assert_eq!(browser.errors(), [""; 0]);
}

#[test]
fn a_gap_is_shown_until_it_is_dismissed() {
    let t = Test::bare();
    let Notifier { mut run, _hook, .. } = notifier(&t, 400);
    record(&t, 0, "one");
    run.measures("orkestra_events_set_aside", GADGET, |events| events == 1.0);
    until("a copy of the Event", || !t.list("ControllerRevision").is_empty());
    run.stop();
    t.delete("v1/Event", "e0");
    for copy in t.list("ControllerRevision") {
        t.delete("ControllerRevision", copy["metadata"]["name"].as_str().unwrap());
    }
    run.restart();

    run.measures("orkestra_events_gap_resources", GADGET, |crs| crs == 1.0);
    let browser = Browser::open(&run.url());
    browser.shows(".undelivered", "1 CR may have missed Events");
    browser.click(".undelivered li a");
    browser.shows("[aria-label=Delivery]", "Events may have been missed");
    follow(&t, backlog(&t, &run)["dismissCommand"].as_str().unwrap());
    run.measures("orkestra_events_gap_resources", GADGET, |crs| crs == 0.0);
}
