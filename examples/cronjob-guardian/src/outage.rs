//! How to wait out a database that is away, with thousands of objects waiting for it.

use std::time::{Duration, Instant};

use orkestra::Outcome;
use parking_lot::Mutex;

use crate::guardian::Trouble;

/// Troubles that lie further apart than this belong to different outages.
const CALM: Duration = Duration::from_mins(2);
const LOG_EVERY: Duration = Duration::from_mins(1);

#[derive(Default)]
pub struct Outage(Mutex<Option<Known>>);

struct Known {
    began: Instant,
    seen: Instant,
    logged: Option<Instant>,
}

impl Outage {
    /// Logs a trouble, at most once a minute, and says how long to wait.
    pub fn pause(&self, trouble: &Trouble) -> Duration {
        let (mut known, now) = (self.0.lock(), Instant::now());
        known.take_if(|known| now - known.seen > CALM);
        let known = known.get_or_insert(Known { began: now, seen: now, logged: None });
        known.seen = now;
        if known.logged.is_none_or(|logged| now - logged > LOG_EVERY) {
            known.logged = Some(now);
            tracing::warn!("Runs and alerts are waiting: {trouble}");
        }
        let wait = ((now - known.began) / 8).clamp(Duration::from_secs(1), Duration::from_secs(30));
        wait.mul_f64(1.0 + fastrand::f64())
    }

    /// A failure would put a Warning on a Job or CronJob with which nothing is wrong.
    pub fn wait_out(&self, trouble: &Trouble) -> Outcome {
        Outcome::waiting(trouble.to_string()).with_requeue(self.pause(trouble))
    }
}
