//! `orkestra eval`, and Go's answers to the same templates.

use std::collections::BTreeMap;

use orkestra_katalog::Sources;
use orkestra_tests::{Output, Value, corpus, orkestra};

#[test]
fn prints_one_result_or_says_where_the_mistake_is() {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in [
        ("cr.yaml", "\u{feff}---\r\nspec: {name: Web, big: 9007199254740993, text: '{{ .x }}'}\r\n"),
        ("cr.json", "{\n\t\"spec\": {\"ports\": [80]}\n}"),
        ("two.yaml", "a: 1\n---\na: 2"),
        ("broken.yaml", "a: [1"),
    ] {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    for (template, data, expected) in [
        (
            "{{ toLower .spec.name }} {{ .spec.big }} {{ .spec.text }}",
            "cr.yaml",
            Ok("web 9007199254740993 {{ .x }}\n"),
        ),
        ("{{ toJson .spec }}", "cr.json", Ok("{\"ports\":[80]}\n")),
        ("-{{ .a.b }}{{ add 1 2 }}", "", Ok("-3\n")),
        ("a {{ toLowr .a }}", "", Err(["template:1:6", "toLower"])),
        ("{{ index .spec.ports 1 }}", "cr.json", Err(["template:1:4", "range"])),
        ("{{ .a }}", "two.yaml", Err(["two.yaml:3:1", "second document"])),
        ("{{ .a }}", "broken.yaml", Err(["broken.yaml:1:", "not valid YAML"])),
        ("{{ .a }}", "absent.yaml", Err(["absent.yaml", "cannot read"])),
    ] {
        let arguments = ["eval", template, "--data", data];
        let Output { code, stdout, stderr } =
            orkestra(folder.path(), &arguments[..if data.is_empty() { 2 } else { 4 }]);
        match expected {
            Ok(text) => assert_eq!((code, &*stdout, &*stderr), (Some(0), text, "")),
            Err(parts) => {
                assert!(code == Some(1) && parts.iter().all(|part| stderr.contains(part)), "{stderr}")
            }
        }
    }
}

/// Where Go fails on a missing value or prints `<nil>` for it, and what we print instead.
const MISSING_VALUES: [(&str, &str); 4] = [
    ("{{ .spec.missing.deeper }}", ""),
    ("{{ .spec.none.deeper }}", ""),
    ("{{ print .spec.missing }}|{{ print .spec.none }}", "|"),
    ("{{ index .spec.missing \"k\" }}", ""),
];

#[test]
fn agrees_with_go_through_the_template_functions() {
    let Some(path) = corpus("go-templates.jsonl") else { return };
    let mut counts = BTreeMap::new();
    for line in std::fs::read_to_string(path).unwrap().lines() {
        let case: Value = line.parse().unwrap();
        let source = case["template"].as_str().unwrap();
        let ours = orkestra_cli::evaluate(source, &case["data"], &mut Sources::default()).ok();
        let go = case["output"].as_str();
        let listed = MISSING_VALUES.iter().find(|(listed, _)| *listed == source).map(|(_, ours)| *ours);
        let class = match ours.as_deref() {
            ours if ours == go => "identical",
            ours if ours == go.map(str::trim) => "trimmed",
            Some(ours) if listed == Some(ours) => "missing value",
            Some(ours) if go.is_some_and(|go| go.replace("<no value>", "").trim() == ours) => "missing value",
            // The note `len` gives 0 for what has no length.
            Some("0") if go.is_none() && source.starts_with("{{ len ") => "len",
            ours => panic!("{source}: {ours:?}, where Go gives {go:?}"),
        };
        *counts.entry(class).or_insert(0) += 1;
    }
    assert!(counts.contains_key("identical"), "the corpus is empty");
    println!("{counts:?}");
}
