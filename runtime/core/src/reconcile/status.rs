//! Computes status: the declared fields and the automatic conditions.

use jiff::Timestamp;
use orkestra_katalog::model::{Outcome, ValueType};
use serde_json::{Value, json};

use super::admission::Findings;
use crate::expr::{Scope, cast};
use crate::json;
use crate::operator::steps::StatusField;
use crate::schema::{Schema, Shape};

/// The most bytes of an error in `lastError` or a condition.
pub(super) const MESSAGE_LIMIT: usize = 1024;

/// Which `on` values a reconcile meets.
#[derive(Debug, Clone, Copy)]
pub(super) struct Verdict {
    pub success: bool,
    pub failure: bool,
    pub ready: bool,
}

impl Verdict {
    pub fn meets(self, on: &[Outcome]) -> bool {
        let met = |outcome: &Outcome| match outcome {
            Outcome::Always => true,
            Outcome::Success => self.success,
            Outcome::Failure => self.failure,
            Outcome::Ready => self.ready,
        };
        on.is_empty() || on.iter().any(met)
    }
}

/// The new value of a field: none leaves it as it was, and null removes it.
pub(super) fn field_value(
    field: &StatusField,
    verdict: Verdict,
    status: &Schema,
    scope: &Scope<'_>,
) -> Result<Option<Value>, String> {
    if !verdict.meets(&field.on) {
        return Ok(None);
    }
    let value = match field.when.are_true(scope)? {
        true => field.value.evaluate_public(scope)?,
        false if field.clear_on_false => "".into(),
        false => return Ok(None),
    };
    let declared =
        field.path.iter().try_fold(status, |schema, key| schema.field(key)).unwrap_or(Schema::any());
    typed(value, field.cast, declared).map(Some).map_err(|problem| scope.error(field.span, &problem))
}

fn typed(mut value: Value, given: Option<ValueType>, declared: &Schema) -> Result<Value, String> {
    match (given, &declared.shape) {
        (Some(to), _) if to != ValueType::Auto || declared.shape == Shape::Any => cast::cast(value, to),
        (_, Shape::Any) if value.is_array() || value.is_object() => Ok(value),
        (_, Shape::Any | Shape::String) => cast::cast(value, ValueType::String),
        _ if value.is_null() || value == "" => Ok(Value::Null),
        _ => declared.coerce(&mut value).map(|()| value).map_err(|mismatch| mismatch.to_string()),
    }
}

/// A status as the server would store it, and the paths that it would drop.
pub(super) fn pruned(mut status: Value, schema: Option<&Schema>) -> (Value, Vec<String>) {
    let fields = json::map(&mut status);
    let dropped = match schema {
        Some(schema) => schema.prune(&mut status),
        None => std::mem::take(fields).into_iter().map(|(key, _)| key).collect(),
    };
    (status, dropped)
}

/// A condition that we write.
pub(super) struct Condition<'a> {
    pub name: &'a str,
    pub holds: bool,
    pub reason: &'a str,
    pub message: &'a str,
}

impl Condition<'_> {
    /// Puts it among the conditions of a status. Those of other writers stay as they are.
    pub fn set(&self, status: &mut Value, stored: &Value, generation: Option<i64>, now: Timestamp) {
        let state = if self.holds { "True" } else { "False" };
        let mut condition = find(stored, self.name).cloned().unwrap_or_else(|| json!({"type": self.name}));
        if condition["status"] != state || condition.get("lastTransitionTime").is_none() {
            condition["lastTransitionTime"] = format!("{now:.0}").into();
        }
        condition["status"] = state.into();
        condition["reason"] = self.reason.into();
        condition["message"] = json::shorten(self.message, MESSAGE_LIMIT).into();
        if let Some(generation) = generation {
            condition["observedGeneration"] = generation.into();
        }
        put(status, condition);
    }
}

/// Merges the status of a user's reconciler into the stored one. Conditions merge by their type, so that
/// other writers' survive, and keep their time while their state does.
pub(super) fn merge_decided(status: &mut Value, decided: &Value, now: Timestamp) {
    for (key, value) in decided.as_object().into_iter().flatten() {
        if key != "conditions" {
            json::merge_into(status, key, value);
            continue;
        }
        for mut condition in value.as_array().into_iter().flatten().filter(|one| one.is_object()).cloned() {
            let before = find(status, json::text(&condition, &["type"]))
                .filter(|before| before["status"] == condition["status"]);
            let times = before.into_iter().chain([&condition]).map(|one| &one["lastTransitionTime"]);
            let time = times.into_iter().find(|time| !time.is_null()).cloned();
            condition["lastTransitionTime"] = time.unwrap_or_else(|| format!("{now:.0}").into());
            put(status, condition);
        }
    }
}

/// Puts a condition in the place of the one of its type, or else last.
fn put(status: &mut Value, condition: Value) {
    let mut conditions = status["conditions"].as_array().cloned().unwrap_or_default();
    match conditions.iter_mut().find(|known| known["type"] == condition["type"]) {
        Some(known) => *known = condition,
        None => conditions.push(condition),
    }
    json::map(status).insert("conditions".into(), conditions.into());
}

pub(super) fn remove(status: &mut Value, name: &str) {
    if let Some(conditions) = status.get_mut("conditions").and_then(Value::as_array_mut) {
        conditions.retain(|condition| condition["type"] != name);
    }
}

pub(super) fn find<'a>(status: &'a Value, name: &str) -> Option<&'a Value> {
    status["conditions"].as_array()?.iter().find(|condition| condition["type"] == name)
}

pub(super) fn set_findings(findings: &Findings, status: &mut Value, stored: &Value, now: Timestamp) {
    for (name, violations, reasons) in [
        ("ValidationFailed", &findings.denials, ["ValidationPassed", "DenyRuleViolation"]),
        ("ValidationWarning", &findings.warnings, ["NoWarnings", "WarnRuleViolation"]),
    ] {
        let holds = !violations.is_empty();
        Condition { name, holds, reason: reasons[usize::from(holds)], message: &violations.join("; ") }
            .set(status, stored, None, now);
    }
}
