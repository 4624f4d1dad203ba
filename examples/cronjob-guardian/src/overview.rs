//! Joins the cached CronJobs with their stored state, for monitors' status, the metrics and the REST API.

use std::sync::Arc;

use jiff::Timestamp;

use crate::cluster::Monitor;
use crate::crd::monitor_status::CronJobStatus;
use crate::error::Unavailable;
use crate::guardian::{Guardian, Selection};
use crate::model::Ref;
use crate::rules::cronjob_status::{Monitored, status_of};

/// How many states are in memory at once.
const BATCH: usize = 250;

impl Guardian {
    pub async fn monitored(&self, id: &Ref) -> Result<Option<Monitored>, Unavailable> {
        match self.selection(id)? {
            Some(Selection { cronjob, monitors }) if !monitors.is_empty() => {
                Ok(Some(Monitored { id: id.clone(), cronjob, monitors, state: self.store.state(id).await? }))
            }
            _ => Ok(None),
        }
    }

    /// Returns these CronJobs in the same order, leaving out any that are no longer monitored.
    pub async fn monitored_of(&self, ids: &[Ref]) -> Result<Vec<Monitored>, Unavailable> {
        let (states, all_monitors) = (self.store.states_of(ids).await?, self.cluster.monitors.list(None)?);
        let mut found = Vec::new();
        for id in ids {
            let Some(cronjob) = self.cluster.cronjobs.get(&id.namespace, &id.name)? else { continue };
            let monitors = self.cluster.selecting(&all_monitors, &cronjob, &self.settings)?;
            if !monitors.is_empty() {
                let state = states.get(id).cloned().unwrap_or_default();
                found.push(Monitored { id: id.clone(), cronjob, monitors, state });
            }
        }
        Ok(found)
    }

    /// Visits each monitored CronJob, ordered by namespace and name. With `only`, just that monitor's CronJobs.
    pub async fn each_monitored(
        &self,
        namespace: Option<&str>,
        only: Option<Arc<Monitor>>,
        mut visit: impl FnMut(Monitored),
    ) -> Result<(), Unavailable> {
        if namespace.is_some_and(|namespace| !self.watches(namespace)) {
            return Ok(());
        }
        let candidates = only.map_or_else(|| self.cluster.monitors.list(None), |one| Ok(vec![one]))?;
        let mut cronjobs = self.cluster.cronjobs.list(namespace)?;
        cronjobs.sort_by(|a, b| a.metadata.namespace.cmp(&b.metadata.namespace));
        for batch in cronjobs.chunks(BATCH) {
            let (mut ids, mut selections) = (Vec::new(), Vec::new());
            for cronjob in batch {
                let monitors = self.cluster.selecting(&candidates, cronjob, &self.settings)?;
                if !monitors.is_empty() {
                    ids.push(cronjob.metadata.id());
                    selections.push((cronjob.clone(), monitors));
                }
            }
            if ids.is_empty() {
                continue;
            }
            let mut states = self.store.states_of(&ids).await?;
            for (id, (cronjob, monitors)) in ids.into_iter().zip(selections) {
                visit(Monitored { state: states.remove(&id).unwrap_or_default(), id, cronjob, monitors });
            }
        }
        Ok(())
    }

    /// The status has the most severe alert of each kind from `monitored.monitors`. `lastNotified` is not set.
    pub fn status_of(&self, monitored: &Monitored, now: Timestamp) -> CronJobStatus {
        status_of(monitored, &self.cluster.running.of(&monitored.id), now)
    }

    /// Fills in `lastNotified`.
    pub async fn add_notifications(&self, cronjobs: &mut [CronJobStatus]) -> Result<(), Unavailable> {
        for batch in cronjobs.chunks_mut(BATCH / 5) {
            let ids: Vec<_> =
                batch.iter().flat_map(|one| &one.active_alerts).map(|alert| &*alert.id).collect();
            if ids.is_empty() {
                continue;
            }
            let notified = self.store.last_notified(&ids).await?;
            for alert in batch.iter_mut().flat_map(|one| &mut one.active_alerts) {
                alert.last_notified = notified.get(&alert.id).map(|time| (*time).into());
            }
        }
        Ok(())
    }
}
