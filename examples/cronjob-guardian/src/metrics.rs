//! Prometheus metrics. The text is written directly from the stored states, because a registry would keep every
//! series in memory permanently.

use std::fmt::{Display, Write};

use crate::crd::Severity;
use crate::guardian::Guardian;
use crate::model::Ref;
use crate::rules::cronjob_status::Monitored;
use crate::rules::stats::shown_days;

struct Family {
    name: &'static str,
    text: String,
}

impl Family {
    fn new(name: &'static str, type_: &str, help: &str) -> Self {
        Self {
            name,
            text: format!("# HELP cronjob_guardian_{name} {help}\n# TYPE cronjob_guardian_{name} {type_}\n"),
        }
    }

    fn single(mut self, value: impl Display) -> Self {
        let _ = writeln!(self.text, "cronjob_guardian_{} {value}", self.name);
        self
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

pub async fn text(guardian: &Guardian) -> String {
    let mut families = counters(guardian);
    let (storage, cluster) = tokio::join!(guardian.store.ping(), guardian.check_cluster());
    let (is_up, help) = (storage.is_ok(), "Whether the API server answers, and the watches run.");
    families.push(Family::new("cluster_up", "gauge", help).single(u8::from(cluster.is_ok())));
    families
        .push(Family::new("storage_up", "gauge", "Whether the database answers.").single(u8::from(is_up)));
    // Only the leader reports the gauges, so that a sum over replicas is correct.
    if is_up && guardian.handle.is_leader() {
        families.extend(gauges(guardian).await.into_iter().flatten());
    }
    let mut text = String::with_capacity(families.iter().map(|family| family.text.len()).sum());
    text.extend(families.into_iter().map(|family| family.text));
    text
}

async fn gauges(guardian: &Guardian) -> Option<[Family; 4]> {
    let mut rates = Family::new(
        "success_rate",
        "gauge",
        "The share of runs that succeeded in the SLA's window, 0 to 100.",
    );
    let mut durations =
        Family::new("duration_seconds", "gauge", "Percentiles of the durations of successful runs.");
    let mut alerts = Family::new("active_alerts", "gauge", "Alerts that are open.");
    let now = jiff::Timestamp::now();
    let add = |monitored: Monitored| {
        let (Monitored { id, monitors, state, .. }, status) =
            (&monitored, guardian.status_of(&monitored, now));
        let mut names = std::collections::HashSet::new();
        for monitor in monitors.iter().filter(|monitor| names.insert(&monitor.metadata.name)) {
            if let Some(rate) =
                state.stats_over(shown_days(&monitor.spec)).and_then(|stats| stats.success_rate())
            {
                rates.add(id, &[("monitor", &monitor.metadata.name)], rate);
            }
        }
        let shown = status.metrics.unwrap_or_default();
        let percentiles =
            [shown.p50_duration_seconds, shown.p95_duration_seconds, shown.p99_duration_seconds];
        for (percentile, seconds) in ["p50", "p95", "p99"].into_iter().zip(percentiles) {
            seconds.inspect(|seconds| durations.add(id, &[("percentile", percentile)], seconds));
        }
        for severity in [Severity::Warning, Severity::Critical] {
            let open = status.active_alerts.iter().filter(|alert| alert.severity == severity);
            alerts.add(id, &[("severity", severity.name())], open.count());
        }
    };
    guardian.each_monitored(None, None, add).await.ok()?;
    let waiting: u64 = guardian.store.queues(now).await.ok()?.iter().map(|queue| queue.waiting).sum();
    let outbox = Family::new("outbox_messages", "gauge", "Messages that wait for a channel.").single(waiting);
    Some([rates, durations, alerts, outbox])
}

fn counters(Guardian { counters, .. }: &Guardian) -> Vec<Family> {
    let mut runs = Family::new("executions_total", "counter", "Runs that were recorded.");
    for (id, counts) in &*counters.runs.lock() {
        runs.add(id, &[("status", "success")], counts.succeeded);
        runs.add(id, &[("status", "failed")], counts.failed);
    }
    let mut sent = Family::new("alerts_total", "counter", "Messages that a channel accepted.");
    let mut failed =
        Family::new("alerts_failed_total", "counter", "Attempts to deliver a message that failed.");
    for (route, counts) in &*counters.attempts.lock() {
        let labels =
            [("type", route.type_), ("severity", route.severity.name()), ("channel", &*route.channel)];
        sent.add(&route.cronjob, &labels, counts.succeeded);
        failed.add(&route.cronjob, &labels, counts.failed);
    }
    let sweeps = *counters.sweeps.lock();
    let done =
        Family::new("sla_sweeps_total", "counter", "SLA sweeps that were completed.").single(sweeps.done);
    let took = Family::new("sla_sweep_seconds", "gauge", "How long the last SLA sweep took.");
    vec![runs, sent, failed, done, took.single(sweeps.last_took.as_secs_f64())]
}
