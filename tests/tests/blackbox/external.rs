//! `external` calls: what is sent, what comes back, and when they are made again.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use orkestra_tests::*;

/// An operator with one call, `c`, to the CR's path on the server. Its result is `status.c`.
fn one_call(hook: &Webhook, settings: &str) -> String {
    let operator_box = r#"
reconcile:
  workers: 1
  queue: {retryBackoff: 1h}
  onReconcile:
    external: [{name: c, url: "$URL/{{ .metadata.name }}", $SETTINGS}]
    configMaps: [{name: "{{ .metadata.name }}", data: {a: b}}]
emit: {status: {fields: [{path: c, value: "{{ .external.c }}", type: auto}]}}"#;
    operator("Widget", &operator_box.replace("$URL", &hook.url).replace("$SETTINGS", settings))
}

#[test]
fn calls_run_in_order_and_each_sees_the_results_before_it() {
    let reply =
        json!({"id": 9_007_199_254_740_993_u64, "status": "x", "error": "x", "called": "x", "json": "x"});
    let (t, body) = (Test::bare(), reply.to_string());
    let hook =
        Webhook::start(
            move |hit| if hit.path == "/first" { Answer::ok(&body) } else { Answer::new(201, "made") },
        );
    let operator_box = r#"
reconcile:
  onCreate:
    external:
      - {name: last, url: "$URL/last", method: put, body: "id={{ .external.first.id }}", headers: {Content-Type: text/plain}}
  onReconcile:
    external:
      - {name: first, url: "$URL/first"}
      - {name: skipped, url: "$URL/skipped", when: [{field: spec.never}]}
      - name: each
        url: "$URL/each/{{ .item }}"
        forEach: {field: spec.items}
        method: POST
        headers: {X-Id: "{{ .external.first.json.id }}"}
        body: '{{ dict "text" .spec.text "id" .external.first.id }}'
    configMaps: [{name: out, data: {last: "{{ .external.last.body }}"}}]
emit: {status: {fields: [{path: all, value: "{{ .external }}", type: auto}]}}"#;
    let _run = t.run(&operator("Widget", &operator_box.replace("$URL", &hook.url)));
    let text = "a \"quoted\"\nline, {{ .x }}";
    t.cr("Widget", "w", json!({"items": ["a", "b"], "text": text}));
    let all = t.ready("Widget", "w")["status"]["all"].take();

    let hits = hook.hits("/");
    let sent: Vec<_> = hits.iter().map(|hit| format!("{} {}", hit.method, hit.path)).collect();
    assert_eq!(sent, ["GET /first", "POST /each/a", "POST /each/b", "PUT /last"]);
    assert_eq!(hits[1].json(), json!({"text": text, "id": reply["id"]}));
    assert_eq!(
        [hits[1].header("content-type"), hits[1].header("x-id")],
        ["application/json", "9007199254740993"]
    );
    assert_eq!([hits[3].header("content-type"), &hits[3].body], ["text/plain", "id=9007199254740993"]);

    let mut first = all["first"].clone();
    assert!(first["durationMs"].take().is_u64() && first["calledAt"].take().is_string());
    let own = json!({
        "called": true, "status": "200", "statusCode": 200, "error": "", "durationMs": null, "calledAt": null,
        "body": reply.to_string(), "json": reply, "id": reply["id"],
    });
    assert_eq!(first, own);
    assert_eq!(all["skipped"], json!({"called": false, "status": "", "body": "", "error": ""}));
    assert_eq!(all["each"]["results"].as_array().map(Vec::len), Some(2));
    assert_eq!(t.exists("ConfigMap", "out")["data"]["last"], "made");
}

#[test]
fn a_bad_reply_fails_the_reconcile_and_says_why() {
    const LIMIT: usize = 4 << 20;
    let (t, other) = (Test::bare(), Webhook::start(|_| Answer::ok("")));
    let elsewhere = other.url.clone();
    let hook = Webhook::start(move |hit| match &*hit.path {
        "/broken" => Answer::new(500, "oops"),
        "/large" => Answer::ok("x".repeat(LIMIT + 1)),
        "/endless" => Answer::ok("x".repeat(LIMIT + 1)).streamed(),
        "/moved" => Answer::redirect("/target"),
        "/circle" => Answer::redirect("/circle"),
        "/away" => Answer::redirect(&elsewhere),
        _ => Answer::ok("here"),
    });
    let _run = t.run(&one_call(&hook, r#"timeout: 1m, headers: {X-Note: "{{ .spec.note }}"}"#));
    for (name, note, why) in [
        ("broken", "", "the status is 500"),
        ("large", "", "over the limit of 4 MiB"),
        ("endless", "", "over the limit of 4 MiB"),
        ("circle", "", "more than 5 redirects"),
        ("away", "", "redirected to another host"),
        ("split", "a\r\nX-Extra: 1", "\"X-Note\" has a line break"),
    ] {
        t.cr("Widget", name, json!({"note": note}));
        let error = t.failed("Widget", name);
        assert!(error.starts_with("the call c failed: ") && error.contains(why), "{name}: {error}");
        assert!(t.exists("Widget", name)["status"]["c"]["durationMs"].is_u64(), "{name}");
        assert_eq!(t.get("ConfigMap", name), None);
    }
    assert_eq!(t.exists("Widget", "broken")["status"]["c"]["body"], "oops");
    assert!(other.hits("/").is_empty() && hook.hits("/split").is_empty());

    t.cr("Widget", "moved", json!({}));
    assert_eq!(t.ready("Widget", "moved")["status"]["c"]["body"], "here");
}

#[test]
fn a_failure_can_be_retried_within_the_reconcile_and_then_only_recorded() {
    let t = Test::bare();
    let hook = Webhook::start(|hit| {
        Answer::new(if hit.path == "/late" && hit.earlier == 2 { 404 } else { 200 }, "")
    });
    let settings =
        "expectedStatus: 404, continueOnError: true, retryBackoff: {initial: 10ms, maxAttempts: 4}";
    let _run = t.run(&one_call(&hook, settings));
    for (name, attempts, error) in [("late", 3, ""), ("never", 4, "the status is 200, not 404")] {
        t.cr("Widget", name, json!({}));
        assert_eq!(t.ready("Widget", name)["status"]["c"]["error"], error);
        assert_eq!(hook.hits(&format!("/{name}")).len(), attempts);
        t.exists("ConfigMap", name);
    }
}

#[test]
fn expected_statuses_come_from_a_list_or_the_cr_and_a_body_can_be_left_unread() {
    let t = Test::bare();
    let hook = Webhook::start(|hit| match &*hit.path {
        "/large" => Answer::new(404, "x".repeat(5 << 20)),
        _ => Answer::redirect("/large"),
    });
    let _run = t.run(&one_call(&hook, r#"expectedStatus: [404, "{{ .spec.more }}"], discardBody: true"#));
    for (name, more, code) in
        [("none", Value::Null, 404), ("one", json!(307), 307), ("list", json!([200, 307]), 307)]
    {
        t.cr("Widget", name, json!({"more": more}));
        let result = t.ready("Widget", name)["status"]["c"].take();
        assert_eq!((&result["statusCode"], &result["body"]), (&json!(code), &json!("")), "{name}");
    }
    t.cr("Widget", "bad", json!({"more": [200, 99]}));
    assert!(t.failed("Widget", "bad").contains("\"99\" is not an HTTP status"));
}

#[test]
fn a_post_follows_only_a_redirect_that_keeps_its_body() {
    let t = Test::bare();
    let hook = Webhook::start(|hit| match hit.path[1..].parse() {
        Ok(status) => Answer::new(status, "").header("location", "/target"),
        Err(_) => Answer::ok(&hit.body),
    });
    let _run = t.run(&one_call(&hook, "method: POST, body: news"));
    t.cr("Widget", "301", json!({}));
    t.cr("Widget", "308", json!({}));
    assert!(t.failed("Widget", "301").contains("would drop its body"));
    assert_eq!(t.ready("Widget", "308")["status"]["c"]["body"], "news");
    assert_eq!(hook.hits("/target").len(), 1);
}

#[test]
fn retry_after_is_waited_for_within_the_reconcile_or_else_after_it() {
    let t = Test::bare();
    let hook = Webhook::start(|hit| match hit.earlier {
        0 => Answer::new(429, "").header("retry-after", &hit.path[2..]),
        _ => Answer::ok(""),
    });
    let run = t.run(&one_call(&hook, "retryBackoff: {initial: 10ms, max: 1s}"));
    t.cr("Widget", "s1", json!({}));
    t.cr("Widget", "s2", json!({}));
    for (name, seconds) in [("s1", 1), ("s2", 2)] {
        t.ready("Widget", name);
        let hits = hook.hits(&format!("/{name}"));
        assert!(hits.len() == 2 && hits[1].at - hits[0].at >= Duration::from_secs(seconds), "{hits:?}");
    }
    assert_eq!(run.said("failed: the call c failed: the status is 429").len(), 1);
}

#[test]
fn retry_after_holds_back_every_call_to_that_server_and_none_to_another() {
    let (t, other) = (Test::bare(), Webhook::start(|_| Answer::ok("")));
    let hook = Webhook::start(|hit| match (&*hit.path, hit.earlier) {
        ("/write", 0) => Answer::new(429, "").header("retry-after", "3"),
        _ => Answer::ok(""),
    });
    let urls = [format!("{}/first", other.url), format!("{}/list", hook.url), format!("{}/write", hook.url)];
    let calls =
        json!([{"name": "a", "url": urls[0]}, {"name": "b", "url": urls[1]}, {"name": "c", "url": urls[2]}]);
    let _run = t.run(&operator("Widget", &format!("reconcile: {{onReconcile: {{external: {calls}}}}}")));
    t.cr("Widget", "a", json!({}));
    t.ready("Widget", "a");
    let hits = hook.hits("/");
    assert!(hits[2].at - hits[1].at >= Duration::from_secs(3), "{hits:?}");
    assert!(other.hits("/").len() > hook.hits("/list").len());
}

/// A server that keeps `/slow` waiting until the flag is set.
fn stalling() -> (Webhook, Arc<AtomicBool>) {
    let released = Arc::new(AtomicBool::new(false));
    let flag = released.clone();
    let hook = Webhook::start(move |hit| {
        until("the release", || hit.path != "/slow" || flag.load(Ordering::SeqCst));
        Answer::ok("")
    });
    (hook, released)
}

#[test]
fn a_call_ends_at_its_timeout() {
    let (t, (hook, released)) = (Test::bare(), stalling());
    let _run = t.run(&one_call(&hook, "timeout: 200ms"));
    t.cr("Widget", "slow", json!({}));
    assert_eq!(t.failed("Widget", "slow"), "the call c failed: there was no reply within 200ms");
    released.store(true, Ordering::SeqCst);
}

#[test]
fn a_reconcile_that_awaits_a_call_occupies_no_worker() {
    let (t, (hook, released)) = (Test::bare(), stalling());
    let _run = t.run(&one_call(&hook, "timeout: 5m"));
    t.cr("Widget", "slow", json!({}));
    hook.wait("/slow", 1);
    t.cr("Widget", "quick", json!({}));
    t.ready("Widget", "quick");
    assert!(t.exists("Widget", "slow")["status"].is_null());
    released.store(true, Ordering::SeqCst);
    t.ready("Widget", "slow");
}

#[test]
fn max_calls_bounds_the_calls_that_are_under_way() {
    let (t, (hook, released)) = (Test::bare(), stalling());
    let _run = t.run(&one_call(&hook, "timeout: 5m").replace("workers: 1", "maxCalls: 1"));
    t.cr("Widget", "slow", json!({}));
    hook.wait("/slow", 1);
    t.cr("Widget", "quick", json!({}));
    stays("the second call waits", || hook.hits("/quick").is_empty());
    released.store(true, Ordering::SeqCst);
    t.ready("Widget", "quick");
}

#[test]
fn a_result_is_reused_until_it_expires_or_the_request_changes() {
    let (t, hook) = (Test::bare(), Webhook::start(|hit| Answer::ok(hit.earlier)));
    let run = t.run(&one_call(&hook, r#"cacheFor: "{{ .spec.keep }}", body: "{{ .spec.body }}""#));
    t.cr("Widget", "brief", json!({"keep": "300ms"}));
    t.cr("Widget", "long", json!({"keep": "1h"}));
    t.cr("Widget", "bad", json!({"keep": "soon"}));
    t.ready("Widget", "long");
    run.nudge(&t, "Widget", "long");
    t.wait("Widget", "brief", |cr| cr["status"]["c"]["json"].as_u64() >= Some(2));
    assert_eq!(hook.hits("/long").len(), 1);

    t.patch("Widget", "long", json!({"spec": {"body": "new"}}));
    assert_eq!(t.ready("Widget", "long")["status"]["c"]["body"], "1");
    assert!(t.failed("Widget", "bad").contains("soon"));

    // An earlier request is not answered from before, and a shorter time applies to what is kept.
    t.patch("Widget", "long", json!({"spec": {"body": null}}));
    assert_eq!(t.ready("Widget", "long")["status"]["c"]["body"], "2");
    t.patch("Widget", "long", json!({"spec": {"keep": "300ms"}}));
    hook.wait("/long", 4);
}

#[test]
fn a_failed_reconcile_shows_the_results_that_it_has() {
    let (t, hook) = (Test::bare(), Webhook::start(|hit| Answer::ok(&hit.path)));
    let operator_box = r#"
preReconcile: {external: [{name: early, url: "$URL/early", when: [{field: spec.ask}]}]}
reconcile: {onReconcile: {external: [{name: late, url: "$URL/late"}]}}
emit:
  status:
    fields:
      - {path: early, value: "{{ .external.early.body }}"}
      - {path: late, value: "{{ .external.late.called }}"}"#;
    let admission = "      admission: {validation: {rules: [{field: spec.valid, equals: true}]}}\n";
    let _run = t.run(&(operator("Widget", &operator_box.replace("$URL", &hook.url)) + admission));
    t.cr("Widget", "w", json!({"ask": true, "valid": false}));
    let status = &t.reaches("Widget", "w", "ValidationFailed")["status"];
    assert_eq!([&status["early"], &status["late"]], ["/early", "false"]);
}
