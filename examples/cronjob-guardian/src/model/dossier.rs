//! All that is remembered of one CronJob beside its runs.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Alert, Ref};
use crate::crd::Span;
use crate::crd::monitor_status::Metrics;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Dossier {
    /// How often it has been stored. A write from an older revision is refused.
    #[serde(skip)]
    pub revision: i64,
    /// That of the CronJob as it was last seen.
    pub uid: String,
    /// Its schedule and zone, and when those last changed.
    pub schedule: String,
    pub rescheduled_at: Option<Timestamp>,
    /// Since when some monitor has selected it without a break.
    pub watched_since: Option<Timestamp>,
    pub suspended_since: Option<Timestamp>,
    pub resumed_at: Option<Timestamp>,
    pub gone_since: Option<Timestamp>,
    pub recreated_at: Option<Timestamp>,
    /// Runs that ended up to then were deleted on purpose, so their Jobs are not recorded again.
    pub forgotten_until: Option<Timestamp>,
    pub last_success: Option<LastRun>,
    pub last_failure: Option<LastRun>,
    /// Of that failure, for a monitor that comes later.
    pub last_cause: Option<LastCause>,
    /// One for each window that a monitor asks for.
    pub stats: Vec<Stats>,
    /// Whether runs have come or gone since `stats` were taken.
    pub stats_are_stale: bool,
    pub retention: Retention,
    pub alerts: Vec<OpenAlert>,
    /// The latest news for each Kubernetes Event, by the name that the Katalog gives it.
    pub announcements: BTreeMap<String, Announcement>,
}

impl Dossier {
    pub fn stats_over(&self, days: u32) -> Option<&Stats> {
        self.stats.iter().find(|stats| stats.days == days)
    }

    pub fn last_run(&self) -> Option<LastRun> {
        self.last_failure.into_iter().chain(self.last_success).max_by_key(|run| run.ended)
    }

    pub fn alerts_of<'a>(&'a self, monitor: &'a Ref) -> impl Iterator<Item = &'a Alert> {
        self.alerts.iter().map(|open| &open.alert).filter(move |alert| alert.monitor == *monitor)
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

/// The runs that started in the last `days`. The durations are those of successes, in seconds.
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
    /// In percent; none without a run.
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

/// What its monitors asked for, which must outlast them and the CronJob. None stands for the settings.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Retention {
    pub days: Option<u32>,
    pub log_days: Option<u32>,
    /// How long after the CronJob's deletion all is dropped.
    pub purge_after_days: Option<u32>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OpenAlert {
    pub alert: Alert,
    /// When it last occurred: only a later success ends a failure.
    pub latest: Timestamp,
    /// When its delay ends.
    pub due: Timestamp,
    /// From when a repeat of it counts as a duplicate.
    pub told: Timestamp,
    /// Those that it was put into the outbox for, and that are therefore owed its end.
    pub channels: Vec<String>,
    /// Those that it leaves to another monitor's alert.
    pub covered: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Announcement {
    pub at: Timestamp,
    pub message: String,
}
