//! Taking over what the Go runtime has left. The objects are written as its source writes them.

use http::Method;
use orkestra_tests::*;

const OPERATOR: &str = "
onCreate:
  secrets: [{name: password, once: true, data: {password: '{{ randomAlphanumeric 20 }}'}}]
  jobs: [{name: seed, image: busybox}]
  pods: [{name: lone, image: busybox}]
  services: [{name: web, port: 80, targetPort: 8080, reconcile: true}]
  deployments:
    - name: web
      image: nginx
      replicas: 2
      port: 8080
      labels: {tier: web}
      env: '{{ .spec.env }}'
      probes: {readiness: {path: /}}
      reconcile: true
      when: [{field: children.secret.metadata.uid}]
onReconcile:
  statefulSets:
    - name: db
      image: postgres
      volumes: [{name: scratch, emptyDir: {}}]
      volumeMounts: [{name: scratch, mountPath: /tmp}]
      volumeClaimTemplates: [{storageSize: 1Gi}]
      rollingUpdate: {}";

const CHILDREN: &str = "
- {apiVersion: v1, kind: Secret, metadata: {name: password}, stringData: {password: hunter2}}
- apiVersion: batch/v1
  kind: Job
  metadata: {name: seed}
  spec: {backoffLimit: 3, template: {metadata: {labels: {LABELS}}, spec: {restartPolicy: OnFailure, containers: [{name: seed, image: busybox}]}}}
- {apiVersion: v1, kind: Pod, metadata: {name: lone}, spec: {containers: [{name: lone, image: busybox}]}}
- {apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: ClusterIP, selector: {orkestra-owner: w}, ports: [{port: 80, targetPort: 8080, protocol: TCP}]}}
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web, labels: {tier: web}}
  spec:
    replicas: 2
    selector: {matchLabels: {orkestra-owner: w}}
    template:
      metadata: {labels: {LABELS, tier: web}}
      spec:
        containers:
          - name: web
            image: nginx
            env: [{name: A, value: a}]
            ports: [{containerPort: 8080, protocol: TCP}]
            readinessProbe: {httpGet: {path: /, port: 8080, scheme: HTTP}, initialDelaySeconds: 15, periodSeconds: 20, timeoutSeconds: 10, failureThreshold: 3, successThreshold: 1}
- apiVersion: apps/v1
  kind: StatefulSet
  metadata: {name: db}
  spec:
    replicas: 1
    serviceName: db
    podManagementPolicy: Parallel
    updateStrategy: {type: RollingUpdate}
    selector: {matchLabels: {orkestra-owner: w}}
    volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], storageClassName: '', resources: {requests: {storage: 1Gi}}}}]
    template:
      metadata: {labels: {LABELS}}
      spec:
        volumes: [{name: scratch, emptyDir: {}}]
        containers: [{name: db, image: postgres, volumeMounts: [{name: data, mountPath: /data}, {name: scratch, mountPath: /tmp}]}]";

/// Leaves the Widget `w` and its children. Later versions of the Go runtime also apply what they keep up to date.
fn leave(t: &Test<'_>, applies: bool, is_annotated: bool) -> Vec<Value> {
    t.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}");
    let cr = t.cr("Widget", "w", json!({"env": [{"name": "A", "value": "a"}]}));
    let annotations =
        is_annotated.then(|| json!({"orkestra.orkspace.io/managed-since": "2026-01-01T00:00:00Z"}));
    let finalizers = ["orkestra.orkspace.io/cleanup", "orkestra.konductor.io/finalizer"];
    t.patch("Widget", "w", json!({"metadata": {"annotations": annotations, "finalizers": finalizers}}));
    t.patch_status("Widget", "w", json!({"observedGeneration": 1}));
    let owner = json!({"apiVersion": cr["apiVersion"], "kind": "Widget", "name": "w", "uid": cr["metadata"]["uid"], "controller": true, "blockOwnerDeletion": true});
    let children =
        yaml(&CHILDREN.replace("LABELS", "orkestra-owner: w, orkestra.orkspace.io/managed: 'true'"))
            .remove(0);
    let write = |child: &Value| {
        let mut child = child.clone();
        child["metadata"]["labels"]["orkestra-owner"] = "w".into();
        child["metadata"]["labels"]["orkestra.orkspace.io/managed"] = "true".into();
        child["metadata"]["ownerReferences"] = json!([owner]);
        let (kind, name) = key(&child);
        let create = format!("{}?fieldManager=ork", t.path(kind, ""));
        let created = t.plane.request(Method::POST, &create, "application/json", &child).unwrap();
        if !applies || !["Service", "Deployment", "StatefulSet"].contains(&kind) {
            return created;
        }
        let apply = format!("{}?fieldManager=orkestra-runtime&force=true", t.path(kind, name));
        t.plane.request(Method::PATCH, &apply, "application/apply-patch+yaml", &child).unwrap()
    };
    children.as_array().unwrap().iter().map(write).collect()
}

fn key(object: &Value) -> (&str, &str) {
    (object["kind"].as_str().unwrap(), object["metadata"]["name"].as_str().unwrap())
}

fn take_over(applies: bool, is_annotated: bool) {
    let t = Test::bare();
    let left = leave(&t, applies, is_annotated);
    t.write(
        "katalog.yaml",
        &operator("Widget", OPERATOR).replace("kind: Widget", "kind: Widget, plural: widgets"),
    );
    if is_annotated {
        let kubeconfig = t.plane.control.kubeconfig().to_str().unwrap();
        let diff = orkestra(t.folder(), &["diff", "--kubeconfig", kubeconfig, "--namespace", &t.namespace]);
        assert!(
            diff.code == Some(1) && diff.stdout.contains("taken-over") && !diff.stdout.contains("serving"),
            "{diff:#?}"
        );
        assert!(diff.stdout.lines().all(|line| !line.starts_with("- ")), "{}", diff.stdout);
    }
    let account = Account::generated(&t, &["--namespace", "$NS"]);
    let mut run = t.launch(&account.launch(&["--namespace", "$NS"]));
    let cr = t.wait("Widget", "w", |cr| !condition(cr, "Ready").is_null());
    assert!(cr["status"]["lastError"].is_null() && condition(&cr, "Skipped").is_null(), "{cr}");
    run.assert_quiet(&t, "Widget", "w");
    for before in &left {
        let now = t.exists(key(before).0, key(before).1);
        assert_eq!(now["metadata"]["labels"]["orkestra.orkspace.io/operator"], "widget");
        assert_eq!(
            [&now["metadata"]["uid"], &now["spec"], &now["data"]],
            [&before["metadata"]["uid"], &before["spec"], &before["data"]]
        );
    }
    assert!(run.forbidden().is_empty() && run.said("differs from what").is_empty(), "{}", run.log());

    // A field that the Go runtime has set can be dropped.
    t.patch("Widget", "w", json!({"spec": {"env": null}}));
    t.wait("Deployment", "web", |web| web["spec"]["template"]["spec"]["containers"][0]["env"].is_null());

    // The Service narrows only when no Pod of the Go runtime's is left.
    for (kind, name) in [("Deployment", "web"), ("StatefulSet", "db"), ("Pod", "lone")] {
        assert_eq!(t.exists("Service", "web")["spec"]["selector"], json!({"orkestra-owner": "w"}));
        t.delete(kind, name);
        t.wait(kind, name, |new| new["metadata"]["annotations"]["orkestra.orkspace.io/taken-over"].is_null());
    }
    t.wait("Service", "web", |web| web["spec"]["selector"]["orkestra.orkspace.io/serving"] == "true");
    t.delete("Widget", "w");
    t.gone("Widget", "w");
}

#[test]
fn children_that_were_created_and_applied_keep_their_pods() {
    take_over(true, true);
}

#[test]
fn children_that_were_only_created_keep_their_pods_even_if_the_cr_has_lost_its_annotation() {
    take_over(false, false);
}

#[test]
fn a_cr_that_is_deleted_during_the_switch_keeps_its_data_if_its_cleanup_is_given_up() {
    let t = Test::live();
    leave(&t, true, true);
    t.delete("Widget", "w");
    let cleanup = "\nonDelete: {timeout: 1s, external: [{name: down, url: 'http://127.0.0.1:1'}]}";
    let katalog = OPERATOR.replace("port: 80,", "port: 80, prune: false,") + cleanup;
    let _run = t.run(&operator("Widget", &katalog));
    t.gone("Widget", "w");
    t.gone("Deployment", "web");
    for (kind, name) in [("Secret", "password"), ("Service", "web")] {
        assert!(t.exists(kind, name)["metadata"]["ownerReferences"].is_null());
    }
}

#[test]
fn a_cr_that_is_deleted_during_the_switch_leaves_what_is_retained() {
    let t = Test::live();
    leave(&t, true, true);
    t.delete("Widget", "w");
    let _run = t.run(&operator("Widget", &OPERATOR.replace("once: true,", "once: true, retain: true,")));
    t.gone("Deployment", "web");
    assert!(t.exists("Secret", "password")["metadata"]["ownerReferences"].is_null());
}

#[test]
fn a_finished_cleanup_job_gives_up_its_name() {
    let t = Test::live();
    t.apply(
        "
apiVersion: batch/v1
kind: Job
metadata: {name: bye, labels: {orkestra-owner: w}}
spec: {template: {spec: {restartPolicy: OnFailure, containers: [{name: bye, image: busybox}]}}}",
    );
    let left = t.wait("Job", "bye", |job| job["status"]["succeeded"] == 1);
    let _run = t.run(&operator("Widget", "onDelete: {timeout: never, jobs: [{name: bye, image: busybox}]}"));
    t.cr("Widget", "w", json!({}));
    t.ready("Widget", "w");
    t.delete("Widget", "w");
    t.gone("Widget", "w");
    assert!(t.list("Job").iter().all(|job| job["metadata"]["uid"] != left["metadata"]["uid"]));
}

#[test]
fn a_child_without_an_owner_reference_is_taken_only_with_adopt() {
    let t = Test::bare();
    t.apply("{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS, labels: {orkestra-owner: w, orkestra.orkspace.io/managed: 'true'}}}");
    t.cr("Widget", "w", json!({}));
    t.patch(
        "Widget",
        "w",
        json!({"metadata": {"annotations": {"orkestra.orkspace.io/managed-since": "2026-01-01T00:00:00Z"}}}),
    );
    let role = "onReconcile: {clusterRoles: [{name: $NS, adopt: '{{ .spec.adopt }}', rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]}]}";
    let _run = t.run(&operator("Widget", role));
    assert!(t.failed("Widget", "w").contains("set `adopt: true`"));
    t.cr("Widget", "w", json!({"adopt": true}));
    t.ready("Widget", "w");
    t.delete("Widget", "w");
    t.gone("ClusterRole", "$NS");
}
