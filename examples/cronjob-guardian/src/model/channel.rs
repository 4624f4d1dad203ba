//! The stored state of an alert channel.

use jiff::Timestamp;
use kube::api::ObjectMeta;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct ChannelState {
    pub deliveries: Deliveries,
    pub last_test: Option<TestResult>,
}

impl ChannelState {
    /// The error of the last test, if that was of this spec and no message has arrived since.
    pub fn failed_test(&self, channel: &ObjectMeta) -> Option<&str> {
        let test = self.last_test.as_ref().filter(|test| Some(test.at) > self.deliveries.last_sent)?;
        let is_current =
            Some(&test.uid) == channel.uid.as_ref() && Some(test.generation) == channel.generation;
        test.error.as_deref().filter(|_| is_current)
    }
}

/// A channel's delivery statistics and rate limit state. Only the leader writes it.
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
    /// Nothing is sent until then, because the last attempt failed or the receiver limits messages per second.
    #[serde(rename = "rests_until")]
    pub paused_until: Timestamp,
}

/// A token bucket. It stores the tokens spent, so that a new bucket is full whatever its size.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Bucket {
    pub spent: f64,
    pub at: Timestamp,
}

/// The result of the last test alert, which any replica may send.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TestResult {
    pub at: Timestamp,
    pub error: Option<String>,
    /// The uid and generation of the AlertChannel that was tested.
    pub uid: String,
    pub generation: i64,
}
