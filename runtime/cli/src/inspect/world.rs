//! Implements the `World` of a reconcile on a [`Preview`].

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use orkestra::internal::{Selection, System, built_in, render_chart};
use orkestra_core::chart::{ChartError, Release};
use orkestra_core::events::{Interest, Occurrences, Query, namespace_for};
use orkestra_core::schema::{Kind, TypeRef};
use orkestra_core::shorthand::label_value;
use orkestra_core::{
    ApiError, Children, DeletionCount, HealthAndMetrics, KindName, LabelSelector, Lookup, Object, ObjectRef,
    Pick, Reply, Request, World, Write, well_known,
};
use orkestra_functions::Host;
use serde_json::Value;

use super::preview::Preview;
use super::snapshot::ownerless_name;

impl Host for Preview<'_> {
    fn now(&self) -> Timestamp {
        System.now()
    }

    fn fill_random(&self, bytes: &mut [u8]) {
        System.fill_random(bytes);
    }

    fn operates(&self, api_version: &str, kind: &str) -> bool {
        let asked = TypeRef::new(api_version, kind);
        self.inspector.operators().any(|(operator, own)| {
            own.type_ref.kind == kind && own.type_ref.group() == asked.group() && operator.reports_ready(own)
        })
    }
}

#[async_trait]
impl World for Preview<'_> {
    async fn kind(&self, name: &KindName) -> Result<Option<Arc<Kind>>, ApiError> {
        self.inspector.cluster.find_kind(name).await
    }

    fn children(&self, child_kind: usize) -> Result<Option<Children>, ApiError> {
        let name = label_value(self.cr.name());
        let is_own = |child: &Object| {
            child.ownership.owner_uid.as_ref() == Some(&self.cr.uid) || ownerless_name(child) == Some(&name)
        };
        Ok(self.snapshot.children[child_kind].as_ref().map(|index| Children {
            kind: index.kind.clone(),
            objects: self.overlaid(&index.kind, index.of(self.cr).cloned().collect(), is_own),
        }))
    }

    async fn children_elsewhere(&self, kind: &Arc<Kind>) -> Result<Vec<Arc<Object>>, ApiError> {
        let index = match self.inspector.earlier_children(self.snapshot, kind).await {
            // With no child to name the earlier kinds, the reconcile tries many that were never used.
            Err(ApiError { code: 403, .. }) if self.declared_children().next().is_none() => {
                self.inspector.unsearched.lock().insert(kind.plural.clone());
                return Ok(Vec::new());
            }
            found => self.record_error(found)?,
        };
        let is_elsewhere = |child: &&Arc<Object>| {
            child.ownership.owner_uid.as_ref() == Some(&self.cr.uid)
                && self.declared_children().all(|known| known.uid != child.uid)
        };
        let found: Vec<_> = index.of(self.cr).filter(is_elsewhere).cloned().collect();
        self.earlier_children.lock().extend(found.iter().cloned());
        Ok(self.overlaid(kind, found.clone(), |child| found.iter().any(|one| one.uid == child.uid)))
    }

    /// A diff shows the deletions, and counts them afterwards. An explanation sees only one CR, so it relies
    /// on its status.
    fn count_deletion(&self, was_waiting: bool) -> DeletionCount {
        self.was_waiting.fetch_or(was_waiting, Ordering::Relaxed);
        if was_waiting && self.inspector.single_namespace.is_some() {
            DeletionCount::Many
        } else {
            DeletionCount::Few
        }
    }

    async fn cascade_objects(&self) -> Result<Option<Vec<Arc<Object>>>, ApiError> {
        let pick = Pick::Labels(LabelSelector::of(well_known::OWNER_UID, &self.cr.uid));
        let kind = built_in("apps/v1", "ControllerRevision");
        self.look_up(Lookup::new(&kind, namespace_for(self.cr), pick, &Arc::default())).await.map(Some)
    }

    fn take_deleted_jobs(&self) -> Option<Vec<Arc<Object>>> {
        Some(Vec::new())
    }

    async fn managed_fields(&self, target: &ObjectRef) -> Result<Vec<Value>, ApiError> {
        self.record_error(self.inspector.cluster.managed_fields(target).await)
    }

    fn events(&self, subscription: usize, interest: Interest) -> Result<Vec<Arc<Object>>, ApiError> {
        let by_topic = &self.snapshot.events[subscription];
        let mut matches: Vec<_> =
            interest.topics.iter().filter_map(|topic| by_topic.get(topic)).flatten().cloned().collect();
        matches.sort_by_key(|event| event.version);
        Ok(matches)
    }

    fn occurrences(&self, subscription: usize, query: &Query<'_>) -> Result<Occurrences, ApiError> {
        Ok(self.snapshot.occurrences[subscription].find(query))
    }

    fn crs_with_unique_key(&self, unique_key: &str) -> Vec<Arc<Object>> {
        let all = self.snapshot.unique.get(unique_key).into_iter().flatten();
        all.filter(|other| other.uid != self.cr.uid).cloned().collect()
    }

    async fn look_up(&self, lookup: Lookup) -> Result<Vec<Arc<Object>>, ApiError> {
        let Lookup { kind, namespace, pick, .. } = &lookup;
        if let Pick::Name(name) = pick {
            return self.fetch(&ObjectRef::new(kind, namespace, name)).await.map(Vec::from_iter);
        }
        let allowed = &self.inspector.namespaces;
        let is_everywhere = kind.namespaced && namespace.is_empty() && !allowed.is_empty();
        let mut listed = Vec::new();
        for namespace in if is_everywhere { allowed } else { std::slice::from_ref(namespace) } {
            listed.extend(self.listing(kind, Selection::picked(namespace, pick)).await?.values().cloned());
        }
        Ok(self.overlaid(kind, listed, |object| lookup.finds(object)))
    }

    async fn fetch(&self, target: &ObjectRef) -> Result<Option<Arc<Object>>, ApiError> {
        match self.edit_at(target) {
            Some(edit) => Ok(edit.after),
            None => self.stored(target).await,
        }
    }

    async fn write(&self, target: &ObjectRef, write: Write<'_>) -> Result<Option<Arc<Object>>, ApiError> {
        self.preview_write(target, write).await
    }

    async fn dry_run_create(&self, target: &ObjectRef, body: &Value) -> Result<(), ApiError> {
        self.inspector.cluster.dry_run_create(target, body).await.map(drop)
    }

    async fn call(&self, request: &Request) -> Result<Reply, String> {
        self.inspector.http.call(request).await
    }

    /// Pauses only space out writes and retries.
    async fn sleep(&self, _: Duration) {}

    async fn render_chart(&self, release: &Release) -> Result<String, ChartError> {
        render_chart(&self.inspector.cluster, self.cr.namespace(), release).await
    }

    fn variable(&self, name: &str) -> Option<String> {
        std::env::var(name).ok()
    }

    fn home_namespace(&self) -> &str {
        self.inspector.cluster.client().default_namespace()
    }

    fn health_and_metrics(&self) -> HealthAndMetrics {
        HealthAndMetrics::default()
    }
}
