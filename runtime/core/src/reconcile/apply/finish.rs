//! The steps that follow the writes of the declarations, and concern all children together.

use std::collections::HashSet;
use std::sync::Arc;

use super::state::ApplyState;
use super::{field_managers, former, prune};
use crate::operator::steps::{Declaration, Steps};
use crate::reconcile::children::{self, ChildMarks, ChildSet, ChildStatus};
use crate::reconcile::context::Context;
use crate::reconcile::outcome::{Abort, catch_failure};
use crate::reconcile::{approval, jobs, ownership};
use crate::{Keep, Object, Propagation};

/// Prunes, brings the children's metadata and the CR's record up to date, and sets `.children` for status. Without
/// `declarations` it is not known what is wanted, so nothing is pruned. Returns `statuses` with its own added.
pub(super) async fn finish(
    ctx: &mut Context<'_>,
    state: &mut ApplyState<'_>,
    declarations: Option<&[Declaration]>,
    mut statuses: Vec<ChildStatus>,
) -> Result<Vec<ChildStatus>, Abort> {
    state.memory.has_seen_children = true;
    if let Some(declarations) = declarations {
        // A declaration of the unreadable kind has reported the same error already.
        let read_error = state.children.read_error().cloned().map(ChildStatus::Error);
        statuses.extend(read_error.filter(|error| !statuses.contains(error)));
        statuses.extend(former::find_former_children(ctx, state.children).await);
        statuses.extend(prune::prune(ctx, state, declarations).await?);
        former::trim_inventory(&ctx.steps.children.inventory, state.children);
        jobs::retire(ctx, state.memory, state.children);
    }
    statuses.extend(patch_all_metadata(ctx, state).await?);
    let ApplyState { memory, writes, approval, children } = state;
    jobs::record(ctx, memory, writes, children).await?;
    statuses.extend(writes.take_deferred_errors().into_iter().map(ChildStatus::Error));
    statuses.extend(approval.take_waiting_for_parent());
    statuses.extend(field_managers::conflicts(ctx, memory));
    if children.read_error().is_none() && !may_delete_later(ctx.steps, children) {
        approval::report_no_deletions(ctx);
    }
    if let Some(extended) = memory.extended_mut() {
        extended.unlabelled.retain(|id| children.is_named(id));
        let uids: HashSet<_> = children.owned.values().map(|child| &child.uid).collect();
        extended.managers.retain(|uid, _| uids.contains(uid));
    }
    children::show(ctx, children, true);
    Ok(statuses)
}

/// Whether a later reconcile may still delete or replace a child because the Katalog has changed.
fn may_delete_later(steps: &Steps, children: &ChildSet) -> bool {
    let unwritten: HashSet<_> = children.unwritten.iter().map(|(_, target)| &target.id).collect();
    children.owned.iter().any(|(id, child): (&String, &Arc<Object>)| {
        (child.ownership.keep == Keep::WhileNamed || unwritten.contains(id))
            && !child.terminating
            && steps.is_from_earlier_revision(child)
    })
}

/// Brings the metadata of each child up to date, even if its body is never written again. Returns the errors.
async fn patch_all_metadata(
    ctx: &mut Context<'_>,
    state: &mut ApplyState<'_>,
) -> Result<Vec<ChildStatus>, Abort> {
    let ApplyState { memory, writes, children, .. } = state;
    let had_second_owner = children.owned.values().any(|child| child.ownership.second_owner.is_some());
    let mut errors = Vec::new();
    for (id, child) in
        children.owned_where(|id, child| !child.terminating && !children.former.contains_key(id))
    {
        let marks = children.marks.remove(&id).unwrap_or_else(|| ChildMarks::found_on(&child));
        let patched =
            ownership::patch_metadata(ctx, memory, writes, &child, &marks, &children.inventory).await;
        match catch_failure(patched)? {
            Ok(patched) => children.update(&id, Some(patched)),
            Err(error) => errors.push(ChildStatus::Error(error.message)),
        }
    }
    if had_second_owner && !writes.has_cleanup(ctx) {
        ownership::delete_second_owner(ctx, Propagation::Orphan).await?;
    }
    Ok(errors)
}
