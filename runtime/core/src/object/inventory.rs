//! The inventory label, by which each child says where the other children of its CR may be. Once a Katalog
//! drops a kind or a namespace, the operator no longer watches it, and only this label leads to the children
//! that remain there.
//!
//! Its value is a list of items: each a kind, as `Service` or `Certificate.cert-manager.io`, or a hash of the
//! namespaces that the Katalog names.

use std::collections::BTreeSet;

use crate::{KindName, schema, well_known};

pub(crate) const SEPARATOR: &str = "_";
pub(crate) const NAMESPACES: &str = "in-";
const LONGEST_VALUE: usize = 63;

pub fn join(items: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(BTreeSet::from_iter(items)).join(SEPARATOR)
}

pub fn items(value: &str) -> impl Iterator<Item = &str> {
    value.split(SEPARATOR).filter(|item| !item.is_empty())
}

pub fn item(kind: &KindName) -> String {
    let is_implied =
        |group: &str| schema::built_in_named(&kind.name).is_some_and(|it| it.type_ref.group() == group);
    match kind.group.as_deref() {
        Some(group)
            if !group.is_empty() && !is_implied(group) && kind.name.len() + group.len() < LONGEST_VALUE =>
        {
            format!("{}.{group}", kind.name)
        }
        _ => kind.name.clone(),
    }
}

/// The kind that an item names; none if it stands for namespaces.
pub fn kind(item: &str) -> Option<KindName> {
    match (item.split_once('.'), schema::built_in_named(item)) {
        _ if item.starts_with(NAMESPACES) => None,
        (Some((name, group)), _) => {
            Some(KindName { group: Some(group.into()), version: None, name: name.into() })
        }
        (None, Some(built_in)) => Some((&built_in.type_ref).into()),
        (None, None) => Some(KindName { group: None, version: None, name: item.into() }),
    }
}

pub(crate) fn label_keys() -> impl Iterator<Item = std::borrow::Cow<'static, str>> {
    [well_known::KINDS.into()]
        .into_iter()
        .chain((2..).map(|number| format!("{}-{number}", well_known::KINDS).into()))
}

/// The labels that store a value. A value too long for one label is split between its items.
pub fn labels(value: &str) -> impl Iterator<Item = (String, String)> + use<> {
    let mut parts: Vec<String> = Vec::new();
    for item in items(value) {
        match parts.last_mut().filter(|part| part.len() + item.len() < LONGEST_VALUE) {
            Some(part) => *part += &format!("{SEPARATOR}{item}"),
            None => parts.push(item.to_owned()),
        }
    }
    label_keys().map(String::from).zip(parts)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::schema::TypeRef;

    #[test]
    fn kinds_come_back_from_labels_that_the_server_accepts() {
        let types = [
            ("apps/v1", "Deployment"),
            ("v1", "Service"),
            ("serving.knative.dev/v1", "Service"),
            ("cert-manager.io/v1", "Certificate"),
            ("v1", "PersistentVolumeClaim"),
        ];
        let value = join(types.map(|(version, kind)| item(&(&TypeRef::new(version, kind)).into())));
        let (keys, parts): (Vec<_>, Vec<_>) = labels(&value).unzip();
        assert_eq!(keys, [well_known::KINDS.to_owned(), format!("{}-2", well_known::KINDS)]);
        assert!(parts.iter().all(|part| part.len() <= 63) && parts.join(SEPARATOR) == value);
        let found: BTreeSet<_> =
            items(&value).filter_map(kind).map(|kind| (kind.group.unwrap(), kind.name)).collect();
        let wanted =
            types.map(|(version, kind)| (TypeRef::new(version, kind).group().to_owned(), kind.to_owned()));
        assert_eq!(found, wanted.into());
    }
}
