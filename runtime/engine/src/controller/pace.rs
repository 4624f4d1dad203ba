//! When a CR's next pass is due, given how its last ones went.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use orkestra_plan::pass::{Ending, Report};
use orkestra_plan::{Allowance, Backoff};

use crate::queue::jittered;

/// The newer version normally arrives by the watch, well before this.
const STALE_RETRY: Backoff = Backoff::doubling(Duration::from_millis(200), Duration::from_secs(10));
const WRITING_PASSES_AT_ONCE: u32 = 50;
pub const WRITING_PASS_INTERVAL: SignedDuration = SignedDuration::from_secs(2);

/// The history that decides a CR's pace.
#[derive(Debug, Default)]
pub struct Pace {
    failures: u32,
    stale: u32,
    generation: i64,
    /// Bounds passes that keep writing with no news from outside: a status that feeds on itself, or a
    /// fight with another controller.
    writing: Allowance,
    /// When the last pass asked for the next. What that one writes is expected.
    timer: Option<Timestamp>,
}

/// When to run again.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Next {
    /// To carry on: a retry, a timer, or what the pass itself has changed.
    pub carry_on: Option<Timestamp>,
    pub resync: Option<Timestamp>,
    /// Not before this, unless the spec changes, an Event arrives or the program asks.
    pub slowed_until: Option<Timestamp>,
}

impl Pace {
    /// `prompted` says that an Event or the program caused the pass; Events are bounded where they are written.
    pub fn after(&mut self, report: &Report, prompted: bool, retry: &Backoff, now: Timestamp) -> Next {
        let after = |wait: Duration| now.checked_add(jittered(wait)).ok();
        let is_timed = std::mem::replace(&mut self.timer, report.wake_at).is_some_and(|timer| timer <= now);
        if std::mem::replace(&mut self.generation, report.cr.generation) != report.cr.generation {
            (self.failures, self.writing) = (0, Allowance::default());
        } else if report.wrote && !prompted && !is_timed {
            self.writing.spend(WRITING_PASSES_AT_ONCE, WRITING_PASS_INTERVAL, now);
        }
        self.stale = if report.ending == Ending::Stale { self.stale.saturating_add(1) } else { 0 };
        let retry_at = match report.ending {
            Ending::Stale => after(STALE_RETRY.wait(self.stale)),
            Ending::Failure { retry: true, .. } => {
                self.failures = self.failures.saturating_add(1);
                after(retry.wait(self.failures)).filter(|_| retry.allows(self.failures))
            }
            Ending::Gated => None,
            _ => {
                self.failures = 0;
                None
            }
        };
        Next {
            carry_on: [retry_at, report.wake_at, report.again.then_some(now)].into_iter().flatten().min(),
            resync: report.resync.and_then(after),
            slowed_until: Some(self.writing.next(WRITING_PASSES_AT_ONCE, WRITING_PASS_INTERVAL, now))
                .filter(|time| *time > now),
        }
    }
}

#[cfg(test)]
mod tests {
    use orkestra_plan::schema::{self, TypeRef};
    use orkestra_plan::{Object, Reads};

    use super::*;

    /// Whether a CR that writes every second, and asks for each pass this much ahead, is ever slowed.
    fn is_slowed(timer: Option<SignedDuration>) -> bool {
        let kind = schema::built_in(&TypeRef::new("v1", "ConfigMap")).unwrap();
        let cr = Object::decode(&kind, r#"{"metadata":{"name":"a","uid":"u"}}"#, &Reads::default()).unwrap();
        let (mut pace, mut report) = (Pace::default(), Report { wrote: true, ..Report::new(cr.into()) });
        (0..300).any(|second| {
            let now = Timestamp::from_second(second).unwrap();
            report.wake_at = timer.map(|timer| now + timer);
            pace.after(&report, false, &STALE_RETRY, now).slowed_until.is_some()
        })
    }

    #[test]
    fn only_writes_that_no_timer_asked_for_slow_a_cr() {
        assert!(is_slowed(None) && is_slowed(Some(SignedDuration::from_mins(1))));
        assert!(!is_slowed(Some(SignedDuration::from_secs(1))));
    }
}
