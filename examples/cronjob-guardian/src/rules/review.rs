//! Holds a CronJob against each of its monitors.

use std::sync::Arc;

use jiff::Timestamp;

use super::draft::Draft;
use super::finding::{Cadence, Finding, Verdict};
use super::{dead_man, maintenance, sla};
use crate::cluster::{CronJob, Monitor, RunningJob};
use crate::crd::monitor::MonitorSpec;
use crate::crd::{Span, Time};
use crate::model::{Alert, Kind};
use crate::settings::Settings;

/// A CronJob as it is now.
pub struct Scene<'a> {
    pub cronjob: &'a CronJob,
    pub monitors: &'a [Arc<Monitor>],
    pub running: Vec<RunningJob>,
    pub settings: &'a Settings,
    /// When the program started.
    pub started: Timestamp,
}

impl Scene<'_> {
    /// The monitors in the order in which they get to speak for the others.
    pub(super) fn promptest_first(&self) -> Vec<&Monitor> {
        let mut monitors: Vec<&Monitor> = self.monitors.iter().map(Arc::as_ref).collect();
        monitors
            .sort_by_key(|monitor| monitor.spec.alerting.as_ref().and_then(|alerting| alerting.alert_delay));
        monitors
    }
}

impl Draft {
    pub fn review(&mut self, scene: &Scene<'_>) {
        if scene.monitors.is_empty() && self.dossier.revision == 0 {
            return;
        }
        self.track(scene);
        for monitor in scene.promptest_first() {
            let id = &monitor.metadata.id();
            for (kind, verdict) in self.verdicts(scene, monitor) {
                match verdict {
                    Verdict::Firing(finding) => self.raise(monitor, *finding, scene.settings),
                    Verdict::Clear(at) => self.close(id, kind, at, why_over(kind)),
                    Verdict::Hold => {}
                }
            }
        }
        // Last, so that a monitor which replaces another takes its alerts over.
        let is_orphan =
            |alert: &Alert| scene.monitors.iter().all(|monitor| monitor.metadata.id() != alert.monitor);
        self.close_all("The monitor no longer selects the CronJob.", is_orphan);
    }

    fn verdicts(&self, scene: &Scene<'_>, monitor: &Monitor) -> Vec<(Kind, Verdict)> {
        let (Scene { cronjob, settings, .. }, spec) = (scene, &monitor.spec);
        // Until then, runs that ended while the program was down may still be unrecorded.
        let grace_ends = scene.started + Span::new(settings.scheduler.startup_grace_period).duration();
        let is_silenced = self.now < grace_ends || maintenance::silences(monitor, self.now);
        let is_paused = cronjob.spec.suspend && spec.suspended_handling.pause_monitoring;
        let last_failure = self.dossier.last_failure.map(|run| run.ended).unwrap_or_default();
        let dead_man = dead_man::verdict(self, cronjob, spec, !scene.running.is_empty());
        let pausable = [(Kind::DeadManTriggered, dead_man)].into_iter().chain(sla::verdicts(
            self,
            spec,
            self.is_history(cronjob, monitor, last_failure),
        ));
        [
            (Kind::JobFailed, self.failure(scene, monitor)),
            (Kind::SuspendedTooLong, self.suspension(cronjob, spec)),
        ]
        .into_iter()
        .chain(pausable.map(|(kind, verdict)| (kind, verdict.silenced_if(is_paused))))
        .map(|(kind, verdict)| (kind, verdict.silenced_if(is_silenced)))
        .collect()
    }

    fn suspension(&self, cronjob: &CronJob, spec: &MonitorSpec) -> Verdict {
        let success = super::last_success(cronjob, &self.dossier);
        match self.dossier.suspended_since.zip(spec.suspended_handling.alert_if_suspended_for) {
            Some((since, limit)) if self.now - limit.duration() >= since.max(success.unwrap_or(since)) => {
                let message =
                    format!("It has been suspended since {}, for over {limit}.", Time::from(since).0);
                Finding::new(Kind::SuspendedTooLong, spec, Cadence::Standing, message).into()
            }
            _ => Verdict::Clear(self.now),
        }
    }
}

fn why_over(kind: Kind) -> &'static str {
    match kind {
        Kind::JobFailed => "A later run has succeeded.",
        Kind::DeadManTriggered => "No success is overdue any more.",
        Kind::SuccessRate | Kind::MaxDuration | Kind::DurationRegression => "It is within its SLA again.",
        Kind::SuspendedTooLong | Kind::Test => "It was resumed, or has run.",
    }
}
