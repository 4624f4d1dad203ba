//! How narrow `reads` is, and where it points. That it is sound is a property test.

use std::collections::BTreeSet;

use orkestra_template::{Read, Step};

use crate::parse;

fn show(read: &Read) -> String {
    let steps = read.path.iter().map(|step| match step {
        Step::Key(key) => key.as_str(),
        Step::Each => "*",
    });
    format!(".{}", steps.collect::<Vec<_>>().join("."))
}

#[test]
fn paths() {
    for (source, expected) in [
        ("text {{ 1 }} {{ config.a }}", ""),
        ("{{ .a.b }} {{ $.c }} {{ ((.d).e).f }}", ".a.b .c .d.e.f"),
        ("{{ . }}", "."),
        ("{{ if .a }}{{ .b }}{{ else }}{{ .c }}{{ end }}", ".a .b .c"),
        ("{{ with .a }}{{ .b }}{{ else }}{{ .c }}{{ end }}", ".a .a.b .c"),
        ("{{ range .a }}{{ .b }}{{ range .c }}{{ . }}{{ $.d }}{{ end }}{{ end }}", ".a.*.b .a.*.c.* .d"),
        ("{{ range $k, $v := .a }}{{ $k }}{{ $v.b }}{{ end }}", ".a.*.b"),
        ("{{ range .a }}x{{ end }}", ".a"),
        ("{{ len .a }}", ".a"),
        ("{{ len .a }}{{ range slice .a 1 }}{{ .b }}{{ end }}", ".a.*.b"),
        ("{{ $x := .a }}{{ $x.b }}", ".a.b"),
        ("{{ $unused := .a.b }}", ".a.b"),
        ("{{ $x := .a }}{{ if .c }}{{ $x = .b }}{{ end }}{{ $x.n }}", ".a.n .b.n .c"),
        ("{{ $x := 0 }}{{ range .a }}{{ $x.n }}{{ $x = . }}{{ end }}", ".a.*.n"),
        (
            "{{ $x := .a }}{{ range 9 }}{{ $x = $x.n }}{{ end }}{{ $x.v }}",
            ".a.n.n.n.n .a.n.n.n.v .a.n.n.v .a.n.v .a.v",
        ),
        (r#"{{ (index .a "b-c" 0).d }}"#, ".a.b-c.*.d"),
        (r#"{{ (index .a "b" .k).d }}"#, ".a.b .k"),
        (r#"{{ .k | index .a }}"#, ".a .k"),
        (r#"{{ (get . "a" "b").c }}"#, ".a.b.c"),
        ("{{ phase .a }}", ".a.kind .a.status.phase"),
        ("{{ .a | phase }}", ".a.kind .a.status.phase"),
        ("{{ .b | phase . }}", ".b .kind .status.phase"),
        ("{{ (default .a .b).c }}", ".a .b"),
        ("{{ (or .a .b).c }}", ".a .a.c .b.c"),
        ("{{ define `t` }}{{ .x }}{{ $.y }}{{ end }}{{ template `t` .a }}", ".a.x .a.y"),
        ("{{ define `t` }}{{ .x }}{{ end }}{{ template `t` }}", ""),
        ("{{ block `t` .a }}{{ .x }}{{ template `t` .next }}{{ end }}", ".a.next .a.x"),
    ] {
        let paths: BTreeSet<_> = parse(source).reads().iter().map(show).collect();
        assert_eq!(Vec::from_iter(paths).join(" "), expected, "{source}");
    }
}

#[test]
fn spans() {
    let source =
        r#"é {{ $d := .a }}{{ $d.b | print }}{{ range .c }}{{ . }}{{ end }}{{ index .d "e" }}{{ phase .f }}"#;
    let found: Vec<_> = parse(source)
        .reads()
        .iter()
        .map(|read| format!("{} at {}", show(read), &source[read.span.clone()]))
        .collect();
    let expected = [
        ".a.b at $d.b",
        ".c.* at .",
        r#".d.e at index .d "e""#,
        ".f.kind at phase .f",
        ".f.status.phase at phase .f",
    ];
    assert_eq!(found, expected);
}
