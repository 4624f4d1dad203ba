//! A Job's log: from its Pod if that can be read, and otherwise from the database.

use std::time::Duration;

use axum::Json;
use kube::api::LogParams;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::call::Call;
use super::input::{Count, Name};
use super::problem::{Problem, Result};
use crate::cluster::fetch::{self, FetchError};
use crate::crd::monitor::IncludeContext;
use crate::rules::diagnosis::{containers, is_from_before_restart};
use crate::text::{tail, without_colours};

const MAX_BYTES: usize = 512 << 10;
/// Short enough to leave time for falling back to the stored log.
const FETCH_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct LogQuery {
    /// By default the one that failed, else the first. With it, only the Pod is asked.
    container: Option<Name>,
    tail_lines: Count<500, 10_000>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Logs {
    job_name: String,
    /// Null for a stored log.
    container: Option<String>,
    /// Without a terminal's colour codes.
    logs: String,
    /// Whether the start is left out, for `tailLines` or for the limit of 512 KiB.
    truncated: bool,
    source: Source,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "LogSource")]
enum Source {
    Live,
    Stored,
}

pub async fn of_job(call: Call, query: LogQuery) -> Result<Json<Logs>> {
    call.expect_history().await?;
    let late = |_| Err(Problem::unavailable("the Pod's node did not answer in time"));
    let (container, text, source) =
        match tokio::time::timeout(FETCH_TIMEOUT, live(&call, &query)).await.unwrap_or_else(late) {
            Ok((container, text)) => (Some(container), text, Source::Live),
            Err(problem) if query.container.is_some() => return Err(problem),
            Err(problem) => {
                let run = call.guardian.store.run(&call.id, &call.job_name).await?;
                (None, run.and_then(|(_, details)| details.logs).ok_or(problem)?, Source::Stored)
            }
        };
    let text = without_colours(&text);
    let end = tail(last_lines(&text, query.tail_lines.0), MAX_BYTES);
    Ok(Json(Logs {
        job_name: call.job_name,
        container,
        logs: end.into(),
        truncated: end.len() < text.len(),
        source,
    }))
}

/// Returns a container's name and its log. It reads slightly more than was requested, to detect truncation.
async fn live(call: &Call, query: &LogQuery) -> Result<(String, String)> {
    let gone = || Problem::not_found(format!("{} has no Job {} with a Pod", call.id, call.job_name));
    let job = call.guardian.cluster.jobs.get(&call.id.namespace, &call.job_name)?;
    let job = job.filter(|job| job.cronjob().as_ref() == Some(&call.id)).ok_or_else(gone)?;
    let client = call.guardian.handle.client()?;
    let pod = fetch::last_pod(&client, &job).await.map_err(fetch_problem)?.ok_or_else(gone)?;
    let named = query.container.clone().map(|name| name.0);
    let include = IncludeContext { log_container_name: named.clone(), ..IncludeContext::default() };
    let container = containers(&pod, &include).pop().unwrap_or_default().to_owned();
    if let Some(named) = named.filter(|named| *named != container) {
        return Err(Problem::invalid(format!(
            "query: container: the Pod {} has no {named}",
            pod.metadata.name
        )));
    }
    let tail_lines = Some(i64::from(query.tail_lines.0) + 1);
    let previous = job.end().is_some() && !job.has_succeeded() && is_from_before_restart(&pod, &container);
    let parameters =
        LogParams { container: Some(container.clone()), tail_lines, previous, ..LogParams::default() };
    Ok((container, fetch::log(&client, &pod, parameters, MAX_BYTES + 1).await.map_err(fetch_problem)?))
}

fn fetch_problem(error: FetchError) -> Problem {
    match error {
        // The container has not started, or is gone from its node.
        FetchError::Request(kube::Error::Api(status)) if status.code == 400 => {
            Problem::not_found(status.message)
        }
        FetchError::Request(error) => error.into(),
        error => Problem::unavailable(format!("the log cannot be read: {error}")),
    }
}

fn last_lines(text: &str, lines: u32) -> &str {
    let length: usize = text.split_inclusive('\n').rev().take(lines as usize).map(str::len).sum();
    &text[text.len() - length..]
}
