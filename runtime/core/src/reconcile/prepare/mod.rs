//! The prepare phase: puts the normalized CR, `.events`, `.cross` and `.children` into the scope. It writes nothing.

mod cross;
mod subscriptions;

use super::context::Context;
use super::memory::{MatchedEvents, Memory};
use super::{children, cr};
use crate::World;
use crate::expr::Needs;

/// The result of the prepare phase.
pub(crate) struct Prepared<'a> {
    /// The first error. The part of the scope that it concerns is withheld, so that reading it fails too.
    pub result: Result<(), String>,
    /// The Events that count as handled if the reconcile succeeds.
    pub matched_events: Vec<MatchedEvents<'a>>,
}

/// Goes on after an error where it can, so that status can show whatever is known.
pub(crate) async fn run<'a>(ctx: &mut Context<'a, impl World>, memory: &mut Memory) -> Prepared<'a> {
    let mut matched_events = Vec::new();
    cr::compare_unique_values(ctx);
    show_runtime(ctx);
    if let Err(error) = cr::normalize(ctx) {
        ctx.scope.withhold(Needs::UNTRUSTED, &error);
        return Prepared { result: Err(error), matched_events };
    }
    let events = subscriptions::show_events(ctx, memory, &mut matched_events)
        .inspect_err(|error| ctx.scope.withhold(Needs::EVENTS, error));
    let cross = cross::show_cross(ctx).await.inspect_err(|error| ctx.scope.withhold(Needs::CROSS, error));
    if ctx.steps.children.reads.is_some() {
        let children = children::read_and_expand(ctx, memory).await;
        children::read_binding_modes(ctx, children.owned.values()).await;
    }
    Prepared { result: events.and(cross), matched_events }
}

/// Sets `.ork.namespace`, `.metrics` and `.health`, if they are read.
fn show_runtime(ctx: &mut Context<'_, impl World>) {
    if let Some(ork) = ctx.scope.data().get("ork") {
        let mut ork = ork.clone();
        ork["namespace"] = ctx.world.home_namespace().into();
        ctx.scope.set("ork", ork);
    }
    if ctx.steps.reads_health_or_metrics {
        let health_and_metrics = ctx.world.health_and_metrics();
        ctx.scope.set("metrics", health_and_metrics.metrics);
        ctx.scope.set("health", health_and_metrics.health);
    }
}
