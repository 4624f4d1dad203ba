//! Decides when each CR of one operator is reconciled, and when its Events are written.
//!
//! The scheduler does no I/O and reads the time from a [`Clock`]. Its *driver* passes it the changes of watched
//! objects, takes work from [`Scheduler::next`], and hands that back to [`Scheduler::finish`]. The engine drives it
//! against an API server and the simulator against a cluster in memory, so the two wake, retry and record alike.

mod change;
mod clock;
mod cr_state;
mod dependencies;
mod event_index;
mod handlers;
mod health;
mod queue;
mod reason;
mod requeue;
mod retention;
mod stats;
mod tracked;
mod waves;
mod work_item;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

pub use self::change::{ChangeId, ObjectChange};
use self::clock::elapsed;
pub use self::clock::{Clock, ManualClock};
pub use self::cr_state::{CrFailure, CrState};
use self::dependencies::{Dependencies, Index};
pub use self::dependencies::{Dependency, WatchId};
use self::event_index::EventIndex;
pub use self::handlers::{GateFailure, Origin, ReceivedEvent};
pub use self::health::OperatorHealth;
use self::queue::{Priority, WorkQueue};
pub use self::reason::{ChangedObject, Reasons, ReconcileReason};
use self::requeue::Timers;
use self::retention::Retention;
pub use self::stats::{Load, OperatorStats};
use self::tracked::Tracked;
pub use self::work_item::{Scheduled, WorkItem};
use crate::events::{History, Interest, Recorder};
use crate::rate_limit::RateLimit;
use crate::rollout::Waves;
use crate::schema::Kind;
use crate::{Object, Operator, Uid};

/// For how long the Events about a deleted CR are still retried.
const EVENT_RETRY_AFTER_DELETION: Duration = Duration::from_mins(5);

/// The scheduler of one operator. `D` is what its driver keeps for each CR.
pub struct Scheduler<D> {
    operator: Arc<Operator>,
    /// The kind of the CRs.
    kind: Arc<Kind>,
    clock: Arc<dyn Clock>,
    /// Boxed, because a hash table has room for up to twice as many as it holds.
    crs: HashMap<Uid, Box<Tracked<D>>>,
    /// The CRs that still exist.
    by_key: BTreeMap<Arc<str>, Uid>,
    /// The CRs that are gone and may have Events left to write, by their key.
    removed: Index<Arc<str>>,
    by_unique_key: Index<String>,
    dependencies: Dependencies,
    /// One for each subscription.
    events: Vec<EventIndex>,
    retention: Retention,
    waves: Waves,
    queue: WorkQueue<Uid>,
    running: HashMap<Uid, Running>,
    /// Shared by the CRs that keep waking themselves.
    repeat_limit: RateLimit,
    /// Until then nothing is queued, since a standby may see any number of CRs come and go.
    is_started: bool,
}

/// A work item that is out.
struct Running {
    since: Timestamp,
    dependencies: Vec<Dependency>,
    /// Changes that may be the reconcile's own. A watch can be quicker than the reply to a write, so only the end
    /// of the reconcile shows which are.
    changes: Vec<(ChangeId, ReconcileReason)>,
}

/// Waking CRs.
impl<D: Default> Scheduler<D> {
    /// A scheduler without CRs. It hands out no work before [`Self::start`].
    pub fn new(operator: Arc<Operator>, kind: Arc<Kind>, clock: Arc<dyn Clock>) -> Self {
        Self {
            events: operator.subscriptions.iter().map(|_| EventIndex::default()).collect(),
            operator,
            kind,
            clock,
            crs: HashMap::new(),
            by_key: BTreeMap::new(),
            removed: Index::default(),
            by_unique_key: Index::default(),
            dependencies: Dependencies::default(),
            retention: Retention::default(),
            waves: Waves::default(),
            queue: WorkQueue::default(),
            running: HashMap::new(),
            repeat_limit: RateLimit::default(),
            is_started: false,
        }
    }

    /// Queues every CR. `histories` are the Events that earlier processes have recorded about them.
    pub fn start(&mut self, mut histories: HashMap<Uid, History>) {
        self.is_started = true;
        let is_behind = |cr: &Object| cr.value()["status"]["observedGeneration"] != cr.generation;
        let mut crs: Vec<_> = self.crs.values_mut().map(Box::as_mut).collect();
        // What was edited while nobody led goes ahead of all the rest.
        crs.sort_by_cached_key(|tracked| (!is_behind(&tracked.cr), tracked.cr.key().clone()));
        for Tracked { cr, carried, reasons, .. } in crs {
            if let Some(carried) = carried {
                carried.memory.recorder = Recorder::resume(histories.remove(&cr.uid).unwrap_or_default());
                carried.has_history = true;
            }
            reasons.get_or_insert_default().list_as_start();
            self.queue.push(&cr.uid, Priority::Routine, self.clock.now());
        }
    }

    /// Wakes these CRs ahead of routine work.
    pub fn wake(&mut self, crs: impl IntoIterator<Item = Uid>, reason: &ReconcileReason) {
        self.wake_for(crs, reason, None);
    }

    /// Wakes each CR of a namespace, as routine work. The empty namespace stands for all.
    pub fn wake_namespace(&mut self, namespace: &str, reason: &ReconcileReason) {
        for uid in self.uids_in(namespace) {
            self.enqueue(&uid, reason.clone(), Priority::Routine, None);
        }
    }

    /// Wakes these CRs, except one whose own reconcile has made the change. Returns their keys.
    fn wake_for(
        &mut self,
        crs: impl IntoIterator<Item = Uid>,
        reason: &ReconcileReason,
        change: Option<&ChangeId>,
    ) -> Vec<Arc<str>> {
        let woken = crs.into_iter();
        woken.filter_map(|uid| self.enqueue(&uid, reason.clone(), Priority::Fresh, change.cloned())).collect()
    }

    fn enqueue(
        &mut self,
        uid: &Uid,
        reason: ReconcileReason,
        priority: Priority,
        change: Option<ChangeId>,
    ) -> Option<Arc<str>> {
        let tracked = self.crs.get_mut(uid).filter(|tracked| tracked.removed_at.is_none())?;
        match self.running.get_mut(uid).zip(change) {
            Some((running, change)) => running.changes.push((change, reason)),
            None => {
                let now = self.clock.now();
                let priority =
                    if priority == Priority::Fresh && reason.is_edit() { Priority::Edit } else { priority };
                tracked.add_reason(reason, now);
                match tracked.postponed_until(now) {
                    // The end of its work item queues it, and knows how long it has to wait.
                    _ if !self.is_started || tracked.carried.is_none() => {}
                    Some((time, priority)) => self.queue.push_at(uid, priority, time),
                    None => self.queue.push(uid, priority, now),
                }
            }
        }
        self.is_started.then(|| tracked.cr.key().clone())
    }

    /// Adds a CR, or replaces it by a newer version. `reason` is absent if nothing that is read has changed.
    fn upsert(
        &mut self,
        cr: &Arc<Object>,
        unique_keys: Vec<String>,
        reason: Option<ReconcileReason>,
        priority: Priority,
    ) {
        self.by_key.insert(cr.key().clone(), cr.uid.clone());
        self.removed.remove(cr.key(), &cr.uid);
        let tracked = self.crs.entry(cr.uid.clone()).or_insert_with(|| Box::new(Tracked::new(cr.clone())));
        (tracked.cr, tracked.removed_at) = (cr.clone(), None);
        let follow_up = std::mem::take(&mut tracked.awaits_version).then_some(ReconcileReason::FollowUp);
        self.set_unique_keys(&cr.uid, unique_keys);
        self.join_rollout(cr);
        for reason in follow_up.into_iter().chain(reason) {
            self.enqueue(&cr.uid, reason, priority, Some(ChangeId::Written(cr.uid.clone(), cr.version)));
        }
    }

    /// Has a CR reconciled that the operator no longer selects, unless the scheduler has this version already.
    pub fn add_deselected(&mut self, cr: &Arc<Object>) {
        let known = self.crs.get(&cr.uid).filter(|tracked| tracked.removed_at.is_none());
        if known.is_none_or(|tracked| tracked.cr.version < cr.version) {
            self.upsert(cr, Vec::new(), Some(ReconcileReason::Deselected), Priority::Fresh);
        }
    }

    /// The CR gets no more reconciles. Its Events that are not yet written still are.
    pub fn remove(&mut self, cr: &Object) {
        // A CR that leaves or joins the selection moves between two watches, and the other may be ahead.
        if self.crs.get(&cr.uid).is_some_and(|tracked| tracked.cr.version > cr.version) {
            return;
        }
        if self.by_key.get(cr.key()) == Some(&cr.uid) {
            self.by_key.remove(cr.key());
        }
        self.set_unique_keys(&cr.uid, Vec::new());
        self.retention.backlogs.remove(&cr.uid);
        self.waves.remove(&cr.uid);
        if !self.is_started {
            self.crs.remove(&cr.uid);
        } else if let Some(tracked) = self.crs.get_mut(&cr.uid) {
            if tracked.removed_at.replace(self.clock.now()).is_none() {
                self.removed.add(cr.key().clone(), &cr.uid);
            }
            self.queue.push(&cr.uid, Priority::Routine, self.clock.now());
        }
    }

    fn set_unique_keys(&mut self, uid: &Uid, keys: Vec<String>) {
        let Some(tracked) = self.crs.get_mut(uid) else { return };
        tracked.unique_keys.iter().for_each(|key| self.by_unique_key.remove(key, uid));
        keys.iter().for_each(|key| self.by_unique_key.add(key.clone(), uid));
        tracked.unique_keys = keys;
    }
}

/// Handing work out, and taking it back.
impl<D: Default> Scheduler<D> {
    /// The next work that is due. One CR never has two work items out at once.
    #[expect(clippy::should_implement_trait, reason = "more work comes after `None`, unlike in an iterator")]
    pub fn next(&mut self) -> Option<WorkItem<D>> {
        let now = self.clock.now();
        loop {
            let (uid, priority, waited) = self.queue.pop(now)?;
            match self.begin(&uid, priority, waited, now) {
                Some(item) => return Some(item),
                None => self.queue.done(&uid),
            }
        }
    }

    /// The work that is due for one CR, for a driver that chooses the order itself.
    pub fn next_for(&mut self, uid: &Uid) -> Option<WorkItem<D>> {
        let now = self.clock.now();
        let (priority, waited) = self.queue.take(uid, now)?;
        let item = self.begin(uid, priority, waited, now);
        if item.is_none() {
            self.queue.done(uid);
        }
        item
    }

    fn begin(
        &mut self,
        uid: &Uid,
        priority: Priority,
        waited: Duration,
        now: Timestamp,
    ) -> Option<WorkItem<D>> {
        let tracked = self.crs.get_mut(uid)?;
        let expire = |time: &mut Option<Timestamp>| time.take_if(|time| *time <= now).is_some();
        if expire(&mut tracked.timers.requeue) {
            let has_failed = tracked.state.error().is_some();
            tracked.add_reason(if has_failed { ReconcileReason::Retry } else { ReconcileReason::Timer }, now);
        }
        if expire(&mut tracked.timers.resync) {
            tracked.add_reason(ReconcileReason::Resync, now);
        }
        expire(&mut tracked.timers.slowed_until);
        let (is_removed, is_slowed) = (tracked.removed_at.is_some(), tracked.timers.slowed_until.is_some());
        let mut carried = tracked.carried.take()?;
        let reasons =
            tracked.reasons.take_if(|reasons| !is_slowed || reasons.is_from_outside).filter(|_| !is_removed);
        if reasons.as_ref().is_some_and(|reasons| reasons.has_late_event) {
            carried.memory.recorder.record_again();
        }
        self.running
            .insert(uid.clone(), Running { since: now, dependencies: Vec::new(), changes: Vec::new() });
        let cr = tracked.cr.clone();
        Some(WorkItem {
            awaits_predecessor: !is_removed && self.hurry_predecessors(&cr, now),
            cr,
            waited,
            busy: Duration::ZERO,
            is_removed,
            reasons,
            priority,
            carried,
            completion: None,
            has_deferred_event: false,
            operator: self.operator.clone(),
            clock: self.clock.clone(),
        })
    }

    /// Whether a deleted CR of the same name has Events to write. They go first, or a subscriber would take one of
    /// them for the latest.
    fn hurry_predecessors(&mut self, cr: &Object, now: Timestamp) -> bool {
        let may_write = |uid: &&Uid| {
            let tracked = self.crs.get(*uid);
            tracked.is_some_and(|it| it.carried.as_ref().is_none_or(|it| it.memory.recorder.has_new_events()))
        };
        let predecessors: Vec<_> = self.removed.get(cr.key()).filter(may_write).collect();
        predecessors.iter().for_each(|uid| self.queue.push(uid, Priority::Fresh, now));
        !predecessors.is_empty()
    }

    /// Takes a work item back, and schedules the CR's next. Returns the driver's state if the CR is now forgotten,
    /// so that the driver can choose where that is dropped.
    pub fn finish(&mut self, item: WorkItem<D>) -> Option<D> {
        if let Some(completion) = &item.completion {
            self.set_standing(&item.cr, completion.standing, completion.stale_version.is_some());
        }
        let forgotten = self.schedule_next(item);
        self.advance_rollout();
        forgotten
    }

    fn schedule_next(&mut self, item: WorkItem<D>) -> Option<D> {
        let WorkItem {
            cr,
            is_removed,
            mut carried,
            mut completion,
            has_deferred_event,
            awaits_predecessor,
            ..
        } = item;
        let (uid, now) = (&cr.uid, self.clock.now());
        let (Some(running), Some(tracked)) = (self.running.remove(uid), self.crs.get_mut(uid)) else {
            return Some(carried.driver);
        };
        let retries_events = |since| {
            carried.memory.recorder.has_new_events() && elapsed(since, now) < EVENT_RETRY_AFTER_DELETION
        };
        if is_removed && tracked.removed_at.is_some_and(|since| !retries_events(since)) {
            tracked.dependencies.drain(..).for_each(|dependency| self.dependencies.remove(dependency, uid));
            self.crs.remove(uid);
            self.removed.remove(cr.key(), uid);
            if let Some(successor) = self.by_key.get(cr.key()) {
                self.queue.push(successor, Priority::Fresh, now);
            }
            self.queue.done(uid);
            return Some(carried.driver);
        }

        let outdated = tracked.replace_dependencies(running.dependencies, completion.as_ref());
        outdated.into_iter().for_each(|dependency| self.dependencies.remove(dependency, uid));
        let backlog = completion.as_mut().and_then(|completion| completion.backlog.take());
        if let Some(backlog) = backlog.filter(|_| tracked.removed_at.is_none()) {
            self.retention.backlogs.insert(uid.clone(), backlog);
        }
        if let Some(completion) = completion.as_mut().filter(|completion| completion.wrote) {
            carried.policy.share_limit(&mut self.repeat_limit, &mut completion.timers, now);
        }
        tracked.apply_result(completion, running.changes, now);
        if carried.memory.recorder.take_record_change() {
            tracked.add_reason(ReconcileReason::FollowUp, now);
        }
        if let Some(reasons) = tracked.reasons.as_ref().filter(|_| tracked.removed_at.is_none()) {
            match tracked.postponed_until(now) {
                Some((time, priority)) => self.queue.push_at(uid, priority, time),
                None => {
                    self.queue.push(uid, if reasons.has_edit { Priority::Edit } else { Priority::Fresh }, now)
                }
            }
        }
        if has_deferred_event {
            self.queue.push(uid, Priority::Last, now);
        }
        let event_due =
            carried.memory.recorder.next_due().filter(|_| !has_deferred_event && !awaits_predecessor);
        let Timers { requeue, resync, .. } = tracked.timers;
        if let Some(time) = [requeue, resync, event_due].into_iter().flatten().min() {
            self.queue.push_at(uid, Priority::Routine, time);
        }
        tracked.carried = Some(carried);
        self.queue.done(uid);
        None
    }

    /// When the earliest timer is due.
    pub fn next_timer(&self) -> Option<Timestamp> {
        self.queue.next_timer()
    }

    /// How many CRs are in the queue.
    pub fn queue_depth(&self) -> usize {
        self.queue.depth()
    }

    /// The CRs for which [`Self::next_for`] has work now, sorted by namespace and name.
    pub fn due(&mut self) -> Vec<Uid> {
        let mut due = self.queue.queued(self.clock.now());
        due.sort_by_cached_key(|uid| self.cr(uid).map(|cr| (cr.key().clone(), cr.version)));
        due
    }

    /// Forgets how often each CR has lately written. A simulation's steps take no time, so without this a long
    /// one would look like a CR that never settles.
    pub fn reset_write_limits(&mut self) {
        let carried = self.crs.values_mut().filter_map(|tracked| tracked.carried.as_mut());
        carried.for_each(|carried| carried.policy.reset_write_limit());
    }

    /// Whether a CR waits for a reconcile, in the queue or because it is rate limited.
    pub fn has_pending_reconcile(&self) -> bool {
        self.present().any(|tracked| tracked.reasons.is_some())
    }

    /// For how long the oldest work item has been out.
    pub fn longest_running(&self) -> Duration {
        let since = self.running.values().map(|running| running.since).min();
        since.map(|since| elapsed(since, self.clock.now())).unwrap_or_default()
    }

    /// Forgets every CR, and returns what the driver has kept for them.
    pub fn clear(&mut self) -> Vec<D> {
        let old =
            std::mem::replace(self, Self::new(self.operator.clone(), self.kind.clone(), self.clock.clone()));
        old.crs.into_values().filter_map(|tracked| Some(tracked.carried?.driver)).collect()
    }
}

/// What a reconcile, or someone who looks on, may ask.
impl<D> Scheduler<D> {
    /// The running reconcile of this CR has read something. Call this before the read, so that no change falls
    /// between the two.
    pub fn depend_on(&mut self, cr: &Uid, dependency: Dependency) {
        if let Some(running) = self.running.get_mut(cr) {
            running.dependencies.push(dependency.clone());
            self.dependencies.add(dependency, cr);
        }
    }

    /// The Events of a subscription that match, oldest first. With a `subscriber`, further ones wake that CR.
    pub fn events(
        &mut self,
        subscription: usize,
        interest: &Interest,
        subscriber: Option<&Uid>,
    ) -> Vec<Arc<Object>> {
        if let Some(cr) = subscriber {
            for topic in &interest.topics {
                self.depend_on(cr, Dependency::Events(subscription, topic.clone()));
            }
        }
        self.events[subscription].find(interest)
    }

    /// The CRs other than this one that have this [`Operator::unique_keys`] key.
    pub fn others_with_unique_key(&self, unique_key: &str, cr: &Uid) -> Vec<Arc<Object>> {
        let others = self.by_unique_key.get(&unique_key.to_owned()).filter(|uid| *uid != cr);
        others.filter_map(|uid| self.cr(uid).cloned()).collect()
    }

    /// The last state of each Job of the CR that was deleted since this was last called.
    pub fn take_deleted_jobs(&mut self, cr: &str) -> Vec<Arc<Object>> {
        self.crs.get_mut(cr).map(|tracked| std::mem::take(&mut tracked.deleted_jobs)).unwrap_or_default()
    }

    /// The CR with this uid, also while its last Events are written.
    pub fn cr(&self, uid: &str) -> Option<&Arc<Object>> {
        self.crs.get(uid).map(|tracked| &tracked.cr)
    }

    /// The CR with this [`Object::key`], and its state.
    pub fn find(&self, key: &str) -> Option<(&Arc<Object>, &CrState)> {
        self.crs.get(self.by_key.get(key)?).map(|tracked| (&tracked.cr, &tracked.state))
    }

    /// Every CR and its state, in no order.
    pub fn crs(&self) -> impl Iterator<Item = (&Arc<Object>, &CrState)> {
        self.present().map(|tracked| (&tracked.cr, &tracked.state))
    }

    /// How many CRs there are.
    pub fn cr_count(&self) -> usize {
        self.by_key.len()
    }

    /// The uids of a namespace's CRs, sorted by their keys. The empty namespace stands for all.
    pub fn uids_in(&self, namespace: &str) -> Vec<Uid> {
        let prefix = crate::key(namespace, "");
        let from_first = self.by_key.range(Arc::from(&*prefix)..);
        from_first.take_while(|(key, _)| key.starts_with(&prefix)).map(|(_, uid)| uid.clone()).collect()
    }

    fn is_present(&self, uid: &str) -> bool {
        self.crs.get(uid).is_some_and(|tracked| tracked.removed_at.is_none())
    }

    fn present(&self) -> impl Iterator<Item = &Tracked<D>> {
        self.crs.values().map(Box::as_ref).filter(|tracked| tracked.removed_at.is_none())
    }
}
