//! Which children a CR has, and which ones its declarations name. Nothing here writes to the cluster.

mod charts;
mod enrich;
mod existing;
mod expand;
mod job_record;
mod pod_failure;
mod pod_problem;
mod readiness;
mod related;
mod releases;
mod set;
mod status;
mod summaries;
mod view;

pub(crate) use charts::has_other_releases;
pub(crate) use enrich::enrich;
pub(crate) use existing::{
    EVERYTHING, find_shared, is_own_child, read_endpoint_slices, read_existing, read_unlabelled,
};
pub(crate) use expand::expand;
pub(crate) use job_record::{is_running_job, job_key, retried_job, review_jobs};
pub(crate) use pod_failure::{forget_past_pod_failures, read_pod_failures};
pub(crate) use readiness::{read_binding_modes, status_by_kind, status_of};
pub(crate) use set::{ChildMarks, ChildSet, DeclarationTargets, Target, id_of};
pub(crate) use status::{ChildStatus, progress};
pub(crate) use view::{show, view_by_kind};

use self::releases::Renderer;
use super::context::Context;
use super::memory::Memory;
use crate::expr::Needs;

/// Reads the existing children, expands every declaration into its targets, and sets `.children` in the scope.
/// A chart is not rendered, since its values may not have been admitted yet. Its targets are its existing children.
pub(crate) async fn read_and_expand(ctx: &mut Context<'_>, memory: &mut Memory) -> ChildSet {
    expand_all(ctx, memory, None).await
}

/// As [`read_and_expand`], but the targets of a chart are what it renders.
pub(crate) async fn read_and_render(ctx: &mut Context<'_>, memory: &mut Memory) -> ChildSet {
    if ctx.steps.children.declarations.iter().all(|declaration| declaration.chart.is_none()) {
        return expand_all(ctx, memory, None).await;
    }
    let mut renderer = Renderer::new(std::mem::take(&mut memory.extend().charts));
    // Boxed, so that the reconciles of other operators do not carry its state.
    let children = Box::pin(expand_all(ctx, memory, Some(&mut renderer))).await;
    memory.extend().charts = renderer.finish();
    children
}

async fn expand_all(
    ctx: &mut Context<'_>,
    memory: &mut Memory,
    mut renderer: Option<&mut Renderer>,
) -> ChildSet {
    let declared = &ctx.steps.children;
    let mut children = read_existing(ctx, memory);
    if let Some(error) = children.read_error() {
        ctx.scope.withhold(Needs::CHILDREN, error);
    } else if let Err(error) = read_endpoint_slices(ctx, &mut children).await {
        ctx.scope.withhold(Needs::CHILDREN, &error);
    }
    // Names and conditions may read `.children`, which in turn needs the names. The first round gets the names
    // that read no child right, the second those that read such children, and the third the conditions.
    let reads_children =
        declared.declarations.iter().any(|declaration| declaration.identity_needs.any_of(Needs::CHILDREN));
    for _ in 0..if reads_children { 3 } else { 1 } {
        let blocks: Vec<_> = declared.blocks.iter().map(|block| block.are_true(&ctx.scope)).collect();
        let mut quota = declared.max_children;
        let mut expanded = Vec::with_capacity(declared.declarations.len());
        while let Some(declaration) = declared.declarations.get(expanded.len()) {
            let block = &blocks[declaration.block];
            let Some(chart) = &declaration.chart else {
                expanded.push(expand(ctx, declaration, block, &mut quota, &children));
                continue;
            };
            let of_chart = &declared.declarations[expanded.len()..][..chart.kinds.len()];
            expanded.extend(match renderer.as_deref_mut() {
                Some(renderer) => {
                    Box::pin(charts::expand(ctx, renderer, chart, of_chart, block, &mut quota, &children))
                        .await
                }
                None => of_chart.iter().map(|declaration| charts::existing(declaration, &children)).collect(),
            });
        }
        children.declarations = expanded;
        read_unlabelled(ctx, memory, &mut children).await;
        show(ctx, &children, false);
    }
    children.resolve_duplicates();
    children
}
