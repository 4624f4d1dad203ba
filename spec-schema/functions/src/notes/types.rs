//! Notes that tell a value's type, or convert it.

use orkestra_template::to_text;
use serde_json::Value;

use super::arguments::Arguments;
use super::limits::{check_size, check_values};
use super::math::Number;
use super::{Note, Outcome, note};

pub(super) fn notes() -> Vec<Note> {
    vec![
        note(
            "toInt v",
            "`v` as an integer. A fraction is dropped, text is parsed, and true is 1.",
            (r#"{{ toInt "42.9" }}"#, "42"),
            |a| numeric(a)?.truncated(),
        ),
        note("toFloat v", "`v` as a floating-point number.", (r#"{{ toFloat "0.50" }}"#, "0.5"), |a| {
            Ok(numeric(a)?.float().into())
        }),
        note(
            "toString v",
            "`v` as a template would print it.",
            ("{{ typeOf (toString .spec.replicas) }}", "string"),
            |a| {
                check_values([a.value(0)])?;
                Ok(to_text(a.value(0)).into())
            },
        ),
        note(
            "toBool v",
            "True for `true`, `1`, `yes` and `on`; false for `false`, `0`, `no`, `off` and `\"\"`; in any \
             case.",
            (r#"{{ toBool "yes" }}"#, "true"),
            |a| Ok(a.boolean(0)?.into()),
        ),
        note(
            "toList s",
            "The parts of `s` between commas, trimmed; empty for `\"\"`. A list stays as it is.",
            (r#"{{ toList "a, b,c" }}"#, "[a b c]"),
            to_list,
        ),
        note(
            "typeOf v",
            "One of `map`, `slice`, `string`, `number`, `bool` and `null`.",
            ("{{ typeOf .spec.regions }}", "slice"),
            |a| Ok(type_name(a.value(0)).into()),
        ),
        note("typeMap v", "Whether `v` is a map.", ("{{ typeMap .spec.env }}", "true"), |a| {
            Ok(a.value(0).is_object().into())
        }),
        note("typeList v", "Whether `v` is a list.", ("{{ typeList .spec.regions }}", "true"), |a| {
            Ok(a.value(0).is_array().into())
        }),
        note("typeString v", "Whether `v` is a string.", ("{{ typeString .spec.replicas }}", "false"), |a| {
            Ok(a.value(0).is_string().into())
        }),
        note("typeNumber v", "Whether `v` is a number.", ("{{ typeNumber .spec.replicas }}", "true"), |a| {
            Ok(a.value(0).is_number().into())
        }),
        note("typeBool v", "Whether `v` is a boolean.", ("{{ typeBool .spec.debug }}", "true"), |a| {
            Ok(a.value(0).is_boolean().into())
        }),
        note("typeNull v", "Whether `v` is null or missing.", ("{{ typeNull .spec.tier }}", "true"), |a| {
            Ok(a.value(0).is_null().into())
        }),
        note(
            "len v",
            "The bytes of a string, the elements of a list or the keys of a map; 0 for anything else.",
            ("{{ len .spec.regions }}", "2"),
            |a| {
                Ok(Value::from(match a.value(0) {
                    Value::String(text) => text.len(),
                    Value::Array(items) => items.len(),
                    Value::Object(map) => map.len(),
                    _ => 0,
                }))
            },
        ),
    ]
}

fn numeric(a: &Arguments) -> Result<Number, String> {
    a.value(0).as_bool().map_or_else(|| a.number(0), |flag| Ok(Number::Integer(flag.into())))
}

fn to_list(a: &Arguments) -> Outcome {
    if a.value(0).is_array() {
        return Ok(a.value(0).clone());
    }
    let text = a.text(0)?;
    check_size(text.len())?;
    Ok(if text.trim().is_empty() {
        Value::Array(Vec::new())
    } else {
        text.split(',').map(str::trim).collect()
    })
}

fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "bool",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "slice",
        Value::Object(_) => "map",
    }
}
