//! What templates print and evaluate to.

use orkestra_template::{Functions, Library, Signature, Subject, Template, is_template};
use serde_json::{Value, json};

use crate::{Notes, data, parse, render};

fn check(cases: &[(&str, &str)]) {
    for (source, expected) in cases {
        assert_eq!(render(source, &data()).as_deref(), Ok(*expected), "{source}");
    }
}

#[test]
fn control_structures() {
    check(&[
        (" \n a {{ .metadata.name }}\t", "a web"),
        ("a {{- /* }} */ -}} b {{- 1 -}} c", "ab1c"),
        ("{{ if .nope }}a{{ else if .spec.on }}b{{ else }}c{{ end }}", "b"),
        ("{{ with .nope }}a{{ else with .metadata }}{{ .name }}{{ end }}", "web"),
        ("{{ if $x := 0 }}a{{ else }}{{ $x }}{{ end }}", "0"),
        ("{{ $x := 1 }}{{ if true }}{{ $x := print $x 2 }}{{ $x }}{{ end }};{{ $x }}", "1 2;1"),
        ("{{ range $k, $v := .metadata.labels }}{{ $k }}={{ $v }};{{ end }}", "app-name=shop;tier=front;"),
        ("{{ range $k, $v := config }}{{ $k }}={{ $v }};{{ end }}", "a=1;b=map[c:2];"),
        ("{{ range $i, $v := list 7 8 }}{{ $i }}{{ $v }}{{ end }}", "0718"),
        ("{{ range -1 }}x{{ else }}none{{ end }}", "none"),
        (
            "{{ range 9 }}{{ if eq . 1 }}{{ continue }}{{ else if eq . 3 }}{{ break }}{{ end }}{{ . }}{{ end }}",
            "02",
        ),
        ("{{ range 2 }}{{ range 0 }}{{ else }}{{ continue }}{{ end }}x{{ end }}", ""),
        ("{{ range 2 }}{{ range 0 }}{{ else }}{{ break }}{{ end }}x{{ end }}", "xx"),
        (r#"{{ template "a" .metadata }}{{ define "a" }}{{ $.name }}{{ end }}"#, "web"),
        (r#"{{ block "a" . }} {{ end }}{{ define "a" }}x{{ end }}"#, "x"),
    ]);
}

#[test]
fn functions() {
    check(&[
        (r#"{{ .nope | default "x" | toUpper }}"#, "X"),
        ("{{ config.b.c }} {{ (config).a }} {{ index (list 1 (list 2)) 1 0 }}", "2 1 2"),
        ("{{ or 1 fail }} {{ and 0 fail }} {{ 2 | and 1 }}", "1 0 2"),
        (
            r#"{{ lt "a" "b" }} {{ ge 1.5 1.5 }} {{ gt .spec.big -1 }} {{ ne true false }}"#,
            "true true true true",
        ),
        (r#"{{ slice .spec.args 0 1 2 }} {{ slice "abc" 1 }} {{ index "a" 0 }}"#, "[a] bc 97"),
        (r#"{{ print 1 2 "a" 3 }}|{{ println "a" "b" }}|"#, "1 2a3|a b\n|"),
        (
            r#"{{ urlquery "a b/é~" }} {{ html "<&>" }} {{ js "='é\u2028" }}"#,
            r"a+b%2F%C3%A9~ &lt;&amp;&gt; \u003D\'é\u2028",
        ),
        (
            "{{ 1.0 }} {{ 1e5 }} {{ 1e6 }} {{ .0001 }} {{ -1e-5 }} {{ 0x1p-2 }}",
            "1 100000 1e+06 0.0001 -1e-05 0.25",
        ),
    ]);
}

#[test]
fn printf() {
    check(&[
        (
            r#"{{ printf "%.2f|%08.2f|%+.1e|%#g|%.0f" 2.675 -1.5 1234.5 1.0 2.5 }}"#,
            "2.67|-0001.50|+1.2e+03|1.00000|2",
        ),
        (r#"{{ printf "%03s|%-3s|%.1s|% #x" "é" "é" "éa" "hi" }}"#, "00é|é  |é|0x68 0x69"),
        (r#"{{ printf "%.3d|%#o|%O|%#b|%#U|%t" 5 8 8 2 233 true }}"#, "005|010|0o10|0b10|U+00E9 'é'|true"),
        (r#"{{ printf "%+q|%#q|%q" "é" "a" "\x00" }}"#, r#""\u00e9"|`a`|"\x00""#),
        (r#"{{ printf "%#v" .spec.args }}"#, r#"[]interface {}{"a", "b"}"#),
        (r#"{{ printf "%q" .metadata.labels }}"#, r#"map["app-name":"shop" "tier":"front"]"#),
        (r#"{{ printf "%s|%d|100%%|%" .spec.replicas "a" }}"#, "%!s(int64=3)|%!d(string=a)|100%|%!(NOVERB)"),
        (r#"{{ printf "%[3]d|%*d" "a" 1 }}"#, "%!d(BADINDEX)|%!(BADWIDTH)1"),
        (r#"{{ printf "%[1]s-%s" "a" "b" "unused" }}"#, "a-b"),
        (r#"{{ len (printf "%.70000f" 0.5) }}"#, "70002"),
    ]);
}

#[test]
fn a_missing_value_prints_nothing_and_is_false() {
    check(&[
        (r#"[{{ .a.b.c }}{{ .spec.none.x }}{{ index .a "k" 0 }}{{ $x := .a }}{{ $x.b }}]"#, "[]"),
        ("[{{ print .a }}{{ html .a }}{{ js .a }}{{ urlquery .a }}{{ println .a }}]", "[\n]"),
        (r#"{{ printf "[%s%v%d%q]" .a .a .a .a }}"#, r#"[""]"#),
        ("{{ not .a.b }} {{ eq .a 0 }} {{ eq .a .b }} {{ eq .spec.args nil }}", "true false true false"),
        (
            "{{ gt .a 0 }} {{ ge .a 0 }} {{ lt .a 0.5 }} {{ lt -1 .a }} {{ le .a .b }}",
            "false true true true true",
        ),
        (r#"{{ lt .a "x" }} {{ lt .a "" }}"#, "true false"),
    ]);
}

#[test]
fn only_a_single_action_keeps_its_type() {
    for (source, is_single, expected) in [
        ("{{ .spec.replicas }}", true, json!(3)),
        ("\n {{ .spec.args }} \n", true, json!(["a", "b"])),
        ("{{/* why */}}{{ .spec.on }}", true, json!(true)),
        ("{{ .spec.big }}", true, json!(u64::MAX)),
        ("{{ .spec.zip }}", true, json!("0123")),
        ("{{ .a.b }}", true, Value::Null),
        ("{{ config.b }}", true, json!({"c": 2})),
        ("{{ print .spec.replicas }}", true, json!("3")),
        ("{{ .spec.replicas }}{{ .a }}", false, json!("3")),
        ("{{ $x := 1 }}", false, json!("")),
        ("{{ if true }}{{ 1 }}{{ end }}", false, json!("1")),
        ("3", false, json!("3")),
    ] {
        let template = parse(source);
        assert_eq!(template.source(), source);
        assert_eq!(is_template(source), source != "3");
        assert_eq!(template.is_single_action(), is_single, "{source}");
        assert_eq!(template.evaluate(&data(), &Notes), Ok(expected), "{source}");
    }
}

#[test]
fn data_is_never_rendered() {
    assert_eq!(render("{{ .a }}", &json!({"a": "{{ fail }}"})).unwrap(), "{{ fail }}");
}

#[test]
fn calls_are_listed_in_source_order() {
    let source =
        r#"{{ default (list 1) config.a | toUpper | print }}{{ define "x" }}{{ list fail }}{{ end }}"#;
    let calls = parse(source).calls();
    let found: Vec<_> = calls.iter().map(|call| (call.id, &*call.name, &source[call.span.clone()])).collect();
    let expected = [
        (1, "default", "default (list 1) config.a"),
        (2, "list", "list 1"),
        (6, "config", "config"),
        (0, "toUpper", "toUpper"),
        (2, "list", "list fail"),
        (3, "fail", "fail"),
    ];
    assert_eq!(found, expected);
}

#[test]
fn a_library_shadows_built_ins() {
    struct Counting;
    impl Library for Counting {
        fn signature(&self, name: &str) -> Option<Signature> {
            (name == "len").then_some(Signature {
                id: 0,
                min_args: 0,
                max_args: None,
                subject: Subject::Whole,
            })
        }
        fn names(&self) -> Vec<&str> {
            vec!["len"]
        }
    }
    impl Functions for Counting {
        fn call(&self, _: usize, args: &[std::borrow::Cow<'_, Value>]) -> Result<Value, String> {
            Ok(args.len().into())
        }
    }
    let template = Template::parse("{{ len 7 8 9 }}", &Counting).unwrap();
    let rendered = std::thread::spawn(move || template.render(&Value::Null, &Counting));
    assert_eq!(rendered.join().unwrap().unwrap(), "3");
}
