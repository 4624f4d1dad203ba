//! Deletion protection and namespace protection.

use http::Method;
use orkestra_tests::*;

use crate::webhooks::{SITE, assert_refused, katalog, serve, site, try_patch, with_url};

const CRD: &str = "apiextensions.k8s.io/v1/CustomResourceDefinition";

fn try_delete(t: &Test<'_>, kind: &str, name: &str) -> Result<Value, (u16, String)> {
    t.plane.request(Method::DELETE, &t.path(kind, name), "application/json", &json!({"dryRun": ["All"]}))
}

fn labelled(labels: Value) -> Value {
    json!({"metadata": {"labels": labels}})
}

#[test]
fn people_cannot_delete_what_is_protected_but_the_runtime_and_the_garbage_collector_can() {
    let t = Test::live();
    let entry = "
operatorBox:
  runtime: {cleanup: {when: [{field: spec.image, equals: done}]}}
  reconcile:
    onReconcile:
      custom:
        - {apiVersion: test.orkestra.dev/v1, kind: Part, metadata: {name: '{{ .metadata.name }}'}, when: [{field: spec.host}]}";
    let is_asked = || try_delete(&t, CRD, "sites.$GROUP").is_err();
    // The kind Part is shared with other tests, so its CRD must not stay protected.
    let security = "{deletionProtection: {strictMode: true, cleanupOnShutdown: true}}";
    let mut run = serve(&t, &katalog(security, entry), &with_url(&[]), is_asked);
    for name in ["pruned", "collected", "cleaned"] {
        t.cr(SITE, name, json!({"host": "a"}));
        t.ready(SITE, name);
    }
    t.apply("{apiVersion: v1, kind: Secret, metadata: {name: keys, labels: {orkestra.io/deletion-protection: 'true'}}}");
    t.apply("{apiVersion: v1, kind: Secret, metadata: {name: plain}}");
    try_delete(&t, "Secret", "plain").unwrap();
    for (kind, name) in [(SITE, "pruned"), ("Part", "pruned"), ("Secret", "keys"), (CRD, "sites.$GROUP")] {
        assert_refused(try_delete(&t, kind, name), 403, "is protected from deletion");
        let lift = labelled(json!({"orkestra.io/deletion-protection": "false"}));
        assert_refused(try_patch(&t, kind, name, lift), 403, "is strict");
    }
    assert_refused(try_delete(&t, SITE, ""), 403, "is protected from deletion");
    assert_refused(try_patch(&t, "Secret", "keys", labelled(Value::Null)), 403, "is strict");

    t.patch(SITE, "pruned", json!({"spec": {"host": null}}));
    t.gone("Part", "pruned");
    t.patch(SITE, "cleaned", json!({"spec": {"image": "done"}}));
    t.gone(SITE, "cleaned");

    // The rest needs no running webhook.
    run.send("STOP");
    t.patch(
        SITE,
        "collected",
        labelled(
            json!({"orkestra.io/deletion-protection": "false", "orkestra.io/strict-mode-exempt": "true"}),
        ),
    );
    t.delete(SITE, "collected");
    t.gone(SITE, "collected");
    t.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: owner}}");
    let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": t.exists("ConfigMap", "owner")["metadata"]["uid"]});
    t.patch("Secret", "keys", json!({"metadata": {"ownerReferences": [owner]}}));
    t.delete("ConfigMap", "owner");
    t.gone("Secret", "keys");
    run.send("CONT");
    run.stop();
}

#[test]
fn a_cr_is_refused_in_a_namespace_that_its_operator_keeps_out_of() {
    let t = Test::bare();
    t.apply("{apiVersion: v1, kind: Namespace, metadata: {name: $NS-system}}");
    let barred = || {
        let mut cr = site(&t, "a", json!({}));
        cr["metadata"]["namespace"] = t.expand("$NS-system").into();
        t.put(&cr).inspect(|_| t.delete(SITE, "$NS-system/a"))
    };
    let text = katalog(
        "{namespaceProtection: {allowedNamespaces: ['$NS*'], restrictedNamespaces: ['*-system']}}",
        "",
    );
    let mut run = serve(&t, &text, &with_url(&["--namespace=$NS-system"]), || barred().is_err());
    assert_refused(barred(), 403, &t.expand("the operator site keeps out of the namespace $NS-system"));
    run.stop();
    assert_refused(barred(), 500, "failed calling webhook");
    t.cr(SITE, "allowed", json!({}));
}

#[test]
fn rules_for_a_built_in_kind_spare_what_the_cluster_and_the_runtime_need() {
    let t = Test::bare();
    t.apply("{apiVersion: v1, kind: Namespace, metadata: {name: $NS-apps}}");
    t.write(
        "katalog.yaml",
        "
security: {webhooks: {admission: {enabled: true}, failurePolicy: Fail}, deletionProtection: {}}
spec:
  crds:
    map:
      apiTypes: {kind: ConfigMap}
      labelSelector: {test: $NS}
      admission: {validation: {rules: [{field: data.owner}]}}",
    );
    t.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: early, namespace: $NS-apps, labels: {test: $NS}}, data: {owner: a}}");
    // Nothing leads to this Service, as when the runtime is down.
    let _run = t.launch(&Launch::with(&[
        "-n$NS,$NS-apps,kube-system",
        "--webhook-service=$NS/absent",
        "--webhook-listen=127.0.0.1:0",
    ]));
    let create = |namespace: &str| {
        let metadata = json!({"name": format!("m{}", fastrand::u64(..)), "namespace": t.expand(namespace), "labels": {"test": t.namespace}});
        t.put(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}))
    };
    until("the webhook to be asked", || create("$NS-apps").is_err());
    create("$NS").unwrap();
    create("kube-system").unwrap();
    t.delete("ConfigMap", "$NS-apps/early");
}
