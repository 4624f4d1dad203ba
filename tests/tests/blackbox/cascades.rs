//! Children outlast their CR's clean-up under each cascade, and data outlasts a clean-up that fails.

use orkestra_tests::*;

use crate::children::*;

/// The stand-in for the kubelet leaves a Job's Pod alone if it has this annotation.
const BACKUP: &str = "
onReconcile:
  configMaps: [{name: near}, {name: far, namespace: $NS-b}, {name: data, prune: false}]
onCreate:
  secrets: [{name: password, once: true, data: {a: '{{ randomAlphanumeric 8 }}'}}]
onDelete:
  jobs: [{name: backup, image: a, annotations: {orkestra.orkspace.io/dev: skip}}]";
const CHILDREN: [(&str, &str); 4] =
    [("ConfigMap", "near"), ("ConfigMap", "$NS-b/far"), ("ConfigMap", "data"), ("Secret", "password")];

fn all_stay(t: &Test<'_>) {
    let is_there = |(kind, name): &(&str, &str)| {
        t.get(kind, name).is_some_and(|child| child["metadata"]["deletionTimestamp"].is_null())
    };
    stays("the children are there", || CHILDREN.iter().all(is_there));
}

fn finish_backup(t: &Test<'_>) {
    t.patch("Job", "backup", json!({"metadata": {"annotations": {"orkestra.orkspace.io/dev": null}}}));
    for pod in
        eventually("the Pod", || Some(made(t, "Pod")).filter(|pods| !pods.is_empty()).ok_or_else(String::new))
    {
        t.patch_status("Pod", &pod, json!({"phase": "Succeeded"}));
    }
}

#[test]
fn children_stay_until_the_clean_up_is_done_under_every_cascade() {
    let t = Test::live();
    let mut run = run_wide(&t, &reconciling(BACKUP));
    for (policy, is_running) in [
        ("Foreground", true),
        ("Foreground", false),
        ("Background", false),
        ("Orphan", true),
        ("Orphan", false),
    ] {
        let cr = settle(&t, json!({}));
        let owners = t.exists("ConfigMap", "near")["metadata"]["ownerReferences"].take();
        assert!(
            owners
                .as_array()
                .unwrap()
                .iter()
                .any(|it| it["uid"] == cr["metadata"]["uid"] && it["controller"] == true)
        );
        if !is_running {
            run.stop();
        }
        delete_with(&t, "Widget", "w", policy);
        t.wait("Widget", "w", |cr| cr["metadata"]["finalizers"] == json!([FINALIZER]));
        if !is_running {
            run.restart();
        }
        awaits(&t, "w", "deleting: Job $NS/backup");
        all_stay(&t);
        finish_backup(&t);
        t.gone("Widget", "w");
        until("nothing of ours to be left", || t.list("ControllerRevision").is_empty());
        if policy == "Orphan" {
            all_stay(&t);
            assert_eq!(t.exists("ConfigMap", "near")["metadata"]["ownerReferences"], Value::Null);
        } else {
            CHILDREN.iter().for_each(|(kind, name)| t.gone(kind, name));
        }
        t.delete("Job", "backup");
        until("the Pod to go", || made(&t, "Pod").is_empty());
    }
}

#[test]
fn the_children_of_a_cluster_scoped_cr_outlast_a_foreground_deletion() {
    let t = Test::live();
    t.put(&crd(&t.group, "Tenant", "Cluster", Value::Null, Value::Null)).unwrap();
    let katalog =
        reconciling(&BACKUP.replace("{name: ", "{namespace: $NS, name: ").replace(", namespace: $NS-b", ""));
    t.write(
        "katalog.yaml",
        &katalog
            .replace("test.orkestra.dev", "$GROUP")
            .replace("Widget", "Tenant")
            .replace("widget:", "$NS:"),
    );
    let _run = t.launch(&Launch::default());
    t.cr("$GROUP/v1/Tenant", "t", json!({}));
    t.ready("$GROUP/v1/Tenant", "t");
    delete_with(&t, "$GROUP/v1/Tenant", "t", "Foreground");
    t.wait("$GROUP/v1/Tenant", "t", |cr| cr["metadata"]["finalizers"] == json!([FINALIZER]));
    t.exists("Job", "backup");
    stays("the children are there", || made(&t, "ConfigMap").len() == 3);
    finish_backup(&t);
    t.gone("$GROUP/v1/Tenant", "t");
    assert_eq!((made(&t, "ConfigMap").len(), made(&t, "Secret").len()), (0, 0));
}

#[test]
fn an_orphaning_deletion_is_not_missed_when_every_child_is_far() {
    let t = Test::live();
    let mut run = run_wide(&t, &keeping("configMaps: [{name: far, namespace: $NS-b}]"));
    for (policy, stays_there) in [("Orphan", true), ("Foreground", false), ("Background", false)] {
        settle(&t, json!({}));
        run.stop();
        delete_with(&t, "Widget", "w", policy);
        t.wait("Widget", "w", |cr| cr["metadata"]["finalizers"] == json!([FINALIZER]));
        run.restart();
        t.gone("Widget", "w");
        assert_eq!(t.get("ConfigMap", "$NS-b/far").is_some(), stays_there, "{policy}");
        until("the marker to go", || t.list("ControllerRevision").is_empty());
    }
}

#[test]
fn data_outlives_a_clean_up_that_is_given_up() {
    let t = Test::live();
    let _run = run_wide(&t, &reconciling(&format!("{BACKUP}\n  timeout: 2s")));
    settle(&t, json!({}));
    let password = t.exists("Secret", "password");
    delete_with(&t, "Widget", "w", "Foreground");
    t.gone("Widget", "w");
    let note = warning(&t, "w", "WidgetCleanupAbandoned");
    assert!(note.contains(&t.expand("ConfigMap $NS/data, Secret $NS/password")), "{note}");
    t.gone("ConfigMap", "near");
    t.gone("ConfigMap", "$NS-b/far");
    assert_eq!(t.exists("ConfigMap", "data")["metadata"]["ownerReferences"], Value::Null);

    // A CR of the same name finds its data again.
    let cr = settle(&t, json!({}));
    let found = t.exists("Secret", "password");
    assert_eq!(
        (&found["metadata"]["uid"], &found["data"]),
        (&password["metadata"]["uid"], &password["data"])
    );
    assert_eq!(found["metadata"]["labels"]["orkestra.orkspace.io/owner-uid"], cr["metadata"]["uid"]);
}

#[test]
fn a_stateful_set_that_would_take_its_claims_along_outlives_a_clean_up_that_is_given_up() {
    let t = Test::bare();
    let _run = t.run(&reconciling(
        "
onReconcile:
  statefulSets: [{name: plain, image: a, volumeClaimTemplates: [{storageSize: 1Gi}]}]
  custom:
    - apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: tidy}
      spec:
        selector: {matchLabels: {a: b}}
        template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: a}]}}
        volumeClaimTemplates:
          - {metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
        persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}
onDelete: {timeout: 1s, jobs: [{name: backup, image: a}]}",
    ));
    t.cr("Widget", "w", json!({}));
    awaits(&t, "w", "is not ready");
    t.delete("Widget", "w");
    t.gone("Widget", "w");
    let note = warning(&t, "w", "WidgetCleanupAbandoned");
    for kept in ["the claims of StatefulSet $NS/plain", ", StatefulSet $NS/tidy"] {
        assert!(note.contains(&t.expand(kept)), "{note}");
    }
    let has_owner = |name| t.exists("StatefulSet", name)["metadata"]["ownerReferences"].is_array();
    assert_eq!(["plain", "tidy"].map(has_owner), [true, false]);
}

#[test]
fn the_controller_revisions_that_a_restore_brings_are_deleted() {
    let t = Test::bare();
    let _run =
        t.run(&reconciling("{onReconcile: {configMaps: [{name: a}]}, onDelete: {jobs: [{image: a}]}}"));
    let uid = settle(&t, json!({}))["metadata"]["uid"].take();
    let own = t.list("ControllerRevision");
    for revision in &own {
        let metadata = &revision["metadata"];
        let name = format!("{}-old", metadata["name"].as_str().unwrap());
        let metadata =
            json!({"name": name, "labels": metadata["labels"], "annotations": metadata["annotations"]});
        let restored = json!({"apiVersion": "apps/v1", "kind": "ControllerRevision", "metadata": metadata, "revision": 0, "data": {}});
        t.apply(&restored.to_string().replace(uid.as_str().unwrap(), "earlier"));
    }
    until("only the CR's own to be left", || t.list("ControllerRevision") == own);
}

#[test]
fn the_default_timeout_runs_only_while_no_pod_of_the_clean_up_does() {
    let folder = tempfile::tempdir().unwrap();
    let simulation = "
spec:
  katalog: katalog.yaml
  steps:
    - apply: {apiVersion: test.orkestra.dev/v1, kind: Widget, metadata: {name: w}, spec: {}}
    - delete: Widget/w
      setStatus: {Job/backup: {active: 1, ready: 1}}
      advance: 3h
      expect: {objects: {Widget/w: {}}}
    - setStatus: {Job/backup: {ready: 0}}
      advance: 4m
      expect: {objects: {Widget/w: {}}}
    - advance: 2m
      expect: {absent: [Widget/w], events: [{reason: WidgetCleanupAbandoned}]}";
    let katalog = reconciling("onDelete: {jobs: [{name: backup, image: a}]}");
    for (name, text) in [("katalog.yaml", &*katalog), ("simulate.yaml", simulation)] {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let output = orkestra(folder.path(), &["simulate"]);
    assert_eq!(output.code, Some(0), "{output:?}");
}

#[test]
fn children_are_collected_when_someone_takes_the_finalizer_off() {
    let t = Test::live();
    let mut run = run_wide(&t, &reconciling(BACKUP));
    settle(&t, json!({}));
    run.assert_quiet(&t, "Widget", "w");
    run.stop();
    t.delete("Widget", "w");
    t.patch("Widget", "w", json!({"metadata": {"finalizers": null}}));
    run.restart();
    t.gone("ConfigMap", "near");
    until("nothing of ours to be left", || t.list("ControllerRevision").is_empty());
}

#[test]
fn deleting_a_namespace_skips_the_jobs_and_not_the_typed_clean_up() {
    let t = Test::live();
    t.write(
        "katalog.yaml",
        &operator("Gadget", "reconcile: {default: false, onDelete: {timeout: never, jobs: [{image: a}]}}"),
    );
    let run = t.launch(&Launch::typed("gadget"));
    t.cr("Gadget", "g", json!({"cleanup": "retry"}));
    t.ready("Gadget", "g");
    t.delete("Namespace", "$NS");
    until("the clean-up to be retried", || run.said("cleaning up").len() > 1);
    assert!(t.failed("Gadget", "g").contains("it is asked to fail"));
    t.patch("Gadget", "g", json!({"spec": {"cleanup": "only log"}}));
    t.gone("Namespace", "$NS");
}
