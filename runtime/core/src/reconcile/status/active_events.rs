//! Completes the list of events that are true of this reconcile, and makes sure that a later process can find each
//! new occurrence, before the status is written. The scheduler records the Events afterwards.

use orkestra_katalog::model::Outcome;
use serde_json::Value;

use super::occurrences::keep_unlisted_occurrences;
use crate::events::ActiveEvent;
use crate::object::event_record::StoredEvent;
use crate::operator::steps::Event;
use crate::reconcile::context::Context;
use crate::reconcile::memory::Memory;
use crate::reconcile::outcome::{Abort, MetOutcomes, Progress, ReconcileResult, catch_failure};
use crate::reconcile::{conditions, cr};

pub(super) const RECONCILE_ERROR: &str = "ReconcileError";

/// Adds the runtime's own Warnings to the `declared` events. `status` is what the CR is about to have.
pub(super) fn complete(
    ctx: &Context<'_>,
    mut events: Vec<ActiveEvent>,
    status: &Value,
    result: &ReconcileResult,
) -> Vec<ActiveEvent> {
    keep_unlisted_occurrences(ctx, status, &mut events);
    // A failure gets a Warning of its own unless a declared event reports it. An event with `occurredAt` stays
    // true after it is recorded, so it says nothing about this reconcile.
    if let Err(error) = result
        && events.iter().all(|event| event.occurred.is_some())
    {
        events.push(ctx.warning(RECONCILE_ERROR, &error.message));
    }
    set_episodes(ctx, &mut events, status);
    // The message of a failure has the cause already.
    if matches!(result, Ok(Progress::NotReady(_) | Progress::Waiting(_))) {
        let first = ctx.scope.pod_failures.values().map(|(_, cause)| cause).min();
        events
            .extend(first.map(|cause| ActiveEvent { is_volatile: true, ..ctx.warning("PodFailure", cause) }));
    }
    events.extend(ctx.summary_warnings());
    events
}

/// Ties each event that must have been false between two transitions of `Ready` to the last of those.
pub(super) fn set_episodes(ctx: &Context<'_>, events: &mut [ActiveEvent], status: &Value) {
    let follows_ready = |declared: &Event| matches!(declared.on[..], [Outcome::Failure | Outcome::Ready]);
    for event in events.iter_mut().filter(|event| event.occurred.is_none()) {
        if declaration_of(ctx, &event.name).is_none_or(follows_ready) {
            event.episode = last_ready_transition(status).map(str::to_owned);
        }
    }
}

pub(super) fn declaration_of<'a>(ctx: &Context<'a>, name: &str) -> Option<&'a Event> {
    ctx.steps.emit.events.iter().find(|declared| declared.name == name)
}

pub(super) fn last_ready_transition(status: &Value) -> Option<&str> {
    conditions::find(status, "Ready")?["lastTransitionTime"].as_str()
}

/// The generation of a status that shows how its reconcile ended.
pub(super) fn reported_generation(ctx: &Context<'_>, status: &Value) -> Option<i64> {
    let is_reported = ctx.operator.reports_ready(ctx.kind) && last_ready_transition(status).is_some();
    status["observedGeneration"].as_i64().filter(|_| is_reported && ctx.steps.emit.observed_generation)
}

/// Whether a stored status tells if the event of this name fires.
pub(super) fn follows_status(ctx: &Context<'_>, name: &str) -> bool {
    match declaration_of(ctx, name) {
        Some(declared) => declared.follows_status,
        None => {
            let failed = MetOutcomes { success: false, failure: true, ready: false };
            let may_fire_instead =
                |declared: &&Event| declared.occurred_at.is_none() && failed.meets(&declared.on);
            name.ends_with(RECONCILE_ERROR)
                && ctx
                    .steps
                    .emit
                    .events
                    .iter()
                    .filter(may_fire_instead)
                    .all(|declared| declared.follows_status)
        }
    }
}

/// Whether the change from `stored` to `status` implies a new occurrence of this event. It must begin with a
/// generation or a transition of `Ready`, since its id is derived from those.
fn is_implied(ctx: &Context<'_>, event: &ActiveEvent, stored: &Value, status: &Value) -> bool {
    let Some(generation) = reported_generation(ctx, status) else { return false };
    follows_status(ctx, &event.name)
        && match &event.episode {
            _ if event.occurred.is_some() => true,
            Some(episode) => last_ready_transition(stored) != Some(episode),
            None => stored["observedGeneration"] != generation,
        }
}

/// Gives each new occurrence its identity, and stores those that the status will not imply. `status` is absent if
/// it does not change.
pub(super) async fn store_ahead(
    ctx: &mut Context<'_>,
    memory: &mut Memory,
    events: &mut [ActiveEvent],
    stored: &Value,
    status: Option<&Value>,
) -> Result<(), Abort> {
    let (cr, now, active) = (ctx.cr().clone(), ctx.world.now(), events.to_vec());
    let (mut ahead, mut going_on) = (Vec::new(), Vec::new());
    for event in events {
        // A status that changes shows that the event is no mere repeat of an expired Event.
        event.is_volatile |= status.is_some();
        if !memory.recorder.is_new(&cr, event, &active, now) {
            going_on.push(event.name.clone());
        } else if is_implied(ctx, event, stored, status.unwrap_or(stored)) {
            event.is_implied = true;
        } else if ctx.steps.emit.writes_status(ctx.kind) {
            let identity = memory.recorder.new_identity((&ctx.operator.label, &cr), event, now);
            ahead.push(event.stored(&identity, cr.generation, &event.others_in(&active)));
            event.identity = Some(identity);
        }
    }
    store(ctx, memory, ahead, |name| going_on.iter().any(|own| own == name)).await
}

/// Brings the record's list of Events up to date, if it lacks something or calls a written Event unwritten.
pub(super) async fn store(
    ctx: &mut Context<'_>,
    memory: &mut Memory,
    ahead: Vec<StoredEvent>,
    goes_on: impl Fn(&str) -> bool,
) -> Result<(), Abort> {
    let (unwritten, stored) = (memory.recorder.unwritten_to_store(&goes_on), &ctx.record.events);
    if ahead.is_empty() && stored.iter().filter(|event| event.unwritten.is_some()).eq(&unwritten) {
        return Ok(());
    }
    // An occurrence stays listed while it goes on, so that it keeps its id after its Event has expired. So does one
    // that the stored status shows, since the write that ends it may never arrive.
    let status = ctx.cr().value()["status"].take();
    let is_superseded = |at: usize, name: &str| {
        stored[at + 1..].iter().chain(&unwritten).chain(&ahead).any(|later| later.action == name)
    };
    let is_shown = |event: &StoredEvent| {
        status["observedGeneration"] == event.generation
            && event.episode.is_some()
            && event.episode.as_deref() == last_ready_transition(&status)
    };
    let lasting = stored.iter().enumerate();
    let lasting =
        lasting.filter(|(at, it)| (goes_on(&it.action) || is_shown(it)) && !is_superseded(*at, &it.action));
    let lasting = lasting.map(|(_, event)| StoredEvent { unwritten: None, ..event.clone() });
    let events: Vec<_> = lasting.chain(unwritten.iter().chain(&ahead).cloned()).collect();
    let saved = cr::save_event_record(ctx, memory, |record| record.events = events, &[]).await;
    // The status must not move on without them, unless the API server will never accept the record.
    if let Err(error) = catch_failure(saved)? {
        let message =
            format!("Events that are not yet recorded cannot be kept for a restart: {}", error.message);
        if error.retry {
            return Err(message.into());
        }
        ctx.notice(message);
    }
    Ok(())
}
