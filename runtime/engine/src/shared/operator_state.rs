//! How an operator is faring: for `dependsOn`, `.health` and `.metrics`.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use orkestra_core::reconcile::{Ending, Report};
use orkestra_core::{Figures, Object, OperatorHealth, Tuning};
use orkestra_katalog::model::Dependency;
use serde_json::json;

const DURATIONS_KEPT: usize = 100;

#[derive(Debug, Default)]
pub struct OperatorState {
    pub started: Option<Timestamp>,
    /// Why its kind cannot be found.
    pub obstacle: Option<String>,
    pub health: OperatorHealth,
    passes: u64,
    failures: u64,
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

impl OperatorState {
    /// The operator begins its reconciles over these CRs.
    pub fn start(&mut self, crs: &[Arc<Object>], now: Timestamp) {
        crs.iter().for_each(|cr| self.health.resume(cr));
        self.started = Some(now);
    }

    pub fn record(&mut self, report: &Report, tuning: &Tuning, took: Duration, now: Timestamp) {
        self.health.record(&report.cr, &report.ending, &tuning.retry);
        match report.ending {
            Ending::Gated | Ending::Stale | Ending::Done => return,
            Ending::Success { .. } | Ending::Waiting(_) => {}
            Ending::Failure { .. } => self.failures += 1,
        }
        self.passes += 1;
        self.last_pass = Some(now);
        self.durations.truncate(DURATIONS_KEPT - 1);
        self.durations.push_front(took);
    }

    pub fn meets(&self, dependency: Dependency) -> bool {
        self.started.is_some() && (dependency == Dependency::Started || self.health.is_dependable())
    }

    pub fn is_healthy(&self, tuning: &Tuning) -> bool {
        self.started.is_some() && !self.health.is_degraded(tuning.failure_threshold)
    }

    pub fn figures(&self, tuning: &Tuning, load: &Load, now: Timestamp) -> Figures {
        let healthy = self.is_healthy(tuning);
        let state = match self.passes {
            _ if self.started.is_none() => "pending",
            _ if !healthy => "degraded",
            _ if self.health.is_gated() => "gated",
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
                "consecutiveFails": self.health.failures_in_a_row(),
                "totalReconciles": self.passes,
                "resourceCount": load.crs,
                "lastError": self.health.last_error().unwrap_or_default(),
                "lastReconcile": time(self.last_pass),
                "hasUnhealthyDependencies": load.has_unhealthy_dependencies,
            }),
        }
    }
}
