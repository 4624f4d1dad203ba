//! Each limit is an error that names it, and holds on a small stack.

use std::thread;

use orkestra_template::{MAX_NESTING, MAX_OUTPUT, Template};
use serde_json::json;

use crate::{Notes, parse, render};

const NESTING: &str = "nesting limit of 100";
const SIZE: &str = "size limit of 1 MiB";
const STEPS: &str = "limit of 1000000 steps";

/// Parses, analyses and renders on a stack of 2 MiB.
fn run(source: String) -> Result<String, String> {
    let work = move || {
        let data = json!({"text": "x".repeat(MAX_OUTPUT / 2), "list": vec![1; 10_000]});
        let template = Template::parse(&source, &Notes)?;
        template.reads();
        template.render(&data, &Notes)
    };
    let thread = thread::Builder::new().stack_size(2 << 20).spawn(work).unwrap();
    thread.join().unwrap().map_err(|error| error.message)
}

fn assert_exceeds(source: &str, limit: &str) {
    let message = run(source.to_owned()).map(|text| text.len()).expect_err(source);
    assert!(message.contains(limit), "{source}: {message}");
}

fn blocks(open: &str, depth: usize, inner: &str) -> String {
    format!("{}{inner}{}", open.repeat(depth), "{{ end }}".repeat(depth))
}

fn parentheses(depth: usize) -> String {
    format!("{{{{ print {}1{} }}}}", "(or 0 (config).x ".repeat(depth - 1) + "(", ")".repeat(depth))
}

#[test]
fn nesting() {
    for open in ["{{ if 1 }}", "{{ with $ }}", "{{ range $i := 1 }}", "{{ if 0 }}{{ else }}"] {
        assert_eq!(run(blocks(open, MAX_NESTING, "1")).as_deref(), Ok("1"));
        assert_eq!(run(blocks(open, 50, &parentheses(50))).as_deref(), Ok("1"));
        assert_exceeds(&blocks(open, MAX_NESTING + 1, "1"), NESTING);
        assert_exceeds(&blocks(open, 50, &parentheses(51)), NESTING);
        assert_exceeds(&open.repeat(10_000), NESTING);
    }
    assert_eq!(run(parentheses(MAX_NESTING)).as_deref(), Ok("1"));
    assert_exceeds(&parentheses(MAX_NESTING + 1), NESTING);
    assert_exceeds(&"{{ block `a` . }}".repeat(10_000), NESTING);
    assert_exceeds("{{ $l := 1 }}{{ range 1000 }}{{ $l = list $l }}{{ end }}", NESTING);
}

#[test]
fn recursion() {
    let call = "{{ template `a` $ }}";
    for body in [call.to_owned(), blocks("{{ range 1 }}", 99, call), parentheses(99) + call] {
        assert_exceeds(&format!("{{{{ define `a` }}}}{body}{{{{ end }}}}{call}"), NESTING);
    }
    let chain = (0..200).map(|n| {
        let body = blocks("{{ with $ }}", 98, &format!("{{{{ template `{}` $ }}}}", n + 1));
        format!("{{{{ define `{n}` }}}}{body}{{{{ end }}}}")
    });
    assert_exceeds(&(chain.collect::<String>() + "{{ template `0` . }}"), NESTING);
}

#[test]
fn length_is_not_nesting() {
    let arms = format!("{{{{ if 0 }}}}{}{{{{ else }}}}1{{{{ end }}}}", "{{ else if 0 }}".repeat(10_000));
    assert_eq!(run(arms).as_deref(), Ok("1"));
    assert_eq!(run(format!("{{{{ 1{} }}}}", " | print".repeat(10_000))).as_deref(), Ok("1"));
    assert_eq!(run(format!("{{{{ {} }}}}", ".a".repeat(10_000))).as_deref(), Ok(""));
}

#[test]
fn steps() {
    assert_eq!(run("{{ range 999000 }}{{ end }}".into()).as_deref(), Ok(""));
    for source in [
        "{{ range 9223372036854775807 }}{{ end }}",
        "{{ range 1000 }}{{ range 1000 }}{{ end }}{{ end }}",
        "{{ range 1000 }}{{ $x := print $.text }}{{ end }}",
        "{{ range 10 }}{{ $x := js $.text }}{{ end }}",
        "{{ range 1000 }}{{ $x := eq $.text $.text }}{{ end }}",
        "{{ range 1000 }}{{ $x := slice $.list 1 }}{{ end }}",
        "{{ $l := list .list }}{{ range 1000 }}{{ $x := index $l 0 }}{{ end }}",
        "{{ range 1000 }}{{ $x := default $.text 1 }}{{ end }}",
        "{{ range 10000 }}{{ $x := printf `%.1000g` 0.1 }}{{ end }}",
    ] {
        assert_exceeds(source, STEPS);
    }
}

#[test]
fn size() {
    assert_eq!(run("{{ .text }}{{ .text }}".into()).map(|text| text.len()), Ok(MAX_OUTPUT));
    for source in [
        "{{ .text }}{{ .text }}x",
        "{{ range 200000 }}0123456789{{ end }}",
        "{{ $s := `x` }}{{ range 99 }}{{ $s = print $s $s }}{{ end }}",
        "{{ $l := list 1 }}{{ range 99 }}{{ $l = concat $l $l }}{{ end }}",
        "{{ $l := list .list }}{{ range 99 }}{{ $l = list $l $l }}{{ end }}",
        "{{ $x := printf `%99999999999999999999999d` 1 }}",
        "{{ $x := printf `%*d` -9223372036854775808 1 }}",
        "{{ $x := printf `%.9999999f` 1.5 }}",
        "{{ $x := printf `%1000000d` .list }}",
        "{{ $x := printf `% x` .text }}",
        "{{ $x := html (printf `%300000s` `` | urlquery | printf `%q%[1]q%[1]q%[1]q`) }}",
    ] {
        assert_exceeds(source, SIZE);
    }
}

#[test]
fn a_typed_result_is_bounded_but_the_data_is_not() {
    let data = json!({"a": ["x".repeat(MAX_OUTPUT + 1)], "kind": "K"});
    assert!(parse("{{ .a }}").evaluate(&data, &Notes).unwrap_err().message.contains(SIZE));
    assert_eq!(render("{{ len (index .a 0) }} {{ index (phase .) 0 }}", &data).unwrap(), "1048577 K");
}

#[test]
fn exponential_invocations_are_cut_off() {
    let define = |n| {
        let call = format!("{{{{ template `{}` . }}}}", n + 1);
        format!("{{{{ define `{n}` }}}}{call}{call}{{{{ end }}}}")
    };
    let source = (0..60).map(define).collect::<String>() + "{{ define `60` }}{{ end }}{{ template `0` .a }}";
    let template = parse(&source);
    assert!(template.render(&json!({}), &Notes).unwrap_err().message.contains(STEPS));
    assert!(template.reads().iter().any(|read| read.path.is_empty()));
}
