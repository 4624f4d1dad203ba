//! `admission`: rules that check and change a CR, when it is written and at the start of each reconcile.

use super::{Condition, Conditions, Conversion, ExternalCall, FilePath, Fires, ValueType, blocks, words};
use crate::{Node, Spanned, Text};

blocks! {
    /// Rules that check and change a CR.
    pub struct Admission {
        /// What must be true of a CR.
        pub validation: Validation,
        /// Rules that set fields of a CR.
        pub mutation: Mutation,
        /// Which of these rules run when a CR is written, if `security.webhooks.admission` is enabled.
        pub webhooks: Option<Spanned<EntryWebhooks>>,
        /// How a CR of one version becomes one of another.
        pub conversion: Option<Spanned<Conversion>>,
    }

    /// The rules of a Motif.
    pub struct MotifAdmission {
        /// What must be true of a CR.
        pub validation: Validation,
        /// Rules that set fields of a CR.
        pub mutation: Mutation,
    }

    /// Which rules of an entry run when a CR is written.
    pub struct EntryWebhooks {
        /// `false` leaves validation to the reconcile.
        pub validation: Option<bool>,
        /// `false` leaves mutation to the reconcile.
        pub mutation: Option<bool>,
        /// The writes that are checked. The default is both.
        pub operations: Vec<AdmissionOperation>,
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
    /// A write that rules can check.
    #[derive(serde::Serialize)]
    pub enum AdmissionOperation {
        /// A new CR.
        #[serde(rename = "CREATE")]
        Create,
        /// A change to one.
        #[serde(rename = "UPDATE")]
        Update,
    }

    /// What a violated rule does.
    #[derive(Default)]
    pub enum RuleAction {
        /// Refuses the write, and fails the reconcile before any child is touched.
        #[default]
        Deny,
        /// Only warns the writer, and sets a condition in the status.
        Warn,
    }
}
