//! Takes over the children that the Go runtime made for a CR. They have its owner reference, but not the labels
//! by which our watches find them.

use serde_json::{Value, json};

use super::keep::{evaluate_keep, with_child};
use super::metadata::{own_only_a_label, patch_metadata};
use super::state::WriteState;
use crate::operator::steps::Declaration;
use crate::reconcile::children::{ChildMarks, ChildSet};
use crate::reconcile::context::Context;
use crate::reconcile::memory::Memory;
use crate::reconcile::outcome::Abort;
use crate::reconcile::report::Verb;
use crate::shorthand::pod_labels_path;
use crate::{Keep, Object, ObjectRef, Ownership, json, well_known};

/// Whether the Go runtime has reconciled this CR, and this process has not looked for its children yet.
pub(crate) fn may_have_go_children(ctx: &Context<'_>, memory: &Memory) -> bool {
    !memory.has_seen_children
        && ctx.scope.data()["metadata"]["annotations"][well_known::GO_MANAGED_SINCE].is_string()
}

/// Only the owner reference counts. The Go runtime's label has no namespace or kind, so another tenant's CR of
/// the same name would match it.
pub fn is_go_child(cr: &Object, object: &Object) -> bool {
    let Ownership { controller, owner_uid, operator, hash, .. } = &*object.ownership;
    controller.as_ref() == Some(&cr.uid)
        && (owner_uid, operator, hash) == (&None, &None, &None)
        && !object.terminating
        && object.value()["metadata"]["labels"][well_known::OWNER_NAME].is_string()
}

/// Whether this looks like a clean-up Job that the Go runtime made for a CR of this name. Those have no owner.
pub(crate) fn is_go_cleanup_job(cr: &Object, job: &Object) -> bool {
    let Ownership { controller, operator, .. } = &*job.ownership;
    controller.is_none()
        && operator.is_none()
        && job.value()["metadata"]["labels"][well_known::OWNER_NAME] == cr.name()
}

/// Takes over every child of the Go runtime's that a declaration names, and returns whether there was one. All go at once,
/// before any is written, because a Service's selector depends on the workloads. `declarations` are those of
/// `children`, if the caller has them.
pub(crate) async fn take_over_all(
    ctx: &mut Context<'_>,
    memory: &mut Memory,
    writes: &mut WriteState,
    children: &ChildSet,
    declarations: &[Declaration],
) -> Result<bool, Abort> {
    let mut has_any = false;
    let mut unowned = Vec::new();
    for (at, named) in children.declarations.iter().enumerate() {
        let targets =
            named.targets.iter().filter(|it| !it.is_overridden && !children.owned.contains_key(&it.id));
        unowned.extend(targets.map(|target| (declarations.get(at), target)));
    }
    for (declaration, target) in unowned {
        let Some(live) = ctx.fetch(&target.object_ref).await?.filter(|live| is_go_child(ctx.cr(), live))
        else {
            continue;
        };
        let managers = ctx.world.managed_fields(&ObjectRef::of(&live)).await;
        let managers = managers.map_err(|error| format!("cannot read {live}: {error}"))?;
        // The labels come last, so that an interrupted takeover is repeated.
        let patched = ctx.patch_child(&live, &preparation(&live, managers), Verb::Adopted).await?;
        // A CR that is being deleted gets no later chance to mark it. In doubt it is kept, which a sync corrects.
        let keep = declaration.map_or(Keep::WithOwner, |declaration| {
            let bindings = with_child(declaration, &target.bindings, Some(&live));
            evaluate_keep(&mut ctx.scope, declaration, &target.object_ref, &bindings).unwrap_or(Keep::Forever)
        });
        let marks = ChildMarks { keep, ..ChildMarks::found_on(&patched) };
        patch_metadata(ctx, memory, writes, &patched, &marks, &children.inventory).await?;
        has_any = true;
    }
    Ok(has_any)
}

/// The patch that marks a workload, and drops the Go runtime's own field manager. That shares every field with
/// ours, so no apply could ever remove one.
fn preparation(live: &Object, mut managers: Vec<Value>) -> Value {
    managers.retain(|entry| entry["manager"] != well_known::GO_MANAGER || !entry["subresource"].is_null());
    if live.ownership.fields.is_none() {
        managers.push(own_only_a_label(live));
    }
    let mut patch = json!({"metadata": {"managedFields": managers}});
    if pod_labels_path(live.kind()).is_some() && live.type_ref().group() != "batch" {
        *json::slot(&mut patch, &["metadata", "annotations", well_known::TAKEN_OVER]) = "true".into();
    }
    patch
}
