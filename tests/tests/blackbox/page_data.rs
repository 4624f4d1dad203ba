//! What the page is sent, and what it is not.

use orkestra_tests::*;

fn about(t: &Test<'_>, run: &Running<'_>, route: &str, operator: &str) -> Served {
    run.get(&t.expand(&format!("/katalog/_page/{route}?operator={operator}&cr=$NS/a")))
}

#[test]
fn each_reconcile_says_what_woke_it() {
    let t = Test::bare();
    t.cr("Widget", "a", json!({"size": 1}));
    t.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {mode: a}}");
    let run = t.run(&operator(
        "Widget",
        r#"
observe:
  cross: [{apiVersion: v1, kind: ConfigMap, selector: {name: settings}, as: settings}]
reconcile:
  resync: 2s
  onReconcile:
    configMaps: [{name: own, data: {size: "{{ toInt .spec.size }}", mode: "{{ .cross.settings.data.mode }}"}}]"#,
    ));
    let woken_by = |cause: &str, name: Option<&str>| {
        eventually(&format!("a pass for {cause}"), || {
            let reconciles = about(&t, &run, "cr", "widget").json()["passes"].take();
            let is_it = |spur: &Value| spur["cause"] == cause && spur["object"]["name"].as_str() == name;
            let mut all = reconciles.as_array().into_iter().flatten();
            all.find(|pass| pass["wokenBy"].as_array().unwrap().iter().any(is_it))
                .cloned()
                .ok_or(reconciles.to_string())
        })
    };
    assert_eq!(
        woken_by("start", None)["changes"],
        json!([{"verb": "created", "object": t.expand("ConfigMap $NS/own")}])
    );
    assert_eq!(woken_by("resync", None)["changes"], json!([]));
    t.patch("ConfigMap", "settings", json!({"data": {"mode": "b"}}));
    woken_by("read", Some("settings"));
    t.delete("ConfigMap", "own");
    woken_by("child", Some("own"));
    t.cr("Widget", "a", json!({"size": "large"}));
    assert_eq!(woken_by("edited", None)["state"], "failing");
    t.patch("ConfigMap", "settings", json!({"data": {"mode": "c"}}));
    woken_by("retry", None);
}

#[test]
fn a_child_that_the_server_refuses_is_not_shown_as_ready() {
    let t = Test::bare();
    t.cr("Widget", "a", json!({"ports": {"old": 80}}));
    let services = "[{name: '{{ .item }}', port: '{{ .value }}', forEach: {field: spec.ports}}]";
    let run = t.run(&operator("Widget", &format!("reconcile: {{onReconcile: {{services: {services}}}}}")));
    t.ready("Widget", "a");
    t.cr("Widget", "a", json!({"ports": {"good": 80, "new": 99999, "old": 99999}}));
    let children = eventually("the failure", || {
        let cr = about(&t, &run, "cr", "widget").json();
        if cr["state"] == "failing" { Ok(cr["children"].clone()) } else { Err(cr.to_string()) }
    });
    let shown = |child: &Value| json!([child["name"], child["state"], child["message"]]);
    assert_eq!(
        children.as_array().unwrap().iter().map(shown).collect::<Value>(),
        json!([
            ["new", "failed", "the API server refused it, so it was not made"],
            ["old", "failed", "the API server refused it, so it is as it was"],
            ["good", "ready", null],
        ])
    );
}

#[test]
fn no_spec_or_secret_is_shown_and_explaining_writes_and_calls_nothing() {
    let (t, hook) = (Test::bare(), Webhook::start(|_| Answer::ok("{}")));
    let secretive = r#"
observe: {events: {news: {reason: "{{ .spec.word }}"}}}
reconcile:
  onReconcile:
    secrets: [{name: own, data: {password: "{{ .spec.password }}"}}]
    configMaps:
      - name: own
        data: {word: "{{ .spec.word }}"}
        when:
          - {field: .spec.word, notEquals: "{{ .spec.password }}"}
          - {field: .spec, exists: true}
      - name: other
        when: [{field: .metadata.name, equals: "{{ .spec.word }}"}]
emit:
  events:
    Odd: {type: Normal, reason: Odd, message: odd, when: [{field: .children.secret, exists: true}, {field: .spec.word, greaterThan: 1}]}"#;
    let calling = format!("reconcile:\n  onReconcile:\n    external: [{{name: ask, url: '{}/'}}]", hook.url);
    let entry = |kind: &str, operator_box: &str| {
        let plural = format!("plural: {}s, version: v1", kind.to_lowercase());
        operator(kind, operator_box).replacen("version: v1", &plural, 1)
    };
    t.write("katalog.yaml", &format!("{}---\n{}", entry("Widget", secretive), entry("Gadget", &calling)));
    let account = Account::generated(&t, &["--namespace", &t.namespace]);
    t.cr("Widget", "a", json!({"word": "planted-word", "password": "planted-password"}));
    t.cr("Gadget", "a", json!({}));
    let run = t.launch(&account.launch(&["--namespace", "$NS"]));
    t.ready("Widget", "a");
    t.ready("Gadget", "a");
    let (writes, calls) = (run.writes(), hook.hits("/").len());

    for route in ["cr", "explain"] {
        let served = about(&t, &run, route, "widget");
        // The second is how the first starts in base64.
        assert!(
            served.code == 200 && !served.text.contains("planted") && !served.text.contains("cGxhbnRl"),
            "{served:?}"
        );
    }
    let explanation = about(&t, &run, "explain", "widget").json()["explanation"].take();
    assert_eq!((&explanation["outcome"]["state"], &explanation["changes"]), (&json!("ready"), &json!([])));
    let check = &explanation["children"][1]["conditions"][0];
    assert_eq!(
        [&check["field"], &check["test"], &check["value"]],
        [".spec.word", "notEquals [withheld]", "[withheld]"]
    );
    assert_eq!(
        about(&t, &run, "explain", "gadget").json()["explanation"]["outcome"]["state"],
        "notEvaluated"
    );
    stays("nothing is written or called", || run.writes() == writes && hook.hits("/").len() == calls);
    assert_eq!(run.forbidden(), [""; 0]);
}

#[test]
fn the_explanation_shows_status_and_identity_however_they_are_read() {
    let t = Test::bare();
    let katalog = r#"
reconcile:
  onReconcile:
    configMaps:
      - name: "{{ .metadata.name }}-{{ .index }}"
        forEach: {field: spec.words}
        or:
          - {field: "$.status.conditions[?@.type == 'Ready'].reason", equals: x}
          - {field: "{{ toUpper .status.phase }}", equals: "{{ .metadata.name }}"}
          - {field: metadata.name, equals: x}
          - {field: "{{ .status.phase }}{{ .spec.secret }}", equals: x}
          - {field: "$.status[?@ == $.spec.secret]", exists: true}
          - {field: "{{ .item }}", equals: "{{ .item }}!"}
          - {field: "{{ .metadata }}", equals: x}
emit: {status: {fields: [{path: phase, value: up}]}}"#;
    let run = t.run(&operator("Widget", katalog));
    t.cr("Widget", "a", json!({"secret": "up", "words": ["planted"]}));
    t.ready("Widget", "a");
    let shown = json!([
        [r#""ReconcileSucceeded""#, r#"equals "x""#],
        [r#""UP""#, r#"equals "a""#],
        [r#""a""#, r#"equals "x""#],
        ["[withheld]", r#"equals "x""#],
        ["[withheld]", "exists"],
        ["[withheld]", "equals [withheld]"],
        ["[withheld]", r#"equals "x""#],
    ]);
    eventually("the explanation", || {
        let checks =
            about(&t, &run, "explain", "widget").json()["explanation"]["children"][0]["conditions"].take();
        let found: Value =
            checks.as_array().into_iter().flatten().map(|it| json!([it["value"], it["test"]])).collect();
        if found == shown { Ok(()) } else { Err(found.to_string()) }
    });
}

#[test]
fn a_standby_explains_a_reconcile_that_would_write_and_writes_nothing() {
    let t = Test::bare();
    t.apply("{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: taken}, spec: {holderIdentity: other, leaseDurationSeconds: 3600}}");
    t.write("katalog.yaml", &operator("Widget", "reconcile: {onReconcile: {configMaps: [{name: own}]}}"));
    t.cr("Widget", "a", json!({}));
    let run = t.launch(&Launch::with(&[
        "--namespace=$NS",
        "--leader-elect",
        "--lease-namespace=$NS",
        "--lease-name=taken",
    ]));
    run.says("Standing by");
    run.started();
    assert_eq!(run.get("/katalog/_page/overview").json()["election"]["leader"], "other");
    let explanation = about(&t, &run, "explain", "widget").json()["explanation"].take();
    assert_eq!(explanation["changes"][0], t.expand("created ConfigMap $NS/own"), "{explanation}");
    stays("nothing is written", || run.writes().is_empty());
}

#[test]
fn an_entrys_endpoints_hide_it_or_its_health() {
    let t = Test::bare();
    let with = |kind: &str, endpoints: &str| {
        operator(kind, "{}")
            .replace("      operatorBox:", &format!("      endpoints: {endpoints}\n      operatorBox:"))
    };
    let run =
        t.run(&format!("{}---\n{}", with("Widget", "{health: false}"), with("Gadget", "{info: false}")));
    for kind in ["Widget", "Gadget"] {
        t.cr(kind, "a", json!({}));
        t.ready(kind, "a");
    }
    for route in ["overview", "crs", "passes"] {
        let shown = || run.get(&format!("/katalog/_page/{route}")).text;
        until("the other to show", || shown().contains("widget"));
        assert!(!shown().to_lowercase().contains("gadget"), "{}", shown());
    }
    assert_eq!(run.get("/katalog/_page/overview").json()["operators"][0]["health"], Value::Null);
    for route in ["crs", "passes"] {
        assert_eq!(run.get(&format!("/katalog/_page/{route}?operator=gadget")).code, 404);
    }
    assert_eq!(["cr", "explain"].map(|route| about(&t, &run, route, "gadget").code), [404; 2]);
    let far = run.get(&format!("/katalog/_page/crs?limit=0&page={}", usize::MAX)).json();
    assert_eq!((&far["page"], &far["items"][0]["name"]), (&json!(0), &json!("a")));
}
