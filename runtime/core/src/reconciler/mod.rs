//! The interface between the runtime and a reconciler that a user has written, in Rust or behind a URL.

pub mod wire;

use std::collections::BTreeMap;
use std::pin::Pin;
use std::time::Duration;

use orkestra_katalog::shorthand::Shorthand;
use serde_json::Value;

use crate::Uid;

/// A typed reconciler.
pub trait TypedReconciler: Sync {
    /// Whether the reconciler has clean-up to do for this CR, which then needs the finalizer.
    fn cleans_up(&self, cr: &Value) -> bool;

    /// Runs it, for at most `deadline`.
    fn run(
        &self,
        phase: Phase,
        input: ReconcilerInput,
        deadline: Duration,
    ) -> Pin<Box<dyn Future<Output = Result<Decision, ReconcilerError>> + Send + '_>>;
}

/// What a reconciler is asked to do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    /// Decide what should exist.
    Reconcile,
    /// Undo its work, since the CR is being deleted.
    CleanUp,
}

/// The input of a typed reconciler. It has no `Debug`, since it may contain Secrets.
pub struct ReconcilerInput {
    /// The CR's uid.
    pub uid: Uid,
    /// The CR's namespace and name.
    pub key: std::sync::Arc<str>,
    /// The names that it may ask for.
    pub declared: DeclaredNames,
    /// The CR, normalized.
    pub cr: Value,
    /// Its children.
    pub children: Vec<Value>,
    /// What each `cross` read has found.
    pub cross: BTreeMap<String, Value>,
    /// The values of `.events`.
    pub events: BTreeMap<String, Value>,
    /// The rendered `args`.
    pub args: Value,
}

/// The names in a reconciler's entry.
#[derive(Debug, Clone)]
pub struct DeclaredNames {
    /// The kinds of `managedResources`.
    pub kinds: Vec<String>,
    /// The keys of `.cross`.
    pub cross: Vec<String>,
    /// The keys of `.events`.
    pub events: Vec<String>,
}

/// What a reconciler has decided.
#[derive(Default)]
pub struct Decision {
    /// All the children that should exist; `None` leaves them as they are.
    pub children: Option<Vec<DesiredChild>>,
    /// To be merged into status, or null.
    pub status: Value,
    /// When it wants another reconcile.
    pub requeue_after: Option<Duration>,
    /// What it is waiting for; then no child is deleted.
    pub waiting_for: Option<String>,
}

/// A child that a reconciler wants.
pub enum DesiredChild {
    /// As a whole manifest.
    Manifest(Value),
    /// As the fields of a shorthand.
    Shorthand(Shorthand, Value),
}

/// Why a reconciler failed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ReconcilerError {
    /// The cause.
    pub message: String,
    /// Whether a retry is pointless until the CR changes.
    pub terminal: bool,
}
