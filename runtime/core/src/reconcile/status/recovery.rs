//! Finds the occurrences that have reached the CR's status or its record but have no Event, before a reconcile
//! overwrites that status.

use jiff::Timestamp;
use orkestra_katalog::model::Outcome;
use serde_json::Value;

use super::active_events::{
    RECONCILE_ERROR, declaration_of, follows_status, last_ready_transition, reported_generation, set_episodes,
};
use super::declared_events::render_event;
use super::occurrences::is_listed;
use crate::events::{ActiveEvent, History, Identity, Reconciled, Recovered, SKIPPED, UNDELIVERED, is_id};
use crate::object::event_record::StoredEvent;
use crate::operator::steps::Event;
use crate::reconcile::conditions;
use crate::reconcile::context::Context;
use crate::reconcile::memory::{Memory, UnconfirmedStatus};
use crate::reconcile::outcome::{MetOutcomes, ReadyReason};
use crate::{Object, json};

/// The suffixes of the names of the Warnings that no Katalog declares.
const OWN_WARNINGS: [&str; 5] = [RECONCILE_ERROR, SKIPPED, UNDELIVERED, "DeleteError", "CleanupAbandoned"];

/// Queues their Events.
pub(crate) fn recover_events(ctx: &Context<'_>, memory: &mut Memory) {
    confirm_status_writes(ctx, memory);
    if !memory.recorder.needs_recovery() || ctx.dry_run.is_some() {
        return;
    }
    let status = &ctx.scope.data()["status"];
    let generation = reported_generation(ctx, status);
    let is_current = |stored: &&StoredEvent| {
        let is_timed =
            declaration_of(ctx, &stored.action).is_some_and(|declared| declared.occurred_at.is_some());
        generation.is_none_or(|generation| stored.generation >= generation)
            && (is_timed
                || stored.episode.is_none()
                || stored.episode.as_deref() == last_ready_transition(status))
    };
    let listed = ctx.record.events.iter().filter(|stored| stored.unwritten.is_some() || is_current(stored));
    let mut found: Vec<_> = listed.filter_map(|stored| from_record(ctx, stored)).collect();
    let mut ceased = Vec::new();
    if let Some(generation) = generation {
        let outcomes = stored_outcomes(status);
        let (may_fire, others): (Vec<_>, _) =
            ctx.steps.emit.events.iter().partition(|it| outcomes.meets(&it.on));
        ceased.extend(others.into_iter().map(|declared| declared.name.clone()));
        ceased.extend((!outcomes.failure).then(|| ctx.warning(RECONCILE_ERROR, "").name));
        let has_history = memory.recorder.history().is_some() && ctx.cr().status_written.is_some();
        let implied = if has_history { implied_by(ctx, status, outcomes) } else { Vec::new() };
        for event in implied {
            let is_in_record = |stored: &StoredEvent| {
                stored.action == event.name
                    && stored.generation >= generation
                    && stored.episode == event.episode
            };
            if !ctx.record.events.iter().any(is_in_record) {
                let others =
                    may_fire.iter().map(|declared| &*declared.name).filter(|name| *name != event.name);
                let others_active = others.collect::<Vec<_>>().join(",");
                found.push(Recovered { event, generation, others_active, unwritten: None });
            }
        }
    }
    if let Some(since) = memory.recorder.history().and_then(|it| unstored_failure(ctx, it, status)) {
        memory.extend().failing_since = Some(since);
        // The status is older than those Events, so it cannot show that they have ceased.
        ceased.clear();
    }
    found.retain(|one| one.event.occurred.is_none_or(|time| !is_listed(status, &one.event.name, time)));
    memory.recorder.recover((&ctx.operator.label, ctx.cr()), found, &ceased, ctx.world.now());
}

/// When a failure began that has an Event but never reached status. A status of the CR's own generation hides this,
/// since the failure may have ended without a write.
fn unstored_failure(ctx: &Context<'_>, history: &History, status: &Value) -> Option<Timestamp> {
    let generation = ctx.cr().generation;
    let is_behind = last_ready_transition(status).is_none()
        || reported_generation(ctx, status).is_some_and(|reported| reported < generation);
    if !is_behind {
        return None;
    }
    let declared = ctx.steps.emit.events.iter();
    let failures = declared.filter(|it| it.on == [Outcome::Failure] && it.occurred_at.is_none());
    let warning = ctx.warning(RECONCILE_ERROR, "").name;
    let names = failures.map(|declared| &declared.name).chain([&warning]);
    names.filter_map(|name| history.episode(name, generation)).max()
}

/// The events that were true of the reconcile that wrote this status, as far as it tells.
fn implied_by(ctx: &Context<'_>, status: &Value, outcomes: MetOutcomes) -> Vec<ActiveEvent> {
    let declared = ctx.steps.emit.events.iter().filter(|declared| declared.follows_status);
    let ready = conditions::find(status, "Ready").unwrap_or(&Value::Null);
    let render = |declared: &Event| match render_event(declared, outcomes, &ctx.scope) {
        Ok(event) => event,
        // Its message cannot be rendered from the spec as it is now.
        Err(_) if status["observedGeneration"] != ctx.cr().generation && declared.occurred_at.is_none() => {
            let reason = declared.reason.literal().unwrap_or(&declared.name);
            let event =
                ActiveEvent::new(&declared.name, declared.warning, reason, json::text(ready, &["message"]));
            Some(event).filter(|_| declared.when.are_true(&ctx.scope) == Ok(true))
        }
        Err(_) => None,
    };
    let mut events: Vec<_> = declared.filter_map(render).collect();
    let warning = ctx.warning(RECONCILE_ERROR, json::text(ready, &["message"]));
    if outcomes.failure && follows_status(ctx, &warning.name) && events.iter().all(|it| it.occurred.is_some())
    {
        events.push(warning);
    }
    set_episodes(ctx, &mut events, status);
    events.sort_by_key(|event| event.occurred);
    events.into_iter().map(|event| ActiveEvent { is_implied: true, ..event }).collect()
}

/// The CR's author can edit the record, so only an Event that the operator could have recorded is taken from it.
fn from_record(ctx: &Context<'_>, stored: &StoredEvent) -> Option<Recovered> {
    let StoredEvent { id, first_time, action, reason, message, episode, .. } = stored;
    let event = match declaration_of(ctx, action) {
        Some(declared) => ActiveEvent {
            occurred: declared.occurred_at.as_ref().and(episode.as_ref()).and_then(|time| time.parse().ok()),
            ..ActiveEvent::new(action, declared.warning, declared.reason.literal().unwrap_or(reason), message)
        },
        None => {
            let suffix =
                action.strip_prefix(&ctx.kind.type_ref.kind).filter(|it| OWN_WARNINGS.contains(it))?;
            ctx.warning(suffix, message)
        }
    };
    let identity = is_id(id).then(|| Identity { id: id.as_str().into(), first_time: *first_time })?;
    Some(Recovered {
        event: ActiveEvent { identity: Some(identity), episode: episode.clone(), ..event },
        generation: stored.generation,
        others_active: stored.others_active.clone(),
        unwritten: stored.unwritten,
    })
}

/// If a status was stored although its write seemed to fail, its events have occurred.
fn confirm_status_writes(ctx: &Context<'_>, memory: &mut Memory) {
    let Some(extended) = memory.extended_mut() else { return };
    let is_decided = |write: &mut UnconfirmedStatus| write.cr.version < ctx.cr().version;
    let decided: Vec<_> = extended.unconfirmed_statuses.extract_if(.., is_decided).collect();
    let status = &ctx.scope.data()["status"];
    let is_stored = |patch: &Value| {
        let mut patched = status.clone();
        patch
            .as_object()
            .into_iter()
            .flatten()
            .for_each(|(key, value)| json::merge_into(&mut patched, key, value));
        json::merge_patch(status, &patched).is_none()
    };
    let Some(write) = decided.iter().find(|write| is_stored(&write.patch)) else { return };
    let mut cr = Object::clone(&write.cr);
    cr.status_written = ctx.cr().status_written;
    memory.recorder.record(Reconciled {
        operator: &ctx.operator.label,
        cr: &cr,
        active: &write.events,
        counts_as_repeat: false,
        succeeded: false,
        gated: false,
        writes_status: true,
        now: ctx.world.now(),
    });
}

/// The outcomes of the reconcile that wrote this status.
pub(super) fn stored_outcomes(status: &Value) -> MetOutcomes {
    let ready = conditions::find(status, "Ready").unwrap_or(&Value::Null);
    let failure = !status["lastError"].is_null() || ReadyReason::is_failure(json::text(ready, &["reason"]));
    let success = !failure && !ready.is_null() && ready["reason"] != ReadyReason::Waiting.as_str();
    MetOutcomes { success, failure, ready: ready["status"] == "True" }
}
