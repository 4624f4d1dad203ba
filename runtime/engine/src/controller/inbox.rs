//! Hands items from a listener, which must not wait, to a task.

use parking_lot::Mutex;
use tokio::sync::Notify;

pub struct Inbox<T> {
    items: Mutex<Vec<T>>,
    has_items: Notify,
}

impl<T> Default for Inbox<T> {
    fn default() -> Self {
        Self { items: Mutex::default(), has_items: Notify::new() }
    }
}

impl<T> Inbox<T> {
    pub fn push(&self, item: T) {
        self.items.lock().push(item);
        self.has_items.notify_one();
    }

    /// Waits for items, and takes them all.
    pub async fn take(&self) -> Vec<T> {
        self.has_items.notified().await;
        std::mem::take(&mut self.items.lock())
    }
}
