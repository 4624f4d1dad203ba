//! Compiles an entry of `spec.crds` to an operator. `entry` calls the module of each block in turn.

mod access;
mod admission;
mod calls;
mod children;
mod cross;
mod cross_source;
mod delivery;
mod emit;
mod enrich;
mod entry;
mod label_selector;
mod literals;
mod observe;
mod patches;
mod reconciler;
mod revision;
mod rollout;
mod stages;
mod tuning;
mod webhooks;

pub(crate) use entry::compile;
use orkestra_core::Operator;

/// Completes the parts of each operator that depend on the other operators.
pub(crate) fn link(operators: &mut [Operator]) {
    cross::share_cross_reads(operators);
    revision::link_parents(operators);
}
