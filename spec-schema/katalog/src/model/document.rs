//! The top level of a Katalog, a Komposer and a Motif.

use super::{
    Admission, Child, ChildLists, Entry, ExternalCall, FilePath, Folded, Profiles, Status, blocks, children,
};
use crate::{Map, Node, Span, Text};

blocks! {
    /// A file of operators.
    ///
    /// A top-level key that starts with `x-` or `.` is not read: it is a place for YAML anchors.
    pub struct Katalog {
        /// `orkestra.orkspace.io/v1`. It may be left out.
        pub api_version: Option<Text>,
        /// `Katalog`, or `Komposer` for a file that imports Katalogs. It may be left out.
        pub kind: Option<Text>,
        /// The name and description of this file.
        pub metadata: Metadata,
        /// Values that are set when the Katalog is loaded, and read as `.inputs.<name>`.
        pub inputs: Vec<Input>,
        /// The Katalogs that a Komposer is made of.
        pub imports: KomposerImports,
        /// The operators.
        pub spec: Spec,
        /// Template functions of your own.
        pub notes: Notes,
        /// Named presets.
        pub profiles: Profiles,
        /// `metadata.name`, else the file's name without its extension.
        #[serde(skip)]
        pub name: String,
        /// The value of each input: the one that was set, else its default.
        #[serde(skip)]
        pub input_values: serde_json::Map<String, serde_json::Value>,
        /// Where the document starts.
        #[serde(skip)]
        pub span: Span,
        /// Loading reported an error and left something out, so a name that leads nowhere is no news.
        #[serde(skip)]
        pub incomplete: bool,
    }

    /// What a file is called and what it is for.
    pub struct Metadata {
        /// The name. The default is the file's.
        pub name: Option<Text>,
        /// What it is for.
        pub description: Option<Text>,
        /// Who wrote it.
        pub author: Option<Text>,
        /// Its version.
        pub version: Option<Text>,
        /// Its licence.
        pub license: Option<Text>,
        /// Words to find it by.
        pub tags: Vec<Text>,
        /// A group to show it in. It does not limit what is watched.
        pub namespace: Option<Text>,
    }

    /// The operators of a Katalog.
    pub struct Spec {
        /// One operator per entry, by a lower-case name.
        pub crds: Map<Entry>,
        /// Motifs whose notes and profiles every entry may use. Their other parts are not read.
        pub imports: Vec<Import>,
        /// Finalizers for every entry that has none of its own.
        pub finalizers: Vec<Text>,
    }

    /// A value that a Katalog or Motif is given.
    #[schemars(extend("required" = ["name"]))]
    pub struct Input {
        /// The key under `.inputs`.
        pub name: Text,
        /// What it is for.
        pub description: Option<Text>,
        /// Its value when none is given.
        pub default: Option<Node>,
        /// Whether loading fails without a value.
        pub required: bool,
        /// The type that a value must have.
        pub r#type: Option<InputType>,
        /// The only values that it takes.
        pub r#enum: Vec<Text>,
        /// The least value of an `int`, `float` or `duration`.
        pub min: Option<Text>,
        /// The greatest.
        pub max: Option<Text>,
    }

    /// What a Komposer imports.
    pub struct KomposerImports {
        /// Paths of Katalogs.
        pub files: Vec<FilePath>,
    }

    /// Template functions of your own.
    pub struct Notes {
        /// The functions.
        pub functions: Vec<Note>,
        /// A file whose `functions` come before these.
        pub include: Option<FilePath>,
    }

    /// A template function.
    #[schemars(extend("required" = ["name", "expression"]))]
    pub struct Note {
        /// What templates call it.
        pub name: Text,
        /// The names of its arguments, each of which is a variable in `expression`.
        pub params: Vec<Text>,
        /// A template over the CR. It gives its text, or what it passes to `return` or `yield`.
        pub expression: Text,
        /// What it gives.
        pub description: Option<Text>,
    }

    /// A Motif that an entry uses. Its children, status fields and rules join the entry's.
    #[schemars(extend("required" = ["motif"]))]
    pub struct Import {
        /// The path of the Motif.
        pub motif: FilePath,
        /// The value of each input, which may be a template over the CR. Loading adds the defaults.
        pub with: Map<Node>,
        /// The Motif's notes, which read its `.inputs`.
        #[serde(skip)]
        pub notes: Vec<Note>,
        /// The inputs that the Motif declares.
        #[serde(skip)]
        pub inputs: Vec<Input>,
        /// The Motif, with what it includes.
        #[serde(skip)]
        pub folded: Folded,
    }

    /// A reusable part of an operator.
    pub struct Motif {
        /// `orkestra.orkspace.io/v1`. It may be left out.
        pub api_version: Option<Text>,
        /// `Motif`.
        pub kind: Option<Text>,
        /// The name and description of this file.
        pub metadata: Metadata,
        /// The values that an importer gives under `with`, read as `.inputs.<name>`.
        pub inputs: Vec<Input>,
        /// Children for the importer.
        pub resources: MotifResources,
        /// Status fields for the importer.
        pub status: Status,
        /// Rules for the importer.
        pub admission: Admission,
        /// Template functions for the importer.
        pub notes: Notes,
        /// Presets for the importer's Katalog, which keeps its own of the same name.
        pub profiles: Profiles,
    }

    /// The children of a Motif. Those listed directly join the importer's `onReconcile`.
    pub struct MotifResources {
        /// Children that join the importer's `onCreate`.
        pub on_create: MotifBlock,
        /// What joins the importer's `onReconcile`.
        #[serde(rename = "$self")]
        #[schemars(flatten)]
        pub on_reconcile: MotifBlock,
    }

    /// What a Motif adds to one block.
    pub struct MotifBlock {
        /// HTTP calls, made before the children are written.
        pub external: Vec<ExternalCall>,
        /// The children, in the order in which they are written to the cluster.
        #[serde(rename = "$self", deserialize_with = "children")]
        #[schemars(flatten, with = "ChildLists")]
        pub children: Vec<Child>,
    }
}

/// The type of an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(with = "String", extend(
    "enum" = [
        "string", "int", "integer", "float", "number", "bool", "boolean", "list", "array", "map", "object",
        "duration",
    ],
    "x-any-case" = true,
))]
pub enum InputType {
    /// Text.
    String,
    /// A whole number.
    #[serde(alias = "integer")]
    Int,
    /// Any number.
    #[serde(alias = "number")]
    Float,
    /// `true` or `false`.
    #[serde(alias = "boolean")]
    Bool,
    /// A list.
    #[serde(alias = "array")]
    List,
    /// A map.
    #[serde(alias = "object")]
    Map,
    /// Text such as `30s` or `1h30m`.
    Duration,
}

impl Input {
    /// Whether its values are text: by its `type`, or else by its default.
    pub fn is_text(&self) -> bool {
        let is_text = |default: &Node| default.to_json().is_string() && !crate::check::is_template(default);
        self.r#type.map_or_else(
            || self.default.as_ref().is_some_and(is_text),
            |wanted| matches!(wanted, InputType::String | InputType::Duration),
        )
    }
}
