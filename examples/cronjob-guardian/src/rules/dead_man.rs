//! The dead-man's switch: checks whether a success is overdue.

use std::time::Duration;

use jiff::Timestamp;

use super::finding::{CheckResult, Finding, Timing, overrides};
use super::update::StateUpdate;
use crate::cluster::{CronJob, Monitor};
use crate::crd::monitor::AutoFromSchedule;
use crate::crd::{Span, Time};
use crate::model::{CronJobState, Kind};

const DEFAULT_BUFFER: Span = Span::seconds(3600);

struct Expectation {
    /// A Job should have started at or after this time.
    start: Timestamp,
    deadline: Timestamp,
}

pub fn check(update: &StateUpdate, cronjob: &CronJob, monitor: &Monitor, is_running: bool) -> CheckResult {
    let (StateUpdate { state, now, .. }, spec) = (update, &monitor.spec);
    let Some(switch) = spec.dead_man_switch.as_ref().filter(|switch| switch.enabled) else {
        return CheckResult::Resolved(*now);
    };
    let success = cronjob.last_success(state);
    let resumed = state.resumed_at.filter(|_| spec.suspended_handling.pause_monitoring);
    let from = success.max(resumed).max(state.recreated_at).unwrap_or(cronjob.metadata.creation_timestamp);
    let expected = match (switch.max_time_since_last_success, &switch.auto_from_schedule) {
        (Some(limit), _) => Ok(after(from, limit).map(|deadline| Expectation { start: from, deadline })),
        (None, Some(auto)) if auto.enabled => by_schedule(cronjob, state, auto, from),
        _ => Ok(None),
    };
    let finding = |message| Finding::new(Kind::DeadManTriggered, spec, Timing::Ongoing, message);
    let last = success
        .map_or("It has never succeeded".into(), |at| format!("It last succeeded at {}", Time::from(at).0));
    // Resuming, rescheduling or recreating a CronJob restarts the clock, but is no success.
    let restarted = resumed.max(state.rescheduled_at).max(state.recreated_at);
    let open = update.open_alert(&monitor.metadata.id(), Kind::DeadManTriggered);
    let is_owed = open.is_some_and(|open| success < Some(open.latest) && restarted >= Some(open.latest));
    let Expectation { start, deadline } = match expected {
        Ok(Some(expected)) if *now > expected.deadline => expected,
        Ok(_) if is_owed => return finding(format!("{last}, and a success is still overdue.")).into(),
        Ok(_) => return CheckResult::Resolved(*now),
        // Kubernetes starts no Job for a schedule that it cannot parse, as when a time zone no longer exists.
        Err(why) => return finding(format!("Its schedule cannot be read: {why}.")).into(),
    };
    let tried = cronjob.status.last_schedule_time.max(state.last_failure.map(|run| run.ended));
    let was_tried = is_running || tried.is_some_and(|at| at >= start);
    let cause = if was_tried { "" } else { " No Job has been started for it." };
    let mut finding = finding(format!("{last}, and a success was due by {}.{cause}", Time::from(deadline).0));
    if let Some(severity) = overrides(spec).missed_schedule.filter(|_| !was_tried) {
        finding.severity = severity.into();
    }
    finding.into()
}

/// The deadline is the firing that must succeed, plus the duration of the last success, plus the buffer.
fn by_schedule(
    cronjob: &CronJob,
    state: &CronJobState,
    auto: &AutoFromSchedule,
    from: Timestamp,
) -> Result<Option<Expectation>, String> {
    let allowed_misses = auto.missed_schedule_threshold.unwrap_or(1).saturating_sub(1);
    let from = state.rescheduled_at.map_or(from, |changed| changed.max(from));
    let firing = cronjob.schedule()?.firings_after(from).nth(allowed_misses as usize);
    Ok(firing.and_then(|start| {
        let end = after(start, usual_duration(state))?;
        Some(Expectation { start, deadline: after(end, auto.buffer.unwrap_or(DEFAULT_BUFFER))? })
    }))
}

/// That of the last success. If its start is unknown, the longest in the statistics.
fn usual_duration(state: &CronJobState) -> Span {
    let longest = || Some(Span::new(Duration::try_from_secs_f64(state.stats.last()?.max?).ok()?));
    state
        .last_success
        .map(|run| run.duration)
        .filter(|it| *it > Span::default())
        .or_else(longest)
        .unwrap_or_default()
}

fn after(time: Timestamp, span: Span) -> Option<Timestamp> {
    time.checked_add(span.duration()).ok()
}
