//! `operatorBox.reconcile`: the blocks of children, and how passes are run.

use super::{
    Backoff, Child, ChildLists, Conditions, Duration, Either, ExternalCall, FilePath, Import, Remote,
    Timeout, ValueType, backoff, blocks, children,
};
use crate::{Map, Node, Spanned, Text};

blocks! {
    /// The children of each CR, and how passes are run.
    pub struct Reconcile {
        /// How many CRs are reconciled at once. The default is 16.
        #[schemars(range(min = 1, max = 1024))]
        pub workers: Option<u32>,
        /// How many HTTP calls are under way at once. The default is 64, or `workers` if that is more.
        #[schemars(range(min = 1, max = 10000))]
        pub max_calls: Option<u32>,
        /// Reconcile every CR again at this interval, changed or not.
        pub resync: Option<Duration>,
        /// A preset for `workers`, `resync` and `queue`.
        pub profile: Option<Text>,
        /// Whether the Katalog's templates do the reconciling. With `false`, `remote` does, or else
        /// the reconciler that the program registers under this entry's name.
        pub default: Option<bool>,
        /// A reconciler behind a URL.
        pub remote: Option<Spanned<Remote>>,
        /// Values for a reconciler of your own, whose strings may be templates.
        pub args: Map<Node>,
        /// How long a reconciler of your own may take. The default is `30s`.
        pub timeout: Option<Duration>,
        /// What a reconciler of your own is given of its CR, and so what is cached and what wakes it: dot
        /// paths, in which `*` stands for each element. The default is all of it.
        pub reads: Option<Spanned<Vec<Text>>>,
        /// Whether a write takes over fields that another manager owns. The default is `true`.
        pub force_conflict: Option<bool>,
        /// Retries and health.
        pub queue: Queue,
        /// Asks for another reconcile after a successful one.
        pub requeue: Requeue,
        /// Reshapes the CR's `spec`, in memory, before anything reads it.
        pub normalize: Normalize,
        /// Motifs whose children, status fields and rules join this operator's.
        pub imports: Vec<Import>,
        /// The kinds of the children whose `kind` is a template, or that a reconciler of your own returns.
        pub managed_resources: Vec<Spanned<ManagedResource>>,
        /// Children that are created when absent, and otherwise left alone.
        pub on_create: Block,
        /// Children that are kept as declared.
        pub on_reconcile: Block,
        /// What happens before a CR is let go.
        pub on_delete: OnDelete,
        /// A file whose `reconcile` block fills the keys that this one leaves out.
        pub include: Option<FilePath>,
    }

    /// Retries and health.
    pub struct Queue {
        /// How many retried failures in a row, summed over the failing CRs, make the operator degraded. The default is 5.
        pub failure_threshold: Option<u32>,
        /// The expected size of the queue. Nothing is dropped beyond it.
        pub max_depth: Option<u32>,
        /// The wait before a failed reconcile is retried: a duration, or a block.
        #[serde(deserialize_with = "backoff")]
        #[schemars(with = "Either<Duration, Backoff>")]
        pub retry_backoff: Option<Backoff>,
    }

    /// Another pass after a successful one.
    #[schemars(extend("required" = ["after"]))]
    pub struct Requeue {
        /// A duration, or a template that gives one.
        #[schemars(extend("format" = "go-duration-or-template"))]
        pub after: Option<Text>,
        /// All of these must hold.
        pub when: Conditions,
        /// One of these must hold.
        pub or: Conditions,
    }

    /// Reshapes the CR's `spec` in memory.
    pub struct Normalize {
        /// A template for each dot path under `spec`.
        pub spec: Map<Text>,
        /// The type of each of those paths. Without one, the result is read as YAML.
        pub types: Map<ValueType>,
    }

    /// A kind of child: `apiVersion` and `kind`, or `group` and `plural`, or a built-in `kind` alone.
    pub struct ManagedResource {
        /// The group and version, such as `apps/v1`.
        pub api_version: Option<Text>,
        /// The kind.
        pub kind: Option<Text>,
        /// The API group.
        pub group: Option<Text>,
        /// The API version, without the group.
        pub version: Option<Text>,
        /// The lower-case plural.
        pub plural: Option<Text>,
    }

    /// Children, listed by kind.
    pub struct Block {
        /// The block is skipped unless all of these hold.
        pub when: Conditions,
        /// The block is skipped unless one of these holds.
        pub or: Conditions,
        /// HTTP calls, made before the children are written.
        pub external: Vec<ExternalCall>,
        /// The children, in the order in which they are written to the cluster.
        #[serde(rename = "$self", deserialize_with = "children")]
        #[schemars(flatten, with = "ChildLists")]
        pub children: Vec<Child>,
    }

    /// What happens before a CR is let go: its `jobs` are run, or with `ordered` its children are deleted.
    pub struct OnDelete {
        /// Delete the listed objects group by group, waiting for each group to go.
        pub ordered: bool,
        /// The groups of an ordered deletion. Without any, this block is the one group.
        pub groups: Vec<DeleteGroup>,
        /// How long to keep trying: a duration, or `never` to give up. The default is `5m`, which does not
        /// run while the Pod of a clean-up Job does.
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
    /// Whether a reconciler of the user's decides, in place of the templates.
    pub fn is_delegated(&self) -> bool {
        self.default == Some(false) || self.remote.is_some()
    }
}

impl Block {
    /// Whether the block has nothing to call or write.
    pub fn is_empty(&self) -> bool {
        self.external.is_empty() && self.children.is_empty()
    }
}

impl OnDelete {
    /// Whether there is nothing to do before a CR is let go.
    pub fn is_empty(&self) -> bool {
        self.block.is_empty() && self.groups.iter().all(|group| group.block.is_empty())
    }
}
