//! What a `CronJobMonitor` reports.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{Condition, Severity, Span, Time};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct MonitorStatus {
    pub observed_generation: i64,
    /// When this status last changed.
    pub last_reconcile_time: Option<Time>,
    pub conditions: Vec<Condition>,
    pub phase: Phase,
    pub summary: Summary,
    /// The 500 that are worst off; the summary counts all.
    pub cron_jobs: Vec<CronJobStatus>,
    /// Why the last reconcile failed.
    pub last_error: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Phase {
    #[default]
    Initializing,
    Active,
    Degraded,
    Error,
}

/// `suspended` and `running` overlap the three counts of health.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Summary {
    pub total_cron_jobs: u32,
    pub healthy: u32,
    pub warning: u32,
    pub critical: u32,
    pub suspended: u32,
    pub running: u32,
    pub active_alerts: u32,
}

impl Summary {
    pub fn count(&mut self, cronjob: &CronJobStatus) {
        self.total_cron_jobs += 1;
        *match cronjob.status {
            Health::Healthy => &mut self.healthy,
            Health::Warning => &mut self.warning,
            Health::Critical => &mut self.critical,
        } += 1;
        self.suspended += u32::from(cronjob.suspended);
        self.running += u32::from(!cronjob.active_jobs.is_empty());
        self.active_alerts += cronjob.active_alerts.len() as u32;
    }

    pub fn phase(&self) -> Phase {
        match (self.critical, self.warning) {
            (0, 0) => Phase::Active,
            (0, _) => Phase::Degraded,
            _ => Phase::Error,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    Healthy,
    Warning,
    Critical,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CronJobStatus {
    pub name: String,
    pub namespace: String,
    /// The worst severity among its alerts.
    pub status: Health,
    #[serde(default)]
    pub suspended: bool,
    pub last_successful_time: Option<Time>,
    pub last_failed_time: Option<Time>,
    pub last_run_duration: Option<Span>,
    pub next_scheduled_time: Option<Time>,
    /// Over the SLA's window. Absent while that holds no run.
    pub metrics: Option<Metrics>,
    #[serde(default)]
    pub active_jobs: Vec<ActiveJob>,
    #[serde(default)]
    pub active_alerts: Vec<ActiveAlert>,
}

/// The durations are those of successful runs.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Metrics {
    pub success_rate: f64,
    pub total_runs: u32,
    pub successful_runs: u32,
    pub failed_runs: u32,
    pub avg_duration_seconds: Option<f64>,
    pub p50_duration_seconds: Option<f64>,
    pub p95_duration_seconds: Option<f64>,
    pub p99_duration_seconds: Option<f64>,
    pub max_duration_seconds: Option<f64>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ActiveJob {
    pub name: String,
    pub start_time: Option<Time>,
    pub running_duration: Option<Span>,
    pub pod_phase: Option<String>,
    pub pod_name: Option<String>,
    /// Containers, as in `1/1`.
    pub ready: Option<String>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ActiveAlert {
    #[serde(skip)]
    pub id: String,
    #[serde(rename = "type")]
    pub type_: String,
    pub severity: Severity,
    pub message: String,
    pub since: Time,
    /// When a channel last accepted it.
    pub last_notified: Option<Time>,
    pub exit_code: Option<i32>,
    pub reason: Option<String>,
    pub suggested_fix: Option<String>,
}
