//! Each mistake gets one message, with its place and its fix.

use crate::{Folder, first_entry, load_text, problems, with_entry};

/// Each case in the file is `=== ` and a title, an entry's body, then `--> ` before each problem.
#[test]
fn mistakes_in_an_entry() {
    let mut wrong = Vec::new();
    for case in include_str!("mistakes.txt").split("=== ").skip(1) {
        let mut parts = case.trim_end().split("\n--> ");
        let (_title, body) = parts.next().unwrap().split_once('\n').unwrap();
        let found = problems(&load_text(&with_entry(body)));
        if found != parts.collect::<Vec<_>>() {
            wrong.push(format!("=== {case}found:\n--> {}\n", found.join("\n--> ")));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn mistakes_in_a_document() {
    let cases = [
        ("# nothing\n", "empty-file: `k.yaml` is empty | a Katalog declares its operators under `spec.crds`"),
        (
            "hello",
            "k.yaml:1:1 wrong-kind: this is not a Katalog: it has no keys | write `key: value` lines, such as `spec:`",
        ),
        (
            "kind: Katalog",
            "k.yaml:1:1 missing-key: this Katalog declares no operator | add an entry under `spec.crds`",
        ),
        (
            "crds: {a: {}}",
            "k.yaml:1:1 unknown-key: unknown key `crds` at the top level | `crds` belongs under `spec`",
        ),
        (
            "spec:\n\tcrds: {}",
            "k.yaml:2:1 tab-indent: this line is indented with a tab | indent with spaces; YAML does not allow tabs",
        ),
        (
            "kind: Catalog\nspec: {crds: {a: {}}}",
            "k.yaml:1:7 wrong-kind: this is a `Catalog`, not a Katalog | did you mean `Katalog`?",
        ),
        (
            "apiVersion: v1\nspec: {crds: {a: {}}}",
            "k.yaml:1:13 bad-value: `v1` is not the `apiVersion` of a Katalog | write `orkestra.orkspace.io/v1`",
        ),
        (
            "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nspec: {group: a}",
            "k.yaml:2:7 wrong-kind: this is a `CustomResourceDefinition`, not a Katalog | name this file as the `crdFile` of an entry in a Katalog",
        ),
        (
            "spec: {crds: {My_App: {}}}",
            "k.yaml:1:15 bad-name: `My_App` is not a valid entry name | write `my-app`",
        ),
        (
            "providers: {a: b}\nspec: {crds: {a: {}}}",
            "k.yaml:1:1 unsupported: `providers` is not supported | declare the CRs of an operator for that service under `custom`",
        ),
    ];
    for (text, expected) in cases {
        assert_eq!(problems(&load_text(text)), [expected]);
    }
}

#[test]
fn files_that_cannot_be_used() {
    let app = with_entry("");
    let folder = Folder::with(&[("katalog.yaml", &app), ("ops/other.yaml", &app)]);
    folder.write("latin.yaml", b"spec:\n  a: caf\xe9\n");
    folder.write("wide.yaml", b"a\0:\0 \0b\0");
    let cases = [
        (&["katalog.yml"][..], "missing-file: there is no file `katalog.yml` | did you mean `katalog.yaml`?"),
        (
            &["ops"],
            "unreadable-file: `ops` is a folder, not a file | name a file in it, such as `ops/other.yaml`",
        ),
        (&["latin.yaml"], "latin.yaml:2:9 encoding: this is not UTF-8 text | save the file as UTF-8"),
        (
            &["wide.yaml"],
            "wide.yaml:1:2 syntax: this is not valid YAML: unexpected character: `\\u{0}' | this file is binary, or UTF-16 without a byte order mark: save it as UTF-8",
        ),
        (
            &["katalog.yaml", "ops/other.yaml"],
            "ops/other.yaml:3:5 duplicate-entry: two entries are named `app` | the first is at katalog.yaml:3:5; rename one",
        ),
    ];
    for (names, expected) in cases {
        assert_eq!(folder.problems(names), [expected]);
    }
}

#[test]
fn a_message_shows_the_line_and_the_fix() {
    let loaded = load_text(&with_entry("crdfile: é.yaml").replace('\n', "\r\n"));
    let expected = "\
error[unknown-key]: unknown key `crdfile` in `app`
 --> k.yaml:4:7
  |
4 |       crdfile: é.yaml
  |       ^^^^^^^
  |
  = help: did you mean `crdFile`?";
    assert_eq!(loaded.sources.render(&loaded.diagnostics[0], false), expected);
    assert!(loaded.sources.render(&loaded.diagnostics[0], true).contains('\u{1b}'));
}

#[test]
fn what_can_be_made_out_is_still_returned() {
    let loaded = load_text(&with_entry(
        "operatorBox:\n  emit:\n    events:
      Repaired:
        type: warning
        reasn: Failed
        message: {{ .status.lastError }}
        when: [{field: a, equals: [b]}, {field: c}]
      Lost: {type: Normal}",
    ));
    assert_eq!(loaded.diagnostics.len(), 6, "{:#?}", problems(&loaded));
    assert!(loaded.katalogs[0].incomplete);
    let events = &first_entry(&loaded).operator_box.emit.events;
    assert_eq!(events.len(), 1);
    let event = &events["Repaired"];
    assert_eq!(
        (event.reason.as_str(), event.message.as_str(), event.when.len()),
        ("Failed", "{{ .status.lastError }}", 1)
    );
}
