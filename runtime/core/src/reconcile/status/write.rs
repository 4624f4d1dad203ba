//! Writes a status, if it differs from the stored one in a way that the CRD's schema can store.

use serde_json::Value;

use super::occurrences;
use crate::events::SKIPPED;
use crate::reconcile::conditions::{self, StatusCondition};
use crate::reconcile::context::Context;
use crate::reconcile::memory::Memory;
use crate::reconcile::outcome::Abort;
use crate::schema::Schema;
use crate::{ApiError, World, Write, json, well_known};

/// The keys of status that are the runtime's own.
const AUTOMATIC: [&str; 6] = [
    "conditions",
    "observedGeneration",
    "lastError",
    well_known::EVENT_POSITIONS,
    well_known::EMITTED_EVENTS,
    well_known::UNIQUE_VALUES,
];

/// The `reason` of the `Skipped` condition.
#[derive(Clone, Copy)]
pub(super) enum SkippedReason {
    Gate,
    OtherItems,
}

impl SkippedReason {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Gate => "GateNotEvaluated",
            Self::OtherItems => "ItemsSkipped",
        }
    }
}

/// With `shows_skipped`, the `Skipped` condition is set or removed too. The inner error is the API server's.
pub(super) async fn write(
    ctx: &mut Context<'_, impl World>,
    memory: &Memory,
    stored: &Value,
    mut status: Value,
    shows_skipped: bool,
) -> Result<Result<(), ApiError>, Abort> {
    if !ctx.steps.emit.writes_status(ctx.kind) {
        return Ok(Ok(()));
    }
    if let Some(extended) = memory.extended() {
        occurrences::list_recorded(&mut status, stored, &extended.recorded_occurrences, ctx.world.now());
    }
    let Some(patch) = patch(ctx, stored, status, shows_skipped) else { return Ok(Ok(())) };
    let cr = ctx.cr().clone();
    let written = ctx.write_cr(Write::PatchStatus(&patch, &cr)).await?;
    if written.is_ok() {
        let keys = patch.as_object().into_iter().flat_map(|patch| patch.keys());
        ctx.report.status_changes = keys.filter(|key| !AUTOMATIC.contains(&key.as_str())).cloned().collect();
    }
    // Fields see the `lastError` of their own reconcile, so a new one needs no further reconcile for their sake.
    let [before, after] = [stored.clone(), ctx.cr().value()["status"].take()].map(|mut status| {
        if !ctx.steps.emit.last_error_feeds_back {
            json::map(&mut status).remove("lastError");
        }
        status
    });
    ctx.report.again |= ctx.steps.status_reads.differ(&before, &after);
    Ok(written)
}

/// The merge patch to send, if any. A stored field that our copy of the schema lacks shows that the CRD has gained
/// it since. It is left out of both sides, and so stays as it is.
fn patch(
    ctx: &mut Context<'_, impl World>,
    stored: &Value,
    status: Value,
    shows_skipped: bool,
) -> Option<Value> {
    let [(stored, gained), (mut status, dropped)] =
        [stored.clone(), status].map(|status| pruned(status, ctx.status_schema()));
    ctx.report.schema_may_be_stale |= !dropped.is_empty() || !gained.is_empty();
    for path in dropped.iter().filter(|path| !gained.contains(path)) {
        let kind = &ctx.kind.type_ref.kind;
        let text = format!("status.{path} is left out, because the schema of {kind} does not have it");
        // A CRD need not have the fields that the Katalog has not asked for.
        if !AUTOMATIC.contains(&path.split('.').next().unwrap_or_default()) {
            ctx.skipped.add(&text);
        }
        ctx.notice(text);
    }
    if let Some(schema) = ctx.status_schema().and_then(|status| status.field("conditions"))
        && shows_skipped
    {
        set_skipped(ctx, &mut status, &stored);
        status.get_mut("conditions").into_iter().for_each(|conditions| drop(schema.prune(conditions)));
    }
    json::merge_patch(&stored, &status)
}

/// The condition is removed when nothing is skipped, so that a healthy CR needs no write for it.
fn set_skipped(ctx: &Context<'_, impl World>, status: &mut Value, stored: &Value) {
    if !ctx.steps.emit.conditions {
        return;
    }
    let Some(message) = ctx.skipped_message() else { return conditions::remove(status, SKIPPED) };
    let reason = if ctx.skipped.has_gate { SkippedReason::Gate } else { SkippedReason::OtherItems };
    let generation = ctx.steps.emit.observed_generation.then_some(ctx.cr().generation);
    let condition =
        StatusCondition { name: SKIPPED, is_true: true, reason: reason.as_str(), message: &message };
    condition.set(status, stored, generation, ctx.world.now());
}

/// A status as the server would store it, and the paths that it would drop.
fn pruned(mut status: Value, schema: Option<&Schema>) -> (Value, Vec<String>) {
    let fields = json::map(&mut status);
    let dropped = match schema {
        Some(schema) => schema.prune(&mut status),
        None => std::mem::take(fields).into_iter().map(|(key, _)| key).collect(),
    };
    (status, dropped)
}
