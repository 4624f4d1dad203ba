//! Renders charts off the threads that reconcile, a few at a time.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Weak};

use orkestra_compiler::helm;
use orkestra_core::chart::{ChartError, Release};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::{Semaphore, oneshot};

use crate::cluster::Cluster;

/// Each run takes tens of megabytes.
const RUNS: usize = 6;
/// Fewer than [`RUNS`], so that the CRs of one tenant cannot take them all.
const RUNS_PER_NAMESPACE: usize = 2;

static ALL: Semaphore = Semaphore::const_new(RUNS);
static BY_NAMESPACE: LazyLock<Mutex<HashMap<String, Weak<Semaphore>>>> = LazyLock::new(Mutex::default);

/// Renders a release for a CR of this namespace.
pub async fn render_chart(
    cluster: &Cluster,
    namespace: &str,
    release: &Release,
) -> Result<String, ChartError> {
    let permits = (runs_of(namespace).acquire_owned().await, ALL.acquire().await);
    let version = kube_version(cluster)
        .await
        .map_err(|error| ChartError::NotRun(format!("cannot read the cluster's version: {error}")))?;
    let ((sender, receiver), release) = (oneshot::channel(), release.clone());
    // A shutdown would wait for one of Tokio's blocking threads. The permits stay with the run, which goes on if
    // the reconcile is dropped.
    let run = move || {
        let _ = sender.send(helm::template_for(&release, &version));
        drop(permits);
    };
    let not_run = |error: &dyn std::error::Error| ChartError::NotRun(format!("cannot run helm: {error}"));
    std::thread::Builder::new().spawn(run).map_err(|error| not_run(&error))?;
    receiver.await.map_err(|error| not_run(&error))?
}

fn runs_of(namespace: &str) -> Arc<Semaphore> {
    let mut by_namespace = BY_NAMESPACE.lock();
    by_namespace.retain(|_, runs| runs.strong_count() > 0);
    let known = by_namespace.get(namespace).and_then(Weak::upgrade);
    let runs = known.unwrap_or_else(|| Arc::new(Semaphore::new(RUNS_PER_NAMESPACE)));
    by_namespace.insert(namespace.to_owned(), Arc::downgrade(&runs));
    runs
}

async fn kube_version(cluster: &Cluster) -> Result<String, String> {
    let text = cluster.document("/version", None).await.map_err(|error| error.to_string())?;
    let version: Value = serde_json::from_str(&text).map_err(|error| error.to_string())?;
    version["gitVersion"].as_str().map(str::to_owned).ok_or_else(|| "it has no `gitVersion`".to_owned())
}
