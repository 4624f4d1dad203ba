//! Takes alerts from the outbox to their channels.

mod attempt;
mod bucket;
mod channels;
mod dispatch;
mod reconciler;
mod redact;
mod secrets;
mod template;
mod text;
mod trial;
mod worker;

use std::sync::Arc;

use orkestra::Runtime;

use self::channels::Destination;
use self::dispatch::Office;
use crate::guardian::{Guardian, Trouble};
use crate::model::Trial;

/// The Katalog's entry for AlertChannels.
const ENTRY: &str = "channel";

/// Registers the `channel` reconciler and the tasks that deliver.
pub fn install(runtime: Runtime, guardian: &Arc<Guardian>) -> Runtime {
    let office = Arc::new(Office::new(guardian));
    let (watching, delivering) = (office.clone(), office.clone());
    runtime
        .register(ENTRY, reconciler::Channels(guardian.clone()))
        .watch(&guardian.cluster.channels, move |_, new| {
            watching.channels_changed.notify_waiters();
            if let Some(name) = new.and_then(|channel| channel.metadata.name.as_deref()) {
                watching.guardian.handle.wake(ENTRY, "", name);
            }
        })
        .task("delivery", move || delivering.clone().deliver())
        .task("channel status", move || office.clone().refresh_statuses())
}

/// Sends a test alert, and stores how it went. None if there is no such channel. Any replica may.
pub async fn trial(guardian: &Guardian, name: &str) -> Result<Option<Trial>, Trouble> {
    let Some(channel) = guardian.cluster.channels.get("", name)? else { return Ok(None) };
    let trial = trial::run(guardian, &channel, Destination::open(guardian, &channel.spec).await).await?;
    guardian.handle.wake(ENTRY, "", name);
    Ok(Some(trial))
}
