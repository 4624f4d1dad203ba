//! What the operators in a sandbox do.

use orkestra_core::{ObjectRef, Request, Write, json};
use serde_json::Value;

/// One thing that an operator did.
pub enum Action {
    /// It changed an object that is not an Event.
    Wrote {
        /// How.
        verb: WriteVerb,
        /// Which.
        target: ObjectRef,
        /// The manifest or the patch; null for a deletion. It may be a Secret's.
        body: Value,
    },
    /// It recorded a new Event.
    Emitted(RecordedEvent),
    /// It made an HTTP call.
    Called(Request),
    /// A reconcile of this CR ended with this error.
    Failed(ObjectRef, String),
    /// It still had work when a simulation's cycles ran out.
    Unsettled,
}

/// The kind of a write.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WriteVerb {
    /// A child's first apply.
    Create,
    /// A later apply.
    Update,
    /// A change to a CR, or an item of `patches`.
    Patch,
    /// A change to a status.
    PatchStatus,
    /// A deletion.
    Delete,
}

/// What an Event says.
pub struct RecordedEvent {
    /// Its CR.
    pub regarding: ObjectRef,
    /// `Normal` or `Warning`.
    pub severity: String,
    /// Its reason.
    pub reason: String,
    /// Its message.
    pub message: String,
}

impl Action {
    pub(crate) fn wrote(target: &ObjectRef, write: Write<'_>) -> Self {
        let (verb, body) = match write {
            Write::Create(body) => (WriteVerb::Create, body),
            Write::Apply { body, .. } => (WriteVerb::Update, body),
            Write::ApplyPatch { body, .. } => (WriteVerb::Patch, body),
            Write::Patch(patch, _) => (WriteVerb::Patch, patch),
            Write::PatchStatus(patch, _) => (WriteVerb::PatchStatus, patch),
            Write::Delete(..) => (WriteVerb::Delete, &Value::Null),
        };
        Self::Wrote { verb, target: target.clone(), body: body.clone() }
    }

    pub(crate) fn emitted(regarding: ObjectRef, event: &Value) -> Self {
        let [severity, reason, message] =
            ["type", "reason", "note"].map(|key| json::text(event, &[key]).to_owned());
        Self::Emitted(RecordedEvent { regarding, severity, reason, message })
    }
}
