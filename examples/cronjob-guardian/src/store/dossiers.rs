//! Dossiers, and the transaction that stores one with its effects.

use std::collections::HashMap;

use super::session::Session;
use super::sql::{AT_ONCE, Row, Sql, json, sql};
use super::{Committed, Result, Store, alerts, outbox, pruning, runs};
use crate::model::{Dossier, Effect, Ref};

const SELECT: &str = "SELECT namespace, name, revision, body FROM dossiers WHERE";

impl Store {
    /// An empty one, of revision 0, if there is none.
    pub async fn dossier(&self, cronjob: &Ref) -> Result<Dossier> {
        let row = self.read().await?.row(sql!(SELECT).then(Sql::about(cronjob))).await?;
        row.map_or_else(|| Ok(Dossier::default()), |row| Ok(dossier(&row)?.1))
    }

    /// Up to `limit` that follow `after`, in an order that does not change.
    pub async fn dossiers(
        &self,
        namespace: Option<&str>,
        after: Option<&Ref>,
        limit: u32,
    ) -> Result<Vec<(Ref, Dossier)>> {
        let query = sql!(SELECT)
            .then(sql!("1 = 1"))
            .and(namespace.map(|namespace| sql!("namespace = ?", namespace)))
            .and(after.map(|Ref { namespace, name }| {
                sql!("namespace >= ? AND (namespace > ? OR name > ?)", namespace, namespace, name)
            }))
            .then(sql!("ORDER BY namespace, name LIMIT ?", limit));
        self.read().await?.map(query, dossier).await
    }

    /// Those that exist of these.
    pub async fn dossiers_of(&self, cronjobs: &[Ref]) -> Result<HashMap<Ref, Dossier>> {
        let mut found = HashMap::with_capacity(cronjobs.len());
        for some in cronjobs.chunks(AT_ONCE) {
            let query = sql!(SELECT).then(Sql::any(some, Sql::about));
            found.extend(self.read().await?.map(query, dossier).await?);
        }
        Ok(found)
    }

    /// Stores a dossier as the revision after its own, and the effects in their order, in one transaction.
    pub async fn commit(&self, cronjob: &Ref, dossier: &Dossier, effects: &[Effect]) -> Result<Committed> {
        let body = json(dossier)?;
        let mut session = self.write().await?;
        // The dossier comes first, so that its row's lock orders all that is stored of its CronJob.
        if !revise(&mut session, cronjob, dossier.revision, &body).await? {
            return session.roll_back().await.map(|()| Committed::Conflict);
        }
        for effect in effects {
            match effect {
                Effect::Record(run, details) => {
                    if !runs::record(&mut session, run, details).await? {
                        return session.roll_back().await.map(|()| Committed::AlreadyRecorded);
                    }
                }
                Effect::Note(alert) => alerts::note(&mut session, cronjob, alert).await?,
                Effect::Send(parcel) => outbox::post(&mut session, parcel).await?,
                Effect::Close { alert_id, at, farewells } => {
                    alerts::resolve(&mut session, alert_id, *at).await?;
                    outbox::close(&mut session, alert_id, *at, farewells).await?;
                }
                Effect::Forget { except_uid } => {
                    pruning::forget(&mut session, cronjob, except_uid.as_deref()).await?;
                }
            }
        }
        session.commit().await.map(|()| Committed::Done)
    }

    /// Drops a dossier and its runs, unless it has changed since it was read.
    pub async fn purge(&self, cronjob: &Ref, dossier: &Dossier) -> Result<Committed> {
        if dossier.revision == 0 {
            let is_absent = self.dossier(cronjob).await?.revision == 0;
            return Ok(if is_absent { Committed::Done } else { Committed::Conflict });
        }
        let mut session = self.write().await?;
        let delete = sql!("DELETE FROM dossiers WHERE revision = ? AND", dossier.revision);
        if session.execute(delete.then(Sql::about(cronjob))).await? == 0 {
            return session.roll_back().await.map(|()| Committed::Conflict);
        }
        pruning::forget(&mut session, cronjob, None).await?;
        session.commit().await.map(|()| Committed::Done)
    }
}

/// Whether the stored revision was this one.
async fn revise(session: &mut Session, cronjob: &Ref, revision: i64, body: &str) -> Result<bool> {
    if revision == 0 {
        let insert = "INSERT INTO dossiers (namespace, name, revision, body) VALUES (?, ?, 1, ?)";
        return session.insert(sql!(insert, &cronjob.namespace, &cronjob.name, body)).await;
    }
    let update =
        sql!("UPDATE dossiers SET revision = revision + 1, body = ? WHERE revision = ? AND", body, revision);
    Ok(session.execute(update.then(Sql::about(cronjob))).await? == 1)
}

fn dossier(row: &Row) -> Result<(Ref, Dossier)> {
    let cronjob = row.cronjob(0)?;
    let dossier = Dossier { revision: row.get(2)?, ..row.json(3, format_args!("dossier of {cronjob}"))? };
    Ok((cronjob, dossier))
}
