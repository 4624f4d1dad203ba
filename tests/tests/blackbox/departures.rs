//! An object that its operator no longer selects can still be deleted, with its clean-up.

use orkestra_tests::*;

use crate::children::*;

const CLEANS_UP: &str = "
onReconcile: {configMaps: [{name: near}, {name: far, namespace: $NS-b}]}
onDelete: {jobs: [{name: backup, image: a}]}";

fn selecting(selector: &str, katalog: &str) -> String {
    katalog.replace("      operatorBox:", &format!("      {selector}\n      operatorBox:"))
}

fn label(t: &Test<'_>, kind: &str, name: &str, value: Option<&str>) {
    t.patch(kind, name, json!({"metadata": {"labels": {"managed": value}}}));
}

#[track_caller]
fn goes_with_its_clean_up(t: &Test<'_>) {
    awaits(t, "w", "deleting: Job $NS/backup");
    t.exists("ConfigMap", "$NS-b/far");
    finish_job(t, "backup", true);
    t.gone("Widget", "w");
    assert_eq!(t.get("ConfigMap", "$NS-b/far"), None);
    for (kind, name) in [("Job", "backup"), ("ConfigMap", "near")] {
        t.delete(kind, name);
    }
}

#[test]
fn a_cr_that_loses_its_label_is_cleaned_up_when_it_is_deleted() {
    let t = Test::bare();
    let mut run = run_wide(&t, &selecting("labelSelector: {managed: 'yes'}", &reconciling(CLEANS_UP)));
    // Which of losing the label and the deletion happen while the runtime is down.
    for (misses_label, misses_deletion) in [(false, false), (true, false), (true, true)] {
        t.cr("Widget", "w", json!({}));
        label(&t, "Widget", "w", Some("yes"));
        t.ready("Widget", "w");
        if misses_label {
            run.stop();
        }
        label(&t, "Widget", "w", None);
        if misses_label && !misses_deletion {
            run.restart();
        }
        stays("the children of a custom kind stay", || t.get("ConfigMap", "near").is_some());
        t.delete("Widget", "w");
        if misses_deletion {
            run.restart();
        }
        goes_with_its_clean_up(&t);
    }
}

#[test]
fn the_orphaning_deletion_of_a_cr_that_has_left_leaves_nothing_of_ours() {
    let t = Test::live();
    let katalog = reconciling("{onReconcile: {configMaps: [{name: map}]}, onDelete: {jobs: [{image: a}]}}");
    let mut run = t.run(&selecting("labelSelector: {managed: 'yes'}", &katalog));
    t.cr("Widget", "w", json!({}));
    t.patch("Widget", "w", json!({"metadata": {"labels": {"managed": "yes"}}}));
    t.ready("Widget", "w");
    t.patch("Widget", "w", json!({"metadata": {"labels": null}}));
    run.restart();
    delete_with(&t, "Widget", "w", "Orphan");
    t.gone("Widget", "w");
    until("nothing of ours to be left", || t.list("ControllerRevision").is_empty());
    t.wait("ConfigMap", "map", |map| map["metadata"]["ownerReferences"].is_null());
}

#[test]
fn a_cr_that_a_changed_katalog_no_longer_selects_is_cleaned_up() {
    let t = Test::bare();
    let all = reconciling(CLEANS_UP);
    let mut run = run_wide(&t, &all);
    for katalog in [
        selecting("namespace: $NS-c", &all),
        selecting("fieldSelector: {metadata.name: other}", &all),
        format!("{all}        runtime: {{restrictedNamespaces: [$NS]}}\n"),
    ] {
        settle(&t, json!({}));
        run.stop();
        t.write("katalog.yaml", &katalog);
        run.restart();
        t.delete("Widget", "w");
        goes_with_its_clean_up(&t);
        reload(&t, &run, &all);
    }
}

#[test]
fn a_cr_that_no_shard_selects_is_cleaned_up_by_its_last() {
    let t = Test::bare();
    run_wide(&t, &reconciling(CLEANS_UP)).stop();
    let shards = ["yes", "no"].map(|value| {
        let launch = Launch::with(&["-n", "$NS,$NS-b", "--selector", &format!("managed={value}")]);
        t.launch(&Launch { user: format!("$NS-{value}"), ..launch })
    });
    t.cr("Widget", "w", json!({}));
    label(&t, "Widget", "w", Some("yes"));
    let first = t.ready("Widget", "w")["metadata"]["annotations"].take();
    label(&t, "Widget", "w", Some("no"));
    t.wait("Widget", "w", |cr| cr["metadata"]["annotations"] != first);
    label(&t, "Widget", "w", None);
    t.delete("Widget", "w");
    goes_with_its_clean_up(&t);
    assert_eq!(shards.each_ref().map(|shard| runs(shard, "backup")), [0, 1]);
}

#[test]
fn an_operator_leaves_the_crs_of_another_alone() {
    let t = Test::bare();
    let katalog = |name: &str| {
        let cleans_up = reconciling(&format!("onDelete: {{jobs: [{{name: by-{name}, image: a}}]}}"));
        selecting(&format!("labelSelector: {{managed: {name}}}"), &cleans_up)
            .replace("widget:", &format!("{name}:"))
    };
    let mut run = t.run(&[katalog("a"), katalog("b")].join("---\n"));
    t.cr("Widget", "w", json!({}));
    label(&t, "Widget", "w", Some("b"));
    t.ready("Widget", "w");
    t.delete("Widget", "w");
    run.restart();
    finish_job(&t, "by-b", true);
    t.gone("Widget", "w");
    assert_eq!(made(&t, "Job"), ["by-b"]);
}

#[test]
fn a_built_in_object_that_opts_out_loses_its_children() {
    let t = Test::bare();
    let katalog = |value: &str| {
        let children = "
onCreate: {configMaps: [{name: '{{ .metadata.name }}-once'}]}
onReconcile:
  configMaps:
    - {name: '{{ .metadata.name }}'}
    - {name: '{{ .metadata.name }}', namespace: $NS-b}
    - {name: '{{ .metadata.name }}-data', prune: false}";
        let types = "{group: test.orkestra.dev, version: v1, kind: Widget}";
        selecting(&format!("labelSelector: {{managed: '{value}'}}"), &reconciling(children))
            .replace(types, "{kind: ServiceAccount}")
    };
    let opt_in = |name: &str| {
        t.apply(&format!(
            "{{apiVersion: v1, kind: ServiceAccount, metadata: {{name: {name}, labels: {{managed: 'yes'}}}}}}"
        ));
        t.exists("ConfigMap", &format!("{name}-data"));
    };
    let mut run = run_wide(&t, &katalog("yes"));
    for is_running in [true, false] {
        opt_in("a");
        t.exists("ConfigMap", "$NS-b/a");
        if !is_running {
            run.stop();
        }
        label(&t, "ServiceAccount", "a", None);
        if !is_running {
            run.restart();
        }
        t.wait("ServiceAccount", "a", |account| account["metadata"]["finalizers"].is_null());
        assert_eq!(
            (made(&t, "ConfigMap"), t.get("ConfigMap", "$NS-b/a")),
            (vec!["a-data".into(), "a-once".into()], None)
        );
    }

    // An object that a mistyped selector misses has not opted out.
    opt_in("b");
    reload(&t, &run, &katalog("yse"));
    stays("its children stay", || t.get("ConfigMap", "b").is_some());
    t.delete("ServiceAccount", "b");
    t.gone("ServiceAccount", "b");
    assert_eq!(t.get("ConfigMap", "$NS-b/b"), None);
}

#[test]
fn installations_that_share_an_entry_name_leave_each_other_alone() {
    let t = Test::bare();
    let katalog = |team: &str| {
        let steps = format!(
            "onReconcile: {{configMaps: [{{name: '{{{{ .metadata.name }}}}'}}]}}\n\
             onDelete: {{jobs: [{{name: by-{team}, image: a}}]}}"
        );
        selecting(&format!("labelSelector: {{managed: {team}}}"), &reconciling(&steps))
            .replace("{group: test.orkestra.dev, version: v1, kind: Widget}", "{kind: ServiceAccount}")
    };
    let [mut a, _b] = ["a", "b"].map(|team| {
        let file = format!("{team}.yaml");
        t.write(&file, &katalog(team));
        t.launch(&Launch { user: format!("$NS-{team}"), ..Launch::with(&[&file, "-n", "$NS"]) })
    });
    t.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: s, labels: {managed: b}}}");
    let child = uid(&t, "ConfigMap", "s");
    a.restart();
    stays("the other's child stays", || uid(&t, "ConfigMap", "s") == child);
    t.delete("ServiceAccount", "s");
    finish_job(&t, "by-b", true);
    t.gone("ServiceAccount", "s");
    assert_eq!(made(&t, "Job"), ["by-b"]);
}
