//! The monitored CronJobs as they are now, for status, metrics and the REST API.

use std::sync::Arc;

use jiff::Timestamp;

use crate::cluster::{CronJob, Monitor};
use crate::crd::monitor_status::CronJobStatus;
use crate::guardian::{Guardian, Subject, Trouble};
use crate::model::{Dossier, Ref};
use crate::rules::status::status_of;

/// So many dossiers are in memory at once.
const BATCH: usize = 250;

/// A CronJob that at least one monitor selects.
pub struct Watched {
    pub id: Ref,
    pub cronjob: Arc<CronJob>,
    pub monitors: Vec<Arc<Monitor>>,
    pub dossier: Dossier,
}

impl Guardian {
    pub async fn watched(&self, id: &Ref) -> Result<Option<Watched>, Trouble> {
        match self.subject(id)? {
            Some(Subject { cronjob, monitors }) if !monitors.is_empty() => Ok(Some(Watched {
                id: id.clone(),
                cronjob,
                monitors,
                dossier: self.store.dossier(id).await?,
            })),
            _ => Ok(None),
        }
    }

    /// Visits, by namespace and name, what `only` or else any monitor selects.
    pub async fn each_watched(
        &self,
        namespace: Option<&str>,
        only: Option<Arc<Monitor>>,
        mut visit: impl FnMut(Watched),
    ) -> Result<(), Trouble> {
        if namespace.is_some_and(|namespace| !self.watches(namespace)) {
            return Ok(());
        }
        let candidates = only.map_or_else(|| self.cluster.monitors.list(None), |one| Ok(vec![one]))?;
        let mut cronjobs = self.cluster.cronjobs.list(namespace)?;
        cronjobs.sort_by(|a, b| a.metadata.namespace.cmp(&b.metadata.namespace));
        for batch in cronjobs.chunks(BATCH) {
            let (mut ids, mut subjects) = (Vec::new(), Vec::new());
            for cronjob in batch {
                let monitors = self.cluster.selecting(&candidates, cronjob, &self.settings)?;
                if !monitors.is_empty() {
                    ids.push(cronjob.metadata.id());
                    subjects.push((cronjob.clone(), monitors));
                }
            }
            if ids.is_empty() {
                continue;
            }
            let mut dossiers = self.store.dossiers_of(&ids).await?;
            for (id, (cronjob, monitors)) in ids.into_iter().zip(subjects) {
                visit(Watched { dossier: dossiers.remove(&id).unwrap_or_default(), id, cronjob, monitors });
            }
        }
        Ok(())
    }

    /// With the alerts of `watched.monitors`, the worst of each kind, and without `lastNotified`.
    pub fn status_of(&self, watched: &Watched, now: Timestamp) -> CronJobStatus {
        status_of(watched, &self.cluster.running.of(&watched.id), now)
    }

    /// Fills in `lastNotified`.
    pub async fn add_notifications(&self, cronjobs: &mut [CronJobStatus]) -> Result<(), Trouble> {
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
