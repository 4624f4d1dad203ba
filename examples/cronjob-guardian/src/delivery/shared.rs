//! The state that the dispatcher and the workers share, and the queue of channel status updates.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use orkestra::Failure;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::sleep;

use super::bucket::GlobalLimit;
use super::reconciler::ENTRY;
use crate::guardian::Guardian;

const MIN_STATUS_INTERVAL: Duration = Duration::from_secs(2);

/// It survives a reload and the loss of the Lease.
pub struct Shared {
    pub guardian: Arc<Guardian>,
    pub global_limit: GlobalLimit,
    /// Notified, with `notify_waiters`, when a channel is created, changed or deleted.
    pub channels_changed: Notify,
    stale: Mutex<HashSet<String>>,
    stale_added: Notify,
}

impl Shared {
    pub fn new(guardian: &Arc<Guardian>) -> Self {
        Self {
            guardian: guardian.clone(),
            global_limit: GlobalLimit::new(&guardian.settings.rate_limits),
            channels_changed: Notify::new(),
            stale: Mutex::default(),
            stale_added: Notify::new(),
        }
    }

    /// Queues a channel for a status update.
    pub fn mark_stale(&self, channel: &str) {
        self.stale.lock().insert(channel.to_owned());
        self.stale_added.notify_one();
    }

    pub async fn refresh_statuses(self: Arc<Self>) -> Result<(), Failure> {
        loop {
            self.stale_added.notified().await;
            for channel in std::mem::take(&mut *self.stale.lock()) {
                self.guardian.handle.wake(ENTRY, "", &channel);
            }
            sleep(MIN_STATUS_INTERVAL).await;
        }
    }
}
