//! Adopts the children that a restore from backup has left without an owner. Their labels name a CR with this
//! CR's name and another uid.

use std::sync::Arc;

use super::metadata::patch_metadata;
use super::state::WriteState;
use crate::object::drift::is_secret;
use crate::reconcile::children::ChildMarks;
use crate::reconcile::context::Context;
use crate::reconcile::memory::Memory;
use crate::reconcile::outcome::Abort;
use crate::{Object, Ownership, shorthand};

/// Adopts every restored child, and returns whether there was one. It must run before the children are decided
/// on, or a restored password would be taken for missing and generated again.
pub(crate) async fn adopt_all_restored(
    ctx: &mut Context<'_>,
    memory: &mut Memory,
    writes: &mut WriteState,
) -> Result<bool, Abort> {
    let mut has_any = false;
    for at in 0..ctx.operator.child_kinds.len() {
        let children = ctx.world.children(at).ok().flatten().map(|children| children.objects);
        for child in children.unwrap_or_default() {
            // Controllers copy our labels to their own objects, as from a Service to its Endpoints. In a backup
            // of version 1 only the hash tells the two apart, and a Secret has none.
            let Ownership { is_original, hash, .. } = &*child.ownership;
            let is_written_by_us = is_original.unwrap_or(hash.is_some() || is_secret(child.kind()));
            if is_written_by_us && is_restored(ctx, &child) {
                adopt_restored(ctx, memory, writes, &child).await?;
                has_any = true;
            }
        }
    }
    Ok(has_any)
}

/// Whether an object has no controller, and labels that name this CR except for its uid.
pub(crate) fn is_restored(ctx: &Context<'_>, object: &Object) -> bool {
    let (cr, ownership) = (ctx.cr(), &object.ownership);
    let names_this_namespace = || match &ownership.owner_location {
        Some(home) => **home == Ownership::owner_location_of(&cr.type_ref().kind, cr.namespace()),
        None => cr.namespace().is_empty() || cr.namespace() == object.namespace(),
    };
    ownership.controller.is_none()
        && ownership.owner_uid.as_ref().is_some_and(|uid| *uid != cr.uid)
        && ownership.operator.as_deref() == Some(&ctx.operator.label)
        && ownership.owner_name.as_deref() == Some(&shorthand::label_value(cr.name()))
        && names_this_namespace()
        && !object.terminating
        && !ctx.steps.on_delete.has_made(object)
}

pub(crate) async fn adopt_restored(
    ctx: &mut Context<'_>,
    memory: &mut Memory,
    writes: &mut WriteState,
    child: &Arc<Object>,
) -> Result<Arc<Object>, Abort> {
    let inventory = child.ownership.kinds.as_deref().unwrap_or_default();
    patch_metadata(ctx, memory, writes, child, &ChildMarks::found_on(child), inventory).await
}
