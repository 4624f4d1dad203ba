//! One shared backoff for a database or cluster outage, which thousands of objects may be waiting on.

use std::time::{Duration, Instant};

use orkestra::Outcome;
use parking_lot::Mutex;

use crate::error::Unavailable;

/// Errors that are further apart than this belong to different outages.
const RESET_AFTER: Duration = Duration::from_mins(2);
const LOG_EVERY: Duration = Duration::from_mins(1);

#[derive(Default)]
pub struct Outage(Mutex<Option<Ongoing>>);

struct Ongoing {
    began: Instant,
    seen: Instant,
    logged: Option<Instant>,
}

impl Outage {
    /// Returns how long to wait before a retry, and logs the error at most once a minute.
    pub fn backoff(&self, error: &Unavailable) -> Duration {
        let (mut ongoing, now) = (self.0.lock(), Instant::now());
        ongoing.take_if(|ongoing| now - ongoing.seen > RESET_AFTER);
        let ongoing = ongoing.get_or_insert(Ongoing { began: now, seen: now, logged: None });
        ongoing.seen = now;
        if ongoing.logged.is_none_or(|logged| now - logged > LOG_EVERY) {
            ongoing.logged = Some(now);
            tracing::warn!("Runs and alerts are waiting: {error}");
        }
        let wait = ((now - ongoing.began) / 8).clamp(Duration::from_secs(1), Duration::from_secs(30));
        wait.mul_f64(1.0 + fastrand::f64())
    }

    /// Requeues without failing, because a failure would record a Warning Event on a healthy Job or CronJob.
    pub fn requeue(&self, error: &Unavailable) -> Outcome {
        Outcome::waiting(error.to_string()).with_requeue(self.backoff(error))
    }
}
