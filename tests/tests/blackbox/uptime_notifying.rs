//! `examples/uptime/notifying.yaml`: alone, and beside probing.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering;
use std::time::Duration;

use orkestra_tests::*;

use crate::chart::example;
use crate::signals::handles;
use crate::uptime_probing::{CHECK, endpoint};

pub const NOTIFIER: &str = "uptime.orkestra.dev/v1alpha1/Notifier";

fn read(file: &str) -> String {
    std::fs::read_to_string(example(&format!("uptime/{file}"))).unwrap()
}

/// Runs it from a folder that has nothing of the other parts, with only the rules that it asks for.
fn start_alone<'a>(t: &Test<'a>, inputs: &[&str]) -> Running<'a> {
    for file in ["notifying.yaml", "samples/notifier.yaml"] {
        t.write(file, &read(file));
    }
    t.plane.install(&generated_crd("uptime/notifying.yaml"));
    t.apply(&read("samples/notifier.yaml"));
    let arguments = [&["notifying.yaml", "--namespace", "$NS"], inputs].concat();
    let run = t.launch(&Account::generated(t, &arguments).launch(&arguments));
    run.started();
    run
}

/// Writes an Event about a Check that does not exist.
fn record(t: &Test<'_>, name: &str, reason: &str) -> Value {
    let event = json!({
        "apiVersion": "v1", "kind": "Event", "metadata": {"name": name},
        "reason": reason, "message": "a \"quoted\"\nline", "lastTimestamp": "2030-01-07T12:00:00Z",
        "involvedObject": {"kind": "Check", "name": name, "namespace": t.namespace},
    });
    t.put(&event).unwrap()
}

fn await_delivery(t: &Test<'_>, event: &Value) {
    handles(t, NOTIFIER, "webhook", event);
}

fn checks(hits: &[Hit]) -> Vec<Value> {
    hits.iter().map(|hit| hit.json()["check"].take()).collect()
}

#[test]
fn the_url_and_token_come_from_a_secret_and_show_nowhere() {
    let t = Test::bare();
    let hook = Webhook::start(|hit| Answer::new(if hit.earlier == 0 { 500 } else { 200 }, &hit.path));
    let run = start_alone(&t, &[]);
    assert!(t.failed(NOTIFIER, "webhook").contains(&t.expand("the Secret $NS/uptime-webhook")));
    record(&t, "other", "CheckReconcileError");
    let event = record(&t, "shop", "CheckDown");

    let data = json!({"url": format!("{}/hunter2\n", hook.url), "token": "sesame"});
    t.put(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "uptime-webhook"}, "stringData": data}))
        .unwrap();
    await_delivery(&t, &event);
    let hits = hook.hits("/hunter2");
    assert_eq!(checks(&hits), ["shop", "shop"]);
    let post = json!({
        "id": event["metadata"]["uid"], "cluster": "production", "reason": "CheckDown", "namespace": t.namespace,
        "check": "shop", "time": "2030-01-07T12:00:00Z", "text": event["message"],
    });
    assert_eq!(hits[1].json(), post);
    assert_eq!([hits[1].header("authorization"), &hits[1].method], ["Bearer sesame", "POST"]);
    assert!(hits.iter().all(|hit| hit.header("idempotency-key") == post["id"]));

    let shown = format!("{}{}{}", run.log(), t.exists(NOTIFIER, "webhook"), json!(t.events("webhook")));
    assert!(shown.contains("the status is 500") && !shown.contains("hunter2") && !shown.contains("sesame"));
    assert_eq!(run.forbidden(), [""; 0]);
    assert!(run.requests().iter().all(|request| request.resource != "checks"));
}

#[test]
fn a_webhook_that_is_down_or_limits_the_rate_loses_nothing() {
    let t = Test::bare();
    // Bound, so that nothing else can listen there.
    let deaf = tokio::net::TcpSocket::new_v4().unwrap();
    deaf.bind((std::net::Ipv4Addr::LOCALHOST, 0).into()).unwrap();
    let address = deaf.local_addr().unwrap();
    let mut run = start_alone(&t, &["--set", &format!("webhookUrl=http://{address}/hook")]);
    t.ready(NOTIFIER, "webhook");
    record(&t, "a", "CheckDown");
    record(&t, "b", "CheckUp");
    assert!(t.failed(NOTIFIER, "webhook").contains("refused"));
    run.signal("KILL");

    drop(deaf);
    let hook = Webhook::on_port(address.port(), |hit| match hit.earlier {
        1 => Answer::new(429, "").header("retry-after", "3"),
        _ => Answer::ok(""),
    });
    run.restart();
    hook.wait("/", 2);
    // Neither a retry nor the reconcile for a new Event may cut the pause short.
    record(&t, "c", "CheckDown");
    let hits = hook.wait("/", 4);
    assert_eq!(checks(&hits), ["a", "b", "b", "c"]);
    assert!(hits[2].at - hits[1].at >= Duration::from_secs(3));
    assert_eq!(hits[0].header("authorization"), "");
}

#[test]
fn a_url_without_a_scheme_shows_before_the_first_outage() {
    let t = Test::bare();
    let data = json!({"url": "127.0.0.1/hunter2"});
    t.put(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "uptime-webhook"}, "stringData": data}))
        .unwrap();
    let _run = start_alone(&t, &[]);
    let error = t.failed(NOTIFIER, "webhook");
    assert!(
        error.contains("starts with http://") && !error.contains("hunter2") && !error.contains("{{"),
        "{error}"
    );
}

#[test]
fn a_post_that_always_fails_is_named_blocks_no_other_check_and_can_be_dismissed() {
    let t = Test::bare();
    let hook = Webhook::start(|hit| Answer::new(if hit.json()["check"] == "poison" { 500 } else { 200 }, ""));
    let _run = start_alone(&t, &["--set", &format!("webhookUrl={}", hook.url)]);
    t.ready(NOTIFIER, "webhook");
    record(&t, "other", "CheckReconcileError");
    let [.., last] = ["a", "poison", "b"].map(|name| record(&t, name, "CheckDown"));
    t.wait(NOTIFIER, "webhook", |notifier| notifier["status"]["stuckAt"] == t.expand("$NS/poison"));

    await_delivery(&t, &last);
    let dismissal = json!({"orkestra.orkspace.io/dismiss": t.expand("$NS/poison")});
    t.patch(NOTIFIER, "webhook", json!({"metadata": {"annotations": dismissal}}));
    t.wait(NOTIFIER, "webhook", |notifier| notifier["status"]["stuckAt"] == "");
    let mut posted = checks(&hook.hits("/"));
    posted.retain(|check| check != "poison");
    assert_eq!(posted, ["a", "b"]);
}

#[test]
fn fifty_checks_that_fail_together_give_fifty_posts() {
    let (t, (server, answer), hook) = (Test::bare(), endpoint(200), Webhook::start(|_| Answer::ok("")));
    for file in ["uptime/probing.yaml", "uptime/notifying.yaml"] {
        t.plane.install(&generated_crd(file));
    }
    t.apply(&read("samples/notifier.yaml"));
    for number in 0..50 {
        t.cr(CHECK, &format!("c{number}"), json!({"url": server.url, "interval": "2s"}));
    }
    let [probing, notifying] = ["uptime/probing.yaml", "uptime/notifying.yaml"].map(example);
    let url = format!("webhookUrl={}", hook.url);
    let _run = t.launch(&Launch::with(&[&probing, &notifying, "--namespace", "$NS", "--set", &url]));
    let all = |holds: fn(&Value) -> bool| t.list(CHECK).iter().all(|check| holds(&check["status"]));
    until("all to be up", || all(|status| status["state"] == "Up"));

    answer.store(503, Ordering::SeqCst);
    until("another probe of each", || all(|status| status["emittedEvents"]["CheckDown"].is_string()));
    answer.store(200, Ordering::SeqCst);
    hook.wait("/", 100);
    stays("there are no more", || hook.hits("/").len() == 100);

    let hits = hook.hits("/");
    assert_eq!(hits.iter().map(|hit| hit.header("idempotency-key")).collect::<BTreeSet<_>>().len(), 100);
    for (posts, reason) in hits.chunks(50).zip(["CheckDown", "CheckUp"]) {
        assert!(posts.iter().all(|hit| hit.json()["reason"] == reason));
        assert_eq!(checks(posts).iter().map(Value::to_string).collect::<BTreeSet<_>>().len(), 50);
    }
}
