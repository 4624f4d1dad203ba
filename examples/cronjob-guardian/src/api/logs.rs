//! A Job's log: from its Pod while that can be read, and else as it was stored.

use std::error::Error;
use std::time::Duration;

use axum::Json;
use kube::api::LogParams;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::call::Call;
use super::input::{Count, Name};
use super::problem::{Problem, Result};
use crate::controllers::evidence;
use crate::crd::monitor::IncludeContext;
use crate::rules::diagnosis::containers;
use crate::rules::tail;

const MOST_BYTES: usize = 512 << 10;
/// It leaves time to turn to the stored log.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Wish {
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

pub async fn of_job(call: Call, wish: Wish) -> Result<Json<Logs>> {
    call.expect_history().await?;
    let late = |_| Err(Problem::unavailable("the Pod's node did not answer in time"));
    let (container, text, source) =
        match tokio::time::timeout(PATIENCE, live(&call, &wish)).await.unwrap_or_else(late) {
            Ok((container, text)) => (Some(container), text, Source::Live),
            Err(problem) if wish.container.is_some() => return Err(problem),
            Err(problem) => {
                let run = call.guardian.store.run(&call.id, &call.job_name).await?;
                (None, run.and_then(|(_, details)| details.logs).ok_or(problem)?, Source::Stored)
            }
        };
    let end = tail(last_lines(&text, wish.tail_lines.0), MOST_BYTES);
    Ok(Json(Logs {
        job_name: call.job_name,
        container,
        logs: end.into(),
        truncated: end.len() < text.len(),
        source,
    }))
}

/// A container, and a little more of its log than is wished, by which to tell that there is more.
async fn live(call: &Call, wish: &Wish) -> Result<(String, String)> {
    let gone = || Problem::not_found(format!("{} has no Job {} with a Pod", call.id, call.job_name));
    let job = call.guardian.cluster.jobs.get(&call.id.namespace, &call.job_name)?;
    let job = job.filter(|job| job.cronjob().as_ref() == Some(&call.id)).ok_or_else(gone)?;
    let client = call.guardian.handle.client()?;
    let pod = evidence::last_pod(&client, &job).await.map_err(of_cluster)?.ok_or_else(gone)?;
    let named = wish.container.clone().map(|name| name.0);
    let include = IncludeContext { log_container_name: named.clone(), ..IncludeContext::default() };
    let container = containers(&pod, &include).pop().unwrap_or_default().to_owned();
    if let Some(named) = named.filter(|named| *named != container) {
        return Err(Problem::invalid(format!(
            "query: container: the Pod {} has no {named}",
            pod.metadata.name
        )));
    }
    let tail_lines = Some(i64::from(wish.tail_lines.0) + 1);
    let parameters = LogParams { container: Some(container.clone()), tail_lines, ..LogParams::default() };
    Ok((container, evidence::log(&client, &pod, parameters, MOST_BYTES + 1).await.map_err(of_cluster)?))
}

fn of_cluster(error: Box<dyn Error + Send + Sync>) -> Problem {
    match error.downcast().map(|error| *error) {
        // The container has not started, or is gone from its node.
        Ok(kube::Error::Api(status)) if status.code == 400 => Problem::not_found(status.message),
        Ok(error) => error.into(),
        Err(error) => Problem::unavailable(format!("the log cannot be read: {error}")),
    }
}

fn last_lines(text: &str, lines: u32) -> &str {
    let length: usize = text.split_inclusive('\n').rev().take(lines as usize).map(str::len).sum();
    &text[text.len() - length..]
}
