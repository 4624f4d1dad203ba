//! Moves a CR's position in a subscription, and keeps it short.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use super::Occurrence;
use crate::json;
use crate::object::event_record::{EventKey, Gap, Position, SetAside};

/// How far `since` stays behind the newest Event, beyond the lag of the watches. An API server may store an Event
/// after one that was created later, and only a running process can see that happen.
const SLACK: Duration = Duration::from_secs(10);
/// With more handled Events than this within the slack, it is given up.
const MAX_WITHIN_SLACK: usize = 1000;
/// How many handled Events stay listed in any case, to recognise an occurrence that is recorded again.
const REMEMBERED: usize = 100;
const MAX_SET_ASIDE: usize = 1000;
/// Only the newest keep their error, since the record's size is limited.
const ERRORS_KEPT: usize = 50;
const ERROR_LIMIT: usize = 300;

impl Position {
    /// Those of `known` that are not dealt with, in the same order.
    pub(crate) fn pending(&self, known: &[Arc<Occurrence>]) -> Vec<Arc<Occurrence>> {
        let set_aside = self.set_aside.iter().map(|one| &one.key);
        let dealt_with: HashSet<_> = self.handled.iter().chain(set_aside).collect();
        let waiting: HashSet<_> = self.waiting.iter().collect();
        let is_pending = |one: &&Arc<Occurrence>| {
            waiting.contains(&one.key) || (one.arrived >= self.since && !dealt_with.contains(&one.key))
        };
        known.iter().filter(is_pending).cloned().collect()
    }

    /// Changes it so that exactly `pending` are pending among `known`, for every process, with as few keys listed as
    /// can be. `last_stored` is the last key that `handled` had when it was stored.
    /// `lag` is that of [`super::Occurrences`].
    pub(crate) fn advance(
        &mut self,
        known: &[Arc<Occurrence>],
        pending: &[Arc<Occurrence>],
        last_stored: Option<EventKey>,
        lag: Option<Duration>,
    ) {
        let pending_keys: HashSet<_> = pending.iter().map(|one| one.key).collect();
        let mut finished = self.pending(known);
        finished.retain(|one| !pending_keys.contains(&one.key));
        self.handled.extend(finished.iter().map(|one| one.key));
        // Events that merely expire must not change it, since that would cause a write.
        if self.handled.last() != last_stored.as_ref() {
            let times = known.iter().map(|one| match pending_keys.contains(&one.key) {
                true => (one.earliest, true),
                false => (one.arrived, false),
            });
            self.since = lag.map_or(self.since, |lag| cheapest_since(self.since, times.collect(), lag));
            let needed: HashSet<_> =
                known.iter().filter(|one| one.arrived >= self.since).map(|one| one.key).collect();
            let (mut listed, mut newest_first) = (HashSet::new(), Vec::new());
            for key in self.handled.iter().rev().filter(|key| !pending_keys.contains(key)) {
                if (listed.len() < REMEMBERED || needed.contains(key)) && listed.insert(*key) {
                    newest_first.push(*key);
                }
            }
            self.handled = newest_first.into_iter().rev().collect();
        }
        // The oldest is always listed, so that its loss is noticed.
        let is_listed = |(at, one): &(usize, &Arc<Occurrence>)| *at == 0 || one.earliest < self.since;
        self.waiting = pending.iter().enumerate().filter(is_listed).map(|(_, one)| one.key).collect();
    }

    /// Adds an occurrence to those that are set aside.
    pub(crate) fn put_aside(&mut self, key: EventKey, error: &str, job: Option<String>) {
        self.set_aside.push(SetAside { key, error: json::shorten(error, ERROR_LIMIT), job });
        self.handled.push(key);
        self.waiting.retain(|waiting| *waiting != key);
        if let Some(older) = self.set_aside.iter_mut().rev().nth(ERRORS_KEPT) {
            older.error.clear();
        }
    }

    /// Drops the oldest of those that are set aside, if there are too many.
    pub(crate) fn limit_set_aside(&mut self, now: Timestamp) {
        if self.set_aside.drain(..self.set_aside.len().saturating_sub(MAX_SET_ASIDE)).len() > 0 {
            self.report_gap(
                &format!("more than {MAX_SET_ASIDE} were set aside, and the oldest were dropped"),
                now,
            );
        }
    }

    /// Makes the chosen ones pending again.
    pub(crate) fn replay(&mut self, is_chosen: impl Fn(EventKey) -> bool, now: Timestamp) {
        for SetAside { key, job, .. } in self.set_aside.extract_if(.., |one| is_chosen(one.key)) {
            self.handled.retain(|handled| *handled != key);
            self.waiting.push(key);
            self.replayed_jobs.extend(job);
            self.replayed_at = Some(now);
        }
    }

    /// Drops occurrences that are pending or set aside.
    pub(crate) fn dismiss(&mut self, keys: &[EventKey]) {
        self.set_aside.retain(|one| !keys.contains(&one.key));
        self.waiting.retain(|key| !keys.contains(key));
        self.handled.retain(|key| !keys.contains(key));
        self.handled.extend(keys);
    }

    /// Takes out the listed occurrences that are not among `known`, and reports that.
    pub(crate) fn drop_lost(&mut self, known: &[Arc<Occurrence>], now: Timestamp) {
        let listed = self.waiting.len() + self.set_aside.len();
        if listed == 0 {
            return;
        }
        let known: HashSet<_> = known.iter().map(|one| one.key).collect();
        self.waiting.retain(|key| known.contains(key));
        self.set_aside.retain(|one| known.contains(&one.key));
        if self.waiting.len() + self.set_aside.len() < listed {
            self.report_gap("some that were not delivered have no copy any more, or no longer match", now);
        }
    }

    pub(crate) fn report_gap(&mut self, cause: &str, now: Timestamp) {
        self.gap = Some(Gap { noticed: now, cause: cause.to_owned() });
    }
}

/// The `since` that needs the fewest exceptions. `times` has each occurrence's arrival, and whether it is pending.
fn cheapest_since(current: Timestamp, mut times: Vec<(Timestamp, bool)>, lag: Duration) -> Timestamp {
    times.retain(|(time, _)| *time >= current);
    times.sort_unstable();
    let Some(&(newest, _)) = times.last() else { return current };
    let behind = newest.saturating_sub(SLACK.saturating_add(lag)).unwrap_or(current);
    let handled_from =
        |since| times.iter().filter(|(time, is_pending)| *time >= since && !is_pending).count();
    let limit = if handled_from(behind) > MAX_WITHIN_SLACK { newest } else { behind };
    let (mut best, mut exceptions) = ((0, current), 0_i64);
    for second in times.chunk_by(|one, next| one.0 == next.0).take_while(|second| second[0].0 < limit) {
        exceptions += second.iter().map(|(_, is_pending)| if *is_pending { 1 } else { -1 }).sum::<i64>();
        let after = second[0].0.saturating_add(SignedDuration::from_secs(1)).unwrap_or(limit);
        best = best.min((exceptions, after.min(limit)));
    }
    best.1
}

#[cfg(test)]
mod tests;
