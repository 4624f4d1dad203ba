//! The conditions of both kinds.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Time;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    #[serde(rename = "type")]
    pub type_: String,
    pub status: String,
    pub reason: String,
    pub message: String,
    pub observed_generation: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_transition_time: Option<Time>,
}

impl Condition {
    pub fn ready(is_ready: bool, reason: &str, message: impl Into<String>, generation: i64) -> Self {
        Self {
            type_: "Ready".into(),
            status: if is_ready { "True" } else { "False" }.into(),
            reason: reason.into(),
            message: message.into(),
            observed_generation: generation,
            last_transition_time: None,
        }
    }

    /// This `Ready` condition, and a `Stalled` that tells kstatus whether to stop waiting for it. That one is only
    /// there once it has been true.
    pub fn with_stalled(self, is_stalled: bool, stored: &[Self], now: Timestamp) -> Vec<Self> {
        let status = if is_stalled { "True" } else { "False" };
        let stalled = Self { type_: "Stalled".into(), status: status.into(), ..self.clone() };
        let is_shown = is_stalled || stored.iter().any(|known| known.type_ == stalled.type_);
        std::iter::once(self).chain(is_shown.then_some(stalled)).map(|it| it.after(stored, now)).collect()
    }

    /// Sets `lastTransitionTime`, which changes only when the status differs from the stored one.
    fn after(mut self, stored: &[Self], now: Timestamp) -> Self {
        let same = stored.iter().find(|known| known.type_ == self.type_ && known.status == self.status);
        self.last_transition_time = same.and_then(|known| known.last_transition_time).or(Some(now.into()));
        self
    }
}
