//! What can be done to a CronJob.

use axum::Json;
use jiff::Timestamp;
use k8s_openapi::api::batch::v1::{CronJob, Job};
use kube::api::{Api, ApiResource, DynamicObject, Patch, PatchParams, PostParams};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::NAME;
use super::call::Call;
use super::input::Nothing;
use super::problem::{Problem, Result};

/// A Job's name must fit a label of 63 characters, and an indexed Job adds its index to it.
const LONGEST_JOB_NAME: usize = 57;
const NAMES_TRIED: usize = 5;

#[derive(Serialize, JsonSchema)]
pub struct Done {
    pub success: bool,
    pub message: String,
}

impl Done {
    /// Logs who did it.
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
pub struct Forgotten {
    #[serde(flatten)]
    done: Done,
    records_deleted: u64,
}

/// Untyped, so that fields which are newer than this program reach the Job.
fn api_of<K: kube::Resource<DynamicType = ()>>(call: &Call) -> Result<Api<DynamicObject>> {
    Ok(Api::namespaced_with(
        call.guardian.handle.client()?,
        &call.id.namespace,
        &ApiResource::erase::<K>(&()),
    ))
}

pub async fn trigger(call: Call, _: Nothing) -> Result<Json<Triggered>> {
    call.expect_watched()?;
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
    let stem: String = cronjob.chars().take(LONGEST_JOB_NAME - suffix.len()).collect();
    format!("{}{suffix}", stem.trim_end_matches(['-', '.']))
}

/// As `kubectl create job --from` makes it. By its owner it counts as a run.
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
    call.expect_watched()?;
    let parameters = PatchParams { field_manager: Some(NAME.into()), ..PatchParams::default() };
    let patch = Patch::Merge(json!({"spec": {"suspend": suspend}}));
    api_of::<CronJob>(call)?.patch(&call.id.name, &parameters, &patch).await?;
    Ok(())
}

pub async fn forget(call: Call, _: Nothing) -> Result<Json<Forgotten>> {
    call.expect_history().await?;
    let records_deleted = call.guardian.forget_history(&call.id).await?;
    Ok(Json(Forgotten {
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
