//! Go's built-in functions.

use std::cmp::Ordering;
use std::convert::identity;

use serde_json::Value;

use super::compare;
use super::value_ref::ValueRef;
use crate::ast::Builtin;
use crate::error::BareError;
use crate::format::{escape, printf_within};
use crate::limits::{Budget, check_size};
use crate::value::{as_integer, describe, is_truthy, to_text};

/// The caller has checked the number of arguments, and has cut `and` and `or` short.
pub(super) fn call<'a>(
    builtin: Builtin,
    args: &[ValueRef<'a>],
    budget: &mut Budget,
) -> Result<ValueRef<'a>, BareError> {
    let result: Value = match builtin {
        Builtin::And | Builtin::Or => return Ok(args[args.len() - 1].clone()),
        Builtin::Index => {
            return args[1..].iter().try_fold(args[0].clone(), |value, key| index(&value, key, budget));
        }
        Builtin::Not => (!is_truthy(&args[0])).into(),
        Builtin::Eq => equals_any(args, budget)?.into(),
        Builtin::Ne => (!equals_any(args, budget)?).into(),
        Builtin::Lt => order(args, budget)?.is_lt().into(),
        Builtin::Le => order(args, budget)?.is_le().into(),
        Builtin::Gt => order(args, budget)?.is_gt().into(),
        Builtin::Ge => order(args, budget)?.is_ge().into(),
        Builtin::Len => length(&args[0])?.into(),
        Builtin::Slice => slice(&args[0], &args[1..])?,
        Builtin::Print => print(args, false, budget)?.into(),
        Builtin::Println => (print(args, true, budget)? + "\n").into(),
        Builtin::Html => escaped(escape::html, args, budget)?.into(),
        Builtin::Js => escaped(escape::js, args, budget)?.into(),
        Builtin::UrlQuery => escaped(escape::url_query, args, budget)?.into(),
        Builtin::Printf => {
            let format = args[0].as_str().ok_or_else(|| {
                BareError::new(format!("the format must be a string, not {}", describe(&args[0])))
            })?;
            let args: Vec<&Value> = args[1..].iter().map(|arg| &**arg).collect();
            printf_within(format, &args, budget)?.into()
        }
    };
    budget.charge_result(&result)?;
    Ok(ValueRef::new(result))
}

fn text_length(value: &Value) -> usize {
    value.as_str().map_or(0, str::len)
}

fn equals_any(args: &[ValueRef], budget: &mut Budget) -> Result<bool, BareError> {
    for other in &args[1..] {
        budget.bytes(text_length(&args[0]).min(text_length(other)))?;
        if compare::equal(&args[0], other)? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn order(args: &[ValueRef], budget: &mut Budget) -> Result<Ordering, BareError> {
    budget.bytes(text_length(&args[0]).min(text_length(&args[1])))?;
    compare::order(&args[0], &args[1])
}

fn unsuitable(action: &str, value: &Value) -> BareError {
    let error = BareError::new(format!("cannot {action} {}", describe(value)));
    if value.is_null() {
        error.help("guard it with `if` or `with`, or give it a fallback with `or`")
    } else {
        error
    }
}

fn length(value: &Value) -> Result<usize, BareError> {
    match value {
        Value::String(text) => Ok(text.len()),
        Value::Array(items) => Ok(items.len()),
        Value::Object(map) => Ok(map.len()),
        other => Err(unsuitable("take the length of", other)),
    }
}

/// An integer from zero up to, but not including, `limit`.
fn position(key: &Value, limit: usize) -> Result<usize, BareError> {
    let integer = as_integer(key)
        .ok_or_else(|| BareError::new(format!("a position must be an integer, not {}", describe(key))))?;
    usize::try_from(integer).ok().filter(|position| *position < limit).ok_or_else(|| {
        BareError::new(format!("position \"{integer}\" is out of range"))
            .help("check the length with `len` first")
    })
}

fn index<'a>(value: &ValueRef<'a>, key: &Value, budget: &mut Budget) -> Result<ValueRef<'a>, BareError> {
    if let Value::String(text) = &**value {
        return Ok(ValueRef::new(text.as_bytes()[position(key, text.len())?]));
    }
    budget.bytes(text_length(key))?;
    value.part(budget, |value| element(value, key), identity)
}

fn element<'v>(value: &'v Value, key: &Value) -> Result<&'v Value, BareError> {
    match (value, key) {
        (Value::Null, _) => Ok(value),
        (Value::Array(items), _) => Ok(&items[position(key, items.len())?]),
        (Value::Object(_), Value::String(key)) => Ok(&value[key]),
        (Value::Object(_), _) => Err(unsuitable("index a map with", key)),
        _ => Err(unsuitable("index", value)),
    }
}

fn slice(value: &Value, bounds: &[ValueRef]) -> Result<Value, BareError> {
    let within = |length: usize| {
        let mut ends = [0, length, length];
        for (end, bound) in ends.iter_mut().zip(bounds) {
            *end = position(bound, length + 1)?;
        }
        if ends.is_sorted() {
            Ok(ends[0]..ends[1])
        } else {
            Err(BareError::new("the positions must not decrease"))
        }
    };
    match value {
        Value::Array(items) => Ok(items[within(items.len())?].into()),
        Value::String(_) if bounds.len() == 3 => Err(BareError::new("a string takes at most two positions")),
        Value::String(text) => Ok(String::from_utf8_lossy(&text.as_bytes()[within(text.len())?]).into()),
        other => Err(unsuitable("slice", other)),
    }
}

fn escaped(escape: fn(&str) -> String, args: &[ValueRef], budget: &mut Budget) -> Result<String, BareError> {
    let text = print(args, false, budget)?;
    budget.escape(&text)?;
    Ok(escape(&text))
}

/// Unless `always_spaced`, a space goes only between two values of which neither is text.
fn print(args: &[ValueRef], always_spaced: bool, budget: &mut Budget) -> Result<String, BareError> {
    let is_text = |value: &Value| value.is_string() || value.is_null();
    let mut out = String::new();
    for (at, arg) in args.iter().enumerate() {
        if at > 0 && (always_spaced || !(is_text(arg) || is_text(&args[at - 1]))) {
            out.push(' ');
        }
        if !is_text(arg) {
            budget.visit(arg)?;
        }
        out.push_str(&to_text(arg));
        check_size("the result", out.len())?;
    }
    Ok(out)
}
