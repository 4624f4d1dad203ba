//! Sets of paths into an object. They decide what is cached and which changes wake a CR.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use orkestra_katalog::limits::MAX_NESTING;
use orkestra_template::Step;
use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

/// The parts of a value that something reads.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Reads {
    whole: bool,
    /// What is read under each named key. Each value also includes `each`, so one lookup is enough.
    keys: BTreeMap<String, Reads>,
    each: Option<Box<Reads>>,
}

impl Reads {
    /// Everything.
    pub fn whole() -> Self {
        Self { whole: true, ..Self::default() }
    }

    /// Everything under these paths, in which `*` stands for each element.
    pub fn of(paths: &[&[&str]]) -> Self {
        let mut reads = Self::default();
        for path in paths {
            let step = |key: &&str| if *key == "*" { Step::Each } else { Step::Key((*key).to_owned()) };
            reads.add(&path.iter().map(step).collect::<Vec<_>>());
        }
        reads
    }

    /// Everything under a path such as `spec.ports.*.name`, if it is one.
    pub fn dotted(path: &str) -> Option<Self> {
        let keys = crate::json::dotted(path)?;
        let is_plain = |key: &String| key == "*" || !key.contains(['*', '$']);
        keys.iter().all(is_plain).then(|| Self::of(&[&keys.iter().map(String::as_str).collect::<Vec<_>>()]))
    }

    /// The fields that identify an object.
    pub fn identity() -> Self {
        Self::of(&[
            &["apiVersion"],
            &["kind"],
            &["metadata", "name"],
            &["metadata", "namespace"],
            &["metadata", "uid"],
        ])
    }

    /// Adds everything under a path.
    pub fn add(&mut self, path: &[Step]) {
        // A longer path is cut, and everything below the cut counts as read. That bounds the recursion.
        self.merge(&path.iter().take(MAX_NESTING).rev().fold(Self::whole(), Self::behind));
    }

    /// The same reads, nested under one more step.
    pub fn behind(self, step: &Step) -> Self {
        match step {
            Step::Key(key) => Self { keys: BTreeMap::from([(key.clone(), self)]), ..Self::default() },
            Step::Each => Self { each: Some(Box::new(self)), ..Self::default() },
        }
    }

    /// Adds all of `other`.
    pub fn merge(&mut self, other: &Self) {
        if self.whole || other.whole {
            *self = Self::whole();
            return;
        }
        for (key, reads) in &other.keys {
            let inherited = || self.each.as_deref().cloned().unwrap_or_default();
            self.keys.entry(key.clone()).or_insert_with(inherited).merge(reads);
        }
        if let Some(each) = &other.each {
            self.keys.values_mut().for_each(|reads| reads.merge(each));
            self.each.get_or_insert_default().merge(each);
        }
    }

    /// Whether all of `other` is already in here.
    pub fn includes(&self, other: &Self) -> bool {
        let mut both = self.clone();
        both.merge(other);
        both == *self
    }

    /// Whether everything is read.
    pub fn is_whole(&self) -> bool {
        self.whole
    }

    /// What is read under a key, if anything.
    pub fn at(&self, key: &str) -> Option<&Self> {
        if self.whole { Some(self) } else { self.keys.get(key).or(self.each.as_deref()) }
    }

    /// What is read under any key or element, taken together.
    pub fn under_any(&self) -> Self {
        let mut all = self.elements().cloned().unwrap_or_default();
        self.keys.values().for_each(|reads| all.merge(reads));
        all
    }

    /// Removes what is read under a named key.
    pub fn remove(&mut self, key: &str) {
        self.keys.remove(key);
    }

    fn elements(&self) -> Option<&Self> {
        if self.whole { Some(self) } else { self.each.as_deref() }
    }

    /// Parses JSON, and skips what is not read without building it.
    pub fn parse(&self, json: &str) -> serde_json::Result<Value> {
        Kept(self).deserialize(&mut serde_json::Deserializer::from_str(json))
    }

    /// A copy with only what is read.
    pub fn project(&self, value: &Value) -> Value {
        Kept(self).deserialize(value).unwrap_or_else(|_| value.clone())
    }

    /// Whether a reader could tell the two apart.
    pub fn differ(&self, old: &Value, new: &Value) -> bool {
        match (old, new) {
            _ if self.whole => old != new,
            (Value::Array(old), Value::Array(new)) => self.each.as_ref().is_some_and(|each| {
                old.len() != new.len() || old.iter().zip(new).any(|(old, new)| each.differ(old, new))
            }),
            (Value::Object(old), Value::Object(new)) if self.each.is_some() => {
                old.len() != new.len()
                    || old.iter().any(|(key, old)| match (self.at(key), new.get(key)) {
                        (Some(reads), Some(new)) => reads.differ(old, new),
                        _ => true,
                    })
            }
            // A missing map reads like an empty one.
            (Value::Object(_) | Value::Null, Value::Object(_) | Value::Null) if self.each.is_none() => {
                self.keys.iter().any(|(key, reads)| reads.differ(&old[key], &new[key]))
            }
            _ => old != new,
        }
    }
}

struct Kept<'a>(&'a Reads);

/// A key that is copied only if it has an escape; serde never borrows a bare `Cow`.
#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(transparent)]
pub struct Key<'a>(#[serde(borrow)] pub Cow<'a, str>);

impl<'de> DeserializeSeed<'de> for Kept<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        if self.0.whole { Value::deserialize(deserializer) } else { deserializer.deserialize_any(self) }
    }
}

macro_rules! keep_scalars {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E>(self, value: $type) -> Result<Value, E> {
            Ok(value.into())
        }
    )*};
}

impl<'de> Visitor<'de> for Kept<'_> {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("JSON")
    }

    keep_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Value, A::Error> {
        let mut kept = Vec::new();
        if let Some(each) = self.0.elements() {
            while let Some(element) = list.next_element_seed(Kept(each))? {
                kept.push(element);
            }
        } else {
            while list.next_element::<IgnoredAny>()?.is_some() {}
        }
        Ok(Value::Array(kept))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let mut kept = Map::new();
        while let Some(Key(key)) = map.next_key()? {
            if let Some(reads) = self.0.at(&key) {
                kept.insert(key.into_owned(), map.next_value_seed(Kept(reads))?);
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
        Ok(Value::Object(kept))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn keeps_only_what_is_read() {
        let reads = Reads::of(&[&["spec", "ports", "*", "name"], &["spec", "size"], &["status"]]);
        let object = json!({
            "data": "x",
            "spec": {"size": 9_007_199_254_740_993_u64, "image": "a", "ports": [{"name": "a", "port": 1}]},
            "status": {"a": {"b": 1}},
        });
        let kept = json!({
            "spec": {"size": 9_007_199_254_740_993_u64, "ports": [{"name": "a"}]},
            "status": {"a": {"b": 1}},
        });
        assert_eq!(reads.project(&object), kept);
        assert_eq!(reads.parse(&object.to_string()).unwrap(), kept);
    }

    #[test]
    fn a_named_key_also_keeps_what_is_read_of_each() {
        for paths in [[["*", "a"], ["x", "b"]], [["x", "b"], ["*", "a"]]] {
            let reads = Reads::of(&[&paths[0], &paths[1]]);
            let object = json!({"x": {"a": 1, "b": 2, "c": 3}, "y": {"a": 1, "b": 2}});
            assert_eq!(reads.project(&object), json!({"x": {"a": 1, "b": 2}, "y": {"a": 1}}));
        }
    }

    #[test]
    fn only_a_change_in_what_is_read_is_a_difference() {
        let reads = Reads::of(&[&["status", "phase"], &["items", "*", "a"]]);
        for (old, new, differ) in [
            (json!({}), json!({"status": {"other": 1}}), false),
            (json!({}), json!({"status": {"phase": "A"}}), true),
            (json!({"items": [{"a": 1}]}), json!({"items": [{"a": 1, "b": 2}]}), false),
            (json!({"items": [{"a": 1}]}), json!({"items": [{"a": 1}, {}]}), true),
            (json!({"items": {"k": {}}}), json!({"items": {"j": {}}}), true),
        ] {
            assert_eq!(reads.differ(&old, &new), differ, "{old} against {new}");
        }
    }

    #[test]
    fn deep_nesting_that_nothing_reads_is_skipped() {
        let json = format!(r#"{{"deep":{}{},"a":1}}"#, "[".repeat(5000), "]".repeat(5000));
        assert_eq!(Reads::of(&[&["a"]]).parse(&json).unwrap(), json!({"a": 1}));
        assert!(Reads::whole().parse(&json).is_err());
    }
}
