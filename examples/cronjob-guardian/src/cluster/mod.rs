//! Guardian's view of the cluster: the caches that every replica keeps, and a few direct reads.

pub mod fetch;
mod running;
pub mod selection;
mod views;

use std::sync::Arc;

use k8s_openapi::api::batch::v1 as batch;
use k8s_openapi::api::core::v1 as core;
use orkestra::{Cache, Error, ErrorKind};
pub use running::{Running, RunningJob};
pub use views::{
    Condition, Container, CronJob, Event, Job, Labels, LiveCronJob, Meta, Monitor, MonitorStatusView,
    Namespace, Owner, Phase, Pod,
};

use self::selection::selects;
use crate::crd::channel::AlertChannel;
use crate::crd::monitor::CronJobMonitor;
use crate::settings::Settings;

pub struct Cluster {
    pub cronjobs: Cache<CronJob>,
    pub jobs: Cache<Job>,
    /// The Pods of Jobs, until they terminate.
    pub pods: Cache<Pod>,
    pub namespaces: Cache<Namespace>,
    pub monitors: Cache<Monitor>,
    pub monitor_statuses: Cache<MonitorStatusView>,
    /// The channels that match `channel-selector`. Of their status, only the conditions are cached.
    pub channels: Cache<AlertChannel>,
    pub running: Running,
}

impl Cluster {
    pub fn new(settings: &Settings) -> Self {
        let status_fields =
            ["status.phase", "status.summary", "status.conditions", "status.lastReconcileTime"];
        Self {
            cronjobs: Cache::of::<batch::CronJob>().reading(CronJob::READS),
            jobs: Cache::of::<batch::Job>().reading(Job::READS),
            pods: Cache::of::<core::Pod>()
                .with_labels("job-name")
                .with_fields("status.phase!=Succeeded,status.phase!=Failed")
                .reading(Pod::READS),
            namespaces: Cache::of::<core::Namespace>()
                .reading(["metadata.labels", "metadata.deletionTimestamp"]),
            monitors: Cache::of::<CronJobMonitor>().reading(["metadata.creationTimestamp", "spec"]),
            monitor_statuses: Cache::of::<CronJobMonitor>().reading(status_fields),
            channels: Cache::all().with_labels(&settings.channel_selector).reading([
                "metadata.generation",
                "spec",
                "status.conditions",
            ]),
            running: Running::default(),
        }
    }

    /// Checks that the watches on which a judgement rests are running.
    pub fn check_current(&self) -> Result<(), Error> {
        self.cronjobs.check_current()?;
        self.jobs.check_current()?;
        self.monitors.check_current()?;
        // Without the right to watch Pods, alerts only have less detail.
        self.pods
            .check_current()
            .or_else(|error| if error.kind() == ErrorKind::Forbidden { Ok(()) } else { Err(error) })
    }

    /// Returns the members of `monitors` that select the CronJob.
    pub fn selecting(
        &self,
        monitors: &[Arc<Monitor>],
        cronjob: &CronJob,
        settings: &Settings,
    ) -> Result<Vec<Arc<Monitor>>, Error> {
        let is_needed = monitors.iter().any(|monitor| monitor.spec.selector.namespace_selector.is_some());
        let namespace = if is_needed { self.namespaces.get("", &cronjob.metadata.namespace)? } else { None };
        let labels = namespace.as_ref().map(|namespace| &namespace.metadata.labels);
        Ok(monitors.iter().filter(|monitor| selects(monitor, cronjob, labels, settings)).cloned().collect())
    }
}
