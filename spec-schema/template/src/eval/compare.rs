//! Go's comparisons. Both sides need the same type, except for a number that a library function returned and
//! the texts `"true"` and `"false"`.

use std::cmp::Ordering;

use serde_json::Value;

use super::value_ref::ValueRef;
use crate::error::BareError;
use crate::value::{Numeric, describe};

/// A missing value equals only another missing value. A boolean equals its text, which is how a label or
/// a status field holds it.
pub(super) fn equal(left: &ValueRef, right: &ValueRef) -> Result<bool, BareError> {
    match (&**left, &**right) {
        (Value::Null, other) | (other, Value::Null) => Ok(other.is_null()),
        (Value::Bool(left), Value::Bool(right)) => Ok(left == right),
        (Value::Bool(flag), Value::String(text)) | (Value::String(text), Value::Bool(flag))
            if let Ok(written) = text.parse::<bool>() =>
        {
            Ok(*flag == written)
        }
        _ => order(left, right).map(Ordering::is_eq),
    }
}

/// A missing value is ordered as the other operand's zero value.
pub(super) fn order(left: &ValueRef, right: &ValueRef) -> Result<Ordering, BareError> {
    let mixes = matches!(left, ValueRef::FunctionNumber(_)) || matches!(right, ValueRef::FunctionNumber(_));
    let ordering = match (&**left, &**right) {
        (Value::Null, Value::Null) => Some(Ordering::Equal),
        (Value::Null, other) => against_zero(other).map(Ordering::reverse),
        (other, Value::Null) => against_zero(other),
        (Value::String(left), Value::String(right)) => Some(left.cmp(right)),
        (Value::Number(left), Value::Number(right)) => match (left.into(), right.into()) {
            (Numeric::Integer(left), Numeric::Integer(right)) => Some(left.cmp(&right)),
            (Numeric::Float(left), Numeric::Float(right)) => left.partial_cmp(&right),
            _ if mixes => left.as_f64().partial_cmp(&right.as_f64()),
            _ => None,
        },
        _ => None,
    };
    ordering.ok_or_else(|| incomparable(left, right))
}

fn against_zero(value: &Value) -> Option<Ordering> {
    match value {
        Value::String(text) => Some(text.len().cmp(&0)),
        _ => value.as_f64()?.partial_cmp(&0.0),
    }
}

fn incomparable(left: &Value, right: &Value) -> BareError {
    let either = |test: fn(&Value) -> bool| test(left) || test(right);
    let help = if either(Value::is_array) || either(Value::is_object) {
        "compare an element or the `len`; to test for empty, use `if` or `not`"
    } else if either(Value::is_string) {
        "both sides need the same type: `\"3\"` is a string and `3` is not; `print` makes a string of a value"
    } else if either(Value::is_boolean) {
        "a boolean can only be equal or unequal to another boolean"
    } else {
        "both sides need the same type: `2` is an integer and `2.0` is a float"
    };
    BareError::new(format!("cannot compare {} with {}", describe(left), describe(right))).help(help)
}
