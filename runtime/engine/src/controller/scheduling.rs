//! The operator's [`Scheduler`], shared between its listeners and its workers, on the system's clock.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use orkestra_core::scheduler::{ObjectChange, OperatorStats, Origin, ReconcileReason, Scheduler, WorkItem};
use orkestra_core::schema::Kind;
use orkestra_core::{Object, Operator, Uid};
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

use crate::host::System;
use crate::informer::InformerHandle;

/// Timers are times of the wall clock, and sleeping goes by the monotonic one. This bounds how late a timer is
/// after the wall clock has jumped.
const LONGEST_SLEEP: Duration = Duration::from_mins(1);

/// What the engine keeps for each CR.
#[derive(Default)]
pub struct CrContext {
    /// Keeps alive the watches through which its last reconcile looked objects up.
    pub lookup_watches: Vec<Arc<InformerHandle>>,
    /// The same for a reconcile that a gate stopped, which has not read all that the CR depends on.
    pub gated_lookup_watches: Vec<Arc<InformerHandle>>,
    /// A hash of the last state that was logged.
    pub logged: Option<u64>,
    /// No reconcile may run until the children have been taken over from other shards.
    pub needs_handover: bool,
}

/// Listeners take this lock under that of a store, so nothing under it may use a store. Dropping a
/// [`CrContext`] does.
pub struct SharedScheduler {
    scheduler: Mutex<Scheduler<CrContext>>,
    has_work: Notify,
    stats: watch::Sender<OperatorStats>,
}

impl SharedScheduler {
    pub fn new(operator: Arc<Operator>, kind: Arc<Kind>, stats: watch::Sender<OperatorStats>) -> Self {
        let scheduler = Mutex::new(Scheduler::new(operator, kind, Arc::new(System)));
        Self { scheduler, has_work: Notify::new(), stats }
    }

    pub fn read<T>(&self, read: impl FnOnce(&Scheduler<CrContext>) -> T) -> T {
        read(&self.scheduler.lock())
    }

    /// Changes the scheduler, and rouses the workers if it then has work.
    pub fn update<T>(&self, update: impl FnOnce(&mut Scheduler<CrContext>) -> T) -> T {
        let mut scheduler = self.scheduler.lock();
        let (depth, timer) = (scheduler.queue_depth(), scheduler.next_timer());
        let result = update(&mut scheduler);
        if scheduler.queue_depth() > depth || scheduler.next_timer() != timer {
            self.has_work.notify_one();
        }
        result
    }

    pub fn cr_changed(&self, change: &ObjectChange, origin: Origin) {
        self.stats.send_modify(|stats| stats.health.cr_changed(change));
        self.update(|scheduler| scheduler.cr_changed(change, origin));
    }

    pub fn add_deselected(&self, cr: &Arc<Object>) {
        self.stats.send_modify(|stats| stats.health.add(&cr.uid));
        self.update(|scheduler| scheduler.add_deselected(cr));
    }

    pub fn remove(&self, cr: &Object) {
        self.stats.send_modify(|stats| stats.health.remove(&cr.uid));
        self.update(|scheduler| scheduler.remove(cr));
    }

    pub fn wake(&self, crs: impl IntoIterator<Item = Uid>, reason: &ReconcileReason) {
        self.update(|scheduler| scheduler.wake(crs, reason));
    }

    /// Wakes every CR, because changes may have gone unseen.
    pub fn watches_changed(&self) {
        self.update(|scheduler| scheduler.wake_namespace("", &ReconcileReason::WatchesChanged));
    }

    pub fn contains(&self, uid: &str) -> bool {
        self.read(|scheduler| scheduler.cr(uid).is_some())
    }

    pub fn uids(&self) -> Vec<Uid> {
        self.read(|scheduler| scheduler.uids_in(""))
    }

    pub fn uid_of(&self, key: &str) -> Option<Uid> {
        self.read(|scheduler| scheduler.find(key).map(|(cr, _)| cr.uid.clone()))
    }

    pub fn next(&self) -> Option<WorkItem<CrContext>> {
        self.scheduler.lock().next()
    }

    /// Waits until [`Self::next`] may have work.
    pub async fn wait_for_work(&self) {
        let Some(timer) = self.read(Scheduler::next_timer) else { return self.has_work.notified().await };
        let wait = Duration::try_from(timer.duration_since(Timestamp::now())).unwrap_or_default();
        drop(tokio::time::timeout(wait.min(LONGEST_SLEEP), self.has_work.notified()).await);
    }

    pub fn finish(&self, item: WorkItem<CrContext>) {
        let forgotten = self.scheduler.lock().finish(item);
        self.has_work.notify_one();
        drop(forgotten);
    }

    /// Forgets every CR. That ends a cycle of references: their watches have listeners that hold this scheduler.
    pub fn clear(&self) {
        let forgotten = self.scheduler.lock().clear();
        drop(forgotten);
    }
}
