//! Input past a limit is refused by that limit's name.

use serde_json::{Value, json};

use crate::world::Widgets;
use crate::{errors, failure, katalog, load, only_operator, operator};

fn with_child(child: &str) -> String {
    format!("operatorBox: {{reconcile: {{onReconcile: {{configMaps: [{child}]}}}}}}")
}

fn with_value(template: &str) -> String {
    with_child(&format!("{{name: c, data: {{a: '{template}'}}}}"))
}

/// Notes `n0` to `n<count>`, each of which but the last calls the next as `calls` says.
fn chain(count: usize, calls: &str) -> String {
    let note = |at: usize| {
        format!("  - {{name: n{at}, expression: '{}'}}\n", calls.replace('N', &format!("n{}", at + 1)))
    };
    let notes: String = (0..count).map(note).collect();
    let entry = katalog(&with_value("{{ n0 }}"));
    format!("notes:\n  functions:\n{notes}  - {{name: n{count}, expression: end}}\n{entry}")
}

#[test]
fn a_katalog_past_a_limit_does_not_load() {
    let nested =
        |open: &str, inner: &str, close: &str| format!("{}{inner}{}", open.repeat(101), close.repeat(101));
    let query = format!("{{name: c, when: [{{field: '$[?{}]'}}]}}", nested("(", "@.a", ")"));
    for (text, limit) in [
        (katalog(&format!("description: {}", "a".repeat(8 << 20))), "8 MiB"),
        (katalog(&format!("description: {}", nested("[", "", "]"))), "100"),
        (katalog(&with_value(&nested("{{ if 1 }}", "", "{{ end }}"))), "100"),
        (katalog(&with_value(&format!("{{{{ {} }}}}", nested("(", "1", ")")))), "100"),
        (katalog(&with_child(&query)), "6 brackets"),
        (chain(2000, "{{ N }}"), "20 notes"),
    ] {
        let errors = errors(load(&text));
        assert!(errors.contains("limit") && errors.contains(limit), "{limit}: {errors}");
    }
}

#[test]
fn a_render_past_a_limit_fails_the_reconcile() {
    for (template, limit) in [
        ("{{ range 2000 }}{{ $.spec.text }}{{ end }}", "1 MiB"),
        ("{{ range .spec.count }}{{ end }}", "steps"),
    ] {
        let operator = operator(&with_value(template));
        let mut world = Widgets::new(&operator, json!({"text": "a".repeat(1000), "count": i64::MAX}));
        let error = failure(world.reconcile());
        assert!(error.contains("limit") && error.contains(limit), "{error}");
    }
}

#[test]
fn the_work_of_functions_counts_against_the_steps_of_a_render() {
    let patterns = Value::from_iter((0..20_000).map(|at| format!("^h{at}[a-z]+$")));
    let spec = json!({"patterns": patterns, "text": "ab".repeat(50_000), "yaml": "- a\n".repeat(1000)});
    for (template, is_refused) in [
        (r#"{{ range .spec.patterns }}{{ $x := regexMatch "a" . }}{{ end }}"#, true),
        (r#"{{ range slice .spec.patterns 0 500 }}{{ $x := regexMatch "a" . }}{{ end }}"#, false),
        (r#"{{ range .spec.patterns }}{{ $x := regexMatch . "^h[0-9]+" }}{{ end }}"#, false),
        (r#"{{ regexMatch .spec.text "a([ab]{1000}){3}c" }}"#, true),
        (r#"{{ range 20 }}{{ $x := regexReplace $.spec.text "a" "" }}{{ end }}"#, true),
        (r#"{{ regexReplace .spec.text (repeat "(a?)" 900) "${1}" }}"#, true),
        (
            r#"{{ range .spec.patterns }}{{ $x := len $.spec.patterns }}{{ $y := hasKey $.spec . }}{{ end }}"#,
            false,
        ),
        (r#"{{ range 1000 }}{{ $x := asList $.spec.yaml }}{{ end }}"#, true),
        (r#"{{ range 100 }}{{ $x := nextCron "0 0 30 2 *" }}{{ end }}"#, true),
    ] {
        let operator = operator(&with_value(template));
        let ending = format!("{:?}", Widgets::new(&operator, spec.clone()).reconcile().ending);
        assert_eq!(ending.contains("limit of 1000000 steps"), is_refused, "{template}: {ending}");
        assert!(is_refused || ending.starts_with("Success"), "{template}: {ending}");
    }
}

#[test]
fn the_work_of_a_condition_is_limited_before_it_begins() {
    let items = Value::from_iter((0..3000).map(|at| json!({"name": format!("n{at}")})));
    let spec = json!({"items": items, "name": "n7", "text": "ab".repeat(50_000), "long": "a".repeat(10_000)});
    for (condition, is_refused) in [
        ("field: '$.spec.items[?@.name == $.spec.name]'", false),
        ("field: '$..name'", false),
        (r#"field: '$.spec.items[?match(@.name, "n[0-9]+")]'"#, false),
        ("field: '$.spec.items[?count($.spec.items[*]) > 1]'", true),
        ("field: '$.spec.items[?$.spec.items[?@.name]]'", true),
        ("field: '$.spec.items[?match(@.name, @.name)]'", true),
        (r#"field: '$.spec[?search(@, "a([ab]{1000}){3}c")]'"#, true),
        ("field: spec.text, regex: 'a([ab]{1000}){3}c'", true),
        ("field: spec.name, regex: '{{ .spec.name }}'", false),
        ("field: spec.name, regex: '{{ .spec.long }}'", true),
    ] {
        let operator = operator(&with_child(&format!("{{name: c, when: [{{{condition}}}]}}")));
        let ending = format!("{:?}", Widgets::new(&operator, spec.clone()).reconcile().ending);
        assert_eq!(ending.contains("limit of 1000000 steps"), is_refused, "{condition}: {ending}");
        assert!(is_refused || ending.starts_with("Success"), "{condition}: {ending}");
    }
}

#[test]
fn the_renders_of_one_reconcile_have_a_limit_together_and_status_reports_it() {
    let child = r#"{name: 'c{{ .item }}', forEach: {field: spec.items}, data: {a: '{{ range 100 }}{{ $x := hasPrefix $.spec.text "b" }}{{ end }}'}}"#;
    let status = "emit: {status: {fields: [{path: count, value: '{{ len .spec.items }}'}]}}, reconcile:";
    let operator = operator(&with_child(child).replace("reconcile:", status));
    let mut world =
        Widgets::new(&operator, json!({"items": Value::from_iter(0..60), "text": "a".repeat(600_000)}));
    assert!(failure(world.reconcile()).contains("limit of 50000000 steps"));
    assert_eq!(world.get("Widget", "w")["status"]["count"], "60");
    // Measuring the children renders them once more, which does not count.
    let spec = json!({"items": Value::from_iter(0..40), "text": "a".repeat(600_000)});
    assert!(format!("{:?}", Widgets::new(&operator, spec).reconcile().ending).starts_with("Success"));
}

#[test]
fn children_that_are_too_large_together_are_neither_made_nor_changed() {
    let entry =
        with_child("{name: 'c{{ .item }}', forEach: {field: spec.items}, data: {a: '{{ .spec.text }}'}}");
    let operator = operator(&entry.replace("{reconcile:", "{runtime: {maxChildrenSize: 1}, reconcile:"));
    let spec = |count: usize, size| json!({"items": Value::from_iter(0..count), "text": "a".repeat(size)});
    let mut world = Widgets::new(&operator, spec(10, 100_000));
    assert_eq!(world.reconcile().changes.len(), 10);
    for (count, size) in [(11, 100_000), (10, 110_000)] {
        world.put("w", spec(count, size));
        let report = world.reconcile();
        assert_eq!(report.changes, []);
        assert!(failure(report).contains("limit of 1 MiB per CR, which runtime.maxChildrenSize raises"));
    }
}

#[test]
fn notes_in_loops_do_not_multiply_the_steps_of_a_render() {
    let operator = only_operator(load(&chain(19, "{{ range 100 }}{{ $x := N }}{{ end }}{{ N }}")));
    let mut world = Widgets::new(&operator, json!({}));
    world.reconcile();
    assert_eq!(world.get("ConfigMap", "c")["data"]["a"], "end");
}

#[test]
fn a_cr_with_too_many_children_gets_none_of_that_entry() {
    let entry =
        with_child("{name: 'c{{ .item }}', forEach: {field: spec.items}, when: [{field: spec.items}]}");
    let raised = entry.replace("{reconcile:", "{runtime: {maxChildren: 1001}, reconcile:");
    for (entry, count, made) in
        [(&entry, 1000, 1000), (&entry, 1001, 0), (&entry, 100_000, 0), (&raised, 1001, 1001)]
    {
        let operator = operator(entry);
        let mut world = Widgets::new(&operator, json!({"items": (0..count).collect::<Value>()}));
        let report = world.reconcile();
        assert_eq!(report.changes.len(), made, "{count}");
        if made == 0 {
            assert!(failure(report).contains("limit of 1000 children"));
        }
    }
}

#[test]
fn a_very_long_path_reads_as_missing() {
    let path = ".a".repeat(20_000);
    let child = format!("{{name: 'c{{{{ {path} }}}}', when: [{{field: '${path}', exists: false}}]}}");
    let operator = operator(&with_child(&child));
    let mut world = Widgets::new(&operator, json!({}));
    world.reconcile();
    assert!(!world.get("ConfigMap", "c").is_null());
}
