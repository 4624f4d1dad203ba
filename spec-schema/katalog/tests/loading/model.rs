//! What a loaded Katalog holds.

use std::path::Path;
use std::time::Duration;

use orkestra_katalog::model::{Day, Dependency, EventType, Outcome, RuleAction, Timeout, ValueType};
use orkestra_katalog::{
    Code, LoadOptions, Sources, katalog_schema, load_str, parse_documents, parse_duration,
};
use serde_json::json;

use crate::{FULL, clean, first_entry, load_text, with_entry};

#[test]
fn every_block_reaches_the_model() {
    let loaded = clean(load_str("ops/k.yaml", FULL, &LoadOptions::default()));
    let (katalog, entry) = (&loaded.katalogs[0], first_entry(&loaded));
    assert_eq!((katalog.name.as_str(), katalog.incomplete), ("shop", false));
    assert_eq!(katalog.metadata.version, Some("1.10".into()));
    assert_eq!(katalog.input_values["registry"], "example.test");
    assert_eq!(katalog.profiles.resources[0].body.to_json(), json!({"requests": {"cpu": "10m"}}));
    assert_eq!(entry.crd_file.as_ref().unwrap().value, Path::new("ops/crds/shop.yaml"));
    assert_eq!(entry.setup.apply[0].value, Path::new("ops/ns.yaml"));
    assert_eq!(
        (entry.depends_on["till"], entry.depends_on["stock"]),
        (Dependency::Healthy, Dependency::Started)
    );

    let rule = &entry.admission.validation.rules[0];
    assert_eq!((&rule.condition.min, rule.action, rule.when.len()), (&Some("1".into()), RuleAction::Warn, 1));
    let rule = &entry.admission.mutation.rules[0];
    assert_eq!((rule.default.as_ref().unwrap().to_json(), rule.value_type), (json!(2), Some(ValueType::Int)));

    let operator = &entry.operator_box;
    let days = operator.pre_reconcile.reconcile_gate.or[0].day_of_week.as_ref().unwrap();
    assert_eq!(days.r#in, [Day::Monday, Day::Friday]);
    assert_eq!(operator.pre_reconcile.sentinels[0].name(), "generationChanged");
    assert_eq!(operator.runtime.finalizers, ["example.test/shop".into()]);
    assert_eq!(operator.reconcile.queue.retry_backoff.as_ref().unwrap().initial.unwrap().as_secs(), 2);
    assert_eq!(operator.reconcile.on_delete.timeout, Some(Timeout::Never));
    assert_eq!(operator.reconcile.on_delete.groups[0].block.children.len(), 1);
    let event = &operator.emit.events["Failed"];
    assert_eq!((event.r#type, &event.on[..]), (EventType::Warning, &[Outcome::Failure][..]));
}

#[test]
fn children_come_in_kind_order_with_control_keys_apart() {
    let loaded = clean(load_text(FULL));
    let children = &first_entry(&loaded).operator_box.reconcile.on_reconcile.children;
    let forms: Vec<_> = children.iter().map(|child| child.form.key()).collect();
    assert_eq!(forms, ["secrets", "custom", "deployments"]);
    let spec = json!({"mode": 493, "big": 9007199254740993u64, "answer": "yes", "none": null, "anyOf": [1]});
    assert_eq!(
        children[1].body.to_json(),
        json!({"apiVersion": "example.test/v1", "kind": "Till", "metadata": {"name": "till"}, "spec": spec})
    );
    let web = &children[2];
    assert_eq!(web.body.to_json(), json!({"image": "{{ .spec.image }}", "env": "{{ .spec.env }}"}));
    assert_eq!((&web.after[..], &web.prune), (&["till".into()][..], &Some("false".into())));
    assert_eq!(loaded.sources.location(web.span).to_string(), "k.yaml:58:17");
}

#[test]
fn the_header_is_optional_and_the_file_gives_the_name() {
    let loaded = clean(load_text("spec:\n  crds:\n    app:\n"));
    assert_eq!(loaded.katalogs[0].name, "k");
    assert!(first_entry(&loaded).is_enabled());
}

#[test]
fn scalars_are_typed_strictly() {
    let cases = [
        ("on", json!("on")),
        ("no", json!("no")),
        ("True", json!(true)),
        ("'true'", json!("true")),
        ("!!str 12", json!("12")),
        ("~", json!(null)),
        ("0755", json!(493)),
        ("089", json!("089")),
        ("0x1F", json!(31)),
        ("1_000", json!(1000)),
        ("-12", json!(-12)),
        ("1.10", json!(1.1)),
        ("1e3", json!(1000.0)),
        ("1e999", json!("1e999")),
        ("1.2.3", json!("1.2.3")),
        (".inf", json!(".inf")),
        ("18446744073709551615", json!(u64::MAX)),
        ("18446744073709551616", json!("18446744073709551616")),
        ("2001-01-01", json!("2001-01-01")),
    ];
    for (written, value) in cases {
        let documents = parse_documents("d.yaml", &format!("a: {written}"), &mut Sources::default()).unwrap();
        assert_eq!(documents[0].to_json(), json!({"a": value}), "{written}");
    }
}

#[test]
fn data_files_may_be_json_or_several_documents() {
    let read = |text| parse_documents("d", text, &mut Sources::default());
    assert_eq!(
        read("{\n\t\"a\": {\"b\":[1,\"\\u00e9\"]}\n}").unwrap()[0].to_json(),
        json!({"a": {"b": [1, "é"]}})
    );
    assert_eq!(read("---\na: 1\n---\n# nothing\n---\nb: 2\n").unwrap().len(), 2);
    assert_eq!(read("a: {{ .x }}").unwrap_err()[0].code, Code::UnquotedTemplate);
}

#[test]
fn durations() {
    let day = 86_400_000;
    let good =
        [("0", 0), ("500ms", 500), ("1h30m", 5_400_000), ("1.5s", 1500), ("2w", 14 * day), ("1mo", 30 * day)];
    for (text, milliseconds) in good {
        assert_eq!(parse_duration(text), Ok(Duration::from_millis(milliseconds)), "{text}");
    }
    let bad = [
        ("", "empty"),
        ("30", "needs a unit"),
        ("-1s", "negative"),
        ("1 s", "units are"),
        ("s", "a number"),
        ("300y", "292"),
    ];
    for (text, why) in bad {
        assert!(parse_duration(text).unwrap_err().contains(why), "{text}");
    }
}

#[test]
fn a_part_of_a_scalar_is_found_however_it_is_written() {
    let cases = [
        "description: see HERE now",
        "description: \"a \\\"q\\\"\\n\\u00e9 é HERE\"",
        "description: 'it''s HERE'",
        "description: \"one\n  two \\\n  HERE\"",
        "description: |\n  \"quoted\" first\n  then HERE\n",
        "description: >- # remark\n  one\n\n  two HERE\n",
        "description: &anchor !!str \"HERE\"",
    ];
    for case in cases {
        for text in [with_entry(case), with_entry(case).replace('\n', "\r\n")] {
            let loaded = clean(load_text(&text));
            let scalar = first_entry(&loaded).description.as_ref().unwrap();
            let at = scalar.find("HERE").unwrap();
            let span = loaded.sources.narrow(scalar.span, scalar, at..at + 4);
            assert_eq!(&text[span.start as usize..span.end as usize], "HERE", "{case}");
        }
    }
}

#[test]
fn the_schema_describes_keys_and_closes_blocks() {
    let schema = katalog_schema().to_value();
    let event = &schema["$defs"]["Event"];
    assert_eq!(event["additionalProperties"], false);
    assert_eq!(event["required"], json!(["type", "reason", "message"]));
    assert!(event["properties"]["reason"]["description"].is_string());
    assert_eq!(schema["$defs"]["Child.custom"]["additionalProperties"], true);
    assert!(!schema.to_string().contains("$self"));
}
