//! The outbox: messages that are waiting to be delivered to channels.

use std::collections::HashSet;

use jiff::Timestamp;

use super::session::Session;
use super::sql::{Row, Sql, json, sql};
use super::{Claimed, Disposition, Queue, Result, Store, alerts, channels};
use crate::model::{Deliveries, OutboxMessage};

impl Store {
    pub async fn queues(&self, now: Timestamp) -> Result<Vec<Queue>> {
        let query = sql!("SELECT channel, COUNT(*), MIN(CASE WHEN")
            .then(is_at_the_front(now))
            .then(sql!("THEN next_try END) FROM outbox GROUP BY channel ORDER BY channel"));
        self.read().await?.map(query, queue).await
    }

    /// Returns the channel's next message, and counts an attempt at it. A message qualifies if it is due, its
    /// retry time has come, and no earlier due message has the same key. The one with the fewest attempts wins,
    /// and then the oldest. It stays in the outbox until `finish_attempt` removes it.
    pub async fn claim(&self, channel: &str, now: Timestamp) -> Result<Option<Claimed>> {
        loop {
            let next = sql!("SELECT id FROM outbox WHERE channel = ? AND next_try <= ? AND", channel, now)
                .then(is_at_the_front(now))
                .then(sql!("ORDER BY attempts, id LIMIT 1"));
            let Some(row) = self.read().await?.row(next).await? else { return Ok(None) };
            let id: i64 = row.get(0)?;
            let mut session = self.write().await?;
            session.execute(sql!("UPDATE outbox SET attempts = attempts + 1 WHERE id = ?", id)).await?;
            let claimed = sql!(
                "SELECT alert_id, attempts, notice, (SELECT COUNT(*) FROM outbox AS later
                     WHERE later.channel = outbox.channel AND later.alert_key = outbox.alert_key
                     AND later.id > outbox.id AND later.due <= ?)
                 FROM outbox WHERE id = ?",
                now,
                id
            );
            let row = session.row(claimed).await?;
            session.commit().await?;
            // It may have been withdrawn meanwhile.
            if let Some(row) = row {
                return Ok(Some(Claimed {
                    id,
                    alert_id: row.get(0)?,
                    channel: channel.into(),
                    attempts: row.count(1)?.try_into().unwrap_or(u32::MAX),
                    is_followed: row.count(3)? > 0,
                    notification: row.json(2, format_args!("message {id} in its outbox"))?,
                }));
            }
        }
    }

    /// Stores the result of an attempt, together with the channel's new statistics.
    pub async fn finish_attempt(
        &self,
        claimed: &Claimed,
        disposition: Disposition,
        deliveries: &Deliveries,
    ) -> Result<()> {
        let mut session = self.write().await?;
        let change = match disposition {
            Disposition::RetryAt(time) => {
                sql!("UPDATE outbox SET next_try = ? WHERE id = ?", time, claimed.id)
            }
            Disposition::Delivered(_) | Disposition::Abandoned => {
                sql!("DELETE FROM outbox WHERE id = ?", claimed.id)
            }
        };
        let was_waiting = session.execute(change).await? > 0;
        if let Disposition::Delivered(at) = disposition
            && was_waiting
            && !claimed.notification.resolved
        {
            alerts::acknowledge(&mut session, &claimed.alert_id, &claimed.channel, at).await?;
        }
        channels::save_deliveries(&mut session, &claimed.channel, deliveries).await?;
        session.commit().await
    }
}

/// Keeps messages with the same key in order, so that a resolution never arrives before its alert.
fn is_at_the_front(now: Timestamp) -> Sql {
    sql!(
        "NOT EXISTS (SELECT 1 FROM outbox AS earlier WHERE earlier.channel = outbox.channel
             AND earlier.alert_key = outbox.alert_key AND earlier.id < outbox.id AND earlier.due <= ?)",
        now
    )
}

pub async fn enqueue(session: &mut Session, message: &OutboxMessage) -> Result<()> {
    let OutboxMessage { alert_id, channel, due, first, is_reminder, notification } = message;
    let waiting = sql!("SELECT COUNT(*) FROM outbox WHERE alert_id = ? AND channel = ?", alert_id, channel);
    if *is_reminder && session.count(waiting).await? > 0 {
        return Ok(());
    }
    let insert = sql!(
        "INSERT INTO outbox (alert_id, channel, alert_key, is_first, due, next_try, attempts, notice)
         VALUES (?, ?, ?, ?, ?, ?, 0, ?)",
        alert_id,
        channel,
        &notification.key(),
        *first,
        *due,
        *due,
        &json(notification)?,
    );
    session.execute(insert).await.map(drop)
}

pub async fn close(
    session: &mut Session,
    alert_id: &str,
    at: Timestamp,
    resolutions: &[OutboxMessage],
) -> Result<()> {
    let withdraw =
        || sql!("DELETE FROM outbox WHERE alert_id = ? AND attempts = 0 AND due > ?", alert_id, at);
    // Use the DELETE's row count instead of a SELECT, because a message may be claimed at any moment.
    let mut never_notified = HashSet::new();
    for OutboxMessage { channel, .. } in resolutions {
        if session.execute(withdraw().then(sql!("AND is_first = 1 AND channel = ?", channel))).await? > 0 {
            never_notified.insert(channel);
        }
    }
    session.execute(withdraw()).await?;
    for resolution in resolutions {
        if !never_notified.contains(&resolution.channel) {
            enqueue(session, resolution).await?;
        }
    }
    Ok(())
}

fn queue(row: &Row) -> Result<Queue> {
    Ok(Queue { channel: row.get(0)?, waiting: row.count(1)?, next: row.time(2)? })
}
