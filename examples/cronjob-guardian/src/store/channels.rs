//! The stored state of channels. Delivery statistics and the last test (the column `trial`) are in separate
//! columns, because different replicas write them.

use super::session::Session;
use super::sql::{json, sql};
use super::{Result, Store};
use crate::model::{ChannelState, Deliveries, TestResult};

impl Store {
    pub async fn channel(&self, name: &str) -> Result<ChannelState> {
        let query = sql!("SELECT deliveries, trial FROM channels WHERE name = ?", name);
        let Some(row) = self.read().await?.row(query).await? else { return Ok(ChannelState::default()) };
        let deliveries: Option<_> = row.json(0, format_args!("count of deliveries to {name}"))?;
        let last_test = row.json(1, format_args!("test of {name}"))?;
        Ok(ChannelState { deliveries: deliveries.unwrap_or_default(), last_test })
    }

    pub async fn save_test_result(&self, name: &str, last_test: &TestResult) -> Result<()> {
        let last_test = &json(last_test)?;
        let mut session = self.write().await?;
        let insert = sql!("INSERT INTO channels (name, trial) VALUES (?, ?)", name, last_test);
        session.upsert(insert, "name", sql!("trial = ?", last_test)).await?;
        session.commit().await
    }
}

pub async fn save_deliveries(session: &mut Session, name: &str, deliveries: &Deliveries) -> Result<()> {
    let deliveries = &json(deliveries)?;
    let insert = sql!("INSERT INTO channels (name, deliveries) VALUES (?, ?)", name, deliveries);
    session.upsert(insert, "name", sql!("deliveries = ?", deliveries)).await
}
