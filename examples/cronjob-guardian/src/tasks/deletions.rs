//! Handles deleted CronJobs and Jobs, which are never reconciled.

use std::sync::Arc;

use jiff::Timestamp;
use orkestra::Failure;

use crate::cluster::Job;
use crate::cluster::fetch::{FetchError, each_event};
use crate::error::Unavailable;
use crate::guardian::Guardian;
use crate::rules::recovery::DeletedJob;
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
        Deletion::Job(job, deleted_at) => {
            match job.end() {
                Some(_) => guardian.record_deleted(job).await?,
                None => record_unfinished(guardian, job, *deleted_at).await?,
            }
            guardian.early_diagnostics.remove(&job.metadata.uid);
        }
    }
    Ok(())
}

async fn record_unfinished(
    guardian: &Guardian,
    job: &Job,
    deleted_at: Option<Timestamp>,
) -> Result<(), Unavailable> {
    let Some(mut deleted) = DeletedJob::last_seen_as(job.clone(), deleted_at) else { return Ok(()) };
    if !guardian.is_unrecorded(&deleted).await? {
        return Ok(());
    }
    let (client, meta) = (guardian.handle.client()?, &job.metadata);
    let about_it = format!("involvedObject.uid={},source=job-controller", meta.uid);
    // Without the right to list Events, the rest is still worth recording.
    match each_event(&client, Some(&meta.namespace), &about_it, |event| deleted.add(&event)).await {
        Err(FetchError::Request(kube::Error::Api(status))) if status.code == 403 => {}
        listed => listed?,
    }
    guardian.record_unfinished(deleted).await
}
