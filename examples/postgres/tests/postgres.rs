//! The example, against a real API server and a real PostgreSQL.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use base64::Engine;
use orkestra_tests::*;
use tempfile::TempDir;
use tokio_postgres::NoTls;

const DATABASE: &str = "example.orkestra.dev/v1/PostgresDatabase";
const REPORT: &str = "example.orkestra.dev/v1/Report";
/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

/// A server in a temporary folder. Its administrator needs no password, and every other role does.
struct Postgres {
    folder: TempDir,
    programs: PathBuf,
    port: u16,
    process: Option<Child>,
}

/// Those on `PATH`, Debian's, or else conda-forge's, installed where any user can read them.
fn programs(scratch: &Path) -> PathBuf {
    let debian = fs::read_dir("/usr/lib/postgresql")
        .into_iter()
        .flatten()
        .flatten()
        .map(|version| version.path().join("bin"));
    folder_with("initdb", debian).unwrap_or_else(|| from_conda_forge("postgresql", &scratch.join("conda")))
}

impl Postgres {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut server = Self { programs: programs(folder.path()), folder, port, process: None };
        if server.folder.path().metadata().unwrap().uid() == 0 {
            chown(server.folder.path(), Some(NOBODY), None).unwrap();
        }
        let made = server
            .command("initdb")
            .args(["--username", "postgres", "--no-sync", "--no-locale"])
            .output()
            .unwrap();
        assert!(made.status.success(), "{made:?}");
        let rules = "host all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 md5\n";
        fs::write(server.folder.path().join("data/pg_hba.conf"), rules).unwrap();
        server.start();
        server
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.programs.join(program));
        command
            .current_dir(self.folder.path())
            .args(["-D", "data"])
            .uid(self.folder.path().metadata().unwrap().uid());
        command
    }

    fn start(&mut self) {
        let mut command = self.command("postgres");
        command.args(["-F", "-h", "127.0.0.1", "-k", "", "-p", &self.port.to_string()]).stderr(Stdio::null());
        self.process = Some(command.spawn().unwrap());
        eventually("PostgreSQL to start", || self.ask("user=postgres", "SELECT ''"));
    }

    fn stop(&mut self) {
        if let Some(mut process) = self.process.take() {
            self.command("pg_ctl").args(["stop", "--mode", "fast"]).output().unwrap();
            process.wait().unwrap();
        }
    }

    /// The first column of a query, as text.
    fn ask(&self, sign_in: &str, query: &str) -> Result<Vec<String>, String> {
        let rows = block_on(async {
            let (client, connection) =
                tokio_postgres::connect(&format!("host=127.0.0.1 port={} {sign_in}", self.port), NoTls)
                    .await?;
            tokio::spawn(connection);
            client.query(query, &[]).await
        });
        Ok(rows.map_err(|error| format!("{error:?}"))?.iter().map(|row| row.get(0)).collect())
    }

    /// The roles and databases of the CRs.
    fn tenants(&self) -> Vec<String> {
        let query = r"SELECT 'role ' || rolname FROM pg_roles WHERE rolname LIKE 't%\_%'
                      UNION SELECT 'database ' || datname FROM pg_database WHERE datname LIKE 't%\_%' ORDER BY 1";
        self.ask("user=postgres", query).unwrap()
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.stop();
    }
}

/// Runs it as an account that has only its generated rules.
fn launch<'a>(t: &Test<'a>, postgres: &Postgres) -> Running<'a> {
    let (port, folder) = (format!("port={}", postgres.port), env!("CARGO_MANIFEST_DIR"));
    let program = compiled(Path::new(folder));
    t.install_samples(&program);
    let account = Account::for_program(t, &program);
    let arguments = [folder, "-n", "$NS", "--set", &port, "--set", "checkEverySeconds=1"];
    t.launch(&Launch { program: "postgres-operator", ..account.launch(&arguments) })
}

#[test]
fn a_database_is_made_outlives_an_outage_and_is_dropped_while_its_consumer_follows() {
    let (t, mut postgres) = (Test::bare(), Postgres::new());
    let run = launch(&t, &postgres);
    let follows = |reason: &str| t.wait(REPORT, "monthly", |report| report["status"]["database"] == reason);
    follows("Ready");
    let name = t.expand("$NS_sales");
    assert_eq!(postgres.tenants(), [format!("database {name}"), format!("role {name}")]);
    let secret = t.exists("Secret", "sales-postgres");
    let password =
        base64::prelude::BASE64_STANDARD.decode(secret["data"]["PGPASSWORD"].as_str().unwrap()).unwrap();
    let password = String::from_utf8(password).unwrap();
    let sign_in = |password: &str, postgres: &Postgres| {
        postgres.ask(&format!("user={name} password={password}"), "SELECT current_database()::text")
    };
    assert_eq!(sign_in(&password, &postgres), Ok(vec![name.clone()]));
    assert!(sign_in("wrong", &postgres).is_err());

    postgres.stop();
    let message = follows("SyncFailed")["status"]["databaseMessage"].to_string();
    assert!(!message.contains("[redacted]"), "{message}");
    assert!(t.get("Secret", "sales-postgres").is_some(), "a failure deletes nothing");
    until("the retries to be rarer than the checks were", || {
        let before = run.passes("sales");
        for _ in 0..3 {
            stays("it is not ready", || {
                condition(&t.exists(DATABASE, "sales"), "Ready")["status"] == "False"
            });
        }
        run.passes("sales") == before
    });

    postgres.start();
    follows("Ready");
    let mut reasons: Vec<_> = t.events("sales").iter().map(|event| event["reason"].clone()).collect();
    reasons.dedup();
    assert_eq!(reasons, ["Ready", "SyncFailed", "Ready"]);
    assert_eq!(
        t.exists("Secret", "sales-postgres")["metadata"]["resourceVersion"],
        secret["metadata"]["resourceVersion"]
    );

    t.delete(DATABASE, "sales");
    t.gone(DATABASE, "sales");
    assert_eq!(postgres.tenants(), [""; 0]);
    assert!(!run.log().contains(&password));
    assert_eq!(run.forbidden(), [""; 0]);
}

#[test]
fn a_role_that_someone_else_made_is_neither_changed_nor_dropped() {
    let (t, postgres) = (Test::bare(), Postgres::new());
    postgres.ask("user=postgres", &t.expand("CREATE ROLE $NS_sales")).unwrap();
    let _run = launch(&t, &postgres);
    assert!(t.failed(DATABASE, "sales").contains("is not this CR's"));
    t.delete(DATABASE, "sales");
    t.gone(DATABASE, "sales");
    assert_eq!(postgres.tenants(), [t.expand("role $NS_sales")]);
}

#[test]
fn a_database_of_the_first_release_keeps_its_password_and_can_be_dropped() {
    let (plane, postgres) = (Recording::plane(), Postgres::new());
    let recording = Recording::read(1, "postgres").replace(r#""5544""#, &format!(r#""{}""#, postgres.port));
    for statement in recording.database_file("postgres.sql").lines() {
        postgres.ask("user=postgres", statement).unwrap();
    }
    recording.install_crds(&plane, "postgres");
    let (restored, t) = (recording.restore(&plane), Test::on(&plane));
    let (katalog, port) = (recording.katalog("postgres"), format!("port={}", postgres.port));
    let arguments = [katalog.to_str().unwrap(), "-n", "postgres", "--set", &port];
    let run = t.launch(&Launch { program: "postgres-operator", ..Launch::with(&arguments) });
    restored.await_takeover(&t, &run);
    stays("the upgrade has no effect", || {
        // The hash covers the port, which was another in the recording.
        restored
            .assert_objects_kept(&["/status/conditions", "/metadata/annotations/orkestra.orkspace.io~1hash"]);
        restored.assert_nothing_told(&[]);
        true
    });

    t.patch(DATABASE, "postgres/sales", json!({"spec": {"connectionLimit": 7}}));
    t.ready(DATABASE, "postgres/sales");
    let password = t.exists("Secret", "postgres/sales-postgres")["data"]["PGPASSWORD"].take();
    let password = base64::prelude::BASE64_STANDARD.decode(password.as_str().unwrap()).unwrap();
    let sign_in = format!("user=postgres_sales password={}", String::from_utf8(password).unwrap());
    let limit = "SELECT rolconnlimit::text FROM pg_roles WHERE rolname = current_user";
    assert_eq!(postgres.ask(&sign_in, limit), Ok(vec!["7".into()]));

    t.delete(DATABASE, "postgres/sales");
    t.gone(DATABASE, "postgres/sales");
    let roles = "SELECT rolname::text FROM pg_roles WHERE rolname = 'postgres_sales'";
    assert_eq!(postgres.ask("user=postgres", roles), Ok(vec![]));
}
