//! Test alerts. They bypass the outbox and the rate limits, because someone is waiting for the result.

use jiff::Timestamp;

use super::attempt::Outgoing;
use super::channels::Destination;
use super::error::ChannelError;
use crate::crd::channel::AlertChannel;
use crate::error::Unavailable;
use crate::guardian::Guardian;
use crate::model::{Notification, TestResult};

/// Whether `testOnSave` is set and this generation of the channel has not been tested.
pub fn is_due(channel: &AlertChannel, last: Option<&TestResult>) -> bool {
    let wanted = test_result(channel, None);
    channel.spec.test_on_save
        && last.is_none_or(|last| last.uid != wanted.uid || last.generation < wanted.generation)
}

/// Whether the channel still exists. Results are stored by name, and the reconcile of a deleted channel can overlap
/// with that of a new one of its name.
pub fn is_current(guardian: &Guardian, channel: &AlertChannel) -> Result<bool, Unavailable> {
    let cached = guardian.cluster.channels.get("", channel.metadata.name.as_deref().unwrap_or_default())?;
    Ok(cached.is_some_and(|cached| cached.metadata.uid == channel.metadata.uid))
}

/// Sends a test alert and stores the result. A channel that is unusable was not tested, and its status says why.
pub async fn run(
    guardian: &Guardian,
    channel: &AlertChannel,
    destination: Result<Destination, ChannelError>,
) -> Result<TestResult, Unavailable> {
    let name = channel.metadata.name.clone().unwrap_or_default();
    let error = match destination {
        Ok(destination) => send(destination, Notification::test(&name, Timestamp::now())).await,
        Err(unusable) => return Ok(test_result(channel, Some(unusable.to_string()))),
    };
    let result = test_result(channel, error);
    if is_current(guardian, channel)? {
        guardian.store.save_test_result(&name, &result).await?;
    }
    Ok(result)
}

/// Like [`run`], but stores the attempt first. Otherwise a database that rejects writes would cause a test in
/// every reconcile.
pub async fn run_once(
    guardian: &Guardian,
    channel: &AlertChannel,
    destination: Destination,
) -> Result<TestResult, Unavailable> {
    let begun = test_result(channel, Some("the test has not ended".into()));
    guardian.store.save_test_result(channel.metadata.name.as_deref().unwrap_or_default(), &begun).await?;
    run(guardian, channel, Ok(destination)).await
}

/// Sends from a separate task, so that a caller who disconnects cannot cancel it between trigger and resolve.
async fn send(destination: Destination, notification: Notification) -> Option<String> {
    let sending = tokio::spawn(async move {
        let id = format!("test-{:032x}", fastrand::u128(..));
        destination.send_test(&Outgoing { id: &id, notification: &notification }).await
    });
    match sending.await {
        Ok(Ok(sent)) => sent.warning,
        Ok(Err(failure)) => Some(failure.message),
        Err(_) => Some("the test was interrupted".into()),
    }
}

fn test_result(channel: &AlertChannel, error: Option<String>) -> TestResult {
    let (uid, generation) = (channel.metadata.uid.clone(), channel.metadata.generation);
    TestResult {
        at: Timestamp::now(),
        error,
        uid: uid.unwrap_or_default(),
        generation: generation.unwrap_or_default(),
    }
}
