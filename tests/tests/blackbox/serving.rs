//! Probes, metrics and the `/katalog` routes.

use std::net::TcpListener;

use orkestra_tests::*;

const FAILING: &str = r#"
reconcile: {onReconcile: {configMaps: [{name: "{{ .spec.map }}", data: {a: b}}]}}
emit: {events: {Up: {type: Normal, reason: Up, message: up, on: [success]}}}
"#;

#[test]
fn it_is_ready_only_while_its_caches_follow_the_cluster() {
    let t = Test::bare();
    let proxy = Proxy::start(&t);
    proxy.treat(|asked| if asked.uri.contains("configmaps") { Treatment::Stall } else { Treatment::Forward });
    t.write("katalog.yaml", &operator("Widget", FAILING));
    t.cr("Widget", "w", json!({}));
    let run = t.launch(&proxy.launch());
    until("the list to be awaited", || {
        run.answers("/readyz", 503).text.contains("widget: its caches are being filled")
    });
    for path in ["/katalog/widget/cr/x/y", "/katalog/widget/cr/$NS/w"] {
        assert!(run.get(&t.expand(path)).text.contains("its caches are being filled"));
    }
    assert_eq!(run.get("/healthz").code, 200);

    proxy.treat(|_| Treatment::Forward);
    for path in ["/ready", "/readyz", "/health", "/healthz"] {
        assert_eq!(run.answers(path, 200).text, "ok\n");
    }
    proxy.treat(
        |asked| if asked.uri.contains("widgets") { Treatment::Answer(500) } else { Treatment::Forward },
    );
    assert!(run.answers("/readyz", 503).text.starts_with("widget: cannot watch Widget"));
    assert!(run.answers("/katalog/widget/cr/x/y", 503).text.contains("widget may have a CR x/y"));
    run.measures("orkestra_ready", &[], |ready| ready == 0.0);
    assert_eq!(run.get("/healthz").code, 200, "a restart would not bring the API server back");
    proxy.treat(|_| Treatment::Forward);
    run.answers("/readyz", 200);
}

#[test]
fn an_operator_without_its_kind_is_named() {
    let t = Test::bare();
    t.write("katalog.yaml", "spec: {crds: {thing: {apiTypes: {group: $GROUP, version: v1, kind: Thing}}}}");
    let run = t.launch(&Launch::default());
    until("the reason", || run.get("/readyz").text.starts_with("thing: the cluster has no kind Thing"));
    assert_eq!(run.get("/katalog/thing/health").json()["state"], "pending");
    assert_eq!(run.get("/katalog/thing/cr").code, 503);
    t.plane.install(&crd(&t.group, "Thing", "Namespaced", Value::Null, Value::Null));
    run.answers("/readyz", 200);
    run.measures("controller_crd_activation_total", &[r#"operator="thing""#], |count| count == 1.0);
}

#[test]
fn workers_that_have_stalled_fail_the_health_check() {
    let t = Test::bare();
    let proxy = Proxy::start(&t);
    t.write("katalog.yaml", &operator("Widget", "reconcile: {workers: 1}"));
    let run =
        t.launch(&Launch { variables: vec![("ORKESTRA_STALL_AFTER".into(), "1s".into())], ..proxy.launch() });
    run.started();
    proxy.treat(|asked| if asked.method == "PATCH" { Treatment::Stall } else { Treatment::Forward });
    t.cr("Widget", "a", json!({}));
    t.cr("Widget", "b", json!({}));
    assert_eq!(run.answers("/healthz", 503).text, "widget: every worker has stalled\n");
    for gauge in ["controller_stalled", "controller_queue_depth", "controller_workers_active"] {
        run.measures(gauge, &[], |value| value == 1.0);
    }
    run.measures("controller_longest_running_reconcile_seconds", &[], |seconds| seconds >= 1.0);
    proxy.treat(|_| Treatment::Forward);
    t.ready("Widget", "b");
    run.answers("/healthz", 200);
    run.measures("controller_queue_depth", &[], |depth| depth == 0.0);
}

#[test]
fn metrics_count_what_happened_and_name_no_cr() {
    let t = Test::bare();
    let listener = operator("Gadget", "observe: {events: {up: {reason: Up}}}");
    let run = t.run(&format!("{}---\n{listener}", operator("Widget", FAILING)));
    t.cr("Widget", "a-sound-one", json!({"map": "fine"}));
    t.cr("Widget", "a-broken-one", json!({"map": "Not_Valid"}));
    let (widget, gadget) = (r#"crd="test.orkestra.dev/v1/Widget""#, r#"operator="gadget""#);
    for (name, labels, count) in [
        ("controller_reconcile_total", &[widget, r#"result="success""#][..], 1.0),
        ("controller_resource_count", &[widget], 2.0),
        ("controller_failing_resource_count", &[widget], 1.0),
        ("controller_events_emitted_total", &[widget, r#"type="Normal""#], 1.0),
        ("controller_events_emitted_total", &[widget, r#"type="Warning""#], 1.0),
        ("controller_events_observed_total", &[gadget], 1.0),
        ("controller_reconcile_total", &[gadget], 0.0),
        ("orkestra_requests_total", &[r#"verb="create""#, r#"code="201""#], 2.0),
        ("orkestra_leader", &[], 1.0),
    ] {
        run.measures(name, labels, |value| value == count);
    }
    for (name, labels) in [
        ("controller_reconcile_total", &[widget, r#"result="error""#][..]),
        ("controller_requeue_total", &[widget, r#"reason="error""#]),
        ("controller_events_coalesced_total", &[widget]),
        ("controller_reconcile_duration_seconds_count", &[widget]),
        ("controller_queue_wait_seconds_count", &[widget]),
        ("orkestra_requests_total", &[r#"verb="patch""#, r#"code="422""#]),
    ] {
        run.measures(name, labels, |value| value >= 2.0);
    }
    assert!(!run.get("/metrics").text.contains("-one"));

    t.delete("Widget", "a-broken-one");
    run.measures("controller_failing_resource_count", &[widget], |count| count == 0.0);
}

#[test]
fn the_routes_show_operators_and_crs_and_no_secret() {
    let t = Test::bare();
    let katalog = r#"
reconcile:
  workers: 3
  onReconcile:
    secrets: [{name: "{{ .metadata.name }}", data: {fixed: planted-in-the-file, chosen: "{{ .spec.password }}"}}]
    external: [{name: hook, url: "http://127.0.0.1:1/planted-in-a-url", token: planted-token, when: [{field: spec.never}]}]
emit: {events: {Up: {type: Normal, reason: Up, message: "<b>up</b>"}}}
"#;
    let hidden = "spec: {crds: {gadget: {apiTypes: {group: test.orkestra.dev, version: v1, kind: Gadget}, endpoints: {info: false}}}}";
    t.write("katalog.yaml", &operator("Widget", katalog));
    t.write("hidden.yaml", hidden);
    let run = t.launch(&Launch::with(&["katalog.yaml", "hidden.yaml", "--namespace", "$NS"]));
    for name in ["b", "a", "events"] {
        t.cr("Widget", name, json!({"password": "planted-in-a-spec"}));
        t.told(name, &["Up"]);
    }
    let get = |path: &str| {
        let served = run.answers(&t.expand(path), 200);
        assert!(!served.text.contains("planted") && !served.text.contains("cGxhbnRlZ"), "{}", served.text);
        assert_eq!(served.json()["isKonductor"], true);
        served.json()
    };
    assert_eq!(get("/katalog")["crds"].as_array().map(Vec::len), Some(1));
    assert_eq!(get("/katalog/widget")["metrics"]["workers"], 3);
    assert_eq!(get("/katalog/widget/health")["state"], "healthy");
    assert_eq!(get("/katalog/enriched")["crds"][0]["apiTypes"]["plural"], "widgets");
    let files = get("/katalog/raw")["files"].take();
    assert!(files["hidden.yaml"].is_null());
    for entry in [
        &files["katalog.yaml"][0]["spec"]["crds"]["widget"],
        &get("/katalog/widget/raw")["entry"],
        &get("/katalog/widget/enriched")["entry"],
    ] {
        assert_eq!(
            entry["operatorBox"]["reconcile"]["onReconcile"]["secrets"][0]["data"]["fixed"],
            "[redacted]"
        );
    }

    for limit in ["0", "x"] {
        assert!(
            run.answers(&format!("/katalog/widget/cr?limit={limit}"), 400).json()["error"]
                .as_str()
                .unwrap()
                .contains("limit")
        );
    }
    let page = get("/katalog/widget/cr?limit=2");
    assert_eq!(
        [&page["total"], &page["items"][0]["name"], &page["items"][1]["name"]],
        [&json!(3), &json!("a"), &json!("b")]
    );
    let rest = get(&format!("/katalog/widget/cr?continue={}", page["continue"].as_str().unwrap()));
    assert_eq!((&rest["items"][0]["name"], &rest["continue"]), (&json!("events"), &Value::Null));
    until("the reconcile to be booked", || get("/katalog/widget/cr/$NS/events")["state"] == "ready");
    assert_eq!(get("/katalog/widget/cr/$NS/a")["children"][0]["kind"], "Secret");
    let events = get("/katalog/widget/cr/$NS/a/events")["items"].take();
    assert_eq!((events.as_array().map(Vec::len), &events[0]["message"]), (Some(1), &json!("<b>up</b>")));

    assert_eq!(run.get("/katalog/gadget/health").code, 200);
    for path in
        ["/katalog/gadget", "/katalog/gadget/cr", "/katalog/nothing", "/katalog/widget/cr/x/y", "/nothing"]
    {
        let served = run.get(path);
        assert!(served.code == 404 && served.json()["error"].is_string(), "{path}: {served:?}");
    }
    assert_eq!(run.get("/katalog/widget/cr?limt=1").code, 400);
}

#[test]
fn a_taken_port_is_an_error_only_if_it_was_asked_for() {
    let t = Test::bare();
    t.write("katalog.yaml", &operator("Widget", "{}"));
    let unset = Launch { variables: vec![("ORKESTRA_LISTEN".into(), String::new())], ..Launch::default() };
    let (first, second) = (t.launch(&unset), t.launch(&unset));
    assert_ne!(first.url(), second.url());
    second.answers("/readyz", 200);

    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let output = orkestra(t.folder(), &["run", "--listen", &taken.local_addr().unwrap().to_string()]);
    assert!(output.code == Some(1) && output.stderr.contains("cannot listen on 127.0.0.1:"), "{output:?}");
}
