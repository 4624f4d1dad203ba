//! The SLA checks: whether runs succeed often enough and fast enough.

use std::time::Duration;

use super::finding::{CheckResult, Finding, Timing};
use super::stats::RECENT_DAYS;
use super::update::StateUpdate;
use crate::cluster::{Monitor, RunningJob};
use crate::crd::monitor::Sla;
use crate::crd::{Span, Time};
use crate::model::{Kind, Stats};

struct Breach<'a> {
    timing: Timing,
    message: String,
    job_name: Option<&'a str>,
}

impl Breach<'_> {
    fn ongoing(message: String) -> Self {
        Self { timing: Timing::Ongoing, message, job_name: None }
    }
}

/// With `failures_are_old`, the success rate is not checked. The only runs are then those that Kubernetes kept
/// (by default one failure and three successes), which is not a fair sample.
pub fn checks(
    update: &StateUpdate,
    monitor: &Monitor,
    running: &[RunningJob],
    failures_are_old: bool,
) -> [(Kind, CheckResult); 3] {
    let (spec, state) = (&monitor.spec, &update.state);
    let kinds = [Kind::SuccessRate, Kind::MaxDuration, Kind::DurationRegression];
    let Some(sla) = spec.sla.as_ref().filter(|sla| sla.enabled) else {
        return kinds.map(|kind| (kind, CheckResult::Resolved(update.now)));
    };
    let windows = [sla.window_days, RECENT_DAYS, sla.duration_baseline_window_days];
    let [Some(window), Some(recent), Some(baseline)] = windows.map(|days| state.stats_over(days)) else {
        return kinds.map(|kind| (kind, CheckResult::Unchanged));
    };
    // A breach is not over just because its runs have ended badly, or have left the window.
    let judge = |kind, breach: Option<Breach<'_>>, awaits_success: bool| match breach {
        Some(Breach { timing, message, job_name }) => {
            (kind, Finding::new(kind, spec, timing, message).about(job_name).into())
        }
        None if awaits_success => (kind, CheckResult::Unchanged),
        None => (kind, CheckResult::Resolved(update.now)),
    };
    let [succeeded, failed] = [state.last_success, state.last_failure].map(|run| run.map(|run| run.ended));
    let too_long = update.open_alert(&monitor.metadata.id(), Kind::MaxDuration).map(|open| open.latest);
    [
        judge(
            Kind::SuccessRate,
            success_rate(window, sla).filter(|_| !failures_are_old),
            window.runs == 0 && failed > succeeded,
        ),
        judge(
            Kind::MaxDuration,
            sla.max_duration.and_then(|limit| max_duration(update, running, limit)),
            sla.max_duration.is_some() && too_long > succeeded,
        ),
        judge(
            Kind::DurationRegression,
            regression(recent, baseline, sla),
            recent.p95.is_none() && baseline.p95.is_some(),
        ),
    ]
}

fn success_rate(stats: &Stats, sla: &Sla) -> Option<Breach<'static>> {
    stats.success_rate().filter(|rate| *rate < sla.min_success_rate)?;
    let (Stats { successes, runs, days, .. }, rate) = (stats, stats.metrics()?.success_rate);
    let least = sla.min_success_rate;
    let message =
        format!("{successes} of {runs} runs succeeded in {days} days: {rate}%, where {least}% is the least.");
    Some(Breach::ongoing(message))
}

/// The later of the last success, if that took too long, and the Jobs that are running past the limit.
fn max_duration<'a>(update: &'a StateUpdate, running: &'a [RunningJob], limit: Span) -> Option<Breach<'a>> {
    let slow = update.state.last_success.filter(|run| run.duration > limit).map(|run| {
        let ended = Time::from(run.ended).0;
        let message =
            format!("The run that ended at {ended} took {}, where {limit} is the most.", run.duration);
        (run.ended, message, update.state.last_success_job.as_deref())
    });
    let overdue =
        running.iter().filter(|one| !one.job.spec.suspend).filter_map(|RunningJob { job, .. }| {
            let (name, start) = (&job.metadata.name, job.status.start_time?);
            let passed = start.checked_add(limit.duration()).ok().filter(|passed| *passed < update.now)?;
            let message = format!(
                "Job {name} has run for longer than {limit}, which is the most. It started at {start}."
            );
            Some((passed, message, Some(&**name)))
        });
    let (at, message, job_name) = slow.into_iter().chain(overdue).max_by_key(|(at, ..)| *at)?;
    Some(Breach { timing: Timing::Occurred(at), message, job_name })
}

fn regression(recent: &Stats, baseline: &Stats, sla: &Sla) -> Option<Breach<'static>> {
    let (now, usual) = (recent.p95?, baseline.p95.filter(|usual| *usual > 0.0)?);
    let rise = 100.0 * (now - usual) / usual;
    (rise >= f64::from(sla.duration_regression_threshold)).then(|| {
        let [now, usual] =
            [now, usual].map(|p95| Span::new(Duration::try_from_secs_f64(p95).unwrap_or_default()));
        let days = baseline.days;
        Breach::ongoing(format!("The last day's P95 is {now}, {rise:.0}% above the {usual} of {days} days."))
    })
}
