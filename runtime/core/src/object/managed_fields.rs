//! Our entry in a child's `managedFields`, stored compactly.
//!
//! The entry is the largest part of a cached child. Among children made from one template, it differs only in
//! the child's name and its owners' uids. Those are replaced by placeholders, and the rest is interned.

use std::sync::Arc;

use super::intern::intern;

/// JSON text contains no control characters, so these cannot occur in it.
const PLACEHOLDERS: [&str; 3] = ["\u{1}", "\u{2}", "\u{3}"];

/// The fields that we own in one object.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ManagedFields(Arc<str>);

/// The object's name and its owners' uids as they appear in the keys of list items, each with its
/// placeholder.
fn per_object_keys<'a>(
    name: &'a str,
    [controller, second]: [&'a str; 2],
) -> impl Iterator<Item = (String, &'static str)> {
    let keys = [("name", name), ("uid", controller), ("uid", second)].into_iter().zip(PLACEHOLDERS);
    let keys = keys.filter(|((_, value), _)| !value.is_empty());
    keys.map(|((key, value), placeholder)| (format!("\\\"{key}\\\":\\\"{value}\\\""), placeholder))
}

impl ManagedFields {
    pub fn new(json: &str, name: &str, owners: [&str; 2]) -> Self {
        Self(intern(
            &per_object_keys(name, owners)
                .fold(json.to_owned(), |json, (key, placeholder)| json.replace(&key, placeholder)),
        ))
    }

    pub fn json(&self, name: &str, owners: [&str; 2]) -> String {
        per_object_keys(name, owners)
            .fold(self.0.to_string(), |json, (key, placeholder)| json.replace(placeholder, &key))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn siblings_share_one_text_and_each_gets_its_own_back() {
        let json = |name, uid| {
            format!(
                r#"{{"k:{{\"uid\":\"{uid}\"}}":{{}},"k:{{\"name\":\"{name}\"}}":{{}},"k:{{\"name\":\"ab\"}}":{{}}}}"#
            )
        };
        let [a, b] =
            [("a", "1"), ("b", "2")].map(|(name, uid)| ManagedFields::new(&json(name, uid), name, [uid, ""]));
        assert!(Arc::ptr_eq(&a.0, &b.0));
        assert_eq!([a.json("a", ["1", ""]), b.json("b", ["2", ""])], [json("a", "1"), json("b", "2")]);
    }
}
