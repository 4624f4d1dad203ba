//! `operatorBox.preReconcile`: the gates and sentinels that decide whether a reconcile happens.

use super::{Conditions, ExternalCall, blocks, words};
use crate::Spanned;

blocks! {
    /// Gates that decide whether a reconcile happens.
    pub struct PreReconcile {
        /// HTTP calls whose results both gates see.
        pub external: Vec<ExternalCall>,
        /// The sentinels that the gates may use. A sentinel is true when a given part of the CR has just
        /// changed.
        pub sentinels: Vec<Spanned<Sentinel>>,
        /// Decides whether a change queues a reconcile.
        pub enqueue_gate: Gate,
        /// Decides whether a queued reconcile runs.
        pub reconcile_gate: Gate,
    }

    /// Conditions that must be true for processing to continue.
    pub struct Gate {
        /// All of these conditions must be true.
        pub when: Conditions,
        /// At least one of these conditions must be true.
        pub or: Conditions,
        /// HTTP calls whose results only this gate sees.
        pub external: Vec<ExternalCall>,
        /// Sentinels that open the gate, whatever its conditions are.
        pub sentinels: Vec<Spanned<Sentinel>>,
        /// What happens when the gate cannot be evaluated.
        pub fail_policy: FailPolicy,
    }
}

words! {
    /// What a gate does when it cannot be evaluated.
    #[derive(Default)]
    pub enum FailPolicy {
        /// Continue as if its conditions were true.
        #[default]
        Open,
        /// Stop as if its conditions were false.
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
    /// Its name in a Katalog, which is also the name of the template function that reads it.
    pub fn name(self) -> String {
        let mut name = format!("{self:?}");
        name[..1].make_ascii_lowercase();
        name
    }
}
