//! Logs the Events that this process records.

use std::collections::HashMap;

use orkestra_core::events::ActiveEvent;
use parking_lot::Mutex;
use tracing::info;

/// Logs each of our Events once it is stored, and before whom it woke: the watch can be quicker than
/// the reply to the write.
#[derive(Default)]
pub struct EventLogger(Mutex<HashMap<String, ExpectedEvent>>);

pub struct ExpectedEvent {
    pub operator: String,
    pub cr: String,
    pub event: ActiveEvent,
}

impl EventLogger {
    /// An Event of this name is about to be written.
    pub fn expect(&self, name: &str, announcement: ExpectedEvent) {
        self.0.lock().insert(name.to_owned(), announcement);
    }

    /// It has been stored, or has not.
    pub fn settle(&self, name: &str, is_stored: bool) {
        let mut expected = self.0.lock();
        if let Some(ExpectedEvent { operator, cr, event }) = expected.remove(name).filter(|_| is_stored) {
            let message = if event.is_summary { String::new() } else { format!(": {}", event.message) };
            info!(
                operator,
                cr,
                event = event.name,
                "emitted {} {}{message}",
                event.type_name(),
                event.reason
            );
        }
    }
}
