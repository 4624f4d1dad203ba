//! The top level of a Katalog, a Komposer and a Motif.

use super::{
    Child, ChildLists, Entry, ExternalCall, Gateway, Header, Import, Input, KomposerImports, Lifecycle,
    MotifAdmission, Notes, Policy, Profiles, Publish, Security, Status, blocks, children,
};
use crate::{Map, Span, Text};

blocks! {
    /// A file of operators.
    ///
    /// A top-level key that starts with `x-` or `.` is ignored, so you can define YAML anchors under it.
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
        /// Your own template functions, which the format calls notes.
        pub notes: Notes,
        /// Named presets.
        pub profiles: Profiles,
        /// The webhooks of its operators.
        pub security: Security,
        /// The Go runtime's second process, which Orkestra does not need.
        pub gateway: Gateway,
        /// `crossAccess` for every entry that has none of its own.
        pub cross_access: Option<bool>,
        /// How mature it is, and where it runs.
        pub lifecycle: Lifecycle,
        /// What it demands of its imports.
        pub policy: Policy,
        /// How it is pushed.
        pub publish: Publish,
        /// The Komposers that it came through, the innermost first.
        #[serde(skip)]
        pub importers: Vec<Header>,
        /// `metadata.name`, else the file's name without its extension.
        #[serde(skip)]
        pub name: String,
        /// The value of each input: the one that was set, else its default.
        #[serde(skip)]
        pub input_values: serde_json::Map<String, serde_json::Value>,
        /// Where the document starts.
        #[serde(skip)]
        pub span: Span,
        /// Whether loading removed something because of an error. An undeclared name is then not reported,
        /// because its declaration may have been in that part.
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
        /// Keywords for searching.
        pub tags: Vec<Text>,
        /// A group to show it in. It does not limit what is watched.
        pub namespace: Option<Text>,
    }

    /// The operators of a Katalog.
    pub struct Spec {
        /// One operator per entry, by a lower-case name.
        pub crds: Map<Entry>,
        /// Motifs whose template functions and profiles every entry may use. Their other parts are ignored.
        pub imports: Vec<Import>,
        /// Finalizers for every entry that has none of its own.
        pub finalizers: Vec<Text>,
    }

    /// A reusable part of an operator.
    pub struct Motif {
        /// `orkestra.orkspace.io/v1`. It may be left out.
        pub api_version: Option<Text>,
        /// `Motif`.
        pub kind: Option<Text>,
        /// The name and description of this file.
        pub metadata: Metadata,
        /// How mature it is, and where it runs.
        pub lifecycle: Lifecycle,
        /// The values that an importer gives under `with`, read as `.inputs.<name>`.
        pub inputs: Vec<Input>,
        /// Children for the importer.
        pub resources: MotifResources,
        /// Status fields for the importer.
        pub status: Status,
        /// Rules for the importer.
        pub admission: MotifAdmission,
        /// Template functions for the importer.
        pub notes: Notes,
        /// Presets for the importing Katalog. Its own presets override any of the same name.
        pub profiles: Profiles,
    }

    /// The children of a Motif. Those that are listed directly are added to the importer's `onReconcile`.
    pub struct MotifResources {
        /// Children that are added to the importer's `onCreate`.
        pub on_create: MotifBlock,
        /// What is added to the importer's `onReconcile`.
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

impl Katalog {
    /// The keys that describe it as a whole.
    pub fn header(&self) -> Header {
        let Self { metadata, lifecycle, policy, publish, .. } = self;
        Header {
            metadata: metadata.clone(),
            lifecycle: lifecycle.clone(),
            policy: policy.clone(),
            publish: publish.clone(),
        }
    }
}
