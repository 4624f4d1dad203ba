//! Reads what is not cached directly from the API server: a finished Job's Pod, its Events and its logs.

use futures::AsyncReadExt;
use k8s_openapi::api::core::v1;
use kube::api::{ListParams, LogParams};
use kube::core::{ObjectList, Request, Resource};
use kube::{Api, Client};
use serde::Deserialize;

use super::views::{Job, JobEvent, Pod};
use crate::text::head;

const MAX_EVENTS: usize = 20;

#[derive(Debug, thiserror::Error)]
pub enum FetchError {
    #[error(transparent)]
    Request(#[from] kube::Error),
    /// The stream of a log broke off.
    #[error(transparent)]
    Stream(#[from] std::io::Error),
}

/// Returns the newest Pod whose phase matches the Job's result, or else the newest Pod.
pub async fn last_pod(client: &Client, job: &Job) -> Result<Option<Pod>, FetchError> {
    #[derive(Deserialize)]
    struct Pods {
        items: Vec<Pod>,
    }
    let meta = &job.metadata;
    let params = ListParams::default().labels(&format!("job-name={}", meta.name)).limit(100);
    let request = Request::new(format!("/api/v1/namespaces/{}/pods", meta.namespace))
        .list(&params)
        .map_err(kube::Error::BuildRequest)?;
    let pods = client.request::<Pods>(request).await?.items.into_iter();
    let own = pods.filter(|pod| pod.metadata.owner("Job").is_some_and(|owner| owner.uid == meta.uid));
    let phase = if job.end().is_some_and(|end| end.type_ == "Complete") { "Succeeded" } else { "Failed" };
    Ok(own.max_by_key(|pod| (pod.status.phase == phase, pod.metadata.creation_timestamp)))
}

/// Returns the latest Events of a Job and its Pod as lines of text, the oldest first.
pub async fn events(client: &Client, job: &Job, pod: Option<&Pod>) -> Result<Vec<String>, FetchError> {
    let (api, mut events) =
        (Api::<v1::Event>::namespaced(client.clone(), &job.metadata.namespace), Vec::new());
    for uid in [Some(&job.metadata.uid), pod.map(|pod| &pod.metadata.uid)].into_iter().flatten() {
        events.extend(api.list(&ListParams::default().fields(&format!("involvedObject.uid={uid}"))).await?);
    }
    events.sort_by_key(|event| event.metadata.creation_timestamp.clone());
    let lines = events.drain(events.len().saturating_sub(MAX_EVENTS)..).map(|event| {
        let [type_, reason, message] =
            [event.type_, event.reason, event.message].map(Option::unwrap_or_default);
        head(&format!("{type_} {reason}: {message}"), 512).to_owned()
    });
    Ok(lines.collect())
}

/// Returns one page of the Job controller's Events, in one namespace or in all.
pub async fn job_events(
    client: &Client,
    namespace: Option<&str>,
    continue_token: Option<String>,
) -> Result<ObjectList<JobEvent>, FetchError> {
    let params = ListParams { continue_token, ..ListParams::default() };
    let request = Request::new(v1::Event::url_path(&(), namespace))
        .list(&params.fields("involvedObject.kind=Job,source=job-controller").limit(500))
        .map_err(kube::Error::BuildRequest)?;
    Ok(client.request(request).await?)
}

/// Returns the last `bytes` of a log. It streams the log, so it never keeps much more than that in memory.
pub async fn log(client: &Client, pod: &Pod, params: LogParams, bytes: usize) -> Result<String, FetchError> {
    let api = Api::<v1::Pod>::namespaced(client.clone(), &pod.metadata.namespace);
    let mut stream = std::pin::pin!(api.log_stream(&pod.metadata.name, &params).await?);
    let mut end = Vec::new();
    while stream.as_mut().take(bytes as u64).read_to_end(&mut end).await? > 0 {
        end.drain(..end.len().saturating_sub(bytes));
    }
    Ok(String::from_utf8_lossy(&end).into_owned())
}
