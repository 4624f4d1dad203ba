//! Delivers one channel's messages, one at a time.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::{sleep, timeout};

use super::attempt::{Attempt, Pace, Sent, growing_wait};
use super::channels::{Destination, Letter, pace};
use super::dispatch::Office;
use crate::guardian::Trouble;
use crate::model::Deliveries;
use crate::store::{Claimed, Fate};

/// How long a mended Secret may go unnoticed.
const LONGEST_WAIT_FOR_A_SECRET: Duration = Duration::from_secs(10);
const AFTER_A_VAIN_START: Duration = Duration::from_secs(1);

struct Worker {
    office: Arc<Office>,
    channel: String,
    deliveries: Deliveries,
}

/// Ends when nothing more is due, or the channel is gone.
pub async fn run(office: Arc<Office>, channel: String) {
    let guardian = office.guardian.clone();
    let work = async {
        let deliveries = guardian.store.channel(&channel).await?.deliveries;
        Worker { office, channel, deliveries }.drain().await
    };
    // The pauses keep the dispatcher from starting it again at once.
    match work.await {
        Ok(0) => sleep(AFTER_A_VAIN_START).await,
        Ok(_) => {}
        Err(trouble) => sleep(guardian.outage.pause(&trouble)).await,
    }
}

impl Worker {
    /// Says how many attempts it made.
    async fn drain(mut self) -> Result<u64, Trouble> {
        let mut attempts = 0;
        while let Some((destination, pace)) = self.await_turn().await? {
            let Some(claimed) = self.office.guardian.store.claim(&self.channel, Timestamp::now()).await?
            else {
                break;
            };
            self.office.global_limit.take().await;
            let id = format!("{}-{}-{}", claimed.alert_id, claimed.id, claimed.notice.at.as_second());
            let attempt = destination.send(&Letter { id: &id, notice: &claimed.notice }).await;
            if attempt.is_err() {
                self.office.global_limit.give_back();
            }
            self.settle(&claimed, &attempt, pace).await;
            attempts += 1;
        }
        Ok(attempts)
    }

    /// Waits until the channel is within its limits and usable. None if it is gone.
    async fn await_turn(&self) -> Result<Option<(Destination, Pace)>, Trouble> {
        let (guardian, mut refusals) = (&self.office.guardian, 0u32);
        loop {
            let changed = self.office.channels_changed.notified();
            let Some(channel) = guardian.cluster.channels.get("", &self.channel)? else { return Ok(None) };
            let pace = pace(&channel.spec);
            let mut wait = pace.wait(&self.deliveries, Timestamp::now());
            if wait.is_zero() {
                match Destination::open(guardian, &channel.spec).await {
                    Ok(destination) => return Ok(Some((destination, pace))),
                    Err(why) if refusals == 0 => {
                        tracing::warn!(channel = self.channel, "Alerts are waiting for their channel: {why}");
                        self.office.touch(&self.channel);
                    }
                    Err(_) => {}
                }
                refusals = refusals.saturating_add(1);
                wait = growing_wait(refusals).min(LONGEST_WAIT_FOR_A_SECRET);
            }
            let _ = timeout(wait, changed).await;
        }
    }

    /// Outwaits a database that is away, since a message that is not settled would be sent again.
    async fn settle(&mut self, claimed: &Claimed, attempt: &Attempt, pace: Pace) {
        let guardian = &self.office.guardian;
        guardian.counters.count_attempt(&claimed.notice, &self.channel, attempt.is_ok());
        let fate = pace.conclude(
            &mut self.deliveries,
            attempt,
            claimed.attempts,
            claimed.is_followed,
            Timestamp::now(),
        );
        log(claimed, attempt, fate);
        while let Err(error) = guardian.store.settle(claimed, fate, &self.deliveries).await {
            sleep(guardian.outage.pause(&error.into())).await;
        }
        self.office.touch(&self.channel);
        if attempt.is_ok() {
            guardian.signals.touch([claimed.notice.monitor.clone()]);
        }
    }
}

fn log(claimed: &Claimed, attempt: &Attempt, fate: Fate) {
    let (channel, alert, resolved) = (&claimed.channel, claimed.notice.key(), claimed.notice.resolved);
    match attempt {
        Ok(Sent { flaw: None }) => tracing::info!(channel, alert, resolved, "Delivered"),
        Ok(Sent { flaw: Some(flaw) }) => tracing::warn!(channel, alert, resolved, "Delivered, but {flaw}"),
        Err(setback) if fate == Fate::Abandoned => {
            tracing::error!(channel, alert, resolved, "Refused, and given up: {}", setback.message);
        }
        Err(setback) => {
            tracing::warn!(
                channel,
                alert,
                resolved,
                attempt = claimed.attempts,
                "Not delivered yet: {}",
                setback.message
            );
        }
    }
}
