//! What the process remembers of a CR from one reconcile to the next. Losing it costs a few requests, but
//! never correctness: what must survive a restart is in the CR's [`Record`].

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;

use crate::events::Recorder;
use crate::object::drift::FieldPath;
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
    /// Whether the scheduler has recently rate-limited the CR, which the reconcile then reports.
    pub is_unsettled: bool,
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
    /// The Events that a successful reconcile has handled, by subscription.
    pub handled_events: HashMap<String, HashSet<Uid>>,
    /// The results of calls with `cacheFor`, by request.
    pub cached_calls: HashMap<String, CachedResult>,
    /// The results of calls for pending Events, so that one failure does not repeat the calls for the others.
    pub delivered_calls: HashMap<String, Value>,
    /// The results of failed calls whose server sent `Retry-After`, and when that time is over.
    pub retry_after: HashMap<String, (Value, Timestamp)>,
    /// For each event with `occurredAt`, the latest time whose Event is recorded.
    pub recorded_occurrences: Vec<(String, Timestamp)>,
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
    /// The results of the calls of `onDelete`, which are not made again while its Jobs run.
    pub on_delete_results: Option<Value>,
}

#[derive(Debug)]
pub(crate) struct CachedResult {
    pub result: Value,
    pub made: Timestamp,
    pub expires: Timestamp,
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

/// The Events that matched a subscription whose `pending` is read, oldest first.
pub(crate) struct MatchedEvents<'a> {
    pub subscription: &'a str,
    pub events: Vec<Arc<Object>>,
}

impl Memory {
    /// Learns which Events have been recorded since the last reconcile.
    pub fn catch_up(&mut self, recorder: &Recorder) {
        let recorded = recorder.recorded_occurrences();
        if self.extended.is_some() || !recorded.is_empty() {
            self.extend().recorded_occurrences = recorded;
        }
    }

    /// Takes these Events out of `pending` for later reconciles.
    pub(super) fn mark_handled(&mut self, matched: &[MatchedEvents<'_>]) {
        let Some(extended) = self.extended_mut() else { return };
        for MatchedEvents { subscription, events } in matched {
            let uids = events.iter().map(|event| event.uid.clone()).collect();
            extended.handled_events.insert((*subscription).to_owned(), uids);
        }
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
