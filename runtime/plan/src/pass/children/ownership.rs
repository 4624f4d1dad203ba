//! Whose a child is: the marks that make it ours, and when another's may be adopted.

use std::sync::Arc;

use serde_json::{Value, json};

use super::roster::is_job;
use crate::drift::is_secret;
use crate::expr::{Bindings, Scope, Text};
use crate::object::Share;
use crate::pass::{Halt, Pass};
use crate::schema::TypeRef;
use crate::steps::Entry;
use crate::{Keep, Object, Place, World, Write, cast, json, marks, shorthand};

/// Whether deleting one loses data, so that it is not pruned unless an entry says so.
pub(crate) fn holds_data(type_ref: &TypeRef) -> bool {
    type_ref.group().is_empty()
        && ["PersistentVolume", "PersistentVolumeClaim", "Namespace"].contains(&type_ref.kind.as_str())
}

/// The bindings of a target, with the object at its place as `.child` if the entry reads that.
pub(super) fn with_child(entry: &Entry, bindings: &Bindings, live: Option<&Arc<Object>>) -> Bindings {
    let child = live.filter(|_| entry.child_reads.is_some()).map(|live| ("child".to_owned(), live.value()));
    child.into_iter().chain(bindings.iter().cloned()).collect()
}

impl<W: World> Pass<'_, W> {
    /// Evaluates `adopt`, `prune` or `retain`.
    pub(super) fn switch(
        &mut self,
        entry: &Entry,
        bindings: &Bindings,
        text: Option<&Text>,
    ) -> Result<Option<bool>, String> {
        let Some(text) = text else { return Ok(None) };
        let evaluate = |scope: &Scope<'_>| match text.render_public(scope)?.as_str() {
            "" => Ok(None),
            word => cast::boolean(word)
                .map(Some)
                .ok_or_else(|| text.blame(scope, &format!("{word:?} is not true or false"))),
        };
        self.scope.within(entry.import, bindings, evaluate)
    }

    pub(super) fn keep(&mut self, entry: &Entry, place: &Place, bindings: &Bindings) -> Result<Keep, String> {
        let holds_data = entry.once || holds_data(&place.kind.type_ref);
        Ok(
            match (
                self.switch(entry, bindings, entry.retain.as_ref())?,
                self.switch(entry, bindings, entry.prune.as_ref())?,
            ) {
                (Some(true), _) => Keep::Forever,
                (_, prune) if prune.unwrap_or(!holds_data) => Keep::WhileNamed,
                _ => Keep::WithOwner,
            },
        )
    }

    /// Whether an object is a child of this CR, even one without an owner reference that has lost our labels.
    pub(super) fn is_ours(&self, object: &Object) -> bool {
        let uid = &*self.cr().uid;
        object.belongs_to(uid)
            || (object.custody.fields.is_some() && owner_of(object).is_some_and(|owner| owner["uid"] == uid))
    }

    /// Whether Kubernetes lets the CR own what is at this place.
    fn can_own(&self, place: &Place) -> bool {
        self.cr().namespace().is_empty() || self.cr().namespace() == place.namespace
    }

    /// Stores the finalizer if only we can delete this child with its CR.
    pub(super) async fn prepare_to_own(&mut self, place: &Place, keep: Keep) -> Result<(), Halt> {
        if keep == Keep::Forever || self.can_own(place) { Ok(()) } else { self.ensure_finalizer().await }
    }

    /// The owner reference of a child, or else the annotation that stands in for it.
    fn owner_marks(&self, place: &Place, keep: Keep) -> (Option<Value>, Option<String>) {
        let cr = self.cr();
        let mut owner = json!({"apiVersion": cr.type_ref().api_version, "kind": cr.type_ref().kind, "name": cr.name(), "uid": *cr.uid});
        if keep == Keep::Forever || !self.can_own(place) {
            owner["namespace"] = cr.namespace().into();
            owner.sort_all_objects();
            return (None, Some(owner.to_string()));
        }
        owner["controller"] = true.into();
        // It takes a permission to write to the owner, which an operator of a built-in kind should not need.
        if !self.kind.built_in {
            owner["blockOwnerDeletion"] = true.into();
        }
        (Some(owner), None)
    }

    /// Adds our labels, the owner and the hash to a manifest.
    pub(super) fn mark(&self, manifest: &mut Value, entry: &Entry, place: &Place, keep: Keep) {
        let (reference, owner) = self.owner_marks(place, keep);
        let metadata = json::slot(manifest, &["metadata"]);
        let labels = [
            (marks::MANAGED, "true".to_owned()),
            (marks::OWNER_NAME, shorthand::label_value(self.cr().name())),
            (marks::OWNER_UID, self.cr().uid.to_string()),
            (marks::OPERATOR, self.operator.label.clone()),
        ];
        json::map_at(metadata, "labels").extend(labels.map(|(key, value)| (key.to_owned(), value.into())));
        // Labels may be copied from a CR that is itself a child; the shard that writes adds its own.
        json::remove(metadata, &["labels", marks::SHARD]);
        for (key, value) in [
            (marks::OWNER, owner),
            (marks::KEEP, keep.annotation().map(str::to_owned)),
            (marks::ENTRY, (is_job(&place.kind) || entry.judges_leftovers).then(|| entry.label.clone())),
            (marks::SHARED, entry.shared.then(|| Share::Held.annotation().to_owned())),
            (marks::HASH, None),
        ] {
            // Annotations that are copied from a CR must not pass for ours.
            match value {
                Some(value) => *json::slot(metadata, &["annotations", key]) = value.into(),
                None => drop(json::remove(metadata, &["annotations", key])),
            }
        }
        if let Some(reference) = reference {
            metadata["ownerReferences"] = json!([reference]);
        }
        if !is_secret(&place.kind) {
            let hash = json::hash(manifest);
            *json::slot(manifest, &["metadata", "annotations", marks::HASH]) = hash.into();
        }
    }

    /// Changes how long a child is kept, where its body is not written any more.
    pub(super) async fn change_keep(
        &mut self,
        place: &Place,
        keep: Keep,
    ) -> Result<Option<Arc<Object>>, Halt> {
        self.prepare_to_own(place, keep).await?;
        let blame = |refusal: crate::Refusal| {
            if refusal.code == 409 { Halt::Stale } else { format!("cannot update {place}: {refusal}").into() }
        };
        let live = self
            .world
            .fetch(place)
            .await
            .map_err(blame)?
            .filter(|live| live.belongs_to(&self.cr().uid))
            .ok_or(Halt::Stale)?;
        let (reference, owner) = self.owner_marks(place, keep);
        let mut references =
            live.value()["metadata"]["ownerReferences"].as_array().cloned().unwrap_or_default();
        references.retain(|other| other["uid"] != *self.cr().uid);
        references.extend(reference);
        let patch = json!({"metadata": {"ownerReferences": references, "annotations": {marks::KEEP: keep.annotation(), marks::OWNER: owner}}});
        self.world.write(place, Write::Patch(&patch, &live)).await.map_err(blame)
    }

    /// Who holds an object that is not ours, if anyone who still exists does.
    pub(in crate::pass) async fn living_owner(
        &mut self,
        stranger: &Object,
    ) -> Result<Option<String>, String> {
        let Some(owner) = owner_of(stranger) else { return Ok(None) };
        let text = |key| json::text(&owner, &[key]);
        let blame = |refusal: crate::Refusal| {
            format!("cannot tell whether the owner of {stranger} still exists: {refusal}")
        };
        let name = (&TypeRef::new(text("apiVersion"), text("kind"))).into();
        let Some(kind) = self.world.kind(&name).await.map_err(blame)? else { return Ok(None) };
        let Ok(place) = super::checked_place(&kind, text("namespace"), text("name")) else { return Ok(None) };
        let found = self.world.fetch(&place).await.map_err(blame)?;
        Ok(found.filter(|found| *found.uid == *text("uid")).map(|found| found.to_string()))
    }
}

/// The controller of an object, or the CR that our annotation names, with its namespace.
pub(super) fn owner_of(object: &Object) -> Option<Value> {
    let value = object.value();
    let controller = value["metadata"]["ownerReferences"]
        .as_array()
        .into_iter()
        .flatten()
        .find(|owner| owner["controller"] == true);
    let Some(mut controller) = controller.cloned() else {
        return serde_json::from_str(json::text(&value, &["metadata", "annotations", marks::OWNER])).ok();
    };
    controller["namespace"] = object.namespace().into();
    Some(controller)
}
