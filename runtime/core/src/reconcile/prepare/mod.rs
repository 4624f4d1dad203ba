//! The prepare phase: puts the normalized CR, `.events`, `.cross` and `.children` into the scope. It writes nothing.

mod cross;
mod cross_source;
mod gaps;
mod pending;
mod requests;
mod subscriptions;

use super::context::Context;
use super::external::Calls;
use super::memory::Memory;
use super::{children, cr};
use crate::expr::Needs;

/// Goes on after an error where it can, so that status can show whatever is known, and returns the first. The part
/// of the scope that an error concerns is withheld, so that reading it fails too. `record` says whether the CR's
/// record could be read.
pub(crate) async fn run(
    ctx: &mut Context<'_>,
    memory: &mut Memory,
    calls: &mut Calls,
    record: &Result<(), String>,
) -> Result<(), String> {
    cr::compare_unique_values(ctx);
    show_runtime(ctx);
    cr::normalize(ctx).inspect_err(|error| ctx.scope.withhold(Needs::UNTRUSTED, error))?;
    // Without its position, every Event would look pending.
    let was_abandoned = if ctx.operator.reads_pending() {
        record.clone().and(gaps::was_abandoned(ctx).await)
    } else {
        Ok(false)
    };
    let events = was_abandoned
        .and_then(|was_abandoned| subscriptions::show_events(ctx, memory, was_abandoned))
        .inspect_err(|error| ctx.scope.withhold(Needs::EVENTS, error));
    let cross = cross::show_cross(ctx, memory, calls)
        .await
        .inspect_err(|error| ctx.scope.withhold(Needs::CROSS, error));
    if ctx.steps.children.reads.is_some() {
        let children = children::read_and_expand(ctx, memory).await;
        children::read_binding_modes(ctx, children.owned.values()).await;
    }
    events.and(cross)
}

/// Sets `.ork.namespace`, `.metrics` and `.health`, if they are read.
pub(super) fn show_runtime(ctx: &mut Context<'_>) {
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
