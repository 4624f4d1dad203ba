//! Takes over from another shard. A shard watches only the children that carry its label, and a reconcile that
//! missed one would take it for absent, so they are relabelled before their CR's reconcile.

use std::collections::{HashMap, HashSet};

use orkestra_core::events::Recorder;
use orkestra_core::{ApiError, Object, ObjectRef, Reads, Uid, events, well_known};
use serde_json::json;

use super::Controller;
use super::papers::{Echo, File, Wake};
use super::recorder::LIST_RETRY;
use super::spur::Spur;
use crate::cluster::{Selection, unreadable};
use crate::informer::{Store, SyncState};
use crate::shard::Shard;

impl Controller {
    /// Finds the CRs that moved here while this shard was not running.
    pub(super) async fn find_strays(&self) {
        let Some(shard) = &self.shared.shard else { return };
        let (mut owners, mut is_blind) = (HashSet::<Uid>::new(), false);
        for source in self.child_sources() {
            for store in source.feed.stores() {
                let mut note =
                    |stray: Object| owners.extend(stray.ownership.owner_uid.filter(|uid| self.desk.has(uid)));
                let mut failures = 0;
                while let Err(refusal) = self.strays(shard, store, None, &mut note).await {
                    // The watch is refused as well, which every reconcile reports.
                    if matches!(refusal.code, 403 | 404) {
                        is_blind = true;
                        break;
                    }
                    failures += 1;
                    self.journal.notice(
                        &self.operator,
                        &format!("Other shards' children cannot be read yet: {refusal}"),
                    );
                    tokio::time::sleep(LIST_RETRY.wait(failures)).await;
                }
            }
        }
        let owners = if is_blind { self.desk.uids() } else { Vec::from_iter(owners) };
        self.desk.wake(owners, Wake { gathers: true, ..Wake::CARRY_ON }, &Spur::Handover, None);
    }

    /// Fetches a CR's children, and what was told of it, if that is due.
    pub(super) async fn gather(
        &self,
        cr: &Object,
        file: &mut File,
        written: &mut Vec<Echo>,
    ) -> Result<(), ApiError> {
        let Some(shard) = self.shared.shard.as_ref().filter(|_| file.must_gather) else { return Ok(()) };
        let mut is_complete = true;
        for source in self.child_sources() {
            for store in source.feed.stores() {
                if source.feed.sync_state(|namespace| namespace == store.selection.namespace)
                    != SyncState::Synced
                {
                    is_complete = false;
                    continue;
                }
                let mut strays = Vec::new();
                self.strays(shard, store, Some(&cr.uid), |stray| strays.push(stray)).await?;
                for stray in strays.iter().filter(|stray| stray.belongs_to(&cr.uid)) {
                    written.extend(self.claim(shard, store, stray).await?);
                }
            }
        }
        if !file.knows_history {
            let mut histories = HashMap::new();
            self.read_histories(events::namespace_for(cr), Some(&cr.uid), &mut histories).await?;
            file.recorder = Recorder::resume(histories.remove(&cr.uid).unwrap_or_default());
        }
        file.must_gather = !is_complete;
        Ok(())
    }

    /// Gives a child this shard's label, unless it is gone.
    pub(super) async fn claim(
        &self,
        shard: &Shard,
        store: &Store,
        child: &Object,
    ) -> Result<Option<Echo>, ApiError> {
        let patch = json!({"metadata": {"uid": *child.uid, "labels": {well_known::SHARD: shard.id}}});
        let listing = store.read(|contents| contents.listing());
        let claimed = match self.shared.cluster.merge(&ObjectRef::of(child), "", &patch).await {
            Err(ApiError { code: 404, .. }) => return Ok(None),
            reply => store.decode(&reply?).map_err(unreadable)?,
        };
        tracing::info!(operator = self.operator.name, "took {child} into this shard");
        let echo = Echo::Written(claimed.uid.clone(), claimed.version);
        store.update(|contents| contents.written(claimed, listing));
        Ok(Some(echo))
    }

    /// The operator's children that a store lacks because of their shard.
    async fn strays(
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
