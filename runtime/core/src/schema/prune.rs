//! Drops what an API server would not store, so that it is not written again in every reconcile.

use serde_json::Value;

use super::{Schema, Shape};

impl Schema {
    /// Removes the keys that this schema rules out, and returns their dotted paths, each once.
    ///
    /// A list adds no step to a path. Values of the wrong type are left for [`Schema::coerce`] to report.
    pub fn prune(&self, value: &mut Value) -> Vec<String> {
        let mut removed = Vec::new();
        self.prune_under(&mut String::new(), value, &mut removed);
        removed.sort_unstable();
        removed.dedup();
        removed
    }

    fn prune_under(&self, prefix: &mut String, value: &mut Value, removed: &mut Vec<String>) {
        match (&self.shape, value) {
            (Shape::List(item), Value::Array(items)) => {
                items.iter_mut().for_each(|value| item.prune_under(prefix, value, removed));
            }
            (Shape::Object { .. }, Value::Object(map)) => map.retain(|key, value| {
                let Some(field) = self.field(key) else {
                    removed.push(format!("{prefix}{key}"));
                    return false;
                };
                let length = prefix.len();
                prefix.extend([key, "."]);
                field.prune_under(prefix, value, removed);
                prefix.truncate(length);
                true
            }),
            _ => {}
        }
    }
}
