//! Includes, Motifs, Komposers and inputs.

use std::collections::BTreeSet;

use orkestra_katalog::model::Outcome;
use orkestra_katalog::{LoadOptions, load_str};
use serde_json::{Value, json};

use crate::{Folder, clean, first_entry, load_text, meaning, problems, with_entry};

#[test]
fn includes_equal_their_inline_form() {
    let including = "
notes: {include: parts/notes.yaml, functions: [{name: b, expression: b}]}
profiles: {include: parts/profiles.yaml, reconciler: [{name: b}]}
spec:
  crds:
    app:
      validation: {include: parts/rules.yaml, rules: [{field: b}]}
      operatorBox:
        status: {include: parts/fields.yaml, fields: [{path: b, value: b}]}
        observe: {include: parts/observe.yaml, events: {e: {reason: Own}}}
        reconciler: {include: parts/reconcile.yaml, workers: 2}";
    let inline = "
notes: [{name: a, expression: a}, {name: b, expression: b}]
profiles: {reconciler: [{name: a}, {name: b}]}
spec:
  crds:
    app:
      validation: {rules: [{field: first}, {field: a}, {field: b}]}
      operatorBox:
        status: {fields: [{path: a, value: a}, {path: b, value: b}]}
        observe: {watch: [{apiVersion: v1, kind: Pod}], events: {d: {reason: D}, e: {reason: Own}}}
        reconcile:
          workers: 2
          resync: 1m
          onCreate: {external: [{name: a, url: a}, {name: b, url: b}, {name: c, url: c}]}";
    let folder = Folder::with(&[
        ("k.yaml", including),
        ("parts/notes.yaml", "functions: [{name: a, expression: a}]"),
        ("parts/profiles.yaml", "profiles: {reconciler: [{name: a}]}"),
        ("parts/rules.yaml", "include: first.yaml\nrules: [{field: a}]"),
        ("parts/first.yaml", "rules: [{field: first}]"),
        ("parts/fields.yaml", "fields: [{path: a, value: a}]"),
        (
            "parts/observe.yaml",
            "watch: [{apiVersion: v1, kind: Pod}]\nevents: {e: {reason: E}, d: {reason: D}}",
        ),
        (
            "parts/reconcile.yaml",
            "reconciler:\n  workers: 9\n  resync: 1m
  onCreate: {external: [{name: a, url: a}, {include: calls.yaml}, {name: c, url: c}]}",
        ),
        ("parts/calls.yaml", "calls: [{name: b, url: b}]"),
    ]);
    let loaded = folder.load(&["k.yaml"]);
    assert_eq!(loaded.sources.paths().count(), 9);
    assert_eq!(meaning(loaded), meaning(load_text(inline)));
}

#[test]
fn a_bad_include_is_reported_where_it_is() {
    let cases = [
        ("include: a.yaml", "a.yaml:1:10 include-cycle: `a.yaml` includes itself"),
        ("include: b.yml", "a.yaml:1:10 missing-file: there is no file `b.yml`"),
        ("fields: []", "a.yaml:1:1 unknown-key: unknown key `fields` in an included file"),
        ("rules: [{field: a, action: stop}]", "a.yaml:1:28 bad-value: `stop` is not a value of `action`"),
        ("- field: a", "a.yaml:1:1 bad-include: an included file must be a map"),
        ("", "k.yaml:4:29 empty-file: `a.yaml` is empty"),
    ];
    for (included, expected) in cases {
        let folder =
            Folder::with(&[("k.yaml", &with_entry("validation: {include: a.yaml}")), ("a.yaml", included)]);
        let problems = folder.problems(&["k.yaml"]);
        assert!(matches!(&problems[..], [only] if only.starts_with(expected)), "{problems:?}");
    }
}

const MOTIF: &str = "
kind: Motif
inputs: [{name: image, required: true}, {name: port, default: 80, type: int}, {name: extra}]
notes: [{name: url, expression: '{{ .inputs.port }}'}]
resources:
  deployments: [{image: '{{ .inputs.image }}'}]
  onCreate: {secrets: [{data: {a: b}}]}
status: {fields: [{path: url, value: '{{ url }}'}]}
admission: {validation: {rules: [{field: spec.image}]}}";

#[test]
fn a_motif_joins_its_importer_with_its_inputs_kept_apart() {
    let katalog = with_entry(
        "imports:
  - {motif: web, with: {image: '{{ .spec.image }}'}}
  - {motif: web/motif.yaml, with: {image: b, port: '8080'}}
operatorBox: {onReconcile: {deployments: [{image: own}], configMaps: [{}]}}",
    );
    let loaded = clean(Folder::with(&[("k.yaml", &katalog), ("web/motif.yaml", MOTIF)]).load(&["k.yaml"]));
    let entry = first_entry(&loaded);
    let reconcile = &entry.operator_box.reconcile;
    let children: Vec<_> =
        reconcile.on_reconcile.children.iter().map(|child| (child.form.key(), child.import)).collect();
    assert_eq!(
        children,
        [("configMaps", None), ("deployments", Some(0)), ("deployments", Some(1)), ("deployments", None)]
    );
    assert_eq!(reconcile.on_reconcile.children[1].body.to_json(), json!({"image": "{{ .inputs.image }}"}));
    assert_eq!(reconcile.on_create.children.len(), 2);
    let with = |n: usize| -> Value {
        reconcile.imports[n].with.iter().map(|(name, node)| (name.as_str(), node.to_json())).collect()
    };
    assert_eq!(with(0), json!({"image": "{{ .spec.image }}", "port": 80, "extra": null}));
    assert_eq!(with(1), json!({"image": "b", "port": 8080, "extra": null}));
    assert_eq!(*reconcile.imports[1].notes[0].name, "url");
    let field = &entry.operator_box.emit.status.fields[1];
    assert_eq!((field.import, &field.on[..]), (Some(1), &[Outcome::Success][..]));
    assert_eq!(entry.admission.validation.rules[0].import, Some(0));
}

#[test]
fn a_bad_import_is_reported() {
    let cases = [
        ("{motif: m.yaml}", "k.yaml:4:25 missing-input: the input `image` needs a value"),
        (
            "{motif: m.yaml, with: {imgae: a}}",
            "k.yaml:4:40 unknown-input: the Motif has no input `imgae` | did you mean `image`?",
        ),
        (
            "{motif: m.yaml, with: {image: a, port: x}}",
            "k.yaml:4:56 wrong-type: the value of the input `port`",
        ),
        ("{motif: 'oci://example.test/web:1'}", "k.yaml:4:25 import: cannot import oci://example.test/web:1"),
        ("{motif: other.yaml}", "other.yaml:1:7 wrong-kind: this is a `Katalog`, not a Motif"),
    ];
    for (import, expected) in cases {
        let katalog = with_entry(&format!("imports: [{import}]"));
        let folder =
            Folder::with(&[("k.yaml", &katalog), ("m.yaml", MOTIF), ("other.yaml", "kind: Katalog")]);
        let problems = folder.problems(&["k.yaml"]);
        assert!(matches!(&problems[..], [only] if only.starts_with(expected)), "{problems:?}");
    }
}

#[test]
fn a_komposer_lays_its_entries_over_the_imported_ones() {
    let komposer = "
kind: Komposer
imports: {files: [shop/k.yaml]}
notes: [{name: n, expression: over}]
spec:
  crds:
    shop: {workers: 9, restrictedNamespaces: [b]}
    till: {enabled: false}
    extra: {crdFile: extra.yaml}";
    let imported = "
metadata: {name: shop}
notes: [{name: n, expression: base}]
spec:
  crds:
    shop: {crdFile: crd.yaml, operatorBox: {reconcile: {workers: 1, resync: 1s}, runtime: {restrictedNamespaces: [a]}}}
    till: {}";
    let folder = Folder::with(&[("all.yaml", komposer), ("shop/k.yaml", imported)]);
    let loaded = clean(folder.load(&["all.yaml"]));
    let [shop, own] = &loaded.katalogs[..] else { panic!("{:?}", loaded.katalogs) };
    assert_eq!((shop.name.as_str(), own.name.as_str(), own.spec.crds.len()), ("shop", "all", 1));
    let entry = &shop.spec.crds["shop"];
    assert_eq!(entry.crd_file.as_ref().unwrap().value, folder.path("shop/crd.yaml"));
    assert_eq!(entry.operator_box.reconcile.workers, Some(9));
    assert!(entry.operator_box.reconcile.resync.is_some());
    assert_eq!(entry.operator_box.runtime.restricted_namespaces, ["a".into(), "b".into()]);
    assert!(!shop.spec.crds["till"].is_enabled());
    assert!(matches!(&shop.notes.functions[..], [note] if *note.expression == "over"));
}

#[test]
fn komposers_nest_and_the_outermost_wins() {
    let outer = "
crossAccess: true
imports: {files: [team/inner.yaml]}
notes: [{name: n, expression: outer}]
spec: {crds: {shop: {workers: 9}, extra: {resync: 1s}}}";
    let inner = "
imports: {files: [shop.yaml]}
notes: [{name: n, expression: inner}, {name: m, expression: inner}]
spec: {crds: {shop: {workers: 5, resync: 2s}, extra: {workers: 3}}}";
    let shop = "crossAccess: false\nspec: {crds: {shop: {workers: 1}, till: {crossAccess: true}}}";
    let folder = Folder::with(&[("outer.yaml", outer), ("team/inner.yaml", inner), ("team/shop.yaml", shop)]);
    let loaded = clean(folder.load(&["outer.yaml"]));
    let entries = loaded.katalogs.iter().flat_map(|katalog| &katalog.spec.crds).map(|(name, entry)| {
        let reconcile = &entry.operator_box.reconcile;
        (
            name.as_str(),
            reconcile.workers,
            reconcile.resync.map(|it| it.as_secs()),
            entry.allows_cross_access(),
        )
    });
    let expected =
        [("shop", Some(9), Some(2), false), ("till", None, None, true), ("extra", Some(3), Some(1), true)];
    assert_eq!(Vec::from_iter(entries), expected);
    for katalog in &loaded.katalogs {
        let notes = katalog.notes.functions.iter().map(|note| format!("{}={}", note.name, note.expression));
        assert_eq!(BTreeSet::from_iter(notes), ["m=inner".into(), "n=outer".into()].into());
    }
}

#[test]
fn a_bad_komposer_is_reported() {
    let cases = [
        ("imports: {files: [a.yaml, b.yaml]}", "b.yaml:3:5 duplicate-entry: two entries are named `app`"),
        ("imports: {files: [k.yaml]}", "k.yaml:2:19 include-cycle: `k.yaml` imports itself"),
        ("imports: {files: [a.yaml], helm: [{chart: a}]}", "k.yaml:2:28 unsupported: `helm`"),
        (
            "imports: {files: [a.yaml]}\nspec: {crds: {ap: {}}}",
            "k.yaml:3:15 unknown-entry: `ap` overrides no imported entry",
        ),
    ];
    for (komposer, expected) in cases {
        let (komposer, app) = (format!("kind: Komposer\n{komposer}"), with_entry(""));
        let problems =
            Folder::with(&[("k.yaml", &komposer), ("a.yaml", &app), ("b.yaml", &app)]).problems(&["k.yaml"]);
        assert!(matches!(&problems[..], [only] if only.starts_with(expected)), "{problems:?}");
    }
}

#[test]
fn inputs_take_the_given_value_else_the_default() {
    let katalog = "inputs:
  - {name: zone, required: true}
  - {name: size, default: 1}
  - {name: tag, type: string, default: 1.10}
  - {name: hosts, type: list}
spec: {crds: {app: {}}}";
    let with = |given: Value| {
        let inputs = given.as_object().unwrap().clone().into_iter().collect();
        load_str("k.yaml", katalog, &LoadOptions { inputs, ..LoadOptions::default() })
    };
    let values = |given| Value::Object(clean(with(given)).katalogs[0].input_values.clone());
    assert_eq!(values(json!({"zone": "01"})), json!({"zone": "01", "size": 1, "tag": "1.10", "hosts": null}));
    assert_eq!(
        values(json!({"zone": "a", "size": "3", "tag": 2, "hosts": "[a, b]"})),
        json!({"zone": "a", "size": 3, "tag": "2", "hosts": ["a", "b"]})
    );
    assert_eq!(
        problems(&with(json!({"sise": 2, "hosts": true}))),
        [
            "unknown-input: the Katalog has no input `sise` | did you mean `size`?",
            "k.yaml:2:12 missing-input: the input `zone` needs a value | set it with `--set zone=VALUE` or `--values FILE`",
            "k.yaml:5:12 wrong-type: the value of the input `hosts` has the wrong type | give it a list, such as `[a, b]`",
        ]
    );
}
