//! Decides the health of one object.

use std::sync::Arc;

use orkestra::internal::System;
use orkestra_compiler::adapter::{Reason, Rule};
use orkestra_core::expr::condition::{Comparison, Condition, Conditions, Test};
use orkestra_core::expr::{Definitions, Scope};
use orkestra_core::json;
use orkestra_katalog::Location;
use orkestra_katalog::model::Operator;
use orkestra_katalog::model::adapter::Health;
use serde_json::Value;

use super::sanitize::one_line;

/// The reasons of our own `Ready=False` that mean progress and not failure.
const IN_PROGRESS_REASONS: [&str; 3] = ["Waiting", "ChildNotReady", "ReadyWhenNotMet"];

/// How to read the health of a kind's objects.
#[derive(Debug)]
pub enum HealthCheck {
    /// By an adapter's rules.
    Rules(Rules),
    /// By the `Ready` condition that a reconcile writes.
    ReadyCondition,
}

/// The compiled `rules` and `condition` of a kind.
#[derive(Debug)]
pub struct Rules {
    rules: Vec<Rule>,
    condition: Option<String>,
    definitions: Definitions,
}

/// What an operator says of one object.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Assessment {
    /// Its state.
    pub state: Health,
    /// Why it is unhealthy: one printable line, which may be empty.
    pub reason: String,
    /// The rule that could not be evaluated. The error itself may quote the object, and so is not kept.
    pub broken_rule: Option<Location>,
}

impl Assessment {
    fn new(state: Health, reason: impl FnOnce() -> Option<String>) -> Self {
        let reason = (state == Health::Unhealthy).then(reason).flatten().unwrap_or_default();
        Self { state, reason: one_line(&reason), broken_rule: None }
    }
}

impl HealthCheck {
    pub(crate) fn new(
        rules: Vec<Rule>,
        condition: Option<String>,
        sources: Arc<orkestra_katalog::Sources>,
    ) -> Self {
        Self::Rules(Rules {
            rules,
            condition,
            definitions: Definitions { sources, ..Definitions::default() },
        })
    }

    /// Reads the health of an object.
    pub fn assess(&self, object: Value) -> Assessment {
        match self {
            Self::Rules(rules) => rules.assess(object),
            Self::ReadyCondition => own(&object),
        }
    }
}

impl Rules {
    fn assess(&self, object: Value) -> Assessment {
        let by_condition =
            self.condition.as_ref().map(|name| by_condition(&object, name)).unwrap_or_default();
        let scope = Scope::new(&self.definitions, &System, object);
        for rule in &self.rules {
            match is_true(&rule.when, &scope) {
                Ok(false) => {}
                Ok(true) => {
                    return Assessment::new(rule.state, || match &rule.reason {
                        Some(Reason::Fixed(text)) => Some(text.clone()),
                        Some(Reason::Field(keys)) => field_text(&scope.data()["status"], keys),
                        None => Some(by_condition.reason),
                    });
                }
                Err(_) => {
                    let broken_rule = Some(self.definitions.sources.location(rule.span));
                    return Assessment { broken_rule, ..Assessment::default() };
                }
            }
        }
        by_condition
    }
}

fn is_true(when: &Conditions, scope: &Scope<'_>) -> Result<bool, String> {
    for condition in &when.all {
        if !is_true_of_present_value(condition, scope)? {
            return Ok(false);
        }
    }
    for condition in &when.any {
        if is_true_of_present_value(condition, scope)? {
            return Ok(true);
        }
    }
    Ok(when.any.is_empty())
}

/// Evaluates a condition, but a missing field makes every test false except those for presence. Otherwise a
/// renamed field would turn `notEquals: Up` into an outage.
fn is_true_of_present_value(condition: &Condition, scope: &Scope<'_>) -> Result<bool, String> {
    let is_of_presence = |test: &Test| {
        matches!(
            test,
            Test::Fixed(Comparison(Operator::Exists | Operator::NotExists | Operator::TypeNull), _)
        )
    };
    if let Some(field) = &condition.field
        && !condition.tests.iter().any(is_of_presence)
        && field.peek(scope)?.is_null()
    {
        return Ok(false);
    }
    condition.is_true(scope, false)
}

fn field_text(status: &Value, keys: &[String]) -> Option<String> {
    let value = match json::get(status, keys) {
        Value::String(text) => text.clone(),
        value @ (Value::Number(_) | Value::Bool(_)) => value.to_string(),
        // A list or a map may hold anything.
        _ => return None,
    };
    Some(format!("{}={value}", keys.join(".")))
}

fn condition<'a>(object: &'a Value, name: &str) -> &'a Value {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(|condition| condition["type"] == name).unwrap_or(&Value::Null)
}

fn by_condition(object: &Value, name: &str) -> Assessment {
    let condition = condition(object, name);
    let state = match condition["status"].as_str() {
        Some("True") => Health::Healthy,
        Some("Unknown") => Health::Progressing,
        Some("False") => Health::Unhealthy,
        _ => Health::Unknown,
    };
    Assessment::new(state, || {
        let reason = one_line(condition["reason"].as_str().unwrap_or_default());
        Some(if reason.is_empty() { format!("{name}=False") } else { format!("{name}=False: {reason}") })
    })
}

fn own(object: &Value) -> Assessment {
    let (assessment, ready) = (by_condition(object, "Ready"), condition(object, "Ready"));
    let generations = ready["observedGeneration"].as_i64().zip(object["metadata"]["generation"].as_i64());
    let is_in_progress = match assessment.state {
        Health::Healthy => generations.is_some_and(|(observed, wanted)| observed < wanted),
        Health::Unhealthy => IN_PROGRESS_REASONS.iter().any(|reason| ready["reason"] == *reason),
        _ => false,
    };
    if is_in_progress { Assessment::new(Health::Progressing, || None) } else { assessment }
}
