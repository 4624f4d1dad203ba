//! An operator's latest reconciles. Their number is fixed, however many CRs there are, and they are put into
//! words only when someone asks.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use orkestra_core::events::{Change, Observed};
use orkestra_core::reconcile::{Ending, EventCause, Report, Verb};
use orkestra_core::scheduler::{ChangedObject, CrState, ReconcileReason};
use orkestra_core::{Object, Uid};
use parking_lot::Mutex;
use serde_json::{Value, json};

const NOTABLE_KEPT: usize = 800;
/// Reconciles that changed nothing are kept apart, so that a start or a resync pushes out no other.
const QUIET_KEPT: usize = 200;
const CHANGES_KEPT: usize = 8;
/// How far the time of an Event may be from the reconcile that rendered it.
const RECORDED_WITHIN: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct History(Mutex<Lists>);

#[derive(Default)]
struct Lists {
    notable: VecDeque<Arc<PastReconcile>>,
    quiet: VecDeque<Arc<PastReconcile>>,
    recorded: u64,
}

/// One reconcile.
pub struct PastReconcile {
    number: u64,
    pub ended: Timestamp,
    took: Duration,
    key: Arc<str>,
    uid: Uid,
    reasons: Box<[ReconcileReason]>,
    outcome: &'static str,
    message: Option<Arc<str>>,
    changes: Box<[(Verb, String)]>,
    more_changes: usize,
    status_changes: Box<[String]>,
    event_causes: Box<[EventCause]>,
    pub is_notable: bool,
}

impl PastReconcile {
    /// `has_new_state` says that the CR's state is not what its last reconcile left.
    pub fn new(
        mut report: Report,
        reasons: &[ReconcileReason],
        has_new_state: bool,
        (ended, took): (Timestamp, Duration),
    ) -> Self {
        let state = CrState::of(&report, ended);
        let without_state = if report.ending == Ending::Stale { "superseded" } else { "skipped" };
        let message = match (&state, report.ending) {
            (Some(CrState::Failing(failure)), _) => Some(failure.error.clone()),
            (_, Ending::Success { unready: Some(why) } | Ending::Waiting(why)) => Some(why.into()),
            _ => None,
        };
        report.status_changes.truncate(CHANGES_KEPT);
        let more_changes = report.changes.len().saturating_sub(CHANGES_KEPT);
        // Without their details, which may quote the spec.
        let changes =
            report.changes.into_iter().take(CHANGES_KEPT).map(|change| (change.verb, change.object));
        Self {
            number: 0,
            ended,
            took,
            key: report.cr.key().clone(),
            uid: report.cr.uid.clone(),
            is_notable: report.wrote || has_new_state || reasons.iter().any(ReconcileReason::is_notable),
            reasons: reasons.into(),
            outcome: state.as_ref().map_or(without_state, CrState::name),
            message,
            changes: changes.collect(),
            more_changes,
            status_changes: report.status_changes.into(),
            event_causes: report.event_causes.into(),
        }
    }

    pub fn is_of(&self, cr: &Object) -> bool {
        self.uid == cr.uid
    }

    pub fn view(&self) -> Value {
        let changes = self
            .changes
            .iter()
            .map(|(verb, object)| json!({"verb": format!("{verb:?}").to_lowercase(), "object": object}));
        json!({
            "number": self.number,
            "time": format!("{:.3}", self.ended),
            "milliseconds": self.took.as_secs_f64() * 1000.0,
            "cr": *self.key,
            "wokenBy": self.reasons.iter().map(view).collect::<Vec<_>>(),
            "state": self.outcome,
            "message": self.message.as_deref(),
            "changes": changes.collect::<Vec<_>>(),
            "moreChanges": self.more_changes,
            "statusChanges": self.status_changes,
        })
    }
}

/// A reason as the HTTP API shows it.
fn view(reason: &ReconcileReason) -> Value {
    use ReconcileReason as R;
    let mut view = json!({"cause": match reason {
        R::Start => "start",
        R::Created(_) => "created",
        R::Edited(_) => "edited",
        R::Touched(_) | R::Deselected => "touched",
        R::Deleting(_) => "deleting",
        R::MovedIn(_) | R::ChildrenInOtherShard => "handover",
        R::Resync => "resync",
        R::Retry => "retry",
        R::Timer => "timer",
        R::FollowUp | R::LateEvent => "followUp",
        R::Rollout => "rollout",
        R::WatchesChanged => "sources",
        R::Requested => "asked",
        R::UniqueValue(_) => "rival",
        R::Child { .. } => "child",
        R::Read(_) => "read",
        R::Watched { .. } => "watched",
        R::Event { .. } => "event",
        R::Expired(_) => "expired",
    }});
    if let Some(ChangedObject { type_ref, key, how }) = reason.object() {
        let (namespace, name) = key.split_once('/').unwrap_or(("", key));
        view["object"] = json!({
            "apiVersion": type_ref.api_version, "kind": type_ref.kind, "namespace": namespace, "name": name,
        });
        view["change"] = match how {
            Change::Create => "created",
            Change::Update => "changed",
            Change::Delete => "deleted",
        }
        .into();
    }
    if let Some(stored) = reason.event() {
        let mut event = Observed(&stored.value()).view();
        view["object"] = event["regarding"].take();
        view["event"] =
            ["type", "reason", "message"].into_iter().map(|key| (key, event[key].take())).collect();
        view["event"]["operator"] = stored.ownership.operator.as_deref().into();
    }
    view
}

impl History {
    pub fn add(&self, record: PastReconcile) {
        let Lists { notable, quiet, recorded } = &mut *self.0.lock();
        let (list, most) = if record.is_notable { (notable, NOTABLE_KEPT) } else { (quiet, QUIET_KEPT) };
        *recorded += 1;
        list.truncate(most - 1);
        list.push_front(Arc::new(PastReconcile { number: *recorded, ..record }));
    }

    /// The observed Events from which one of a CR's own was rendered, if its reconcile is still remembered.
    pub fn causes_of(&self, cr: &Object, emitted: &Value) -> Vec<Value> {
        let is_its =
            |cause: &&EventCause| emitted["action"] == cause.name && emitted["message"] == cause.message;
        // An Event that stands for several occurrences has the message of the last.
        let time = if emitted["occurrences"] == 1 { &emitted["firstTime"] } else { &emitted["time"] };
        let Some(time) = time.as_str().and_then(|time| time.parse::<Timestamp>().ok()) else {
            return Vec::new();
        };
        // The same message may have had other causes at other times.
        let distance = |reconcile: &PastReconcile| reconcile.ended.duration_since(time).unsigned_abs();
        let candidates = self.latest(usize::MAX, |reconcile| {
            reconcile.is_of(cr) && distance(reconcile) <= reconcile.took + RECORDED_WITHIN
        });
        let rendering = candidates.iter().filter(|it| it.event_causes.iter().any(|cause| is_its(&cause)));
        let causes = rendering.min_by_key(|it| distance(it)).into_iter().flat_map(|it| &it.event_causes);
        causes.filter(is_its).filter_map(|cause| serde_json::from_str(&cause.observed).ok()).collect()
    }

    /// Those that are wanted, newest first: at most `most` that are notable, and as many that are not.
    pub fn latest(&self, most: usize, is_wanted: impl Fn(&PastReconcile) -> bool) -> Vec<Arc<PastReconcile>> {
        let lists = self.0.lock();
        let mut found = Vec::new();
        for list in [&lists.notable, &lists.quiet] {
            found.extend(list.iter().filter(|record| is_wanted(record)).take(most).cloned());
        }
        found.sort_unstable_by_key(|record| std::cmp::Reverse(record.number));
        found
    }
}

#[cfg(test)]
mod tests {
    use orkestra_core::{Reads, Sentinels};

    use super::*;
    use crate::cluster::built_in;

    #[test]
    fn reconciles_that_change_nothing_push_out_only_each_other() {
        let text = r#"{"metadata": {"name": "a", "uid": "1"}}"#;
        let cr = Arc::new(Object::decode(&built_in("v1", "ConfigMap"), text, &Reads::default()).unwrap());
        let history = History::default();
        let reconcile = |reason| {
            let timing = (Timestamp::UNIX_EPOCH, Duration::ZERO);
            history.add(PastReconcile::new(Report::new(cr.clone()), &[reason], false, timing));
        };
        reconcile(ReconcileReason::Edited(Sentinels::NONE));
        (0..5000).for_each(|_| reconcile(ReconcileReason::Resync));
        let kept = history.latest(usize::MAX, |_| true);
        assert_eq!((kept.len(), kept[0].number, kept[QUIET_KEPT].number), (QUIET_KEPT + 1, 5001, 1));
        assert_eq!(
            history.latest(1, |_| true).iter().map(|reconcile| reconcile.number).collect::<Vec<_>>(),
            [5001, 1]
        );
        (0..5000).for_each(|_| reconcile(ReconcileReason::Edited(Sentinels::NONE)));
        assert_eq!(history.latest(usize::MAX, |_| true).len(), QUIET_KEPT + NOTABLE_KEPT);
    }
}
