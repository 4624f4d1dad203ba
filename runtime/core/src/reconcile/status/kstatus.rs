//! `Reconciling` and `Stalled`, which tell kstatus, and so Flux, whether waiting for a CR that is not ready will help.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::reconcile::conditions::{self, StatusCondition};
use crate::reconcile::outcome::ReconcileResult;

const RECONCILING: &str = "Reconciling";
const STALLED: &str = "Stalled";
pub(super) const CONDITIONS: [&str; 2] = [RECONCILING, STALLED];

/// How long an error that is retried may last before it counts as one that no retry will fix.
const RETRY_DEADLINE: SignedDuration = SignedDuration::from_mins(2);

/// Sets one of the two conditions with the reason and message of `ready`, or none if that is true.
pub(super) fn set(
    status: &mut Value,
    stored: &Value,
    ready: &StatusCondition<'_>,
    result: &ReconcileResult,
    generation: Option<i64>,
    now: Timestamp,
) {
    // Ours repeat the reason of `Ready`, which tells them from those of another writer.
    let stored_reason = conditions::find(stored, "Ready").map(|ready| &ready["reason"]);
    let is_ours = |condition: &&Value| Some(&condition["reason"]) == stored_reason;
    let previous = CONDITIONS.into_iter().find_map(|name| conditions::find(stored, name).filter(is_ours));
    // A field that the CRD's schema drops tells of no change.
    let continued = previous.filter(|previous| {
        previous["reason"].as_str().is_none_or(|reason| reason == ready.reason)
            && previous["observedGeneration"].as_i64().is_none_or(|seen| Some(seen) == generation)
    });
    let name = match result {
        _ if ready.is_true => None,
        Err(error) if !error.retry || continued.is_some_and(|it| is_past_deadline(it, now)) => Some(STALLED),
        _ => Some(RECONCILING),
    };
    if let Some(ended) = previous.and_then(|it| it["type"].as_str()).filter(|old| Some(*old) != name) {
        conditions::remove(status, ended);
    }
    if let Some(name) = name {
        // The time, and so the deadline, starts again for another reason or generation.
        let stored = if continued.is_some() { stored } else { &Value::Null };
        StatusCondition { name, is_true: true, ..*ready }.set(status, stored, generation, now);
    }
}

fn is_past_deadline(condition: &Value, now: Timestamp) -> bool {
    let since = condition["lastTransitionTime"].as_str().and_then(|time| time.parse().ok());
    condition["type"] == STALLED || since.is_some_and(|since| now.duration_since(since) >= RETRY_DEADLINE)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::reconcile::outcome::{ErrorKind, Progress, ReconcileError};

    /// Reconciles at each second and generation, and returns the conditions besides `Ready` after each.
    fn shown(mut status: Value, steps: &[(i64, i64, &str)]) -> Vec<String> {
        let step = |&(second, generation, reason): &(i64, i64, &str)| {
            let result = match reason {
                "Error" => Err(ReconcileError::new(second.to_string())),
                "Denied" => Err(ReconcileError::terminal(ErrorKind::ValidationFailed, String::new())),
                _ => Ok(Progress::Ready),
            };
            let (stored, now) = (status.clone(), Timestamp::from_second(second).unwrap());
            let ready = StatusCondition { name: "Ready", is_true: reason == "Ready", reason, message: "" };
            ready.set(&mut status, &stored, Some(generation), now);
            set(&mut status, &stored, &ready, &result, Some(generation), now);
            let names = CONDITIONS.into_iter().filter(|name| conditions::find(&status, name).is_some());
            names.collect::<Vec<_>>().join(" ")
        };
        steps.iter().map(step).collect()
    }

    #[test]
    fn waiting_never_stalls_and_an_error_without_a_retry_does_at_once() {
        let steps = [(0, 1, "Waiting"), (9000, 1, "Waiting"), (9001, 2, "Denied"), (9002, 3, "Ready")];
        assert_eq!(shown(json!({}), &steps), [RECONCILING, RECONCILING, STALLED, ""]);
    }

    #[test]
    fn an_error_stalls_after_the_deadline_which_starts_again_with_a_new_spec() {
        let steps = [(0, 1, "Waiting"), (500, 1, "Error"), (619, 1, "Error"), (620, 1, "Error")];
        assert_eq!(shown(json!({}), &steps), [RECONCILING, RECONCILING, RECONCILING, STALLED]);
        let steps =
            [(0, 1, "Error"), (120, 1, "Error"), (121, 1, "Error"), (122, 2, "Error"), (123, 2, "Error")];
        assert_eq!(shown(json!({}), &steps), [RECONCILING, STALLED, STALLED, RECONCILING, RECONCILING]);
    }

    #[test]
    fn a_condition_of_another_writer_stays() {
        let status = json!({"conditions": [{"type": STALLED, "status": "True", "reason": "Theirs"}]});
        assert_eq!(shown(status, &[(0, 1, "Waiting"), (1, 1, "Ready")]), ["Reconciling Stalled", STALLED]);
    }
}
