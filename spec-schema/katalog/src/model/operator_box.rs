//! `operatorBox`, with its `runtime` block.

use super::{
    Conditions, Duration, Emit, EntryProtection, MatchExpression, Observe, PreReconcile, Reconcile, blocks,
};
use crate::{Map, Spanned, Text};

blocks! {
    /// What an operator observes, does and reports.
    pub struct OperatorBox {
        /// Events and other objects that wake a CR, or that it reads.
        pub observe: Observe,
        /// Gates that decide whether a reconcile happens.
        pub pre_reconcile: PreReconcile,
        /// Finalizers, namespaces and limits.
        pub runtime: Runtime,
        /// The children of each CR, and how reconciles are scheduled.
        pub reconcile: Reconcile,
        /// The status and Events written after each reconcile.
        pub emit: Emit,
    }

    /// Finalizers, namespaces and limits.
    pub struct Runtime {
        /// Finalizers put on each CR. The default is `spec.finalizers`.
        pub finalizers: Vec<Text>,
        /// Namespaces that the operator does not touch: `name`, `prefix*` or `*suffix`.
        pub restricted_namespaces: Vec<Text>,
        /// The only namespaces that the operator works in: `name`, `prefix*` or `*suffix`.
        pub allowed_namespaces: Vec<Text>,
        /// The namespaces, besides its own, that a CR's data may choose for a write or a read. `["*"]` allows
        /// all.
        pub target_namespaces: Option<Vec<Text>>,
        /// When a CR's data chooses the host of a URL, only these hosts receive credentials or may be a
        /// loopback address.
        pub allowed_hosts: Vec<Text>,
        /// The most children that one CR may have. The default is 1000.
        #[schemars(range(min = 1))]
        pub max_children: Option<u32>,
        /// The most that the children of one CR may hold together, in MiB. The default is 32.
        #[schemars(range(min = 1))]
        pub max_children_size: Option<u32>,
        /// Approves the deletions that a change to this entry causes. The value is the revision that the
        /// waiting CRs report.
        pub approve: Option<Text>,
        /// Brings a changed Katalog to existing CRs in waves.
        pub rollout: Option<Spanned<Rollout>>,
        /// Write no status.
        pub ignore_status_patch: bool,
        /// Leave `observedGeneration` out of the status.
        pub ignore_observed_generation: bool,
        /// Remove this operator's finalizers from its CRs.
        pub remove_finalizers: bool,
        /// What `security.deletionProtection` covers of this entry.
        pub deletion_protection: EntryProtection,
        /// When to delete the CR itself.
        pub cleanup: Option<Spanned<Cleanup>>,
        /// More permissions for `orkestra generate` to grant, such as for a typed reconciler's own calls.
        pub rules: Vec<Spanned<AccessRule>>,
    }

    /// Brings a changed Katalog to existing CRs in waves.
    #[schemars(extend("required" = ["maxUnavailable"]))]
    pub struct Rollout {
        /// The size of a wave: a number of CRs, or a share such as `10%`.
        pub max_unavailable: Text,
        /// The CRs that go first, in waves of their own.
        pub canary: Option<Spanned<CanarySelector>>,
        /// For how long a wave must stay ready before the next begins. The default is `0s`.
        pub min_ready: Option<Duration>,
    }

    /// Selects CRs by their labels.
    pub struct CanarySelector {
        /// Labels that a CR must have.
        pub match_labels: Map<Text>,
        /// Tests that its labels must pass.
        pub match_expressions: Vec<Spanned<MatchExpression>>,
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
        /// Limits the rule to the objects with these names.
        pub resource_names: Vec<Text>,
        /// Limits the rule to this namespace. The default is wherever the entry's CRs are watched.
        pub namespace: Option<Text>,
    }

    /// When to delete the CR itself.
    pub struct Cleanup {
        /// All of these conditions must be true.
        pub when: Conditions,
        /// At least one of these conditions must be true.
        pub or: Conditions,
        /// How long to wait after the conditions become true.
        pub delete_after: Option<Duration>,
    }
}
