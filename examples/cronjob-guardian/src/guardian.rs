//! What the controllers, tasks and routes share.

use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;
use orkestra::Handle;
use parking_lot::Mutex;

use crate::cluster::{Cluster, CronJob, Monitor, fetch};
use crate::counters::Counters;
use crate::early_diagnostics::EarlyDiagnostics;
use crate::error::Unavailable;
use crate::model::{Effect, Ref};
use crate::outage::Outage;
use crate::rules::snapshot::Snapshot;
use crate::rules::update::StateUpdate;
use crate::settings::Settings;
use crate::store::{Committed, Store, StoreError};
use crate::work_queues::WorkQueues;

pub struct Guardian {
    pub settings: Settings,
    pub store: Store,
    pub cluster: Cluster,
    pub handle: Handle,
    pub counters: Counters,
    pub work_queues: WorkQueues,
    pub early_diagnostics: EarlyDiagnostics,
    pub outage: Outage,
    /// Since when the leader's watches have run without a break.
    pub watching_since: Mutex<Option<Instant>>,
    pub started: Timestamp,
}

/// An existing CronJob and the monitors that select it, of which there may be none.
pub struct Selection {
    pub cronjob: Arc<CronJob>,
    pub monitors: Vec<Arc<Monitor>>,
}

impl Guardian {
    pub fn new(settings: Settings, handle: Handle) -> Result<Arc<Self>, StoreError> {
        Ok(Arc::new(Self {
            store: Store::new(&settings.storage)?,
            cluster: Cluster::new(&settings),
            counters: Counters::default(),
            work_queues: WorkQueues::default(),
            early_diagnostics: EarlyDiagnostics::default(),
            outage: Outage::default(),
            watching_since: Mutex::default(),
            started: Timestamp::now(),
            settings,
            handle,
        }))
    }

    /// Returns when `scheduler.startup-grace-period` has elapsed since the process started.
    pub async fn wait_for_startup_grace(&self) {
        let age = Timestamp::now().duration_since(self.started).try_into().unwrap_or_default();
        tokio::time::sleep(self.settings.scheduler.startup_grace_period.saturating_sub(age)).await;
    }

    /// Checks that the API server answers, and that the watches run.
    pub async fn check_cluster(&self) -> Result<(), Unavailable> {
        self.cluster.check_current()?;
        Ok(fetch::ping(&self.handle.client()?).await?)
    }

    pub fn watches(&self, namespace: &str) -> bool {
        let watched = &self.settings.namespaces;
        watched.is_empty() || watched.iter().any(|one| one == namespace)
    }

    pub fn selection(&self, id: &Ref) -> Result<Option<Selection>, Unavailable> {
        if !self.watches(&id.namespace) {
            return Ok(None);
        }
        let Some(cronjob) = self.cluster.cronjobs.get(&id.namespace, &id.name)? else { return Ok(None) };
        Ok(Some(Selection { monitors: self.monitors_of(&cronjob)?, cronjob }))
    }

    /// As [`Self::selection`], but only if a monitor selects the CronJob.
    pub fn monitored_selection(&self, id: &Ref) -> Result<Option<Selection>, Unavailable> {
        Ok(self.selection(id)?.filter(|selection| !selection.monitors.is_empty()))
    }

    pub fn monitors_of(&self, cronjob: &CronJob) -> Result<Vec<Arc<Monitor>>, Unavailable> {
        Ok(self.cluster.selecting(&self.cluster.monitors.list(None)?, cronjob, &self.settings)?)
    }

    pub fn snapshot<'a>(&'a self, cronjob: &'a CronJob, monitors: &'a [Arc<Monitor>]) -> Snapshot<'a> {
        let running = self.cluster.running.of(&cronjob.metadata.id());
        Snapshot { cronjob, monitors, running, settings: &self.settings, started: self.started }
    }

    /// Reads a CronJob's stored state, to begin an update of it.
    pub async fn begin_update(&self, id: &Ref) -> Result<StateUpdate, Unavailable> {
        Ok(StateUpdate::new(id.clone(), self.store.state(id).await?, Timestamp::now()))
    }

    /// Stores an update if it changes anything. After a conflict, the caller must read the state again and retry.
    pub async fn commit(&self, update: &StateUpdate) -> Result<Committed, Unavailable> {
        if !update.is_changed() {
            return Ok(Committed::Done);
        }
        let committed = self.store.commit(&update.id, &update.state, &update.effects).await?;
        if committed == Committed::Done {
            if update.effects.iter().any(|effect| matches!(effect, Effect::Send(_) | Effect::Close { .. })) {
                self.work_queues.outbox.notify_one();
            }
            self.mark_monitors_stale(&update.id);
        }
        Ok(committed)
    }

    /// Cache errors are ignored: they mean that a cache has not synced, and every monitor is reconciled once it has.
    pub fn mark_monitors_stale(&self, id: &Ref) {
        let monitors = self.selection(id).into_iter().flatten().flat_map(|selection| selection.monitors);
        self.work_queues.mark_stale(monitors.map(|monitor| monitor.metadata.id()));
    }

    /// Deletes a CronJob's runs permanently, and returns how many there were. Any replica may call this.
    pub async fn delete_history(&self, id: &Ref) -> Result<u64, Unavailable> {
        let runs = self.store.count_runs(id, &Default::default()).await?;
        loop {
            let mut update = self.begin_update(id).await?;
            update.delete_runs();
            if self.commit(&update).await? == Committed::Done {
                self.handle.wake("cronjob", &id.namespace, &id.name);
                return Ok(runs);
            }
        }
    }
}
