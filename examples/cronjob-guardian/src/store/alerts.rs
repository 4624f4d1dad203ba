//! The history of alerts.

use std::collections::HashMap;

use jiff::Timestamp;

use super::session::Session;
use super::sql::{AT_ONCE, Row, Sql, json, sql};
use super::{AlertFilter, Page, PastAlert, Result, Store};
use crate::model::{Alert, Ref};

/// A record that a channel accepted an alert.
struct Receipt {
    alert_id: String,
    channel: String,
    accepted: Timestamp,
}

impl Store {
    /// Lists alerts, the newest `since` first.
    pub async fn alerts(&self, filter: &AlertFilter, page: Page) -> Result<Vec<PastAlert>> {
        let query = sql!("SELECT id, namespace, name, resolved, body FROM alerts WHERE")
            .then(matching(filter))
            .then(sql!("ORDER BY since DESC, id DESC"))
            .then(page.sql());
        let mut alerts = self.read().await?.map(query, past_alert).await?;
        let ids: Vec<_> = alerts.iter().map(|past| &*past.alert.id).collect();
        let mut channels = HashMap::<_, Vec<_>>::new();
        for receipt in self.receipts(&ids).await? {
            channels.entry(receipt.alert_id).or_default().push(receipt.channel);
        }
        for past in &mut alerts {
            past.channels = channels.remove(&past.alert.id).unwrap_or_default();
            past.channels.sort();
        }
        Ok(alerts)
    }

    pub async fn count_alerts(&self, filter: &AlertFilter) -> Result<u64> {
        self.read().await?.count(sql!("SELECT COUNT(*) FROM alerts WHERE").then(matching(filter))).await
    }

    /// The namespaces that have any alert.
    pub async fn alert_namespaces(&self) -> Result<Vec<String>> {
        self.read().await?.map(sql!("SELECT DISTINCT namespace FROM alerts"), |row| row.get(0)).await
    }

    /// When a channel last accepted each of these alerts, by id.
    pub async fn last_notified(&self, alert_ids: &[&str]) -> Result<HashMap<String, Timestamp>> {
        let mut receipts = self.receipts(alert_ids).await?;
        receipts.sort_by_key(|receipt| receipt.accepted);
        Ok(receipts.into_iter().map(|receipt| (receipt.alert_id, receipt.accepted)).collect())
    }

    async fn receipts(&self, alert_ids: &[&str]) -> Result<Vec<Receipt>> {
        let mut receipts = Vec::new();
        for some in alert_ids.chunks(AT_ONCE) {
            let query = sql!("SELECT alert_id, channel, accepted FROM receipts WHERE")
                .then(Sql::any(some, |id| sql!("alert_id = ?", *id)));
            receipts.extend(self.read().await?.map(query, receipt).await?);
        }
        Ok(receipts)
    }
}

pub async fn save(session: &mut Session, cronjob: &Ref, alert: &Alert) -> Result<()> {
    let (severity, body) = (alert.severity.name(), &json(alert)?);
    let insert = sql!(
        "INSERT INTO alerts (id, namespace, name, severity, since, body) VALUES (?, ?, ?, ?, ?, ?)",
        &alert.id,
        &cronjob.namespace,
        &cronjob.name,
        severity,
        alert.since,
        body,
    );
    session.upsert(insert, "id", sql!("severity = ?, since = ?, body = ?", severity, alert.since, body)).await
}

pub async fn resolve(session: &mut Session, alert_id: &str, at: Timestamp) -> Result<()> {
    let update = sql!("UPDATE alerts SET resolved = COALESCE(resolved, ?) WHERE id = ?", at, alert_id);
    session.execute(update).await.map(drop)
}

pub async fn acknowledge(session: &mut Session, alert_id: &str, channel: &str, at: Timestamp) -> Result<()> {
    let insert =
        sql!("INSERT INTO receipts (alert_id, channel, accepted) VALUES (?, ?, ?)", alert_id, channel, at);
    session.upsert(insert, "alert_id, channel", sql!("accepted = ?", at)).await
}

fn matching(filter: &AlertFilter) -> Sql {
    let after =
        |(since, id): &(Timestamp, String)| sql!("since <= ? AND (since < ? OR id < ?)", *since, *since, id);
    sql!("1 = 1")
        .and(filter.cronjob.as_ref().map(Sql::about))
        .and(filter.namespaces.as_deref().map(Sql::in_namespaces))
        .and(filter.search.as_deref().map(containing))
        .and(
            filter
                .is_resolved
                .map(|it| if it { sql!("resolved IS NOT NULL") } else { sql!("resolved IS NULL") }),
        )
        .and(filter.severity.map(|severity| sql!("severity = ?", severity.name())))
        .and(filter.since.map(|since| sql!("since >= ?", since)))
        .and(filter.after.as_ref().map(after))
}

/// No name has a character that is special to LIKE.
fn containing(text: &str) -> Sql {
    if text.contains(['%', '_', '\\']) {
        return sql!("1 = 0");
    }
    sql!("CONCAT(namespace, '/', name) LIKE ?", &format!("%{text}%"))
}

fn past_alert(row: &Row) -> Result<PastAlert> {
    Ok(PastAlert {
        cronjob: row.cronjob(1)?,
        resolved: row.optional_time(3)?,
        alert: row.json(4, format_args!("alert {}", row.get::<&str>(0)?))?,
        channels: Vec::new(),
    })
}

fn receipt(row: &Row) -> Result<Receipt> {
    Ok(Receipt { alert_id: row.get(0)?, channel: row.get(1)?, accepted: row.time(2)? })
}
