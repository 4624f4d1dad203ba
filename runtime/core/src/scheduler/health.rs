//! An operator's health, which follows from the CRs that it has now.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::change::ObjectChange;
use crate::reconcile::Ending;
use crate::{Backoff, Object, Uid};

/// The state of each CR of one operator.
#[derive(Debug, Default)]
pub struct OperatorHealth {
    crs: HashMap<Uid, State>,
    /// Kept as the CRs change, since every reconcile may read them.
    totals: Totals,
    /// The errors of the failing CRs, by the number of their failure.
    errors: BTreeMap<u64, Arc<str>>,
    failures_seen: u64,
}

#[derive(Debug)]
enum State {
    /// It has had no reconcile.
    Pending,
    /// Its last reconcile did its work, though it may wait for a child.
    Working,
    Gated,
    /// There is nothing to do for it.
    Done,
    Failing(Box<Failure>),
}

#[derive(Debug)]
struct Failure {
    number: u64,
    generation: i64,
    in_a_row: usize,
    /// Whether it counts whatever the threshold, which a failure that is not retried would never reach.
    is_lasting: bool,
}

#[derive(Debug, Default)]
struct Totals {
    pending: usize,
    working: usize,
    gated: usize,
    in_a_row: usize,
    lasting: usize,
}

impl Totals {
    fn count(&mut self, state: &State, change: fn(&mut usize, usize)) {
        match state {
            State::Pending => change(&mut self.pending, 1),
            State::Working => change(&mut self.working, 1),
            State::Gated => change(&mut self.gated, 1),
            State::Done => {}
            State::Failing(failure) => {
                change(&mut self.in_a_row, failure.in_a_row);
                change(&mut self.lasting, failure.is_lasting.into());
            }
        }
    }
}

impl OperatorHealth {
    /// The CR is watched from now on, if it was not.
    pub fn add(&mut self, uid: &Uid) {
        if !self.crs.contains_key(uid) {
            self.set(uid, State::Pending);
        }
    }

    /// The CR is deleted, or no longer watched.
    pub fn remove(&mut self, uid: &Uid) {
        let Some(state) = self.crs.remove(uid) else { return };
        self.totals.count(&state, |total, part| *total -= part);
        if let State::Failing(failure) = state {
            self.errors.remove(&failure.number);
        }
    }

    /// One of the operator's CRs has changed.
    pub fn cr_changed(&mut self, change: &ObjectChange) {
        change.removed().into_iter().for_each(|cr| self.remove(&cr.uid));
        change.new.iter().for_each(|cr| self.add(&cr.uid));
    }

    /// Counts a failure that an earlier run left in the CR's status, so that a restart does not make it healthy.
    pub fn resume(&mut self, cr: &Object) {
        if cr.status_written.is_none() {
            return;
        }
        let status = cr.value()["status"].take();
        let error = status["lastError"].as_str().filter(|_| status["observedGeneration"] == cr.generation);
        if let Some(error) = error.filter(|_| self.crs.contains_key(&cr.uid)) {
            self.fail(cr, error, 1, true);
        }
    }

    /// Notes how a reconcile ended. That of a CR which has gone meanwhile does not count.
    pub fn record(&mut self, cr: &Object, ending: &Ending, backoff: &Backoff) {
        let earlier = match self.crs.get(&cr.uid) {
            None => return,
            Some(State::Failing(failure)) => Some(failure),
            Some(_) => None,
        };
        match ending {
            Ending::Stale => {}
            // A gate leaves the error in the CR's status too. Only an edit, such as a pause, outdates it.
            Ending::Gated if earlier.is_some_and(|failure| failure.generation == cr.generation) => {}
            Ending::Gated => self.set(&cr.uid, State::Gated),
            Ending::Done => self.set(&cr.uid, State::Done),
            Ending::Success { .. } | Ending::Waiting(_) => self.set(&cr.uid, State::Working),
            Ending::Failure { error, retry } => {
                let in_a_row = earlier.map_or(0, |failure| failure.in_a_row) + 1;
                let is_retried = *retry && backoff.allows(in_a_row.try_into().unwrap_or(u32::MAX));
                self.fail(
                    cr,
                    error,
                    in_a_row,
                    !is_retried || earlier.is_some_and(|failure| failure.is_lasting),
                );
            }
        }
    }

    fn fail(&mut self, cr: &Object, error: &str, in_a_row: usize, is_lasting: bool) {
        self.failures_seen += 1;
        let failure = Failure { number: self.failures_seen, generation: cr.generation, in_a_row, is_lasting };
        self.errors.insert(failure.number, error.into());
        self.set(&cr.uid, State::Failing(failure.into()));
    }

    fn set(&mut self, uid: &Uid, state: State) {
        self.remove(uid);
        self.totals.count(&state, |total, part| *total += part);
        self.crs.insert(uid.clone(), state);
    }

    /// How many CRs fail.
    pub fn failing(&self) -> usize {
        self.errors.len()
    }

    /// Summed over the failing CRs.
    pub fn failures_in_a_row(&self) -> usize {
        self.totals.in_a_row
    }

    /// The latest error of a CR that still fails.
    pub fn last_error(&self) -> Option<&str> {
        self.errors.last_key_value().map(|(_, error)| &**error)
    }

    /// The error of a CR, if it fails.
    pub fn error_of(&self, uid: &Uid) -> Option<Arc<str>> {
        let State::Failing(failure) = self.crs.get(uid)? else { return None };
        self.errors.get(&failure.number).cloned()
    }

    /// `threshold` is `queue.failureThreshold`.
    pub fn is_degraded(&self, threshold: u32) -> bool {
        self.totals.lasting > 0 || self.totals.in_a_row >= (threshold as usize).max(1)
    }

    /// Whether a gate stops every CR that has had a reconcile.
    pub fn is_gated(&self) -> bool {
        self.totals.gated > 0 && self.totals.working + self.failing() == 0
    }

    /// Whether the operators that depend on this one may start. One CR that works is enough, or any tenant
    /// could keep them from starting with a CR that fails.
    pub fn is_dependable(&self) -> bool {
        self.totals.working > 0 || self.totals.pending + self.failing() == 0
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::Reads;
    use crate::schema::{self, TypeRef};

    const BACKOFF: Backoff = Backoff::doubling(Duration::from_secs(1), Duration::from_secs(9));
    const SUCCESS: Ending = Ending::Success { unready: None };

    fn added(health: &mut OperatorHealth, uid: &str) -> Object {
        let kind = schema::built_in(&TypeRef::new("v1", "ConfigMap")).unwrap();
        let text = format!(r#"{{"metadata":{{"name":"a","uid":"{uid}"}}}}"#);
        let cr = Object::decode(&kind, &text, &Reads::default()).unwrap();
        health.add(&cr.uid);
        cr
    }

    fn failure(error: &str) -> Ending {
        Ending::Failure { error: error.into(), retry: true }
    }

    #[test]
    fn a_crs_failures_count_until_it_succeeds_or_goes() {
        let mut health = OperatorHealth::default();
        let [a, b, c] = ["a", "b", "c"].map(|uid| added(&mut health, uid));
        assert!(!health.is_dependable());
        for (cr, ending) in [(&a, failure("a")), (&a, failure("a")), (&b, failure("b")), (&c, SUCCESS)] {
            health.record(cr, &ending, &BACKOFF);
        }
        assert!(health.is_degraded(3) && !health.is_degraded(4) && health.is_dependable());
        assert_eq!(health.last_error(), Some("b"));

        health.remove(&b.uid);
        health.record(&b, &failure("late"), &BACKOFF);
        assert_eq!((health.failing(), health.failures_in_a_row(), health.last_error()), (1, 2, Some("a")));
        health.record(&a, &SUCCESS, &BACKOFF);
        assert!(!health.is_degraded(1) && health.last_error().is_none());
    }
}
