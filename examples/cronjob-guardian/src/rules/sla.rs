//! Whether runs succeed often enough and fast enough.

use std::time::Duration;

use super::draft::Draft;
use super::finding::{Cadence, Finding, Verdict};
use super::stats::RECENT_DAYS;
use crate::crd::monitor::{MonitorSpec, Sla};
use crate::crd::{Span, Time};
use crate::model::{Kind, Stats};

type Breach = (Cadence, String);

/// If `failures_are_history`, they are what Kubernetes happened to keep, among three successes: no fair sample.
pub fn verdicts(draft: &Draft, spec: &MonitorSpec, failures_are_history: bool) -> [(Kind, Verdict); 3] {
    let kinds = [Kind::SuccessRate, Kind::MaxDuration, Kind::DurationRegression];
    let Some(sla) = spec.sla.as_ref().filter(|sla| sla.enabled) else {
        return kinds.map(|kind| (kind, Verdict::Clear(draft.now)));
    };
    let windows = [sla.window_days, RECENT_DAYS, sla.duration_baseline_window_days];
    let [Some(window), Some(recent), Some(baseline)] = windows.map(|days| draft.dossier.stats_over(days))
    else {
        return kinds.map(|kind| (kind, Verdict::Hold));
    };
    let judge = |kind, breach: Option<Breach>| match breach {
        Some((cadence, message)) => (kind, Finding::new(kind, spec, cadence, message).into()),
        None => (kind, Verdict::Clear(draft.now)),
    };
    [
        judge(Kind::SuccessRate, success_rate(window, sla).filter(|_| !failures_are_history)),
        judge(Kind::MaxDuration, max_duration(draft, sla)),
        judge(Kind::DurationRegression, regression(recent, baseline, sla)),
    ]
}

fn success_rate(stats: &Stats, sla: &Sla) -> Option<Breach> {
    stats.success_rate().filter(|rate| *rate < sla.min_success_rate)?;
    let (Stats { successes, runs, days, .. }, rate) = (stats, stats.metrics()?.success_rate);
    let least = sla.min_success_rate;
    let message =
        format!("{successes} of {runs} runs succeeded in {days} days: {rate}%, where {least}% is the least.");
    Some((Cadence::Standing, message))
}

fn max_duration(draft: &Draft, sla: &Sla) -> Option<Breach> {
    let limit = sla.max_duration?;
    let run = draft.dossier.last_success.filter(|run| run.duration > limit)?;
    let ended = Time::from(run.ended).0;
    let message = format!("The run that ended at {ended} took {}, where {limit} is the most.", run.duration);
    Some((Cadence::Occurred(run.ended), message))
}

fn regression(recent: &Stats, baseline: &Stats, sla: &Sla) -> Option<Breach> {
    let (now, usual) = (recent.p95?, baseline.p95.filter(|usual| *usual > 0.0)?);
    let rise = 100.0 * (now - usual) / usual;
    (rise >= f64::from(sla.duration_regression_threshold)).then(|| {
        let [now, usual] =
            [now, usual].map(|p95| Span::new(Duration::try_from_secs_f64(p95).unwrap_or_default()));
        let days = baseline.days;
        (
            Cadence::Standing,
            format!("The last day's P95 is {now}, {rise:.0}% above the {usual} of {days} days."),
        )
    })
}
