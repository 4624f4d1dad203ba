//! The routes for the database as a whole: statistics and pruning.

use axum::Json;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::actions::Done;
use super::call::Call;
use super::input::Nothing;
use super::problem::{Problem, Result};
use crate::crd::Time;
use crate::settings::Database;
use crate::tasks::prune;

const MAX_DAYS: u32 = 36_500;

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StorageStats {
    /// `sqlite`, `postgres` or `mysql`.
    storage_type: &'static str,
    execution_count: u64,
    /// Those of which a log or Events are stored.
    executions_with_details: u64,
    oldest_execution: Option<Time>,
    alert_count: u64,
    /// Messages that no channel has accepted yet.
    waiting_messages: u64,
    /// For monitors that set none.
    retention_days: u32,
    log_storage_enabled: bool,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct PruneRequest {
    /// By default, each CronJob's own retention.
    #[schemars(range(min = 1, max = MAX_DAYS))]
    older_than_days: Option<u32>,
    /// Only counts.
    dry_run: bool,
    /// Keeps the runs, and deletes their logs and Events.
    prune_logs_only: bool,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Pruned {
    #[serde(flatten)]
    done: Done,
    records_pruned: u64,
    dry_run: bool,
}

pub async fn storage(Call { guardian, .. }: Call, _: Nothing) -> Result<Json<StorageStats>> {
    let (totals, settings) = (guardian.store.totals().await?, &guardian.settings);
    Ok(Json(StorageStats {
        storage_type: match settings.storage.database {
            Database::Sqlite(_) => "sqlite",
            Database::Postgres(_) => "postgres",
            Database::Mysql(_) => "mysql",
        },
        execution_count: totals.runs,
        executions_with_details: totals.runs_with_details,
        oldest_execution: totals.oldest_run.map(Into::into),
        alert_count: totals.alerts,
        waiting_messages: totals.waiting_messages,
        retention_days: settings.history.default_days,
        log_storage_enabled: settings.storage.log_storage_enabled,
    }))
}

pub async fn prune(call: Call, request: PruneRequest) -> Result<Json<Pruned>> {
    let PruneRequest { older_than_days, dry_run, prune_logs_only } = request;
    if older_than_days.is_some_and(|days| !(1..=MAX_DAYS).contains(&days)) {
        return Err(Problem::invalid(format!("body: olderThanDays: it must be from 1 to {MAX_DAYS}")));
    }
    let records_pruned = prune::on_request(&call.guardian, older_than_days, dry_run, prune_logs_only).await?;
    let did = if dry_run { "Would prune" } else { "Pruned" };
    let what = if prune_logs_only { "the logs and Events of " } else { "" };
    let runs = if records_pruned == 1 { "run" } else { "runs" };
    let done = Done::by(&call, format!("{did} {what}{records_pruned} {runs}"));
    Ok(Json(Pruned { done, records_pruned, dry_run }))
}
