//! `examples/uptime/probing.yaml`, alone.

use std::net::{Ipv4Addr, TcpListener};
use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{Arc, RwLock};
use std::time::Duration;

use orkestra_tests::*;

use crate::chart::example;

pub const CHECK: &str = "uptime.orkestra.dev/v1alpha1/Check";
const DOWN: &str = "CheckDown";
const UP: &str = "CheckUp";

fn start<'a>(t: &Test<'a>, carry: impl FnOnce(Launch) -> Launch) -> Running<'a> {
    t.plane.install(&generated_crd("uptime/probing.yaml"));
    let run = t.launch(&carry(Launch::with(&[&example("uptime/probing.yaml"), "--namespace", "$NS"])));
    run.started();
    run
}

/// Waits for a state at the Check's generation, and returns its status.
#[track_caller]
pub fn reaches(t: &Test<'_>, name: &str, state: &str) -> Value {
    let is_there = |check: &Value| {
        check["status"]["observedGeneration"] == check["metadata"]["generation"]
            && check["status"]["state"] == state
    };
    t.wait(CHECK, name, is_there)["status"].take()
}

fn edit(t: &Test<'_>, name: &str, spec: Value) {
    t.patch(CHECK, name, json!({"spec": spec}));
}

/// A server that answers with the status that is stored.
pub fn endpoint(status: u16) -> (Webhook, Arc<AtomicU16>) {
    let status = Arc::new(AtomicU16::new(status));
    let stored = status.clone();
    (Webhook::start(move |_| Answer::new(stored.load(Ordering::SeqCst), "")), status)
}

/// A server that answers `/503` with 503, and so on.
fn obedient() -> Webhook {
    Webhook::start(|hit| Answer::new(hit.path[1..4].parse().unwrap(), ""))
}

/// The URL of a server for one connection, whose certificate nobody has signed.
fn self_signed() -> String {
    let pair = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    #[allow(deprecated, reason = "the same provider as kube's")]
    let config = rustls::ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    let key = pair.signing_key.serialize_der().try_into().unwrap();
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config = config.with_single_cert(vec![pair.cert.der().clone()], key).unwrap();
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let url = format!("https://{}/", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let mut connection = rustls::ServerConnection::new(config.into()).unwrap();
        drop(connection.complete_io(&mut listener.accept().unwrap().0));
    });
    url
}

#[test]
fn each_kind_of_answer_is_judged_by_one_request() {
    let (t, other) = (Test::bare(), Webhook::start(|_| Answer::ok("")));
    let elsewhere = other.url.clone();
    let server = Webhook::start(move |hit| match &*hit.path {
        "/followed" => Answer::redirect("/target"),
        "/redirect" => Answer::redirect("/never"),
        "/away" | "/login" => Answer::redirect(&elsewhere),
        "/large" => Answer::ok("page ".repeat(1 << 20)),
        "/post" | "/forbidden" | "/forbidden?key=sesame" => Answer::new(403, "page"),
        "/listed" | "/unlisted" => Answer::new(204, ""),
        _ => Answer::ok("page"),
    });
    // Bound, so that nothing else can listen there.
    let deaf = tokio::net::TcpSocket::new_v4().unwrap();
    deaf.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
    let _run = start(&t, |launch| launch);

    let cases = [
        ("plain", json!({}), Some(200), ""),
        ("head", json!({"method": "HEAD"}), Some(200), ""),
        ("post", json!({"method": "POST", "expectStatus": [403]}), Some(403), ""),
        ("listed", json!({"expectStatus": [200, 204]}), Some(204), ""),
        ("large", json!({}), Some(200), ""),
        ("followed", json!({}), Some(200), ""),
        ("redirect", json!({"expectStatus": [200, 307]}), Some(307), ""),
        ("login", json!({"expectStatus": [307]}), Some(307), ""),
        ("forbidden", json!({}), Some(403), "the status is 403, not 200"),
        ("unlisted", json!({"expectStatus": [200, 403]}), Some(204), "the status is 204"),
        ("away", json!({}), None, "redirected to another host"),
        ("refused", json!({"url": format!("http://{}/", deaf.local_addr().unwrap())}), None, "refused"),
        ("tls", json!({"url": self_signed()}), None, "certificate"),
    ];
    for (name, mut spec, ..) in cases.clone() {
        spec["interval"] = "1h".into();
        spec.as_object_mut().unwrap().entry("url").or_insert(format!("{}/{name}", server.url).into());
        t.cr(CHECK, name, spec);
    }
    for (name, spec, code, error) in cases {
        let status = reaches(&t, name, if error.is_empty() { "Up" } else { "Down" });
        let probe = &status["lastProbe"];
        assert_eq!(
            (probe["statusCode"].as_u64(), probe["latencyMs"].is_u64()),
            (code, code.is_some()),
            "{name}"
        );
        assert!(probe["error"].as_str().unwrap().contains(error), "{name}: {probe}");
        assert!(!status.to_string().contains("page"), "{name}: {status}");
        t.told(name, if error.is_empty() { &[] } else { &[DOWN] });
        let methods: Vec<_> = server.hits(&format!("/{name}")).into_iter().map(|hit| hit.method).collect();
        assert!(spec["url"].is_string() || methods == [spec["method"].as_str().unwrap_or("GET")], "{name}");
    }
    assert_eq!(server.hits("/post")[0].header("content-length"), "0");
    assert!(other.hits("/").is_empty() && server.hits("/never").is_empty());

    t.cr(CHECK, "invalid", json!({"url": "http://127.0.0.1:99999/"}));
    assert!(reaches(&t, "invalid", "Unknown")["lastError"].as_str().unwrap().contains("invalid port"));

    t.cr(
        CHECK,
        "password",
        json!({"url": server.url.replace("//", "//me:hunter2@") + "/forbidden?key=sesame"}),
    );
    let note = format!("{}/forbidden is down: the status is 403, not 200", server.url);
    assert_eq!(t.told("password", &[DOWN])[0]["note"], note);
}

#[test]
fn only_the_interval_or_a_changed_request_brings_another_probe() {
    let (t, server) = (Test::bare(), obedient());
    let url = |path: &str| format!("{}{path}", server.url);
    let run = start(&t, |launch| launch);
    t.cr(CHECK, "c", json!({"url": url("/200"), "interval": "1h"}));
    reaches(&t, "c", "Up");
    edit(&t, "c", json!({"displayName": "Shop"}));
    reaches(&t, "c", "Up");
    run.nudge(&t, CHECK, "c");
    assert_eq!(server.hits("/").len(), 1);

    // Twelve outages, of which ten are kept.
    let mut starts = Vec::new();
    for _ in 0..12 {
        edit(&t, "c", json!({"url": url("/503")}));
        starts.push(reaches(&t, "c", "Down")["outage"]["start"].take());
        edit(&t, "c", json!({"url": url("/200")}));
        reaches(&t, "c", "Up");
    }
    let (events, status) = (t.told("c", &[DOWN, UP].repeat(12)), reaches(&t, "c", "Up"));
    assert_eq!(events[0]["note"], format!("Shop at {} is down: the status is 503, not 200", url("/503")));
    let kept: Vec<_> =
        status["incidents"].as_array().unwrap().iter().map(|one| one["start"].clone()).collect();
    assert_eq!(kept, starts[2..]);
    assert_eq!(status["incidents"][9]["end"], status["lastProbe"]["time"]);
    assert_eq!(server.hits("/").len(), 25);

    edit(&t, "c", json!({"interval": "1s"}));
    let hits = server.wait("/", 28);
    assert!(hits[24..].windows(2).all(|pair| pair[1].at - pair[0].at >= Duration::from_secs(1)));
}

#[test]
fn an_outage_is_notified_once_whatever_happens_while_it_lasts() {
    let (t, (server, answer)) = (Test::bare(), endpoint(200));
    let probes = || server.hits("/").len();
    let mut run = start(&t, |launch| launch);
    t.cr(CHECK, "c", json!({"url": server.url, "interval": "1s"}));
    reaches(&t, "c", "Up");
    answer.store(503, Ordering::SeqCst);
    let outage = reaches(&t, "c", "Down")["outage"].take();
    let event = t.told("c", &[DOWN]).remove(0);
    assert_eq!(event["type"], "Warning");

    answer.store(500, Ordering::SeqCst);
    t.wait(CHECK, "c", |check| check["status"]["lastProbe"]["statusCode"] == 500);
    let writes = run.writes().iter().filter(|write| *write == "patch checks/status c").count();
    assert!((2..=probes()).contains(&writes), "{writes} writes for {} probes", probes());
    edit(&t, "c", json!({"displayName": "Shop"}));
    reaches(&t, "c", "Down");

    for (switch, state) in [("paused", "Paused"), ("ignored", "Ignored")] {
        edit(&t, "c", json!({switch: true}));
        assert_eq!(reaches(&t, "c", state)["outage"], outage);
        let before = probes();
        run.nudge(&t, CHECK, "c");
        stays("nothing is requested", || probes() == before);
        edit(&t, "c", json!({switch: false}));
        reaches(&t, "c", "Down");
        assert!(probes() > before);
    }
    assert_eq!(t.told("c", &[DOWN]), std::slice::from_ref(&event));

    // As if it had expired.
    t.delete("events.k8s.io/v1/Event", event["metadata"]["name"].as_str().unwrap());
    run.restart();
    server.wait("/", probes() + 1);
    answer.store(200, Ordering::SeqCst);
    let status = reaches(&t, "c", "Up");
    assert_eq!(t.told("c", &[UP])[0]["type"], "Normal");
    let incident = &status["incidents"][0];
    assert_eq!([&incident["start"], &incident["error"]], [&outage["start"], &outage["error"]]);
    assert_eq!((&status["outage"], &status["incidents"][1]), (&Value::Null, &Value::Null));
}

#[test]
fn a_crash_between_status_and_event_loses_none_even_if_the_endpoint_has_turned_since() {
    let (t, (server, answer)) = (Test::bare(), endpoint(503));
    let proxy = Proxy::start(&t);
    let refuse_events = || {
        proxy.treat(|asked| if asked.method == "POST" { Treatment::Answer(503) } else { Treatment::Forward });
    };
    refuse_events();
    let mut run = start(&t, |launch| proxy.carry(launch));
    let mut crash_and_find = |status: u16| {
        run.signal("KILL");
        answer.store(status, Ordering::SeqCst);
        proxy.treat(|_| Treatment::Forward);
        run.restart();
    };
    t.cr(CHECK, "c", json!({"url": server.url, "interval": "1h"}));
    reaches(&t, "c", "Down");
    t.told("c", &[]);
    crash_and_find(200);
    t.told("c", &[DOWN, UP]);

    let mut turn = 0..;
    let mut probe = |status: u16, state: &str| {
        answer.store(status, Ordering::SeqCst);
        edit(&t, "c", json!({"url": format!("{}/{}", server.url, turn.next().unwrap())}));
        reaches(&t, "c", state);
    };
    probe(503, "Down");
    t.told("c", &[DOWN, UP, DOWN]);
    refuse_events();
    probe(200, "Up");
    crash_and_find(503);
    let mut events = t.told("c", &[DOWN, UP, DOWN, UP, DOWN]);
    let by_name = events.clone();
    events
        .sort_by_key(|event| event["metadata"]["resourceVersion"].as_str().unwrap().parse::<u64>().unwrap());
    assert_eq!(events, by_name, "they were not written in the order in which they occurred");
}

#[test]
fn a_hundred_endpoints_that_hang_delay_no_other_and_time_out() {
    let (t, quick, gate) = (Test::bare(), obedient(), Arc::new(RwLock::new(())));
    let (_closed, waiting) = (gate.write().unwrap(), gate.clone());
    let slow = Webhook::start(move |_| {
        drop(waiting.read());
        Answer::ok("")
    });
    t.plane.install(&generated_crd("uptime/probing.yaml"));
    for number in 0..100 {
        t.cr(CHECK, &format!("slow-{number}"), json!({"url": slow.url, "interval": "1h"}));
    }
    let _run = start(&t, |launch| launch);
    slow.wait("/", 100);
    t.cr(CHECK, "quick", json!({"url": format!("{}/200", quick.url), "interval": "1h"}));
    reaches(&t, "quick", "Up");
    assert_eq!(t.list(CHECK).iter().filter(|check| check["status"]["observedGeneration"] == -1).count(), 100);

    assert_eq!(reaches(&t, "slow-0", "Down")["outage"]["error"], "there was no reply within 10s");
}
