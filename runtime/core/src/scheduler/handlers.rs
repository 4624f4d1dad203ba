//! Which CRs wake when an object changes: the predicates and the mapping to keys, for each kind of watch.

use std::sync::Arc;

use orkestra_functions::Host;

use super::change::ObjectChange;
use super::dependencies::WatchId;
use super::queue::Priority;
use super::{ReconcileReason, Scheduler};
use crate::events::{Change, Observed, Route, Subscription};
use crate::expr::without_quotes;
use crate::{Object, Reads};

/// Where a change comes from.
#[derive(Debug, Clone, Copy, Default)]
pub struct Origin {
    /// Whether the object was there before the watch began.
    pub is_initial: bool,
    /// Whether the watch shows only the objects of one shard.
    pub is_shard: bool,
}

/// An `enqueueGate` of `observe.watch` that cannot be evaluated, so that its `failPolicy` has decided.
pub struct GateFailure {
    /// The watched object.
    pub object: Arc<Object>,
    /// Whether it has woken its CRs.
    pub passed: bool,
    /// The cause. It quotes no value, since the object may be a Secret.
    pub error: String,
}

/// An Event that has passed a subscription's filters and its gate.
pub struct ReceivedEvent {
    /// The Event.
    pub event: Arc<Object>,
    /// What happened to it.
    pub how: Change,
    /// The keys of the CRs that it has woken.
    pub woken: Vec<Arc<str>>,
}

impl<D: Default> Scheduler<D> {
    /// One of the operator's CRs has changed.
    pub fn cr_changed(&mut self, change: &ObjectChange, origin: Origin) {
        if let Some(removed) = change.removed() {
            self.remove(removed);
        }
        let [old_keys, new_keys] = [&change.old, &change.new]
            .map(|cr| cr.as_ref().map(|cr| self.operator.unique_keys(cr)).unwrap_or_default());
        if let Some(cr) = &change.new {
            let priority = if origin.is_initial { Priority::Routine } else { Priority::Fresh };
            self.upsert(cr, new_keys.clone(), self.reason_for_cr_change(change, cr, origin), priority);
        }
        if !origin.is_initial
            && (old_keys != new_keys || !new_keys.is_empty() && change.affects(&self.operator.unique_reads()))
        {
            let crs: Vec<_> = old_keys
                .iter()
                .chain(&new_keys)
                .flat_map(|key| self.by_unique_key.get(key))
                .cloned()
                .collect();
            self.wake_for(
                crs,
                &ReconcileReason::about(change, ReconcileReason::UniqueValue),
                change.id().as_ref(),
            );
        }
    }

    fn reason_for_cr_change(
        &self,
        change: &ObjectChange,
        cr: &Object,
        origin: Origin,
    ) -> Option<ReconcileReason> {
        let old = change.previous_version();
        let sentinels = self.operator.sentinels(old.map(|old| &**old), cr);
        // To a shard's watch, a CR that is relabelled looks like a new one. Only its status tells them apart.
        let is_brand_new =
            || self.operator.reports_ready(&self.kind) && cr.status_written.is_none() && !cr.terminating;
        Some(match old {
            None if origin.is_shard && !origin.is_initial && !is_brand_new() => {
                ReconcileReason::MovedIn(sentinels)
            }
            None => ReconcileReason::Created(sentinels),
            Some(old) if old.terminating != cr.terminating => ReconcileReason::Deleting(sentinels),
            Some(old) if old.generation != cr.generation => ReconcileReason::Edited(sentinels),
            Some(_) if sentinels.is_empty() && !change.affects(&self.operator.primary.reads) => return None,
            Some(_) => ReconcileReason::Touched(sentinels),
        })
    }

    /// A child has changed, of which reconciles read `reads`. That wakes its CR, and the CRs that share it.
    pub fn child_changed(&mut self, change: &ObjectChange, reads: &Reads, origin: Origin) {
        // When someone changes a field that we set, it leaves our `managedFields` entry, which is part of this.
        let has_drifted = change
            .old
            .as_ref()
            .zip(change.new.as_ref())
            .is_some_and(|(old, new)| old.ownership != new.ownership);
        let Some(child) = change.objects().next().filter(|_| !origin.is_initial) else { return };
        if !has_drifted && !change.affects(reads) {
            return;
        }
        let owners = change.objects().filter_map(|child| child.ownership.owner_uid.as_ref());
        let sharers =
            self.dependencies.shared_children.get(&(child.type_ref().clone(), child.key().to_string()));
        let crs: Vec<_> = owners.chain(sharers).cloned().collect();
        let may_have_moved = origin.is_shard && change.new.is_none();
        let reason =
            ReconcileReason::about(change, |object| ReconcileReason::Child { object, may_have_moved });
        self.wake_for(crs, &reason, change.id().as_ref());
    }

    /// Keeps the last state of a deleted Job for its CR's next reconcile.
    pub fn job_deleted(&mut self, job: &Arc<Object>) {
        let owner = job.ownership.owner_uid.as_ref().filter(|_| self.is_started);
        if let Some(tracked) = owner.and_then(|cr| self.crs.get_mut(cr)) {
            tracked.deleted_jobs.push(job.clone());
        }
    }

    /// An object has changed that reconciles look up through this watch, and of which they read `reads`.
    pub fn lookup_changed(&mut self, watch: WatchId, change: &ObjectChange, reads: &Reads) {
        let readers = self.dependencies.readers(watch, Some(change));
        if !readers.is_empty() && change.affects(reads) {
            // Even the reconcile that made this change has read the object as it was before.
            self.wake(readers, &ReconcileReason::about(change, ReconcileReason::Read));
        }
    }

    /// A watch of looked-up objects was lost or regained.
    pub fn lookup_watch_changed(&mut self, watch: WatchId) {
        self.wake(self.dependencies.readers(watch, None), &ReconcileReason::WatchesChanged);
    }

    /// An object of the entry of `observe.watch` with this index has changed.
    pub fn observed_object_changed(
        &mut self,
        index: usize,
        change: &ObjectChange,
        host: &(dyn Host + Sync),
    ) -> Option<GateFailure> {
        let operator = self.operator.clone();
        let trigger = &operator.watches[index].trigger;
        let (_, object) = change.as_observed().filter(|(how, _)| trigger.fires_on(*how))?;
        let gate = operator.evaluate_gate(trigger, &object.value(), None, host);
        let passed = *gate.as_ref().unwrap_or(&!trigger.gate_fails_closed);
        if passed {
            // An object that moves to another CR concerns the one that it leaves, too.
            let mut routes: Vec<_> =
                change.objects().map(|object| trigger.route(&object.value(), &self.kind)).collect();
            routes.dedup();
            let crs = routes.into_iter().flat_map(|route| match route {
                Route::All => self.uids_in(""),
                Route::One(key) => self.by_key.get(&*key).cloned().into_iter().collect(),
            });
            let passed_gate = trigger.has_gate();
            let reason =
                ReconcileReason::about(change, |object| ReconcileReason::Watched { object, passed_gate });
            self.wake_for(crs.collect::<Vec<_>>(), &reason, change.id().as_ref());
        }
        gate.err().map(|error| GateFailure { object: object.clone(), passed, error: without_quotes(&error) })
    }

    /// An Event has changed that the subscription with this index may match.
    pub fn event_changed(
        &mut self,
        index: usize,
        change: &ObjectChange,
        origin: Origin,
        host: &(dyn Host + Sync),
    ) -> Option<ReceivedEvent> {
        let operator = self.operator.clone();
        let subscription @ Subscription { name, trigger, is_read, .. } = &operator.subscriptions[index];
        let [old_value, new_value] =
            [&change.old, &change.new].map(|event| event.as_ref().map(|event| event.value()));
        let [old_topics, new_topics] = [&old_value, &new_value].map(|value| {
            value.as_ref().map(|value| subscription.topics(Observed(value), &self.kind)).unwrap_or_default()
        });
        if subscription.lists_occurrences() {
            let sides = [(&change.old, &old_value, &old_topics), (&change.new, &new_value, &new_topics)];
            let sides =
                sides.map(|(event, value, topics)| Some((event.as_ref()?, value.as_ref()?, &topics[..])));
            self.occurrence_changed(index, sides, origin.is_initial);
        }
        let lost_latest = change.old.as_ref().map(|old| self.events[index].remove(old_topics.clone(), old));
        if let Some(new) = &change.new {
            self.events[index].insert(&new_topics, new);
        }

        let topics = if change.new.is_some() { new_topics } else { old_topics };
        let (how, event) = change.as_observed().filter(|_| !origin.is_initial && !topics.is_empty())?;
        let value = new_value.or(old_value)?;
        let gate = || operator.evaluate_gate(trigger, &value, Some(name), host);
        if trigger.fires_on(how) && gate().unwrap_or(!trigger.gate_fails_closed) {
            let reason = ReconcileReason::Event { event: event.clone(), passed_gate: trigger.has_gate() };
            let woken = self.wake_for(self.subscribers(index, &topics), &reason, None);
            return Some(ReceivedEvent { event: event.clone(), how, woken });
        }
        if how == Change::Delete && *is_read {
            let readers = self.subscribers(index, &lost_latest.unwrap_or_default());
            self.wake(readers, &ReconcileReason::Expired(event.clone()));
        }
        None
    }
}
