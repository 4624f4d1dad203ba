//! Carries out what a person asks for with the annotations `replay` and `dismiss`.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::events::Occurrence;
use crate::object::EventKey;
use crate::object::event_record::Position;
use crate::reconcile::context::Context;
use crate::{json, well_known};

const ALL: &str = "all";

/// The ids that an annotation lists, if the CR has it.
fn requested(ctx: &Context<'_>, annotation: &str) -> Option<Vec<String>> {
    let text = ctx.scope.data()["metadata"]["annotations"][annotation].as_str()?;
    Some(text.split(',').map(|id| id.trim().to_owned()).collect())
}

/// The keys of the occurrences that each id names. An Event's own name will do too, with or without its namespace.
fn resolve<'a>(
    ids: &[String],
    known: impl Iterator<Item = &'a Arc<Occurrence>> + Clone,
) -> Vec<Option<EventKey>> {
    let by_name = known.clone().flat_map(|one| [(one.event.name(), one.key), (&**one.event.key(), one.key)]);
    let (by_name, keys): (HashMap<_, _>, HashSet<_>) =
        (by_name.collect(), known.map(|one| one.key).collect());
    ids.iter().map(|id| keys.get(&EventKey::of(id)).or(by_name.get(&**id)).copied()).collect()
}

/// Applies them to the position of one subscription.
pub(super) fn follow(ctx: &mut Context<'_>, position: &mut Position, known: &[Arc<Occurrence>]) {
    for annotation in [well_known::REPLAY, well_known::DISMISS] {
        let Some(ids) = requested(ctx, annotation) else { continue };
        let is_all = ids.iter().any(|id| id == ALL);
        let named: HashSet<_> = resolve(&ids, known.iter()).into_iter().flatten().collect();
        let set_aside = position.set_aside.iter().map(|one| one.key);
        let mut chosen: Vec<_> = set_aside.filter(|key| is_all || named.contains(key)).collect();
        if annotation == well_known::REPLAY {
            position.replay(|key| chosen.contains(&key), ctx.world.now());
        } else {
            // A pending Event is dropped only by its id, since `all` cannot mean one that has just arrived.
            chosen
                .extend(position.pending(known).iter().map(|one| one.key).filter(|key| named.contains(key)));
            position.dismiss(&chosen);
            position.gap.take_if(|_| is_all);
        }
        ctx.deliveries.requests.insert(annotation);
    }
}

/// Reports the ids that no subscription has found.
pub(super) fn report_unknown(ctx: &mut Context<'_>) {
    for annotation in ctx.deliveries.requests.clone() {
        let mut ids = requested(ctx, annotation).unwrap_or_default();
        let mut keys =
            resolve(&ids, ctx.deliveries.all.iter().flat_map(|delivery| &delivery.known)).into_iter();
        ids.retain(|id| keys.next().flatten().is_none() && id != ALL);
        if !ids.is_empty() {
            let ids = json::shorten(&ids.join(", "), 200);
            ctx.skip(format!(
                "the annotation {annotation} takes `all` or the ids or names of undelivered Events, not {ids:?}"
            ));
        }
    }
}
