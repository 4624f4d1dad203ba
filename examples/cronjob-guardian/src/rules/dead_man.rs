//! Whether a success is overdue.

use jiff::Timestamp;

use super::draft::Draft;
use super::finding::{Cadence, Finding, Verdict, overrides};
use crate::cluster::CronJob;
use crate::crd::monitor::{AutoFromSchedule, MonitorSpec};
use crate::crd::{Span, Time};
use crate::model::{Dossier, Kind};

const USUAL_BUFFER: Span = Span::seconds(3600);

struct Expectation {
    /// A Job should have been started then or later.
    start: Timestamp,
    deadline: Timestamp,
}

pub fn verdict(draft: &Draft, cronjob: &CronJob, spec: &MonitorSpec, is_running: bool) -> Verdict {
    let Draft { dossier, now, .. } = draft;
    let Some(switch) = spec.dead_man_switch.as_ref().filter(|switch| switch.enabled) else {
        return Verdict::Clear(*now);
    };
    let success = super::last_success(cronjob, dossier);
    let resumed = dossier.resumed_at.filter(|_| spec.suspended_handling.pause_monitoring);
    let from = success.max(resumed).max(dossier.recreated_at).unwrap_or(cronjob.metadata.creation_timestamp);
    let expected = match (switch.max_time_since_last_success, &switch.auto_from_schedule) {
        (Some(limit), _) => Ok(after(from, limit).map(|deadline| Expectation { start: from, deadline })),
        (None, Some(auto)) if auto.enabled => by_schedule(cronjob, dossier, auto, from),
        _ => Ok(None),
    };
    let finding = |message| Finding::new(Kind::DeadManTriggered, spec, Cadence::Standing, message);
    let Expectation { start, deadline } = match expected {
        Ok(Some(expected)) if *now > expected.deadline => expected,
        Ok(_) => return Verdict::Clear(*now),
        // Kubernetes starts no Job for a schedule that it cannot read, as when a time zone is dropped.
        Err(why) => return finding(format!("Its schedule cannot be read: {why}.")).into(),
    };
    let last = success
        .map_or("It has never succeeded".into(), |at| format!("It last succeeded at {}", Time::from(at).0));
    let tried = cronjob.status.last_schedule_time.max(dossier.last_failure.map(|run| run.ended));
    let was_tried = is_running || tried.is_some_and(|at| at >= start);
    let cause = if was_tried { "" } else { " No Job has been started for it." };
    let mut finding = finding(format!("{last}, and a success was due by {}.{cause}", Time::from(deadline).0));
    if let Some(severity) = overrides(spec).missed_schedule.filter(|_| !was_tried) {
        finding.severity = severity.into();
    }
    finding.into()
}

/// The firing that must succeed, plus the time that the last success took, plus the buffer.
fn by_schedule(
    cronjob: &CronJob,
    dossier: &Dossier,
    auto: &AutoFromSchedule,
    from: Timestamp,
) -> Result<Option<Expectation>, String> {
    let excused = auto.missed_schedule_threshold.unwrap_or(1).saturating_sub(1);
    let from = dossier.rescheduled_at.map_or(from, |changed| changed.max(from));
    let firing = cronjob.schedule()?.firings_after(from).nth(excused as usize);
    Ok(firing.and_then(|start| {
        let end = after(start, dossier.last_success.map(|run| run.duration).unwrap_or_default())?;
        Some(Expectation { start, deadline: after(end, auto.buffer.unwrap_or(USUAL_BUFFER))? })
    }))
}

fn after(time: Timestamp, span: Span) -> Option<Timestamp> {
    time.checked_add(span.duration()).ok()
}
