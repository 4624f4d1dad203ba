//! Delivers one channel's messages, one at a time.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::{sleep, timeout};

use super::attempt::{Attempt, ChannelLimits, Outgoing, Sent, backoff};
use super::channels::{Destination, limits};
use super::shared::Shared;
use crate::error::Unavailable;
use crate::model::Deliveries;
use crate::store::{Claimed, Disposition};

/// How long it can take to notice that a Secret was fixed.
const MAX_SECRET_BACKOFF: Duration = Duration::from_secs(10);
const IDLE_PAUSE: Duration = Duration::from_secs(1);

struct Worker {
    shared: Arc<Shared>,
    channel: String,
    deliveries: Deliveries,
}

/// Returns when no more messages are due, or the channel is deleted.
pub async fn run(shared: Arc<Shared>, channel: String) {
    let guardian = shared.guardian.clone();
    let work = async {
        let deliveries = guardian.store.channel(&channel).await?.deliveries;
        Worker { shared, channel, deliveries }.drain().await
    };
    // These pauses keep the dispatcher from restarting the worker immediately.
    match work.await {
        Ok(0) => sleep(IDLE_PAUSE).await,
        Ok(_) => {}
        Err(error) => sleep(guardian.outage.backoff(&error)).await,
    }
}

impl Worker {
    /// Sends all due messages, and returns the number of attempts.
    async fn drain(mut self) -> Result<u64, Unavailable> {
        let mut attempts = 0;
        while let Some((destination, limits)) = self.wait_until_ready().await? {
            let Some(claimed) = self.shared.guardian.store.claim(&self.channel, Timestamp::now()).await?
            else {
                break;
            };
            self.shared.global_limit.take().await;
            let id = format!("{}-{}-{}", claimed.alert_id, claimed.id, claimed.notification.at.as_second());
            let attempt = destination.send(&Outgoing { id: &id, notification: &claimed.notification }).await;
            if attempt.is_err() {
                self.shared.global_limit.give_back();
            }
            self.finish_attempt(&claimed, &attempt, limits).await;
            attempts += 1;
        }
        Ok(attempts)
    }

    /// Waits until the channel is usable and within its limits. Returns `None` if it is deleted.
    async fn wait_until_ready(&self) -> Result<Option<(Destination, ChannelLimits)>, Unavailable> {
        let (guardian, mut failures) = (&self.shared.guardian, 0u32);
        loop {
            let changed = self.shared.channels_changed.notified();
            let Some(channel) = guardian.cluster.channels.get("", &self.channel)? else { return Ok(None) };
            let limits = limits(&channel.spec);
            let mut wait = limits.wait(&self.deliveries, Timestamp::now());
            if wait.is_zero() {
                match Destination::open(guardian, &channel.spec).await {
                    Ok(destination) => return Ok(Some((destination, limits))),
                    Err(why) if failures == 0 => {
                        tracing::warn!(channel = self.channel, "Alerts are waiting for their channel: {why}");
                        self.shared.mark_stale(&self.channel);
                    }
                    Err(_) => {}
                }
                failures = failures.saturating_add(1);
                wait = backoff(failures).min(MAX_SECRET_BACKOFF);
            }
            let _ = timeout(wait, changed).await;
        }
    }

    /// Stores the result of an attempt. It retries through a database outage, or the message would be sent again.
    async fn finish_attempt(&mut self, claimed: &Claimed, attempt: &Attempt, limits: ChannelLimits) {
        let guardian = &self.shared.guardian;
        guardian.counters.count_attempt(&claimed.notification, &self.channel, attempt.is_ok());
        let disposition = limits.record_attempt(
            &mut self.deliveries,
            attempt,
            claimed.attempts,
            claimed.is_followed,
            Timestamp::now(),
        );
        log(claimed, attempt, disposition);
        while let Err(error) = guardian.store.finish_attempt(claimed, disposition, &self.deliveries).await {
            sleep(guardian.outage.backoff(&error.into())).await;
        }
        self.shared.mark_stale(&self.channel);
        if attempt.is_ok() {
            guardian.work_queues.mark_stale([claimed.notification.monitor.clone()]);
        }
    }
}

fn log(claimed: &Claimed, attempt: &Attempt, disposition: Disposition) {
    let (channel, alert, resolved) =
        (&claimed.channel, claimed.notification.key(), claimed.notification.resolved);
    match attempt {
        Ok(Sent { warning: None }) => tracing::info!(channel, alert, resolved, "Delivered"),
        Ok(Sent { warning: Some(warning) }) => {
            tracing::warn!(channel, alert, resolved, "Delivered, but {warning}")
        }
        Err(failure) if disposition == Disposition::Abandoned => {
            tracing::error!(channel, alert, resolved, "Refused, and given up: {}", failure.message);
        }
        Err(failure) => {
            tracing::warn!(
                channel,
                alert,
                resolved,
                attempt = claimed.attempts,
                "Not delivered yet: {}",
                failure.message
            );
        }
    }
}
