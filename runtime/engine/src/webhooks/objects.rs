//! Watches single objects by name, and patches them. That needs rights on those names alone.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use orkestra_core::scheduler::ObjectChange;
use orkestra_core::{ApiError, ObjectRef, Reads, json, well_known};
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::cluster::{Cluster, Selection, unreadable};
use crate::informer::{InformerHandle, Informers, Listener, ListenerConfig, SyncState};
use crate::shared::STALL_AFTER;

/// The least time between two writes of one object, in case another process keeps undoing them.
const PAUSE: Duration = Duration::from_secs(1);
const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(5);

pub struct Objects {
    pub cluster: Cluster,
    /// Notified when any of the objects changes.
    pub changed: Arc<Notify>,
    informers: Arc<Informers>,
    watched: HashMap<String, Watched>,
}

struct Watched {
    informer: InformerHandle,
    next_write: Instant,
    /// The last patch, and the version that it gave. The server may store it in another form than it was sent.
    last_write: (Value, Value),
    last_error: Option<String>,
}

struct Waker(Arc<Notify>);

impl Listener for Waker {
    fn changed(&self, _: &ObjectChange, _: bool) {
        self.0.notify_one();
    }
}

impl Objects {
    pub fn new(cluster: Cluster) -> Self {
        Self {
            informers: Informers::new(cluster.clone(), STALL_AFTER, false),
            cluster,
            changed: Arc::default(),
            watched: HashMap::new(),
        }
    }

    fn watch(&mut self, target: &ObjectRef) -> &mut Watched {
        self.watched.entry(target.to_string()).or_insert_with(|| {
            let config = ListenerConfig {
                listener: Arc::new(Waker(self.changed.clone())),
                reads: Reads::whole(),
                filters: false,
            };
            let informer = self.informers.register(
                &target.kind,
                Selection::named(&target.namespace, &target.name),
                config,
            );
            Watched { informer, next_write: Instant::now(), last_write: Default::default(), last_error: None }
        })
    }

    /// The object as last seen; null if there is none.
    pub async fn get(&mut self, target: &ObjectRef) -> Result<Value, String> {
        let informer = &self.watch(target).informer;
        if let SyncState::Failed(error) = informer.until(|state| *state != SyncState::Syncing).await {
            return Err(format!("cannot read {target}: {error}"));
        }
        Ok(informer
            .store()
            .read(|contents| contents.get(&target.key()).map(|object| object.value()))
            .unwrap_or_default())
    }

    /// Merges into this version of the object, or creates it if `live` is null. Returns what is then stored, unless the
    /// write is left for a later call.
    pub async fn write(
        &mut self,
        target: &ObjectRef,
        live: &Value,
        patch: Value,
    ) -> Result<Option<Value>, String> {
        let cluster = self.cluster.clone();
        let (watched, version) = (self.watch(target), &live["metadata"]["resourceVersion"]);
        if watched.next_write > Instant::now()
            || (watched.last_write.0 == patch && watched.last_write.1 == *version)
        {
            return watched.last_error.clone().map_or(Ok(None), Err);
        }
        let mut body = patch.clone();
        let reply = if live.is_null() {
            // An apply, because only that lets RBAC limit a creation to one name.
            let identity = json!({"name": target.name, "resourceVersion": "1"});
            json::merge_into(&mut body, "metadata", &identity);
            (body["apiVersion"], body["kind"]) =
                (json!(target.kind.type_ref.api_version), json!(target.kind.type_ref.kind));
            cluster.apply(target, &body, well_known::MANAGER, false).await
        } else {
            *json::slot(&mut body, &["metadata", "resourceVersion"]) = version.clone();
            cluster.merge(target, "", &body).await
        };
        (watched.next_write, watched.last_error) = (Instant::now() + PAUSE, None);
        match reply.and_then(|text| serde_json::from_str::<Value>(&text).map_err(unreadable)) {
            Ok(stored) => {
                watched.last_write = (patch, stored["metadata"]["resourceVersion"].clone());
                Ok(Some(stored))
            }
            // The watch will show what someone else has done.
            Err(ApiError { code: 404 | 409, .. }) => Ok(None),
            Err(error) => {
                watched.next_write = Instant::now() + PAUSE_AFTER_ERROR;
                let verb = if live.is_null() { "create the missing" } else { "update" };
                Err(watched.last_error.insert(format!("cannot {verb} {target}: {error}")).clone())
            }
        }
    }
}
