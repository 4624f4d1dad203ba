//! The examples that stand for well-known operators. Each runs in the whole cluster with only its generated rules, is
//! silent at rest, and keeps a CR to its namespace.

use orkestra_tests::rendering::items;
use orkestra_tests::*;

use crate::permissions::strict;
use crate::permissions_examples::{kind, start};

/// Checks that neither rest nor a restart writes anything, and that no request was refused.
#[track_caller]
fn assert_silent_and_allowed(run: &mut Running<'_>, cr: &str) {
    run.restart();
    until("a first reconcile", || run.passes(cr) > 0);
    let before = run.writes().len();
    run.restart();
    until("a first reconcile", || run.passes(cr) > 0);
    stays("nothing is written", || run.writes().len() == before);
    assert_eq!(run.forbidden(), [""; 0]);
}

#[test]
fn each_katalog_is_short() {
    for name in ["reloader", "secret-propagation", "ingress-fan-in", "helm-app"] {
        let text =
            std::fs::read_to_string(repository().join("examples").join(name).join("katalog.yaml")).unwrap();
        assert!(text.lines().count() <= if name == "helm-app" { 20 } else { 30 }, "{name}");
    }
}

#[test]
fn reloader_restarts_on_a_change_of_any_object_in_use_and_not_on_install() {
    let t = strict();
    let (_, mut run) = start(&t, "reloader", &[], &[]);
    let stamp = |deployment: &Value| deployment["spec"]["template"]["metadata"]["annotations"].clone();
    let has_seen = |name: &str| {
        t.wait("Deployment", "shop", |it| it["metadata"]["annotations"].to_string().contains(name))
    };
    assert_eq!(stamp(&has_seen("Secret/token")), Value::Null);

    // Six ConfigMaps that are created after the Deployment names them.
    let names = (1..=6).map(|number| format!("map-{number}"));
    let from = Vec::from_iter(names.clone().map(|name| json!({"configMapRef": {"name": name}})));
    let containers = json!([{"name": "shop", "image": "nginx", "envFrom": from}]);
    t.patch("Deployment", "shop", json!({"spec": {"template": {"spec": {"containers": containers}}}}));
    names.for_each(|name| {
        t.apply(&format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}}}"))
    });
    // Neither one that is no longer in use, nor one of another namespace, nor a label counts.
    t.patch("ConfigMap", "settings", json!({"data": {"theme": "dark"}}));
    t.patch("ConfigMap", "map-1", json!({"metadata": {"labels": {"a": "b"}}}));
    t.apply("{apiVersion: v1, kind: Namespace, metadata: {name: $NS-b}}");
    t.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: map-1, namespace: $NS-b}, data: {a: b}}");
    has_seen("map-6");
    assert_silent_and_allowed(&mut run, "shop");
    let mut last = stamp(&t.exists("Deployment", "shop"));
    assert_eq!(last, Value::Null);

    let mut restarts = || last = stamp(&t.wait("Deployment", "shop", |it| stamp(it) != last));
    t.patch("ConfigMap", "map-6", json!({"data": {"a": "b"}}));
    restarts();
    run.stop();
    t.patch("Secret", "token", json!({"stringData": {"token": "second"}}));
    run.restart();
    restarts();
    t.delete("ConfigMap", "map-2");
    t.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: map-2}, data: {a: b}}");
    restarts();
    assert_silent_and_allowed(&mut run, "shop");

    t.patch("Deployment", "shop", json!({"metadata": {"labels": null}}));
    t.wait("Deployment", "shop", |it| !it["metadata"].to_string().contains("orkestra"));
}

#[test]
fn secret_propagation_serves_any_number_of_crs_and_revokes() {
    let (t, shared) = (strict(), kind("SharedSecret"));
    let (_, mut run) = start(&t, "secret-propagation", &[], &[]);
    t.exists("Secret", "team-blue/registry-token");
    t.apply(
        "{apiVersion: v1, kind: Secret, metadata: {name: ca, namespace: platform}, stringData: {ca: root}}",
    );
    t.apply("{apiVersion: v1, kind: Secret, metadata: {name: ca, namespace: team-blue}, stringData: {ca: theirs}}");
    let names = json!(["team-blue", "team-red", "kube-system", "platform"]);
    let selector = json!({"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "In", "values": names}]});
    let spec = json!({"secret": "ca", "namespaceSelector": selector});
    t.put(&json!({"apiVersion": "example.orkestra.dev/v1", "kind": "SharedSecret", "metadata": {"name": "ca"}, "spec": spec}))
        .unwrap();
    assert!(t.failed(&shared, "ca").contains("Secret team-blue/ca already exists"));
    t.exists("Secret", "team-red/ca");
    assert_eq!(t.get("Secret", "kube-system/ca"), None);

    t.apply("{apiVersion: v1, kind: Namespace, metadata: {name: $NS-new, labels: {tier: apps}}}");
    t.exists("Secret", "$NS-new/registry-token");
    let source = t.patch("Secret", "platform/registry-token", json!({"stringData": {"token": "second"}}));
    t.wait("Secret", "$NS-new/registry-token", |copy| copy["data"] == source["data"]);
    t.patch("Namespace", "team-blue", json!({"metadata": {"labels": {"tier": null}}}));
    t.gone("Secret", "team-blue/registry-token");

    let unfinished = json!({"matchExpressions": [{"key": "tier", "operator": "NotIn"}]});
    t.patch(&shared, "ca", json!({"spec": {"namespaceSelector": unfinished}}));
    t.wait(&shared, "ca", |cr| cr["status"]["lastError"].to_string().contains("NotIn needs `values`"));
    assert_eq!(t.get("Secret", "$NS-new/ca"), None);
    t.patch(&shared, "ca", json!({"spec": spec}));

    t.delete("Secret", "platform/ca");
    t.gone("Secret", "team-red/ca");
    assert!(t.get("Secret", "team-blue/ca").is_some());
    t.delete(&shared, "ca");

    t.delete("Secret", "$NS-new/registry-token");
    t.exists("Secret", "$NS-new/registry-token");
    assert_silent_and_allowed(&mut run, "registry-token");
    t.delete(&shared, "registry-token");
    t.gone("Secret", "$NS-new/registry-token");
}

#[test]
fn ingress_fan_in_follows_the_services_of_its_own_namespace() {
    let t = strict();
    let (_, mut run) = start(&t, "ingress-fan-in", &[], &[]);
    let has_paths = |expected: &[&str]| {
        t.wait("Ingress", "shop", |it| {
            items(&it["spec"]["rules"][0]["http"]["paths"]).map(|it| &it["path"]).eq(expected)
        })
    };
    has_paths(&["/cart", "/search"]);
    t.apply("{apiVersion: v1, kind: Namespace, metadata: {name: $NS-b}}");
    for metadata in ["name: admin, namespace: $NS-b", "name: reviews"] {
        t.apply(&format!("{{apiVersion: v1, kind: Service, metadata: {{{metadata}, labels: {{portal: shop}}}}, spec: {{ports: [{{port: 1}}]}}}}"));
    }
    t.apply("{apiVersion: v1, kind: Service, metadata: {name: portless, labels: {portal: shop}}, spec: {clusterIP: None}}");
    t.patch("Service", "cart", json!({"metadata": {"labels": null}}));
    has_paths(&["/reviews", "/search"]);
    t.ready(&kind("Portal"), "shop");
    assert_silent_and_allowed(&mut run, "shop");

    ["reviews", "search"].iter().for_each(|name| t.delete("Service", name));
    t.gone("Ingress", "shop");
}
