//! Creates one child.

use super::api_error::report_rejected;
use super::state::Task;
use crate::reconcile::children::ChildSet;
use crate::reconcile::context::Context;
use crate::reconcile::memory::Memory;
use crate::reconcile::outcome::Abort;
use crate::reconcile::ownership::{self, WriteState};
use crate::reconcile::report::Verb;
use crate::reconcile::{jobs, manifest};
use crate::{ApiError, Write, json, well_known};

/// Returns false if an object of that name exists already.
pub(crate) async fn create(
    ctx: &mut Context<'_>,
    memory: &mut Memory,
    writes: &mut WriteState,
    children: &mut ChildSet,
    task: Task<'_>,
) -> Result<bool, Abort> {
    let Task { declaration, target, .. } = task;
    let object_ref = &target.object_ref;
    check_size(ctx, writes, children, task).await?;
    let mut child = manifest::render(ctx, declaration, target).await?;
    ownership::add_hashed_metadata(ctx, writes, &mut child.manifest, object_ref, &task.marks());
    if object_ref.kind.is_job() && !declaration.outlives_cr {
        jobs::withhold_ttl(&mut child.manifest);
    }
    if let Some(event) = &target.event {
        *json::slot(&mut child.manifest, &["metadata", "annotations", well_known::EVENT]) = event.id().into();
    }
    before_write(ctx, memory, writes, task).await?;
    let revision = Some(&*declaration.revision);
    ownership::add_unhashed_metadata(ctx, writes, &mut child.manifest, revision, &children.inventory).await?;
    let mut created = match ctx.world.write(object_ref, Write::Create(&child.manifest)).await {
        Ok(created) => created,
        Err(ApiError { code: 409, .. }) => return Ok(false),
        Err(error) => return Err(report_rejected(ctx, "create", object_ref, &error)),
    };
    ctx.report_change(Verb::Created, object_ref);
    if let Some((status, version)) = child.status.zip(created.clone()) {
        match ctx.world.write(object_ref, Write::PatchStatus(&status, &version)).await {
            Ok(patched) => created = patched,
            // Its own controller has written a status first, which takes precedence.
            Err(ApiError { code: 409, .. }) => {}
            Err(error) => ctx.skip(format!("{object_ref} did not get its initial status: {error}")),
        }
    }
    manifest::wake_for_renewal(ctx, declaration, target)?;
    children.update(&target.id, created);
    Ok(true)
}

/// Measures the declared children before the first of them is written. A reconciler's are in memory already.
pub(super) async fn check_size(
    ctx: &mut Context<'_>,
    writes: &mut WriteState,
    children: &ChildSet,
    task: Task<'_>,
) -> Result<(), String> {
    if writes.size.is_none() && task.declaration.is_declared && !ctx.cr().terminating {
        writes.size = Some(manifest::check_size(ctx, children).await);
    }
    writes.size.clone().unwrap_or(Ok(()))
}

/// What comes before each creation or update of a child: the declaration's `sleep`, and the CR's finalizer if needed.
pub(super) async fn before_write(
    ctx: &mut Context<'_>,
    memory: &mut Memory,
    writes: &mut WriteState,
    task: Task<'_>,
) -> Result<(), Abort> {
    if let Some(sleep) = task.declaration.sleep {
        ctx.world.sleep(sleep).await;
    }
    ownership::prepare_to_own(ctx, memory, writes, &task.target.object_ref, task.keep).await
}
