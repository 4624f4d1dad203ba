//! How a JSON value behaves in a template: whether it is true, and how it prints.

use std::borrow::Cow;
use std::fmt::Write;

use serde_json::{Map, Number, Value};

use crate::float;

/// Whether `if` takes a value as true: anything but null, `false`, zero and what is empty.
pub fn is_truthy(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(flag) => *flag,
        Value::Number(number) => number.as_f64() != Some(0.0),
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(map) => !map.is_empty(),
    }
}

/// What an action prints for a value: Go's `%v`, except that null gives nothing.
pub fn to_text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::Null => Cow::Borrowed(""),
        Value::String(text) => Cow::Borrowed(text),
        other => {
            let mut text = String::new();
            write_text(&mut text, other);
            Cow::Owned(text)
        }
    }
}

fn write_text(out: &mut String, value: &Value) {
    match value {
        Value::Null => out.push_str("<nil>"),
        Value::Bool(flag) => out.push_str(if *flag { "true" } else { "false" }),
        Value::Number(number) => match Numeric::from(number) {
            Numeric::Integer(_) => write!(out, "{number}").unwrap_or_default(),
            Numeric::Float(real) => {
                out.push_str(if real.is_sign_negative() { "-" } else { "" });
                out.push_str(&float::general(real.abs(), None));
            }
        },
        Value::String(text) => out.push_str(text),
        Value::Array(items) => {
            out.push('[');
            for (position, item) in items.iter().enumerate() {
                out.push_str(if position > 0 { " " } else { "" });
                write_text(out, item);
            }
            out.push(']');
        }
        Value::Object(map) => {
            out.push_str("map[");
            for (position, (key, item)) in sorted(map).into_iter().enumerate() {
                out.extend([if position > 0 { " " } else { "" }, key, ":"]);
                write_text(out, item);
            }
            out.push(']');
        }
    }
}

/// A map's entries by key, whether or not `serde_json` was built to keep insertion order.
pub(crate) fn sorted(map: &Map<String, Value>) -> Vec<(&String, &Value)> {
    let mut entries: Vec<_> = map.iter().collect();
    entries.sort_unstable_by_key(|(key, _)| *key);
    entries
}

/// A number as Go sees it: integers and floats do not mix.
#[derive(Clone, Copy)]
pub(crate) enum Numeric {
    Integer(i128),
    Float(f64),
}

impl From<&Number> for Numeric {
    fn from(number: &Number) -> Self {
        match number.as_i128() {
            Some(integer) => Numeric::Integer(integer),
            None => Numeric::Float(number.as_f64().unwrap_or_default()),
        }
    }
}

pub(crate) fn as_integer(value: &Value) -> Option<i128> {
    value.as_number()?.as_i128()
}

/// Names a value's type for an error, without giving the value away.
pub(crate) fn describe(value: &Value) -> &'static str {
    match value {
        Value::Null => "a missing value",
        Value::Bool(_) => "a boolean",
        Value::Number(number) if number.is_f64() => "a float",
        Value::Number(_) => "an integer",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "a map",
    }
}
