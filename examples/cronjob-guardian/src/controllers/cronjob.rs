//! Reconciles a CronJob: records its Jobs, evaluates it against its monitors, and returns the occurrences that the
//! Katalog's `emit` records as Events.

use std::sync::Arc;

use jiff::SignedDuration;
use orkestra::{Context, Failure, Outcome, Reconciler};
use serde::Deserialize;
use serde_json::{Map, json};

use crate::cluster::Meta;
use crate::error::Unavailable;
use crate::guardian::{Guardian, Selection};
use crate::model::Ref;
use crate::rules::retention::is_due_for_purge;
use crate::rules::update::StateUpdate;
use crate::store::Committed;

/// How long an occurrence is returned to `emit`. It is half of an Event's TTL, so that after a restart the
/// runtime still finds the Event and does not record it again.
const OCCURRENCE_TTL: SignedDuration = SignedDuration::from_mins(30);

/// A reconcile reads only the name. The rest comes from the caches, whose changes wake it.
#[derive(Deserialize)]
pub(super) struct Named {
    metadata: Meta,
}

pub(super) struct CronJobs(pub Arc<Guardian>);

impl Reconciler for CronJobs {
    type Resource = Named;

    async fn reconcile(&self, cronjob: &Named, _: &Context) -> Result<Outcome, Failure> {
        let id = cronjob.metadata.id();
        let jobs = self.0.follow_jobs(&id).await;
        let update = match self.0.evaluate(&id, false).await {
            Ok(update) => update,
            Err(error) => return Ok(self.0.outage.requeue(&error)),
        };
        let fresh = update.state.events.iter().filter(|(_, event)| event.at > update.now - OCCURRENCE_TTL);
        let events: Map<_, _> = fresh.map(|(name, event)| (name.clone(), json!(event))).collect();
        let outcome = match jobs {
            Ok(wait) => wait.into_iter().fold(Outcome::new(), Outcome::with_requeue),
            Err(error) => self.0.outage.requeue(&error),
        };
        Ok(outcome.with_status(json!({"events": events})))
    }
}

impl Guardian {
    /// Brings a CronJob's stored state up to date, whether the CronJob exists or was deleted.
    pub async fn evaluate(&self, id: &Ref, is_sweep: bool) -> Result<StateUpdate, Unavailable> {
        loop {
            self.cluster.check_current()?;
            let mut update = self.begin_update(id).await?;
            let committed = match self.selection(id)? {
                Some(selection) => self.evaluate_existing(&mut update, &selection, is_sweep).await?,
                None if update.state.revision == 0 || !self.watches(&id.namespace) => Committed::Done,
                None => self.evaluate_deleted(&mut update).await?,
            };
            // Deleting runs changes the statistics, so evaluate once more in that case.
            if committed == Committed::Done && !update.deletes_runs() {
                return Ok(update);
            }
        }
    }

    async fn evaluate_existing(
        &self,
        update: &mut StateUpdate,
        selection: &Selection,
        is_sweep: bool,
    ) -> Result<Committed, Unavailable> {
        self.refresh_stats(update, selection, is_sweep).await?;
        let snapshot = self.snapshot(&selection.cronjob, &selection.monitors);
        update.evaluate(&snapshot);
        self.confirm(update, &snapshot).await?;
        self.commit(update).await
    }

    async fn evaluate_deleted(&self, update: &mut StateUpdate) -> Result<Committed, Unavailable> {
        update.mark_deleted();
        let committed = self.commit(update).await?;
        if committed != Committed::Done || !is_due_for_purge(&update.state, &self.settings, update.now) {
            return Ok(committed);
        }
        update.state.revision += i64::from(update.is_changed());
        Ok(self.store.purge(&update.id, &update.state).await?)
    }

    pub(super) async fn refresh_stats(
        &self,
        update: &mut StateUpdate,
        selection: &Selection,
        is_sweep: bool,
    ) -> Result<(), Unavailable> {
        if let Some(since) = update.needs_samples(&selection.monitors, is_sweep) {
            let samples = self.store.samples(&update.id, since).await?;
            update.compute_stats(&selection.monitors, samples);
        }
        Ok(())
    }
}
