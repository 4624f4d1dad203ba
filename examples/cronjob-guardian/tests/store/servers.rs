//! Real database servers on loopback, which end with the tests' process however that ends.
#![allow(dead_code, reason = "each test program that includes this file uses a part of it")]

use std::fs;
use std::io::Write;
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use cronjob_guardian::settings::{self, Database, Password, SslMode};
use orkestra_tests::{block_on, eventually, folder_with, from_conda_forge, repository};
use sqlx::mysql::MySqlConnectOptions;
use sqlx::postgres::PgConnectOptions;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AssertSqlSafe, ConnectOptions};
use tempfile::TempDir;

/// That of the user `guardian`, with what would break a URL.
pub const PASSWORD: &str = "s3cret:@/#?% ü";
/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;
/// Runs a server until a line comes. If the input ends instead, the tests are gone and its folder goes too.
const KEEPER: &str =
    r#""$@" >log 2>&1 & read -r _; asked=$?; kill -"$0" $!; wait; [ $asked = 0 ] || rm -rf "$PWD""#;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Kind {
    Postgres,
    Mysql,
}

/// It offers TLS, with a certificate for 127.0.0.1.
pub struct Server {
    kind: Kind,
    folder: TempDir,
    programs: PathBuf,
    port: u16,
    keeper: Option<Child>,
    databases: AtomicU32,
}

impl Server {
    pub fn postgres() -> Self {
        let mut server = Self::new(Kind::Postgres, postgres_programs);
        if server.folder.path().metadata().unwrap().uid() == 0 {
            for name in ["", "server.key"] {
                chown(server.folder.path().join(name), Some(NOBODY), None).unwrap();
            }
        }
        server.initialize(
            "initdb",
            &["-D", "data", "-U", "postgres", "--no-sync", "--no-locale", "-E", "UTF8"],
        );
        let rules = "host all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 md5\n";
        fs::write(server.folder.path().join("data/pg_hba.conf"), rules).unwrap();
        server.start();
        server.administer(format!("CREATE ROLE guardian LOGIN PASSWORD '{PASSWORD}'")).unwrap();
        server
    }

    pub fn mysql() -> Self {
        let mut server = Self::new(Kind::Mysql, |_| mysql_programs());
        server.initialize("mysqld", &[server.mysql_options(), vec!["--initialize-insecure".into()]].concat());
        server.start();
        server.administer(format!("CREATE USER guardian IDENTIFIED BY '{PASSWORD}'")).unwrap();
        server
    }

    fn new(kind: Kind, programs: fn(&Path) -> PathBuf) -> Self {
        let folder = tempfile::tempdir().unwrap();
        certify(folder.path());
        // Below the ports that the system hands out, so that nothing takes it while the server is stopped.
        let mut ports = std::iter::repeat_with(|| fastrand::u16(10_000..30_000));
        let port = ports.find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap();
        Self { kind, programs: programs(folder.path()), folder, port, keeper: None, databases: 0.into() }
    }

    fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.folder.path()).uid(self.folder.path().metadata().unwrap().uid());
        command
    }

    fn initialize(&self, program: &str, arguments: &[impl AsRef<std::ffi::OsStr>]) {
        let made = self.command(self.programs.join(program)).args(arguments).output().unwrap();
        assert!(made.status.success(), "{made:?}");
    }

    fn mysql_options(&self) -> Vec<String> {
        let options = "--no-defaults --user=root --bind-address=127.0.0.1 --socket= --mysqlx=OFF --skip-log-bin \
                       --performance-schema=OFF --innodb-flush-log-at-trx-commit=2 --innodb-doublewrite=OFF \
                       --innodb-flush-method=nosync --innodb-use-native-aio=OFF --auto-generate-certs=OFF";
        let paths =
            [("datadir", "data"), ("tmpdir", ""), ("ssl-cert", "server.crt"), ("ssl-key", "server.key")];
        let paths = paths.map(|(key, name)| format!("--{key}={}", self.folder.path().join(name).display()));
        options.split(' ').map(Into::into).chain(paths).chain([format!("--port={}", self.port)]).collect()
    }

    /// On the port and with the data that it had.
    pub fn start(&mut self) {
        let mut command = self.command("sh");
        command.args(["-c", KEEPER]).process_group(0);
        match self.kind {
            Kind::Postgres => command
                .arg("INT")
                .arg(self.programs.join("postgres"))
                .args(["-D", "data", "-F", "-h", "127.0.0.1", "-k", "", "-p", &self.port.to_string()])
                .args(["--ssl=on", "--ssl-cert-file=../server.crt", "--ssl-key-file=../server.key"]),
            Kind::Mysql => command.arg("KILL").arg(self.programs.join("mysqld")).args(self.mysql_options()),
        };
        self.keeper =
            Some(command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        eventually(&format!("{:?} to start", self.kind), || {
            let log = || fs::read_to_string(self.folder.path().join("log")).unwrap_or_default();
            self.administer("SELECT 1".into()).map_err(|error| format!("{error}\n{}", log()))
        });
    }

    /// Breaks off every connection.
    pub fn stop(&mut self) {
        if let Some(mut keeper) = self.keeper.take() {
            let _ = keeper.stdin.take().map(|mut input| input.write_all(b"\n"));
            let _ = keeper.wait();
        }
    }

    fn administer(&self, statements: String) -> sqlx::Result<()> {
        let statements = sqlx::raw_sql(AssertSqlSafe(statements));
        block_on(async {
            match self.kind {
                Kind::Postgres => {
                    let options =
                        PgConnectOptions::new().host("127.0.0.1").port(self.port).username("postgres");
                    statements.execute(&mut options.database("postgres").connect().await?).await.map(drop)
                }
                Kind::Mysql => {
                    let options =
                        MySqlConnectOptions::new().host("127.0.0.1").port(self.port).username("root");
                    statements.execute(&mut options.connect().await?).await.map(drop)
                }
            }
        })
    }

    /// The authority that signed its certificate.
    pub fn authority(&self) -> PathBuf {
        self.folder.path().join("authority.crt")
    }

    /// A new and empty one.
    pub fn database(&self) -> Database {
        let name = format!("guardian{}", self.databases.fetch_add(1, Ordering::Relaxed));
        let (create, kind): (_, fn(_) -> _) = match self.kind {
            Kind::Postgres => (format!("CREATE DATABASE {name} OWNER guardian"), Database::Postgres),
            Kind::Mysql => {
                (format!("CREATE DATABASE {name}; GRANT ALL ON {name}.* TO guardian"), Database::Mysql)
            }
        };
        self.administer(create).unwrap();
        kind(settings::Server {
            host: "127.0.0.1".into(),
            port: self.port,
            database: name,
            username: "guardian".into(),
            password: Password(PASSWORD.into()),
            ssl_mode: SslMode::Require,
            ssl_root_cert: None,
            max_open_conns: 8,
            conn_max_lifetime: Duration::from_hours(1),
            conn_max_idle_time: Duration::from_mins(10),
        })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
    }
}

/// Runs statements on a connection of their own, which lasts as long as what is returned.
pub async fn run_sql(database: &Database, statements: &str) -> Box<dyn Send> {
    let statements = sqlx::raw_sql(AssertSqlSafe(statements));
    macro_rules! run {
        ($options:expr) => {{
            let mut connection = $options.connect().await.unwrap();
            statements.execute(&mut connection).await.unwrap();
            Box::new(connection)
        }};
        ($options:expr, $at:ident) => {
            run!(
                $options
                    .host(&$at.host)
                    .port($at.port)
                    .database(&$at.database)
                    .username(&$at.username)
                    .password(PASSWORD)
            )
        };
    }
    match database {
        Database::Sqlite(path) => run!(SqliteConnectOptions::new().filename(path).create_if_missing(true)),
        Database::Postgres(at) => run!(PgConnectOptions::new(), at),
        Database::Mysql(at) => run!(MySqlConnectOptions::new(), at),
    }
}

fn keys(database: &Database) -> Vec<(String, String)> {
    let (kind, server) = match database {
        Database::Sqlite(path) => return vec![("storage.sqlite.path".into(), path.display().to_string())],
        Database::Postgres(server) => ("postgres", server.clone()),
        Database::Mysql(server) => ("mysql", server.clone()),
    };
    let keys = [
        ("host", server.host),
        ("port", server.port.to_string()),
        ("database", server.database),
        ("username", server.username),
        ("password", server.password.0),
    ];
    let keys = keys.map(|(key, value)| (format!("storage.{kind}.{key}"), value));
    [("storage.type".into(), kind.into())].into_iter().chain(keys).collect()
}

/// The flags that point the program at a database.
pub fn flags(database: &Database) -> Vec<String> {
    keys(database).into_iter().map(|(key, value)| format!("--{key}={value}")).collect()
}

/// The variables that point the program at a database.
pub fn variables(database: &Database) -> Vec<(String, String)> {
    let name = |key: &str| format!("GUARDIAN_{}", key.to_uppercase().replace(['.', '-'], "_"));
    keys(database).into_iter().map(|(key, value)| (name(&key), value)).collect()
}

fn certify(folder: &Path) {
    let mut authority = rcgen::CertificateParams::default();
    authority.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    authority.distinguished_name.push(rcgen::DnType::CommonName, "authority");
    let authority =
        rcgen::CertifiedIssuer::self_signed(authority, rcgen::KeyPair::generate().unwrap()).unwrap();
    let key = rcgen::KeyPair::generate().unwrap();
    let server =
        rcgen::CertificateParams::new(["127.0.0.1".into()]).unwrap().signed_by(&key, &authority).unwrap();
    fs::write(folder.join("authority.crt"), authority.pem()).unwrap();
    fs::write(folder.join("server.crt"), server.pem()).unwrap();
    fs::write(folder.join("server.key"), key.serialize_pem()).unwrap();
    fs::set_permissions(folder.join("server.key"), fs::Permissions::from_mode(0o600)).unwrap();
}

/// Those on `PATH`, Debian's, or else conda-forge's, installed where any user can read them.
fn postgres_programs(scratch: &Path) -> PathBuf {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    folder_with("initdb", versions.map(|version| version.path().join("bin")))
        .unwrap_or_else(|| from_conda_forge("postgresql", &scratch.join("conda")))
}

/// Those of conda-forge, fetched once. A `mysqld` on `PATH` is often MariaDB's, which starts differently.
fn mysql_programs() -> PathBuf {
    let tools = repository().join("target/tools");
    fs::create_dir_all(&tools).unwrap();
    let lock = fs::File::create(tools.join("mysql.lock")).unwrap();
    lock.lock().unwrap();
    let prefix = tools.join("mysql");
    if !prefix.join("complete").exists() {
        let _ = fs::remove_dir_all(&prefix);
        from_conda_forge("mysql-server", &prefix);
        fs::write(prefix.join("complete"), "").unwrap();
    }
    prefix.join("bin")
}
