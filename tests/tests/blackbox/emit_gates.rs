//! Which events and status fields a reconcile lets through, and what they see.

use orkestra_tests::*;

use crate::signals::*;

const OUTCOMES: &str = "
reconcile:
  onReconcile:
    custom:
      - {id: part, apiVersion: test.orkestra.dev/v1, kind: Part, metadata: {name: '{{ .metadata.name }}'}, spec: {a: 1}}
      - apiVersion: v1
        kind: ConfigMap
        metadata: {name: '{{ .metadata.name }}', labels: {tier: '{{ .spec.tier }}'}}
        after: [part]
        when: [{field: spec.tier, exists: true}]
emit:
  status:
    fields:
      - {path: always, value: '{{ .spec.round }}', on: [always]}
      - {path: success, value: '{{ .spec.round }}', on: [success]}
      - {path: failure, value: '{{ .spec.round }}', on: [failure]}
      - {path: ready, value: '{{ .spec.round }}', on: [ready]}
      - {path: either, value: '{{ .spec.round }}', on: [failure, ready]}
      - {path: none, value: '{{ .spec.round }}'}
  events:
    always: {type: Normal, reason: R, message: '{{ .spec.round }}', on: [always]}
    success: {type: Normal, reason: R, message: '{{ .spec.round }}', on: [success]}
    failure: {type: Warning, reason: R, message: '{{ .spec.round }}', on: [failure]}
    ready: {type: Normal, reason: R, message: '{{ .spec.round }}', on: [ready]}
    either: {type: Normal, reason: R, message: '{{ .spec.round }}', on: [failure, ready]}
    none: {type: Normal, reason: R, message: '{{ .spec.round }}'}
";

#[test]
fn each_on_value_meets_its_outcomes_for_events_and_fields_alike() {
    let t = Test::bare();
    let _run = t.run(&operator("Widget", OUTCOMES));
    let failure = ["always", "failure", "either", "none"];
    // The CR, the condition that its Part reports, its tier, the reason of Ready, and what gets through.
    let cases: [(_, _, _, _, &[&str]); 5] = [
        ("error", "Fine", BAD, "ReconcileError", &failure),
        ("failed-child", "Stalled", "", "ChildFailed", &failure),
        ("waiting", "Reconciling", GOOD, "Waiting", &["always", "none"]),
        ("unready", "Reconciling", "", "ChildNotReady", &["always", "success", "none"]),
        ("ready", "Fine", GOOD, "ReconcileSucceeded", &["always", "success", "ready", "either", "none"]),
    ];
    for (name, reported, tier, reason, expected) in cases {
        t.cr("Widget", name, json!({"round": "first"}));
        t.ready("Widget", name);
        t.patch_status("Part", name, json!({"conditions": [{"type": reported, "status": "True"}]}));
        t.wait("Widget", name, |cr| (condition(cr, "Ready")["status"] == "True") == (reported == "Fine"));

        t.cr("Widget", name, json!({"round": "second", "tier": tier}));
        let status = t.reaches("Widget", name, reason)["status"].take();
        let all = ["always", "success", "failure", "ready", "either", "none"];
        let written: Vec<_> = all.into_iter().filter(|field| status[field] == "second").collect();
        assert_eq!(written, expected, "the fields of {name}");
        assert_eq!(status["lastError"].is_string(), expected == failure, "{status}");
        eventually(&format!("the events of {name}"), || {
            let mut events = t.events(name);
            events.retain(|event| event["note"] == "second");
            let recorded = column(&events, "action");
            if recorded == expected { Ok(()) } else { Err(format!("{recorded:?}")) }
        });
    }
}

#[test]
fn when_needs_all_or_needs_one_and_together_both_must_be_true() {
    let t = Test::bare();
    let [a, b, c] = ["a", "b", "c"].map(|key| format!("{{field: spec.{key}, exists: true}}"));
    let _run = t.run(&operator(
        "Widget",
        &format!(
            "
emit:
  events:
    when: {{type: Normal, reason: When, message: m, when: [{a}, {b}]}}
    or: {{type: Normal, reason: Or, message: m, or: [{b}, {c}]}}
    both: {{type: Normal, reason: Both, message: m, when: [{a}], or: [{b}, {c}]}}
    otherOutcome: {{type: Normal, reason: Never, message: m, on: [failure], when: [{a}]}}
    last: {{type: Normal, reason: Last, message: m}}"
        ),
    ));
    let cases: [(_, &[&str]); 5] = [
        ("x", &["Last"]),
        ("a", &["Last"]),
        ("b", &["Or", "Last"]),
        ("ac", &["Or", "Both", "Last"]),
        ("ab", &["When", "Or", "Both", "Last"]),
    ];
    for (name, reasons) in cases {
        t.cr("Widget", name, name.chars().map(|key| (key.to_string(), "set")).collect());
        t.told(name, reasons);
    }
}

#[test]
fn an_event_sees_the_status_just_written_and_comes_after_it() {
    let t = Test::bare();
    let run = t.run(&operator(
        "Widget",
        "
emit:
  status:
    fields: [{path: phase, value: '{{ .spec.phase }}'}]
  events:
    WentLive:
      type: Normal
      reason: Live
      message: '{{ .status.phase }}, {{ (index .status.conditions 0).status }}'
      when: [{field: .status.phase, equals: Live}]",
    ));
    let cr = t.cr("Widget", "w", json!({"phase": "Live"}));
    let event = t.told("w", &["Live"]).remove(0);
    assert_eq!(run.passes("w"), 1);
    for (key, value) in [
        ("note", "Live, True"),
        ("type", "Normal"),
        ("action", "WentLive"),
        ("reportingController", "orkestra-runtime"),
    ] {
        assert_eq!(event[key], value);
    }
    let regarding = json!({"apiVersion": "test.orkestra.dev/v1", "kind": "Widget", "name": "w", "namespace": t.namespace, "uid": cr["metadata"]["uid"]});
    assert_eq!(event["regarding"], regarding);
    until("both writes in the audit log", || run.writes().len() == 2);
    assert_eq!(run.writes().iter().filter(|write| *write == "patch widgets/status w").count(), 1);
}

#[test]
fn a_message_has_the_last_error_even_where_the_schema_drops_it() {
    let t = Test::bare();
    let status = json!({"type": "object", "properties": {"phase": {"type": "string"}}});
    t.plane.install(&crd(&t.group, "Strict", "Namespaced", Value::Null, status));
    let katalog = fragile(
        "emit: {events: {Failed: {type: Warning, reason: Failed, message: 'because {{ .status.lastError }}', on: [failure]}}}",
    );
    let strict = katalog
        .replace("test.orkestra.dev", "$GROUP")
        .replace("Widget", "Strict")
        .replace("widget", "strict");
    let _run = t.run(&format!("{katalog}---\n{strict}"));
    set_tier(&t, "Widget", "free", BAD);
    set_tier(&t, "$GROUP/v1/Strict", "strict", BAD);

    let error = t.failed("Widget", "free");
    assert_eq!(t.told("free", &["Failed"])[0]["note"], format!("because {error}"));
    let events = t.told("strict", &["Failed"]);
    assert!(column(&events, "note")[0].contains("metadata.labels: Invalid value"), "{events:?}");
    assert_eq!(t.exists("$GROUP/v1/Strict", "strict")["status"]["lastError"], Value::Null);
}

#[test]
fn a_failure_that_no_event_reports_gets_the_automatic_warning() {
    let t = Test::bare();
    let run = t.run(&fragile(
        "emit: {events: {Own: {type: Warning, reason: Own, message: m, on: [failure], when: [{field: metadata.name, equals: covered}]}}}",
    ));
    for (name, tier) in [("fine", GOOD), ("covered", BAD), ("bare", BAD)] {
        set_tier(&t, "Widget", name, tier);
    }
    let event = t.told("bare", &["WidgetReconcileError"]).remove(0);
    assert_eq!([&event["type"], &event["note"]], ["Warning", &t.failed("Widget", "bare")]);
    for (name, reasons) in [("covered", &["Own"][..]), ("fine", &[])] {
        run.nudge(&t, "Widget", name);
        t.told(name, reasons);
    }
}

#[test]
fn what_cannot_be_evaluated_is_skipped_and_shown_on_the_cr_while_that_lasts() {
    let t = Test::bare();
    let run = t.run(&operator(
        "Widget",
        "
reconcile: {requeue: {after: '{{ .spec.wait }}'}}
emit:
  status:
    fields:
      - {path: badCast, value: '{{ .spec.size }}', type: int}
      - {path: badGate, value: set, clearOnFalse: true, when: [{field: '{{ index .spec.list .spec.at }}', exists: true}]}
      - {path: fine, value: '{{ .spec.size }}'}
  events:
    BadMessage: {type: Normal, reason: Message, message: '{{ index .spec.list .spec.at }}'}
    BadGate: {type: Normal, reason: Gate, message: m, when: [{field: '{{ index .spec.list .spec.at }}', exists: true}]}
    Fine: {type: Normal, reason: Fine, message: m}",
    ));
    t.cr("Widget", "w", json!({"size": 1, "list": ["a"], "at": 0}));
    t.told("w", &["Message", "Gate", "Fine"]);
    t.cr("Widget", "w", json!({"size": "large", "list": ["a"], "at": "first", "wait": "soon"}));
    let status = t.ready("Widget", "w")["status"].take();
    assert_eq!(json!([status["badCast"], status["badGate"], status["fine"]]), json!([1, "set", "large"]));
    let warning = t.told("w", &["Message", "Gate", "Fine", "Fine", "WidgetSkipped"]).pop().unwrap();
    let skipped = condition(&t.exists("Widget", "w"), "Skipped").clone();
    assert_eq!([&skipped["status"], &warning["type"]], ["True", "Warning"]);
    assert_eq!(skipped["message"], warning["note"]);
    let message = skipped["message"].as_str().unwrap();
    assert!(message.contains("is not requeued"), "{message}");
    run.nudge(&t, "Widget", "w");
    for item in ["status.badCast", "status.badGate", "the event BadMessage", "the event BadGate"] {
        let said = run.said(&format!("{item} is skipped"));
        assert!(said.len() == 1 && said[0].contains("katalog.yaml:"), "{item}: {said:?}");
        assert!(message.contains(item), "{message}");
    }
    t.cr("Widget", "w", json!({"size": 1, "list": ["a"], "at": 0}));
    assert_eq!(condition(&t.ready("Widget", "w"), "Skipped"), &Value::Null);
}

#[test]
fn a_gate_that_cannot_be_evaluated_is_shown_on_the_cr_and_retells_no_event() {
    let t = Test::bare();
    let gated = |kind, policy| {
        let gate = format!(
            "{{failPolicy: {policy}, when: [{{field: '{{{{ toBool .metadata.annotations.tier }}}}', equals: true}}]}}"
        );
        operator(
            kind,
            &format!(
                "preReconcile: {{reconcileGate: {gate}}}\nemit: {{events: {{Up: {{type: Normal, reason: Up, message: up}}}}}}"
            ),
        )
    };
    let _run = t.run(&[gated("Widget", "closed"), gated("Gadget", "open")].join("---\n"));
    for (kind, name, effect) in [("Widget", "w", "is held back"), ("Gadget", "g", "is let through")] {
        set_tier(&t, kind, name, "yes");
        t.told(name, &["Up"]);
        let (warning, mut reasons) = (format!("{kind}Skipped"), vec!["Up"]);
        // The condition is removed whether the gate then closes or opens.
        for fixed in ["no", "yes"] {
            set_tier(&t, kind, name, "perhaps");
            let cr = t.wait(kind, name, |cr| condition(cr, "Skipped")["reason"] == "GateNotEvaluated");
            assert!(condition(&cr, "Skipped")["message"].as_str().unwrap().contains(effect));
            reasons.push(&warning);
            t.told(name, &reasons);
            set_tier(&t, kind, name, fixed);
            t.wait(kind, name, |cr| condition(cr, "Skipped").is_null());
        }
        stays("nothing is recorded again", || t.events(name).len() == 3);
    }
}

#[test]
fn what_is_skipped_shows_no_secret() {
    let t = Test::bare();
    t.apply("{apiVersion: v1, kind: Secret, metadata: {name: w}, stringData: {key: hunter2-secret}}");
    let test = "when: [{field: '{{ toInt (toUpper (fromBase64 .cross.it.data.key)) }}', equals: 1}]";
    let run = t.run(&operator(
        "Widget",
        &format!(
            "
observe: {{cross: [{{as: it, apiVersion: v1, kind: Secret}}]}}
preReconcile: {{reconcileGate: {{{test}}}}}
emit: {{status: {{fields: [{{path: a, value: b, {test}}}]}}}}"
        ),
    ));
    t.cr("Widget", "w", json!({}));
    let (cr, events) = (t.ready("Widget", "w"), t.told("w", &["WidgetSkipped"]));
    assert_eq!(condition(&cr, "Skipped")["message"].as_str().unwrap().matches("[redacted]").count(), 2);
    let shown = format!("{cr}{events:?}{}", run.log()).to_lowercase();
    assert!(!shown.contains("hunter2"), "{shown}");
}

#[test]
fn a_secrets_value_reaches_no_status_event_or_log() {
    let t = Test::bare();
    let run = t.run(&operator(
        "Widget",
        "
reconcile: {onReconcile: {secrets: [{name: login, data: {password: '{{ print \"hunter\" \"2222\" }}'}}]}}
emit:
  status:
    fields:
      - {path: name, value: '{{ .children.secret.metadata.name }}'}
      - {path: plain, value: '{{ .children.secret.data.password }}'}
      - {path: decoded, value: '{{ .children.secret.data.password | fromBase64 }}'}
      - {path: number, value: '{{ .children.secret.data.password }}', type: int}
      - {path: whole, value: '{{ .children.secret }}', type: auto}
      - {path: all, value: '{{ toJson .children }}'}
  events:
    Plain: {type: Normal, reason: Plain, message: '{{ toJson .children.secret.data }}'}
    Last: {type: Normal, reason: Last, message: m}",
    ));
    t.cr("Widget", "w", json!({}));
    let events = t.told("w", &["Plain", "Last", "WidgetSkipped"]);
    let status = shows(&t, "Widget", "w", "name", "login");
    let encoded = "aHVudGVyMjIyMg==";
    assert_eq!(t.exists("Secret", "login")["data"]["password"], encoded);
    assert_eq!(status["plain"], "[redacted]");
    let shown = format!("{status} {events:?} {}", run.log());
    assert!(!shown.contains("hunter2222") && !shown.contains(encoded), "{shown}");
}

#[test]
fn a_secrets_value_stays_hidden_in_the_child_that_a_template_put_it_in() {
    let t = Test::bare();
    t.apply(
        "{apiVersion: v1, kind: Secret, metadata: {name: w}, stringData: {key: hunter2222, user: first}}",
    );
    let run = t.run(&operator(
        "Widget",
        "
observe: {cross: [{as: it, apiVersion: v1, kind: Secret}]}
reconcile:
  onReconcile:
    configMaps:
      - id: first
        name: first
        data: {dsn: 'pg://u:{{ fromBase64 .cross.it.data.key }}@db', user: '{{ fromBase64 .cross.it.data.user }}', plain: a}
      - {id: second, name: second, data: {dsn: '{{ toUpper .children.first.data.dsn }}'}}
emit:
  status:
    fields:
      - {path: name, value: '{{ .children.first.metadata.name }}'}
      - {path: first, value: '{{ .children.first.data }}'}
      - {path: all, value: '{{ toJson .children.configmaps }}'}
  events:
    Up: {type: Normal, reason: Up, message: '{{ .children.second.data.dsn }}'}",
    ));
    t.cr("Widget", "w", json!({}));
    let (status, events) = (t.ready("Widget", "w")["status"].take(), t.told("w", &["Up"]));
    assert_eq!(t.exists("ConfigMap", "second")["data"]["dsn"], "PG://U:HUNTER2222@DB");
    assert_eq!(status["first"], json!({"dsn": "[redacted]", "user": "[redacted]", "plain": "a"}));
    assert_eq!(status["name"], "first");
    let shown = format!("{status} {events:?} {}", run.log()).to_lowercase();
    assert!(!shown.contains("hunter2"), "{shown}");
}

#[test]
fn nothing_is_named_or_mutated_after_a_secrets_placeholder() {
    let t = Test::bare();
    t.apply("{apiVersion: v1, kind: Secret, metadata: {name: w}, stringData: {key: hunter2222}}");
    let operator_box = "
observe: {cross: [{as: it, apiVersion: v1, kind: Secret}]}
reconcile:
  onReconcile:
    configMaps:
      - {name: 'by-value-{{ sha256sum .cross.it.data.key }}'}
      - {name: 'by-version-{{ .cross.it.metadata.resourceVersion }}'}";
    let mutation =
        "      admission: {mutation: {rules: [{field: spec.key, default: '{{ .cross.it.data.key }}'}]}}\n";
    let _run = t.run(&(operator("Widget", operator_box) + mutation));
    t.cr("Widget", "w", json!({}));
    assert!(t.failed("Widget", "w").contains("depends on a Secret's value"));
    let cr = t.exists("Widget", "w");
    assert_eq!(cr["spec"], json!({}));
    assert!(condition(&cr, "Skipped")["message"].as_str().unwrap().contains("depends on a Secret's value"));
    let version = t.exists("Secret", "w")["metadata"]["resourceVersion"].take();
    assert_eq!(crate::children::made(&t, "ConfigMap"), [format!("by-version-{}", version.as_str().unwrap())]);
}
