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
pub struct PatternTest {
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
// This is its name in the OpenAPI document.
#[schemars(rename = "Verdict")]
pub struct PatternTestResult {
    matched: bool,
    rendered_suggestion: Option<String>,
    /// What is wrong with the pattern.
    error: Option<String>,
}

pub async fn test(
    call: Call,
    PatternTest { pattern, test_data }: PatternTest,
) -> Result<Json<PatternTestResult>> {
    let TestData { namespace, name, job_name, exit_code, reason, logs, events } = test_data;
    let failed = Failed { namespace, name, job_name, exit_code, reason, logs, events };
    // A large regex takes much time and memory, so only one is tested at a time. The blocking task owns the
    // lock, so it stays locked even if the caller disconnects.
    let permit = call.shared.pattern_test_lock.clone().lock_owned().await;
    let tried = tokio::task::spawn_blocking(move || {
        let _permit = permit;
        try_pattern(&pattern, &failed)
    });
    Ok(Json(match tried.await.map_err(|error| Problem::internal(error.to_string()))? {
        Ok(suggestion) => {
            PatternTestResult { matched: suggestion.is_some(), rendered_suggestion: suggestion, error: None }
        }
        Err(error) => PatternTestResult { matched: false, rendered_suggestion: None, error: Some(error) },
    }))
}
