//! Records the Jobs that ended and were deleted while no Guardian was leading. It runs once after each election.

use std::collections::HashMap;
use std::sync::Arc;

use orkestra::Failure;

use crate::cluster::fetch::job_events;
use crate::guardian::Guardian;
use crate::rules::recovery::DeletedJob;

pub async fn run(guardian: Arc<Guardian>) -> Result<(), Failure> {
    let watched = guardian.settings.namespaces.iter().map(|namespace| Some(&**namespace));
    let namespaces: Vec<_> = watched.chain(guardian.settings.namespaces.is_empty().then_some(None)).collect();
    // A namespace that cannot be read must not keep the others from their turn.
    let mut result = Ok(());
    for namespace in namespaces {
        result = result.and(recover(&guardian, namespace).await);
    }
    result
}

async fn recover(guardian: &Guardian, namespace: Option<&str>) -> Result<(), Failure> {
    let (client, mut deleted, mut next) = (guardian.handle.client()?, HashMap::new(), None);
    loop {
        let page = job_events(&client, namespace, next).await?;
        for event in &page.items {
            let (job, Some(named)) = (&event.involved_object, DeletedJob::named_by(event)) else { continue };
            let live = guardian.cluster.jobs.get(&job.namespace, &job.name)?;
            if live.is_none_or(|live| live.metadata.uid != job.uid) {
                deleted.entry(job.uid.clone()).or_insert(named).add(event);
            }
        }
        next = page.metadata.continue_.filter(|token| !token.is_empty());
        if next.is_none() {
            break;
        }
    }
    let mut deleted: Vec<_> = deleted.into_values().collect();
    deleted.sort_by_key(DeletedJob::ended);
    for one in deleted {
        let Some(selection) = guardian.selection(&one.cronjob)? else { continue };
        let Some(job) = one.into_job(&selection.cronjob) else { continue };
        while let Err(error) = guardian.record_deleted(&job).await {
            tokio::time::sleep(guardian.outage.backoff(&error)).await;
        }
    }
    Ok(())
}
