//! The database: SQLite, PostgreSQL or MySQL. All persistent state is here, so any replica can answer requests.

mod alerts;
mod channels;
mod engine;
mod error;
mod migrate;
mod outbox;
mod pool;
mod pruning;
mod runs;
mod session;
mod sql;
mod states;

use std::sync::Arc;

use jiff::Timestamp;

pub use self::error::{Result, StoreError};
use self::pool::Pool;
use self::session::Session;
use self::sql::{Sql, sql};
use crate::crd::Severity;
use crate::model::{Alert, Notification, Ref};
use crate::settings::{Database, SslMode, Storage};

const SQLITE_READERS: u32 = 3;

/// Times are stored to the microsecond.
#[derive(Clone)]
pub struct Store {
    readers: Arc<Pool>,
    /// SQLite allows one writer at a time, so writers queue here. With a server, this is the same pool as `readers`.
    writers: Arc<Pool>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Committed {
    Done,
    /// The state has changed since it was read. Nothing was stored.
    Conflict,
    /// The Job is already recorded. Nothing was stored.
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
    /// A cursor: only runs listed after the one with this start time and id.
    pub after: Option<(Timestamp, i64)>,
}

#[derive(Debug, Clone, Default)]
pub struct AlertFilter {
    pub severity: Option<Severity>,
    pub since: Option<Timestamp>,
    pub cronjob: Option<Ref>,
    pub namespaces: Option<Vec<String>>,
    /// A part of `namespace/name`.
    pub search: Option<String>,
    pub is_resolved: Option<bool>,
    /// A cursor: only alerts listed after the one with this `since` and id.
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

/// A summary of one channel's waiting messages.
#[derive(Debug, Clone, PartialEq)]
pub struct Queue {
    pub channel: String,
    pub waiting: u64,
    /// The earliest time at which `claim` can return a message.
    pub next: Timestamp,
}

/// A message that is being delivered.
#[derive(Debug, Clone, PartialEq)]
pub struct Claimed {
    pub id: i64,
    pub alert_id: String,
    pub channel: String,
    /// The number of attempts, including this one.
    pub attempts: u32,
    /// Whether a later message with the same key is due.
    pub is_followed: bool,
    pub notification: Notification,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Disposition {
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
    /// Connecting and migrating happen at first use, so that Guardian can start during a database outage.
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
        if server.ssl_mode == SslMode::VerifyCa && server.ssl_root_cert.is_none() {
            return Err(StoreError::new(
                "the database's ssl-mode verify-ca needs an ssl-root-cert; for a public CA, use verify-full",
            ));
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
        Session::open(&self.readers).await
    }

    /// Begins a transaction.
    async fn write(&self) -> Result<Session> {
        Session::open(&self.writers).await?.begin().await
    }
}
