//! Deletions, in batches so that no statement runs for long.

use jiff::Timestamp;

use super::session::Session;
use super::sql::{AT_ONCE, Sql, sql};
use super::{Result, Store};
use crate::model::Ref;

const BATCH: u32 = 500;

impl Store {
    /// Counts the runs that ended before `before`; with `details_only`, only those that have logs or Events.
    pub async fn count_expired(&self, cronjob: &Ref, before: Timestamp, details_only: bool) -> Result<u64> {
        let query = sql!("SELECT COUNT(*) FROM runs WHERE").then(expired(cronjob, before, details_only));
        self.read().await?.count(query).await
    }

    /// Deletes what `count_expired` counts, and returns the number.
    pub async fn drop_expired(&self, cronjob: &Ref, before: Timestamp, details_only: bool) -> Result<u64> {
        let delete = if details_only { DELETE_DETAILS } else { DELETE_RUNS };
        let mut total = 0;
        // Each batch is its own transaction, so that other writers can run in between.
        loop {
            let mut session = self.write().await?;
            let dropped = session.execute(batch(delete, expired(cronjob, before, details_only))).await?;
            session.commit().await?;
            total += dropped;
            if dropped < BATCH.into() {
                return Ok(total);
            }
        }
    }

    /// Deletes the alerts that were resolved before `before`, with their undelivered messages.
    pub async fn drop_alerts(&self, before: Timestamp) -> Result<u64> {
        let mut total = 0;
        loop {
            let query = sql!("SELECT id FROM alerts WHERE resolved < ? LIMIT ?", before, AT_ONCE as i64);
            let ids: Vec<String> = self.read().await?.map(query, |row| row.get(0)).await?;
            if ids.is_empty() {
                return Ok(total);
            }
            let any = |condition| Sql::any(&ids, |id| sql!(condition, id));
            let mut session = self.write().await?;
            session.execute(sql!("DELETE FROM outbox WHERE").then(any("alert_id = ?"))).await?;
            session.execute(sql!("DELETE FROM receipts WHERE").then(any("alert_id = ?"))).await?;
            total += session.execute(sql!("DELETE FROM alerts WHERE").then(any("id = ?"))).await?;
            session.commit().await?;
        }
    }
}

/// Deletes a CronJob's runs within the session's transaction.
pub async fn delete_runs(session: &mut Session, cronjob: &Ref, except_uid: Option<&str>) -> Result<()> {
    let selected = || Sql::about(cronjob).and(except_uid.map(|uid| sql!("cronjob_uid <> ?", uid)));
    while session.execute(batch(DELETE_RUNS, selected())).await? > 0 {}
    Ok(())
}

const DELETE_RUNS: &str = "DELETE FROM runs WHERE id IN";
const DELETE_DETAILS: &str = "DELETE FROM run_details WHERE run_id IN";

/// MySQL allows a LIMIT, and a reference to the table being deleted from, only in a doubly nested subquery.
fn batch(delete: &'static str, runs: Sql) -> Sql {
    let ids = sql!("(SELECT id FROM (SELECT id FROM runs WHERE").then(runs);
    sql!(delete).then(ids).then(sql!("LIMIT ?) AS batch)", BATCH))
}

fn expired(cronjob: &Ref, before: Timestamp, details_only: bool) -> Sql {
    let has_details = || sql!("EXISTS (SELECT 1 FROM run_details WHERE run_id = runs.id)");
    Sql::about(cronjob).then(sql!("AND ended < ?", before)).and(details_only.then(has_details))
}
