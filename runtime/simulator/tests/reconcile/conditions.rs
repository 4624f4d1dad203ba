//! Every operator and shorthand, as `when` and as a validation rule.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use orkestra_core::reconcile::Ending;
use serde_json::{Value, json};

use crate::world::Widgets;
use crate::{failure, operator, yaml};

fn spec() -> Value {
    yaml(
        r#"{name: web-1, n: 3, ratio: 1.5, zero: 0, flag: false, empty: "", none: null, size: 10Gi,
            big: 9007199254740993, list: [a, b], nothing: [], map: {k: v}, with-hyphen: x, range: [1, 5],
            awkward: ["x,web-1", " 3"], names: [web-1, "a,b"], comma: "a,b",
            ports: [{name: http, port: 80}, {name: tls, port: 443}]}"#,
    )
}

/// An entry whose child `c` exists under these conditions.
fn guarded(conditions: &str) -> String {
    format!("operatorBox: {{reconcile: {{onReconcile: {{configMaps: [{{name: c, {conditions}}}]}}}}}}")
}

#[track_caller]
fn holds(conditions: &str) -> bool {
    let operator = operator(&guarded(conditions));
    let mut world = Widgets::new(&operator, spec());
    assert_eq!(world.reconcile().ending, Ending::Success { unready: None }, "{conditions}");
    !world.get("ConfigMap", "c").is_null()
}

#[track_caller]
fn is_valid(rule: &str) -> bool {
    let operator = operator(&format!("admission: {{validation: {{rules: [{{{rule}}}]}}}}"));
    let report = Widgets::new(&operator, spec()).reconcile();
    matches!(report.ending, Ending::Success { .. }) || {
        assert!(failure(report).starts_with("validation failed"), "{rule}");
        false
    }
}

#[test]
fn an_operator_and_its_shorthands_agree() {
    // The operator, its shorthands, a field, an operand for which it holds, and one for which it does not.
    for (name, shorthands, field, yes, no) in [
        ("equals", "equals", "n", "3", "3.0"),
        ("equals", "equals value", "name", "web-1", "Web-1"),
        ("equals", "equals", "absent", "", "x"),
        ("notEquals", "notEquals", "name", "", "web-1"),
        ("prefix", "prefix", "name", "web", "-1"),
        ("notPrefix", "notPrefix", "name", "-1", "web"),
        ("suffix", "suffix", "name", "-1", "web"),
        ("notSuffix", "notSuffix", "name", "web", "-1"),
        ("contains", "contains", "list", "a b", "c"),
        ("notContains", "notContains", "name", "db", "b-"),
        ("regex", "regex", "name", "b-[0-9]$", "^b"),
        ("gt", "greaterThan", "n", "2.5", "3"),
        ("gt", "greaterThan", "big", "9007199254740992", "9007199254740993"),
        ("lt", "lessThan", "ratio", "2", "1.5"),
        ("gte", "greaterThanOrEqual min", "n", "3", "4"),
        ("lte", "lessThanOrEqual max", "n", "3", "-1"),
        ("between", "between", "n", "3, 3", "4,9"),
        ("notBetween", "notBetween", "n", "4,9", "1,3"),
        ("in", "in", "name", "db, web-1", "web"),
        ("in", "in", "absent", "New,", "New"),
        ("notIn", "notIn", "name", "web", "db,web-1"),
        ("typeOf", "", "list", "slice", "map"),
        ("typeOf", "", "absent", "null", "string"),
    ] {
        let keys =
            shorthands.split_whitespace().map(str::to_owned).chain([format!("operator: {name}, value")]);
        for key in keys {
            for (operand, expected) in [(yes, true), (no, false)] {
                let test = format!("field: spec.{field}, {key}: '{operand}'");
                assert_eq!(holds(&format!("when: [{{{test}}}]")), expected, "{test}");
                assert_eq!(holds(&format!("when: [{{{test}, negate: true}}]")), !expected, "not {test}");
            }
        }
    }
}

#[test]
fn each_value_has_one_type() {
    let types = [
        ("typeMap", "map"),
        ("typeList", "nothing"),
        ("typeString", "empty"),
        ("typeNumber", "ratio"),
        ("typeBool", "flag"),
        ("typeNull", "none"),
    ];
    for (test, fitting) in types {
        for (_, field) in types {
            let when = format!("when: [{{field: spec.{field}, operator: {test}}}]");
            assert_eq!(holds(&when), field == fitting, "{when}");
        }
    }
}

#[test]
fn a_value_exists_unless_it_is_missing_null_or_empty_text() {
    let present = ["name", "zero", "flag", "nothing", "map.k", "with-hyphen"].map(|field| (field, true));
    let absent = ["empty", "none", "absent", "absent.deeper", "name.deeper"].map(|field| (field, false));
    for (field, exists) in present.into_iter().chain(absent) {
        for (tests, expected) in [
            (["", "exists: true", "notExists: false", "operator: exists"], exists),
            (["equals: ''", "exists: false", "notExists: true", "operator: notExists"], !exists),
        ] {
            for test in tests {
                assert_eq!(
                    holds(&format!("when: [{{field: spec.{field}, {test}}}]")),
                    expected,
                    "{field} {test}"
                );
            }
        }
    }
}

#[test]
fn fields_and_operands_take_every_spelling() {
    for (condition, expected) in [
        ("field: .spec.n, equals: 3", true),
        ("field: spec.flag, equals: false", true),
        ("field: spec.map, equals: 'map[k:v]'", true),
        ("field: '{{ .spec.name }}!', equals: web-1!", true),
        ("field: '{{ .spec.list }}', operator: typeList", true),
        ("field: '$.spec.ports[1].port', equals: 443", true),
        ("field: '$.spec.ports[-1].name', equals: tls", true),
        ("field: '$.spec.ports[9]'", false),
        ("field: '$.spec.ports[?@.port > 100].name', equals: tls", true),
        ("field: '$.spec.ports[?@.port > 1000]'", false),
        ("field: '$.spec.ports[?@.port > $.spec.n].port', equals: '[80 443]'", true),
        ("field: '$..port', contains: 443", true),
        ("field: \"$.metadata.labels['example.test/tier']\", equals: gold", true),
        ("field: '$.metadata.labels[\"example.test/tier\"]', equals: gold", true),
        ("field: spec.n, min: 1, max: 2", false),
        ("field: spec.n, min: 1, max: 3, exists: true, operator: notEquals, value: 2", true),
        ("field: spec.size, greaterThan: 9", true),
        ("field: spec.absent, lessThan: 1", true),
        ("field: spec.name, between: '-1,1'", false),
        ("field: spec.name, notBetween: '1,2'", false),
        ("field: spec.n, greaterThan: '{{ .spec.ratio }}'", true),
        ("field: spec.n, between: '{{ .spec.range }}'", true),
        ("field: spec.name, in: '{{ .spec.names }}'", true),
        ("field: spec.comma, in: '{{ .spec.names }}'", true),
        ("field: spec.name, in: '{{ .spec.awkward }}'", false),
        ("field: spec.n, in: '{{ .spec.awkward }}'", false),
        ("field: spec.empty, in: '{{ .spec.nothing }}'", false),
        ("field: spec.empty, notIn: '{{ .spec.absent }}'", true),
    ] {
        assert_eq!(holds(&format!("when: [{{{condition}}}]")), expected, "{condition}");
    }
}

#[test]
fn when_needs_all_and_or_needs_one() {
    for (lists, expected) in [
        ("when: [], or: []", true),
        ("when: [Y, Y]", true),
        ("when: [Y, N]", false),
        ("or: [N, Y]", true),
        ("anyOf: [N, N]", false),
        ("when: [Y], or: [N]", false),
        ("when: [N], or: [Y]", false),
        ("when: [Y], or: [N, Y]", true),
    ] {
        let written = lists.replace('Y', "{field: spec.n}").replace('N', "{field: spec.absent}");
        assert_eq!(holds(&written), expected, "{lists}");
    }
}

#[test]
fn validation_is_stricter_about_missing_values_and_numbers() {
    for (condition, as_condition, as_rule) in [
        ("field: spec.absent, max: 5", true, false),
        ("field: spec.absent, notPrefix: a", true, false),
        ("field: spec.absent, notIn: 'a,b'", true, false),
        ("field: spec.absent, regex: '.*'", true, false),
        ("field: spec.absent, notEquals: a", true, true),
        ("field: spec.absent, operator: notExists", true, true),
        ("field: spec.absent", false, false),
        ("field: spec.size, min: 5", true, false),
        ("field: spec.size, between: '1,20'", true, false),
        ("field: spec.name, max: 5", true, false),
        ("field: spec.ratio, min: 1, max: 2", true, true),
    ] {
        let answers = (holds(&format!("when: [{{{condition}}}]")), is_valid(condition));
        assert_eq!(answers, (as_condition, as_rule), "{condition}");
    }
}

#[test]
fn units_are_compared_by_their_size() {
    for (value, test, as_condition, as_rule) in [
        ("500Mi", "lessThan: 1Gi", true, true),
        ("1Ti", "max: 10Gi", false, false),
        ("1024Mi", "min: 1Gi, max: 1Gi", true, true),
        ("1G", "min: 1Gi", false, false),
        ("30m", "lessThan: 2h", true, true),
        ("1h30m", "greaterThan: 89m", true, true),
        ("90s", "between: '1m,2h'", true, true),
        ("2Ti", "notBetween: '1Gi,5Gi'", true, true),
        ("500Mi", "max: '{{ .spec.size }}'", true, true),
        // Only a rule takes a bare number for a quantity.
        ("2", "max: 500m", true, false),
        ("1000000", "max: 1Gi", false, true),
        ("750m", "between: '500m,2'", false, true),
        ("500Mi", "max: 600", true, false),
        ("1Gi", "max: 2h", true, false),
        ("5 pods", "max: 10Gi", true, false),
    ] {
        let condition = format!("field: '{{{{ print \"{value}\" }}}}', {test}");
        let answers = (holds(&format!("when: [{{{condition}}}]")), is_valid(&condition));
        assert_eq!(answers, (as_condition, as_rule), "{condition}");
    }
}

#[test]
fn unique_fails_only_for_a_value_that_another_cr_had_first() {
    for (field, crowded, expected) in [("name", false, true), ("name", true, false), ("absent", true, true)] {
        let operator = operator(&guarded(&format!("when: [{{field: spec.{field}, operator: unique}}]")));
        let mut world = Widgets::new(&operator, json!({}));
        world.put("other", if crowded { spec() } else { json!({"name": "another"}) });
        world.put("w", spec());
        world.reconcile();
        assert_eq!(!world.get("ConfigMap", "c").is_null(), expected, "{field} {crowded}");
    }
}

#[test]
fn an_error_fails_the_reconcile_and_deletes_nothing() {
    for (conditions, good, bad, cause) in [
        ("when: [{field: '{{ index .spec.x 0 }}'}]", json!([1]), json!([]), "range"),
        ("or: [{field: '{{ index .spec.x 0 }}', negate: true}]", json!([""]), json!([]), "range"),
        (
            "when: [{field: metadata.name, regex: '{{ .spec.x }}'}]",
            json!("w"),
            json!("("),
            "regular expression",
        ),
        ("when: [{field: metadata.generation, min: '{{ .spec.x }}'}]", json!(1), json!(null), "not a number"),
        ("when: [{field: metadata.generation, between: '{{ .spec.x }}'}]", json!("0,1"), json!("1"), "range"),
        ("forEach: {field: spec.x}", json!([1]), json!("a"), "a list or a map"),
    ] {
        let operator = operator(&guarded(conditions));
        let mut world = Widgets::new(&operator, json!({"x": good}));
        world.reconcile();
        world.put("w", json!({"x": bad}));
        let error = failure(world.reconcile());
        assert!(error.contains("k.yaml:4:") && error.contains(cause), "{conditions}: {error}");
        assert!(!world.get("ConfigMap", "c").is_null(), "{conditions}");
    }
}

#[test]
fn a_time_condition_asks_for_a_reconcile_at_its_edge() {
    // The 7th is a Monday.
    let local = |text: &str| -> Timestamp {
        let time: jiff::civil::DateTime = format!("2030-01-{text}").parse().unwrap();
        time.to_zoned(TimeZone::system()).unwrap().timestamp()
    };
    for (condition, now, expected, edge) in [
        ("time: {after: '09:00', before: '17:00'}", "07T08:59", false, "07T09:00"),
        ("time: {after: '09:00', before: '17:00'}", "07T17:00", true, "07T17:01"),
        ("time: {after: '9:00'}", "07T23:59", true, "08T00:00"),
        ("time: {before: '06:00'}", "07T07:00", false, "08T00:00"),
        ("time: {after: '22:00', before: '06:00'}", "07T02:00", true, "07T06:01"),
        ("time: {after: '09:00'}, negate: true", "07T08:00", true, "07T09:00"),
        ("dayOfWeek: {weekday: true}", "07T12:00", true, "08T00:00"),
        ("dayOfWeek: {weekend: true}", "07T12:00", false, "08T00:00"),
        ("dayOfWeek: {weekday: false}", "06T12:00", true, "07T00:00"),
        ("dayOfWeek: {in: [MONDAY, friday]}", "07T12:00", true, "08T00:00"),
        ("dayOfWeek: {notIn: [Monday]}", "07T12:00", false, "08T00:00"),
        ("dayOfWeek: {weekday: true}, time: {after: '13:00'}", "07T12:00", false, "07T13:00"),
        ("cron: '0 2 * * *', duration: 1h", "07T02:30", true, "07T03:00"),
        ("cron: '0 2 * * *', duration: 1h", "07T03:00", false, "08T02:00"),
    ] {
        let operator = operator(&guarded(&format!("when: [{{{condition}}}]")));
        let mut world = Widgets::new(&operator, json!({}));
        world.sandbox.set_now(local(now));
        let wake_at = world.reconcile().wake_at.map(Timestamp::as_second);
        let seen = (!world.get("ConfigMap", "c").is_null(), wake_at);
        assert_eq!(seen, (expected, Some(local(edge).as_second())), "{condition} at {now}");
    }
}
