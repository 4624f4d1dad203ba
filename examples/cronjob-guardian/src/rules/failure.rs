//! Decides when `JobFailed` is raised and resolved.

use jiff::Timestamp;

use super::diagnosis::{Cause, Diagnostics, included};
use super::finding::{CheckResult, Finding, Timing};
use super::snapshot::Snapshot;
use super::update::StateUpdate;
use super::{maintenance, stuck};
use crate::cluster::{CronJob, Job, Monitor};
use crate::model::{AlertContext, Kind, LastCause, Run};

impl StateUpdate {
    /// Raises the alerts for the run that was just recorded, if it failed.
    pub fn alert_on(&mut self, snapshot: &Snapshot<'_>, job: &Job, diagnostics: &Diagnostics) {
        let Some(run) = self.recorded().filter(|run| !run.succeeded).cloned() else { return };
        for monitor in snapshot.monitors_by_delay() {
            if self.is_old_failure(snapshot.cronjob, monitor, run.ended)
                || maintenance::silences(monitor, run.ended)
            {
                continue;
            }
            let cause = Cause { exit_code: run.exit_code, reason: run.reason.clone() };
            let context = diagnostics.context(&self.id, job, cause, &monitor.spec);
            let context = AlertContext { last_duration: Some(run.duration()), ..context };
            self.raise(monitor, failed(monitor, &run.job_name, run.ended, context), snapshot.settings);
        }
    }

    /// Whether a failure predates the monitor and was followed by a success. Kubernetes keeps the last failed
    /// Job however old it is, and a new monitor should not alert on it.
    pub(super) fn is_old_failure(&self, cronjob: &CronJob, monitor: &Monitor, failed: Timestamp) -> bool {
        let monitored = self.state.monitored_since.max(Some(monitor.metadata.creation_timestamp));
        Some(failed) < monitored && Some(failed) < cronjob.last_success(&self.state)
    }

    pub(super) fn failure(&self, snapshot: &Snapshot<'_>, monitor: &Monitor) -> CheckResult {
        let Some(open) = self.open_alert(&monitor.metadata.id(), Kind::JobFailed) else {
            let found =
                self.stuck(snapshot, monitor, None).or_else(|| self.unresolved_failure(snapshot, monitor));
            return found.map_or(CheckResult::Unchanged, Into::into);
        };
        // Times have whole seconds, so within one second the order of recording decides.
        let just_now =
            self.recorded().filter(|run| run.succeeded && run.ended >= open.latest).map(|run| run.ended);
        let recovered =
            just_now.or(snapshot.cronjob.last_success(&self.state).filter(|at| *at > open.latest));
        let shown = self.state.last_failure.map(|run| run.ended).filter(|at| *at == open.latest);
        match (self.stuck(snapshot, monitor, shown), recovered) {
            (Some(stuck), _) => stuck.into(),
            (None, Some(at)) => CheckResult::Resolved(at),
            (None, None) => Finding::again(open, &monitor.spec).into(),
        }
    }

    /// Finds a Job that cannot start. It ignores Jobs created before the last success started, or before the
    /// failure that the alert already shows (`shown`).
    fn stuck(&self, snapshot: &Snapshot<'_>, monitor: &Monitor, shown: Option<Timestamp>) -> Option<Finding> {
        let succeeded =
            self.state.last_success.and_then(|run| run.ended.checked_sub(run.duration.duration()).ok());
        let recent = snapshot
            .running
            .iter()
            .filter(|one| Some(one.job.metadata.creation_timestamp) >= succeeded.max(shown));
        let (job, reason, diagnostics) =
            stuck::find(recent, snapshot.settings.scheduler.stuck_after, self.now)?;
        let message = format!("Job {} is not getting anywhere: {reason}.", job.metadata.name);
        let context = diagnostics.context(
            &self.id,
            job,
            Cause { exit_code: None, reason: Some(reason) },
            &monitor.spec,
        );
        let finding = Finding::new(Kind::JobFailed, &monitor.spec, Timing::Ongoing, message);
        Some(Finding { context, ..finding }.about(Some(&job.metadata.name)))
    }

    /// Finds a failure that was recorded before this monitor existed, and that no success has followed.
    fn unresolved_failure(&self, snapshot: &Snapshot<'_>, monitor: &Monitor) -> Option<Finding> {
        let (run, LastCause { job_name, exit_code, reason, suggested_fix }) =
            self.state.last_failure.zip(self.state.last_cause.clone())?;
        let suggested_fix = suggested_fix.filter(|_| included(&monitor.spec).suggested_fixes);
        let context = AlertContext { exit_code, reason, suggested_fix, ..AlertContext::default() };
        let is_unresolved =
            Some(run.ended) > snapshot.cronjob.last_success(&self.state).max(self.state.recreated_at);
        (is_unresolved && !maintenance::silences(monitor, run.ended))
            .then(|| failed(monitor, &job_name, run.ended, context))
    }
}

fn failed(monitor: &Monitor, job_name: &str, at: Timestamp, context: AlertContext) -> Finding {
    let code = context.exit_code.map(|code| format!(" with exit code {code}")).unwrap_or_default();
    let how = match context.reason.as_deref() {
        Some(Run::REPLACED) => "had not finished when the next run replaced it".into(),
        Some(Run::DELETED) => "was deleted before it had finished".into(),
        Some(Run::NO_SUCCESS) => "is gone, and its CronJob reports no success of it".into(),
        Some(reason) => format!("failed{code}: {reason}"),
        None => format!("failed{code}"),
    };
    let finding =
        Finding::new(Kind::JobFailed, &monitor.spec, Timing::Occurred(at), format!("Job {job_name} {how}."));
    Finding { context, ..finding }.about(Some(job_name))
}
