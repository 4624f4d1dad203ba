//! Reconciles an AlertChannel: validates it and writes its status.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use orkestra::{Context, Failure, Outcome, Reconciler};

use super::channels::Destination;
use super::error::ChannelError;
use super::test_alert;
use crate::crd::channel::{AlertChannel, ChannelStatus};
use crate::crd::{Condition, Time};
use crate::error::Unavailable;
use crate::guardian::Guardian;
use crate::model::ChannelState;

/// The Katalog's entry for AlertChannels.
pub const ENTRY: &str = "channel";
/// Channels are requeued periodically, because Secrets are not watched and a standby may have sent a test.
const RECHECK: Duration = Duration::from_mins(1);
const RECHECK_UNUSABLE: Duration = Duration::from_secs(10);
const FAILURES_UNTIL_NOT_READY: u32 = 3;
const TEST_FAILED: &str = "TestFailed";

pub struct Channels(pub Arc<Guardian>);

impl Reconciler for Channels {
    type Resource = AlertChannel;

    async fn reconcile(&self, channel: &AlertChannel, _: &Context) -> Result<Outcome, Failure> {
        let (guardian, name) = (&self.0, channel.metadata.name.as_deref().unwrap_or_default());
        match guardian.cluster.channels.get("", name) {
            Ok(Some(_)) => {}
            // It belongs to another install, or is so new that the cache does not have it yet and will wake it.
            Ok(None) => return Ok(Outcome::new()),
            Err(error) => return Ok(Outcome::new().with_requeue(guardian.outage.backoff(&error.into()))),
        }
        let destination = Destination::open(guardian, &channel.spec).await;
        let unusable = destination.as_ref().err().cloned();
        let mut requeue = if unusable.is_some() { RECHECK_UNUSABLE } else { RECHECK };
        let mut status = channel.status.clone().unwrap_or_default();
        let failed_test = match self.state(name, channel, destination.ok()).await {
            Ok(state) => {
                let failed_test = state.failed_test(&channel.metadata).map(str::to_owned);
                set_statistics(&mut status, state);
                failed_test
            }
            // The statistics and the result of the test keep their last known values.
            Err(error) => {
                requeue = guardian.outage.backoff(&error);
                let had_failed = status.conditions.iter().any(|one| one.reason == TEST_FAILED);
                status.last_test_error.clone().filter(|_| had_failed)
            }
        };
        let generation = channel.metadata.generation.unwrap_or_default();
        let ready = readiness(&status, unusable, failed_test, generation);
        // A Secret that cannot be read may be on its way.
        let is_stalled = ready.status != "True" && ready.reason != AlertChannel::UNREADABLE;
        let status = ChannelStatus {
            observed_generation: generation,
            ready: ready.status == "True",
            conditions: ready.with_stalled(is_stalled, &status.conditions, Timestamp::now()),
            last_error: None,
            ..status
        };
        Ok(Outcome::new().with_status(status).with_requeue(requeue))
    }
}

impl Channels {
    /// Returns the stored state. It first sends the test that `testOnSave` asks for, if the channel is usable.
    async fn state(
        &self,
        name: &str,
        channel: &AlertChannel,
        destination: Option<Destination>,
    ) -> Result<ChannelState, Unavailable> {
        let mut state = self.0.store.channel(name).await?;
        if let Some(destination) = destination
            && test_alert::is_due(channel, state.last_test.as_ref())
            && test_alert::is_current(&self.0, channel)?
        {
            state.last_test = Some(test_alert::run_once(&self.0, channel, destination).await?);
        }
        state.last_test.take_if(|last_test| Some(&last_test.uid) != channel.metadata.uid.as_ref());
        Ok(state)
    }
}

fn set_statistics(status: &mut ChannelStatus, ChannelState { deliveries, last_test }: ChannelState) {
    status.last_test_time = last_test.as_ref().map(|last_test| last_test.at.into());
    status.last_test_result = last_test
        .as_ref()
        .map(|last_test| if last_test.error.is_none() { "success" } else { "failed" }.into());
    status.last_test_error = last_test.and_then(|last_test| last_test.error);
    status.alerts_sent_total = deliveries.sent;
    status.last_alert_time = deliveries.last_sent.map(Time::from);
    status.alerts_failed_total = deliveries.failed;
    status.last_failed_time = deliveries.last_failed.map(Time::from);
    status.last_failed_error = deliveries.last_error;
    status.consecutive_failures = deliveries.consecutive_failures;
}

fn readiness(
    status: &ChannelStatus,
    unusable: Option<ChannelError>,
    failed_test: Option<String>,
    generation: i64,
) -> Condition {
    match unusable {
        Some(ChannelError::Invalid(why)) => Condition::ready(false, AlertChannel::INVALID, why, generation),
        Some(ChannelError::Unreadable(why)) => {
            Condition::ready(false, AlertChannel::UNREADABLE, why, generation)
        }
        None if status.consecutive_failures >= FAILURES_UNTIL_NOT_READY => {
            let last = status.last_failed_error.as_deref().unwrap_or_default();
            let why = format!(
                "{} attempts in a row have failed, the last because {last}",
                status.consecutive_failures
            );
            Condition::ready(false, "ConsecutiveFailures", why, generation)
        }
        None if let Some(error) = failed_test => {
            Condition::ready(false, TEST_FAILED, format!("The last test failed: {error}"), generation)
        }
        None => Condition::ready(true, "Validated", "The channel and its Secret are valid", generation),
    }
}
