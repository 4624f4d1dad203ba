//! The status phase: computes the CR's status and writes it once, whether the reconcile has succeeded or not.

mod compute;
mod declared_events;
mod fields;
mod occurrences;
mod write;

pub(crate) use compute::Inputs;
pub(crate) use declared_events::explain_events;
pub(crate) use occurrences::keep_unlisted_occurrences;
use serde_json::Value;

use self::compute::{Computed, compute};
use self::write::SkippedReason;
use super::conditions::{self, MESSAGE_LIMIT};
use super::context::{Context, Skipped};
use super::external;
use super::memory::Memory;
use super::outcome::{Abort, MetOutcomes, NotReady, ReadyReason, ReconcileError, ReconcileResult, ending};
use super::report::Ending;
use crate::events::SKIPPED;
use crate::expr::{Needs, Scope};
use crate::{World, json};

/// The result of a reconcile, as its status shows it.
pub(crate) struct WrittenStatus {
    /// It is an error also if only the write of status has failed.
    pub result: ReconcileResult,
    not_ready: Option<NotReady>,
}

impl WrittenStatus {
    pub fn outcomes(&self) -> MetOutcomes {
        MetOutcomes::new(&self.result, self.not_ready.is_none())
    }

    pub fn ending(self) -> Ending {
        ending(self.result, self.not_ready)
    }
}

/// Writes the whole status, and leaves it in the scope. The declared events that are true go into the report.
pub(crate) async fn run(
    ctx: &mut Context<'_, impl World>,
    memory: &Memory,
    inputs: &Inputs<'_>,
    result: ReconcileResult,
) -> Result<WrittenStatus, Abort> {
    if result.is_err() {
        external::show_unreached_calls(ctx);
    }
    compute_and_write(ctx, memory, Some(inputs), result).await
}

/// Writes only `Ready`, `lastError` and `observedGeneration`, for a CR that is being deleted.
pub(crate) async fn run_deleting(
    ctx: &mut Context<'_, impl World>,
    memory: &Memory,
    result: ReconcileResult,
) -> Result<WrittenStatus, Abort> {
    compute_and_write(ctx, memory, None, result).await
}

async fn compute_and_write(
    ctx: &mut Context<'_, impl World>,
    memory: &Memory,
    inputs: Option<&Inputs<'_>>,
    result: ReconcileResult,
) -> Result<WrittenStatus, Abort> {
    let (stored, is_whole) = (ctx.scope.data()["status"].clone(), inputs.is_some());
    let result = result.map_err(|error| for_display(&ctx.scope, error));
    let Computed { status, not_ready } = compute(ctx, &stored, &result, inputs);
    let written = WrittenStatus { result, not_ready };
    if is_whole {
        declared_events::evaluate(ctx, written.outcomes());
    }
    let Err(error) = write::write(ctx, memory, &stored, status, is_whole).await? else { return Ok(written) };

    // The API server may have rejected one of the fields, so the error is written without them.
    ctx.report.schema_may_be_stale = true;
    let earlier = written.result.err().map(|error| format!("{}; ", error.message)).unwrap_or_default();
    let error = ReconcileError::new(format!("{earlier}cannot write status: {error}"));
    let result = Err(for_display(&ctx.scope, error));
    let Computed { status, not_ready } = compute(ctx, &stored, &result, None);
    let written = WrittenStatus { result, not_ready };
    if is_whole {
        declared_events::evaluate(ctx, written.outcomes());
    }
    // If this is rejected too, the error still reaches the log and an Event.
    let _ = write::write(ctx, memory, &stored, status, false).await?;
    Ok(written)
}

fn for_display(scope: &Scope<'_>, error: ReconcileError) -> ReconcileError {
    ReconcileError { message: json::shorten(&scope.secrets.redact(&error.message), MESSAGE_LIMIT), ..error }
}

/// Ends a reconcile that a gate has stopped. Status and Events show only whether a gate could not be evaluated.
pub(crate) async fn run_gated(ctx: &mut Context<'_, impl World>, memory: &Memory) -> Result<Ending, Abort> {
    explain_stored(ctx);
    if ctx.is_incomplete_dry_run() {
        return Ok(Ending::Gated);
    }
    if !ctx.skipped.has_gate {
        ctx.skipped = Skipped::default();
    }
    ctx.report.active_events = Some(ctx.skipped_warning().into_iter().collect());
    let stored = ctx.scope.data()["status"].clone();
    let had_gate =
        conditions::find(&stored, SKIPPED).is_some_and(|old| old["reason"] == SkippedReason::Gate.as_str());
    if ctx.skipped.has_gate || had_gate {
        if let Err(error) = write::write(ctx, memory, &stored, stored.clone(), true).await? {
            ctx.notice(format!("{}: cannot write status: {error}", ctx.cr()));
        }
        // Another reconcile would only stop at the gate again.
        ctx.report.again = false;
    }
    Ok(Ending::Gated)
}

/// For a dry run that does not reach this phase: explains fields and events by the result in the stored status.
pub(crate) fn explain_stored(ctx: &mut Context<'_, impl World>) {
    if !ctx.explains() {
        return;
    }
    let outcomes = stored_outcomes(&ctx.scope.data()["status"]);
    ctx.scope.withhold(Needs::EXTERNAL, "the reconcile did not get to its calls");
    fields::explain(ctx, outcomes);
    explain_events(ctx, outcomes);
    let is_gated = !ctx.is_incomplete_dry_run();
    let gated = if is_gated { "not reached, since the pass is gated; " } else { "" };
    ctx.explain(|all| {
        for item in all.status.iter_mut().chain(&mut all.events) {
            item.result = format!("{gated}by the stored status: {}", item.result);
            item.is_true = item.is_true.filter(|_| !is_gated);
        }
    });
}

/// The outcomes of the reconcile that wrote this status.
fn stored_outcomes(status: &Value) -> MetOutcomes {
    let ready = conditions::find(status, "Ready").unwrap_or(&Value::Null);
    let failure = !status["lastError"].is_null();
    let success = !failure && !ready.is_null() && ready["reason"] != ReadyReason::Waiting.as_str();
    MetOutcomes { success, failure, ready: ready["status"] == "True" }
}
