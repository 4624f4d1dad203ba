//! What version 1 of the stored format left in a cluster is taken over, and nothing is replaced.

use orkestra_tests::*;
use sha2::{Digest, Sha256};

use crate::children::*;

const KATALOG: &str = "
onCreate:
  secrets: [{name: password, once: true, data: {a: '{{ randomAlphanumeric 8 }}'}}]
  custom:
    - apiVersion: batch/v1
      kind: Job
      metadata: {name: migrate}
      spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}
onReconcile:
  configMaps:
    - {name: near, data: {a: b}}
    - {name: far, namespace: $NS-b, data: {a: b}}
    - {name: optional, data: {a: b}, when: [{field: spec.extra, equals: true}]}";

/// The children, with the annotations that depend on their entry.
fn children(t: &Test<'_>) -> [Value; 5] {
    let map = |name: &str, namespace: &str| {
        let metadata = json!({"name": name, "namespace": t.expand(namespace)});
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"a": "b"}})
    };
    let annotated = |name: &str, key: &str, value: &str| {
        let annotations = json!({format!("orkestra.orkspace.io/{key}"): value});
        json!({"name": name, "namespace": t.expand("$NS"), "annotations": annotations})
    };
    let pod = json!({"spec": {"restartPolicy": "Never", "containers": [{"name": "a", "image": "a"}]}});
    let (secret, job) =
        (annotated("password", "keep", "prune"), annotated("migrate", "entry", "onCreate.custom[0]"));
    [
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": secret, "type": "Opaque", "data": {"a": "a2VwdA=="}}),
        json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": job, "spec": {"template": pod}}),
        map("near", "$NS"),
        map("far", "$NS-b"),
        map("optional", "$NS"),
    ]
}

/// Applies a child with the marks and the field manager of version 1.
fn leave(t: &Test<'_>, cr: &Value, mut child: Value) -> Value {
    let (uid, metadata) = (&cr["metadata"]["uid"], &mut child["metadata"]);
    metadata["labels"] = json!({
        "orkestra-owner": "w",
        "orkestra.orkspace.io/managed": "true",
        "orkestra.orkspace.io/operator": "widget",
        "orkestra.orkspace.io/owner-uid": uid,
    });
    let mut owner = json!({"apiVersion": cr["apiVersion"], "kind": "Widget", "name": "w", "uid": uid});
    if metadata["namespace"] == cr["metadata"]["namespace"] {
        (owner["controller"], owner["blockOwnerDeletion"]) = (true.into(), true.into());
        metadata["ownerReferences"] = json!([owner]);
    } else {
        owner["namespace"] = cr["metadata"]["namespace"].clone();
        owner.sort_all_objects();
        metadata["annotations"]["orkestra.orkspace.io/owner"] = owner.to_string().into();
    }
    if child["kind"] != "Secret" {
        child.sort_all_objects();
        let digest = Sha256::digest(child.to_string());
        let hash: String = digest[..12].iter().map(|byte| format!("{byte:02x}")).collect();
        child["metadata"]["annotations"]["orkestra.orkspace.io/hash"] = hash.into();
    }
    let (kind, name) = identity(&child);
    let path = format!("{}?fieldManager=orkestra-runtime", t.path(&kind, &name));
    t.plane.request(http::Method::PATCH, &path, "application/apply-patch+yaml", &child).unwrap()
}

fn identity(child: &Value) -> (String, String) {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let metadata = &child["metadata"];
    (text(&child["kind"]), format!("{}/{}", text(&metadata["namespace"]), text(&metadata["name"])))
}

#[test]
fn the_children_of_version_1_are_taken_over_in_place() {
    let t = Test::bare();
    let mut run = run_wide(&t, &reconciling(KATALOG));
    run.stop();
    t.cr("Widget", "w", json!({"extra": true}));
    let cr = t.patch("Widget", "w", json!({"metadata": {"finalizers": [FINALIZER]}}));
    let left = children(&t).map(|child| leave(&t, &cr, child));
    finish_job(&t, "migrate", true);

    run.restart();
    t.ready("Widget", "w");
    for then in &left {
        let (kind, name) = identity(then);
        let now = t
            .wait(&kind, &name, |now| now["metadata"]["labels"]["orkestra.orkspace.io/revision"].is_string());
        for path in ["/metadata/uid", "/metadata/generation", "/metadata/annotations", "/data", "/spec"] {
            assert_eq!(now.pointer(path), then.pointer(path), "{path} of {name}");
        }
    }
    run.assert_quiet(&t, "Widget", "w");

    // From here on they are children like any other.
    t.delete("Job", "migrate");
    settle(&t, json!({"extra": false}));
    assert_eq!((runs(&run, "migrate"), t.get("ConfigMap", "optional")), (0, None));
    t.delete("Widget", "w");
    t.gone("Widget", "w");
    assert_eq!(t.get("ConfigMap", "$NS-b/far"), None);
}
