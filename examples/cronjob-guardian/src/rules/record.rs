//! Turns a finished Job into a run, and a failed one into alerts.

use super::diagnosis::{Cause, Evidence, included};
use super::draft::Draft;
use super::finding::{Cadence, Finding};
use super::review::Scene;
use super::stats::start_of;
use super::{head, maintenance, retention};
use crate::cluster::{Job, Monitor};
use crate::model::{AlertContext, Details, Effect, Kind, LastRun, Run};

const RETRY_LABEL: &str = "guardian.illenium.net/retry";
const RETRY_OF_ANNOTATION: &str = "guardian.illenium.net/retry-of";

/// Without what only its Pod can tell. None unless it has ended and belongs to a CronJob.
pub fn run_of(job: &Job) -> Option<Run> {
    let (end, meta) = (job.end()?, &job.metadata);
    let succeeded = end.type_ == "Complete";
    let started = job.status.start_time.unwrap_or(meta.creation_timestamp);
    let ended = job.status.completion_time.filter(|_| succeeded).or(end.last_transition_time);
    Some(Run {
        cronjob: job.cronjob()?,
        cronjob_uid: meta.owner("CronJob")?.uid.clone(),
        job_name: meta.name.clone(),
        job_uid: meta.uid.clone(),
        started,
        ended: ended.unwrap_or(started).max(started),
        succeeded,
        exit_code: succeeded.then_some(0),
        is_retry: meta.labels.get(RETRY_LABEL).is_some_and(|value| value == "true"),
        retry_of: meta.annotations.get(RETRY_OF_ANNOTATION).map(|name| head(name, 253).to_owned()),
        ..Run::default()
    })
}

impl Draft {
    /// Not if it was deleted on purpose, or the next pruning would.
    pub fn wants(&self, scene: &Scene<'_>, run: &Run) -> bool {
        let days = retention::run_days(retention::asked_by(scene.monitors, scene.settings), scene.settings);
        run.ended >= start_of(days, self.now) && Some(run.ended) > self.dossier.forgotten_until
    }

    /// The alerts for it come with `alert_on`, once the statistics count it.
    pub fn record(&mut self, scene: &Scene<'_>, job: &Job, mut run: Run, evidence: &Evidence) {
        let Scene { monitors, settings, .. } = scene;
        self.track(scene);
        if !run.succeeded {
            let cause = Cause::of(job, evidence.pod.as_ref());
            let fix = |monitor: &Monitor| {
                evidence.context(&self.id, job, cause.clone(), &monitor.spec).suggested_fix
            };
            run.suggested_fix = monitors.iter().find_map(|monitor| fix(monitor));
            (run.exit_code, run.reason) = (cause.exit_code, cause.reason);
        }
        let last =
            if run.succeeded { &mut self.dossier.last_success } else { &mut self.dossier.last_failure };
        if last.is_none_or(|last| last.ended <= run.ended) {
            *last = Some(LastRun { ended: run.ended, duration: run.duration() });
        }
        let logs = retention::stored_log_bytes(monitors, settings).and_then(|bytes| {
            monitors.iter().find_map(|monitor| evidence.logs_for(&included(&monitor.spec), usize::MAX, bytes))
        });
        let events =
            if retention::stores_events(monitors, settings) { evidence.events.clone() } else { Vec::new() };
        self.dossier.stats_are_stale = true;
        self.effects.push(Effect::Record(run, Details { logs, events }));
    }

    /// Raises the alerts for the run that was just recorded, if it failed.
    pub fn alert_on(&mut self, scene: &Scene<'_>, job: &Job, evidence: &Evidence) {
        let Some(run) = self.recorded().filter(|run| !run.succeeded).cloned() else { return };
        let is_superseded = super::last_success(scene.cronjob, &self.dossier) > Some(run.ended);
        for monitor in scene.monitors {
            let is_history = is_superseded && run.ended < monitor.metadata.creation_timestamp;
            if is_history || maintenance::silences(monitor, run.ended) {
                continue;
            }
            let cause = Cause { exit_code: run.exit_code, reason: run.reason.clone() };
            let context = evidence.context(&self.id, job, cause, &monitor.spec);
            let finding = Finding {
                context: AlertContext { last_duration: Some(run.duration()), ..context },
                ..Finding::new(Kind::JobFailed, &monitor.spec, Cadence::Occurred(run.ended), message(&run))
            };
            self.raise(monitor, finding, scene.settings);
        }
    }
}

fn message(run: &Run) -> String {
    let code = run.exit_code.map(|code| format!(" with exit code {code}")).unwrap_or_default();
    let reason = run.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    format!("Job {} failed{code}{reason}.", run.job_name)
}
