//! What a conversion and its reverse do not give back, and how to put that back later.
//!
//! Clusters store these types, so their JSON must stay readable.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::list_items::Items;
use super::path::Failure;
use crate::json;
use crate::schema::crd;

/// What a CR had in one version, beyond the result of converting it there and back.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Remainder {
    pub fields: BTreeMap<String, Difference>,
    /// Whether a field was left out because of an error.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub failed: bool,
    /// What already failed on the way back. The CR had its own values there, so that is no error when it returns.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub expected: Vec<Failure>,
}

/// How what a CR `had` differs from what it `got` back.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Difference {
    /// It had this, and got nothing.
    Lost(Value),
    /// It had nothing, and got this.
    Added(Value),
    Changed {
        had: Value,
        got: Value,
    },
    Fields(BTreeMap<String, Difference>),
    Items {
        got: Items,
        differences: BTreeMap<usize, Difference>,
    },
}

impl Remainder {
    /// Puts back what the CR had. The version that it comes from lacks the maps in `made`, so if one of those is gone,
    /// only the fields that move there have been removed.
    pub fn restore(&self, cr: &mut Value, schema: &Value, made: &BTreeSet<Vec<String>>) {
        let mut added = Vec::new();
        for path in made.iter().filter(|path| self.has_parts_of(path)) {
            if json::get(cr, &path[..path.len() - 1]).is_object() && json::get(cr, path).is_null() {
                *json::slot(cr, path) = Map::new().into();
                added.push(path);
            }
        }
        restore(&self.fields, json::map(cr), schema);
        for path in added.into_iter().rev() {
            if json::entries(json::get(cr, path)).next().is_none() {
                json::remove(cr, path);
            }
        }
    }

    fn has_parts_of(&self, path: &[String]) -> bool {
        let parts = path.iter().try_fold(&self.fields, |fields, key| match fields.get(key) {
            Some(Difference::Fields(inner)) => Some(inner),
            _ => None,
        });
        parts.is_some()
    }
}

/// The differences between two maps.
pub(super) fn between(got: &Value, had: &Value) -> BTreeMap<String, Difference> {
    let keys = json::entries(had).chain(json::entries(got).filter(|(key, _)| had.get(key).is_none()));
    keys.filter_map(|(key, _)| Some((key.clone(), Difference::of(got.get(key), had.get(key))?))).collect()
}

/// Puts back what a map had, except where it has been edited since.
fn restore(fields: &BTreeMap<String, Difference>, map: &mut Map<String, Value>, schema: &Value) {
    for (key, difference) in fields {
        match (difference, map.get_mut(key)) {
            (Difference::Lost(had), None) => drop(map.insert(key.clone(), had.clone())),
            (Difference::Added(got), Some(current)) if json::same(current, got) => drop(map.remove(key)),
            (_, Some(current)) => difference.restore(current, crd::field(schema, key)),
            (_, None) => {}
        }
    }
}

impl Difference {
    /// `None` is an absent key, which a free-form field can tell from a null.
    fn of(got: Option<&Value>, had: Option<&Value>) -> Option<Self> {
        match (got, had) {
            (None, had) => had.cloned().map(Self::Lost),
            (got, None) => got.cloned().map(Self::Added),
            (Some(got), Some(had)) if got.is_object() && had.is_object() => {
                Some(between(got, had)).filter(|fields| !fields.is_empty()).map(Self::Fields)
            }
            (Some(Value::Array(got)), Some(Value::Array(had))) if got.len() == had.len() => {
                let of_item = |at: usize| Some((at, Self::of(got.get(at), had.get(at))?));
                let differences: BTreeMap<_, _> = (0..got.len()).filter_map(of_item).collect();
                (!differences.is_empty())
                    .then(|| Self::Items { got: Items::new(got, differences.keys().copied()), differences })
            }
            (Some(got), Some(had)) => {
                (!json::same(got, had)).then(|| Self::Changed { had: had.clone(), got: got.clone() })
            }
        }
    }

    fn restore(&self, current: &mut Value, schema: &Value) {
        match (self, current) {
            (Self::Changed { had, got }, current) if json::same(current, got) => *current = had.clone(),
            (Self::Fields(fields), Value::Object(map)) => restore(fields, map, schema),
            // Someone has filled in a part of a map that was lost as a whole.
            (Self::Lost(Value::Object(had)), Value::Object(map)) => {
                let lost = had.iter().map(|(key, value)| (key.clone(), Self::Lost(value.clone())));
                restore(&lost.collect(), map, schema);
            }
            (Self::Items { got, differences }, Value::Array(items)) => {
                for (then, now) in got.find_in(items, schema) {
                    differences.get(&then).inspect(|one| one.restore(&mut items[now], &schema["items"]));
                }
            }
            _ => {}
        }
    }
}
