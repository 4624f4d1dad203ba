//! When a child is ready, what waits for it, and children of kinds that are not known in advance.

use orkestra_tests::*;

use crate::children::*;

#[test]
fn after_delays_creation_and_updates_and_deletes_nothing() {
    let t = Test::bare();
    let _run = t.run(&operator(
        "Widget",
        "
reconcile:
  onReconcile:
    configMaps:
      - {name: later, after: [db], data: {v: '{{ .spec.v }}', seen: '{{ .children.db.status.observedGeneration }}'}}
      - {name: 'later-{{ .spec.v }}', after: [db]}
      - {name: free, data: {v: '{{ .spec.v }}'}}
    deployments: [{id: db, name: db, image: 'db:{{ .spec.v }}'}]
emit: {events: {up: {on: [ready], type: Normal, reason: Up, message: up}}}",
    ));
    let data = |name| t.exists("ConfigMap", name)["data"].take();
    t.cr("Widget", "w", json!({"v": "1"}));
    awaits(&t, "w", "Deployment $NS/db");
    assert_eq!((made(&t, "ConfigMap"), t.events("w")), (vec!["free".to_owned()], vec![]));
    roll_out(&t, "db");
    t.told("w", &["Up"]);
    assert_eq!(data("later"), json!({"v": "1", "seen": "1"}));

    t.cr("Widget", "w", json!({"v": "2"}));
    awaits(&t, "w", "waits for db");
    assert_eq!(made(&t, "ConfigMap"), ["free", "later", "later-1"]);
    assert_eq!([&data("later")["v"], &data("free")["v"]], ["1", "2"]);
    assert_eq!(t.events("w").len(), 1);
    roll_out(&t, "db");
    t.told("w", &["Up", "Up"]);
    assert_eq!(made(&t, "ConfigMap"), ["free", "later", "later-2"]);
    assert_eq!(data("later"), json!({"v": "2", "seen": "2"}));
}

#[test]
fn after_waits_for_the_object_whichever_entry_writes_it() {
    let t = Test::bare();
    let _run = t.run(&reconciling(
        "
onCreate:
  deployments: [{id: db, name: db, image: a}]
  configMaps: [{name: later, after: [db]}]
onReconcile:
  deployments: [{name: db, image: a}]",
    ));
    t.cr("Widget", "w", json!({}));
    awaits(&t, "w", "Deployment $NS/db");
    assert_eq!(t.get("ConfigMap", "later"), None);
    roll_out(&t, "db");
    t.ready("Widget", "w");
    t.exists("ConfigMap", "later");
}

#[test]
fn ready_when_replaces_the_rules_and_a_first_status_is_written_once() {
    let t = Test::bare();
    let mut run = t.run(&keeping(
        "
custom:
  - apiVersion: test.orkestra.dev/v1
    kind: Part
    id: part
    metadata: {name: part}
    status: {phase: New}
    readyWhen: [{field: child.status.phase, equals: Up}]
configMaps: [{name: address, after: [part], data: {a: '{{ .children.custom.status.address }}'}}]",
    ));
    t.cr("Widget", "w", json!({}));
    awaits(&t, "w", "child.status.phase");
    assert_eq!(t.exists("Part", "part")["status"], json!({"phase": "New"}));
    t.patch_status("Part", "part", json!({"phase": "Up", "address": "here"}));
    t.ready("Widget", "w");
    assert_eq!(t.exists("ConfigMap", "address")["data"]["a"], "here");
    t.patch_status("Part", "part", json!({"address": "there"}));
    t.wait("ConfigMap", "address", |map| map["data"]["a"] == "there");
    run.assert_quiet(&t, "Widget", "w");
    assert_eq!(t.exists("Part", "part")["status"]["phase"], "Up");
}

#[test]
fn a_cr_of_a_loaded_operator_is_ready_when_it_says_so_at_its_generation() {
    let t = Test::bare();
    let parent = keeping(
        "custom: [{apiVersion: test.orkestra.dev/v1, kind: Gadget, metadata: {name: g}, spec: '{{ .spec }}'}]",
    );
    let child = operator(
        "Gadget",
        "reconcile: {onReconcile: {deployments: [{name: d, image: '{{ .spec.image }}'}]}}",
    );
    let _run = t.run(&[parent, child].join("---\n"));
    for image in ["a", "b"] {
        t.cr("Widget", "w", json!({"image": image}));
        awaits(&t, "w", "Gadget $NS/g");
        t.wait("Deployment", "d", |d| d["spec"]["template"]["spec"]["containers"][0]["image"] == image);
        roll_out(&t, "d");
        t.ready("Widget", "w");
    }
}

#[test]
fn a_templated_kind_is_one_of_the_managed_resources() {
    let t = Test::bare();
    let _run = t.run(&reconciling(
        "
managedResources: [{apiVersion: test.orkestra.dev/v1, kind: Part}, {group: test.orkestra.dev, plural: gizmos}]
onReconcile:
  custom: [{apiVersion: test.orkestra.dev/v1, kind: '{{ .spec.kind }}', metadata: {name: a}}]",
    ));
    let counts = || ["Part", "Gizmo", "Gadget"].map(|kind| made(&t, kind).len());
    settle(&t, json!({"kind": "Part"}));
    assert_eq!(counts(), [1, 0, 0]);
    fail(&t, json!({"kind": "Gadget"}), &["Gadget", "managedResources"]);
    assert_eq!(counts(), [1, 0, 0]);
    settle(&t, json!({"kind": "Gizmo"}));
    assert_eq!(counts(), [0, 1, 0]);
}

#[test]
fn custom_takes_the_top_level_keys_of_any_kind() {
    let t = Test::bare();
    let keys = "spec data binaryData stringData type immutable rules subjects roleRef aggregationRule secrets \
        imagePullSecrets value globalDefault description preemptionPolicy handler overhead scheduling webhooks \
        provisioner parameters reclaimPolicy mountOptions volumeBindingMode allowVolumeExpansion driver \
        deletionPolicy endpoints ports addressType subsets template";
    let fields: Vec<_> = keys.split_whitespace().map(|key| format!("{key}: a")).collect();
    let entry = format!("{{apiVersion: $GROUP/v1, kind: Any, metadata: {{name: a}}, {}}}", fields.join(", "));
    t.write("katalog.yaml", &keeping(&format!("custom: [{entry}]")));
    let output = orkestra(t.folder(), &["validate"]);
    assert_eq!(output.code, Some(0), "{output:?}");
}

#[test]
fn a_child_waits_for_its_kind_and_the_others_go_on() {
    let t = Test::bare();
    let _run = t.run(&keeping(
        "
custom: [{apiVersion: $GROUP/v1, kind: Late, metadata: {name: a}, when: [{field: spec.late, equals: true}]}]
configMaps: [{name: 'map-{{ .spec.late }}'}]",
    ));
    settle(&t, json!({"late": false}));
    t.cr("Widget", "w", json!({"late": true}));
    awaits(&t, "w", "is not installed");
    t.exists("ConfigMap", "map-true");
    t.plane.install(&crd(&t.group, "Late", "Namespaced", Value::Null, Value::Null));
    t.ready("Widget", "w");
    t.exists("$GROUP/v1/Late", "a");
}

/// Makes the StorageClass `$NS-<name>`.
fn storage_class(t: &Test<'_>, name: &str, mode: &str) {
    t.apply(&format!(
        "{{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {{name: $NS-{name}}}, provisioner: example.com/disk, volumeBindingMode: {mode}}}"
    ));
}

const CLAIM_AND_USERS: &str = "
persistentVolumeClaims: [{id: disk, name: '{{ .metadata.name }}', storage: 1Gi, storageClassName: '{{ .spec.class }}'}]
configMaps:
  - {name: '{{ .metadata.name }}-after', after: [disk]}
  - {name: '{{ .metadata.name }}-when', when: [{field: '{{ ready .children.disk }}', equals: true}]}
deployments:
  - name: '{{ .metadata.name }}'
    image: web
    after: [disk]
    when: [{field: spec.runs, equals: true}]
    volumes: [{name: data, persistentVolumeClaim: {claimName: '{{ .metadata.name }}'}}]";

#[test]
fn a_pvc_that_is_bound_for_its_first_pod_is_ready_until_it_has_one() {
    let t = Test::bare();
    storage_class(&t, "late", "WaitForFirstConsumer");
    let mut run = t.run(&keeping(CLAIM_AND_USERS));
    settle(&t, json!({"class": t.expand("$NS-late")}));
    ["w-after", "w-when"].iter().for_each(|name| drop(t.exists("ConfigMap", name)));
    run.assert_quiet(&t, "Widget", "w");

    t.cr("Widget", "w", json!({"class": t.expand("$NS-late"), "runs": true}));
    roll_out(&t, "w");
    let scheduled = json!({"metadata": {"annotations": {"volume.kubernetes.io/selected-node": "n"}}});
    t.patch("PersistentVolumeClaim", "w", scheduled);
    awaits(&t, "w", "is not bound to a volume yet");
    t.patch_status("PersistentVolumeClaim", "w", json!({"phase": "Bound"}));
    t.ready("Widget", "w");
}

#[test]
fn any_other_pending_pvc_is_waited_for_except_by_a_pod_that_may_bind_it() {
    let t = Test::bare();
    storage_class(&t, "now", "Immediate");
    let _run = t.run(&keeping(CLAIM_AND_USERS));
    t.cr("Widget", "immediate", json!({"class": t.expand("$NS-now"), "runs": true}));
    t.cr("Widget", "classless", json!({"runs": true}));
    ["immediate", "classless"].iter().for_each(|name| drop(awaits(&t, name, "is not bound")));
    assert_eq!((made(&t, "Deployment"), made(&t, "ConfigMap")), (vec!["classless".to_owned()], vec![]));
    t.patch_status("PersistentVolumeClaim", "immediate", json!({"phase": "Bound"}));
    t.exists("Deployment", "immediate");
}

#[test]
fn after_does_not_wait_for_what_needs_the_waiting_child() {
    let t = Test::bare();
    let _run = t.run(&keeping(
        "
services:
  - {id: svc, name: web, port: 80, readyWhen: [{field: '{{ endpointsReady .children.svc }}', equals: true}]}
deployments:
  - {id: web, name: web, image: web, after: [svc], envFrom: {configMapRef: [{name: needed}, {name: spare, optional: true}], secretRef: [{name: far}]}}
configMaps:
  - {name: needed, after: [web]}
  - {id: spare, name: spare, after: [web]}
secrets: [{name: far, data: {a: b}, after: [spare]}]",
    ));
    t.cr("Widget", "w", json!({}));
    t.reaches("Widget", "w", "Waiting");
    assert_eq!(
        [made(&t, "Deployment"), made(&t, "ConfigMap"), made(&t, "Secret")],
        [["web"], ["needed"], ["far"]]
    );
    roll_out(&t, "web");
    t.exists("ConfigMap", "spare");
}
