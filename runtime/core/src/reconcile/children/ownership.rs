//! Whose a child is: the marks that make it ours, and when another's may be adopted.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::expr::{Bindings, Scope, Text, cast};
use crate::operator::steps::Entry;
use crate::reconcile::{Halt, Pass};
use crate::schema::TypeRef;
use crate::{Keep, Object, ObjectRef, World, json, well_known};

/// Whether deleting one loses data, so that it is not pruned unless an entry says so.
pub fn holds_data(type_ref: &TypeRef) -> bool {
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
                .ok_or_else(|| text.error(scope, &format!("{word:?} is not true or false"))),
        };
        self.scope.within(entry.import, bindings, evaluate)
    }

    pub(super) fn keep(
        &mut self,
        entry: &Entry,
        place: &ObjectRef,
        bindings: &Bindings,
    ) -> Result<Keep, String> {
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
            || (object.ownership.fields.is_some()
                && owner_of(object).is_some_and(|owner| owner["uid"] == uid))
    }

    /// Whether a child at this place has the CR as its controller. Kubernetes allows that only within the CR's
    /// namespace. A cluster-scoped CR has no place for a second owner, so its clean-up does without owners.
    pub(super) fn is_controller_of(&self, place: &ObjectRef, keep: Keep) -> bool {
        keep != Keep::Forever
            && match self.cr().namespace() {
                "" => !self.cleans_up(),
                home => home == place.namespace,
            }
    }

    /// Stores what it takes to delete a child with its CR, if only we can do that.
    pub(super) async fn prepare_to_own(&mut self, place: &ObjectRef, keep: Keep) -> Result<(), Halt> {
        if keep == Keep::Forever || self.is_controller_of(place, keep) || self.has_prepared_to_own {
            return Ok(());
        }
        self.ensure_finalizer().await?;
        self.ensure_orphan_marker().await?;
        self.has_prepared_to_own = true;
        Ok(())
    }

    pub(in crate::reconcile) fn owner_reference(&self) -> Value {
        let mut owner = self.identity();
        owner["controller"] = true.into();
        // It takes a permission to write to the owner, which an operator of a built-in kind should not need.
        if !self.kind.built_in {
            owner["blockOwnerDeletion"] = true.into();
        }
        owner
    }

    /// What stands in for an owner reference.
    pub(in crate::reconcile) fn owner_annotation(&self) -> String {
        let mut owner = self.identity();
        owner["namespace"] = self.cr().namespace().into();
        owner.sort_all_objects();
        owner.to_string()
    }

    fn identity(&self) -> Value {
        let cr = self.cr();
        json!({"apiVersion": cr.type_ref().api_version, "kind": cr.type_ref().kind, "name": cr.name(), "uid": *cr.uid})
    }

    /// Checks that the CR is still there, ahead of an owner reference that a child has lost. `--cascade=orphan`
    /// strips those, perhaps before we hear of the deletion, and putting one back would have the child collected.
    pub(in crate::reconcile) async fn confirm_cr(&mut self) -> Result<(), Halt> {
        let cr = self.cr().clone();
        let now = self.fetch(&ObjectRef::of(&cr)).await?;
        now.filter(|now| now.uid == cr.uid && !now.terminating).map(drop).ok_or(Halt::Gone)
    }

    /// Who holds an object that is not ours, if anyone who still exists does.
    pub(in crate::reconcile) async fn living_owner(
        &mut self,
        stranger: &Object,
    ) -> Result<Option<String>, String> {
        let Some(owner) = owner_of(stranger) else { return Ok(None) };
        let text = |key| json::text(&owner, &[key]);
        let blame = |refusal: crate::ApiError| {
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
        return serde_json::from_str(json::text(&value, &["metadata", "annotations", well_known::OWNER]))
            .ok();
    };
    controller["namespace"] = object.namespace().into();
    Some(controller)
}
