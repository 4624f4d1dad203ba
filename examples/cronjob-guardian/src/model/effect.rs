//! The writes that accompany an update of a CronJob's state. They are committed in the same transaction.

use jiff::Timestamp;

use super::{Alert, Details, Notification, Run};

#[derive(Debug, Clone, PartialEq)]
pub enum Effect {
    /// Adds a run. If its Job is recorded already, nothing at all is stored.
    Record(Run, Details),
    /// Adds an alert to the history, or updates it there.
    SaveAlert(Alert),
    /// Puts a message into the outbox.
    Send(OutboxMessage),
    /// Resolves an alert. Its messages that were never attempted and not yet due at `at` are withdrawn. Each of
    /// `resolutions` is then put into the outbox, unless the `first` message to its channel was withdrawn.
    Close { alert_id: String, at: Timestamp, resolutions: Vec<OutboxMessage> },
    /// Deletes the CronJob's runs, except those of the CronJob with this uid if one is given.
    DeleteRuns { except_uid: Option<String> },
}

/// One message for one channel.
#[derive(Debug, Clone, PartialEq)]
pub struct OutboxMessage {
    pub alert_id: String,
    pub channel: String,
    pub due: Timestamp,
    /// Whether this is the channel's first message about the alert.
    pub first: bool,
    /// A reminder is skipped while another message about the same alert waits for the channel.
    pub is_reminder: bool,
    pub notification: Notification,
}
