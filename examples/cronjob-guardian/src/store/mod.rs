//! The database: SQLite, PostgreSQL or MySQL. It is the only memory, so any replica can answer from it.

mod alerts;
mod channels;
mod dossiers;
mod engine;
mod migrate;
mod outbox;
mod pool;
mod pruning;
mod runs;
mod session;
mod sql;

use std::sync::Arc;

use jiff::Timestamp;

use self::pool::Pool;
use self::session::Session;
use self::sql::{Sql, sql};
use crate::model::{Alert, Notice, Ref, Severity};
use crate::settings::{Database, Storage};

const SQLITE_READERS: u32 = 3;

/// It keeps times to the microsecond.
#[derive(Clone)]
pub struct Store {
    readers: Arc<Pool>,
    /// SQLite takes one writer at a time, so they queue here. With a server, the same pool as `readers`.
    writers: Arc<Pool>,
}

/// Its message holds no password.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct StoreError {
    message: String,
}

impl StoreError {
    fn new(message: impl Into<String>) -> Self {
        Self { message: message.into() }
    }
}

pub type Result<T> = std::result::Result<T, StoreError>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Committed {
    Done,
    /// The dossier has changed since it was read. Nothing was stored.
    Conflict,
    /// The Job has a run already. Nothing was stored.
    AlreadyRecorded,
}

#[derive(Debug, Clone, Copy)]
pub struct Page {
    pub limit: u32,
    pub offset: u32,
}

impl Page {
    fn sql(self) -> Sql {
        sql!("LIMIT ? OFFSET ?", self.limit, self.offset)
    }
}

#[derive(Debug, Clone, Default)]
pub struct RunFilter {
    pub succeeded: Option<bool>,
    /// Runs that started then or later.
    pub since: Option<Timestamp>,
    /// Runs that come after the one with this start and id, in the order of a listing.
    pub after: Option<(Timestamp, i64)>,
}

#[derive(Debug, Clone, Default)]
pub struct AlertFilter {
    pub severity: Option<Severity>,
    pub since: Option<Timestamp>,
    pub cronjob: Option<Ref>,
    /// Alerts that come after the one with this `since` and id, in the order of a listing.
    pub after: Option<(Timestamp, String)>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct PastAlert {
    pub cronjob: Ref,
    pub alert: Alert,
    pub resolved: Option<Timestamp>,
    /// The channels that accepted it.
    pub channels: Vec<String>,
}

/// What waits for one channel.
#[derive(Debug, Clone, PartialEq)]
pub struct Queue {
    pub channel: String,
    pub waiting: u64,
    /// When `claim` will next find something, at the earliest.
    pub next: Timestamp,
}

/// A message that is being delivered.
#[derive(Debug, Clone, PartialEq)]
pub struct Claimed {
    pub id: i64,
    pub alert_id: String,
    pub channel: String,
    /// This one included.
    pub attempts: u32,
    /// Whether a later message with the same key is due.
    pub is_followed: bool,
    pub notice: Notice,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fate {
    Delivered(Timestamp),
    RetryAt(Timestamp),
    Abandoned,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Totals {
    pub runs: u64,
    pub runs_with_details: u64,
    pub oldest_run: Option<Timestamp>,
    pub alerts: u64,
    pub waiting_messages: u64,
}

impl Store {
    /// Connects and migrates at first use, so that a database that is away does not keep the program from
    /// starting.
    pub fn new(settings: &Storage) -> Result<Self> {
        let database = &settings.database;
        let (Database::Postgres(server) | Database::Mysql(server)) = database else {
            return Ok(Self {
                readers: Pool::new(database, SQLITE_READERS),
                writers: Pool::new(database, 1),
            });
        };
        if server.max_open_conns == 0 {
            return Err(StoreError::new("the database's pool.max-open-conns must be at least 1"));
        }
        if let Some(path) = &server.ssl_root_cert {
            std::fs::read(path).map_err(|error| {
                StoreError::new(format!(
                    "cannot read the database's ssl-root-cert {}: {error}",
                    path.display()
                ))
            })?;
        }
        let pool = Pool::new(database, server.max_open_conns);
        Ok(Self { readers: pool.clone(), writers: pool })
    }

    pub async fn ping(&self) -> Result<()> {
        self.read().await?.count(sql!("SELECT COUNT(*) FROM schema_versions")).await.map(drop)
    }

    pub async fn totals(&self) -> Result<Totals> {
        let mut session = self.read().await?;
        let oldest = session.row(sql!("SELECT MIN(started) FROM runs")).await?;
        Ok(Totals {
            oldest_run: oldest.map_or(Ok(None), |row| row.optional_time(0))?,
            runs: session.count(sql!("SELECT COUNT(*) FROM runs")).await?,
            runs_with_details: session.count(sql!("SELECT COUNT(*) FROM run_details")).await?,
            alerts: session.count(sql!("SELECT COUNT(*) FROM alerts")).await?,
            waiting_messages: session.count(sql!("SELECT COUNT(*) FROM outbox")).await?,
        })
    }

    async fn read(&self) -> Result<Session> {
        self.readers.session().await
    }

    /// Begins a transaction.
    async fn write(&self) -> Result<Session> {
        self.writers.session().await?.begin().await
    }
}
