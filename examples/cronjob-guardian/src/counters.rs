//! The counters behind the Prometheus metrics. They start at zero in each process.

use std::collections::BTreeMap;
use std::time::Duration;

use parking_lot::Mutex;

use crate::crd::Severity;
use crate::model::{Notification, Ref};

#[derive(Default)]
pub struct Counters {
    pub(crate) runs: Mutex<BTreeMap<Ref, Counts>>,
    pub(crate) attempts: Mutex<BTreeMap<Route, Counts>>,
    pub(crate) sweeps: Mutex<Sweeps>,
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Counts {
    pub succeeded: u64,
    pub failed: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Route {
    pub cronjob: Ref,
    pub type_: &'static str,
    pub severity: Severity,
    pub channel: String,
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Sweeps {
    pub done: u64,
    pub last_took: Duration,
}

impl Counts {
    fn count(&mut self, succeeded: bool) {
        *if succeeded { &mut self.succeeded } else { &mut self.failed } += 1;
    }
}

impl Counters {
    pub fn count_run(&self, cronjob: &Ref, succeeded: bool) {
        self.runs.lock().entry(cronjob.clone()).or_default().count(succeeded);
    }

    /// Counts one attempt to deliver a notification.
    pub fn count_attempt(&self, notification: &Notification, channel: &str, succeeded: bool) {
        let (cronjob, type_) = (notification.cronjob.clone(), notification.kind.type_name());
        let route = Route { cronjob, type_, severity: notification.severity, channel: channel.to_owned() };
        self.attempts.lock().entry(route).or_default().count(succeeded);
    }

    pub fn count_sweep(&self, took: Duration) {
        let mut sweeps = self.sweeps.lock();
        *sweeps = Sweeps { done: sweeps.done + 1, last_took: took };
    }

    /// Removes the series of deleted CronJobs.
    pub fn retain(&self, exists: impl Fn(&Ref) -> bool) {
        self.runs.lock().retain(|cronjob, _| exists(cronjob));
        self.attempts.lock().retain(|route, _| exists(&route.cronjob));
    }
}
