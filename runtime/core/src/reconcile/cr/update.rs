//! Patches the CR, and loads and stores its record.

use serde_json::Value;

use super::normalize::normalize;
use super::unique::compare_unique_values;
use crate::object::record::Record;
use crate::reconcile::context::Context;
use crate::reconcile::memory::Memory;
use crate::reconcile::outcome::{Abort, ReconcileError};
use crate::reconcile::report::{Changed, Verb};
use crate::{ObjectRef, Write, json, well_known};

/// Patches the CR unless it is as wanted, and shows the result to templates.
pub(crate) async fn update(ctx: &mut Context<'_>, stored: &Value, wanted: &Value) -> Result<(), Abort> {
    let Some(patch) = json::merge_patch(stored, wanted) else { return Ok(()) };
    let cr = ctx.cr().clone();
    ctx.write_cr(Write::Patch(&patch, &cr))
        .await?
        .map_err(|error| format!("cannot update the CR: {error}"))?;
    let (object, details) = (ObjectRef::of(&cr).to_string(), describe("", stored, &patch));
    ctx.report.changes.push(Changed { verb: Verb::Updated, object, details });
    ctx.scope.set_object(Record::hidden_in(ctx.cr().value()));
    compare_unique_values(ctx);
    Ok(normalize(ctx)?)
}

/// Reads the CR's record into the context. If someone has removed the annotation, the remembered one is used.
pub(crate) fn load_record(ctx: &mut Context<'_>, memory: &mut Memory) -> Result<(), String> {
    let cr = ctx.cr().value();
    ctx.record = match memory.extended().filter(|_| !Record::is_in(&cr)) {
        Some(extended) => extended.record.clone(),
        None => Record::read(&cr, &ctx.operator.name)?,
    };
    remember_record(memory, &ctx.record);
    Ok(())
}

/// Stores the record if it has changed. `has_retried` also removes the annotation that asks to run a Job again.
pub(crate) async fn save_record(
    ctx: &mut Context<'_>,
    memory: &mut Memory,
    has_retried: bool,
) -> Result<(), Abort> {
    let stored = ctx.cr().value();
    let mut wanted = stored.clone();
    if Record::read(&stored, &ctx.operator.name).ok().as_ref() != Some(&ctx.record) {
        ctx.record.write(&mut wanted, &ctx.operator.name);
    }
    if has_retried {
        json::remove(&mut wanted, &["metadata", "annotations", well_known::RETRY]);
    }
    update(ctx, &stored, &wanted).await?;
    remember_record(memory, &ctx.record);
    Ok(())
}

/// Changes what the record says about Events, and removes the annotations in `requests`. Unlike
/// [`save_record`], it leaves the scope as it is. An error is worth a retry unless the API server has refused.
pub(crate) async fn save_event_record(
    ctx: &mut Context<'_>,
    memory: &mut Memory,
    change: impl FnOnce(&mut Record),
    requests: &[&str],
) -> Result<(), Abort> {
    if ctx.dry_run.is_some() {
        return Ok(());
    }
    let failed = |message, retry| Abort::Failed(ReconcileError { retry, ..ReconcileError::new(message) });
    let (cr, name) = (ctx.cr().clone(), &ctx.operator.name);
    let stored = cr.value();
    let mut wanted = stored.clone();
    let old = Record::read(&stored, name).map_err(|error| failed(error, false))?;
    let mut record = if Record::is_in(&stored) { old.clone() } else { ctx.record.clone() };
    change(&mut record);
    if record != old {
        record.write(&mut wanted, name);
    }
    requests.iter().for_each(|key| drop(json::remove(&mut wanted, &["metadata", "annotations", key])));
    if let Some(patch) = json::merge_patch(&stored, &wanted) {
        let written = ctx.write_cr(Write::Patch(&patch, &cr)).await?;
        written.map_err(|error| failed(format!("cannot update the CR: {error}"), !error.is_final()))?;
    }
    (ctx.record.events, ctx.record.subscriptions) = (record.events, record.subscriptions);
    remember_record(memory, &ctx.record);
    Ok(())
}

/// Only Jobs and positions are worth an allocation, since the rest of a record can be found out again.
fn remember_record(memory: &mut Memory, record: &Record) {
    let has_jobs = !record.jobs.is_empty() || !record.past_jobs.is_empty();
    if has_jobs || !record.subscriptions.is_empty() || memory.extended().is_some() {
        memory.extend().record = record.clone();
    }
}

/// What a merge patch does at a path of the CR, in words and without the values.
fn describe(path: &str, stored: &Value, patch: &Value) -> Vec<String> {
    let count = |list: &Value| list.as_array().map_or(0, Vec::len);
    vec![match (path, patch) {
        ("metadata.finalizers", _) if count(patch) > count(stored) => "added the finalizer".to_owned(),
        ("metadata.finalizers", _) => "removed the finalizer".to_owned(),
        ("metadata.labels", _) => "set labels".to_owned(),
        (_, _) if path.ends_with(well_known::RECORD) => "updated the record".to_owned(),
        (_, Value::Object(keys)) if !keys.is_empty() => {
            let dot = if path.is_empty() { "" } else { "." };
            let under = |(key, patch): (&String, _)| {
                describe(&format!("{path}{dot}{}", key.escape_debug()), &stored[key], patch)
            };
            return keys.iter().flat_map(under).collect();
        }
        (_, Value::Null) => format!("removed {path}"),
        _ => format!("set {path}"),
    }]
}
