//! The cluster, as one reconcile sees it.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use orkestra_core::events::{Interest, namespace_for};
use orkestra_core::reconciler::TypedReconciler;
use orkestra_core::schema::{Kind, TypeRef};
use orkestra_core::{
    ApiError, Children, Count, Figures, KindName, Lookup, Object, ObjectRef, Operator, Reads, Reply, Request,
    World, Write, well_known,
};
use orkestra_functions::Host;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::OwnedSemaphorePermit;

use super::Controller;
use super::audience::Held;
use super::papers::Echo;
use crate::cluster::unreadable;
use crate::host::System;
use crate::informer::{Store, SyncState};
use crate::shared::Shared;

pub struct Live<'a> {
    pub controller: &'a Controller,
    pub cr: &'a Object,
    pub worker: &'a Mutex<Option<OwnedSemaphorePermit>>,
    pub written: Mutex<Vec<Echo>>,
    pub held: Mutex<Vec<Held>>,
}

impl Live<'_> {
    /// Lets another CR have the worker while this one waits.
    async fn without_worker<T>(&self, wait: impl Future<Output = T>) -> T {
        drop(self.worker.lock().take());
        let result = wait.await;
        let permit = self.controller.workers.clone().acquire_owned().await.ok();
        *self.worker.lock() = permit;
        result
    }

    pub(super) async fn read(&self, place: &ObjectRef) -> Result<Option<Arc<Object>>, ApiError> {
        let text = self.controller.shared.cluster.fetch(place).await;
        self.controller.note_progress();
        text?
            .map(|text| Object::decode(&place.kind, &text, &Reads::whole()).map(Arc::new).map_err(unreadable))
            .transpose()
    }

    /// The store in which the next reconcile will look for what is written to this place.
    pub(super) fn store_for(&self, place: &ObjectRef) -> Result<Arc<Store>, ApiError> {
        let controller = self.controller;
        let store = if place.kind.type_ref == *self.cr.type_ref() && place.key() == **self.cr.key() {
            controller
                .departures
                .store_of(self.cr)
                .or_else(|| controller.primary.feed.store_for(&place.namespace).cloned())
        } else {
            let (type_ref, namespace) = (&place.kind.type_ref, &place.namespace);
            controller
                .declared_store(type_ref, namespace)
                .or_else(|| controller.extra_watches.store(type_ref, namespace))
        };
        store.ok_or_else(|| {
            ApiError::new(format!("namespace {:?} is not watched: add it with --namespace", place.namespace))
        })
    }
}

/// Whether a kind can be read; false if it is not installed.
fn is_readable(health: SyncState, kind: &Kind) -> Result<bool, ApiError> {
    match health {
        SyncState::Synced => Ok(true),
        SyncState::Failed(ApiError { code: 404, .. }) => Ok(false),
        SyncState::Failed(refusal) => Err(refusal),
        SyncState::Syncing => Err(ApiError::new(format!("{} has not been listed yet", kind.type_ref))),
    }
}

/// Whether the reply to a deletion shows an object that is still there.
fn lingers(reply: &str) -> bool {
    #[derive(Deserialize)]
    struct Reply {
        metadata: Metadata,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Metadata {
        deletion_timestamp: Option<String>,
    }
    serde_json::from_str(reply).is_ok_and(|reply: Reply| reply.metadata.deletion_timestamp.is_some())
}

impl Host for Live<'_> {
    fn now(&self) -> Timestamp {
        System.now()
    }

    fn fill_random(&self, bytes: &mut [u8]) {
        System.fill_random(bytes);
    }

    fn operates(&self, api_version: &str, kind: &str) -> bool {
        self.controller.shared.operates(&TypeRef::new(api_version, kind))
    }
}

impl World for Live<'_> {
    async fn kind(&self, name: &KindName) -> Result<Option<Arc<Kind>>, ApiError> {
        self.controller.shared.cluster.find_kind(name).await
    }

    fn children(&self, child_kind: usize) -> Result<Option<Children>, ApiError> {
        let Some(source) = self.controller.children[child_kind].read().clone()? else { return Ok(None) };
        let kind = source.kind();
        let (declared, home) = (&self.controller.operator.child_kinds[child_kind], self.cr.namespace());
        let may_hold_one = |namespace: &str| {
            declared.has_dynamic_namespace
                || home.is_empty()
                || namespace == home
                || declared.namespaces.contains(namespace)
        };
        if !is_readable(source.feed.sync_state(may_hold_one), &kind)? {
            return Ok(None);
        }
        let name = orkestra_core::shorthand::label_value(self.cr.name());
        let mut objects = self.controller.extra_children(&kind.type_ref, &self.cr.uid);
        for store in source.feed.stores() {
            store.read(|contents| {
                let is_of_other_uid =
                    |child: &&Arc<Object>| child.ownership.owner_uid.as_ref() != Some(&self.cr.uid);
                let restored = contents.ownerless_named(&name).iter().filter(is_of_other_uid);
                objects.extend(contents.labelled_with(&self.cr.uid).iter().chain(restored).cloned());
            });
        }
        Ok(Some(Children { objects, kind }))
    }

    async fn children_elsewhere(&self, kind: &Arc<Kind>) -> Result<Vec<Arc<Object>>, ApiError> {
        self.controller.watch_former(kind).await?;
        Ok(self.controller.extra_children(&kind.type_ref, &self.cr.uid))
    }

    fn predecessor(&self) -> Option<&Operator> {
        let Controller { shared, operator, .. } = self.controller;
        shared.predecessors.iter().find(|earlier| earlier.name == operator.name).map(Arc::as_ref)
    }

    async fn cascade_objects(&self) -> Result<Option<Vec<Arc<Object>>>, ApiError> {
        let store = self.controller.cascade_store(namespace_for(self.cr)).await?;
        Ok(Some(store.read(|contents| contents.labelled_with(&self.cr.uid).to_vec())))
    }

    fn take_deleted_jobs(&self) -> Option<Vec<Arc<Object>>> {
        Some(self.controller.desk.take_deleted_jobs(&self.cr.uid))
    }

    fn count_deletion(&self, was_held: bool) -> Count {
        self.controller.count_deletion(self.cr, was_held)
    }

    fn is_deselected(&self) -> bool {
        self.controller.departures.is_deselected(self.cr)
    }

    fn has_opted_out(&self) -> bool {
        self.is_deselected() && self.controller.departures.has_opted_out(self.cr)
    }

    fn replica(&self) -> Option<&orkestra_core::Replica> {
        Some(&self.controller.shared.replica)
    }

    fn started(&self) -> Timestamp {
        self.controller
            .shared
            .state_of(&self.controller.operator.name)
            .borrow()
            .started
            .unwrap_or_else(Timestamp::now)
    }

    async fn managed_fields(&self, place: &ObjectRef) -> Result<Vec<Value>, ApiError> {
        self.controller.shared.cluster.managed_fields(place).await
    }

    fn child_of_another(&self, place: &ObjectRef) -> Option<Arc<Object>> {
        let (store, key) = (self.store_for(place).ok()?, place.key());
        // Joining before reading misses nothing between the two.
        let seat = self.controller.sharers.join((place.kind.type_ref.clone(), key.clone()), &self.cr.uid);
        let found = store.read(|contents| contents.get(&key).cloned());
        found
            .filter(|child| child.ownership.operator.as_deref() == Some(&self.controller.operator.label))
            .inspect(|_| self.held.lock().push(seat))
    }

    fn events(&self, subscription: usize, interest: Interest) -> Result<Vec<Arc<Object>>, ApiError> {
        let (board, feed) = &self.controller.boards[subscription];
        let matches = board.follow(&interest, &self.cr.uid, &mut self.held.lock());
        is_readable(feed.sync_state(|_| true), &self.controller.shared.event_kind).map(|_| matches)
    }

    fn crs_with_unique_key(&self, unique_key: &str) -> Vec<Arc<Object>> {
        let all = self.controller.unique.of(&unique_key.to_owned());
        all.iter().filter(|uid| **uid != self.cr.uid).filter_map(|uid| self.controller.desk.cr(uid)).collect()
    }

    async fn look_up(&self, lookup: Lookup) -> Result<Vec<Arc<Object>>, ApiError> {
        let Controller { lookups, shared, .. } = self.controller;
        let type_ref = lookup.kind.type_ref.clone();
        let found = lookups.read(shared, lookup, &self.cr.uid, |held| self.held.lock().push(held)).await;
        let Err(ApiError { code: 404, .. }) = found else { return found };
        // "Not found" may prune a child, so it must not stand for a version that is no longer served.
        let any_version = KindName { version: None, ..(&type_ref).into() };
        match shared.cluster.find_kind_within(&any_version, Duration::from_secs(10)).await? {
            Some(served) if served.type_ref != type_ref => Err(ApiError::new(format!(
                "{type_ref} is now served as {}: name that, or restart",
                served.type_ref
            ))),
            _ => Ok(Vec::new()),
        }
    }

    async fn fetch(&self, place: &ObjectRef) -> Result<Option<Arc<Object>>, ApiError> {
        let found = self.read(place).await?;
        // The CR's last shard may have made a child after this one had gathered them.
        if let Some((shard, child)) = self.controller.shared.shard.as_ref().zip(found.as_ref())
            && child.belongs_to(&self.cr.uid)
            && child.ownership.operator.as_deref() == Some(&self.controller.operator.label)
            && !child.has_labels(&[(well_known::SHARD.to_owned(), shard.id.clone())].into())
        {
            self.controller.claim(shard, &*self.store_for(place)?, child).await?;
            return self.read(place).await;
        }
        Ok(found)
    }

    async fn write(&self, place: &ObjectRef, write: Write<'_>) -> Result<Option<Arc<Object>>, ApiError> {
        let store = self.store_for(place)?;
        let listing = store.read(|contents| contents.listing());
        let Shared { cluster, shard, .. } = &*self.controller.shared;
        let reply = cluster.write(place, write, shard.as_ref()).await;
        self.controller.note_progress();
        let reply = reply?;
        if let Write::Delete(deleted, _) = write
            && !lingers(&reply)
        {
            self.written.lock().push(Echo::Deleted(deleted.uid.clone()));
            store.update(|contents| contents.we_deleted(deleted));
            return Ok(None);
        }
        let object = store.decode(&reply).map_err(unreadable)?;
        self.written.lock().push(Echo::Written(object.uid.clone(), object.version));
        // What the watch does not select would never be taken out again.
        if object.uid == self.cr.uid
            || object.ownership.operator.as_deref() == Some(&self.controller.operator.label)
        {
            store.update(|contents| contents.written(object.clone(), listing));
        }
        Ok(Some(object))
    }

    async fn dry_run_create(&self, place: &ObjectRef, body: &Value) -> Result<(), ApiError> {
        self.controller.shared.cluster.dry_run_create(place, body).await.map(drop)
    }

    async fn call(&self, request: &Request) -> Result<Reply, String> {
        self.without_worker(async {
            let _slot = self.controller.calls.acquire().await;
            self.controller.shared.http.call(request).await
        })
        .await
    }

    async fn sleep(&self, duration: Duration) {
        self.without_worker(tokio::time::sleep(duration)).await;
    }

    fn code(&self) -> Option<&dyn TypedReconciler> {
        self.controller.code.as_ref().map(|code| code as &dyn TypedReconciler)
    }

    fn variable(&self, name: &str) -> Option<String> {
        std::env::var(name).ok()
    }

    fn home_namespace(&self) -> &str {
        self.controller.shared.cluster.client().default_namespace()
    }

    fn figures(&self) -> Figures {
        self.controller.figures()
    }
}
