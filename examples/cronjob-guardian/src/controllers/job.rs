//! Records each finished Job once, and gathers the Pod and log of a running one that may lose them.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use orkestra::{Context, Failure, Outcome, Reconciler};

use super::diagnostics;
use super::named::Named;
use crate::cluster::{Job, fetch};
use crate::crd::Span;
use crate::error::Unavailable;
use crate::guardian::Guardian;
use crate::rules::record::run_of;
use crate::rules::recovery::DeletedJob;
use crate::rules::retention::{requested_by, resets};
use crate::store::Committed;

/// A Pod that obeys SIGTERM is gone within a second of its deadline, so its log is read this much earlier too.
const BEFORE_DEADLINE: Duration = Duration::from_secs(3);

pub(super) struct Jobs(pub Arc<Guardian>);

impl Reconciler for Jobs {
    type Resource = Named;

    async fn reconcile(&self, Named { metadata }: &Named, _: &Context) -> Result<Outcome, Failure> {
        let outcome = match self.0.cluster.jobs.get(&metadata.namespace, &metadata.name) {
            Ok(Some(job)) if job.end().is_none() => self.follow(&job).await,
            Ok(Some(job)) => self.0.record(&job).await.map(|()| Outcome::new()),
            Ok(None) => Ok(Outcome::new()),
            Err(error) => Err(error.into()),
        };
        Ok(outcome.unwrap_or_else(|error| self.0.outage.requeue(&error)))
    }
}

impl Jobs {
    async fn follow(&self, job: &Job) -> Result<Outcome, Unavailable> {
        let guardian = &self.0;
        let time_left = job.deadline().map(|at| Span::from(at.duration_since(Timestamp::now())).duration());
        let is_at_risk = time_left.is_some_and(|left| left <= BEFORE_DEADLINE)
            || guardian.early_diagnostics.get(&job.metadata.uid).is_some();
        if is_at_risk
            && let Some(id) = job.cronjob()
            && let Some(selection) = guardian.selection(&id)?.filter(|it| !it.monitors.is_empty())
        {
            diagnostics::collect_early(guardian, job, &selection.monitors).await;
        }
        let wait = time_left.and_then(|left| left.checked_sub(BEFORE_DEADLINE));
        Ok(wait.into_iter().fold(Outcome::new(), Outcome::with_requeue))
    }
}

impl Guardian {
    /// As [`Self::record`], for a Job that a later monitor cannot find any more.
    pub async fn record_deleted(&self, job: &Job) -> Result<(), Unavailable> {
        self.record(job).await?;
        job.cronjob().inspect(|id| self.work_queues.remove_unrecorded(id, &job.metadata.name));
        Ok(())
    }

    /// Whether a monitor selects a deleted Job's CronJob, and the Job has no run yet.
    pub async fn is_unrecorded(
        &self,
        DeletedJob { cronjob: id, job, .. }: &DeletedJob,
    ) -> Result<bool, Unavailable> {
        let Some(selection) = self.selection(id)?.filter(|it| !it.monitors.is_empty()) else {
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

    /// Records a Job as a run, if it has finished, is monitored and is not recorded yet.
    pub async fn record(&self, job: &Job) -> Result<(), Unavailable> {
        let Some(run) = run_of(job) else { return Ok(()) };
        let id = &run.cronjob;
        // This comes before reading the caches, so that a monitor created just afterwards still finds the Job.
        self.work_queues.add_unrecorded(id, &run.job_name);
        let Some(selection) = self.selection(id)?.filter(|selection| !selection.monitors.is_empty()) else {
            return Ok(());
        };
        let monitors = &selection.monitors;
        if run.cronjob_uid != selection.cronjob.metadata.uid
            && resets(monitors, requested_by(monitors, &self.settings))
        {
            return Ok(());
        }
        self.work_queues.remove_unrecorded(id, &run.job_name);
        let is_recorded = || self.store.is_recorded(id, &run.cronjob_uid, &run.job_name, &run.job_uid);
        if is_recorded().await? {
            return Ok(());
        }
        self.cluster.check_current()?;
        let diagnostics = diagnostics::collect(self, job, monitors).await;
        loop {
            let mut update = self.begin_update(id).await?;
            // Read the CronJob after the stored state, so that an older CronJob never overwrites a newer state.
            let Some(selection) = self.selection(id)? else { return Ok(()) };
            let snapshot = self.snapshot(&selection.cronjob, &selection.monitors);
            // The unique uid does not keep out a run that was just recorded by its name.
            if !update.should_record(&snapshot, &run) || is_recorded().await? {
                return Ok(());
            }
            update.record(&snapshot, job, run.clone(), &diagnostics);
            self.refresh_stats(&mut update, &selection, false).await?;
            update.alert_on(&snapshot, job, &diagnostics);
            update.evaluate(&snapshot);
            self.confirm(&update, &snapshot).await?;
            let committed = self.commit(&update).await;
            // Wake it after an error too: the database may have committed and only its reply was lost.
            self.handle.wake("cronjob", &id.namespace, &id.name);
            match committed? {
                Committed::Conflict => continue,
                Committed::Done => self.counters.count_run(id, run.succeeded),
                Committed::AlreadyRecorded => {}
            }
            self.early_diagnostics.remove(&run.job_uid);
            return Ok(());
        }
    }
}
