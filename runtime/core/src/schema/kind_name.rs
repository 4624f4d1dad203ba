//! A kind as a Katalog names it, before discovery has resolved it.

use std::fmt;

use super::TypeRef;

/// A kind as a Katalog names it, perhaps only in part.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct KindName {
    /// Any group if absent; the core group is empty.
    pub group: Option<String>,
    /// The preferred version if absent.
    pub version: Option<String>,
    /// The kind, its singular or its plural.
    pub name: String,
}

impl KindName {
    /// Whether this may name the given type. The plural is guessed, since the type may not be installed.
    pub fn may_mean(&self, type_ref: &TypeRef) -> bool {
        let (name, kind) = (self.name.to_lowercase(), type_ref.kind.to_lowercase());
        self.group.as_ref().is_none_or(|group| group == type_ref.group())
            && self.version.as_ref().is_none_or(|version| version == type_ref.version())
            && name
                .strip_prefix(kind.trim_end_matches('y'))
                .is_some_and(|ending| ["", "y", "s", "es", "ys", "ies"].contains(&ending))
    }

    /// The exact type, if group and version are both given.
    pub fn exact(&self) -> Option<TypeRef> {
        let (group, version) = (self.group.as_ref()?, self.version.as_ref()?);
        let api_version = if group.is_empty() { version.clone() } else { format!("{group}/{version}") };
        Some(TypeRef { api_version, kind: self.name.clone() })
    }
}

impl From<&TypeRef> for KindName {
    fn from(type_ref: &TypeRef) -> Self {
        Self {
            group: Some(type_ref.group().to_owned()),
            version: Some(type_ref.version().to_owned()),
            name: type_ref.kind.clone(),
        }
    }
}

impl fmt::Display for KindName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.exact(), &self.group) {
            (Some(exact), _) => exact.fmt(f),
            (None, Some(group)) if !group.is_empty() => write!(f, "{} ({group})", self.name),
            (None, _) => f.write_str(&self.name),
        }
    }
}

/// The usual plural of a kind, in lower case.
pub fn plural_of(kind: &str) -> String {
    let singular = kind.to_lowercase();
    match singular.strip_suffix('y').filter(|stem| !stem.ends_with(['a', 'e', 'i', 'o', 'u'])) {
        Some(stem) => format!("{stem}ies"),
        None if ["s", "x", "z", "ch", "sh"].iter().any(|ending| singular.ends_with(ending)) => {
            singular + "es"
        }
        None => singular + "s",
    }
}
