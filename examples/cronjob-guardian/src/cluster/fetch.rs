//! Reads directly from the API server: what is not cached, and what a cache must not be trusted with.

use std::time::Duration;

use futures::AsyncReadExt;
use k8s_openapi::api::batch::v1 as batch;
use k8s_openapi::api::core::v1;
use kube::api::{ListParams, LogParams};
use kube::core::{ListMeta, Request, Resource};
use kube::{Api, Client};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::views::{Event, Job, LiveCronJob, Pod};
use crate::model::Ref;
use crate::text::head;

const MAX_EVENTS: usize = 20;
const LIST_TIMEOUT: Duration = Duration::from_secs(15);
const PING_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Debug, thiserror::Error)]
pub enum FetchError {
    #[error(transparent)]
    Request(#[from] kube::Error),
    /// The stream of a log broke off.
    #[error(transparent)]
    Stream(#[from] std::io::Error),
    #[error("the API server did not answer in time")]
    Timeout(#[from] tokio::time::error::Elapsed),
}

#[derive(Deserialize)]
struct Page<T> {
    metadata: ListMeta,
    items: Vec<T>,
}

/// Lists one page of the kind `K`, read as `T`.
async fn list<K: Resource<DynamicType = ()>, T: DeserializeOwned>(
    client: &Client,
    namespace: Option<&str>,
    params: &ListParams,
) -> Result<Page<T>, FetchError> {
    let request =
        Request::new(K::url_path(&(), namespace)).list(params).map_err(kube::Error::BuildRequest)?;
    Ok(tokio::time::timeout(LIST_TIMEOUT, client.request(request)).await??)
}

/// It lists by name, which needs only the permission of a watch.
async fn named<K: Resource<DynamicType = ()>, T: DeserializeOwned>(
    client: &Client,
    id: &Ref,
) -> Result<Option<T>, FetchError> {
    let params = ListParams::default().fields(&format!("metadata.name={}", id.name));
    Ok(list::<K, T>(client, Some(&id.namespace), &params).await?.items.pop())
}

pub async fn cronjob(client: &Client, id: &Ref) -> Result<Option<LiveCronJob>, FetchError> {
    named::<batch::CronJob, _>(client, id).await
}

pub async fn job<T: DeserializeOwned>(client: &Client, id: &Ref) -> Result<Option<T>, FetchError> {
    named::<batch::Job, _>(client, id).await
}

/// Checks that the API server answers. A watch on a connection that has gone silent takes over a minute to fail.
pub async fn ping(client: &Client) -> Result<(), FetchError> {
    match tokio::time::timeout(PING_TIMEOUT, client.apiserver_version()).await? {
        Err(kube::Error::Api(status)) if status.code < 500 => Ok(()),
        answer => Ok(answer.map(drop)?),
    }
}

/// Returns the newest Pod whose phase matches the Job's result, or else the newest Pod.
pub async fn last_pod(client: &Client, job: &Job) -> Result<Option<Pod>, FetchError> {
    let meta = &job.metadata;
    let params = ListParams::default().labels(&format!("job-name={}", meta.name)).limit(100);
    let pods = list::<v1::Pod, Pod>(client, Some(&meta.namespace), &params).await?.items.into_iter();
    let own = pods.filter(|pod| pod.metadata.owner("Job").is_some_and(|owner| owner.uid == meta.uid));
    let phase = if job.has_succeeded() { "Succeeded" } else { "Failed" };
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

/// Visits the Events that match a field selector, in one namespace or in all, a page at a time.
pub async fn each_event(
    client: &Client,
    namespace: Option<&str>,
    fields: &str,
    mut visit: impl FnMut(Event),
) -> Result<(), FetchError> {
    let mut params = ListParams::default().fields(fields).limit(500);
    loop {
        let page = list::<v1::Event, Event>(client, namespace, &params).await?;
        page.items.into_iter().for_each(&mut visit);
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(());
        }
    }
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
