//! Passes the changes that informers see on to the scheduler.

use std::collections::HashMap;
use std::sync::Arc;

use orkestra_core::events::Observed;
use orkestra_core::scheduler::{GateFailure, ObjectChange, Origin};
use orkestra_core::{Object, Operator, Reads, Uid};
use parking_lot::Mutex;
use prometheus::IntCounter;

use super::deselected::Deselected;
use super::duplicates::Duplicates;
use super::inbox::Inbox;
use super::log::{self, OperatorLog};
use super::scheduling::SharedScheduler;
use crate::host::System;
use crate::informer::Listener;
use crate::shared::EventLogger;

/// Bounds a map whose keys anyone can choose, by putting an operator's label on an Event.
const MAX_PRODUCERS_COUNTED: usize = 256;

/// Listens to the operator's own CRs.
pub struct CrListener {
    pub scheduler: Arc<SharedScheduler>,
    pub deselected: Arc<Deselected>,
    pub duplicates: Arc<Duplicates>,
    pub revision_owners: Arc<Inbox<Uid>>,
    pub is_shard: bool,
}

impl Listener for CrListener {
    fn saw_next_version(&self, old: &Object, new: &Object) {
        self.duplicates.watched(old, new);
    }

    fn changed(&self, change: &ObjectChange, is_initial: bool) {
        self.duplicates.changed(change, is_initial);
        self.scheduler.cr_changed(change, Origin { is_initial, is_shard: self.is_shard });
        if let Some(removed) = change.removed() {
            self.deselected.check(removed);
            self.revision_owners.push(removed.uid.clone());
        }
    }
}

/// Listens to the children of one kind.
pub struct ChildListener {
    pub scheduler: Arc<SharedScheduler>,
    pub reads: Reads,
    pub is_shard: bool,
    /// Whether to wake every CR when the watch is lost or regained. A watch that one reconcile starts for itself
    /// does not.
    pub wakes_all: bool,
    /// Only for ControllerRevisions, which a restore can bring back without their CR. It receives the owner of each
    /// new one, to be checked.
    pub revision_owners: Option<Arc<Inbox<Uid>>>,
}

impl Listener for ChildListener {
    fn changed(&self, change: &ObjectChange, is_initial: bool) {
        if let (Some(revision_owners), None, Some(new), false) =
            (&self.revision_owners, &change.old, &change.new, is_initial)
        {
            new.ownership.owner_uid.iter().for_each(|owner| revision_owners.push(owner.clone()));
        }
        let origin = Origin { is_initial, is_shard: self.is_shard };
        self.scheduler.update(|scheduler| scheduler.child_changed(change, &self.reads, origin));
    }

    fn saw_last_state(&self, child: &Arc<Object>) {
        if child.kind().is_job() {
            self.scheduler.update(|scheduler| scheduler.job_deleted(child));
        }
    }

    fn sync_state_changed(&self) {
        if self.wakes_all {
            self.scheduler.watches_changed();
        }
    }
}

/// Listens to the objects of an entry of `observe.watch`.
pub struct WatchListener {
    pub operator: Arc<Operator>,
    pub index: usize,
    pub scheduler: Arc<SharedScheduler>,
    pub log: OperatorLog,
}

impl Listener for WatchListener {
    fn changed(&self, change: &ObjectChange, is_initial: bool) {
        if is_initial {
            return;
        }
        let failure =
            self.scheduler.update(|scheduler| scheduler.observed_object_changed(self.index, change, &System));
        if let Some(GateFailure { object, passed, error }) = failure {
            let effect = if passed { "is let through" } else { "wakes no CR" };
            let warning = format!(
                "{object} {effect}, because the enqueueGate of its watch cannot be evaluated: {error}"
            );
            self.log.warn_once(&self.operator, &warning);
        }
    }

    fn sync_state_changed(&self) {
        self.scheduler.watches_changed();
    }
}

/// Listens to the ControllerRevisions with copies of Events.
pub struct CopyListener(pub Arc<SharedScheduler>);

impl Listener for CopyListener {
    fn changed(&self, change: &ObjectChange, _: bool) {
        self.0.update(|scheduler| scheduler.copies_changed(change));
    }

    fn sync_state_changed(&self) {
        self.0.watches_changed();
    }
}

/// Listens to the Events of an entry of `observe.events`.
pub struct EventListener {
    pub operator: Arc<Operator>,
    pub index: usize,
    pub scheduler: Arc<SharedScheduler>,
    pub event_logger: Arc<EventLogger>,
    pub observed: IntCounter,
    /// How many Events were received, by the label of their operator; the empty one stands for all others.
    pub received: Mutex<HashMap<Box<str>, u64>>,
}

impl EventListener {
    /// How many Events it has received from the operator with this label, or from anyone.
    pub fn received(&self, producer: Option<&str>) -> u64 {
        let received = self.received.lock();
        producer.map_or_else(|| received.values().sum(), |label| received.get(label).copied().unwrap_or(0))
    }

    fn count(&self, event: &Object) {
        self.observed.inc();
        let mut received = self.received.lock();
        let has_room = |label: &&str| received.len() < MAX_PRODUCERS_COUNTED || received.contains_key(*label);
        let label = event.ownership.operator.as_deref().filter(has_room).unwrap_or_default();
        *received.entry(label.into()).or_default() += 1;
    }
}

impl Listener for EventListener {
    fn changed(&self, change: &ObjectChange, is_initial: bool) {
        let received = self.scheduler.update(|scheduler| {
            let origin = Origin { is_initial, is_shard: false };
            let received = scheduler.event_changed(self.index, change, origin, &System)?;
            // Under the lock, so that the Event is counted and logged before any reconcile that it wakes.
            self.count(&received.event);
            self.event_logger.settle(received.event.name(), true);
            Some(received)
        });
        if let Some(received) = received {
            log::event_received(&self.operator, &self.operator.subscriptions[self.index].name, received);
        }
    }

    fn sync_state_changed(&self) {
        self.scheduler.watches_changed();
    }

    fn wants(&self, event: &Object) -> bool {
        self.operator.subscriptions[self.index].matches(Observed(&event.value()))
    }
}
