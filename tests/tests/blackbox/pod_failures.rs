//! Why a workload is not ready, and `enrich`.

use orkestra_tests::*;

#[track_caller]
fn names_cause(t: &Test<'_>, name: &str, cause: &str) {
    t.wait("Widget", name, |cr| {
        condition(cr, "Ready")["message"].as_str().is_some_and(|it| it.contains(cause))
    });
    until("a Warning with the cause", || {
        t.events(name)
            .iter()
            .any(|event| event["type"] == "Warning" && event["note"].to_string().contains(cause))
    });
}

fn pod_of(t: &Test<'_>, deployment: &Value, name: &str, status: Value) {
    let set = format!("{}-5d9c", deployment["metadata"]["name"].as_str().unwrap());
    let owner =
        json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": set, "uid": "1", "controller": true});
    let template = &deployment["spec"]["template"];
    let metadata =
        json!({"name": name, "labels": template["metadata"]["labels"], "ownerReferences": [owner]});
    t.put(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}))
        .unwrap();
    t.patch_status("Pod", name, status);
}

fn container(state: Value, last_state: Value, restarts: u8) -> Value {
    json!({"containerStatuses": [{
        "name": "w", "image": "app", "imageID": "", "ready": false,
        "restartCount": restarts, "state": state, "lastState": last_state,
    }]})
}

#[test]
fn ready_and_a_warning_name_the_worst_pod_and_a_crash_loop_causes_no_more_writes() {
    let t = Test::bare();
    t.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}");
    let mut run =
        t.run(&operator("Widget", "reconcile: {onReconcile: {deployments: [{name: w, image: app}]}}"));
    t.cr("Widget", "w", json!({}));
    let deployment = t.exists("Deployment", "w");
    let unschedulable =
        json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "0/3 nodes"});
    pod_of(&t, &deployment, "w-a", json!({"conditions": [unschedulable]}));
    t.patch_status("Deployment", "w", json!({"observedGeneration": 1, "replicas": 1}));
    names_cause(&t, "w", "Unschedulable in Pod w-a: 0/3 nodes");

    pod_of(&t, &deployment, "w-b", container(json!({"waiting": {"reason": "ErrImagePull"}}), json!({}), 0));
    names_cause(&t, "w", "ImagePullBackOff in Pod w-b: container w cannot pull the image app");

    let exit = json!({"terminated": {"exitCode": 3, "reason": "Error"}});
    let crashed =
        |restarts| container(json!({"waiting": {"reason": "CrashLoopBackOff"}}), exit.clone(), restarts);
    pod_of(&t, &deployment, "w-c", crashed(1));
    names_cause(&t, "w", "CrashLoopBackOff in Pod w-c: container w exits with code 3");
    run.assert_quiet(&t, "Widget", "w");
    let writes = run.writes().len();
    t.patch_status("Pod", "w-c", container(json!({"running": {}}), exit.clone(), 2));
    t.patch_status("Pod", "w-c", crashed(2));
    run.nudge(&t, "Widget", "w");
    stays("nothing more is written", || run.writes().len() == writes);
}

#[test]
fn a_refusal_by_a_quota_or_by_pod_security_is_named_and_a_ready_cr_reads_no_pod() {
    let t = Test::live();
    let workloads = r#"
reconcile:
  onReconcile:
    deployments: [{name: "{{ .metadata.name }}", image: app, when: [{field: spec.kind, equals: Deployment}]}]
    statefulSets: [{name: "{{ .metadata.name }}", image: app, when: [{field: spec.kind, equals: StatefulSet}]}]"#;
    let mut run = t.run(&operator("Widget", workloads));
    t.cr("Widget", "fine", json!({"kind": "Deployment"}));
    t.ready("Widget", "fine");
    let pod_reads = |run: &Running<'_>| {
        run.requests().iter().filter(|request| request.resource == "pods" && request.verb == "list").count()
    };
    let before = pod_reads(&run);
    run.restart();
    run.nudge(&t, "Widget", "fine");
    assert_eq!(pod_reads(&run), before);

    t.apply("{apiVersion: v1, kind: ResourceQuota, metadata: {name: q}, spec: {hard: {pods: '1'}}}");
    t.patch_status("ResourceQuota", "q", json!({"hard": {"pods": "1"}, "used": {"pods": "1"}}));
    t.cr("Widget", "over", json!({"kind": "Deployment"}));
    names_cause(&t, "over", "FailedCreate of its Pods: exceeded quota: q");

    t.patch(
        "Namespace",
        "$NS",
        json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}),
    );
    t.cr("Widget", "unsafe", json!({"kind": "StatefulSet"}));
    names_cause(&t, "unsafe", "FailedCreate of its Pods: violates PodSecurity");
}

#[test]
fn enrich_shows_related_objects_with_only_the_generated_permissions() {
    let t = crate::permissions::strict();
    t.write(
        "katalog.yaml",
        r#"
spec:
  crds:
    widget:
      apiTypes: {group: test.orkestra.dev, version: v1, kind: Widget, plural: widgets}
      namespace: $NS
      enrich: [pods, replicasets, backingpods, {events: {when: [{field: spec.warnings, equals: true}]}}]
      operatorBox:
        reconcile:
          onReconcile:
            deployments: [{name: w, image: app, port: 80, replicas: "{{ .spec.replicas }}"}]
            services: [{name: w, port: 80}]
        emit:
          status:
            fields:
              - {path: pods, value: "{{ readyPodCount .children.deployment }} of {{ backingPodCount .children.service }}"}
              - {path: sets, value: "{{ deploymentReplicaSetCount .children.deployment }} {{ replicaSetOwnerName .children.replicaset }}"}
              - {path: warning, value: "[{{ firstWarning .children.service }}]"}"#,
    );
    let account = Account::generated(&t, &["katalog.yaml"]);
    let run = t.launch(&account.launch(&["katalog.yaml"]));
    t.cr("Widget", "w", json!({"replicas": 2}));
    t.wait("Widget", "w", |cr| cr["status"]["pods"] == "2 of 2" && cr["status"]["sets"] == "1 w");

    let service = t.exists("Service", "w");
    let about =
        json!({"kind": "Service", "name": "w", "namespace": t.namespace, "uid": service["metadata"]["uid"]});
    let event = json!({"apiVersion": "v1", "kind": "Event", "metadata": {"name": "e"}, "involvedObject": about, "type": "Warning", "reason": "NoAddress", "message": "none left"});
    t.put(&event).unwrap();
    t.cr("Widget", "w", json!({"replicas": 1}));
    assert_eq!(t.wait("Widget", "w", |cr| cr["status"]["pods"] == "1 of 1")["status"]["warning"], "[]");
    t.cr("Widget", "w", json!({"replicas": 1, "warnings": true}));
    t.wait("Widget", "w", |cr| cr["status"]["warning"].to_string().contains("none left"));
    assert_eq!(run.forbidden(), [""; 0]);
}
