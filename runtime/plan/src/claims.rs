//! Our entry in a child's `managedFields`. It is most of what is kept of a child, and differs between the
//! children of one entry only in their name and their owner's uid; so those are cut out, and the rest is shared.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

/// JSON text holds no control character, so these cannot be confused with it.
const MARKS: [&str; 2] = ["\u{1}", "\u{2}"];

static SHARED: LazyLock<Mutex<HashSet<Arc<str>>>> = LazyLock::new(Mutex::default);

/// The fields that we hold of one object.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Claims(Arc<str>);

/// The object's name and its owner's uid, as each stands in the key of a list's item.
fn peculiar(name: &str, owner: &str) -> [String; 2] {
    [format!("\\\"name\\\":\\\"{name}\\\""), format!("\\\"uid\\\":\\\"{owner}\\\"")]
}

/// The one copy of a text that many objects have.
pub(crate) fn shared(text: &str) -> Arc<str> {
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

impl Claims {
    pub(crate) fn new(json: &str, name: &str, owner: &str) -> Self {
        let [name, owner] = peculiar(name, owner);
        Self(shared(&json.replace(&name, MARKS[0]).replace(&owner, MARKS[1])))
    }

    pub(crate) fn json(&self, name: &str, owner: &str) -> String {
        let [name, owner] = peculiar(name, owner);
        self.0.replace(MARKS[0], &name).replace(MARKS[1], &owner)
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
        let [a, b] = [("a", "1"), ("b", "2")].map(|(name, uid)| Claims::new(&json(name, uid), name, uid));
        assert!(Arc::ptr_eq(&a.0, &b.0));
        assert_eq!([a.json("a", "1"), b.json("b", "2")], [json("a", "1"), json("b", "2")]);
    }
}
