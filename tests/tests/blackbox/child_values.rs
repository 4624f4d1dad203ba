//! Values reach a child as the CR's author wrote them, and a Secret's reach nothing else.

use orkestra_tests::*;

use crate::children::*;

#[test]
fn empty_values_and_numbers_survive() {
    let t = Test::bare();
    let schema = json!({"type": "object", "required": ["items", "map", "zero", "flag", "text"], "properties": {
        "items": {"type": "array", "items": {"type": "string"}},
        "map": {"type": "object", "additionalProperties": {"type": "string"}},
        "zero": {"type": "integer"}, "flag": {"type": "boolean"}, "text": {"type": "string"},
    }});
    t.plane.install(&crd(&t.group, "Strict", "Namespaced", schema, Value::Null));
    let mut run = t.run(&operator(
        "Widget",
        "
reconcile:
  onReconcile:
    configMaps:
      - name: map
        data: {a: '{{ .spec.n.a }}', b: '{{ .spec.n.b }}', c: '{{ .spec.n.c }}', d: '{{ .spec.n.d }}', in: 'x{{ .spec.n.a }} {{ .spec.n.b }} {{ .spec.n.c }}'}
    custom:
      - apiVersion: $GROUP/v1
        kind: Strict
        metadata: {name: strict}
        spec: {items: '{{ .spec.e.items }}', map: '{{ .spec.e.map }}', zero: '{{ .spec.e.zero }}', flag: '{{ .spec.e.flag }}', text: '{{ .spec.e.text }}'}
      - {apiVersion: test.orkestra.dev/v1, kind: Part, metadata: {name: free}, spec: '{{ .spec }}'}
emit:
  status:
    fields:
      - {path: whole, value: '{{ .spec.n }}', type: auto}
      - {path: big, value: '{{ .spec.n.b }}'}",
    ));
    let spec = json!({
        "e": {"items": [], "map": {}, "zero": 0, "flag": false, "text": ""},
        "n": {"a": 1234567, "b": 9007199254740993_u64, "c": 0.1, "d": "0123"},
    });
    let cr = settle(&t, spec.clone());
    assert_eq!(t.exists("$GROUP/v1/Strict", "strict")["spec"], spec["e"]);
    assert_eq!(t.exists("Part", "free")["spec"], spec);
    assert_eq!(
        t.exists("ConfigMap", "map")["data"],
        json!({"a": "1234567", "b": "9007199254740993", "c": "0.1", "d": "0123", "in": "x1234567 9007199254740993 0.1"})
    );
    assert_eq!((&cr["status"]["whole"], &cr["status"]["big"]), (&spec["n"], &json!("9007199254740993")));
    run.assert_quiet(&t, "Widget", "w");
}

fn replaced(value: &Value, from: &str, to: &str) -> Value {
    match value {
        Value::String(text) => text.replace(from, to).into(),
        Value::Array(items) => items.iter().map(|item| replaced(item, from, to)).collect(),
        Value::Object(map) => {
            map.iter().map(|(key, value)| (key.clone(), replaced(value, from, to))).collect()
        }
        other => other.clone(),
    }
}

#[test]
fn a_string_changes_only_the_scalars_that_it_is_rendered_into() {
    let t = Test::bare();
    let mut run = t.run(&keeping(
        "
configMaps: [{name: a, annotations: {note: '{{ .spec.text }}'}, data: {alone: '{{ .spec.text }}', inside: '<{{ .spec.text }}>', last: z}}]
deployments:
  - {name: a, image: nginx, args: ['{{ .spec.text }}', z], env: [{name: A, value: '{{ .spec.text }}'}, {name: Z, value: z}]}
custom:
  - apiVersion: test.orkestra.dev/v1
    kind: Part
    metadata: {name: a}
    forEach: {field: spec.list}
    spec: {alone: '{{ .spec.text }}', list: ['<{{ .item }}>', z], whole: '{{ .spec }}'}",
    ));
    t.cr("Widget", "w", json!({}));
    let children = |text: &str| {
        // Not an apply, which the server would read as YAML.
        t.patch("Widget", "w", json!({"spec": {"text": text, "list": [text]}}));
        awaits(&t, "w", "is not ready");
        json!(["ConfigMap", "Deployment", "Part"].map(|kind| {
            let child = t.exists(kind, "a");
            let metadata = &child["metadata"];
            json!([child["spec"], child["data"], metadata["annotations"]["note"], metadata["labels"]])
        }))
    };
    let plain = children("PLAIN");
    for text in [
        r#"say "hi", it's \ and \n"#,
        "one\n  two: 2\r\n\tthree",
        "{{ .metadata.uid }} {{",
        "a\n---\nkind: Secret",
        r#"{"a": [1, null]}"#,
        "[1, 2]",
        "true",
        "null",
        "1e3",
        "*x &y !z # no comment",
        "<no value>",
        "a\u{2028}b\u{85}c\u{2029}d\u{feff}e\u{7f}f\u{1}g 🎻",
    ] {
        assert_eq!(children(text), replaced(&plain, "PLAIN", text), "{text:?}");
    }
    run.assert_quiet(&t, "Widget", "w");
}

#[test]
fn a_secrets_value_reaches_no_log_status_or_event() {
    const VALUE: &str = "hunter2 Xq!";
    const ENCODED: &str = "aHVudGVyMiBYcSE=";
    let t = Test::bare();
    t.put(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "source"}, "data": {"a": ENCODED}})).unwrap();
    let run = t.run(&operator(
        "Widget",
        "
reconcile:
  onReconcile:
    secrets:
      - {id: copy, name: 'copy-{{ .metadata.name }}', fromSecret: source}
      - {name: template, data: {a: '{{ toInt .spec.password }}'}, when: [{field: metadata.name, equals: template}]}
      - {name: typed, type: kubernetes.io/tls, data: {a: '{{ .spec.password }}'}, when: [{field: metadata.name, equals: typed}]}
    configMaps:
      - {name: label, labels: {a: '{{ .children.copy.data.a }}'}, when: [{field: metadata.name, equals: label}]}
      - {name: decoded, labels: {a: '{{ fromBase64 .children.copy.data.a | toUpper }}'}, when: [{field: metadata.name, equals: decoded}]}
    custom:
      - {apiVersion: v1, kind: Secret, metadata: {name: raw}, data: {a: '{{ .spec.password }}'}, when: [{field: metadata.name, equals: raw}]}
      - {apiVersion: v1, kind: Secret, metadata: {name: shape}, data: '{{ .spec.password }}', when: [{field: metadata.name, equals: shape}]}
      - {apiVersion: v1, kind: Secret, metadata: {name: list}, stringData: ['{{ .spec.password }}'], when: [{field: metadata.name, equals: list}]}
emit:
  status: {fields: [{path: seen, value: '{{ toJson .children.copy }}'}]}",
    ));
    for name in ["template", "typed", "label", "decoded", "raw", "shape", "list"] {
        t.cr("Widget", name, json!({"password": VALUE}));
        t.failed("Widget", name);
        until("the Warning", || !t.events(name).is_empty());
        let shown = format!("{} {} {}", t.exists("Widget", name)["status"], json!(t.events(name)), run.log());
        for secret in ["hunter2", "HUNTER2", &ENCODED[..12]] {
            assert!(!shown.contains(secret), "{name}: {shown}");
        }
    }
}
