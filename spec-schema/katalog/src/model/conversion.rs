//! `admission.conversion`: how a CR of one version becomes one of another.

use super::{FilePath, blocks};
use crate::{Map, Node, Spanned, Text};

blocks! {
    /// How a CR of one version becomes one of another.
    pub struct Conversion {
        /// The version in which CRs are stored. The default is the CRD's, or with `schema` the entry's.
        pub storage_version: Option<Text>,
        /// The conversions. They are chained where two versions have none between them.
        pub paths: Vec<Spanned<ConversionPath>>,
        /// `false` leaves the webhook's address and CA in the CRD to someone else.
        #[serde(rename = "updateCRD")]
        pub update_crd: Option<bool>,
        /// A file whose `paths` come before these.
        pub include: Option<FilePath>,
    }

    /// A conversion between two versions. Without `spec` or `set`, it works in both directions.
    #[schemars(extend("required" = ["from", "to"]))]
    pub struct ConversionPath {
        /// A version, such as `v1`.
        pub from: Text,
        /// Another version.
        pub to: Text,
        /// Fields that move, as in `{size: replicas}`. Every other field is copied.
        pub rename: Map<Text>,
        /// Fields that are computed after the copy. The values are templates over the source CR.
        pub set: Node,
        /// The whole new `spec`, in place of a copy. The values are templates over the source CR.
        pub spec: Node,
        /// Fields that the other version is meant to lack. They are kept in an annotation.
        pub omit: Vec<Text>,
    }
}
