//! Records the Jobs that came and went unseen: while no Guardian was leading, or while its watches were interrupted.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use orkestra::Failure;

use crate::cluster::fetch::{self, each_event};
use crate::cluster::{Event, Job, Meta};
use crate::error::Unavailable;
use crate::guardian::Guardian;
use crate::model::Ref;
use crate::rules::cronjob_status::Monitored;
use crate::rules::recovery::DeletedJob;

const POLL: Duration = Duration::from_millis(100);

pub async fn run(guardian: Arc<Guardian>) -> Result<(), Failure> {
    let until_current_is = async |wanted: bool| {
        while guardian.cluster.check_current().is_ok() != wanted {
            tokio::time::sleep(POLL).await;
        }
    };
    *guardian.watching_since.lock() = None;
    until_current_is(true).await;
    loop {
        *guardian.watching_since.lock() = Some(Instant::now());
        let recover_until_done = async {
            while let Err(error) = recover(&guardian).await {
                tokio::time::sleep(guardian.outage.backoff(&error)).await;
            }
            std::future::pending().await
        };
        tokio::select! { () = recover_until_done => {}, () = until_current_is(false) => {} }
        *guardian.watching_since.lock() = None;
        until_current_is(true).await;
        // What has waited for the cluster need not wait out its backoff too.
        guardian.handle.wake_all("cronjob", None);
        guardian.handle.wake_all("monitor", None);
    }
}

async fn recover(guardian: &Guardian) -> Result<(), Unavailable> {
    let watched = guardian.settings.namespaces.iter().map(|namespace| Some(&**namespace));
    let namespaces: Vec<_> = watched.chain(guardian.settings.namespaces.is_empty().then_some(None)).collect();
    // A namespace that cannot be read must not keep the others from their turn.
    let mut result = Ok(());
    for namespace in namespaces {
        result = result.and(recover_in(guardian, namespace).await);
    }
    result
}

/// Events tell more than the status does, so they come first.
async fn recover_in(guardian: &Guardian, namespace: Option<&str>) -> Result<(), Unavailable> {
    for deleted in from_events(guardian, namespace).await? {
        record(guardian, deleted).await?;
    }
    for deleted in from_statuses(guardian, namespace).await? {
        record(guardian, deleted).await?;
    }
    Ok(())
}

async fn record(guardian: &Guardian, deleted: DeletedJob) -> Result<(), Unavailable> {
    if !guardian.is_unrecorded(&deleted).await? {
        return Ok(());
    }
    // The cache also lacks a Job that has only just been created.
    match fetch::job::<Job>(&guardian.handle.client()?, &deleted.job.metadata.id()).await? {
        Some(live) if deleted.is_the_same_as(&live) => Ok(()),
        _ => guardian.record_unfinished(deleted).await,
    }
}

async fn from_events(guardian: &Guardian, namespace: Option<&str>) -> Result<Vec<DeletedJob>, Unavailable> {
    let (client, mut owners, mut deleted) = (guardian.handle.client()?, HashMap::new(), HashMap::new());
    // The CronJob controller names each Job of a CronJob that it did not start itself.
    let note_owner = |Event { metadata, involved_object: cronjob, message, .. }: Event| {
        let job = message.rsplit_once(": ").filter(|_| metadata.namespace == cronjob.namespace);
        owners.extend(job.map(|(_, job)| (Ref::new(&cronjob.namespace, job), cronjob.name.clone())));
    };
    each_event(&client, namespace, "involvedObject.kind=CronJob,reason=UnexpectedJob", note_owner).await?;
    let add = |event: Event| {
        let owner = owners.get(&event.involved_object.id()).map(String::as_str);
        if let Some(named) = DeletedJob::named_by(&event, owner).filter(|named| !is_cached(guardian, named)) {
            deleted.entry(event.involved_object.uid.clone()).or_insert(named).add(&event);
        }
    };
    each_event(&client, namespace, "involvedObject.kind=Job,source=job-controller", add).await?;
    let mut deleted: Vec<_> = deleted.into_values().collect();
    deleted.sort_by_key(DeletedJob::last_event);
    Ok(deleted)
}

async fn from_statuses(guardian: &Guardian, namespace: Option<&str>) -> Result<Vec<DeletedJob>, Unavailable> {
    let mut deleted = Vec::new();
    let add = |Monitored { cronjob, state, .. }| {
        let was_monitored =
            state.monitored_since.is_some_and(|since| Some(since) <= cronjob.status.last_schedule_time);
        deleted.extend(
            DeletedJob::last_scheduled_by(&cronjob).filter(|it| was_monitored && !is_cached(guardian, it)),
        );
    };
    guardian.each_monitored(namespace, None, add).await?;
    Ok(deleted)
}

fn is_cached(guardian: &Guardian, deleted: &DeletedJob) -> bool {
    let Meta { namespace, name, .. } = &deleted.job.metadata;
    guardian
        .cluster
        .jobs
        .get(namespace, name)
        .is_ok_and(|job| job.is_some_and(|job| deleted.is_the_same_as(&job)))
}
