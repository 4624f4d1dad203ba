//! What is known of the cluster, from caches that every replica keeps.

mod running;
mod views;

use std::sync::Arc;

use orkestra::{Cache, Error};
pub use running::{Running, RunningJob};
use serde::Deserialize;
pub use views::{Condition, Container, CronJob, Job, Labels, Meta, Namespace, Pod};

use crate::crd::API_VERSION;
use crate::crd::channel::AlertChannel;
use crate::crd::monitor::MonitorSpec;
use crate::crd::monitor_status::MonitorStatus;
use crate::rules::selection::selects;
use crate::settings::Settings;

/// A CronJobMonitor without its status, so that a write of that is no news.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Monitor {
    pub metadata: Meta,
    pub spec: MonitorSpec,
}

/// A CronJobMonitor's status, without its list of CronJobs.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Report {
    pub metadata: Meta,
    pub status: MonitorStatus,
}

pub struct Cluster {
    pub cronjobs: Cache<CronJob>,
    pub jobs: Cache<Job>,
    /// Those of Jobs, until they end.
    pub pods: Cache<Pod>,
    pub namespaces: Cache<Namespace>,
    pub monitors: Cache<Monitor>,
    pub reports: Cache<Report>,
    /// Those that the settings select. Of their status, only the conditions.
    pub channels: Cache<AlertChannel>,
    pub running: Running,
}

impl Cluster {
    pub fn new(settings: &Settings) -> Self {
        let report = ["status.phase", "status.summary", "status.conditions", "status.lastReconcileTime"];
        Self {
            cronjobs: Cache::new("batch/v1", "CronJob").reading(CronJob::READS),
            jobs: Cache::new("batch/v1", "Job").reading(Job::READS),
            pods: Cache::new("v1", "Pod")
                .with_labels("job-name")
                .with_fields("status.phase!=Succeeded,status.phase!=Failed")
                .reading(Pod::READS),
            namespaces: Cache::new("v1", "Namespace").reading(["metadata.labels"]),
            monitors: Cache::new(API_VERSION, "CronJobMonitor")
                .reading(["metadata.creationTimestamp", "spec"]),
            reports: Cache::new(API_VERSION, "CronJobMonitor").reading(report),
            channels: Cache::new(API_VERSION, "AlertChannel")
                .with_labels(&settings.channel_selector)
                .reading(["metadata.generation", "spec", "status.conditions"]),
            running: Running::default(),
        }
    }

    /// Those of `monitors` that select a CronJob.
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
