//! The derives and serde attributes that all types of the model share.

/// Declares blocks of the format. Every key is camelCase and may be left out, unless the block lists it
/// under `required`; the loader reports those, so building the model from a checked tree cannot fail.
macro_rules! blocks {
    ($($block:item)*) => {$(
        #[derive(Clone, Debug, Default, serde::Deserialize, schemars::JsonSchema)]
        #[serde(default, rename_all = "camelCase")]
        $block
    )*};
}

/// Declares enums whose values are written in camelCase.
macro_rules! words {
    ($($set:item)*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Deserialize, schemars::JsonSchema)]
        #[serde(rename_all = "camelCase")]
        $set
    )*};
}

pub(super) use blocks;
pub(super) use words;
