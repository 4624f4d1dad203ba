//! Collects a finished Job's Pod, Events and logs. Whatever cannot be fetched is left out, so that the alert is
//! not delayed.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use kube::api::LogParams;

use crate::cluster::fetch::{FetchError, events, last_pod, log};
use crate::cluster::{Job, Monitor};
use crate::guardian::Guardian;
use crate::rules::diagnosis::{ALERT_LOG_BYTES, Diagnostics, containers, included};
use crate::rules::retention::{stored_log_bytes, stores_events};

const FETCH_TIMEOUT: Duration = Duration::from_secs(10);
/// The API server can return the end of a log only by a number of lines, not of bytes.
const STORED_LINES: u32 = 10_000;

pub async fn collect(
    guardian: &Guardian,
    job: &Job,
    succeeded: bool,
    monitors: &[Arc<Monitor>],
) -> Diagnostics {
    let stored_bytes = stored_log_bytes(monitors, &guardian.settings);
    let wants_events = !succeeded || stores_events(monitors, &guardian.settings);
    let client = guardian.handle.client().ok().filter(|_| wants_events || stored_bytes.is_some());
    let Some(client) = client else { return Diagnostics::default() };
    let mut diagnostics =
        Diagnostics { pod: or_empty("Pods", job, last_pod(&client, job)).await, ..Diagnostics::default() };
    if wants_events {
        diagnostics.events = or_empty("Events", job, events(&client, job, diagnostics.pod.as_ref())).await;
    }
    let Some(pod) = &diagnostics.pod else { return diagnostics };
    let readers =
        monitors.iter().filter(|monitor| stored_bytes.is_some() || !succeeded && reads_logs(monitor));
    let includes: Vec<_> = readers.map(|monitor| included(&monitor.spec)).collect();
    let lines =
        includes.iter().map(|include| include.log_lines).chain(stored_bytes.map(|_| STORED_LINES)).max();
    let bytes = stored_bytes.unwrap_or(0).max(ALERT_LOG_BYTES);
    let names: BTreeSet<_> = includes.iter().flat_map(|include| containers(pod, include)).collect();
    let logs = names.into_iter().map(async |name| {
        let params = LogParams {
            container: Some(name.into()),
            tail_lines: lines.map(Into::into),
            ..Default::default()
        };
        (name.to_owned(), or_empty("log", job, log(&client, pod, params, bytes)).await)
    });
    diagnostics.logs = futures::future::join_all(logs.collect::<Vec<_>>()).await.into_iter().collect();
    diagnostics
}

fn reads_logs(monitor: &Monitor) -> bool {
    monitor.spec.alerting.as_ref().is_some_and(|alerting| {
        alerting.include_context.logs
            || alerting.suggested_fix_patterns.iter().any(|pattern| pattern.criteria.log_pattern.is_some())
    })
}

/// Returns an empty value if the read fails or times out.
async fn or_empty<T: Default>(
    what: &str,
    job: &Job,
    fetch: impl Future<Output = Result<T, FetchError>>,
) -> T {
    let error = match tokio::time::timeout(FETCH_TIMEOUT, fetch).await {
        Ok(Ok(fetched)) => return fetched,
        Ok(Err(error)) => error.to_string(),
        Err(elapsed) => elapsed.to_string(),
    };
    tracing::info!("Job {} is recorded without its {what}: {error}", job.metadata.id());
    T::default()
}
