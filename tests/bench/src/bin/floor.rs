//! No operator: lists the Sites, and sends the four writes that each needs.

mod site;

use futures::{StreamExt, TryStreamExt, stream};
use kube::api::ListParams;
use kube::runtime::events::Recorder;
use kube::{Api, Client, Resource};
use site::{CONCURRENCY, MANAGER, Site};

#[tokio::main]
async fn main() -> kube::Result<()> {
    let client = Client::try_default().await?;
    let sites = Api::<Site>::all(client.clone()).list(&ListParams::default()).await?;
    let write = async |site: Site| {
        site.apply_children(&client).await?;
        let Some(event) = site.update_status(&client).await? else { return Ok(()) };
        // A new one has no cache to search.
        Recorder::new(client.clone(), MANAGER.into()).publish(&event, &site.object_ref(&())).await
    };
    stream::iter(sites).map(Ok).try_for_each_concurrent(usize::from(CONCURRENCY), write).await?;
    // It stays, to be measured.
    std::future::pending().await
}
