//! Sets the CR's labels and finalizers, and deletes the CR when `runtime.cleanup` says so.

use jiff::Timestamp;
use serde_json::Value;

use crate::reconcile::approval::{Approval, is_cleanup_from_earlier_revision};
use crate::reconcile::context::Context;
use crate::reconcile::cr;
use crate::reconcile::memory::Memory;
use crate::reconcile::outcome::Abort;
use crate::{Propagation, json, well_known};

/// `has_cleanup` says that something must run when the CR is deleted, so that it needs the finalizer.
pub(super) async fn update_or_delete(
    ctx: &mut Context<'_>,
    memory: &mut Memory,
    approval: &mut Approval,
    has_cleanup: bool,
) -> Result<(), Abort> {
    let lifecycle = &ctx.steps.lifecycle;
    let needs_finalizer = has_cleanup || !lifecycle.finalizers.is_empty();
    if lifecycle.labels.is_empty()
        && lifecycle.cleanup.is_none()
        && !needs_finalizer
        && !lifecycle.removes_finalizers
    {
        return Ok(());
    }
    let stored = ctx.cr().value();
    let mut wanted = stored.clone();
    if is_due_for_cleanup(ctx, approval, &mut wanted)? {
        let cr = ctx.cr().clone();
        // A CR with finalizers still exists and must be finalized, but our own write does not wake it.
        ctx.report.again = ctx.delete(&cr, Propagation::Background).await?.is_some();
        return Err(Abort::CrDeleted);
    }
    for (key, value) in &lifecycle.labels {
        *json::slot(&mut wanted, &["metadata", "labels", key]) = value.render_nonsecret(&ctx.scope)?.into();
    }
    if lifecycle.removes_finalizers || needs_finalizer {
        cr::set_finalizers(ctx, memory, &mut wanted, !lifecycle.removes_finalizers);
    }
    cr::update(ctx, &stored, &wanted).await
}

/// Whether to delete the CR now. Updates the record in `cr`, and the annotation that `deleteAfter` counts from.
fn is_due_for_cleanup(
    ctx: &mut Context<'_>,
    approval: &mut Approval,
    cr: &mut Value,
) -> Result<bool, String> {
    const SINCE: [&str; 3] = ["metadata", "annotations", well_known::CLEANUP_SINCE];
    let Some((conditions, wait)) = &ctx.steps.lifecycle.cleanup else { return Ok(false) };
    let is_true = conditions.are_true(&ctx.scope)?;
    // If no earlier Katalog has seen the CR, or it was already waiting, its deletion is not due to a change.
    let is_as_before = ctx.record.cleanup.is_none() && (cr::is_new(ctx) || !json::get(cr, &SINCE).is_null());
    let what = format!("delete {}", ctx.cr());
    let waits = (is_true || is_cleanup_from_earlier_revision(ctx))
        && approval.waits_for_cr(ctx, is_true.then_some(&what));
    if is_as_before || (!is_true && !waits) {
        ctx.record.cleanup = Some(ctx.steps.revisions.cleanup.to_string());
    }
    ctx.record.cleanup.get_or_insert_default();
    ctx.record.write(cr, &ctx.operator.name);
    if !is_true {
        json::remove(cr, &SINCE);
        return Ok(false);
    }
    let is_approved = !waits && (!is_cleanup_from_earlier_revision(ctx) || approval.is_approved(ctx, what));
    let Some(wait) = wait else { return Ok(is_approved) };
    let now = ctx.world.now();
    let since = json::text(cr, &SINCE).parse().unwrap_or_else(|_| {
        *json::slot(cr, &SINCE) = format!("{now:.3}").into();
        now
    });
    let due = since.checked_add(*wait).unwrap_or(Timestamp::MAX);
    if due > now {
        ctx.scope.wake_at(due);
    }
    Ok(due <= now && is_approved)
}
