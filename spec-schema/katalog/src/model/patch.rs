//! An item of `patches`: fields to set on an object that is not a child.

use super::{Conditions, ForEach, blocks};
use crate::{Node, Text};

blocks! {
    /// Fields to set on an existing object. Without `apiVersion`, `kind` and `name`, that is the CR itself.
    #[schemars(extend("required" = ["apply"]))]
    pub struct Patch {
        /// The object's group and version.
        pub api_version: Option<Text>,
        /// Its kind.
        pub kind: Option<Text>,
        /// Its name, which may be a template.
        pub name: Option<Text>,
        /// Its namespace, which may be a template. The default is the CR's.
        pub namespace: Option<Text>,
        /// The fields, as a part of a manifest. Every value may be a template.
        pub apply: Node,
        /// The patch is wanted only if all of these conditions are true.
        pub when: Conditions,
        /// The patch is wanted only if at least one of these conditions is true.
        pub or: Conditions,
        /// Repeats the patch for each item of a list or map.
        pub for_each: Option<ForEach>,
        /// Take over fields to which someone else has given another value. Withdrawing the patch then removes them.
        pub force_conflict: bool,
    }
}
