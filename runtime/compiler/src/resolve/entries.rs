//! The entries of all loaded Katalogs, before they are compiled.

use orkestra_katalog::Text;
use orkestra_katalog::model::{Entry, Katalog};

use super::known_kinds::KnownKinds;
use super::manifests::PrimaryKind;

/// An enabled entry, with the kind that it reconciles.
pub(crate) struct DeclaredEntry<'a> {
    pub katalog: &'a Katalog,
    pub name: &'a Text,
    pub entry: &'a Entry,
    pub primary: PrimaryKind,
}

/// The entries and kinds that an entry can refer to.
#[derive(Clone, Copy)]
pub(crate) struct Entries<'a> {
    pub enabled: &'a [DeclaredEntry<'a>],
    pub disabled: &'a [(&'a Text, &'a Entry)],
    pub known_kinds: &'a KnownKinds,
}
