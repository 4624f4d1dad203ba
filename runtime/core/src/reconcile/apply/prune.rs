//! Deletes the children that no declaration wants any more, and chooses the marks of those that stay.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

use super::event_jobs;
use super::replacement::{Unwanted, refers_to};
use super::state::ApplyState;
use crate::object::Share;
use crate::operator::steps::Declaration;
use crate::reconcile::children::{ChildMarks, ChildSet, ChildStatus, is_running_job};
use crate::reconcile::context::Context;
use crate::reconcile::memory::MissingChildren;
use crate::reconcile::outcome::{Abort, catch_failure};
use crate::reconcile::ownership::{evaluate_keep, with_child};
use crate::{Keep, Object, ObjectRef, Propagation};

/// Returns the errors, each of which affects only its own child.
pub(super) async fn prune(
    ctx: &mut Context<'_>,
    state: &mut ApplyState<'_>,
    declarations: &[Declaration],
) -> Result<Vec<ChildStatus>, Abort> {
    let mut errors = Vec::new();
    for declaration in declarations.iter().filter(|declaration| declaration.handles.is_some()) {
        let pruned = catch_failure(event_jobs::prune(ctx, state, declaration).await)?;
        errors.extend(pruned.err().map(|error| ChildStatus::Error(error.message)));
    }
    let is_for_event = |child: &Object| declarations.iter().any(|it| event_jobs::has_made(it, child));
    let children = &*state.children;
    let kept: HashSet<_> = children
        .targets()
        .filter(|target| target.wanted || !target.managed)
        .map(|target| &target.id)
        .collect();
    let unwanted =
        children.owned_where(|id, child| !kept.contains(id) && !child.terminating && !is_for_event(child));
    let unwritten = children.unwritten.iter().map(|(_, target)| &target.id);
    let missing: HashSet<_> = unwritten.filter(|id| !children.owned.contains_key(*id)).cloned().collect();
    let before = state.memory.extended_mut().and_then(|extended| extended.missing_children.take());
    if !missing.is_empty() {
        let wanted = kept.into_iter().cloned().collect();
        state.memory.extend().missing_children = Some(MissingChildren { wanted, missing });
    }

    let mut outdated = HashMap::new();
    for (id, child) in unwanted {
        let children = &*state.children;
        let is_of_unknown_declaration = ctx.steps.is_from_earlier_revision(&child);
        let unwanted =
            Unwanted { id: &id, child: &child, is_named: children.is_named(&id), is_of_unknown_declaration };
        let mut expanded = declarations.iter().zip(&children.declarations);
        if expanded.any(|(declaration, named)| unwanted.may_be_unlisted_by(declaration, named, children)) {
            continue;
        }
        let pruned =
            match is_still_needed(ctx, children, declarations, &unwanted, before.as_ref(), &mut outdated)
                .await
            {
                Ok(is_needed) => prune_one(ctx, state, declarations, &unwanted, is_needed).await,
                Err(error) => Err(error.into()),
            };
        if let Err(error) = catch_failure(pruned)? {
            errors.push(ChildStatus::Error(error.message));
        }
    }
    Ok(errors)
}

/// Whether the child's replacement is missing, or a child that could not be updated still refers to it. `outdated`
/// caches those children, since they have to be read in full.
async fn is_still_needed(
    ctx: &Context<'_>,
    children: &ChildSet,
    declarations: &[Declaration],
    unwanted: &Unwanted<'_>,
    before: Option<&MissingChildren>,
    outdated: &mut HashMap<String, Value>,
) -> Result<bool, String> {
    for (declaration, target) in &children.unwritten {
        if !children.owned.contains_key(&target.id) {
            if unwanted.may_be_replaced_by(&declarations[*declaration], target, before) {
                return Ok(true);
            }
        } else if !unwanted.is_named && target.object_ref.namespace == unwanted.child.namespace() {
            if !outdated.contains_key(&target.id) {
                let live = ctx.fetch(&target.object_ref).await?;
                outdated.insert(target.id.clone(), live.map(|live| live.value()).unwrap_or_default());
            }
            if refers_to(&outdated[&target.id], unwanted.child.name()) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// Deletes one unwanted child, or chooses the marks with which it stays.
async fn prune_one(
    ctx: &mut Context<'_>,
    state: &mut ApplyState<'_>,
    declarations: &[Declaration],
    unwanted: &Unwanted<'_>,
    is_needed: bool,
) -> Result<(), Abort> {
    let (Unwanted { id, child, .. }, children) = (*unwanted, &mut *state.children);
    let mut marks = children.marks.get(id).cloned().unwrap_or_else(|| ChildMarks::found_on(child));
    let made_by = declarations.iter().find(|declaration| {
        declaration.evaluates_prune_policy
            && child.ownership.declaration.as_deref() == Some(&declaration.label)
            && children.may_come_from(child, declaration)
    });
    // For a child that is still named, its declaration's `prune` and `retain` have been evaluated already.
    if let Some(declaration) = made_by.filter(|_| !unwanted.is_named) {
        let bindings = with_child(declaration, &Vec::new(), Some(&Arc::new(child.clone())));
        marks.keep = evaluate_keep(&mut ctx.scope, declaration, &ObjectRef::of(child), &bindings)?;
    }
    if marks.keep == Keep::WhileNamed {
        // It is counted even if it has to stay for now, so that the count does not keep other CRs waiting.
        if !state.approval.may_destroy(ctx, child, format!("delete {child}")) {
            // It keeps its marks, so that reverting the Katalog restores the earlier state.
            children.marks.remove(id);
            return Ok(());
        }
        if !is_needed && !is_running_job(child) {
            ctx.delete(child, Propagation::Background).await?;
            children.update(id, None);
            return Ok(());
        }
    }
    marks.share = marks.share.map(|share| if is_needed { share } else { Share::Released });
    children.marks.insert(id.to_owned(), marks);
    Ok(())
}
