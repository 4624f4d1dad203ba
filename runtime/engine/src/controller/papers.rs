//! What passes between an operator's desk and its turns.

use std::sync::Arc;
use std::time::Duration;

use orkestra_core::events::Recorder;
use orkestra_core::reconcile::{Ending, GateInput, Memory, Report};
use orkestra_core::{Object, ObjectRef, Uid};

use super::audience::Held;
use super::pace::{Next, Pace};
use super::spur::Spur;
use crate::queue::Priority;

/// A change that may turn out to be the running pass's own.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Echo {
    Written(Uid, u64),
    Deleted(Uid),
}

/// A reason for a reconcile.
#[derive(Debug, Clone, Copy, Default)]
pub struct Wake {
    pub cause: GateInput,
    /// Whether an Event, a new spec or the program is among the reasons, which nothing slows down.
    pub prompted: bool,
    /// Whether another shard may have children of the CR.
    pub gathers: bool,
    /// Whether an earlier leader's Event has arrived after ours.
    pub retells: bool,
}

impl Wake {
    /// Something that the last reconcile read has changed.
    pub const CARRY_ON: Self = Self {
        cause: GateInput { continues: true, ..GateInput::NONE },
        prompted: false,
        gathers: false,
        retells: false,
    };

    /// The program has news of its own, so what the reconcile writes is no sign of a CR that never settles.
    pub const ASKED: Self = Self { prompted: true, ..Self::CARRY_ON };

    pub fn and(self, other: Option<Self>) -> Self {
        other.map_or(self, |other| Self {
            cause: self.cause.and(other.cause),
            prompted: self.prompted || other.prompted,
            gathers: self.gathers || other.gathers,
            retells: self.retells || other.retells,
        })
    }
}

/// What a CR's turns hand on to each other.
#[derive(Default)]
pub struct File {
    pub memory: Memory,
    pub recorder: Recorder,
    pub pace: Pace,
    /// Its places in the indexes of what its last reconcile read.
    pub held: Vec<Held>,
    /// The same for a reconcile that a gate stopped, which has not read all that the CR depends on.
    pub held_at_gate: Vec<Held>,
    /// A hash of the last state that was logged.
    pub logged: Option<u64>,
    /// No reconcile may run until the children have been fetched from other shards.
    pub must_gather: bool,
    /// Whether the ledger knows what was told of the CR before.
    pub knows_history: bool,
}

/// One CR's turn: a reconcile, the Events that it is owed, or both.
pub struct Turn {
    pub cr: Arc<Object>,
    pub wake: Option<Wake>,
    pub spurs: Vec<Spur>,
    pub priority: Priority,
    pub waited: Duration,
    pub is_gone: bool,
    pub file: Box<File>,
}

/// What a turn leaves to do.
#[derive(Default)]
pub struct Leftover {
    /// From its reconcile, if it had one.
    pub next: Option<Next>,
    pub verdict: Option<Verdict>,
    pub written: Vec<Echo>,
    /// The reconcile acted on this version, and a later one exists.
    pub stale_version: Option<u64>,
    /// Whether a gate held the reconcile back, which leaves earlier timers standing.
    pub gated: bool,
    /// An Event waits until there is nothing else to do.
    pub deferred: bool,
}

/// How a CR's last reconcile in this process ended.
#[derive(Clone)]
pub enum Verdict {
    Pending,
    Ready,
    Waiting,
    Gated,
    Failing(Arc<Failure>),
}

pub struct Failure {
    pub error: Arc<str>,
    refused: Vec<ObjectRef>,
}

impl Verdict {
    /// None if the last one stands.
    pub fn of(report: &Report) -> Option<Self> {
        match &report.ending {
            Ending::Success { unready: None } => Some(Self::Ready),
            Ending::Success { .. } | Ending::Waiting(_) => Some(Self::Waiting),
            Ending::Failure { error, .. } => {
                let (error, refused) = (error.as_str().into(), report.refused.clone());
                Some(Self::Failing(Arc::new(Failure { error, refused })))
            }
            Ending::Gated => Some(Self::Gated),
            Ending::Stale | Ending::Done => None,
        }
    }

    /// The state in which a reconcile leaves its CR. `error` is the one that still counts against the operator's health.
    pub fn of_cr(report: &Report, error: Option<Arc<str>>) -> Option<Self> {
        match (&report.ending, error) {
            (Ending::Gated, Some(error)) => {
                Some(Self::Failing(Arc::new(Failure { error, refused: Vec::new() })))
            }
            // For the finalizers of others.
            (Ending::Done, _) if report.cr.terminating => Some(Self::Waiting),
            _ => Self::of(report),
        }
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Ready => "ready",
            Self::Waiting => "waiting",
            Self::Gated => "gated",
            Self::Failing(_) => "failing",
        }
    }

    pub fn error(&self) -> Option<&str> {
        if let Self::Failing(failure) = self { Some(&failure.error) } else { None }
    }

    /// The children whose write the server refused.
    pub fn refused(&self) -> &[ObjectRef] {
        if let Self::Failing(failure) = self { &failure.refused } else { &[] }
    }
}
