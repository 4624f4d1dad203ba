//! Holds a CronJob against each of its monitors.

use std::sync::Arc;

use jiff::Timestamp;

use super::diagnosis::Cause;
use super::draft::Draft;
use super::finding::{Cadence, Finding, Verdict};
use super::{dead_man, maintenance, sla, stuck};
use crate::cluster::{CronJob, Monitor, RunningJob};
use crate::crd::monitor::MonitorSpec;
use crate::crd::{Span, Time};
use crate::model::Kind;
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

impl Draft {
    pub fn review(&mut self, scene: &Scene<'_>) {
        if scene.monitors.is_empty() && self.dossier.revision == 0 {
            return;
        }
        self.track(scene);
        let selecting: Vec<_> = scene.monitors.iter().map(|monitor| monitor.metadata.id()).collect();
        self.close_all("The monitor no longer selects the CronJob.", |alert| {
            !selecting.contains(&alert.monitor)
        });
        for (monitor, id) in scene.monitors.iter().zip(&selecting) {
            for (kind, verdict) in self.verdicts(scene, monitor) {
                match verdict {
                    Verdict::Firing(finding) => self.raise(monitor, *finding, scene.settings),
                    Verdict::Clear(at) => self.close(id, kind, at, why_over(kind)),
                    Verdict::Hold => {}
                }
            }
        }
    }

    fn verdicts(&self, scene: &Scene<'_>, monitor: &Monitor) -> Vec<(Kind, Verdict)> {
        let (Scene { cronjob, settings, .. }, spec) = (scene, &monitor.spec);
        // Until then, runs that ended while the program was down may still be unrecorded.
        let grace_ends = scene.started + Span::new(settings.scheduler.startup_grace_period).duration();
        let is_silenced = self.now < grace_ends || maintenance::silences(monitor, self.now);
        let is_paused = cronjob.spec.suspend && spec.suspended_handling.pause_monitoring;
        let dead_man = dead_man::verdict(self, cronjob, spec, !scene.running.is_empty());
        let pausable = [(Kind::DeadManTriggered, dead_man)].into_iter().chain(sla::verdicts(self, spec));
        [
            (Kind::JobFailed, self.failure(scene, monitor)),
            (Kind::SuspendedTooLong, self.suspension(cronjob, spec)),
        ]
        .into_iter()
        .chain(pausable.map(|(kind, verdict)| (kind, verdict.silenced_if(is_paused))))
        .map(|(kind, verdict)| (kind, verdict.silenced_if(is_silenced)))
        .collect()
    }

    /// A failed run opens its alert when it is recorded. Here a Job that cannot start does, and a success ends it.
    fn failure(&self, scene: &Scene<'_>, monitor: &Monitor) -> Verdict {
        let open = self.open_alert(&monitor.metadata.id(), Kind::JobFailed);
        let just_now = self.recorded().filter(|run| run.succeeded).map(|run| run.ended);
        // Times are whole seconds, so within one the order of recording decides.
        let recovered = open.and_then(|open| {
            let known = super::last_success(scene.cronjob, &self.dossier).filter(|at| *at > open.latest);
            just_now.filter(|at| *at >= open.latest).or(known)
        });
        let stuck = stuck::find(&scene.running, scene.settings.scheduler.stuck_after, self.now);
        let failed = self.dossier.last_failure.map(|run| run.ended);
        let is_failing = open.is_some_and(|open| Some(open.latest) == failed) && recovered.is_none();
        match (stuck.filter(|(job, ..)| !is_failing || Some(job.metadata.creation_timestamp) >= failed), open)
        {
            (Some((job, reason, evidence)), _) => {
                let message = format!("Job {} is not getting anywhere: {reason}.", job.metadata.name);
                let cause = Cause { exit_code: None, reason: Some(reason) };
                let context = evidence.context(&self.id, job, cause, &monitor.spec);
                Finding {
                    context,
                    ..Finding::new(Kind::JobFailed, &monitor.spec, Cadence::Standing, message)
                }
                .into()
            }
            (None, Some(open)) => {
                recovered.map_or_else(|| Finding::again(open, &monitor.spec).into(), Verdict::Clear)
            }
            (None, None) => Verdict::Hold,
        }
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
