//! The settle phase: decides what has become of each pending Event. It has two halves. What status must show is
//! decided before that is written. An Event counts as handled only afterwards, since status may be what handles it.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use super::context::Context;
use super::cr;
use super::deliveries::{Delivery, State};
use super::memory::Memory;
use super::outcome::{Abort, ErrorKind, MetOutcomes, ReconcileError, ReconcileResult, catch_failure};
use crate::events::{Backlog, Occurrence, Progress, SetAsideEvent};
use crate::object::event_record::Position;
use crate::{json, well_known};

const STORE_RETRY: Duration = Duration::from_secs(5);

/// Which of the listed Events the reconcile as a whole has handled.
#[derive(Clone, Copy, Default)]
pub(crate) struct Success {
    /// It has succeeded, apart from the Events that are retried on their own.
    pub of_the_rest: bool,
    pub of_all: bool,
}

/// Sets aside what was refused, and fails a reconcile that has succeeded while an Event's work is failing.
pub(crate) fn before_status(
    ctx: &mut Context<'_>,
    memory: &mut Memory,
    result: ReconcileResult,
) -> (ReconcileResult, Success) {
    let call_error = ctx.deliveries.call_error.take();
    let result =
        result.and_then(|progress| call_error.map_or(Ok(progress), |error| Err(ReconcileError::new(error))));
    report_dropped(ctx);
    let of_the_rest = MetOutcomes::new(&result, false).success;
    let mut deliveries = std::mem::take(&mut ctx.deliveries.all);
    let (mut retried, mut failed_job) = (None, None);
    for delivery in &mut deliveries {
        let Some(position) = &mut delivery.position else { continue };
        let retries = memory.retries(delivery.index);
        for listed in &delivery.listed {
            if let State::Refused { error, job } = &listed.state {
                ctx.set_aside(position, &listed.occurrence, error, job.clone());
                retries.forget(listed.occurrence.key);
            }
        }
        position.limit_set_aside(ctx.world.now());
        retried =
            retried.or(delivery.pending.iter().find_map(|one| retries.error(one.key)).map(str::to_owned));
        failed_job = failed_job.or(why_a_job_failed(delivery));
        let errors: Vec<_> = delivery.listed.iter().map(|it| retries.error(it.occurrence.key)).collect();
        if !errors.is_empty() {
            ctx.scope
                .update("events", |events| show_errors(&mut events[&delivery.subscription.name], &errors));
        }
    }
    ctx.deliveries.all = deliveries;
    if let Some(error) = memory.extended().and_then(|it| it.store_error.clone()) {
        ctx.skip(error);
    }
    let result = result.and_then(|progress| match (retried, failed_job) {
        (Some(error), _) => Err(ReconcileError::new(error)),
        (None, Some(why)) => Err(ReconcileError::terminal(ErrorKind::ChildFailed, why)),
        (None, None) => Ok(progress),
    });
    let of_all = MetOutcomes::new(&result, false).success;
    (result, Success { of_the_rest, of_all })
}

/// Reports the undelivered Events of a subscription whose `pending` the Katalog no longer reads.
fn report_dropped(ctx: &mut Context<'_>) {
    let has_events = |position: &Position| !(position.waiting.is_empty() && position.set_aside.is_empty());
    let dropped = ctx
        .record
        .subscriptions
        .iter()
        .filter(|(name, position)| !ctx.operator.reads_pending_of(name) && has_events(position));
    for name in Vec::from_iter(dropped.map(|(name, _)| name.clone())) {
        ctx.skip(format!(
            "the undelivered Events of {name} are dropped, since nothing reads its `pending` any more"
        ));
    }
}

fn show_errors(view: &mut serde_json::Value, errors: &[Option<&str>]) {
    for (item, error) in view["pending"].as_array_mut().into_iter().flatten().zip(errors) {
        match error {
            Some(error) => item["error"] = (*error).into(),
            None => drop(json::map(item).remove("error")),
        }
    }
}

fn why_a_job_failed(delivery: &Delivery<'_>) -> Option<String> {
    let (newest, id) = delivery
        .set_aside()
        .into_iter()
        .rfind(|(one, _)| one.job.is_some())
        .map(|(one, it)| (one, it.id()))?;
    let error = if newest.error.is_empty() { "a Job has failed" } else { &newest.error };
    Some(format!("{error}; to run it again, annotate the CR with {}={id}", well_known::REPLAY))
}

/// Copies the Events that are still needed, and stores the positions.
pub(crate) async fn after_status(
    ctx: &mut Context<'_>,
    memory: &mut Memory,
    success: Success,
) -> Result<(), Abort> {
    if ctx.dry_run.is_some() || (ctx.deliveries.all.is_empty() && ctx.record.subscriptions.is_empty()) {
        return Ok(());
    }
    let mut positions =
        memory.extend().unsaved_positions.take().unwrap_or_else(|| ctx.record.subscriptions.clone());
    positions.retain(|name, _| ctx.operator.reads_pending_of(name));
    let (mut backlog, mut needed, mut still_pending) = (Backlog::default(), Vec::new(), HashSet::new());
    let deliveries = std::mem::take(&mut ctx.deliveries.all);
    let is_complete =
        deliveries.len() == ctx.operator.subscriptions.iter().filter(|it| it.lists_occurrences()).count();
    for mut delivery in deliveries {
        let pending = left_pending(ctx, &delivery, success);
        ctx.report.has_handled_events |= pending.len() < delivery.pending.len();
        ctx.report.again |= goes_on(&delivery, pending.len());
        if let Some(position) = &mut delivery.position {
            position.advance(&delivery.known, &pending, delivery.last_handled, delivery.lag);
        }
        needed.extend(add_to_backlog(&mut backlog, &delivery, &pending));
        positions.extend(delivery.position.map(|position| (delivery.subscription.name.clone(), position)));
        still_pending.extend(pending.iter().map(|one| one.key));
    }
    let extended = memory.extend();
    extended.event_calls.retain(|(_, key), _| still_pending.contains(key));
    extended.unsaved_positions = Some(positions.clone());

    let mut keys = HashSet::new();
    needed.retain(|one| keys.insert(one.key));
    let copied = if needed.is_empty() { Ok(()) } else { ctx.world.copy_events(&needed).await };
    backlog.progress.iter_mut().for_each(|progress| progress.is_copied = copied.is_ok());
    ctx.report.backlog = Some(backlog).filter(|_| is_complete);
    let copied =
        copied.map_err(|error| format!("pending and recent Events are not safe from expiry: {error}"));
    // A paused CR is not written to. Its Events are still copied, or they would expire unseen.
    let saved = if ctx.is_paused() { Ok(()) } else { save(ctx, memory, positions).await? };

    let error = copied.and(saved).err();
    if error.is_some() {
        ctx.scope.wake_after(STORE_RETRY);
    }
    // Status is written already, so the next reconcile shows it.
    ctx.report.again |= error.is_some() != memory.extend().store_error.is_some();
    memory.extend().store_error = error;
    Ok(())
}

fn left_pending(ctx: &Context<'_>, delivery: &Delivery<'_>, success: Success) -> Vec<Arc<Occurrence>> {
    let has_run = match delivery.subscription.handlers {
        _ if ctx.steps.reconciler.is_some() => success.of_the_rest && ctx.deliveries.is_reconciled,
        0 => success.of_all,
        handlers => delivery.handlers_run == handlers,
    };
    let finished = delivery.listed.iter().filter(|listed| match listed.state {
        State::Passing => has_run,
        State::Refused { .. } => true,
        _ => false,
    });
    let finished: HashSet<_> = finished.map(|listed| listed.occurrence.key).collect();
    delivery.pending.iter().filter(|one| !finished.contains(&one.key)).cloned().collect()
}

/// Whether another reconcile should follow at once.
fn goes_on(delivery: &Delivery<'_>, left: usize) -> bool {
    let has_finished_some = left < delivery.pending.len();
    let has_failed_some = delivery.listed.iter().any(|listed| listed.state == State::Failed);
    let has_unlisted = delivery.listed.len() < delivery.pending.len();
    // A finished Job makes room for the next, and can be pruned.
    delivery.can_go_on
        || (has_finished_some && (left > 0 || delivery.subscription.has_jobs))
        || (has_failed_some && has_unlisted)
}

/// Returns the occurrences that need a copy and have none.
fn add_to_backlog(
    backlog: &mut Backlog,
    delivery: &Delivery<'_>,
    pending: &[Arc<Occurrence>],
) -> Vec<Arc<Occurrence>> {
    let oldest = |list: &[Arc<Occurrence>]| list.iter().map(|one| one.arrived).min();
    let set_aside = delivery.set_aside();
    backlog.set_aside.extend(set_aside.iter().map(|(one, occurrence)| SetAsideEvent {
        subscription: delivery.subscription.name.clone(),
        occurrence: Arc::clone(occurrence),
        error: one.error.clone(),
    }));
    backlog.pending += pending.len();
    backlog.oldest = backlog.oldest.into_iter().chain(oldest(pending)).min();
    backlog.has_gap |= delivery.position.as_ref().is_some_and(|position| position.gap.is_some());
    backlog.progress.push(Progress {
        subscription: delivery.index,
        seen: delivery.seen,
        oldest: oldest(pending).into_iter().chain(oldest(&delivery.recent)).min(),
        is_copied: false,
    });
    let needed = pending.iter().chain(&delivery.recent).map(|one| one.key);
    let needed: HashSet<_> = needed.chain(set_aside.iter().map(|(one, _)| one.key)).collect();
    delivery.uncopied.iter().filter(|one| needed.contains(&one.key)).cloned().collect()
}

/// The positions stay in memory until they are stored.
async fn save(
    ctx: &mut Context<'_>,
    memory: &mut Memory,
    positions: BTreeMap<String, Position>,
) -> Result<Result<(), String>, Abort> {
    let requests = Vec::from_iter(ctx.deliveries.requests.iter().copied());
    let saved =
        cr::save_event_record(ctx, memory, |record| record.subscriptions = positions, &requests).await;
    let saved = catch_failure(saved)?;
    memory.extend().unsaved_positions.take_if(|_| saved.is_ok());
    Ok(saved.map_err(|error| format!("a restart would deliver the handled Events again: {}", error.message)))
}
