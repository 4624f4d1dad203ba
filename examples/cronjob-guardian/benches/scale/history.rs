//! The runs and alerts that are stored before the program starts.

use std::path::Path;

use cronjob_guardian::crd::Severity;
use cronjob_guardian::model::{Alert, CronJobState, Effect, Kind, Ref};
use cronjob_guardian::store::{Committed, Store};
use jiff::{SignedDuration, Timestamp};
use sqlx::ConnectOptions;
use sqlx::sqlite::SqliteConnectOptions;

use super::Size;

const PAST: SignedDuration = SignedDuration::from_hours(13 * 24);

/// In the order of time, so that a CronJob's rows lie as far apart as in use. CronJob 0 has every 50th run.
const RUNS: &str = "
    WITH RECURSIVE numbers (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < $1)
    INSERT INTO runs (namespace, name, cronjob_uid, job_name, job_uid, started, ended,
                      succeeded, exit_code, reason, is_retry)
    SELECT namespace, name, uid, name || '-' || (20000000 + n), lower(hex(randomblob(18))),
           $2 + n * $3, $2 + n * $3 + (30 + n % 31) * 1000000,
           n % 97 <> 0, n % 97 = 0, iif(n % 97 = 0, 'Error', 'Completed'), 0
    FROM numbers CROSS JOIN cronjobs ON cronjobs.rowid = iif(n % 50 = 0, 0, (n - n / 50) % $4)";

pub async fn seed(store: &Store, path: &Path, size: Size, uids: &[String]) -> sqlx::Result<()> {
    let start = Timestamp::now() - PAST - SignedDuration::from_hours(1);
    for number in 0..size.cronjobs {
        let cronjob = size.cronjob(number);
        let alert = past_alert(&cronjob, start + PAST / size.cronjobs as i32 * number as i32);
        let end = Effect::Close { alert_id: alert.id.clone(), at: alert.since, resolutions: Vec::new() };
        let committed =
            store.commit(&cronjob, &CronJobState::default(), &[Effect::SaveAlert(alert), end]).await;
        assert_eq!(committed.unwrap(), Committed::Done);
    }

    let mut database =
        SqliteConnectOptions::new().filename(path).pragma("cache_size", "-500000").connect().await?;
    sqlx::raw_sql("BEGIN; CREATE TEMP TABLE cronjobs (namespace, name, uid)").execute(&mut database).await?;
    for (number, uid) in (0..).zip(uids) {
        let Ref { namespace, name } = size.cronjob(number);
        let insert = sqlx::query("INSERT INTO cronjobs (rowid, namespace, name, uid) VALUES (?, ?, ?, ?)");
        insert.bind(number).bind(namespace).bind(name).bind(uid).execute(&mut database).await?;
    }
    let step = PAST.as_micros() as i64 / i64::from(size.runs);
    let runs = sqlx::query(RUNS).bind(size.runs).bind(start.as_microsecond()).bind(step).bind(size.cronjobs);
    runs.execute(&mut database).await?;
    let rest = "INSERT INTO receipts SELECT id, 'on-call', since FROM alerts; COMMIT; PRAGMA wal_checkpoint(TRUNCATE)";
    sqlx::raw_sql(rest).execute(&mut database).await.map(drop)
}

fn past_alert(cronjob: &Ref, since: Timestamp) -> Alert {
    Alert {
        id: format!("{:032x}", fastrand::u128(..)),
        monitor: Ref::new(&cronjob.namespace, "all"),
        kind: Kind::JobFailed,
        severity: Severity::Critical,
        since,
        message: format!("A Job of {cronjob} failed with exit code 1"),
        exit_code: Some(1),
        reason: Some("Error".into()),
        suggested_fix: Some("Read the container's log for the cause.".into()),
        job_name: Some(format!("{}-20000000", cronjob.name)),
        occurred: Some(since),
    }
}
