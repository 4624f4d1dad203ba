//! Prometheus metrics. The text is written directly from the stored states, because a registry would keep every
//! series in memory permanently. It goes into one buffer, since in a large install it has several megabytes.

use std::collections::HashSet;
use std::fmt::{Display, Write};

use crate::crd::Severity;
use crate::guardian::Guardian;
use crate::model::Ref;
use crate::rules::cronjob_status::Monitored;
use crate::rules::stats::shown_days;

const PERCENTILES: [&str; 3] = ["p50", "p95", "p99"];
const SEVERITIES: [Severity; 2] = [Severity::Warning, Severity::Critical];

struct Family<'a> {
    name: &'static str,
    text: &'a mut String,
}

impl<'a> Family<'a> {
    fn begin(text: &'a mut String, name: &'static str, type_: &str, help: &str) -> Self {
        let _ =
            writeln!(text, "# HELP cronjob_guardian_{name} {help}\n# TYPE cronjob_guardian_{name} {type_}");
        Self { name, text }
    }

    fn single(self, value: impl Display) {
        let _ = writeln!(self.text, "cronjob_guardian_{} {value}", self.name);
    }

    /// Label values are object names or constants, so they need no escaping.
    fn add(&mut self, Ref { namespace, name }: &Ref, labels: &[(&str, &str)], value: impl Display) {
        let _ =
            write!(self.text, r#"cronjob_guardian_{}{{namespace="{namespace}",cronjob="{name}""#, self.name);
        for (label, value) in labels {
            let _ = write!(self.text, r#",{label}="{value}""#);
        }
        let _ = writeln!(self.text, "}} {value}");
    }
}

/// The gauges of one CronJob.
struct Gauges {
    id: Ref,
    /// By the name of the monitor.
    success_rates: Box<[(String, f64)]>,
    durations: [Option<f64>; PERCENTILES.len()],
    alerts: [usize; SEVERITIES.len()],
}

pub async fn text(guardian: &Guardian) -> String {
    let mut text = String::new();
    let (storage, cluster) = tokio::join!(guardian.store.ping(), guardian.check_cluster());
    Family::begin(&mut text, "cluster_up", "gauge", "Whether the API server answers, and the watches run.")
        .single(u8::from(cluster.is_ok()));
    Family::begin(&mut text, "storage_up", "gauge", "Whether the database answers.")
        .single(u8::from(storage.is_ok()));
    // Only the leader reports the gauges, so that a sum over replicas is correct.
    if storage.is_ok()
        && guardian.handle.is_leader()
        && let Some((gauges, waiting)) = read_gauges(guardian).await
    {
        write_gauges(&mut text, &gauges);
        Family::begin(&mut text, "outbox_messages", "gauge", "Messages that wait for a channel.")
            .single(waiting);
    }
    write_counters(&mut text, guardian);
    text
}

/// Also returns how many messages wait.
async fn read_gauges(guardian: &Guardian) -> Option<(Vec<Gauges>, u64)> {
    let (mut all, now) = (Vec::new(), jiff::Timestamp::now());
    let add = |monitored: Monitored| {
        let (Monitored { id, monitors, state, .. }, status) =
            (&monitored, guardian.status_of(&monitored, now));
        let mut names = HashSet::new();
        let rates =
            monitors.iter().filter(|monitor| names.insert(&monitor.metadata.name)).filter_map(|monitor| {
                Some((
                    monitor.metadata.name.clone(),
                    state.stats_over(shown_days(&monitor.spec))?.success_rate()?,
                ))
            });
        let shown = status.metrics.unwrap_or_default();
        all.push(Gauges {
            id: id.clone(),
            success_rates: rates.collect(),
            durations: [shown.p50_duration_seconds, shown.p95_duration_seconds, shown.p99_duration_seconds],
            alerts: SEVERITIES
                .map(|it| status.active_alerts.iter().filter(|alert| alert.severity == it).count()),
        });
    };
    guardian.each_monitored(None, None, add).await.ok()?;
    Some((all, guardian.store.queues(now).await.ok()?.iter().map(|queue| queue.waiting).sum()))
}

fn write_gauges(text: &mut String, all: &[Gauges]) {
    let help = "The share of runs that succeeded in the SLA's window, 0 to 100.";
    let mut family = Family::begin(text, "success_rate", "gauge", help);
    for Gauges { id, success_rates, .. } in all {
        success_rates.iter().for_each(|(monitor, rate)| family.add(id, &[("monitor", monitor)], rate));
    }
    let help = "Percentiles of the durations of successful runs.";
    let mut family = Family::begin(text, "duration_seconds", "gauge", help);
    for Gauges { id, durations, .. } in all {
        for (percentile, seconds) in PERCENTILES.into_iter().zip(durations) {
            seconds.inspect(|seconds| family.add(id, &[("percentile", percentile)], seconds));
        }
    }
    let mut family = Family::begin(text, "active_alerts", "gauge", "Alerts that are open.");
    for Gauges { id, alerts, .. } in all {
        for (severity, count) in SEVERITIES.into_iter().zip(alerts) {
            family.add(id, &[("severity", severity.name())], count);
        }
    }
}

fn write_counters(text: &mut String, Guardian { counters, .. }: &Guardian) {
    let mut family = Family::begin(text, "executions_total", "counter", "Runs that were recorded.");
    for (id, counts) in &*counters.runs.lock() {
        family.add(id, &[("status", "success")], counts.succeeded);
        family.add(id, &[("status", "failed")], counts.failed);
    }
    for (name, help, has_succeeded) in [
        ("alerts_total", "Messages that a channel accepted.", true),
        ("alerts_failed_total", "Attempts to deliver a message that failed.", false),
    ] {
        let mut family = Family::begin(text, name, "counter", help);
        for (route, counts) in &*counters.attempts.lock() {
            let labels =
                [("type", route.type_), ("severity", route.severity.name()), ("channel", &*route.channel)];
            family.add(&route.cronjob, &labels, if has_succeeded { counts.succeeded } else { counts.failed });
        }
    }
    let sweeps = *counters.sweeps.lock();
    Family::begin(text, "sla_sweeps_total", "counter", "SLA sweeps that were completed.").single(sweeps.done);
    Family::begin(text, "sla_sweep_seconds", "gauge", "How long the last SLA sweep took.")
        .single(sweeps.last_took.as_secs_f64());
}
