//! The time, as the scheduler's driver supplies it.

use std::time::Duration;

use jiff::Timestamp;

/// The system's clock in `run`, and one that only a step moves in `simulate`.
pub trait Clock: Send + Sync {
    /// The current time.
    fn now(&self) -> Timestamp;

    /// Lengthens a wait a little, so that CRs which failed together are not retried together.
    fn jitter(&self, wait: Duration) -> Duration {
        wait
    }
}

/// A clock that stands still until it is set, and adds no jitter.
#[derive(Debug)]
pub struct ManualClock(std::sync::Mutex<Timestamp>);

impl ManualClock {
    /// A clock that shows this time.
    pub fn new(now: Timestamp) -> Self {
        Self(now.into())
    }

    /// Moves it.
    pub fn set(&self, now: Timestamp) {
        *self.0.lock().unwrap_or_else(std::sync::PoisonError::into_inner) = now;
    }
}

impl Clock for ManualClock {
    fn now(&self) -> Timestamp {
        *self.0.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }
}

/// The time from `earlier` to `later`, or zero if the clock has been set back.
pub(super) fn elapsed(earlier: Timestamp, later: Timestamp) -> Duration {
    later.duration_since(earlier).try_into().unwrap_or_default()
}
