//! What can be seen of an operator from outside: its load, its health and its CRs. Nothing here writes.

use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use jiff::Timestamp;
use orkestra_core::events::Observed;
use orkestra_core::scheduler::{CrState, Load, Scheduler};
use orkestra_core::schema::Kind;
use orkestra_core::{ApiError, HealthAndMetrics, Object, Operator, events, rollout};
use serde_json::Value;

use super::Controller;

impl Controller {
    pub fn operator(&self) -> &Operator {
        &self.operator
    }

    pub fn kind(&self) -> Arc<Kind> {
        self.primary.kind()
    }

    pub fn load(&self) -> Load {
        let operator = &self.operator;
        let (crs, queued) = self.scheduler.read(|scheduler| (scheduler.cr_count(), scheduler.queue_depth()));
        let is_healthy = |name: &str| {
            let dependency = self.shared.operators.iter().find(|other| other.name == name);
            dependency.is_some_and(|other| self.shared.stats_of(name).borrow().is_healthy(&other.tuning))
        };
        Load {
            crs,
            queued,
            busy: operator.tuning.workers - self.workers.available_permits(),
            has_unhealthy_dependencies: operator.depends_on.iter().any(|(name, _)| !is_healthy(name)),
        }
    }

    pub fn crs_with_unique_key(&self, unique_key: &str) -> Vec<Arc<Object>> {
        self.scheduler.read(|scheduler| scheduler.others_with_unique_key(unique_key, &"".into()))
    }

    pub fn health_and_metrics(&self) -> HealthAndMetrics {
        let load = self.load();
        self.shared.stats_of(&self.operator.name).borrow().health_and_metrics(
            &self.operator.tuning,
            &load,
            Timestamp::now(),
        )
    }

    /// How many CRs fail, and whether that degrades the operator.
    pub fn failing(&self) -> (usize, bool) {
        let health = &self.shared.stats_of(&self.operator.name).borrow().health;
        (health.failing(), health.is_degraded(self.operator.tuning.failure_threshold))
    }

    pub fn rollout(&self) -> Option<rollout::Progress> {
        self.scheduler.read(Scheduler::rollout_progress)
    }

    pub fn longest_running(&self) -> Duration {
        self.scheduler.read(Scheduler::longest_running)
    }

    /// Whether every worker is held, and none has made progress for longer than any of them should need.
    pub fn is_stalled(&self) -> bool {
        self.workers.available_permits() == 0
            && self.shared.leadership.is_leader()
            && self.progress.lock().elapsed()
                > self.shared.stall_after.saturating_add(self.operator.code_timeout())
    }

    pub fn has_filled_caches(&self) -> bool {
        self.is_ready.load(Ordering::Relaxed)
    }

    /// Why its caches may be behind the cluster. What only some CR reads does not count, since that CR's
    /// author may have chosen it; nor does a kind that a reconcile knows to wait for.
    pub fn stale_reasons(&self) -> Vec<String> {
        let children = self.child_watches();
        let others = (children.iter().map(|watched| &watched.informers))
            .chain(self.subscriptions.iter().map(|(_, informers)| informers))
            .chain(self.watched.iter().filter_map(OnceLock::get));
        let others =
            others.flat_map(|informers| informers.stale_reasons()).filter(|reason| reason.code != 404);
        let failed_lookups =
            self.children.iter().filter_map(|watched| watched.read().as_ref().err().cloned());
        let mut stale_reasons: Vec<_> = self
            .primary
            .informers
            .stale_reasons()
            .chain(others)
            .chain(failed_lookups)
            .map(|reason| reason.message)
            .collect();
        if stale_reasons.is_empty() && !self.has_filled_caches() {
            stale_reasons.push("its caches are being filled".into());
        }
        stale_reasons
    }

    /// What `look` makes of each CR and the end of its last reconcile. It runs under the scheduler's lock.
    pub fn map_crs<T>(&self, mut look: impl FnMut(&Arc<Object>, &CrState) -> Option<T>) -> Vec<T> {
        self.scheduler.read(|scheduler| scheduler.crs().filter_map(|(cr, state)| look(cr, state)).collect())
    }

    /// How many Events a subscription has received from the operator with this label, or from anyone.
    pub fn events_received(&self, subscription: usize, producer: Option<&str>) -> u64 {
        self.subscriptions[subscription].0.received(producer)
    }

    pub fn cr(&self, key: &str) -> Option<(Arc<Object>, CrState)> {
        self.scheduler.read(|scheduler| scheduler.find(key).map(|(cr, state)| (cr.clone(), state.clone())))
    }

    pub fn children_of(&self, cr: &Object) -> Vec<Arc<Object>> {
        let mut children = Vec::new();
        for watched in self.child_watches() {
            for store in watched.informers.stores() {
                store.read(|contents| children.extend_from_slice(contents.labelled_with(&cr.uid)));
            }
        }
        children.retain(|child| child.belongs_to(&cr.uid));
        children
    }

    /// The Events that it has emitted about a CR, oldest first, as the API server has them now.
    pub async fn events_about(&self, cr: &Object) -> Result<Vec<Value>, ApiError> {
        let (kind, reads, mut events) = (&self.shared.event_kind, Observed::reads(), Vec::new());
        let selection = self.own_events(events::namespace_for(cr), Some(&cr.uid));
        self.shared
            .cluster
            .list(kind, &selection, |text| events.extend(Object::decode(kind, text, &reads)))
            .await?;
        events.sort_by_key(|event| event.version);
        Ok(events.iter().map(|event| Observed(&event.value()).view()).collect())
    }
}
