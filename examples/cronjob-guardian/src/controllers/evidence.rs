//! Fetches a finished Job's Pod, Events and logs. What cannot be had is left out: an alert does not wait for it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures::AsyncReadExt;
use k8s_openapi::api::core::v1;
use kube::api::{ListParams, LogParams};
use kube::core::Request;
use kube::{Api, Client};
use serde::Deserialize;

use crate::cluster::{Job, Monitor, Pod};
use crate::guardian::Guardian;
use crate::rules::diagnosis::{ALERT_LOG_BYTES, Evidence, containers, included};
use crate::rules::head;
use crate::rules::retention::{stored_log_bytes, stores_events};

const PATIENCE: Duration = Duration::from_secs(10);
const MOST_EVENTS: usize = 20;
/// The API server can cut a log only at its start, by lines.
const STORED_LINES: u32 = 10_000;

type Fallible<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

pub async fn gather(guardian: &Guardian, job: &Job, succeeded: bool, monitors: &[Arc<Monitor>]) -> Evidence {
    let stored_bytes = stored_log_bytes(monitors, &guardian.settings);
    let wants_events = !succeeded || stores_events(monitors, &guardian.settings);
    let client = guardian.handle.client().ok().filter(|_| wants_events || stored_bytes.is_some());
    let Some(client) = client else { return Evidence::default() };
    let mut evidence =
        Evidence { pod: attempt("Pods", job, last_pod(&client, job)).await, ..Evidence::default() };
    if wants_events {
        evidence.events = attempt("Events", job, events(&client, job, evidence.pod.as_ref())).await;
    }
    let Some(pod) = &evidence.pod else { return evidence };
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
        (name.to_owned(), attempt("log", job, log(&client, pod, params, bytes)).await)
    });
    evidence.logs = futures::future::join_all(logs.collect::<Vec<_>>()).await.into_iter().collect();
    evidence
}

fn reads_logs(monitor: &Monitor) -> bool {
    monitor.spec.alerting.as_ref().is_some_and(|alerting| {
        alerting.include_context.logs
            || alerting.suggested_fix_patterns.iter().any(|pattern| pattern.criteria.log_pattern.is_some())
    })
}

async fn attempt<T: Default>(what: &str, job: &Job, fetch: impl Future<Output = Fallible<T>>) -> T {
    let fetched = tokio::time::timeout(PATIENCE, fetch).await.unwrap_or_else(|late| Err(late.into()));
    fetched.unwrap_or_else(|error| {
        tracing::info!("Job {} is recorded without its {what}: {error}", job.metadata.id());
        T::default()
    })
}

/// The last that ended as the Job did, else the last.
pub async fn last_pod(client: &Client, job: &Job) -> Fallible<Option<Pod>> {
    #[derive(Deserialize)]
    struct Pods {
        items: Vec<Pod>,
    }
    let meta = &job.metadata;
    let params = ListParams::default().labels(&format!("job-name={}", meta.name)).limit(100);
    let request = Request::new(format!("/api/v1/namespaces/{}/pods", meta.namespace)).list(&params)?;
    let pods = client.request::<Pods>(request).await?.items.into_iter();
    let own = pods.filter(|pod| pod.metadata.owner("Job").is_some_and(|owner| owner.uid == meta.uid));
    let phase = if job.end().is_some_and(|end| end.type_ == "Complete") { "Succeeded" } else { "Failed" };
    Ok(own.max_by_key(|pod| (pod.status.phase == phase, pod.metadata.creation_timestamp)))
}

async fn events(client: &Client, job: &Job, pod: Option<&Pod>) -> Fallible<Vec<String>> {
    let (api, mut events) =
        (Api::<v1::Event>::namespaced(client.clone(), &job.metadata.namespace), Vec::new());
    for uid in [Some(&job.metadata.uid), pod.map(|pod| &pod.metadata.uid)].into_iter().flatten() {
        events.extend(api.list(&ListParams::default().fields(&format!("involvedObject.uid={uid}"))).await?);
    }
    events.sort_by_key(|event| event.metadata.creation_timestamp.clone());
    let lines = events.drain(events.len().saturating_sub(MOST_EVENTS)..).map(|event| {
        let [type_, reason, message] =
            [event.type_, event.reason, event.message].map(Option::unwrap_or_default);
        head(&format!("{type_} {reason}: {message}"), 512).to_owned()
    });
    Ok(lines.collect())
}

/// Holds little more than the last `bytes` at any time.
pub async fn log(client: &Client, pod: &Pod, params: LogParams, bytes: usize) -> Fallible<String> {
    let api = Api::<v1::Pod>::namespaced(client.clone(), &pod.metadata.namespace);
    let mut stream = std::pin::pin!(api.log_stream(&pod.metadata.name, &params).await?);
    let mut end = Vec::new();
    while stream.as_mut().take(bytes as u64).read_to_end(&mut end).await? > 0 {
        end.drain(..end.len().saturating_sub(bytes));
    }
    Ok(String::from_utf8_lossy(&end).into_owned())
}
