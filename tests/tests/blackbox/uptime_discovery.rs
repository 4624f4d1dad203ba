//! The uptime example's discovery: which Checks an Ingress gets. Also what its other tests share.

use std::sync::LazyLock;

use orkestra_local::Options;
use orkestra_tests::*;

pub const CHECK: &str = "uptime.orkestra.dev/v1alpha1/Check";
pub const ALL: &[&str] = &["--set", "mode=all"];

pub fn file(name: &str) -> String {
    repository().join("examples/uptime").join(name).to_str().unwrap().to_owned()
}

/// On a plane where nothing probes, so that no host of these tests is ever requested.
pub fn corner() -> Test<'static> {
    static PLANE: LazyLock<Plane> = LazyLock::new(|| {
        let plane =
            Plane::start(Options { enforce_owner_references: true, kubelet: false, ..Options::default() });
        plane.install(&generated_crd("uptime/probing.yaml"));
        plane
    });
    Test::on(&PLANE)
}

/// Runs with only the rules that are generated for these arguments.
pub fn launch<'a>(t: &Test<'a>, arguments: &[&str]) -> Running<'a> {
    let run = t.launch(&Account::generated(t, arguments).launch(arguments));
    run.started();
    run
}

/// Runs discovery in the test's namespace.
pub fn start<'a>(t: &Test<'a>, inputs: &[&str]) -> Running<'a> {
    launch(t, &[&[&file("discovery.yaml"), "--namespace", "$NS"], inputs].concat())
}

pub fn prefixed(annotations: &Value) -> Value {
    let annotations = annotations.as_object().into_iter().flatten();
    annotations.map(|(key, value)| (format!("monitor.uptimehunt.io/{key}"), value.clone())).collect()
}

/// A rule for each `HOST/PATH`, which may have its `pathType` and a space before it.
pub fn rules(routes: &[&str]) -> Value {
    let rule = |route: &&str| {
        let (path_type, route) = route.split_once(' ').unwrap_or(("Prefix", route));
        let (host, path) = route.split_at(route.find('/').unwrap_or(route.len()));
        let backend = json!({"service": {"name": "web", "port": {"name": "named-port"}}});
        json!({"host": host, "http": {"paths": [{"path": path, "pathType": path_type, "backend": backend}]}})
    };
    routes.iter().map(rule).collect()
}

/// An Ingress, not yet applied. `name` may have a namespace, and the annotations lack their prefix.
pub fn manifest(t: &Test<'_>, name: &str, annotations: Value, routes: &[&str]) -> Value {
    let name = t.expand(name);
    let (namespace, name) = name.split_once('/').unwrap_or((&t.namespace, &name));
    let metadata = json!({"name": name, "namespace": namespace, "annotations": prefixed(&annotations)});
    json!({"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": metadata, "spec": {"rules": rules(routes)}})
}

/// Creates or replaces an Ingress, and returns its uid.
#[track_caller]
pub fn ingress(t: &Test<'_>, name: &str, annotations: Value, routes: &[&str]) -> String {
    t.put(&manifest(t, name, annotations, routes)).unwrap()["metadata"]["uid"].as_str().unwrap().to_owned()
}

pub fn annotate(t: &Test<'_>, kind: &str, name: &str, annotations: Value) {
    t.patch(kind, name, json!({"metadata": {"annotations": prefixed(&annotations)}}));
}

pub fn name_of(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

/// Waits until the Checks of the test's namespace are exactly those of these URLs.
#[track_caller]
pub fn has_checks(t: &Test<'_>, urls: &[&str]) {
    let mut urls = urls.to_vec();
    urls.sort_unstable();
    eventually(&format!("the Checks {urls:?}"), || {
        let checks = t.list(CHECK);
        let mut seen: Vec<_> = checks.iter().map(|check| check["spec"]["url"].as_str().unwrap()).collect();
        seen.sort_unstable();
        if seen == urls { Ok(()) } else { Err(format!("{seen:?}")) }
    });
}

/// Waits until the Check of a URL has these fields in its spec.
#[track_caller]
pub fn check(t: &Test<'_>, url: &str, fields: Value) -> Value {
    eventually(&format!("the Check of {url} to have {fields}"), || {
        let check = t.list(CHECK).into_iter().find(|check| check["spec"]["url"] == url).ok_or("none")?;
        let fits = fields.as_object().unwrap().iter().all(|(key, value)| check["spec"][key] == *value);
        if fits { Ok(check) } else { Err(check["spec"].to_string()) }
    })
}

/// Waits until an Ingress has had a whole reconcile since now.
#[track_caller]
pub fn reconcile(t: &Test<'_>, run: &Running<'_>, name: &str) {
    for _ in 0..2 {
        let reconciles = || run.passes(name.rsplit('/').next().unwrap());
        let before = reconciles();
        t.patch(
            "Ingress",
            name,
            json!({"metadata": {"annotations": {"nudge": fastrand::u64(..).to_string()}}}),
        );
        until("a reconcile", || reconciles() > before);
    }
}

/// Waits for an Event about an Ingress that has all these words.
#[track_caller]
pub fn records(t: &Test<'_>, name: &str, reason: &str, words: &[&str]) -> Value {
    eventually(&format!("{reason} with {words:?}"), || {
        let events = t.events(name);
        let fits = |event: &&Value| {
            event["reason"] == reason
                && words.iter().all(|word| event["note"].as_str().unwrap().contains(word))
        };
        let notes = || events.iter().map(|event| event["note"].to_string()).collect();
        events.iter().find(fits).cloned().ok_or_else(notes)
    })
}

#[track_caller]
pub fn assert_no_failure(t: &Test<'_>, run: &Running<'_>) {
    let mut events = t.list("events.k8s.io/v1/Event");
    events.retain(|event| event["reason"] == "IngressReconcileError");
    assert_eq!(events, [Value::Null; 0]);
    let complaints =
        run.lines().into_iter().filter(|line| line["level"] == "WARN" || line["level"] == "ERROR");
    assert_eq!(complaints.collect::<Vec<_>>(), [Value::Null; 0]);
    assert_eq!(run.forbidden(), [""; 0]);
}

#[test]
fn it_is_valid_alone_and_its_simulation_passes() {
    let (katalog, folder) = (file("discovery.yaml"), tempfile::tempdir().unwrap());
    std::fs::write(folder.path().join("crd.yaml"), generated_crd("uptime/probing.yaml").to_string()).unwrap();
    orkestra(repository(), &["validate", "--strict", &katalog]).success();
    orkestra(folder.path(), &["validate", "--strict", &katalog, "--crd", "crd.yaml"]).success();
    orkestra(repository(), &["simulate", &file("discovery/simulate.yaml")]).success();
    for (input, words) in [("mode=al", "`annotation-only`, `all`"), ("resync=10", "a duration")] {
        let output = orkestra(repository(), &["validate", &katalog, "--set", input]);
        assert!(output.code == Some(1) && output.stderr.contains(words), "{output:?}");
    }
}

#[test]
fn each_host_and_path_gets_one_check_and_the_checks_follow_the_ingress() {
    let t = corner();
    let run = start(&t, ALL);
    let routes = ["a.example/", "b.example/api/", "Exact b.example/api", "ImplementationSpecific c.example"];
    let mut web = manifest(&t, "web", json!({}), &routes);
    let more = rules(&["a.example/second"])[0]["http"]["paths"][0].take();
    web["spec"]["rules"][0]["http"]["paths"].as_array_mut().unwrap().push(more);
    web["spec"]["rules"].as_array_mut().unwrap().push(json!({"host": "bare.example"}));
    let uid = t.put(&web).unwrap()["metadata"]["uid"].take();
    let mut urls = vec![
        "http://a.example/",
        "http://a.example/second",
        "http://b.example/api/",
        "http://c.example/",
        "http://bare.example/",
    ];
    has_checks(&t, &urls);
    let expected = json!({
        "url": "http://a.example/second", "method": "GET", "expectStatus": [200], "interval": "60s",
        "displayName": "a.example/second", "project": t.namespace, "paused": false, "ignored": false,
        "externalId": format!("{}|a.example|/second", uid.as_str().unwrap()),
    });
    assert_eq!(check(&t, "http://a.example/second", json!({}))["spec"], expected);

    ingress(&t, "web", json!({}), &["a.example/", "ImplementationSpecific d.example/plain"]);
    urls.push("http://d.example/plain");
    has_checks(&t, &urls);
    assert_eq!(t.events("web"), [Value::Null; 0]);
    assert_no_failure(&t, &run);
}

#[test]
fn https_is_used_where_tls_covers_the_host_or_where_it_is_asked_for() {
    let t = corner();
    let mut run = start(&t, ALL);
    let hosts = ["exact.example/", "x.a.example/", "a.example/", "x.y.a.example/", "plain.example/"];
    ingress(&t, "web", json!({}), &hosts);
    let before = check(&t, "http://exact.example/", json!({}));
    let tls = json!([{"secretName": "no-hosts"}, {"hosts": ["*.a.example"]}, {"hosts": ["other.example", "exact.example"]}]);
    t.patch("Ingress", "web", json!({"spec": {"tls": tls}}));
    let by_tls = [
        "https://exact.example/",
        "https://x.a.example/",
        "http://a.example/",
        "http://x.y.a.example/",
        "http://plain.example/",
    ];
    has_checks(&t, &by_tls);
    assert_eq!(check(&t, "https://exact.example/", json!({}))["metadata"]["uid"], before["metadata"]["uid"]);

    let all_over = |scheme: &str| {
        let urls = hosts.map(|host| format!("{scheme}://{host}"));
        has_checks(&t, &urls.each_ref().map(String::as_str));
    };
    for scheme in ["https", "http"] {
        annotate(&t, "Ingress", "web", json!({"scheme": scheme}));
        all_over(scheme);
    }
    run.stop();
    annotate(&t, "Ingress", "web", json!({"scheme": null}));
    let _run = start(&t, &[ALL, &["--set", "scheme=https"]].concat());
    all_over("https");
    annotate(&t, "Ingress", "web", json!({"scheme": "auto"}));
    has_checks(&t, &by_tls);
}

#[test]
fn a_pattern_that_is_only_a_prefix_is_checked_at_that_prefix() {
    let t = corner();
    let run = start(&t, ALL);
    let spellings = [
        ("/*", "/"),
        ("/**", "/"),
        ("/.*", "/"),
        ("/(.*)", "/"),
        ("/?(.*)", "/"),
        ("/app/*", "/app/"),
        ("/app*", "/app"),
        ("/app/.*", "/app/"),
        ("/app/(.*)$", "/app/"),
        ("/app(/|$)(.*)", "/app"),
        ("/app($|/)(.*)", "/app"),
        ("/app(/.*)?", "/app"),
        ("/app/?(.*)", "/app"),
        (r"/v1\.0/.*", "/v1.0/"),
    ];
    let numbered = || spellings.iter().enumerate().map(|(at, paths)| (format!("h{at:02}.example"), paths));
    let routes =
        Vec::from_iter(numbered().map(|(host, (path, _))| format!("ImplementationSpecific {host}{path}")));
    // The same endpoint as the first.
    let routes = Vec::from_iter(routes.iter().map(String::as_str).chain(["h00.example/"]));
    ingress(&t, "web", json!({}), &routes);
    let urls = Vec::from_iter(numbered().map(|(host, (_, path))| format!("http://{host}{path}")));
    has_checks(&t, &Vec::from_iter(urls.iter().map(String::as_str)));
    assert_eq!(t.events("web"), [Value::Null; 0]);
    assert_no_failure(&t, &run);
}

#[test]
fn what_has_no_url_gets_no_check_and_an_event_says_why() {
    let t = corner();
    let run = start(&t, ALL);
    let routes = [
        "/podinfo",
        "*.a.example/",
        "ImplementationSpecific a.example/*.css",
        "ImplementationSpecific a.example/(a|b)(/|$)(.*)",
        "a.example/v[0-9]+",
        "Exact a.example/a#b",
        "Exact a.example/c++",
    ];
    ingress(&t, "web", json!({}), &routes);
    let reasons = [
        r#""/podinfo": its rule has no host"#,
        r#""*.a.example/": its host is a wildcard"#,
        r#""a.example/*.css": its path is a pattern"#,
        r#""a.example/(a|b)(/|$)(.*)": its path is a pattern"#,
        r#""a.example/v[0-9]+": its path is a pattern"#,
        r#""a.example/a#b": its path cannot be part of a URL"#,
    ];
    records(&t, "web", "EndpointSkipped", &reasons);
    has_checks(&t, &["http://a.example/c++"]);

    annotate(&t, "Ingress", "web", json!({"path": "/healthz?deep=1"}));
    has_checks(&t, &["http://a.example/c++", "http://a.example/healthz?deep=1"]);

    let mut fallback = manifest(&t, "fallback", json!({}), &[]);
    fallback["spec"] = json!({"defaultBackend": {"service": {"name": "web", "port": {"number": 80}}}});
    t.put(&fallback).unwrap();
    records(&t, "fallback", "EndpointSkipped", &["default backend"]);
    assert_no_failure(&t, &run);
}

#[test]
fn by_default_an_ingress_opts_in_and_in_the_mode_all_it_opts_out() {
    let t = corner();
    for (name, enabled) in [("yes", json!("true")), ("no", json!("false"))] {
        ingress(&t, name, json!({"enabled": enabled}), &[&format!("{name}.example/")]);
    }
    ingress(&t, "silent", json!({}), &["silent.example/", "*.silent.example/"]);
    let mut run = start(&t, &[]);
    ["no", "silent"].iter().for_each(|name| reconcile(&t, &run, name));
    has_checks(&t, &["http://yes.example/"]);
    assert_eq!(t.events("silent"), [Value::Null; 0]);
    run.stop();

    let run = start(&t, ALL);
    reconcile(&t, &run, "no");
    has_checks(&t, &["http://yes.example/", "http://silent.example/"]);
}

#[test]
fn classes_are_allowed_and_denied_by_the_field_or_the_old_annotation() {
    let t = corner();
    let classes = [
        ("public", Some("public"), None),
        ("old-public", None, Some("public")),
        ("internal", Some("internal"), None),
        ("old-internal", None, Some("internal")),
        ("field-wins", Some("internal"), Some("public")),
        ("other", Some("other"), None),
        ("classless", None, None),
    ];
    for (name, field, annotation) in classes {
        ingress(&t, name, json!({"enabled": "true"}), &[&format!("{name}.example/")]);
        let metadata = json!({"annotations": {"kubernetes.io/ingress.class": annotation}});
        t.patch("Ingress", name, json!({"metadata": metadata, "spec": {"ingressClassName": field}}));
    }
    let mut urls = vec!["http://public.example/", "http://old-public.example/"];
    for allow in ["classAllow=[public, internal]", "classAllow=[]"] {
        let run = start(&t, &["--set", allow, "--set", "classDeny=[internal]"]);
        until("every first reconcile", || classes.iter().all(|(name, ..)| run.passes(name) > 0));
        has_checks(&t, &urls);
        urls.extend(["http://other.example/", "http://classless.example/"]);
    }
}

#[test]
fn the_challenges_of_cert_manager_leave_no_check_behind() {
    let t = corner();
    let run = start(&t, ALL);
    let challenge = "ImplementationSpecific a.example/.well-known/acme-challenge/token";
    let mut solver = manifest(&t, "cm-acme-http-solver-x", json!({"path": "/inherited"}), &[challenge]);
    solver["metadata"]["labels"] = json!({"acme.cert-manager.io/http01-solver": "true"});
    t.put(&solver).unwrap();
    ingress(&t, "edited-in-place", json!({}), &[challenge, "a.example/"]);
    ["cm-acme-http-solver-x", "edited-in-place"].iter().for_each(|name| reconcile(&t, &run, name));
    has_checks(&t, &["http://a.example/"]);
    assert_eq!(t.list("events.k8s.io/v1/Event"), [Value::Null; 0]);
}

#[test]
fn names_are_valid_and_stable_and_differ_where_slugs_are_alike() {
    let t = corner();
    let run = start(&t, ALL);
    let long_host = format!("{0}.{0}.{0}.example", "h".repeat(63));
    let routes = ["/a-b", "/a/b", "/A/b", "/a.b", "/größe", "/%2e"].map(|path| format!("a.example{path}"));
    let routes = [&routes[..], &["/x", "/y"].map(|path| format!("{long_host}{path}"))].concat();
    ingress(&t, "web", json!({}), &routes.iter().map(String::as_str).collect::<Vec<_>>());
    let urls: Vec<_> = routes.iter().map(|route| format!("http://{route}")).collect();
    has_checks(&t, &urls.iter().map(String::as_str).collect::<Vec<_>>());
    // Clusters store these names, so a change here would orphan every Check.
    assert_eq!(name_of(&check(&t, "http://a.example/a/b", json!({}))), "a-example-a-b-a7c03eb1");
    assert_no_failure(&t, &run);
}

#[test]
fn an_ingress_with_many_paths_gets_all_its_checks_once() {
    const PATHS: usize = 60;
    let t = corner();
    let routes: Vec<_> = (0..PATHS).map(|at| format!("a.example/{at}")).collect();
    ingress(&t, "web", json!({"name": "Many"}), &routes.iter().map(String::as_str).collect::<Vec<_>>());
    let mut run = start(&t, ALL);
    until("the reconcile", || run.passes("web") > 0);
    run.restart();
    until("the reconcile after the restart", || run.passes("web") > 0);
    assert_eq!((t.list(CHECK).len(), run.writes().len()), (PATHS, PATHS));
}
