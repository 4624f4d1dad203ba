//! Reads of objects that are not children. Each is watched for as long as some CR reads it, as widely as
//! the read asks for, unless its whole kind is cached anyway.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use orkestra_core::scheduler::{Dependency, ObjectChange, WatchId};
use orkestra_core::schema::TypeRef;
use orkestra_core::{ApiError, Lookup, Object, Pick, Reads, WatchedObjects, key};
use parking_lot::Mutex;

use super::scheduling::SharedScheduler;
use crate::cluster::Selection;
use crate::informer::{InformerHandle, Listener, ListenerConfig, SyncState};
use crate::shared::Shared;

const SYNC_DEADLINE: Duration = Duration::from_secs(30);
/// Each watch is a connection. Past this many, a shard reads the CRs of other shards through one.
const MAX_WATCHES_BY_NAME: usize = 100;
/// How many watches of a kind are few, for [`WatchedObjects::PickedWhileFew`].
const FEW_WATCHES: usize = 20;

/// A kind, a selection of it, and the address of the `Reads`, which the operator keeps for its lifetime.
type WatchKey = (TypeRef, Selection, usize);
/// Only the CRs that read through a watch keep it alive.
type WeakWatch = (Weak<LookupListener>, Weak<InformerHandle>);

pub struct Lookups {
    scheduler: Arc<SharedScheduler>,
    watches: Mutex<HashMap<WatchKey, WeakWatch>>,
    next_id: AtomicUsize,
}

/// A watch through which reconciles look objects up.
pub struct LookupWatch {
    id: WatchId,
    pub informer: Arc<InformerHandle>,
}

struct LookupListener {
    id: WatchId,
    scheduler: Arc<SharedScheduler>,
    reads: Reads,
}

impl Lookups {
    pub fn new(scheduler: Arc<SharedScheduler>) -> Self {
        Self { scheduler, watches: Mutex::default(), next_id: AtomicUsize::new(0) }
    }

    /// The watch that serves a lookup, which is started if there is none.
    pub fn watch(&self, shared: &Shared, lookup: &Lookup) -> LookupWatch {
        let (selection, reads) = selection_for(shared, lookup);
        let key = (lookup.kind.type_ref.clone(), selection.clone(), Arc::as_ptr(&lookup.reads).addr());
        let mut watches = self.watches.lock();
        // Readers by label read more, and must not share with those by name.
        if let Some((listener, informer)) = watches.get(&key)
            && let Some(listener) = listener.upgrade().filter(|listener| listener.reads.includes(&reads))
            && let Some(informer) = informer.upgrade()
        {
            return LookupWatch { id: listener.id, informer };
        }
        if watches.len() == watches.capacity() {
            watches.retain(|_, (_, informer)| informer.strong_count() > 0);
        }
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let listener =
            Arc::new(LookupListener { id, scheduler: self.scheduler.clone(), reads: reads.clone() });
        let config = ListenerConfig { listener: listener.clone(), reads, filters: false };
        let informer = Arc::new(shared.informers.register(&lookup.kind, selection, config));
        watches.insert(key, (Arc::downgrade(&listener), Arc::downgrade(&informer)));
        LookupWatch { id, informer }
    }
}

/// What to watch for a lookup, and what to keep of each object.
fn selection_for(shared: &Shared, lookup: &Lookup) -> (Selection, Reads) {
    let Lookup { kind, namespace, pick, watch, .. } = lookup;
    let (informers, reads) = (&shared.informers, lookup.watched_reads());
    let all_in = |namespace: &str| Selection { namespace: namespace.to_owned(), ..Selection::default() };
    let widest = if watch.all_namespaces && shared.namespaces.is_empty() { "" } else { namespace };
    let selection = informers.covering(kind, namespace, &reads).unwrap_or_else(|| {
        match (&watch.objects, shared.shard_of(&kind.type_ref)) {
            (_, Some(watched)) if informers.watches_of(&kind.type_ref) > MAX_WATCHES_BY_NAME => {
                all_in(if watched == [""] { "" } else { namespace })
            }
            (WatchedObjects::Picked, _) => Selection::picked(widest, pick),
            (WatchedObjects::Selected(labels), _) => {
                Selection { labels: labels.to_string(), ..all_in(widest) }
            }
            (WatchedObjects::PickedWhileFew, _) if informers.watches_of(&kind.type_ref) <= FEW_WATCHES => {
                Selection::picked(namespace, pick)
            }
            (WatchedObjects::PickedWhileFew, _) => all_in(widest),
        }
    });
    (selection, reads)
}

impl LookupWatch {
    /// `depend_on` is called whether or not the read succeeds.
    pub async fn read(
        &self,
        lookup: Lookup,
        depend_on: impl FnOnce(Dependency),
    ) -> Result<Vec<Arc<Object>>, ApiError> {
        let state =
            tokio::time::timeout(SYNC_DEADLINE, self.informer.until(|state| *state != SyncState::Syncing))
                .await;
        let Lookup { kind, namespace, pick, .. } = &lookup;
        depend_on(Dependency::Lookup(self.id, namespace.clone(), pick.clone()));
        let store = self.informer.store();
        let mut found: Vec<_> = match pick {
            Pick::Name(name) => {
                store.read(|all| all.get(&key(namespace, name)).cloned()).into_iter().collect()
            }
            Pick::Labels(selector) => store.candidates(namespace, Some(selector)),
            Pick::WarningsAbout(_) => store.candidates(namespace, None),
        };
        found.retain(|object| lookup.finds(object));
        match state {
            Ok(SyncState::Synced) => Ok(found),
            Ok(SyncState::Failed(error)) => Err(error),
            Ok(SyncState::Syncing) | Err(_) => {
                Err(ApiError::new(format!("{} has not been listed yet", kind.type_ref)))
            }
        }
    }
}

impl Listener for LookupListener {
    fn changed(&self, change: &ObjectChange, is_initial: bool) {
        if !is_initial {
            self.scheduler.update(|scheduler| scheduler.lookup_changed(self.id, change, &self.reads));
        }
    }

    fn sync_state_changed(&self) {
        self.scheduler.update(|scheduler| scheduler.lookup_watch_changed(self.id));
    }
}
