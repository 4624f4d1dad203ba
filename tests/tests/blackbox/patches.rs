//! `patches`: fields on objects that are not children.

use orkestra_tests::rendering::items;
use orkestra_tests::*;

const DEPLOYMENT: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: theirs, annotations: {own: kept}}
spec:
  replicas: 2
  selector: {matchLabels: {app: a}}
  template:
    metadata: {labels: {app: a}}
    spec: {containers: [{name: app, image: a, env: [{name: OWN, value: kept}]}]}";

const INJECTOR: &str = r#"
reconcile:
  onReconcile:
    patches:
      - forEach: {field: spec.env}
        apiVersion: apps/v1
        kind: Deployment
        name: "{{ .spec.target }}"
        namespace: "{{ .spec.namespace }}"
        apply: {spec: {template: {spec: {containers: [{name: app, env: [{name: "{{ .item }}", value: "{{ .value }}"}]}]}}}}
      - when: [{field: spec.cpu, exists: true}]
        apiVersion: apps/v1
        kind: Deployment
        name: "{{ .spec.target }}"
        apply:
          metadata: {annotations: {example.com/by: "{{ .metadata.name }}"}}
          spec: {template: {spec: {containers: [{name: app, resources: {limits: {cpu: "{{ .spec.cpu }}"}}}]}}}"#;

/// Waits until the variables of the Deployment are these, in any order.
#[track_caller]
fn has_env(t: &Test<'_>, expected: &[&str]) -> Value {
    t.wait("Deployment", "theirs", |deployment| {
        let env = items(&deployment["spec"]["template"]["spec"]["containers"][0]["env"]);
        let mut env: Vec<_> =
            env.map(|it| format!("{}={}", it["name"], it["value"]).replace('"', "")).collect();
        env.sort();
        env == expected
    })
}

#[test]
fn each_cr_owns_only_its_fields_and_withdraws_them_even_after_downtime() {
    let t = Test::bare();
    let mut run = t.run(&operator("Widget", INJECTOR));
    t.cr("Widget", "a", json!({"target": "theirs", "env": {"A": 1, "B": 2}}));
    let waiting = t.reaches("Widget", "a", "ChildNotReady");
    assert!(condition(&waiting, "Ready")["message"].to_string().contains("theirs does not exist"));
    assert_eq!(t.get("Deployment", "theirs"), None);

    t.apply(DEPLOYMENT);
    t.cr("Widget", "b", json!({"target": "theirs", "env": {"C": 3}}));
    let patched = has_env(&t, &["A=1", "B=2", "C=3", "OWN=kept"]);
    assert_eq!([&patched["metadata"]["labels"], &patched["metadata"]["ownerReferences"]], [&Value::Null; 2]);
    t.ready("Widget", "a");
    t.ready("Widget", "b");
    run.assert_quiet(&t, "Widget", "a");

    let explained = crate::diff::inspect_as(&t, true, &["explain", "Widget/a", "-n", "$NS"]).stdout;
    assert!(explained.contains("theirs: is patched") && explained.contains("not wanted"), "{explained}");
    t.write("changed.yaml", &operator("Widget", &INJECTOR.replace("{{ .value }}", "new-{{ .value }}")));
    let diff = crate::diff::inspect_as(&t, true, &["diff", "changed.yaml", "--namespace", "$NS"]).stdout;
    assert!(diff.contains("value: new-3"), "{diff}");

    // What someone removes comes back.
    let only_own = json!([{"name": "app", "image": "a", "env": [{"name": "OWN", "value": "kept"}]}]);
    t.patch("Deployment", "theirs", json!({"spec": {"template": {"spec": {"containers": only_own}}}}));
    has_env(&t, &["A=1", "B=2", "C=3", "OWN=kept"]);

    run.stop();
    t.cr("Widget", "a", json!({"target": "theirs", "env": {"A": 9}}));
    t.delete("Widget", "b");
    run.restart();
    has_env(&t, &["A=9", "OWN=kept"]);
    t.gone("Widget", "b");

    t.cr("Widget", "a", json!({"target": "another", "env": {"A": 9}}));
    let left = has_env(&t, &["OWN=kept"]);
    assert!(!left["metadata"]["managedFields"].to_string().contains("orkestra"), "{left}");
}

#[test]
fn a_value_that_the_server_respells_is_applied_once_and_a_false_condition_withdraws_it() {
    let t = Test::bare();
    t.apply(DEPLOYMENT);
    let mut run = t.run(&operator("Widget", INJECTOR));
    t.cr("Widget", "w", json!({"target": "theirs", "cpu": "0.5"}));
    t.ready("Widget", "w");
    run.assert_quiet(&t, "Widget", "w");
    assert_eq!(run.writes().iter().filter(|write| *write == "patch deployments theirs").count(), 1);

    t.cr("Widget", "w", json!({"target": "theirs"}));
    let withdrawn =
        t.wait("Deployment", "theirs", |it| it["metadata"]["annotations"] == json!({"own": "kept"}));
    assert_eq!(withdrawn["spec"]["template"]["spec"]["containers"][0]["resources"], json!({}));
}

#[test]
fn a_field_of_someone_else_is_taken_only_with_force_and_no_other_namespace_is_reached() {
    let t = Test::bare();
    t.apply(DEPLOYMENT);
    let mut run = t.run(&operator("Widget", INJECTOR));
    t.cr("Widget", "w", json!({"target": "theirs", "env": {"OWN": "taken"}}));
    let conflict = t.reaches("Widget", "w", "FieldConflict")["status"]["lastError"].to_string();
    assert!(
        conflict.contains(r#"conflict with \"test\""#) && conflict.contains("forceConflict"),
        "{conflict}"
    );
    has_env(&t, &["OWN=kept"]);

    t.cr("Widget", "far", json!({"target": "theirs", "namespace": "default", "env": {"A": 1}}));
    assert!(t.failed("Widget", "far").contains("the patch of Deployment default/theirs is barred"));

    t.write(
        "katalog.yaml",
        &operator("Widget", &INJECTOR.replace("- forEach", "- forceConflict: true\n        forEach")),
    );
    run.restart();
    has_env(&t, &["OWN=taken"]);

    // A Katalog that no longer has the patch still withdraws it.
    t.cr("Widget", "w", json!({"target": "theirs", "env": {"A": 1}}));
    t.wait("Deployment", "theirs", |it| it["spec"].to_string().contains(r#""name":"A""#));
    t.write("katalog.yaml", &operator("Widget", "emit: {}"));
    run.restart();
    t.wait("Deployment", "theirs", |it| !it["spec"].to_string().contains(r#""name":"A""#));
}

#[test]
fn a_cr_cannot_get_an_object_deleted_or_pass_it_off_as_a_child() {
    let t = Test::bare();
    t.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: theirs}}");
    let patch = "{apiVersion: v1, kind: ConfigMap, name: theirs, apply: '{{ .spec }}'}";
    let _run = t.run(&operator("Widget", &format!("reconcile: {{onReconcile: {{patches: [{patch}]}}}}")));
    for metadata in
        [json!({"ownerReferences": []}), json!({"name": "x"}), json!({"labels": {"orkestra-owner": "w"}})]
    {
        t.cr("Widget", "w", json!({"metadata": metadata}));
        assert!(t.failed("Widget", "w").contains("a patch cannot set `metadata."));
    }
    t.cr("Widget", "w", json!({"data": {"a.b": 1}}));
    t.wait("ConfigMap", "theirs", |map| map["data"] == json!({"a.b": "1"}));
}

#[test]
fn keys_with_dots_are_written_by_patches_of_the_cr_by_mutations_and_to_status() {
    let t = Test::bare();
    let entry = r#"
spec:
  crds:
    widget:
      apiTypes: {group: test.orkestra.dev, version: v1, kind: Widget}
      admission: {mutation: {rules: [{field: "metadata.labels['example.com/tier']", default: web}]}}
      operatorBox:
        reconcile: {onReconcile: {patches: [{apply: {metadata: {annotations: {example.com/size: "{{ .spec.size }}"}}}}]}}
        emit: {status: {fields: [{path: "hosts['a.example.com']", value: up}]}}"#;
    let mut run = t.run(entry);
    t.cr("Widget", "w", json!({"size": 3}));
    let cr = t.ready("Widget", "w");
    assert_eq!(cr["metadata"]["labels"], json!({"example.com/tier": "web"}));
    assert_eq!(cr["metadata"]["annotations"], json!({"example.com/size": "3"}));
    assert_eq!(
        (&cr["status"]["hosts"], &cr["metadata"]["finalizers"]),
        (&json!({"a.example.com": "up"}), &Value::Null)
    );
    run.assert_quiet(&t, "Widget", "w");

    t.cr("Widget", "w", json!({"other": 1}));
    t.wait("Widget", "w", |cr| cr["metadata"]["annotations"].is_null());
}

#[test]
fn a_list_with_one_owner_is_extended_without_a_loop() {
    let t = Test::bare();
    t.apply(
        "{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}, imagePullSecrets: [{name: own}]}",
    );
    let mut run = t.run(&operator(
        "Widget",
        r#"
observe: {cross: [{as: account, apiVersion: v1, kind: ServiceAccount, selector: {name: default}}]}
reconcile:
  onReconcile:
    patches:
      - apiVersion: v1
        kind: ServiceAccount
        name: default
        forceConflict: true
        apply: {imagePullSecrets: '{{ append .cross.account.imagePullSecrets (dict "name" "ours") | uniq }}'}"#,
    ));
    t.cr("Widget", "w", json!({}));
    t.wait("ServiceAccount", "default", |it| {
        it["imagePullSecrets"] == json!([{"name": "own"}, {"name": "ours"}])
    });
    run.assert_quiet(&t, "Widget", "w");
}

const OVERRIDER: &str = r#"
reconcile:
  onReconcile:
    patches:
      - apiVersion: apps/v1
        kind: Deployment
        name: theirs
        forceConflict: true
        apply:
          spec:
            replicas: "{{ .spec.replicas }}"
            template: {spec: {containers: [{name: app, image: "{{ .spec.image }}", env: "{{ .spec.env }}"}]}}"#;

#[test]
fn a_withdrawn_patch_leaves_only_what_the_object_needs_and_its_replicas() {
    let t = Test::bare();
    t.apply(DEPLOYMENT);
    let mut run = t.run(&operator("Widget", OVERRIDER));
    let kept = |it: &Value| {
        json!([it["spec"]["replicas"], it["spec"]["template"]["spec"]["containers"][0]["image"]])
    };
    let env = |value: &str| json!([{"name": "A", "value": value}]);
    t.cr("Widget", "w", json!({"replicas": 7, "image": "b", "env": env("1")}));
    has_env(&t, &["A=1", "OWN=kept"]);

    t.cr("Widget", "w", json!({"env": env("2")}));
    assert_eq!(kept(&has_env(&t, &["A=2", "OWN=kept"])), json!([7, "b"]));
    t.ready("Widget", "w");
    run.assert_quiet(&t, "Widget", "w");

    t.cr("Widget", "w", json!({"replicas": 3, "image": "c", "env": env("3")}));
    has_env(&t, &["A=3", "OWN=kept"]);
    t.delete("Widget", "w");
    t.gone("Widget", "w");
    let left = has_env(&t, &["OWN=kept"]);
    assert_eq!(kept(&left), json!([3, "c"]));
    assert!(!left["metadata"]["managedFields"].to_string().contains("orkestra-patch"), "{left}");

    // What was kept is taken again without force.
    t.write("katalog.yaml", &operator("Widget", &OVERRIDER.replace("forceConflict: true", "")));
    run.restart();
    t.cr("Widget", "w", json!({"replicas": 4}));
    t.wait("Deployment", "theirs", |it| kept(it) == json!([4, "c"]));
}

#[test]
fn force_takes_no_field_from_another_cr() {
    let t = Test::bare();
    t.apply(DEPLOYMENT);
    let mut run = t.run(&operator("Widget", OVERRIDER));
    t.cr("Widget", "first", json!({"replicas": 3}));
    t.ready("Widget", "first");
    t.cr("Widget", "second", json!({"replicas": 4}));
    let error = t.reaches("Widget", "second", "FieldConflict")["status"]["lastError"].to_string();
    assert!(error.contains(&t.expand("orkestra-patch:widget:$NS/first")) && error.contains(".spec.replicas"));
    let deployment = t.exists("Deployment", "theirs");
    assert_eq!([&deployment["spec"]["replicas"], &deployment["metadata"]["generation"]], [3, 2]);

    t.delete("Widget", "first");
    t.gone("Widget", "first");
    run.restart();
    t.wait("Deployment", "theirs", |it| it["spec"]["replicas"] == 4);
}

#[test]
fn force_takes_no_field_from_an_operators_child() {
    let t = Test::bare();
    let owner = "reconcile: {onReconcile: {deployments: [{name: theirs, image: a, replicas: 2}]}}";
    let _run = t.run(
        &(operator("Gadget", owner) + "\n" + &operator("Widget", OVERRIDER).replace("spec:\n  crds:\n", "")),
    );
    t.cr("Gadget", "g", json!({}));
    t.exists("Deployment", "theirs");
    t.cr("Widget", "w", json!({"replicas": 3, "image": "b"}));
    let error = t.reaches("Widget", "w", "FieldConflict")["status"]["lastError"].to_string();
    assert!(error.contains("orkestra-runtime"), "{error}");
    assert_eq!(t.exists("Deployment", "theirs")["metadata"]["generation"], 1);
}

#[test]
fn a_patch_that_another_writer_keeps_undoing_is_reported() {
    let t = Test::bare();
    t.apply(DEPLOYMENT);
    let _run = t.run(&operator("Widget", OVERRIDER));
    t.cr("Widget", "w", json!({"replicas": 3}));
    for _ in 0..4 {
        t.wait("Deployment", "theirs", |it| it["spec"]["replicas"] == 3);
        t.ready("Widget", "w");
        t.patch("Deployment", "theirs", json!({"spec": {"replicas": 2}}));
    }
    let error = t.reaches("Widget", "w", "FieldConflict")["status"]["lastError"].to_string();
    assert!(error.contains("does not stay as patched"), "{error}");
}
