//! Makes sure that each time of an event with `occurredAt` is recorded once.
//!
//! While the Event exists, its name prevents a second one. Events expire, so status lists the time too. It does so
//! only after the Event is recorded, so that no crash can lose an occurrence.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use crate::events::ActiveEvent;
use crate::reconcile::context::Context;
use crate::reconcile::render::parse_time;
use crate::{json, well_known};

/// How long a time may wait for another change of status to be written with. It is well within an Event's life.
const LIST_WITHIN: Duration = Duration::from_mins(10);

pub(super) fn is_listed(status: &Value, name: &str, time: Timestamp) -> bool {
    parse_time(json::text(status, &[well_known::EMITTED_EVENTS, name])) == Ok(time)
}

/// Removes the occurrences that status lists, and sorts the others by time. Asks for a reconcile to list those.
pub(super) fn keep_unlisted_occurrences(ctx: &Context<'_>, status: &Value, events: &mut Vec<ActiveEvent>) {
    events.retain(|event| event.occurred.is_none_or(|time| !is_listed(status, &event.name, time)));
    events.sort_by_key(|event| event.occurred);
    if events.iter().any(|event| event.occurred.is_some()) && ctx.steps.emit.writes_status(ctx.kind) {
        ctx.scope.wake_after(LIST_WITHIN);
    }
}

/// Lists the recorded occurrences in `status`, if it differs from `stored` anyway or one of them is overdue.
pub(super) fn list_recorded(
    status: &mut Value,
    stored: &Value,
    recorded: &[(String, Timestamp)],
    now: Timestamp,
) {
    let unlisted: Vec<_> = recorded.iter().filter(|(name, time)| !is_listed(stored, name, *time)).collect();
    let is_overdue = |time: Timestamp| time.checked_add(LIST_WITHIN).is_ok_and(|due| due <= now);
    if unlisted.iter().any(|(_, time)| is_overdue(*time) || json::merge_patch(stored, status).is_some()) {
        for (name, time) in unlisted {
            *json::slot(status, &[well_known::EMITTED_EVENTS, name]) = time.to_string().into();
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_occurrence_causes_a_write_of_its_own_only_when_overdue() {
        let then = Timestamp::UNIX_EPOCH;
        let lists = |mut status: Value, now| {
            list_recorded(&mut status, &json!({}), &[("backup".into(), then)], now);
            is_listed(&status, "backup", then)
        };
        assert!(!lists(json!({}), then));
        assert!(lists(json!({"phase": "Up"}), then));
        assert!(lists(json!({}), then + LIST_WITHIN));
    }
}
