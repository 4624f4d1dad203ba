//! The newest layout of a Katalog, key for key. Older layouts and includes are folded into it on loading.
//!
//! The doc comments on keys are also their descriptions in editors.

pub mod adapter;
mod admission;
mod child;
mod condition;
mod document;
mod emit;
mod entry;
mod external;
mod observe;
mod operator_box;
mod profile;
mod reconcile;
mod remote;
pub mod simulation;
mod values;

pub use admission::*;
pub use child::*;
pub use condition::*;
pub use document::*;
pub use emit::*;
pub use entry::*;
pub use external::*;
pub use observe::*;
pub use operator_box::*;
pub use profile::*;
pub use reconcile::*;
pub use remote::*;
pub use values::*;

/// Declares blocks of the format. Every key is camelCase and may be left out, unless the block lists it
/// under `required`; the loader reports those, so building the model from a checked tree cannot fail.
macro_rules! blocks {
    ($($block:item)*) => {$(
        #[derive(Clone, Debug, Default, serde::Deserialize, schemars::JsonSchema)]
        #[serde(default, rename_all = "camelCase")]
        $block
    )*};
}

/// Declares closed sets of camelCase words.
macro_rules! words {
    ($($set:item)*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Deserialize, schemars::JsonSchema)]
        #[serde(rename_all = "camelCase")]
        $set
    )*};
}

pub(crate) use blocks;
pub(crate) use words;
