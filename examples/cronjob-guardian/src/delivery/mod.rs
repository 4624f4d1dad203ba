//! Delivers the messages in the outbox to their channels.

mod attempt;
mod bucket;
mod channels;
mod dispatch;
mod error;
mod reconciler;
mod redact;
mod secrets;
mod shared;
mod template;
mod test_alert;
mod worker;

use std::sync::Arc;

use orkestra::Runtime;

use self::channels::Destination;
use self::reconciler::ENTRY;
use self::shared::Shared;
use crate::error::Unavailable;
use crate::guardian::Guardian;
use crate::model::TestResult;

/// Registers the `channel` reconciler and the tasks that deliver.
pub fn install(runtime: Runtime, guardian: &Arc<Guardian>) -> Runtime {
    let shared = Arc::new(Shared::new(guardian));
    let (watching, delivering) = (shared.clone(), shared.clone());
    runtime
        .register(ENTRY, reconciler::Channels(guardian.clone()))
        .watch(&guardian.cluster.channels, move |_, new| {
            watching.channels_changed.notify_waiters();
            if let Some(name) = new.and_then(|channel| channel.metadata.name.as_deref()) {
                watching.guardian.handle.wake(ENTRY, "", name);
            }
        })
        .task("delivery", move || dispatch::run(delivering.clone()))
        .task("channel status", move || shared.clone().refresh_statuses())
}

/// Sends a test alert and stores the result. Returns `None` if there is no such channel. Any replica may call this.
pub async fn send_test_alert(guardian: &Guardian, name: &str) -> Result<Option<TestResult>, Unavailable> {
    let Some(channel) = guardian.cluster.channels.get("", name)? else { return Ok(None) };
    let result =
        test_alert::run(guardian, &channel, Destination::open(guardian, &channel.spec).await).await?;
    guardian.handle.wake(ENTRY, "", name);
    Ok(Some(result))
}
