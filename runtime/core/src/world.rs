//! The outside world, as a reconcile sees it. The engine implements it with a cluster, and the simulator with its store.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use orkestra_functions::Host;
use serde_json::Value;

use crate::chart::{ChartError, Release};
use crate::events::{Interest, Occurrence, Occurrences, Query};
use crate::reconciler::TypedReconciler;
use crate::rollout::Turn;
use crate::schema::Kind;
use crate::{ApiError, KindName, Lookup, Object, ObjectRef, Operator};

/// What a reconcile may ask. Reads subscribe the CR to what they read, and see the reconcile's own writes.
///
/// It is used as a trait object, since a copy of the reconcile for each world would add megabytes to the program.
#[async_trait]
pub trait World: Host + Sync {
    /// Finds a kind; `None` if it is not installed.
    async fn kind(&self, name: &KindName) -> Result<Option<Arc<Kind>>, ApiError>;

    /// The objects of one of the operator's child kinds that carry the CR's uid; `None` if the kind is
    /// not installed.
    fn children(&self, child_kind: usize) -> Result<Option<Children>, ApiError>;

    /// The CR's children of a kind in the namespaces that no watch of the operator covers, and so where only an
    /// earlier Katalog can have put them. They are watched from then on.
    async fn children_elsewhere(&self, _: &Arc<Kind>) -> Result<Vec<Arc<Object>>, ApiError> {
        Ok(Vec::new())
    }

    /// The operator as it was before the Katalog was reloaded.
    fn predecessor(&self) -> Option<&Operator> {
        None
    }

    /// The ControllerRevisions that were made for the CR's deletion; they keep its children through a
    /// foreground deletion. `None` in a world whose deletions are all in the background.
    async fn cascade_objects(&self) -> Result<Option<Vec<Arc<Object>>>, ApiError> {
        Ok(None)
    }

    /// The last state of each Job of the CR that was deleted since this was last asked; `None` where every
    /// state of a Job is seen by a reconcile.
    fn take_deleted_jobs(&self) -> Option<Vec<Arc<Object>>> {
        None
    }

    /// Counts this CR among those from which a changed Katalog deletes something. `was_waiting` says that an
    /// earlier process found them to be many.
    fn count_deletion(&self, _was_waiting: bool) -> DeletionCount {
        DeletionCount::Few
    }

    /// Where the CR stands in the staged rollout.
    fn rollout_turn(&self) -> Turn {
        Turn::ALONE
    }

    /// Whether the operator's watch no longer selects the CR.
    fn is_deselected(&self) -> bool {
        false
    }

    /// Whether the CR is of a built-in kind, and no longer has the labels that select it.
    fn has_opted_out(&self) -> bool {
        false
    }

    /// The process that the reconcile runs in; `None` in a dry run or a simulation.
    fn replica(&self) -> Option<&crate::Replica> {
        None
    }

    /// When the operator started.
    fn started(&self) -> Timestamp {
        Timestamp::MIN
    }

    /// The `managedFields` of an object as it is now.
    async fn managed_fields(&self, _: &ObjectRef) -> Result<Vec<Value>, ApiError> {
        Ok(Vec::new())
    }

    /// Another CR's child of this name, if the watch of our children shows one. With none, the reconcile finds
    /// out by trying to create it.
    fn child_of_another(&self, _target: &ObjectRef) -> Option<Arc<Object>> {
        None
    }

    /// The Events that match one of the operator's subscriptions, oldest first.
    fn events(&self, subscription: usize, interest: Interest) -> Result<Vec<Arc<Object>>, ApiError>;

    /// The occurrences of a subscription that reads `pending` or has a window.
    fn occurrences(&self, subscription: usize, query: &Query<'_>) -> Result<Occurrences, ApiError>;

    /// Copies Events into the CR's namespace. A dry run never asks for that.
    async fn copy_events(&self, _: &[Arc<Occurrence>]) -> Result<(), ApiError> {
        Ok(())
    }

    /// Whether this reconcile may list many pending Events. Only so many do at once, since each keeps its list
    /// in memory while it waits for its calls.
    fn may_list_many_events(&self) -> bool {
        true
    }

    /// What the operator's heartbeat has shown; `None` in a world that is never away.
    fn presence(&self) -> Option<Presence> {
        None
    }

    /// The operator's other CRs that have this [`crate::Operator::unique_keys`] key.
    fn crs_with_unique_key(&self, unique_key: &str) -> Vec<Arc<Object>>;

    /// Reads objects that are not children, sorted by namespace and name.
    async fn look_up(&self, lookup: Lookup) -> Result<Vec<Arc<Object>>, ApiError>;

    /// Reads one whole object as it is now, past every cache, without subscribing to it.
    async fn fetch(&self, target: &ObjectRef) -> Result<Option<Arc<Object>>, ApiError>;

    /// Changes an object, and returns what the server has stored.
    async fn write(&self, target: &ObjectRef, write: Write<'_>) -> Result<Option<Arc<Object>>, ApiError>;

    /// Asks whether this body could be created, and changes nothing.
    async fn dry_run_create(&self, target: &ObjectRef, body: &Value) -> Result<(), ApiError>;

    /// Makes an HTTP call. The error says why there is no reply.
    async fn call(&self, request: &Request) -> Result<Reply, String>;

    /// Renders a chart, and returns its manifests as YAML. The error says why there are none.
    async fn render_chart(&self, release: &Release) -> Result<String, ChartError>;

    /// Waits.
    async fn sleep(&self, duration: Duration);

    /// The operator's typed reconciler, if this world has one.
    fn typed_reconciler(&self) -> Option<&dyn TypedReconciler> {
        None
    }

    /// An error that the reconcile is to meet, to show what its operator does on a failure.
    fn injected_failure(&self) -> Option<&str> {
        None
    }

    /// An environment variable of the runtime.
    fn variable(&self, name: &str) -> Option<String>;

    /// The namespace that the runtime calls its own.
    fn home_namespace(&self) -> &str;

    /// The values of `.health` and `.metrics`.
    fn health_and_metrics(&self) -> HealthAndMetrics;
}

/// From how many CRs a changed Katalog deletes something. That decides whether it needs approval.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DeletionCount {
    /// From at most [`DeletionCount::LIMIT`].
    Few,
    /// That depends on CRs whose reconcile has not got that far.
    Unfinished,
    /// From more.
    Many,
}

impl DeletionCount {
    /// The most CRs from which a changed Katalog deletes without approval.
    pub const LIMIT: usize = 5;
}

/// Whether a subscriber has been away for longer than Events last.
#[derive(Debug, Clone)]
pub struct Presence {
    /// The namespace and name of its heartbeat. Each shard and each selector has its own.
    pub heartbeat: String,
    /// When this process last noticed that.
    pub last_absence: Option<Timestamp>,
}

/// The values of `.metrics` and `.health`.
#[derive(Debug, Default)]
pub struct HealthAndMetrics {
    /// Load.
    pub metrics: Value,
    /// State and counts.
    pub health: Value,
}

/// A CR's children of one kind.
#[derive(Debug)]
pub struct Children {
    /// The kind.
    pub kind: Arc<Kind>,
    /// The objects.
    pub objects: Vec<Arc<Object>>,
}

/// A change to an object. Each carries a precondition, so none can change another object of the same name.
#[derive(Debug, Clone, Copy)]
pub enum Write<'a> {
    /// Applies the body if nothing is there, and is refused with 409 otherwise.
    Create(&'a Value),
    /// Applies the body to the object with this uid.
    Apply {
        /// The whole of what we set.
        body: &'a Value,
        /// The object that is meant.
        uid: &'a str,
        /// Whether to take fields that others hold.
        force: bool,
    },
    /// Applies some fields to an object that is not ours, under a field manager of their own.
    ApplyPatch {
        /// The fields, with the object's type and name. Those that it leaves out are withdrawn.
        body: &'a Value,
        /// The object that is meant.
        uid: &'a str,
        /// The field manager.
        manager: &'a str,
        /// Whether to take fields that others hold.
        force: bool,
    },
    /// Merges into this version of the object.
    Patch(&'a Value, &'a Object),
    /// Merges into the status of this version of the object.
    PatchStatus(&'a Value, &'a Object),
    /// Deletes the object with this uid.
    Delete(&'a Object, Propagation),
}

/// What a deletion does to an object's dependents. The names are those of `propagationPolicy`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
pub enum Propagation {
    /// They go after it.
    Background,
    /// They go before it.
    Foreground,
    /// They stay.
    Orphan,
}

/// An HTTP request of an `external` call. It has no `Debug`, since it holds credentials.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Request {
    /// Upper case.
    pub method: String,
    /// An `http` or `https` URL.
    pub url: String,
    /// Names and values.
    pub headers: Vec<(String, String)>,
    /// The body, if any.
    pub body: Option<String>,
    /// The deadline of the whole call.
    pub timeout: Duration,
    /// Whether a CR chose the host, which then must not be a link-local address.
    pub untrusted_host: bool,
    /// Whether `runtime.allowedHosts` covers the host. If not, one that a CR chose must not be a Pod's loopback.
    pub allowed_host: bool,
    /// The statuses that count as success, or none for any 2xx. A redirect among them is not followed.
    pub expected_status: Vec<u16>,
    /// Whether the call ends at the reply's headers.
    pub discard_body: bool,
}

/// The reply to a [`Request`].
#[derive(Debug, Clone, Default)]
pub struct Reply {
    /// The HTTP status.
    pub status: u16,
    /// The body, as text.
    pub body: String,
    /// How long it took.
    pub elapsed: Duration,
    /// The wait that its `Retry-After` header asks for.
    pub retry_after: Option<Duration>,
}
