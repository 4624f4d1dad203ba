//! New databases, and things to put into them.

use std::sync::LazyLock;

use cronjob_guardian::crd::Severity;
use cronjob_guardian::model::*;
use cronjob_guardian::settings::{Database, Settings, Storage};
use cronjob_guardian::store::*;
use jiff::Timestamp;
use tempfile::TempDir;

use crate::servers::{self, Server};

pub static POSTGRES: LazyLock<Server> = LazyLock::new(Server::postgres);
pub static MYSQL: LazyLock<Server> = LazyLock::new(Server::mysql);
pub const ALL: Page = Page { limit: u32::MAX, offset: 0 };

pub struct Db {
    pub database: Database,
    store: Store,
    _folder: Option<TempDir>,
}

impl std::ops::Deref for Db {
    type Target = Store;

    fn deref(&self) -> &Store {
        &self.store
    }
}

pub fn store(database: Database) -> Result<Store> {
    Store::new(&Storage { database, ..Settings::default().storage })
}

impl Db {
    pub fn at(database: Database) -> Self {
        Self { store: store(database.clone()).unwrap(), database, _folder: None }
    }

    pub fn sqlite() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("not yet/there?mode=ro.db");
        Self { _folder: Some(folder), ..Self::at(Database::Sqlite(path)) }
    }

    pub fn postgres() -> Self {
        Self::at(POSTGRES.database())
    }

    pub fn mysql() -> Self {
        Self::at(MYSQL.database())
    }

    /// The store of another process.
    pub fn replica(&self) -> Store {
        store(self.database.clone()).unwrap()
    }

    /// Runs statements on a connection of their own, which lasts as long as what is returned.
    pub async fn sql(&self, statements: &str) -> Box<dyn Send> {
        servers::run_sql(&self.database, statements).await
    }

    pub async fn try_to_apply(&self, cronjob: &Ref, effects: &[Effect]) -> Result<Committed> {
        self.commit(cronjob, &self.state(cronjob).await?, effects).await
    }

    pub async fn apply(&self, cronjob: &Ref, effects: &[Effect]) {
        assert_eq!(self.try_to_apply(cronjob, effects).await.unwrap(), Committed::Done);
    }

    pub async fn job_names(&self, cronjob: &Ref, filter: &RunFilter, page: Page) -> Vec<String> {
        self.runs(cronjob, filter, page).await.unwrap().into_iter().map(|run| run.job_name).collect()
    }

    /// Delivers all that a channel can have at a time, and returns the texts.
    pub async fn drain(&self, channel: &str, now: Timestamp) -> Vec<String> {
        let mut messages = Vec::new();
        while let Some(claimed) = self.claim(channel, now).await.unwrap() {
            self.finish_attempt(&claimed, Disposition::Delivered(now), &Deliveries::default()).await.unwrap();
            messages.push(claimed.notification.message);
        }
        messages
    }
}

/// A time this many seconds after the tests' fixed start.
pub fn at(seconds: i64) -> Timestamp {
    Timestamp::from_microsecond((1_800_000_000 + seconds) * 1_000_000 + 123_456).unwrap()
}

pub fn backup() -> Ref {
    Ref::new("shop", "backup")
}

pub fn report() -> Ref {
    Ref::new("shop", "report")
}

/// A success that took ten seconds.
pub fn run(cronjob: &Ref, job_name: &str, started: i64) -> Run {
    Run {
        cronjob: cronjob.clone(),
        cronjob_uid: "first".into(),
        job_name: job_name.into(),
        job_uid: format!("{cronjob}/{job_name}/{started}"),
        started: at(started),
        ended: at(started + 10),
        succeeded: true,
        ..Run::default()
    }
}

pub fn record(run: Run) -> Effect {
    Effect::Record(run, Details::default())
}

pub fn alert(id: &str, since: i64) -> Alert {
    Alert {
        id: id.into(),
        monitor: Ref::new("shop", "all"),
        kind: Kind::JobFailed,
        severity: Severity::Critical,
        since: at(since),
        message: "it failed".into(),
        exit_code: Some(1),
        reason: None,
        suggested_fix: None,
        job_name: None,
        occurred: None,
    }
}

/// The first message of an alert. Those about one CronJob have the same key.
pub fn outbox_message(
    cronjob: &Ref,
    alert_id: &str,
    channel: &str,
    due: i64,
    message: &str,
) -> OutboxMessage {
    let notification = Notification {
        kind: Kind::JobFailed,
        severity: Severity::Critical,
        resolved: false,
        message: message.into(),
        at: at(due),
        cronjob: cronjob.clone(),
        monitor: Ref::new("shop", "all"),
        context: AlertContext::default(),
    };
    OutboxMessage {
        alert_id: alert_id.into(),
        channel: channel.into(),
        due: at(due),
        first: true,
        is_reminder: false,
        notification,
    }
}

/// Ends an alert about `backup`, and says "over" to these channels.
pub fn close(alert_id: &str, time: i64, channels: &[&str]) -> Effect {
    let resolution = |channel: &&str| {
        let outbox_message = outbox_message(&backup(), alert_id, channel, time, "over");
        OutboxMessage {
            first: false,
            notification: Notification { resolved: true, ..outbox_message.notification },
            ..outbox_message
        }
    };
    Effect::Close {
        alert_id: alert_id.into(),
        at: at(time),
        resolutions: channels.iter().map(resolution).collect(),
    }
}
