//! The documents of `manifests` are ordinary children, and a running operator follows their files.

use orkestra_tests::*;

#[test]
fn files_that_are_added_changed_and_removed_take_effect() {
    let t = Test::bare();
    let map = |name: &str, value: &str| {
        format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}, data: {{a: '{value}'}}}}\n")
    };
    t.write("deploy/a.yaml", &format!("{}---\n---\n{}", map("a", "{{ .spec.a }}"), map("b", "one")));
    let mut run = t.run(&operator("Widget", "reconcile: {onReconcile: {manifests: [{path: deploy}]}}"));
    t.cr("Widget", "w", json!({"a": "{{ .spec }}"}));
    t.ready("Widget", "w");
    assert_eq!(t.exists("ConfigMap", "a")["data"]["a"], "{{ .spec }}");

    let added = t.write("deploy/more/c.yaml", &map("c", "new"));
    t.exists("ConfigMap", "c");
    t.write("deploy/a.yaml", &map("b", "two"));
    t.wait("ConfigMap", "b", |map| map["data"]["a"] == "two");
    t.gone("ConfigMap", "a");
    std::fs::remove_file(added).unwrap();
    t.gone("ConfigMap", "c");
    run.assert_quiet(&t, "Widget", "w");
}
