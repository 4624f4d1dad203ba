//! How an operator is faring: for `dependsOn`, `.health` and `.metrics`.

use std::collections::VecDeque;
use std::time::Duration;

use jiff::Timestamp;
use orkestra_katalog::model::Dependency;
use orkestra_plan::pass::Ending;
use orkestra_plan::{Figures, Tuning};
use serde_json::json;

const DURATIONS_KEPT: usize = 100;

#[derive(Debug, Default)]
pub struct Vitals {
    pub started: Option<Timestamp>,
    /// Why its kind cannot be found.
    pub obstacle: Option<String>,
    passes: u64,
    failures: u64,
    failures_in_a_row: u32,
    is_gated: bool,
    last_error: String,
    last_pass: Option<Timestamp>,
    durations: VecDeque<Duration>,
}

/// What the desk and the workers know.
#[derive(Default)]
pub struct Load {
    pub crs: usize,
    pub queued: usize,
    pub busy: usize,
    pub has_unhealthy_dependencies: bool,
}

impl Vitals {
    pub fn record(&mut self, ending: &Ending, took: Duration, now: Timestamp) {
        self.is_gated = *ending == Ending::Gated;
        match ending {
            Ending::Gated | Ending::Stale | Ending::Done => return,
            Ending::Success { .. } | Ending::Waiting(_) => self.failures_in_a_row = 0,
            Ending::Failure { error, .. } => {
                self.failures += 1;
                self.failures_in_a_row = self.failures_in_a_row.saturating_add(1);
                self.last_error.clone_from(error);
            }
        }
        self.passes += 1;
        self.last_pass = Some(now);
        self.durations.truncate(DURATIONS_KEPT - 1);
        self.durations.push_front(took);
    }

    pub fn meets(&self, dependency: Dependency) -> bool {
        self.started.is_some() && (dependency == Dependency::Started || self.failures_in_a_row == 0)
    }

    pub fn figures(&self, tuning: &Tuning, load: &Load, now: Timestamp) -> Figures {
        let healthy = self.failures_in_a_row < tuning.failure_threshold;
        let state = match self.passes {
            _ if self.started.is_none() => "pending",
            _ if !healthy => "degraded",
            _ if self.is_gated => "gated",
            0 => "started",
            _ => "healthy",
        };
        let error_percent = (self.failures * 100).checked_div(self.passes).unwrap_or(0);
        let busy_percent = load.busy * 100 / tuning.workers;
        let mut durations = Vec::from(self.durations.clone());
        durations.sort_unstable();
        let p95 = durations.get(durations.len() * 95 / 100).map_or(0, Duration::as_millis);
        let time = |time: Option<Timestamp>| time.map(|time| format!("{time:.0}"));
        Figures {
            metrics: json!({
                "queueDepth": load.queued,
                "workers": tuning.workers,
                "autoscaleActive": false,
                "workersBusyPercent": busy_percent,
                "workersIdlePercent": 100 - busy_percent,
                "errorRatePercent": error_percent,
                "reconcileDurationP95Ms": u64::try_from(p95).unwrap_or(u64::MAX),
            }),
            health: json!({
                "healthy": healthy,
                "state": state,
                "started": self.started.is_some(),
                "pending": self.started.is_none(),
                "startedAt": time(self.started),
                "uptime": self.started.map(|started| format!("{}s", now.duration_since(started).as_secs())),
                "queueDepth": load.queued,
                "errorRate": error_percent,
                "consecutiveFails": self.failures_in_a_row,
                "totalReconciles": self.passes,
                "resourceCount": load.crs,
                "lastError": self.last_error,
                "lastReconcile": time(self.last_pass),
                "hasUnhealthyDependencies": load.has_unhealthy_dependencies,
            }),
        }
    }
}
