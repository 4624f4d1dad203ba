//! `patches` and `enrich` without a cluster: in `render`, `graph` and `simulate`.

use orkestra_tests::rendering::{parsed, render};
use orkestra_tests::*;

const PATCHER: &str = r#"
reconcile:
  onReconcile:
    patches:
      - apiVersion: apps/v1
        kind: Deployment
        name: theirs
        apply: {spec: {template: {spec: {containers: [{name: app, env: "{{ .spec.env }}"}]}}}}"#;
const THEIRS: &str = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: theirs},
  spec: {template: {spec: {containers: [{name: app, image: a, env: [{name: OWN, value: kept}]}]}}}}";
const CR: &str = "{apiVersion: test.orkestra.dev/v1, kind: Widget, metadata: {name: w}, spec: {env: [{name: A, value: a}]}}";

fn run(files: &[(&str, &str)], arguments: &[&str]) -> String {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
    succeed(folder.path(), arguments)
}

#[test]
fn render_shows_a_patch_where_kubectl_would_not_apply_it_and_graph_names_its_kind() {
    let (katalog, files) = (operator("Widget", PATCHER), [("cr.yaml", CR), ("theirs.yaml", THEIRS)]);
    let shown = parsed(&render(&katalog, &files, &["--observed", "theirs.yaml", "-o", "json"]), 0);
    let containers = &shown["patches"][0]["spec"]["template"]["spec"]["containers"];
    assert_eq!(*containers, json!([{"name": "app", "env": [{"name": "A", "value": "a"}]}]));

    let text = render(&katalog, &files, &["--observed", "theirs.yaml"]).success();
    assert!(text.contains("# kind: Deployment"), "{text}");
    assert!(yaml(&text).iter().all(|object| object["kind"] != "Deployment"));
    assert!(run(&[("katalog.yaml", &katalog)], &["graph"]).contains("  patches Deployment"));
}

#[test]
fn a_simulation_merges_refuses_and_withdraws_as_the_api_server_does() {
    let has_env = |env: &str| {
        format!(
            "objects: {{Deployment/theirs: {{spec: {{template: {{spec: {{containers: [{{image: a, env: {env}}}]}}}}}}}}}}"
        )
    };
    let simulation = format!(
        "
kind: Simulate
metadata: {{name: patches}}
spec:
  katalog: katalog.yaml
  cr: [theirs.yaml, cr.yaml]
  expect: {{ops: [{{verb: patch, resource: deployments, count: 1}}], {}}}
  steps:
    - patch: {{Widget/w: {{spec: {{env: [{{name: OWN, value: taken}}]}}}}}}
      expect: {{status: {{Widget/w: {{conditions: [{{reason: FieldConflict}}]}}}}, {}}}
    - delete: Widget/w
      expect: {{absent: [Widget/w], {}}}
    - apply: {{apiVersion: test.orkestra.dev/v1, kind: Widget, metadata: {{name: other}}, spec: {{env: [{{name: A, value: b}}]}}}}
      expect: {{noErrors: true, {}}}",
        has_env("[{name: OWN}, {name: A}]"),
        has_env("[{name: OWN, value: kept}]"),
        has_env("[{name: OWN, value: kept}]"),
        has_env("[{name: OWN}, {name: A, value: b}]"),
    );
    let katalog = operator("Widget", PATCHER);
    let files = [
        ("katalog.yaml", &*katalog),
        ("cr.yaml", CR),
        ("theirs.yaml", THEIRS),
        ("simulate.yaml", &simulation),
    ];
    run(&files, &["simulate"]);
}

#[test]
fn every_key_of_enrich_is_filled_from_the_related_objects() {
    let katalog = r#"
spec:
  crds:
    widget:
      apiTypes: {group: test.orkestra.dev, version: v1, kind: Widget}
      enrichAll: true
      operatorBox:
        reconcile:
          onReconcile:
            statefulSets: [{name: db, image: a, volumeClaimTemplates: [{name: data, storageSize: 1Gi, mountPath: /data}]}]
            services: [{name: db, port: 80}]
            custom:
              - {id: claim, apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: c}, spec: {volumeName: v, storageClassName: fast}}
              - {id: volume, apiVersion: v1, kind: PersistentVolume, metadata: {name: mine}, spec: {claimRef: {namespace: default, name: data-db-0}}}
              - {id: pod, apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {nodeName: node-a}}
              - {id: cron, apiVersion: batch/v1, kind: CronJob, metadata: {name: nightly}}
              - {id: web, apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: web}, spec: {tls: [{secretName: tls}, {secretName: missing}]}}
              - {id: scaler, apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: h}, spec: {scaleTargetRef: {kind: StatefulSet, name: db}}}
        emit:
          status:
            fields:
              - {path: claims, value: "{{ statefulSetPVCCount .children.statefulset }} {{ .children.volume._pvc.metadata.name }}"}
              - {path: volume, value: "{{ pvcVolumeMode .children.claim }} {{ pvcStorageClassProvisioner .children.claim }}"}
              - {path: endpoints, value: "{{ serviceFirstEndpoint .children.service }}"}
              - {path: zone, value: "{{ podNodeZone .children.pod }}"}
              - {path: jobs, value: "{{ cronJobLastJobName .children.cron }} {{ cronJobLastSuccessfulJobName .children.cron }}"}
              - {path: tls, value: "{{ toJson .children.web._tlsSecrets }}"}
              - {path: target, value: "{{ hpaScaleTargetName .children.scaler }}"}"#;
    let labels = parsed(&render(katalog, &[], &["-o", "json"]), 0);
    let set = rendering::items(&labels["children"]).find(|child| child["kind"] == "StatefulSet").unwrap();
    let labels = &set["spec"]["selector"]["matchLabels"];
    let job = |name: &str, day: u8, ending: &str| {
        format!(
            "{{apiVersion: batch/v1, kind: Job, status: {{conditions: [{{type: {ending}, status: 'True'}}]}}, metadata: {{name: {name},
  creationTimestamp: '2029-01-0{day}T00:00:00Z', ownerReferences: [{{kind: CronJob, name: nightly, controller: true}}]}}}}"
        )
    };
    let observed = [
        format!("{{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {{name: data-db-0, labels: {labels}}}, spec: {{volumeName: mine}}}}"),
        format!("{{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {{name: logs-db-0, labels: {labels}}}}}"),
        "{apiVersion: v1, kind: PersistentVolume, metadata: {name: v}, spec: {volumeMode: Block}}".into(),
        "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: fast}, provisioner: disks}".into(),
        "{apiVersion: v1, kind: Node, metadata: {name: node-a, labels: {topology.kubernetes.io/zone: west}}}".into(),
        "{apiVersion: v1, kind: Secret, metadata: {name: tls}, type: kubernetes.io/tls, stringData: {tls.key: key}}".into(),
        "{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {name: s, labels: {kubernetes.io/service-name: db}},
  endpoints: [{addresses: [10.0.0.1]}], ports: [{port: 80}]}".into(),
        job("old", 1, "Complete"),
        job("new", 2, "Failed"),
    ];
    let files = [("observed.yaml", &*observed.join("\n---\n"))];
    let mut status =
        parsed(&render(katalog, &files, &["--observed", "observed.yaml", "-o", "json"]), 0)["status"].take();
    status
        .as_object_mut()
        .unwrap()
        .retain(|key, _| !["conditions", "observedGeneration"].contains(&key.as_str()));
    let tls = r#"[{"metadata":{"name":"tls","namespace":"default"},"type":"kubernetes.io/tls"}]"#;
    let expected = json!({
        "claims": "1 data-db-0", "volume": "Block disks", "endpoints": "10.0.0.1:80", "zone": "west",
        "jobs": "new old", "tls": tls, "target": "db",
    });
    assert_eq!(status, expected);
}
