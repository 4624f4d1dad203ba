//! Events with `occurredAt`, each of whose times is told once.
//!
//! While the Event exists, its name keeps it from being written twice. It expires, so status records the
//! time too: only after the Event is written, so that no crash can lose it.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use super::Pass;
use crate::events::ActiveEvent;
use crate::{World, json, well_known};

/// How long the record may wait for a write of status to go with. It is well within an Event's life.
const RECORD_WITHIN: Duration = Duration::from_mins(10);

pub fn parse_time(text: &str) -> Result<Timestamp, String> {
    text.parse().map_err(|_| format!("{text:?} is not a time such as 2026-03-04T10:30:00Z"))
}

fn is_recorded(status: &Value, name: &str, time: Timestamp) -> bool {
    parse_time(json::text(status, &[well_known::EMITTED_EVENTS, name])) == Ok(time)
}

impl<W: World> Pass<'_, W> {
    /// Leaves out the occurrences that status has a record of, and puts the others in the order of time.
    pub(super) fn keep_unrecorded(&self, holding: &mut Vec<ActiveEvent>) {
        let status = &self.scope.data()["status"];
        holding.retain(|event| event.occurred.is_none_or(|time| !is_recorded(status, &event.name, time)));
        holding.sort_by_key(|event| event.occurred);
        if holding.iter().any(|event| event.occurred.is_some()) && self.steps.emit.writes_status(self.kind) {
            self.scope.wake_after(RECORD_WITHIN);
        }
    }

    /// Adds the record of what was told, if status is to be written anyway or the record is overdue.
    pub(super) fn record_occurrences(&mut self, stored: &Value, status: &mut Value) {
        let Some(rare) = self.memory.rare_if_any() else { return };
        let owed: Vec<_> =
            rare.told.iter().filter(|(name, time)| !is_recorded(stored, name, *time)).collect();
        let is_overdue =
            |time: Timestamp| time.checked_add(RECORD_WITHIN).is_ok_and(|due| due <= self.world.now());
        if owed.iter().any(|(_, time)| is_overdue(*time) || json::merge_patch(stored, status).is_some()) {
            for (name, time) in owed {
                *json::slot(status, &[well_known::EMITTED_EVENTS, name]) = time.to_string().into();
            }
        }
    }
}
