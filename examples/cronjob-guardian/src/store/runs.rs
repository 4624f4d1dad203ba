//! The history of runs.

use jiff::{SignedDuration, Timestamp};

use super::session::Session;
use super::sql::{Row, Sql, json, sql, time};
use super::{Page, Result, RunFilter, Store};
use crate::model::{Details, Ref, Run, Sample};

const COLUMNS: &str = "namespace, name, cronjob_uid, job_name, job_uid, started, ended, succeeded, exit_code, \
                       reason, suggested_fix, is_retry, retry_of";
const LATEST_FIRST: &str = "ORDER BY started DESC, id DESC";

impl Store {
    /// Whether a Job has a run. Where either side knows only the Job's name, the name decides.
    pub async fn is_recorded(
        &self,
        cronjob: &Ref,
        cronjob_uid: &str,
        job_name: &str,
        job_uid: &str,
    ) -> Result<bool> {
        let by_name = Run::uid_by_name(cronjob_uid, job_name);
        let condition = match job_uid == by_name {
            true => {
                Sql::about(cronjob).then(sql!("AND job_name = ? AND cronjob_uid = ?", job_name, cronjob_uid))
            }
            false => sql!("job_uid IN (?, ?)", job_uid, &by_name),
        };
        Ok(self.read().await?.count(sql!("SELECT COUNT(*) FROM runs WHERE").then(condition)).await? > 0)
    }

    /// Lists runs, the newest start first.
    pub async fn runs(&self, cronjob: &Ref, filter: &RunFilter, page: Page) -> Result<Vec<Run>> {
        let query = select(matching(cronjob, filter), page);
        self.read().await?.map(query, run).await
    }

    pub async fn count_runs(&self, cronjob: &Ref, filter: &RunFilter) -> Result<u64> {
        self.read()
            .await?
            .count(sql!("SELECT COUNT(*) FROM runs WHERE").then(matching(cronjob, filter)))
            .await
    }

    /// The latest run of a Job of this name.
    pub async fn run(&self, cronjob: &Ref, job_name: &str) -> Result<Option<(Run, Details)>> {
        let mut session = self.read().await?;
        let named = Sql::about(cronjob).then(sql!("AND job_name = ?", job_name));
        let Some(row) = session.row(select(named, Page { limit: 1, offset: 0 })).await? else {
            return Ok(None);
        };
        let run = run(&row)?;
        let details =
            match session.row(sql!("SELECT logs, events FROM run_details WHERE run_id = ?", run.id)).await? {
                Some(row) => Details {
                    logs: row.get::<Option<&[u8]>>(0)?.map(|logs| String::from_utf8_lossy(logs).into_owned()),
                    events: row.json(1, format_args!("list of Events of run {}", run.id))?,
                },
                None => Details::default(),
            };
        Ok(Some((run, details)))
    }

    /// The runs that started then or later, in any order.
    pub async fn samples(&self, cronjob: &Ref, since: Timestamp) -> Result<Vec<Sample>> {
        let rows = sql!("FROM runs WHERE started >= ? AND", since).then(Sql::about(cronjob));
        let mut session = self.read().await?;
        if !self.readers.is_sqlite() {
            let read = |row: &Row| Ok(sample(row.get(0)?, row.get(1)?, row.get(2)?));
            return session.map(sql!("SELECT started, ended - started, succeeded").then(rows), read).await;
        }
        // SQLite's driver passes each row between threads, which costs far more than reading it. So fetch one row.
        let columns = sql!(
            "SELECT json_group_array(started), json_group_array(ended - started), json_group_array(succeeded)"
        );
        let Some(row) = session.row(columns.then(rows)).await? else { return Ok(Vec::new()) };
        let column = |index| row.json::<Vec<i64>>(index, format_args!("run of {cronjob}"));
        let runs = column(0)?.into_iter().zip(column(1)?).zip(column(2)?);
        Ok(runs.map(|((started, took), succeeded)| sample(started, took, succeeded)).collect())
    }

    /// Counts the runs of all CronJobs, or of those in these namespaces.
    pub async fn count_runs_since(&self, since: Timestamp, namespaces: Option<&[String]>) -> Result<u64> {
        let query = sql!("SELECT COUNT(*) FROM runs WHERE started >= ?", since)
            .and(namespaces.map(Sql::in_namespaces));
        self.read().await?.count(query).await
    }
}

/// Inserts a run. Returns false if its Job is already recorded.
pub async fn record(session: &mut Session, run: &Run, details: &Details) -> Result<bool> {
    let insert = sql!("INSERT INTO runs (").then(sql!(COLUMNS)).then(sql!(
        ") VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        &run.cronjob.namespace,
        &run.cronjob.name,
        &run.cronjob_uid,
        &run.job_name,
        &run.job_uid,
        run.started,
        run.ended,
        run.succeeded,
        run.exit_code,
        run.reason.as_deref(),
        run.suggested_fix.as_deref(),
        run.is_retry,
        run.retry_of.as_deref(),
    ));
    let is_new = session.insert(insert).await?;
    if is_new && *details != Details::default() {
        let insert = sql!(
            "INSERT INTO run_details (run_id, logs, events) VALUES ((SELECT id FROM runs WHERE job_uid = ?), ?, ?)",
            &run.job_uid,
            details.logs.as_deref().map(str::as_bytes),
            &json(&details.events)?,
        );
        session.execute(insert).await?;
    }
    Ok(is_new)
}

fn matching(cronjob: &Ref, filter: &RunFilter) -> Sql {
    Sql::about(cronjob)
        .and(filter.succeeded.map(|succeeded| sql!("succeeded = ?", succeeded)))
        .and(filter.since.map(|since| sql!("started >= ?", since)))
        .and(
            filter
                .after
                .map(|(start, id)| sql!("started <= ? AND (started < ? OR id < ?)", start, start, id)),
        )
}

fn select(condition: Sql, page: Page) -> Sql {
    let all = sql!("SELECT id,").then(sql!(COLUMNS)).then(sql!("FROM runs WHERE"));
    all.then(condition).then(sql!(LATEST_FIRST)).then(page.sql())
}

fn run(row: &Row) -> Result<Run> {
    Ok(Run {
        id: row.get(0)?,
        cronjob: row.cronjob(1)?,
        cronjob_uid: row.get(3)?,
        job_name: row.get(4)?,
        job_uid: row.get(5)?,
        started: row.time(6)?,
        ended: row.time(7)?,
        succeeded: row.boolean(8)?,
        exit_code: row.get::<Option<i64>>(9)?.and_then(|code| code.try_into().ok()),
        reason: row.get(10)?,
        suggested_fix: row.get(11)?,
        is_retry: row.boolean(12)?,
        retry_of: row.get(13)?,
    })
}

fn sample(started: i64, took: i64, succeeded: i64) -> Sample {
    Sample {
        started: time(started),
        duration: SignedDuration::from_micros(took).into(),
        succeeded: succeeded != 0,
    }
}
