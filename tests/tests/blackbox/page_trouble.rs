//! The page when things go wrong, in a real browser at the width of a phone.

use orkestra_tests::*;

use crate::page::{FAILS_ON_DEMAND, panel};
use crate::serving_access::bearer;

fn phone(url: &str) -> Browser {
    let browser = Browser::open(url);
    browser.resize(360, 640);
    browser
}

#[test]
fn without_the_api_server_there_is_one_notice_and_a_stale_mark() {
    let t = Test::bare();
    let proxy = Proxy::start(&t);
    t.write("katalog.yaml", &["Widget", "Gadget"].map(|kind| operator(kind, FAILS_ON_DEMAND)).join("---\n"));
    let run = t.launch(&proxy.launch());
    run.started();
    t.cr("Widget", "a", json!({"size": 1}));
    t.ready("Widget", "a");
    let browser = phone(&t.expand(&format!("{}/#/widget/$NS/a", run.url())));
    browser.shows("#process", "live");

    proxy.treat(|asked| if asked.is_watch() { Treatment::Forward } else { Treatment::Cut });
    t.cr("Widget", "a", json!({"size": 2}));
    browser.shows(".title", "failing");
    assert!(!browser.text("main").contains("refused it"), "{}", browser.text("main"));

    // A connection that goes silent breaks no watch.
    for outage in [Treatment::Cut, Treatment::Stall] {
        proxy.treat(move |_| outage);
        browser.shows("#notices", "cannot reach the API server");
        browser.shows("#process", "stale");
        assert_eq!(browser.eval("document.querySelectorAll('#notices .notice').length"), 1);
        assert_eq!(browser.eval("document.getElementById('view').className"), "stale");
        browser.assert_fits();
        proxy.treat(|_| Treatment::Forward);
        browser.shows("#process", "live");
    }

    proxy.treat(|asked| if asked.is_watch() { Treatment::Cut } else { Treatment::Forward });
    browser.shows("#process", "behind");
    browser.shows("#notices", "cannot watch");
    assert_eq!(browser.eval("document.querySelectorAll('#notices .notice').length"), 1);
}

#[test]
fn a_reader_with_a_token_stays_signed_in_through_an_outage() {
    let t = Test::bare();
    let proxy = Proxy::start(&t);
    t.write("katalog.yaml", &operator("Widget", "{}"));
    let run = t.launch(&proxy.carry(Launch::with(&["--namespace=$NS", "--listen=:0"])));
    run.started();
    let reader = bearer(&t, "reader", "['/katalog/*']");
    until("the right to apply", || run.get_with("/katalog/raw", &[("authorization", &reader)]).code == 200);
    let browser = phone(&run.url());
    browser.sign_in(&reader);
    browser.shows("#process", "live");

    proxy.treat(|_| Treatment::Cut);
    browser.shows("#notices", "the token cannot be checked; the API server does not answer");
    browser.assert_fits();
    proxy.treat(|_| Treatment::Forward);
    browser.shows("#process", "live");
}

#[test]
fn a_failing_row_has_the_time_of_its_failure() {
    let t = Test::bare();
    let never_ready = "emit: {status: {readyWhen: [{field: spec.done, equals: true}]}}";
    let run = t.run(&operator("Widget", &format!("{FAILS_ON_DEMAND}\n{never_ready}")));
    t.cr("Widget", "a", json!({"size": 1}));
    let waiting = t.reaches("Widget", "a", "ReadyWhenNotMet");
    next_second();
    let before = jiff::Timestamp::now();
    t.cr("Widget", "a", json!({"size": "large"}));
    t.failed("Widget", "a");
    let not_ready = |cr: &Value| condition(cr, "Ready")["lastTransitionTime"].clone();
    assert_eq!(not_ready(&t.exists("Widget", "a")), not_ready(&waiting));

    let browser = phone(&run.url());
    browser.shows(&format!("{} .aside", panel("Failing")), "failed ");
    let shown = || browser.eval("document.querySelector('[aria-label=Failing] time').dateTime");
    let (first, passes) = (shown(), run.passes("a"));
    assert!(first.as_str().unwrap().parse::<jiff::Timestamp>().unwrap() >= before);
    until("a retry", || run.passes("a") > passes);
    assert_eq!(run.get("/katalog/widget/cr").json()["items"][0]["failedAt"], first);
}

#[test]
fn each_of_30_alerts_links_to_the_failure_that_caused_it() {
    let t = Test::bare();
    let pager = r#"
observe: {events: {failure: {reason: SyncFailed}, other: {reason: Unrelated}}}
emit:
  status: {fields: [{path: other, value: "{{ .events.other.message }}"}]}
  events:
    Paged: {type: Warning, reason: Paged, message: "look at {{ .events.failure.regarding.name }}", when: [{field: .events.failure, exists: true}]}"#;
    let run = t.run(&format!("{}---\n{}", operator("Widget", pager), operator("Gadget", "{}")));
    t.cr("Widget", "a", json!({}));
    t.ready("Widget", "a");
    let tell = |name: &str, reason: &str| {
        t.apply(&format!(
            "{{apiVersion: v1, kind: Event, metadata: {{name: {name}}}, type: Warning, reason: {reason}, message: m,
              involvedObject: {{apiVersion: test.orkestra.dev/v1, kind: Gadget, name: {name}, namespace: $NS}}}}"
        ));
    };
    tell("bystander", "Unrelated");
    for number in 0..30 {
        let passes = run.passes("a");
        tell(&format!("db-{number}"), "SyncFailed");
        until("its reconcile", || run.passes("a") > passes);
    }
    // The last ones are merged by the rate limit.
    until("the last alert", || t.events("a").iter().any(|event| event["note"] == "look at db-29"));

    let browser = phone(&t.expand(&format!("{}/#/widget/$NS/a", run.url())));
    let emitted = panel("Events emitted");
    browser.shows(&emitted, "look at db-29");
    let rows = format!("[...document.querySelectorAll(\"{emitted} li\")]");
    let pair = "[row.querySelector('.message').textContent, ...[...row.querySelectorAll('.cause a')].map(a => a.hash)]";
    let pairs = browser.eval(&format!("{rows}.map(row => {pair})"));
    assert!(pairs.as_array().unwrap().len() > 15, "{pairs}");
    for pair in pairs.as_array().unwrap() {
        let name = pair[0].as_str().unwrap().trim_start_matches("look at ");
        assert_eq!(*pair, json!([pair[0], t.expand(&format!("#/gadget/$NS/{name}"))]));
    }
    browser.shows(&format!("{} summary", panel("Events observed")), "21 older");
    browser.click(&format!("{emitted} summary"));
    browser.assert_fits();
    browser.click(&format!("{emitted} details li:last-child .cause a"));
    browser.shows("h1", "/db-");
}
