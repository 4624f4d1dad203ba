//! The parts of a CR's record that concern Events: which of others' it has handled, and which of its own must
//! not be forgotten.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// Stands for an occurrence's id in the record, which may list thousands: 48 bits of its hash, in hex.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct EventKey(u64);

impl EventKey {
    /// The key of an id.
    pub fn of(id: &str) -> Self {
        Self(Sha256::digest(id)[..6].iter().fold(0, |key, byte| key << 8 | u64::from(*byte)))
    }
}

impl From<EventKey> for String {
    fn from(key: EventKey) -> Self {
        format!("{:012x}", key.0)
    }
}

impl TryFrom<String> for EventKey {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        u64::from_str_radix(&text, 16).map(Self)
    }
}

/// Which occurrences of one subscription a CR has dealt with: those that arrived before `since`, except for
/// `waiting`, and those in `handled`. It has no `resourceVersion`, which a repeat or a migration would change.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Position {
    pub since: Timestamp,
    /// In the order in which they were handled.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub handled: Vec<EventKey>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub waiting: Vec<EventKey>,
    /// Oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub set_aside: Vec<SetAside>,
    /// When a replay last started the retention anew.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replayed_at: Option<Timestamp>,
    /// The uids of the failed Jobs whose Events were replayed, until they are deleted.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub replayed_jobs: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gap: Option<Gap>,
    /// When the runtime last noticed that it had been away, so that a dismissed report does not come back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_absence: Option<Timestamp>,
    /// The namespace and name of the heartbeat of the process that has watched the Events for the CR.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub heartbeat: Option<String>,
}

/// An occurrence that is no longer tried.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct SetAside {
    pub key: EventKey,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub error: String,
    /// The uid of the Job that has failed for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<String>,
}

/// A loss of Events that cannot be named.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Gap {
    pub noticed: Timestamp,
    pub cause: String,
}

/// An occurrence of one of the CR's own events that its status does not imply.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct StoredEvent {
    pub id: String,
    pub first_time: Timestamp,
    pub action: String,
    pub reason: String,
    pub message: String,
    pub generation: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub episode: Option<String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub others_active: String,
    /// How many occurrences its Event stands for, while that is known to be unwritten.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unwritten: Option<u32>,
}
