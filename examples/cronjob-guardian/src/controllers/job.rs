//! Records each finished Job once.

use std::sync::Arc;

use orkestra::{Context, Failure, Outcome, Reconciler};

use super::diagnostics;
use super::named::Named;
use crate::cluster::Job;
use crate::error::Unavailable;
use crate::guardian::Guardian;
use crate::rules::record::run_of;
use crate::rules::retention::{requested_by, resets};
use crate::store::Committed;

pub(super) struct Jobs(pub Arc<Guardian>);

impl Reconciler for Jobs {
    type Resource = Named;

    async fn reconcile(&self, Named { metadata }: &Named, _: &Context) -> Result<Outcome, Failure> {
        let recorded = match self.0.cluster.jobs.get(&metadata.namespace, &metadata.name) {
            Ok(Some(job)) => self.0.record(&job).await,
            Ok(None) => Ok(()),
            Err(error) => Err(error.into()),
        };
        Ok(recorded.map_or_else(|error| self.0.outage.requeue(&error), |()| Outcome::new()))
    }
}

impl Guardian {
    /// As [`Self::record`], for a Job that a later monitor cannot find any more.
    pub async fn record_deleted(&self, job: &Job) -> Result<(), Unavailable> {
        self.record(job).await?;
        job.cronjob().inspect(|id| self.work_queues.remove_unrecorded(id, &job.metadata.name));
        Ok(())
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
        if self.store.is_recorded(&run.job_uid).await? {
            return Ok(());
        }
        let diagnostics = diagnostics::collect(self, job, run.succeeded, monitors).await;
        loop {
            let mut update = self.begin_update(id).await?;
            // Read the CronJob after the stored state, so that an older CronJob never overwrites a newer state.
            let Some(selection) = self.selection(id)? else { return Ok(()) };
            let snapshot = self.snapshot(&selection.cronjob, &selection.monitors);
            if !update.should_record(&snapshot, &run) {
                return Ok(());
            }
            update.record(&snapshot, job, run.clone(), &diagnostics);
            self.refresh_stats(&mut update, &selection, false).await?;
            update.alert_on(&snapshot, job, &diagnostics);
            update.evaluate(&snapshot);
            let committed = self.commit(&update).await;
            // Wake it after an error too: the database may have committed and only its reply was lost.
            self.handle.wake("cronjob", &id.namespace, &id.name);
            match committed? {
                Committed::Conflict => continue,
                Committed::Done => self.counters.count_run(id, run.succeeded),
                Committed::AlreadyRecorded => {}
            }
            return Ok(());
        }
    }
}
