//! The apply phase: writes the children of a plan in order, prunes those that are no longer wanted, applies the
//! patches, and sums up how ready all that is.

mod after;
mod api_error;
mod create;
mod declaration;
mod event_jobs;
mod field_managers;
mod finish;
mod former;
mod invalid_merge;
mod prune;
mod replacement;
mod secret_copies;
mod sharing;
mod state;
mod sync;
mod update;

pub(crate) use create::create;
pub(crate) use former::find_former_children;
pub(crate) use state::Task;

use self::state::ApplyState;
use super::approval::Approval;
use super::children::{self, ChildSet, ChildStatus, DeclarationTargets, progress};
use super::context::Context;
use super::decide::{Declarations, Plan};
use super::memory::Memory;
use super::outcome::{Abort, Progress};
use super::ownership::WriteState;
use super::patches;
use crate::operator::steps::Declaration;

/// An error in one child does not stop the others. All of them are in the result.
pub(crate) async fn run(
    ctx: &mut Context<'_>,
    memory: &mut Memory,
    writes: &mut WriteState,
    approval: &mut Approval,
    plan: Plan,
) -> Result<Progress, Abort> {
    let Plan { declarations, mut children, waiting } = plan;
    children::read_pod_failures(ctx, &children).await;
    let state = &mut ApplyState { memory, writes, approval, children: &mut children };
    let mut statuses = match declarations {
        Declarations::Declared => apply_declared(ctx, state).await?,
        Declarations::Returned(declarations) => apply_returned(ctx, state, &declarations, waiting).await?,
        Declarations::Unchanged => {
            let mut statuses = waiting;
            statuses.extend(state.children.all().map(|child| children::status_by_kind(&ctx.scope, child)));
            finish::finish(ctx, state, None, statuses).await?
        }
    };
    children::forget_past_pod_failures(ctx, &children);
    super::rollout::note_old_pods(ctx, &children);
    statuses.extend(patches::run(ctx, memory).await?);
    progress(&statuses)
}

/// Prunes as if the conditions of every declaration were false. Returns the children that remain, too.
pub(crate) async fn prune_all(
    ctx: &mut Context<'_>,
    memory: &mut Memory,
    writes: &mut WriteState,
    approval: &mut Approval,
) -> Result<(Progress, ChildSet), Abort> {
    let declarations = &ctx.steps.children.declarations;
    let mut children = children::read_and_expand(ctx, memory).await;
    for (declaration, named) in declarations.iter().zip(&mut children.declarations) {
        named.is_partial &= !declaration.managed;
        for target in &mut named.targets {
            (target.wanted, target.managed) =
                (false, declaration.managed && !target.object_ref.kind.is_job());
        }
    }
    let state = &mut ApplyState { memory, writes, approval, children: &mut children };
    let statuses = finish::finish(ctx, state, Some(declarations), Vec::new()).await?;
    Ok((progress(&statuses)?, children))
}

async fn apply_declared(
    ctx: &mut Context<'_>,
    state: &mut ApplyState<'_>,
) -> Result<Vec<ChildStatus>, Abort> {
    let declared = &ctx.steps.children;
    let first_view = declared.read_by_declarations.as_ref().map(|_| ctx.scope.data()["children"].clone());
    let mut by_declaration = vec![Vec::new(); declared.declarations.len()];
    for &index in &declared.order {
        let waits_for = after::awaited_declaration(ctx, state.children, &by_declaration, index).await;
        by_declaration[index] =
            declaration::apply(ctx, state, index, &declared.declarations[index], waits_for).await?;
    }
    // A declaration may have checked the readiness of an object that another declaration wrote later in this reconcile.
    let checks_for_another = |(declaration, named): (&Declaration, &DeclarationTargets)| {
        declaration.id.is_some() && named.targets.iter().any(|target| target.is_overridden && target.wanted)
    };
    ctx.report.again |= ctx.report.wrote
        && declared.declarations.iter().zip(&state.children.declarations).any(checks_for_another);

    // In the order of the writes, a child is named before those that wait for it.
    let mut statuses: Vec<_> =
        declared.order.iter().flat_map(|index| std::mem::take(&mut by_declaration[*index])).collect();
    // The EndpointSlices of a Service that was just created have not been read or subscribed to yet.
    statuses.extend(children::read_endpoint_slices(ctx, state.children).await.err().map(ChildStatus::Error));
    let statuses = finish::finish(ctx, state, Some(&declared.declarations), statuses).await?;
    if let Some((reads, first_view)) = declared.read_by_declarations.as_ref().zip(first_view) {
        ctx.report.again |= ctx.report.wrote && reads.differ(&first_view, &ctx.scope.data()["children"]);
    }
    Ok(statuses)
}

async fn apply_returned(
    ctx: &mut Context<'_>,
    state: &mut ApplyState<'_>,
    declarations: &[Declaration],
    waiting: Vec<ChildStatus>,
) -> Result<Vec<ChildStatus>, Abort> {
    let uids = |children: &ChildSet| Vec::from_iter(children.owned.values().map(|child| child.uid.clone()));
    let (given, may_prune) = (uids(state.children), waiting.is_empty());
    let mut statuses = waiting;
    for (index, declaration) in declarations.iter().enumerate() {
        statuses.extend(declaration::apply(ctx, state, index, declaration, None).await?);
    }
    let statuses = finish::finish(ctx, state, may_prune.then_some(declarations), statuses).await?;
    // The reconciler has yet to see what was created or deleted, and our own writes do not wake the CR.
    ctx.report.again |= ctx.report.wrote && uids(state.children) != given;
    Ok(statuses)
}
