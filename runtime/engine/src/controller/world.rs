//! The cluster, as one reconcile sees it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use orkestra_core::chart::{ChartError, Release};
use orkestra_core::events::{Interest, Occurrence, Occurrences, Query, namespace_for};
use orkestra_core::reconciler::TypedReconciler;
use orkestra_core::rollout::Turn;
use orkestra_core::scheduler::{ChangeId, Dependency};
use orkestra_core::schema::{Kind, TypeRef};
use orkestra_core::{
    ApiError, Children, DeletionCount, HealthAndMetrics, KindName, Lookup, Object, ObjectRef, Operator,
    Presence, Reads, Reply, Request, World, Write, well_known,
};
use orkestra_functions::Host;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::{OwnedSemaphorePermit, SemaphorePermit};

use super::Controller;
use super::heartbeat::Heartbeat;
use crate::cluster::unreadable;
use crate::host::System;
use crate::informer::{InformerHandle, Store, SyncState};
use crate::shared::Shared;

pub struct ClusterWorld<'a> {
    pub controller: &'a Controller,
    pub cr: &'a Object,
    /// Absent if the reconcile is only explained, so that what it reads must not wake the CR.
    permit: Option<&'a Mutex<Option<OwnedSemaphorePermit>>>,
    pub writes: Mutex<Vec<ChangeId>>,
    pub lookup_watches: Mutex<Vec<Arc<InformerHandle>>>,
    long_list: Mutex<Option<SemaphorePermit<'a>>>,
}

impl<'a> ClusterWorld<'a> {
    pub fn new(
        controller: &'a Controller,
        cr: &'a Object,
        permit: Option<&'a Mutex<Option<OwnedSemaphorePermit>>>,
    ) -> Self {
        Self {
            controller,
            cr,
            permit,
            writes: Mutex::default(),
            lookup_watches: Mutex::default(),
            long_list: Mutex::default(),
        }
    }

    fn depend_on(&self, dependency: Dependency) {
        if self.permit.is_some() {
            self.controller.scheduler.update(|scheduler| scheduler.depend_on(&self.cr.uid, dependency));
        }
    }

    /// Lets another CR have the worker while this one waits.
    async fn without_worker<T>(&self, wait: impl Future<Output = T>) -> T {
        let Some(permit) = self.permit else { return wait.await };
        drop(permit.lock().take());
        let result = wait.await;
        let acquired = self.controller.workers.clone().acquire_owned().await.ok();
        *permit.lock() = acquired;
        result
    }

    pub(super) async fn read(&self, object_ref: &ObjectRef) -> Result<Option<Arc<Object>>, ApiError> {
        let text = self.controller.shared.cluster.fetch(object_ref).await;
        self.controller.note_progress();
        text?
            .map(|text| {
                Object::decode(&object_ref.kind, &text, &Reads::whole()).map(Arc::new).map_err(unreadable)
            })
            .transpose()
    }

    async fn look_up_in_one_watch(&self, lookup: Lookup) -> Result<Vec<Arc<Object>>, ApiError> {
        let Controller { lookups, shared, .. } = self.controller;
        let type_ref = lookup.kind.type_ref.clone();
        let watch = lookups.watch(shared, &lookup);
        if !self.lookup_watches.lock().iter().any(|known| Arc::ptr_eq(known, &watch.informer)) {
            self.lookup_watches.lock().push(watch.informer.clone());
        }
        let found = watch.read(lookup, |dependency| self.depend_on(dependency)).await;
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

    /// The store in which the next reconcile will look for what is written to this object.
    pub(super) fn store_for(&self, object_ref: &ObjectRef) -> Result<Arc<Store>, ApiError> {
        let controller = self.controller;
        let store = if object_ref.kind.type_ref == *self.cr.type_ref() && object_ref.key() == **self.cr.key()
        {
            controller
                .deselected
                .store_of(self.cr)
                .or_else(|| controller.primary.informers.store_for(&object_ref.namespace).cloned())
        } else {
            let (type_ref, namespace) = (&object_ref.kind.type_ref, &object_ref.namespace);
            controller
                .declared_store(type_ref, namespace)
                .or_else(|| controller.extra_watches.store(type_ref, namespace))
        };
        store.ok_or_else(|| {
            ApiError::new(format!(
                "namespace {:?} is not watched: add it with --namespace",
                object_ref.namespace
            ))
        })
    }
}

/// Whether a kind can be read; false if it is not installed.
fn is_readable(health: SyncState, kind: &Kind) -> Result<bool, ApiError> {
    match health {
        SyncState::Synced => Ok(true),
        SyncState::Failed(ApiError { code: 404, .. }) => Ok(false),
        SyncState::Failed(error) => Err(error),
        SyncState::Syncing => Err(ApiError::new(format!("{} has not been listed yet", kind.type_ref))),
    }
}

/// Whether the reply to a deletion shows an object that is still there.
fn still_exists(reply: &str) -> bool {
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

impl Host for ClusterWorld<'_> {
    fn now(&self) -> Timestamp {
        System.now()
    }

    fn fill_random(&self, bytes: &mut [u8]) {
        System.fill_random(bytes);
    }

    fn checkpoint(&self, steps_ahead: usize) {
        crate::blocking::checkpoint(steps_ahead);
    }

    fn operates(&self, api_version: &str, kind: &str) -> bool {
        self.controller.shared.operates(&TypeRef::new(api_version, kind))
    }
}

#[async_trait]
impl World for ClusterWorld<'_> {
    async fn kind(&self, name: &KindName) -> Result<Option<Arc<Kind>>, ApiError> {
        self.controller.shared.cluster.find_kind(name).await
    }

    fn children(&self, child_kind: usize) -> Result<Option<Children>, ApiError> {
        let Some(watched) = self.controller.children[child_kind].read().clone()? else { return Ok(None) };
        let kind = watched.kind();
        let (declared, home) = (&self.controller.operator.child_kinds[child_kind], self.cr.namespace());
        let may_hold_one = |namespace: &str| {
            declared.has_dynamic_namespace
                || home.is_empty()
                || namespace == home
                || declared.namespaces.contains(namespace)
        };
        if !is_readable(watched.informers.sync_state(may_hold_one), &kind)? {
            return Ok(None);
        }
        let name = orkestra_core::shorthand::label_value(self.cr.name());
        let mut objects = self.controller.extra_children(&kind.type_ref, &self.cr.uid);
        for store in watched.informers.stores() {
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
        self.controller.watch_undeclared(kind).await?;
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
        Some(self.controller.scheduler.update(|scheduler| scheduler.take_deleted_jobs(&self.cr.uid)))
    }

    fn count_deletion(&self, was_waiting: bool) -> DeletionCount {
        self.controller.count_deletion(self.cr, was_waiting)
    }

    fn rollout_turn(&self) -> Turn {
        self.controller.scheduler.read(|scheduler| scheduler.rollout_turn(&self.cr.uid))
    }

    fn is_deselected(&self) -> bool {
        self.controller.deselected.is_deselected(self.cr)
    }

    fn has_opted_out(&self) -> bool {
        self.is_deselected() && self.controller.deselected.has_opted_out(self.cr)
    }

    fn replica(&self) -> Option<&orkestra_core::Replica> {
        Some(&self.controller.shared.replica)
    }

    fn started(&self) -> Timestamp {
        self.controller
            .shared
            .stats_of(&self.controller.operator.name)
            .borrow()
            .started
            .unwrap_or_else(Timestamp::now)
    }

    async fn managed_fields(&self, object_ref: &ObjectRef) -> Result<Vec<Value>, ApiError> {
        self.controller.shared.cluster.managed_fields(object_ref).await
    }

    fn child_of_another(&self, object_ref: &ObjectRef) -> Option<Arc<Object>> {
        let (store, key) = (self.store_for(object_ref).ok()?, object_ref.key());
        let find = || {
            let found = store.read(|contents| contents.get(&key).cloned());
            found.filter(|child| child.ownership.operator.as_deref() == Some(&self.controller.operator.label))
        };
        // Most children are not shared, and cost no dependency. The second read misses no change before it.
        find()?;
        self.depend_on(Dependency::SharedChild(object_ref.kind.type_ref.clone(), key.clone()));
        find()
    }

    fn events(&self, subscription: usize, interest: Interest) -> Result<Vec<Arc<Object>>, ApiError> {
        let Controller { scheduler, subscriptions, shared, .. } = self.controller;
        let subscriber = self.permit.map(|_| &self.cr.uid);
        let matches = scheduler.update(|scheduler| scheduler.events(subscription, &interest, subscriber));
        is_readable(subscriptions[subscription].1.sync_state(|_| true), &shared.event_kind).map(|_| matches)
    }

    fn occurrences(&self, subscription: usize, query: &Query<'_>) -> Result<Occurrences, ApiError> {
        let Controller { scheduler, subscriptions, copies, shared, .. } = self.controller;
        match is_readable(copies.sync_state(|namespace| namespace == query.namespace), &shared.revision_kind)
        {
            // Without the permission no copy is made, which the CR shows. Events are still delivered.
            Ok(_) | Err(ApiError { code: 403, .. }) => {
                let current_at = subscriptions[subscription].1.current_at();
                let mut occurrences = scheduler.read(|it| it.occurrences(subscription, query));
                occurrences.lag = current_at.map(|time| time.elapsed());
                Ok(occurrences)
            }
            Err(error) => Err(error),
        }
    }

    async fn copy_events(&self, events: &[Arc<Occurrence>]) -> Result<(), ApiError> {
        self.controller.copy_events(namespace_for(self.cr), events).await
    }

    fn may_list_many_events(&self) -> bool {
        let mut permit = self.long_list.lock();
        *permit = permit.take().or_else(|| self.controller.long_lists.try_acquire().ok());
        permit.is_some()
    }

    fn presence(&self) -> Option<Presence> {
        self.controller.heartbeat.as_ref().map(Heartbeat::presence)
    }

    fn crs_with_unique_key(&self, unique_key: &str) -> Vec<Arc<Object>> {
        self.controller.scheduler.read(|scheduler| scheduler.others_with_unique_key(unique_key, &self.cr.uid))
    }

    async fn look_up(&self, lookup: Lookup) -> Result<Vec<Arc<Object>>, ApiError> {
        let allowed = &self.controller.shared.namespaces;
        if allowed.is_empty() || !lookup.kind.namespaced || !lookup.namespace.is_empty() {
            return self.look_up_in_one_watch(lookup).await;
        }
        // With `--namespace`, "all" means those.
        let mut found = Vec::new();
        for namespace in BTreeSet::from_iter(allowed) {
            found.extend(
                self.look_up_in_one_watch(Lookup { namespace: namespace.clone(), ..lookup.clone() }).await?,
            );
        }
        Ok(found)
    }

    async fn fetch(&self, object_ref: &ObjectRef) -> Result<Option<Arc<Object>>, ApiError> {
        let found = self.read(object_ref).await?;
        // The CR's last shard may have made a child after this one had taken them over.
        if let Some((shard, child)) = self.controller.shared.shard.as_ref().zip(found.as_ref())
            && child.belongs_to(&self.cr.uid)
            && child.ownership.operator.as_deref() == Some(&self.controller.operator.label)
            && child.labels()[well_known::SHARD] != shard.id
        {
            self.controller.relabel(shard, &*self.store_for(object_ref)?, child).await?;
            return self.read(object_ref).await;
        }
        Ok(found)
    }

    async fn write(&self, object_ref: &ObjectRef, write: Write<'_>) -> Result<Option<Arc<Object>>, ApiError> {
        if matches!(write, Write::ApplyPatch { uid, .. } if *uid != *self.cr.uid) {
            // It may be in no store but that of a lookup, whose watch brings the change.
            let reply = self.controller.shared.cluster.write(object_ref, write, None).await;
            self.controller.note_progress();
            return Ok(Some(
                Object::decode(&object_ref.kind, &reply?, &Reads::whole()).map_err(unreadable)?.into(),
            ));
        }
        let store = self.store_for(object_ref)?;
        let listing = store.read(|contents| contents.listing());
        let Shared { cluster, shard, .. } = &*self.controller.shared;
        let request = cluster.write(object_ref, write, shard.as_ref());
        let reply = self.controller.duplicates.track(self.cr, write, request).await;
        self.controller.note_progress();
        let reply = reply?;
        if let Write::Delete(deleted, _) = write
            && !still_exists(&reply)
        {
            self.writes.lock().push(ChangeId::Deleted(deleted.uid.clone()));
            store.update(|contents| contents.we_deleted(deleted));
            return Ok(None);
        }
        let object = store.decode_change(&reply).map_err(unreadable)?;
        self.writes.lock().push(ChangeId::Written(object.uid.clone(), object.version));
        // What the watch does not select would never be taken out again.
        if object.uid == self.cr.uid
            || object.ownership.operator.as_deref() == Some(&self.controller.operator.label)
        {
            store.update(|contents| contents.written(object.clone(), listing));
        }
        Ok(Some(object))
    }

    async fn dry_run_create(&self, object_ref: &ObjectRef, body: &Value) -> Result<(), ApiError> {
        self.controller.shared.cluster.dry_run_create(object_ref, body).await.map(drop)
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

    fn typed_reconciler(&self) -> Option<&dyn TypedReconciler> {
        self.controller.code.as_ref().map(|code| code as &dyn TypedReconciler)
    }

    async fn render_chart(&self, release: &Release) -> Result<String, ChartError> {
        let cluster = &self.controller.shared.cluster;
        self.without_worker(crate::charts::render_chart(cluster, self.cr.namespace(), release)).await
    }

    fn variable(&self, name: &str) -> Option<String> {
        std::env::var(name).ok()
    }

    fn home_namespace(&self) -> &str {
        self.controller.shared.cluster.client().default_namespace()
    }

    fn health_and_metrics(&self) -> HealthAndMetrics {
        self.controller.health_and_metrics()
    }
}
