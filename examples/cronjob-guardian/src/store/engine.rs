//! A connection to any of the three databases, and the differences between them.

use std::path::Path;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use rustls::RootCertStore;
use sqlx::error::DatabaseError;
use sqlx::mysql::{MySqlConnectOptions, MySqlSslMode};
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection as _, MySqlConnection, PgConnection, SqliteConnection};

use super::sql::{Row, Sql, Value, sql};
use crate::settings::{Database, Server, SslMode};

pub const STATEMENT_TIMEOUT: Duration = Duration::from_secs(15);
/// SQLite's result code for a locked database. Extended codes have it in their low byte.
const SQLITE_BUSY: i32 = 5;

pub enum Connection {
    Sqlite(SqliteConnection),
    Postgres(PgConnection),
    Mysql(MySqlConnection),
}

macro_rules! on_any {
    ($connection:expr, $one:ident => $action:expr) => {
        match $connection {
            Connection::Sqlite($one) => $action,
            Connection::Postgres($one) => $action,
            Connection::Mysql($one) => $action,
        }
    };
}

macro_rules! query {
    ($sql:expr) => {
        $sql.values.into_iter().fold(sqlx::query(AssertSqlSafe($sql.text)), |query, value| match value {
            Value::Number(number) => query.bind(number),
            Value::Text(text) => query.bind(text),
            Value::Bytes(bytes) => query.bind(bytes),
        })
    };
}

impl Connection {
    pub async fn open(database: &Database) -> sqlx::Result<Self> {
        Ok(match database {
            Database::Sqlite(path) => Self::Sqlite(sqlite(path).await?),
            Database::Postgres(server) => Self::Postgres(postgres(server).connect().await?),
            Database::Mysql(server) => Self::Mysql(mysql(server).connect().await?),
        })
    }

    pub async fn ping(&mut self) -> sqlx::Result<()> {
        match self {
            Self::Sqlite(_) => Ok(()),
            Self::Postgres(one) => one.ping().await,
            Self::Mysql(one) => one.ping().await,
        }
    }

    pub fn shrink_buffers(&mut self) {
        on_any!(self, one => one.shrink_buffers());
    }

    /// Runs statements that have no parameters.
    pub async fn script(&mut self, text: &'static str) -> sqlx::Result<()> {
        on_any!(self, one => sqlx::raw_sql(text).execute(one).await.map(drop))
    }

    /// Returns the number of affected rows.
    pub async fn execute(&mut self, sql: Sql) -> sqlx::Result<u64> {
        let sql = self.with_placeholders(sql);
        on_any!(self, one => Ok(query!(sql).execute(one).await?.rows_affected()))
    }

    /// Visits each row as it arrives, because the driver's rows are far larger than the values read from them.
    pub async fn each(&mut self, sql: Sql, visit: &mut (dyn FnMut(Row) + Send)) -> sqlx::Result<()> {
        let sql = self.with_placeholders(sql);
        let mut rows = match self {
            Self::Sqlite(one) => query!(sql).fetch(one).map_ok(Row::Sqlite).boxed(),
            Self::Postgres(one) => query!(sql).fetch(one).map_ok(Row::Postgres).boxed(),
            Self::Mysql(one) => query!(sql).fetch(one).map_ok(Row::Mysql).boxed(),
        };
        while let Some(row) = rows.try_next().await? {
            visit(row);
        }
        Ok(())
    }

    fn with_placeholders(&self, sql: Sql) -> Sql {
        if matches!(self, Self::Postgres(_)) { sql.numbered() } else { sql }
    }

    /// Sets a server-side idle timeout, or the locks of a client that vanished would block the next leader. It
    /// uses READ COMMITTED, because at a stricter level MySQL would also lock the gaps between rows.
    pub async fn begin(&mut self) -> sqlx::Result<()> {
        self.script(match self {
            Self::Sqlite(_) => "BEGIN IMMEDIATE",
            Self::Postgres(_) => {
                "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '30s'"
            }
            Self::Mysql(_) => "SET wait_timeout = 30; SET TRANSACTION ISOLATION LEVEL READ COMMITTED; BEGIN",
        })
        .await
    }

    pub async fn end(&mut self, keep: bool) -> sqlx::Result<()> {
        self.script(match (&self, keep) {
            (Self::Mysql(_), true) => "COMMIT; SET wait_timeout = DEFAULT",
            (Self::Mysql(_), false) => "ROLLBACK; SET wait_timeout = DEFAULT",
            (_, true) => "COMMIT",
            (_, false) => "ROLLBACK",
        })
        .await
    }

    /// The upsert clause between an INSERT and the assignments to make if a row with this key exists.
    pub fn or_update(&self, key: &'static str) -> Sql {
        match self {
            Self::Mysql(_) => sql!("ON DUPLICATE KEY UPDATE"),
            _ => sql!("ON CONFLICT (").then(sql!(key)).then(sql!(") DO UPDATE SET")),
        }
    }
}

async fn sqlite(path: &Path) -> sqlx::Result<SqliteConnection> {
    if let Some(folder) = path.parent() {
        std::fs::create_dir_all(folder)
            .map_err(|error| std::io::Error::other(format!("cannot make its folder: {error}")))?;
    }
    // An absolute path is never taken for a URI or for `:memory:`.
    let options = SqliteConnectOptions::new()
        .filename(std::path::absolute(path)?)
        .create_if_missing(true)
        .journal_mode(SqliteJournalMode::Wal)
        .synchronous(SqliteSynchronous::Normal)
        .busy_timeout(Duration::from_secs(10))
        .pragma("cache_size", "-1024")
        .pragma("journal_size_limit", "16777216")
        // A container may have no folder for temporary files.
        .pragma("temp_store", "MEMORY")
        .row_buffer_size(512)
        .disable_statement_logging();
    loop {
        match options.connect().await {
            // SQLite ignores the busy timeout while another connection switches a new file to WAL.
            Err(sqlx::Error::Database(error)) if is_busy(&*error) => {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
            connected => return connected,
        }
    }
}

fn is_busy(error: &dyn DatabaseError) -> bool {
    error.code().and_then(|code| code.parse::<i32>().ok()).is_some_and(|code| code & 0xff == SQLITE_BUSY)
}

fn postgres(server: &Server) -> PgConnectOptions {
    let options = PgConnectOptions::new_without_pgpass()
        .host(&server.host)
        .port(server.port)
        .database(&server.database)
        .username(&server.username)
        .password(&server.password.0)
        .application_name("cronjob-guardian")
        .disable_statement_logging()
        .ssl_mode(match server.ssl_mode {
            SslMode::Disable => PgSslMode::Disable,
            SslMode::Prefer => PgSslMode::Prefer,
            SslMode::Require => PgSslMode::Require,
            SslMode::VerifyCa => PgSslMode::VerifyCa,
            SslMode::VerifyFull => PgSslMode::VerifyFull,
        });
    match &server.ssl_root_cert {
        Some(path) => options.ssl_root_cert(path),
        None => options.ssl_root_cert_from_pem(system_roots(server)),
    }
}

fn mysql(server: &Server) -> MySqlConnectOptions {
    let options = MySqlConnectOptions::new()
        .host(&server.host)
        .port(server.port)
        .database(&server.database)
        .username(&server.username)
        .disable_statement_logging()
        .ssl_mode(match server.ssl_mode {
            SslMode::Disable => MySqlSslMode::Disabled,
            SslMode::Prefer => MySqlSslMode::Preferred,
            SslMode::Require => MySqlSslMode::Required,
            SslMode::VerifyCa => MySqlSslMode::VerifyCa,
            SslMode::VerifyFull => MySqlSslMode::VerifyIdentity,
        });
    // MySQL distinguishes an empty password from no password.
    let options = if server.password.0.is_empty() { options } else { options.password(&server.password.0) };
    match &server.ssl_root_cert {
        Some(path) => options.ssl_ca(path),
        None => options.ssl_ca_from_pem(system_roots(server)),
    }
}

/// The system's CAs as PEM. They sign for anyone, so they count only where the server's name is checked too.
fn system_roots(server: &Server) -> Vec<u8> {
    if server.ssl_mode != SslMode::VerifyFull {
        return Vec::new();
    }
    let roots = rustls_native_certs::load_native_certs().certs.into_iter();
    // sqlx would refuse them all for one that it cannot parse.
    let usable = roots.filter(|root| RootCertStore::empty().add(root.clone()).is_ok());
    pem::encode_many(&usable.map(|root| pem::Pem::new("CERTIFICATE", &*root)).collect::<Vec<_>>())
        .into_bytes()
}
