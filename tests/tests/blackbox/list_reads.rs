//! `observe.cross` with `strategy: all`.

use orkestra_tests::*;

/// Widgets that show the keys of the ConfigMaps which a selector picks.
fn lister(selector: &str, more: &str) -> String {
    let operator_box = r#"
observe: {cross: [{as: maps, apiVersion: v1, kind: ConfigMap, strategy: all, selector: $SELECTOR}]}
emit: {status: {fields: [{path: seen, value: "[{{ range .cross.maps.items }} {{ .name }}={{ .data.v }}{{ end }} ]"}]}}
"#;
    operator("Widget", &(operator_box.replace("$SELECTOR", selector) + more))
}

fn config_map(t: &Test<'_>, name: &str, labels: &str, value: u8) {
    let (namespace, name) = name.split_once('/').unwrap_or(("$NS", name));
    let metadata = format!("{{name: {name}, namespace: {namespace}, labels: {labels}}}");
    t.apply(&format!("{{apiVersion: v1, kind: ConfigMap, metadata: {metadata}, data: {{v: '{value}'}}}}"));
}

#[track_caller]
fn sees(t: &Test<'_>, name: &str, seen: &str) {
    t.wait("Widget", name, |cr| cr["status"]["seen"] == seen);
}

#[test]
fn an_object_that_enters_changes_or_leaves_wakes_only_its_readers_through_one_watch() {
    let t = Test::bare();
    let run = t.run(&lister("'{{ .spec.selector }}'", ""));
    config_map(&t, "b", "{team: red, tier: web}", 1);
    config_map(&t, "a", "{team: red}", 1);
    let no_tier = json!({"key": "tier", "operator": "DoesNotExist"});
    t.cr("Widget", "red", json!({"selector": {"matchLabels": {"team": "red"}}}));
    t.cr("Widget", "plain", json!({"selector": {"matchExpressions": [no_tier]}}));
    t.cr("Widget", "blue", json!({"selector": {"team": "blue"}}));
    t.cr("Widget", "none", json!({}));
    for (name, seen) in [("red", "[ a=1 b=1 ]"), ("plain", "[ a=1 ]"), ("blue", "[ ]"), ("none", "[ ]")] {
        sees(&t, name, seen);
    }
    t.cr("Widget", "typo", json!({"selector": {"matchLabel": {"team": "red"}}}));
    assert!(t.failed("Widget", "typo").contains("a selector has no key `matchLabel`"));

    run.nudge(&t, "Widget", "plain");
    let reconciles = run.passes("plain");
    for value in 2..6 {
        config_map(&t, "b", "{team: red, tier: web}", value);
        sees(&t, "red", &format!("[ a=1 b={value} ]"));
    }
    config_map(&t, "b", "{team: blue, tier: web}", 5);
    sees(&t, "red", "[ a=1 ]");
    sees(&t, "blue", "[ b=5 ]");
    t.delete("ConfigMap", "b");
    sees(&t, "blue", "[ ]");
    // The nudge may have counted the reconcile before its own.
    stays("another reader sleeps", || run.passes("plain") <= reconciles + 1);
    let lists = run.requests().into_iter().filter(|one| one.verb == "list" && one.resource == "configmaps");
    assert_eq!(lists.count(), 1);
}

#[test]
fn names_are_read_in_the_namespaces_that_the_katalog_allows() {
    let t = Test::bare();
    t.apply("{apiVersion: v1, kind: Namespace, metadata: {name: $NS-b}}");
    for (name, value) in [("a", 1), ("b", 2), ("$NS-b/a", 3), ("unnamed", 4)] {
        config_map(&t, name, "{}", value);
    }
    let selector = "{names: '{{ .spec.names }}', namespaces: '{{ .spec.namespaces }}'}";
    let _run = t.run(&lister(selector, "runtime: {targetNamespaces: [$NS-b]}"));
    let (own, other) = (t.expand("$NS"), t.expand("$NS-b"));
    t.cr("Widget", "w", json!({"names": ["b", "missing", "a", "a", "x/y"], "namespaces": [other, own]}));
    sees(&t, "w", "[ a=1 b=2 a=3 ]");
    config_map(&t, "missing", "{}", 5);
    sees(&t, "w", "[ a=1 b=2 missing=5 a=3 ]");

    for barred in ["default", "*"] {
        t.cr("Widget", "w", json!({"names": ["a"], "namespaces": [barred]}));
        assert!(t.failed("Widget", "w").contains("runtime.targetNamespaces does not allow"));
        sees(&t, "w", "[ a=1 b=2 missing=5 a=3 ]");
    }
}

#[test]
fn the_values_of_listed_secrets_reach_children_and_no_status() {
    let t = Test::bare();
    t.apply(
        "{apiVersion: v1, kind: Secret, metadata: {name: s, labels: {a: b}}, stringData: {key: hunter22}}",
    );
    let _run = t.run(&operator(
        "Widget",
        r#"
observe: {cross: [{as: all, apiVersion: v1, kind: Secret, strategy: all, selector: {matchLabels: {a: b}}}]}
reconcile: {onReconcile: {secrets: [{forEach: {field: cross.all.items}, name: "{{ .item.name }}-copy", data: {key: "{{ fromBase64 .item.data.key }}"}}]}}
emit: {status: {fields: [{path: seen, value: "{{ range .cross.all.items }}{{ .data.key }}{{ end }}"}]}}"#,
    ));
    t.cr("Widget", "w", json!({}));
    sees(&t, "w", "[redacted]");
    assert_eq!(t.exists("Secret", "s-copy")["data"], t.exists("Secret", "s")["data"]);
}
