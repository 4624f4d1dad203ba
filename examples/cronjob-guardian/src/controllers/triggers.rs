//! Watch handlers, which decide what to reconcile after each change in the cluster.

use std::sync::Arc;

use orkestra::{Cache, Runtime};
use serde::de::DeserializeOwned;

use crate::cluster::selection::is_cross_namespace;
use crate::cluster::{CronJob, Job, Monitor, Namespace, Pod};
use crate::crd::channel::AlertChannel;
use crate::guardian::Guardian;
use crate::work_queues::Deletion;

pub fn install(runtime: Runtime, guardian: &Arc<Guardian>) -> Runtime {
    let cluster = &guardian.cluster;
    let runtime = on(runtime, guardian, &cluster.namespaces, namespace);
    let runtime = on(runtime, guardian, &cluster.monitors, monitor);
    let runtime = on(runtime, guardian, &cluster.channels, channel);
    let runtime = on(runtime, guardian, &cluster.cronjobs, cronjob);
    let runtime = on(runtime, guardian, &cluster.jobs, job);
    on(runtime, guardian, &cluster.pods, pod).cache(&cluster.monitor_statuses)
}

fn on<T: DeserializeOwned + Send + Sync + 'static>(
    runtime: Runtime,
    guardian: &Arc<Guardian>,
    cache: &Cache<T>,
    changed: fn(&Guardian, Option<&T>, Option<&T>),
) -> Runtime {
    let guardian = guardian.clone();
    runtime.watch(cache, move |old, new| changed(&guardian, old, new))
}

fn mark_stale_where(guardian: &Guardian, is_affected: impl Fn(&Monitor) -> bool) {
    let monitors = guardian.cluster.monitors.list(None).unwrap_or_default();
    guardian
        .work_queues
        .mark_stale(monitors.iter().filter(|one| is_affected(one)).map(|one| one.metadata.id()));
}

fn namespace(guardian: &Guardian, _: Option<&Namespace>, new: Option<&Namespace>) {
    if let Some(namespace) = new {
        guardian.handle.wake_all("cronjob", Some(&namespace.metadata.name));
        mark_stale_where(guardian, |monitor| monitor.spec.selector.namespace_selector.is_some());
    }
}

fn monitor(guardian: &Guardian, old: Option<&Monitor>, new: Option<&Monitor>) {
    for monitor in old.into_iter().chain(new) {
        let only = Some(&*monitor.metadata.namespace).filter(|_| !is_cross_namespace(&monitor.spec.selector));
        guardian.handle.wake_all("cronjob", only);
    }
}

fn channel(guardian: &Guardian, old: Option<&AlertChannel>, new: Option<&AlertChannel>) {
    if old.map(AlertChannel::is_unusable) != new.map(AlertChannel::is_unusable) {
        mark_stale_where(guardian, |monitor| monitor.spec.alerting.is_some());
    }
}

fn cronjob(guardian: &Guardian, old: Option<&CronJob>, new: Option<&CronJob>) {
    let monitors =
        old.into_iter().chain(new).flat_map(|cronjob| guardian.monitors_of(cronjob).unwrap_or_default());
    guardian.work_queues.mark_stale(monitors.map(|monitor| monitor.metadata.id()));
    match (old, new) {
        (_, Some(new)) => guardian.handle.wake("cronjob", &new.metadata.namespace, &new.metadata.name),
        (Some(old), None) => push_deletion(guardian, Deletion::CronJob(old.metadata.id())),
        (None, None) => {}
    }
}

fn job(guardian: &Guardian, old: Option<&Job>, new: Option<&Job>) {
    guardian.cluster.running.follow_job(old, new);
    let Some((job, cronjob)) = new.or(old).and_then(|job| Some((job, job.cronjob()?))) else { return };
    if old.into_iter().chain(new).any(|job| job.end().is_none()) {
        guardian.mark_monitors_stale(&cronjob);
    }
    match (job.end(), new) {
        (Some(_), Some(_)) => guardian.handle.wake("job", &job.metadata.namespace, &job.metadata.name),
        // A Job can be deleted before it is reconciled, as with `ttlSecondsAfterFinished: 0` or during a
        // database outage.
        (Some(_), None) => {
            guardian.work_queues.remove_unrecorded(&cronjob, &job.metadata.name);
            push_deletion(guardian, Deletion::FinishedJob(Box::new(job.clone())));
        }
        (None, _) => {}
    }
}

fn pod(guardian: &Guardian, old: Option<&Pod>, new: Option<&Pod>) {
    guardian.cluster.running.follow_pod(old, new);
    if let Some(Pod { metadata, .. }) = new.or(old)
        && let Some(owner) = metadata.owner("Job")
        && let Ok(Some(job)) = guardian.cluster.jobs.get(&metadata.namespace, &owner.name)
        && let Some(cronjob) = job.cronjob()
    {
        guardian.mark_monitors_stale(&cronjob);
    }
}

fn push_deletion(guardian: &Guardian, deletion: Deletion) {
    if let Some(Deletion::FinishedJob(job)) = guardian.work_queues.push_deletion(deletion)
        && guardian.handle.is_leader()
    {
        tracing::warn!("Job {} may go unrecorded: too many deleted Jobs are waiting", job.metadata.id());
    }
}
