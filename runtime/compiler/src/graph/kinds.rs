//! Finds the operators of a kind, which a Katalog may name by its singular or plural as well.

use std::collections::HashMap;

use orkestra_core::{KindName, Operator};

/// Operators by the kind of their CRs.
pub(super) struct ByKind<'a>(HashMap<String, Vec<(usize, &'a KindName)>>);

impl<'a> ByKind<'a> {
    pub fn of(operators: &[&'a Operator]) -> Self {
        let mut index = HashMap::<_, Vec<_>>::new();
        for (at, operator) in operators.iter().enumerate() {
            index.entry(stem(&operator.primary.kind.name)).or_default().push((at, &operator.primary.kind));
        }
        Self(index)
    }

    /// The operators whose kind may have this name, in any group.
    pub fn named(&self, name: &str) -> impl Iterator<Item = (usize, &'a KindName)> {
        let similar = self.0.get(&stem(name)).into_iter().flatten().copied();
        similar.filter(move |(_, kind)| same_name(&kind.name, name))
    }

    /// The operators whose CRs may be of this kind, in any version.
    pub fn reconciling(&self, kind: &KindName) -> impl Iterator<Item = usize> {
        let fits =
            |other: &KindName| kind.group.as_ref().zip(other.group.as_ref()).is_none_or(|(a, b)| a == b);
        self.named(&kind.name).filter(move |(_, other)| fits(other)).map(|(at, _)| at)
    }
}

/// What a kind's singular and plural have in common.
fn stem(name: &str) -> String {
    name.to_lowercase().trim_end_matches(['s', 'e', 'i', 'y']).to_owned()
}

/// Whether two names may refer to the same kind. A name with capitals is never a plural.
pub(super) fn same_name(a: &str, b: &str) -> bool {
    let is_plural = |plural: &str, singular: &str| {
        let singular = singular.to_lowercase();
        matches!(plural.strip_prefix(&singular), Some("s" | "es"))
            || singular.strip_suffix('y').is_some_and(|stem| plural.strip_prefix(stem) == Some("ies"))
    };
    a.eq_ignore_ascii_case(b) || is_plural(a, b) || is_plural(b, a)
}
