//! Which change in the cluster calls for which pass.

use std::sync::Arc;

use orkestra::{Cache, Runtime};
use serde::de::DeserializeOwned;

use crate::cluster::{CronJob, Job, Monitor, Namespace, Pod};
use crate::crd::channel::AlertChannel;
use crate::guardian::Guardian;
use crate::rules::selection::looks_abroad;
use crate::signals::Departure;

pub fn install(runtime: Runtime, guardian: &Arc<Guardian>) -> Runtime {
    let cluster = &guardian.cluster;
    let runtime = on(runtime, guardian, &cluster.namespaces, namespace);
    let runtime = on(runtime, guardian, &cluster.monitors, monitor);
    let runtime = on(runtime, guardian, &cluster.channels, channel);
    let runtime = on(runtime, guardian, &cluster.cronjobs, cronjob);
    let runtime = on(runtime, guardian, &cluster.jobs, job);
    on(runtime, guardian, &cluster.pods, pod).cache(&cluster.reports)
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

fn touch_where(guardian: &Guardian, is_affected: impl Fn(&Monitor) -> bool) {
    let monitors = guardian.cluster.monitors.list(None).unwrap_or_default();
    guardian.signals.touch(monitors.iter().filter(|one| is_affected(one)).map(|one| one.metadata.id()));
}

fn namespace(guardian: &Guardian, _: Option<&Namespace>, new: Option<&Namespace>) {
    if let Some(namespace) = new {
        guardian.handle.wake_all("cronjob", Some(&namespace.metadata.name));
        touch_where(guardian, |monitor| monitor.spec.selector.namespace_selector.is_some());
    }
}

fn monitor(guardian: &Guardian, old: Option<&Monitor>, new: Option<&Monitor>) {
    for monitor in old.into_iter().chain(new) {
        let only = Some(&*monitor.metadata.namespace).filter(|_| !looks_abroad(&monitor.spec.selector));
        guardian.handle.wake_all("cronjob", only);
    }
}

fn channel(guardian: &Guardian, old: Option<&AlertChannel>, new: Option<&AlertChannel>) {
    if old.map(AlertChannel::is_unusable) != new.map(AlertChannel::is_unusable) {
        touch_where(guardian, |monitor| monitor.spec.alerting.is_some());
    }
}

fn cronjob(guardian: &Guardian, old: Option<&CronJob>, new: Option<&CronJob>) {
    let monitors =
        old.into_iter().chain(new).flat_map(|cronjob| guardian.monitors_of(cronjob).unwrap_or_default());
    guardian.signals.touch(monitors.map(|monitor| monitor.metadata.id()));
    match (old, new) {
        (_, Some(new)) => guardian.handle.wake("cronjob", &new.metadata.namespace, &new.metadata.name),
        (Some(old), None) => depart(guardian, Departure::CronJob(old.metadata.id())),
        (None, None) => {}
    }
}

fn job(guardian: &Guardian, old: Option<&Job>, new: Option<&Job>) {
    guardian.cluster.running.follow_job(old, new);
    let Some((job, cronjob)) = new.or(old).and_then(|job| Some((job, job.cronjob()?))) else { return };
    if old.into_iter().chain(new).any(|job| job.end().is_none()) {
        guardian.touch_monitors_of(&cronjob);
    }
    match (job.end(), new) {
        (Some(_), Some(_)) => guardian.handle.wake("job", &job.metadata.namespace, &job.metadata.name),
        // It may be gone before its pass, as with ttlSecondsAfterFinished: 0 or while the database is away.
        (Some(_), None) => {
            guardian.signals.unpark(&cronjob, &job.metadata.name);
            depart(guardian, Departure::FinishedJob(Box::new(job.clone())));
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
        guardian.touch_monitors_of(&cronjob);
    }
}

fn depart(guardian: &Guardian, departure: Departure) {
    if let Some(Departure::FinishedJob(job)) = guardian.signals.depart(departure)
        && guardian.handle.is_leader()
    {
        tracing::warn!("Job {} may go unrecorded: too many deleted Jobs are waiting", job.metadata.id());
    }
}
