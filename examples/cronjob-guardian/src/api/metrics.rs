//! A CronJob's success rate and durations.

use axum::Json;
use jiff::Timestamp;
use jiff::tz::Offset;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::call::Call;
use super::input::Count;
use super::problem::Result;
use crate::model::{Sample, Stats};
use crate::rules::stats;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Window {
    /// How far back to look.
    days: Count<7, 366>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CronJobMetrics {
    window_days: u32,
    #[serde(flatten)]
    statistics: Statistics,
    /// The days on which a run started, the earliest first.
    daily: Vec<Day>,
}

#[derive(Serialize, JsonSchema)]
struct Day {
    /// In UTC.
    #[schemars(extend("format" = "date"))]
    date: String,
    #[serde(flatten)]
    statistics: Statistics,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Statistics {
    /// In percent; null without a run.
    success_rate: Option<f64>,
    total_runs: u32,
    successful_runs: u32,
    failed_runs: u32,
    #[serde(flatten)]
    durations: Durations,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Durations {
    /// Durations are those of successful runs, and null without one.
    avg_duration_seconds: Option<f64>,
    p50_duration_seconds: Option<f64>,
    p95_duration_seconds: Option<f64>,
    p99_duration_seconds: Option<f64>,
    max_duration_seconds: Option<f64>,
}

/// The durations are those of the last 7 days.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "RecentMetrics")]
pub struct Recent {
    success_rate_7d: Option<f64>,
    success_rate_30d: Option<f64>,
    total_runs_7d: u32,
    successful_runs_7d: u32,
    failed_runs_7d: u32,
    #[serde(flatten)]
    durations: Durations,
}

impl From<Stats> for Statistics {
    fn from(stats: Stats) -> Self {
        Self {
            success_rate: stats.metrics().map(|metrics| metrics.success_rate),
            total_runs: stats.runs,
            successful_runs: stats.successes,
            failed_runs: stats.runs - stats.successes,
            durations: Durations {
                avg_duration_seconds: stats.mean,
                p50_duration_seconds: stats.p50,
                p95_duration_seconds: stats.p95,
                p99_duration_seconds: stats.p99,
                max_duration_seconds: stats.max,
            },
        }
    }
}

pub async fn of_cronjob(call: Call, Window { days: Count(days) }: Window) -> Result<Json<CronJobMetrics>> {
    call.expect_history().await?;
    let mut samples = call.guardian.store.samples(&call.id, stats::start_of(days, Timestamp::now())).await?;
    samples.sort_unstable_by_key(|sample| sample.started);
    let date = |sample: &Sample| Offset::UTC.to_datetime(sample.started).date();
    let day = |samples: &[Sample]| Day {
        date: date(&samples[0]).to_string(),
        statistics: stats::of(samples).into(),
    };
    let daily = samples.chunk_by(|a, b| date(a) == date(b)).map(day).collect();
    Ok(Json(CronJobMetrics { window_days: days, statistics: stats::of(&samples).into(), daily }))
}

pub async fn recent(call: &Call, now: Timestamp) -> Result<Recent> {
    let samples = call.guardian.store.samples(&call.id, stats::start_of(30, now)).await?;
    let [week, month] = [7, 30].map(|days| Statistics::from(stats::over(&samples, days, now)));
    Ok(Recent {
        success_rate_7d: week.success_rate,
        success_rate_30d: month.success_rate,
        total_runs_7d: week.total_runs,
        successful_runs_7d: week.successful_runs,
        failed_runs_7d: week.failed_runs,
        durations: week.durations,
    })
}
