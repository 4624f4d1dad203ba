//! What the runtime relies on although Kubernetes does not document it.

use orkestra_tests::*;

#[test]
fn an_apply_at_version_1_creates_an_object_and_never_changes_one() {
    let t = Test::bare();
    let pod = json!({"containers": [{"name": "a", "image": "a"}]});
    let labels = json!({"a": "b"});
    let deployment = json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}});
    // Some of these kinds may be created by an update, and some may be updated without a version.
    for (api_version, kind, spec) in [
        ("v1", "ConfigMap", Value::Null),
        ("v1", "Service", json!({"ports": [{"port": 80}]})),
        ("apps/v1", "Deployment", deployment),
        ("rbac.authorization.k8s.io/v1", "Role", Value::Null),
        ("coordination.k8s.io/v1", "Lease", json!({})),
        ("test.orkestra.dev/v1", "Widget", json!({})),
    ] {
        let kind_name = format!("{api_version}/{kind}");
        let apply = |by: &str| {
            let metadata = json!({"name": "one", "resourceVersion": "1", "labels": {"by": by}});
            let mut object = json!({"apiVersion": api_version, "kind": kind, "metadata": metadata});
            if !spec.is_null() {
                object["spec"] = spec.clone();
            }
            let path = format!("{}?fieldManager={by}&force=true", t.path(&kind_name, "one"));
            t.plane.request(http::Method::PATCH, &path, "application/apply-patch+yaml", &object)
        };
        let created = apply("first").unwrap_or_else(|error| panic!("{kind}: {error:?}"));
        for by in ["first", "second"] {
            assert_eq!(apply(by).map_err(|(code, _)| code), Err(409), "{kind}");
        }
        assert_eq!(t.exists(&kind_name, "one"), created);
    }
}
