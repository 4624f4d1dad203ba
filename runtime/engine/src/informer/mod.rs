//! The shared cache: one watch for each kind, namespace and selector that anything reads.

mod contents;
mod store;
mod watch;

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

pub use contents::Change;
use orkestra_core::schema::{Kind, TypeRef};
use orkestra_core::{ApiError, Reads};
use parking_lot::Mutex;
pub use store::{Listener, Store, SyncState};
use tokio_util::task::task_tracker::TaskTrackerToken;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use crate::cluster::{Cluster, Selection};

pub struct Informers {
    cluster: Cluster,
    watches: Mutex<HashMap<(TypeRef, Selection), Weak<Running>>>,
    holds: TaskTracker,
    silence: Duration,
}

/// A store and its watch, which ends with the last subscription.
struct Running {
    store: Arc<Store>,
    _watch: AbortOnDropHandle<()>,
}

/// What a listener needs of a store.
#[derive(Clone)]
pub struct ListenerConfig {
    pub listener: Arc<dyn Listener>,
    pub reads: Reads,
    /// Whether the listener turns some objects down.
    pub filters: bool,
}

/// One listener's hold on a store.
pub struct InformerHandle {
    running: Arc<Running>,
    listener: Arc<dyn Listener>,
    since: u64,
}

/// One kind in several namespaces.
#[derive(Default)]
pub struct InformerSet(Vec<InformerHandle>);

impl Informers {
    /// A watch that says nothing for `silence` is replaced.
    pub fn new(cluster: Cluster, silence: Duration) -> Self {
        let holds = TaskTracker::new();
        holds.close();
        Self { cluster, watches: Mutex::default(), holds, silence }
    }

    /// Keeps new watches from starting until it is dropped, so that operators which start together
    /// need one list between them.
    pub fn hold(&self) -> TaskTrackerToken {
        self.holds.token()
    }

    pub fn register(&self, kind: &Arc<Kind>, selection: Selection, demand: ListenerConfig) -> InformerHandle {
        let mut watches = self.watches.lock();
        let key = (kind.type_ref.clone(), selection.clone());
        let running = watches.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            if watches.len() == watches.capacity() {
                watches.retain(|_, running| running.strong_count() > 0);
            }
            let store = Arc::new(Store::new(kind.clone(), selection));
            let (fed, cluster, holds) = (store.clone(), self.cluster.clone(), self.holds.clone());
            let silence = self.silence;
            let watch = tokio::spawn(async move {
                holds.wait().await;
                watch::feed(fed, cluster, silence).await;
            });
            let running = Arc::new(Running { store, _watch: AbortOnDropHandle::new(watch) });
            watches.insert(key, Arc::downgrade(&running));
            running
        });
        let since = running.store.listen(demand.listener.clone(), &demand.reads, demand.filters);
        InformerHandle { running, listener: demand.listener, since }
    }

    /// Subscribes in each of these namespaces; an empty name stands for all.
    pub fn register_in(
        &self,
        kind: &Arc<Kind>,
        namespaces: &[String],
        selection: &Selection,
        demand: &ListenerConfig,
    ) -> InformerSet {
        let everywhere = [String::new()];
        let namespaces = if kind.namespaced { namespaces } else { &everywhere };
        let subscribe = |namespace: &String| {
            self.register(
                kind,
                Selection { namespace: namespace.clone(), ..selection.clone() },
                demand.clone(),
            )
        };
        InformerSet(namespaces.iter().map(subscribe).collect())
    }

    pub fn watches_of(&self, type_ref: &TypeRef) -> usize {
        self.watches
            .lock()
            .iter()
            .filter(|((kind, _), running)| kind == type_ref && running.strong_count() > 0)
            .count()
    }

    /// A watch that is running anyway and has this much of every object of a namespace.
    pub fn covering(&self, kind: &Kind, namespace: &str, reads: &Reads) -> Option<Selection> {
        let watches = self.watches.lock();
        ["", namespace]
            .into_iter()
            .map(|namespace| Selection { namespace: namespace.to_owned(), ..Selection::default() })
            .find(|selection| {
                let running =
                    watches.get(&(kind.type_ref.clone(), selection.clone())).and_then(Weak::upgrade);
                running.is_some_and(|running| running.store.keeps_all(reads))
            })
    }
}

impl InformerHandle {
    pub fn store(&self) -> &Arc<Store> {
        &self.running.store
    }

    pub fn sync_state(&self) -> SyncState {
        self.store().health(self.since)
    }

    /// Why its store may be behind the cluster.
    pub fn lag(&self) -> Option<ApiError> {
        self.store().lag(self.since)
    }

    /// Waits until its health is one that `is_enough` accepts.
    pub async fn until(&self, is_enough: impl Fn(&SyncState) -> bool) -> SyncState {
        let mut changes = self.store().health_changes();
        loop {
            let health = self.sync_state();
            if is_enough(&health) || changes.changed().await.is_err() {
                return health;
            }
        }
    }
}

impl Drop for InformerHandle {
    fn drop(&mut self) {
        self.running.store.ignore(&self.listener);
    }
}

impl InformerSet {
    pub fn stores(&self) -> impl Iterator<Item = &Arc<Store>> {
        self.0.iter().map(InformerHandle::store)
    }

    pub fn store_for(&self, namespace: &str) -> Option<&Arc<Store>> {
        self.stores()
            .find(|store| store.selection.namespace.is_empty() || store.selection.namespace == namespace)
    }

    /// That of the first store which is not ready, among those of the namespaces that matter.
    pub fn sync_state(&self, matters: impl Fn(&str) -> bool) -> SyncState {
        let matters = |subscription: &&InformerHandle| {
            let namespace = &subscription.store().selection.namespace;
            namespace.is_empty() || matters(namespace)
        };
        let mut healths = self.0.iter().filter(matters).map(InformerHandle::sync_state);
        healths.find(|health| *health != SyncState::Synced).unwrap_or(SyncState::Synced)
    }

    /// Why each store that may be behind the cluster is.
    pub fn stale_reasons(&self) -> impl Iterator<Item = ApiError> {
        self.0.iter().filter_map(InformerHandle::lag)
    }

    /// Waits until each store has been listed or has failed.
    pub async fn synced_or_failed(&self) {
        for subscription in &self.0 {
            subscription.until(|health| *health != SyncState::Syncing).await;
        }
    }

    /// Waits until some store is ready: a namespace that cannot be read costs only its own CRs.
    pub async fn any_synced(&self) {
        let waits = self
            .0
            .iter()
            .map(|subscription| Box::pin(subscription.until(|health| *health == SyncState::Synced)));
        if !self.0.is_empty() {
            futures::future::select_all(waits).await;
        }
    }
}
