//! Two processes that run one operator are reported, and nothing else is taken for that.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use orkestra_tests::*;

const GAUGE: &str = "controller_duplicated";
const REPORT: &str = "runs the operator widget too";
const WARNING: &str = "WidgetOperatorDuplicated";
const MARKUP: &str = "<img src=x onerror=alert(1)>";
const COPY: &str = "
emit:
  status: {fields: [{path: a, value: '{{ .spec.a }}'}]}
  events: {Up: {type: Normal, reason: Up, message: '{{ .spec.a }}'}}";

/// A process without election, with this host name and the account `$NS-name`.
fn process(name: &str, arguments: &[&str]) -> Launch {
    Launch {
        user: format!("$NS-{name}"),
        variables: vec![("HOSTNAME".into(), name.into())],
        ..Launch::with(&[&["--namespace", "$NS"], arguments].concat())
    }
}

fn start<'a>(t: &Test<'a>, launch: &Launch) -> Running<'a> {
    t.launch_until(launch, "started:")
}

/// Edits the Widget `w`. The server notes the time of a write in seconds, so that waits for a later one.
#[track_caller]
fn begin_edit(t: &Test<'_>, value: &str) {
    next_second();
    t.cr("Widget", "w", json!({"a": value}));
}

/// The same, and waits for the Event, which follows the reply to the write of status.
#[track_caller]
fn edit(t: &Test<'_>, value: &str) {
    begin_edit(t, value);
    t.wait("Widget", "w", |cr| cr["status"]["a"] == value);
    until("the Event", || t.events("w").iter().any(|event| event["note"] == value));
}

/// Holds back the writes of status through this proxy, so that its process loses every race.
fn hold_status(proxy: &Proxy) {
    proxy.treat(|asked| if asked.uri.contains("/status") { Treatment::Stall } else { Treatment::Forward });
}

/// Has the other process write a status and its Event first.
#[track_caller]
fn lose_a_race(t: &Test<'_>, proxy: &Proxy, value: &str) {
    hold_status(proxy);
    edit(t, value);
    proxy.treat(|_| Treatment::Forward);
}

fn warnings(t: &Test<'_>) -> Vec<Value> {
    t.events("w").into_iter().filter(|event| event["reason"] == WARNING).collect()
}

#[track_caller]
fn assert_no_report(t: &Test<'_>, runs: &[&Running<'_>]) {
    let is_quiet = |run: &&Running<'_>| {
        run.get("/metrics").metric(GAUGE, &[]) == Some(0.0) && run.said("Another process").is_empty()
    };
    stays("nothing is reported", || runs.iter().all(is_quiet) && warnings(t).is_empty());
}

#[test]
fn two_processes_are_reported_in_the_log_the_metric_the_health_the_page_and_an_event() {
    let t = Test::bare();
    t.write("katalog.yaml", &operator("Widget", COPY));
    let proxy = Proxy::start_as(&t, "$NS-slow");
    let mut slow = start(&t, &proxy.carry(process("slow", &[])));
    edit(&t, "alone");
    assert_eq!(slow.get("/katalog/widget/health").json().get("duplicate"), Some(&Value::Null));

    let fast = Launch { variables: vec![("HOSTNAME".into(), MARKUP.into())], ..process("fast", &[]) };
    let mut fast = start(&t, &fast);
    let duplicate = eventually("a report that names the other process", || {
        lose_a_race(&t, &proxy, &fastrand::u64(..).to_string());
        let duplicate = slow.get("/katalog/widget/health").json()["duplicate"].take();
        if duplicate["instance"] == MARKUP { Ok(duplicate) } else { Err(duplicate.to_string()) }
    });
    assert_eq!(duplicate["cr"], t.expand("$NS/w"));
    assert!(duplicate["lastSeen"].as_str().unwrap().parse::<Timestamp>().is_ok());
    slow.measures(GAUGE, &[r#"operator="widget""#], |value| value == 1.0);
    let message = slow.says(REPORT);
    for part in ["Widget $NS/w", "--leader-elect", "--selector"] {
        assert!(message.contains(&t.expand(part)), "no {part:?} in {message}");
    }
    until("the Warning", || !warnings(&t).is_empty());
    let warning = &warnings(&t)[0];
    assert_eq!(
        [&warning["type"], &warning["note"], &warning["reportingInstance"]],
        ["Warning", &message, "slow"]
    );

    let browser = Browser::open(&slow.url());
    browser.shows(".card", "duplicated");
    let notice = browser.shows(".duplicate", "Another process runs widget too");
    assert!(notice.contains(MARKUP) && notice.contains("--leader-elect"), "{notice}");
    assert_eq!(browser.eval("document.querySelectorAll('.duplicate img').length"), 0);
    browser.click(".card");
    browser.shows("h1", "widget");
    browser.shows(".duplicate a", &t.expand("$NS/w"));
    browser.resize(360, 700);
    browser.assert_fits();
    assert_eq!(browser.errors(), [""; 0]);

    // It is announced once, and the Warning does not make the next start repeat the CR's Events.
    lose_a_race(&t, &proxy, "last");
    fast.stop();
    slow.nudge(&t, "Widget", "w");
    assert_eq!((slow.said(REPORT).len(), warnings(&t).len()), (1, 1));
    slow.assert_quiet(&t, "Widget", "w");
}

#[test]
fn leaders_of_two_leases_and_shards_that_overlap_are_reported() {
    let lease = |name| ["--leader-elect", "--lease-namespace", "$NS", "--lease-name", name];
    let shards = [["--selector", "shard!=a"], ["--selector", "shard!=b"]];
    for [one, other] in [[&lease("one")[..], &lease("other")], [&shards[0], &shards[1]]] {
        let t = Test::bare();
        t.write("katalog.yaml", &operator("Widget", COPY));
        let proxy = Proxy::start_as(&t, "$NS-slow");
        let slow = start(&t, &proxy.carry(process("slow", one)));
        edit(&t, "alone");
        let _fast = start(&t, &process("fast", other));
        lose_a_race(&t, &proxy, "both");
        slow.says(REPORT);
    }
}

#[test]
fn a_standby_and_a_new_leader_whose_watch_lags_report_nothing() {
    let t = Test::bare();
    t.write("katalog.yaml", &operator("Widget", COPY));
    let proxy = Proxy::start_as(&t, "$NS-second");
    let mut first = t.launch_until(&Launch::replica("first", &[]), "Leading");
    let second = t.launch_until(&proxy.carry(Launch::replica("second", &[])), "Standing by");
    edit(&t, "one");
    edit(&t, "two");
    assert_no_report(&t, &[&first, &second]);

    proxy.treat(|asked| if asked.is_watch() { Treatment::Stall } else { Treatment::Forward });
    edit(&t, "three");
    first.stop();
    until("a reconcile of the new leader", || second.passes("w") > 0);
    let before = second.passes("w");
    proxy.treat(|_| Treatment::Forward);
    until("a reconcile of what its predecessor wrote", || second.passes("w") > before);
    assert_no_report(&t, &[&second]);
}

#[test]
fn a_predecessors_late_write_and_a_reload_report_nothing() {
    let t = Test::bare();
    let katalog = |tuning: &str| operator("Widget", &format!("{tuning}{COPY}"));
    t.write("katalog.yaml", &katalog(""));
    let [early, late] = ["$NS-old", "$NS-new"].map(|user| Proxy::start_as(&t, user));
    let mut old = start(&t, &early.carry(process("old", &[])));
    edit(&t, "one");
    let (sender, is_under_way) = std::sync::mpsc::channel();
    early.treat(move |asked| {
        if !asked.uri.contains("/status") {
            return Treatment::Forward;
        }
        let _ = sender.send(());
        Treatment::Stall
    });
    begin_edit(&t, "two");
    until("the write to be under way", || is_under_way.try_recv().is_ok());
    // Frozen, it cannot withdraw the request.
    old.send("STOP");

    hold_status(&late);
    let new = start(&t, &late.carry(process("new", &[])));
    early.treat(|_| Treatment::Forward);
    t.wait("Widget", "w", |cr| cr["status"]["a"] == "two");
    late.treat(|_| Treatment::Forward);
    until("a reconcile", || new.passes("w") > 0);
    assert_no_report(&t, &[&new]);

    t.write("katalog.yaml", &katalog("reconcile: {workers: 2}"));
    edit(&t, "three");
    new.says("Reloaded");
    edit(&t, "four");
    assert_no_report(&t, &[&new]);
}

#[test]
fn a_write_whose_reply_is_lost_reports_nothing() {
    let t = Test::bare();
    t.write("katalog.yaml", &operator("Widget", COPY));
    let proxy = Proxy::start(&t);
    let run = start(&t, &proxy.launch());
    edit(&t, "one");
    let never = Treatment::Delay(Duration::from_hours(1));
    proxy.treat(move |asked| if asked.uri.contains("/status") { never } else { Treatment::Forward });
    begin_edit(&t, "two");
    t.wait("Widget", "w", |cr| cr["status"]["a"] == "two");
    let since = Instant::now();
    proxy.treat(move |asked| match asked.uri.contains("/status") && asked.at < since {
        true => Treatment::Cut,
        false => Treatment::Forward,
    });
    run.measures("orkestra_requests_total", &[r#"verb="patch""#, r#"code="0""#], |lost| lost > 0.0);
    until("the Event", || t.events("w").iter().any(|event| event["note"] == "two"));
    assert_no_report(&t, &[&run]);
}

#[test]
fn a_move_between_shards_reports_nothing() {
    let t = Test::bare();
    t.write("katalog.yaml", &operator("Widget", COPY));
    let a = start(&t, &process("a", &["--selector", "shard!=b"]));
    let b = start(&t, &process("b", &["--selector", "shard=b"]));
    edit(&t, "one");
    for shard in ["b", "a"] {
        t.patch("Widget", "w", json!({"metadata": {"labels": {"shard": shard}}}));
        edit(&t, shard);
    }
    assert_no_report(&t, &[&a, &b]);
}

#[test]
fn processes_that_a_gate_keeps_apart_and_one_that_writes_no_status_report_nothing() {
    let t = Test::bare();
    let gated = |name: &str| {
        let gate = format!("preReconcile: {{reconcileGate: {{when: [{{field: spec.a, equals: {name}}}]}}}}");
        t.write(&format!("{name}.yaml"), &operator("Widget", &(gate + COPY)));
        start(&t, &process(name, &[&format!("--file={name}.yaml")]))
    };
    let (left, right) = (gated("left"), gated("right"));
    let reading = "runtime: {ignoreStatusPatch: true}
reconcile: {onReconcile: {configMaps: [{name: seen, data: {a: '{{ .status.a }}'}}]}}";
    t.write("reader.yaml", &operator("Widget", reading));
    let reader = start(&t, &process("reader", &["--file=reader.yaml"]));
    for value in ["left", "right", "left"] {
        edit(&t, value);
        t.wait("ConfigMap", "seen", |map| map["data"]["a"] == value);
    }
    assert_no_report(&t, &[&left, &right, &reader]);
}

#[test]
fn two_entries_of_one_process_report_nothing() {
    let t = Test::bare();
    let entry = |name: &str, namespace: &str| {
        let katalog = operator("Widget", &format!("runtime: {{allowedNamespaces: [{namespace}]}}{COPY}"));
        katalog.replace("widget:", &format!("{name}:"))
    };
    let entries = [entry("one", "$NS"), entry("overlapping", "$NS*"), entry("apart", "elsewhere")];
    let run = t.run(&entries.join("---\n"));
    edit(&t, "one");
    edit(&t, "two");
    assert_no_report(&t, &[&run]);
}
