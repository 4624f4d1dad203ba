//! What is stored together with a change to a dossier: all of it, or nothing.

use jiff::Timestamp;

use super::{Alert, Details, Notice, Run};

#[derive(Debug, Clone, PartialEq)]
pub enum Effect {
    /// Adds a run. If its Job is recorded already, nothing at all is stored.
    Record(Run, Details),
    /// Adds an alert to the history, or brings its entry up to date.
    Note(Alert),
    /// Puts a message into the outbox.
    Send(Parcel),
    /// Ends an alert. Its messages that were never tried, and were not yet due at `at`, are withdrawn. Each
    /// of `farewells` is then put into the outbox, unless the `first` message to its channel was among those.
    Close { alert_id: String, at: Timestamp, farewells: Vec<Parcel> },
    /// Drops the CronJob's runs: all, or all but those of the CronJob with this uid.
    Forget { except_uid: Option<String> },
}

/// One message for one channel.
#[derive(Debug, Clone, PartialEq)]
pub struct Parcel {
    pub alert_id: String,
    pub channel: String,
    pub due: Timestamp,
    /// Whether the channel has had nothing of this alert before.
    pub first: bool,
    /// A reminder is left out while another message about its alert waits for the channel.
    pub is_reminder: bool,
    pub notice: Notice,
}
