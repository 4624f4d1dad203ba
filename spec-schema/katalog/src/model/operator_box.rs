//! `operatorBox`, with its gates and its `runtime` block.

use super::{Conditions, Duration, Emit, ExternalCall, Observe, Reconcile, blocks, words};
use crate::{Spanned, Text};

blocks! {
    /// What an operator observes, does and reports.
    pub struct OperatorBox {
        /// Events and other objects that wake a CR, or that it reads.
        pub observe: Observe,
        /// Gates that decide whether a reconcile happens.
        pub pre_reconcile: PreReconcile,
        /// Finalizers, namespaces and limits.
        pub runtime: Runtime,
        /// The children of each CR, and how passes are run.
        pub reconcile: Reconcile,
        /// The status and Events written after each reconcile.
        pub emit: Emit,
    }

    /// Gates that decide whether a reconcile happens.
    pub struct PreReconcile {
        /// HTTP calls whose results both gates see.
        pub external: Vec<ExternalCall>,
        /// The change detectors that the gates may use.
        pub sentinels: Vec<Spanned<Sentinel>>,
        /// Decides whether a change queues a reconcile.
        pub enqueue_gate: Gate,
        /// Decides whether a queued pass runs.
        pub reconcile_gate: Gate,
    }

    /// Conditions for letting a CR through.
    pub struct Gate {
        /// All of these must hold.
        pub when: Conditions,
        /// One of these must hold.
        pub or: Conditions,
        /// HTTP calls of this gate alone.
        pub external: Vec<ExternalCall>,
        /// Changes that open the gate, whatever its conditions say.
        pub sentinels: Vec<Spanned<Sentinel>>,
        /// What happens when the gate cannot be evaluated.
        pub fail_policy: FailPolicy,
    }

    /// Finalizers, namespaces and limits.
    pub struct Runtime {
        /// Finalizers put on each CR. The default is `spec.finalizers`.
        pub finalizers: Vec<Text>,
        /// Namespaces that are left alone: `name`, `prefix*` or `*suffix`.
        pub restricted_namespaces: Vec<Text>,
        /// The only namespaces that are served: `name`, `prefix*` or `*suffix`.
        pub allowed_namespaces: Vec<Text>,
        /// The other namespaces that a CR's own data may aim a write or a read at; `["*"]` for all.
        pub target_namespaces: Option<Vec<Text>>,
        /// The hosts that get credentials, and may be a Pod's loopback, when a URL's host comes from a CR.
        pub allowed_hosts: Vec<Text>,
        /// The most children that one CR may have. The default is 1000.
        #[schemars(range(min = 1))]
        pub max_children: Option<u32>,
        /// The revision of this entry whose deletions are approved, as the CRs that wait for it name it.
        pub approve: Option<Text>,
        /// Write no status.
        pub ignore_status_patch: bool,
        /// Leave `observedGeneration` out of the status.
        pub ignore_observed_generation: bool,
        /// Take this operator's finalizers off its CRs.
        pub remove_finalizers: bool,
        /// When to delete the CR itself.
        pub cleanup: Option<Spanned<Cleanup>>,
        /// More permissions for `orkestra generate` to grant, such as for a typed reconciler's own calls.
        pub rules: Vec<Spanned<AccessRule>>,
    }

    /// A rule as in a Role, without wildcards.
    #[schemars(extend("required" = ["resources", "verbs"]))]
    pub struct AccessRule {
        /// The API groups; `""` is the core group, and the default.
        pub api_groups: Vec<Text>,
        /// Lower-case plurals, such as `pods` or `pods/log`.
        pub resources: Vec<Text>,
        /// What may be done, such as `get`.
        pub verbs: Vec<Text>,
        /// The only objects.
        pub resource_names: Vec<Text>,
        /// The only namespace. The default is wherever the entry's CRs are watched.
        pub namespace: Option<Text>,
    }

    /// When to delete the CR itself.
    pub struct Cleanup {
        /// All of these must hold.
        pub when: Conditions,
        /// One of these must hold.
        pub or: Conditions,
        /// How long to wait once they hold.
        pub delete_after: Option<Duration>,
    }
}

impl Gate {
    /// Whether the gate has nothing to test or call, and so lets everything through.
    pub fn is_empty(&self) -> bool {
        self.when.is_empty() && self.or.is_empty() && self.external.is_empty() && self.sentinels.is_empty()
    }
}

words! {
    /// What a gate does when it cannot be evaluated.
    #[derive(Default)]
    pub enum FailPolicy {
        /// Let the CR through.
        #[default]
        Open,
        /// Hold the CR back.
        Closed,
    }

    /// A difference between an object before and after an update.
    pub enum Sentinel {
        /// `metadata.generation` differs.
        GenerationChanged,
        /// The labels differ.
        LabelsChanged,
        /// The annotations differ.
        AnnotationsChanged,
        /// A `deletionTimestamp` has appeared.
        DeletionStarted,
        /// The finalizers differ.
        FinalizersChanged,
        /// The name differs.
        NameChanged,
        /// The namespace differs.
        NamespaceChanged,
        /// `metadata.generateName` differs.
        GenerateNameChanged,
        /// The uid differs.
        UidChanged,
        /// `metadata.resourceVersion` differs.
        ResourceVersionChanged,
        /// `metadata.creationTimestamp` differs.
        CreationTimestampChanged,
        /// `metadata.deletionGracePeriodSeconds` differs.
        DeletionGracePeriodSecondsChanged,
        /// The owner references differ.
        OwnerReferenceChanged,
        /// `metadata.managedFields` differs.
        ManagedFieldsChanged,
    }
}

impl Sentinel {
    /// The word for it in a Katalog, which is also the note that reads it.
    pub fn name(self) -> String {
        let mut name = format!("{self:?}");
        name[..1].make_ascii_lowercase();
        name
    }
}
