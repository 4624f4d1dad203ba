//! Keeps each occurrence for as long as a CR needs it: in memory from its Event's expiry until it is copied, and
//! as a copy until no CR has it pending, set aside or in a window.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;

use super::change::ObjectChange;
use super::{ReconcileReason, Scheduler};
use crate::events::copies::Copies;
use crate::events::{
    Backlog, Entry, Observed, Occurrence, OccurrenceIndex, Occurrences, Query, Topic, namespace_for,
};
use crate::object::EventKey;
use crate::{Object, Uid};

#[derive(Default)]
pub(super) struct Retention {
    /// By the index of the subscription.
    indexes: HashMap<usize, OccurrenceIndex>,
    /// The occurrences that have neither an Event nor a copy.
    only_in_memory: HashSet<(usize, EventKey)>,
    revisions: HashMap<Uid, Revision>,
    pub backlogs: HashMap<Uid, Backlog>,
}

/// An Event before or after a change, with its value and its topics.
type Side<'a> = Option<(&'a Arc<Object>, &'a Value, &'a [Topic])>;

/// A ControllerRevision with copies.
struct Revision {
    object: Arc<Object>,
    /// The occurrences that it has added to each subscription.
    keys: Vec<(usize, EventKey)>,
    newest: Timestamp,
}

impl<D: Default> Scheduler<D> {
    /// The occurrences of a subscription. It is [`Self::events`] that subscribes a CR to further ones.
    pub fn occurrences(&self, subscription: usize, query: &Query<'_>) -> Occurrences {
        self.retention.indexes.get(&subscription).map(|index| index.find(query)).unwrap_or_default()
    }

    /// An Event of a subscription that lists occurrences has changed.
    pub(super) fn occurrence_changed(
        &mut self,
        subscription: usize,
        [old, new]: [Side<'_>; 2],
        is_initial: bool,
    ) {
        let matching = |side: Side<'_>| {
            let (event, value, topics) = side.filter(|(.., topics)| !topics.is_empty())?;
            Some((Occurrence::of(event, value)?, topics.to_vec(), Observed(value).is_repeat()))
        };
        if let Some((occurrence, topics, is_repeat)) = matching(new) {
            let is_new = self.is_started && !is_initial && !is_repeat;
            self.retention.indexes.entry(subscription).or_default().add_event(occurrence, topics, is_new);
        }
        if let Some((old, ..)) = matching(old)
            && let Some(entry) = self.entry_mut(subscription, old.key)
        {
            entry.events = entry.events.saturating_sub(1);
            self.release(subscription, old.key);
        }
    }

    /// A ControllerRevision with copies has changed.
    pub fn copies_changed(&mut self, change: &ObjectChange) {
        let new = change.new.as_ref().filter(|new| !self.retention.revisions.contains_key(&new.uid));
        if let Some(object) = new {
            let (copies, mut keys) = (Copies::read(object), Vec::new());
            let subscriptions = self.operator.subscriptions.iter().enumerate();
            for (at, subscription) in subscriptions.filter(|(_, it)| it.lists_occurrences()) {
                let added = self.retention.indexes.entry(at).or_default().add_copies(
                    &copies,
                    subscription,
                    &self.kind,
                );
                keys.extend(added.into_iter().map(|key| (at, key)));
            }
            let newest = copies.newest();
            self.retention
                .revisions
                .insert(object.uid.clone(), Revision { object: object.clone(), keys, newest });
        }
        let Some(removed) = change.removed().and_then(|old| self.retention.revisions.remove(&old.uid)) else {
            return;
        };
        let (namespace, needs) = (removed.object.namespace(), self.needs());
        for (subscription, key) in removed.keys {
            let Some(index) = self.retention.indexes.get_mut(&subscription) else { continue };
            let number = index.next_number();
            let Some(entry) = index.get_mut(key) else { continue };
            if let Some(at) = entry.copies.iter().position(|(own, _)| **own == *namespace) {
                entry.copies.swap_remove(at);
            }
            // Someone else has deleted it. As an occurrence that no CR has seen, it is copied again.
            if needs.get(namespace).is_some_and(|needs| needs.include(entry.occurrence.arrived, [key])) {
                entry.number = number;
                let (topics, event) = (entry.topics.clone(), entry.occurrence.event.clone());
                self.wake(self.subscribers(subscription, &topics), &ReconcileReason::Expired(event));
            }
            self.release(subscription, key);
        }
    }

    /// Forgets the occurrences that no CR needs any more. Returns the ControllerRevisions that none needs, each
    /// with the time at which its newest Event arrived.
    pub fn collect_occurrences(&mut self) -> Vec<(Arc<Object>, Timestamp)> {
        for (subscription, key) in std::mem::take(&mut self.retention.only_in_memory) {
            self.forget_or_keep(subscription, key);
        }
        if self.retention.revisions.is_empty() || !self.knows_every_backlog() {
            return Vec::new();
        }
        let needs = self.needs();
        let is_unneeded = |Revision { object, keys, newest }: &&Revision| {
            // An occurrence that was recorded again may have arrived later than its copy says.
            let entries = keys.iter().filter_map(|(subscription, key)| self.entry(*subscription, *key));
            let newest = entries.map(|entry| entry.occurrence.arrived).fold(*newest, Ord::max);
            needs
                .get(object.namespace())
                .is_none_or(|needs| !needs.include(newest, keys.iter().map(|(_, key)| *key)))
        };
        let unneeded = self.retention.revisions.values().filter(is_unneeded);
        unneeded.map(|revision| (revision.object.clone(), revision.newest)).collect()
    }

    /// If an occurrence has no Event any more, wakes the CRs that have yet to handle or copy it.
    fn release(&mut self, subscription: usize, key: EventKey) {
        let Some(entry) = self.entry(subscription, key).filter(|entry| entry.events == 0) else { return };
        let mut unaware = self.subscribers(subscription, &entry.topics);
        unaware.retain(|cr| self.needs_from_memory(cr, subscription, entry));
        self.wake(unaware, &ReconcileReason::Expired(entry.occurrence.event.clone()));
        self.forget_or_keep(subscription, key);
    }

    fn forget_or_keep(&mut self, subscription: usize, key: EventKey) {
        let Some(entry) = self.entry(subscription, key).filter(|it| it.events == 0 && it.copies.is_empty())
        else {
            return;
        };
        let is_needed = |cr: &Uid| self.needs_from_memory(cr, subscription, entry);
        // A standby relies on the leader's copies.
        if self.is_started
            && (!self.knows_every_backlog()
                || self.subscribers(subscription, &entry.topics).iter().any(is_needed))
        {
            self.retention.only_in_memory.insert((subscription, key));
        } else if let Some(index) = self.retention.indexes.get_mut(&subscription) {
            index.remove(key);
        }
    }

    fn needs_from_memory(&self, cr: &Uid, subscription: usize, entry: &Entry) -> bool {
        let Some(backlog) = self.retention.backlogs.get(cr) else { return self.is_present(cr) };
        backlog.progress.iter().filter(|progress| progress.subscription == subscription).any(|progress| {
            let may_be_listed = || {
                progress.oldest.is_some_and(|oldest| oldest <= entry.occurrence.arrived)
                    || backlog.set_aside.iter().any(|one| one.occurrence.key == entry.occurrence.key)
            };
            progress.seen < entry.number || (!progress.is_copied && may_be_listed())
        })
    }

    /// What the CRs of each namespace need of its copies.
    fn needs(&self) -> HashMap<String, Needs> {
        let mut all = HashMap::<_, Needs>::new();
        for (uid, backlog) in &self.retention.backlogs {
            let oldest = backlog.progress.iter().filter_map(|progress| progress.oldest).min();
            if let Some(cr) = self.cr(uid).filter(|_| oldest.is_some() || !backlog.set_aside.is_empty()) {
                let needs = all.entry(namespace_for(cr).to_owned()).or_default();
                needs.oldest = needs.oldest.into_iter().chain(oldest).min();
                needs.set_aside.extend(backlog.set_aside.iter().map(|one| one.occurrence.key));
            }
        }
        all
    }

    pub(super) fn subscribers(&self, subscription: usize, topics: &[Topic]) -> BTreeSet<Uid> {
        let crs =
            topics.iter().flat_map(|topic| self.dependencies.events.get(&(subscription, topic.clone())));
        crs.cloned().collect()
    }

    fn entry(&self, subscription: usize, key: EventKey) -> Option<&Entry> {
        self.retention.indexes.get(&subscription)?.get(key)
    }

    fn entry_mut(&mut self, subscription: usize, key: EventKey) -> Option<&mut Entry> {
        self.retention.indexes.get_mut(&subscription)?.get_mut(key)
    }
}

impl<D> Scheduler<D> {
    /// Each CR that has had a reconcile, with what that has left of its subscriptions' Events. It is empty for an
    /// operator that reads neither `pending` nor `recent`.
    pub fn backlogs(&self) -> impl Iterator<Item = (&Arc<Object>, &Backlog)> {
        self.retention.backlogs.iter().filter_map(|(uid, backlog)| Some((self.cr(uid)?, backlog)))
    }

    /// The same for one CR.
    pub fn backlog_of(&self, cr: &str) -> Option<&Backlog> {
        self.retention.backlogs.get(cr)
    }

    /// Whether every CR has said what it needs.
    pub fn knows_every_backlog(&self) -> bool {
        self.is_started && self.retention.backlogs.len() >= self.by_key.len()
    }
}

#[derive(Default)]
struct Needs {
    oldest: Option<Timestamp>,
    set_aside: HashSet<EventKey>,
}

impl Needs {
    fn include(&self, arrived: Timestamp, keys: impl IntoIterator<Item = EventKey>) -> bool {
        self.oldest.is_some_and(|oldest| oldest <= arrived)
            || keys.into_iter().any(|key| self.set_aside.contains(&key))
    }
}
