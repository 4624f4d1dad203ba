//! Functions that tell a value's type, or convert it.

use orkestra_template::to_text;
use serde_json::Value;

use crate::arguments::Arguments;
use crate::function::function;
use crate::limits::{check_size, check_values};
use crate::number::Number;
use crate::{Error, Function, ResultType};

pub(super) fn functions() -> Vec<Function> {
    vec![
        function(
            "toInt v",
            ResultType::Integer,
            "`v` as an integer. A fraction is dropped, text is parsed, and true is 1.",
            (r#"{{ toInt "42.9" }}"#, "42"),
            |a| numeric(a)?.truncated(),
        ),
        function(
            "toFloat v",
            ResultType::Number,
            "`v` as a floating-point number.",
            (r#"{{ toFloat "0.50" }}"#, "0.5"),
            |a| Ok(numeric(a)?.float().into()),
        ),
        function(
            "toString v",
            ResultType::Text,
            "`v` as a template would print it.",
            ("{{ typeOf (toString .spec.replicas) }}", "string"),
            |a| {
                check_values([a.value(0)])?;
                Ok(to_text(a.value(0)).into())
            },
        ),
        function(
            "toBool v",
            ResultType::Boolean,
            "True for `true`, `1`, `yes` and `on`; false for `false`, `0`, `no`, `off` and `\"\"`; ignoring \
             case.",
            (r#"{{ toBool "yes" }}"#, "true"),
            |a| Ok(a.boolean(0)?.into()),
        ),
        function(
            "toList s",
            ResultType::List,
            "The parts of `s` between commas, trimmed; empty for `\"\"`. A list stays as it is.",
            (r#"{{ toList "a, b,c" }}"#, "[a b c]"),
            to_list,
        ),
        function(
            "typeOf v",
            ResultType::Text,
            "One of `map`, `slice`, `string`, `number`, `bool` and `null`.",
            ("{{ typeOf .spec.regions }}", "slice"),
            |a| Ok(type_name(a.value(0)).into()),
        ),
        function(
            "typeMap v",
            ResultType::Boolean,
            "Whether `v` is a map.",
            ("{{ typeMap .spec.env }}", "true"),
            |a| Ok(a.value(0).is_object().into()),
        ),
        function(
            "typeList v",
            ResultType::Boolean,
            "Whether `v` is a list.",
            ("{{ typeList .spec.regions }}", "true"),
            |a| Ok(a.value(0).is_array().into()),
        ),
        function(
            "typeString v",
            ResultType::Boolean,
            "Whether `v` is a string.",
            ("{{ typeString .spec.replicas }}", "false"),
            |a| Ok(a.value(0).is_string().into()),
        ),
        function(
            "typeNumber v",
            ResultType::Boolean,
            "Whether `v` is a number.",
            ("{{ typeNumber .spec.replicas }}", "true"),
            |a| Ok(a.value(0).is_number().into()),
        ),
        function(
            "typeBool v",
            ResultType::Boolean,
            "Whether `v` is a boolean.",
            ("{{ typeBool .spec.debug }}", "true"),
            |a| Ok(a.value(0).is_boolean().into()),
        ),
        function(
            "typeNull v",
            ResultType::Boolean,
            "Whether `v` is null or missing.",
            ("{{ typeNull .spec.tier }}", "true"),
            |a| Ok(a.value(0).is_null().into()),
        ),
        function(
            "len v",
            ResultType::Integer,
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
        )
        .skips_elements(),
    ]
}

pub(super) fn numeric(a: &Arguments) -> Result<Number, Error> {
    a.value(0).as_bool().map_or_else(|| a.number(0), |flag| Ok(Number::Integer(flag.into())))
}

fn to_list(a: &Arguments) -> Result<Value, Error> {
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

/// The format's name for the type of a value.
pub fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "bool",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "slice",
        Value::Object(_) => "map",
    }
}
