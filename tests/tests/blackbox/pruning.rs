//! Which children exist: conditions, `forEach`, pruning, and what must never be pruned.

use orkestra_tests::*;

use crate::children::*;

#[test]
fn conditions_and_names_decide_which_children_exist() {
    let t = Test::bare();
    let mut run = t.run(&reconciling(
        "
onCreate:
  configMaps: [{name: both, data: {by: onCreate}}]
onReconcile:
  when: [{field: spec.paused, exists: false}]
  configMaps:
    - {name: both, data: {by: onReconcile}}
    - {name: optional, data: {a: '{{ toInt .spec.extra }}'}, when: [{field: spec.extra, notEquals: none}]}
    - {name: either, data: {by: a}, when: [{field: spec.side, equals: a}]}
    - {name: either, data: {by: b}, when: [{field: spec.side, equals: b}]}
    - {name: 'named-{{ .spec.side }}'}",
    ));
    let by = |name| t.exists("ConfigMap", name)["data"]["by"].take();
    settle(&t, json!({"side": "a", "extra": 1}));
    assert_eq!(made(&t, "ConfigMap"), ["both", "either", "named-a", "optional"]);
    assert_eq!([by("both"), by("either")], ["onReconcile", "a"]);
    let either = uid(&t, "ConfigMap", "either");

    settle(&t, json!({"side": "b", "extra": "none"}));
    assert_eq!(made(&t, "ConfigMap"), ["both", "either", "named-b"]);
    assert_eq!((by("either"), uid(&t, "ConfigMap", "either")), (json!("b"), either));
    run.assert_quiet(&t, "Widget", "w");

    for paused in [json!({"paused": true, "side": "b"}), json!({"paused": true, "side": "c"})] {
        settle(&t, paused);
        assert_eq!(made(&t, "ConfigMap"), ["both", "either", "named-b"], "a skipped block deletes nothing");
    }
    settle(&t, json!({"side": "c", "extra": "none"}));
    assert_eq!(made(&t, "ConfigMap"), ["both", "named-c"]);
}

#[test]
fn a_skipped_block_does_not_keep_what_the_other_switches_off() {
    let t = Test::bare();
    let _run = t.run(&reconciling(
        "
onCreate: {when: [{field: spec.on, equals: true}], configMaps: [{name: first}]}
onReconcile: {configMaps: [{name: second, when: [{field: spec.on, equals: true}]}]}",
    ));
    settle(&t, json!({"on": true}));
    settle(&t, json!({"on": false}));
    assert_eq!(made(&t, "ConfigMap"), ["first"]);
}

#[test]
fn what_stores_data_is_pruned_only_on_request() {
    let t = Test::bare();
    let _run = t.run(&keeping(
        "
configMaps: [{name: 'kept-{{ .spec.n }}', prune: false}, {name: gated, prune: false, when: [{field: spec.n, equals: 1}]}]
secrets:
  - {name: 'once-{{ .spec.n }}', once: true, data: {a: b}}
  - {name: 'pruned-{{ .spec.n }}', once: true, prune: true, data: {a: b}}
persistentVolumeClaims: [{name: 'claim-{{ .spec.n }}', storage: 1Gi}]
persistentVolumes: [{name: '$NS-{{ .spec.n }}', capacity: 1Gi, hostPath: /data}]
namespaces: [{name: '$NS-{{ .spec.n }}'}]",
    ));
    for n in [1, 2] {
        t.cr("Widget", "w", json!({"n": n}));
        awaits(&t, "w", "is not ready");
    }
    assert_eq!(made(&t, "Secret"), ["once-1", "once-2", "pruned-2"]);
    assert_eq!(made(&t, "ConfigMap"), ["gated", "kept-1", "kept-2"]);
    for (kind, name) in
        [("PersistentVolumeClaim", "claim-1"), ("PersistentVolume", "$NS-1"), ("Namespace", "$NS-1")]
    {
        assert!(t.exists(kind, name)["metadata"]["deletionTimestamp"].is_null(), "{kind}");
    }
}

#[test]
fn for_each_makes_a_child_for_each_item_and_prunes_with_it() {
    let t = Test::bare();
    let _run = t.run(&operator(
        "Widget",
        "
runtime: {maxChildren: 8}
reconcile:
  onReconcile:
    configMaps:
      - id: lanes
        name: 'list-{{ .lane.name }}'
        forEach: {field: spec.lanes, as: lane}
        when: [{field: lane.skip, exists: false}]
        data: {at: '{{ .index }}', item: '{{ .item.name }}'}
      - {name: 'map-{{ .item }}', forEach: {field: spec.map}, data: {at: '{{ .index }}', value: '{{ .value }}'}}
      - {name: 'template-{{ .item }}', forEach: {field: '{{ list .spec.one }}'}, when: [{field: item, exists: true}]}
      - {name: 'path-{{ .item }}', forEach: {field: '$.spec.lanes[?@.skip].name'}}
emit: {status: {fields: [{path: lanes, value: '{{ len .children.lanes }}'}]}}",
    ));
    let data = |name| t.exists("ConfigMap", name)["data"].take();
    let cr = settle(
        &t,
        json!({"lanes": [{"name": "a", "skip": true}, {"name": "b"}], "map": {"y": 2, "x": 1}, "one": "t"}),
    );
    assert_eq!(made(&t, "ConfigMap"), ["list-b", "map-x", "map-y", "path-a", "template-t"]);
    assert_eq!(
        [data("list-b"), data("map-y")],
        [json!({"at": "1", "item": "b"}), json!({"at": "1", "value": "2"})]
    );
    assert_eq!(cr["status"]["lanes"], "1");

    settle(&t, json!({"lanes": [{"name": "a"}], "map": {"y": 3}}));
    assert_eq!(made(&t, "ConfigMap"), ["list-a", "map-y"]);

    fail(&t, json!({"lanes": [{"name": "c"}, {"name": "c"}]}), &["list-c twice"]);
    let many: Vec<_> = (0..9).map(|at| json!({"name": at})).collect();
    fail(&t, json!({"lanes": many}), &["limit of 8", "runtime.maxChildren"]);
    assert_eq!(made(&t, "ConfigMap"), ["list-a"], "a list that fails keeps its own children, and no others");
    settle(&t, json!({"lanes": []}));
    assert_eq!(made(&t, "ConfigMap"), [""; 0]);
}

#[test]
fn a_list_that_cannot_be_read_deletes_nothing() {
    let t = Test::bare();
    let role = |resources: &str| {
        t.apply(&format!(
            "{{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {{name: r}}, rules: [{{apiGroups: ['*'], verbs: ['*'], resources: [widgets, widgets/status, parts, events, {resources}]}}]}}"
        ))
    };
    role("configmaps");
    t.apply(
        "
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: r}, roleRef: {kind: Role, name: r}, subjects: [{kind: User, name: $NS}]}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: source}, data: {a: '1', b: '2'}}",
    );
    let katalog = "
observe: {cross: [{apiVersion: v1, kind: ConfigMap, as: source, selector: {name: source}}]}
reconcile:
  onReconcile:
    custom:
      - {apiVersion: test.orkestra.dev/v1, kind: Part, metadata: {name: '{{ .item }}{{ toInt .spec.n }}'}, forEach: {field: cross.source.data}}";
    t.write("katalog.yaml", &operator("Widget", katalog));
    let mut run = t.launch(&Launch { admin: false, ..Launch::default() });
    settle(&t, json!({"n": 1}));
    let parts = t.list("Part");
    assert_eq!(made(&t, "Part"), ["a1", "b1"]);

    fail(&t, json!({"n": "many"}), &["toInt"]);
    assert_eq!(t.list("Part"), parts);
    settle(&t, json!({"n": 1}));
    role("");
    // Permissions take a moment to reach the server's authorizer.
    eventually("a start without the permission", || {
        run.restart();
        run.nudge(&t, "Widget", "w");
        let error = t.exists("Widget", "w")["status"]["lastError"].to_string();
        if error.contains("forbidden") { Ok(()) } else { Err(error) }
    });
    assert_eq!(t.list("Part"), parts);
}

#[test]
fn a_child_that_cannot_be_named_poisons_nothing() {
    let t = Test::bare();
    let _run = t.run(&keeping("configMaps: [{name: '{{ .spec.name }}'}]\nclusterRoles: [{name: $NS, rules: [{resources: [pods], verbs: [get]}]}]"));
    for name in ["Not_Valid", "a/b", "a?b#c", "..", "a b"] {
        fail(&t, json!({"name": name}), &["ConfigMap", name]);
    }
    settle(&t, json!({"name": "good"}));
    fail(&t, json!({"name": "Not_Valid"}), &["metadata.name"]);
    assert_eq!(made(&t, "ConfigMap"), ["good"]);
    t.delete("Widget", "w");
    t.gone("Widget", "w");
    t.gone("ClusterRole", "$NS");
}

#[test]
fn a_running_job_stays_and_its_successor_waits() {
    let t = Test::bare();
    let _run = t.run(&keeping("jobs: [{name: 'migrate-{{ .spec.n }}', image: a, backoffLimit: 0}]"));
    t.cr("Widget", "w", json!({"n": 1}));
    assert_eq!(t.exists("Job", "migrate-1")["spec"]["backoffLimit"], 0);
    t.cr("Widget", "w", json!({"n": 2}));
    awaits(&t, "w", "waits for Job $NS/migrate-1");
    assert_eq!(made(&t, "Job"), ["migrate-1"]);

    finish_job(&t, "migrate-1", true);
    t.gone("Job", "migrate-1");
    finish_job(&t, "migrate-2", false);
    t.reaches("Widget", "w", "ChildFailed");
    t.cr("Widget", "w", json!({"n": 3}));
    finish_job(&t, "migrate-3", true);
    t.ready("Widget", "w");
    assert_eq!(made(&t, "Job"), ["migrate-3"]);
}

#[test]
fn a_jobs_pods_are_deleted_with_it() {
    let t = Test::live();
    let _run = t.run(&keeping("jobs: [{name: 'job-{{ .spec.n }}', image: a}]"));
    settle(&t, json!({"n": 1}));
    assert_eq!(made(&t, "Pod").len(), 1);
    settle(&t, json!({"n": 2}));
    until("only the second Pod", || matches!(&made(&t, "Pod")[..], [pod] if pod.starts_with("job-2")));
    t.delete("Widget", "w");
    until("no Pod", || made(&t, "Pod").is_empty());
}

#[test]
fn an_immutable_field_is_named_or_the_child_is_replaced() {
    let t = Test::bare();
    let run = t.run(&keeping(
        "
statefulSets:
  - {name: fixed, image: a, serviceName: '{{ .spec.fixed }}'}
  - {name: immutable, image: a, serviceName: '{{ .spec.fluid }}', labels: {a: '{{ .spec.label }}'}, recreate: true}
configMaps: [{name: map, data: {a: '{{ .spec.fixed }}'}}]",
    ));
    t.cr("Widget", "w", json!({"fixed": "a", "fluid": "a"}));
    awaits(&t, "w", "is not ready");
    let [fixed, fluid] = ["fixed", "immutable"].map(|name| uid(&t, "StatefulSet", name));

    fail(&t, json!({"fixed": "a", "fluid": "a", "label": "not immutable"}), &["metadata.labels"]);
    assert_eq!(uid(&t, "StatefulSet", "immutable"), fluid, "only an immutable field replaces a child");
    fail(&t, json!({"fixed": "a", "fluid": "c", "label": "not valid"}), &["cannot replace", "not valid"]);
    assert_eq!(uid(&t, "StatefulSet", "immutable"), fluid, "it is not deleted for one that would be refused");

    fail(
        &t,
        json!({"fixed": "b", "fluid": "b"}),
        &["StatefulSet $NS/fixed", "serviceName", "recreate: true"],
    );
    assert_eq!(t.exists("ConfigMap", "map")["data"]["a"], "b");
    assert_eq!(uid(&t, "StatefulSet", "fixed"), fixed);
    assert_ne!(uid(&t, "StatefulSet", "immutable"), fluid);
    assert_eq!(t.exists("StatefulSet", "immutable")["spec"]["serviceName"], "b");
    until("the retries to slow down", || {
        let before = run.passes("w");
        stays("the child is left alone", || uid(&t, "StatefulSet", "fixed") == fixed);
        run.passes("w") == before
    });
}

#[test]
fn a_failing_item_stops_the_pruning_only_of_what_it_may_replace() {
    let t = Test::bare();
    t.apply("{apiVersion: v1, kind: Secret, metadata: {name: source}, stringData: {a: b}}");
    let _run = run_wide(
        &t,
        &operator(
            "Widget",
            "
runtime: {targetNamespaces: ['$NS-*']}
reconcile:
  onReconcile:
    secrets: [{name: token, fromSecret: source, toNamespaces: '{{ .spec.teams }}'}]
    configMaps:
      - {name: '{{ .spec.name }}'}
      - {name: optional, when: [{field: spec.optional, exists: true}]}
      - {name: '{{ .item }}', forEach: {field: spec.items}}",
        ),
    );
    for failing in ["$NS-missing", "barred"] {
        settle(&t, json!({"name": "old", "teams": [t.expand("$NS-b"), t.expand("$NS-c")], "optional": 1}));
        fail(&t, json!({"name": "Not_Valid", "teams": [t.expand("$NS-b"), t.expand(failing)]}), &[failing]);
        assert_eq!(t.get("Secret", "$NS-c/token"), None, "{failing}");
        t.exists("Secret", "$NS-b/token");
        assert_eq!(made(&t, "ConfigMap"), ["old"], "only the renamed child waits for its successor");
    }

    settle(&t, json!({"name": "old", "items": ["a", "b", "c"]}));
    fail(&t, json!({"name": "old", "items": ["a", "b", "C"]}), &["ConfigMap $NS/C"]);
    fail(&t, json!({"name": "old", "items": ["a", "C"]}), &["ConfigMap $NS/C"]);
    assert_eq!(
        made(&t, "ConfigMap"),
        ["a", "c", "old"],
        "an item that was failing already does not replace b"
    );
}

#[test]
fn a_renamed_child_stays_while_an_outdated_one_refers_to_it() {
    let t = Test::bare();
    let _run = t.run(&keeping(
        "
configMaps: [{name: 'settings-{{ .spec.n }}'}]
deployments:
  - name: app
    image: '{{ .spec.image }}'
    env: [{name: A, valueFrom: {configMapKeyRef: {name: 'settings-{{ .spec.n }}', key: a}}}]",
    ));
    t.cr("Widget", "w", json!({"n": 1, "image": "a"}));
    awaits(&t, "w", "is not ready");
    fail(&t, json!({"n": 2}), &["image"]);
    assert_eq!(made(&t, "ConfigMap"), ["settings-1", "settings-2"]);
    t.cr("Widget", "w", json!({"n": 2, "image": "b"}));
    t.gone("ConfigMap", "settings-1");
}

#[test]
fn children_are_deleted_when_the_katalog_drops_their_namespace_or_every_kind() {
    let t = Test::bare();
    let copies = |namespaces: &str| {
        keeping(&format!("secrets: [{{name: s, data: {{a: b}}, toNamespaces: [{namespaces}]}}]"))
    };
    let mut run = run_wide(&t, &copies("$NS-b, $NS-c"));
    settle(&t, json!({}));
    t.write("katalog.yaml", &copies("$NS-b"));
    run.restart();
    t.gone("Secret", "$NS-c/s");

    run.stop();
    t.write("katalog.yaml", &keeping("configMaps: [{name: map}]"));
    run.restart();
    t.gone("Secret", "$NS-b/s");
    t.exists("ConfigMap", "map");

    reload(&t, &run, &operator("Widget", "emit: {}"));
    t.gone("ConfigMap", "map");
}

#[test]
fn a_dropped_kind_that_cannot_be_read_is_reported() {
    let t = Test::bare();
    let mut run = t.run(&keeping("configMaps: [{name: map}]\nserviceAccounts: [{name: old}]"));
    settle(&t, json!({}));
    run.stop();
    t.apply(
        "
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r}, rules: [{apiGroups: ['*'], verbs: ['*'], resources: [widgets, widgets/status, events, configmaps]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: r}, roleRef: {kind: Role, name: r}, subjects: [{kind: User, name: $NS-least}]}",
    );
    t.write("katalog.yaml", &keeping("configMaps: [{name: map}]"));
    let _run = t.launch(&Launch { admin: false, user: "$NS-least".into(), ..Launch::default() });
    let cr = t.wait("Widget", "w", |cr| condition(cr, "Skipped")["status"] == "True");
    let message = condition(&cr, "Skipped")["message"].as_str().unwrap();
    assert!(message.contains("ServiceAccount that an earlier Katalog made cannot be pruned"), "{message}");
    assert_eq!(warning(&t, "w", "WidgetSkipped"), message);

    let revision = message.rsplit_once('=').unwrap().1.trim_end_matches('`');
    t.patch("Widget", "w", json!({"metadata": {"annotations": {"orkestra.orkspace.io/approve": revision}}}));
    t.wait("Widget", "w", |cr| condition(cr, "Skipped").is_null());
    t.exists("ServiceAccount", "old");
}
