//! The states of CronJobs (the table `dossiers`), and the transaction that stores one with its effects.

use std::collections::HashMap;

use super::session::Session;
use super::sql::{AT_ONCE, Row, Sql, json, sql};
use super::{Committed, Result, Store, alerts, outbox, pruning, runs};
use crate::model::{CronJobState, Effect, Ref};

const SELECT: &str = "SELECT namespace, name, revision, body FROM dossiers WHERE";

impl Store {
    /// Returns an empty state with revision 0 if none is stored.
    pub async fn state(&self, cronjob: &Ref) -> Result<CronJobState> {
        let row = self.read().await?.row(sql!(SELECT).then(Sql::about(cronjob))).await?;
        row.map_or_else(|| Ok(CronJobState::default()), |row| Ok(state(&row)?.1))
    }

    /// Lists up to `limit` states that follow `after`, in a stable order.
    pub async fn states(
        &self,
        namespace: Option<&str>,
        after: Option<&Ref>,
        limit: u32,
    ) -> Result<Vec<(Ref, CronJobState)>> {
        let query = sql!(SELECT)
            .then(sql!("1 = 1"))
            .and(namespace.map(|namespace| sql!("namespace = ?", namespace)))
            .and(after.map(|Ref { namespace, name }| {
                sql!("namespace >= ? AND (namespace > ? OR name > ?)", namespace, namespace, name)
            }))
            .then(sql!("ORDER BY namespace, name LIMIT ?", limit));
        self.read().await?.map(query, state).await
    }

    /// Returns the states of these CronJobs, leaving out any that have none.
    pub async fn states_of(&self, cronjobs: &[Ref]) -> Result<HashMap<Ref, CronJobState>> {
        let mut found = HashMap::with_capacity(cronjobs.len());
        for some in cronjobs.chunks(AT_ONCE) {
            let query = sql!(SELECT).then(Sql::any(some, Sql::about));
            found.extend(self.read().await?.map(query, state).await?);
        }
        Ok(found)
    }

    /// Stores a state as its next revision, and applies the effects in order, in one transaction.
    pub async fn commit(&self, cronjob: &Ref, state: &CronJobState, effects: &[Effect]) -> Result<Committed> {
        let body = json(state)?;
        let mut session = self.write().await?;
        // The state is written first, so that its row lock serializes all writes for this CronJob.
        if !revise(&mut session, cronjob, state.revision, &body).await? {
            return session.roll_back().await.map(|()| Committed::Conflict);
        }
        for effect in effects {
            match effect {
                Effect::Record(run, details) => {
                    if !runs::record(&mut session, run, details).await? {
                        return session.roll_back().await.map(|()| Committed::AlreadyRecorded);
                    }
                }
                Effect::SaveAlert(alert) => alerts::save(&mut session, cronjob, alert).await?,
                Effect::Send(message) => outbox::enqueue(&mut session, message).await?,
                Effect::Close { alert_id, at, resolutions } => {
                    alerts::resolve(&mut session, alert_id, *at).await?;
                    outbox::close(&mut session, alert_id, *at, resolutions).await?;
                }
                Effect::DeleteRuns { except_uid } => {
                    pruning::delete_runs(&mut session, cronjob, except_uid.as_deref()).await?;
                }
            }
        }
        session.commit().await.map(|()| Committed::Done)
    }

    /// Deletes a state and its runs, unless the state has changed since it was read.
    pub async fn purge(&self, cronjob: &Ref, state: &CronJobState) -> Result<Committed> {
        if state.revision == 0 {
            let is_absent = self.state(cronjob).await?.revision == 0;
            return Ok(if is_absent { Committed::Done } else { Committed::Conflict });
        }
        let mut session = self.write().await?;
        let delete = sql!("DELETE FROM dossiers WHERE revision = ? AND", state.revision);
        if session.execute(delete.then(Sql::about(cronjob))).await? == 0 {
            return session.roll_back().await.map(|()| Committed::Conflict);
        }
        pruning::delete_runs(&mut session, cronjob, None).await?;
        session.commit().await.map(|()| Committed::Done)
    }
}

/// Writes the next revision. Returns false, without writing, if the stored revision is not `revision`.
async fn revise(session: &mut Session, cronjob: &Ref, revision: i64, body: &str) -> Result<bool> {
    if revision == 0 {
        let insert = "INSERT INTO dossiers (namespace, name, revision, body) VALUES (?, ?, 1, ?)";
        return session.insert(sql!(insert, &cronjob.namespace, &cronjob.name, body)).await;
    }
    let update =
        sql!("UPDATE dossiers SET revision = revision + 1, body = ? WHERE revision = ? AND", body, revision);
    Ok(session.execute(update.then(Sql::about(cronjob))).await? == 1)
}

fn state(row: &Row) -> Result<(Ref, CronJobState)> {
    let cronjob = row.cronjob(0)?;
    // The error names the row after its table, which is where an administrator will look for it.
    let state = CronJobState { revision: row.get(2)?, ..row.json(3, format_args!("dossier of {cronjob}"))? };
    Ok((cronjob, state))
}
