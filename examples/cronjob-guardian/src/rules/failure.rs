//! When `JobFailed` is raised, and when it is over.

use jiff::Timestamp;

use super::diagnosis::{Cause, Evidence, included};
use super::draft::Draft;
use super::finding::{Cadence, Finding, Verdict};
use super::review::Scene;
use super::{last_success, maintenance, stuck};
use crate::cluster::{CronJob, Job, Monitor};
use crate::model::{AlertContext, Kind, LastCause};

impl Draft {
    /// Raises the alerts for the run that was just recorded, if it failed.
    pub fn alert_on(&mut self, scene: &Scene<'_>, job: &Job, evidence: &Evidence) {
        let Some(run) = self.recorded().filter(|run| !run.succeeded).cloned() else { return };
        for monitor in scene.promptest_first() {
            if self.is_history(scene.cronjob, monitor, run.ended) || maintenance::silences(monitor, run.ended)
            {
                continue;
            }
            let cause = Cause { exit_code: run.exit_code, reason: run.reason.clone() };
            let context = evidence.context(&self.id, job, cause, &monitor.spec);
            let context = AlertContext { last_duration: Some(run.duration()), ..context };
            self.raise(monitor, failed(monitor, &run.job_name, run.ended, context), scene.settings);
        }
    }

    /// Whether a failure came before the monitor looked, and a success has followed. Kubernetes keeps the
    /// last failed Job, however old.
    pub(super) fn is_history(&self, cronjob: &CronJob, monitor: &Monitor, failed: Timestamp) -> bool {
        let watched = self.dossier.watched_since.max(Some(monitor.metadata.creation_timestamp));
        Some(failed) < watched && Some(failed) < last_success(cronjob, &self.dossier)
    }

    pub(super) fn failure(&self, scene: &Scene<'_>, monitor: &Monitor) -> Verdict {
        let Some(open) = self.open_alert(&monitor.metadata.id(), Kind::JobFailed) else {
            let found = self.stuck(scene, monitor, None).or_else(|| self.standing_failure(scene, monitor));
            return found.map_or(Verdict::Hold, Into::into);
        };
        // Times are whole seconds, so within one the order of recording decides.
        let just_now =
            self.recorded().filter(|run| run.succeeded && run.ended >= open.latest).map(|run| run.ended);
        let recovered =
            just_now.or(last_success(scene.cronjob, &self.dossier).filter(|at| *at > open.latest));
        let shown = self.dossier.last_failure.map(|run| run.ended).filter(|at| *at == open.latest);
        match (self.stuck(scene, monitor, shown), recovered) {
            (Some(stuck), _) => stuck.into(),
            (None, Some(at)) => Verdict::Clear(at),
            (None, None) => Finding::again(open, &monitor.spec).into(),
        }
    }

    /// A Job that cannot start, unless a later one has succeeded, or it is older than the failure that is `shown`.
    fn stuck(&self, scene: &Scene<'_>, monitor: &Monitor, shown: Option<Timestamp>) -> Option<Finding> {
        let succeeded =
            self.dossier.last_success.and_then(|run| run.ended.checked_sub(run.duration.duration()).ok());
        let recent = scene
            .running
            .iter()
            .filter(|one| Some(one.job.metadata.creation_timestamp) >= succeeded.max(shown));
        let (job, reason, evidence) = stuck::find(recent, scene.settings.scheduler.stuck_after, self.now)?;
        let message = format!("Job {} is not getting anywhere: {reason}.", job.metadata.name);
        let context =
            evidence.context(&self.id, job, Cause { exit_code: None, reason: Some(reason) }, &monitor.spec);
        Some(Finding { context, ..Finding::new(Kind::JobFailed, &monitor.spec, Cadence::Standing, message) })
    }

    /// A failure that was recorded before this monitor came, and that no success has followed.
    fn standing_failure(&self, scene: &Scene<'_>, monitor: &Monitor) -> Option<Finding> {
        let (run, LastCause { job_name, exit_code, reason, suggested_fix }) =
            self.dossier.last_failure.zip(self.dossier.last_cause.clone())?;
        let suggested_fix = suggested_fix.filter(|_| included(&monitor.spec).suggested_fixes);
        let context = AlertContext { exit_code, reason, suggested_fix, ..AlertContext::default() };
        let stands =
            Some(run.ended) > last_success(scene.cronjob, &self.dossier).max(self.dossier.recreated_at);
        (stands && !maintenance::silences(monitor, run.ended))
            .then(|| failed(monitor, &job_name, run.ended, context))
    }
}

fn failed(monitor: &Monitor, job_name: &str, at: Timestamp, context: AlertContext) -> Finding {
    let code = context.exit_code.map(|code| format!(" with exit code {code}")).unwrap_or_default();
    let reason = context.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    let message = format!("Job {job_name} failed{code}{reason}.");
    Finding { context, ..Finding::new(Kind::JobFailed, &monitor.spec, Cadence::Occurred(at), message) }
}
