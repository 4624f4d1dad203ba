//! A sandbox, as one reconcile sees it.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use orkestra_core::events::{Interest, Observed};
use orkestra_core::schema::{Kind, TypeRef};
use orkestra_core::{
    ApiError, Children, Figures, KindName, Lookup, Object, ObjectRef, Operator, OperatorHealth, Pick, Reads,
    Reply, Request, World, Write, well_known,
};
use orkestra_functions::Host;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::store::Stored;
use super::writes::check_fields;
use super::{Sandbox, lock};

/// SHA-256 over a seed and a counter, since what is rendered may end up as a real password.
#[derive(Default)]
pub(super) struct Random {
    seed: Vec<u8>,
    counter: u64,
}

impl Random {
    pub fn from_seed(seed: &[u8]) -> Self {
        Self { seed: seed.to_vec(), counter: 0 }
    }

    fn fill(&mut self, bytes: &mut [u8]) {
        for chunk in bytes.chunks_mut(32) {
            self.counter += 1;
            let block = Sha256::digest([&self.seed[..], &self.counter.to_le_bytes()].concat());
            chunk.copy_from_slice(&block[..chunk.len()]);
        }
    }
}

pub(super) struct View<'a> {
    pub sandbox: &'a Sandbox,
    pub operator: &'a Operator,
    pub cr: &'a Object,
}

impl Sandbox {
    /// An object as the cache would hold it.
    pub(super) fn decode(
        &self,
        stored: &Stored,
        kind: &Arc<Kind>,
        reads: &Reads,
    ) -> Result<Arc<Object>, ApiError> {
        let mut value = stored.value.clone();
        if let Some((_, fields)) = &stored.ours {
            let ours = json!({"manager": well_known::MANAGER, "operation": "Apply", "fieldsV1": fields});
            value["metadata"]["managedFields"] = json!([ours]);
        }
        let reads = if self.reads_whole { &Reads::whole() } else { reads };
        Object::decode(kind, &value.to_string(), reads)
            .map(Arc::new)
            .map_err(|_| ApiError::new(format!("the metadata of {} cannot be read", stored.place)))
    }
}

impl View<'_> {
    fn list(
        &self,
        kind: &Arc<Kind>,
        reads: &Reads,
        is_wanted: impl Fn(&Stored) -> bool,
    ) -> Result<Vec<Arc<Object>>, ApiError> {
        let store = self.sandbox.store();
        store
            .list(kind)
            .filter(|one| is_wanted(one))
            .map(|one| self.sandbox.decode(one, kind, reads))
            .collect()
    }

    /// What the cache keeps of the object at a place that the reconcile writes to.
    fn reads_at(&self, place: &ObjectRef) -> Reads {
        let is_cr = place.kind.type_ref == *self.cr.type_ref() && place.key() == **self.cr.key();
        let mut kinds = self.operator.child_kinds.iter().filter(|_| !is_cr);
        let child = kinds.find(|child| self.sandbox.kind(&child.name).type_ref == place.kind.type_ref);
        child.map_or_else(|| self.operator.primary.reads.clone(), |child| child.reads(&place.kind))
    }
}

impl Host for View<'_> {
    fn now(&self) -> Timestamp {
        self.sandbox.now
    }

    fn fill_random(&self, bytes: &mut [u8]) {
        lock(&self.sandbox.random).fill(bytes);
    }

    fn operates(&self, api_version: &str, kind: &str) -> bool {
        let wanted = TypeRef::new(api_version, kind);
        self.sandbox.operators.iter().filter(|one| one.primary.kind.may_mean(&wanted)).any(|operator| {
            let kind = self.sandbox.kind(&operator.primary.kind);
            kind.type_ref == wanted && operator.reports_ready(&kind)
        })
    }
}

impl World for View<'_> {
    async fn kind(&self, name: &KindName) -> Result<Option<Arc<Kind>>, ApiError> {
        Ok(Some(self.sandbox.kind(name)))
    }

    fn children(&self, child_kind: usize) -> Result<Option<Children>, ApiError> {
        let declared = &self.operator.child_kinds[child_kind];
        let kind = self.sandbox.kind(&declared.name);
        let is_child = |one: &Stored| {
            !one.unclaimed && one.value["metadata"]["labels"][well_known::OWNER_UID] == *self.cr.uid
        };
        Ok(Some(Children { objects: self.list(&kind, &declared.reads(&kind), is_child)?, kind }))
    }

    fn events(&self, subscription: usize, interest: Interest) -> Result<Vec<Arc<Object>>, ApiError> {
        let subscription = &self.operator.subscriptions[subscription];
        let is_heard = |event: &Stored| {
            let topics = subscription.topics(Observed(&event.value), self.cr.kind());
            topics.iter().any(|topic| interest.topics.contains(topic))
        };
        let kind = self.sandbox.store().event_kind();
        let mut events = self.list(&kind, &Observed::reads(), is_heard)?;
        events.sort_by_key(|event| event.version);
        Ok(events)
    }

    fn crs_with_unique_key(&self, unique_key: &str) -> Vec<Arc<Object>> {
        let is_other = |one: &Stored| one.uid() != &*self.cr.uid && self.operator.primary.selects(&one.value);
        let mut others =
            self.list(self.cr.kind(), &self.operator.primary.reads, is_other).unwrap_or_default();
        others.retain(|other| self.operator.unique_keys(other).iter().any(|key| key == unique_key));
        others
    }

    async fn look_up(&self, lookup: Lookup) -> Result<Vec<Arc<Object>>, ApiError> {
        lock(&self.sandbox.lookups).push(lookup.clone());
        self.list(&lookup.kind, &lookup.reads, |one| {
            let has_label = |(key, value): (&String, &String)| one.value["metadata"]["labels"][key] == *value;
            (lookup.namespace.is_empty() || lookup.namespace == one.place.namespace)
                && match &lookup.pick {
                    Pick::Name(name) => one.place.name == *name,
                    Pick::Labels(labels) => labels.iter().all(has_label),
                }
        })
    }

    async fn fetch(&self, place: &ObjectRef) -> Result<Option<Arc<Object>>, ApiError> {
        // What may be claimed is hidden, so that the reconcile goes on to create it.
        let found = self.sandbox.store().get(place).filter(|one| !one.may_be_claimed_by(self.cr)).cloned();
        found.map(|found| self.sandbox.decode(&found, &place.kind, &Reads::whole())).transpose()
    }

    async fn write(&self, place: &ObjectRef, write: Write<'_>) -> Result<Option<Arc<Object>>, ApiError> {
        let stored = self.sandbox.store().write(place, write, self.cr, self.sandbox.now)?;
        stored.map(|stored| self.sandbox.decode(&stored, &place.kind, &self.reads_at(place))).transpose()
    }

    async fn dry_run_create(&self, place: &ObjectRef, body: &Value) -> Result<(), ApiError> {
        check_fields(place, body)
    }

    async fn call(&self, request: &Request) -> Result<Reply, String> {
        (self.sandbox.answer)(request)
    }

    async fn sleep(&self, _: Duration) {}

    fn injected_failure(&self) -> Option<&str> {
        self.sandbox.failure.as_deref()
    }

    fn variable(&self, name: &str) -> Option<String> {
        self.sandbox.variables.get(name).cloned()
    }

    fn home_namespace(&self) -> &str {
        "default"
    }

    /// Those of an operator that is idle, and whose health follows its CRs.
    fn figures(&self) -> Figures {
        let (health, healthy) =
            (self.sandbox.health.get(&self.operator.name), !self.sandbox.is_degraded(self.operator));
        let state = match health {
            _ if !healthy => "degraded",
            Some(health) if health.is_gated() => "gated",
            _ => "healthy",
        };
        let has_unhealthy_dependencies = self.sandbox.operators.iter().any(|other| {
            self.operator.depends_on.iter().any(|(name, _)| *name == other.name)
                && self.sandbox.is_degraded(other)
        });
        let now = format!("{:.0}", self.sandbox.now);
        Figures {
            metrics: json!({
                "queueDepth": 0, "workers": self.operator.tuning.workers, "autoscaleActive": false,
                "workersBusyPercent": 0, "workersIdlePercent": 100, "errorRatePercent": 0,
                "reconcileDurationP95Ms": 0,
            }),
            health: json!({
                "healthy": healthy, "state": state, "started": true, "pending": false, "startedAt": now,
                "uptime": "0s", "queueDepth": 0, "errorRate": 0, "totalReconciles": 0,
                "resourceCount": self.sandbox.crs(self.operator).len(), "lastReconcile": now,
                "consecutiveFails": health.map_or(0, OperatorHealth::failures_in_a_row),
                "lastError": health.and_then(OperatorHealth::last_error).unwrap_or_default(),
                "hasUnhealthyDependencies": has_unhealthy_dependencies,
            }),
        }
    }
}
