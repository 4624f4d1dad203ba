//! What the scheduler gives a reconcile, and what it gets back.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use crate::events::{ActiveEvent, Backlog};
use crate::rollout::Standing;
use crate::{Object, ObjectRef, Sentinels};

/// What a CR's gates need to know of the reasons for its reconcile.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct GateInput {
    /// The sentinels that were true of a change to the CR.
    pub sentinels: Sentinels,
    /// Whether something carries on the work of the last reconcile: a child, an observed object, a retry.
    pub continues: bool,
    /// Whether an observed object passed a gate of its own, which stands in for `enqueueGate`.
    pub admitted: bool,
}

impl GateInput {
    /// That of a resync.
    pub const NONE: Self = Self { sentinels: Sentinels::NONE, continues: false, admitted: false };

    /// Both together.
    pub fn and(self, other: Self) -> Self {
        Self {
            sentinels: self.sentinels.union(other.sentinels),
            continues: self.continues || other.continues,
            admitted: self.admitted || other.admitted,
        }
    }
}

/// What came of a reconcile.
#[derive(Debug)]
pub struct Report {
    /// The CR as the reconcile left it.
    pub cr: Arc<Object>,
    /// How it ended.
    pub ending: Ending,
    /// Why it ended as [`Ending::Gated`], unless a gate has only filtered out an update.
    pub held: Option<String>,
    /// Where it leaves the CR in a staged rollout, if it can tell.
    pub standing: Option<Standing>,
    /// The objects that it changed, status aside.
    pub changes: Vec<Changed>,
    /// The children whose write the API server refused.
    pub refused: Vec<ObjectRef>,
    /// What a changed Katalog deletes from the CR.
    pub deletions: Deletions,
    /// The keys of status that it changed, the runtime's own aside.
    pub status_changes: Vec<String>,
    /// Whether it had anything to say in status, new or not. A gate or a reconciler may leave that to another process.
    pub has_status: bool,
    /// The events whose conditions are true, if it got as far as `emit`.
    pub active_events: Option<Vec<ActiveEvent>>,
    /// The observed Events that those were rendered from.
    pub event_causes: Vec<EventCause>,
    /// What it has left of its subscriptions' Events, if it has read them all.
    pub backlog: Option<Backlog>,
    /// Whether it has handled a pending Event, or set one aside.
    pub has_handled_events: bool,
    /// What the user should be warned of, once.
    pub notices: Vec<String>,
    /// Whether it changed anything.
    pub wrote: bool,
    /// Whether it changed something that it had read, so that another reconcile should follow at once.
    pub again: bool,
    /// When it wants another reconcile.
    pub wake_at: Option<Timestamp>,
    /// About how long until the next reconcile if nothing else happens.
    pub resync: Option<Duration>,
    /// Whether a field was dropped or refused by a schema that may since have changed.
    pub schema_may_be_stale: bool,
}

/// An observed Event that an event of `emit` has read.
#[derive(Debug)]
pub struct EventCause {
    /// The name of the event in `emit.events`.
    pub name: String,
    /// The message that it got.
    pub message: String,
    /// The `reason` and `regarding` of the observed Event, as JSON text, which takes little memory.
    pub observed: String,
}

impl Report {
    /// Whether it did more than find everything in order.
    pub fn wrote_or_failed(&self) -> bool {
        self.wrote || matches!(self.ending, Ending::Failure { .. })
    }

    /// A reconcile that has done nothing.
    pub fn new(cr: Arc<Object>) -> Self {
        Self {
            cr,
            ending: Ending::Done,
            held: None,
            standing: None,
            changes: Vec::new(),
            refused: Vec::new(),
            deletions: Deletions::Unknown,
            status_changes: Vec::new(),
            has_status: false,
            active_events: None,
            event_causes: Vec::new(),
            backlog: None,
            has_handled_events: false,
            notices: Vec::new(),
            wrote: false,
            again: false,
            wake_at: None,
            resync: None,
            schema_may_be_stale: false,
        }
    }
}

/// What a changed Katalog deletes from one CR.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Deletions {
    /// Nothing.
    None,
    /// The reconcile did not get far enough to tell.
    Unknown,
    /// Something, which it may.
    Made,
    /// These wait for approval, each such as `delete Service a/b`.
    AwaitingApproval(Vec<String>),
}

/// How a reconcile ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ending {
    /// Everything was written.
    Success {
        /// Why `Ready` is not true, if it is not.
        unready: Option<String>,
    },
    /// A child cannot be written yet, for this reason.
    Waiting(String),
    /// There was an error, or a child has failed.
    Failure {
        /// What went wrong.
        error: String,
        /// False if only a change that is watched can fix it.
        retry: bool,
    },
    /// A gate, a pause or a staged rollout stopped it.
    Gated,
    /// It acted on a version that is no longer the latest, and must run again on that.
    Stale,
    /// There is nothing to do for this CR: it is deleted, being deleted, or in a restricted namespace.
    Done,
}

/// One write of a reconcile.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Changed {
    /// What was done.
    pub verb: Verb,
    /// The object's kind and key.
    pub object: String,
    /// What changed in it, if it is the CR.
    pub details: Vec<String>,
}

/// What was done to an object.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    /// It did not exist.
    Created,
    /// The Katalog renders something else now.
    Updated,
    /// Someone had changed it.
    Repaired,
    /// It had no owner.
    Adopted,
    /// It is not ours, and got the fields of a patch.
    Patched,
    /// It lost those fields again.
    Unpatched,
    /// It was deleted.
    Deleted,
}

impl fmt::Display for Changed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", format!("{:?}", self.verb).to_lowercase(), self.object)?;
        if self.details.is_empty() { Ok(()) } else { write!(f, ": {}", self.details.join(", ")) }
    }
}
