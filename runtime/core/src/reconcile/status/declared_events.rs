//! Evaluates `emit.events` and `requeue`. They read the new status, and that status must show if one of them is
//! skipped. So they are evaluated after it is computed and before it is written.

use serde_json::{Value, json};

use super::fields::{explain_on, skip_output};
use crate::dry_run::{Item, checks};
use crate::events::ActiveEvent;
use crate::expr::{Needs, Scope, Text, cast};
use crate::json;
use crate::operator::steps::Event;
use crate::reconcile::context::Context;
use crate::reconcile::outcome::MetOutcomes;
use crate::reconcile::render::{duration, location, parse_time, rendered_or};
use crate::reconcile::report::EventCause;

/// Returns the events that are true, and after a success asks for the requeue.
pub(super) fn evaluate(ctx: &mut Context<'_>, outcomes: MetOutcomes) -> Vec<ActiveEvent> {
    let mut events = Vec::new();
    for event in &ctx.steps.emit.events {
        match render_event(event, outcomes, &ctx.scope) {
            Ok(None) => {}
            Ok(Some(active)) => {
                ctx.report.event_causes.extend(causes(event, &active, &ctx.scope));
                events.push(active);
            }
            Err(error) => skip_output(ctx, &format!("the event {}", event.name), &error),
        }
    }
    if outcomes.success {
        requeue(ctx);
    }
    events
}

fn causes<'a>(
    event: &'a Event,
    active: &'a ActiveEvent,
    scope: &'a Scope<'_>,
) -> impl Iterator<Item = EventCause> {
    let observed = event.subscriptions.iter().filter_map(|name| scope.data()["events"].get(name));
    observed.map(|observed| EventCause {
        name: active.name.clone(),
        message: active.message.clone(),
        observed: json!({"reason": observed["reason"], "regarding": observed["regarding"]}).to_string(),
    })
}

/// Renders an event, if its `on` and its conditions are true.
pub(super) fn render_event(
    event: &Event,
    outcomes: MetOutcomes,
    scope: &Scope<'_>,
) -> Result<Option<ActiveEvent>, String> {
    if !outcomes.meets(&event.on) || !event.when.are_true(scope)? {
        return Ok(None);
    }
    let occurred = match &event.occurred_at {
        Some(text) => match &*occurred_at(text, scope)? {
            "" => return Ok(None),
            time => Some(parse_time(time).map_err(|problem| text.error(scope, &problem))?),
        },
        None => None,
    };
    let reason = rendered_or(Some(&event.reason), &event.name, scope)?;
    let message = event.message.evaluate_public(scope)?;
    let mut rendered = ActiveEvent::new(&event.name, event.warning, &reason, &cast::as_text(&message));
    rendered.is_volatile = event.is_volatile;
    if let Some(time) = occurred {
        (rendered.occurred, rendered.episode) = (occurred, Some(time.to_string()));
    }
    Ok(Some(rendered))
}

/// An observed Event's `time` moves with each repeat, so here it stands for `firstTime`.
fn occurred_at(text: &Text, scope: &Scope<'_>) -> Result<String, String> {
    fn pin_times(value: &mut Value) {
        if let Some(first) = value.get("firstTime").cloned() {
            value["time"] = first;
        }
        for key in ["pending", "recent"] {
            value.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten().for_each(pin_times);
        }
    }
    if !text.needs().any_of(Needs::EVENTS) {
        return text.render_public(scope);
    }
    let mut pinned = scope.without_secrets();
    pinned.update("events", |events| json::map(events).values_mut().for_each(pin_times));
    text.render_public(&pinned)
}

fn requeue(ctx: &mut Context<'_>) {
    let Some((when, after)) = &ctx.steps.requeue else { return };
    match when
        .are_true(&ctx.scope)
        .and_then(|is_true| if is_true { duration(after, &ctx.scope) } else { Ok(None) })
    {
        Ok(Some(wait)) => ctx.scope.wake_after(wait),
        Ok(None) => {}
        Err(error) => ctx.skip(format!("the CR is not requeued: {error}")),
    }
}

/// Explains `readyWhen` and the events, which both read the new status.
pub(super) fn explain_events(ctx: &mut Context<'_>, outcomes: MetOutcomes) {
    if !ctx.explains() {
        return;
    }
    let emit = &ctx.steps.emit;
    let conditions = checks("readyWhen", &emit.ready_when, &ctx.scope);
    if let Some(location) = conditions.first().map(|first| first.location.clone()) {
        let is_true = emit.ready_when.are_true(&ctx.scope).ok();
        let result = if is_true == Some(true) { "allows Ready" } else { "keeps Ready from being true" };
        let item = Item { location: Some(location), conditions, ..Item::new("readyWhen", is_true, result) };
        ctx.explain(|all| all.status.push(item));
    }
    for event in &emit.events {
        let (is_true, result) = match render_event(event, outcomes, &ctx.scope) {
            Ok(Some(event)) => {
                (Some(true), format!("{} {}: {}", event.type_name(), event.reason, event.message))
            }
            Ok(None) => (Some(false), "does not fire".into()),
            Err(error) => (None, format!("is skipped: {error}")),
        };
        let item = Item {
            location: Some(location(&ctx.scope, event.span)),
            on: explain_on(&event.on, outcomes),
            conditions: checks("when", &event.when, &ctx.scope),
            ..Item::new(&event.name, is_true, result)
        };
        ctx.explain(|all| all.events.push(item));
    }
}
