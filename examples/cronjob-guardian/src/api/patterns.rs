//! Tries a fix pattern before it goes into a monitor.

use axum::Json;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::call::Call;
use super::problem::{Problem, Result};
use crate::crd::monitor::FixPattern;
use crate::rules::fixes::{Failed, try_pattern};

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Trial {
    pattern: FixPattern,
    test_data: TestData,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct TestData {
    namespace: String,
    /// That of the CronJob.
    name: String,
    job_name: String,
    exit_code: Option<i32>,
    reason: Option<String>,
    logs: String,
    events: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Verdict {
    matched: bool,
    rendered_suggestion: Option<String>,
    /// What is wrong with the pattern.
    error: Option<String>,
}

pub async fn test(call: Call, Trial { pattern, test_data }: Trial) -> Result<Json<Verdict>> {
    let TestData { namespace, name, job_name, exit_code, reason, logs, events } = test_data;
    let failed = Failed { namespace, name, job_name, exit_code, reason, logs, events };
    // A large expression takes much time and memory. The turn is kept even if the caller hangs up.
    let turn = call.shared.pattern_trial.clone().lock_owned().await;
    let tried = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        try_pattern(&pattern, &failed)
    });
    Ok(Json(match tried.await.map_err(|error| Problem::internal(error.to_string()))? {
        Ok(suggestion) => {
            Verdict { matched: suggestion.is_some(), rendered_suggestion: suggestion, error: None }
        }
        Err(error) => Verdict { matched: false, rendered_suggestion: None, error: Some(error) },
    }))
}
