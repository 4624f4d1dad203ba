//! The events phase: completes the list of Events that are true of this reconcile. The scheduler records those
//! that are new.
//!
//! The events that the Katalog declares were evaluated in the status phase, because status has to show whether
//! one of them was skipped. This phase adds what depends on the status as it was stored.

use orkestra_katalog::model::Outcome;

use super::conditions;
use super::context::Context;
use super::status::{self, WrittenStatus};
use crate::World;
use crate::events::ActiveEvent;

/// Leaves the final list in the report.
pub(crate) fn run(ctx: &mut Context<'_, impl World>, written: &WrittenStatus) {
    status::explain_events(ctx, written.outcomes());
    let mut events = ctx.report.active_events.take().unwrap_or_default();
    for event in events.iter_mut().filter(|event| event.occurred.is_none() && follows_ready(ctx, event)) {
        event.episode = last_ready_transition(ctx);
    }
    status::keep_unlisted_occurrences(ctx, &mut events);
    // A failure gets a Warning of its own unless a declared event reports it. An event with `occurredAt` stays
    // true after it is recorded, so it says nothing about this reconcile.
    if let Err(error) = &written.result
        && events.iter().all(|event| event.occurred.is_some())
    {
        let warning = ctx.warning("ReconcileError", &error.message);
        events.push(ActiveEvent { episode: last_ready_transition(ctx), ..warning });
    }
    events.extend(ctx.skipped_warning());
    ctx.report.active_events = Some(events);
}

/// Whether an event must have been false at some point between two transitions of `Ready`.
fn follows_ready(ctx: &Context<'_, impl World>, event: &ActiveEvent) -> bool {
    ctx.steps.emit.events.iter().any(|declared| {
        declared.name == event.name && matches!(declared.on[..], [Outcome::Failure | Outcome::Ready])
    })
}

fn last_ready_transition(ctx: &Context<'_, impl World>) -> Option<String> {
    let stored = ctx.cr().value();
    Some(conditions::find(&stored["status"], "Ready")?["lastTransitionTime"].as_str()?.to_owned())
}
