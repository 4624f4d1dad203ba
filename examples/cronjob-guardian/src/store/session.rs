//! One caller's use of a connection, with a time limit on every statement.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::OwnedSemaphorePermit;

use super::engine::Connection;
use super::pool::{Pool, Pooled};
use super::sql::{Row, Sql};
use super::{Result, StoreError};

pub const STATEMENT_LIMIT: Duration = Duration::from_secs(15);

/// What went wrong, without the place.
pub enum Fault {
    Driver(sqlx::Error),
    Other(String),
}

impl Fault {
    pub fn other(cause: impl ToString) -> Self {
        Self::Other(cause.to_string())
    }
}

impl From<sqlx::Error> for Fault {
    fn from(error: sqlx::Error) -> Self {
        Self::Driver(error)
    }
}

impl From<StoreError> for Fault {
    fn from(error: StoreError) -> Self {
        Self::other(error)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Driver(sqlx::Error::Database(error)) => f.write_str(error.message()),
            Self::Driver(sqlx::Error::Io(error)) => error.fmt(f),
            Self::Driver(error) => error.fmt(f),
            Self::Other(cause) => f.write_str(cause),
        }
    }
}

pub async fn within<T, E: Into<Fault>>(
    limit: Duration,
    work: impl Future<Output = std::result::Result<T, E>>,
) -> std::result::Result<T, Fault> {
    match tokio::time::timeout(limit, work).await {
        Ok(outcome) => outcome.map_err(Into::into),
        Err(_) => Err(Fault::Other(format!("no answer within {} s", limit.as_secs()))),
    }
}

/// If it is dropped in a statement or a transaction, its connection is closed, and the database undoes what
/// was not committed.
pub struct Session {
    pool: Arc<Pool>,
    pooled: Option<Pooled>,
    is_in_statement: bool,
    is_in_transaction: bool,
    _turn: OwnedSemaphorePermit,
}

/// Runs a method of the connection within the limit.
macro_rules! limited {
    ($session:ident.$method:ident($($argument:expr),*)) => {{
        $session.is_in_statement = true;
        let outcome = within(STATEMENT_LIMIT, $session.connection()?.$method($($argument),*)).await;
        $session.is_in_statement = outcome.is_err();
        outcome
    }};
}

impl Session {
    pub fn new(pool: Arc<Pool>, pooled: Pooled, turn: OwnedSemaphorePermit) -> Self {
        Self { pool, pooled: Some(pooled), is_in_statement: false, is_in_transaction: false, _turn: turn }
    }

    fn connection(&mut self) -> Result<&mut Connection> {
        let pooled = self.pooled.as_mut().ok_or_else(|| StoreError::new("the connection is closed"))?;
        Ok(&mut pooled.connection)
    }

    pub async fn begin(mut self) -> Result<Self> {
        self.is_in_transaction = true;
        limited!(self.begin()).map_err(|fault| self.pool.error(&fault))?;
        Ok(self)
    }

    pub async fn commit(self) -> Result<()> {
        self.end(true).await
    }

    pub async fn roll_back(self) -> Result<()> {
        self.end(false).await
    }

    async fn end(mut self, keep: bool) -> Result<()> {
        limited!(self.end(keep)).map_err(|fault| self.pool.error(&fault))?;
        self.is_in_transaction = false;
        Ok(())
    }

    /// Says how many rows it concerned.
    pub async fn execute(&mut self, sql: Sql) -> Result<u64> {
        limited!(self.execute(sql)).map_err(|fault| self.pool.error(&fault))
    }

    /// Whether the row was new. If not, the transaction can only be rolled back.
    pub async fn insert(&mut self, sql: Sql) -> Result<bool> {
        match limited!(self.execute(sql)) {
            Ok(_) => Ok(true),
            Err(Fault::Driver(sqlx::Error::Database(error))) if error.is_unique_violation() => Ok(false),
            Err(fault) => Err(self.pool.error(&fault)),
        }
    }

    /// Inserts a row, or makes the assignments to the one that has its key.
    pub async fn upsert(&mut self, insert: Sql, key: &'static str, assignments: Sql) -> Result<()> {
        let sql = insert.then(self.connection()?.or_update(key)).then(assignments);
        self.execute(sql).await.map(drop)
    }

    pub async fn map<T: Send>(&mut self, sql: Sql, read: fn(&Row) -> Result<T>) -> Result<Vec<T>> {
        let mut all = Vec::new();
        let mut keep = |row| all.push(read(&row));
        limited!(self.each(sql, &mut keep)).map_err(|fault| self.pool.error(&fault))?;
        all.into_iter().collect()
    }

    pub async fn row(&mut self, sql: Sql) -> Result<Option<Row>> {
        let mut last = None;
        let mut keep = |row| last = Some(row);
        limited!(self.each(sql, &mut keep)).map_err(|fault| self.pool.error(&fault))?;
        Ok(last)
    }

    pub async fn count(&mut self, sql: Sql) -> Result<u64> {
        self.row(sql).await?.map_or(Ok(0), |row| row.count(0))
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if let Some(pooled) = self.pooled.take().filter(|_| !self.is_in_statement && !self.is_in_transaction)
        {
            self.pool.hand_back(pooled);
        }
    }
}
