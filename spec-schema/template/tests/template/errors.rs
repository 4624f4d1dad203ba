//! Each error names the place, the cause and the fix.

use orkestra_template::{Error, Template};
use serde_json::json;

use crate::{Notes, data, parse};

/// A source, the text that its error points at, and parts of the message and of the help.
type Case = (&'static str, &'static str, &'static str, &'static str);

fn check((source, place, message, help): Case, error: Error) {
    assert_eq!(&source[error.span.clone()], place, "{source}: {error:?}");
    assert!(error.to_string().contains(message), "{source}: {error:?}");
    assert!(error.help.as_deref().unwrap_or_default().contains(help), "{source}: {error:?}");
}

#[test]
fn parse_errors() {
    for case in [
        ("é {{ .a", "{{ .a", "unclosed action", "`}}`"),
        ("{{ .a }", "}", "unexpected `}`", "`}}`"),
        ("{{ if .a }}x", "if", "unclosed `if`", "{{ end }}"),
        ("{{ end }}", "end", "unexpected `end`", "is open"),
        ("{{ if 1 }}{{ else }}{{ else }}{{ end }}", "else", "unexpected `else`", "{{ end }}"),
        ("{{ (len .a }}", "(", "unclosed `(`", "`)`"),
        ("{{ \"a }}", "\"a }}", "unclosed string", "quote"),
        ("{{ }}", "}}", "expected a value", ""),
        ("{{ toupper .a }}", "toupper", "unknown function `toupper`", "did you mean `toUpper`?"),
        ("{{ pritnf .a }}", "pritnf", "unknown function", "did you mean `printf`?"),
        ("{{ if 1 }}{{ elif 2 }}{{ end }}", "elif", "unknown function", "`else if`"),
        ("{{ spec.name }}", "spec", "unknown function", "`.spec`"),
        ("{{ $name := 1 }}{{ $nmae }}", "$nmae", "undefined variable", "did you mean `$name`?"),
        ("{{ $x = 1 }}", "$x", "undefined variable", "$x :="),
        ("{{ .a[0] }}", "[", "unexpected `[`", "index .items 0"),
        ("{{ .a.0 }}", ".0", "unexpected", "index .items 0"),
        ("{{ .a + 1 }}", "+", "unexpected `+`", "add .a 1"),
        ("{{ $.labels.app-name }}", "-", "unexpected `-`", "index $.labels \"app-name\""),
        ("{{ if .a == 1 }}", "==", "unexpected `==`", "eq .a .b"),
        ("{{ if .a || .b }}", "||", "unexpected `||`", "or .a .b"),
        ("{{ toUpper(.a) }}", "(", "unexpected `(`", "by spaces"),
        ("{{ .a | \"x\" }}", "\"x\"", "only a function", "or .a"),
        ("{{ 'abc' }}", "'abc'", "one character", "\"abc\""),
        ("{{ \"\\d\" }}", "\"\\d\"", "invalid escape", "backquotes"),
        ("{{ 100Mi }}", "100Mi", "not a number", "quote it"),
        ("{{ 9223372036854775808 }}", "9223372036854775808", "64 bits", ""),
        ("{{ /* a */ }}", "/", "unexpected", "{{/* text */}}"),
        ("{{ break }}", "break", "outside a `range`", ""),
        ("{{ $a, $b := 1 }}", ",", "unexpected", "two variables"),
        ("{{ default 1 }}", "default 1", "default: takes 2 arguments, but got 1", ""),
        ("{{ print toUpper .a }}", "toUpper", "toUpper: takes 1 argument, but got 0", "parentheses"),
        ("{{ .a | toUpper .b }}", "toUpper .b", "but got 2", "last argument"),
        ("{{ define `a` }}1{{ end }}{{ define `a` }}2{{ end }}", "`a`", "defined twice", ""),
        ("{{ if 1 }}{{ define `a` }}{{ end }}{{ end }}", "define", "unexpected", "inside another"),
    ] {
        check(case, Template::parse(case.0, &Notes).expect_err(case.0));
    }
}

#[test]
fn render_errors() {
    for case in [
        ("{{ .metadata.name.first }}", ".first", "cannot read `.first` of a string", "only a map"),
        ("{{ .spec.ports.name }}", ".name", "of a list", "range"),
        ("{{ gt 3 2.5 }}", "gt 3 2.5", "gt: cannot compare an integer with a float", "2.0"),
        ("{{ eq 3 `3` }}", "eq 3 `3`", "an integer with a string", "same type"),
        ("{{ eq true `yes` }}", "eq true `yes`", "a boolean with a string", "same type"),
        ("{{ lt true false }}", "lt true false", "a boolean with a boolean", "equal"),
        ("{{ not 1 2 }}", "not 1 2", "not: takes 1 argument, but got 2", "parentheses"),
        ("{{ len .a }}", "len .a", "length of a missing value", "`with`"),
        ("{{ index .spec.args 2 }}", "index .spec.args 2", "\"2\" is out of range", "len"),
        ("{{ slice `abc` 2 1 }}", "slice `abc` 2 1", "must not decrease", ""),
        ("{{ range .spec.on }}{{ end }}", ".spec.on", "range over a boolean", "a list"),
        ("{{ range $a, $b := 3 }}{{ end }}", "3", "one variable", ""),
        ("{{ .a eq 1 }}", ".a eq 1", "only a function", "comes first"),
        ("{{ template `x` }}", "`x`", "not defined", "define"),
        ("a {{ print (fail) }}", "fail", "fail: it broke", ""),
    ] {
        check(case, parse(case.0).render(&data(), &Notes).expect_err(case.0));
    }
}

#[test]
fn data_shows_only_in_double_quotes() {
    let data = json!({"text": "hunter2", "pin": 4711, "map": {"hunter2": "hunter2"}});
    for action in [
        ".text.x",
        "eq .text .pin",
        "lt .map .map",
        "index .text .pin",
        "index .map .pin",
        "len .pin",
        "printf .pin",
    ] {
        let error = parse(&format!("{{{{ {action} }}}}")).render(&data, &Notes).unwrap_err();
        let text = error.message + &error.help.unwrap_or_default();
        let unquoted: String = text.split('"').step_by(2).collect();
        assert!(!unquoted.contains("hunter2") && !unquoted.contains("4711"), "{text}");
    }
}
