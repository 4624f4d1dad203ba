//! What this process has counted since its start.

use std::collections::BTreeMap;
use std::time::Duration;

use parking_lot::Mutex;

use crate::model::{Notice, Ref, Severity};

#[derive(Default)]
pub struct Counters {
    pub(crate) runs: Mutex<BTreeMap<Ref, Tally>>,
    pub(crate) attempts: Mutex<BTreeMap<Route, Tally>>,
    pub(crate) sweeps: Mutex<Sweeps>,
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Tally {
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

impl Tally {
    fn count(&mut self, succeeded: bool) {
        *if succeeded { &mut self.succeeded } else { &mut self.failed } += 1;
    }
}

impl Counters {
    pub fn count_run(&self, cronjob: &Ref, succeeded: bool) {
        self.runs.lock().entry(cronjob.clone()).or_default().count(succeeded);
    }

    /// One attempt to deliver a notice.
    pub fn count_attempt(&self, notice: &Notice, channel: &str, succeeded: bool) {
        let (cronjob, type_) = (notice.cronjob.clone(), notice.kind.type_name());
        let route = Route { cronjob, type_, severity: notice.severity, channel: channel.to_owned() };
        self.attempts.lock().entry(route).or_default().count(succeeded);
    }

    pub fn count_sweep(&self, took: Duration) {
        let mut sweeps = self.sweeps.lock();
        *sweeps = Sweeps { done: sweeps.done + 1, last_took: took };
    }

    /// Drops the series of CronJobs that are gone.
    pub fn retain(&self, exists: impl Fn(&Ref) -> bool) {
        self.runs.lock().retain(|cronjob, _| exists(cronjob));
        self.attempts.lock().retain(|route, _| exists(&route.cronjob));
    }
}
