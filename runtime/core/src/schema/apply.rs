//! Merges values as a server-side apply does.

use serde_json::Value;

use super::{Schema, Shape};

impl Schema {
    /// Merges `applied` into `base`: maps by key, lists by their merge keys, and sets by value.
    pub fn apply(&self, base: &mut Value, applied: Value) {
        match (base, applied) {
            (Value::Object(base), Value::Object(applied)) if !self.atomic => {
                for (key, value) in applied {
                    let schema = self.field(&key).unwrap_or(Self::any());
                    schema.apply(base.entry(key).or_insert(Value::Null), value);
                }
            }
            (Value::Array(base), Value::Array(applied)) if self.merges_items() => {
                for item in applied {
                    match base.iter_mut().find(|known| self.is_same_item(known, &item)) {
                        Some(known) => self.item().unwrap_or(Self::any()).apply(known, item),
                        None => base.push(item),
                    }
                }
            }
            (base, applied) => *base = applied,
        }
    }

    /// Whether this is a list whose items can have different owners.
    pub fn merges_items(&self) -> bool {
        let is_set = !self.atomic && self.item().is_some_and(|item| item.shape == Shape::String);
        is_set || !self.merge_keys.is_empty()
    }

    /// Whether two items of this list are one. A key that either leaves out has its default.
    fn is_same_item(&self, a: &Value, b: &Value) -> bool {
        let agree = |key: &String| a[key] == b[key] || a[key].is_null() || b[key].is_null();
        self.merge_keys
            .first()
            .map_or(a == b, |first| a[first] == b[first] && self.merge_keys.iter().all(agree))
    }
}
