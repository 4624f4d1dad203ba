//! What the controllers, tasks and routes share.

use std::sync::Arc;

use jiff::Timestamp;
use orkestra::Handle;

use crate::cluster::{Cluster, CronJob, Monitor};
use crate::counters::Counters;
use crate::model::{Effect, Ref};
use crate::outage::Outage;
use crate::rules::draft::Draft;
use crate::rules::review::Scene;
use crate::settings::Settings;
use crate::signals::Signals;
use crate::store::{Committed, Store, StoreError};

pub struct Guardian {
    pub settings: Settings,
    pub store: Store,
    pub cluster: Cluster,
    pub handle: Handle,
    pub counters: Counters,
    pub signals: Signals,
    pub outage: Outage,
    pub started: Timestamp,
}

/// Something that is needed is away for now.
#[derive(Debug, thiserror::Error)]
pub enum Trouble {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Cluster(#[from] orkestra::Error),
}

/// A CronJob that exists, and the monitors that select it.
pub struct Subject {
    pub cronjob: Arc<CronJob>,
    pub monitors: Vec<Arc<Monitor>>,
}

impl Guardian {
    pub fn new(settings: Settings, handle: Handle) -> Result<Arc<Self>, StoreError> {
        Ok(Arc::new(Self {
            store: Store::new(&settings.storage)?,
            cluster: Cluster::new(&settings),
            counters: Counters::default(),
            signals: Signals::default(),
            outage: Outage::default(),
            started: Timestamp::now(),
            settings,
            handle,
        }))
    }

    pub fn watches(&self, namespace: &str) -> bool {
        let watched = &self.settings.namespaces;
        watched.is_empty() || watched.iter().any(|one| one == namespace)
    }

    pub fn subject(&self, id: &Ref) -> Result<Option<Subject>, Trouble> {
        if !self.watches(&id.namespace) {
            return Ok(None);
        }
        let Some(cronjob) = self.cluster.cronjobs.get(&id.namespace, &id.name)? else { return Ok(None) };
        Ok(Some(Subject { monitors: self.monitors_of(&cronjob)?, cronjob }))
    }

    pub fn monitors_of(&self, cronjob: &CronJob) -> Result<Vec<Arc<Monitor>>, Trouble> {
        Ok(self.cluster.selecting(&self.cluster.monitors.list(None)?, cronjob, &self.settings)?)
    }

    pub fn scene<'a>(&'a self, cronjob: &'a CronJob, monitors: &'a [Arc<Monitor>]) -> Scene<'a> {
        let running = self.cluster.running.of(&cronjob.metadata.id());
        Scene { cronjob, monitors, running, settings: &self.settings, started: self.started }
    }

    /// Begins a change to what is stored of a CronJob.
    pub async fn draft(&self, id: &Ref) -> Result<Draft, Trouble> {
        Ok(Draft::new(id.clone(), self.store.dossier(id).await?, Timestamp::now()))
    }

    /// Stores a draft if it changes anything. After a conflict, the caller begins anew.
    pub async fn commit(&self, draft: &Draft) -> Result<Committed, Trouble> {
        if !draft.is_changed() {
            return Ok(Committed::Done);
        }
        let committed = self.store.commit(&draft.id, &draft.dossier, &draft.effects).await?;
        if committed == Committed::Done {
            if draft.effects.iter().any(|effect| matches!(effect, Effect::Send(_) | Effect::Close { .. })) {
                self.signals.outbox.notify_one();
            }
            self.touch_monitors_of(&draft.id);
        }
        Ok(committed)
    }

    /// A cache that cannot answer is not filled yet, and every monitor gets a pass once it is.
    pub fn touch_monitors_of(&self, id: &Ref) {
        let monitors = self.subject(id).into_iter().flatten().flat_map(|subject| subject.monitors);
        self.signals.touch(monitors.map(|monitor| monitor.metadata.id()));
    }

    /// Drops a CronJob's runs for good, and says how many there were. Any replica may.
    pub async fn forget_history(&self, id: &Ref) -> Result<u64, Trouble> {
        let runs = self.store.count_runs(id, &Default::default()).await?;
        loop {
            let mut draft = self.draft(id).await?;
            draft.forget_runs();
            if self.commit(&draft).await? == Committed::Done {
                self.handle.wake("cronjob", &id.namespace, &id.name);
                return Ok(runs);
            }
        }
    }
}
