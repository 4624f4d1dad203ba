//! Everything that is stored about one CronJob, apart from its runs.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Alert;
use crate::crd::Span;
use crate::crd::monitor_status::Metrics;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CronJobState {
    /// Increases with each write. Like a `resourceVersion`, it makes a write based on an older state fail.
    #[serde(skip)]
    pub revision: i64,
    /// The CronJob's uid when it was last seen.
    pub uid: String,
    /// The schedule and time zone, kept to detect a change.
    pub schedule: String,
    pub rescheduled_at: Option<Timestamp>,
    /// Since when at least one monitor has selected it continuously.
    #[serde(rename = "watched_since")]
    pub monitored_since: Option<Timestamp>,
    pub suspended_since: Option<Timestamp>,
    pub resumed_at: Option<Timestamp>,
    #[serde(rename = "gone_since")]
    pub deleted_at: Option<Timestamp>,
    pub recreated_at: Option<Timestamp>,
    /// Runs that ended by this time were deleted on purpose, so their Jobs are not recorded again.
    #[serde(rename = "forgotten_until")]
    pub runs_deleted_until: Option<Timestamp>,
    pub last_success: Option<LastRun>,
    /// The name of its Job.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_success_job: Option<String>,
    pub last_failure: Option<LastRun>,
    /// The cause of `last_failure`, kept for a monitor that is created later.
    pub last_cause: Option<LastCause>,
    /// One for each window that a monitor asks for.
    pub stats: Vec<Stats>,
    /// Whether runs were added or deleted since `stats` were computed.
    pub stats_are_stale: bool,
    pub retention: Retention,
    pub alerts: Vec<OpenAlert>,
    /// The latest occurrence of each Kubernetes Event, by its name in the Katalog's `emit.events`.
    #[serde(rename = "announcements")]
    pub events: BTreeMap<String, EventOccurrence>,
}

impl CronJobState {
    pub fn stats_over(&self, days: u32) -> Option<&Stats> {
        self.stats.iter().find(|stats| stats.days == days)
    }

    pub fn last_run(&self) -> Option<LastRun> {
        self.last_failure.into_iter().chain(self.last_success).max_by_key(|run| run.ended)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct LastRun {
    pub ended: Timestamp,
    pub duration: Span,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LastCause {
    pub job_name: String,
    pub exit_code: Option<i32>,
    pub reason: Option<String>,
    pub suggested_fix: Option<String>,
}

/// Statistics of the runs that started in the last `days`. Durations are in seconds, and cover only successes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Stats {
    pub days: u32,
    pub runs: u32,
    pub successes: u32,
    pub mean: Option<f64>,
    pub p50: Option<f64>,
    pub p95: Option<f64>,
    pub p99: Option<f64>,
    pub max: Option<f64>,
}

impl Stats {
    /// The rate in percent, or `None` if there is no run.
    pub fn success_rate(&self) -> Option<f64> {
        (self.runs > 0).then(|| 100.0 * f64::from(self.successes) / f64::from(self.runs))
    }

    pub fn metrics(&self) -> Option<Metrics> {
        Some(Metrics {
            success_rate: (self.success_rate()? * 100.0).floor() / 100.0,
            total_runs: self.runs,
            successful_runs: self.successes,
            failed_runs: self.runs - self.successes,
            avg_duration_seconds: self.mean,
            p50_duration_seconds: self.p50,
            p95_duration_seconds: self.p95,
            p99_duration_seconds: self.p99,
            max_duration_seconds: self.max,
        })
    }
}

/// The retention that the monitors requested. It is stored because it still applies after they and the CronJob
/// are deleted. `None` means the default from the settings.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Retention {
    pub days: Option<u32>,
    pub log_days: Option<u32>,
    /// How long after the CronJob's deletion its state and runs are deleted.
    pub purge_after_days: Option<u32>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OpenAlert {
    pub alert: Alert,
    /// When it last occurred. Only a success after this time resolves a failure.
    pub latest: Timestamp,
    /// When its `alertDelay` ends.
    pub due: Timestamp,
    /// When it was last sent. Duplicates are suppressed for a while from this time.
    #[serde(rename = "told")]
    pub notified_at: Timestamp,
    /// The channels for which it was put into the outbox. Each must also get the resolution.
    pub channels: Vec<String>,
    /// The channels that it skipped, because another monitor's alert notified them.
    pub covered: Vec<String>,
    /// The last cause that was known, while that of the latest failure is not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub earlier_cause: Option<KnownCause>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct KnownCause {
    pub exit_code: Option<i32>,
    pub reason: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct EventOccurrence {
    pub at: Timestamp,
    pub message: String,
}
