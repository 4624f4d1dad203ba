//! What is remembered of channels. Figures and tests have a column each, since different replicas write them.

use super::session::Session;
use super::sql::{json, sql};
use super::{Result, Store};
use crate::model::{ChannelState, Deliveries, Trial};

impl Store {
    pub async fn channel(&self, name: &str) -> Result<ChannelState> {
        let query = sql!("SELECT deliveries, trial FROM channels WHERE name = ?", name);
        let Some(row) = self.read().await?.row(query).await? else { return Ok(ChannelState::default()) };
        let deliveries: Option<_> = row.json(0, format_args!("count of deliveries to {name}"))?;
        let trial = row.json(1, format_args!("test of {name}"))?;
        Ok(ChannelState { deliveries: deliveries.unwrap_or_default(), trial })
    }

    pub async fn save_trial(&self, name: &str, trial: &Trial) -> Result<()> {
        let trial = &json(trial)?;
        let mut session = self.write().await?;
        let insert = sql!("INSERT INTO channels (name, trial) VALUES (?, ?)", name, trial);
        session.upsert(insert, "name", sql!("trial = ?", trial)).await?;
        session.commit().await
    }
}

pub async fn save_deliveries(session: &mut Session, name: &str, deliveries: &Deliveries) -> Result<()> {
    let deliveries = &json(deliveries)?;
    let insert = sql!("INSERT INTO channels (name, deliveries) VALUES (?, ?)", name, deliveries);
    session.upsert(insert, "name", sql!("deliveries = ?", deliveries)).await
}
