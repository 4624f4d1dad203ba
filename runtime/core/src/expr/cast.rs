//! The `type` of a status field, a normalization or a mutation.

use std::borrow::Cow;

use orkestra_functions::type_name;
use orkestra_katalog::model::ValueType;
use orkestra_template::to_text;
use serde_json::{Number, Value};

/// Converts a value. Null stays null, and `""` becomes null for a number or a boolean.
pub fn cast(value: Value, to: ValueType) -> Result<Value, String> {
    let text = match &value {
        Value::Null => return Ok(value),
        Value::Number(number) => plain_digits(number),
        value => as_text(value).into_owned(),
    };
    let (converted, wanted) = match to {
        ValueType::String => return Ok(text.into()),
        ValueType::Auto => return Ok(if value.is_string() { guess(text) } else { value }),
        _ if text.is_empty() => return Ok(Value::Null),
        ValueType::Int => (text.parse::<i64>().ok().map(Value::from), "an integer"),
        ValueType::Float => (number(&text), "a number"),
        ValueType::Bool => (boolean(&text).map(Value::from), "true or false"),
    };
    converted.ok_or_else(|| match value {
        Value::Array(_) | Value::Object(_) => format!("a {} is not {wanted}", type_name(&value)),
        _ => format!("{:?} is not {wanted}", crate::json::shorten(&text, 80)),
    })
}

/// A value where only text can be stored: a list or a map becomes compact JSON.
pub fn as_text(value: &Value) -> Cow<'_, str> {
    if !value.is_array() && !value.is_object() {
        return to_text(value);
    }
    let mut sorted = value.clone();
    sorted.sort_all_objects();
    sorted.to_string().into()
}

/// Go's spellings of a boolean.
pub fn boolean(text: &str) -> Option<bool> {
    match text {
        "true" | "True" | "TRUE" | "t" | "T" | "1" => Some(true),
        "false" | "False" | "FALSE" | "f" | "F" | "0" => Some(false),
        _ => None,
    }
}

fn plain_digits(number: &Number) -> String {
    number.as_f64().filter(|_| number.is_f64()).map_or_else(|| number.to_string(), |float| float.to_string())
}

fn number(text: &str) -> Option<Value> {
    let float = || text.parse().ok().and_then(Number::from_f64).map(Value::Number);
    text.parse::<i64>().ok().map(Value::from).or_else(float)
}

/// Converts text to a number or a boolean only if that prints as the same text, so `0123` and `1.10` stay
/// text.
fn guess(text: String) -> Value {
    let typed = number(&text).or_else(|| text.parse::<bool>().ok().map(Value::from));
    typed
        .filter(|typed| serde_json::to_string(typed).is_ok_and(|printed| printed == text))
        .unwrap_or_else(|| text.into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn values_keep_their_digits() {
        for (value, to, result) in [
            (json!(9_007_199_254_740_993_u64), ValueType::String, Some(json!("9007199254740993"))),
            (json!(12_345_678.5), ValueType::String, Some(json!("12345678.5"))),
            (json!("9007199254740993"), ValueType::Int, Some(json!(9_007_199_254_740_993_u64))),
            (json!(3.0), ValueType::Int, Some(json!(3))),
            (json!(3.5), ValueType::Int, None),
            (json!(""), ValueType::Int, Some(Value::Null)),
            (json!("NaN"), ValueType::Float, None),
            (json!("True"), ValueType::Bool, Some(json!(true))),
            (json!("12"), ValueType::Auto, Some(json!(12))),
            (json!("0123"), ValueType::Auto, Some(json!("0123"))),
            (json!("1.10"), ValueType::Auto, Some(json!("1.10"))),
            (json!("{}"), ValueType::Auto, Some(json!("{}"))),
            (json!([{"a": "b"}]), ValueType::String, Some(json!(r#"[{"a":"b"}]"#))),
            (json!([1]), ValueType::Auto, Some(json!([1]))),
        ] {
            assert_eq!(cast(value.clone(), to).ok(), result, "{value} as {to:?}");
        }
    }
}
