//! What a reconcile writes to status, and what it leaves alone.

use orkestra_tests::*;

use crate::signals::*;

const THING: &str = "$GROUP/v1/Thing";
const LONG_AGO: &str = "2020-01-01T00:00:00Z";
const TELLS: &str = "events: {Told: {type: Normal, reason: Told, message: 'is {{ .status.phase }}'}}";

/// A Thing's CRD, whose status has these properties beside the automatic ones.
fn thing_crd(t: &Test<'_>, mut properties: Value) -> Value {
    properties["lastError"] = json!({"type": "string"});
    properties["observedGeneration"] = json!({"type": "integer"});
    properties["conditions"] =
        json!({"type": "array", "items": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    crd(&t.group, "Thing", "Namespaced", Value::Null, json!({"type": "object", "properties": properties}))
}

fn thing_operator(operator_box: &str) -> String {
    operator("Thing", operator_box).replace("test.orkestra.dev", "$GROUP")
}

/// A CR's status without the automatic part.
fn fields(mut cr: Value) -> Value {
    let mut status = cr["status"].take();
    status.as_object_mut().unwrap().retain(|key, _| key != "conditions" && key != "observedGeneration");
    status
}

#[test]
fn a_fields_type_is_the_given_one_else_the_crds_else_string() {
    let t = Test::bare();
    let free = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let properties = json!({
        "free": free, "integer": {"type": "integer"}, "number": {"type": "number"}, "boolean": {"type": "boolean"},
        "string": {"type": "string"}, "list": {"type": "array", "items": {"type": "integer"}},
        "port": {"x-kubernetes-int-or-string": true},
    });
    t.plane.install(&thing_crd(&t, properties));
    let big = 9_007_199_254_740_993_u64;
    // The path, the given type, the value in the spec, and the value in status.
    let cases = [
        ("integer", "", json!(big.to_string()), json!(big)),
        ("number", "", json!("1.5"), json!(1.5)),
        ("boolean", "", json!("true"), json!(true)),
        ("string", "auto", json!(12), json!("12")),
        ("list", "", json!(["1", 2]), json!([1, 2])),
        ("port", "", json!(80), json!(80)),
        ("free.plain", "", json!(big), json!(big.to_string())),
        ("free.flag", "", json!(false), json!("false")),
        ("free.empty", "", json!(""), json!("")),
        ("free.int", "int", json!("42"), json!(42)),
        ("free.float", "float", json!("2.0"), json!(2)),
        ("free.bool", "bool", json!("false"), json!(false)),
        ("free.big", "auto", json!(big), json!(big)),
        ("free.zip", "auto", json!("0123"), json!("0123")),
        ("free.braces", "auto", json!("{}"), json!("{}")),
        ("free.deep.map", "auto", json!({"a": [1, "2"]}), json!({"a": [1, "2"]})),
    ];
    let declared = cases.iter().enumerate().map(|(n, (path, given, ..))| {
        let given = if given.is_empty() { String::new() } else { format!(", type: {given}") };
        format!("{{path: {path}, value: '{{{{ index .spec.values {n} }}}}'{given}}}")
    });
    let declared = declared.collect::<Vec<_>>().join(", ");
    let mut run = t.run(&thing_operator(&format!("emit: {{status: {{fields: [{declared}]}}}}")));
    t.cr(THING, "a", json!({"values": cases.iter().map(|case| &case.2).collect::<Vec<_>>()}));
    let status = t.ready(THING, "a")["status"].take();
    for (path, _, _, expected) in &cases {
        assert_eq!(path.split('.').fold(&status, |value, key| &value[key]), expected, "{path}");
    }
    run.assert_quiet(&t, THING, "a");
}

#[test]
fn lists_and_maps_keep_their_type_and_are_json_where_only_text_fits() {
    let t = Test::bare();
    let katalog = operator(
        "Widget",
        "
reconcile: {onReconcile: {configMaps: [{name: out, data: {chosen: '{{ with .spec.ports }}{{ . }}{{ end }}'}}]}}
emit:
  status:
    fields:
      - {path: list, value: '{{ .spec.ports }}'}
      - {path: map, value: '{{ index .spec.ports 0 }}'}
      - {path: chosen, value: '{{ if .spec.ports }} {{ .spec.ports }} {{ end }}'}
      - {path: noted, value: '{{ ports }}'}
      - {path: text, value: '{{ .spec.ports }}', type: string}
  events: {Ports: {type: Normal, reason: Ports, message: '{{ .spec.ports }}'}}",
    );
    let mut run = t.run(&format!(
        "notes: {{functions: [{{name: ports, expression: '{{{{ .spec.ports }}}}'}}]}}\n{katalog}"
    ));
    let ports = json!([{"name": "http", "port": 80}]);
    let text = ports.to_string();
    t.cr("Widget", "w", json!({"ports": ports}));
    assert_eq!(
        fields(t.ready("Widget", "w")),
        json!({"list": ports, "map": ports[0], "chosen": ports, "noted": ports, "text": text})
    );
    assert_eq!(t.told("w", &["Ports"])[0]["note"], text);
    assert_eq!(t.exists("ConfigMap", "out")["data"]["chosen"], text);
    run.assert_quiet(&t, "Widget", "w");
}

#[test]
fn a_missing_value_removes_a_field_and_false_conditions_keep_or_clear_it() {
    let t = Test::bare();
    let _run = t.run(&operator(
        "Widget",
        "
emit:
  status:
    fields:
      - {path: removed, value: '{{ .spec.word }}'}
      - {path: kept, value: yes, when: [{field: spec.word, exists: true}]}
      - {path: cleared, value: yes, clearOnFalse: true, or: [{field: spec.word, exists: true}]}
      - {path: clearedNumber, value: 1, type: int, clearOnFalse: true, when: [{field: spec.word, exists: true}]}
      - {path: winner, value: first}
      - {path: winner, value: last, when: [{field: spec.word, exists: true}]}
      - {path: map, value: '{{ .spec.map }}', type: auto}",
    ));
    t.cr("Widget", "w", json!({"word": "hello", "map": {"a": 1, "b": 2}}));
    assert_eq!(
        fields(t.ready("Widget", "w")),
        json!({"removed": "hello", "kept": "yes", "cleared": "yes", "clearedNumber": 1, "winner": "last", "map": {"a": 1, "b": 2}})
    );
    t.cr("Widget", "w", json!({"map": {"b": 3}}));
    assert_eq!(
        fields(t.ready("Widget", "w")),
        json!({"kept": "yes", "cleared": "", "winner": "first", "map": {"b": 3}})
    );
}

#[test]
fn fields_do_not_see_each_other_so_a_state_machine_takes_every_step() {
    let t = Test::bare();
    let _run = t.run(&operator(
        "Widget",
        &format!(
            "
reconcile: {{onReconcile: {{configMaps: [{{name: done, when: [{{field: status.phase, equals: Done}}]}}]}}}}
emit:
  status:
    fields:
      - {{path: phase, value: New, when: [{{field: status.phase, exists: false}}]}}
      - {{path: phase, value: Busy, when: [{{field: status.phase, equals: New}}]}}
      - {{path: phase, value: Done, when: [{{field: status.phase, equals: Busy}}]}}
  {TELLS}"
        ),
    ));
    t.cr("Widget", "w", json!({}));
    assert_eq!(column(&t.told("w", &["Told"; 3]), "note"), ["is New", "is Busy", "is Done"]);
    t.exists("ConfigMap", "done");
}

#[test]
fn a_child_that_reads_the_last_error_follows_it() {
    let t = Test::bare();
    let alarm = "    configMaps: [{name: alarm, when: [{field: status.lastError, exists: true}]}]";
    let _run = t.run(&fragile(alarm));
    set_tier(&t, "Widget", "w", BAD);
    t.exists("ConfigMap", "alarm");
    set_tier(&t, "Widget", "w", GOOD);
    t.gone("ConfigMap", "alarm");
}

#[test]
fn a_status_that_never_settles_is_slowed_and_reported_and_still_follows_its_spec() {
    let t = Test::bare();
    let run = t.run(&operator(
        "Widget",
        "emit: {status: {fields: [{path: tally, value: '{{ .status.tally }}x', when: [{field: spec.stop, exists: false}]}]}}",
    ));
    let began = std::time::Instant::now();
    t.cr("Widget", "w", json!({}));
    run.says("does not settle");
    t.wait("Widget", "w", |cr| condition(cr, "Skipped")["message"].to_string().contains("does not settle"));
    let tally = || t.exists("Widget", "w")["status"]["tally"].as_str().unwrap().len() as u64;
    let slowed_at = tally();
    until("it to go on", || tally() > slowed_at);
    assert!(tally() <= 52 + began.elapsed().as_secs() / 2);
    t.cr("Widget", "w", json!({"stop": true}));
    t.ready("Widget", "w");
    assert_eq!(run.said("does not settle").len(), 1);
}

#[test]
fn ready_moves_its_time_only_on_a_transition_and_other_writers_keep_what_is_theirs() {
    let t = Test::bare();
    let _run = t.run(&fragile("emit: {status: {fields: [{path: shared.ours, value: '{{ .spec.name }}'}]}}"));
    set_tier(&t, "Widget", "w", GOOD);
    let mut ready = condition(&t.ready("Widget", "w"), "Ready").clone();
    ready["lastTransitionTime"] = LONG_AGO.into();
    let theirs = json!({"type": "Audited", "status": "Unknown", "extra": 1});
    t.patch_status("Widget", "w", json!({"conditions": [theirs, ready], "own": 1, "shared": {"theirs": 2}}));

    t.patch("Widget", "w", json!({"spec": {"name": null}}));
    let cr = t.ready("Widget", "w");
    ready["observedGeneration"] = 2.into();
    assert_eq!(cr["status"]["conditions"], json!([theirs, ready]));
    assert_eq!(fields(cr), json!({"own": 1, "shared": {"theirs": 2}}));

    set_tier(&t, "Widget", "w", BAD);
    let error = t.failed("Widget", "w");
    let cr = t.exists("Widget", "w");
    let ready = condition(&cr, "Ready");
    assert_eq!([&ready["status"], &ready["reason"], &ready["message"]], ["False", "ReconcileError", &error]);
    assert_ne!(ready["lastTransitionTime"], LONG_AGO);
    assert_eq!(condition(&cr, "Audited"), &theirs);
}

#[test]
fn a_race_with_another_writer_of_conditions_is_no_failure_and_loses_nothing() {
    let t = Test::bare();
    let run =
        t.run(&operator("Widget", "emit: {status: {fields: [{path: round, value: '{{ .spec.round }}'}]}}"));
    let path = format!("{}/status", t.path("Widget", "w"));
    let mut added = 0;
    until("a status write to meet a conflict", || {
        let cr = t.cr("Widget", "w", json!({"round": fastrand::u32(..)}));
        let mut conditions = cr["status"]["conditions"].as_array().cloned().unwrap_or_default();
        conditions.push(json!({"type": format!("Theirs{added}"), "status": "True"}));
        let patch = json!({"metadata": {"resourceVersion": cr["metadata"]["resourceVersion"]}, "status": {"conditions": conditions}});
        added += usize::from(
            t.plane.request(http::Method::PATCH, &path, "application/merge-patch+json", &patch).is_ok(),
        );
        run.requests().iter().any(|request| request.code == 409)
    });
    assert_eq!(t.ready("Widget", "w")["status"]["conditions"].as_array().unwrap().len(), added + 1);
    t.told("w", &[]);
}

#[test]
fn what_the_schema_would_drop_is_left_out_and_shown_until_the_schema_has_it() {
    let t = Test::bare();
    t.plane.install(&thing_crd(&t, json!({"known": {"type": "string"}})));
    let emit = format!(
        "emit:\n  status: {{fields: [{{path: known, value: a}}, {{path: phase, value: Lost}}]}}\n  {TELLS}"
    );
    let mut run = t.run(&thing_operator(&emit));
    for name in ["a", "b"] {
        t.cr(THING, name, json!({}));
        assert_eq!(fields(t.ready(THING, name)), json!({"known": "a"}));
        assert_eq!(t.told(name, &["Told", "ThingSkipped"])[0]["note"], "is Lost");
        let message = condition(&t.exists(THING, name), "Skipped")["message"].clone();
        assert_eq!(message, "status.phase is left out, because the schema of Thing does not have it");
    }
    assert_eq!(run.said("status.phase is left out").len(), 1);
    run.assert_quiet(&t, THING, "a");

    t.plane.install(&thing_crd(&t, json!({"known": {"type": "string"}, "phase": {"type": "string"}})));
    t.cr(THING, "a", json!({"again": true}));
    t.wait(THING, "a", |cr| cr["status"]["phase"] == "Lost" && condition(cr, "Skipped").is_null());
}

#[test]
fn a_field_that_the_crd_has_gained_since_the_start_stays_with_its_writer() {
    let t = Test::bare();
    t.plane.install(&thing_crd(&t, json!({})));
    let run = t.run(&thing_operator(
        "emit: {events: {All: {type: Normal, reason: All, message: '{{ .status.theirs }}'}}}",
    ));
    t.cr(THING, "a", json!({}));
    t.ready(THING, "a");
    t.plane.install(&thing_crd(&t, json!({"theirs": {"type": "string"}})));
    // A watch goes on under the old schema for a while.
    until("the operator to see it", || {
        t.patch_status(THING, "a", json!({"theirs": "x"}));
        t.patch(THING, "a", json!({"metadata": {"labels": {"try": fastrand::u32(..).to_string()}}}));
        column(&t.events("a"), "note").contains(&"x")
    });
    t.cr(THING, "a", json!({"changed": true}));
    assert_eq!(fields(t.ready(THING, "a")), json!({"theirs": "x"}));
    assert_eq!(run.said("is left out"), [""; 0]);
}

#[test]
fn a_refused_status_fails_the_reconcile_and_does_not_flap() {
    let t = Test::bare();
    t.plane.install(&thing_crd(
        &t,
        json!({"phase": {"type": "string", "enum": ["Up"]}, "other": {"type": "string"}}),
    ));
    let run = t.run(&thing_operator(
        "emit: {status: {fields: [{path: phase, value: '{{ .spec.phase }}'}, {path: other, value: a}]}}",
    ));
    t.cr(THING, "a", json!({"phase": "Sideways"}));
    let error = t.failed(THING, "a");
    assert!(error.starts_with("cannot write status") && error.contains("Sideways"), "{error}");
    let failed = t.reaches(THING, "a", "ReconcileError");
    assert_eq!(fields(failed.clone()), json!({"lastError": error}));
    until("some retries", || run.passes("a") >= 3);
    assert_eq!(t.exists(THING, "a")["metadata"]["resourceVersion"], failed["metadata"]["resourceVersion"]);
    t.told("a", &["ThingReconcileError"]);

    t.cr(THING, "a", json!({"phase": "Up"}));
    assert_eq!(fields(t.ready(THING, "a")), json!({"phase": "Up", "other": "a"}));
}

#[test]
fn events_see_a_status_that_is_stored_nowhere() {
    let t = Test::bare();
    let mut without_subresource = crd(&t.group, "Thing", "Namespaced", Value::Null, Value::Null);
    without_subresource["spec"]["versions"][0]["subresources"] = json!({});
    t.plane.install(&without_subresource);
    let emit = format!("emit:\n  status: {{fields: [{{path: phase, value: Up}}]}}\n  {TELLS}");
    let katalog = [
        thing_operator(&emit),
        operator("Widget", &format!("runtime: {{ignoreStatusPatch: true}}\n{emit}")),
        operator("Service", &emit).replace("test.orkestra.dev", "''"),
    ];
    let mut run = t.run(&katalog.join("---\n"));
    t.cr(THING, "thing", json!({}));
    t.cr("Widget", "widget", json!({}));
    t.apply("{apiVersion: v1, kind: Service, metadata: {name: service}, spec: {clusterIP: None}}");
    let names = ["thing", "widget", "service"];
    for name in names {
        assert_eq!(t.told(name, &["Told"])[0]["note"], "is Up");
    }
    until("the audit log to catch up", || run.writes().len() >= 3);
    run.restart();
    until("a reconcile of each", || names.iter().all(|name| run.passes(name) > 0));
    stays("only the three Events were written", || run.writes().len() == 3);
}

#[test]
fn the_automatic_part_can_be_turned_off() {
    let t = Test::bare();
    let field = "fields: [{path: phase, value: Up}]";
    let katalog = [
        operator("Widget", &format!("emit: {{status: {{conditions: false, {field}}}}}")),
        operator(
            "Gadget",
            &format!("runtime: {{ignoreObservedGeneration: true}}\nemit: {{status: {{{field}}}}}"),
        ),
    ];
    let _run = t.run(&katalog.join("---\n"));
    t.cr("Widget", "w", json!({}));
    t.cr("Gadget", "g", json!({}));
    assert_eq!(shows(&t, "Widget", "w", "phase", "Up"), json!({"phase": "Up"}));
    let status = shows(&t, "Gadget", "g", "phase", "Up");
    assert_eq!(status["conditions"][0]["status"], "True");
    assert!(!status.to_string().contains("observedGeneration"), "{status}");
}

#[test]
fn ready_when_sees_the_new_status_and_delays_what_is_on_ready() {
    let t = Test::bare();
    let _run = t.run(&operator(
        "Widget",
        "
emit:
  status:
    readyWhen: [{field: status.phase, equals: Up}, {field: status.approved, equals: 'true'}]
    fields:
      - {path: phase, value: '{{ .spec.phase }}'}
      - {path: served, value: '{{ .spec.version }}', on: [ready]}
  events:
    Ready: {type: Normal, reason: Ready, message: 'serves {{ .status.served }}', on: [ready]}",
    ));
    let unmet = |cause: &str| {
        let names_it =
            |cr: &Value| condition(cr, "Ready")["message"].as_str().is_some_and(|text| text.contains(cause));
        t.wait("Widget", "w", names_it);
        fields(t.reaches("Widget", "w", "ReadyWhenNotMet"))
    };
    t.cr("Widget", "w", json!({"phase": "Up", "version": 1}));
    assert_eq!(unmet("status.approved"), json!({"phase": "Up"}));
    t.patch_status("Widget", "w", json!({"approved": true}));
    assert_eq!(t.ready("Widget", "w")["status"]["served"], "1");

    t.cr("Widget", "w", json!({"phase": "Down", "version": 2}));
    assert_eq!(unmet("status.phase")["served"], "1");
    t.cr("Widget", "w", json!({"phase": "Up", "version": 3}));
    assert_eq!(t.ready("Widget", "w")["status"]["served"], "3");
    assert_eq!(column(&t.told("w", &["Ready"; 2]), "note"), ["serves 1", "serves 3"]);
}
