//! Keeps an AlertChannel's status.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use orkestra::{Context, Failure, Outcome, Reconciler};

use super::channels::{Destination, Unusable};
use super::trial;
use crate::crd::channel::{AlertChannel, ChannelStatus};
use crate::crd::{Condition, Time};
use crate::guardian::{Guardian, Trouble};
use crate::model::ChannelState;

/// Secrets are not watched, and a standby may have sent a test.
const RECHECK: Duration = Duration::from_mins(1);
const RECHECK_UNUSABLE: Duration = Duration::from_secs(10);
const FAILURES_UNTIL_NOT_READY: u32 = 3;

pub struct Channels(pub Arc<Guardian>);

impl Reconciler for Channels {
    type Resource = AlertChannel;

    async fn reconcile(&self, channel: &AlertChannel, _: &Context) -> Result<Outcome, Failure> {
        let (guardian, name) = (&self.0, channel.metadata.name.as_deref().unwrap_or_default());
        match guardian.cluster.channels.get("", name) {
            Ok(Some(_)) => {}
            // Another install's; or so new that the cache is yet to show it, and to ask for a pass.
            Ok(None) => return Ok(Outcome::new()),
            Err(error) => return Ok(Outcome::new().with_requeue(guardian.outage.pause(&error.into()))),
        }
        let destination = Destination::open(guardian, &channel.spec).await;
        let unusable = destination.as_ref().err().cloned();
        let mut requeue = if unusable.is_some() { RECHECK_UNUSABLE } else { RECHECK };
        let mut status = channel.status.clone().unwrap_or_default();
        match self.state(name, channel, destination.ok()).await {
            Ok(state) => enter_figures(&mut status, state),
            // The figures stay as they were last known.
            Err(trouble) => requeue = guardian.outage.pause(&trouble),
        }
        let generation = channel.metadata.generation.unwrap_or_default();
        let ready = readiness(&status, unusable, generation).after(&status.conditions, Timestamp::now());
        let status = ChannelStatus {
            observed_generation: generation,
            ready: ready.status == "True",
            conditions: vec![ready],
            last_error: None,
            ..status
        };
        Ok(Outcome::new().with_status(status).with_requeue(requeue))
    }
}

impl Channels {
    /// What is stored, after the test that `testOnSave` asks for. That waits until the channel is usable.
    async fn state(
        &self,
        name: &str,
        channel: &AlertChannel,
        destination: Option<Destination>,
    ) -> Result<ChannelState, Trouble> {
        let mut state = self.0.store.channel(name).await?;
        if let Some(destination) = destination.filter(|_| trial::is_owed(channel, state.trial.as_ref())) {
            state.trial = Some(trial::run_once(&self.0, channel, destination).await?);
        }
        state.trial.take_if(|trial| Some(&trial.uid) != channel.metadata.uid.as_ref());
        Ok(state)
    }
}

fn enter_figures(status: &mut ChannelStatus, ChannelState { deliveries, trial }: ChannelState) {
    status.last_test_time = trial.as_ref().map(|trial| trial.at.into());
    status.last_test_result =
        trial.as_ref().map(|trial| if trial.error.is_none() { "success" } else { "failed" }.into());
    status.last_test_error = trial.and_then(|trial| trial.error);
    status.alerts_sent_total = deliveries.sent;
    status.last_alert_time = deliveries.last_sent.map(Time::from);
    status.alerts_failed_total = deliveries.failed;
    status.last_failed_time = deliveries.last_failed.map(Time::from);
    status.last_failed_error = deliveries.last_error;
    status.consecutive_failures = deliveries.consecutive_failures;
}

fn readiness(status: &ChannelStatus, unusable: Option<Unusable>, generation: i64) -> Condition {
    match unusable {
        Some(Unusable::Invalid(why)) => Condition::ready(false, AlertChannel::INVALID, why, generation),
        Some(Unusable::Unreadable(why)) => Condition::ready(false, AlertChannel::UNREADABLE, why, generation),
        None if status.consecutive_failures >= FAILURES_UNTIL_NOT_READY => {
            let last = status.last_failed_error.as_deref().unwrap_or_default();
            let why = format!(
                "{} attempts in a row have failed, the last because {last}",
                status.consecutive_failures
            );
            Condition::ready(false, "ConsecutiveFailures", why, generation)
        }
        None => Condition::ready(true, "Validated", "The channel and its Secret are valid", generation),
    }
}
