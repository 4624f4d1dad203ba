//! A CR that is restored from a backup takes up its children, and every child keeps its marks.

use orkestra_tests::*;

use crate::children::*;

const APP: &str = "
onCreate:
  secrets: [{name: password, once: true, data: {a: '{{ randomAlphanumeric 16 }}'}}]
  configMaps: [{name: first}]
onReconcile:
  services: [{name: app, port: 80}]
  configMaps:
    - {name: settings, data: {a: b, extra: '{{ .spec.extra }}'}}
    - {name: optional, when: [{field: spec.extra, exists: true}]}
    - {name: far, namespace: $NS-b}";
const CHILDREN: [(&str, &str); 6] = [
    ("Secret", "password"),
    ("ConfigMap", "first"),
    ("Service", "app"),
    ("ConfigMap", "settings"),
    ("ConfigMap", "optional"),
    ("ConfigMap", "$NS-b/far"),
];

#[test]
fn a_restored_cr_takes_up_its_children() {
    let t = Test::live();
    let mut run = run_wide(&t, &reconciling(APP));
    settle(&t, json!({"extra": "x"}));
    let password = t.exists("Secret", "password")["data"].take();
    run.stop();
    restore(&t, &[&CHILDREN[..], &[("Widget", "w")]].concat());
    let restored = CHILDREN.map(|(kind, name)| uid(&t, kind, name));
    run.restart();
    let cr = t.ready("Widget", "w");
    assert_eq!(CHILDREN.map(|(kind, name)| uid(&t, kind, name)), restored);
    assert_eq!(t.exists("Secret", "password")["data"], password);
    for (kind, name) in &CHILDREN[..5] {
        assert_eq!(
            t.exists(kind, name)["metadata"]["ownerReferences"][0]["uid"],
            cr["metadata"]["uid"],
            "{name}"
        );
    }
    run.assert_quiet(&t, "Widget", "w");
    assert_eq!(run.said("differs from what"), [""; 0]);

    // The restore's own field manager must not keep what we no longer set.
    t.patch("Widget", "w", json!({"spec": {"extra": null}}));
    t.ready("Widget", "w");
    assert_eq!(
        (t.exists("ConfigMap", "settings")["data"].take(), t.get("ConfigMap", "optional")),
        (json!({"a": "b"}), None)
    );
    t.delete("Widget", "w");
    CHILDREN.iter().for_each(|(kind, name)| t.gone(kind, name));
}

#[test]
fn a_reconciler_is_shown_its_restored_children_from_its_first_reconcile() {
    let t = Test::bare();
    let katalog = "
observe: {cross: [{apiVersion: v1, kind: ConfigMap, as: settings}], events: {ping: {reason: Ping}}}
reconcile: {default: false, managedResources: [{kind: ConfigMap}]}";
    t.write("katalog.yaml", &operator("Widget", katalog));
    let mut run = t.launch(&Launch::typed("widget"));
    let own =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "own"}, "data": {"a": "b"}});
    settle(&t, json!({"act": "echo", "children": [own]}));
    run.stop();
    restore(&t, &[("ConfigMap", "own"), ("Widget", "w")]);
    run.restart();
    assert_eq!(t.ready("Widget", "w")["status"]["echo"]["own"], json!({"a": "b"}));
    assert_eq!(run.said("reconciling w").len(), 1);
}

#[test]
fn an_object_with_a_copy_of_our_marks_is_never_taken_for_a_child() {
    let t = Test::bare();
    let mut run = t.run(&keeping("{configMaps: [{name: map}], secrets: [{name: own, data: {a: b}}]}"));
    settle(&t, json!({}));
    // An operator that gives its objects the labels and annotations of the resource that they are made for.
    let marks = t.exists("ConfigMap", "map")["metadata"].take();
    let copies = [("Secret", "map"), ("ConfigMap", "map-ca")];
    let uids = copies.map(|(kind, name)| {
        let metadata = json!({"name": name, "labels": marks["labels"], "annotations": marks["annotations"]});
        t.apply(&json!({"apiVersion": "v1", "kind": kind, "metadata": metadata}).to_string());
        uid(&t, kind, name)
    });
    settle(&t, json!({"again": true}));
    assert_eq!(copies.map(|(kind, name)| uid(&t, kind, name)), uids);

    run.stop();
    restore(&t, &[&copies[..], &[("ConfigMap", "map"), ("Secret", "own"), ("Widget", "w")]].concat());
    let restored = copies.map(|(kind, name)| t.get(kind, name));
    run.restart();
    let cr = t.ready("Widget", "w");
    assert_eq!(t.exists("Secret", "own")["metadata"]["ownerReferences"][0]["uid"], cr["metadata"]["uid"]);
    assert_eq!(copies.map(|(kind, name)| t.get(kind, name)), restored);
}

#[test]
fn a_namesake_in_another_namespace_takes_nothing() {
    let t = Test::bare();
    let mut run = run_wide(
        &t,
        &keeping("configMaps: [{name: map, namespace: $NS, data: {by: '{{ .metadata.namespace }}'}}]"),
    );
    settle(&t, json!({}));
    run.stop();
    restore(&t, &[("ConfigMap", "map")]);
    t.delete("Widget", "w");
    t.cr("Widget", "$NS-b/w", json!({}));
    run.restart();
    assert!(t.failed("Widget", "$NS-b/w").contains("already exists"));
    assert_eq!(t.exists("ConfigMap", "map")["data"]["by"], t.namespace);
}

#[test]
fn the_marks_of_a_child_that_is_only_created_are_kept_current() {
    let t = Test::bare();
    let run = run_wide(&t, &reconciling(APP));
    settle(&t, json!({}));
    for (kind, name) in &CHILDREN[..2] {
        let before = t.exists(kind, name);
        let has_marks = |now: &Value| {
            ["labels", "ownerReferences"].iter().all(|key| now["metadata"][key] == before["metadata"][key])
        };
        for damage in [
            json!({"ownerReferences": null}),
            json!({"labels": null}),
            json!({"labels": {"orkestra-owner": "x"}}),
        ] {
            t.patch(kind, name, json!({"metadata": damage}));
            assert_eq!(t.wait(kind, name, has_marks)["data"], before["data"]);
        }
    }
    reload(&t, &run, &reconciling(APP).replace("widget:", "renamed:"));
    for (kind, name) in &CHILDREN[..2] {
        t.wait(kind, name, |child| child["metadata"]["labels"]["orkestra.orkspace.io/operator"] == "renamed");
    }
}
