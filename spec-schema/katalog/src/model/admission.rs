//! `admission`: rules that check and change a CR at the start of each reconcile.

use super::{Condition, Conditions, ExternalCall, FilePath, Fires, ValueType, blocks, words};
use crate::{Node, Spanned, Text};

blocks! {
    /// Rules that check and change a CR.
    pub struct Admission {
        /// What must be true of a CR.
        pub validation: Validation,
        /// Rules that set fields of a CR.
        pub mutation: Mutation,
    }

    /// What must be true of a CR.
    pub struct Validation {
        /// The rules.
        pub rules: Vec<ValidationRule>,
        /// HTTP calls whose results the rules read.
        pub external: Vec<ExternalCall>,
        /// A file whose `rules` come before these.
        pub include: Option<FilePath>,
    }

    /// One thing that must be true of a CR.
    #[schemars(extend("required" = ["field"]))]
    pub struct ValidationRule {
        /// The test, written as a condition is.
        #[serde(rename = "$self")]
        #[schemars(flatten, with = "Condition")]
        pub condition: Spanned<Condition>,
        /// A template for the message that is shown when the rule is violated.
        pub message: Option<Text>,
        /// What a violation does.
        pub action: RuleAction,
        /// The rule applies only if all of these conditions are true.
        pub when: Conditions,
        /// The rule applies only if at least one of these conditions is true.
        pub or: Conditions,
        /// The field to name in a violation, when `field` is a template.
        pub link: Option<Text>,
        /// Whether the rule runs during a reconcile.
        pub fires: Fires,
        /// The index in `reconcile.imports` of the Motif that it came from.
        #[serde(skip)]
        pub import: Option<usize>,
    }

    /// Rules that set fields of a CR.
    pub struct Mutation {
        /// The rules.
        pub rules: Vec<MutationRule>,
        /// HTTP calls whose results the rules read.
        pub external: Vec<ExternalCall>,
        /// Mutate before validating.
        pub mutate_first: bool,
        /// A file whose `rules` come before these.
        pub include: Option<FilePath>,
    }

    /// A rule that sets one field of a CR.
    #[schemars(extend("required" = ["field"]))]
    pub struct MutationRule {
        /// A dot path from the CR's root, or a template that gives one.
        pub field: Text,
        /// Written if the field is absent or empty. It may be a template.
        pub default: Option<Node>,
        /// Always written. It may be a template.
        pub r#override: Option<Node>,
        /// The type to write.
        pub value_type: Option<ValueType>,
        /// The rule applies only if all of these conditions are true.
        pub when: Conditions,
        /// The rule applies only if at least one of these conditions is true.
        pub or: Conditions,
        /// Whether the rule runs during a reconcile.
        pub fires: Fires,
        /// The index in `reconcile.imports` of the Motif that it came from.
        #[serde(skip)]
        pub import: Option<usize>,
    }
}

words! {
    /// What a violated rule does.
    #[derive(Default)]
    pub enum RuleAction {
        /// Fails the reconcile before any child is touched.
        #[default]
        Deny,
        /// Only sets a condition in the status.
        Warn,
    }
}
