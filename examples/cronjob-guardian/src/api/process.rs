//! The routes for this replica's health, the overall counts and the settings.

use std::time::Duration;

use axum::Json;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::call::Call;
use super::index::summarize;
use super::input::Nothing;
use super::problem::Result;
use crate::crd::Span;
use crate::crd::monitor_status::Summary;
use crate::rules::stats::start_of;

const PING_TIMEOUT: Duration = Duration::from_secs(3);
const SCHEDULERS: [&str; 3] = ["dead-man-switch", "sla-recalculation", "prune"];

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProcessHealth {
    /// `healthy`, or `degraded` while the database or the cluster cannot be reached.
    status: &'static str,
    /// `connected`, or why not.
    storage: String,
    /// `connected`, or why not. Guardian then sees no Job, and judges nothing.
    cluster: String,
    leader: bool,
    version: &'static str,
    uptime: Span,
    /// Whether this replica judges SLAs, which only a healthy leader does.
    analyzer_enabled: bool,
    /// Empty on a standby.
    schedulers_running: &'static [&'static str],
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Totals {
    total_monitors: usize,
    total_cron_jobs: u32,
    summary: Summary,
    active_alerts: u32,
    /// Runs that started in the last 24 hours.
    executions_recorded_24h: u64,
}

pub async fn health(Call { guardian, .. }: Call, _: Nothing) -> Result<Json<ProcessHealth>> {
    let (storage, cluster) =
        tokio::join!(tokio::time::timeout(PING_TIMEOUT, guardian.store.ping()), guardian.check_cluster());
    let storage = match storage {
        Ok(answer) => answer.err().map(|error| error.to_string()),
        Err(_) => Some("the database does not answer".into()),
    };
    let cluster = cluster.err().map(|error| error.to_string());
    let (leader, is_healthy) = (guardian.handle.is_leader(), storage.is_none() && cluster.is_none());
    Ok(Json(ProcessHealth {
        status: if is_healthy { "healthy" } else { "degraded" },
        storage: storage.unwrap_or_else(|| "connected".into()),
        cluster: cluster.unwrap_or_else(|| "connected".into()),
        leader,
        version: env!("CARGO_PKG_VERSION"),
        uptime: Span::from(Timestamp::now().duration_since(guardian.started)).whole_seconds(),
        analyzer_enabled: leader && is_healthy,
        schedulers_running: if leader { &SCHEDULERS } else { &[] },
    }))
}

pub async fn stats(call: Call, _: Nothing) -> Result<Json<Totals>> {
    let (entries, visible) = call.index().await?;
    let summary = summarize(entries.iter().filter(|entry| visible.has(entry.namespace())));
    let since = start_of(1, Timestamp::now());
    let executions_recorded_24h = call.guardian.store.count_runs_since(since, visible.0.as_deref()).await?;
    Ok(Json(Totals {
        total_monitors: call.monitors().await?.len(),
        total_cron_jobs: summary.total_cron_jobs,
        summary,
        active_alerts: summary.active_alerts,
        executions_recorded_24h,
    }))
}

pub async fn config(call: Call, _: Nothing) -> Result<Json<Value>> {
    Ok(Json(call.guardian.settings.shown.clone()))
}
