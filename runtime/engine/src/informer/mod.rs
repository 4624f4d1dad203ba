//! Shared informers, as in client-go. There is one for each kind, namespace and selector that anything reads.
//! Its reflector lists and watches, its store keeps the objects, and its listeners are called for each
//! change.

mod by_name;
mod contents;
mod reflector;
mod store;

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use orkestra_core::schema::{Kind, TypeRef};
use orkestra_core::{ApiError, ObjectRef, Reads};
use parking_lot::Mutex;
pub use store::{Listener, Store, SyncState};
use tokio::time::Instant;
use tokio_util::task::task_tracker::TaskTrackerToken;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use self::by_name::SharedWatches;
use self::reflector::Reflector;
use crate::blocking::timed;
use crate::cluster::{Cluster, Selection};

/// The informers of one engine.
pub struct Informers {
    cluster: Cluster,
    informers: Mutex<HashMap<(TypeRef, Selection), Weak<Informer>>>,
    start_tokens: TaskTracker,
    stall_after: Duration,
    /// Whether the process may look beyond some namespaces.
    spans_namespaces: bool,
    shared_watches: SharedWatches,
}

/// A store and the reflector that fills it. It stops when its last handle is dropped.
struct Informer {
    store: Arc<Store>,
    _reflector: AbortOnDropHandle<()>,
}

/// A listener, and what it needs the store to keep.
#[derive(Clone)]
pub struct ListenerConfig {
    pub listener: Arc<dyn Listener>,
    pub reads: Reads,
    /// Whether [`Listener::wants`] rejects some objects.
    pub filters: bool,
}

/// Keeps a listener registered and its informer running, until it is dropped.
pub struct InformerHandle {
    informer: Arc<Informer>,
    listener: Arc<dyn Listener>,
    since: u64,
}

/// The informers of one kind, one for each namespace.
#[derive(Default)]
pub struct InformerSet(Vec<InformerHandle>);

impl Informers {
    /// A watch that is silent for `stall_after` is replaced.
    pub fn new(cluster: Cluster, stall_after: Duration, spans_namespaces: bool) -> Arc<Self> {
        let start_tokens = TaskTracker::new();
        start_tokens.close();
        let (informers, shared_watches) = Default::default();
        Arc::new(Self { cluster, informers, start_tokens, stall_after, spans_namespaces, shared_watches })
    }

    /// New informers do not list until this token is dropped, so that operators which start together share
    /// one list.
    pub fn delay_start(&self) -> TaskTrackerToken {
        self.start_tokens.token()
    }

    /// Adds a listener to the informer of this kind and selection, which is started if there is none.
    pub fn register(&self, kind: &Arc<Kind>, selection: Selection, config: ListenerConfig) -> InformerHandle {
        self.register_with(kind, selection, config, Reflector::run)
    }

    /// The same for one object among many, whose informer shares a watch with others if the account may.
    pub fn register_one(self: &Arc<Self>, target: ObjectRef, config: ListenerConfig) -> InformerHandle {
        let (kind, selection) = (target.kind.clone(), Selection::named(&target.namespace, &target.name));
        let informers = self.clone();
        self.register_with(&kind, selection, config, |reflector| reflector.run_shared(informers, target))
    }

    fn register_with<F: Future<Output = ()> + Send>(
        &self,
        kind: &Arc<Kind>,
        selection: Selection,
        config: ListenerConfig,
        run: impl FnOnce(Reflector) -> F + Send + 'static,
    ) -> InformerHandle {
        let mut informers = self.informers.lock();
        let key = (kind.type_ref.clone(), selection.clone());
        let informer = informers.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            if informers.len() == informers.capacity() {
                informers.retain(|_, informer| informer.strong_count() > 0);
            }
            let store = Arc::new(Store::new(kind.clone(), selection));
            let reflector = Reflector::new(store.clone(), self.cluster.clone(), self.stall_after);
            let start_tokens = self.start_tokens.clone();
            let task = tokio::spawn(async move {
                start_tokens.wait().await;
                timed(run(reflector)).await;
            });
            let informer = Arc::new(Informer { store, _reflector: AbortOnDropHandle::new(task) });
            informers.insert(key, Arc::downgrade(&informer));
            informer
        });
        let since = informer.store.add_listener(config.listener.clone(), &config.reads, config.filters);
        InformerHandle { informer, listener: config.listener, since }
    }

    /// Registers the listener in each of these namespaces. The empty name stands for all.
    pub fn register_in(
        &self,
        kind: &Arc<Kind>,
        namespaces: &[String],
        selection: &Selection,
        config: &ListenerConfig,
    ) -> InformerSet {
        let everywhere = [String::new()];
        let namespaces = if kind.namespaced { namespaces } else { &everywhere };
        let register = |namespace: &String| {
            self.register(
                kind,
                Selection { namespace: namespace.clone(), ..selection.clone() },
                config.clone(),
            )
        };
        InformerSet(namespaces.iter().map(register).collect())
    }

    pub fn is_running(&self, type_ref: &TypeRef, selection: &Selection) -> bool {
        self.informers
            .lock()
            .get(&(type_ref.clone(), selection.clone()))
            .is_some_and(|it| it.strong_count() > 0)
    }

    /// Whether a kind has more than so many informers.
    pub fn has_more_than(&self, count: usize, type_ref: &TypeRef) -> bool {
        let informers = self.informers.lock();
        let mut own = informers.iter().filter(|((kind, _), it)| kind == type_ref && it.strong_count() > 0);
        own.nth(count).is_some()
    }

    /// The selection of a running informer that already has these fields of every object in a namespace.
    pub fn covering(&self, kind: &Kind, namespace: &str, reads: &Reads) -> Option<Selection> {
        let informers = self.informers.lock();
        ["", namespace]
            .into_iter()
            .map(|namespace| Selection { namespace: namespace.to_owned(), ..Selection::default() })
            .find(|selection| {
                let informer =
                    informers.get(&(kind.type_ref.clone(), selection.clone())).and_then(Weak::upgrade);
                informer.is_some_and(|informer| informer.store.keeps_all(reads))
            })
    }
}

impl InformerHandle {
    pub fn store(&self) -> &Arc<Store> {
        &self.informer.store
    }

    pub fn sync_state(&self) -> SyncState {
        self.store().sync_state(self.since)
    }

    /// Why the store may be stale, if it may be.
    pub fn stale_reason(&self) -> Option<ApiError> {
        self.store().stale_reason(self.since)
    }

    /// Waits for a state that `is_enough` accepts.
    pub async fn until(&self, is_enough: impl Fn(&SyncState) -> bool) -> SyncState {
        let mut changes = self.store().sync_state_changes();
        loop {
            let state = self.sync_state();
            if is_enough(&state) || changes.changed().await.is_err() {
                return state;
            }
        }
    }
}

impl Drop for InformerHandle {
    fn drop(&mut self) {
        self.informer.store.remove_listener(&self.listener);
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

    /// The state of the first store that is not synced, among the namespaces for which `matters` is true.
    pub fn sync_state(&self, matters: impl Fn(&str) -> bool) -> SyncState {
        let matters = |handle: &&InformerHandle| {
            let namespace = &handle.store().selection.namespace;
            namespace.is_empty() || matters(namespace)
        };
        let mut states = self.0.iter().filter(matters).map(InformerHandle::sync_state);
        states.find(|state| *state != SyncState::Synced).unwrap_or(SyncState::Synced)
    }

    /// The reason for each store that may be stale.
    pub fn stale_reasons(&self) -> impl Iterator<Item = ApiError> {
        self.0.iter().filter_map(InformerHandle::stale_reason)
    }

    /// When every store last had every change; `None` while one is being listed or is interrupted.
    pub fn current_at(&self) -> Option<Instant> {
        self.stores().map(|store| *store.current_at.lock()).min().flatten()
    }

    /// Waits until each store has been listed or has failed.
    pub async fn synced_or_failed(&self) {
        for handle in &self.0 {
            handle.until(|state| *state != SyncState::Syncing).await;
        }
    }

    /// Waits until one store is synced. A namespace that cannot be read then affects only its own CRs.
    pub async fn any_synced(&self) {
        let waits = self.0.iter().map(|handle| Box::pin(handle.until(|state| *state == SyncState::Synced)));
        if !self.0.is_empty() {
            futures::future::select_all(waits).await;
        }
    }
}
