//! Records each finished Job once.

use std::sync::Arc;

use orkestra::{Context, Failure, Outcome, Reconciler};

use super::{Named, evidence};
use crate::cluster::Job;
use crate::guardian::{Guardian, Trouble};
use crate::rules::record::run_of;
use crate::rules::retention::{asked_by, resets};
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
        Ok(recorded.map_or_else(|trouble| self.0.outage.wait_out(&trouble), |()| Outcome::new()))
    }
}

impl Guardian {
    /// Does nothing unless the Job has ended, is monitored and is new.
    pub async fn record(&self, job: &Job) -> Result<(), Trouble> {
        let Some(run) = run_of(job) else { return Ok(()) };
        let id = &run.cronjob;
        // Before the look at the caches, so that a monitor that arrives just after it still finds the Job.
        self.signals.park(id, &run.job_name);
        let Some(subject) = self.subject(id)?.filter(|subject| !subject.monitors.is_empty()) else {
            return Ok(());
        };
        let monitors = &subject.monitors;
        if run.cronjob_uid != subject.cronjob.metadata.uid
            && resets(monitors, asked_by(monitors, &self.settings))
        {
            return Ok(());
        }
        self.signals.unpark(id, &run.job_name);
        if self.store.is_recorded(&run.job_uid).await? {
            return Ok(());
        }
        let evidence = evidence::gather(self, job, run.succeeded, monitors).await;
        loop {
            let mut draft = self.draft(id).await?;
            // Read after the dossier, which must never be put back to an older state of the CronJob.
            let Some(subject) = self.subject(id)? else { return Ok(()) };
            let scene = self.scene(&subject.cronjob, &subject.monitors);
            if !draft.wants(&scene, &run) {
                return Ok(());
            }
            draft.record(&scene, job, run.clone(), &evidence);
            self.refresh_stats(&mut draft, &subject, false).await?;
            draft.alert_on(&scene, job, &evidence);
            draft.review(&scene);
            let committed = self.commit(&draft).await;
            // Also after an error: the database may have stored it and lost only its reply.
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
