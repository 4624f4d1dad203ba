//! A `shared` child, which several CRs may name. One of them owns it, and another adopts it once that one has
//! released it or has been deleted.

use std::sync::{Arc, LazyLock};

use serde_json::json;

use crate::object::Share;
use crate::reconcile::context::Context;
use crate::reconcile::outcome::Abort;
use crate::reconcile::ownership::{owner_of, owner_references_without};
use crate::reconcile::render::checked_ref;
use crate::reconcile::report::Verb;
use crate::schema::TypeRef;
use crate::{Object, Reads, json};

/// Only the existence of the owner matters, so none of its fields is read.
static NOTHING: LazyLock<Arc<Reads>> = LazyLock::new(Arc::default);

/// Whether another CR of our kind still uses this child, or none if it is not a shared child of such a CR. The
/// owner itself is watched, because its deletion does not change a retained child.
pub(super) async fn is_owned_by_another_cr(
    ctx: &Context<'_>,
    child: &Object,
) -> Result<Option<bool>, String> {
    let Some((share, owner)) = child.ownership.share.zip(owner_of(child)) else { return Ok(None) };
    let text = |key| json::text(&owner, &[key]);
    let (owner_type, own_type) = (TypeRef::new(text("apiVersion"), text("kind")), &ctx.kind.type_ref);
    if (owner_type.group(), &owner_type.kind) != (own_type.group(), &own_type.kind) {
        return Ok(None);
    }
    let owner_ref = checked_ref(ctx.kind, text("namespace"), text("name"));
    let (Share::Held, Ok(owner_ref)) = (share, owner_ref) else { return Ok(Some(false)) };
    let found = ctx.look_up(&owner_ref, &NOTHING).await?;
    Ok(Some(found.is_some_and(|found| *found.uid == *text("uid"))))
}

/// Removes the owner reference of the CR that has released a child. If a patch wrote that reference, our apply
/// would leave it beside ours.
pub(super) async fn remove_last_owner(
    ctx: &mut Context<'_>,
    child: &Arc<Object>,
) -> Result<Arc<Object>, Abort> {
    if child.ownership.controller.is_none() || child.ownership.share != Some(Share::Released) {
        return Ok(child.clone());
    }
    let references = owner_references_without(child, |owner| owner["controller"] == true);
    ctx.patch_child(child, &json!({"metadata": {"ownerReferences": references}}), Verb::Updated).await
}
