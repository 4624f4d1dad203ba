//! Runs one worker for each channel that has a message due.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use orkestra::Failure;
use tokio::task::{Id, JoinSet};
use tokio::time::sleep;

use super::shared::Shared;
use super::worker;
use crate::error::Unavailable;

/// The outbox is also polled, because another replica may add a message and cannot notify this one.
const POLL_INTERVAL: Duration = Duration::from_secs(10);
/// Keeps a flood of messages from causing one outbox query each.
const MIN_POLL_INTERVAL: Duration = Duration::from_millis(100);

pub async fn run(shared: Arc<Shared>) -> Result<(), Failure> {
    let guardian = &shared.guardian;
    guardian.wait_for_startup_grace().await;

    let mut workers = Workers::default();
    loop {
        let channels_changed = shared.channels_changed.notified();
        let next_poll = match workers.start_due(&shared).await {
            Ok(wait) => wait,
            Err(error) => {
                sleep(guardian.outage.backoff(&error)).await;
                continue;
            }
        };
        tokio::select! {
            () = sleep(next_poll) => {}
            () = guardian.work_queues.outbox.notified() => {}
            () = channels_changed => {}
            Some(ended) = workers.tasks.join_next_with_id() => workers.remove(ended?.0),
        }
        sleep(MIN_POLL_INTERVAL).await;
        while let Some(ended) = workers.tasks.try_join_next_with_id() {
            workers.remove(ended?.0);
        }
    }
}

/// Dropping it stops the workers.
#[derive(Default)]
struct Workers {
    tasks: JoinSet<()>,
    busy: HashMap<String, Id>,
    /// The channels that had messages but did not exist at the last poll.
    missing: HashSet<String>,
}

impl Workers {
    /// Starts a worker for each idle channel with a message due, and returns how long to wait before the next poll.
    async fn start_due(&mut self, shared: &Arc<Shared>) -> Result<Duration, Unavailable> {
        let (guardian, now) = (&shared.guardian, Timestamp::now());
        let (mut next_poll, mut missing) = (POLL_INTERVAL, HashSet::new());
        for queue in guardian.store.queues(now).await? {
            if self.busy.contains_key(&queue.channel) {
                continue;
            }
            if queue.next > now {
                next_poll = next_poll.min(queue.next.duration_since(now).unsigned_abs());
            } else if matches!(guardian.cluster.channels.get("", &queue.channel), Ok(Some(_))) {
                let worker = self.tasks.spawn(worker::run(shared.clone(), queue.channel.clone()));
                self.busy.insert(queue.channel, worker.id());
            } else {
                missing.insert(queue.channel);
            }
        }
        for channel in missing.difference(&self.missing) {
            tracing::warn!(channel, "Alerts are waiting for the AlertChannel {channel}, which is not found");
        }
        self.missing = missing;
        Ok(next_poll)
    }

    fn remove(&mut self, worker: Id) {
        self.busy.retain(|_, id| *id != worker);
    }
}
