//! Explains a CR from inside the running operator. The reconcile reads what a real one reads, so it needs no
//! other permission. Its writes are guessed, since even a dry run reaches admission webhooks.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use orkestra_core::chart::{ChartError, Release};
use orkestra_core::events::{self, Interest, Observed, Occurrences, Query};
use orkestra_core::explain::{self, Explanation, Inspection, Options, State};
use orkestra_core::scheduler::CrState;
use orkestra_core::schema::Kind;
use orkestra_core::{
    ApiError, Children, DeletionCount, HealthAndMetrics, KindName, Lookup, Object, ObjectRef, Reply, Request,
    World, Write,
};
use orkestra_functions::Host;
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::{Value, json};

use super::Controller;
use super::world::ClusterWorld;
use crate::cluster::unreadable;

const EVENTS_SHOWN: usize = 200;

/// Why a CR's reconcile goes as it does, and its Events, newest first.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Explained {
    explanation: Explanation,
    /// Whether the last reconcile met an error that only a write would meet again.
    assumes_failure: bool,
    observed: Vec<Value>,
    emitted: Vec<Value>,
    emitted_error: Option<String>,
}

struct DryRunWorld<'a> {
    cluster: ClusterWorld<'a>,
    failure: Option<&'a str>,
    /// What the reconcile has written to each object; none if it has deleted that.
    edits: Mutex<Vec<(ObjectRef, Option<Arc<Object>>)>>,
    /// The Events that it was shown, by version and subscription.
    observed: Mutex<BTreeMap<(u64, usize), Arc<Object>>>,
}

impl Controller {
    pub async fn explain(&self, cr: &Arc<Object>, state: &CrState) -> Explained {
        let mut histories = HashMap::new();
        let read = self.read_histories(events::namespace_for(cr), Some(&cr.uid), &mut histories).await;
        let history = histories.remove(&cr.uid).unwrap_or_default();
        let history = read.as_ref().map(|()| &history).map_err(|error| &*error.message);

        let (inspection, observed) = self.dry_run(cr, None).await;
        let mut explanation = inspection.explanation(history);
        let gets_through =
            matches!(explanation.outcome.state, State::Ready | State::NotReady | State::Waiting);
        let failure = state.error().filter(|_| gets_through);
        if failure.is_some() {
            let failed = self.dry_run(cr, failure).await.0.explanation(history);
            // It stops before the children, of which the first can tell more.
            explanation = Explanation { children: explanation.children, ..failed };
        }
        let emitted = self.events_about(cr).await;
        let with_causes = |mut event: Value| {
            event["causes"] = self.history.causes_of(cr, &event).into();
            event
        };
        Explained {
            explanation: explanation.without_private_values(),
            assumes_failure: failure.is_some(),
            observed,
            emitted_error: emitted.as_ref().err().map(|error| format!("They cannot be read: {error}")),
            emitted: emitted.into_iter().flatten().rev().take(EVENTS_SHOWN).map(with_causes).collect(),
        }
    }

    async fn dry_run(&self, cr: &Arc<Object>, failure: Option<&str>) -> (Inspection, Vec<Value>) {
        let cluster = ClusterWorld::new(self, cr, None);
        let world = DryRunWorld { cluster, failure, edits: Mutex::default(), observed: Mutex::default() };
        let options = Options { calls: false, details: true };
        let inspection = explain::inspect(&self.operator, cr.clone(), options, &world).await;
        let latest = world.observed.into_inner().into_iter().rev().take(EVENTS_SHOWN);
        let views = latest.map(|((_, subscription), event)| {
            let mut view = Observed(&event.value()).view();
            view["subscription"] = self.operator.subscriptions[subscription].name.as_str().into();
            view
        });
        (inspection, views.collect())
    }
}

impl Host for DryRunWorld<'_> {
    fn now(&self) -> Timestamp {
        self.cluster.now()
    }

    fn fill_random(&self, bytes: &mut [u8]) {
        self.cluster.fill_random(bytes);
    }

    fn checkpoint(&self, steps_ahead: usize) {
        self.cluster.checkpoint(steps_ahead);
    }

    fn operates(&self, api_version: &str, kind: &str) -> bool {
        self.cluster.operates(api_version, kind)
    }
}

impl DryRunWorld<'_> {
    fn edited(&self, object_ref: &ObjectRef) -> Option<Option<Arc<Object>>> {
        let is_there = |other: &ObjectRef| {
            other.kind.type_ref == object_ref.kind.type_ref && other.key() == object_ref.key()
        };
        self.edits.lock().iter().rfind(|(other, _)| is_there(other)).map(|(_, after)| after.clone())
    }

    /// What a write to this object would change, as far as the caches know.
    fn cached(&self, object_ref: &ObjectRef) -> Option<Arc<Object>> {
        let store = self.cluster.store_for(object_ref).ok()?;
        store.read(|contents| contents.get(&object_ref.key()).cloned())
    }
}

#[async_trait]
impl World for DryRunWorld<'_> {
    async fn kind(&self, name: &KindName) -> Result<Option<Arc<Kind>>, ApiError> {
        self.cluster.kind(name).await
    }

    fn children(&self, child_kind: usize) -> Result<Option<Children>, ApiError> {
        let Some(Children { kind, mut objects }) = self.cluster.children(child_kind)? else {
            return Ok(None);
        };
        for (object_ref, after) in
            self.edits.lock().iter().filter(|(object_ref, _)| object_ref.kind.type_ref == kind.type_ref)
        {
            objects.retain(|object| **object.key() != object_ref.key());
            objects.extend(
                after
                    .clone()
                    .filter(|child| child.ownership.owner_uid.as_ref() == Some(&self.cluster.cr.uid)),
            );
        }
        Ok(Some(Children { kind, objects }))
    }

    async fn children_elsewhere(&self, kind: &Arc<Kind>) -> Result<Vec<Arc<Object>>, ApiError> {
        Ok(self.cluster.controller.extra_children(&kind.type_ref, &self.cluster.cr.uid))
    }

    fn count_deletion(&self, _: bool) -> DeletionCount {
        self.cluster.controller.deletions.lock().count()
    }

    async fn cascade_objects(&self) -> Result<Option<Vec<Arc<Object>>>, ApiError> {
        self.cluster.cascade_objects().await
    }

    fn take_deleted_jobs(&self) -> Option<Vec<Arc<Object>>> {
        Some(Vec::new())
    }

    async fn managed_fields(&self, object_ref: &ObjectRef) -> Result<Vec<Value>, ApiError> {
        self.cluster.managed_fields(object_ref).await
    }

    fn child_of_another(&self, object_ref: &ObjectRef) -> Option<Arc<Object>> {
        self.edited(object_ref).unwrap_or_else(|| self.cluster.child_of_another(object_ref))
    }

    fn events(&self, subscription: usize, interest: Interest) -> Result<Vec<Arc<Object>>, ApiError> {
        let every =
            self.cluster.events(subscription, Interest { topics: interest.topics.clone(), every: true })?;
        let (cr, asked) = (self.cluster.cr, &self.cluster.controller.operator.subscriptions[subscription]);
        let shown = every.iter().rev().filter(|event| !asked.hides(Observed(&event.value()), cr));
        let keyed = shown.take(EVENTS_SHOWN).map(|event| ((event.version, subscription), event.clone()));
        self.observed.lock().extend(keyed);
        self.cluster.events(subscription, interest)
    }

    fn occurrences(&self, subscription: usize, query: &Query<'_>) -> Result<Occurrences, ApiError> {
        self.cluster.occurrences(subscription, query)
    }

    fn crs_with_unique_key(&self, unique_key: &str) -> Vec<Arc<Object>> {
        self.cluster.crs_with_unique_key(unique_key)
    }

    async fn look_up(&self, lookup: Lookup) -> Result<Vec<Arc<Object>>, ApiError> {
        self.cluster.look_up(lookup).await
    }

    async fn fetch(&self, object_ref: &ObjectRef) -> Result<Option<Arc<Object>>, ApiError> {
        match self.edited(object_ref) {
            Some(after) => Ok(after),
            // The live world's own `fetch` may claim what it finds for its shard.
            None => self.cluster.read(object_ref).await,
        }
    }

    async fn write(&self, object_ref: &ObjectRef, write: Write<'_>) -> Result<Option<Arc<Object>>, ApiError> {
        let before = self.edited(object_ref).unwrap_or_else(|| self.cached(object_ref));
        let patch = match write {
            Write::Delete(..) => None,
            Write::Create(body)
            | Write::Apply { body, .. }
            | Write::ApplyPatch { body, .. }
            | Write::Patch(body, _) => Some(body.clone()),
            Write::PatchStatus(status, _) => Some(json!({"status": status})),
        };
        let after = patch.map(|patch| {
            let base = before.as_ref().map_or_else(|| json!({}), |object| object.value());
            explain::next_version(object_ref, &explain::patched(base, &patch).to_string(), before.as_deref())
        });
        let after = after.transpose().map_err(unreadable)?;
        self.edits.lock().push((object_ref.clone(), after.clone()));
        Ok(after)
    }

    async fn dry_run_create(&self, _: &ObjectRef, _: &Value) -> Result<(), ApiError> {
        Ok(())
    }

    async fn call(&self, _: &Request) -> Result<Reply, String> {
        Err("no call is made for an explanation".into())
    }

    async fn render_chart(&self, release: &Release) -> Result<String, ChartError> {
        self.cluster.render_chart(release).await
    }

    async fn sleep(&self, _: Duration) {}

    fn injected_failure(&self) -> Option<&str> {
        self.failure
    }

    fn variable(&self, name: &str) -> Option<String> {
        self.cluster.variable(name)
    }

    fn home_namespace(&self) -> &str {
        self.cluster.home_namespace()
    }

    fn health_and_metrics(&self) -> HealthAndMetrics {
        self.cluster.health_and_metrics()
    }
}
