//! Migrates the database to this release's schema. sqlx's own migrator takes no lock on SQLite, and needs
//! manual repair after an interrupted migration on MySQL.

use std::time::Duration;

use super::engine::{Connection, STATEMENT_TIMEOUT};
use super::error::{DbError, with_timeout};
use super::sql::sql;

/// A new index on millions of runs takes minutes.
const MIGRATION_TIMEOUT: Duration = Duration::from_mins(15);

struct Migration {
    sqlite: &'static str,
    postgres: &'static str,
    mysql: &'static str,
}

/// The first item is version 1. A released migration never changes.
const MIGRATIONS: [Migration; 1] = [Migration {
    sqlite: include_str!("../../migrations/sqlite/0001.sql"),
    postgres: include_str!("../../migrations/postgres/0001.sql"),
    mysql: include_str!("../../migrations/mysql/0001.sql"),
}];

const LATEST: i64 = MIGRATIONS.len() as i64;

/// After an error the caller must close the connection, which releases its locks.
pub async fn migrate(connection: &mut Connection) -> Result<(), DbError> {
    let version = match with_timeout(STATEMENT_TIMEOUT, version(connection)).await {
        Ok(version) if version >= LATEST => version,
        // The query fails on a new database. If it failed for another reason, the upgrade reports that error.
        Ok(_) | Err(DbError::Driver(sqlx::Error::Database(_))) => {
            with_timeout(MIGRATION_TIMEOUT, upgrade(connection)).await?
        }
        Err(error) => return Err(error),
    };
    if version > LATEST {
        return Err(DbError::Other(format!(
            "a newer release has brought it to schema version {version}, and this one knows only {LATEST}; \
             run that release, or restore a backup from before it"
        )));
    }
    Ok(())
}

async fn version(connection: &mut Connection) -> Result<i64, DbError> {
    let mut version = Ok(0);
    let query = sql!("SELECT COALESCE(MAX(version), 0) FROM schema_versions");
    connection.each(query, &mut |row| version = row.get(0)).await?;
    Ok(version?)
}

/// Returns the version before the upgrade.
async fn upgrade(connection: &mut Connection) -> Result<i64, DbError> {
    let (lock, unlock) = match connection {
        Connection::Sqlite(_) => ("BEGIN IMMEDIATE", "COMMIT"),
        Connection::Postgres(_) => (
            "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL client_min_messages = warning;
             SET LOCAL idle_in_transaction_session_timeout = '30s';
             SELECT pg_advisory_xact_lock(hashtext('cronjob-guardian'))",
            "COMMIT",
        ),
        // A lock's name is global to the server, and has at most 64 characters.
        Connection::Mysql(_) => (
            "SET wait_timeout = 30; DO GET_LOCK(CONCAT('cronjob-guardian ', CRC32(DATABASE())), 86400)",
            "DO RELEASE_ALL_LOCKS(); SET wait_timeout = DEFAULT",
        ),
    };
    connection.script(lock).await?;
    connection.script("CREATE TABLE IF NOT EXISTS schema_versions (version BIGINT PRIMARY KEY)").await?;
    let found = version(connection).await?;
    for (version, migration) in (1_i64..).zip(&MIGRATIONS).filter(|(version, _)| *version > found) {
        let script = match connection {
            Connection::Sqlite(_) => migration.sqlite,
            Connection::Postgres(_) => migration.postgres,
            Connection::Mysql(_) => migration.mysql,
        };
        let failed =
            |error| DbError::Other(format!("migration {version} failed: {}", DbError::Driver(error)));
        connection.script(script).await.map_err(failed)?;
        connection.execute(sql!("INSERT INTO schema_versions (version) VALUES (?)", version)).await?;
    }
    connection.script(unlock).await?;
    if found < LATEST {
        tracing::info!("Migrated the database from schema version {found} to {LATEST}");
    }
    Ok(found)
}
