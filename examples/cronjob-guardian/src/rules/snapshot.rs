//! What the rules see of the cluster.

use std::sync::Arc;

use jiff::Timestamp;

use crate::cluster::{CronJob, Monitor, RunningJob};
use crate::settings::Settings;

/// The inputs of an evaluation: a CronJob as the caches show it now.
pub struct Snapshot<'a> {
    pub cronjob: &'a CronJob,
    pub monitors: &'a [Arc<Monitor>],
    pub running: Vec<RunningJob>,
    pub settings: &'a Settings,
    /// When the program started.
    pub started: Timestamp,
}

impl Snapshot<'_> {
    /// The monitors by ascending `alertDelay`. When several share a channel, the first one notifies it.
    pub(super) fn monitors_by_delay(&self) -> Vec<&Monitor> {
        let mut monitors: Vec<&Monitor> = self.monitors.iter().map(Arc::as_ref).collect();
        monitors
            .sort_by_key(|monitor| monitor.spec.alerting.as_ref().and_then(|alerting| alerting.alert_delay));
        monitors
    }
}
