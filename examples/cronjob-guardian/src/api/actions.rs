//! The routes that change a CronJob: trigger, suspend, resume and deleting its history.

use axum::Json;
use jiff::Timestamp;
use k8s_openapi::api::batch::v1::{CronJob, Job};
use kube::api::{Api, ApiResource, DynamicObject, Patch, PatchParams, PostParams};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::call::Call;
use super::endpoint::NAME;
use super::input::Nothing;
use super::problem::{Problem, Result};

/// A Job's name must fit a label of 63 characters, and an indexed Job adds its index to it.
const MAX_JOB_NAME: usize = 57;
const NAMES_TRIED: usize = 5;

#[derive(Serialize, JsonSchema)]
pub struct Done {
    pub success: bool,
    pub message: String,
}

impl Done {
    /// Logs the action with the caller's name.
    pub fn by(call: &Call, message: String) -> Self {
        tracing::info!("{message}, for {}", call.who());
        Self { success: true, message }
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Triggered {
    #[serde(flatten)]
    done: Done,
    job_name: String,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
// This is its name in the OpenAPI document.
#[schemars(rename = "Forgotten")]
pub struct HistoryDeleted {
    #[serde(flatten)]
    done: Done,
    records_deleted: u64,
}

/// The API is untyped, so that fields newer than this program are copied to the Job too.
fn api_of<K: kube::Resource<DynamicType = ()>>(call: &Call) -> Result<Api<DynamicObject>> {
    Ok(Api::namespaced_with(
        call.guardian.handle.client()?,
        &call.id.namespace,
        &ApiResource::erase::<K>(&()),
    ))
}

pub async fn trigger(call: Call, _: Nothing) -> Result<Json<Triggered>> {
    call.expect_monitored()?;
    let cronjob = json!(api_of::<CronJob>(&call)?.get(&call.id.name).await?);
    let (jobs, second) = (api_of::<Job>(&call)?, Timestamp::now().as_second());
    let parameters = PostParams { field_manager: Some(NAME.into()), ..PostParams::default() };
    for attempt in 0..NAMES_TRIED {
        let salt = if attempt == 0 { String::new() } else { format!("-{:04x}", fastrand::u16(..)) };
        let job_name = job_name(&call.id.name, &format!("-manual-{second}{salt}"));
        let job = serde_json::from_value(job_of(&cronjob, &job_name, call.caller.name()))
            .map_err(|error| Problem::internal(format!("the CronJob's jobTemplate makes no Job: {error}")))?;
        match jobs.create(&parameters, &job).await {
            Err(kube::Error::Api(status)) if status.code == 409 => continue,
            created => drop(created?),
        }
        let done = Done::by(&call, format!("Started the Job {job_name} of {}", call.id));
        return Ok(Json(Triggered { done, job_name }));
    }
    Err(Problem::unavailable("no name for the Job was free"))
}

fn job_name(cronjob: &str, suffix: &str) -> String {
    let stem: String = cronjob.chars().take(MAX_JOB_NAME - suffix.len()).collect();
    format!("{}{suffix}", stem.trim_end_matches(['-', '.']))
}

/// Builds the Job as `kubectl create job --from` does. The owner reference makes it count as a run.
fn job_of(cronjob: &Value, name: &str, user: Option<&str>) -> Value {
    let (meta, template) = (&cronjob["metadata"], &cronjob["spec"]["jobTemplate"]);
    let mut annotations = template["metadata"]["annotations"].as_object().cloned().unwrap_or_default();
    annotations.insert("cronjob.kubernetes.io/instantiate".into(), "manual".into());
    annotations.extend(user.map(|user| ("guardian.illenium.net/triggered-by".into(), user.into())));
    let owner = json!({"apiVersion": "batch/v1", "kind": "CronJob", "name": meta["name"], "uid": meta["uid"], "controller": true});
    json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {
            "name": name,
            "labels": template["metadata"]["labels"],
            "annotations": annotations,
            "ownerReferences": [owner],
        },
        "spec": template["spec"],
    })
}

pub async fn suspend(call: Call, _: Nothing) -> Result<Json<Done>> {
    set_suspended(&call, true).await?;
    Ok(Json(Done::by(&call, format!("Suspended {}", call.id))))
}

pub async fn resume(call: Call, _: Nothing) -> Result<Json<Done>> {
    set_suspended(&call, false).await?;
    Ok(Json(Done::by(&call, format!("Resumed {}", call.id))))
}

async fn set_suspended(call: &Call, suspend: bool) -> Result<()> {
    call.expect_monitored()?;
    let parameters = PatchParams { field_manager: Some(NAME.into()), ..PatchParams::default() };
    let patch = Patch::Merge(json!({"spec": {"suspend": suspend}}));
    api_of::<CronJob>(call)?.patch(&call.id.name, &parameters, &patch).await?;
    Ok(())
}

pub async fn delete_history(call: Call, _: Nothing) -> Result<Json<HistoryDeleted>> {
    call.expect_history().await?;
    let records_deleted = call.guardian.delete_history(&call.id).await?;
    Ok(Json(HistoryDeleted {
        done: Done::by(&call, format!("Deleted the history of {}", call.id)),
        records_deleted,
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_is_cut_does_not_end_in_a_dot() {
        let (stem, suffix) = ("a".repeat(38), "-manual-1900000000");
        assert_eq!(job_name(&format!("{stem}.bcd"), suffix), format!("{stem}{suffix}"));
        assert_eq!(job_name("a.b", suffix), "a.b-manual-1900000000");
    }
}
