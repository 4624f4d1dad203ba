//! Remote reconcilers: the request, the reply, and every way in which a reply can be wrong.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::{Arc, Barrier};

use orkestra_tests::*;

use crate::reconcilers::config_map;

/// Answers with what the CR's spec has as `reply`, or as `raw` text with a `code`.
fn scripted() -> Webhook {
    let never = Arc::new(Barrier::new(usize::MAX));
    Webhook::start(move |hit| {
        let spec = &hit.json()["object"]["spec"];
        match spec["raw"].as_str() {
            Some("late") => Answer::ok(never.wait().is_leader()),
            Some("huge") => {
                Answer::ok(json!({"result": "ok", "resources": [], "status": {"a": "x".repeat(5 << 20)}}))
            }
            Some(text) => Answer::new(spec["code"].as_u64().unwrap_or(200).try_into().unwrap(), text),
            None => Answer::ok(&spec["reply"]),
        }
    })
}

fn remote(endpoint: &str, more: &str) -> String {
    let kinds = "[{kind: ConfigMap}, {kind: Secret}, {group: apps, plural: deployments}]";
    operator(
        "Widget",
        &format!(
            "reconcile: {{default: false, remote: {{endpoint: '{endpoint}', managedResources: {kinds}, {more}}}}}"
        ),
    )
}

fn ok(resources: Value) -> Value {
    json!({"reply": {"result": "ok", "resources": resources}})
}

#[test]
fn with_reads_the_request_contains_no_more_even_if_another_entry_caches_more() {
    let (t, server) = (Test::bare(), scripted());
    let narrow = remote(&server.url, "").replace("default: false", "default: false, reads: [spec.reply]");
    let other = "runtime: {ignoreStatusPatch: true}\nemit: {events: {E: {type: Normal, reason: E, message: '{{ .spec.size }}'}}}";
    let _run = t.run(&[narrow, operator("Widget", other).replace("widget:", "other:")].join("---\n"));
    t.cr("Widget", "w", json!({"reply": ok(json!([]))["reply"], "size": 3}));
    t.ready("Widget", "w");
    let request = server.hits("/").pop().unwrap().json();
    assert_eq!([&request["object"]["spec"], &request["prepared"]["spec"]], [&ok(json!([])); 2]);
    assert_eq!(request["object"]["metadata"]["name"], "w");
}

#[test]
fn the_request_contains_the_cr_its_context_and_the_credential() {
    let (t, server) = (Test::bare(), scripted());
    t.apply("{apiVersion: v1, kind: Secret, metadata: {name: token}, stringData: {key: sesame}}");
    let more = "args: {size: '{{ .spec.size }}'}, auth: {secretRef: {name: token, namespace: $NS, key: key}}, \
                payload: {object: {exclude: [spec.private]}, children: {resources: [configmaps], exclude: [metadata.labels]}}";
    let run = t.run(&remote(&format!("{}/{{{{ .metadata.name }}}}", server.url), more));
    let mut spec =
        ok(json!([config_map("a", "text"), {"type": "secret", "fields": {"name": "s", "data": {"a": "b"}}}]));
    (spec["size"], spec["private"]) = (3.into(), "hidden".into());
    t.cr("Widget", "w", spec);
    t.ready("Widget", "w");
    run.nudge(&t, "Widget", "w");

    let hit = server.hits("/w").pop().unwrap();
    assert_eq!(
        [&*hit.method, hit.header("authorization"), hit.header("content-type")],
        ["POST", "Bearer sesame", "application/json"]
    );
    let request = hit.json();
    assert_eq!(request["key"], t.expand("$NS/w"));
    assert_eq!(request["gvk"], json!({"Group": "test.orkestra.dev", "Version": "v1", "Kind": "Widget"}));
    assert_eq!(
        [
            &request["object"]["spec"]["size"],
            &request["prepared"]["spec"]["size"],
            &request["args"]["size"],
            &request["prepared"]["args"]["size"]
        ],
        [3; 4]
    );
    let children = &request["prepared"]["children"];
    assert_eq!(children["configmaps"]["a"]["data"]["text"], "text");
    assert!(
        children["configmap"]["metadata"]["labels"].is_null()
            && children["secrets"].is_null()
            && !hit.body.contains("hidden"),
        "{request}"
    );
}

#[test]
fn a_host_that_the_cr_chose_is_sent_no_secret() {
    let (t, server) = (Test::bare(), scripted());
    let run = t.run(&remote("{{ .spec.url }}", "auth: {env: HOME}"));
    let mut spec = ok(json!([{"type": "secret", "fields": {"name": "s", "data": {"password": "hunter2"}}}]));
    spec["url"] = server.url.clone().into();
    t.cr("Widget", "w", spec);
    t.ready("Widget", "w");
    run.nudge(&t, "Widget", "w");
    let hit = server.hits("/").pop().unwrap();
    assert_eq!(hit.json()["prepared"]["children"]["secret"]["data"]["password"], "[redacted]");
    assert!(hit.header("authorization").is_empty() && !hit.body.contains("aHVudGVyMg"));
}

#[test]
fn a_reply_can_use_shorthands_merge_status_requeue_and_leave_the_children_alone() {
    let (t, server) = (Test::bare(), scripted());
    let _run = t.run(&remote(&server.url, "timeout: 30s"));
    let deployment =
        json!({"type": "deployment", "fields": {"name": "web", "image": "nginx", "replicas": 2}});
    t.cr(
        "Widget",
        "w",
        json!({"reply": {"result": "ok", "status": {"a": 1, "b": 2}, "resources": [deployment]}}),
    );
    t.reaches("Widget", "w", "ChildNotReady");
    assert_eq!(t.exists("Deployment", "web")["spec"]["replicas"], 2);

    t.cr(
        "Widget",
        "w",
        json!({"raw": r#"{"result": "requeue", "requeueAfter": "50ms", "status": {"a": null}}"#}),
    );
    let status = t.reaches("Widget", "w", "ChildNotReady")["status"].take();
    assert_eq!((status.get("a"), &status["b"]), (None, &json!(2)));
    server.wait("/", 8);
    assert!(t.get("Deployment", "web").is_some());

    t.cr("Widget", "w", ok(json!([])));
    t.ready("Widget", "w");
    assert!(t.get("Deployment", "web").is_none());
}

#[test]
fn a_bad_reply_fails_the_reconcile_and_changes_no_child() {
    let (t, server) = (Test::bare(), scripted());
    let run = t.run(&remote(&server.url, "timeout: 5s"));
    t.cr("Widget", "w", ok(json!([config_map("kept", "first"), config_map("other", "first")])));
    t.ready("Widget", "w");
    let beside = |bad: Value| ok(json!([config_map("kept", "second"), config_map("new", "second"), bad]));
    let elsewhere =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "x", "namespace": "default"}});
    for (spec, cause) in [
        (json!({"raw": "late"}), "no reply within 5s"),
        (json!({"raw": "huge"}), "over the limit of 4 MiB"),
        (json!({"raw": r#"{"error": "out of disk"}"#, "code": 500}), "answered with status 500: out of disk"),
        (json!({"raw": r#"{"result": "ok", "resources": []}"#, "code": 201}), "answered with status 201"),
        (json!({"raw": "<html>"}), "malformed reply"),
        (json!({"raw": r#"{"result": "ok", "resources": []} x"#}), "trailing characters"),
        (json!({"reply": {"resources": []}}), "missing field `result`"),
        (json!({"reply": {"result": "fine"}}), "unknown variant `fine`"),
        (json!({"reply": {"result": "ok", "children": []}}), "unknown field `children`"),
        (json!({"reply": {"result": "ok", "resources": [], "requeueAfter": "soon"}}), "requeueAfter"),
        (
            json!({"reply": {"result": "ok", "resources": ["hunter2"]}}),
            "resources[0]: invalid type: string [redacted]",
        ),
        (json!({"reply": {"result": "error", "error": "no quota", "resources": []}}), "no quota"),
        (
            beside(json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}})),
            "Pod (v1) is not in managedResources",
        ),
        (
            beside(json!({"type": "service", "fields": {"port": 80}})),
            "Service (v1) is not in managedResources",
        ),
        (beside(json!({"type": "pudding"})), "there is no shorthand"),
        (beside(json!({"type": "deployment", "fields": {"image": "a", "replcas": 1}})), "replcas"),
        (beside(json!({"apiVersion": "v1", "kind": "ConfigMap"})), "its name is empty"),
        (beside(json!({"metadata": {"name": "x"}})), "needs `apiVersion` and `kind`"),
        (beside(config_map("kept", "third")), "twice"),
        (beside(elsewhere), "runtime.targetNamespaces"),
    ] {
        t.cr("Widget", "w", spec.clone());
        let error = t.failed("Widget", "w");
        assert!(error.contains(cause), "{spec}: {error}");
    }
    let of_children: Vec<_> = run
        .writes()
        .into_iter()
        .filter(|write| !write.contains("widgets") && !write.contains("events"))
        .collect();
    assert_eq!(of_children, ["patch configmaps kept", "patch configmaps other"]);
}

#[test]
fn the_published_schemas_are_current() {
    for (name, schema) in ["request", "reply"].into_iter().zip(orkestra_core::reconciler::wire::schemas()) {
        let (path, text) =
            (repository().join(format!("docs/schemas/remote-{name}.json")), format!("{schema:#}\n"));
        if std::env::var_os("UPDATE_DOCS").is_some() {
            std::fs::write(&path, &text).unwrap();
        }
        assert!(std::fs::read_to_string(&path).unwrap() == text, "run this test with UPDATE_DOCS=1");
    }
}

/// Starts the example's reconciler, and returns its URL.
pub fn python_example() -> (KillOnDrop, String) {
    let python = Command::new("python3")
        .arg(repository().join("examples/remote/reconciler.py"))
        .arg("0")
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn();
    let mut python = KillOnDrop(python.expect("python3 is installed"));
    let url = BufReader::new(python.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    (python, url)
}

#[test]
fn the_python_example_divides_a_network() {
    const NETWORK: &str = "example.orkestra.dev/v1/Network";
    let (t, example) = (Test::bare(), repository().join("examples/remote"));
    let (_python, url) = python_example();
    let _run = t.launch(&Launch::with(&[
        example.to_str().unwrap(),
        "--apply-cr",
        "-n",
        "$NS",
        "--set",
        &format!("endpoint={url}"),
    ]));
    assert_eq!(t.told("office", &["Ready"])[0]["note"], "3 zones have 16384 addresses each");
    assert_eq!(t.exists("ConfigMap", "office-east")["data"]["cidr"], "10.20.128.0/18");

    t.patch(NETWORK, "office", json!({"spec": {"zones": ["north", "south"]}}));
    t.gone("ConfigMap", "office-east");
    t.patch(NETWORK, "office", json!({"spec": {"cidr": "10.20.0.0/33"}}));
    assert!(t.failed(NETWORK, "office").contains("10.20.0.0/33"));
    assert_eq!(t.exists("ConfigMap", "office-south")["data"]["cidr"], "10.20.128.0/17");
}
