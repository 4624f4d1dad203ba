//! Two empty ControllerRevisions that let a CR's clean-up work with each `--cascade` of `kubectl delete`.
//!
//! The *second owner* has no owner itself. The garbage collector keeps an object that has an existing owner, so
//! the children survive a foreground deletion of their CR until we delete the second owner.
//!
//! The *orphan marker* is owned by the CR alone. Only `--cascade=orphan` removes that owner reference, so the
//! marker shows such a deletion long after the `orphan` finalizer has been removed.

use std::sync::Arc;

use serde_json::{Value, json};

use super::identity::{confirm_cr, controller_reference, owner_annotation, reference_to};
use super::state::WriteState;
use crate::reconcile::children::ChildSet;
use crate::reconcile::context::Context;
use crate::reconcile::memory::Memory;
use crate::reconcile::outcome::{Abort, ReconcileError};
use crate::reconcile::report::Verb;
use crate::schema::{self, TypeRef};
use crate::{ApiError, Object, ObjectRef, Propagation, Write, json, well_known};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum CascadeObject {
    SecondOwner,
    OrphanMarker,
}

impl CascadeObject {
    fn object_ref(self, ctx: &Context<'_>) -> Result<ObjectRef, String> {
        let prefix = match self {
            Self::SecondOwner => well_known::SECOND_OWNER_PREFIX,
            Self::OrphanMarker => well_known::ORPHAN_MARKER_PREFIX,
        };
        let kind = schema::built_in_named("ControllerRevision")
            .ok_or("this build does not know ControllerRevision")?;
        let name = format!("{prefix}{}", json::hash(&json!([*ctx.cr().uid, ctx.operator.label])));
        Ok(ObjectRef::new(&kind, crate::events::namespace_for(ctx.cr()), &name))
    }

    fn manifest(self, ctx: &Context<'_>, object_ref: &ObjectRef) -> Value {
        let (cr, TypeRef { api_version, kind }) = (ctx.cr(), &object_ref.kind.type_ref);
        let labels = json!({well_known::MANAGED: "true", well_known::OWNER_UID: *cr.uid, well_known::OPERATOR: ctx.operator.label});
        let metadata = json!({"name": object_ref.name, "namespace": object_ref.namespace, "labels": labels});
        let mut body =
            json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "revision": 0, "data": {}});
        body["metadata"]["annotations"] = json!({well_known::OWNER: owner_annotation(cr)});
        if self == Self::OrphanMarker {
            // Blocking the CR's deletion would need a permission of its own.
            let mut reference = controller_reference(ctx);
            json::remove(&mut reference, &["blockOwnerDeletion"]);
            body["metadata"]["ownerReferences"] = json!([reference]);
        }
        body
    }
}

/// Returns the owner reference to the second owner, if the CR's children need one. Creates both objects if need be.
pub(super) async fn ensure_second_owner(
    ctx: &mut Context<'_>,
    writes: &mut WriteState,
) -> Result<Option<Value>, Abort> {
    // The marker comes first, since the second owner hides the other sign of an orphaning deletion.
    if !writes.has_cleanup(ctx) || ensure(ctx, writes, CascadeObject::OrphanMarker).await?.is_none() {
        return Ok(None);
    }
    Ok(ensure(ctx, writes, CascadeObject::SecondOwner).await?.map(|owner| reference_to(&owner)))
}

/// Creates one of the two objects unless it exists.
pub(super) async fn ensure(
    ctx: &mut Context<'_>,
    writes: &mut WriteState,
    which: CascadeObject,
) -> Result<Option<Arc<Object>>, Abort> {
    let object_ref = which.object_ref(ctx)?;
    let existing = match ctx.world.cascade_objects().await {
        Ok(None) => return Ok(None),
        Ok(Some(objects)) => objects.into_iter().find(|object| object.name() == object_ref.name),
        Err(error) => return defer_if_forbidden(writes, &error),
    };
    let is_intact = |object: &Arc<Object>| {
        let found = &object.ownership;
        which == CascadeObject::SecondOwner
            || (found.controller.is_some() && !found.has_other_api_version(ctx.cr().type_ref()))
    };
    if existing.as_ref().is_some_and(is_intact) {
        return Ok(existing);
    }
    let body = which.manifest(ctx, &object_ref);
    let write = match &existing {
        Some(marker) => {
            confirm_cr(ctx).await?;
            Write::Apply { body: &body, uid: &marker.uid, force: true }
        }
        None => Write::Create(&body),
    };
    match ctx.world.write(&object_ref, write).await {
        Ok(written) => {
            ctx.report_change(if existing.is_some() { Verb::Repaired } else { Verb::Created }, &object_ref);
            Ok(written)
        }
        // The watch has yet to show it, or it has lost our labels.
        Err(ApiError { code: 409, .. }) => Ok(Some(ctx.fetch(&object_ref).await?.ok_or(Abort::Stale)?)),
        Err(error) => defer_if_forbidden(writes, &error),
    }
}

/// Without the permission for ControllerRevisions, the CR shows an error and still gets its children.
fn defer_if_forbidden(writes: &mut WriteState, error: &ApiError) -> Result<Option<Arc<Object>>, Abort> {
    let message = format!("the children are not safe from every kind of deletion yet: {error}");
    if error.code != 403 {
        return Err(Abort::Failed(ReconcileError::of_write(&error.message, message)));
    }
    writes.defer_error(message);
    Ok(None)
}

/// Whether the CR was deleted with `--cascade=orphan`.
pub(crate) async fn is_orphaning(
    ctx: &Context<'_>,
    memory: &mut Memory,
    children: &ChildSet,
) -> Result<bool, Abort> {
    if let Some(orphans) = memory.extend().orphans {
        return Ok(orphans);
    }
    let finalizers = &ctx.cr().value()["metadata"]["finalizers"];
    let has_finalizer = finalizers.as_array().is_some_and(|all| all.contains(&json!("orphan")));
    let owners = || children.owned.values().map(|child| &child.ownership);
    // Where there is no second owner, only an orphaning deletion leaves a child without its controller.
    let has_orphan = owners()
        .any(|child| child.controller.is_none() && child.second_owner.is_none() && !child.is_detached());
    let may_have_marker = owners().any(|child| child.is_detached() || child.second_owner.is_some());
    let orphans = has_finalizer || has_orphan || (may_have_marker && is_marker_orphaned(ctx).await?);
    memory.extend().orphans = Some(orphans);
    Ok(orphans)
}

async fn is_marker_orphaned(ctx: &Context<'_>) -> Result<bool, String> {
    // This starts the watch that finds the marker, and deletes it, once the CR no longer exists.
    ctx.world.cascade_objects().await.ok();
    // The cache may have seen the CR's deletion and not yet the change to the marker.
    let object_ref = CascadeObject::OrphanMarker.object_ref(ctx)?;
    match ctx.world.fetch(&object_ref).await {
        Ok(marker) => Ok(marker.is_some_and(|marker| marker.ownership.controller.is_none())),
        Err(ApiError { code: 403, .. }) => Ok(false),
        Err(error) => Err(format!("cannot read {object_ref}: {error}")),
    }
}

/// Deletes the second owner, if there is one.
pub(crate) async fn delete_second_owner(
    ctx: &mut Context<'_>,
    propagation: Propagation,
) -> Result<(), Abort> {
    let object_ref = CascadeObject::SecondOwner.object_ref(ctx)?;
    let objects =
        ctx.world.cascade_objects().await.map_err(|error| format!("cannot read {object_ref}: {error}"))?;
    if let Some(owner) = objects.iter().flatten().find(|object| object.name() == object_ref.name) {
        ctx.delete(owner, propagation).await?;
    }
    Ok(())
}
