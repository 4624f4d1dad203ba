//! Compares our answers with those that Go gave.

use std::collections::BTreeMap;
use std::fs;

use orkestra_template::Template;
use serde_json::Value;

use crate::Notes;

/// Where Go fails on a missing value or prints `<nil>` for it, and what we print instead.
const MISSING_VALUES: [(&str, &str); 4] = [
    ("{{ .spec.missing.deeper }}", ""),
    ("{{ .spec.none.deeper }}", ""),
    ("{{ print .spec.missing }}|{{ print .spec.none }}", "|"),
    ("{{ index .spec.missing \"k\" }}", ""),
];

#[test]
fn agrees_with_go() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/corpus/go-templates.jsonl");
    let Ok(corpus) = fs::read_to_string(path) else {
        println!("skipped: {path} is absent");
        return;
    };
    let mut counts = BTreeMap::new();
    for line in corpus.lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let source = case["template"].as_str().unwrap();
        let listed = MISSING_VALUES.iter().find(|(listed, _)| *listed == source);
        let (class, expected) = match (listed, case["output"].as_str()) {
            (Some((_, ours)), _) => ("missing value", Ok(ours.to_string())),
            (_, None) => ("identical", Err(case["error"].as_str().unwrap())),
            (_, Some(go)) if go.contains("<no value>") => {
                ("missing value", Ok(go.replace("<no value>", "").trim().to_owned()))
            }
            (_, Some(go)) => (if go == go.trim() { "identical" } else { "trim" }, Ok(go.trim().to_owned())),
        };
        let ours = Template::parse(source, &Notes)
            .map_err(|_| "parse")
            .and_then(|template| template.render(&case["data"], &Notes).map_err(|_| "exec"));
        assert_eq!(ours, expected, "{source}");
        *counts.entry(class).or_insert(0) += 1;
    }
    assert!(!counts.is_empty(), "the corpus is empty");
    println!("{counts:?}");
}
