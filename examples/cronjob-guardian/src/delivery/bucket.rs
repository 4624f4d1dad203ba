//! Token buckets.

use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;

use crate::crd::channel::RateLimiting;
use crate::model::Bucket;
use crate::settings::RateLimits;

#[derive(Debug, Clone, Copy)]
pub struct Rate {
    per_second: f64,
    burst: f64,
}

impl From<RateLimiting> for Rate {
    fn from(limits: RateLimiting) -> Self {
        Self::new(limits.max_alerts_per_hour, Duration::from_hours(1), limits.burst_limit)
    }
}

impl Rate {
    fn new(tokens: u32, period: Duration, burst: u32) -> Self {
        Self { per_second: f64::from(tokens.max(1)) / period.as_secs_f64(), burst: burst.max(1).into() }
    }

    /// How long until the bucket has a token.
    pub fn wait(self, bucket: Bucket, now: Timestamp) -> Duration {
        let lacking = self.spent(bucket, now) + 1.0 - self.burst;
        Duration::try_from_secs_f64(lacking / self.per_second).unwrap_or_default()
    }

    pub fn take(self, bucket: Bucket, now: Timestamp) -> Bucket {
        Bucket { spent: self.spent(bucket, now) + 1.0, at: now }
    }

    fn spent(self, bucket: Bucket, now: Timestamp) -> f64 {
        let elapsed = now.duration_since(bucket.at).as_secs_f64().max(0.0);
        // The bucket may have been larger when it was last used.
        (bucket.spent.min(self.burst) - elapsed * self.per_second).max(0.0)
    }
}

/// The bucket that all channels share. They get tokens in the order in which they ask.
pub struct GlobalLimit {
    rate: Rate,
    bucket: Mutex<Bucket>,
    line: tokio::sync::Mutex<()>,
}

impl GlobalLimit {
    pub fn new(limits: &RateLimits) -> Self {
        let rate = Rate::new(limits.max_alerts_per_minute, Duration::from_mins(1), limits.burst_limit);
        Self { rate, bucket: Mutex::default(), line: Default::default() }
    }

    pub async fn take(&self) {
        let _first_in_line = self.line.lock().await;
        while let Err(wait) = self.try_take(Timestamp::now()) {
            // Check again each second, because a token may be returned meanwhile.
            tokio::time::sleep(wait.min(Duration::from_secs(1))).await;
        }
    }

    /// Returns the token of a failed attempt, so that a broken channel does not use up the others' share.
    pub fn give_back(&self) {
        let mut bucket = self.bucket.lock();
        bucket.spent = (bucket.spent - 1.0).max(0.0);
    }

    fn try_take(&self, now: Timestamp) -> Result<(), Duration> {
        let mut bucket = self.bucket.lock();
        let wait = self.rate.wait(*bucket, now);
        if !wait.is_zero() {
            return Err(wait);
        }
        *bucket = self.rate.take(*bucket, now);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(1_800_000_000 + second).unwrap()
    }

    fn rate(max_alerts_per_hour: u32, burst_limit: u32) -> Rate {
        RateLimiting { max_alerts_per_hour, burst_limit }.into()
    }

    /// The seconds at which a sender that never pauses gets its tokens.
    fn sendings(rate: Rate, bucket: &mut Bucket, mut now: Timestamp, count: usize) -> Vec<i64> {
        let send = |_| {
            now += rate.wait(*bucket, now);
            *bucket = rate.take(*bucket, now);
            now.duration_since(at(0)).as_secs_f64().round() as i64
        };
        (0..count).map(send).collect()
    }

    #[test]
    fn a_burst_is_followed_by_the_rate_and_a_long_pause_earns_one_burst() {
        let mut bucket = Bucket::default();
        assert_eq!(sendings(rate(100, 3), &mut bucket, at(0), 6), [0, 0, 0, 36, 72, 108]);
        assert_eq!(sendings(rate(100, 3), &mut bucket, at(9000), 4), [9000, 9000, 9000, 9036]);
    }

    #[test]
    fn a_bucket_that_is_made_smaller_owes_one_token_at_most() {
        let mut bucket = Bucket::default();
        sendings(rate(60, 500), &mut bucket, at(0), 500);
        assert_eq!(sendings(rate(60, 2), &mut bucket, at(0), 2), [60, 120]);
    }

    #[test]
    fn a_clock_that_is_set_back_takes_no_token() {
        let bucket = rate(1, 2).take(Bucket::default(), at(5000));
        assert_eq!(rate(1, 2).wait(bucket, at(0)), Duration::ZERO);
    }

    #[test]
    fn a_token_that_is_given_back_can_be_taken_again() {
        let limits = RateLimits {
            max_alerts_per_minute: 2,
            burst_limit: 1,
            default_suppress_duplicates_for: Duration::ZERO,
        };
        let global = GlobalLimit::new(&limits);
        assert_eq!(global.try_take(at(0)), Ok(()));
        assert_eq!(global.try_take(at(0)), Err(Duration::from_secs(30)));
        global.give_back();
        assert_eq!(global.try_take(at(0)), Ok(()));
    }
}
