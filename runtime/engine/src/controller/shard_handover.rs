//! Takes over from another shard. A shard watches only the children that carry its label, and a reconcile that
//! missed one would take it for absent, so they are relabelled before their CR's reconcile.

use std::collections::{HashMap, HashSet};

use orkestra_core::scheduler::{ChangeId, Reasons, ReconcileReason, WorkItem};
use orkestra_core::{ApiError, Object, ObjectRef, Reads, Uid, events, well_known};
use parking_lot::Mutex;
use serde_json::json;

use super::scheduling::CrContext;
use super::{Controller, LIST_RETRY};
use crate::cluster::{Selection, unreadable};
use crate::informer::{Store, SyncState};
use crate::shard::Shard;

impl Controller {
    /// Finds the CRs that moved here while this shard was not running.
    pub(super) async fn find_moved_crs(&self) {
        let Some(shard) = &self.shared.shard else { return };
        let (mut owners, mut is_unreadable) = (HashSet::<Uid>::new(), false);
        for watched in self.child_watches() {
            for store in watched.informers.stores() {
                let mut note = |child: Object| {
                    owners
                        .extend(child.ownership.owner_uid.clone().filter(|uid| self.scheduler.contains(uid)))
                };
                let mut failures = 0;
                while let Err(error) = self.unlabelled_children(shard, store, None, &mut note).await {
                    // The watch is refused as well, which every reconcile reports.
                    if matches!(error.code, 403 | 404) {
                        is_unreadable = true;
                        break;
                    }
                    failures += 1;
                    self.log.warn_once(
                        &self.operator,
                        &format!("Other shards' children cannot be read yet: {error}"),
                    );
                    tokio::time::sleep(LIST_RETRY.wait(failures)).await;
                }
            }
        }
        let owners = if is_unreadable { self.scheduler.uids() } else { Vec::from_iter(owners) };
        self.scheduler.wake(owners, &ReconcileReason::ChildrenInOtherShard);
    }

    /// Relabels a CR's children and reads its earlier Events, if it may have come from another shard.
    pub(super) async fn take_over(
        &self,
        item: &mut WorkItem<CrContext>,
        writes: &Mutex<Vec<ChangeId>>,
    ) -> Result<(), ApiError> {
        let (cr, may_have_moved) = (item.cr.clone(), item.reasons().is_some_and(Reasons::may_have_moved));
        let context = item.driver_state();
        context.needs_handover |= may_have_moved;
        let Some(shard) = self.shared.shard.as_ref().filter(|_| context.needs_handover) else {
            return Ok(());
        };
        let mut is_complete = true;
        for watched in self.child_watches() {
            for store in watched.informers.stores() {
                if watched.informers.sync_state(|namespace| namespace == store.selection.namespace)
                    != SyncState::Synced
                {
                    is_complete = false;
                    continue;
                }
                let mut unlabelled_children = Vec::new();
                self.unlabelled_children(shard, store, Some(&cr.uid), |child| {
                    unlabelled_children.push(child)
                })
                .await?;
                for child in unlabelled_children.iter().filter(|child| child.belongs_to(&cr.uid)) {
                    let write = self.relabel(shard, store, child).await?;
                    writes.lock().extend(write);
                }
            }
        }
        if item.lacks_history() {
            let mut histories = HashMap::new();
            self.read_histories(events::namespace_for(&cr), Some(&cr.uid), &mut histories).await?;
            item.resume_events(histories.remove(&cr.uid).unwrap_or_default());
        }
        item.driver_state().needs_handover = !is_complete;
        Ok(())
    }

    /// Gives a child this shard's label, unless it is gone.
    pub(super) async fn relabel(
        &self,
        shard: &Shard,
        store: &Store,
        child: &Object,
    ) -> Result<Option<ChangeId>, ApiError> {
        let patch = json!({"metadata": {"uid": *child.uid, "labels": {well_known::SHARD: shard.id}}});
        let listing = store.read(|contents| contents.listing());
        let relabelled = match self.shared.cluster.merge(&ObjectRef::of(child), "", &patch).await {
            Err(ApiError { code: 404, .. }) => return Ok(None),
            reply => store.decode(&reply?).map_err(unreadable)?,
        };
        tracing::info!(operator = self.operator.name, "took {child} into this shard");
        let write = ChangeId::Written(relabelled.uid.clone(), relabelled.version);
        store.update(|contents| contents.written(relabelled, listing));
        Ok(Some(write))
    }

    /// The operator's children that a store lacks because of their shard.
    async fn unlabelled_children(
        &self,
        shard: &Shard,
        store: &Store,
        owner: Option<&str>,
        mut each: impl FnMut(Object),
    ) -> Result<(), ApiError> {
        let mut labels =
            format!("{}={},{}!={}", well_known::OPERATOR, self.operator.label, well_known::SHARD, shard.id);
        labels.extend(owner.map(|uid| format!(",{}={uid}", well_known::OWNER_UID)));
        let selection = Selection { labels, ..store.selection.clone() };
        let decode =
            |text: &str| Object::decode(&store.kind, text, &Reads::default()).into_iter().for_each(&mut each);
        self.shared.cluster.list_metadata(&store.kind, &selection, decode).await.map(drop)
    }
}
