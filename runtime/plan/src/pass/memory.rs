//! What one CR's passes remember. Losing it costs a few requests, never correctness.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use serde_json::Value;

use super::gate::Ticket;
use crate::Uid;
use crate::explain::Trace;

/// What one CR's passes remember.
#[derive(Debug, Default)]
pub struct Memory {
    /// Whether a pass has looked for the children since the process started.
    pub(super) met_children: bool,
    pub(super) ticket: Ticket,
    rare: Option<Box<Rare>>,
}

/// What most CRs never need.
#[derive(Debug, Default)]
pub(super) struct Rare {
    /// The places of entries that hold an object which the watch of our children does not show.
    pub unlabelled: HashSet<String>,
    /// The Events that a successful pass has handled, by subscription.
    pub handled: HashMap<String, HashSet<Uid>>,
    /// Results of calls by request, with when each expires; without a time, at the next success.
    pub results: HashMap<String, (Value, Option<Timestamp>)>,
    /// How many passes in a row have mutated the CR.
    pub mutations_in_a_row: usize,
    /// A hash of the CR that the typed reconciler has given up on, and why it has.
    pub terminal: Option<(String, String)>,
    pub deleting_since: Option<Timestamp>,
    /// Whether the CR is being deleted without its children.
    pub orphans: bool,
    /// The results of the calls of `onDelete`, which are not made again while its Jobs run.
    pub on_delete_results: Option<Value>,
    /// Present if the pass is only looked at.
    pub trace: Option<Box<Trace>>,
}

impl Memory {
    /// A fresh memory, whose pass records what it does.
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
