//! Converts an entry of `managedFields`, so that its manager owns the same values under their new names.

use serde_json::{Map, Value, json};

use super::path::{Path, Rename};
use crate::json;

impl Path {
    /// Changes the `fieldsV1` of an entry from this path's source to its target.
    pub fn convert_field_set(&self, fields: &mut Value) {
        let Some(owned) = fields.get("f:spec").cloned() else { return };
        let mut spec = if self.copies { owned.clone() } else { json!({}) };
        rename_all(&mut spec, &Vec::from_iter(&self.renames), 0);
        for (source, target) in &self.derived {
            if let Value::Object(below) = json::get(&owned, &members(source)) {
                // A list or a map that is carried over keeps the owners of its parts.
                let is_carried = source.last() == target.last();
                json::map(json::slot(&mut spec, &members(target)))
                    .extend(below.clone().into_iter().filter(|_| is_carried));
            }
        }
        fields["f:spec"] = spec;
    }
}

/// `depth` is how many of the renames' lists have been entered.
fn rename_all(set: &mut Value, renames: &[&Rename], depth: usize) {
    let mut lists: Vec<_> = renames.iter().filter_map(|rename| rename.lists.get(depth)).collect();
    lists.sort();
    lists.dedup();
    for list in lists {
        let Value::Object(items) = json::get(set, &members(list)).clone() else { continue };
        let inside: Vec<_> =
            renames.iter().copied().filter(|rename| rename.lists.get(depth) == Some(list)).collect();
        let convert = |(key, mut item): (String, Value)| {
            rename_all(&mut item, &inside, depth + 1);
            (item_key(&key, &inside, depth + 1).unwrap_or(key), item)
        };
        *json::slot(set, &members(list)) = items.into_iter().map(convert).collect();
    }
    let here = renames.iter().filter(|rename| rename.lists.len() == depth);
    let taken: Vec<_> =
        here.filter_map(|rename| Some((&rename.to, json::remove(set, &members(&rename.from))?))).collect();
    taken.into_iter().for_each(|(to, owned)| *json::slot(set, &members(to)) = owned);
}

/// The `k:{…}` that names an item, with the new names of its keys.
fn item_key(key: &str, renames: &[&Rename], depth: usize) -> Option<String> {
    let keys: Map<String, Value> = serde_json::from_str(key.strip_prefix("k:")?).ok()?;
    let new_name = |name: String| {
        let rename =
            renames.iter().find(|rename| rename.lists.len() == depth && rename.from == [name.as_str()]);
        rename.map_or(name, |rename| rename.to.join("."))
    };
    let mut keys: Value = keys.into_iter().map(|(name, value)| (new_name(name), value)).collect();
    keys.sort_all_objects();
    Some(format!("k:{keys}"))
}

fn members(path: &[String]) -> Vec<String> {
    path.iter().map(|key| format!("f:{key}")).collect()
}
