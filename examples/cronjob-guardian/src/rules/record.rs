//! Turns a finished Job into a run.

use super::diagnosis::{Cause, Diagnostics, included};
use super::retention;
use super::snapshot::Snapshot;
use super::stats::start_of;
use super::update::StateUpdate;
use crate::cluster::{Job, Monitor};
use crate::model::{Details, Effect, LastCause, LastRun, Run};
use crate::text::head;

const RETRY_LABEL: &str = "guardian.illenium.net/retry";
const RETRY_OF_ANNOTATION: &str = "guardian.illenium.net/retry-of";

/// Builds a run without the fields that come from the Pod. Returns `None` unless the Job has finished and
/// belongs to a CronJob.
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

impl StateUpdate {
    /// False if the run was deleted on purpose, or is so old that the next pruning would delete it.
    pub fn should_record(&self, snapshot: &Snapshot<'_>, run: &Run) -> bool {
        let days = retention::run_days(
            retention::requested_by(snapshot.monitors, snapshot.settings),
            snapshot.settings,
        );
        run.ended >= start_of(days, self.now) && Some(run.ended) > self.state.runs_deleted_until
    }

    /// Adds a run. The caller then updates the statistics and calls `alert_on`, so that the alerts count this run.
    pub fn record(&mut self, snapshot: &Snapshot<'_>, job: &Job, mut run: Run, diagnostics: &Diagnostics) {
        let Snapshot { monitors, settings, .. } = snapshot;
        self.track(snapshot);
        if !run.succeeded {
            let cause = Cause::of(job, diagnostics.pod.as_ref());
            let fix = |monitor: &Monitor| {
                diagnostics.context(&self.id, job, cause.clone(), &monitor.spec).suggested_fix
            };
            run.suggested_fix = monitors.iter().find_map(|monitor| fix(monitor));
            (run.exit_code, run.reason) = (cause.exit_code, cause.reason);
        }
        let last = if run.succeeded { &mut self.state.last_success } else { &mut self.state.last_failure };
        if last.is_none_or(|last| last.ended <= run.ended) {
            *last = Some(LastRun { ended: run.ended, duration: run.duration() });
            if run.succeeded {
                self.state.last_success_job = Some(run.job_name.clone());
            } else {
                self.state.last_cause = Some(LastCause::from(&run));
            }
        }
        let logs = retention::stored_log_bytes(monitors, settings).and_then(|bytes| {
            monitors
                .iter()
                .find_map(|monitor| diagnostics.logs_for(&included(&monitor.spec), usize::MAX, bytes))
        });
        let events = if retention::stores_events(monitors, settings) {
            diagnostics.events.clone()
        } else {
            Vec::new()
        };
        self.state.stats_are_stale = true;
        self.effects.push(Effect::Record(run, Details { logs, events }));
    }
}
