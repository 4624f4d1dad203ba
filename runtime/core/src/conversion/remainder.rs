//! What a conversion and its reverse do not give back, and how to put that back later.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::path::Failure;
use crate::json;

/// The parts in which a CR differed from the result of converting it there and back. Lists are kept whole. Clusters
/// store this, so its JSON must stay readable.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Remainder {
    /// What the CR had.
    had: Value,
    /// What came back in its place.
    got: Value,
    /// Whether a field was left out because of an error.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub failed: bool,
    /// What already failed on the way back. The CR had its own values there, so that is no error when it returns.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub expected: Vec<Failure>,
}

impl Remainder {
    pub fn between(got: &Value, had: &Value) -> Option<Self> {
        if json::same(got, had) && has_same_keys(got, had) {
            return None;
        }
        let (Value::Object(got), Value::Object(had)) = (got, had) else {
            return Some(Self { had: had.clone(), got: got.clone(), ..Self::default() });
        };
        let (mut got_parts, mut had_parts) = (Map::new(), Map::new());
        for key in had.keys().chain(got.keys().filter(|key| !had.contains_key(*key))) {
            let parts = match (got.get(key), had.get(key)) {
                (Some(got), Some(had)) => Self::between(got, had).map(|part| (part.got, part.had)).unzip(),
                (got, had) => (got.cloned(), had.cloned()),
            };
            got_parts.extend(parts.0.map(|part| (key.clone(), part)));
            had_parts.extend(parts.1.map(|part| (key.clone(), part)));
        }
        Some(Self { had: had_parts.into(), got: got_parts.into(), ..Self::default() })
    }

    /// `current` with what the CR had, wherever it still has what came back then.
    pub fn restore(&self, current: &Value) -> Value {
        merge(Some(current), Some(&self.got), Some(&self.had))
            .filter(Value::is_object)
            .unwrap_or_else(|| current.clone())
    }
}

/// [`json::same`] takes a null for an absent key, but a free-form field can tell them apart.
fn has_same_keys(a: &Value, b: &Value) -> bool {
    let in_both =
        |(key, inner): (&String, &Value)| b.get(key).is_some_and(|other| has_same_keys(inner, other));
    json::entries(a).count() == json::entries(b).count()
        && json::entries(a).all(in_both)
        && json::items(a).iter().zip(json::items(b)).all(|(a, b)| has_same_keys(a, b))
}

/// A three-way merge, in which an edit since the conversion wins. `None` is an absent key.
fn merge(current: Option<&Value>, got: Option<&Value>, had: Option<&Value>) -> Option<Value> {
    match (current, got, had) {
        (Some(Value::Object(current)), None | Some(Value::Object(_)), Some(Value::Object(had))) => {
            let mut merged = current.clone();
            let got = got.unwrap_or(&Value::Null);
            for key in
                had.keys().chain(json::entries(got).map(|(key, _)| key).filter(|key| !had.contains_key(*key)))
            {
                match merge(current.get(key), got.get(key), had.get(key)) {
                    Some(value) => merged.insert(key.clone(), value),
                    None => merged.remove(key),
                };
            }
            Some(merged.into())
        }
        (None, None, _) => had.cloned(),
        (Some(current), Some(got), _) if json::same(current, got) => had.cloned(),
        (Some(Value::Array(current)), Some(Value::Array(got)), Some(Value::Array(had)))
            if got.len() == had.len() =>
        {
            let restore = |(item, origin): (&Value, Option<usize>)| match origin {
                Some(at) => merge(Some(item), Some(&got[at]), Some(&had[at])),
                None => Some(item.clone()),
            };
            Some(current.iter().zip(origins(current, got)).filter_map(restore).collect())
        }
        _ => current.cloned(),
    }
}

/// For each item of an edited list, the index that it had before: that of an equal item, else of one with the same
/// `name`, else its own if no item was added or removed.
fn origins(edited: &[Value], before: &[Value]) -> Vec<Option<usize>> {
    // The search is quadratic, and a CR's author chooses both lists.
    const MOST_PAIRS: usize = 1 << 20;
    if edited.len().saturating_mul(before.len()) > MOST_PAIRS {
        return Vec::from_iter((0..edited.len()).map(|at| (edited.len() == before.len()).then_some(at)));
    }
    let mut origins = vec![None; edited.len()];
    let mut is_taken = vec![false; before.len()];
    let tests: [&dyn Fn(usize, usize) -> bool; 3] = [
        &|now, then| json::same(&edited[now], &before[then]),
        &|now, then| edited[now]["name"].is_string() && edited[now]["name"] == before[then]["name"],
        &|now, then| now == then && edited.len() == before.len(),
    ];
    for is_origin in tests {
        for (now, origin) in origins.iter_mut().enumerate().filter(|(_, origin)| origin.is_none()) {
            *origin = (0..before.len()).find(|then| !is_taken[*then] && is_origin(now, *then));
            origin.iter().for_each(|then| is_taken[*then] = true);
        }
    }
    origins
}
