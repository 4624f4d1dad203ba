//! The control plane and its kubelet stand-in, with and without the controller manager.

use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;
use std::time::{Duration, Instant};

use futures::TryStreamExt;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{ListParams, ObjectMeta, PostParams, WatchEvent, WatchParams};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Api, Client, Config};
use orkestra_local::{ANNOTATION, ControlPlane, Error, Options};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;

const DEADLINE: Duration = Duration::from_secs(120);

/// Runs the advertised kubectl line through a shell.
async fn kubectl(plane: &ControlPlane, arguments: &str, input: &str) -> String {
    let cache = tempfile::tempdir().unwrap();
    let mut child = tokio::process::Command::new("/bin/sh")
        .args(["-c", &format!("{} {arguments}", plane.kubectl_line())])
        .env("KUBECACHEDIR", cache.path())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).await.unwrap();
    let output = child.wait_with_output().await.unwrap();
    assert!(output.status.success(), "kubectl {arguments}");
    String::from_utf8(output.stdout).unwrap()
}

async fn create(plane: &ControlPlane, objects: &[Value]) {
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
    kubectl(plane, "create -f -", &list.to_string()).await;
}

/// Waits until the JSONPath `path` of `object` reads `wanted`.
async fn until(plane: &ControlPlane, object: &str, path: &str, wanted: &str) {
    let deadline = Instant::now() + DEADLINE;
    loop {
        let found =
            kubectl(plane, &format!("get {object} --ignore-not-found -o 'jsonpath={{{path}}}'"), "").await;
        if found == wanted {
            return;
        }
        assert!(Instant::now() < deadline, "{object} {path} is {found:?}, not {wanted:?}");
        tokio::time::sleep(Duration::from_millis(300)).await;
    }
}

fn condition(name: &str, field: &str) -> String {
    format!(r#".status.conditions[?(@.type=="{name}")].{field}"#)
}

/// An object of a workload kind, or a Pod; `extra` goes into its spec.
fn workload(kind: &str, name: &str, annotation: Option<&str>, extra: Value) -> Value {
    let policy = if kind == "Job" { "Never" } else { "Always" };
    let pod = json!({"restartPolicy": policy, "containers": [{"name": "main", "image": "none"}]});
    let labels = json!({"app": format!("{kind}-{name}")});
    let template = json!({"metadata": {"labels": labels}, "spec": pod});
    let (version, mut spec) = match kind {
        "Pod" => ("v1", pod),
        "Job" => ("batch/v1", json!({"template": template})),
        _ => ("apps/v1", json!({"template": template, "selector": {"matchLabels": labels}})),
    };
    spec.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
    let annotations = annotation.map(|value| json!({ANNOTATION: value}));
    json!({"apiVersion": version, "kind": kind, "metadata": {"name": name, "annotations": annotations}, "spec": spec})
}

/// What users see is the same whoever writes the workloads' status.
async fn workloads_follow_the_annotation(plane: &ControlPlane) {
    let mut unattended = workload("Pod", "unattended", None, json!({}));
    unattended["metadata"]["namespace"] = "off".into();
    create(plane, &[
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "off", "annotations": {ANNOTATION: "skip"}}}),
        unattended,
        workload("Job", "skipped", Some("skip"), json!({})),
        workload("Deployment", "good", None, json!({"replicas": 2})),
        workload("Deployment", "bad", Some("fail"), json!({})),
        workload("StatefulSet", "good", None, json!({"replicas": 2, "serviceName": "good"})),
        workload("ReplicaSet", "good", None, json!({})),
        workload("DaemonSet", "good", None, json!({})),
        workload("Job", "good", None, json!({"completions": 3, "completionMode": "Indexed"})),
        // Left to its retries, this one would never end.
        workload("Job", "bad", Some("fail"), json!({"backoffLimit": 1000})),
        workload("Pod", "once", None, json!({"restartPolicy": "OnFailure"})),
        workload("Pod", "bound", None, json!({"nodeName": "none", "terminationGracePeriodSeconds": 3600})),
    ]).await;
    let progress = condition("Progressing", "reason");
    for (object, path, wanted) in [
        ("deploy/good", ".status.availableReplicas", "2"),
        ("deploy/good", &progress, "NewReplicaSetAvailable"),
        ("deploy/bad", &progress, "ProgressDeadlineExceeded"),
        ("sts/good", ".status.readyReplicas", "2"),
        ("rs/good", ".status.readyReplicas", "1"),
        ("ds/good", ".status.observedGeneration", "1"),
        ("job/good", &condition("Complete", "status"), "True"),
        ("job/bad", &condition("Failed", "status"), "True"),
        ("pod/once", ".status.phase", "Succeeded"),
        ("pod/bound", &condition("Ready", "status"), "True"),
        ("job/skipped", ".status.succeeded", ""),
        ("-n off pod/unattended", ".status.phase", "Pending"),
    ] {
        until(plane, object, path, wanted).await;
    }

    kubectl(plane, &format!("annotate deploy/bad job/skipped ns/off {ANNOTATION}-"), "").await;
    kubectl(plane, &format!("annotate deploy/good {ANNOTATION}=fail"), "").await;
    kubectl(plane, "delete pod/bound --wait=false", "").await;
    for (object, path, wanted) in [
        ("deploy/bad", progress.as_str(), "NewReplicaSetAvailable"),
        ("deploy/good", &progress, "ProgressDeadlineExceeded"),
        ("deploy/good", ".status.availableReplicas", ""),
        ("job/skipped", ".status.succeeded", "1"),
        ("-n off pod/unattended", ".status.phase", "Running"),
        ("pod/bound", ".metadata.name", ""),
    ] {
        until(plane, object, path, wanted).await;
    }
}

async fn children_of_a_new_kind_are_collected(plane: &ControlPlane) {
    create(plane, &[json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "things.example.com"},
        "spec": {
            "group": "example.com", "scope": "Namespaced", "names": {"kind": "Thing", "plural": "things"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}}],
        },
    })]).await;
    until(plane, "crd/things.example.com", &condition("Established", "status"), "True").await;
    create(plane, &[json!({"apiVersion": "example.com/v1", "kind": "Thing", "metadata": {"name": "a"}})])
        .await;
    let uid = kubectl(plane, "get thing/a -o 'jsonpath={.metadata.uid}'", "").await;
    let owner = json!({"apiVersion": "example.com/v1", "kind": "Thing", "name": "a", "uid": uid});
    let metadata = json!({"name": "child", "ownerReferences": [owner]});
    create(plane, &[json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})]).await;
    kubectl(plane, "delete thing/a", "").await;
    until(plane, "configmap/child", ".metadata.name", "").await;
}

async fn config_maps_as(plane: &ControlPlane, user: &str, admin: bool) -> Api<ConfigMap> {
    let kubeconfig = Kubeconfig::from_yaml(&plane.kubeconfig_for(user, admin, None).unwrap()).unwrap();
    let mut config = Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await.unwrap();
    config.proxy_url = None;
    Api::default_namespaced(Client::try_from(config).unwrap())
}

async fn identities_are_checked_and_audited(plane: &ControlPlane) {
    let code = |error| match error {
        kube::Error::Api(status) => status.code,
        other => panic!("{other}"),
    };
    let mut anonymous = plane.config();
    anonymous.auth_info = Default::default();
    assert_eq!(code(Client::try_from(anonymous).unwrap().apiserver_version().await.unwrap_err()), 401);

    let (ann, bob) = (config_maps_as(plane, "ann", true).await, config_maps_as(plane, "bob", false).await);
    assert_eq!(code(bob.list(&ListParams::default()).await.unwrap_err()), 403);
    assert_eq!(code(ann.get("absent").await.unwrap_err()), 404);
    let _open = ann.watch(&WatchParams::default(), "0").await.unwrap();
    let seen = |user| -> Vec<_> {
        let requests = plane.audit(user).unwrap().into_iter();
        requests.map(|r| format!("{} {} {}/{} {}", r.verb, r.resource, r.namespace, r.name, r.code)).collect()
    };
    assert_eq!(seen("ann"), ["get configmaps default/absent 404", "watch configmaps default/ 200"]);
    assert_eq!(seen("bob"), ["list configmaps default/ 403"]);
    assert!(seen("orkestra:admin").is_empty() && seen("system:apiserver").is_empty());

    let proxied = plane.kubeconfig_for("ann", true, Some(([127, 0, 0, 1], 1).into())).unwrap();
    assert!(proxied.contains("\"https://127.0.0.1:1\""));
}

/// The server tells watchers of a write while it is still answering the writer.
async fn a_write_that_can_be_seen_is_audited(plane: &ControlPlane) {
    let (writer, watcher) =
        (config_maps_as(plane, "cy", true).await, config_maps_as(plane, "di", true).await);
    let now = watcher.list(&ListParams::default()).await.unwrap().metadata.resource_version.unwrap();
    let raced = WatchParams::default().labels("raced").disable_bookmarks();
    let mut watch_events = Box::pin(watcher.watch(&raced, &now).await.unwrap());
    let metadata = ObjectMeta {
        generate_name: Some("raced-".into()),
        labels: Some([("raced".into(), String::new())].into()),
        ..ObjectMeta::default()
    };
    let (map, parameters) = (ConfigMap { metadata, ..ConfigMap::default() }, PostParams::default());
    for written in 1..=200 {
        let audit = async {
            assert!(matches!(watch_events.try_next().await, Ok(Some(WatchEvent::Added(_)))));
            plane.audit("cy").unwrap().len()
        };
        let (created, audited) = tokio::join!(writer.create(&parameters, &map), audit);
        created.unwrap();
        assert_eq!(audited, written);
    }
}

#[tokio::test]
async fn with_the_controller_manager() {
    let plane = ControlPlane::start(Options::default()).await.unwrap();
    assert!(matches!(plane.audit("ann"), Err(Error::AuditOff)));
    let folder = plane.kubeconfig().parent().unwrap().to_owned();
    assert_eq!(folder.metadata().unwrap().permissions().mode() & 0o777, 0o700);
    assert!(
        plane.has_controller_manager(),
        "{} has no kube-controller-manager, which this test and the black-box tests need",
        plane.source()
    );
    tokio::join!(workloads_follow_the_annotation(&plane), children_of_a_new_kind_are_collected(&plane));
    drop(plane);
    assert!(!folder.exists());
}

#[tokio::test]
async fn without_the_controller_manager() {
    let project = tempfile::tempdir().unwrap();
    let folder = project.path().join("it's new");
    let options = Options {
        compaction: None,
        controller_manager: false,
        kubelet: true,
        audit: true,
        kubeconfig: Some(folder.join("kubeconfig")),
        ..Options::default()
    };
    let plane = ControlPlane::start(options.clone()).await.unwrap();
    assert!(!plane.has_controller_manager() && plane.address().ip().is_loopback());
    assert_eq!(plane.kubeconfig().metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(matches!(ControlPlane::start(options).await, Err(Error::KubeconfigInUse(_))));

    identities_are_checked_and_audited(&plane).await;
    a_write_that_can_be_seen_is_audited(&plane).await;
    workloads_follow_the_annotation(&plane).await;

    tokio::spawn(plane.stop()).await.unwrap();
    assert_eq!(folder.read_dir().unwrap().count(), 0);
}
