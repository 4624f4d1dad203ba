//! Today's program takes over the first release's database and objects, as recorded in `tests/stored/1`.

use std::sync::LazyLock;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use cronjob_guardian::settings::Database;
use orkestra_tests::*;

use crate::fixture::{Run, Stage, ago};
use crate::servers::{Server, flags, run_sql};

#[test]
fn on_sqlite() {
    let folder = tempfile::tempdir().unwrap();
    nothing_is_lost_or_sent_again("sqlite", &Database::Sqlite(folder.path().join("guardian.db")));
}

#[test]
fn on_postgres() {
    let server = Server::postgres();
    nothing_is_lost_or_sent_again("postgres", &server.database());
}

#[test]
fn on_mysql() {
    let server = Server::mysql();
    nothing_is_lost_or_sent_again("mysql", &server.database());
}

/// Each engine was recorded in a namespace of its name.
fn nothing_is_lost_or_sent_again(engine: &str, database: &Database) {
    static PLANE: LazyLock<Plane> = LazyLock::new(Recording::plane);
    let recording = Recording::read(1, &format!("guardian-{engine}"));
    let mut stage = Stage::on(&PLANE);
    stage.test.namespace = engine.into();
    block_on(run_sql(database, &recording.database_file(&format!("guardian-{engine}.sql"))));
    // The channels' Secrets name the receiver of the recording.
    let encoded = |url: &str, channel: &str| BASE64_STANDARD.encode(format!("{url}/{engine}/{channel}"));
    let recording = ["ops", "pager"].into_iter().fold(recording, |recording, channel| {
        recording.replace(&encoded("http://127.0.0.1:9797", channel), &encoded(&stage.hook.url, channel))
    });
    let restored = recording.restore(&PLANE);
    let guardian = stage.start(&flags(database).iter().map(String::as_str).collect::<Vec<_>>());
    let sent = |channel: &str| -> Vec<_> {
        let hits = stage.hook.hits(&format!("/{engine}/{channel}"));
        hits.iter()
            .map(|hit| hit.json()["key"].as_str().unwrap().replace(&format!("{engine}/"), ""))
            .collect()
    };

    // The pager was down, so the release left one message in the outbox.
    guardian.api_until("/channels/$NS-pager", |channel| channel["stats"]["alertsSentTotal"] == 4);
    let owed = stage.hook.hits("/")[0].json();
    assert_eq!(owed["context"]["logs"], "starting\nthe ledger's total is 12 € \\ \"unbalanced\"");
    guardian.measures("cronjob_guardian_sla_sweeps_total", &[], |sweeps| sweeps >= 2.0);
    stays("nothing is sent again", || {
        restored.assert_objects_kept(&["/status"]);
        restored.assert_nothing_told(&[]);
        assert_eq!((sent("ops"), sent("pager")), (vec![], vec!["invoices/JobFailed".to_owned()]));
        true
    });

    // What the release's API answered, with each run, log and alert. Lists have their totals in them.
    for line in recording.database_file(&format!("guardian-{engine}.answers.jsonl")).lines() {
        let mut recorded: Value = serde_json::from_str(line).unwrap();
        // The message that was owed has been sent since.
        let items = recorded["answer"].get_mut("items").and_then(Value::as_array_mut).into_iter().flatten();
        for alert in items.filter(|item| item["type"] == "JobFailed") {
            alert.as_object_mut().unwrap().retain(|key, _| !key.to_lowercase().contains("notified"));
        }
        let path = recorded["path"].as_str().unwrap();
        assert_within(&recorded["answer"], &guardian.api(path), path);
    }

    // A new run joins the old ones, and ends an alert that the release raised.
    stage.job("invoices", "invoices-new", &Run::succeeded(ago(20), ago(10)));
    guardian.api_until("/cronjobs/$NS/invoices/executions", |runs| runs["pagination"]["total"] == 2);
    guardian.api_until("/alerts?type=JobFailed", |alerts| alerts["items"] == json!([]));
    stage.hook.wait(&format!("/{engine}/ops"), 1);
    assert_eq!(sent("ops"), ["invoices/JobFailed"]);
}
