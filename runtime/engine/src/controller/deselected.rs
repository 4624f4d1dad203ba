//! Follows the CRs that the operator's watch no longer selects, for as long as it has work for them: their
//! clean-up, or on a built-in kind the pruning of their children. That takes a watch without selectors, which
//! runs only while there is such a CR.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use orkestra_core::reconcile::{Ending, Report};
use orkestra_core::scheduler::ObjectChange;
use orkestra_core::{ApiError, Object, ObjectRef, Operator, Reads, Replica, Uid};
use parking_lot::Mutex;

use super::inbox::Inbox;
use super::scheduling::SharedScheduler;
use super::{Controller, LIST_RETRY};
use crate::cluster::{Selection, unreadable};
use crate::informer::{InformerHandle, Listener, ListenerConfig, Store, SyncState};
use crate::shard::Shard;
use crate::shared::Shared;

/// How long the new shard of a CR is given to write that into the CR's record.
const HANDOVER: Duration = Duration::from_secs(2);

pub struct Deselected {
    operator: Arc<Operator>,
    shard: Option<Shard>,
    replica: Replica,
    scheduler: Arc<SharedScheduler>,
    /// The deselected CRs, each with whether it had children when it was found.
    followed: Mutex<HashMap<Uid, bool>>,
    /// The CRs that the watch has lost, and that may still exist. `None` only says that a watch may now be needless.
    to_check: Inbox<Option<Arc<Object>>>,
    watches: Mutex<Vec<Arc<InformerHandle>>>,
    revision_owners: Arc<Inbox<Uid>>,
}

impl Deselected {
    pub fn new(
        operator: &Arc<Operator>,
        shared: &Shared,
        scheduler: &Arc<SharedScheduler>,
        revision_owners: Arc<Inbox<Uid>>,
    ) -> Arc<Self> {
        let (operator, shard, scheduler) = (operator.clone(), shared.shard.clone(), scheduler.clone());
        let (followed, to_check, watches) = Default::default();
        Arc::new(Self {
            operator,
            shard,
            replica: shared.replica.clone(),
            scheduler,
            followed,
            to_check,
            watches,
            revision_owners,
        })
    }

    /// To a watch with selectors, a CR that leaves looks like one that is deleted.
    pub fn check(&self, cr: &Arc<Object>) {
        if self.has_selectors() {
            self.to_check.push(Some(cr.clone()));
        }
    }

    pub fn is_deselected(&self, cr: &Object) -> bool {
        self.store_of(cr).is_some()
    }

    pub fn has_opted_out(&self, cr: &Object) -> bool {
        cr.kind().built_in && !self.operator.primary.is_labelled(&cr.value())
    }

    /// The store that a CR comes from, if that is one of ours.
    pub fn store_of(&self, cr: &Object) -> Option<Arc<Store>> {
        let watches = self.watches.lock().clone();
        let has_it =
            |store: &Arc<Store>| store.read(|all| all.get(cr.key()).is_some_and(|own| own.uid == cr.uid));
        watches.iter().map(|watch| watch.store().clone()).find(|store| has_it(store) && !self.is_selected(cr))
    }

    /// A CR whose children are pruned gets no more reconciles, until it is deleted.
    pub fn after_reconcile(&self, report: &Report) {
        if report.ending == Ending::Done && !report.cr.terminating && self.is_deselected(&report.cr) {
            self.followed
                .lock()
                .entry(report.cr.uid.clone())
                .and_modify(|has_children| *has_children = false);
            self.route(&report.cr);
        }
    }

    /// Ends the watches. They refer to it as their listener, so it would never be dropped otherwise.
    pub fn clear(&self) {
        let watches = std::mem::take(&mut *self.watches.lock());
        drop(watches);
    }

    fn has_selectors(&self) -> bool {
        self.operator.primary.is_selective() || self.shard.is_some()
    }

    fn is_selected(&self, cr: &Object) -> bool {
        let cr = cr.value();
        self.operator.primary.selects(&cr)
            && self.shard.as_ref().is_none_or(|shard| shard.selects(&cr["metadata"]["labels"]))
    }

    fn has_pending_cleanup(&self, cr: &Object, has_children: bool) -> bool {
        self.operator.has_pending_cleanup(cr, &self.replica, has_children)
    }

    fn has_work_left(&self, cr: &Object, has_children: bool) -> bool {
        self.has_pending_cleanup(cr, has_children) || (has_children && self.has_opted_out(cr))
    }

    /// Gives a followed CR a reconcile if there is something to do now, and stops following it if there never will be.
    fn route(&self, cr: &Arc<Object>) {
        let Some(has_children) = self.followed.lock().get(&cr.uid).copied() else { return };
        if self.is_selected(cr) {
            return self.forget(cr);
        }
        let has_work = match cr.terminating {
            true => self.has_pending_cleanup(cr, has_children),
            false => has_children && self.has_opted_out(cr),
        };
        if has_work {
            self.scheduler.add_deselected(cr);
        } else {
            self.scheduler.remove(cr);
        }
        if !self.has_work_left(cr, has_children) {
            self.forget(cr);
        }
    }

    fn forget(&self, cr: &Object) {
        self.followed.lock().remove(&cr.uid);
        self.to_check.push(None);
    }
}

impl Listener for Deselected {
    fn changed(&self, change: &ObjectChange, _: bool) {
        match (&change.old, &change.new) {
            (_, Some(cr)) if self.followed.lock().contains_key(&cr.uid) => self.route(cr),
            (Some(gone), None) if !self.is_selected(gone) => {
                self.scheduler.remove(gone);
                self.revision_owners.push(gone.uid.clone());
            }
            _ => {}
        }
    }

    fn saw_last_state(&self, cr: &Arc<Object>) {
        self.forget(cr);
    }

    fn wants(&self, cr: &Object) -> bool {
        self.followed.lock().contains_key(&cr.uid)
    }
}

impl Controller {
    /// Finds the CRs that left while we were down.
    pub(super) async fn find_deselected(&self) {
        if !self.deselected.has_selectors() {
            return;
        }
        let (kind, mut owners) = (self.primary.kind(), HashSet::new());
        for store in self.child_watches().iter().flat_map(|watched| watched.informers.stores()) {
            // An object that another selector has chosen has not opted out.
            let own = |child: &&Arc<Object>| {
                child.ownership.operator.as_deref() == Some(&self.operator.label)
                    && (!kind.built_in || self.operator.has_selected_owner_of(child))
            };
            store.read(|all| {
                owners.extend(all.all().filter(own).filter_map(|child| child.ownership.owner_uid.clone()))
            });
        }
        owners.retain(|owner| !self.scheduler.contains(owner));
        let kinds: Vec<_> = self.child_watches().iter().map(|watched| watched.kind()).collect();
        if owners.is_empty() && !self.operator.may_hold_finalizer(&kind, &kinds) {
            return;
        }
        // The entry's own namespace may have been another. But nothing outside `--namespace` is read.
        let wide = if kind.namespaced { self.scope().observed(None) } else { vec![String::new()] };
        let mut found = Vec::new();
        for namespaces in [wide, self.scope().crs()] {
            let find = || self.list_deselected(&namespaces, &owners);
            if let Some(listed) = self.retrying(find).await {
                found = listed;
                break;
            }
        }
        self.follow(found).await;
    }

    /// Follows those that leave while we run.
    pub(super) async fn follow_deselected(&self) {
        loop {
            let mut to_check: Vec<_> = self.deselected.to_check.take().await.into_iter().flatten().collect();
            to_check.retain(|cr| {
                let has_children = self.has_written_for(cr);
                (has_children && cr.kind().built_in) || self.deselected.has_pending_cleanup(cr, has_children)
            });
            if self.shared.shard.is_some() && !to_check.is_empty() {
                tokio::time::sleep(HANDOVER).await;
            }
            let mut found = Vec::new();
            for cr in to_check {
                found.extend(self.retrying(|| self.read_deselected(&cr)).await.flatten());
            }
            self.follow(found).await;
        }
    }

    async fn list_deselected(
        &self,
        namespaces: &[String],
        owners: &HashSet<Uid>,
    ) -> Result<Vec<(Object, bool)>, ApiError> {
        let (kind, reads, mut found) = (self.primary.kind(), self.reads_of_deselected(), Vec::new());
        for namespace in namespaces {
            let look = |text: &str| {
                let Ok(cr) = Object::decode(&kind, text, &reads) else { return };
                let has_children = owners.contains(&cr.uid) || self.operator.has_patched_others_for(&cr);
                if !self.scheduler.contains(&cr.uid) && self.deselected.has_work_left(&cr, has_children) {
                    found.push((cr, has_children));
                }
            };
            let selection = Selection { namespace: namespace.clone(), ..Selection::default() };
            self.shared.cluster.list_metadata(&kind, &selection, look).await?;
        }
        Ok(found)
    }

    async fn read_deselected(&self, cr: &Object) -> Result<Option<(Object, bool)>, ApiError> {
        let Some(text) = self.shared.cluster.fetch(&ObjectRef::of(cr)).await? else { return Ok(None) };
        let now = Object::decode(cr.kind(), &text, &self.reads_of_deselected()).map_err(unreadable)?;
        let has_children = self.has_written_for(cr);
        let is_deselected = now.uid == cr.uid && !self.deselected.is_selected(&now);
        Ok((is_deselected && self.deselected.has_work_left(&now, has_children))
            .then_some((now, has_children)))
    }

    /// Starts the watches that show these CRs too, and ends those that are no longer needed.
    async fn follow(&self, found: Vec<(Object, bool)>) {
        let deselected = &self.deselected;
        let is_everywhere = self.scope().crs() == [""];
        let mut namespaces: HashSet<_> =
            found.iter().map(|(cr, _)| if is_everywhere { "" } else { cr.namespace() }).collect();
        deselected
            .followed
            .lock()
            .extend(found.iter().map(|(cr, has_children)| (cr.uid.clone(), *has_children)));
        if deselected.followed.lock().is_empty() {
            return deselected.clear();
        }
        for namespace in namespaces.drain() {
            let config = ListenerConfig {
                listener: deselected.clone(),
                reads: self.reads_of_deselected(),
                filters: true,
            };
            let selection = Selection { namespace: namespace.to_owned(), ..Selection::default() };
            let known =
                deselected.watches.lock().iter().find(|watch| watch.store().selection == selection).cloned();
            let watch = match known {
                // It has dropped these CRs so far.
                Some(watch) => {
                    watch.store().relist();
                    watch
                }
                None => {
                    let watch =
                        Arc::new(self.shared.informers.register(&self.primary.kind(), selection, config));
                    deselected.watches.lock().push(watch.clone());
                    watch
                }
            };
            watch.until(|state| *state != SyncState::Syncing).await;
        }
    }

    /// Patches are withdrawn when children are pruned, so they count as children here.
    fn has_written_for(&self, cr: &Object) -> bool {
        !self.children_of(cr).is_empty() || self.operator.has_patches_of(cr)
    }

    fn reads_of_deselected(&self) -> Reads {
        let mut reads = self.operator.primary.selector_reads();
        reads.merge(&self.operator.primary.reads);
        reads
    }

    /// Tries a read until it works; nothing if the account may not make it.
    async fn retrying<T, F: Future<Output = Result<T, ApiError>>>(&self, read: impl Fn() -> F) -> Option<T> {
        for failures in 1.. {
            match read().await {
                Ok(found) => return Some(found),
                Err(ApiError { code: 403 | 404, .. }) => break,
                Err(error) => self.log.warn_once(
                    &self.operator,
                    &format!("CRs that are no longer selected cannot be read yet: {error}"),
                ),
            }
            tokio::time::sleep(LIST_RETRY.wait(failures)).await;
        }
        None
    }
}
