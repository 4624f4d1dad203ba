//! What one CR's reconciles remember. Losing it costs a few requests, never correctness.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;

use super::children::{Repairs, Shortfall};
use super::gate::Ticket;
use crate::events::Recorder;
use crate::explain::Trace;
use crate::object::record::Record;
use crate::{Object, Uid};

/// What one CR's reconciles remember.
#[derive(Debug, Default)]
pub struct Memory {
    /// Whether a reconcile has looked for the children since the process started.
    pub(super) met_children: bool,
    /// Rises with each reconcile that changes what it has read, and is at its limit from the first that does not.
    pub(super) unsettled_passes: u8,
    pub(super) ticket: Ticket,
    /// Whether the scheduler has lately slowed the CR, which the reconcile then reports.
    pub is_unsettled: bool,
    rare: Option<Box<Rare>>,
}

/// What most CRs never need.
#[derive(Debug, Default)]
pub(super) struct Rare {
    /// The places of entries that hold an object which the watch of our children does not show.
    pub unlabelled: HashSet<String>,
    /// The Events that a successful reconcile has handled, by subscription.
    pub handled: HashMap<String, HashSet<Uid>>,
    /// The results of calls with `cacheFor`, by request.
    pub cache: HashMap<String, Cached>,
    /// The results of calls for pending Events, so that one failure does not repeat those for the others.
    pub delivered: HashMap<String, Value>,
    /// Failed calls whose server has asked for a pause, and when that ends.
    pub put_off: HashMap<String, (Value, Timestamp)>,
    /// For each event with `occurredAt`, the latest time whose Event is written.
    pub told: Vec<(String, Timestamp)>,
    /// How many reconciles in a row have mutated the CR.
    pub mutations_in_a_row: usize,
    /// A hash of the CR that the typed reconciler has given up on, and why it has.
    pub terminal: Option<(String, String)>,
    /// Whether we have replaced another holder of the finalizer in the CR's record.
    pub has_taken_over: bool,
    pub deleting_since: Option<Timestamp>,
    /// Whether the last reconcile found the Pod of a clean-up Job at work.
    pub was_cleaning_up: bool,
    /// Whether the CR is being deleted without its children, once that is known.
    pub orphans: Option<bool>,
    /// The children that stay because the clean-up was given up.
    pub retained: Vec<String>,
    /// The CR's record as it was last stored, in case someone replaces the CR's annotations.
    pub record: Record,
    /// The last state of the Jobs that were deleted, until the record has it.
    pub deleted_jobs: Vec<Arc<Object>>,
    pub shortfall: Option<Shortfall>,
    /// By child.
    pub repairs: BTreeMap<String, Repairs>,
    /// The other field managers of a child, at a version of it.
    pub managers: HashMap<Uid, (u64, Vec<Value>)>,
    /// The results of the calls of `onDelete`, which are not made again while its Jobs run.
    pub on_delete_results: Option<Value>,
    /// Present if the reconcile is only looked at.
    pub trace: Option<Box<Trace>>,
}

#[derive(Debug)]
pub(super) struct Cached {
    pub result: Value,
    pub made: Timestamp,
    pub expires: Timestamp,
}

impl Memory {
    /// Learns which Events have been written since the last reconcile.
    pub fn catch_up(&mut self, recorder: &Recorder) {
        let told = recorder.recorded_occurrences();
        if self.rare.is_some() || !told.is_empty() {
            self.rare().told = told;
        }
    }

    /// A fresh memory, whose reconcile records what it does.
    pub(crate) fn tracing(trace: Trace) -> Self {
        let mut memory = Self::default();
        memory.rare().trace = Some(Box::new(trace));
        memory
    }

    pub(crate) fn into_trace(self) -> Trace {
        *self.rare.and_then(|rare| rare.trace).unwrap_or_default()
    }

    pub(super) fn rare(&mut self) -> &mut Rare {
        self.rare.get_or_insert_default()
    }

    pub(super) fn rare_if_any(&mut self) -> Option<&mut Rare> {
        self.rare.as_deref_mut()
    }
}
