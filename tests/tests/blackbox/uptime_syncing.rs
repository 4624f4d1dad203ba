//! The uptime example's sync, with only its generated RBAC, against a stand-in for UptimeHunt.

use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use orkestra_tests::*;

use crate::uptime_discovery::{ALL, CHECK, annotate, corner, file, ingress, launch, name_of};
use crate::uptime_hunt::{TOKEN, UptimeHunt};

const ACCOUNT: &str = "uptime.orkestra.dev/v1alpha1/Account";
const QUICK: &[&str] = &["--set", "resync=250ms", "--set", "removeAfter=1s"];

/// A cluster has one Account, so these tests take turns.
fn begin() -> (MutexGuard<'static, ()>, Test<'static>, UptimeHunt) {
    static TURN: Mutex<()> = Mutex::new(());
    let (turn, t) = (TURN.lock().unwrap_or_else(|failed| failed.into_inner()), corner());
    t.plane.install(&generated_crd("uptime/syncing.yaml"));
    if t.get(ACCOUNT, "uptimehunt").is_some() {
        t.delete(ACCOUNT, "uptimehunt");
    }
    t.apply(&std::fs::read_to_string(file("syncing/account.yaml")).unwrap());
    t.apply(&format!("{{apiVersion: v1, kind: Secret, metadata: {{name: uptimehunt-token}}, stringData: {{token: {TOKEN}}}}}"));
    (turn, t, UptimeHunt::start())
}

/// Runs discovery and the sync.
fn start<'a>(t: &Test<'a>, hunt: &UptimeHunt, inputs: &[&str]) -> Running<'a> {
    let (files, url) = ([file("discovery.yaml"), file("syncing.yaml")], format!("apiUrl={}/", hunt.hook.url));
    launch(t, &[&[&files[0], &files[1], "--namespace", "$NS", "--set", &url], ALL, inputs].concat())
}

fn status(t: &Test<'_>, is_wanted: impl Fn(&Value) -> bool) -> Value {
    t.wait(ACCOUNT, "uptimehunt", |account| is_wanted(&account["status"]))["status"].take()
}

#[test]
fn a_recreated_ingress_keeps_its_service_and_drift_is_corrected_but_for_what_is_the_users() {
    let (_turn, t, hunt) = begin();
    let run = start(&t, &hunt, QUICK);
    let annotations = json!({"name": "Shop \"{{ x }}\"", "interval": "5"});
    let uid = ingress(&t, "web", annotations.clone(), &["a.example/x"]);
    let created = hunt.has("/config/url", &["http://a.example/x"]).remove(0);
    let expected = json!({
        "id": 1, "name": "Shop \"{{ x }}\"", "type": "http", "interval": 5, "enabled": true, "project_id": 100,
        "external_id": format!("{uid}|a.example|/x"), "config": {"url": "http://a.example/x", "method": "GET"},
    });
    assert_eq!((created, &hunt.state().projects[0]["name"]), (expected, &json!(t.namespace)));

    let headers = json!([{"name": "X", "value": "y"}]);
    let mut state = hunt.state();
    let service = &mut state.services[0];
    (service["enabled"], service["icon"], service["config"]["headers"]) =
        (false.into(), "mine".into(), headers.clone());
    drop(state);
    t.delete("Ingress", "web");
    let uid = ingress(&t, "web", annotations, &["a.example/x"]);
    let key = format!("{uid}|a.example|/x");
    hunt.has("/external_id", &[&key]);
    hunt.next_sync();
    assert_eq!(hunt.writes()[2..], [format!("PATCH /services/1 {}", json!({"external_id": key}))]);

    let mut state = hunt.state();
    (state.services[0]["interval"], state.services[0]["config"]["url"]) =
        (9.into(), "http://b.example/".into());
    drop(state);
    let service = hunt.has("/config/url", &["http://a.example/x"]).remove(0);
    assert_eq!(
        [&service["interval"], &service["enabled"], &service["icon"], &service["config"]["headers"]],
        [&json!(5), &json!(false), &json!("mine"), &headers]
    );
    hunt.state().services.clear();
    hunt.has("/external_id", &[&key]);
    t.ready(ACCOUNT, "uptimehunt");
    assert_eq!(run.forbidden(), [""; 0]);
    assert!(!run.log().contains(TOKEN));
}

#[test]
fn a_service_is_deleted_only_with_allow_removal_and_only_when_its_check_stays_away() {
    let (_turn, t, hunt) = begin();
    hunt.state()
        .add(json!({"external_id": "another-cluster|z.example|/", "config": {"url": "http://z.example/"}}));
    let mut run = start(&t, &hunt, QUICK);
    let removable = json!({"allow-removal": "true"});
    ingress(&t, "kept", json!({}), &["a.example/"]);
    ingress(&t, "pruned", json!({}), &["b.example/", "b.example/old"]);
    let uid = ingress(&t, "gone", removable.clone(), &["c.example/"]);
    let urls = [
        "http://a.example/",
        "http://b.example/",
        "http://b.example/old",
        "http://c.example/",
        "http://z.example/",
    ];
    hunt.has("/config/url", &urls);
    status(&t, |status| status["removable"] == json!([uid]));

    let of_kept = t.list(CHECK).into_iter().find(|check| check["spec"]["url"] == urls[0]).unwrap();
    t.delete("Ingress", "kept");
    t.delete(CHECK, name_of(&of_kept));
    ingress(&t, "pruned", removable.clone(), &["b.example/"]);
    hunt.has("/config/url", &[urls[0], urls[1], urls[3], urls[4]]);

    // What an Ingress allowed is remembered through a restart.
    run.stop();
    t.delete("Ingress", "gone");
    until("its Check to go", || t.list(CHECK).len() == 1);
    run.restart();
    hunt.has("/config/url", &[urls[0], urls[1], urls[4]]);

    run.stop();
    let _run = start(&t, &hunt, &["--set", "resync=250ms"]);
    let id = hunt.has("/config/url", &[urls[0], urls[1], urls[4]])[1]["id"].clone();
    t.delete("Ingress", "pruned");
    status(&t, |status| status["leaving"][0]["since"].is_string());
    let uid = ingress(&t, "pruned", json!({}), &["b.example/"]);
    annotate(&t, "Namespace", &t.namespace, removable);
    status(&t, |status| status["leaving"][0].is_null() && status["removable"].to_string().contains(&uid));
    assert_eq!(hunt.has("/config/url", &[urls[0], urls[1], urls[4]])[1]["id"], id);
    assert_eq!(hunt.writes().iter().filter(|write| write.starts_with("DELETE")).count(), 2);
}

#[test]
fn no_failed_or_partial_list_and_no_lost_answer_makes_a_duplicate() {
    let (_turn, t, hunt) = begin();
    hunt.state().lost_answers = 1;
    ingress(&t, "web", json!({}), &["a.example/", "b.example/"]);
    let _run = start(&t, &hunt, QUICK);
    let first = hunt.has("/config/url", &["http://a.example/", "http://b.example/"]).remove(0);
    let writes = hunt.writes();
    for (path, answer, error) in [
        ("/services", Answer::new(500, json!({"data": []})), "the status is 500"),
        ("/services", Answer::ok("<html>Sign in</html>"), "GET /services has no list"),
        ("/services", Answer::ok(json!({"data": [first]})), "GET /services lacks 1 services"),
        ("/projects", Answer::ok(json!({"error": "oops"})), "GET /projects has no list"),
        ("/projects", Answer::ok(json!({"data": []})), "GET /projects lacks the project 100"),
        (
            "/projects",
            Answer::ok(json!({"data": [{"id": 100, "name": t.namespace}]})),
            "has no service_count",
        ),
    ] {
        hunt.fail(move |hit| (hit.path == path).then(|| answer.clone()));
        status(&t, |status| status["lastError"].as_str().is_some_and(|text| text.contains(error)));
        hunt.state().fault = None;
        t.ready(ACCOUNT, "uptimehunt");
    }
    assert_eq!((writes.len(), hunt.writes()), (3, writes));
}

#[test]
fn retry_after_is_honoured_and_what_cannot_be_sent_is_reported_and_holds_up_nothing() {
    let (_turn, t, hunt) = begin();
    hunt.state().add(json!({"config": {"url": "http://mine.example/"}}));
    let mut is_first = true;
    hunt.fail(move |hit| match &*hit.method {
        "POST" if std::mem::take(&mut is_first) => Some(Answer::new(429, "").header("retry-after", "2")),
        "POST" if hit.body.contains("refused") => Some(Answer::new(403, "no such host")),
        _ => None,
    });
    for (name, spec) in [
        ("a-refused", json!({"url": "http://refused.example/"})),
        ("codes", json!({"url": "http://a.example/hook", "expectStatus": [403]})),
        (
            "icon",
            json!({"url": "http://a.example/", "icon": "cart", "interval": "90s", "project": "other", "paused": true}),
        ),
        ("ignored", json!({"url": "http://a.example/ignored", "ignored": true})),
        ("login", json!({"url": "http://ada:planted@a.example/"})),
        ("mine", json!({"url": "http://mine.example/"})),
        ("twin-1", json!({"url": "http://a.example/1", "externalId": "u|a.example|/1"})),
        ("twin-2", json!({"url": "http://a.example/2", "externalId": "u|a.example|/1"})),
    ] {
        t.cr(CHECK, name, spec);
    }
    let _run = start(&t, &hunt, QUICK);
    let service = hunt.has("/config/url", &["http://a.example/", "http://mine.example/"]).remove(0);
    assert_eq!([&service["interval"], &service["enabled"]], [&json!(2), &json!(false)]);
    let hits = hunt.hook.hits("/");
    let throttled = hits.iter().position(|hit| hit.method == "POST").unwrap();
    assert!(hits[throttled + 1].at - hits[throttled].at >= Duration::from_secs(2), "{hits:?}");

    let status = t.reaches(ACCOUNT, "uptimehunt", "ReadyWhenNotMet")["status"].take();
    let lines = |texts: &[&str]| {
        json!(texts.iter().map(|text| format!("{}/{text}", t.namespace)).collect::<Vec<_>>())
    };
    let unsynced = [
        "a-refused: the API refused to create its service: 403 no such host",
        "codes: it expects [403], and the API's field for that is not known",
        "login: its URL has a password, and the API's fields for that are not known",
        "mine: a service without an external_id already has its URL",
        "twin-1: another Check has its externalId",
        "twin-2: another Check has its externalId",
    ];
    let omitted = [
        "icon: its icon is not sent, since the API's field for that is not known",
        "icon: its service is in the project of its namespace, not in other",
        "icon: its interval of 90s is sent as 2m",
    ];
    assert_eq!([&status["unsynced"], &status["omitted"]], [&lines(&unsynced), &lines(&omitted)]);
    assert!(!format!("{:?}", hunt.writes()).contains("planted"));
}

#[test]
fn a_check_of_ones_own_keeps_its_service_and_a_copy_in_another_namespace_gets_its_own() {
    let (_turn, t, hunt) = begin();
    let other = t.expand("$NS-b");
    t.apply("{apiVersion: v1, kind: Namespace, metadata: {name: $NS-b}}");
    let uid = ingress(&t, "web", json!({}), &["a.example/"]);
    t.cr(CHECK, "own", json!({"url": "http://own.example/v1"}));
    let copy = json!({"url": "http://copy.example/", "externalId": format!("{uid}|a.example|/")});
    t.cr(CHECK, &format!("{other}/copy"), copy);
    let _run = start(&t, &hunt, &[QUICK, &["--namespace", &other]].concat());
    let has = |own| hunt.has("/config/url", &["http://a.example/", "http://copy.example/", own]);
    let before = has("http://own.example/v1");
    assert_eq!(before[0]["external_id"], format!("{uid}|a.example|/"));
    assert_ne!(before[0]["project_id"], before[1]["project_id"]);

    t.cr(CHECK, "own", json!({"url": "http://own.example/v2"}));
    assert_eq!(has("http://own.example/v2")[2]["id"], before[2]["id"]);
}

#[test]
fn many_checks_cost_one_list_and_a_probe_costs_none() {
    const CHECKS: usize = 300;
    let (_turn, t, hunt) = begin();
    (0..CHECKS).for_each(|at| {
        drop(t.cr(CHECK, &format!("c{at}"), json!({"url": format!("http://h{at}.example/")})))
    });
    let mut run = start(&t, &hunt, &[]);
    status(&t, |status| status["checks"] == CHECKS);
    assert_eq!((hunt.state().services.len(), hunt.writes().len()), (CHECKS, CHECKS + 1));

    run.stop();
    let lists = hunt.lists();
    run.restart();
    until("its reconcile", || run.passes("uptimehunt") > 0);
    t.patch_status(CHECK, "c1", json!({"state": "Down", "lastProbe": {"error": "refused"}}));
    stays("nothing more is asked", || (hunt.lists(), hunt.writes().len()) == (lists + 1, CHECKS + 1));

    t.cr(CHECK, "c1", json!({"url": "http://h1.example/", "method": "HEAD"}));
    until("the edit to arrive", || hunt.writes().len() == CHECKS + 2);
}

#[test]
fn the_token_goes_to_no_unencrypted_address_and_a_second_account_syncs_nothing() {
    let (_turn, t, hunt) = begin();
    let url = format!("apiUrl=http://127.0.0.2:{}", hunt.hook.port);
    let _run =
        launch(&t, &[&file("discovery.yaml"), &file("syncing.yaml"), "--namespace", "$NS", "--set", &url]);
    assert!(t.failed(ACCOUNT, "uptimehunt").contains("must start with https://"));
    t.apply("{apiVersion: uptime.orkestra.dev/v1alpha1, kind: Account, metadata: {name: second}}");
    assert!(t.failed(ACCOUNT, "second").contains("must be uptimehunt"));
    t.delete(ACCOUNT, "second");
}
