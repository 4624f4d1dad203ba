//! Small operations on JSON values.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt::Write;

use orkestra_template::to_text;
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

/// The value as a map; anything else is replaced by an empty one.
pub fn map(value: &mut Value) -> &mut Map<String, Value> {
    match value {
        Value::Object(map) => map,
        other => {
            *other = Value::Object(Map::new());
            map(other)
        }
    }
}

/// The map under a key, made if need be.
pub fn map_at<'a>(value: &'a mut Value, key: &str) -> &'a mut Map<String, Value> {
    map(slot(value, &[key]))
}

/// The value at a path, creating maps on the way.
pub fn slot<'a>(value: &'a mut Value, path: &[impl AsRef<str>]) -> &'a mut Value {
    path.iter().fold(value, |value, key| map(value).entry(key.as_ref()).or_insert(Value::Null))
}

/// A map of these values. `json!` would copy each of them in depth.
pub(crate) fn object<const N: usize>(entries: [(&str, Value); N]) -> Value {
    let mut map = Map::new();
    entries.into_iter().for_each(|(key, value)| _ = map.insert(key.to_owned(), value));
    Value::Object(map)
}

/// The value at a path, or null.
pub fn get<'a>(value: &'a Value, path: &[impl AsRef<str>]) -> &'a Value {
    path.iter().fold(value, |value, key| &value[key.as_ref()])
}

/// The text at a path, or `""`.
pub fn text<'a>(value: &'a Value, path: &[&str]) -> &'a str {
    get(value, path).as_str().unwrap_or_default()
}

/// Whether a value is null or `""`.
pub(crate) fn is_blank(value: &Value) -> bool {
    value.is_null() || value == ""
}

/// The keys of a path such as `spec.size`, `.spec.size` or `metadata.labels['example.com/tier']`, if it is one.
pub fn dotted(path: &str) -> Option<Vec<String>> {
    let (mut rest, mut keys) = (path.strip_prefix('.').unwrap_or(path), Vec::new());
    loop {
        let quoted = [("['", "']"), ("[\"", "\"]")].into_iter().find(|(open, _)| rest.starts_with(open));
        let (key, after) = match quoted {
            Some((open, close)) => rest[open.len()..].split_once(close)?,
            None => rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len())),
        };
        let is_plain = || !key.contains(|c: char| c.is_whitespace() || "]{}".contains(c));
        if key.is_empty() || !(quoted.is_some() || is_plain()) || keys.len() == orkestra_template::MAX_NESTING
        {
            return None;
        }
        keys.push(key.to_owned());
        rest = match after.chars().next() {
            None => return Some(keys),
            Some('.') => &after[1..],
            Some('[') => after,
            Some(_) => return None,
        };
    }
}

/// The items of a list; none if it is something else.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The entries of a map; none if it is something else.
pub fn entries(map: &Value) -> impl Iterator<Item = (&String, &Value)> {
    map.as_object().into_iter().flatten()
}

/// The distinct, non-empty strings in a value, in which a list stands for its items.
pub fn strings(value: &Value) -> Vec<String> {
    let mut all = match value {
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        value => vec![to_text(value).into_owned()],
    };
    let mut seen = HashSet::new();
    all.retain(|text| !text.is_empty() && seen.insert(text.clone()));
    all
}

/// The strings and numbers at any depth of a value that none of `others` has, as text.
pub(crate) fn texts_not_in<'a>(value: &Value, others: impl IntoIterator<Item = &'a Value>) -> Vec<String> {
    fn texts(value: &Value) -> Vec<Cow<'_, str>> {
        match value {
            Value::String(text) => vec![text.into()],
            Value::Number(number) => vec![number.to_string().into()],
            Value::Array(items) => items.iter().flat_map(texts).collect(),
            Value::Object(map) => map.values().flat_map(texts).collect(),
            _ => Vec::new(),
        }
    }
    let known: HashSet<_> = others.into_iter().flat_map(texts).collect();
    texts(value).into_iter().filter(|text| !known.contains(text)).map(Cow::into_owned).collect()
}

/// Calls `edit` for everything at any depth of a value that is not a list or a map.
pub(crate) fn edit_scalars(value: &mut Value, edit: &impl Fn(&mut Value)) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| edit_scalars(item, edit)),
        Value::Object(map) => map.values_mut().for_each(|item| edit_scalars(item, edit)),
        scalar => edit(scalar),
    }
}

/// Takes out the value at a path.
pub fn remove(value: &mut Value, path: &[impl AsRef<str>]) -> Option<Value> {
    let (last, parents) = path.split_last()?;
    let parent = parents.iter().try_fold(value, |value, key| value.get_mut(key.as_ref()))?;
    parent.as_object_mut()?.remove(last.as_ref())
}

/// The merge patch that turns `old` into `new`, if they differ. A null counts as absent, as it does
/// in a merge patch.
pub fn merge_patch(old: &Value, new: &Value) -> Option<Value> {
    let (Value::Object(before), Value::Object(after)) = (old, new) else {
        return (!same(old, new)).then(|| new.clone());
    };
    let removed = before.keys().filter(|key| !after.contains_key(*key));
    let patch: Map<_, _> = (after.keys().chain(removed))
        .filter_map(|key| Some((key.clone(), merge_patch(&old[key], &new[key])?)))
        .collect();
    (!patch.is_empty()).then_some(Value::Object(patch))
}

/// Applies one key of a merge patch.
pub fn merge_into(target: &mut Value, key: &str, patch: &Value) {
    match patch {
        Value::Null => drop(map(target).remove(key)),
        Value::Object(inner) => {
            let inner_target = slot(target, &[key]);
            map(inner_target);
            inner.iter().for_each(|(key, patch)| merge_into(inner_target, key, patch));
        }
        _ => *slot(target, &[key]) = patch.clone(),
    }
}

/// Equality as the server sees it: it stores 1.0 as 1.
pub fn same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => a.as_f64() == b.as_f64(),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b)),
        (Value::Object(_), Value::Object(_)) => merge_patch(a, b).is_none(),
        _ => a == b,
    }
}

/// JSON text, in a buffer that most objects fit without its growing.
pub fn encode(value: &impl serde::Serialize) -> String {
    let mut bytes = Vec::with_capacity(1024);
    // No value of ours has keys that are not text.
    let _ = serde_json::to_writer(&mut bytes, value);
    String::from_utf8(bytes).unwrap_or_default()
}

/// A short hash that does not depend on the order of keys. Clusters store it, so it must not change.
pub fn hash(value: &Value) -> String {
    if !is_sorted(value) {
        let mut sorted = value.clone();
        sorted.sort_all_objects();
        return hash(&sorted);
    }
    let digest = Sha256::digest(encode(value));
    digest[..12].iter().fold(String::with_capacity(24), |mut hex, byte| {
        let _ = write!(hex, "{byte:02x}");
        hex
    })
}

/// Keys are always sorted, unless some crate of a typed operator has turned on serde_json's `preserve_order`.
fn is_sorted(value: &Value) -> bool {
    match value {
        Value::Object(map) => map.keys().is_sorted() && map.values().all(is_sorted),
        Value::Array(items) => items.iter().all(is_sorted),
        _ => true,
    }
}

/// At most `limit` bytes of the text, cut at a character and marked as cut.
pub fn shorten(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    format!("{}...", &text[..text.floor_char_boundary(limit.saturating_sub(3))])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_merge_patch_holds_only_the_differences() {
        for (old, new, patch) in [
            (json!({"a": 1, "b": {"c": [1]}}), json!({"a": 1.0, "b": {"c": [1.0]}, "d": null}), None),
            (
                json!({"a": 1, "b": {"c": 1, "d": 2}}),
                json!({"b": {"c": 1}}),
                Some(json!({"a": null, "b": {"d": null}})),
            ),
            (json!({"a": 1}), json!({"a": {}}), Some(json!({"a": {}}))),
            (
                json!({"a": 9_007_199_254_740_992_u64}),
                json!({"a": 9_007_199_254_740_993_u64}),
                Some(json!({"a": 9_007_199_254_740_993_u64})),
            ),
        ] {
            assert_eq!(merge_patch(&old, &new), patch, "{old} to {new}");
        }
    }

    #[test]
    fn a_key_with_dots_is_quoted_in_brackets() {
        for path in ["a['b.c/d'].e", ".a[\"b.c/d\"].e", "['a'].['b.c/d']['e']"] {
            assert_eq!(dotted(path).unwrap(), ["a", "b.c/d", "e"], "{path}");
        }
        for path in ["", "a.", "a..b", "a[0]", "a['b", "a['']", "a['b']c", "a b", "a[b]"] {
            assert_eq!(dotted(path), None, "{path}");
        }
    }

    #[test]
    fn the_stored_hash_is_pinned() {
        // printf '{"a":1,"b":[true]}' | sha256sum
        assert_eq!(hash(&json!({"b": [true], "a": 1})), "90eddf64b875cb5fa184bb12");
    }

    #[test]
    fn text_is_cut_at_a_character() {
        assert_eq!(shorten("日本語日本語", 10), "日本...");
        assert_eq!(shorten("日本語", 9), "日本語");
    }
}
