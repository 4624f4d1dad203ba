//! Every example runs as a ServiceAccount that has only its generated rules. That in Rust does so in
//! its own tests.

use orkestra_tests::*;

use crate::permissions::{assert_unused_among, strict};
use crate::signals::post;
use crate::subscribers::ago;
use crate::uptime_notifying::NOTIFIER;
use crate::uptime_probing::reaches;

/// Runs an example in the whole cluster, with its samples in the test's namespace.
pub fn start<'a>(t: &Test<'a>, name: &str, inputs: &[&str], flags: &[&str]) -> (Account, Running<'a>) {
    let folder = repository().join("examples").join(name);
    t.install_samples(&compiled(&folder));
    let arguments = [&[folder.to_str().unwrap()], inputs].concat();
    let account = Account::generated(t, &arguments);
    let run = t.launch(&account.launch(&[&arguments, flags].concat()));
    run.started();
    (account, run)
}

pub fn kind(name: &str) -> String {
    format!("example.orkestra.dev/v1/{name}")
}

#[test]
fn no_example_is_left_out() {
    let files = std::fs::read_dir(repository().join("tests/tests/blackbox")).unwrap();
    let tests: String = files.filter_map(|file| std::fs::read_to_string(file.unwrap().path()).ok()).collect();
    for entry in std::fs::read_dir(repository().join("examples")).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        let is_declarative =
            entry.path().join("katalog.yaml").exists() && !entry.path().join("tests").exists();
        assert!(!is_declarative || tests.contains(&format!("start(&t, {name:?}")), "{name} has no test");
    }
}

#[test]
fn chain_uses_every_verb_that_it_is_granted() {
    let t = strict();
    let (account, run) = start(&t, "chain", &[], &["--leader-elect", "--listen", "0.0.0.0:0"]);
    let token = format!("Bearer {}", account.token());
    // The account itself is known, and may not read that.
    assert_eq!(run.get_with("/katalog", &[("authorization", &token)]).code, 403);

    t.told("billing", &["Degraded"]);
    t.told("on-call", &["Paged"]);
    t.ready(&kind("App"), "shop");

    // What an earlier Katalog made under another name is pruned.
    for (kind, spec) in [("Deployment", None), ("Service", Some(json!({"ports": [{"port": 1}]})))] {
        let mut child = t.exists(kind, "orders-db");
        let (labels, owners) = (&child["metadata"]["labels"], &child["metadata"]["ownerReferences"]);
        child["metadata"] = json!({"name": "earlier", "labels": labels, "ownerReferences": owners});
        child["spec"] = spec.unwrap_or_else(|| child["spec"].take());
        t.put(&child).unwrap();
        t.gone(kind, "earlier");
    }
    // A failure that goes on raises the count of its Event.
    until("an Event to be repeated", || t.events("invoices").iter().any(|event| event["series"].is_object()));

    // No request names the last two, and another test shows that they are needed. Whether a Database's Event has to
    // be stored in its record depends on timing.
    let unused = ["update apps/finalizers", "update databases/finalizers"];
    // Pods are read only for a workload that stays unready, as `pod_failures` shows.
    assert_unused_among(&account, &run, &unused, |it| it != "patch databases" && !it.ends_with(" pods"));
}

#[test]
fn web_app_is_refused_nothing() {
    let (t, web_app) = (strict(), kind("WebApp"));
    let (_, run) = start(&t, "web-app", &[], &[]);
    t.told("blog", &["Running"]);
    t.patch(&web_app, "blog", json!({"spec": {"host": "blog.example.com"}}));
    t.exists("Ingress", "blog");
    t.patch(&web_app, "blog", json!({"spec": {"host": null}}));
    t.gone("Ingress", "blog");

    // The retained password passes to a new CR.
    t.patch(
        "Secret",
        "blog-db",
        json!({"metadata": {"labels": null, "annotations": null, "managedFields": [{}]}}),
    );
    run.says("adopted Secret");
    t.ready(&web_app, "blog");
    assert_eq!(run.forbidden(), [""; 0]);
}

#[test]
fn tenant_is_refused_nothing() {
    let (t, tenant) = (strict(), kind("Tenant"));
    let (_, run) = start(&t, "tenant", &[], &[]);
    t.ready(&tenant, "payments");
    t.told("default/payments", &["Onboarded"]);
    t.patch(&tenant, "payments", json!({"spec": {"size": "large", "viewers": ["auditors"]}}));
    t.gone("RoleBinding", "tenant-payments/viewers-support");
    t.ready(&tenant, "payments");
    assert_eq!(run.forbidden(), [""; 0]);
}

#[test]
fn rotating_credential_is_refused_nothing() {
    let (t, service) = (strict(), kind("TokenService"));
    let (_, run) = start(&t, "rotating-credential", &[], &[]);
    let key = t.exists("Secret", "sessions-key")["data"].clone();
    t.patch(&service, "sessions", json!({"spec": {"rotateAfter": "2s"}}));
    t.wait("Secret", "sessions-key", |secret| secret["data"] != key);
    t.patch(&service, "sessions", json!({"spec": {"rotateAfter": "30d"}}));
    t.ready(&service, "sessions");
    assert_eq!(run.forbidden(), [""; 0]);
}

#[test]
fn migration_is_refused_nothing() {
    let t = strict();
    let (_, run) = start(&t, "migration", &[], &[]);
    t.told("orders", &["Released"]);
    t.patch(&kind("Release"), "orders", json!({"spec": {"image": "orders:2"}}));
    t.told("orders", &["Released", "Released"]);
    run.says("deleted Job");
    assert_eq!(run.forbidden(), [""; 0]);
}

#[test]
fn helm_app_scales_stays_in_its_namespace_and_is_refused_nothing() {
    const HPA: &str = "autoscaling/v2/HorizontalPodAutoscaler";
    let (t, app) = (strict(), kind("HelmApp"));
    let (_, mut run) = start(&t, "helm-app", &[], &[]);
    t.ready(&app, "shop");
    // A name that is too long for a release, which the chart's own suffix makes longer still.
    let long = "a".repeat(70);
    t.cr(&app, &long, json!({}));
    t.ready(&app, &long);
    for kind in ["Deployment", "Service"] {
        assert_eq!(t.list(kind).len(), 2, "each CR has its own {kind}");
    }
    assert_eq!(t.get("Pod", "shop-chart-test-connection"), None);

    let replicas = || t.exists("Deployment", "shop-chart")["spec"]["replicas"].clone();
    t.patch(&app, "shop", json!({"spec": {"autoscaling": {"enabled": true}}}));
    t.exists(HPA, "shop-chart");
    t.ready(&app, "shop");
    assert_eq!(replicas(), 3);
    t.merge(&format!("{}/scale", t.path("Deployment", "shop-chart")), &json!({"spec": {"replicas": 5}}));
    t.patch(&app, "shop", json!({"spec": {"image": {"tag": "2"}}}));
    t.wait("Deployment", "shop-chart", |it| it["spec"]["template"].to_string().contains("nginx:2"));
    t.wait("Deployment", "shop-chart", |it| it["status"]["readyReplicas"] == 5);
    t.ready(&app, "shop");
    run.assert_quiet(&t, &app, "shop");
    assert_eq!(replicas(), 5);

    // The chart prints this value as it is, so a CR can add documents to its output.
    let other = Test::on(t.plane);
    for (object, refusal) in [
        (
            format!("v1, kind: ServiceAccount, metadata: {{name: x, namespace: {}}}", other.namespace),
            "is barred",
        ),
        ("v1, kind: Namespace, metadata: {name: x}".into(), "is cluster-scoped"),
        ("v1, kind: Secret, metadata: {name: x}".into(), "not found in its templates"),
    ] {
        let text = format!(
            "2\n---\n{{apiVersion: {object}}}\n---\napiVersion: v1\nkind: Service\nmetadata:\n  name: y\nspec:"
        );
        t.patch(&app, "shop", json!({"spec": {"autoscaling": {"minReplicas": text}}}));
        let error = t.failed(&app, "shop");
        assert!(error.contains(refusal), "{error}");
    }
    assert_eq!((other.get("ServiceAccount", "x"), t.get("Service", "y")), (None, None));
    t.exists(HPA, "shop-chart");

    t.patch(&app, "shop", json!({"spec": {"autoscaling": {"enabled": false, "minReplicas": 2}}}));
    t.gone(HPA, "shop-chart");
    assert_eq!(replicas(), 3);
    assert_eq!(run.forbidden(), [""; 0]);
}

#[test]
fn notifier_is_refused_nothing() {
    let (t, hook) = (strict(), Webhook::start(|_| Answer::ok("")));
    let (_, run) = start(&t, "notifier", &["--set", &format!("webhookUrl={}/failures", hook.url)], &[]);
    hook.wait("/failures", 1);
    t.wait(&kind("Notifier"), "team", |cr| cr["status"]["lastFailure"].is_string());
    assert_eq!(run.forbidden(), [""; 0]);
}

#[test]
fn remediation_is_refused_nothing() {
    let (t, hook) = (strict(), Webhook::start(|_| Answer::ok("")));
    let (_, run) = start(&t, "remediation", &["--set", &format!("webhookUrl={}", hook.url)], &[]);
    let regarding = json!({"apiVersion": "batch/v1", "kind": "Job", "name": "nightly-import"});
    for name in ["one", "two", "three", "four"] {
        post(&t, name, json!({"type": "Warning", "eventTime": ago(0), "regarding": regarding}));
    }
    hook.wait("/", 1);
    run.says("deleted Job");
    t.ready(&kind("Remedy"), "import");
    assert_eq!(run.forbidden(), [""; 0]);
}

#[test]
fn remote_is_refused_nothing() {
    let (t, (_python, url)) = (strict(), crate::remote::python_example());
    let (_, run) = start(&t, "remote", &["--set", &format!("endpoint={url}")], &[]);
    t.told("office", &["Ready"]);
    t.patch(&kind("Network"), "office", json!({"spec": {"zones": ["north", "south"]}}));
    t.gone("ConfigMap", "office-east");
    t.ready(&kind("Network"), "office");
    assert_eq!(run.forbidden(), [""; 0]);
}

#[test]
fn uptime_is_refused_nothing() {
    let (t, hook) = (strict(), Webhook::start(|_| Answer::ok("")));
    // Only in its namespace, or it would probe the Checks of other tests.
    let url = format!("webhookUrl={}", hook.url);
    let (_, run) = start(&t, "uptime", &["--namespace", "$NS", "--set", &url], &[]);
    assert_eq!(reaches(&t, "local", "Paused")["lastProbe"], Value::Null);
    t.ready(NOTIFIER, "webhook");
    assert_eq!(run.forbidden(), [""; 0]);
}
