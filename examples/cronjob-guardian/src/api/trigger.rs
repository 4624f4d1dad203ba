//! Starts a Job of a CronJob, once, even if a request or its answer is repeated or lost.

use axum::Json;
use jiff::Timestamp;
use k8s_openapi::api::batch::v1::{CronJob, Job};
use kube::api::PostParams;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::actions::{Done, api_of, expect_changeable};
use super::call::Call;
use super::endpoint::NAME;
use super::problem::{Problem, Result};
use crate::cluster::{self, fetch};
use crate::model::Ref;

/// A Job's name must fit a label of 63 characters, and an indexed Job adds its index to it.
const MAX_JOB_NAME: usize = 57;
const MAX_REQUEST_ID: usize = 16;
const NAMES_TRIED: usize = 5;
const REQUEST_ID: &str = "guardian.illenium.net/request-id";

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct TriggerRequest {
    /// It ends the Job's name, so that repeating the request starts no second Job.
    #[schemars(regex(pattern = "^[a-z0-9]{1,16}$"), example = &"deploy42")]
    request_id: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Triggered {
    #[serde(flatten)]
    done: Done,
    job_name: String,
}

pub async fn start_job(call: Call, TriggerRequest { request_id }: TriggerRequest) -> Result<Json<Triggered>> {
    let is_plain = |id: &str| id.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit());
    if request_id.as_ref().is_some_and(|id| !(1..=MAX_REQUEST_ID).contains(&id.len()) || !is_plain(id)) {
        let rule = format!("it must be 1 to {MAX_REQUEST_ID} lower-case letters and digits");
        return Err(Problem::invalid(format!("body: requestId: {rule}")));
    }
    expect_changeable(&call).await?;
    let cronjob = json!(api_of::<CronJob>(&call)?.get(&call.id.name).await?);
    let stem = request_id.clone().unwrap_or_else(|| Timestamp::now().as_second().to_string());
    let request_id = request_id.unwrap_or_else(|| format!("{:016x}", fastrand::u64(..)));
    for attempt in 0..NAMES_TRIED {
        // Derived from the id, so that a repeated request tries the same names.
        let salt = if attempt == 0 { String::new() } else { format!("-{request_id:.3}{attempt}") };
        let job_name = job_name(&call.id.name, &format!("-manual-{stem}{salt}"));
        if create(&call, job_of(&cronjob, &job_name, call.caller.name(), &request_id)).await? {
            let done = Done::by(&call, format!("Started the Job {job_name} of {}", call.id));
            return Ok(Json(Triggered { done, job_name }));
        }
    }
    Err(Problem::unavailable("no name for the Job was free"))
}

/// Returns whether the Job exists now. It does not if another has its name.
async fn create(call: &Call, job: Value) -> Result<bool> {
    let meta = &job["metadata"];
    let id = Ref::new(&call.id.namespace, meta["name"].as_str().unwrap_or_default());
    let request_id = meta["annotations"][REQUEST_ID].clone();
    let parameters = PostParams { field_manager: Some(NAME.into()), ..PostParams::default() };
    let job = serde_json::from_value(job)
        .map_err(|error| Problem::internal(format!("the CronJob's jobTemplate makes no Job: {error}")))?;
    let Err(error) = api_of::<Job>(call)?.create(&parameters, &job).await else { return Ok(true) };
    // The Job may be from an earlier try of this request, of which only the answer was lost.
    let is_wanted = |job: &cluster::Job| {
        job.cronjob().as_ref() == Some(&call.id)
            && job.metadata.annotations.get(REQUEST_ID) == request_id.as_str()
    };
    match (fetch::job(&call.guardian.handle.client()?, &id).await, error) {
        (Ok(Some(found)), _) => Ok(is_wanted(&found)),
        (_, error) => Err(Problem::of_write(error)),
    }
}

fn job_name(cronjob: &str, suffix: &str) -> String {
    let stem: String = cronjob.chars().take(MAX_JOB_NAME - suffix.len()).collect();
    format!("{}{suffix}", stem.trim_end_matches(['-', '.']))
}

/// Builds the Job as `kubectl create job --from` does. The owner reference makes it count as a run.
fn job_of(cronjob: &Value, name: &str, user: Option<&str>, request_id: &str) -> Value {
    let (meta, template) = (&cronjob["metadata"], &cronjob["spec"]["jobTemplate"]);
    let mut annotations = template["metadata"]["annotations"].as_object().cloned().unwrap_or_default();
    annotations.insert("cronjob.kubernetes.io/instantiate".into(), "manual".into());
    annotations.insert(REQUEST_ID.into(), request_id.into());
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
