//! Reports that another process runs this operator too. It makes no request until one has been noticed.

use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use orkestra_core::events::{ActiveEvent, WORD_LIMIT, namespace_for};
use orkestra_core::reconcile::Report;
use orkestra_core::scheduler::ObjectChange;
use orkestra_core::{ApiError, Object, ObjectRef, Operator, Reads, Write, json};
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::Value;
use tokio::sync::Notify;
use tracing::{info, warn};

use super::Controller;
use super::foreign_writes::{ForeignWrites, Sighting};
use crate::cluster::version_of;
use crate::election::Leadership;
use crate::shared::Shared;

/// The least time between two rounds of requests, however often the other process writes.
const PAUSE: Duration = Duration::from_secs(5);
/// A report that lasts is repeated after this time, well before its Event expires.
const REPEAT_AFTER: SignedDuration = SignedDuration::from_mins(30);
const REASON: &str = "OperatorDuplicated";
const REMEDY: &str = "Stop one of them, run both with `--leader-elect` and the same Lease, or give them \
    `--selector`s that do not overlap.";

/// The report, as the routes show it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Duplicate {
    /// The key of the CR on which the other process was last noticed.
    cr: String,
    last_seen: String,
    /// The other process, if an Event names it.
    instance: Option<String>,
    remedy: &'static str,
}

pub struct Duplicates {
    writes: Mutex<ForeignWrites>,
    leadership: Leadership,
    /// The entries of this process that may write the same status, since only `allowedNamespaces` keeps them apart.
    siblings: Vec<Arc<Operator>>,
    instance: Mutex<Option<String>>,
    has_sighting: Notify,
}

impl Duplicates {
    pub fn new(operator: &Operator, shared: &Shared) -> Arc<Self> {
        let is_confined = |one: &Operator| !one.steps.restrictions.allowed_namespaces.is_empty();
        let is_sibling = |other: &&Arc<Operator>| {
            let (own, theirs) = (&operator.primary.kind, &other.primary.kind);
            other.name != operator.name
                && (&own.group, &own.name) == (&theirs.group, &theirs.name)
                && other.steps.emit.status
                && is_confined(operator)
                && is_confined(other)
        };
        Arc::new(Self {
            writes: Mutex::new(ForeignWrites::new(shared.leadership.is_leader())),
            leadership: shared.leadership.clone(),
            siblings: shared.operators.iter().filter(is_sibling).cloned().collect(),
            instance: Mutex::default(),
            has_sighting: Notify::new(),
        })
    }

    pub fn watched(&self, old: &Object, new: &Object) {
        let is_siblings =
            |other: &Arc<Operator>| !other.steps.restrictions.excludes_namespace(new.namespace());
        if self.leadership.is_leader() && !self.siblings.iter().any(is_siblings) {
            self.writes.lock().watched(old, new, Timestamp::now());
        }
    }

    pub fn changed(&self, change: &ObjectChange, is_initial: bool) {
        self.writes.lock().changed(change, is_initial);
    }

    /// Sends a request of a reconcile, and takes note of it if it writes the CR's status.
    pub async fn track(
        &self,
        cr: &Object,
        write: Write<'_>,
        request: impl Future<Output = Result<String, ApiError>>,
    ) -> Result<String, ApiError> {
        let base = match write {
            Write::PatchStatus(_, base) if base.uid == cr.uid => Some(base),
            _ => None,
        };
        if let Some(base) = base {
            self.writes.lock().sending(base);
        }
        let reply = request.await;
        if let Some(base) = base {
            let version = |text: &String| version_of(text).and_then(|text| text.parse().ok()).unwrap_or(0);
            let answer = reply.as_ref().map(version).map_err(|error| error.code);
            self.writes.lock().answered(base, answer);
        }
        reply
    }

    /// Whether another process has written this version of a CR, whose reconcile begins.
    pub fn is_foreign(&self, cr: &Object) -> bool {
        self.writes.lock().take(cr)
    }

    /// The reconcile of such a version has ended.
    pub fn reconciled(&self, cr: &Arc<Object>, report: &Report) {
        if self.writes.lock().reconciled(cr, report, Timestamp::now()) {
            self.has_sighting.notify_one();
        }
    }

    fn sighting(&self) -> Option<Sighting> {
        self.writes.lock().sighting(Timestamp::now()).cloned()
    }
}

impl Controller {
    /// The report, while there is one.
    pub fn duplicate(&self) -> Option<Duplicate> {
        let Sighting { cr, time } = self.duplicates.sighting()?;
        let instance = self.duplicates.instance.lock().clone();
        Some(Duplicate {
            cr: cr.key().to_string(),
            last_seen: format!("{time:.0}"),
            instance,
            remedy: REMEDY,
        })
    }

    pub(super) async fn report_duplicates(&self) {
        let (duplicates, started) = (&self.duplicates, Timestamp::now());
        duplicates.writes.lock().start(started);
        loop {
            duplicates.has_sighting.notified().await;
            let (mut announced, mut asked) = (None::<Timestamp>, None);
            while let Some(Sighting { cr, time }) = duplicates.sighting() {
                let is_new = asked.replace(time) != Some(time);
                if is_new && duplicates.instance.lock().is_none() {
                    let instance = self.other_instance(&cr, started).await;
                    *duplicates.instance.lock() = instance;
                }
                if is_new && announced.is_none_or(|earlier| time >= earlier + REPEAT_AFTER) {
                    announced = self.announce_duplicate(&cr).await.then_some(time);
                }
                tokio::time::sleep(PAUSE).await;
            }
            if asked.is_some() {
                *duplicates.instance.lock() = None;
                info!(operator = self.operator.name, "No other process has been noticed lately");
            }
        }
    }

    /// Who else has last recorded an Event about this CR for the operator. An older Event may be a predecessor's.
    async fn other_instance(&self, cr: &Object, since: Timestamp) -> Option<String> {
        let Shared { cluster, event_kind, instance: own, .. } = &*self.shared;
        let (own, mut newest) = (json::shorten(own, WORD_LIMIT), None);
        let reads = Reads::of(&[&["eventTime"], &["reportingInstance"]]);
        let look = |text: &str| {
            let event = reads.parse(text).unwrap_or_default();
            let time = json::text(&event, &["eventTime"]).parse::<Timestamp>().ok();
            let instance = json::text(&event, &["reportingInstance"]);
            if time >= Some(since) && instance != own {
                newest = newest.take().max(Some((time, instance.replace(char::is_control, " "))));
            }
        };
        cluster.list(event_kind, &self.own_events(namespace_for(cr), Some(&cr.uid)), look).await.ok()?;
        newest.map(|(_, instance)| instance)
    }

    /// Logs the report and records it as a Warning. Returns whether that is stored.
    async fn announce_duplicate(&self, cr: &Object) -> bool {
        let Shared { cluster, event_kind, instance: own, .. } = &*self.shared;
        let operator = &self.operator.name;
        let instance = self.duplicates.instance.lock().clone();
        let instance = instance.map(|name| format!(", probably {name},")).unwrap_or_default();
        let message = format!(
            "Another process{instance} runs the operator {operator} too: it has written the status of {cr}. {REMEDY}"
        );
        warn!(operator, "{message}");
        let name = format!("orkestra-duplicate-{:016x}", fastrand::u64(..));
        let (target, body) =
            (ObjectRef::new(event_kind, namespace_for(cr), &name), warning(cr, &name, &message, own));
        let created = self.shared.leadership.run_while_leader(cluster.create(&target, &body)).await;
        if let Err(error) = &created {
            let cause = error.message.replace(&name, "…");
            self.log.warn_once(&self.operator, &format!("The Warning {REASON} cannot be written: {cause}"));
        }
        created.is_ok()
    }
}

/// It lacks the operator's label. With it, the next start would take it for a sign that the CR's other events
/// had ceased to be true, and record them again.
fn warning(cr: &Object, name: &str, message: &str, instance: &str) -> Value {
    let reason = format!("{}{REASON}", cr.type_ref().kind);
    ActiveEvent::new(&reason, true, &reason, message).manifest(cr, name, Timestamp::now(), instance)
}
