//! What the scheduler knows of one CR.

use std::collections::HashSet;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::change::ChangeId;
use super::cr_state::CrState;
use super::dependencies::Dependency;
use super::queue::Priority;
use super::reason::{Reasons, ReconcileReason};
use super::requeue::Timers;
use super::work_item::{Carried, Completion};
use crate::Object;

/// A reason that comes within this time of a reconcile and its pause continues a burst or a loop.
const PROMPT: SignedDuration = SignedDuration::from_millis(100);

pub(super) struct Tracked<D> {
    pub cr: Arc<Object>,
    pub removed_at: Option<Timestamp>,
    /// Present if a reconcile is due.
    pub reasons: Option<Reasons>,
    pub timers: Timers,
    pub state: CrState,
    /// Whether any newer version wakes it, because its last reconcile met a conflict.
    pub awaits_version: bool,
    /// Absent while its work item is out.
    pub carried: Option<Box<Carried<D>>>,
    /// What its last reconcile that passed the gates has read, and then what a later, gated one has.
    pub dependencies: Vec<Dependency>,
    /// How many of `dependencies` are of the first kind.
    ungated_dependencies: usize,
    pub unique_keys: Vec<String>,
    /// The last state of its Jobs that were deleted since its last reconcile.
    pub deleted_jobs: Vec<Arc<Object>>,
}

impl<D: Default> Tracked<D> {
    pub fn new(cr: Arc<Object>) -> Self {
        Self {
            cr,
            removed_at: None,
            reasons: None,
            timers: Timers::default(),
            state: CrState::Pending,
            awaits_version: false,
            carried: Some(Box::default()),
            dependencies: Vec::new(),
            ungated_dependencies: 0,
            unique_keys: Vec::new(),
            deleted_jobs: Vec::new(),
        }
    }

    pub fn add_reason(&mut self, reason: ReconcileReason, now: Timestamp) {
        let is_prompt = self.carried.is_none()
            || self.timers.changes_wait_until.is_some_and(|time| now.duration_since(time) <= PROMPT);
        self.reasons.get_or_insert_with(|| Reasons::new(is_prompt)).add(reason);
    }

    /// If its reasons have to wait: until when, and in which lane they go on.
    pub fn postponed_until(&self, now: Timestamp) -> Option<(Timestamp, Priority)> {
        let (reasons, timers) = (self.reasons.as_ref()?, &self.timers);
        let waits = [
            (timers.slowed_until, !reasons.is_from_outside, Priority::Routine),
            (timers.events_wait_until, !reasons.has_more_than_events, Priority::Routine),
            (timers.changes_wait_until, reasons.are_objects(), Priority::Fresh),
        ];
        let applying = waits.into_iter().filter(|(_, applies, _)| *applies);
        applying.filter_map(|(time, _, priority)| Some((time.filter(|it| *it > now)?, priority))).max()
    }

    /// Takes in what a reconcile has read, and returns what no longer counts. One that a gate stopped, or that
    /// did not complete, has not read all that the CR depends on.
    pub fn replace_dependencies(
        &mut self,
        read: Vec<Dependency>,
        completion: Option<&Completion>,
    ) -> Vec<Dependency> {
        let Some(Completion { is_gated, .. }) = completion else { return read };
        let outdated = self.dependencies.split_off(if *is_gated { self.ungated_dependencies } else { 0 });
        self.dependencies.extend(read);
        self.dependencies.shrink_to_fit();
        if !is_gated {
            self.ungated_dependencies = self.dependencies.len();
        }
        outdated
    }

    /// Stores the result of a work item. Of the changes that came while it was out, all but its own writes wake the CR.
    pub fn apply_result(
        &mut self,
        completion: Option<Completion>,
        changes: Vec<(ChangeId, ReconcileReason)>,
        now: Timestamp,
    ) {
        let (mut own_writes, mut has_newer_version) = (HashSet::new(), false);
        if let Some(Completion { timers, state, writes, stale_version, is_gated, .. }) = completion {
            // A gate does not cancel the retry or the timer of the last reconcile that passed it.
            let earlier = self.timers.requeue.filter(|_| is_gated);
            self.timers = Timers { requeue: timers.requeue.into_iter().chain(earlier).min(), ..timers };
            self.awaits_version = stale_version.is_some_and(|version| self.cr.version <= version);
            has_newer_version = stale_version.is_some() && !self.awaits_version;
            if let Some(state) = state {
                self.state = state.following(&self.state);
            }
            own_writes.extend(writes);
        }
        for (_, reason) in changes.into_iter().filter(|(change, _)| !own_writes.contains(change)) {
            self.add_reason(reason, now);
        }
        if has_newer_version || self.timers.requeue.take_if(|time| *time <= now).is_some() {
            self.add_reason(ReconcileReason::FollowUp, now);
        }
    }
}
