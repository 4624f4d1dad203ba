//! Input past a limit is refused, with the limit's name.

use orkestra_katalog::limits::{MAX_BYTES, MAX_DIAGNOSTICS, MAX_NESTING};

use crate::{Folder, clean, first_entry, load_text, problems, with_entry};

#[track_caller]
fn assert_refused(problems: &[String], limit: &str) {
    assert!(matches!(problems, [only] if only.contains("limit: ") && only.contains(limit)), "{problems:?}");
}

fn nested(levels: usize) -> String {
    format!("{}{}", "[".repeat(levels), "]".repeat(levels))
}

#[test]
fn size() {
    let padded = |size: usize| with_entry("") + &"#".repeat(size - with_entry("").len());
    clean(load_text(&padded(MAX_BYTES)));
    assert_refused(&problems(&load_text(&padded(MAX_BYTES + 1))), "size limit of 8 MiB");
    let folder = Folder::with(&[("k.yaml", &padded(MAX_BYTES + 1))]);
    assert_refused(&folder.problems(&["k.yaml"]), "size limit of 8 MiB");
}

#[test]
fn nesting() {
    // The manifest is nine levels down.
    let katalog = |levels| {
        let child =
            format!("{{apiVersion: v1, kind: X, metadata: {{name: x}}, spec: {}}}", nested(levels - 9));
        with_entry(&format!("operatorBox: {{reconcile: {{onCreate: {{custom: [{child}]}}}}}}"))
    };
    let deepest = clean(load_text(&katalog(MAX_NESTING)));
    assert!(
        first_entry(&deepest).operator_box.reconcile.on_create.children[0].body.to_json()["spec"].is_array()
    );
    let through_alias = format!("x-a: &a {}\nx-b: {}", nested(60), nested(60).replace("[]", "[*a]"));
    for text in [
        katalog(MAX_NESTING + 1),
        nested(100_000),
        "- ".repeat(100_000),
        "{a: ".repeat(100_000),
        through_alias,
    ] {
        assert_refused(&problems(&load_text(&text)), "nesting limit of 100");
    }
}

#[test]
fn aliases() {
    let level = |n: usize| format!("x-{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9));
    let tower = format!("x-0: &a0 x\n{}", (1..30).map(level).collect::<String>());
    let flat = format!("x-a: &a [{}]\nx-b: [{}]", "1,".repeat(1000), "*a,".repeat(1000));
    let long = format!("x-a: &a {}\nx-b: [{}]", "x".repeat(100_000), "*a,".repeat(1000));
    for text in [tower, flat, long] {
        assert_refused(&problems(&load_text(&text)), "alias limit");
    }
}

#[test]
fn includes_that_multiply_or_go_on() {
    let katalog = with_entry("operatorBox: {onCreate: {external: [{include: 0.yaml}]}}");
    for (files, each, limit) in [(40, 2, "size limit"), (MAX_NESTING + 1, 1, "nesting limit")] {
        let folder = Folder::with(&[("k.yaml", &katalog), (&format!("{files}.yaml"), "calls: []")]);
        for n in 0..files {
            let items = format!("{{include: {}.yaml}},", n + 1).repeat(each);
            folder.write(&format!("{n}.yaml"), format!("calls: [{items}]"));
        }
        assert_refused(&folder.problems(&["k.yaml"]), limit);
    }
}

#[test]
fn a_flood_of_errors_is_cut_short() {
    let keys: String = (0..20_000).map(|n| format!("key{n}: 1\n")).collect();
    let problems = problems(&load_text(&with_entry(&keys)));
    assert_eq!(problems.len(), MAX_DIAGNOSTICS + 1);
    assert_refused(&problems[MAX_DIAGNOSTICS..], "first 1000 problems");
}
