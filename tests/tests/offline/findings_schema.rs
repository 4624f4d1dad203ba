//! What `validate` says about an entry's `schema`.

use std::path::Path;

use orkestra_compiler::Program;
use orkestra_katalog::{LoadOptions, load_str};
use orkestra_tests::{check_findings, indent};

use crate::findings_types::findings;

const TYPES: &str = "apiTypes: {group: example.test, version: v1, kind: App}";

/// A text that starts with `spec:` is a whole Katalog. Any other is the body of the entry `app`, which starts at line
/// 4, column 7, and gets `apiTypes` if it has none.
fn check(text: &str) -> Vec<String> {
    let types = if text.contains("apiTypes") { "" } else { TYPES };
    let text = match text.starts_with("spec:") {
        true => text.to_owned(),
        false => format!("spec:\n  crds:\n    app:\n{}", indent(&format!("{text}\n{types}"), 6)),
    };
    findings(&Program::compile(load_str("k.yaml", &text, &LoadOptions::default())), Path::new("."))
}

#[test]
fn each_mistake_is_found_and_what_is_correct_is_left_alone() {
    check_findings("findings_schema.txt", |title, text| {
        let found = check(text);
        assert_eq!(title.starts_with("correct"), found.is_empty(), "{title}: {found:#?}");
        found
    });
}

#[test]
fn what_is_too_large_is_refused_once() {
    let doubling: String = (0..14).map(|at| format!("T{at}: {{a: T{0}, b: T{0}}}, ", at + 1)).collect();
    let group = format!("{}test", "a.".repeat(100));
    for (text, words) in [
        (format!("schema: {{spec: {{a: T0}}, types: {{{doubling} T14: string}}}}"), "over 10000 fields"),
        (format!("schema: {{spec: {{a: '{}string'}}}}", "[]".repeat(5000)), "more than 32 levels"),
        (format!("schema: {{}}\n{}", TYPES.replace("example.test", &group)), "up to 189 characters"),
    ] {
        let found = check(&text);
        assert!(found.len() == 1 && found[0].contains(words), "{words}: {found:#?}");
    }
}
