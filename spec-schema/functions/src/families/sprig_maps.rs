//! Sprig's functions on maps.

use std::collections::HashSet;

use serde_json::{Map, Value};

use super::collections::sorted;
use crate::arguments::Arguments;
use crate::function::function;
use crate::limits::check_values;
use crate::{Error, Function, ResultType};

pub(super) fn functions() -> Vec<Function> {
    vec![
        function(
            "merge maps...",
            ResultType::Map,
            "The maps merged at every depth, where the first value of a key wins. A list is one value.",
            (
                r#"{{ merge .spec.env (dict "LOG" "warn" "TZ" "UTC") | toJson }}"#,
                r#"{"LOG":"info","MODE":"live","TZ":"UTC"}"#,
            ),
            |a| merge(a, (0..a.values.len()).rev()),
        ),
        function(
            "mergeOverwrite maps...",
            ResultType::Map,
            "As `merge`, but the last value of a key wins.",
            (
                r#"{{ mergeOverwrite .spec.env (dict "LOG" "warn") | toJson }}"#,
                r#"{"LOG":"warn","MODE":"live"}"#,
            ),
            |a| merge(a, 0..a.values.len()),
        ),
        function(
            "pick map keys...",
            ResultType::Map,
            "`map` with only these keys.",
            (r#"{{ pick .spec "image" "tier" | toJson }}"#, r#"{"image":"nginx:1.27"}"#),
            |a| select(a, true),
        ),
        function(
            "omit map keys...",
            ResultType::Map,
            "`map` without these keys.",
            (r#"{{ omit .spec.env "LOG" | toJson }}"#, r#"{"MODE":"live"}"#),
            |a| select(a, false),
        ),
        function(
            "hasKey map key",
            ResultType::Boolean,
            "Whether `map` has the key, even with an empty value.",
            (r#"{{ hasKey .spec "debug" }}"#, "true"),
            |a| Ok(a.map(0)?.get(&*a.text(1)?).is_some().into()),
        )
        .skips_elements(),
        function(
            "keys maps...",
            ResultType::List,
            "The keys of each map, sorted.",
            ("{{ keys .spec.env }}", "[LOG MODE]"),
            keys,
        ),
        function(
            "values map",
            ResultType::List,
            "The values, in the order of their keys.",
            ("{{ values .spec.env }}", "[info live]"),
            |a| Ok(sorted(a.map(0)?).into_values().cloned().collect()),
        ),
        function(
            "dig key keys... fallback map",
            ResultType::Any,
            "The value at this path of keys in `map`, even if it is empty; `fallback` if it is missing.",
            (r#"{{ dig "limits" "cpu" "1" .spec.resources }}"#, "1"),
            dig,
        ),
        function(
            "pluck key maps...",
            ResultType::List,
            "The value at `key` of each map that has one.",
            (r#"{{ pluck "LOG" .spec.env (dict) (dict "LOG" "warn") }}"#, "[info warn]"),
            pluck,
        ),
        function(
            "deepCopy v",
            ResultType::Any,
            "`v`. No function changes its arguments, so a copy is never needed.",
            ("{{ deepCopy .spec.regions }}", "[eu us]"),
            |a| Ok(a.value(0).clone()),
        ),
        function(
            "deepEqual a b",
            ResultType::Boolean,
            "Whether two values, such as lists or maps, have the same type and content.",
            (r#"{{ deepEqual .spec.regions (list "eu" "us") }}"#, "true"),
            |a| Ok((a.value(0) == a.value(1)).into()),
        ),
    ]
}

/// Merges the arguments at these positions, each over those before it.
fn merge(a: &Arguments, positions: impl Iterator<Item = usize>) -> Result<Value, Error> {
    let mut merged = Value::Object(Map::new());
    for at in positions {
        check_values([a.map(at)?])?;
        overwrite(&mut merged, a.value(at));
    }
    merged.sort_all_objects();
    Ok(merged)
}

/// Only null counts as unset. Sprig's `merge` also replaces `false` and 0, so a default undoes a user's "off".
fn overwrite(target: &mut Value, source: &Value) {
    match (target, source) {
        (_, Value::Null) => {}
        (Value::Object(target), Value::Object(source)) => {
            for (key, value) in source {
                overwrite(target.entry(key).or_insert(Value::Null), value);
            }
        }
        (target, _) => *target = source.clone(),
    }
}

fn select(a: &Arguments, keeps_named: bool) -> Result<Value, Error> {
    let map = sorted(a.map(0)?);
    let named = (1..a.values.len()).map(|at| a.text(at)).collect::<Result<HashSet<_>, _>>()?;
    let kept = map.into_iter().filter(|(key, _)| named.contains(*key) == keeps_named);
    Ok(kept.map(|(key, value)| (key, value.clone())).collect())
}

fn keys(a: &Arguments) -> Result<Value, Error> {
    let mut keys = Vec::new();
    for at in 0..a.values.len() {
        keys.extend(sorted(a.map(at)?).into_keys().map(Value::from));
        check_values(&keys)?;
    }
    Ok(keys.into())
}

fn dig(a: &Arguments) -> Result<Value, Error> {
    let fallback = a.values.len() - 2;
    let mut value = a.map(fallback + 1)?;
    for at in 0..fallback {
        if !value.is_object() && !value.is_null() {
            return Err(Error::other(format!("key {} leads into a value that is not a map", at + 1)));
        }
        value = &value[&*a.text(at)?];
    }
    Ok(if value.is_null() { a.value(fallback) } else { value }.clone())
}

fn pluck(a: &Arguments) -> Result<Value, Error> {
    let (key, mut found) = (a.text(0)?, Vec::new());
    for at in 1..a.values.len() {
        found.extend(a.map(at)?.get(&*key));
    }
    check_values(found.iter().copied())?;
    Ok(found.into_iter().cloned().collect())
}
