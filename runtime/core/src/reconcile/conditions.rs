//! Reads and edits `status.conditions`. The conditions of other controllers stay as they are.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::json;

/// The most bytes of an error in `lastError` or a condition.
pub(crate) const MESSAGE_LIMIT: usize = 1024;

/// The condition of a CR that a gate holds.
pub const GATED: &str = "Gated";
/// The other conditions that say why a CR is not reconciled, or that its rollout waits for it.
pub(crate) const PAUSED: &str = "Paused";
pub(crate) const ROLLING_OUT: &str = "RollingOut";

/// A condition that we write.
pub(crate) struct StatusCondition<'a> {
    /// Its `type`.
    pub name: &'a str,
    pub is_true: bool,
    pub reason: &'a str,
    pub message: &'a str,
}

impl StatusCondition<'_> {
    /// Puts it into `status`. It keeps its `lastTransitionTime` from `stored` unless its state has changed.
    pub fn set(&self, status: &mut Value, stored: &Value, generation: Option<i64>, now: Timestamp) {
        let state = if self.is_true { "True" } else { "False" };
        let mut condition = find(stored, self.name).cloned().unwrap_or_else(|| json!({"type": self.name}));
        if condition["status"] != state || condition.get("lastTransitionTime").is_none() {
            condition["lastTransitionTime"] = format!("{now:.0}").into();
        }
        condition["status"] = state.into();
        condition["reason"] = self.reason.into();
        condition["message"] = json::shorten(self.message, MESSAGE_LIMIT).into();
        if let Some(generation) = generation {
            condition["observedGeneration"] = generation.into();
        }
        put(status, condition);
    }
}

/// Merges a list of conditions into `status` by their type. Each keeps its time unless its state has changed.
pub(crate) fn merge(status: &mut Value, conditions: &Value, now: Timestamp) {
    for mut condition in conditions.as_array().into_iter().flatten().filter(|one| one.is_object()).cloned() {
        let before = find(status, json::text(&condition, &["type"]))
            .filter(|before| before["status"] == condition["status"]);
        let times = before.into_iter().chain([&condition]).map(|one| &one["lastTransitionTime"]);
        let time = times.into_iter().find(|time| !time.is_null()).cloned();
        condition["lastTransitionTime"] = time.unwrap_or_else(|| format!("{now:.0}").into());
        put(status, condition);
    }
}

/// Replaces the condition of the same type, or else appends this one.
fn put(status: &mut Value, condition: Value) {
    let mut conditions = status["conditions"].as_array().cloned().unwrap_or_default();
    match conditions.iter_mut().find(|known| known["type"] == condition["type"]) {
        Some(known) => *known = condition,
        None => conditions.push(condition),
    }
    json::map(status).insert("conditions".into(), conditions.into());
}

pub(crate) fn remove(status: &mut Value, name: &str) {
    if let Some(conditions) = status.get_mut("conditions").and_then(Value::as_array_mut) {
        conditions.retain(|condition| condition["type"] != name);
    }
}

pub(crate) fn find<'a>(status: &'a Value, name: &str) -> Option<&'a Value> {
    status["conditions"].as_array()?.iter().find(|condition| condition["type"] == name)
}

pub(crate) fn is_ready(status: &Value) -> bool {
    find(status, "Ready").is_some_and(|ready| ready["status"] == "True")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_condition_keeps_its_time_until_its_state_changes() {
        let other = json!({"type": "Other", "status": "True"});
        let stored =
            json!({"conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": "then"}, other]});
        for (is_true, time) in [(true, "then"), (false, "1970-01-01T00:00:00Z")] {
            let mut status = stored.clone();
            let ready = StatusCondition { name: "Ready", is_true, reason: "A", message: "" };
            ready.set(&mut status, &stored, None, Timestamp::UNIX_EPOCH);
            assert_eq!(status["conditions"][0]["lastTransitionTime"], time);
            assert_eq!(status["conditions"][1], other);
        }
    }
}
