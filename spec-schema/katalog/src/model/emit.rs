//! `operatorBox.emit`: the status and Events written after each reconcile.

use super::{Conditions, FilePath, ValueType, blocks, words};
use crate::{Map, Text};

blocks! {
    /// What an operator reports after each reconcile.
    pub struct Emit {
        /// The CR's status.
        pub status: Status,
        /// Kubernetes Events about the CR, each by a stable name.
        pub events: Map<Event>,
    }

    /// The CR's status.
    pub struct Status {
        /// `false` leaves out the automatic conditions and `observedGeneration`.
        pub conditions: Option<bool>,
        /// The fields to write. The last one for a path wins.
        pub fields: Vec<StatusField>,
        /// Further conditions that must all be true for the CR to be `Ready`.
        pub ready_when: Conditions,
        /// A file whose `fields` come before these.
        pub include: Option<FilePath>,
    }

    /// One field of the status.
    #[schemars(extend("required" = ["path", "value"]))]
    pub struct StatusField {
        /// A dot path under `status`.
        pub path: Text,
        /// Text or a template.
        pub value: Text,
        /// The type to write. The default is what the CRD declares, else `string`.
        pub r#type: Option<ValueType>,
        /// The outcomes of a reconcile after which it is written. The default is `always`.
        pub on: Vec<Outcome>,
        /// All of these conditions must be true.
        pub when: Conditions,
        /// At least one of these conditions must be true.
        pub or: Conditions,
        /// Clear the field when the conditions are false, instead of leaving it as it was.
        pub clear_on_false: bool,
        /// Whether it is in one of the older layouts, or in a Motif.
        #[serde(skip)]
        pub is_in_older_layout: bool,
        /// The index in `reconcile.imports` of the Motif that it came from.
        #[serde(skip)]
        pub import: Option<usize>,
    }

    /// A Kubernetes Event about the CR.
    #[schemars(extend("required" = ["type", "reason", "message"]))]
    pub struct Event {
        /// `Normal` or `Warning`.
        pub r#type: EventType,
        /// A short UpperCamelCase word that observers filter on.
        pub reason: Text,
        /// A template for the text that people read.
        pub message: Text,
        /// A template for the time of the occurrence. One Event is recorded for each distinct time.
        pub occurred_at: Option<Text>,
        /// The outcomes of a reconcile after which it is emitted. The default is `always`.
        pub on: Vec<Outcome>,
        /// All of these conditions must be true.
        pub when: Conditions,
        /// At least one of these conditions must be true.
        pub or: Conditions,
    }
}

impl Status {
    /// Whether the automatic conditions and `observedGeneration` are written.
    pub fn writes_conditions(&self) -> bool {
        self.conditions != Some(false)
    }
}

words! {
    /// How a reconcile ended.
    pub enum Outcome {
        /// With any outcome.
        Always,
        /// Without an error, and with no child waiting for another.
        Success,
        /// With an error, or with a child that has failed.
        Failure,
        /// Successfully, and with the `Ready` condition true.
        Ready,
    }

    /// The type of a Kubernetes Event.
    #[derive(Default)]
    pub enum EventType {
        /// Things are as they should be.
        #[default]
        #[serde(rename = "Normal")]
        Normal,
        /// Something may need attention.
        #[serde(rename = "Warning")]
        Warning,
    }
}

impl EventType {
    /// The value of an Event's `type` field.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Normal => "Normal",
            Self::Warning => "Warning",
        }
    }
}
