//! `orkestra explain`: why each gate and condition of a live CR's reconcile is true or false.

use orkestra_tests::*;

use crate::diff::{assert_shows, grant_reading, inspect_as};

const OPERATOR: &str = "
observe:
  events:
    database: {reason: Up, regarding: {name: '{{ .metadata.name }}-db'}}
  cross: [{as: key, apiVersion: v1, kind: Secret, selector: {name: key}}]
preReconcile:
  reconcileGate: {when: [{field: spec.paused, notEquals: true}]}
reconcile:
  onReconcile:
    configMaps:
      - {name: '{{ .metadata.name }}-base', data: {a: b}}
      - {name: '{{ .metadata.name }}-extra', when: [{field: spec.size, greaterThan: 5}]}
emit:
  status:
    fields: [{path: phase, value: Running, on: [ready]}]
  events:
    Started: {type: Normal, reason: Started, message: it runs, on: [ready]}
    Broken: {type: Warning, reason: Broken, message: it broke, on: [failure]}
    Large:
      type: Normal
      reason: Large
      message: it is large
      when:
        - {field: spec.size, greaterThan: 5}
        - {field: spec.tier, equals: gold}
        - {field: cross.key.data.token, equals: '{{ .cross.key.data.token }}'}";

fn explain(t: &Test<'_>, arguments: &[&str]) -> Output {
    inspect_as(t, true, &[&["explain", "-n", "$NS"], arguments].concat())
}

fn as_json(t: &Test<'_>, cr: &str) -> Value {
    let output = explain(t, &[cr, "--output", "json"]);
    serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"))
}

fn column(items: &Value, key: &str) -> Value {
    items.as_array().unwrap().iter().map(|item| item[key].clone()).collect()
}

fn event<'a>(explanation: &'a Value, name: &str) -> &'a Value {
    explanation["events"].as_array().unwrap().iter().find(|event| event["subject"] == name).unwrap()
}

#[test]
fn it_says_why_an_event_did_or_did_not_fire() {
    let t = Test::bare();
    t.apply("{apiVersion: v1, kind: Secret, metadata: {name: key}, data: {token: aHVudGVyMjIy}}");
    let katalog = operator("Widget", OPERATOR);
    let mut run = t.run(&katalog);
    t.cr("Widget", "w", json!({"size": 3, "tier": "gold"}));
    let recorded = t.told("w", &["Started"]);
    run.stop();

    let all = as_json(&t, "widget/w");
    assert_eq!(json!([all["outcome"]["state"], all["changes"]]), json!(["ready", []]), "{all}");
    assert_eq!(column(&all["gates"], "holds"), json!([true]));
    let children = json!([
        {"wanted": true, "exists": true, "current": true, "ready": true, "held": null},
        {"wanted": false, "exists": false, "current": null, "ready": null, "held": null},
    ]);
    assert_eq!(column(&all["children"], "child"), children);
    assert_eq!(event(&all, "Started")["told"], true);
    let on = json!({"wanted": ["failure"], "actual": ["success", "ready"], "holds": false});
    assert_eq!(event(&all, "Broken")["on"], on);
    let large = event(&all, "Large");
    assert_eq!(column(&large["conditions"], "holds"), json!([false, true, true]));
    assert_eq!(column(&large["conditions"], "value"), json!(["3", "\"gold\"", "\"[redacted]\""]));
    let line = katalog.lines().position(|line| line.contains("Large:")).unwrap() + 1;
    assert!(large["location"].as_str().unwrap().starts_with(&format!("katalog.yaml:{line}:")), "{large}");

    let text = grant_reading(&t, || inspect_as(&t, false, &["explain", "Widgets/w", "-n", "$NS"]));
    let expected = [
        "Widget $NS/w (widget): the pass would succeed, and the CR is ready",
        r#"no  database: no Event for this CR matches reason="Up", regarding.name="w-db""#,
        "no  when spec.size greaterThan 5; it is 3",
        r#"yes status.phase: is set to "Running""#,
        &format!("told already, as Event {}", recorded[0]["metadata"]["name"].as_str().unwrap()),
    ];
    assert_shows(&t, &text, 0, &expected);
    assert!(!format!("{all}{text:?}").contains("aHVudGVy"));

    t.patch("Widget", "w", json!({"spec": {"size": 9}}));
    t.apply(
        r#"{apiVersion: v1, kind: Event, metadata: {name: e}, reason: Up, message: "a\e[2Jb hunter222",
  involvedObject: {kind: Pod, name: w-db, namespace: $NS}}"#,
    );
    let all = as_json(&t, "widget/w");
    assert_eq!(json!([event(&all, "Large")["holds"], event(&all, "Large")["told"]]), json!([true, false]));
    let expected = [r"a\u{1b}[2Jb [redacted]", "ConfigMap $NS/w-extra: would be created"];
    assert_shows(&t, &explain(&t, &["widget/w"]), 0, &expected);
    assert_eq!(t.get("ConfigMap", "w-extra"), None);

    t.patch("Widget", "w", json!({"spec": {"paused": true}}));
    let expected =
        ["no  reconcileGate: holds the pass back", "Started: not reached, since the pass is gated"];
    assert_shows(&t, &explain(&t, &["widgets.test.orkestra.dev/w"]), 0, &expected);
}

#[test]
fn it_shows_rules_waiting_children_and_what_a_typed_entry_would_emit() {
    let t = Test::bare();
    t.cr("Widget", "w", json!({"size": 12}));
    t.patch_status("Widget", "w", json!({"lastError": "the disk is full"}));
    let rules = "      admission: {validation: {rules: [{field: spec.size, max: 10, message: too large}]}}\n";
    let ordered = "reconcile: {onReconcile: {deployments: [{id: db, name: db, image: db}], configMaps: [{name: late, after: [db]}]}}";
    let gated = "preReconcile: {reconcileGate: {when: [{field: spec.size, equals: 1}]}}
emit: {status: {fields: [{path: phase, value: '{{ .children.db.kind }}'}]}}";
    let typed = "reconcile: {default: false}
emit: {events: {Broken: {type: Normal, reason: Broken, message: '{{ .status.lastError }}', on: [failure]}}}";
    for (katalog, texts) in [
        (
            operator("Widget", "{}") + rules,
            ["no  spec.size: denies", "WidgetReconcileError: the runtime's own Warning"],
        ),
        (operator("Widget", ordered), ["the pass would wait", "yes ConfigMap $NS/late: waits for db"]),
        (
            operator("Widget", "reconcile: {onReconcile: {configMaps: [{name: '{{ .kind }}_'}]}}"),
            ["the pass would fail", "no  ConfigMap $NS/Widget_: "],
        ),
        (
            operator("Widget", &format!("{ordered}\n{gated}")),
            ["holds the pass back", "the reconcile did not get to its children"],
        ),
        (
            operator("Widget", typed),
            [
                "not evaluated: its typed reconciler",
                "yes Broken: by the stored status: Normal Broken: the disk is full",
            ],
        ),
    ] {
        t.write("other.yaml", &katalog);
        assert_shows(&t, &explain(&t, &["widget/w", "-f", "other.yaml"]), 0, &texts);
    }
}

#[test]
fn a_cr_that_cannot_be_found_is_a_clear_error() {
    let t = Test::bare();
    t.cr("Widget", "w", json!({}));
    t.write("katalog.yaml", &operator("Widget", "{}"));
    for (arguments, code, text) in [
        (&["widget"][..], 2, "write KIND/NAME"),
        (&["gizmo/w"], 1, "no entry or kind \"gizmo\"; its entries are: widget"),
        (&["widget/none"], 1, "there is no Widget $NS/none"),
        (&["widget/w", "-n", "other"], 1, "give only one"),
    ] {
        assert_shows(&t, &explain(&t, arguments), code, &[text]);
    }
    assert_shows(
        &t,
        &inspect_as(&t, true, &["explain", "widget/$NS"]),
        1,
        &["there is no Widget default/$NS"],
    );
}
