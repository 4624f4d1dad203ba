//! Test alerts. They go around the outbox and the limits, since someone waits for the result.

use jiff::Timestamp;

use super::channels::{Destination, Letter, Unusable};
use crate::crd::channel::AlertChannel;
use crate::guardian::{Guardian, Trouble};
use crate::model::{Kind, Notice, Ref, Severity, Trial};

pub fn test_notice(channel: &str, at: Timestamp) -> Notice {
    Notice {
        kind: Kind::Test,
        severity: Severity::Info,
        resolved: false,
        message: format!("This is a test of the channel {channel}. Nothing is wrong."),
        at,
        cronjob: Ref::new("test", "example"),
        monitor: Ref::new("test", "example"),
        context: Default::default(),
    }
}

/// Whether `testOnSave` still owes this version of a channel its test.
pub fn is_owed(channel: &AlertChannel, last: Option<&Trial>) -> bool {
    let wanted = record(channel, None);
    channel.spec.test_on_save
        && last.is_none_or(|last| last.uid != wanted.uid || last.generation < wanted.generation)
}

/// Sends a test alert and stores how it went.
pub async fn run(
    guardian: &Guardian,
    channel: &AlertChannel,
    destination: Result<Destination, Unusable>,
) -> Result<Trial, Trouble> {
    let name = channel.metadata.name.clone().unwrap_or_default();
    let error = match destination {
        Ok(destination) => send(destination, test_notice(&name, Timestamp::now())).await,
        Err(unusable) => Some(unusable.to_string()),
    };
    let trial = record(channel, error);
    guardian.store.save_trial(&name, &trial).await?;
    Ok(trial)
}

/// As [`run`], but stores the attempt first: a database that takes no write must not cause a test in each pass.
pub async fn run_once(
    guardian: &Guardian,
    channel: &AlertChannel,
    destination: Destination,
) -> Result<Trial, Trouble> {
    let begun = record(channel, Some("the test has not ended".into()));
    guardian.store.save_trial(channel.metadata.name.as_deref().unwrap_or_default(), &begun).await?;
    run(guardian, channel, Ok(destination)).await
}

/// In a task of its own, so that a caller who hangs up cannot stop it between a trigger and its resolve.
async fn send(destination: Destination, notice: Notice) -> Option<String> {
    let sending = tokio::spawn(async move {
        let id = format!("test-{:032x}", fastrand::u128(..));
        destination.try_out(&Letter { id: &id, notice: &notice }).await
    });
    match sending.await {
        Ok(Ok(sent)) => sent.flaw,
        Ok(Err(setback)) => Some(setback.message),
        Err(_) => Some("the test was interrupted".into()),
    }
}

fn record(channel: &AlertChannel, error: Option<String>) -> Trial {
    let (uid, generation) = (channel.metadata.uid.clone(), channel.metadata.generation);
    Trial {
        at: Timestamp::now(),
        error,
        uid: uid.unwrap_or_default(),
        generation: generation.unwrap_or_default(),
    }
}
