//! Adds and removes the CR's finalizers. The record says which installation has added ours.

use serde_json::{Value, json};

use super::normalize::normalized;
use super::update::update;
use crate::object::record::{FinalizerOwner, Record};
use crate::reconcile::context::Context;
use crate::reconcile::memory::Memory;
use crate::reconcile::outcome::Abort;
use crate::{Write, json, well_known};

/// Stores the finalizer, before we write a child that the garbage collector would not delete.
pub(crate) async fn ensure_finalizer(ctx: &mut Context<'_>, memory: &mut Memory) -> Result<(), Abort> {
    // It can get no other finalizer then, and the one that it has holds it.
    if ctx.cr().terminating {
        return Ok(());
    }
    let stored = ctx.cr().value();
    let mut wanted = stored.clone();
    set_finalizers(ctx, memory, &mut wanted, !ctx.steps.lifecycle.removes_finalizers);
    update(ctx, &stored, &wanted).await
}

/// Removes our finalizers from the stored CR.
pub(crate) async fn remove_finalizer(ctx: &mut Context<'_>, memory: &mut Memory) -> Result<(), Abort> {
    let (cr, stored) = (ctx.cr().clone(), ctx.cr().value());
    let mut released = stored.clone();
    set_finalizers(ctx, memory, &mut released, false);
    // The operator that the CR has moved to uses the same finalizer, and may not have finished.
    if ctx.world.is_deselected()
        && !ctx.kind.built_in
        && Record::has_other_finalizer_owner(&stored, &ctx.operator.name)
    {
        released["metadata"]["finalizers"] = stored["metadata"]["finalizers"].clone();
    }
    let Some(patch) = json::merge_patch(&stored, &released) else { return Ok(()) };
    let written = ctx.write_cr(Write::Patch(&patch, &cr)).await?;
    Ok(written.map_err(|error| format!("cannot remove the finalizer: {error}"))?)
}

/// Whether the CR has a finalizer that is ours to remove.
pub(crate) fn has_finalizer(ctx: &Context<'_>) -> bool {
    let (cr, own) = (ctx.cr().value(), ctx.operator.finalizer(ctx.kind));
    let mut stored = cr["metadata"]["finalizers"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let declared = &ctx.steps.lifecycle.finalizers;
    stored.any(|one| {
        one == own || well_known::OLD_FINALIZERS.contains(&one) || declared.iter().any(|it| it == one)
    })
}

/// Whether the typed reconciler has work to do when this CR is deleted.
pub(crate) fn has_typed_cleanup(ctx: &Context<'_>) -> bool {
    ctx.world.typed_reconciler().is_some_and(|code| code.cleans_up(&normalized(ctx)))
}

/// Adds our finalizers to a copy of the CR, or removes them from it, and updates the record to match.
pub(crate) fn set_finalizers(ctx: &mut Context<'_>, memory: &mut Memory, cr: &mut Value, present: bool) {
    let own = ctx.operator.finalizer(ctx.kind);
    let recorded = ctx.record.finalizer.take();
    if present {
        // A dry run has no replica, and must not report that as a difference.
        let replica = ctx.world.replica().map(|replica| ctx.operator.finalizer_owner(replica));
        ctx.record.finalizer = Some(choose_owner(recorded, replica, memory));
    }
    ctx.record.write(cr, &ctx.operator.name);
    let ours = || [own.as_str()].into_iter().chain(ctx.steps.lifecycle.finalizers.iter().map(String::as_str));
    let stored = cr["metadata"]["finalizers"].as_array().cloned().unwrap_or_default();
    let mut finalizers = stored.clone();
    if present {
        for finalizer in ours() {
            if !finalizers.iter().any(|stored| stored == finalizer) {
                finalizers.push(finalizer.into());
            }
        }
    } else {
        finalizers
            .retain(|stored| !ours().chain(well_known::OLD_FINALIZERS).any(|finalizer| stored == finalizer));
    }
    if finalizers != stored {
        cr["metadata"]["finalizers"] = json!(finalizers);
    }
}

/// Decides which installation is responsible for the finalizer from now on.
fn choose_owner(
    recorded: Option<FinalizerOwner>,
    own: Option<FinalizerOwner>,
    memory: &mut Memory,
) -> FinalizerOwner {
    match (recorded, own) {
        // We take over only once. Otherwise two installations that select the same CR would alternate for ever.
        (Some(recorded), Some(own)) if recorded != own => {
            if std::mem::replace(&mut memory.extend().has_taken_over_finalizer, true) {
                recorded
            } else {
                own
            }
        }
        (recorded, own) => recorded.or(own).unwrap_or_default(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_finalizer_is_taken_over_only_once() {
        let owner =
            |name: &str| Some(FinalizerOwner { installation: name.into(), ..FinalizerOwner::default() });
        let memory = &mut Memory::default();
        assert_eq!(choose_owner(owner("other"), None, memory).installation, "other");
        assert_eq!(choose_owner(owner("other"), owner("own"), memory).installation, "own");
        assert_eq!(choose_owner(owner("other"), owner("own"), memory).installation, "other");
    }
}
