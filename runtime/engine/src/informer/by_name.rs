//! Lets any number of informers of single objects share a few watches, since each watch takes a connection.
//!
//! A shared watch shows only metadata, and keeps nothing. When it names an object, that object's informer lists it
//! again. So the process never receives the content of an object that nothing reads, such as another Secret.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use orkestra_core::scheduler::ObjectChange;
use orkestra_core::schema::{Kind, TypeRef};
use orkestra_core::{ApiError, Object, ObjectRef, Reads};
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::{Notify, Semaphore, SemaphorePermit};

use super::reflector::is_denial;
use super::{InformerHandle, Informers, Listener, ListenerConfig, SyncState};
use crate::cluster::Selection;

/// How many objects are listed at once. After an outage, all of them may be due.
const CONCURRENT_LISTS: usize = 8;

pub(super) struct SharedWatches {
    /// The lock is held while a watch is chosen, so that one review serves all who wait.
    known: tokio::sync::Mutex<HashMap<(TypeRef, Selection), Known>>,
    lists: Semaphore,
}

enum Known {
    Forbidden,
    Allowed(Weak<SharedWatch>),
}

struct SharedWatch {
    informer: InformerHandle,
    followers: Arc<Followers>,
}

/// What to signal for each key.
#[derive(Default)]
struct Followers(Mutex<HashMap<String, Vec<Weak<Notify>>>>);

/// One object's share of a watch.
pub(super) struct Following {
    watch: Arc<SharedWatch>,
    key: String,
    changed: Arc<Notify>,
}

impl Default for SharedWatches {
    fn default() -> Self {
        Self { known: Default::default(), lists: Semaphore::new(CONCURRENT_LISTS) }
    }
}

impl SharedWatches {
    pub async fn permit_to_list(&self) -> Option<SemaphorePermit<'_>> {
        self.lists.acquire().await.ok()
    }
}

impl Informers {
    /// Follows an object through the widest watch that the account may open, if there is one. Every later change is
    /// signalled.
    pub(super) async fn follow(&self, target: &ObjectRef) -> Result<Option<Following>, ApiError> {
        let ObjectRef { kind, namespace, name } = target;
        let everywhere = [("", ""), ("", &**name)].into_iter().filter(|_| self.spans_namespaces);
        for (namespace, name) in everywhere.chain([(&**namespace, "")]) {
            let Some(watch) = self.shared_watch(kind, namespace, name).await? else { continue };
            match watch.informer.until(|state| *state != SyncState::Syncing).await {
                SyncState::Failed(error) if is_denial(&error) => continue,
                SyncState::Failed(error) => return Err(error),
                _ => {}
            }
            let (key, changed) = (target.key(), Arc::new(Notify::new()));
            watch.followers.0.lock().entry(key.clone()).or_default().push(Arc::downgrade(&changed));
            return Ok(Some(Following { watch, key, changed }));
        }
        Ok(None)
    }

    /// `None` if it is forbidden. An empty namespace or name stands for all.
    async fn shared_watch(
        &self,
        kind: &Arc<Kind>,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Arc<SharedWatch>>, ApiError> {
        let all = Selection { namespace: namespace.to_owned(), ..Selection::default() };
        let selection = if name.is_empty() { all } else { Selection::named(namespace, name) };
        let key = (kind.type_ref.clone(), Selection { only_changes: true, ..selection });
        let mut known = self.shared_watches.known.lock().await;
        match known.get(&key) {
            Some(Known::Forbidden) => return Ok(None),
            Some(Known::Allowed(watch)) if let Some(watch) = watch.upgrade() => return Ok(Some(watch)),
            _ => {}
        }
        // Asked first, so that the audit log shows no refused read of every Secret.
        let (group, resource) = (kind.type_ref.group(), &kind.plural);
        let attributes = json!({"verb": "watch", "group": group, "resource": resource, "namespace": namespace, "name": name});
        let is_allowed = self.cluster.we_may(attributes).await;
        if !is_allowed.or_else(|error| if is_denial(&error) { Ok(false) } else { Err(error) })? {
            known.insert(key, Known::Forbidden);
            return Ok(None);
        }
        let followers = Arc::new(Followers::default());
        let config = ListenerConfig { listener: followers.clone(), reads: Reads::default(), filters: true };
        let watch = Arc::new(SharedWatch { informer: self.register(kind, key.1.clone(), config), followers });
        known.insert(key, Known::Allowed(Arc::downgrade(&watch)));
        Ok(Some(watch))
    }
}

impl Following {
    /// Waits until the object may have changed. False if the watch has failed for good.
    pub async fn changed(&self) -> bool {
        self.changed.notified().await;
        self.watch.informer.sync_state() == SyncState::Synced
    }
}

impl Drop for Following {
    fn drop(&mut self) {
        let mut followers = self.watch.followers.0.lock();
        let Some(signals) = followers.get_mut(&self.key) else { return };
        signals.retain(|signal| !std::ptr::eq(signal.as_ptr(), &*self.changed));
        if signals.is_empty() {
            followers.remove(&self.key);
        }
    }
}

fn signal<'a>(signals: impl Iterator<Item = &'a Vec<Weak<Notify>>>) {
    signals.flatten().filter_map(Weak::upgrade).for_each(|signal| signal.notify_one());
}

impl Listener for Followers {
    fn changed(&self, _: &ObjectChange, _: bool) {}

    fn saw_event(&self, object: &Object) {
        signal(self.0.lock().get(&**object.key()).into_iter());
    }

    fn listed(&self) {
        signal(self.0.lock().values());
    }

    fn sync_state_changed(&self) {
        signal(self.0.lock().values());
    }

    fn wants(&self, _: &Object) -> bool {
        false
    }
}
