//! `operatorBox.reconcile`: the blocks of children, and how reconciles are scheduled.

use super::{
    Backoff, Child, ChildLists, Conditions, Duration, Either, ExternalCall, FilePath, Import,
    ManagedResource, Patch, Remote, Timeout, ValueType, backoff, blocks, children,
};
use crate::{Map, Node, Spanned, Text};

blocks! {
    /// The children of each CR, and how reconciles are scheduled.
    pub struct Reconcile {
        /// How many CRs are reconciled at once. The default is 16.
        #[schemars(range(min = 1, max = 1024))]
        pub workers: Option<u32>,
        /// How many HTTP calls may be in flight at once. The default is 64, or `workers` if that is more.
        #[schemars(range(min = 1, max = 10000))]
        pub max_calls: Option<u32>,
        /// Reconcile every CR again at this interval, changed or not.
        pub resync: Option<Duration>,
        /// A preset for `workers`, `resync` and `queue`.
        pub profile: Option<Text>,
        /// Whether the Katalog's templates reconcile the CRs. With `false`, the `remote` reconciler does, or
        /// else the one that the program registers under this entry's name.
        pub default: Option<bool>,
        /// A reconciler behind a URL.
        pub remote: Option<Spanned<Remote>>,
        /// Values for a reconciler of your own, whose strings may be templates.
        pub args: Map<Node>,
        /// How long a reconciler of your own may take. The default is `30s`.
        pub timeout: Option<Duration>,
        /// The fields of the CR that a reconciler of your own reads, as dot paths in which `*` means each
        /// element. Only these are cached and passed to it, and only changes to them wake the CR. The default
        /// is the whole CR.
        pub reads: Option<Spanned<Vec<Text>>>,
        /// Whether a write takes over fields that another manager owns. The default is `true`.
        pub force_conflict: Option<bool>,
        /// Retries and health.
        pub queue: Queue,
        /// Asks for another reconcile after a successful one.
        pub requeue: Requeue,
        /// Reshapes the CR's `spec`, in memory, before anything reads it.
        pub normalize: Normalize,
        /// Motifs whose children, status fields and rules are added to this operator's.
        pub imports: Vec<Import>,
        /// The kinds of the children whose `kind` is a template, or that a reconciler of your own returns.
        pub managed_resources: Vec<Spanned<ManagedResource>>,
        /// Children that are created when absent, and otherwise left alone.
        pub on_create: Block,
        /// Children that are created when absent, and updated whenever they differ from their declaration.
        pub on_reconcile: Block,
        /// The clean-up that runs when a CR is deleted, before its finalizer is removed.
        pub on_delete: OnDelete,
        /// A file whose `reconcile` block fills the keys that this one leaves out.
        pub include: Option<FilePath>,
    }

    /// Retries and health.
    pub struct Queue {
        /// The operator is degraded after this many consecutive failed retries, summed over the failing CRs.
        /// The default is 5.
        pub failure_threshold: Option<u32>,
        /// The expected size of the queue. Nothing is dropped beyond it.
        pub max_depth: Option<u32>,
        /// The wait before a failed reconcile is retried: a duration, or a block.
        #[serde(deserialize_with = "backoff")]
        #[schemars(with = "Either<Duration, Backoff>")]
        pub retry_backoff: Option<Backoff>,
    }

    /// Schedules another reconcile after a successful one.
    #[schemars(extend("required" = ["after"]))]
    pub struct Requeue {
        /// A duration, or a template that gives one.
        #[schemars(extend("format" = "go-duration-or-template"))]
        pub after: Option<Text>,
        /// All of these conditions must be true.
        pub when: Conditions,
        /// At least one of these conditions must be true.
        pub or: Conditions,
    }

    /// Reshapes the CR's `spec` in memory.
    pub struct Normalize {
        /// A template for each dot path under `spec`.
        pub spec: Map<Text>,
        /// The type of each of those paths. Without one, the result is read as YAML.
        pub types: Map<ValueType>,
        /// Lists what was changed as `._normalizeChanges`, each item with `field`, `from` and `to`.
        pub audit: bool,
    }

    /// Children, listed by kind.
    pub struct Block {
        /// The block is skipped unless all of these conditions are true.
        pub when: Conditions,
        /// The block is skipped unless at least one of these conditions is true.
        pub or: Conditions,
        /// HTTP calls, made before the children are written.
        pub external: Vec<ExternalCall>,
        /// Fields to set on objects that are not children. Only `onReconcile` takes them.
        pub patches: Vec<Spanned<Patch>>,
        /// The children, in the order in which they are written to the cluster.
        #[serde(rename = "$self", deserialize_with = "children")]
        #[schemars(flatten, with = "ChildLists")]
        pub children: Vec<Child>,
    }

    /// The clean-up that runs when a CR is deleted. It runs `jobs` or, with `ordered`, deletes the listed
    /// children in order.
    pub struct OnDelete {
        /// Delete the listed objects group by group. Each group waits until the previous one no longer
        /// exists.
        pub ordered: bool,
        /// The groups of an ordered deletion. Without any, this block is the one group.
        pub groups: Vec<DeleteGroup>,
        /// When to give up: after a duration, or `never`. The default is `5m`, which does not expire while
        /// the Pod of a clean-up Job is running.
        pub timeout: Option<Timeout>,
        /// The block's own conditions, calls and children.
        #[serde(rename = "$self")]
        #[schemars(flatten)]
        pub block: Block,
    }

    /// Objects that are deleted together.
    pub struct DeleteGroup {
        /// What the group is called in messages.
        pub name: Option<Text>,
        /// The group's conditions, calls and children.
        #[serde(rename = "$self")]
        #[schemars(flatten)]
        pub block: Block,
    }
}

impl Reconcile {
    /// Whether a typed or remote reconciler is used instead of the templates.
    pub fn is_delegated(&self) -> bool {
        self.default == Some(false) || self.remote.is_some()
    }
}
