//! The REST API and the page.

mod actions;
mod contract;
mod history;
mod listing;
mod logs;
mod page;
mod page_trouble;
mod permissions;
mod refusals;

use cronjob_guardian::crd::Severity;
use cronjob_guardian::model::{Alert, CronJobState, Details, Effect, Kind, Ref, Run as Recorded};
use cronjob_guardian::settings::{Database, Settings};
use cronjob_guardian::store::{Committed, Store};
use jiff::{SignedDuration, Timestamp};
use orkestra_tests::{Value, block_on, json};

use crate::fixture::{Guardian, Run, Stage, ago};

const BACKUP: &str = "/cronjobs/$NS/backup";
const DAY: i64 = 86_400;

/// The program with a monitor of everything, and the CronJob `backup`.
fn with_backup<'a>(stage: &Stage<'a>, flags: &[&str]) -> Guardian<'a> {
    stage.monitor("all", json!({}));
    stage.cronjob("backup", "0 3 * * *");
    let guardian = stage.start(flags);
    stage.status("all", |status| status["summary"]["totalCronJobs"].as_u64() > Some(0));
    guardian
}

/// Has a CronJob's Job run out of memory.
fn fail(stage: &Stage<'_>, cronjob: &str) {
    stage.job(cronjob, &format!("{cronjob}-oom"), &Run::failed(ago(60), ago(50)).exit(137, "OOMKilled"));
}

/// One field of each item of a list, or of a reply that has `items`.
fn column<'a>(list: &'a Value, key: &str) -> Vec<&'a Value> {
    list.get("items").unwrap_or(list).as_array().expect("a list").iter().map(|item| &item[key]).collect()
}

/// Stores a history for a CronJob, before the program starts.
fn remember(stage: &Stage<'_>, cronjob: &str, effects: impl IntoIterator<Item = Effect>) {
    let mut storage = Settings::default().storage;
    storage.database = Database::Sqlite(stage.folder().join("guardian.db"));
    let id = Ref::new(&stage.namespace, cronjob);
    let mut effects: Vec<_> = effects.into_iter().collect();
    for effect in &mut effects {
        if let Effect::Record(run, _) = effect {
            run.cronjob = id.clone();
        }
    }
    let committed =
        block_on(async { Store::new(&storage)?.commit(&id, &CronJobState::default(), &effects).await });
    assert_eq!(committed.unwrap(), Committed::Done);
}

fn past_run(job: &str, started: Timestamp, seconds: i64, succeeded: bool) -> Recorded {
    let ended = started + SignedDuration::from_secs(seconds);
    Recorded { job_name: job.into(), job_uid: job.into(), started, ended, succeeded, ..Recorded::default() }
}

fn record(run: Recorded) -> Effect {
    Effect::Record(run, Details::default())
}

fn record_with_log(run: Recorded, log: &str) -> Effect {
    Effect::Record(run, Details { logs: Some(log.into()), events: vec!["Normal Started: it began".into()] })
}

fn past_alert(number: u32, severity: Severity, since: Timestamp, message: &str) -> Effect {
    Effect::SaveAlert(Alert {
        id: format!("{number:032x}"),
        monitor: Ref::new("some", "monitor"),
        kind: Kind::JobFailed,
        severity,
        since,
        message: message.into(),
        exit_code: None,
        reason: None,
        suggested_fix: None,
        job_name: None,
        occurred: None,
    })
}
