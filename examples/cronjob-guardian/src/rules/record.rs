//! Turns a finished Job into a run.

use super::diagnosis::{Cause, Evidence, included};
use super::draft::Draft;
use super::review::Scene;
use super::stats::start_of;
use super::{head, retention};
use crate::cluster::{Job, Monitor};
use crate::model::{Details, Effect, LastCause, LastRun, Run};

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
            if !run.succeeded {
                self.dossier.last_cause = Some(LastCause::from(&run));
            }
        }
        let logs = retention::stored_log_bytes(monitors, settings).and_then(|bytes| {
            monitors.iter().find_map(|monitor| evidence.logs_for(&included(&monitor.spec), usize::MAX, bytes))
        });
        let events =
            if retention::stores_events(monitors, settings) { evidence.events.clone() } else { Vec::new() };
        self.dossier.stats_are_stale = true;
        self.effects.push(Effect::Record(run, Details { logs, events }));
    }
}
