//! Handles deleted CronJobs and Jobs, which are never reconciled.

use std::sync::Arc;

use orkestra::Failure;

use crate::error::Unavailable;
use crate::guardian::Guardian;
use crate::work_queues::Deletion;

pub async fn run(guardian: Arc<Guardian>) -> Result<(), Failure> {
    loop {
        let deletion = guardian.work_queues.next_deletion().await;
        while let Err(error) = handle(&guardian, &deletion).await {
            tokio::time::sleep(guardian.outage.backoff(&error)).await;
        }
    }
}

async fn handle(guardian: &Guardian, deletion: &Deletion) -> Result<(), Unavailable> {
    match deletion {
        // It has been recreated, so its own reconcile handles it.
        Deletion::CronJob(id) if guardian.selection(id)?.is_some() => {}
        Deletion::CronJob(id) => drop(guardian.evaluate(id, false).await?),
        Deletion::FinishedJob(job) => guardian.record_deleted(job).await?,
    }
    Ok(())
}
