//! Reads the Events that match each entry of `observe.events`, and shows them to templates as `.events`.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Map, Value};

use crate::dry_run::Item;
use crate::events::{Interest, Interests, Observed, Subscription};
use crate::expr::Needs;
use crate::reconcile::context::Context;
use crate::reconcile::memory::{MatchedEvents, Memory};
use crate::{Object, World, json, well_known};

/// Sets `.events`, and adds the matches of each subscription whose `pending` is read to `matched`.
pub(super) fn show_events<'a>(
    ctx: &mut Context<'a, impl World>,
    memory: &mut Memory,
    matched: &mut Vec<MatchedEvents<'a>>,
) -> Result<(), String> {
    let mut events = Map::new();
    for (index, subscription) in ctx.operator.subscriptions.iter().enumerate() {
        let describe = |error: String| format!("observe.events.{}: {error}", subscription.name);
        let may_read = |namespace: &str| ctx.check_namespace(Needs::CR, namespace);
        let Interests { shown, anywhere } =
            subscription.interests(&ctx.scope, ctx.cr(), may_read).map_err(describe)?;
        let matches = ctx.world.events(index, shown).map_err(|error| describe(error.message))?;
        let hidden = anywhere.and_then(|anywhere| report_hidden_event(ctx, index, anywhere));
        explain(ctx, subscription, matches.last(), hidden.as_deref());
        report_gate_error(ctx, subscription, matches.last());
        let latest = matches.last().filter(|_| subscription.is_read);
        let mut view = latest.map(|latest| Observed(&latest.value()).view());
        if subscription.reads_pending {
            let pending = pending(ctx.scope.data(), memory, &subscription.name, &matches);
            view.iter_mut().for_each(|view| view["pending"] = pending.clone());
            matched.push(MatchedEvents { subscription: &subscription.name, events: matches });
        }
        events.extend(view.map(|view| (subscription.name.clone(), view)));
    }
    if !events.is_empty() {
        ctx.scope.set("events", events.into());
    }
    Ok(())
}

/// Looks at the matches in all namespaces, and reports the latest that the CR may not see.
fn report_hidden_event(
    ctx: &mut Context<'_, impl World>,
    index: usize,
    anywhere: Interest,
) -> Option<String> {
    let (subscription, explains) = (&ctx.operator.subscriptions[index], ctx.explains());
    // A templated filter names the CR's own producer. An object of that name in another namespace is unrelated.
    if !subscription.templated.is_empty() && !explains {
        return None;
    }
    let matches = ctx.world.events(index, Interest { every: explains, ..anywhere }).ok()?;
    let mut latest_first = matches.iter().rev().map(|event| event.value());
    let hidden = latest_first.find(|event| subscription.hides(Observed(event), ctx.cr()))?;
    let text = format!(
        "an Event in the namespace {} is hidden from each {} outside it; to show it, give the filter that \
         `namespace`, or `namespace: \"*\"`",
        Observed(&hidden).regarded_namespace(),
        ctx.kind.type_ref.kind
    );
    if subscription.is_read && ctx.dry_run.is_none() {
        ctx.notice(format!("observe.events.{}: {text}", subscription.name));
    }
    Some(text)
}

/// A subscription's gate is evaluated outside any reconcile, where an error has no CR to appear on. So it is
/// evaluated again here, only for the error.
fn report_gate_error(
    ctx: &mut Context<'_, impl World>,
    subscription: &Subscription,
    latest: Option<&Arc<Object>>,
) {
    let Subscription { name, trigger, .. } = subscription;
    let Some(latest) = latest.filter(|_| trigger.has_gate()) else { return };
    if let Err(error) = ctx.operator.evaluate_gate(trigger, &latest.value(), Some(name), ctx.world) {
        ctx.skip(format!("the enqueueGate of observe.events.{name} cannot be evaluated: {error}"));
    }
}

/// The matches that no successful reconcile has handled. After a restart, the position in status says which.
fn pending(cr: &Value, memory: &mut Memory, subscription: &str, matches: &[Arc<Object>]) -> Value {
    let created =
        |object: &Value| json::text(object, &["metadata", "creationTimestamp"]).parse::<Timestamp>().ok();
    let position: u64 =
        json::text(cr, &["status", well_known::EVENT_POSITIONS, subscription]).parse().unwrap_or(0);
    let handled = memory.extend().handled_events.entry(subscription.to_owned()).or_insert_with(|| {
        matches.iter().filter(|event| event.version <= position).map(|event| event.uid.clone()).collect()
    });
    let unhandled = matches.iter().filter(|event| !handled.contains(&event.uid)).map(|event| event.value());
    let pending = unhandled.filter(|event| created(event) >= created(cr) && !Observed(event).is_repeat());
    pending.map(|event| Observed(&event).view()).collect()
}

fn explain(
    ctx: &mut Context<'_, impl World>,
    subscription: &Subscription,
    latest: Option<&Arc<Object>>,
    hidden: Option<&str>,
) {
    if !ctx.explains() {
        return;
    }
    let fixed = subscription.fixed.iter().map(|(filter, value)| (filter, value.clone()));
    let templated = (subscription.templated.iter())
        .map(|(filter, text)| (filter, text.render_public(&ctx.scope).unwrap_or_default()));
    let filters: Vec<_> =
        fixed.chain(templated).map(|(filter, value)| format!("{}={value:?}", filter.join("."))).collect();
    let mut result = match latest.map(|latest| latest.value()) {
        Some(event) => {
            let view = Observed(&event).view();
            let [name, time, message] =
                ["name", "time", "message"].map(|key| view[key].as_str().unwrap_or_default());
            format!("the latest match is {} (Event {name}, {time}): {message}", Observed(&event).summary())
        }
        None => format!("no Event for this CR matches {}", filters.join(", ")),
    };
    result.extend(hidden.map(|hidden| format!("; {hidden}")));
    ctx.explain(|all| all.subscriptions.push(Item::new(&subscription.name, Some(latest.is_some()), result)));
}
