//! Finds Jobs that cannot start. Kubernetes never fails such a Job unless it has a deadline.

use std::time::Duration;

use jiff::Timestamp;

use super::diagnosis::{Diagnostics, waiting_reason};
use crate::cluster::{Job, Meta, Pod, RunningJob};

/// Returns the first stuck Job, the reason, and the diagnostics that the caches have for it.
pub fn find<'a>(
    running: impl Iterator<Item = &'a RunningJob>,
    after: Duration,
    now: Timestamp,
) -> Option<(&'a Job, String, Diagnostics)> {
    let is_old =
        |since: Timestamp| now.duration_since(since).try_into().is_ok_and(|age: Duration| age >= after);
    running.filter(|one| !one.job.spec.suspend).find_map(|RunningJob { job, pods }| {
        let (Meta { creation_timestamp, .. }, state) = (&job.metadata, &job.status);
        if pods.is_empty() && !state.has_had_a_pod() {
            let is_stuck = is_old(state.start_time.unwrap_or(*creation_timestamp));
            return is_stuck.then(|| (&**job, "NoPodCreated".to_owned(), Diagnostics::default()));
        }
        // A running Pod that keeps crashing is left to the Job's backoffLimit.
        pods.iter()
            .filter(|pod| pod.status.phase == "Pending" && is_old(pod.metadata.creation_timestamp))
            .find_map(|pod| {
                let (reason, events) = blocking_reason(pod)?;
                Some((
                    &**job,
                    reason,
                    Diagnostics { pod: Some((**pod).clone()), events, ..Diagnostics::default() },
                ))
            })
    })
}

fn blocking_reason(pod: &Pod) -> Option<(String, Vec<String>)> {
    if let Some(reason) = waiting_reason(pod) {
        return Some((reason, Vec::new()));
    }
    let mut conditions = pod.status.conditions.iter();
    if let Some(unscheduled) = conditions.find(|one| one.type_ == "PodScheduled" && one.status == "False") {
        let event =
            format!("Warning FailedScheduling: {}", unscheduled.message.as_deref().unwrap_or_default());
        return Some((unscheduled.reason.clone().unwrap_or_else(|| "Unschedulable".into()), vec![event]));
    }
    let has_run = pod.containers().any(|one| one.state.running.is_some() || one.state.terminated.is_some());
    (!has_run).then(|| ("Pending".into(), Vec::new()))
}
