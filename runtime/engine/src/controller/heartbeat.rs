//! Notices that a subscriber has been away for longer than Events last.
//!
//! The API server does not say how long that is, and nothing else records when a quiet subscriber last ran. So it
//! keeps one Event of its own alive. If that has expired, others may have too.

use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use orkestra_core::scheduler::{ObjectChange, ReconcileReason};
use orkestra_core::{ApiError, ObjectRef, Operator, Presence, Reads, json, well_known};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::Controller;
use crate::cluster::Selection;
use crate::informer::{InformerHandle, Listener, ListenerConfig, SyncState};
use crate::shared::Shared;

const TICK: Duration = Duration::from_secs(1);
/// What Events last by default. A heartbeat that expires sooner corrects it.
const LIFETIME: SignedDuration = SignedDuration::from_hours(1);
/// Someone may delete a heartbeat at once, which must not make every short outage a gap.
const LEAST_LIFETIME: SignedDuration = SignedDuration::from_secs(10);
const RENEWALS_PER_LIFETIME: i32 = 6;
/// How long a new heartbeat waits for the CRs to store the gap, which the next process could not notice.
const STORE_WITHIN: SignedDuration = SignedDuration::from_mins(1);

/// The watch of the heartbeat Event.
pub struct Heartbeat {
    target: ObjectRef,
    informer: InformerHandle,
    last_absence: Mutex<Option<Timestamp>>,
}

/// The store is read on a timer.
struct NoListener;

impl Listener for NoListener {
    fn changed(&self, _: &ObjectChange, _: bool) {}
}

impl Heartbeat {
    /// `namespaces` are those of the operator's own Events.
    pub fn watch(shared: &Shared, operator: &Operator, namespaces: &[String]) -> Option<Self> {
        let namespace = Some(&**namespaces.first()?).filter(|it| !it.is_empty()).unwrap_or("default");
        let name = format!(
            "{}{}",
            well_known::HEARTBEAT_PREFIX,
            json::hash(&json!([operator.label, operator.primary.selection(), shared.replica.shard]))
        );
        let config = ListenerConfig {
            listener: Arc::new(NoListener),
            reads: Reads::of(&[&["series"]]),
            filters: false,
        };
        Some(Self {
            informer: shared.informers.register(
                &shared.event_kind,
                Selection::named(namespace, &name),
                config,
            ),
            target: ObjectRef::new(&shared.event_kind, namespace, &name),
            last_absence: Mutex::default(),
        })
    }

    pub fn presence(&self) -> Presence {
        Presence { heartbeat: self.target.key(), last_absence: *self.last_absence.lock() }
    }

    /// When the Event was last written, if it exists.
    fn renewed(&self) -> Option<Timestamp> {
        let event = self.informer.store().read(|contents| contents.get(&self.target.key()).cloned())?;
        Some(json::text(&event.value(), &["series", "lastObservedTime"]).parse().unwrap_or_default())
    }

    fn manifest(&self, operator: &str, now: Timestamp) -> Value {
        let (ObjectRef { namespace, name, .. }, time) = (&self.target, format!("{now:.6}"));
        json!({
            "apiVersion": "events.k8s.io/v1",
            "kind": "Event",
            "metadata": {"name": name, "namespace": namespace, "labels": {well_known::SUBSCRIBER: operator}},
            "eventTime": time,
            "series": {"count": 2, "lastObservedTime": time},
            "type": "Normal",
            "reason": "Subscribed",
            "action": "Heartbeat",
            "note": format!("the operator {operator} is watching Events; if this one expires, it reports a gap"),
            "regarding": {"kind": "Operator", "namespace": namespace, "name": operator},
            "reportingController": well_known::HEARTBEAT_REPORTER,
            "reportingInstance": operator,
        })
    }
}

impl Controller {
    /// To be called before the first reconcile.
    pub(super) async fn check_heartbeat(&self) {
        let Some(heartbeat) = &self.heartbeat else { return };
        let state = heartbeat.informer.until(|state| *state != SyncState::Syncing).await;
        if state != SyncState::Synced || heartbeat.renewed().is_some() {
            return;
        }
        if self
            .map_crs(|cr, _| Some(cr.clone()))
            .iter()
            .any(|cr| self.operator.has_watched(cr, &heartbeat.target.key()))
        {
            *heartbeat.last_absence.lock() = Some(Timestamp::now());
        } else {
            self.shared.leadership.run_while_leader(self.renew(heartbeat, false)).await;
        }
    }

    /// Renews the heartbeat for as long as the subscriptions are watched, and notices when they were not.
    pub(super) async fn keep_heartbeat(&self) {
        let Some(heartbeat) = &self.heartbeat else { return };
        let (mut lifetime, mut watched, mut last_seen) = (LIFETIME, Timestamp::now(), heartbeat.renewed());
        let (mut next_write, mut failures, mut interval) =
            (Timestamp::MIN, 0, LIFETIME / RENEWALS_PER_LIFETIME);
        loop {
            tokio::time::sleep(TICK).await;
            if self.subscriptions.iter().any(|(_, informers)| informers.stale_reasons().next().is_some()) {
                continue;
            }
            let (now, renewed) = (Timestamp::now(), heartbeat.renewed());
            if let (Some(last), None) = (std::mem::replace(&mut last_seen, renewed), renewed) {
                lifetime = now.duration_since(last).clamp(LEAST_LIFETIME, lifetime);
                interval = lifetime / RENEWALS_PER_LIFETIME;
            }
            let away = now.duration_since(std::mem::replace(&mut watched, now));
            if away > lifetime - lifetime / RENEWALS_PER_LIFETIME * 2 {
                *heartbeat.last_absence.lock() = Some(now);
                self.scheduler
                    .update(|scheduler| scheduler.wake_namespace("", &ReconcileReason::WatchesChanged));
            }
            let is_storing = heartbeat
                .presence()
                .last_absence
                .is_some_and(|noticed| now.duration_since(noticed) < STORE_WITHIN)
                && !self.scheduler.read(|scheduler| scheduler.knows_every_backlog());
            let is_due = renewed.is_none_or(|last| now.duration_since(last) >= interval);
            if is_due && !is_storing && now >= next_write {
                let written =
                    self.shared.leadership.run_while_leader(self.renew(heartbeat, renewed.is_some())).await;
                // It may have been deleted by hand, which must not cause frequent writes for good.
                interval = (interval + interval / 20).min(LIFETIME / RENEWALS_PER_LIFETIME);
                failures = if written { 0 } else { failures + 1 };
                next_write = now.saturating_add(super::LIST_RETRY.wait(failures) * 6).unwrap_or(now);
            }
        }
    }

    async fn renew(&self, heartbeat: &Heartbeat, exists: bool) -> bool {
        let (cluster, body) =
            (&self.shared.cluster, heartbeat.manifest(&self.operator.label, Timestamp::now()));
        let answer = match exists {
            true => cluster.merge(&heartbeat.target, "", &json!({"series": body["series"]})).await,
            false => cluster.create(&heartbeat.target, &body).await,
        };
        let failure = answer.err().filter(|error| !matches!(error, ApiError { code: 409, .. }));
        if let Some(error) = &failure {
            let warning =
                format!("The heartbeat Event cannot be written, so a restart may report a gap: {error}");
            self.log.warn_once(&self.operator, &warning);
        }
        failure.is_none()
    }
}
