//! Whose an object is: strangers, rivals, adoption, and children that are only created.

use std::time::Duration;

use orkestra_tests::*;

use crate::children::*;

#[test]
fn a_late_watch_makes_no_child_twice() {
    const CRS: usize = 50;
    let t = Test::bare();
    let proxy = Proxy::start(&t);
    proxy.treat(
        |asked| if asked.is_watch() { Treatment::Delay(Duration::from_secs(2)) } else { Treatment::Forward },
    );
    // The status field makes a second reconcile follow at once, before the watch has shown any child.
    let katalog = "
reconcile:
  onCreate:
    secrets: [{name: '{{ .metadata.name }}', once: true, data: {password: '{{ randomAlphanumeric 20 }}'}}]
  onReconcile:
    configMaps:
      - {name: '{{ .metadata.name }}-{{ .item }}', forEach: {field: spec.parts}, when: [{field: status.phase, notEquals: never}]}
emit: {status: {fields: [{path: phase, value: made}]}}";
    t.write("katalog.yaml", &operator("Widget", katalog));
    let run = t.launch(&proxy.launch());
    run.started();
    let names: Vec<_> = (0..CRS).map(|at| format!("w{at}")).collect();
    for name in &names {
        t.cr("Widget", name, json!({"parts": [1, 2, 3, 4, 5, 6, 7]}));
    }
    for name in &names {
        t.ready("Widget", name);
    }
    let secrets = t.list("Secret");
    run.nudge(&t, "Widget", "w49");
    assert!(names.iter().all(|name| run.passes(name) > 1));
    assert_eq!((secrets.len(), made(&t, "ConfigMap").len()), (CRS, 7 * CRS));
    assert_eq!(t.list("Secret"), secrets);
    let child_writes = || {
        run.writes()
            .iter()
            .filter(|write| write.contains(" secrets") || write.contains(" configmaps"))
            .count()
    };
    until("the audit log to catch up", || child_writes() >= 8 * CRS);
    assert_eq!(child_writes(), 8 * CRS);
}

#[test]
fn the_first_owner_of_a_name_keeps_it() {
    let t = Test::live();
    let _run =
        t.run(&keeping("configMaps: [{name: '{{ .spec.name }}', data: {by: '{{ .metadata.name }}'}}]"));
    t.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: manual}, data: {by: hand}}");
    t.cr("Widget", "first", json!({"name": "shared"}));
    t.ready("Widget", "first");
    let before = ["manual", "shared"].map(|name| t.exists("ConfigMap", name));

    fail(&t, json!({"name": "manual"}), &["ConfigMap $NS/manual", "adopt: true"]);
    fail(&t, json!({"name": "shared"}), &["ConfigMap $NS/shared", "Widget first"]);
    t.delete("Widget", "w");
    t.gone("Widget", "w");
    stays("both are untouched", || ["manual", "shared"].map(|name| t.exists("ConfigMap", name)) == before);

    fail(&t, json!({"name": "shared"}), &["Widget first"]);
    t.delete("Widget", "first");
    t.wait("ConfigMap", "shared", |map| map["data"]["by"] == "w");
    t.ready("Widget", "w");
}

#[test]
fn a_child_bears_our_labels_and_an_owner_reference() {
    let t = Test::bare();
    let _run = t.run(&keeping("configMaps: [{name: map, labels: {orkestra-owner: other}}]"));
    let cr = settle(&t, json!({}));
    let metadata = t.exists("ConfigMap", "map")["metadata"].take();
    assert_eq!(
        metadata["labels"],
        json!({
            "orkestra-owner": "w",
            "orkestra.orkspace.io/kinds": "ConfigMap",
            // Clusters store these two, so a release that changed one would relabel every child.
            "orkestra.orkspace.io/child": "71250c4d88",
            "orkestra.orkspace.io/revision": "965e15afa5",
            "orkestra.orkspace.io/managed": "true",
            "orkestra.orkspace.io/operator": "widget",
            "orkestra.orkspace.io/owner-uid": cr["metadata"]["uid"],
        })
    );
    assert_eq!(
        metadata["ownerReferences"][0],
        json!({"apiVersion": "test.orkestra.dev/v1", "kind": "Widget", "name": "w", "uid": cr["metadata"]["uid"], "controller": true, "blockOwnerDeletion": true})
    );
    assert!(cr["metadata"]["finalizers"].is_null());
}

#[test]
fn on_create_makes_what_is_absent_and_changes_nothing() {
    let t = Test::bare();
    t.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: theirs}, data: {a: theirs}}");
    let mut run = t.run(&reconciling(
        "
onCreate:
  configMaps:
    - {name: ours, data: {a: '{{ .spec.a }}'}, when: [{field: spec.a, exists: true}]}
    - {name: theirs, data: {a: ours}}
    - {name: updated, data: {a: '{{ .spec.a }}'}, reconcile: true}",
    ));
    let a = |name| t.exists("ConfigMap", name)["data"]["a"].take();
    settle(&t, json!({"a": "1"}));
    settle(&t, json!({"a": "2"}));
    assert!(run.says("differs from what the Katalog now renders").contains("onReconcile"));
    settle(&t, json!({"a": "3"}));
    assert_eq!([a("ours"), a("theirs"), a("updated")], ["1", "theirs", "3"]);
    run.nudge(&t, "Widget", "w");
    assert_eq!(run.said("differs from what the Katalog now renders").len(), 1);
    run.assert_quiet(&t, "Widget", "w");

    t.delete("ConfigMap", "ours");
    assert_eq!(a("ours"), "3");
    t.delete("ConfigMap", "theirs");
    assert_eq!(a("theirs"), "ours");
    settle(&t, json!({"b": "1"}));
    assert_eq!(a("ours"), "3");
    let unselected = |request: &orkestra_local::Request| {
        request.resource == "configmaps" && request.verb != "patch" && !request.uri.contains("Selector=")
    };
    assert_eq!(run.requests().into_iter().find(unselected), None);
}

#[test]
fn only_what_has_no_living_owner_is_adopted() {
    let t = Test::bare();
    t.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: map}, data: {by: hand, extra: kept}}");
    let mut run = t.run(&keeping(
        "configMaps: [{name: map, adopt: '{{ .spec.adopt }}', data: {by: '{{ .metadata.name }}'}}]",
    ));
    let before = uid(&t, "ConfigMap", "map");
    fail(&t, json!({"adopt": false}), &["adopt: true"]);
    fail(&t, json!({"adopt": "perhaps"}), &["is not true or false"]);
    settle(&t, json!({"adopt": true}));
    assert_eq!(t.exists("ConfigMap", "map")["data"], json!({"by": "w", "extra": "kept"}));
    run.assert_quiet(&t, "Widget", "w");

    t.cr("Widget", "rival", json!({"adopt": true}));
    assert!(t.failed("Widget", "rival").contains(&t.expand("belongs to Widget $NS/w")));
    t.delete("Widget", "w");
    let rival = t.ready("Widget", "rival");
    let map = t.exists("ConfigMap", "map");
    assert_eq!((&map["metadata"]["uid"], &map["data"]["by"]), (&before, &json!("rival")));
    assert_eq!(map["metadata"]["ownerReferences"].as_array().unwrap().len(), 1);
    assert_eq!(map["metadata"]["ownerReferences"][0]["uid"], rival["metadata"]["uid"]);
}

#[test]
fn a_retained_child_outlives_its_cr_and_serves_the_next() {
    let t = Test::live();
    let mut run = t.run(&reconciling(
        "
onCreate:
  secrets: [{name: password, once: true, retain: '{{ .spec.keep }}', adopt: true, data: {a: '{{ randomHex 8 }}'}}]
onReconcile:
  configMaps:
    - {name: kept, retain: '{{ .spec.keep }}', adopt: true}
    - {name: collected}",
    ));
    let both = || [t.exists("Secret", "password"), t.exists("ConfigMap", "kept")];
    let are_owned = || both().map(|child| child["metadata"]["ownerReferences"].is_array());
    for keep in [true, false, true] {
        let cr = settle(&t, json!({"keep": keep}));
        assert_eq!(are_owned(), [!keep; 2]);
        assert!(cr["metadata"]["finalizers"].is_null());
    }
    let identities = || both().map(|child| json!([child["metadata"]["uid"], child["data"]]));
    let before = identities();
    t.delete("Widget", "w");
    t.gone("ConfigMap", "collected");

    settle(&t, json!({"keep": false}));
    assert_eq!((identities(), are_owned()), (before, [true; 2]));
    run.assert_quiet(&t, "Widget", "w");
    t.delete("Widget", "w");
    t.gone("Secret", "password");
    t.gone("ConfigMap", "kept");
}

#[test]
fn retain_takes_effect_whatever_else_the_child_waits_for() {
    let t = Test::bare();
    let cr = t.cr("Widget", "w", json!({"keep": false}));
    let owner = json!({"apiVersion": cr["apiVersion"], "kind": "Widget", "name": "w", "uid": cr["metadata"]["uid"], "controller": true});
    t.put(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "inherited", "ownerReferences": [owner]}})).unwrap();
    let mut run = t.run(&keeping(
        "
configMaps:
  - {name: inherited, retain: '{{ .spec.keep }}'}
  - {id: broken, name: broken, retain: '{{ .spec.keep }}', labels: {a: '{{ .spec.label }}'}}
  - {name: held, retain: '{{ .spec.keep }}', after: [broken]}",
    ));
    t.ready("Widget", "w");
    fail(&t, json!({"keep": true, "label": "not valid"}), &["metadata.labels"]);
    for name in ["inherited", "broken", "held"] {
        assert_eq!(t.exists("ConfigMap", name)["metadata"]["ownerReferences"], Value::Null, "{name}");
    }
    settle(&t, json!({"keep": true}));
    run.assert_quiet(&t, "Widget", "w");
    settle(&t, json!({"keep": false}));
    run.assert_quiet(&t, "Widget", "w");
    assert!(t.list("ConfigMap").iter().all(|map| map["metadata"]["ownerReferences"].is_array()));
}

#[test]
fn a_cr_steers_children_only_into_the_namespaces_that_the_katalog_allows() {
    let t = Test::bare();
    let katalog = "
runtime: {targetNamespaces: [$NS-b]}
reconcile:
  onReconcile:
    configMaps:
      - {name: direct, namespace: '{{ .spec.direct }}'}
      - {name: looped, namespace: '{{ .item }}', forEach: {field: spec.looped}}
      - {name: listed, toNamespaces: ['{{ .spec.listed }}']}
      - {name: copy, fromConfigMap: literal, fromNamespace: '{{ .spec.from }}', when: [{field: spec.from, exists: true}]}
      - {name: literal, namespace: $NS-c}
    custom:
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: custom, namespace: '{{ .spec.custom }}'}}";
    let _run = run_wide(&t, &operator("Widget", katalog));
    let (allowed, barred) = (t.expand("$NS-b"), t.expand("$NS-c"));
    for spec in [
        json!({"direct": barred}),
        json!({"looped": [barred]}),
        json!({"listed": [allowed, barred]}),
        json!({"from": barred}),
        json!({"custom": barred}),
    ] {
        fail(&t, spec, &["$NS-c", "add `runtime: {targetNamespaces: ["]);
    }
    assert_eq!(t.exists("ConfigMap", "$NS-c/")["items"].as_array().unwrap().len(), 1);
    settle(&t, json!({"direct": allowed, "looped": [allowed], "listed": [allowed], "custom": allowed}));
    assert_eq!(t.exists("ConfigMap", "$NS-b/")["items"].as_array().unwrap().len(), 4);
}
