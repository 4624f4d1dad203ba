//! When a CR's next reconcile is due, given how its last ones went.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use super::clock::Clock;
use super::reason::Reasons;
use crate::Backoff;
use crate::rate_limit::RateLimit;
use crate::reconcile::{Ending, Report, Verb};

/// The newer version normally arrives by the watch, well before this.
const STALE_RETRY: Backoff = Backoff::doubling(Duration::from_millis(200), Duration::from_secs(10));
const WRITE_BURST: u32 = 50;
const WRITE_INTERVAL: SignedDuration = SignedDuration::from_secs(2);
/// For how long after it was last slowed a CR says so. The limit allows several writes in that time, so those that set
/// and remove the condition cannot keep it slowed.
const UNSETTLED_FOR: SignedDuration = SignedDuration::from_secs(10);

/// After this many writes in a row that each caused the next, a CR shares one limit with all others like it.
const REPEATS_UNTIL_SHARED_LIMIT: u8 = 5;
const SHARED_BURST: u32 = 10;
const SHARED_INTERVAL: SignedDuration = SignedDuration::from_millis(10);

/// While changes to other objects keep coming, each reconcile waits longer for further ones.
const BURST_PAUSE: Backoff = Backoff::doubling(Duration::from_millis(25), Duration::from_secs(1));
/// Such changes also wait this many times as long as the last reconcile has computed, up to the longest pause.
const PAUSE_FACTOR: u32 = 10;
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// How many reconciles may fail ahead of their retry before new Events have to wait, and how long they then do.
const EARLY_FAILURES: u32 = 3;
const EVENT_WAIT: SignedDuration = SignedDuration::from_secs(1);

/// What decides how soon one CR is reconciled again.
#[derive(Debug, Default)]
pub struct RequeuePolicy {
    failures: u32,
    retry_at: Option<Timestamp>,
    /// How many reconciles have failed ahead of their retry, since the last that did not fail.
    early_failures: u32,
    stale: u32,
    generation: i64,
    /// Limits reconciles that keep writing with no change from outside, as when a status field depends on itself
    /// or another controller undoes our writes.
    writing: RateLimit,
    /// How many reconciles in a row have written, each woken at once by the one before.
    repeats: u8,
    /// How many reconciles the current burst of changes has had.
    burst: u8,
    /// A hash of the last other object that has woken the CR.
    last_object: u32,
    /// When the last reconcile asked for the next. What that one writes is expected.
    timer: Option<Timestamp>,
    unsettled_until: Option<Timestamp>,
}

/// When to run again.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Timers {
    /// For a retry, a timer, or what the reconcile itself has changed.
    pub requeue: Option<Timestamp>,
    pub resync: Option<Timestamp>,
    /// Not before this, unless the spec changes, an Event arrives or the program asks.
    pub slowed_until: Option<Timestamp>,
    /// Events alone cause no reconcile before this, so that a stream of them does not hammer what is failing.
    pub events_wait_until: Option<Timestamp>,
    /// Changes to other objects alone cause no reconcile before this, so that a burst of them shares a few.
    pub changes_wait_until: Option<Timestamp>,
}

impl RequeuePolicy {
    /// Whether this generation of the CR has lately been slowed.
    pub fn is_unsettled(&self, generation: i64, now: Timestamp) -> bool {
        generation == self.generation && self.unsettled_until.is_some_and(|until| now < until)
    }

    pub fn reset_write_limit(&mut self) {
        (self.writing, self.early_failures) = (RateLimit::default(), 0);
    }

    /// `busy` is how long the reconcile has computed. It is zero in a simulation, whose clock would not reach the
    /// end of a pause.
    pub fn after(
        &mut self,
        report: &Report,
        reasons: &Reasons,
        busy: Duration,
        retry: &Backoff,
        clock: &dyn Clock,
    ) -> Timers {
        let now = clock.now();
        let after = |wait: Duration| now.checked_add(clock.jitter(wait)).ok();
        let is_timed = std::mem::replace(&mut self.timer, report.wake_at).is_some_and(|timer| timer <= now);
        let is_new_object = self.note_object(reasons);
        if is_new_object || !reasons.is_prompt || reasons.is_from_outside || busy.is_zero() {
            self.repeats = 0;
        }
        if std::mem::replace(&mut self.generation, report.cr.generation) != report.cr.generation {
            (self.failures, self.writing, self.unsettled_until) = (0, RateLimit::default(), None);
            self.retry_at = None;
        } else if report.has_handled_events {
            (self.writing, self.repeats) = (RateLimit::default(), 0);
        } else if report.wrote && !is_timed && may_be_loop(report, reasons, is_new_object) {
            self.writing.reserve(WRITE_BURST, WRITE_INTERVAL, now);
            self.repeats = self.repeats.saturating_add(1);
        }
        self.stale = if report.ending == Ending::Stale { self.stale.saturating_add(1) } else { 0 };
        let retry_at = match report.ending {
            Ending::Stale => after(STALE_RETRY.wait(self.stale)),
            // Whatever has caused a reconcile ahead of the retry, the failure has not lasted any longer for it.
            Ending::Failure { retry: true, .. } if self.retry_at.is_some_and(|time| time > now) => {
                self.early_failures = self.early_failures.saturating_add(1);
                self.retry_at
            }
            Ending::Failure { retry: true, .. } => {
                self.failures = self.failures.saturating_add(1);
                self.retry_at = after(retry.wait(self.failures)).filter(|_| retry.allows(self.failures));
                self.retry_at
            }
            Ending::Gated => None,
            _ => {
                (self.failures, self.early_failures, self.retry_at) = (0, 0, None);
                None
            }
        };
        let slowed_until =
            Some(self.writing.next(WRITE_BURST, WRITE_INTERVAL, now)).filter(|time| *time > now);
        if slowed_until.is_some() {
            self.unsettled_until = now.checked_add(UNSETTLED_FOR).ok();
        }
        // A reconcile must follow, to take the condition off a CR that has settled.
        let settled_at = self.unsettled_until;
        self.unsettled_until.take_if(|until| *until <= now);
        let again = report.again.then_some(now);
        Timers {
            requeue: [retry_at, report.wake_at, again, settled_at].into_iter().flatten().min(),
            resync: report.resync.and_then(after),
            slowed_until,
            events_wait_until: now.checked_add(EVENT_WAIT).ok().filter(|_| {
                self.early_failures >= EARLY_FAILURES
                    && report.backlog.as_ref().is_some_and(|it| it.pending > 0)
            }),
            changes_wait_until: self.pause(report, reasons, busy).and_then(|it| now.checked_add(it).ok()),
        }
    }

    /// Makes a CR that keeps waking itself take turns with the others that do. Each alone may be within its own limit.
    pub fn share_limit(&mut self, shared: &mut RateLimit, timers: &mut Timers, now: Timestamp) {
        if self.repeats < REPEATS_UNTIL_SHARED_LIMIT {
            return;
        }
        let turn = shared.reserve(SHARED_BURST, SHARED_INTERVAL, now);
        timers.slowed_until = timers.slowed_until.max(Some(turn));
        if u32::from(self.repeats) > WRITE_BURST {
            self.unsettled_until = timers.slowed_until.and_then(|it| it.checked_add(UNSETTLED_FOR).ok());
            timers.requeue = timers.requeue.into_iter().chain(self.unsettled_until).min();
        }
    }

    /// Returns whether another object has woken the CR than the last time.
    fn note_object(&mut self, reasons: &Reasons) -> bool {
        reasons.last_object().is_some_and(|object| {
            let hash =
                BuildHasherDefault::<DefaultHasher>::default().hash_one((&object.type_ref, &object.key));
            std::mem::replace(&mut self.last_object, hash as u32) != self.last_object
        })
    }

    /// How long changes to other objects wait after a reconcile.
    fn pause(&mut self, report: &Report, reasons: &Reasons, busy: Duration) -> Option<Duration> {
        // A child that is made once another is ready is the next step of a sequence, which must not slow down.
        let has_progressed = report.changes.iter().any(|it| matches!(it.verb, Verb::Created | Verb::Deleted));
        self.burst = match reasons.is_prompt && !reasons.is_from_outside && !has_progressed {
            true => self.burst.saturating_add(reasons.are_objects().into()),
            false => 0,
        };
        let for_burst = if self.burst == 0 { Duration::ZERO } else { BURST_PAUSE.wait(self.burst.into()) };
        (!busy.is_zero()).then(|| busy.saturating_mul(PAUSE_FACTOR).clamp(for_burst, LONGEST_PAUSE))
    }
}

/// Whether the writes of a reconcile may be what has woken it. They are not if its status only follows its
/// children, or if it follows one object after another. Events are limited where they are written.
fn may_be_loop(report: &Report, reasons: &Reasons, is_new_object: bool) -> bool {
    let only_updates = report.changes.iter().all(|it| matches!(it.verb, Verb::Updated | Verb::Patched));
    let follows_children = reasons.are_children() && report.changes.is_empty();
    let follows_objects = reasons.are_objects() && is_new_object && only_updates;
    !(reasons.is_from_outside || follows_children || follows_objects)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scheduler::clock::ManualClock;
    use crate::schema::TypeRef;
    use crate::{Object, Reads, schema};

    fn writing_reconcile() -> Report {
        let kind = schema::built_in(&TypeRef::new("v1", "ConfigMap")).unwrap();
        let cr = Object::decode(&kind, r#"{"metadata":{"name":"a","uid":"u"}}"#, &Reads::default()).unwrap();
        Report { wrote: true, ..Report::new(cr.into()) }
    }

    fn timers(policy: &mut RequeuePolicy, report: &Report, now: Timestamp) -> Timers {
        policy.after(report, &Reasons::default(), Duration::ZERO, &STALE_RETRY, &ManualClock::new(now))
    }

    /// Whether a CR that writes every second, and asks for each reconcile this much ahead, is ever slowed.
    fn is_slowed(timer: Option<SignedDuration>) -> bool {
        let (mut policy, mut report) = (RequeuePolicy::default(), writing_reconcile());
        (0..300).any(|second| {
            let now = Timestamp::from_second(second).unwrap();
            report.wake_at = timer.map(|timer| now + timer);
            timers(&mut policy, &report, now).slowed_until.is_some()
        })
    }

    #[test]
    fn saying_that_a_cr_is_slowed_does_not_keep_it_so() {
        let (mut policy, mut report, mut now) =
            (RequeuePolicy::default(), writing_reconcile(), Timestamp::UNIX_EPOCH);
        let mut next = Timers::default();
        while next.slowed_until.is_none() {
            next = timers(&mut policy, &report, now);
        }
        // From here on, only the condition is written.
        let mut shown = vec![false];
        while let Some(due) = next.slowed_until.or(next.requeue).filter(|_| shown.len() < 20) {
            now = due;
            let shows = policy.is_unsettled(report.cr.generation, now);
            report.wrote = shown.last() != Some(&shows);
            shown.push(shows);
            next = timers(&mut policy, &report, now);
        }
        assert_eq!((next.requeue, next.slowed_until), (None, None));
        shown.dedup();
        assert_eq!(shown, [false, true, false]);
    }

    #[test]
    fn a_failure_ahead_of_the_retry_neither_raises_nor_postpones_it() {
        let (mut policy, mut report, start) =
            (RequeuePolicy::default(), writing_reconcile(), Timestamp::UNIX_EPOCH);
        report.ending = Ending::Failure { error: String::new(), retry: true };
        report.backlog = Some(crate::events::Backlog { pending: 1, ..Default::default() });
        let mut reasons = Reasons::default();
        reasons.add(crate::scheduler::ReconcileReason::Requested);
        let mut fail =
            |now| policy.after(&report, &reasons, Duration::ZERO, &STALE_RETRY, &ManualClock::new(now));
        let timers: Vec<_> = (0..20).map(|_| fail(start)).collect();
        let retry = start + STALE_RETRY.wait(1);
        assert!(timers.iter().all(|timers| timers.requeue == Some(retry)));
        assert_eq!([1, 19].map(|at| timers[at].events_wait_until), [None, Some(start + EVENT_WAIT)]);
        assert_eq!(fail(retry).requeue, Some(retry + STALE_RETRY.wait(2)));
    }

    #[test]
    fn only_writes_that_no_timer_asked_for_slow_a_cr() {
        assert!(is_slowed(None) && is_slowed(Some(SignedDuration::from_mins(1))));
        assert!(!is_slowed(Some(SignedDuration::from_secs(1))));
    }
}
