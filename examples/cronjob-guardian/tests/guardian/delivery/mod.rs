//! From the outbox to the channels, and the status of an AlertChannel.

mod email;
mod mailpit;
mod outbox;
mod pagerduty;
mod secrets;
mod slack;
mod status;
mod webhook;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use cronjob_guardian::crd::Severity;
use cronjob_guardian::model::{AlertContext, Effect, Kind, Notification, OutboxMessage, Ref};
use cronjob_guardian::settings::{Database, Settings, Storage};
use cronjob_guardian::store::{Committed, Store};
use jiff::Timestamp;
use orkestra_tests::{Value, block_on, condition, json};

use crate::fixture::{CHANNEL, Guardian, Run, Stage, ago};

/// Has a monitor send the failures of all CronJobs to these channels.
fn route(stage: &Stage<'_>, channels: &[&str]) {
    let references: Vec<_> = channels.iter().map(|name| json!({"name": name})).collect();
    stage.monitor("all", json!({"alerting": {"channelRefs": references}}));
}

/// Makes a CronJob whose one run has failed.
fn fail(stage: &Stage<'_>, cronjob: &str) {
    stage.cronjob(cronjob, "0 3 * * *");
    stage.job(cronjob, &format!("{cronjob}-1"), &Run::failed(ago(60), ago(50)).exit(137, "OOMKilled"));
}

fn recover(stage: &Stage<'_>, cronjob: &str) {
    stage.job(cronjob, &format!("{cronjob}-2"), &Run::succeeded(ago(20), ago(10)));
}

/// A failure with these logs, which no Pod of the shared API server could give.
fn notification(cronjob: &str, logs: &str) -> Notification {
    Notification {
        kind: Kind::JobFailed,
        severity: Severity::Critical,
        resolved: false,
        message: "The Job failed.".into(),
        at: Timestamp::now(),
        cronjob: Ref::new("shop", cronjob),
        monitor: Ref::new("shop", "all"),
        context: AlertContext { logs: Some(logs.into()), ..Default::default() },
    }
}

fn store(stage: &Stage<'_>) -> Store {
    let database = Database::Sqlite(stage.folder().join("guardian.db"));
    block_on(async { Store::new(&Storage { database, ..Settings::default().storage }).unwrap() })
}

/// Leaves messages in the outbox, for a program that is yet to start.
fn post(stage: &Stage<'_>, messages: impl IntoIterator<Item = (String, Notification)>) {
    let send = |(channel, notification): (String, Notification)| {
        let alert_id = format!("{:032x}", fastrand::u128(..));
        Effect::Send(OutboxMessage {
            alert_id,
            channel,
            due: notification.at,
            first: true,
            is_reminder: false,
            notification,
        })
    };
    let (store, effects) = (store(stage), messages.into_iter().map(send).collect::<Vec<_>>());
    let committed = block_on(store.commit(&Ref::new("shop", "gone"), &Default::default(), &effects));
    assert_eq!(committed.unwrap(), Committed::Done);
}

/// Waits until a channel's status is as wanted, and returns it.
#[track_caller]
fn status(stage: &Stage<'_>, channel: &str, is_wanted: impl Fn(&Value) -> bool) -> Value {
    stage.wait(CHANNEL, channel, |channel| is_wanted(&channel["status"]))["status"].take()
}

/// Waits until a channel is not ready for this reason, and returns the message.
#[track_caller]
fn complaint(stage: &Stage<'_>, channel: &str, reason: &str) -> String {
    let channel = stage.reaches(CHANNEL, channel, reason);
    assert_eq!(channel["status"]["ready"], false);
    text(&condition(&channel, "Ready")["message"]).to_owned()
}

/// Waits until so many messages are in a channel's part of the outbox.
#[track_caller]
fn waiting(guardian: &Guardian<'_>, channel: &str, count: u64) {
    guardian.api_until(&format!("/channels/{channel}"), |channel| channel["stats"]["waiting"] == count);
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Lets a test change what its server does.
#[derive(Clone, Default)]
struct Switch(Arc<AtomicBool>);

impl Switch {
    fn turn_on(&self) {
        self.0.store(true, Ordering::SeqCst);
    }

    fn is_on(&self) -> bool {
        self.0.load(Ordering::SeqCst)
    }
}
