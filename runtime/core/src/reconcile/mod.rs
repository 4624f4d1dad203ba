//! One reconcile of one CR. It is written once, against [`World`], for the cluster and the simulator alike.
//!
//! The phases run in this order, and each has a module:
//!
//! | Phase | What it does |
//! |---|---|
//! | `prepare` | Reads what templates see. It comes first, because the gates read that too. |
//! | `gate` | Evaluates `preReconcile`, and may end the reconcile. So may a pause before it, and a rollout after it. |
//! | `admit` | Validates and mutates the CR, and sets its labels and finalizers. |
//! | `decide` | Makes the `external` calls, and works out which children should exist. |
//! | `apply` | Creates, updates and prunes the children, and applies the patches. |
//! | `status` | Writes the CR's status, also after an error, and lists the Events that the scheduler is to record. |
//! | `settle` | Stores which pending Events were handled or set aside. Its first half comes before `status`. |
//! | `finalize` | Replaces all of the above for a CR that is being deleted. |
//!
//! The other modules are what several phases use. None of them uses a phase.

mod admit;
mod apply;
mod approval;
mod children;
mod conditions;
mod context;
mod cr;
mod decide;
mod deliveries;
mod external;
mod finalize;
mod gate;
mod jobs;
mod manifest;
mod memory;
mod on_call;
mod outcome;
mod ownership;
mod patches;
mod prepare;
mod render;
mod report;
mod rollout;
mod settle;
mod status;
mod undelivered;

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

pub use admit::review;
pub use conditions::GATED;
pub use external::{parse_status, parse_url};
pub use memory::Memory;
pub use ownership::{holds_data, is_go_child};
pub use patches::check_body as check_patch;
pub use render::parse_time;
pub use report::{Changed, Deletions, Ending, EventCause, GateInput, Report, Verb};
use serde_json::Value;

use self::approval::Approval;
use self::context::Context;
use self::external::Calls;
use self::outcome::{Abort, catch_failure};
use self::ownership::WriteState;
use crate::dry_run::DryRun;
use crate::events::Backlog;
use crate::schema::Kind;
use crate::{Object, Operator, World};

type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// How often a CR is reconciled if it reads something that cannot be watched.
const POLL_INTERVAL: Duration = Duration::from_secs(30);

/// Reconciles one CR once. The future is boxed so that its code is compiled here, and not again in each caller's crate.
pub fn run<'a>(
    operator: &'a Operator,
    kind: &'a Arc<Kind>,
    cr: Arc<Object>,
    gate_input: GateInput,
    memory: &'a mut Memory,
    world: &'a dyn World,
) -> BoxFuture<'a, Report> {
    Box::pin(async move {
        let mut ctx = Context::new(operator, kind, cr, world, None);
        let ending = run_phases(&mut ctx, memory, gate_input).await;
        finish(ctx, memory, ending)
    })
}

/// Reconciles one CR with an empty memory, and records in `dry_run` why each step went as it did.
pub(crate) fn run_dry<'a>(
    operator: &'a Operator,
    cr: &'a Arc<Object>,
    gate_input: GateInput,
    dry_run: &'a mut DryRun,
    world: &'a dyn World,
) -> BoxFuture<'a, Report> {
    Box::pin(async move {
        let memory = &mut Memory::default();
        let mut ctx = Context::new(operator, cr.kind(), cr.clone(), world, Some(dry_run));
        let ending = run_phases(&mut ctx, memory, gate_input).await;
        finish(ctx, memory, ending)
    })
}

async fn run_phases(
    ctx: &mut Context<'_>,
    memory: &mut Memory,
    gate_input: GateInput,
) -> Result<Ending, Abort> {
    let is_excluded = ctx.is_in_excluded_namespace();
    if ctx.cr().terminating || is_excluded || ctx.world.has_opted_out() {
        ctx.report.backlog = ctx.operator.lists_occurrences().then(Backlog::default);
    }
    if is_excluded && !ctx.cr().terminating {
        return Ok(Ending::Done);
    }
    // An unreadable record must not block the CR's deletion.
    let loaded = cr::load_record(ctx, memory);
    if ctx.cr().terminating {
        status::recover_events(ctx, memory);
        return finalize::run(ctx, memory).await;
    }
    let mut calls = Calls::default();
    let prepared = prepare::run(ctx, memory, &mut calls, &loaded).await;
    status::recover_events(ctx, memory);
    if on_call::is_paused(ctx, memory) {
        return end_held(ctx, memory).await;
    }
    if ctx.world.has_opted_out() {
        return finalize::opt_out(ctx, memory).await;
    }
    // A person's request is carried out whatever `enqueueGate` says.
    let is_requested = on_call::is_requested(ctx, memory);
    let admitted = is_requested || !ctx.deliveries.requests.is_empty();
    let gate_input = gate_input.and(GateInput { admitted, ..GateInput::NONE });
    if !gate::run(ctx, memory, &mut calls, gate_input).await {
        return end_held(ctx, memory).await;
    }
    let has_turn = match &loaded {
        Ok(()) => catch_failure(rollout::take_turn(ctx, memory, is_requested).await)?,
        Err(_) => Ok(true),
    };
    if let Ok(false) = has_turn {
        return end_held(ctx, memory).await;
    }
    report_if_slowed(ctx, memory);

    // An error skips the remaining phases of this block. Status is written all the same, from what is known.
    let (mut approval, mut writes) = (Approval::new(memory), WriteState::default());
    let (mut violations, mut reconciler_status) = (None, Value::Null);
    let applied = async {
        loaded.and(prepared)?;
        has_turn.clone().map_err(Abort::Failed)?;
        let admitted = admit::run(ctx, memory, &mut calls, &mut approval, &writes).await;
        violations = admitted.violations;
        admitted.result?;
        let decided = decide::run(ctx, memory, &mut calls, &mut writes).await;
        reconciler_status = decided.reconciler_status;
        apply::run(ctx, memory, &mut writes, &mut approval, decided.plan?).await
    };
    let result = catch_failure(applied.await)?;
    let result = approval.add_to_result(ctx, result);
    if ctx.is_incomplete_dry_run() {
        status::explain_stored(ctx);
        return Ok(Ending::Done);
    }

    let (result, success) = settle::before_status(ctx, memory, result);
    let written = status::run(ctx, memory, &status::Inputs { violations, reconciler_status }, result).await?;
    if written.outcomes().success {
        calls.forget_unused(memory);
    }
    approval.end(&mut ctx.report, memory);
    settle::after_status(ctx, memory, if written.is_stored { success } else { settle::Success::default() })
        .await?;
    if is_requested {
        on_call::remember_handled(ctx, memory);
    }
    if has_turn.is_ok() {
        rollout::finish(ctx, memory, written.result.is_err()).await?;
    }
    Ok(written.ending())
}

/// Ends a reconcile that a pause, a gate or a rollout holds.
async fn end_held(ctx: &mut Context<'_>, memory: &mut Memory) -> Result<Ending, Abort> {
    rollout::step_aside(ctx);
    status::run_gated(ctx, memory).await?;
    settle::after_status(ctx, memory, settle::Success::default()).await?;
    Ok(Ending::Gated)
}

fn report_if_slowed(ctx: &mut Context<'_>, memory: &Memory) {
    if memory.is_unsettled {
        let why = "a status field may depend on itself, or another controller may be undoing its writes";
        ctx.skip(format!("the CR does not settle, so its reconciles are slowed: {why}"));
    }
}

/// Completes the report, however the phases have ended.
fn finish(mut ctx: Context<'_>, memory: &mut Memory, ending: Result<Ending, Abort>) -> Report {
    ctx.report.ending = ending.unwrap_or_else(Abort::into_ending);
    if ctx.report.deletions == Deletions::Unknown {
        approval::report_without_pruning(&mut ctx, memory);
    }
    gate::end(&mut memory.gate, &ctx.report.ending);
    let (wake_at, polls) = ctx.scope.requeue_request();
    ctx.report.wake_at = wake_at;
    ctx.report.resync = ctx.operator.tuning.resync.or(polls.then_some(POLL_INTERVAL));
    if let Some(dry_run) = ctx.dry_run {
        dry_run.secrets = ctx.scope.secrets;
    }
    ctx.report
}
