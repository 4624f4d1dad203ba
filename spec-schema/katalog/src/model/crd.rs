//! `schema`: the CRD of an entry, in kro's SimpleSchema syntax.

use super::{blocks, words};
use crate::{Map, Node, Spanned, Text};

blocks! {
    /// The kind that the entry defines. Its CRD is generated from this.
    pub struct CrdSchema {
        /// The fields of `spec`, each as in `replicas: integer | default=1 maximum=10`, or a map of fields.
        pub spec: Node,
        /// Named types, which fields use as in `"[]Port"`.
        pub types: Node,
        /// Fields of `status`, beyond those that are inferred from `emit`.
        pub status: Node,
        /// Whether its CRs live in namespaces. The default is `Namespaced`.
        pub scope: Option<CrdScope>,
        /// Short names for `kubectl`.
        pub short_names: Vec<Text>,
        /// The groups of kinds that it belongs to in `kubectl get`, such as `all`.
        pub categories: Vec<Text>,
        /// Columns for `kubectl get`, besides Ready, Reason and Age.
        pub additional_printer_columns: Vec<PrinterColumn>,
        /// CEL rules that the API server checks, in which `self` is the whole `spec`.
        pub rules: Vec<CelRule>,
        /// Other versions of the kind than that of `apiTypes`, by name.
        pub versions: Map<OtherVersion>,
    }

    /// A version that the entry does not reconcile.
    pub struct OtherVersion {
        /// Its fields of `spec`. The default is those of the entry's version.
        pub spec: Node,
        /// `false` hides it from clients. CRs that are stored in it can still be read in another.
        pub served: Option<bool>,
        /// Warn the clients that use it.
        pub deprecated: bool,
        /// Its columns for `kubectl get`, besides Ready, Reason and Age.
        pub additional_printer_columns: Vec<PrinterColumn>,
        /// Its CEL rules.
        pub rules: Vec<CelRule>,
    }

    /// A column of `kubectl get`.
    #[schemars(extend("required" = ["name", "jsonPath"]))]
    pub struct PrinterColumn {
        /// Its heading.
        pub name: Text,
        /// Its value, as in `.spec.replicas`.
        pub json_path: Text,
        /// Its type. The default is that of the field.
        pub r#type: Option<Spanned<ColumnType>>,
        /// What it shows.
        pub description: Option<Text>,
        /// An OpenAPI format, such as `int32`.
        pub format: Option<Text>,
        /// Above 0, it is shown only with `-o wide`.
        pub priority: Option<u16>,
    }

    /// An item of `x-kubernetes-validations`.
    #[schemars(extend("required" = ["rule"]))]
    pub struct CelRule {
        /// A CEL expression that must be true.
        pub rule: Text,
        /// What a refusal says.
        pub message: Option<Text>,
        /// A CEL expression that gives the message.
        pub message_expression: Option<Text>,
        /// The field that a refusal names, as in `.replicas`.
        pub field_path: Option<Text>,
    }
}

words! {
    /// Where the objects of a kind live.
    pub enum CrdScope {
        /// Each in a namespace.
        #[serde(rename = "Namespaced")]
        Namespaced,
        /// In no namespace.
        #[serde(rename = "Cluster")]
        Cluster,
    }

    /// The type of a column.
    #[derive(serde::Serialize)]
    pub enum ColumnType {
        /// Text.
        String,
        /// A whole number.
        Integer,
        /// Any number.
        Number,
        /// `true` or `false`.
        Boolean,
        /// A time, shown as an age.
        Date,
    }
}
