//! Agreement with the corpus: Go's answers to templates, published Katalogs, and Argo CD's health checks.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs;

use orkestra_functions::readiness::{Readiness, readiness};
use orkestra_katalog::{LoadOptions, Sources, load, read_documents};
use orkestra_template::{Functions, Library, Signature, Template};
use orkestra_tests::{Value, condition, corpus, katalogs_under, yaml};

/// Adds no function to the template language, so that none shadows a built-in one.
struct BuiltInsOnly;

impl Library for BuiltInsOnly {
    fn signature(&self, _: &str) -> Option<Signature> {
        None
    }

    fn names(&self) -> Vec<&str> {
        Vec::new()
    }
}

impl Functions for BuiltInsOnly {
    fn call(&self, _: usize, _: &[Cow<'_, Value>]) -> Result<Value, String> {
        unreachable!("there is no function to call")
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
#[cfg_attr(not(corpus), ignore = "needs the corpus")]
fn agrees_with_go() {
    let cases = fs::read_to_string(corpus("go-templates.jsonl")).unwrap();
    let mut counts = BTreeMap::new();
    for line in cases.lines() {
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
        let ours = Template::parse(source, &BuiltInsOnly)
            .map_err(|_| "parse")
            .and_then(|template| template.render(&case["data"], &BuiltInsOnly).map_err(|_| "exec"));
        assert_eq!(ours, expected, "{source}");
        *counts.entry(class).or_insert(0) += 1;
    }
    assert!(!counts.is_empty(), "the corpus is empty");
    println!("{counts:?}");
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs the corpus")]
fn agrees_with_go_through_the_template_functions() {
    let path = corpus("go-templates.jsonl");
    let mut counts = BTreeMap::new();
    for line in fs::read_to_string(path).unwrap().lines() {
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
            // The function `len` gives 0 for what has no length.
            Some("0") if go.is_none() && source.starts_with("{{ len ") => "len",
            ours => panic!("{source}: {ours:?}, where Go gives {go:?}"),
        };
        *counts.entry(class).or_insert(0) += 1;
    }
    assert!(counts.contains_key("identical"), "the corpus is empty");
    println!("{counts:?}");
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs the corpus")]
fn published_katalogs_and_their_files_load() {
    let paths = katalogs_under(&corpus("katalogs"));
    assert!(paths.len() >= 12);
    for path in paths {
        let mut loaded = load(&[path], &LoadOptions::default());
        assert!(loaded.diagnostics.is_empty(), "{:?}", loaded.diagnostics);
        for entry in loaded.katalogs[0].spec.crds.values() {
            for file in entry.crd_file.iter().chain(&entry.cr_files).chain(&entry.setup.apply) {
                let documents = read_documents(file, Some(file.span), &mut loaded.sources).unwrap();
                assert!(documents[0].get("kind").is_some(), "{}", file.display());
            }
        }
    }
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs the corpus")]
fn readiness_agrees_with_argo_cd_on_objects_that_have_a_ready_condition() {
    let folder = corpus("health");
    let expected = fs::read_to_string(folder.join("EXPECTED.tsv")).unwrap();
    let mut compared = 0;
    for (file, health) in expected.lines().skip(1).filter_map(|line| line.split_once('\t')) {
        let object = yaml(&fs::read_to_string(folder.join(file)).unwrap()).remove(0);
        if health != "Suspended" && !condition(&object, "Ready").is_null() {
            assert_eq!(readiness(&object, false) == Readiness::Ready, health == "Healthy", "{file}");
            compared += 1;
        }
    }
    assert!(compared > 10);
}
