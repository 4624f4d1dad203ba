//! Reads the Events that match each entry of `observe.events`, and shows them to templates as `.events`.

use std::sync::Arc;

use serde_json::Map;

use super::{pending, requests};
use crate::Object;
use crate::dry_run::Item;
use crate::events::{Interest, Interests, Observed, Occurrence, Subscription};
use crate::expr::Needs;
use crate::reconcile::context::Context;
use crate::reconcile::memory::Memory;

/// Sets `.events`. `was_abandoned` says that the process which last watched the Events for this CR is long gone.
pub(super) fn show_events(
    ctx: &mut Context<'_>,
    memory: &mut Memory,
    was_abandoned: bool,
) -> Result<(), String> {
    let mut events = Map::new();
    // A clean-up prepares the scope more than once.
    ctx.deliveries.all.clear();
    for (index, subscription) in ctx.operator.subscriptions.iter().enumerate() {
        let describe = |error: String| format!("observe.events.{}: {error}", subscription.name);
        let may_read = |namespace: &str| ctx.check_namespace(Needs::CR, namespace);
        let Interests { shown, anywhere } =
            subscription.interests(&ctx.scope, ctx.cr(), may_read).map_err(describe)?;
        let topics = shown.topics.clone();
        let matches = ctx.world.events(index, shown).map_err(|error| describe(error.message))?;
        let hidden = anywhere.and_then(|anywhere| report_hidden_event(ctx, index, anywhere));
        explain(ctx, subscription, matches.last(), hidden.as_deref());
        report_gate_error(ctx, subscription, matches.last());
        let latest = matches.last().filter(|_| subscription.is_read);
        let mut view = latest.map(|latest| Observed(&latest.value()).view());
        if subscription.lists_occurrences() {
            let [pending, recent] = pending::list(ctx, memory, index, &topics, was_abandoned)
                .map_err(|it| describe(it.message))?;
            explain_lists(ctx);
            // They outlive their Events.
            view = view.or_else(|| pending.last().or(recent.last()).cloned());
            let lists = [
                ("pending", pending, subscription.reads_pending),
                ("recent", recent, subscription.window.is_some()),
            ];
            for (key, list, _) in lists.into_iter().filter(|(.., is_listed)| *is_listed) {
                if let Some(view) = &mut view {
                    view[key] = list.into();
                }
            }
        }
        events.extend(view.map(|view| (subscription.name.clone(), view)));
    }
    requests::report_unknown(ctx);
    if !events.is_empty() {
        ctx.scope.set("events", events.into());
    }
    Ok(())
}

/// Looks at the matches in all namespaces, and reports the latest that the CR may not see.
fn report_hidden_event(ctx: &mut Context<'_>, index: usize, anywhere: Interest) -> Option<String> {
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
fn report_gate_error(ctx: &mut Context<'_>, subscription: &Subscription, latest: Option<&Arc<Object>>) {
    let Subscription { name, trigger, .. } = subscription;
    let Some(latest) = latest.filter(|_| trigger.has_gate()) else { return };
    if let Err(error) = ctx.operator.evaluate_gate(trigger, &latest.value(), Some(name), ctx.world) {
        ctx.skip(format!("the enqueueGate of observe.events.{name} cannot be evaluated: {error}"));
    }
}

/// Adds to the explanation of the subscription that was read last.
fn explain_lists(ctx: &mut Context<'_>) {
    let Some(delivery) = ctx.deliveries.all.last().filter(|_| ctx.explains()) else { return };
    let set_aside: Vec<_> = delivery.set_aside().into_iter().map(|(_, one)| one.clone()).collect();
    let lists = [("pending", &delivery.pending), ("set aside", &set_aside), ("recent", &delivery.recent)];
    let describe = |(what, list): (_, &Vec<Arc<Occurrence>>)| {
        Some(format!("; {} {what}, the oldest {}", list.len(), list.first()?.name()))
    };
    let text: String = lists.into_iter().filter_map(describe).collect();
    ctx.explain(|all| all.subscriptions.last_mut().into_iter().for_each(|item| item.result += &text));
}

fn explain(
    ctx: &mut Context<'_>,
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
