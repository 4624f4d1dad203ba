//! Connections that are opened on demand and used again. sqlx's own pool keeps to itself why a server cannot
//! be reached, and waits without limit for one that has fallen silent when a connection is handed back.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::engine::Connection;
use super::migrate::migrate;
use super::session::{Fault, Session, within};
use super::{Result, StoreError};
use crate::settings::Database;

/// For a turn, a connection and its migration together.
const WAIT_LIMIT: Duration = Duration::from_secs(20);
const CONNECT_LIMIT: Duration = Duration::from_secs(10);
const PING_LIMIT: Duration = Duration::from_secs(2);

pub struct Pool {
    database: Database,
    turns: Arc<Semaphore>,
    /// The last one used is the last.
    idle: Mutex<Vec<Pooled>>,
}

pub struct Pooled {
    pub connection: Connection,
    opened: Instant,
    used: Instant,
}

impl Pool {
    pub fn new(database: &Database, size: u32) -> Arc<Self> {
        let turns = Arc::new(Semaphore::new(size as usize));
        Arc::new(Self { database: database.clone(), turns, idle: Mutex::default() })
    }

    pub fn is_sqlite(&self) -> bool {
        matches!(self.database, Database::Sqlite(_))
    }

    pub async fn session(self: &Arc<Self>) -> Result<Session> {
        within(WAIT_LIMIT, self.lend()).await.map_err(|fault| self.error(&fault))
    }

    async fn lend(self: &Arc<Self>) -> std::result::Result<Session, Fault> {
        let turn = self.turns.clone().acquire_owned().await.map_err(Fault::other)?;
        if let Some(mut pooled) = self.take_idle() {
            if within(PING_LIMIT, pooled.connection.ping()).await.is_ok() {
                return Ok(Session::new(self.clone(), pooled, turn));
            }
            self.idle.lock().clear();
        }
        // A migration goes on when its caller has stopped waiting.
        tokio::spawn(self.clone().open(turn)).await.map_err(Fault::other)?
    }

    async fn open(self: Arc<Self>, turn: OwnedSemaphorePermit) -> std::result::Result<Session, Fault> {
        let mut connection = within(CONNECT_LIMIT, Connection::open(&self.database)).await?;
        migrate(&mut connection).await?;
        let now = Instant::now();
        Ok(Session::new(self, Pooled { connection, opened: now, used: now }, turn))
    }

    fn take_idle(&self) -> Option<Pooled> {
        let mut idle = self.idle.lock();
        if let Database::Postgres(server) | Database::Mysql(server) = &self.database {
            let lasts = |since: Instant, limit: Duration| limit.is_zero() || since.elapsed() < limit;
            idle.retain(|one| {
                lasts(one.opened, server.conn_max_lifetime) && lasts(one.used, server.conn_max_idle_time)
            });
        }
        idle.pop()
    }

    pub fn hand_back(&self, mut pooled: Pooled) {
        pooled.connection.shrink_buffers();
        self.idle.lock().push(Pooled { used: Instant::now(), ..pooled });
    }

    pub fn error(&self, fault: &Fault) -> StoreError {
        let place = match &self.database {
            Database::Sqlite(path) => format!("SQLite database {}", path.display()),
            Database::Postgres(at) => {
                format!("PostgreSQL database {} at {}:{}", at.database, at.host, at.port)
            }
            Database::Mysql(at) => format!("MySQL database {} at {}:{}", at.database, at.host, at.port),
        };
        StoreError::new(format!("{place}: {fault}"))
    }
}
