//! How an attempt to send can end, and what follows for the message and its channel.

use std::time::Duration;

use jiff::Timestamp;

use super::bucket::Rate;
use crate::model::Deliveries;
use crate::store::Fate;

const LONGEST_RETRY_WAIT: Duration = Duration::from_mins(5);
/// Shorter than a message's wait, so that one message that always fails does not hold up new ones for long.
const LONGEST_REST: Duration = Duration::from_secs(30);
/// About a day's.
const MOST_REFUSALS: u32 = 300;
const LONGEST_RETRY_AFTER: Duration = Duration::from_hours(1);

/// No text in it holds a Secret's value.
pub type Attempt = Result<Sent, Setback>;

#[derive(Debug, Default, PartialEq)]
pub struct Sent {
    /// What was not as the spec asks, although the message arrived.
    pub flaw: Option<String>,
}

#[derive(Debug, PartialEq)]
pub struct Setback {
    pub message: String,
    pub retry: Retry,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Retry {
    Later,
    /// The server has said how long to wait.
    After(Duration),
    /// The message itself is refused. A mended template or receiver may yet let it through.
    ForAWhile,
}

impl Setback {
    pub fn passing(message: impl Into<String>) -> Self {
        Self { message: message.into(), retry: Retry::Later }
    }
}

/// A channel's own limits.
#[derive(Debug, Clone, Copy)]
pub struct Pace {
    pub rate: Rate,
    /// The least time between two messages.
    pub gap: Duration,
}

impl Pace {
    /// How long until the channel may be tried.
    pub fn wait(self, deliveries: &Deliveries, now: Timestamp) -> Duration {
        let rest = deliveries.rests_until.duration_since(now).try_into().unwrap_or_default();
        self.rate.wait(deliveries.bucket, now).max(rest)
    }

    /// Enters the `number`th attempt at a message into the channel's figures. `is_followed` says that another
    /// with its key waits behind it.
    pub fn conclude(
        self,
        deliveries: &mut Deliveries,
        attempt: &Attempt,
        number: u32,
        is_followed: bool,
        now: Timestamp,
    ) -> Fate {
        let (fate, rest) = match attempt {
            Ok(sent) => {
                deliveries.sent += 1;
                deliveries.last_sent = Some(now);
                deliveries.consecutive_failures = 0;
                deliveries.bucket = self.rate.take(deliveries.bucket, now);
                if sent.flaw.is_some() {
                    (deliveries.last_failed, deliveries.last_error) = (Some(now), sent.flaw.clone());
                }
                (Fate::Delivered(now), Duration::ZERO)
            }
            Err(setback) => {
                deliveries.failed += 1;
                (deliveries.last_failed, deliveries.last_error) = (Some(now), Some(setback.message.clone()));
                deliveries.consecutive_failures = deliveries.consecutive_failures.saturating_add(1);
                let rest = growing_wait(deliveries.consecutive_failures).min(LONGEST_REST);
                match setback.retry {
                    Retry::ForAWhile if is_followed || number >= MOST_REFUSALS => (Fate::Abandoned, rest),
                    Retry::ForAWhile | Retry::Later => (Fate::RetryAt(now + growing_wait(number)), rest),
                    Retry::After(asked) => {
                        let asked = asked.min(LONGEST_RETRY_AFTER);
                        (Fate::RetryAt(now + asked.max(growing_wait(number))), asked.max(rest))
                    }
                }
            }
        };
        deliveries.rests_until = now + rest.max(self.gap);
        fate
    }
}

/// A second after the first failure, and twice as long after each further one.
pub fn growing_wait(failures: u32) -> Duration {
    Duration::from_secs(2u64.saturating_pow(failures.saturating_sub(1))).min(LONGEST_RETRY_WAIT)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::crd::channel::RateLimiting;

    const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

    fn pace(gap: u64) -> Pace {
        let rate = RateLimiting { max_alerts_per_hour: 1, burst_limit: 2 }.into();
        Pace { rate, gap: Duration::from_secs(gap) }
    }

    fn failure(retry: Retry) -> Attempt {
        Err(Setback { message: "no".into(), retry })
    }

    fn after(seconds: u64) -> Fate {
        Fate::RetryAt(NOW + Duration::from_secs(seconds))
    }

    #[test]
    fn waits_grow_up_to_a_limit_and_failures_cost_no_token() {
        let mut deliveries = Deliveries::default();
        let waits =
            [(1, 1), (2, 2), (4, 4), (8, 8), (16, 16), (32, 30), (64, 30), (128, 30), (256, 30), (300, 30)];
        for (number, (of_message, of_channel)) in (1..).zip(waits) {
            assert_eq!(
                pace(0).conclude(&mut deliveries, &failure(Retry::Later), number, false, NOW),
                after(of_message)
            );
            assert_eq!(pace(0).wait(&deliveries, NOW).as_secs(), of_channel);
        }
        assert_eq!(
            pace(0).conclude(&mut deliveries, &failure(Retry::Later), u32::MAX, false, NOW),
            after(300)
        );

        assert_eq!(
            pace(0).conclude(&mut deliveries, &Ok(Sent::default()), 1, false, NOW),
            Fate::Delivered(NOW)
        );
        assert_eq!((deliveries.sent, deliveries.failed, deliveries.consecutive_failures), (1, 11, 0));
        assert_eq!(pace(0).wait(&deliveries, NOW), Duration::ZERO);
    }

    #[test]
    fn retry_after_holds_the_whole_channel_for_an_hour_at_most() {
        for (asked, wait) in [(0, 1), (90, 90), (u64::MAX, 3600)] {
            let (mut deliveries, attempt) =
                (Deliveries::default(), failure(Retry::After(Duration::from_secs(asked))));
            assert_eq!(pace(0).conclude(&mut deliveries, &attempt, 1, false, NOW), after(wait));
            assert_eq!(pace(0).wait(&deliveries, NOW).as_secs(), wait);
        }
    }

    #[test]
    fn a_refused_message_is_retried_for_a_day_unless_it_holds_up_another() {
        let fate = |retry, number, is_followed| {
            pace(0).conclude(&mut Deliveries::default(), &failure(retry), number, is_followed, NOW)
        };
        assert_eq!(fate(Retry::ForAWhile, 299, false), after(300));
        assert_eq!(fate(Retry::ForAWhile, 300, false), Fate::Abandoned);
        assert_eq!(fate(Retry::ForAWhile, 1, true), Fate::Abandoned);
        assert_eq!(fate(Retry::Later, 300, true), after(300));
    }

    #[test]
    fn deliveries_keep_the_gap_and_empty_the_bucket() {
        let mut deliveries = Deliveries::default();
        for wait in [1, 3600] {
            pace(1).conclude(&mut deliveries, &Ok(Sent::default()), 1, false, NOW);
            assert_eq!(pace(1).wait(&deliveries, NOW).as_secs_f64().round(), f64::from(wait));
        }
    }
}
