//! The operator in typed kube-rs, as its guide teaches.

mod site;

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::runtime::controller::{Action, Config};
use kube::runtime::events::Recorder;
use kube::runtime::{Controller, watcher};
use kube::{Api, Client, Resource};
use site::{CONCURRENCY, MANAGER, Site};

async fn reconcile(site: Arc<Site>, client: Arc<Client>) -> kube::Result<Action> {
    site.apply_children(&client).await?;
    if let Some(event) = site.update_status(&client).await? {
        // A shared recorder would take a new message for a repeat, and search its whole cache each time.
        Recorder::new((*client).clone(), MANAGER.into()).publish(&event, &site.object_ref(&())).await?;
    }
    Ok(Action::await_change())
}

#[tokio::main]
async fn main() -> kube::Result<()> {
    let client = Client::try_default().await?;
    Controller::new(Api::<Site>::all(client.clone()), watcher::Config::default())
        .owns(Api::<Deployment>::all(client.clone()), watcher::Config::default())
        .owns(Api::<ConfigMap>::all(client.clone()), watcher::Config::default())
        .with_config(Config::default().concurrency(CONCURRENCY))
        .run(reconcile, |_, _, _| Action::requeue(Duration::from_secs(1)), Arc::new(client))
        .for_each(async |_| {})
        .await;
    Ok(())
}
