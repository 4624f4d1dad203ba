//! Migrations, outages, time limits, passwords and TLS.

use std::net::TcpListener;

use cronjob_guardian::settings::{self, Database, Password, SslMode};
use cronjob_guardian::store::*;
use futures::future::join_all;
use orkestra_tests::block_on;

use crate::fixture::*;
use crate::servers::{PASSWORD, Server};

crate::on_every_engine!(replicas_that_start_together_migrate_once, a_database_of_a_newer_release_is_refused);

async fn replicas_that_start_together_migrate_once(db: &Db) {
    let start = |store: Store| tokio::spawn(async move { store.totals().await });
    for totals in join_all((0..6).map(|_| start(db.replica()))).await {
        assert_eq!(totals.unwrap().unwrap(), Totals::default());
    }
}

async fn a_database_of_a_newer_release_is_refused(db: &Db) {
    db.ping().await.unwrap();
    db.sql("INSERT INTO schema_versions (version) VALUES (999)").await;
    assert_says(db.replica().ping().await, "a newer release has brought it to schema version 999");
}

#[track_caller]
fn assert_says<T: std::fmt::Debug>(outcome: Result<T>, wanted: &str) {
    let error = outcome.unwrap_err();
    assert!(error.to_string().contains(wanted) && !format!("{error:?}").contains(PASSWORD), "{error}");
}

fn changed(database: &Database, change: impl FnOnce(&mut settings::Server)) -> Result<Store> {
    let mut database = database.clone();
    if let Database::Postgres(server) | Database::Mysql(server) = &mut database {
        change(server);
    }
    store(database)
}

#[test]
fn a_mysql_migration_that_was_cut_off_is_finished() {
    let db = Db::mysql();
    block_on(async {
        db.apply(&backup(), &[record(run(&backup(), "a", 0))]).await;
        db.sql("DELETE FROM schema_versions; DROP TABLE receipts, outbox, channels").await;
        let totals = db.replica().totals().await.unwrap();
        assert_eq!((totals.runs, totals.waiting_messages), (1, 0));
    });
}

#[test]
fn sqlite_makes_its_folder_and_a_file_in_wal_mode() {
    let db = Db::sqlite();
    let Database::Sqlite(path) = &db.database else { unreachable!() };
    block_on(db.ping()).unwrap();
    assert!(path.exists() && path.with_extension("db-wal").exists());
}

#[test]
fn a_path_that_holds_no_sqlite_database_is_named_and_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let (path, text) = (folder.path().join("notes"), "not a database ".repeat(100));
    std::fs::write(&path, &text).unwrap();
    let ping = |path| block_on(store(Database::Sqlite(path)).unwrap().ping());
    assert_says(ping(path.clone()), "notes: file is not a database");
    assert_says(ping(path.join("guardian.db")), "notes/guardian.db: cannot make its folder");
    assert_eq!(std::fs::read_to_string(path).unwrap(), text);
}

fn outlasts_outages(mut server: Server) {
    let database = server.database();
    server.stop();
    let db = Db::at(database);
    let add = |name| block_on(db.try_to_apply(&backup(), &[record(run(&backup(), name, 0))]));
    assert_says(add("a"), "database guardian0 at 127.0.0.1:");
    server.start();
    assert_eq!(add("a").unwrap(), Committed::Done);

    server.stop();
    assert_says(add("b"), "Connection refused");
    server.start();
    assert_eq!([add("a").unwrap(), add("b").unwrap()], [Committed::AlreadyRecorded, Committed::Done]);
}

#[test]
fn postgres_may_be_away_at_the_start_and_later() {
    outlasts_outages(Server::postgres());
}

#[test]
fn mysql_may_be_away_at_the_start_and_later() {
    outlasts_outages(Server::mysql());
}

/// All in one test, since each takes as long as its limit.
#[test]
fn a_database_that_hangs_gives_an_error_and_is_used_again_afterwards() {
    let all = [Db::sqlite(), Db::postgres(), Db::mysql()];
    let locked = all.iter().map(async |db| {
        db.apply(&backup(), &[]).await;
        let holder = db.sql("BEGIN; UPDATE dossiers SET body = '{}'").await;
        let cause = if matches!(db.database, Database::Sqlite(_)) { "is locked" } else { "no answer within" };
        let effects = [record(run(&backup(), "a", 0))];
        assert_says(db.try_to_apply(&backup(), &effects).await, cause);
        drop(holder);
        db.apply(&backup(), &effects).await;
    });
    let silent = all[1..].iter().map(async |db| {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let store = changed(&db.database, |server| server.port = listener.local_addr().unwrap().port());
        assert_says(store.unwrap().ping().await, "no answer within");
    });
    block_on(futures::future::join(join_all(locked), join_all(silent)));
}

#[test]
fn a_wrong_password_is_said_to_be_wrong_and_is_not_shown() {
    for (server, refusal) in [(&POSTGRES, "password authentication failed"), (&MYSQL, "Access denied")] {
        let store = changed(&server.database(), |server| server.password = Password(format!("{PASSWORD}!")));
        assert_says(block_on(store.unwrap().ping()), refusal);
    }
}

#[test]
fn each_tls_mode_checks_what_it_promises() {
    for server in [&POSTGRES, &MYSQL] {
        let database = server.database();
        for (mode, host, knows_authority, refusal) in [
            (SslMode::Disable, "127.0.0.1", false, None),
            (SslMode::Prefer, "127.0.0.1", false, None),
            (SslMode::VerifyFull, "127.0.0.1", false, Some("UnknownIssuer")),
            (SslMode::VerifyCa, "localhost", true, None),
            (SslMode::VerifyFull, "localhost", true, Some("not valid for name")),
            (SslMode::VerifyFull, "127.0.0.1", true, None),
        ] {
            let store = changed(&database, |settings| {
                (settings.ssl_mode, settings.host) = (mode, host.into());
                settings.ssl_root_cert = knows_authority.then(|| server.authority());
            });
            let outcome = block_on(store.unwrap().ping());
            match refusal {
                Some(refusal) => assert_says(outcome, refusal),
                None => assert!(outcome.is_ok(), "{mode:?}: {outcome:?}"),
            }
        }
    }
}

#[test]
fn settings_that_cannot_work_are_refused_at_once() {
    let (database, folder) = (POSTGRES.database(), tempfile::tempdir().unwrap());
    assert_says(changed(&database, |server| server.max_open_conns = 0).map(drop), "max-open-conns");
    let no_authority =
        changed(&database, |server| (server.ssl_mode, server.ssl_root_cert) = (SslMode::VerifyCa, None));
    assert_says(no_authority.map(drop), "verify-ca needs an ssl-root-cert");
    let absent = Some(folder.path().join("absent.crt"));
    assert_says(changed(&database, |server| server.ssl_root_cert = absent).map(drop), "absent.crt");
}

#[test]
fn the_pool_keeps_to_its_size_and_renews_old_connections() {
    let db = Db::postgres();
    let store = |lifetime| {
        changed(&db.database, |server| (server.max_open_conns, server.conn_max_lifetime) = (2, lifetime))
    };
    // The server notes which of its processes writes each row.
    let uses = async |store: Store, wanted: &str| {
        store.ping().await.unwrap();
        db.sql(
            "DELETE FROM channels; ALTER TABLE channels ADD IF NOT EXISTS pid INT DEFAULT pg_backend_pid()",
        )
        .await;
        join_all(
            (0..8)
                .map(async |n| store.save_test_result(&format!("c{n}"), &Default::default()).await.unwrap()),
        )
        .await;
        db.sql(&format!("DO $$ BEGIN ASSERT (SELECT COUNT(DISTINCT pid) FROM channels) {wanted}; END $$"))
            .await;
    };
    block_on(uses(store(std::time::Duration::ZERO).unwrap(), "BETWEEN 1 AND 2"));
    block_on(uses(store(std::time::Duration::from_nanos(1)).unwrap(), "= 8"));
}
