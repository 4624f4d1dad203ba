//! Applies `normalize` to the CR that templates and reconcilers see. The stored CR does not change.

use orkestra_katalog::Sources;
use orkestra_template::to_text;
use serde_json::{Value, json};

use crate::expr::{Scope, Text, cast};
use crate::object::record::Record;
use crate::operator::steps::{NORMALIZE_CHANGES, Normalization};
use crate::reconcile::context::Context;
use crate::schema::{Schema, Shape};
use crate::{json, well_known};

/// Replaces `.spec` in the scope. Each template of `normalize` sees the CR as it is stored.
pub(crate) fn normalize(ctx: &mut Context<'_>) -> Result<(), String> {
    if let Some(error) = &ctx.cr().unreadable {
        return Err(format!("the CR cannot be read: {error}"));
    }
    let annotations = &ctx.scope.data()["metadata"]["annotations"];
    if let Some(error) = annotations[well_known::CONVERSION_ERROR].as_str() {
        return Err(format!(
            "the CR was not fully converted: {error}; correct it, and remove the annotation {}",
            well_known::CONVERSION_ERROR
        ));
    }
    if ctx.steps.normalize.is_empty() {
        return Ok(());
    }
    let (mut spec, mut changes) = (ctx.scope.data()["spec"].clone(), Vec::new());
    for field in &ctx.steps.normalize {
        let value = normalized_value(field, &ctx.kind.schema, &ctx.scope)?;
        if value.is_null() {
            continue;
        }
        let stored = json::get(&ctx.scope.data()["spec"], &field.path);
        if ctx.steps.audits_normalize && to_text(stored) != to_text(&value) {
            changes.push(json!({"field": field.path.join("."), "from": stored, "to": value}));
        }
        *json::slot(&mut spec, &field.path) = value;
    }
    ctx.scope.set("spec", spec);
    if ctx.steps.audits_normalize {
        ctx.scope.set(NORMALIZE_CHANGES, changes.into());
    }
    Ok(())
}

/// The CR as a typed or remote reconciler gets it.
pub(crate) fn normalized(ctx: &Context<'_>) -> Value {
    let mut cr = Record::hidden_in(ctx.cr().value());
    if !ctx.steps.normalize.is_empty() {
        cr["spec"] = ctx.scope.data()["spec"].clone();
    }
    // A shared watch may have cached more fields, whose changes would not wake the CR.
    let reads = &ctx.operator.primary.reads;
    if reads.is_whole() { cr } else { reads.project(&cr) }
}

fn normalized_value(field: &Normalization, root: &Schema, scope: &Scope<'_>) -> Result<Value, String> {
    match (field.cast, field.value.evaluate_public(scope)?) {
        (Some(_), Value::String(text)) if text.is_empty() => Ok(Value::Null),
        (Some(to), value) => cast::cast(value, to).map_err(|problem| scope.error(field.span, &problem)),
        (None, Value::String(text)) => {
            let declared = field.path.iter().fold(root.field("spec"), |schema, key| schema?.field(key));
            let is_text = declared.is_some_and(|schema| schema.shape == Shape::String)
                && matches!(&field.value, Text::Template { template, .. } if template.is_single_action());
            let parsed = parse_yaml(&text).filter(|parsed| is_lossless(parsed, &text, is_text));
            Ok(parsed.unwrap_or_else(|| text.into()))
        }
        (None, value) => Ok(value),
    }
}

/// Whether parsing a text as YAML has kept its meaning. It does not for `1.10` or `a #b`.
fn is_lossless(parsed: &Value, text: &str, is_text: bool) -> bool {
    match parsed {
        Value::Array(_) | Value::Object(_) => !is_text,
        _ if text.trim_start().starts_with(['"', '\'']) => true,
        scalar => to_text(scalar).split_whitespace().eq(text.split_whitespace()),
    }
}

fn parse_yaml(text: &str) -> Option<Value> {
    let mut sources = Sources::default();
    let documents = orkestra_katalog::parse_documents("normalize", text, &mut sources).ok()?;
    let [document] = &documents[..] else { return None };
    Some(document.to_json()).filter(|value| !value.is_null())
}
