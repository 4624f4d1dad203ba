//! Works out which occurrences of a subscription are pending or recent, and which of them this reconcile lists.

use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::{gaps, requests};
use crate::events::{Occurrence, Query, Retries, Selected, Topic, namespace_for};
use crate::object::event_record::Position;
use crate::reconcile::context::Context;
use crate::reconcile::deliveries::{Delivery, Listed};
use crate::reconcile::memory::Memory;
use crate::{ApiError, json, well_known};

const MAX_PENDING: usize = 10_000;
const MAX_LISTED: usize = 100;
/// How many a reconcile lists while too many others have a long list.
const FEW: usize = 2;
const MAX_RECENT: usize = 1000;

/// Adds the subscription's delivery to the context, and returns the values of `pending` and `recent`.
pub(super) fn list(
    ctx: &mut Context<'_>,
    memory: &mut Memory,
    index: usize,
    topics: &[Topic],
    was_abandoned: bool,
) -> Result<[Vec<Value>; 2], ApiError> {
    let (subscription, now) = (&ctx.operator.subscriptions[index], ctx.world.now());
    let unsaved = memory.extended().and_then(|extended| extended.unsaved_positions.as_ref());
    let stored = unsaved.unwrap_or(&ctx.record.subscriptions).get(&subscription.name).cloned();
    let (is_first, last_handled) =
        (stored.is_none(), stored.as_ref().and_then(|it| it.handled.last().copied()));
    let mut position = subscription.reads_pending.then(|| stored.unwrap_or_else(|| first_position(ctx)));

    // An Event's arrival is in whole seconds.
    let window_start = subscription.window.map(|window| before(now, window));
    let earliest = window_start.map(|start| before(start, Duration::from_secs(2)));
    let listed =
        |it: &Position| Vec::from_iter(it.set_aside.iter().map(|one| one.key).chain(it.waiting.clone()));
    let query = Query {
        topics,
        since: position.iter().map(|position| position.since).chain(earliest).min().unwrap_or(now),
        keys: &position.as_ref().map(listed).unwrap_or_default(),
        namespace: namespace_for(ctx.cr()),
    };
    let occurrences = ctx.world.occurrences(index, &query)?;
    let known: Vec<_> = occurrences.found.iter().map(|found| found.occurrence.clone()).collect();
    let uncopied =
        occurrences.found.into_iter().filter(|found| !found.is_copied).map(|found| found.occurrence);

    let recent = recent(ctx, &known, subscription.window);
    let mut pending = Vec::new();
    if let Some(position) = &mut position {
        if is_first {
            carry_over(ctx, &subscription.name, position, &known, occurrences.lag);
        }
        gaps::report(ctx, position, &known, subscription.retention, was_abandoned);
        requests::follow(ctx, position, &known);
        pending = position.pending(&known);
        set_aside_overdue(ctx, memory.retries(index), position, &mut pending, subscription.retention);
    }
    let selected = select(ctx, memory, index, &pending);
    let retries = memory.retries(index);
    let mut views: Vec<_> = selected.iter().map(|one| one.occurrence.view()).collect();
    for (one, view) in selected.iter().zip(&mut views) {
        if let Some(error) = retries.error(one.occurrence.key) {
            view["error"] = error.into();
        }
    }
    if let Some(due) = retries.next_due(&pending, now) {
        ctx.scope.wake_at(due);
    }
    let recent_views = recent.iter().map(|one| one.view()).collect();
    ctx.deliveries.all.push(Delivery {
        listed: selected.into_iter().zip(&views).map(|(one, view)| Listed::new(one, view)).collect(),
        uncopied: uncopied.collect(),
        seen: occurrences.seen,
        lag: occurrences.lag,
        handlers_run: 0,
        can_go_on: false,
        index,
        subscription,
        position,
        last_handled,
        known,
        recent,
        pending,
    });
    Ok([views, recent_views])
}

fn before(time: Timestamp, duration: Duration) -> Timestamp {
    time.checked_sub(duration).unwrap_or(Timestamp::MIN)
}

fn after(time: Timestamp, duration: Duration) -> Timestamp {
    time.checked_add(duration).unwrap_or(Timestamp::MAX)
}

/// The occurrences within the window. The CR is woken when the first of them leaves it.
fn recent(ctx: &Context<'_>, known: &[Arc<Occurrence>], window: Option<Duration>) -> Vec<Arc<Occurrence>> {
    let Some(window) = window else { return Vec::new() };
    let start = before(ctx.world.now(), window);
    let mut recent: Vec<_> = known.iter().filter(|one| one.time > start).cloned().collect();
    // An Event that could not be written for a while arrives after those of later occurrences.
    recent.sort_by_key(|one| one.time);
    recent.drain(..recent.len().saturating_sub(MAX_RECENT));
    if let Some(oldest) = recent.first() {
        ctx.scope.wake_at(after(oldest.time, window));
    }
    recent
}

fn first_position(ctx: &Context<'_>) -> Position {
    Position {
        since: json::text(ctx.scope.data(), &["metadata", "creationTimestamp"]).parse().unwrap_or_default(),
        ..Position::default()
    }
}

/// Takes over the position that the first release kept in status: the `resourceVersion` of the last handled Event.
fn carry_over(
    ctx: &mut Context<'_>,
    subscription: &str,
    position: &mut Position,
    known: &[Arc<Occurrence>],
    lag: Option<Duration>,
) {
    let status = &ctx.scope.data()["status"];
    let Ok(version) = json::text(status, &[well_known::EVENT_POSITIONS, subscription]).parse::<u64>() else {
        return;
    };
    // The next reconcile takes it out of status.
    ctx.report.again = true;
    // It comes from another cluster's versions. Events may have an etcd of their own, so both must say so.
    if version > ctx.cr().version && known.iter().all(|one| one.event.version < version) {
        return;
    }
    // A repeat may have raised a handled Event's version since.
    let last_handled = known.iter().filter(|one| one.event.version <= version).map(|one| one.arrived).max();
    let last_success = ctx.cr().status_written.filter(|_| status["lastError"].is_null());
    let is_handled = |one: &Arc<Occurrence>| {
        let was_known = last_handled.is_some_and(|last| one.arrived < last)
            || last_success.is_some_and(|written| one.arrived <= written);
        one.event.version <= version || (was_known && one.view()["count"] != 1)
    };
    let mut pending = position.pending(known);
    pending.retain(|one| !is_handled(one));
    position.advance(known, &pending, None, lag);
}

/// Sets aside what is past its retention or over the limit, and wakes the CR when the next one is.
fn set_aside_overdue(
    ctx: &mut Context<'_>,
    retries: &Retries,
    position: &mut Position,
    pending: &mut Vec<Arc<Occurrence>>,
    retention: Duration,
) {
    let (now, replayed_at) = (ctx.world.now(), position.replayed_at.unwrap_or_default());
    let second = SignedDuration::from_secs(1);
    let end = |one: &Occurrence| {
        after(one.arrived.saturating_add(second).unwrap_or(now).max(replayed_at), retention)
    };
    let (surplus, mut numbers) = (pending.len().saturating_sub(MAX_PENDING), 0..);
    pending.retain(|one| {
        let error = match numbers.next() {
            Some(number) if number < surplus => format!("more than {MAX_PENDING} Events were pending"),
            _ if end(one) <= now => format!(
                "it was not handled within {:#}",
                SignedDuration::try_from(retention).unwrap_or_default()
            ),
            _ => return true,
        };
        let last_error = retries.error(one.key).map(|last| format!(", and {last}")).unwrap_or_default();
        ctx.set_aside(position, one, &(error + &last_error), None);
        false
    });
    if let Some(time) = pending.iter().map(|one| end(one)).min() {
        ctx.scope.wake_at(time);
    }
}

fn select(
    ctx: &Context<'_>,
    memory: &mut Memory,
    index: usize,
    pending: &[Arc<Occurrence>],
) -> Vec<Selected> {
    let (subscription, now) = (&ctx.operator.subscriptions[index], ctx.world.now());
    let few = FEW + if subscription.has_jobs { subscription.job_limits.running } else { 0 };
    let limit =
        if pending.len() <= few || ctx.world.may_list_many_events() { MAX_LISTED.max(few) } else { few };
    if ctx.steps.reconciler.is_none() {
        return memory.retries(index).select(pending, limit, subscription.has_jobs, now);
    }
    let selected = memory.retries(index).select_for_reconciler(pending, limit, now);
    // An Event that has failed is tried alone, so that a failure can be put down to it.
    let mut is_retry = |index, key| memory.retries(index).error(key).is_some();
    let mut others =
        ctx.deliveries.all.iter().filter_map(|it| Some((it.index, it.listed.first()?.occurrence.key)));
    let must_wait = others.any(|(other, key)| {
        is_retry(other, key) || selected.first().is_some_and(|first| is_retry(index, first.occurrence.key))
    });
    if must_wait || memory.extend().reconciler.is_in_doubt { Vec::new() } else { selected }
}
