//! Deals with deleted objects, which get no pass.

use std::sync::Arc;

use orkestra::Failure;

use crate::guardian::{Guardian, Trouble};
use crate::signals::Departure;

pub async fn run(guardian: Arc<Guardian>) -> Result<(), Failure> {
    loop {
        let departure = guardian.signals.next_departure().await;
        while let Err(trouble) = settle(&guardian, &departure).await {
            tokio::time::sleep(guardian.outage.pause(&trouble)).await;
        }
    }
}

async fn settle(guardian: &Guardian, departure: &Departure) -> Result<(), Trouble> {
    match departure {
        // If it is back already, its own pass looks at it.
        Departure::CronJob(id) if guardian.subject(id)?.is_some() => {}
        Departure::CronJob(id) => drop(guardian.review(id, false).await?),
        Departure::FinishedJob(job) => {
            guardian.record(job).await?;
            job.cronjob().inspect(|id| guardian.signals.unpark(id, &job.metadata.name));
        }
    }
    Ok(())
}
