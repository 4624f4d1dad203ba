//! Collects a Job's Pod, Events and logs. Whatever cannot be fetched is left out, so that the alert is not delayed.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use kube::Client;
use kube::api::LogParams;

use crate::cluster::fetch::{FetchError, events, last_pod, log};
use crate::cluster::{Job, Monitor};
use crate::guardian::Guardian;
use crate::rules::diagnosis::{ALERT_LOG_BYTES, Diagnostics, containers, included, is_from_before_restart};
use crate::rules::retention::{stored_log_bytes, stores_events};
use crate::work_queues::Deletion;

const FETCH_TIMEOUT: Duration = Duration::from_secs(10);
/// The API server can return the end of a log only by a number of lines, not of bytes.
const STORED_LINES: u32 = 10_000;

/// For a Job that has ended. What was gathered while it ran stands in for a Pod that is gone.
pub async fn collect(guardian: &Guardian, job: &Job, monitors: &[Arc<Monitor>]) -> Diagnostics {
    let earlier = guardian.early_diagnostics.get(&job.metadata.uid).filter(|_| !job.has_succeeded());
    let wants_events = !job.has_succeeded() || stores_events(monitors, &guardian.settings);
    let is_wanted = wants_events || stored_log_bytes(monitors, &guardian.settings).is_some();
    let Some(client) = guardian.handle.client().ok().filter(|_| is_wanted) else {
        return Diagnostics::default();
    };
    let mut diagnostics =
        pod_and_logs(guardian, &client, job, monitors).await.or_earlier(earlier.unwrap_or_default());
    if wants_events {
        diagnostics.events = or_empty("Events", job, events(&client, job, diagnostics.pod.as_ref())).await;
    }
    diagnostics
}

/// For a Job that has not ended, and whose Pod may be gone by the time it has.
pub async fn collect_early(guardian: &Guardian, job: &Job, monitors: &[Arc<Monitor>]) {
    let Ok(client) = guardian.handle.client() else { return };
    let (meta, diagnostics) = (&job.metadata, pod_and_logs(guardian, &client, job, monitors).await);
    guardian.early_diagnostics.add(&meta.uid, diagnostics);
    // If it was deleted meanwhile, nothing else may be left to remove the entry.
    if guardian.cluster.jobs.get(&meta.namespace, &meta.name).is_ok_and(|job| job.is_none()) {
        guardian.work_queues.push_deletion(Deletion::Job(Box::new(job.clone()), None));
    }
}

async fn pod_and_logs(
    guardian: &Guardian,
    client: &Client,
    job: &Job,
    monitors: &[Arc<Monitor>],
) -> Diagnostics {
    let Some(pod) = &or_empty("Pods", job, last_pod(client, job)).await else {
        return Diagnostics::default();
    };
    let (stored_bytes, succeeded) = (stored_log_bytes(monitors, &guardian.settings), job.has_succeeded());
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
            previous: is_from_before_restart(pod, name),
            ..Default::default()
        };
        (name.to_owned(), or_empty("log", job, log(client, pod, params, bytes)).await)
    });
    let logs = futures::future::join_all(logs.collect::<Vec<_>>()).await.into_iter().collect();
    Diagnostics { pod: Some(pod.clone()), logs, events: Vec::new() }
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
    tracing::info!("Job {} may be recorded without its {what}: {error}", job.metadata.id());
    T::default()
}
