//! One caller's use of a pooled connection, with a timeout on every statement.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::OwnedSemaphorePermit;

use super::engine::{Connection, STATEMENT_TIMEOUT};
use super::error::{DbError, Result, StoreError, with_timeout};
use super::pool::{Pool, Pooled};
use super::sql::{Row, Sql};

/// Covers waiting for a permit, connecting and migrating.
const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(20);

/// If a session is dropped during a statement or a transaction, its connection is closed, and the database
/// rolls back what was not committed.
pub struct Session {
    pool: Arc<Pool>,
    pooled: Option<Pooled>,
    is_in_statement: bool,
    is_in_transaction: bool,
    _permit: OwnedSemaphorePermit,
}

/// Calls a method of the connection with the statement timeout.
macro_rules! limited {
    ($session:ident.$method:ident($($argument:expr),*)) => {{
        $session.is_in_statement = true;
        let outcome = with_timeout(STATEMENT_TIMEOUT, $session.connection()?.$method($($argument),*)).await;
        $session.is_in_statement = outcome.is_err();
        outcome
    }};
}

impl Session {
    pub async fn open(pool: &Arc<Pool>) -> Result<Self> {
        with_timeout(ACQUIRE_TIMEOUT, Self::acquire(pool.clone())).await.map_err(|error| pool.error(&error))
    }

    async fn acquire(pool: Arc<Pool>) -> std::result::Result<Self, DbError> {
        let permit = pool.permit().await?;
        if let Some(pooled) = pool.reuse().await {
            return Ok(Self::new(pool, pooled, permit));
        }
        // Connect in a separate task, so that a migration continues after its caller has timed out.
        let connecting = async move { pool.connect().await.map(|pooled| Self::new(pool, pooled, permit)) };
        tokio::spawn(connecting).await.map_err(DbError::other)?
    }

    fn new(pool: Arc<Pool>, pooled: Pooled, permit: OwnedSemaphorePermit) -> Self {
        Self { pool, pooled: Some(pooled), is_in_statement: false, is_in_transaction: false, _permit: permit }
    }

    fn connection(&mut self) -> Result<&mut Connection> {
        let pooled = self.pooled.as_mut().ok_or_else(|| StoreError::new("the connection is closed"))?;
        Ok(&mut pooled.connection)
    }

    pub async fn begin(mut self) -> Result<Self> {
        self.is_in_transaction = true;
        limited!(self.begin()).map_err(|error| self.pool.error(&error))?;
        Ok(self)
    }

    pub async fn commit(self) -> Result<()> {
        self.end(true).await
    }

    pub async fn roll_back(self) -> Result<()> {
        self.end(false).await
    }

    async fn end(mut self, keep: bool) -> Result<()> {
        limited!(self.end(keep)).map_err(|error| self.pool.error(&error))?;
        self.is_in_transaction = false;
        Ok(())
    }

    /// Returns the number of affected rows.
    pub async fn execute(&mut self, sql: Sql) -> Result<u64> {
        limited!(self.execute(sql)).map_err(|error| self.pool.error(&error))
    }

    /// Returns false on a unique violation, after which the transaction can only be rolled back.
    pub async fn insert(&mut self, sql: Sql) -> Result<bool> {
        match limited!(self.execute(sql)) {
            Ok(_) => Ok(true),
            Err(DbError::Driver(sqlx::Error::Database(error))) if error.is_unique_violation() => Ok(false),
            Err(error) => Err(self.pool.error(&error)),
        }
    }

    /// Inserts a row, or applies the assignments to the existing row with its key.
    pub async fn upsert(&mut self, insert: Sql, key: &'static str, assignments: Sql) -> Result<()> {
        let sql = insert.then(self.connection()?.or_update(key)).then(assignments);
        self.execute(sql).await.map(drop)
    }

    pub async fn map<T: Send>(&mut self, sql: Sql, read: fn(&Row) -> Result<T>) -> Result<Vec<T>> {
        let mut all = Vec::new();
        let mut keep = |row| all.push(read(&row));
        limited!(self.each(sql, &mut keep)).map_err(|error| self.pool.error(&error))?;
        all.into_iter().collect()
    }

    pub async fn row(&mut self, sql: Sql) -> Result<Option<Row>> {
        let mut last = None;
        let mut keep = |row| last = Some(row);
        limited!(self.each(sql, &mut keep)).map_err(|error| self.pool.error(&error))?;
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
            self.pool.release(pooled);
        }
    }
}
