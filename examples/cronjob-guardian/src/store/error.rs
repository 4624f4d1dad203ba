//! The errors of the store, and the timeout that turns a hang into one.

use std::fmt;
use std::time::Duration;

/// The message never contains a password.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct StoreError {
    message: String,
}

impl StoreError {
    pub(super) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into() }
    }
}

pub type Result<T> = std::result::Result<T, StoreError>;

/// An error that does not yet name the database. The pool adds that when it builds a [`StoreError`].
pub enum DbError {
    Driver(sqlx::Error),
    Other(String),
}

impl DbError {
    pub fn other(cause: impl ToString) -> Self {
        Self::Other(cause.to_string())
    }
}

impl From<sqlx::Error> for DbError {
    fn from(error: sqlx::Error) -> Self {
        Self::Driver(error)
    }
}

impl From<StoreError> for DbError {
    fn from(error: StoreError) -> Self {
        Self::other(error)
    }
}

impl fmt::Display for DbError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Driver(sqlx::Error::Database(error)) => f.write_str(error.message()),
            Self::Driver(sqlx::Error::Io(error)) => error.fmt(f),
            Self::Driver(error) => error.fmt(f),
            Self::Other(cause) => f.write_str(cause),
        }
    }
}

pub async fn with_timeout<T, E: Into<DbError>>(
    limit: Duration,
    work: impl Future<Output = std::result::Result<T, E>>,
) -> std::result::Result<T, DbError> {
    match tokio::time::timeout(limit, work).await {
        Ok(outcome) => outcome.map_err(Into::into),
        Err(_) => Err(DbError::Other(format!("no answer within {} s", limit.as_secs()))),
    }
}
