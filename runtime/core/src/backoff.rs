//! Exponential backoff.

use std::time::Duration;

/// A wait that grows with each failure in a row.
#[derive(Debug, Clone, Copy)]
pub struct Backoff {
    pub initial: Duration,
    pub max: Duration,
    pub multiplier: f64,
    pub max_attempts: Option<u32>,
}

impl Backoff {
    /// Doubles from `initial` to `max`, for ever.
    pub const fn doubling(initial: Duration, max: Duration) -> Self {
        Self { initial, max, multiplier: 2.0, max_attempts: None }
    }

    /// The wait after this many failures in a row.
    pub fn wait(&self, failures: u32) -> Duration {
        let growth = self.multiplier.powf(f64::from(failures.saturating_sub(1)));
        Duration::try_from_secs_f64(self.initial.as_secs_f64() * growth)
            .map_or(self.max, |wait| wait.min(self.max))
    }

    /// Whether to try again after this many failures in a row.
    pub fn allows(&self, failures: u32) -> bool {
        self.max_attempts.is_none_or(|most| failures < most)
    }
}
