//! Two empty ControllerRevisions that let a CR's clean-up cope with each cascade of `kubectl delete`.
//!
//! The *second owner* has no owner itself. The garbage collector spares an object with a living owner, so
//! the children outlast a foreground deletion of their CR until we delete it.
//!
//! The *orphan marker* is owned by the CR alone. Only an orphaning deletion leaves it without that reference,
//! which tells of such a deletion long after the `orphan` finalizer has gone.

use std::sync::Arc;

use serde_json::{Value, json};

use super::children::Roster;
use super::{Halt, Pass, Verb};
use crate::schema::{self, TypeRef};
use crate::{ApiError, Object, ObjectRef, Propagation, World, Write, json, well_known};

/// Why one of the two objects cannot be had.
fn blame(refusal: &ApiError) -> String {
    format!("the children are not safe from every kind of deletion yet: {refusal}")
}

impl<W: World> Pass<'_, W> {
    /// Whether something runs at the CR's deletion that may need its children.
    pub(super) fn cleans_up(&self) -> bool {
        let cleans_up = || self.steps.on_delete.has_work() || self.code_cleans_up();
        !self.steps.lifecycle.removes_finalizers && *self.cleans_up.get_or_init(cleans_up)
    }

    /// The owner reference to the second owner, if the CR's children need one.
    pub(super) async fn second_owner(&mut self) -> Result<Option<Value>, Halt> {
        if !self.cleans_up() {
            return Ok(None);
        }
        // The marker comes first, since the second owner hides the other sign of an orphaning deletion.
        let Some(_) = self.ensure(well_known::ORPHAN_MARKER_PREFIX).await? else { return Ok(None) };
        let reference = |owner: Arc<Object>| {
            let TypeRef { api_version, kind } = owner.type_ref();
            json!({"apiVersion": api_version, "kind": kind, "name": owner.name(), "uid": *owner.uid})
        };
        Ok(self.ensure(well_known::SECOND_OWNER_PREFIX).await?.map(reference))
    }

    pub(super) async fn ensure_orphan_marker(&mut self) -> Result<(), Halt> {
        self.ensure(well_known::ORPHAN_MARKER_PREFIX).await.map(drop)
    }

    /// Whether the CR was deleted with `--cascade=orphan`.
    pub(super) async fn orphans_its_children(&mut self, roster: &Roster) -> Result<bool, Halt> {
        let cr = self.cr().value();
        let has_finalizer =
            cr["metadata"]["finalizers"].as_array().is_some_and(|all| all.contains(&json!("orphan")));
        // Without a second owner, nothing else leaves a child without its controller.
        let is_orphan = |child: &Arc<Object>| {
            let ownership = &child.ownership;
            ownership.controller.is_none() && ownership.second_owner.is_none() && !ownership.is_detached()
        };
        if self.memory.rare().orphans.is_none() && (has_finalizer || roster.owned.values().any(is_orphan)) {
            self.memory.rare().orphans = Some(true);
        }
        if let Some(orphans) = self.memory.rare().orphans {
            return Ok(orphans);
        }
        let mut orphans = false;
        if roster
            .owned
            .values()
            .any(|child| child.ownership.is_detached() || child.ownership.second_owner.is_some())
        {
            // Starts the watch by which the marker is found and deleted once the CR is gone.
            self.world.cascade_objects().await.ok();
            // Past the cache, whose news of the marker may lag behind its news of the CR.
            let place = self.place_of(well_known::ORPHAN_MARKER_PREFIX)?;
            orphans = match self.world.fetch(&place).await {
                Ok(marker) => marker.is_some_and(|marker| marker.ownership.controller.is_none()),
                Err(ApiError { code: 403, .. }) => false,
                Err(refusal) => return Err(format!("cannot read {place}: {refusal}").into()),
            };
        }
        self.memory.rare().orphans = Some(orphans);
        Ok(orphans)
    }

    /// Deletes the second owner, if there is one.
    pub(super) async fn delete_second_owner(&mut self, propagation: Propagation) -> Result<(), Halt> {
        let place = self.place_of(well_known::SECOND_OWNER_PREFIX)?;
        let objects = self
            .world
            .cascade_objects()
            .await
            .map_err(|refusal| format!("cannot read {place}: {refusal}"))?;
        if let Some(owner) = objects.iter().flatten().find(|object| object.name() == place.name) {
            self.delete(owner, propagation).await?;
        }
        Ok(())
    }

    /// Makes one of the two objects unless it exists. An account that may not is told so, and gets its
    /// children all the same.
    async fn ensure(&mut self, prefix: &str) -> Result<Option<Arc<Object>>, Halt> {
        let place = self.place_of(prefix)?;
        let is_marker = prefix == well_known::ORPHAN_MARKER_PREFIX;
        let existing = match self.world.cascade_objects().await {
            Ok(None) => return Ok(None),
            Ok(Some(objects)) => objects.into_iter().find(|object| object.name() == place.name),
            Err(refusal) => return self.do_without(&refusal),
        };
        if let Some(object) =
            existing.as_ref().filter(|object| !is_marker || object.ownership.controller.is_some())
        {
            return Ok(Some(object.clone()));
        }
        let (cr, TypeRef { api_version, kind }) = (self.cr().clone(), &place.kind.type_ref);
        let labels = json!({well_known::MANAGED: "true", well_known::OWNER_UID: *cr.uid, well_known::OPERATOR: self.operator.label});
        let metadata = json!({"name": place.name, "namespace": place.namespace, "labels": labels});
        let mut body =
            json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "revision": 0, "data": {}});
        body["metadata"]["annotations"] = json!({well_known::OWNER: self.owner_annotation()});
        if is_marker {
            // To block the CR's deletion would take a permission of its own.
            let mut reference = self.owner_reference();
            json::remove(&mut reference, &["blockOwnerDeletion"]);
            body["metadata"]["ownerReferences"] = json!([reference]);
        }
        let write = match &existing {
            Some(marker) => {
                self.confirm_cr().await?;
                Write::Apply { body: &body, uid: &marker.uid, force: true }
            }
            None => Write::Create(&body),
        };
        match self.world.write(&place, write).await {
            Ok(written) => {
                self.note_change(if existing.is_some() { Verb::Repaired } else { Verb::Created }, &place);
                Ok(written)
            }
            // The watch has yet to show it, or it has lost our labels.
            Err(ApiError { code: 409, .. }) => Ok(Some(self.fetch(&place).await?.ok_or(Halt::Stale)?)),
            Err(refusal) => self.do_without(&refusal),
        }
    }

    fn do_without(&mut self, refusal: &ApiError) -> Result<Option<Arc<Object>>, Halt> {
        if refusal.code != 403 {
            return Err(blame(refusal).into());
        }
        self.defer(super::children::Standing::Error(blame(refusal)));
        Ok(None)
    }

    fn place_of(&self, prefix: &str) -> Result<ObjectRef, String> {
        let kind = schema::built_in_named("ControllerRevision")
            .ok_or("this build does not know ControllerRevision")?;
        let name = format!("{prefix}{}", json::hash(&json!([*self.cr().uid, self.operator.label])));
        Ok(ObjectRef::new(&kind, crate::events::namespace_for(self.cr()), &name))
    }
}
