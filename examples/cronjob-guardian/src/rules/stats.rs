//! Success rates and percentiles.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;

use super::update::StateUpdate;
use crate::cluster::Monitor;
use crate::crd::Span;
use crate::crd::monitor::{MonitorSpec, Sla};
use crate::model::{Sample, Stats};

/// The recent window that is compared with the baseline to find a regression.
pub const RECENT_DAYS: u32 = 1;
/// With this many runs in a window, the statistics are recomputed only by the sweep, not after each run.
const MAX_RUNS_TO_RECOMPUTE: u32 = 1000;

/// The window of the statistics in a monitor's status.
pub fn shown_days(spec: &MonitorSpec) -> u32 {
    spec.sla.as_ref().map_or(Sla::default().window_days, |sla| sla.window_days)
}

/// The windows that these monitors need, in days.
pub fn windows(monitors: &[Arc<Monitor>]) -> BTreeSet<u32> {
    let slas = monitors.iter().filter_map(|monitor| monitor.spec.sla.as_ref()).filter(|sla| sla.enabled);
    let shown = monitors.iter().map(|monitor| shown_days(&monitor.spec));
    shown.chain(slas.flat_map(|sla| [RECENT_DAYS, sla.duration_baseline_window_days])).collect()
}

pub fn start_of(days: u32, now: Timestamp) -> Timestamp {
    now - Span::days(days).duration()
}

/// Computes statistics over the samples that started in the last `days`.
pub fn over(samples: &[Sample], days: u32, now: Timestamp) -> Stats {
    let start = start_of(days, now);
    Stats { days, ..of(samples.iter().filter(|sample| sample.started >= start)) }
}

pub fn of<'a>(samples: impl IntoIterator<Item = &'a Sample>) -> Stats {
    let (mut runs, mut successes, mut durations) = (0, 0, Vec::new());
    for sample in samples {
        runs += 1;
        successes += u32::from(sample.succeeded);
        // Zero means that the run's start is unknown.
        let seconds = sample.duration.duration().as_secs_f64();
        durations.extend((sample.succeeded && seconds > 0.0).then_some(seconds));
    }
    durations.sort_unstable_by(f64::total_cmp);
    let percentile = |p: usize| Some(durations[durations.len().checked_sub(1)? * p / 100]);
    let mean = durations.iter().sum::<f64>() / durations.len() as f64;
    Stats {
        days: 0,
        runs,
        successes,
        mean: (!durations.is_empty()).then(|| (mean * 1000.0).round() / 1000.0),
        p50: percentile(50),
        p95: percentile(95),
        p99: percentile(99),
        max: percentile(100),
    }
}

impl StateUpdate {
    /// If the statistics must be recomputed now, returns the time from which samples are needed.
    pub fn needs_samples(&self, monitors: &[Arc<Monitor>], is_sweep: bool) -> Option<Timestamp> {
        let (wanted, taken) = (windows(monitors), &self.state.stats);
        let is_cheap = taken.iter().all(|stats| stats.runs < MAX_RUNS_TO_RECOMPUTE);
        let is_needed = is_sweep
            || self.state.stats_are_stale && is_cheap
            || !wanted.iter().eq(taken.iter().map(|stats| &stats.days));
        // Not while this update deletes runs, because the store still has them.
        wanted.last().filter(|_| is_needed && !self.deletes_runs()).map(|days| start_of(*days, self.now))
    }

    /// `samples` come from the store; the run that this update records is added to them.
    pub fn compute_stats(&mut self, monitors: &[Arc<Monitor>], mut samples: Vec<Sample>) {
        samples.extend(self.recorded().map(Sample::from));
        self.state.stats = windows(monitors).into_iter().map(|days| over(&samples, days, self.now)).collect();
        self.state.stats_are_stale = false;
    }
}
