//! Whatever the API server or the way to it does, the program catches up by itself.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, Instant};

use orkestra_tests::*;

use crate::signals::*;

/// These tests disturb a server, but not each other.
static PLANE: LazyLock<Plane> = LazyLock::new(Plane::forgetful);

const COPY: &str = "
reconcile: {onReconcile: {configMaps: [{name: '{{ .metadata.name }}', data: {a: '{{ .spec.a }}'}}]}}
emit: {events: {Up: {type: Normal, reason: Up, message: '{{ .spec.a }}', on: [ready]}}}";

fn copied(t: &Test<'_>, name: &str, value: &str) {
    t.wait("ConfigMap", name, |map| map["data"]["a"] == value);
}

fn watching(run: &Running<'_>, resources: &[&str]) {
    until("the watches", || {
        let requests = run.requests();
        resources.iter().all(|name| requests.iter().any(|it| it.verb == "watch" && it.resource == *name))
    });
}

#[test]
fn a_dead_aggregated_api_is_never_asked_and_delays_nothing() {
    let t = Test::on(&PLANE);
    t.apply(
        "
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.$GROUP}
spec: {group: $GROUP, version: v1, groupPriorityMinimum: 1, versionPriority: 1, service: {namespace: $NS, name: absent}}",
    );
    t.wait("apiregistration.k8s.io/v1/APIService", "v1.$GROUP", |service| {
        condition(service, "Available")["reason"] == "ServiceNotFound"
    });
    // An entry with only a name has to be looked for in every group.
    let run = t.run(&format!("spec: {{crds: {{gadget: {{}}}}}}\n---\n{}", operator("Widget", COPY)));
    for kind in ["Widget", "Gadget"] {
        t.cr(kind, "a", json!({"a": "one"}));
        t.ready(kind, "a");
    }
    let asked = run.requests();
    assert!(asked.iter().all(|request| !request.uri.contains(&t.group)), "{asked:?}");
}

#[test]
fn what_happened_while_the_history_expired_is_caught_up_and_no_event_is_replayed() {
    let t = Test::on(&PLANE);
    let hook = Webhook::start(|_| Answer::ok("{}"));
    let subscriber = "
observe: {events: {news: {reason: Happened}}}
reconcile:
  onReconcile:
    external: [{name: tell, url: 'URL/{{ .event.message }}', forEach: {field: .events.news.pending, as: event}}]
emit: {status: {fields: [{path: heard, value: '{{ .events.news.message }}'}]}}"
        .replace("URL", &hook.url);
    t.write("katalog.yaml", &[operator("Widget", COPY), operator("Gadget", &subscriber)].join("---\n"));
    let proxy = Proxy::start(&t);
    let run = t.launch(&proxy.launch());
    for (kind, name) in [("Widget", "robbed"), ("Widget", "edited"), ("Widget", "idle"), ("Gadget", "g")] {
        t.cr(kind, name, json!({"a": "one"}));
        t.ready(kind, name);
    }
    post(&t, "old", json!({}));
    shows(&t, "Gadget", "g", "heard", "old");
    watching(&run, &["widgets", "configmaps", "events"]);
    let idle_reconciles = run.passes("idle");

    proxy.treat(|_| Treatment::Cut);
    run.says("cannot watch");
    t.delete("ConfigMap", "robbed");
    t.cr("Widget", "edited", json!({"a": "two"}));
    post(&t, "new", json!({}));
    t.plane.expire_history();
    let before = run.requests().len();
    proxy.treat(|_| Treatment::Forward);

    copied(&t, "robbed", "one");
    copied(&t, "edited", "two");
    shows(&t, "Gadget", "g", "heard", "new");
    assert_eq!(hook.hits("/").iter().map(|hit| &*hit.path).collect::<Vec<_>>(), ["/old", "/new"]);
    assert_eq!(run.passes("idle"), idle_reconciles);
    let listed = run.requests()[before..].iter().any(|it| it.verb == "list" && it.resource == "events");
    assert!(listed, "the watch of Events resumed, so its history had not expired");
}

#[test]
fn a_watch_that_falls_silent_is_reopened_without_a_list() {
    let t = Test::bare();
    t.write("katalog.yaml", &operator("Widget", COPY));
    let proxy = Proxy::start(&t);
    let run = t.launch(&proxy.carry(Launch::with(&["--namespace", "$NS", "--stall-after", "3s"])));
    t.cr("Widget", "w", json!({"a": "one"}));
    t.told("w", &["Up"]);
    watching(&run, &["widgets", "configmaps"]);
    let lists = || run.requests().iter().filter(|it| it.verb == "list" && it.resource == "widgets").count();
    let (before, since) = (lists(), Instant::now());

    proxy.treat(
        move |asked| if asked.is_watch() && asked.at < since { Treatment::Stall } else { Treatment::Forward },
    );
    t.cr("Widget", "w", json!({"a": "two"}));
    copied(&t, "w", "two");
    assert_eq!(lists(), before);
}

#[test]
fn a_watch_that_cannot_go_on_from_its_version_leads_to_lists_that_slow_down() {
    for trouble in [Treatment::Empty, Treatment::Answer(500)] {
        let t = Test::bare();
        t.write("katalog.yaml", &operator("Widget", COPY));
        let proxy = Proxy::start(&t);
        let is_troubled = |asked: &Asked| asked.is_watch() && asked.uri.contains("/widgets");
        proxy.treat(move |asked| if is_troubled(asked) { trouble } else { Treatment::Forward });
        let (run, began) = (t.launch(&proxy.launch()), Instant::now());
        run.says("cannot watch");
        t.cr("Widget", "w", json!({"a": "one"}));
        copied(&t, "w", "one");
        let lists = run.requests().iter().filter(|it| it.verb == "list" && it.resource == "widgets").count();
        assert!(lists as u64 <= 8 + began.elapsed().as_secs() / 5, "{lists} lists");
        assert_eq!(run.said("Watching"), [""; 0]);
        proxy.treat(|_| Treatment::Forward);
        run.says("Watching");
    }
}

#[test]
fn a_lasting_refusal_is_reported_in_the_servers_words_and_retry_after_is_kept() {
    let refused = |trouble| {
        let t = Test::bare();
        t.write("katalog.yaml", &operator("Widget", COPY));
        let (proxy, requests) = (Proxy::start(&t), Arc::new(Mutex::new(HashSet::new())));
        let seen = requests.clone();
        proxy.treat(move |asked| {
            seen.lock().unwrap().insert(asked.at);
            trouble
        });
        let mut run = t.launch(&proxy.launch());
        assert!(!run.ended().success() && run.log().contains("refused by the proxy"), "{}", run.log());
        requests.lock().unwrap().len()
    };
    std::thread::scope(|scope| {
        for code in [429, 503, 504] {
            scope.spawn(move || assert!(refused(Treatment::Answer(code)) > 1));
        }
        assert_eq!(refused(Treatment::Throttle(60)), 1);
    });
}

#[test]
fn a_large_list_is_compressed_and_a_watch_is_not() {
    let t = Test::bare();
    t.write("katalog.yaml", &operator("Widget", COPY));
    // The server compresses a reply of over 128 kB.
    let large = "a".repeat(200_000);
    t.cr("Widget", "w", json!({"a": large}));
    let proxy = Proxy::start(&t);
    proxy.treat(
        |asked| if asked.accepts_gzip == asked.is_watch() { Treatment::Cut } else { Treatment::Forward },
    );
    let run = t.launch(&proxy.launch());
    copied(&t, "w", &large);
    watching(&run, &["widgets", "configmaps"]);
}

#[test]
fn a_server_that_refuses_everything_is_spared_and_then_caught_up_with() {
    const OUTAGE: Duration = Duration::from_secs(3);
    for code in [429, 500] {
        let t = Test::bare();
        t.write("katalog.yaml", &operator("Widget", COPY));
        let proxy = Proxy::start(&t);
        let run = t.launch(&proxy.launch());
        t.cr("Widget", "w", json!({"a": "one"}));
        t.told("w", &["Up"]);
        watching(&run, &["widgets", "configmaps"]);

        // The open watch of Widgets stays, so that there is a reconcile to refuse.
        let (since, refused) = (Instant::now(), Arc::new(Mutex::new(HashSet::new())));
        let seen = refused.clone();
        proxy.treat(move |asked| {
            if asked.at < since && asked.uri.contains("/widgets") {
                return Treatment::Forward;
            }
            seen.lock().unwrap().insert(asked.at);
            Treatment::Answer(code)
        });
        t.cr("Widget", "w", json!({"a": "two"}));
        until("some seconds of retries", || refused.lock().unwrap().iter().any(|at| *at > since + OUTAGE));
        let tries = refused.lock().unwrap().iter().filter(|at| **at < since + OUTAGE).count();
        assert!(tries < 60, "{tries} requests in {OUTAGE:?} were answered with {code}");

        proxy.treat(|_| Treatment::Delay(Duration::from_millis(200)));
        copied(&t, "w", "two");
        assert!(t.ready("Widget", "w")["status"]["lastError"].is_null());
        until("the Event", || t.events("w").last().is_some_and(|event| event["note"] == "two"));
    }
}

#[test]
fn a_message_that_differs_in_every_reconcile_costs_few_events_and_hides_no_new_cause() {
    let t = Test::bare();
    let failed = "
emit:
  events:
    Failed: {type: Warning, reason: Failed, on: [failure], message: '{{ .metadata.annotations.tier }} at {{ now }} {{ .metadata.annotations.try }}'}";
    let run = t.run(&fragile(failed));
    let began = Instant::now();
    set_tier(&t, "Widget", "w", BAD);
    t.failed("Widget", "w");
    for attempt in 0..40 {
        t.patch("Widget", "w", json!({"metadata": {"annotations": {"try": format!("try-{attempt}.")}}}));
        t.wait("Widget", "w", |cr| {
            let record = cr["metadata"]["annotations"]["orkestra.orkspace.io/record"].as_str();
            record.is_some_and(|record| record.contains(&format!("try-{attempt}.")))
        });
    }
    set_tier(&t, "Widget", "w", "another cause");
    until("the new cause", || {
        column(&t.events("w"), "note").iter().any(|it| it.starts_with("another cause"))
    });

    run.says("too often");
    let writes = run.writes().iter().filter(|write| write.contains(" events ")).count() as u64;
    let allowed = 21 + began.elapsed().as_secs() / 5;
    assert!(writes <= allowed, "{writes} writes of Events, where {allowed} are allowed");
}
