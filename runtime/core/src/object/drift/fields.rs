//! Compares a manifest with one entry of `managedFields`.

use std::fmt;

use orkestra_functions::billionths;
use orkestra_template::to_text;
use serde_json::{Map, Value, json};

use crate::json;
use crate::schema::{Schema, Shape};

/// The path to one value of a manifest.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FieldPath(Vec<Step<String>>);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Step<K> {
    Key(K),
    Item(usize),
}

impl FieldPath {
    /// The fields of a manifest that are not in `set`, which is the `fieldsV1` of one field manager.
    pub(super) fn all_outside(set: &Value, manifest: &Value, schema: &Schema) -> Vec<Self> {
        let mut walk = Walk::default();
        walk.map(set, manifest, schema);
        walk.outside
    }

    /// As [`Self::all_outside`], plus the fields for which the set cannot tell: empty lists, and the keys of
    /// a map that is in the set without any keys.
    pub(super) fn all_outside_or_empty(set: &Value, manifest: &Value, schema: &Schema) -> Vec<Self> {
        let mut walk = Walk { includes_uncertain: true, ..Walk::default() };
        walk.map(set, manifest, schema);
        walk.outside
    }

    pub(crate) fn value_in<'a>(&self, manifest: &'a Value) -> &'a Value {
        self.0.iter().fold(manifest, |value, step| match step {
            Step::Key(key) => &value[key],
            Step::Item(at) => &value[at],
        })
    }

    /// Removes this field. An item of a list is not removed, since that would shift the indexes in other
    /// paths.
    pub(crate) fn remove_from(&self, manifest: &mut Value) {
        let Some((Step::Key(last), parents)) = self.0.split_last() else { return };
        let parent = parents.iter().try_fold(manifest, |value, step| match step {
            Step::Key(key) => value.get_mut(key),
            Step::Item(at) => value.get_mut(at),
        });
        parent.and_then(Value::as_object_mut).map(|parent| parent.remove(last));
    }

    /// Whether a set has this field of a manifest or, if the field is a list's item, any item of that list.
    pub(crate) fn is_touched_by(&self, mut set: &Value, mut manifest: &Value) -> bool {
        for (at, step) in self.0.iter().enumerate() {
            (set, manifest) = match step {
                Step::Key(key) => (&set[format!("f:{key}")], &manifest[key]),
                Step::Item(_) if at + 1 == self.0.len() => break,
                Step::Item(index) => {
                    let members = set.as_object().map(members).unwrap_or_default();
                    (member(&members, &manifest[index]).unwrap_or(&Value::Null), &manifest[index])
                }
            };
        }
        !set.is_null()
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(at, step)| match step {
            Step::Key(key) => write!(f, "{}{}", if at == 0 { "" } else { "." }, key.escape_debug()),
            Step::Item(index) => write!(f, "[{index}]"),
        })
    }
}

/// One value of a live object that a field manager owns.
pub(crate) struct OwnedField {
    /// As the API server's errors spell it.
    pub path: String,
    /// The least manifest that sets it.
    pub manifest: Value,
}

impl OwnedField {
    /// `set` is the `fieldsV1` of the field manager.
    pub fn all(set: &Value, live: &Value) -> Vec<Self> {
        let Some(parts) = set.as_object().filter(|parts| !parts.is_empty()) else {
            return vec![Self { path: String::new(), manifest: live.clone() }];
        };
        let (mut all, members) = (Vec::new(), members(parts));
        let mut add = |step: String, set: &Value, live: &Value, wrap: &dyn Fn(Value) -> Value| {
            all.extend(Self::all(set, live).into_iter().map(|Self { path, manifest }| {
                let dot = if path.is_empty() || path.starts_with('[') { "" } else { "." };
                Self { path: format!("{step}{dot}{path}"), manifest: wrap(manifest) }
            }));
        };
        for (key, value) in json::entries(live) {
            if let Some(inner) = parts.get(&format!("f:{key}")) {
                add(key.clone(), inner, value, &|manifest| json!({key: manifest}));
            }
        }
        for (at, item) in json::items(live).iter().enumerate() {
            let Some(inner) = member(&members, item) else { continue };
            let keys = members.iter().filter(|it| it.0 && std::ptr::eq(it.2, inner)).map(|it| &it.1);
            add(format!("[{at}]"), inner, item, &|mut manifest| {
                keys.clone().flat_map(json::entries).for_each(|(key, value)| manifest[key] = value.clone());
                json!([manifest])
            });
        }
        all
    }
}

#[derive(Default)]
struct Walk<'a> {
    path: Vec<Step<&'a str>>,
    outside: Vec<FieldPath>,
    includes_uncertain: bool,
}

impl<'a> Walk<'a> {
    fn map(&mut self, set: &Value, value: &'a Value, schema: &Schema) {
        for (key, value) in value.as_object().into_iter().flatten() {
            self.path.push(Step::Key(key));
            if !self.is_identity() {
                self.key(&set[format!("f:{key}")], key, value, schema);
            }
            self.path.pop();
        }
    }

    /// The server does not track the fields that identify an object.
    fn is_identity(&self) -> bool {
        const IN_METADATA: [&str; 6] =
            ["name", "namespace", "uid", "resourceVersion", "creationTimestamp", "generation"];
        match self.path[..] {
            [Step::Key("apiVersion" | "kind")] => true,
            [Step::Key("metadata"), Step::Key(key)] => IN_METADATA.contains(&key),
            _ => false,
        }
    }

    fn key(&mut self, set: &Value, key: &str, value: &'a Value, parent: &Schema) {
        let schema = parent.field(key).unwrap_or(Schema::any());
        match (set.as_object(), value) {
            (_, Value::Null) => {}
            // A map with no keys in the set is either atomic, or a free-form map whose keys all have other
            // owners now.
            (Some(parts), Value::Object(_))
                if parts.is_empty()
                    && (schema.atomic || (parent.declares(key) && !self.includes_uncertain)) => {}
            (None, Value::Object(map)) if map.is_empty() || schema.atomic => self.record(),
            (_, Value::Object(_)) => self.map(set, value, schema),
            (Some(parts), Value::Array(items)) if !parts.is_empty() => {
                self.items(parts, items, schema.item().unwrap_or(Schema::any()));
            }
            // An empty list that merges by key never appears in the set.
            (None, Value::Array(items)) if items.is_empty() && !schema.atomic && !self.includes_uncertain => {
            }
            (None, _) => self.record(),
            (Some(_), _) => {}
        }
    }

    fn items(&mut self, set: &Map<String, Value>, items: &'a [Value], schema: &Schema) {
        let members = members(set);
        for (at, item) in items.iter().enumerate() {
            self.path.push(Step::Item(at));
            match member(&members, item) {
                Some(inner) if inner.as_object().is_some_and(Map::is_empty) => {}
                Some(inner) => self.map(inner, item, schema),
                None => self.record(),
            }
            self.path.pop();
        }
    }

    fn record(&mut self) {
        let own = |step: &Step<&str>| match *step {
            Step::Key(key) => Step::Key(key.to_owned()),
            Step::Item(at) => Step::Item(at),
        };
        self.outside.push(FieldPath(self.path.iter().map(own).collect()));
    }
}

/// One item of a list in a set: whether keys identify it, those keys or else its value, and its own set.
type Member<'a> = (bool, Value, &'a Value);

fn members(set: &Map<String, Value>) -> Vec<Member<'_>> {
    let parse = |key: &str| {
        let (form, identity) = key.split_once(':')?;
        Some((form == "k", serde_json::from_str(identity).ok()?))
    };
    set.iter()
        .filter_map(|(key, inner)| parse(key).map(|(by_keys, identity)| (by_keys, identity, inner)))
        .collect()
}

fn member<'a>(members: &[Member<'a>], item: &Value) -> Option<&'a Value> {
    let is_it = |(by_keys, identity, _): &&Member<'a>| match identity.as_object().filter(|_| *by_keys) {
        Some(keys) => keys.iter().all(|(key, value)| item.get(key).is_none_or(|ours| ours == value)),
        None => identity == item,
    };
    // The server defaults a key that we left out, such as a port's protocol, so several members may match.
    // Ours is the one in which we own only the keys that we sent.
    let mismatches = |(_, identity, inner): &&Member<'a>| {
        let keys = identity.as_object().into_iter().flat_map(Map::keys);
        keys.filter(|key| item.get(key).is_none() && !inner[format!("f:{key}")].is_null()).count()
    };
    members.iter().filter(is_it).min_by_key(mismatches).map(|(.., inner)| *inner)
}

/// Whether a manifest has every field of a set, each with the value that the live object has.
pub(super) fn agree_within(set: &Value, live: &Value, manifest: &Value, schema: &Schema) -> bool {
    let parts = set.as_object().filter(|parts| parts.keys().any(|key| key != "."));
    match (parts, manifest) {
        (_, Value::Null) => false,
        (None, Value::Object(map)) if map.is_empty() => true,
        // The server stores `0.5` as `500m`.
        (None, _) if schema.shape == Shape::Quantity => {
            billionths(&to_text(live)).is_some_and(|stored| billionths(&to_text(manifest)) == Some(stored))
        }
        (None, _) => json::same(live, manifest),
        (Some(parts), Value::Array(items)) => {
            let members = members(parts);
            let agrees = |item: &Value| {
                member(&members, item).is_some_and(|own| {
                    let is_same =
                        |other: &&Value| member(&members, other).is_some_and(|it| std::ptr::eq(it, own));
                    json::items(live)
                        .iter()
                        .filter(is_same)
                        .any(|live| agree_within(own, live, item, schema.item().unwrap_or(Schema::any())))
                })
            };
            members.len() == items.len() && items.iter().all(agrees)
        }
        (Some(parts), _) => parts.iter().all(|(key, inner)| {
            key.strip_prefix("f:").is_none_or(|key| {
                agree_within(inner, &live[key], &manifest[key], schema.field(key).unwrap_or(Schema::any()))
            })
        }),
    }
}
