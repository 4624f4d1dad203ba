//! What is remembered of an alert channel.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct ChannelState {
    pub deliveries: Deliveries,
    pub trial: Option<Trial>,
}

/// Only the leader writes it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Deliveries {
    pub sent: i64,
    pub last_sent: Option<Timestamp>,
    pub failed: i64,
    pub last_failed: Option<Timestamp>,
    pub last_error: Option<String>,
    pub consecutive_failures: u32,
}

/// The last test alert, which any replica may send.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Trial {
    pub at: Timestamp,
    pub error: Option<String>,
    /// The uid and generation of the AlertChannel that was tested.
    pub uid: String,
    pub generation: i64,
}
