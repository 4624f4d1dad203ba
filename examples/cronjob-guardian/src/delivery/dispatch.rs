//! Keeps one worker going for each channel that has a message due.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use orkestra::Failure;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::task::{Id, JoinSet};
use tokio::time::sleep;

use super::bucket::GlobalLimit;
use super::{ENTRY, worker};
use crate::guardian::{Guardian, Trouble};

/// Another replica may store a message, and cannot tell this one.
const LOOK_EVERY: Duration = Duration::from_secs(10);
/// The outbox is not counted anew for each message of a flood.
const BETWEEN_LOOKS: Duration = Duration::from_millis(100);
const BETWEEN_STATUS_WRITES: Duration = Duration::from_secs(2);

/// What the workers share. It outlasts a reload and the loss of the Lease.
pub struct Office {
    pub guardian: Arc<Guardian>,
    pub global_limit: GlobalLimit,
    /// Told, with `notify_waiters`, when a channel is made, changed or deleted.
    pub channels_changed: Notify,
    stale: Mutex<HashSet<String>>,
    staleness: Notify,
}

impl Office {
    pub fn new(guardian: &Arc<Guardian>) -> Self {
        Self {
            guardian: guardian.clone(),
            global_limit: GlobalLimit::new(&guardian.settings.rate_limits),
            channels_changed: Notify::new(),
            stale: Mutex::default(),
            staleness: Notify::new(),
        }
    }

    /// Has a channel's status brought up to date soon.
    pub fn touch(&self, channel: &str) {
        self.stale.lock().insert(channel.to_owned());
        self.staleness.notify_one();
    }

    pub async fn refresh_statuses(self: Arc<Self>) -> Result<(), Failure> {
        loop {
            self.staleness.notified().await;
            for channel in std::mem::take(&mut *self.stale.lock()) {
                self.guardian.handle.wake(ENTRY, "", &channel);
            }
            sleep(BETWEEN_STATUS_WRITES).await;
        }
    }

    pub async fn deliver(self: Arc<Self>) -> Result<(), Failure> {
        let guardian = &self.guardian;
        let running = Timestamp::now().duration_since(guardian.started).try_into().unwrap_or_default();
        sleep(guardian.settings.scheduler.startup_grace_period.saturating_sub(running)).await;

        let mut staff = Staff::default();
        loop {
            let channels_changed = self.channels_changed.notified();
            let next_look = match staff.assign(&self).await {
                Ok(wait) => wait,
                Err(trouble) => {
                    sleep(guardian.outage.pause(&trouble)).await;
                    continue;
                }
            };
            tokio::select! {
                () = sleep(next_look) => {}
                () = guardian.signals.outbox.notified() => {}
                () = channels_changed => {}
                Some(ended) = staff.workers.join_next_with_id() => staff.dismiss(ended?.0),
            }
            sleep(BETWEEN_LOOKS).await;
            while let Some(ended) = staff.workers.try_join_next_with_id() {
                staff.dismiss(ended?.0);
            }
        }
    }
}

/// Dropping it stops the workers.
#[derive(Default)]
struct Staff {
    workers: JoinSet<()>,
    busy: HashMap<String, Id>,
    /// The channels that were last seen to have messages and not to exist.
    missing: HashSet<String>,
}

impl Staff {
    /// Starts the workers that are needed now, and says when the next may be.
    async fn assign(&mut self, office: &Arc<Office>) -> Result<Duration, Trouble> {
        let (guardian, now) = (&office.guardian, Timestamp::now());
        let (mut next_look, mut missing) = (LOOK_EVERY, HashSet::new());
        for queue in guardian.store.queues(now).await? {
            if self.busy.contains_key(&queue.channel) {
                continue;
            }
            if queue.next > now {
                next_look = next_look.min(queue.next.duration_since(now).unsigned_abs());
            } else if matches!(guardian.cluster.channels.get("", &queue.channel), Ok(Some(_))) {
                let worker = self.workers.spawn(worker::run(office.clone(), queue.channel.clone()));
                self.busy.insert(queue.channel, worker.id());
            } else {
                missing.insert(queue.channel);
            }
        }
        for channel in missing.difference(&self.missing) {
            tracing::warn!(channel, "Alerts are waiting for the AlertChannel {channel}, which is not found");
        }
        self.missing = missing;
        Ok(next_look)
    }

    fn dismiss(&mut self, worker: Id) {
        self.busy.retain(|_, id| *id != worker);
    }
}
