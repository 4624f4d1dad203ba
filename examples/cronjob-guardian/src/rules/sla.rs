//! The SLA checks: whether runs succeed often enough and fast enough.

use std::time::Duration;

use super::finding::{CheckResult, Finding, Timing};
use super::stats::RECENT_DAYS;
use super::update::StateUpdate;
use crate::crd::monitor::{MonitorSpec, Sla};
use crate::crd::{Span, Time};
use crate::model::{Kind, Stats};

type Breach = (Timing, String);

/// With `failures_are_old`, the success rate is not checked. The only runs are then those that Kubernetes kept
/// (by default one failure and three successes), which is not a fair sample.
pub fn checks(update: &StateUpdate, spec: &MonitorSpec, failures_are_old: bool) -> [(Kind, CheckResult); 3] {
    let kinds = [Kind::SuccessRate, Kind::MaxDuration, Kind::DurationRegression];
    let Some(sla) = spec.sla.as_ref().filter(|sla| sla.enabled) else {
        return kinds.map(|kind| (kind, CheckResult::Resolved(update.now)));
    };
    let windows = [sla.window_days, RECENT_DAYS, sla.duration_baseline_window_days];
    let [Some(window), Some(recent), Some(baseline)] = windows.map(|days| update.state.stats_over(days))
    else {
        return kinds.map(|kind| (kind, CheckResult::Unchanged));
    };
    let judge = |kind, breach: Option<Breach>| match breach {
        Some((timing, message)) => (kind, Finding::new(kind, spec, timing, message).into()),
        None => (kind, CheckResult::Resolved(update.now)),
    };
    [
        judge(Kind::SuccessRate, success_rate(window, sla).filter(|_| !failures_are_old)),
        judge(Kind::MaxDuration, max_duration(update, sla)),
        judge(Kind::DurationRegression, regression(recent, baseline, sla)),
    ]
}

fn success_rate(stats: &Stats, sla: &Sla) -> Option<Breach> {
    stats.success_rate().filter(|rate| *rate < sla.min_success_rate)?;
    let (Stats { successes, runs, days, .. }, rate) = (stats, stats.metrics()?.success_rate);
    let least = sla.min_success_rate;
    let message =
        format!("{successes} of {runs} runs succeeded in {days} days: {rate}%, where {least}% is the least.");
    Some((Timing::Ongoing, message))
}

fn max_duration(update: &StateUpdate, sla: &Sla) -> Option<Breach> {
    let limit = sla.max_duration?;
    let run = update.state.last_success.filter(|run| run.duration > limit)?;
    let ended = Time::from(run.ended).0;
    let message = format!("The run that ended at {ended} took {}, where {limit} is the most.", run.duration);
    Some((Timing::Occurred(run.ended), message))
}

fn regression(recent: &Stats, baseline: &Stats, sla: &Sla) -> Option<Breach> {
    let (now, usual) = (recent.p95?, baseline.p95.filter(|usual| *usual > 0.0)?);
    let rise = 100.0 * (now - usual) / usual;
    (rise >= f64::from(sla.duration_regression_threshold)).then(|| {
        let [now, usual] =
            [now, usual].map(|p95| Span::new(Duration::try_from_secs_f64(p95).unwrap_or_default()));
        let days = baseline.days;
        (
            Timing::Ongoing,
            format!("The last day's P95 is {now}, {rise:.0}% above the {usual} of {days} days."),
        )
    })
}
