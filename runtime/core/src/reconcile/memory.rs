//! What the process remembers of a CR from one reconcile to the next. Losing it costs a few requests, but
//! never correctness: what must survive a restart is in the CR's [`Record`].

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::events::{ActiveEvent, Recorder, Retries};
use crate::object::EventKey;
use crate::object::drift::FieldPath;
use crate::object::event_record::Position;
use crate::object::record::Record;
use crate::{Object, Sentinels, Uid};

/// What the process remembers of one CR.
#[derive(Debug, Default)]
pub struct Memory {
    /// Whether a reconcile has applied the children since the process started.
    pub(super) has_seen_children: bool,
    /// How many reconciles have changed something that they read. The first that does not sets it to its limit.
    pub(super) unsettled_reconciles: u8,
    pub(super) gate: GateState,
    /// The generation for which the CR got its `Gated` condition, or 0.
    pub(super) gated_generation: i64,
    /// Whether the scheduler has recently rate-limited the CR, which the reconcile then reports.
    pub is_unsettled: bool,
    pub(crate) recorder: Recorder,
    extended: Option<Box<Extended>>,
}

/// Why the gates let the CR's last change through. The reconciles that continue the work of that change are
/// gated by the same values.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub(crate) struct GateState {
    pub sentinels: Sentinels,
    /// An observed object passed its own gate, which replaces `enqueueGate`.
    pub admitted: bool,
    /// The change has passed `enqueueGate`, and waits at `reconcileGate`.
    pub waiting: bool,
}

/// The part of the memory that most CRs never need, and that is allocated on first use.
#[derive(Debug, Default)]
pub(crate) struct Extended {
    /// The ids of the targets whose object lacks our labels, so that the watch of our children misses it.
    pub unlabelled: HashSet<String>,
    /// The positions of the subscriptions, until the record has them.
    pub unsaved_positions: Option<BTreeMap<String, Position>>,
    /// Why they, or the copies of Events, could not be stored.
    pub store_error: Option<String>,
    /// By the index of the subscription.
    retries: HashMap<usize, Retries>,
    /// The latest result of each call, by its name, for each Event that is still pending.
    pub event_calls: HashMap<(String, EventKey), Value>,
    pub reconciler: Answers,
    pub charts: crate::chart::Rendered,
    pub unconfirmed_statuses: Vec<UnconfirmedStatus>,
    /// When `Ready` turned false, while status cannot be written. The failure's Events already have that time.
    pub failing_since: Option<Timestamp>,
    /// The results of calls with `cacheFor`, by request.
    pub cached_calls: HashMap<String, CachedResult>,
    /// The results of other calls that are made from `pending`, so that one failure does not repeat them all.
    pub delivered_calls: HashMap<String, Value>,
    /// The results of failed calls whose server sent `Retry-After`, and when that time is over.
    pub retry_after: HashMap<String, (Value, Timestamp)>,
    /// How many reconciles in a row have mutated the CR.
    pub mutations_in_a_row: usize,
    /// A hash of the CR for which the typed reconciler returned a terminal error, and that error.
    pub terminal_error: Option<(String, String)>,
    /// Whether we have replaced another installation as the owner of the finalizer in the CR's record.
    pub has_taken_over_finalizer: bool,
    /// When the timeout of `onDelete` started.
    pub deleting_since: Option<Timestamp>,
    /// Whether the last reconcile found a running Pod of a clean-up Job.
    pub was_cleaning_up: bool,
    /// Whether the CR is being deleted with `--cascade=orphan`, once that is known.
    pub orphans: Option<bool>,
    /// The children that stay because the clean-up was given up.
    pub retained: Vec<String>,
    /// The CR's record as it was last stored, in case someone replaces the CR's annotations.
    pub record: Record,
    /// The last state of the Jobs that were deleted, until the record has it.
    pub deleted_jobs: Vec<Arc<Object>>,
    pub missing_children: Option<MissingChildren>,
    /// By the id of the child.
    pub repairs: BTreeMap<String, Repairs>,
    /// The other field managers of a child, and the version of it that they were read from.
    pub managers: HashMap<Uid, (u64, Vec<Value>)>,
    /// The last value of the `reconcile-at` annotation that was handled, for a CR whose status cannot say.
    pub handled_request: Option<String>,
    /// What each patch was last applied to, by the id of the object.
    pub patches: HashMap<String, AppliedPatch>,
    /// The results of the calls of `onDelete`, which are not made again while its Jobs run.
    pub on_delete_results: Option<Value>,
}

#[derive(Debug)]
pub(crate) struct CachedResult {
    pub result: Value,
    pub made: Timestamp,
    pub expires: Timestamp,
}

/// How often the same fields are repaired before that is reported as a conflict.
pub(crate) const REPAIRS_IN_A_CONFLICT: u32 = 4;
/// An object that has needed no repair for this long has its earlier repairs forgotten.
pub(crate) const LONGEST_PAUSE: SignedDuration = SignedDuration::from_mins(2);

/// The last apply of a patch. The server may spell a value differently, and the watch may be behind.
#[derive(Debug)]
pub(crate) struct AppliedPatch {
    pub body_hash: String,
    pub result: Arc<Object>,
    /// How often in a row someone else has undone it.
    pub repairs: u32,
    /// When those repairs are forgotten, unless there is another.
    pub until: Timestamp,
}

/// The ids of the children that the last reconcile wanted, and of those among them that it could not create.
#[derive(Debug, Default)]
pub(crate) struct MissingChildren {
    pub wanted: HashSet<String>,
    pub missing: HashSet<String>,
}

/// The recent repairs of the same fields of a child.
#[derive(Debug)]
pub(crate) struct Repairs {
    pub fields: Vec<FieldPath>,
    pub count: u32,
    pub last: Timestamp,
    /// When the count is forgotten, unless the fields change again.
    pub until: Timestamp,
    /// Who is changing what, once there are enough repairs to call it a conflict.
    pub conflict: Option<String>,
}

/// What a reconciler's last answers say about its next failure.
#[derive(Debug, Default)]
pub(crate) struct Answers {
    /// The generation for which it has succeeded, if that was its last answer.
    pub last_success: Option<i64>,
    /// Whether it has refused a reconcile, and has not succeeded since.
    pub is_in_doubt: bool,
    /// Whether its last answer was a failure although it was given no Event.
    pub has_failed_without_events: bool,
}

/// A write of status that got no clear answer, and so may have been stored.
#[derive(Debug)]
pub(crate) struct UnconfirmedStatus {
    /// The version that was patched.
    pub cr: Arc<Object>,
    pub patch: Value,
    pub events: Vec<ActiveEvent>,
}

impl Memory {
    /// Lets the next reconcile retry the Events that have failed.
    pub(crate) fn end_event_backoff(&mut self) {
        self.extended_mut().into_iter().flat_map(|it| it.retries.values_mut()).for_each(Retries::end_backoff);
    }

    /// The failures of the subscription with this index.
    pub(super) fn retries(&mut self, subscription: usize) -> &mut Retries {
        self.extend().retries.entry(subscription).or_default()
    }

    /// The extended part, which is allocated now if it has not been.
    pub(super) fn extend(&mut self) -> &mut Extended {
        self.extended.get_or_insert_default()
    }

    pub(super) fn extended(&self) -> Option<&Extended> {
        self.extended.as_deref()
    }

    pub(super) fn extended_mut(&mut self) -> Option<&mut Extended> {
        self.extended.as_deref_mut()
    }
}
