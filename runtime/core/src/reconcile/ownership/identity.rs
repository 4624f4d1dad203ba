//! How a child names its CR, and how the owner of any object is found.

use serde_json::{Value, json};

use crate::object::is_second_owner;
use crate::reconcile::context::Context;
use crate::reconcile::outcome::Abort;
use crate::reconcile::render::checked_ref;
use crate::schema::TypeRef;
use crate::{ApiError, KindName, Object, ObjectRef, World, json, well_known};

/// Whether an object is a child of this CR. That includes one with no owner reference that has lost our labels.
pub(crate) fn is_ours(cr: &Object, object: &Object) -> bool {
    let uid = &*cr.uid;
    object.belongs_to(uid)
        || (object.ownership.fields.is_some() && owner_of(object).is_some_and(|owner| owner["uid"] == uid))
}

/// The owner reference that makes the CR a child's controller.
pub(super) fn controller_reference(ctx: &Context<'_>) -> Value {
    let mut owner = reference_to(ctx.cr());
    owner["controller"] = true.into();
    // This needs a permission to write to the owner, which an operator of a built-in kind should not need.
    if !ctx.kind.built_in {
        owner["blockOwnerDeletion"] = true.into();
    }
    owner
}

/// The annotation that names the CR on a child that cannot have an owner reference.
pub(super) fn owner_annotation(cr: &Object) -> String {
    let mut owner = reference_to(cr);
    owner["namespace"] = cr.namespace().into();
    owner.sort_all_objects();
    owner.to_string()
}

pub(super) fn reference_to(owner: &Object) -> Value {
    let TypeRef { api_version, kind } = owner.type_ref();
    json!({"apiVersion": api_version, "kind": kind, "name": owner.name(), "uid": *owner.uid})
}

/// The owner references of a child, without second owners and without those that `is_removed` selects.
pub(crate) fn owner_references_without(child: &Object, is_removed: impl Fn(&Value) -> bool) -> Vec<Value> {
    let mut owners = child.value()["metadata"]["ownerReferences"].as_array().cloned().unwrap_or_default();
    owners.retain(|owner| {
        !is_removed(owner) && !is_second_owner(json::text(owner, &["kind"]), json::text(owner, &["name"]))
    });
    owners
}

/// Checks that the CR is not being deleted, before we put back an owner reference that a child has lost.
/// `--cascade=orphan` removes those, perhaps before our watch shows the deletion. If we put one back then, the
/// garbage collector would delete the child.
pub(crate) async fn confirm_cr(ctx: &Context<'_>) -> Result<(), Abort> {
    let now = ctx.fetch(&ObjectRef::of(ctx.cr())).await?;
    now.filter(|now| now.uid == ctx.cr().uid && !now.terminating).map(drop).ok_or(Abort::CrDeleted)
}

/// The kind and name of an object's owner, if it has one that still exists.
pub(crate) async fn living_owner(world: &dyn World, object: &Object) -> Result<Option<String>, String> {
    let Some(owner) = owner_of(object) else { return Ok(None) };
    let text = |key| json::text(&owner, &[key]);
    let describe =
        |error: ApiError| format!("cannot tell whether the owner of {object} still exists: {error}");
    let mut name: KindName = (&TypeRef::new(text("apiVersion"), text("kind"))).into();
    let mut kind = world.kind(&name).await.map_err(describe)?;
    if kind.is_none() {
        // An owner outlives the version in which it was named.
        name.version = None;
        kind = world.kind(&name).await.map_err(describe)?;
    }
    let Some(kind) = kind else { return Ok(None) };
    let Ok(owner_ref) = checked_ref(&kind, text("namespace"), text("name")) else { return Ok(None) };
    let found = world.fetch(&owner_ref).await.map_err(describe)?;
    Ok(found.filter(|found| *found.uid == *text("uid")).map(|found| found.to_string()))
}

/// The controller of an object, or the CR that our annotation names, with its namespace.
pub(crate) fn owner_of(object: &Object) -> Option<Value> {
    let value = object.value();
    let controller = value["metadata"]["ownerReferences"]
        .as_array()
        .into_iter()
        .flatten()
        .find(|owner| owner["controller"] == true);
    let Some(mut controller) = controller.cloned() else {
        return serde_json::from_str(json::text(&value, &["metadata", "annotations", well_known::OWNER]))
            .ok();
    };
    controller["namespace"] = object.namespace().into();
    Some(controller)
}
