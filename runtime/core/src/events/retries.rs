//! Decides which pending Events a reconcile lists, and when one that has failed is tried again.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::Occurrence;
use crate::Backoff;
use crate::object::EventKey;

/// After this many failures in a row, the endpoint counts as down.
const DOWN_AFTER: u32 = 3;
/// While it is, each Event's first try follows the last by this much. The failures may all be their Events' fault,
/// so a new subject must not wait for their backoff.
const FIRST_TRY_GAP: SignedDuration = SignedDuration::from_secs(1);

/// The failures of one CR's subscription. A restart forgets them, and so tries each Event again.
#[derive(Debug, Default)]
pub(crate) struct Retries {
    failed: HashMap<EventKey, Failure>,
    failures_in_a_row: u32,
    /// How many of those were retries. New Events do not raise the backoff.
    retries_in_a_row: u32,
    next_first_try: Timestamp,
    next_retry: Timestamp,
    /// The Event that is next to be retried while the endpoint is down.
    probe: Option<EventKey>,
}

#[derive(Debug)]
struct Failure {
    count: u32,
    last: Timestamp,
    next: Timestamp,
    error: String,
}

/// A pending Event that a reconcile lists.
pub(crate) struct Selected {
    pub occurrence: Arc<Occurrence>,
    /// Whether it is the oldest of its subject.
    pub is_first: bool,
}

impl Retries {
    /// At most `limit` of `pending`, in their order. The subjects that can make progress come first, so that no
    /// number of blocked Events keeps another out. With `one_by_one`, only a subject's oldest can.
    pub fn select(
        &mut self,
        pending: &[Arc<Occurrence>],
        limit: usize,
        one_by_one: bool,
        now: Timestamp,
    ) -> Vec<Selected> {
        if !self.failed.is_empty() {
            let keys: HashSet<_> = pending.iter().map(|one| one.key).collect();
            self.failed.retain(|key, _| keys.contains(key));
        }
        let mut subjects = HashMap::new();
        let mut ranked = Vec::with_capacity(pending.len());
        for (at, one) in pending.iter().enumerate() {
            let (first, failure) =
                *subjects.entry(one.subject).or_insert_with(|| (at, self.failed.get(&one.key)));
            let waits_for_first = first != at && (one_by_one || failure.is_some());
            let is_backing_off = failure.is_some_and(|failure| failure.next > now);
            ranked.push((
                waits_for_first,
                is_backing_off,
                failure.map(|failure| failure.last),
                at,
                first == at,
            ));
        }
        ranked.sort_unstable();
        ranked.truncate(limit);
        let probe = ranked
            .iter()
            .find(|(waits, is_backing_off, last, ..)| !waits && !is_backing_off && last.is_some());
        self.probe = probe.map(|(.., at, _)| pending[*at].key);
        ranked.sort_unstable_by_key(|(.., at, _)| *at);
        ranked
            .into_iter()
            .map(|(.., at, is_first)| Selected { occurrence: pending[at].clone(), is_first })
            .collect()
    }

    /// What to give a reconciler, which handles all that it gets or none: one Event that has failed and is due,
    /// or else those that have not failed and wait for none that has.
    pub fn select_for_reconciler(
        &mut self,
        pending: &[Arc<Occurrence>],
        limit: usize,
        now: Timestamp,
    ) -> Vec<Selected> {
        let mut selected = self.select(pending, pending.len(), false, now);
        if let Some(probe) = self.probe.filter(|key| self.may_try(*key, now)) {
            selected.retain(|one| one.occurrence.key == probe);
            return selected;
        }
        let mut blocked = HashSet::new();
        selected.retain(|Selected { occurrence, .. }| {
            blocked.extend(self.failed.get(&occurrence.key).map(|_| occurrence.subject));
            !blocked.contains(&occurrence.subject) && self.may_try(occurrence.key, now)
        });
        selected.truncate(limit);
        selected
    }

    pub fn may_try(&self, key: EventKey, now: Timestamp) -> bool {
        let has_its_turn = !self.is_down() || self.probe == Some(key) || !self.failed.contains_key(&key);
        has_its_turn && self.due(key) <= now
    }

    /// When the first of these Events is due that is the oldest of its subject, and was not yet due at `after`.
    pub fn next_due(&self, pending: &[Arc<Occurrence>], after: Timestamp) -> Option<Timestamp> {
        if self.failed.is_empty() && !self.is_down() {
            return None;
        }
        let mut subjects = HashSet::new();
        let firsts = pending.iter().filter(|one| subjects.insert(one.subject));
        firsts.map(|one| self.due(one.key)).filter(|due| *due > after).min()
    }

    fn due(&self, key: EventKey) -> Timestamp {
        match (self.failed.get(&key), self.is_down()) {
            (Some(failure), true) => failure.next.max(self.next_retry),
            (Some(failure), false) => failure.next,
            (None, true) => self.next_first_try,
            (None, false) => Timestamp::MIN,
        }
    }

    fn is_down(&self) -> bool {
        self.failures_in_a_row >= DOWN_AFTER
    }

    /// The error of an Event whose last try has failed.
    pub fn error(&self, key: EventKey) -> Option<&str> {
        self.failed.get(&key).map(|failure| &*failure.error)
    }

    /// The endpoint has answered for these Events.
    pub fn answered(&mut self, keys: &[EventKey]) {
        keys.iter().for_each(|key| drop(self.failed.remove(key)));
        if self.is_down() {
            self.end_backoff();
        }
        (self.failures_in_a_row, self.retries_in_a_row) = (0, 0);
    }

    /// Makes every retry due, because what made them fail may have changed.
    pub fn end_backoff(&mut self) {
        self.failed.values_mut().for_each(|failure| failure.next = Timestamp::MIN);
        self.next_retry = Timestamp::MIN;
    }

    /// One try has failed for these Events.
    pub fn failed(&mut self, keys: &[EventKey], error: &str, backoff: &Backoff, now: Timestamp) {
        let is_retry = keys.iter().all(|key| self.failed.contains_key(key));
        keys.iter().for_each(|key| self.failed_alone(*key, error, backoff, now));
        if is_retry && self.is_down() {
            self.retries_in_a_row = self.retries_in_a_row.saturating_add(1);
        }
        if is_retry || !self.is_down() {
            self.next_retry = later(now, backoff, self.retries_in_a_row.saturating_add(1));
        }
        if !is_retry {
            self.next_first_try = now.saturating_add(FIRST_TRY_GAP).unwrap_or(now);
        }
        self.failures_in_a_row = self.failures_in_a_row.saturating_add(1);
    }

    /// An Event has failed for a reason that says nothing about the endpoint.
    pub fn failed_alone(&mut self, key: EventKey, error: &str, backoff: &Backoff, now: Timestamp) {
        let count = self.failed.get(&key).map_or(1, |failure| failure.count.saturating_add(1));
        self.failed
            .insert(key, Failure { count, last: now, next: later(now, backoff, count), error: error.into() });
    }

    /// Forgets the failure of an Event that has got further this time.
    pub fn forget(&mut self, key: EventKey) {
        self.failed.remove(&key);
    }
}

fn later(now: Timestamp, backoff: &Backoff, failures: u32) -> Timestamp {
    now.checked_add(backoff.wait(failures)).unwrap_or(Timestamp::MAX)
}

/// Whether an HTTP status refuses the request itself, so that no retry can help. A 401, 403 or 404 more likely
/// means a wrong token or URL, which someone will fix.
pub(crate) fn is_refusal(status: u64) -> bool {
    matches!(status, 400 | 410 | 413 | 414 | 415 | 422 | 431)
}

#[cfg(test)]
mod tests;
