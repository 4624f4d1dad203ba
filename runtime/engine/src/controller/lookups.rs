//! Reads of objects that are not children. Each is watched for as long as some CR reads it, as widely as
//! the read asks for, unless its whole kind is cached anyway.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use orkestra_core::scheduler::{Dependency, ObjectChange, WatchId};
use orkestra_core::schema::TypeRef;
use orkestra_core::{ApiError, LabelSelector, Lookup, Object, ObjectRef, Pick, Reads, WatchedObjects, key};
use parking_lot::Mutex;

use super::scheduling::SharedScheduler;
use crate::cluster::Selection;
use crate::informer::{InformerHandle, Listener, ListenerConfig, SyncState};
use crate::shared::Shared;

const SYNC_DEADLINE: Duration = Duration::from_secs(30);
/// Each watch is a connection. Past this many informers of a kind, further reads share their watches.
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
        let Lookup { kind, namespace, pick, .. } = lookup;
        let informer = Arc::new(match pick {
            Pick::Name(name)
                if selection == Selection::named(namespace, name) && has_many(shared, lookup) =>
            {
                shared.informers.register_one(ObjectRef::new(kind, namespace, name), config)
            }
            _ => shared.informers.register(kind, selection, config),
        });
        watches.insert(key, (Arc::downgrade(&listener), Arc::downgrade(&informer)));
        LookupWatch { id, informer }
    }
}

/// What to watch for a lookup, and what to keep of each object.
fn selection_for(shared: &Shared, lookup: &Lookup) -> (Selection, Reads) {
    let Lookup { kind, namespace, pick, watch, .. } = lookup;
    let (informers, reads) = (&shared.informers, lookup.watched_reads());
    let widest = if watch.all_namespaces && shared.namespaces.is_empty() { "" } else { namespace };
    let selected = |labels: &LabelSelector| Selection {
        namespace: widest.to_owned(),
        labels: labels.to_string(),
        ..Selection::default()
    };
    let selection = informers.covering(kind, namespace, &reads).unwrap_or_else(|| match &watch.objects {
        WatchedObjects::Picked => Selection::picked(widest, pick),
        WatchedObjects::Selected(labels) => selected(labels),
        WatchedObjects::PickedWhileFew(labels) => Some(selected(labels))
            .filter(|wide| informers.is_running(&kind.type_ref, wide) || has_many(shared, lookup))
            .unwrap_or_else(|| Selection::picked(namespace, pick)),
    });
    (selection, reads)
}

fn has_many(shared: &Shared, lookup: &Lookup) -> bool {
    shared.informers.has_more_than(FEW_WATCHES, &lookup.kind.type_ref)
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
