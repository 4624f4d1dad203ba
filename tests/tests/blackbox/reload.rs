//! A changed file takes effect without a restart, unless it would not work.

use std::os::unix::fs::symlink;

use orkestra_tests::*;

fn with_map(value: &str) -> String {
    operator(
        "Widget",
        &format!(
            "reconcile: {{onReconcile: {{configMaps: [{{name: map, data: {{a: '{value}'}}}}]}}}}\nemit: {{events: {{Up: {{type: Normal, reason: Up, message: up}}}}}}"
        ),
    )
}

/// Replaces the files as the kubelet does those of a mounted ConfigMap.
fn mount(t: &Test<'_>, katalog: &str) {
    let (folder, version) = (t.folder(), format!("..{}", fastrand::u32(..)));
    t.write(&format!("{version}/katalog.yaml"), katalog);
    let last = std::fs::read_link(folder.join("..data"));
    symlink(&version, folder.join("..data_tmp")).unwrap();
    std::fs::rename(folder.join("..data_tmp"), folder.join("..data")).unwrap();
    match last {
        Ok(last) => std::fs::remove_dir_all(folder.join(last)).unwrap(),
        Err(_) => symlink("..data/katalog.yaml", folder.join("katalog.yaml")).unwrap(),
    }
}

#[track_caller]
fn has_value(t: &Test<'_>, value: &str) -> Value {
    t.wait("ConfigMap", "map", |map| map["data"]["a"] == value)
}

#[test]
fn a_mounted_file_is_reloaded_and_a_broken_one_is_not() {
    let t = Test::bare();
    mount(&t, &with_map("one"));
    let run = t.launch(&Launch::with(&["-n", "$NS", "--leader-elect", "--lease-namespace=$NS"]));
    t.cr("Widget", "w", json!({"a": "edited"}));
    let first = has_value(&t, "one");

    mount(&t, &with_map("two"));
    assert_eq!(has_value(&t, "two")["metadata"]["uid"], first["metadata"]["uid"]);
    run.measures("orkestra_reloads_total", &[r#"result="success""#], |count| count == 1.0);

    mount(&t, &with_map("three").replace("configMaps", "configMpas"));
    assert!(run.says("Not reloaded").contains("katalog.yaml:6:"));
    run.measures("orkestra_reload_failing", &[], |failing| failing == 1.0);
    run.measures("orkestra_reloads_total", &[r#"result="invalid""#], |count| count == 1.0);
    assert!(run.get("/katalog").json()["reloadError"].as_str().unwrap().contains("`configMpas`"));
    run.answers("/readyz", 200);
    t.patch("ConfigMap", "map", json!({"data": {"a": "drifted"}}));
    has_value(&t, "two");

    mount(&t, &with_map("{{ .spec.a }}"));
    has_value(&t, "edited");
    run.measures("orkestra_reload_failing", &[], |failing| failing == 0.0);
    run.measures("orkestra_leader_transitions_total", &[], |count| count == 1.0);
    t.told("w", &["Up"]);
}

#[test]
fn a_version_that_needs_a_permission_waits_for_it() {
    let t = Test::bare();
    let grant = |more: &str| {
        t.apply(&format!("
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{name: runtime}}
rules: [{{apiGroups: ['', test.orkestra.dev, events.k8s.io], resources: [widgets, widgets/status, events, configmaps {more}], verbs: ['*']}}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{name: runtime}}
roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: Role, name: runtime}}
subjects: [{{apiGroup: rbac.authorization.k8s.io, kind: User, name: $NS}}]"));
    };
    grant("");
    t.write("katalog.yaml", &with_map("one"));
    let run = t.launch(&Launch { admin: false, ..Launch::default() });
    t.cr("Widget", "w", json!({}));
    has_value(&t, "one");

    t.write(
        "katalog.yaml",
        &with_map("two").replace("configMaps:", "secrets: [{name: s, data: {a: b}}], configMaps:"),
    );
    assert!(run.says("Not reloaded").contains(&t.expand("list secrets in namespace $NS")));
    run.measures("orkestra_reloads_total", &[r#"result="forbidden""#], |count| count == 1.0);
    t.patch("ConfigMap", "map", json!({"data": {"a": "drifted"}}));
    has_value(&t, "one");

    grant(", secrets");
    has_value(&t, "two");
    t.exists("Secret", "s");
}

#[test]
fn no_reload_keeps_the_first_version() {
    let t = Test::bare();
    t.write("katalog.yaml", &with_map("one"));
    let fixed = t.launch(&Launch::with(&["-n", "$NS", "--no-reload"]));
    // It sees no CR, and only shows when a change would have been noticed.
    let witness = t.launch(&Launch::with(&["-n", "$NS", "--selector=none"]));
    fixed.started();
    witness.started();
    t.write("katalog.yaml", &with_map("two"));
    witness.says("Reloaded");
    t.cr("Widget", "w", json!({}));
    has_value(&t, "one");
    stays("the file is not read again", || fixed.said("has changed").is_empty());
}
