//! The uptime example's discovery: annotations, what a Namespace hands down, and the two scopes.

use orkestra_tests::*;

use crate::uptime_discovery::*;

#[test]
fn annotations_set_the_name_interval_path_method_and_codes() {
    let t = corner();
    let run = start(&t, &[]);
    let annotations =
        json!({"enabled": "true", "name": "My App (production)", "interval": "1m", "path": "/healthz"});
    ingress(&t, "my-app", annotations, &["app.example/", "app.example/api"]);
    check(&t, "http://app.example/healthz", json!({"displayName": "My App (production)", "interval": "1m"}));

    let path = "/api/webhook/slack/interactivity";
    let annotations = json!({"enabled": "true", "path": path, "method": "POST", "expect-status": "403"});
    ingress(&t, "receiver", annotations, &["hooks.example/"]);
    let hook = format!("http://hooks.example{path}");
    check(&t, &hook, json!({"method": "POST", "expectStatus": [403]}));
    has_checks(&t, &["http://app.example/healthz", &hook]);

    annotate(
        &t,
        "Ingress",
        "my-app",
        json!({"path": null, "method": "head", "project": "Shop", "interval": " 5 "}),
    );
    let name = "My App (production) (app.example/api)";
    check(
        &t,
        "http://app.example/api",
        json!({"displayName": name, "method": "HEAD", "project": "Shop", "interval": "5m"}),
    );
    assert_eq!(t.list("events.k8s.io/v1/Event"), [Value::Null; 0]);
    assert_no_failure(&t, &run);
}

#[test]
fn expect_status_is_a_list_for_every_path_or_a_map_by_path() {
    let t = corner();
    let run = start(&t, ALL);
    ingress(&t, "web", json!({}), &["a.example/hook", "a.example/health/", "a.example/"]);
    let paths = ["/hook", "/health/", "/"];
    for (written, codes) in [
        ("403,404", json!([[403, 404], [403, 404], [403, 404]])),
        ("/hook=403;/health=200,204;500", json!([[403], [200, 204], [500]])),
        (" /hook/ = 401 , 402 ;; /=302;", json!([[401, 402], [200], [302]])),
        ("/hook=abc;health=201;/health=202;/=99;=203;204,x;600;/=;418", json!([[418], [202], [418]])),
    ] {
        assert_eq!(t.events("web"), [Value::Null; 0]);
        annotate(&t, "Ingress", "web", json!({"expect-status": written}));
        for (at, path) in paths.iter().enumerate() {
            check(&t, &format!("http://a.example{path}"), json!({"expectStatus": codes[at]}));
        }
    }
    let skipped =
        [r#""/hook=abc""#, r#""health=201""#, r#""/=99""#, r#""=203""#, r#""204,x""#, r#""600""#, r#""/=""#];
    let event = records(&t, "web", "InvalidAnnotation", &skipped);
    assert!(event["type"] == "Warning" && !event["note"].to_string().contains("202"), "{event}");
    assert_no_failure(&t, &run);
}

#[test]
fn a_malformed_annotation_is_reported_and_the_rest_apply() {
    let t = corner();
    annotate(&t, "Namespace", "$NS", json!({"interval": "2m"}));
    let run = start(&t, ALL);
    let huge = "200;".repeat(20_000);
    let mistakes = [
        ("enabled", "maybe", "is not true or false"),
        ("allow-removal", "yes please", "is not true or false"),
        ("interval", "soon", "from 1s to 24h"),
        ("interval", "0", "from 1s to 24h"),
        ("interval", "25h", "from 1s to 24h"),
        ("interval", "99999999999999999999", "from 1s to 24h"),
        ("interval", "1.5m", "from 1s to 24h"),
        ("method", "DELETE", "is not GET, HEAD or POST"),
        ("scheme", "ftp", "is not auto, http or https"),
        ("path", "healthz", "is not a path"),
        ("path", "/a b", "is not a path"),
        ("path", "/a|b", "is not a path"),
        ("expect-status", &huge, "is over 4,096 bytes"),
        ("intervall", "1m", "unknown annotation"),
    ];
    for (at, (key, value, problem)) in mistakes.into_iter().enumerate() {
        ingress(
            &t,
            &format!("web-{at}"),
            json!({key: value, "project": "kept"}),
            &[&format!("h{at}.example/")],
        );
        records(&t, &format!("web-{at}"), "InvalidAnnotation", &[&format!("/{key} of the Ingress"), problem]);
        let fallbacks = json!({"project": "kept", "interval": "2m", "method": "GET", "expectStatus": [200]});
        check(&t, &format!("http://h{at}.example/"), fallbacks);
    }
    annotate(&t, "Namespace", "$NS", json!({"interval": "never"}));
    records(&t, "web-0", "InvalidAnnotation", &[r#"/interval of the Namespace: "never""#]);
    check(&t, "http://h0.example/", json!({"interval": "60s"}));
    assert_no_failure(&t, &run);
}

#[test]
fn the_text_of_an_annotation_stays_text() {
    let t = corner();
    let run = start(&t, ALL);
    for text in ["{{ .metadata.uid }}", "x\"\npaused: true\n#", "true", "0123", "[a, {b: c}]", "%s ${0} null"]
    {
        ingress(&t, "web", json!({"name": text, "project": text, "icon": text}), &["a.example/"]);
        check(
            &t,
            "http://a.example/",
            json!({"displayName": text, "project": text, "icon": text, "paused": false}),
        );
    }
    ingress(&t, "web", json!({"path": "/{{.kind}}"}), &["a.example/"]);
    has_checks(&t, &["http://a.example/", "http://a.example/{{.kind}}"]);
    annotate(&t, "Ingress", "web", json!({"path": "@b.example/"}));
    records(&t, "web", "InvalidAnnotation", &["@b.example/"]);
    has_checks(&t, &["http://a.example/", "http://a.example/{{.kind}}"]);
    assert_no_failure(&t, &run);
}

#[test]
fn an_ingress_beats_its_namespace_which_beats_the_default_and_takes_effect_at_once() {
    let t = corner();
    let _run = start(&t, &["--set", "interval=3m"]);
    ingress(&t, "inherits", json!({}), &["inherits.example/"]);
    ingress(
        &t,
        "own",
        json!({"interval": "30s", "expect-status": "/hook=403"}),
        &["own.example/", "own.example/hook"],
    );
    ingress(&t, "out", json!({"enabled": "false"}), &["out.example/"]);
    annotate(&t, "Namespace", "$NS", json!({"enabled": "true", "interval": "5", "expect-status": "204"}));
    check(&t, "http://inherits.example/", json!({"interval": "5m", "expectStatus": [204]}));
    check(&t, "http://own.example/", json!({"interval": "30s", "expectStatus": [204]}));
    check(&t, "http://own.example/hook", json!({"expectStatus": [403]}));

    annotate(&t, "Namespace", "$NS", json!({"interval": null}));
    check(&t, "http://inherits.example/", json!({"interval": "3m"}));
    has_checks(&t, &["http://inherits.example/", "http://own.example/", "http://own.example/hook"]);
}

#[test]
fn an_ingress_that_is_seen_before_its_namespace_waits_for_it() {
    let t = corner();
    let (proxy, katalog) = (Proxy::start(&t), file("discovery.yaml"));
    let run =
        t.launch(&proxy.carry(Launch::with(&[&[&katalog, "--namespace", "$NS,$NS-new"], ALL].concat())));
    ingress(&t, "first", json!({}), &["a.example/"]);
    has_checks(&t, &["http://a.example/"]);

    proxy.treat(|asked| {
        if asked.uri.starts_with("/api/v1/namespaces?") { Treatment::Stall } else { Treatment::Forward }
    });
    // In one write, or a reconcile could see the Namespace before its annotations.
    let annotations = prefixed(&json!({"enabled": "false", "interval": "5"}));
    let metadata = json!({"name": "$NS-new", "annotations": annotations});
    t.apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}).to_string());
    ingress(&t, "$NS-new/out", json!({}), &["out.example/"]);
    ingress(&t, "$NS-new/in", json!({"enabled": "true"}), &["in.example/"]);
    until("both to be seen", || run.passes("out") > 0 && run.passes("in") > 0);
    intervals_are(&t, "$NS-new", &[]);
    proxy.treat(|_| Treatment::Forward);
    intervals_are(&t, "$NS-new", &["5m"]);
}

/// Makes namespaces that opt in, each with an Ingress that only inherits and one that opts in itself.
fn populate(t: &Test<'_>, namespaces: &[&str]) {
    for namespace in namespaces {
        t.apply(&format!("{{apiVersion: v1, kind: Namespace, metadata: {{name: {namespace}}}}}"));
        annotate(t, "Namespace", namespace, json!({"enabled": "true", "interval": "5"}));
        ingress(t, &format!("{namespace}/inherits"), json!({}), &["inherits.example/"]);
        ingress(t, &format!("{namespace}/own"), json!({"enabled": "true"}), &["own.example/"]);
    }
}

#[track_caller]
fn intervals_are(t: &Test<'_>, namespace: &str, intervals: &[&str]) {
    t.wait(CHECK, &format!("{namespace}/"), |list| {
        list["items"].as_array().unwrap().iter().map(|check| &check["spec"]["interval"]).eq(intervals)
    });
}

#[test]
fn in_the_whole_cluster_one_watch_serves_every_namespace_and_ingresses_are_only_read() {
    let t = corner();
    let namespaces = ["$NS-a", "$NS-b", "$NS-c"];
    populate(&t, &namespaces);
    let own_only = "spec: {crds: {discovery: {operatorBox: {runtime: {allowedNamespaces: [$NS-*]}}}}}";
    t.write(
        "katalog.yaml",
        &format!("kind: Komposer\nimports: {{files: ['{}']}}\n{own_only}", file("discovery.yaml")),
    );
    let run = launch(&t, &[]);
    namespaces.iter().for_each(|namespace| intervals_are(&t, namespace, &["5m", "5m"]));
    annotate(&t, "Namespace", "$NS-b", json!({"interval": "7"}));
    intervals_are(&t, "$NS-b", &["7m", "7m"]);
    let of_namespaces = run.requests().into_iter().filter(|request| request.resource == "namespaces");
    assert_eq!(of_namespaces.map(|request| request.verb).collect::<Vec<_>>(), ["list", "watch"]);
    assert_eq!(run.forbidden(), [""; 0]);

    let mut granted = Account::granted(&Account::manifests(&t, &[&file("discovery.yaml")]));
    granted.retain(|permission| permission.contains("ingresses") || permission.contains("namespaces"));
    granted.sort();
    assert_eq!(granted, ["list ingresses", "list namespaces", "watch ingresses", "watch namespaces"]);
}

#[test]
fn the_scope_namespace_needs_only_roles_and_a_list_of_namespaces_narrows_either_scope() {
    let t = corner();
    populate(&t, &["$NS-a", "$NS-b", "$NS-c"]);
    let katalog = file("discovery.yaml");
    let narrowed = [&katalog, "--namespace", "$NS-a,$NS-b"];
    let with_roles = [&narrowed[..], &["--set", "scope=namespace"]].concat();
    let manifests = Account::manifests(&t, &with_roles);
    assert!(
        manifests.iter().all(|one| one["kind"] == "Role" || one["kind"] == "RoleBinding"),
        "{manifests:?}"
    );

    let mut run = launch(&t, &with_roles);
    for namespace in ["$NS-a", "$NS-b"] {
        reconcile(&t, &run, &format!("{namespace}/inherits"));
        intervals_are(&t, namespace, &["60s"]);
    }
    assert_eq!(run.requests().into_iter().find(|request| request.resource == "namespaces"), None);
    assert_no_failure(&t, &run);
    run.stop();

    let _run = launch(&t, &narrowed);
    ["$NS-a", "$NS-b"].iter().for_each(|namespace| intervals_are(&t, namespace, &["5m", "5m"]));
    intervals_are(&t, "$NS-c", &[]);
}
