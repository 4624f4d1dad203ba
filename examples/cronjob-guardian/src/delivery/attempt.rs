//! The result of an attempt to send, and the retry and backoff that follow from it.

use std::time::Duration;

use jiff::Timestamp;

use super::bucket::Rate;
use crate::model::{Deliveries, Notification};
use crate::store::Disposition;

const MAX_RETRY_WAIT: Duration = Duration::from_mins(5);
/// A channel's backoff is shorter than a message's, so that a message that always fails delays new ones only briefly.
const MAX_PAUSE: Duration = Duration::from_secs(30);
/// This many attempts take about a day.
const MAX_REJECTIONS: u32 = 300;
const MAX_RETRY_AFTER: Duration = Duration::from_hours(1);

/// What one attempt sends.
pub struct Outgoing<'a> {
    /// It is the same in each attempt, so that a receiver can detect duplicates.
    pub id: &'a str,
    pub notification: &'a Notification,
}

/// No text in it contains a Secret's value.
pub type Attempt = Result<Sent, SendError>;

#[derive(Debug, Default, PartialEq)]
pub struct Sent {
    /// Set if the message arrived, but not exactly as the spec asks.
    pub warning: Option<String>,
}

#[derive(Debug, PartialEq)]
pub struct SendError {
    pub message: String,
    pub retry: Retry,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Retry {
    Later,
    /// The server asked for this delay.
    After(Duration),
    /// The receiver rejected this particular message. It is retried for a limited time, in case the template or
    /// the receiver gets fixed.
    Limited,
}

impl SendError {
    pub fn transient(message: impl Into<String>) -> Self {
        Self { message: message.into(), retry: Retry::Later }
    }
}

/// A channel's own limits.
#[derive(Debug, Clone, Copy)]
pub struct ChannelLimits {
    pub rate: Rate,
    /// The minimum time between two messages.
    pub gap: Duration,
}

impl ChannelLimits {
    /// How long until the channel may be tried.
    pub fn wait(self, deliveries: &Deliveries, now: Timestamp) -> Duration {
        let pause = deliveries.paused_until.duration_since(now).try_into().unwrap_or_default();
        self.rate.wait(deliveries.bucket, now).max(pause)
    }

    /// Updates the channel's statistics after the `number`th attempt at a message, and decides what happens to
    /// the message. `is_followed` means that a later message with the same key is waiting.
    pub fn record_attempt(
        self,
        deliveries: &mut Deliveries,
        attempt: &Attempt,
        number: u32,
        is_followed: bool,
        now: Timestamp,
    ) -> Disposition {
        let (disposition, pause) = match attempt {
            Ok(sent) => {
                deliveries.sent += 1;
                deliveries.last_sent = Some(now);
                deliveries.consecutive_failures = 0;
                deliveries.bucket = self.rate.take(deliveries.bucket, now);
                if sent.warning.is_some() {
                    (deliveries.last_failed, deliveries.last_error) = (Some(now), sent.warning.clone());
                }
                (Disposition::Delivered(now), Duration::ZERO)
            }
            Err(failure) => {
                deliveries.failed += 1;
                (deliveries.last_failed, deliveries.last_error) = (Some(now), Some(failure.message.clone()));
                deliveries.consecutive_failures = deliveries.consecutive_failures.saturating_add(1);
                let pause = backoff(deliveries.consecutive_failures).min(MAX_PAUSE);
                match failure.retry {
                    Retry::Limited if is_followed || number >= MAX_REJECTIONS => {
                        (Disposition::Abandoned, pause)
                    }
                    Retry::Limited | Retry::Later => (Disposition::RetryAt(now + backoff(number)), pause),
                    Retry::After(asked) => {
                        let asked = asked.min(MAX_RETRY_AFTER);
                        (Disposition::RetryAt(now + asked.max(backoff(number))), asked.max(pause))
                    }
                }
            }
        };
        deliveries.paused_until = now + pause.max(self.gap);
        disposition
    }
}

/// Exponential backoff: one second after the first failure, doubling with each further one.
pub fn backoff(failures: u32) -> Duration {
    Duration::from_secs(2u64.saturating_pow(failures.saturating_sub(1))).min(MAX_RETRY_WAIT)
}

pub async fn with_timeout(limit: Duration, attempt: impl Future<Output = Attempt>) -> Attempt {
    let late =
        |_| Err(SendError::transient(format!("the server did not answer within {} s", limit.as_secs())));
    tokio::time::timeout(limit, attempt).await.unwrap_or_else(late)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::crd::channel::RateLimiting;

    const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

    fn limits(gap: u64) -> ChannelLimits {
        let rate = RateLimiting { max_alerts_per_hour: 1, burst_limit: 2 }.into();
        ChannelLimits { rate, gap: Duration::from_secs(gap) }
    }

    fn failure(retry: Retry) -> Attempt {
        Err(SendError { message: "no".into(), retry })
    }

    fn after(seconds: u64) -> Disposition {
        Disposition::RetryAt(NOW + Duration::from_secs(seconds))
    }

    #[test]
    fn waits_grow_up_to_a_limit_and_failures_cost_no_token() {
        let mut deliveries = Deliveries::default();
        let waits =
            [(1, 1), (2, 2), (4, 4), (8, 8), (16, 16), (32, 30), (64, 30), (128, 30), (256, 30), (300, 30)];
        for (number, (of_message, of_channel)) in (1..).zip(waits) {
            assert_eq!(
                limits(0).record_attempt(&mut deliveries, &failure(Retry::Later), number, false, NOW),
                after(of_message)
            );
            assert_eq!(limits(0).wait(&deliveries, NOW).as_secs(), of_channel);
        }
        assert_eq!(
            limits(0).record_attempt(&mut deliveries, &failure(Retry::Later), u32::MAX, false, NOW),
            after(300)
        );

        assert_eq!(
            limits(0).record_attempt(&mut deliveries, &Ok(Sent::default()), 1, false, NOW),
            Disposition::Delivered(NOW)
        );
        assert_eq!((deliveries.sent, deliveries.failed, deliveries.consecutive_failures), (1, 11, 0));
        assert_eq!(limits(0).wait(&deliveries, NOW), Duration::ZERO);
    }

    #[test]
    fn retry_after_pauses_the_whole_channel_for_an_hour_at_most() {
        for (asked, wait) in [(0, 1), (90, 90), (u64::MAX, 3600)] {
            let (mut deliveries, attempt) =
                (Deliveries::default(), failure(Retry::After(Duration::from_secs(asked))));
            assert_eq!(limits(0).record_attempt(&mut deliveries, &attempt, 1, false, NOW), after(wait));
            assert_eq!(limits(0).wait(&deliveries, NOW).as_secs(), wait);
        }
    }

    #[test]
    fn a_refused_message_is_retried_for_a_day_unless_it_blocks_another() {
        let disposition = |retry, number, is_followed| {
            limits(0).record_attempt(&mut Deliveries::default(), &failure(retry), number, is_followed, NOW)
        };
        assert_eq!(disposition(Retry::Limited, 299, false), after(300));
        assert_eq!(disposition(Retry::Limited, 300, false), Disposition::Abandoned);
        assert_eq!(disposition(Retry::Limited, 1, true), Disposition::Abandoned);
        assert_eq!(disposition(Retry::Later, 300, true), after(300));
    }

    #[test]
    fn deliveries_keep_the_gap_and_empty_the_bucket() {
        let mut deliveries = Deliveries::default();
        for wait in [1, 3600] {
            limits(1).record_attempt(&mut deliveries, &Ok(Sent::default()), 1, false, NOW);
            assert_eq!(limits(1).wait(&deliveries, NOW).as_secs_f64().round(), f64::from(wait));
        }
    }
}
