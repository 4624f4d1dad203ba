//! Notes, inputs, Motifs, profiles and layouts, by what a reconcile makes of them.

use orkestra_katalog::{LoadOptions, Loaded};
use serde_json::{Value, json};

use crate::world::Widgets;
use crate::{errors, failure, katalog, load, only_operator, operator, yaml};

/// A Katalog with these top-level keys, whose child `c` has this `data`.
fn with_data(top: &str, data: &str) -> String {
    let children = format!("configMaps: [{{name: c, data: {data}}}]");
    format!("{top}\n{}", katalog(&format!("operatorBox: {{reconcile: {{onReconcile: {{{children}}}}}}}")))
}

/// The `data` of these ConfigMaps after one reconcile.
fn data<const N: usize>(loaded: Loaded, spec: Value, names: [&str; N]) -> [Value; N] {
    let operator = only_operator(loaded);
    let mut world = Widgets::new(&operator, spec);
    world.reconcile();
    assert_eq!(world.status()["lastError"], Value::Null);
    names.map(|name| world.get("ConfigMap", name)["data"].take())
}

fn with_motif(top: &str, imports: &str, motif: &str) -> Loaded {
    let folder = tempfile::tempdir().unwrap();
    let entry = katalog(&format!("operatorBox: {{reconcile: {{imports: {imports}}}}}"));
    std::fs::write(folder.path().join("k.yaml"), format!("{top}\n{entry}")).unwrap();
    std::fs::write(folder.path().join("m.yaml"), format!("kind: Motif\n{motif}")).unwrap();
    orkestra_katalog::load(&[folder.path().join("k.yaml")], &LoadOptions::default())
}

#[test]
fn notes_call_each_other_in_any_order() {
    let notes = r#"
notes:
  functions:
    - {name: url, expression: " http://{{ host }} "}
    - {name: host, expression: "{{ .spec.host }}"}
    - {name: large, expression: "{{ gt .spec.size 5 }}"}
    - {name: token, expression: "{{ randomHex 8 }}"}"#;
    let fields = r#"{url: "{{ url }}", inner: "{{ with .spec.size }}{{ host }}{{ end }}",
        size: "{{ if large }}L{{ else }}S{{ end }}", same: "{{ eq token token }}"}"#;
    assert_eq!(
        data(load(&with_data(notes, fields)), json!({"host": "a", "size": 2}), ["c"]),
        [json!({"url": "http://a", "inner": "a", "size": "S", "same": "false"})]
    );
}

#[test]
fn an_error_in_a_note_fails_the_reconcile() {
    let notes = "notes: {functions: [{name: head, expression: '{{ index .spec.list 3 }}'}]}";
    let operator = only_operator(load(&with_data(notes, "{a: '{{ head }}'}")));
    let error = failure(Widgets::new(&operator, json!({"list": []})).reconcile());
    assert!(error.contains("head") && error.contains("range"), "{error}");
}

#[test]
fn inputs_and_profiles_are_readable() {
    let top = "
inputs:
  - {name: registry, default: example.test}
  - {name: copies, default: 1}
  - {name: zones, type: list}
  - {name: tag, default: 1.10}
  - {name: old, default: 1.9}
  - {name: unset}
profiles: {resources: [{name: small, requests: {cpu: 10m}}]}";
    let fields = r#"{image: "{{ .inputs.registry }}/a:{{ .inputs.tag }}", many: "{{ gt .inputs.copies 2 }}",
        zone: "{{ index .inputs.zones 1 }}", unset: "{{ .inputs.unset }}", old: "v{{ .inputs.old }}",
        cpu: "{{ .profiles.resources.small.requests.cpu }}"}"#;
    let given = [("copies", "3"), ("zones", "[a, b]"), ("old", "1.20")];
    let options = LoadOptions {
        inputs: given.map(|(name, value)| (name.into(), value.into())).into(),
        ..LoadOptions::default()
    };
    assert_eq!(
        data(orkestra_katalog::load_str("k.yaml", &with_data(top, fields), &options), json!({}), ["c"]),
        [json!({"image": "example.test/a:1.10", "many": "true", "zone": "b", "old": "v1.20", "cpu": "10m"})]
    );
}

#[test]
fn each_import_of_a_motif_has_its_own_inputs() {
    let top = "
inputs: [{name: site, default: eu}]
notes: {functions: [{name: site, expression: '{{ .inputs.site }}'}]}";
    let imports = "[{motif: m.yaml, with: {name: a, value: '{{ .spec.text }}', tag: 1.10}},
        {motif: m.yaml, with: {name: b, value: '{{ .inputs.site }}-{{ site }}'}}]";
    let motif = "
inputs: [{name: name, required: true}, {name: value}, {name: tag, default: latest}]
notes: {functions: [{name: both, expression: '{{ .inputs.value }}:{{ .inputs.tag }}'}]}
resources:
  configMaps: [{name: '{{ .inputs.name }}', data: {value: '{{ .inputs.value }}', both: '{{ both }}', site: '{{ site }}'}}]";
    assert_eq!(
        data(with_motif(top, imports, motif), json!({"text": "{{ .x }}"}), ["a", "b"]),
        [
            json!({"value": "{{ .x }}", "both": "{{ .x }}:1.10", "site": "eu"}),
            json!({"value": "eu-eu", "both": "eu-eu:latest", "site": "eu"}),
        ]
    );
}

#[test]
fn an_input_cannot_come_from_a_note_that_sees_it() {
    let motif = "inputs: [{name: a}]\nnotes: {functions: [{name: inner, expression: '{{ .inputs.a }}'}]}";
    let top = "notes: {functions: [{name: outer, expression: '{{ inner }}'}]}";
    for note in ["inner", "outer"] {
        let imports = format!("[{{motif: m.yaml, with: {{a: ['{{{{ {note} }}}}']}}}}]");
        assert!(errors(with_motif(top, &imports, motif)).ends_with("depends on itself"), "{note}");
    }
}

#[test]
fn the_three_layouts_give_the_same_reconcile() {
    let parts = yaml(
        r#"
        RULES: {rules: [{field: spec.size, max: 1, action: warn, message: large}]}
        NORMAL: {spec: {city: "{{ toLower .spec.city }}"}}
        CROSS: [{apiVersion: v1, kind: ConfigMap, selector: {name: other}, as: other}]
        STATUS: {fields: [{path: city, value: "{{ .spec.city }} {{ .cross.other.found }}"}]}
        OLD: {configMaps: [{name: c, labels: [{key: a, value: b}], anyOf: [{field: spec.size}]}]}
        NEW: {configMaps: [{name: c, labels: {a: b}, or: [{field: spec.size}]}]}"#,
    );
    let [oldest, middle, newest] = [
        "workers: 2\nvalidation: RULES\nnormalize: NORMAL
operatorBox: {onCreate: OLD, status: STATUS, cross: CROSS, finalizers: [a.test/b]}",
        "validation: RULES\nnormalize: NORMAL
operatorBox: {reconciler: {workers: 2}, onCreate: NEW, status: STATUS, cross: CROSS, finalizers: [a.test/b]}",
        "admission: {validation: RULES}
operatorBox:
  observe: {cross: CROSS}
  runtime: {finalizers: [a.test/b]}
  reconcile: {workers: 2, normalize: NORMAL, onCreate: NEW}
  emit: {status: STATUS}",
    ]
    .map(|layout| {
        let parts = parts.as_object().unwrap().iter();
        let operator = operator(
            &parts.fold(layout.to_owned(), |text, (key, part)| text.replace(key, &part.to_string())),
        );
        let mut world = Widgets::new(&operator, json!({"size": 2, "city": "OSLO"}));
        world.reconcile();
        assert_eq!((operator.tuning.workers, &world.status()["city"]), (2, &json!("oslo false")));
        assert_eq!(world.get("ConfigMap", "c")["metadata"]["labels"]["a"], "b");
        world.take_writes()
    });
    assert_eq!(oldest, newest);
    assert_eq!(middle, newest);
}

#[test]
fn a_missing_value_in_data_keeps_its_key_only_in_the_older_layouts() {
    let block = r#"onReconcile: {
        configMaps: [
          {name: c, data: {a: '{{ .spec.no }}', b: '{{ .spec.no | default "" }}', c: '{{ print .spec.no }}', d: '{{ .spec.list }}'}},
          {name: pairs, data: [{key: a, value: '{{ .spec.no }}'}]}],
        secrets: [{name: s, data: {a: '{{ .spec.no }}', b: '{{ .spec.no | default "" }}'}}]}"#;
    for (layout, expected) in [
        ("{@}", "[{a: '', b: '', c: '', d: '[1]'}, {a: ''}, {a: '', b: ''}]"),
        ("{reconcile: {@}}", "[{b: '', c: '', d: '[1]'}, null, {b: ''}]"),
    ] {
        let operator = operator(&format!("operatorBox: {}", layout.replace('@', block)));
        let mut world = Widgets::new(&operator, json!({"list": [1]}));
        world.reconcile();
        let children = [("ConfigMap", "c"), ("ConfigMap", "pairs"), ("Secret", "s")];
        assert_eq!(json!(children.map(|(kind, name)| world.get(kind, name)["data"].take())), yaml(expected));
    }
}

#[test]
fn an_input_follows_its_default() {
    let motif = r#"
inputs: [{name: count, default: "1"}, {name: public, default: "false"}, {name: port, default: 80}]
resources:
  configMaps:
    - name: c
      data: {all: '{{ eq .inputs.count "3" }} {{ eq .inputs.public "true" }} {{ eq .inputs.port 80 }} {{ .inputs.count }}'}"#;
    let templated = "{count: '{{ .spec.count }}', public: '{{ .spec.public }}', port: '{{ .spec.port }}'}";
    for (with, spec, expected) in [
        ("{count: 3, public: true, port: 80}", json!({}), "true true true 3"),
        (templated, json!({"count": 3, "public": true, "port": 0}), "true true false 3"),
        (templated, json!({"count": ""}), "false false true 1"),
        ("{count: ''}", json!({}), "false false true"),
    ] {
        let loaded = with_motif("", &format!("[{{motif: m.yaml, with: {with}}}]"), motif);
        assert_eq!(data(loaded, spec, ["c"]), [json!({"all": expected})], "{with}");
    }
}

#[test]
fn a_required_input_that_renders_empty_fails_what_reads_it() {
    let motif = "
inputs: [{name: image, required: true}]
notes: {functions: [{name: image, expression: '{{ .inputs.image }}'}]}
resources:
  configMaps: [{name: reader, data: {a: 'x{{ READ }}'}}, {name: other, data: {a: b}}]";
    for (read, spec) in [(".inputs.image", json!({})), ("image", json!({"image": ""}))] {
        let imports = "[{motif: m.yaml, with: {image: '{{ .spec.image }}'}}]";
        let operator = only_operator(with_motif("", imports, &motif.replace("READ", read)));
        let mut world = Widgets::new(&operator, spec);
        let error = failure(world.reconcile());
        assert!(error.contains("the input `image` is required"), "{error}");
        assert!(world.get("ConfigMap", "reader").is_null() && !world.get("ConfigMap", "other").is_null());
    }
}

#[test]
fn a_read_of_a_disabled_entry_finds_nothing() {
    let entry = "
operatorBox:
  observe: {cross: [{crd: db, selector: {name: a}}]}
  emit: {status: {fields: [{path: found, value: '{{ print .cross.db.found }}'}]}}";
    let operator = only_operator(load(&(katalog(entry) + "    db: {enabled: false}\n")));
    let mut world = Widgets::new(&operator, json!({}));
    world.reconcile();
    assert_eq!(world.status()["found"], "false");
}

#[test]
fn a_write_to_the_cr_says_what_it_changed() {
    let operator = operator(
        "
labels: {a: b}
admission: {mutation: {rules: [{field: spec.replicas, default: 2}]}}
operatorBox: {runtime: {finalizers: [a.test/b]}}",
    );
    let said = Widgets::new(&operator, json!({}))
        .reconcile()
        .changes
        .iter()
        .map(|one| format!("{one}\n"))
        .collect::<String>();
    for words in ["updated Widget home/w: ", "added the finalizer", "set spec.replicas", "set labels"] {
        assert!(said.contains(words), "{said}");
    }
}

#[test]
fn a_quantity_is_bounded_by_parsing_both_sides() {
    let rule = r#"{field: '{{ parseQuantity .spec.size }}', max: '{{ parseQuantity "10Gi" }}'}"#;
    let operator = operator(&format!("admission: {{validation: {{rules: [{rule}]}}}}"));
    for (size, is_valid) in [("500Mi", true), ("10Gi", true), ("1Ti", false)] {
        let mut world = Widgets::new(&operator, json!({"size": size}));
        world.reconcile();
        assert_eq!(world.status()["lastError"].is_null(), is_valid, "{size}");
    }
}
