//! The chart and the bundle in a real cluster, and the program in the Pod that they describe.

use std::collections::BTreeSet;

use orkestra_local::Options;
use orkestra_tests::*;

use crate::chart::{chart, example, generate_values, rendered};

const DATABASE: &str = "example.orkestra.dev/v1/Database";
const CRD: &str = "apiextensions.k8s.io/v1/CustomResourceDefinition";

/// A namespace that enforces the `restricted` profile.
pub fn restricted(plane: &Plane) -> Test<'_> {
    let t = Test::on(plane);
    t.enforce_restricted();
    t
}

pub fn helm_in(t: &Test<'_>, arguments: &[&str]) {
    let cluster = ["--kubeconfig", t.plane.control.kubeconfig().to_str().unwrap(), "-n", &t.namespace];
    helm(t.folder(), &[arguments, &cluster].concat()).success();
}

pub fn release(t: &Test<'_>, verb: &str, own: &str) {
    t.write("own.yaml", own);
    helm_in(
        t,
        &[
            verb,
            "orkestra",
            &chart(),
            "-f",
            "generated.yaml",
            "-f",
            "own.yaml",
            "--set=image.repository=example.com/o",
        ],
    );
}

pub fn assert_nothing_forbidden(t: &Test<'_>) {
    let requests = t.plane.control.audit(&t.expand("system:serviceaccount:$NS:orkestra")).unwrap();
    let forbidden: Vec<_> = requests.iter().filter(|request| request.code == 403).collect();
    assert!(!requests.is_empty() && forbidden.is_empty(), "{forbidden:?}");
}

/// Every metric that the alerts and the dashboard name is served, in a form that promtool accepts.
fn assert_metrics_fit_the_monitoring(metrics: &str) {
    // promtool keeps `_count` for histograms, but the format's own gauge of CRs is named so, and its sibling.
    promtool(&["check", "metrics"], &metrics.replace("_resource_count", "_resources"));
    let read = |file| std::fs::read_to_string(format!("{}/monitoring/{file}", chart())).unwrap();
    let texts = ["alerts.yaml", "dashboard.json"].map(read).concat();
    let words = texts.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    let families = ["controller_", "orkestra_", "process_"];
    let families = &families[..if cfg!(target_os = "linux") { 3 } else { 2 }];
    let named: BTreeSet<_> = words.filter(|word| families.iter().any(|one| word.starts_with(one))).collect();
    let served: BTreeSet<_> = metrics.lines().filter_map(|line| line.split(['{', ' ']).next()).collect();
    // Only an operator with a rollout has that one, and `rollouts` reads it.
    let missing: Vec<_> =
        named.difference(&served).filter(|it| **it != "orkestra_rollout_resources").collect();
    assert!(named.len() > 15 && missing.is_empty(), "not served: {missing:?}");
}

#[test]
fn a_release_is_installed_run_upgraded_and_uninstalled() {
    let plane = Plane::start(Options { controller_manager: false, kubelet: false, ..Options::default() });
    let t = restricted(&plane);
    // The Katalog reaches its samples through the folder above it.
    let read = |file: &str| std::fs::read_to_string(example(&format!("chain/{file}"))).unwrap();
    for file in ["samples/apps.yaml", "samples/databases.yaml", "samples/pager.yaml"] {
        t.write(file, &read(file));
    }
    let katalog = read("katalog.yaml").replace("[samples/", "[../samples/");
    t.write("team/katalog.yaml", &katalog);
    generate_values(t.folder(), &["team"]);
    assert_eq!(t.get(CRD, "databases.example.orkestra.dev"), None);
    t.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: reader}}");
    let readers = "rbac: {readers: [{kind: ServiceAccount, name: reader, namespace: $NS}]}";
    release(&t, "install", readers);

    let mut old = Pod::of(&t, "orkestra").ready();
    t.cr(DATABASE, "orders", json!({"version": "17"}));
    t.exists("Deployment", "orders-db");
    let reader = account_token(&t, "reader");
    assert_eq!(old.get("/metrics", None).0, 401);
    assert_eq!(old.get("/metrics", Some(&account_token(&t, "orkestra"))).0, 403);
    for path in ["/katalog", "/katalog/database"] {
        assert_eq!(old.get(path, Some(&reader)).0, 200, "{path}");
    }
    // A watch's restarts are served from the first one on. The upgrade brings the CRD back.
    t.delete(CRD, "pagers.example.orkestra.dev");
    t.gone(CRD, "pagers.example.orkestra.dev");
    until("a watch to restart", || old.get("/metrics", Some(&reader)).1.contains("watch_restarts_total{"));
    assert_metrics_fit_the_monitoring(&old.get("/metrics", Some(&reader)).1);

    // A changed CRD and Katalog, and all that is optional and built in.
    let katalog = katalog.replacen("schema:\n", "schema:\n        shortNames: [db]\n", 1);
    t.write("team/katalog.yaml", &katalog.replace("postgres:", "example.com/postgres:"));
    generate_values(t.folder(), &["team"]);
    let pair = rcgen::generate_simple_self_signed(["orkestra".into()]).unwrap();
    let pems = json!({"tls.crt": pair.cert.pem(), "tls.key": pair.signing_key.serialize_pem()});
    t.put(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "tls"}, "stringData": pems}))
        .unwrap();
    release(
        &t,
        "upgrade",
        "
http: {tlsSecret: tls, publicMetrics: true, port: 8443}
networkPolicy: {enabled: true, from: [{podSelector: {}}], egress: [{ports: [{port: 443}]}]}
dashboard: {enabled: true}
env: [{name: ORKESTRA_STALL_AFTER, value: 90s}]
",
    );
    assert_eq!(t.exists(CRD, "databases.example.orkestra.dev")["spec"]["names"]["shortNames"], json!(["db"]));
    t.exists("NetworkPolicy", "orkestra");
    let image = |deployment: &Value| deployment["spec"]["template"]["spec"]["containers"][0]["image"].clone();
    let mut new = Pod::of(&t, "orkestra").ready();
    assert_eq!(new.get("/metrics", None).0, 200);
    stays("the new Pod stands by", || image(&t.exists("Deployment", "orders-db")) == "postgres:17");
    old.stop();
    t.wait("Deployment", "orders-db", |deployment| image(deployment) == "example.com/postgres:17");
    new.stop();
    assert_nothing_forbidden(&t);

    helm_in(&t, &["uninstall", "orkestra"]);
    t.gone("Deployment", "orkestra");
    t.gone("ClusterRole", "orkestra:$NS:orkestra");
    assert!(t.exists(CRD, "databases.example.orkestra.dev")["metadata"]["deletionTimestamp"].is_null());
    release(&t, "install", "");
    t.exists(DATABASE, "orders");
}

#[test]
fn a_release_fits_openshift_and_its_monitor_can_only_scrape() {
    let t = restricted(Plane::bare());
    t.plane.install(&crd("monitoring.coreos.com", "ServiceMonitor", "Namespaced", Value::Null, Value::Null));
    write_widgets(&t);
    generate_values(t.folder(), &["--crd=crd.yaml", "--namespace", &t.namespace]);
    release(&t, "install", "serviceMonitor: {enabled: true}");
    let pod = Pod::of(&t, "orkestra").ready();
    let deployment = t.exists("Deployment", "orkestra")["spec"].to_string();
    assert!(!deployment.contains("runAsUser") && !deployment.contains("runAsGroup"), "{deployment}");
    let endpoint =
        t.exists("monitoring.coreos.com/v1/ServiceMonitor", "orkestra")["spec"]["endpoints"][0].take();
    assert!(!endpoint.to_string().contains("File"), "{endpoint}");
    let credentials = &endpoint["authorization"]["credentials"];
    let secret = t.exists("Secret", credentials["name"].as_str().unwrap());
    assert_eq!([&secret["type"], &credentials["key"]], ["kubernetes.io/service-account-token", "token"]);
    let account = &secret["metadata"]["annotations"]["kubernetes.io/service-account.name"];
    let token = account_token(&t, account.as_str().unwrap());
    assert_eq!(["/metrics", "/katalog"].map(|path| pod.get(path, Some(&token)).0), [200, 403]);
}

const WIDGETS: &str = "reconcile: {onReconcile: {configMaps: [{name: '{{ .metadata.name }}', data: {by: '{{ .inputs.by }}'}}]}}";

fn write_widgets(t: &Test<'_>) {
    t.write(
        "katalog.yaml",
        &format!("inputs: [{{name: by, default: nobody}}]\n{}", operator("Widget", WIDGETS)),
    );
    t.write(
        "crd.yaml",
        &crd("test.orkestra.dev", "Widget", "Namespaced", Value::Null, Value::Null).to_string(),
    );
}

#[test]
fn each_shard_of_a_release_in_one_namespace_takes_its_own_crs() {
    let t = restricted(Plane::bare());
    write_widgets(&t);
    generate_values(t.folder(), &["--crd=crd.yaml", "-n", &t.namespace]);
    release(
        &t,
        "install",
        "
inputs: {by: '{{ helm }}'}
shards: [{name: a, selector: shard=a}, {name: rest, selector: 'shard notin (a)', replicas: 1}]
",
    );
    assert!(
        t.get("PodDisruptionBudget", "orkestra-a").is_some()
            && t.get("PodDisruptionBudget", "orkestra-rest").is_none()
    );
    t.apply("{apiVersion: test.orkestra.dev/v1, kind: Widget, metadata: {name: one, labels: {shard: a}}}");
    t.cr("Widget", "two", json!({}));
    let a = Pod::of(&t, "orkestra-a").ready();
    assert_eq!(t.exists("ConfigMap", "one")["data"]["by"], "{{ helm }}");
    stays("the other CR waits for its shard", || t.get("ConfigMap", "two").is_none());
    let _rest = Pod::of(&t, "orkestra-rest").ready();
    t.exists("ConfigMap", "two");
    assert_eq!(a.get("/metrics", Some(&account_token(&t, "orkestra"))).0, 403);
    assert_nothing_forbidden(&t);
}

#[test]
fn a_bundle_runs() {
    let t = restricted(Plane::bare());
    write_widgets(&t);
    let command =
        t.expand("generate bundle --crd=crd.yaml -n $NS --release=$NS/orkestra --image=o:1 --set=by=bundle");
    t.apply(&orkestra(t.folder(), &command.split(' ').collect::<Vec<_>>()).success());
    let mut pod = Pod::of(&t, "orkestra").ready();
    assert!(pod.url().starts_with("https://"));
    pod.stop();
    t.apply(&orkestra(t.folder(), &command.split(' ').chain(["--plain-http"]).collect::<Vec<_>>()).success());
    let pod = Pod::of(&t, "orkestra").ready();
    assert!(pod.url().starts_with("http://"));
    t.cr("Widget", "one", json!({}));
    assert_eq!(t.exists("ConfigMap", "one")["data"]["by"], "bundle");
    assert_nothing_forbidden(&t);
}

#[test]
fn the_alerts_fire_when_they_should_and_the_dashboards_queries_parse() {
    promtool(&["test", "rules", &format!("{}/monitoring/alerts.test.yaml", chart())], "");
    let objects = rendered(
        "
shards: [{name: a, selector: a}, {name: b, selector: '!a'}]
http: {tlsSecret: tls}
serviceMonitor: {enabled: true, endpoint: {interval: 15s}}
prometheusRule: {enabled: true}
dashboard: {enabled: true}
",
    );
    let rules = &objects["PrometheusRule/home/orkestra"]["spec"];
    promtool(&["check", "rules", "/dev/stdin"], &rules.to_string());
    let down = &rules["groups"][1]["rules"][0];
    assert_eq!(down["expr"], r#"absent(up{job="orkestra", namespace="home", shard="b"} == 1)"#);
    assert_eq!(down["labels"]["shard"], "b");
    let endpoint = &objects["ServiceMonitor/home/orkestra"]["spec"]["endpoints"][0];
    let seen = [&endpoint["scheme"], &endpoint["interval"], &endpoint["relabelings"][0]["targetLabel"]];
    assert_eq!(seen, ["https", "15s", "shard"]);

    let dashboard = objects["ConfigMap/home/orkestra-dashboard"]["data"]["orkestra.json"].as_str().unwrap();
    let dashboard: Value = serde_json::from_str(&dashboard.replace("$__rate_interval", "5m")).unwrap();
    let targets =
        dashboard["panels"].as_array().unwrap().iter().flat_map(|panel| panel["targets"].as_array().unwrap());
    let as_rule = |(index, target): (usize, &Value)| json!({"record": format!("query:{index}"), "expr": target["expr"]});
    let queries: Vec<_> = targets.enumerate().map(as_rule).collect();
    promtool(
        &["check", "rules", "/dev/stdin"],
        &json!({"groups": [{"name": "panels", "rules": queries}]}).to_string(),
    );
}
