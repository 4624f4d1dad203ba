//! One CR's part in a staged rollout: whether it gets the Katalog's revision now, and whether the rollout then waits
//! for it. [`crate::rollout`] chooses the waves.

use serde_json::Value;

use super::children::ChildSet;
use super::conditions::{self, ROLLING_OUT};
use super::context::Context;
use super::cr;
use super::memory::{GateState, Memory};
use super::outcome::Abort;
use crate::json;
use crate::object::record::RolloutRecord;
use crate::rollout::{Rollout, Standing};

const PENDING: &str = "Pending";
const HALTED: &str = "Halted";

/// What is known of a CR that has another revision.
#[derive(Clone, Copy, Default)]
struct Outdated {
    /// Whether it is new or edited, or a person has asked for its reconcile.
    is_wanted_now: bool,
    is_ready: bool,
    is_admitted: bool,
}

/// None if it has to wait. Otherwise, whether the rollout is to wait for it.
fn decide(record: Option<&RolloutRecord>, revision: &str, cr: Outdated) -> Option<bool> {
    match record {
        // The failed wave of an earlier revision is the first of this one, so that no more CRs are put at risk.
        Some(record) if record.awaited => Some(true),
        // One that was not ready before must not hold up the others.
        _ if cr.is_admitted => Some(cr.is_ready),
        Some(record) if record.never_ready => Some(false),
        Some(record) if !cr.is_ready && record.previous.as_deref() == Some(revision) => Some(false),
        _ => cr.is_wanted_now.then_some(false),
    }
}

/// Returns whether the reconcile goes on. The CR's record then has the revision, before any child does.
pub(super) async fn take_turn(
    ctx: &mut Context<'_>,
    memory: &mut Memory,
    is_requested: bool,
) -> Result<bool, Abort> {
    let Some(rollout) = &ctx.steps.rollout else {
        ctx.show_condition(ROLLING_OUT, None);
        if ctx.record.rollout.take().is_some() {
            cr::save_record(ctx, memory, false).await?;
        }
        return Ok(true);
    };
    let (revision, record) = (&*rollout.revision, ctx.record.rollout.as_ref());
    if record.is_some_and(|record| record.revision == revision) {
        return Ok(true);
    }
    let status = &ctx.scope.data()["status"];
    let is_edited = status["observedGeneration"].as_i64().is_some_and(|seen| seen != ctx.cr().generation);
    let is_new = record.is_none() && conditions::find(status, "Ready").is_none() && cr::is_new(ctx);
    let cr = Outdated {
        is_wanted_now: is_requested || is_edited || is_new,
        is_ready: conditions::is_ready(status) || !ctx.operator.reports_ready(ctx.kind),
        is_admitted: is_admitted(ctx, revision),
    };
    let Some(awaited) = decide(record, revision, cr) else {
        wait(ctx, memory, rollout, cr.is_ready);
        return Ok(false);
    };
    if ctx.dry_run.is_some() {
        ctx.notice("`runtime.rollout` brings these changes to existing CRs in waves".to_owned());
        return Ok(true);
    }
    let next = RolloutRecord {
        revision: revision.to_owned(),
        previous: record.map(|record| record.revision.clone()),
        generation: awaited.then_some(ctx.cr().generation),
        awaited,
        never_ready: record.map_or(is_new && ctx.world.rollout_turn().has_pending, |it| it.never_ready),
    };
    let earlier = ctx.record.rollout.replace(next);
    cr::save_record(ctx, memory, false).await.inspect_err(|_| ctx.record.rollout = earlier)?;
    Ok(true)
}

/// A diff shows where the rollout leads. An explanation sees only one CR, so it relies on its status.
fn is_admitted(ctx: &Context<'_>, revision: &str) -> bool {
    if ctx.dry_run.is_none() {
        return ctx.world.rollout_turn().is_admitted;
    }
    !ctx.explains() || stored_reason(ctx, revision).is_none()
}

/// Why the CR's status says that it waits for this revision, if it does.
fn stored_reason(ctx: &Context<'_>, revision: &str) -> Option<&'static str> {
    let stored = conditions::find(&ctx.scope.data()["status"], ROLLING_OUT)?;
    let reason = [PENDING, HALTED].into_iter().find(|reason| stored["reason"] == *reason);
    reason.filter(|_| json::text(stored, &["message"]).contains(revision))
}

fn wait(ctx: &mut Context<'_>, memory: &mut Memory, rollout: &Rollout, is_ready: bool) {
    let labels = &ctx.scope.data()["metadata"]["labels"];
    let is_canary = rollout.canary.as_ref().is_some_and(|canary| canary.matches(labels));
    ctx.report.standing = Some(Standing::Pending { is_canary, is_ready });
    // Its wave must not be filtered out by `enqueueGate`.
    memory.gate = GateState { admitted: true, waiting: true, ..memory.gate };
    let revision = &rollout.revision;
    // A new process rewrites nothing while it finds out whether the rollout has halted.
    let is_halted =
        ctx.world.rollout_turn().is_halted.unwrap_or(stored_reason(ctx, revision) == Some(HALTED));
    let (reason, why) = match is_halted {
        true => (HALTED, "is halted, because CRs that have got it are failing"),
        false => (PENDING, "has yet to reach this CR"),
    };
    let message =
        format!("the rollout of revision {revision} {why}; the CR is not reconciled unless you edit it");
    ctx.hold(ROLLING_OUT, reason, message);
}

/// Sets the standing of a CR that a pause or a gate holds.
pub(super) fn step_aside(ctx: &mut Context<'_>) {
    let Some(rollout) = ctx.steps.rollout.as_ref().filter(|_| ctx.report.standing.is_none()) else { return };
    let standing = match ctx.record.rollout.as_ref().filter(|record| *record.revision == *rollout.revision) {
        Some(record) if !record.awaited => Standing::Updated,
        // A gate does not excuse it, but a pause is how a person lets the rollout go on.
        Some(_) if !ctx.is_paused() => Standing::Updating,
        _ => Standing::Skipped,
    };
    ctx.report.standing = Some(standing);
    if standing != Standing::Updating && !ctx.is_paused() {
        ctx.show_condition(ROLLING_OUT, None);
    }
}

/// Notes a StatefulSet that is ready although its Pods have not tried its template, and so proves nothing.
pub(super) fn note_old_pods(ctx: &mut Context<'_>, children: &ChildSet) {
    let has_old_pods = |set: Value| {
        let count = |key: &str| set["status"][key].as_i64().unwrap_or_default();
        set["spec"]["updateStrategy"]["type"] == "OnDelete" && count("updatedReplicas") < count("replicas")
    };
    if ctx.steps.rollout.is_some() {
        let mut sets = children.owned.values().filter(|child| child.type_ref().kind == "StatefulSet");
        ctx.with_old_pods = sets.find(|set| has_old_pods(set.value())).map(ToString::to_string);
    }
}

/// Decides whether the rollout waits for the CR, once its readiness is known.
pub(super) fn judge(ctx: &mut Context<'_>, was_ready: bool, is_ready: bool) {
    let Some(rollout) = ctx.steps.rollout.as_ref().filter(|_| ctx.dry_run.is_none()) else { return };
    let generation = Some(ctx.cr().generation);
    let Some(record) = ctx.record.rollout.as_mut().filter(|it| *it.revision == *rollout.revision) else {
        return;
    };
    // A Pod without probes is ready for a moment before it crashes.
    let has_relapsed =
        was_ready && record.generation == generation && ctx.world.rollout_turn().is_in_progress;
    let untried = ctx.with_old_pods.as_ref().filter(|_| record.awaited);
    let is_healthy = is_ready && ctx.unready_patched.is_none();
    record.awaited = untried.is_some() || (!is_healthy && (record.awaited || has_relapsed));
    record.never_ready &= !is_ready;
    let awaited = match (untried, &ctx.unready_patched) {
        (Some(set), _) => format!("you to delete the old Pods of {set}, which has the strategy OnDelete"),
        (None, Some((_, why))) => format!("an object that it patches: {why}"),
        (None, None) => "it to be ready".to_owned(),
    };
    let message = format!("this CR has revision {}, whose rollout waits for {awaited}", rollout.revision);
    let cause = record.awaited.then_some(("Updating", message));
    ctx.show_condition(ROLLING_OUT, cause);
}

/// Stores what [`judge`] has decided, and reports the CR's standing.
pub(super) async fn finish(
    ctx: &mut Context<'_>,
    memory: &mut Memory,
    has_failed: bool,
) -> Result<(), Abort> {
    let Some(rollout) = ctx.steps.rollout.as_ref().filter(|_| ctx.dry_run.is_none()) else { return Ok(()) };
    let Some(record) = ctx.record.rollout.as_ref().filter(|it| *it.revision == *rollout.revision) else {
        ctx.report.standing = Some(Standing::Skipped);
        return Ok(());
    };
    // The reconcile that follows at once may still change a child.
    let is_unfinished = ctx.report.again && record.generation == Some(ctx.cr().generation);
    let has_failed = has_failed || matches!(ctx.unready_patched, Some((true, _)));
    ctx.report.standing = Some(match record.awaited {
        true if has_failed || !ctx.scope.pod_failures.is_empty() => Standing::Failed,
        true => Standing::Updating,
        false if is_unfinished && !memory.is_unsettled => Standing::Updating,
        false => Standing::Updated,
    });
    cr::save_record(ctx, memory, false).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_failed_wave_an_edit_and_a_way_back_go_ahead_of_their_turn() {
        let record = |previous: &str, awaited| RolloutRecord {
            revision: "old".into(),
            previous: Some(previous.into()),
            generation: None,
            awaited,
            never_ready: false,
        };
        let (unready, ready) = (Outdated::default(), Outdated { is_ready: true, ..Outdated::default() });
        for (at, (record, cr, expected)) in [
            (None, ready, None),
            (None, Outdated { is_admitted: true, ..ready }, Some(true)),
            (None, Outdated { is_admitted: true, ..unready }, Some(false)),
            (None, Outdated { is_wanted_now: true, ..ready }, Some(false)),
            (Some(record("older", true)), unready, Some(true)),
            (Some(record("older", false)), unready, None),
            (Some(record("new", false)), unready, Some(false)),
            (Some(RolloutRecord { never_ready: true, ..record("older", false) }), unready, Some(false)),
            (Some(record("new", false)), ready, None),
        ]
        .into_iter()
        .enumerate()
        {
            assert_eq!(decide(record.as_ref(), "new", cr), expected, "case {at}");
        }
    }
}
