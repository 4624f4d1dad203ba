//! Records each finished Job once, and gathers the Pod and log of a running one that may lose them.
//!
//! Jobs have no reconciler of their own. The runtime keeps about 1 KB for each object that it reconciles, and most
//! Jobs have long finished.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::diagnostics;
use crate::cluster::{Job, Monitor, fetch};
use crate::crd::Span;
use crate::error::Unavailable;
use crate::guardian::Guardian;
use crate::model::Ref;
use crate::rules::record::run_of;
use crate::rules::recovery::DeletedJob;
use crate::rules::retention::{requested_by, resets};
use crate::store::Committed;

/// A Pod that obeys SIGTERM is gone within a second of its deadline, so its log is read this much earlier too.
const BEFORE_DEADLINE: Duration = Duration::from_secs(3);

impl Guardian {
    /// Deals with a CronJob's changed Jobs. Returns how soon a running one must be looked at again.
    pub(super) async fn follow_jobs(&self, id: &Ref) -> Result<Option<Duration>, Unavailable> {
        let Some(selection) = self.monitored_selection(id)? else {
            return Ok(None);
        };
        let (mut waits, mut failure) = (Vec::new(), None);
        for changed in self.work_queues.changed_jobs(id) {
            let is_done = match self.cluster.jobs.get(&id.namespace, &changed.name)? {
                Some(job) if job.end().is_none() => {
                    let wait = self.follow_running(&job, &selection.monitors).await;
                    waits.extend(wait);
                    wait.is_none()
                }
                // A Job that cannot be recorded must not hold up the others.
                Some(job) => self.record(&job).await.map_err(|error| failure = Some(error)).unwrap_or(false),
                None => true,
            };
            self.work_queues.remove_changed_jobs(id, |job| is_done && *job == changed);
        }
        failure.map_or(Ok(waits.into_iter().min()), Err)
    }

    /// Returns the time until its log must be read for its deadline.
    async fn follow_running(&self, job: &Job, monitors: &[Arc<Monitor>]) -> Option<Duration> {
        let time_left = job.deadline().map(|at| Span::from(at.duration_since(Timestamp::now())).duration());
        let is_at_risk = time_left.is_some_and(|left| left <= BEFORE_DEADLINE)
            || self.early_diagnostics.get(&job.metadata.uid).is_some();
        if is_at_risk {
            diagnostics::collect_early(self, job, monitors).await;
        }
        time_left?.checked_sub(BEFORE_DEADLINE)
    }

    /// As [`Self::record`], from outside its CronJob's reconcile.
    pub async fn record_deleted(&self, job: &Job) -> Result<(), Unavailable> {
        let recorded = self.record(job).await;
        // Wake it after an error too: the database may have committed and only its reply was lost.
        job.cronjob().inspect(|id| self.handle.wake("cronjob", &id.namespace, &id.name));
        recorded.map(drop)
    }

    /// Whether a monitor selects a deleted Job's CronJob, and the Job has no run yet.
    pub async fn is_unrecorded(
        &self,
        DeletedJob { cronjob: id, job, .. }: &DeletedJob,
    ) -> Result<bool, Unavailable> {
        let Some(selection) = self.monitored_selection(id)? else {
            return Ok(false);
        };
        let (cronjob_uid, job) = (&selection.cronjob.metadata.uid, &job.metadata);
        Ok(!self.store.is_recorded(id, cronjob_uid, &job.name, &job.uid).await?)
    }

    /// Records a deleted Job of which no end was seen, if it can be told how it ended.
    pub async fn record_unfinished(&self, deleted: DeletedJob) -> Result<(), Unavailable> {
        let (id, client) = (deleted.cronjob.clone(), self.handle.client()?);
        // Deleting a namespace deletes its Jobs and its CronJobs in any order.
        let namespace = self.cluster.namespaces.get("", &id.namespace).ok().flatten();
        if namespace.is_some_and(|namespace| namespace.metadata.deletion_timestamp.is_some()) {
            return Ok(());
        }
        let live = fetch::cronjob(&client, &id).await?;
        match live.and_then(|live| deleted.into_job(&live, Timestamp::now())) {
            Some(job) => self.record_deleted(&job).await,
            None => Ok(()),
        }
    }

    /// Records a finished Job as a run, once. Returns false if it is left for a monitor that may want it later.
    async fn record(&self, job: &Job) -> Result<bool, Unavailable> {
        let Some(run) = run_of(job) else { return Ok(true) };
        let id = &run.cronjob;
        let Some(selection) = self.monitored_selection(id)? else {
            return Ok(false);
        };
        let monitors = &selection.monitors;
        if run.cronjob_uid != selection.cronjob.metadata.uid
            && resets(monitors, requested_by(monitors, &self.settings))
        {
            return Ok(false);
        }
        let is_recorded = || self.store.is_recorded(id, &run.cronjob_uid, &run.job_name, &run.job_uid);
        if is_recorded().await? {
            return Ok(true);
        }
        self.cluster.check_current()?;
        let diagnostics = diagnostics::collect(self, job, monitors).await;
        loop {
            let mut update = self.begin_update(id).await?;
            // Read the CronJob after the stored state, so that an older CronJob never overwrites a newer state.
            let Some(selection) = self.selection(id)? else { return Ok(false) };
            let snapshot = self.snapshot(&selection.cronjob, &selection.monitors);
            // The unique uid does not keep out a run that was just recorded by its name.
            if !update.should_record(&snapshot, &run) || is_recorded().await? {
                return Ok(true);
            }
            update.record(&snapshot, job, run.clone(), &diagnostics);
            self.refresh_stats(&mut update, &selection, false).await?;
            update.alert_on(&snapshot, job, &diagnostics);
            update.evaluate(&snapshot);
            self.confirm(&update, &snapshot).await?;
            match self.commit(&update).await? {
                Committed::Conflict => continue,
                Committed::Done => self.counters.count_run(id, run.succeeded),
                Committed::AlreadyRecorded => {}
            }
            self.early_diagnostics.remove(&run.job_uid);
            return Ok(true);
        }
    }
}
