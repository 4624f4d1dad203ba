//! Puts our labels, annotations and owner references on a child: into its manifest, or with a patch.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::cascade::{self, CascadeObject};
use super::identity::{confirm_cr, controller_reference, owner_annotation, owner_references_without};
use super::state::WriteState;
use crate::object::drift::is_secret;
use crate::object::{Share, inventory};
use crate::reconcile::children::ChildMarks;
use crate::reconcile::context::Context;
use crate::reconcile::cr;
use crate::reconcile::memory::Memory;
use crate::reconcile::outcome::Abort;
use crate::reconcile::report::Verb;
use crate::{Keep, Object, ObjectRef, json, shorthand, well_known};

/// The hash of a child that was restored or taken over, until it is applied again.
pub(crate) const UNKNOWN_HASH: &str = "restored";

/// Adds our labels and annotations and the controller to a manifest, and then the hash of the result.
pub(crate) fn add_hashed_metadata(
    ctx: &Context<'_>,
    writes: &WriteState,
    manifest: &mut Value,
    object_ref: &ObjectRef,
    marks: &ChildMarks,
) {
    let is_controlled = writes.is_controlled(ctx, object_ref, marks.keep);
    let metadata = json::slot(manifest, &["metadata"]);
    // A template may copy the CR's labels and annotations, which must not be taken for the child's own.
    let labels = json::map_at(metadata, "labels");
    labels.retain(|key, _| !well_known::is_unhashed(key));
    labels.extend(own_labels(ctx));
    let requests = [well_known::APPROVE, well_known::RETRY, well_known::REPLAY, well_known::DISMISS];
    let never_copied =
        requests.into_iter().chain([well_known::HASH]).map(|key| (key.to_owned(), Value::Null));
    for (key, value) in own_annotations(ctx.cr(), is_controlled, marks).into_iter().chain(never_copied) {
        match value {
            Value::Null => drop(json::remove(metadata, &["annotations", &key])),
            value => *json::slot(metadata, &["annotations", &key]) = value,
        }
    }
    if is_controlled {
        metadata["ownerReferences"] = json!([controller_reference(ctx)]);
    }
    if !is_secret(&object_ref.kind) {
        let hash = json::hash(manifest);
        *json::slot(manifest, &["metadata", "annotations", well_known::HASH]) = hash.into();
    }
}

/// Adds the labels and the second owner that the hash does not cover, because a change in them needs no apply.
pub(crate) async fn add_unhashed_metadata(
    ctx: &mut Context<'_>,
    writes: &mut WriteState,
    manifest: &mut Value,
    revision: Option<&str>,
    inventory: &str,
) -> Result<(), Abort> {
    let id =
        well_known::child_id(json::text(manifest, &["kind"]), json::text(manifest, &["metadata", "name"]));
    json::map_at(&mut manifest["metadata"], "labels").extend(unhashed_labels(id, revision, inventory));
    if let Some(references) = manifest["metadata"].get_mut("ownerReferences").and_then(Value::as_array_mut) {
        references.extend(cascade::ensure_second_owner(ctx, writes).await?);
    }
    Ok(())
}

/// Stores the finalizer and the orphan marker, before we write a child that only we can delete with its CR.
pub(crate) async fn prepare_to_own(
    ctx: &mut Context<'_>,
    memory: &mut Memory,
    writes: &mut WriteState,
    child: &ObjectRef,
    keep: Keep,
) -> Result<(), Abort> {
    if keep == Keep::Forever || writes.is_controlled(ctx, child, keep) || writes.is_prepared_to_own {
        return Ok(());
    }
    cr::ensure_finalizer(ctx, memory).await?;
    cascade::ensure(ctx, writes, CascadeObject::OrphanMarker).await?;
    writes.is_prepared_to_own = true;
    Ok(())
}

/// Patches a child's labels, annotations and owners unless they are as wanted, and returns the child.
pub(crate) async fn patch_metadata(
    ctx: &mut Context<'_>,
    memory: &mut Memory,
    writes: &mut WriteState,
    child: &Arc<Object>,
    marks: &ChildMarks,
    inventory: &str,
) -> Result<Arc<Object>, Abort> {
    let (object_ref, cr, found) = (ObjectRef::of(child), ctx.cr().clone(), &child.ownership);
    prepare_to_own(ctx, memory, writes, &object_ref, marks.keep).await?;
    let is_controlled = writes.is_controlled(ctx, &object_ref, marks.keep);
    let second_owner = if is_controlled { cascade::ensure_second_owner(ctx, writes).await? } else { None };
    let has_owners = found.controller.as_ref() == is_controlled.then_some(&cr.uid)
        && !found.has_other_api_version(cr.type_ref())
        && found.second_owner.as_deref() == second_owner.as_ref().and_then(|owner| owner["uid"].as_str());
    let has_labels = found.owner_uid.as_ref() == Some(&cr.uid)
        && found.operator.as_deref() == Some(&ctx.operator.label)
        && found.owner_name.as_deref() == Some(&shorthand::label_value(cr.name()))
        && found.is_original == Some(true)
        && found.revision == marks.revision
        && found.kinds.as_deref().unwrap_or_default() == inventory;
    let has_annotations = found.is_detached() != is_controlled
        && (found.keep, &found.declaration, found.share) == (marks.keep, &marks.declaration, marks.share);
    if has_owners && has_labels && has_annotations {
        return Ok(child.clone());
    }

    let outdated =
        inventory::labels(found.kinds.as_deref().unwrap_or_default()).map(|(key, _)| (key, Value::Null));
    let id = well_known::child_id(&child.type_ref().kind, child.name());
    let labels: Map<_, _> = outdated
        .chain(own_labels(ctx))
        .chain(unhashed_labels(id, marks.revision.as_deref(), inventory))
        .collect();
    let mut metadata = json!({"labels": labels, "annotations": own_annotations(&cr, is_controlled, marks)});
    let mut base = child.clone();
    if !has_owners {
        if is_controlled && found.controller.is_none() {
            confirm_cr(ctx).await?;
        }
        // Another CR may have adopted it meanwhile, with or without an owner reference.
        let is_unchanged = |now: &Arc<Object>| {
            now.uid == child.uid
                && (&now.ownership.controller, &now.ownership.owner_uid)
                    == (&found.controller, &found.owner_uid)
        };
        base = ctx.fetch(&object_ref).await?.filter(is_unchanged).ok_or(Abort::Stale)?;
        let mut owners = owner_references_without(&base, |owner| owner["uid"] == *cr.uid);
        owners.extend(is_controlled.then(|| controller_reference(ctx)).into_iter().chain(second_owner));
        metadata["ownerReferences"] = owners.into();
    }
    let is_restored =
        found.controller.is_none() && found.owner_uid.as_ref().is_some_and(|uid| *uid != cr.uid);
    if is_restored {
        reset_field_managers(child, &mut metadata);
    }
    if found.owner_uid.is_none() && found.hash.is_none() && !is_secret(child.kind()) {
        metadata["annotations"][well_known::HASH] = UNKNOWN_HASH.into();
    }
    let verb = if is_restored { Verb::Adopted } else { Verb::Updated };
    ctx.patch_child(&base, &json!({"metadata": metadata}), verb).await
}

/// If a restore has not kept `managedFields`, the restore tool owns every field, and no apply of ours could ever
/// remove one. So the patch that adopts a restored child leaves its fields without a manager until we apply them.
fn reset_field_managers(child: &Object, metadata: &mut Value) {
    // The hash covers the uid of the earlier CR, so it means nothing now.
    metadata["annotations"][well_known::HASH] = UNKNOWN_HASH.into();
    if is_secret(child.kind()) {
        metadata["annotations"][well_known::HASH] = Value::Null;
    }
    if child.ownership.fields.is_none() {
        metadata["managedFields"] = json!([own_only_a_label(child)]);
    }
}

/// An entry of `managedFields` for a child that we have not applied yet. Without any entry, the API server would
/// give all its fields to a manager of its own at our first apply.
pub(super) fn own_only_a_label(child: &Object) -> Value {
    json!({
        "manager": well_known::MANAGER,
        "operation": "Apply",
        "apiVersion": child.type_ref().api_version,
        "fieldsType": "FieldsV1",
        "fieldsV1": {"f:metadata": {"f:labels": {format!("f:{}", well_known::MANAGED): {}}}},
    })
}

fn own_labels(ctx: &Context<'_>) -> [(String, Value); 4] {
    [
        (well_known::MANAGED, "true".to_owned()),
        (well_known::OWNER_NAME, shorthand::label_value(ctx.cr().name())),
        (well_known::OWNER_UID, ctx.cr().uid.to_string()),
        (well_known::OPERATOR, ctx.operator.label.clone()),
    ]
    .map(|(key, value)| (key.to_owned(), value.into()))
}

/// Null stands for an annotation that must be absent.
fn own_annotations(cr: &Object, is_controlled: bool, marks: &ChildMarks) -> Map<String, Value> {
    let owner = (!is_controlled).then(|| owner_annotation(cr));
    let annotations = [
        (well_known::OWNER, owner.as_deref()),
        (well_known::KEEP, marks.keep.annotation()),
        (well_known::ENTRY, marks.declaration.as_deref()),
        (well_known::SHARED, marks.share.map(Share::annotation)),
    ];
    annotations.into_iter().map(|(key, value)| (key.to_owned(), value.into())).collect()
}

fn unhashed_labels(
    id: String,
    revision: Option<&str>,
    inventory: &str,
) -> impl Iterator<Item = (String, Value)> + use<> {
    let revision = revision.map(|revision| (well_known::REVISION.to_owned(), revision.to_owned()));
    let labels = [(well_known::CHILD.to_owned(), id)].into_iter().chain(revision);
    labels.chain(inventory::labels(inventory)).map(|(key, value)| (key, value.into()))
}
