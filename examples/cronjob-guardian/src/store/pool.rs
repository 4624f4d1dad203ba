//! A connection pool. sqlx's own pool hides why a server is unreachable, and waits without a timeout when a
//! connection to an unresponsive server is released.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::engine::Connection;
use super::error::{DbError, StoreError, with_timeout};
use super::migrate::migrate;
use crate::settings::Database;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const PING_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Pool {
    database: Database,
    permits: Arc<Semaphore>,
    /// The most recently used connection is last.
    idle: Mutex<Vec<Pooled>>,
}

pub struct Pooled {
    pub connection: Connection,
    opened: Instant,
    used: Instant,
}

impl Pool {
    pub fn new(database: &Database, size: u32) -> Arc<Self> {
        let permits = Arc::new(Semaphore::new(size as usize));
        Arc::new(Self { database: database.clone(), permits, idle: Mutex::default() })
    }

    pub fn is_sqlite(&self) -> bool {
        matches!(self.database, Database::Sqlite(_))
    }

    /// Waits until fewer connections are in use than the pool's size.
    pub async fn permit(&self) -> Result<OwnedSemaphorePermit, DbError> {
        self.permits.clone().acquire_owned().await.map_err(DbError::other)
    }

    /// Returns an idle connection that answers a ping. If one does not, all idle connections are closed.
    pub async fn reuse(&self) -> Option<Pooled> {
        let mut pooled = self.take_idle()?;
        if with_timeout(PING_TIMEOUT, pooled.connection.ping()).await.is_ok() {
            return Some(pooled);
        }
        self.idle.lock().clear();
        None
    }

    /// Opens a new connection, and migrates the database if it needs that.
    pub async fn connect(&self) -> Result<Pooled, DbError> {
        let mut connection = with_timeout(CONNECT_TIMEOUT, Connection::open(&self.database)).await?;
        migrate(&mut connection).await?;
        let now = Instant::now();
        Ok(Pooled { connection, opened: now, used: now })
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

    pub fn release(&self, mut pooled: Pooled) {
        pooled.connection.shrink_buffers();
        self.idle.lock().push(Pooled { used: Instant::now(), ..pooled });
    }

    pub fn error(&self, error: &DbError) -> StoreError {
        let database = match &self.database {
            Database::Sqlite(path) => format!("SQLite database {}", path.display()),
            Database::Postgres(at) => {
                format!("PostgreSQL database {} at {}:{}", at.database, at.host, at.port)
            }
            Database::Mysql(at) => format!("MySQL database {} at {}:{}", at.database, at.host, at.port),
        };
        StoreError::new(format!("{database}: {error}"))
    }
}
