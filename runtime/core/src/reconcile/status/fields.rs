//! Evaluates the status fields that the Katalog declares.

use orkestra_katalog::model::{Outcome, ValueType};
use serde_json::Value;

use crate::dry_run::{Item, On, camel_case, checks};
use crate::expr::{Scope, cast};
use crate::json;
use crate::operator::steps::StatusField;
use crate::reconcile::context::Context;
use crate::reconcile::outcome::MetOutcomes;
use crate::reconcile::render::location;
use crate::schema::{Schema, Shape};

/// Returns `base` with the fields set, and leaves that in the scope.
pub(super) fn evaluate(ctx: &mut Context<'_>, base: &Value, outcomes: MetOutcomes) -> Value {
    explain(ctx, outcomes);
    let mut status = base.clone();
    let schema = ctx.status_schema().unwrap_or(Schema::any());
    for field in &ctx.steps.emit.fields {
        match ctx.scope.within(field.import, &[], |scope| field_value(field, outcomes, schema, scope)) {
            Ok(Some(Value::Null)) => drop(json::remove(&mut status, &field.path)),
            Ok(Some(value)) => *json::slot(&mut status, &field.path) = value,
            Ok(None) => {}
            Err(error) => skip_output(ctx, &format!("status.{}", field.path.join(".")), &error),
        }
    }
    ctx.scope.set("status", status.clone());
    status
}

/// Reports a field or event that cannot be evaluated, unless the reconcile has failed with that same error.
pub(super) fn skip_output(ctx: &mut Context<'_>, item: &str, error: &str) {
    if !ctx.scope.is_withheld(error) {
        ctx.skip(format!("{item} is skipped: {error}"));
    }
}

/// The new value of a field: none leaves it as it was, and null removes it.
fn field_value(
    field: &StatusField,
    outcomes: MetOutcomes,
    status: &Schema,
    scope: &Scope<'_>,
) -> Result<Option<Value>, String> {
    if !outcomes.meets(&field.on) {
        return Ok(None);
    }
    let value = match field.when.are_true(scope)? {
        true if scope.redacts_on_suspicion && field.value.depends_on_secret(scope) => return Ok(None),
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

/// Explains the fields. A second round replaces the explanation of the first.
pub(super) fn explain(ctx: &mut Context<'_>, outcomes: MetOutcomes) {
    if !ctx.explains() {
        return;
    }
    let schema = ctx.status_schema().unwrap_or(Schema::any());
    let mut items = Vec::new();
    for field in &ctx.steps.emit.fields {
        let subject = format!("status.{}", field.path.join("."));
        let describe = |scope: &Scope<'_>| {
            let applies = outcomes.meets(&field.on) && field.when.are_true(scope) == Ok(true);
            let (is_true, result) = match field_value(field, outcomes, schema, scope) {
                Ok(Some(Value::Null)) => (Some(applies), "is removed".into()),
                Ok(Some(value)) => (Some(applies), format!("is set to {value}")),
                Ok(None) => (Some(false), "is not set by this entry".into()),
                Err(error) => (None, format!("is skipped: {error}")),
            };
            Ok(Item {
                conditions: checks("when", &field.when, scope),
                ..Item::new(&subject, is_true, result)
            })
        };
        let item = ctx.scope.within(field.import, &[], describe);
        let item = item.unwrap_or_else(|error| Item::new(&subject, None, error));
        let location = Some(location(&ctx.scope, field.span));
        items.push(Item { location, on: explain_on(&field.on, outcomes), ..item });
    }
    ctx.explain(|all| all.status = items);
}

pub(super) fn explain_on(wanted: &[Outcome], outcomes: MetOutcomes) -> Option<On> {
    let all = [Outcome::Success, Outcome::Ready, Outcome::Failure];
    let mut actual: Vec<_> = all.iter().filter(|one| outcomes.meets(&[**one])).map(camel_case).collect();
    if actual.is_empty() {
        actual.push("waiting".into());
    }
    (!wanted.is_empty()).then(|| On {
        wanted: wanted.iter().map(camel_case).collect(),
        actual,
        is_true: outcomes.meets(wanted),
    })
}
