//! A server that refuses for a while costs no false failure, no lost Event and no storm.

use std::sync::OnceLock;
use std::time::Instant;

use orkestra_tests::*;

const CHILD: &str = "reconcile: {onReconcile: {configMaps: [{name: map, data: {a: '{{ .spec.a }}'}}]}}";

fn start<'a>(t: &Test<'a>, proxy: &Proxy, operator_box: &str) -> Running<'a> {
    t.write("katalog.yaml", &operator("Widget", operator_box));
    let run = t.launch(&proxy.launch());
    run.started();
    run
}

#[test]
fn a_watch_that_is_refused_for_a_moment_fails_no_cr() {
    let t = Test::bare();
    let proxy = Proxy::start(&t);
    let run = start(&t, &proxy, CHILD);
    t.cr("Widget", "w", json!({"a": "one"}));
    t.ready("Widget", "w");
    until("the watch", || {
        run.requests().iter().any(|request| request.verb == "watch" && request.resource == "configmaps")
    });

    let (since, first) = (Instant::now(), OnceLock::new());
    proxy.treat(move |asked| {
        if !asked.is_watch() || !asked.uri.contains("configmaps") {
            return Treatment::Forward;
        }
        // The open watch is cut, and the first new one refused.
        if asked.at < since || *first.get_or_init(|| asked.at) == asked.at {
            Treatment::Answer(403)
        } else {
            Treatment::Forward
        }
    });
    t.patch("ConfigMap", "map", json!({"data": {"a": "edited"}}));
    run.says("Watching ConfigMap");
    t.wait("ConfigMap", "map", |map| map["data"]["a"] == "one");
    assert!(run.said("failed:").is_empty() && t.events("w").is_empty());
}

#[test]
fn an_event_that_could_not_be_recorded_outlives_its_cr() {
    let t = Test::bare();
    let proxy = Proxy::start(&t);
    let run = start(&t, &proxy, "emit: {events: {Up: {type: Normal, reason: Up, message: up}}}");
    proxy.treat(
        |asked| if asked.uri.contains("/events") { Treatment::Answer(500) } else { Treatment::Forward },
    );
    t.cr("Widget", "w", json!({}));
    run.says("An Event cannot be written");
    t.delete("Widget", "w");
    t.cr("Widget", "later", json!({}));
    t.ready("Widget", "later");

    proxy.treat(|_| Treatment::Forward);
    t.told("w", &["Up"]);
}

#[test]
fn a_cleanup_that_is_refused_backs_off() {
    let t = Test::bare();
    let proxy = Proxy::start(&t);
    let run = start(&t, &proxy, "runtime: {cleanup: {when: [{field: spec.done}], deleteAfter: 1ms}}");
    proxy.treat(|asked| if asked.method == "DELETE" { Treatment::Answer(500) } else { Treatment::Forward });
    t.cr("Widget", "w", json!({"done": true}));
    assert!(t.failed("Widget", "w").contains("cannot delete"));
    until("the retries to slow down", || {
        let before = run.passes("w");
        stays("the CR is there", || t.get("Widget", "w").is_some());
        run.passes("w") == before
    });
}
