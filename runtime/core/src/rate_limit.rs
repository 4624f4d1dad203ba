//! A rate limit that allows a burst, kept in one timestamp.

use jiff::{SignedDuration, Timestamp};

/// How much of a burst has been used.
#[derive(Debug, Clone, Copy, Default)]
pub struct RateLimit {
    /// When the whole burst is available again.
    restored: Timestamp,
}

impl RateLimit {
    /// When the next use is allowed, given `burst` at once and then one per `interval`.
    pub fn next(&self, burst: u32, interval: SignedDuration, now: Timestamp) -> Timestamp {
        (self.restored.max(now) - interval * (burst.cast_signed() - 1)).max(now)
    }

    /// Reserves the next use, and returns its time.
    pub fn reserve(&mut self, burst: u32, interval: SignedDuration, now: Timestamp) -> Timestamp {
        let allowed = self.next(burst, interval, now);
        self.restored = self.restored.max(now) + interval;
        allowed
    }
}
