//! An operator's health and counters: for `dependsOn`, `.health` and `.metrics`.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use orkestra_katalog::model::Dependency;
use serde_json::json;

use super::health::OperatorHealth;
use crate::reconcile::{Ending, Report};
use crate::{HealthAndMetrics, Object, Tuning};

const DURATIONS_KEPT: usize = 100;

/// An operator's health and counters.
#[derive(Debug, Default)]
pub struct OperatorStats {
    pub started: Option<Timestamp>,
    /// Why its kind cannot be found.
    pub obstacle: Option<String>,
    pub health: OperatorHealth,
    reconciles: u64,
    failures: u64,
    last_reconcile: Option<Timestamp>,
    durations: VecDeque<Duration>,
}

/// How busy an operator is.
#[derive(Default)]
pub struct Load {
    pub crs: usize,
    pub queued: usize,
    pub busy: usize,
    pub has_unhealthy_dependencies: bool,
}

impl OperatorStats {
    /// Those of an operator that is already running, and has had reconciles.
    pub fn running(now: Timestamp) -> Self {
        Self { started: Some(now), last_reconcile: Some(now), ..Self::default() }
    }

    /// The operator begins to reconcile these CRs.
    pub fn start(&mut self, crs: &[Arc<Object>], now: Timestamp) {
        crs.iter().for_each(|cr| self.health.resume(cr));
        self.started = Some(now);
    }

    /// Counts a reconcile.
    pub fn record(&mut self, report: &Report, tuning: &Tuning, took: Duration, now: Timestamp) {
        self.health.record(&report.cr, &report.ending, &tuning.retry);
        match report.ending {
            Ending::Gated | Ending::Stale | Ending::Done => return,
            Ending::Success { .. } | Ending::Waiting(_) => {}
            Ending::Failure { .. } => self.failures += 1,
        }
        self.reconciles += 1;
        self.last_reconcile = Some(now);
        self.durations.truncate(DURATIONS_KEPT - 1);
        self.durations.push_front(took);
    }

    /// Whether an operator that depends on this one may start.
    pub fn meets(&self, dependency: Dependency) -> bool {
        self.started.is_some() && (dependency == Dependency::Started || self.health.is_dependable())
    }

    pub fn is_healthy(&self, tuning: &Tuning) -> bool {
        self.started.is_some() && !self.health.is_degraded(tuning.failure_threshold)
    }

    /// The values of `.health` and `.metrics`.
    pub fn health_and_metrics(&self, tuning: &Tuning, load: &Load, now: Timestamp) -> HealthAndMetrics {
        let healthy = self.is_healthy(tuning);
        let state = match self.last_reconcile {
            _ if self.started.is_none() => "pending",
            _ if !healthy => "degraded",
            _ if self.health.is_gated() => "gated",
            None => "started",
            Some(_) => "healthy",
        };
        let error_percent = (self.failures * 100).checked_div(self.reconciles).unwrap_or(0);
        let busy_percent = load.busy * 100 / tuning.workers;
        let mut durations = Vec::from(self.durations.clone());
        durations.sort_unstable();
        let p95 = durations.get(durations.len() * 95 / 100).map_or(0, Duration::as_millis);
        let time = |time: Option<Timestamp>| time.map(|time| format!("{time:.0}"));
        HealthAndMetrics {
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
                "totalReconciles": self.reconciles,
                "resourceCount": load.crs,
                "lastError": self.health.last_error().unwrap_or_default(),
                "lastReconcile": time(self.last_reconcile),
                "hasUnhealthyDependencies": load.has_unhealthy_dependencies,
            }),
        }
    }
}
