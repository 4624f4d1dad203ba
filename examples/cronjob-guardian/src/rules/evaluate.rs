//! Evaluates a CronJob against each of its monitors, and raises or resolves alerts.

use super::finding::{CheckResult, Finding, Timing};
use super::snapshot::Snapshot;
use super::update::StateUpdate;
use super::{dead_man, maintenance, sla};
use crate::cluster::{CronJob, Monitor};
use crate::crd::monitor::MonitorSpec;
use crate::crd::{Span, Time};
use crate::model::{Alert, Kind};

impl StateUpdate {
    pub fn evaluate(&mut self, snapshot: &Snapshot<'_>) {
        if snapshot.monitors.is_empty() && self.state.revision == 0 {
            return;
        }
        self.track(snapshot);
        for monitor in snapshot.monitors_by_delay() {
            let id = &monitor.metadata.id();
            for (kind, check) in self.checks(snapshot, monitor) {
                match check {
                    CheckResult::Firing(finding) => self.raise(monitor, *finding, snapshot.settings),
                    CheckResult::Resolved(at) => self.close(id, kind, at, resolution_message(kind)),
                    CheckResult::Unchanged => {}
                }
            }
        }
        // This comes last, so that a monitor that replaces another takes over its alerts.
        let is_orphan =
            |alert: &Alert| snapshot.monitors.iter().all(|monitor| monitor.metadata.id() != alert.monitor);
        self.close_all("The monitor no longer selects the CronJob.", is_orphan);
    }

    fn checks(&self, snapshot: &Snapshot<'_>, monitor: &Monitor) -> Vec<(Kind, CheckResult)> {
        let (Snapshot { cronjob, settings, .. }, spec) = (snapshot, &monitor.spec);
        // During the grace period, runs that ended while Guardian was down may still be unrecorded.
        let grace_ends = snapshot.started + Span::new(settings.scheduler.startup_grace_period).duration();
        let is_silenced = self.now < grace_ends || maintenance::silences(monitor, self.now);
        let is_paused = cronjob.spec.suspend && spec.suspended_handling.pause_monitoring;
        let last_failure = self.state.last_failure.map(|run| run.ended).unwrap_or_default();
        let dead_man = dead_man::check(self, cronjob, monitor, !snapshot.running.is_empty());
        let pausable = [(Kind::DeadManTriggered, dead_man)].into_iter().chain(sla::checks(
            self,
            monitor,
            &snapshot.running,
            self.is_old_failure(cronjob, monitor, last_failure),
        ));
        [
            (Kind::JobFailed, self.failure(snapshot, monitor)),
            (Kind::SuspendedTooLong, self.suspension(cronjob, spec)),
        ]
        .into_iter()
        .chain(pausable.map(|(kind, check)| (kind, check.silenced_if(is_paused))))
        .map(|(kind, check)| (kind, check.silenced_if(is_silenced)))
        .collect()
    }

    fn suspension(&self, cronjob: &CronJob, spec: &MonitorSpec) -> CheckResult {
        let success = cronjob.last_success(&self.state);
        match self.state.suspended_since.zip(spec.suspended_handling.alert_if_suspended_for) {
            Some((since, limit)) if self.now - limit.duration() >= since.max(success.unwrap_or(since)) => {
                let message =
                    format!("It has been suspended since {}, for over {limit}.", Time::from(since).0);
                Finding::new(Kind::SuspendedTooLong, spec, Timing::Ongoing, message).into()
            }
            _ => CheckResult::Resolved(self.now),
        }
    }
}

fn resolution_message(kind: Kind) -> &'static str {
    match kind {
        Kind::JobFailed => "A later run has succeeded.",
        Kind::DeadManTriggered => "No success is overdue any more.",
        Kind::SuccessRate | Kind::MaxDuration | Kind::DurationRegression => "It is within its SLA again.",
        Kind::SuspendedTooLong | Kind::Test => "It was resumed, or has run.",
    }
}
