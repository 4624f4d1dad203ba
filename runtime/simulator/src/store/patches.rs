//! Keeps track of which fields each patch owns, as server-side apply does.

use std::collections::BTreeMap;

use orkestra_core::schema::Schema;
use orkestra_core::{ApiError, json};
use serde_json::{Value, json};

/// The fields that each field manager has last applied.
#[derive(Clone, Default)]
pub struct Patches(BTreeMap<String, Vec<Field>>);

#[derive(Clone)]
struct Field {
    path: Vec<Step>,
    value: Value,
    /// Whether the object had this value before any patch, so that it outlasts them.
    is_shared: bool,
}

#[derive(Clone, PartialEq)]
enum Step {
    Key(String),
    /// The merge keys of a list's item, or its whole value in a set.
    Item(Value),
}

impl Patches {
    /// Applies a manager's fields to `object`, and withdraws those that it has left out.
    pub fn apply(
        &mut self,
        (object, schema): (&mut Value, &Schema),
        body: &Value,
        manager: &str,
        force: bool,
    ) -> Result<(), ApiError> {
        let mut body = body.clone();
        for path in [&["apiVersion"][..], &["kind"], &["metadata", "name"], &["metadata", "namespace"]] {
            json::remove(&mut body, path);
        }
        let mut fields = Vec::new();
        flatten(&body, schema, &mut Vec::new(), &mut fields);
        fields.retain(|field| field.path != [Step::Key("metadata".into())]);
        for field in &mut fields {
            let Some(live) = find(object, &field.path).filter(|_| field.value != json!({})) else { continue };
            let holders = Vec::from_iter(self.holders(&field.path, live));
            let is_foreign = holders.is_empty() || holders.iter().any(|(_, held)| held.is_shared);
            field.is_shared = is_foreign && json::same(live, &field.value);
            let other = holders.iter().map(|(by, _)| *by).find(|by| *by != manager);
            if let Some(other) = other.or(is_foreign.then_some("someone else"))
                && !force
                && !json::same(live, &field.value)
            {
                let message = format!("Apply failed with 1 conflict: conflict with {other:?}: {field}");
                return Err(ApiError { code: 409, message });
            }
        }
        for old in self.0.remove(manager).unwrap_or_default() {
            let is_still_set = fields.iter().any(|field| field.path == old.path);
            if !is_still_set
                && !old.is_shared
                && old.is_in(object)
                && self.holders(&old.path, &old.value).next().is_none()
            {
                remove(object, &old.path);
            }
        }
        schema.apply(object, body);
        self.0.extend((!fields.is_empty()).then(|| (manager.to_owned(), fields)));
        Ok(())
    }

    fn holders<'a>(
        &'a self,
        path: &'a [Step],
        value: &'a Value,
    ) -> impl Iterator<Item = (&'a str, &'a Field)> {
        let all =
            self.0.iter().flat_map(|(manager, fields)| fields.iter().map(move |it| (manager.as_str(), it)));
        all.filter(move |(_, field)| field.path == path && json::same(&field.value, value))
    }

    /// Their entries in `managedFields`. A field that someone has changed since is no longer theirs.
    pub fn managed_fields<'a>(&'a self, object: &'a Value) -> impl Iterator<Item = Value> {
        self.0.iter().map(|(manager, fields)| {
            let mut set = json!({});
            for field in fields.iter().filter(|field| field.is_in(object)) {
                let names = field.path.iter().map(|step| match step {
                    Step::Key(key) => format!("f:{key}"),
                    Step::Item(keys @ Value::Object(_)) => format!("k:{keys}"),
                    Step::Item(value) => format!("v:{value}"),
                });
                json::map(json::slot(&mut set, &Vec::from_iter(names)));
            }
            json!({"manager": manager, "operation": "Apply", "fieldsV1": set})
        })
    }
}

impl Field {
    fn is_in(&self, object: &Value) -> bool {
        find(object, &self.path).is_some_and(|live| json::same(live, &self.value))
    }
}

impl std::fmt::Display for Field {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.path.iter().try_for_each(|step| match step {
            Step::Key(key) => write!(f, ".{key}"),
            Step::Item(keys) => write!(f, "[{keys}]"),
        })
    }
}

fn flatten(value: &Value, schema: &Schema, path: &mut Vec<Step>, fields: &mut Vec<Field>) {
    let inner: Vec<_> = match value {
        Value::Object(map) if !schema.atomic && !map.is_empty() => {
            map.iter().map(|(key, value)| (Step::Key(key.clone()), value, schema.field(key))).collect()
        }
        Value::Array(items) if schema.merges_items() => {
            let identity = |item: &Value| {
                let keys = json::entries(item).filter(|(key, _)| schema.merge_keys.contains(key));
                if item.is_object() {
                    keys.map(|(key, it)| (key.clone(), it.clone())).collect()
                } else {
                    item.clone()
                }
            };
            items.iter().map(|item| (Step::Item(identity(item)), item, schema.item())).collect()
        }
        _ => return fields.push(Field { path: path.clone(), value: value.clone(), is_shared: false }),
    };
    for (step, value, schema) in inner {
        path.push(step);
        flatten(value, schema.unwrap_or(Schema::any()), path, fields);
        path.pop();
    }
}

fn position(list: &Value, identity: &Value) -> Option<usize> {
    json::items(list).iter().position(|item| match identity {
        Value::Object(keys) => keys.iter().all(|(key, value)| item[key] == *value),
        value => item == value,
    })
}

fn find<'a>(object: &'a Value, path: &[Step]) -> Option<&'a Value> {
    path.iter().try_fold(object, |value, step| match step {
        Step::Key(key) => value.get(key),
        Step::Item(identity) => value.get(position(value, identity)?),
    })
}

/// Removes a field, and what that leaves empty. An item goes with its merge key.
fn remove(value: &mut Value, path: &[Step]) {
    let is_empty = |value: &Value| *value == json!({}) || *value == json!([]);
    match path {
        [] => {}
        [Step::Key(key), rest @ ..] => {
            value.get_mut(key).into_iter().for_each(|inner| remove(inner, rest));
            if rest.is_empty() || is_empty(&value[key]) {
                json::remove(value, &[key]);
            }
        }
        [Step::Item(identity), rest @ ..] => {
            let Some((at, items)) = position(value, identity).zip(value.as_array_mut()) else { return };
            match rest {
                [Step::Key(key)] if identity.get(key).is_some() => drop(items.remove(at)),
                [] => drop(items.remove(at)),
                _ => remove(&mut items[at], rest),
            }
        }
    }
}
