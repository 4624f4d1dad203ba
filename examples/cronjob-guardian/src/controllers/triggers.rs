//! Watch handlers, which decide what to reconcile after each change in the cluster.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use orkestra::{Cache, Runtime};
use serde::de::DeserializeOwned;

use crate::cluster::selection::is_cross_namespace;
use crate::cluster::{CronJob, Job, Monitor, Namespace, Pod};
use crate::crd::Time;
use crate::crd::channel::AlertChannel;
use crate::guardian::Guardian;
use crate::model::Ref;
use crate::rules::diagnosis::has_failed_container;
use crate::work_queues::Deletion;

/// What the watches show this soon after a break may have happened during it.
const CATCHING_UP: Duration = Duration::from_secs(1);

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
    let meta = &job.metadata;
    if old.into_iter().chain(new).any(|job| job.end().is_none()) {
        guardian.mark_monitors_stale(&cronjob);
    }
    if job.has_succeeded() {
        guardian.early_diagnostics.remove(&meta.uid);
    }
    if new.is_some() {
        if job.end().is_some() || job.deadline() != old.and_then(Job::deadline) {
            queue_job(guardian, &cronjob, &meta.name);
        }
        return;
    }
    // A Job can be deleted before it is recorded, as with `ttlSecondsAfterFinished: 0` or during a database
    // outage, and even before it ends.
    guardian.work_queues.remove_changed_jobs(&cronjob, |changed| *changed.name == meta.name);
    if let Some(pod) = guardian.cluster.running.last_pod(&meta.uid).filter(|_| job.end().is_none()) {
        guardian.early_diagnostics.set_pod(&meta.uid, &pod);
    }
    let is_watched = guardian.watching_since.lock().is_some_and(|since| since.elapsed() > CATCHING_UP);
    let deleted_at = (is_watched && guardian.handle.is_leader()).then(|| Time::from(Timestamp::now()).0);
    push_deletion(guardian, Deletion::Job(Box::new(job.clone()), deleted_at));
}

fn pod(guardian: &Guardian, old: Option<&Pod>, new: Option<&Pod>) {
    guardian.cluster.running.follow_pod(old, new);
    if let Some(pod @ Pod { metadata, .. }) = new.or(old)
        && let Some(owner) = metadata.owner("Job")
        && let Ok(Some(job)) = guardian.cluster.jobs.get(&metadata.namespace, &owner.name)
        && let Some(cronjob) = job.cronjob().filter(|_| job.metadata.uid == owner.uid)
    {
        guardian.mark_monitors_stale(&cronjob);
        if !job.has_succeeded() && (metadata.deletion_timestamp.is_some() || has_failed_container(pod)) {
            guardian.early_diagnostics.set_pod(&owner.uid, pod);
            queue_job(guardian, &cronjob, &owner.name);
        }
    }
}

fn queue_job(guardian: &Guardian, cronjob: &Ref, job: &str) {
    guardian.work_queues.add_changed_job(cronjob, job);
    guardian.handle.wake("cronjob", &cronjob.namespace, &cronjob.name);
}

fn push_deletion(guardian: &Guardian, deletion: Deletion) {
    let Some(Deletion::Job(job, _)) = guardian.work_queues.push_deletion(deletion) else { return };
    guardian.early_diagnostics.remove(&job.metadata.uid);
    if guardian.handle.is_leader() {
        tracing::warn!("Job {} may go unrecorded: too many deleted Jobs are waiting", job.metadata.id());
    }
}
