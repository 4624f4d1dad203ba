//! Applies a manifest to a child that exists, and handles the errors of the API server.

use std::sync::Arc;

use serde_json::Value;

use super::api_error::{
    ApplyError, classify, details, name_immutable_fields, report_rejected, would_fail_once_deleted,
};
use super::create::{before_write, check_size, create};
use super::invalid_merge::clear_invalid_merge;
use super::sharing;
use super::state::{ApplyState, SyncResult, Synced, Task};
use crate::object::{Share, drift};
use crate::reconcile::context::Context;
use crate::reconcile::outcome::Abort;
use crate::reconcile::report::Verb;
use crate::reconcile::{manifest, ownership};
use crate::{ApiError, Object, Propagation, Write, json};

pub(super) async fn update(
    ctx: &mut Context<'_>,
    state: &mut ApplyState<'_>,
    task: Task<'_>,
    live: &Arc<Object>,
    mut manifest: Value,
    verb: Verb,
) -> SyncResult {
    let Task { declaration, target, .. } = task;
    let (object_ref, adopts) = (&target.object_ref, verb == Verb::Adopted);
    check_size(ctx, state.writes, state.children, task).await?;
    let live = &if adopts { sharing::remove_last_owner(ctx, live).await? } else { live.clone() };
    // Of two CRs that adopt at once, one must fail. And a body that reads `.child` fits only that version.
    if adopts || declaration.child_reads.is_some() {
        manifest["metadata"]["resourceVersion"] = live.version.to_string().into();
    }
    if !adopts && live.ownership.controller.is_none() && !live.ownership.is_detached() {
        ownership::confirm_cr(ctx).await?;
    }
    if drift::would_reset_replicas(live, &manifest) {
        let now = ctx.fetch(object_ref).await?.ok_or(Abort::Stale)?;
        manifest["spec"]["replicas"] = now.value()["spec"]["replicas"].take();
        manifest["metadata"]["resourceVersion"] = now.version.to_string().into();
    }
    before_write(ctx, state.memory, state.writes, task).await?;
    // The API server counts our patches as another manager's, so after the patch that released a shared child
    // only force can apply. For the same reason, an apply without force leaves the patched labels as they are.
    let found = &live.ownership;
    let force = declaration.force || found.share == Some(Share::Released);
    let (revision, inventory) =
        if found.revision.is_some() && (!force || state.approval.keeps_revision(ctx, declaration, live)) {
            (found.revision.as_deref(), found.kinds.as_deref().unwrap_or_default())
        } else {
            (Some(&*declaration.revision), &*state.children.inventory)
        };
    ownership::add_unhashed_metadata(ctx, state.writes, &mut manifest, revision, inventory).await?;
    let mut applied =
        ctx.world.write(object_ref, Write::Apply { body: &manifest, uid: &live.uid, force }).await;
    if let Err(error) = &applied
        && force
        && classify(error) == ApplyError::Invalid
        && clear_invalid_merge(ctx, live, &manifest, error).await?
    {
        json::remove(&mut manifest, &["metadata", "resourceVersion"]);
        applied = ctx.world.write(object_ref, Write::Apply { body: &manifest, uid: &live.uid, force }).await;
    }
    let applied = match applied {
        Ok(applied) => applied,
        Err(error) if classify(&error) == ApplyError::Immutable && declaration.recreate && !adopts => {
            return replace(ctx, state, task, live, &manifest).await;
        }
        Err(error) => return fail(ctx, task, &manifest, error).await,
    };
    if applied.as_ref().is_none_or(|applied| applied.version != live.version) {
        ctx.report_change(verb, object_ref);
    }
    manifest::wake_for_renewal(ctx, declaration, target)?;
    // An adopted Secret may be due for renewal already, which the next reconcile checks.
    ctx.report.again |= adopts && declaration.once;
    state.children.update(&target.id, applied);
    Ok(Synced::Done)
}

/// Turns a rejected apply into the error to report.
async fn fail(ctx: &mut Context<'_>, task: Task<'_>, manifest: &Value, error: ApiError) -> SyncResult {
    let object_ref = &task.target.object_ref;
    let error = match classify(&error) {
        ApplyError::Stale => return Err(Abort::Stale),
        ApplyError::Immutable => {
            let now = ctx.fetch(object_ref).await?.ok_or(Abort::Stale)?;
            let details = name_immutable_fields(details(&error), &now.value(), manifest);
            ApiError { message: format!("{details}; `recreate: true` would replace it"), ..error }
        }
        ApplyError::Invalid | ApplyError::Other => error,
    };
    Err(report_rejected(ctx, "update", object_ref, &error))
}

/// Deletes a child and creates it again, but only if a dry run shows that the creation can succeed.
async fn replace(
    ctx: &mut Context<'_>,
    state: &mut ApplyState<'_>,
    task: Task<'_>,
    live: &Object,
    manifest: &Value,
) -> SyncResult {
    let object_ref = &task.target.object_ref;
    if let Err(error) = ctx.world.dry_run_create(object_ref, manifest).await
        && would_fail_once_deleted(&error)
    {
        return Err(report_rejected(ctx, "replace", object_ref, &error));
    }
    if !state.approval.may_destroy(ctx, live, format!("replace {object_ref}")) {
        return Ok(Synced::waiting(format!("{object_ref} waits to be replaced")));
    }
    let terminating = ctx.delete(live, Propagation::Background).await?;
    let is_deleted = terminating.is_none();
    state.children.update(&task.target.id, terminating);
    if is_deleted && create(ctx, state.memory, state.writes, state.children, task).await? {
        return Ok(Synced::Done);
    }
    Ok(Synced::waiting(format!("{object_ref} is being deleted, to be made anew")))
}
