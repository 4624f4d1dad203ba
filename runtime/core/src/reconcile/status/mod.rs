//! The status phase: computes the CR's status and writes it once, whether the reconcile has succeeded or not.

mod active_events;
mod compute;
mod declared_events;
mod fields;
mod kstatus;
mod occurrences;
mod recovery;
mod write;

pub(crate) use compute::Inputs;
pub(crate) use recovery::recover_events;
use serde_json::Value;

use self::compute::{Computed, compute};
use self::declared_events::explain_events;
use self::recovery::stored_outcomes;
use self::write::{SkippedReason, Update};
use super::conditions::{self, GATED, MESSAGE_LIMIT, PAUSED, ROLLING_OUT};
use super::context::{Context, Skipped};
use super::memory::{Memory, UnconfirmedStatus};
use super::outcome::{Abort, MetOutcomes, NotReady, ReconcileError, ReconcileResult, ending};
use super::report::Ending;
use super::{children, external};
use crate::events::SKIPPED;
use crate::expr::{Needs, Scope};
use crate::{ApiError, json};

/// Of the writes that got no clear answer, at most one was stored.
const MAX_UNCONFIRMED: usize = 16;

/// The result of a reconcile, as its status shows it.
pub(crate) struct WrittenStatus {
    /// It is an error also if only the write of status has failed.
    pub result: ReconcileResult,
    not_ready: Option<NotReady>,
    /// False if the API server has not accepted the fields.
    pub is_stored: bool,
}

impl WrittenStatus {
    pub fn outcomes(&self) -> MetOutcomes {
        MetOutcomes::new(&self.result, self.not_ready.is_none())
    }

    pub fn ending(self) -> Ending {
        ending(self.result, self.not_ready)
    }
}

/// Writes the whole status, and leaves it in the scope. The events that are true go into the report.
pub(crate) async fn run(
    ctx: &mut Context<'_>,
    memory: &mut Memory,
    inputs: &Inputs,
    result: ReconcileResult,
) -> Result<WrittenStatus, Abort> {
    // Status can then still report that the limit was exceeded.
    ctx.scope.reset_steps(0);
    if result.is_err() {
        external::show_unreached_calls(ctx);
    }
    children::enrich(ctx).await;
    let written = compute_and_write(ctx, memory, Some(inputs), result).await?;
    explain_events(ctx, written.outcomes());
    Ok(written)
}

/// Writes only what tells of the result, for a CR that is being deleted.
pub(crate) async fn run_deleting(
    ctx: &mut Context<'_>,
    memory: &mut Memory,
    result: ReconcileResult,
) -> Result<WrittenStatus, Abort> {
    [PAUSED, GATED, ROLLING_OUT].into_iter().for_each(|name| ctx.show_condition(name, None));
    compute_and_write(ctx, memory, None, result).await
}

async fn compute_and_write(
    ctx: &mut Context<'_>,
    memory: &mut Memory,
    inputs: Option<&Inputs>,
    result: ReconcileResult,
) -> Result<WrittenStatus, Abort> {
    let (stored, is_whole) = (ctx.scope.data()["status"].clone(), inputs.is_some());
    let result = result.map_err(|error| for_display(&ctx.scope, error));
    let Computed { status, not_ready } = compute(ctx, memory, &stored, &result, inputs);
    let written = WrittenStatus { result, not_ready, is_stored: true };
    let Err(error) = write_with_events(ctx, memory, &stored, status, &written, is_whole).await? else {
        return Ok(written);
    };

    // The API server may have rejected one of the fields, so the error is written without them.
    ctx.report.schema_may_be_stale = true;
    let earlier = written.result.err().map(|error| format!("{}; ", error.message)).unwrap_or_default();
    let error = ReconcileError::new(format!("{earlier}cannot write status: {error}"));
    let result = Err(for_display(&ctx.scope, error));
    let Computed { status, not_ready } = compute(ctx, memory, &stored, &result, None);
    let written = WrittenStatus { result, not_ready, is_stored: false };
    // If this is rejected too, the error still reaches the log and an Event.
    let _ = write_with_events(ctx, memory, &stored, status, &written, is_whole).await?;
    Ok(written)
}

/// With `has_events`, it evaluates the events, and leaves them in the report once the write has an answer.
async fn write_with_events(
    ctx: &mut Context<'_>,
    memory: &mut Memory,
    stored: &Value,
    status: Value,
    written: &WrittenStatus,
    has_events: bool,
) -> Result<Result<(), ApiError>, Abort> {
    let declared = has_events.then(|| declared_events::evaluate(ctx, written.outcomes()));
    let Update { status, patch } = write::plan(ctx, memory, stored, status, has_events && written.is_stored);
    let mut events =
        declared.map(|declared| active_events::complete(ctx, declared, &status, &written.result));
    let changed = patch.as_ref().map(|_| &status);
    active_events::store_ahead(ctx, memory, events.as_deref_mut().unwrap_or_default(), stored, changed)
        .await?;
    let (cr, mut answer) = (ctx.cr().clone(), Ok(()));
    if let Some(patch) = patch {
        answer = write::send(ctx, stored, &patch).await?;
        if answer.as_ref().is_err_and(|error| !error.is_final())
            && let Some(events) = events.clone()
        {
            let unconfirmed = &mut memory.extend().unconfirmed_statuses;
            unconfirmed.truncate(MAX_UNCONFIRMED - 1);
            unconfirmed.push(UnconfirmedStatus { cr, patch, events });
        }
    }
    note_unstored_failure(memory, stored, answer.is_err().then_some(&status));
    // A first try that fails is followed by a second, whose events count instead.
    if answer.is_ok() || !written.is_stored {
        ctx.report.active_events = events;
    }
    Ok(answer)
}

/// The id of a failure follows from its transition of `Ready`, so a later write must store the same time.
fn note_unstored_failure(memory: &mut Memory, stored: &Value, unstored: Option<&Value>) {
    let is_false = |status| conditions::find(status, "Ready").is_some_and(|ready| ready["status"] == "False");
    match unstored {
        Some(status) if is_false(status) && !is_false(stored) => {
            memory.extend().failing_since =
                active_events::last_ready_transition(status).and_then(|time| time.parse().ok());
        }
        Some(_) => {}
        None => memory.extended_mut().into_iter().for_each(|it| it.failing_since = None),
    }
}

fn for_display(scope: &Scope<'_>, error: ReconcileError) -> ReconcileError {
    ReconcileError { message: json::shorten(&scope.secrets.redact(&error.message), MESSAGE_LIMIT), ..error }
}

/// Ends a reconcile that is held. Status and Events show only what holds it, whether a gate could not be evaluated,
/// and what was not delivered. For a paused CR they show only that.
pub(crate) async fn run_gated(ctx: &mut Context<'_>, memory: &mut Memory) -> Result<(), Abort> {
    explain_stored(ctx);
    if ctx.is_incomplete_dry_run() {
        return Ok(());
    }
    if !ctx.skipped.has_gate {
        ctx.skipped = Skipped::default();
    }
    if !ctx.is_paused() {
        ctx.report.active_events = Some(ctx.summary_warnings());
        active_events::store(ctx, memory, Vec::new(), |_| true).await?;
    }
    let stored = ctx.scope.data()["status"].clone();
    // Installations may divide a kind by their gates. The one that lets the CR through removes the condition.
    if memory.gated_generation == ctx.cr().generation && conditions::find(&stored, GATED).is_none() {
        ctx.conditions.retain(|(name, _)| *name != GATED);
    }
    let had_gate =
        conditions::find(&stored, SKIPPED).is_some_and(|old| old["reason"] == SkippedReason::Gate.as_str());
    let shows_skipped = ctx.skipped.has_gate || had_gate;
    let shows_hold = ctx
        .conditions
        .iter()
        .any(|(name, cause)| cause.is_some() || conditions::find(&stored, name).is_some());
    if (shows_skipped || shows_hold || write::has_delivery_conditions(ctx, memory, &stored))
        && let Some(patch) = write::plan(ctx, memory, &stored, stored.clone(), shows_skipped).patch
    {
        if let Err(error) = write::send(ctx, &stored, &patch).await? {
            ctx.notice(format!("{}: cannot write status: {error}", ctx.cr()));
        }
        // Another reconcile would only stop at the gate again.
        ctx.report.again = false;
    }
    if conditions::find(&ctx.cr().value()["status"], GATED).is_some() {
        memory.gated_generation = ctx.cr().generation;
    }
    Ok(())
}

/// For a dry run that does not reach this phase: explains fields and events by the result in the stored status.
pub(crate) fn explain_stored(ctx: &mut Context<'_>) {
    if !ctx.explains() {
        return;
    }
    let outcomes = stored_outcomes(&ctx.scope.data()["status"]);
    ctx.scope.withhold(Needs::EXTERNAL, "the reconcile did not get to its calls");
    let is_gated = !ctx.is_incomplete_dry_run();
    if is_gated {
        ctx.scope.withhold(Needs::CHILDREN, "the reconcile did not get to its children");
    }
    fields::explain(ctx, outcomes);
    explain_events(ctx, outcomes);
    let gated = if is_gated { "not reached, since the pass is gated; " } else { "" };
    ctx.explain(|all| {
        for item in all.status.iter_mut().chain(&mut all.events) {
            item.result = format!("{gated}by the stored status: {}", item.result);
            item.is_true = item.is_true.filter(|_| !is_gated);
        }
    });
}
