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
    pub bucket: Bucket,
    /// The channel is left alone until then: it has failed, or takes only so many messages a second.
    pub rests_until: Timestamp,
}

/// A token bucket, by what is missing from it: a new one is full, whatever its size.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Bucket {
    pub spent: f64,
    pub at: Timestamp,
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
