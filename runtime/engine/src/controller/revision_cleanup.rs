//! Deletes the ControllerRevisions of a deleted CR: an orphan marker that has lost its owner, and a
//! second owner that is left because someone took the finalizer off, or because a restore brought it.

use std::sync::Arc;

use orkestra_core::{ApiError, Object, ObjectRef, Propagation, Reads, Write, well_known};
use serde_json::Value;

use super::{Controller, LIST_RETRY};

impl Controller {
    pub(super) async fn clean_up_revisions(&self) {
        // Its last CR may have been deleted while we were down, and then no reconcile would start the watch.
        if self.operator.has_on_delete() && self.operator.has_children() {
            for namespace in self.scope().own_events() {
                drop(self.cascade_store(&namespace).await);
            }
        }
        loop {
            for cr in self.revision_owners.take().await {
                let mut failures = 0;
                while let Err(error) =
                    self.shared.leadership.run_while_leader(self.clean_up_revisions_of(&cr)).await
                {
                    self.log.warn_once(
                        &self.operator,
                        &format!("What a deleted CR has left cannot be removed: {error}"),
                    );
                    if error.code == 403 {
                        break;
                    }
                    failures += 1;
                    tokio::time::sleep(LIST_RETRY.wait(failures)).await;
                }
            }
        }
    }

    async fn clean_up_revisions_of(&self, cr: &str) -> Result<(), ApiError> {
        let stores = self.extra_watches.stores(&self.shared.revision_kind.type_ref);
        let mut left: Vec<_> =
            stores.iter().flat_map(|store| store.read(|it| it.labelled_with(cr).to_vec())).collect();
        left.retain(|object| self.is_in_own_shard(object));
        let is_ownerless = |object: &&Arc<Object>| object.ownership.controller.is_none();
        let Some(any) = left.iter().find(is_ownerless) else { return Ok(()) };
        let owner = any.value()["metadata"]["annotations"][well_known::OWNER].take();
        let owner: Value = serde_json::from_str(owner.as_str().unwrap_or_default()).unwrap_or_default();
        let [kind, namespace, name] =
            ["kind", "namespace", "name"].map(|key| owner[key].as_str().unwrap_or_default());
        let object_ref = ObjectRef::new(&self.primary.kind(), namespace, name);
        let is_watched = self.scheduler.uid_of(&object_ref.key()).is_some_and(|uid| *uid == *cr);
        if kind != object_ref.kind.type_ref.kind
            || is_watched
            || self.read(&object_ref).await?.is_some_and(|it| *it.uid == *cr)
        {
            return Ok(());
        }
        let named = |prefix| left.iter().find(|object| object.name().starts_with(prefix));
        let mut orphaned_marker = None;
        if let Some(marker) = named(well_known::ORPHAN_MARKER_PREFIX) {
            orphaned_marker = self
                .read(&ObjectRef::of(marker))
                .await?
                .filter(|marker| marker.ownership.controller.is_none());
        }
        let propagation =
            if orphaned_marker.is_some() { Propagation::Orphan } else { Propagation::Background };
        let to_delete = named(well_known::SECOND_OWNER_PREFIX).map(|owner| (&**owner, propagation));
        for (object, propagation) in
            to_delete.into_iter().chain(orphaned_marker.iter().map(|it| (it, Propagation::Background)))
        {
            match self
                .shared
                .cluster
                .write(&ObjectRef::of(object), Write::Delete(object, propagation), None)
                .await
            {
                Ok(_) | Err(ApiError { code: 404 | 409, .. }) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Each shard would otherwise read the CRs of all the others. One that has moved is still found to exist.
    fn is_in_own_shard(&self, object: &Object) -> bool {
        let labels = &object.value()["metadata"]["labels"];
        self.shared
            .shard
            .as_ref()
            .zip(labels[well_known::SHARD].as_str())
            .is_none_or(|(own, id)| own.id == id)
    }

    async fn read(&self, object_ref: &ObjectRef) -> Result<Option<Object>, ApiError> {
        let text = self.shared.cluster.fetch(object_ref).await?;
        text.map(|text| {
            Object::decode(&object_ref.kind, &text, &Reads::default()).map_err(crate::cluster::unreadable)
        })
        .transpose()
    }
}
