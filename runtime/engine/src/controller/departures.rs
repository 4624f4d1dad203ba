//! Follows the CRs that the operator's watch no longer selects, for as long as it owes them something: their
//! clean-up, or on a built-in kind the pruning of their children. That takes a watch without selectors, which
//! runs only while there is such a CR.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use orkestra_core::reconcile::{Ending, Report};
use orkestra_core::{ApiError, Object, ObjectRef, Operator, Reads, Replica, Uid};
use parking_lot::Mutex;

use super::Controller;
use super::desk::Desk;
use super::papers::Wake;
use super::recorder::LIST_RETRY;
use super::spur::Spur;
use crate::cluster::{Selection, unreadable};
use crate::informer::{Change, InformerHandle, Listener, ListenerConfig, Store, SyncState};
use crate::queue::{Backlog, Priority};
use crate::shard::Shard;
use crate::shared::Shared;

/// Time for the shard that a CR has moved to to say so in its record.
const HANDOVER: Duration = Duration::from_secs(2);

pub struct Departures {
    operator: Arc<Operator>,
    shard: Option<Shard>,
    replica: Replica,
    desk: Arc<Desk>,
    /// Each with whether it had children when it was found.
    followed: Mutex<HashMap<Uid, bool>>,
    /// The CRs that have gone from the watch, and may still exist; nothing where a watch may have become needless.
    suspects: Backlog<Option<Arc<Object>>>,
    watches: Mutex<Vec<Arc<InformerHandle>>>,
    to_sweep: Arc<Backlog<Uid>>,
}

impl Departures {
    pub fn new(
        operator: &Arc<Operator>,
        shared: &Shared,
        desk: &Arc<Desk>,
        to_sweep: Arc<Backlog<Uid>>,
    ) -> Arc<Self> {
        let (operator, shard, desk) = (operator.clone(), shared.shard.clone(), desk.clone());
        let (followed, suspects, watches) = Default::default();
        Arc::new(Self {
            operator,
            shard,
            replica: shared.replica.clone(),
            desk,
            followed,
            suspects,
            watches,
            to_sweep,
        })
    }

    /// To a watch with selectors, a CR that leaves looks like one that is deleted.
    pub fn suspect(&self, cr: &Arc<Object>) {
        if self.is_possible() {
            self.suspects.push(Some(cr.clone()));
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

    /// A CR whose children are pruned gets no more passes, until it is deleted.
    pub fn after_pass(&self, report: &Report) {
        if report.ending == Ending::Done && !report.cr.terminating && self.is_deselected(&report.cr) {
            self.followed
                .lock()
                .entry(report.cr.uid.clone())
                .and_modify(|has_children| *has_children = false);
            self.route(&report.cr);
        }
    }

    /// Its watches hold it as their listener.
    pub fn clear(&self) {
        let watches = std::mem::take(&mut *self.watches.lock());
        drop(watches);
    }

    fn is_possible(&self) -> bool {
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

    fn owes_anything(&self, cr: &Object, has_children: bool) -> bool {
        self.has_pending_cleanup(cr, has_children) || (has_children && self.has_opted_out(cr))
    }

    /// Gives a followed CR a reconcile if there is something to do now, and lets go of it if there never will be.
    fn route(&self, cr: &Arc<Object>) {
        let Some(has_children) = self.followed.lock().get(&cr.uid).copied() else { return };
        if self.is_selected(cr) {
            return self.forget(cr);
        }
        let has_work = match cr.terminating {
            true => self.has_pending_cleanup(cr, has_children),
            false => has_children && self.has_opted_out(cr),
        };
        if !has_work {
            self.desk.dismiss(cr);
        } else if !self.desk.has_seen(cr) {
            self.desk.admit(cr, Vec::new(), Some((Wake::CARRY_ON, Spur::Touched)), Priority::Fresh);
        }
        if !self.owes_anything(cr, has_children) {
            self.forget(cr);
        }
    }

    fn forget(&self, cr: &Object) {
        self.followed.lock().remove(&cr.uid);
        self.suspects.push(None);
    }
}

impl Listener for Departures {
    fn changed(&self, change: &Change, _: bool) {
        match (&change.old, &change.new) {
            (_, Some(cr)) if self.followed.lock().contains_key(&cr.uid) => self.route(cr),
            (Some(gone), None) if !self.is_selected(gone) => {
                self.desk.dismiss(gone);
                self.to_sweep.push(gone.uid.clone());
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
    pub(super) async fn find_departed(&self) {
        if !self.departures.is_possible() {
            return;
        }
        let (kind, mut owners) = (self.primary.kind(), HashSet::new());
        for store in self.child_sources().iter().flat_map(|source| source.feed.stores()) {
            // An object that another selector has chosen has not opted out.
            let own = |child: &&Arc<Object>| {
                child.ownership.operator.as_deref() == Some(&self.operator.label)
                    && (!kind.built_in || self.operator.has_selected_owner_of(child))
            };
            store.read(|all| {
                owners.extend(all.all().filter(own).filter_map(|child| child.ownership.owner_uid.clone()))
            });
        }
        owners.retain(|owner| !self.desk.has(owner));
        let kinds: Vec<_> = self.child_sources().iter().map(|source| source.kind()).collect();
        if owners.is_empty() && !self.operator.may_hold_finalizer(&kind, &kinds) {
            return;
        }
        // The entry's own namespace may have been another. `--namespace` is not ours to look past.
        let wide = if kind.namespaced { self.scope().observed(None) } else { vec![String::new()] };
        let mut departed = Vec::new();
        for namespaces in [wide, self.scope().crs()] {
            let find = || self.list_departed(&namespaces, &owners);
            if let Some(found) = self.insisting(find).await {
                departed = found;
                break;
            }
        }
        self.follow(departed).await;
    }

    /// Follows those that leave while we run.
    pub(super) async fn follow_departures(&self) {
        loop {
            let mut suspects: Vec<_> = self.departures.suspects.take().await.into_iter().flatten().collect();
            suspects.retain(|cr| {
                let has_children = !self.children_of(cr).is_empty();
                (has_children && cr.kind().built_in) || self.departures.has_pending_cleanup(cr, has_children)
            });
            if self.shared.shard.is_some() && !suspects.is_empty() {
                tokio::time::sleep(HANDOVER).await;
            }
            let mut departed = Vec::new();
            for cr in suspects {
                departed.extend(self.insisting(|| self.read_departed(&cr)).await.flatten());
            }
            self.follow(departed).await;
        }
    }

    async fn list_departed(
        &self,
        namespaces: &[String],
        owners: &HashSet<Uid>,
    ) -> Result<Vec<(Object, bool)>, ApiError> {
        let (kind, reads, mut departed) = (self.primary.kind(), self.reads_of_departed(), Vec::new());
        for namespace in namespaces {
            let look = |text: &str| {
                let Ok(cr) = Object::decode(&kind, text, &reads) else { return };
                let has_children = owners.contains(&cr.uid);
                if !self.desk.has(&cr.uid) && self.departures.owes_anything(&cr, has_children) {
                    departed.push((cr, has_children));
                }
            };
            let selection = Selection { namespace: namespace.clone(), ..Selection::default() };
            self.shared.cluster.list_metadata(&kind, &selection, look).await?;
        }
        Ok(departed)
    }

    async fn read_departed(&self, cr: &Object) -> Result<Option<(Object, bool)>, ApiError> {
        let Some(text) = self.shared.cluster.fetch(&ObjectRef::of(cr)).await? else { return Ok(None) };
        let now = Object::decode(cr.kind(), &text, &self.reads_of_departed()).map_err(unreadable)?;
        let has_children = !self.children_of(cr).is_empty();
        let is_deselected = now.uid == cr.uid && !self.departures.is_selected(&now);
        Ok((is_deselected && self.departures.owes_anything(&now, has_children))
            .then_some((now, has_children)))
    }

    /// Starts the watches that show these CRs too, and ends those that are no longer needed.
    async fn follow(&self, departed: Vec<(Object, bool)>) {
        let departures = &self.departures;
        let is_everywhere = self.scope().crs() == [""];
        let mut namespaces: HashSet<_> =
            departed.iter().map(|(cr, _)| if is_everywhere { "" } else { cr.namespace() }).collect();
        departures
            .followed
            .lock()
            .extend(departed.iter().map(|(cr, has_children)| (cr.uid.clone(), *has_children)));
        if departures.followed.lock().is_empty() {
            return departures.clear();
        }
        for namespace in namespaces.drain() {
            let demand = ListenerConfig {
                listener: departures.clone(),
                reads: self.reads_of_departed(),
                filters: true,
            };
            let selection = Selection { namespace: namespace.to_owned(), ..Selection::default() };
            let known =
                departures.watches.lock().iter().find(|watch| watch.store().selection == selection).cloned();
            let watch = match known {
                // It has dropped these CRs so far.
                Some(watch) => {
                    watch.store().relist();
                    watch
                }
                None => {
                    let watch =
                        Arc::new(self.shared.informers.register(&self.primary.kind(), selection, demand));
                    departures.watches.lock().push(watch.clone());
                    watch
                }
            };
            watch.until(|health| *health != SyncState::Syncing).await;
        }
    }

    fn reads_of_departed(&self) -> Reads {
        let mut reads = self.operator.primary.selector_reads();
        reads.merge(&self.operator.primary.reads);
        reads
    }

    /// Tries a read until it works; nothing if the account may not make it.
    async fn insisting<T, F: Future<Output = Result<T, ApiError>>>(&self, read: impl Fn() -> F) -> Option<T> {
        for failures in 1.. {
            match read().await {
                Ok(found) => return Some(found),
                Err(ApiError { code: 403 | 404, .. }) => break,
                Err(refusal) => self.journal.notice(
                    &self.operator,
                    &format!("CRs that are no longer selected cannot be read yet: {refusal}"),
                ),
            }
            tokio::time::sleep(LIST_RETRY.wait(failures)).await;
        }
        None
    }
}
