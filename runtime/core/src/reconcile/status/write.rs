//! Writes a status, if it differs from the stored one in a way that the CRD's schema can store.

use serde_json::Value;

use super::occurrences;
use crate::events::{SKIPPED, UNDELIVERED};
use crate::reconcile::conditions::{self, StatusCondition};
use crate::reconcile::context::Context;
use crate::reconcile::memory::Memory;
use crate::reconcile::outcome::Abort;
use crate::reconcile::undelivered;
use crate::schema::Schema;
use crate::{ApiError, Write, json, well_known};

/// The condition that says that the API server does not accept the CR's Events.
const EVENTS_DELAYED: &str = "EventsDelayed";

/// The keys of status that are the runtime's own.
const AUTOMATIC: [&str; 7] = [
    "conditions",
    "observedGeneration",
    "lastError",
    well_known::EVENT_POSITIONS,
    well_known::EMITTED_EVENTS,
    well_known::LAST_HANDLED,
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

/// A status as the server would store it, and the patch that leads to it, unless it is stored already.
pub(super) struct Update {
    pub status: Value,
    pub patch: Option<Value>,
}

/// With `shows_skipped`, the `Skipped` condition is set or removed too.
pub(super) fn plan(
    ctx: &mut Context<'_>,
    memory: &Memory,
    stored: &Value,
    mut status: Value,
    shows_skipped: bool,
) -> Update {
    if !ctx.steps.emit.writes_status(ctx.kind) {
        return Update { status: stored.clone(), patch: None };
    }
    if !ctx.is_paused() {
        occurrences::list_recorded(
            &mut status,
            stored,
            &memory.recorder.recorded_occurrences(),
            ctx.world.now(),
        );
    }
    let (stored, mut status) = within_schema(ctx, stored, status);
    if let Some(schema) = ctx.status_schema().and_then(|status| status.field("conditions")) {
        set_conditions(ctx, memory, &mut status, &stored, shows_skipped);
        status.get_mut("conditions").into_iter().for_each(|conditions| drop(schema.prune(conditions)));
    }
    Update { patch: json::merge_patch(&stored, &status), status }
}

/// The inner error is the API server's.
pub(super) async fn send(
    ctx: &mut Context<'_>,
    stored: &Value,
    patch: &Value,
) -> Result<Result<(), ApiError>, Abort> {
    let cr = ctx.cr().clone();
    let written = ctx.write_cr(Write::PatchStatus(patch, &cr)).await?;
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

/// Both statuses without what the schema lacks. A stored field that our copy of the schema lacks shows that the CRD
/// has gained it since. It is left out of both sides, and so stays as it is.
fn within_schema(ctx: &mut Context<'_>, stored: &Value, status: Value) -> (Value, Value) {
    let [(stored, gained), (status, dropped)] =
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
    (stored, status)
}

/// Each of these conditions is removed when it is not true, so that a healthy CR needs no write for it.
fn set_conditions(
    ctx: &Context<'_>,
    memory: &Memory,
    status: &mut Value,
    stored: &Value,
    shows_skipped: bool,
) {
    if !ctx.steps.emit.conditions {
        return;
    }
    let generation = ctx.steps.emit.observed_generation.then_some(ctx.cr().generation);
    let mut set =
        |name, content: Option<(&str, String)>| match content {
            Some((reason, message)) => StatusCondition { name, is_true: true, reason, message: &message }
                .set(status, stored, generation, ctx.world.now()),
            None => conditions::remove(status, name),
        };
    ctx.conditions.iter().for_each(|(name, cause)| set(name, cause.clone()));
    if ctx.is_paused() {
        return;
    }
    if shows_skipped {
        let reason = if ctx.skipped.has_gate { SkippedReason::Gate } else { SkippedReason::OtherItems };
        set(SKIPPED, ctx.skipped_message().map(|message| (reason.as_str(), message)));
    }
    // Only a reconcile that has read the positions knows.
    if !ctx.deliveries.all.is_empty() || !ctx.operator.reads_pending() {
        set(UNDELIVERED, undelivered::condition(&ctx.deliveries));
    }
    if ctx.dry_run.is_none() {
        let message = "the API server does not accept this CR's Events, so they wait; the log has the cause";
        set(EVENTS_DELAYED, memory.recorder.is_delayed().then(|| ("WriteFailed", message.to_owned())));
    }
}

/// Whether the status has a condition about Events, or should have one.
pub(super) fn has_delivery_conditions(ctx: &Context<'_>, memory: &Memory, stored: &Value) -> bool {
    memory.recorder.is_delayed()
        || undelivered::condition(&ctx.deliveries).is_some()
        || [UNDELIVERED, EVENTS_DELAYED].iter().any(|name| conditions::find(stored, name).is_some())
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
