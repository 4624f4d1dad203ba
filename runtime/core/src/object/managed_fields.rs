//! Our entry in a child's `managedFields`. It is most of what is kept of a child, and differs between the
//! children of one entry only in their name and their owners' uids; so those are cut out, and the rest is shared.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

/// JSON text holds no control character, so these cannot be confused with it.
const MARKS: [&str; 3] = ["\u{1}", "\u{2}", "\u{3}"];

static SHARED: LazyLock<Mutex<HashSet<Arc<str>>>> = LazyLock::new(Mutex::default);

/// The fields that we hold of one object.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ManagedFields(Arc<str>);

/// The object's name and its owners' uids, as each stands in the key of a list's item.
fn peculiar<'a>(
    name: &'a str,
    [controller, second]: [&'a str; 2],
) -> impl Iterator<Item = (String, &'static str)> {
    let keys = [("name", name), ("uid", controller), ("uid", second)].into_iter().zip(MARKS);
    let keys = keys.filter(|((_, value), _)| !value.is_empty());
    keys.map(|((key, value), mark)| (format!("\\\"{key}\\\":\\\"{value}\\\""), mark))
}

/// The one copy of a text that many objects have.
pub fn shared(text: &str) -> Arc<str> {
    let mut shared = SHARED.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(known) = shared.get(text) {
        return known.clone();
    }
    if shared.len() == shared.capacity() {
        shared.retain(|text| Arc::strong_count(text) > 1);
        let in_use = shared.len();
        shared.reserve(in_use);
    }
    let text = Arc::<str>::from(text);
    shared.insert(text.clone());
    text
}

impl ManagedFields {
    pub fn new(json: &str, name: &str, owners: [&str; 2]) -> Self {
        Self(shared(
            &peculiar(name, owners).fold(json.to_owned(), |json, (key, mark)| json.replace(&key, mark)),
        ))
    }

    pub fn json(&self, name: &str, owners: [&str; 2]) -> String {
        peculiar(name, owners).fold(self.0.to_string(), |json, (key, mark)| json.replace(mark, &key))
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
