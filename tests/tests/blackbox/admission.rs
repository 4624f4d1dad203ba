//! `normalize`, validation and mutation.

use orkestra_tests::*;

/// Widgets with this `admission`, each with a ConfigMap that shows its spec as the reconcile sees it.
fn admitting(admission: &str, normalize: &str) -> String {
    let child = r#"{name: "{{ .metadata.name }}", data: {spec: "{{ toJson .spec }}"}}"#;
    let operator_box =
        format!("reconcile:\n  normalize: {normalize}\n  onReconcile: {{configMaps: [{child}]}}");
    operator("Widget", &operator_box) + "      admission:\n" + &indent(admission, 8)
}

fn seen(t: &Test<'_>, name: &str) -> Value {
    serde_json::from_str(t.exists("ConfigMap", name)["data"]["spec"].as_str().unwrap()).unwrap()
}

#[test]
fn normalize_changes_what_the_reconcile_sees_and_not_the_cr() {
    let t = Test::bare();
    let normalize = r#"{
    spec: {city: "{{ toLower .spec.city }}", was: "{{ .spec.city }}", limits.seats: "{{ .spec.seats | default 4 }}",
           ports: "[{{ .spec.port }}]", code: "{{ .spec.code }}", absent: "{{ .spec.absent }}"},
    types: {limits.seats: int, code: string, absent: int}}"#;
    let _run = t.run(&admitting("{}", normalize));
    let spec = json!({"city": "OSLO", "port": 80, "code": "0123"});
    t.cr("Widget", "w", spec.clone());
    assert_eq!(t.ready("Widget", "w")["spec"], spec);
    let normal = json!({"city": "oslo", "was": "OSLO", "limits": {"seats": 4}, "port": 80, "ports": [80], "code": "0123"});
    assert_eq!(seen(&t, "w"), normal);

    t.patch("Widget", "w", json!({"spec": {"seats": "many"}}));
    assert!(t.failed("Widget", "w").contains("many"));
    assert_eq!(seen(&t, "w"), normal);
}

#[test]
fn normalize_without_a_type_changes_no_text_by_reading_it() {
    let t = Test::bare();
    let _run = t.run(&admitting("{}", r#"{spec: {it: '{{ trimPrefix .spec.it "v" }}'}}"#));
    for (given, normal) in
        [("v1.10", json!("1.10")), ("v007", json!("007")), ("va #b", json!("a #b")), ("v80", json!(80))]
    {
        t.cr("Widget", "w", json!({"it": given}));
        t.ready("Widget", "w");
        assert_eq!(seen(&t, "w")["it"], normal);
    }
}

#[test]
fn a_denial_stops_the_reconcile_until_the_cr_changes_and_a_warning_does_not() {
    let t = Test::bare();
    let admission = r#"
validation:
  rules:
    - {field: spec.size, max: 5, message: "{{ .spec.size }} is too many"}
    - {field: spec.owner, message: name an owner, action: warn}
    - {field: spec.zone, prefix: eu-, link: zone, message: must be in Europe, when: [{field: spec.strict}]}"#;
    let run = t.run(&admitting(admission, "{}"));
    let finding =
        |cr: &Value, name: &str| ["status", "reason", "message"].map(|key| condition(cr, name)[key].clone());

    t.cr("Widget", "w", json!({"size": 9, "strict": true}));
    let cr = t.reaches("Widget", "w", "ValidationFailed");
    let denials = r#"field "spec.size": 9 is too many; field "zone": must be in Europe"#;
    assert_eq!(finding(&cr, "ValidationFailed"), ["True", "DenyRuleViolation", denials]);
    t.told("w", &["WidgetReconcileError"]);
    stays("it is not retried", || run.passes("w") <= 1);
    assert_eq!(t.get("ConfigMap", "w"), None);

    t.cr("Widget", "w", json!({"size": 5}));
    let cr = t.ready("Widget", "w");
    assert_eq!(finding(&cr, "ValidationFailed"), ["False", "ValidationPassed", ""]);
    assert_eq!(
        finding(&cr, "ValidationWarning"),
        ["True", "WarnRuleViolation", r#"field "spec.owner": name an owner"#]
    );

    for spec in [json!({"owner": "me"}), json!({"size": "1Gi"})] {
        t.cr("Widget", "w", spec);
        t.reaches("Widget", "w", "ValidationFailed");
        assert_eq!(seen(&t, "w"), json!({"size": 5}));
    }
}

#[test]
fn a_rule_can_ask_a_server() {
    let (t, hook) = (Test::bare(), Webhook::start(|hit| Answer::ok(json!({"known": hit.path == "/good"}))));
    let admission = r#"
validation:
  external: [{name: registry, url: "$URL/{{ .metadata.name }}"}]
  rules: [{field: external.registry.known, equals: true}]"#;
    let _run = t.run(&admitting(&admission.replace("$URL", &hook.url), "{}"));
    for (name, reason) in [("good", "ReconcileSucceeded"), ("bad", "ValidationFailed")] {
        t.cr("Widget", name, json!({}));
        t.reaches("Widget", name, reason);
    }
}

#[test]
fn unique_follows_the_other_crs() {
    let t = Test::bare();
    let admission = "validation: {rules: [{field: spec.host, operator: unique, message: is taken}]}";
    let _run = t.run(&admitting(admission, r#"{spec: {host: "{{ toLower .spec.host }}"}}"#));
    t.cr("Widget", "a", json!({"host": "X"}));
    t.ready("Widget", "a");
    t.cr("Widget", "b", json!({"host": "X"}));
    t.cr("Widget", "c", json!({"host": "Y"}));
    t.reaches("Widget", "b", "ValidationFailed");
    t.ready("Widget", "c");
    t.delete("Widget", "a");
    t.ready("Widget", "b");
}

const UNIQUE_HOST: &str = "validation: {rules: [{field: spec.host, operator: unique, message: is taken}]}";

/// Checks that `loser` is denied, and that `holder` is not even after another reconcile.
#[track_caller]
fn assert_value_kept(t: &Test<'_>, run: &Running<'_>, holder: &str, loser: &str) {
    t.reaches("Widget", loser, "ValidationFailed");
    t.ready("Widget", holder);
    run.nudge(t, "Widget", holder);
    assert_eq!(condition(&t.exists("Widget", holder), "Ready")["status"], "True");
}

#[test]
fn only_the_newcomer_to_a_unique_value_fails_even_if_it_is_the_older_cr() {
    let t = Test::bare();
    let mut run = t.run(&admitting(UNIQUE_HOST, "{}"));
    for (name, host) in [("older", "one"), ("holder", "two")] {
        t.cr("Widget", name, json!({"host": host}));
        t.ready("Widget", name);
    }
    let annotations = t.exists("Widget", "holder")["metadata"]["annotations"].take();
    let metadata = json!({"name": "copy", "annotations": annotations});
    let copy = json!({"apiVersion": "test.orkestra.dev/v1", "kind": "Widget", "metadata": metadata, "spec": {"host": "two"}});
    t.put(&copy).unwrap();
    assert_value_kept(&t, &run, "holder", "copy");

    run.stop();
    t.cr("Widget", "older", json!({"host": "two"}));
    let mut run = t.run(&admitting(UNIQUE_HOST, "{}"));
    assert_value_kept(&t, &run, "holder", "older");

    // The CR's author has edited the record to say that this CR has the value.
    let mut forged = t.exists("Widget", "older")["metadata"]["annotations"].take();
    for record in forged.as_object_mut().unwrap().values_mut() {
        let mut parsed: Value = serde_json::from_str(record.as_str().unwrap()).unwrap();
        let unique = &mut parsed["widget"]["unique"]["spec.host"];
        *unique = json!({"digest": unique["digest"], "holds": true});
        *record = parsed.to_string().into();
    }
    t.patch("Widget", "older", json!({"metadata": {"annotations": forged}}));
    t.wait("Widget", "older", |cr| cr["metadata"]["annotations"] != forged);
    assert_value_kept(&t, &run, "holder", "older");
    assert_eq!(t.events("holder"), [Value::Null; 0]);
    run.assert_quiet(&t, "Widget", "holder");
}

#[test]
fn a_unique_value_stays_with_its_holder_whichever_cr_is_restored_first() {
    let t = Test::bare();
    let run = t.run(&(operator("Widget", "emit: {}") + "      admission:\n" + &indent(UNIQUE_HOST, 8)));
    t.cr("Widget", "z", json!({"host": "x"}));
    t.cr("Widget", "a", json!({"host": "x"}));
    assert_value_kept(&t, &run, "z", "a");
    let backup = ["a", "z"].map(|name| {
        let mut cr = t.exists("Widget", name);
        cr["metadata"] = json!({"name": name, "annotations": cr["metadata"]["annotations"]});
        cr.as_object_mut().unwrap().remove("status");
        t.delete("Widget", name);
        cr
    });
    t.put(&backup[0]).unwrap();
    t.ready("Widget", "a");
    t.put(&backup[1]).unwrap();
    assert_value_kept(&t, &run, "z", "a");
}

#[test]
fn mutations_are_stored_and_then_nothing_is_written() {
    let t = Test::bare();
    let admission = r#"
mutation:
  rules:
    - {field: spec.replicas, default: 2}
    - {field: spec.zero, default: 7}
    - {field: spec.empty, default: filled}
    - {field: spec.tier, default: low, override: "{{ .metadata.name }}-tier"}
    - {field: spec.limits.port, default: "80", valueType: int}
    - {field: "spec.{{ .spec.key }}", default: true}
    - {field: spec.never, default: x, when: [{field: spec.absent}]}
    - {field: spec.follows, default: x, when: [{field: spec.replicas}]}
    - {field: metadata.labels.team, default: red}"#;
    let mut run = t.run(&admitting(admission, "{}"));
    t.cr("Widget", "w", json!({"zero": 0, "empty": "", "tier": "mine", "key": "chosen"}));
    let mutated = json!({
        "replicas": 2, "zero": 0, "empty": "filled", "tier": "w-tier", "limits": {"port": 80},
        "key": "chosen", "chosen": true, "follows": "x",
    });
    t.wait("Widget", "w", |cr| cr["spec"] == mutated);
    assert_eq!(t.ready("Widget", "w")["metadata"]["labels"]["team"], "red");
    assert_eq!(seen(&t, "w"), mutated);
    run.assert_quiet(&t, "Widget", "w");
}

#[test]
fn validation_comes_first_unless_mutate_first_is_set() {
    for (first, reason) in [(false, "ValidationFailed"), (true, "ReconcileSucceeded")] {
        let t = Test::bare();
        let admission = format!(
            "validation: {{rules: [{{field: spec.size}}]}}\nmutation: {{mutateFirst: {first}, rules: [{{field: spec.size, default: 1}}]}}"
        );
        let _run = t.run(&admitting(&admission, "{}"));
        t.cr("Widget", "w", json!({}));
        assert_eq!(t.reaches("Widget", "w", reason)["spec"]["size"] == 1, first);
    }
}

#[test]
fn a_mutation_that_fails_or_never_settles_does_no_harm() {
    let t = Test::bare();
    let admission = r#"
mutation:
  rules:
    - {field: spec.count, override: "{{ add .spec.count 1 }}"}
    - {field: spec.port, default: "{{ .metadata.name }}", valueType: int}
    - {field: status.phase, default: New}"#;
    let run = t.run(&admitting(admission, "{}"));
    t.cr("Widget", "w", json!({"count": 0}));
    t.ready("Widget", "w");
    until("both reports", || run.said("mutation is not made").len() == 2);
    let skipped = condition(&t.ready("Widget", "w"), "Skipped").clone();
    assert_eq!(skipped["message"].as_str().unwrap().matches("mutation is not made").count(), 2, "{skipped}");
    stays("the reconciles end", || run.passes("w") <= 4);
}
