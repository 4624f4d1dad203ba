//! What the functions on Kubernetes objects share.
//!
//! A reader takes its value from the paths that its function declares with `reads`, so the two cannot disagree.

use std::collections::HashSet;

use orkestra_template::to_text;
use serde_json::Value;

use super::strings::joined;
use crate::Error;
use crate::arguments::{Arguments, items, quoted, scalar_text};
use crate::function::Paths;
use crate::number::Number;
use crate::readiness::{self, is_true};

pub(super) const CONDITIONS: Paths = &[&["status", "conditions"]];

/// These paths, then those that [`exists`] reads.
macro_rules! and_existence {
    ($($path:expr),*) => {
        &[$($path,)* &["_placeholder"], &["found"], &["kind"], &["metadata", "name"]]
    };
}
pub(super) use and_existence;

/// False for null, for the placeholder of a missing child and for a `cross` read that found nothing.
pub(super) fn exists(object: &Value) -> bool {
    let found = &object["found"];
    let has_identity = found == true || is_set(&object["kind"]) || is_set(&object["metadata"]["name"]);
    has_identity && found != false && object["_placeholder"] != true
}

/// A scalar as text; `""` for anything else.
pub(super) fn text_of(value: &Value) -> Value {
    scalar_text(value).unwrap_or_default().into()
}

/// The values that are set, joined by commas.
pub(super) fn list_text<'a>(values: impl Iterator<Item = &'a Value>) -> Result<Value, Error> {
    joined(values.filter_map(scalar_text).filter(|text| !text.is_empty()), ", ")
}

/// As [`list_text`], without the values that repeat.
pub(super) fn distinct_text<'a>(values: impl Iterator<Item = &'a Value>) -> Result<Value, Error> {
    let mut seen = HashSet::new();
    list_text(values.filter(|value| seen.insert(*value)))
}

/// The number of elements of the declared list.
pub(super) fn length(a: &Arguments) -> Result<Value, Error> {
    Ok(items(a.field(0)?).len().into())
}

/// Reads the first declared path as text.
pub(super) fn text(a: &Arguments) -> Result<Value, Error> {
    Ok(text_of(a.field(0)?))
}

/// Reads the first declared path as an integer.
pub(super) fn integer(a: &Arguments) -> Result<Value, Error> {
    Ok(count(a, 0, 0)?.into())
}

/// The integer at the `nth` declared path, or `unset`.
pub(super) fn count(a: &Arguments, nth: usize, unset: i64) -> Result<i64, Error> {
    let value = a.field(nth)?;
    if value.is_null() { Ok(unset) } else { integer_of(value) }
}

pub(super) fn integer_of(value: &Value) -> Result<i64, Error> {
    let integer = Number::of(value).and_then(Number::whole).and_then(|whole| whole.try_into().ok());
    integer.ok_or_else(|| {
        Error::other(format!("the object holds {} where an integer belongs", quoted(&to_text(value))))
    })
}

/// Whether the condition of this type is `True`.
pub(super) fn has_true_condition(a: &Arguments, kind: &str) -> Result<bool, Error> {
    Ok(readiness::condition(a.map(0)?, kind).is_some_and(is_true))
}

/// A key of the condition whose type is the second argument.
pub(super) fn condition_text(a: &Arguments, key: &str) -> Result<Value, Error> {
    Ok(readiness::condition(a.map(0)?, &a.text(1)?).map_or_else(|| "".into(), |found| text_of(&found[key])))
}

/// Whether a value is present and not empty. Unlike for `notEmpty`, 0 and false count as present.
pub(super) fn is_set(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(map) => !map.is_empty(),
        Value::Bool(_) | Value::Number(_) => true,
    }
}

/// A key of each element of the declared list.
pub(super) fn each(a: &Arguments, key: &str) -> Result<Value, Error> {
    list_text(items(a.field(0)?).iter().map(|item| &item[key]))
}
