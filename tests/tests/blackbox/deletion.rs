//! Deleting a CR: the finalizer, children that Kubernetes cannot collect, and `onDelete`.

use http::Method;
use orkestra_tests::*;

use crate::children::*;

const FAR: &str = "
configMaps:
  - {name: near}
  - {name: far, namespace: $NS-b, when: [{field: spec.far, exists: true}]}
  - {name: retained, namespace: $NS-b, retain: true}
clusterRoles: [{name: $NS, rules: [{resources: [pods], verbs: [get]}], when: [{field: spec.far, exists: true}]}]";

#[test]
fn the_finalizer_comes_before_a_child_that_only_we_can_delete() {
    let t = Test::bare();
    let mut run = run_wide(&t, &keeping(FAR));
    assert_eq!(settle(&t, json!({}))["metadata"]["finalizers"], Value::Null);
    assert_eq!(settle(&t, json!({"far": true}))["metadata"]["finalizers"], json!([FINALIZER]));
    assert_eq!(t.exists("ConfigMap", "$NS-b/far")["metadata"]["ownerReferences"], Value::Null);
    run.assert_quiet(&t, "Widget", "w");
    let at = |write: &str| run.writes().iter().position(|made| *made == t.expand(write)).unwrap();
    assert!(at("patch widgets w") < at("patch configmaps far").min(at("patch clusterroles $NS")));

    run.stop();
    t.delete("Widget", "w");
    run.restart();
    t.gone("Widget", "w");
    assert_eq!((t.get("ConfigMap", "$NS-b/far"), t.get("ClusterRole", "$NS")), (None, None));
    t.exists("ConfigMap", "$NS-b/retained");
}

#[test]
fn orphaning_leaves_every_child() {
    let t = Test::live();
    let mut run = run_wide(&t, &keeping(FAR));
    for is_running in [true, false] {
        settle(&t, json!({"far": true}));
        if !is_running {
            run.stop();
        }
        let options = json!({"propagationPolicy": "Orphan"});
        t.plane.request(Method::DELETE, &t.path("Widget", "w"), "application/json", &options).unwrap();
        if !is_running {
            t.wait("Widget", "w", |cr| cr["metadata"]["finalizers"] == json!([FINALIZER]));
            run.restart();
        }
        t.gone("Widget", "w");
        let children = [
            ("ConfigMap", "near"),
            ("ConfigMap", "$NS-b/far"),
            ("ConfigMap", "$NS-b/retained"),
            ("ClusterRole", "$NS"),
        ];
        stays("the children are there", || children.iter().all(|(kind, name)| t.get(kind, name).is_some()));
        assert_eq!(t.exists("ConfigMap", "near")["metadata"]["ownerReferences"], Value::Null);
        children.iter().for_each(|(kind, name)| t.delete(kind, name));
    }
}

#[test]
fn the_jobs_of_on_delete_run_one_by_one_before_the_cr_is_removed() {
    let t = Test::bare();
    let mut run = t.run(&reconciling(
        "
onDelete:
  when: [{field: spec.skip, exists: false}]
  jobs: [{name: first, image: '{{ .spec.image }}'}, {name: second, image: a}]",
    ));
    assert_eq!(settle(&t, json!({"skip": true}))["metadata"]["finalizers"], json!([FINALIZER]));
    t.delete("Widget", "w");
    t.gone("Widget", "w");
    assert_eq!(made(&t, "Job"), [""; 0]);

    // The second CR of the name meets the finished Jobs of the first.
    for image in ["a", "b"] {
        settle(&t, json!({"image": image}));
        let earlier = t.get("Job", "second");
        t.delete("Widget", "w");
        awaits(&t, "w", "deleting: Job $NS/first");
        run.restart();
        let first = t.exists("Job", "first");
        assert_eq!(first["spec"]["template"]["spec"]["containers"][0]["image"], image);
        assert_eq!((&first["metadata"]["ownerReferences"], t.get("Job", "second")), (&Value::Null, earlier));
        finish_job(&t, "first", true);
        awaits(&t, "w", "deleting: Job $NS/second");
        finish_job(&t, "second", true);
        t.gone("Widget", "w");
    }
}

#[test]
fn a_finished_child_of_the_same_name_is_not_mistaken_for_the_clean_up() {
    let t = Test::bare();
    let _run =
        t.run(&reconciling("onCreate: {jobs: [{image: setup}]}\nonDelete: {jobs: [{image: teardown}]}"));
    t.cr("Widget", "w", json!({}));
    finish_job(&t, "w-job", true);
    t.ready("Widget", "w");
    t.delete("Widget", "w");
    t.wait("Job", "w-job", |job| job["spec"]["template"]["spec"]["containers"][0]["image"] == "teardown");
    finish_job(&t, "w-job", true);
    t.gone("Widget", "w");
}

#[test]
fn ordered_groups_are_deleted_one_after_another() {
    let t = Test::live();
    let _run = t.run(&reconciling(
        "
onReconcile:
  configMaps: [{name: app}, {name: data}]
onDelete:
  ordered: true
  groups:
    - configMaps: [{name: app}, {name: theirs}]
    - {configMaps: [{name: data}], deployments: [{name: absent}]}",
    ));
    t.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: theirs}}");
    settle(&t, json!({}));
    t.patch("ConfigMap", "app", json!({"metadata": {"finalizers": ["example.com/hold"]}}));
    t.delete("Widget", "w");
    awaits(&t, "w", "ConfigMap $NS/app is being deleted");
    t.wait("ConfigMap", "app", |app| app["metadata"]["finalizers"] == json!(["example.com/hold"]));
    assert_eq!(t.exists("ConfigMap", "data")["metadata"]["deletionTimestamp"], Value::Null);
    t.patch("ConfigMap", "app", json!({"metadata": {"finalizers": null}}));
    t.gone("Widget", "w");
    assert_eq!(made(&t, "ConfigMap"), [""; 0]);
    t.exists("ConfigMap", "theirs");
}

#[test]
fn a_clean_up_that_cannot_end_is_given_up_with_a_warning() {
    let t = Test::bare();
    let _run = t.run(&reconciling(
        "
onReconcile:
  clusterRoles: [{name: '$NS-{{ .metadata.name }}', rules: [{resources: [pods], verbs: [get]}]}]
onDelete: {timeout: 2s, jobs: [{image: '{{ .spec.image }}'}]}",
    ));
    let cases = [("slow", json!({"image": "a"}), "Job"), ("broken", json!({}), "image")];
    for (name, spec, _) in &cases {
        t.cr("Widget", name, spec.clone());
        t.ready("Widget", name);
        t.delete("Widget", name);
    }
    for (name, _, cause) in cases {
        t.gone("Widget", name);
        assert_eq!(t.get("ClusterRole", &format!("$NS-{name}")), None);
        let warning = eventually("the Warning", || {
            let is_it = |event: &Value| event["reason"] == "WidgetCleanupAbandoned";
            t.events(name).into_iter().find(is_it).ok_or_else(|| json!(t.events(name)).to_string())
        });
        assert!(
            warning["type"] == "Warning" && warning["note"].as_str().unwrap().contains(cause),
            "{warning}"
        );
    }
}

#[test]
fn a_namespace_is_deleted_whatever_its_crs_wait_for() {
    let t = Test::live();
    let run = t.run(&operator(
        "Widget",
        "
reconcile:
  onReconcile:
    configMaps: [{name: '{{ .spec.name }}'}]
    clusterRoles: [{name: '$NS-{{ .metadata.name }}', rules: [{resources: [pods], verbs: [get]}]}]
  onDelete: {timeout: never, jobs: [{image: a}]}
emit: {events: {told: {on: [always], type: Normal, reason: Told, message: told}}}",
    ));
    settle(&t, json!({"name": "good"}));
    t.cr("Widget", "broken", json!({"name": "Not_Valid"}));
    t.failed("Widget", "broken");
    t.delete("Namespace", "$NS");
    t.gone("Namespace", "$NS");
    assert_eq!((t.get("ClusterRole", "$NS-w"), t.get("ClusterRole", "$NS-broken")), (None, None));
    let refused = run.requests().iter().filter(|request| request.code == 403).count();
    assert!(refused < 60, "{refused} requests were refused");
}
