//! A Job as the cluster has it, which need not be a run yet.

use axum::Json;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::call::Call;
use super::input::Nothing;
use super::problem::{Problem, Result};
use crate::crd::monitor_status::ActiveJob;
use crate::rules::cronjob_status::active_job;

#[derive(Serialize, JsonSchema)]
pub struct LiveJob {
    /// Null once it has ended.
    running: Option<ActiveJob>,
}

pub async fn one(Call { guardian, id, job_name, .. }: Call, _: Nothing) -> Result<Json<LiveJob>> {
    let missing = || Problem::not_found(format!("{id} has no Job {job_name}"));
    guardian.monitored_selection(&id)?.ok_or_else(missing)?;
    let job = guardian.cluster.jobs.get(&id.namespace, &job_name)?;
    job.filter(|job| job.cronjob().as_ref() == Some(&id)).ok_or_else(missing)?;
    let running = guardian.cluster.running.of(&id).into_iter().find(|one| one.job.metadata.name == job_name);
    Ok(Json(LiveJob { running: running.map(|one| active_job(&one, Timestamp::now())) }))
}
