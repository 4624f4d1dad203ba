//! Indexes from what can change to the CRs whose reconciles have read it.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;

use serde_json::Value;

use super::change::ObjectChange;
use crate::events::Topic;
use crate::schema::TypeRef;
use crate::{LabelSelector, Object, Pick, Uid, key};

/// Identifies one watch through which reconciles look objects up. The scheduler's driver chooses it.
pub type WatchId = usize;

/// Something that a reconcile has read, and whose change is to wake its CR.
#[derive(Debug, Clone)]
pub enum Dependency {
    /// The Events of a topic of the subscription with this index.
    Events(usize, Topic),
    /// A `shared` child that another CR controls, by its type and key.
    SharedChild(TypeRef, String),
    /// Objects that are not children, in a namespace. The empty one stands for all.
    Lookup(WatchId, String, Pick),
}

/// For each key, the CRs that depend on it, and how many times each does.
pub(super) struct Index<K>(HashMap<K, BTreeMap<Uid, u32>>);

impl<K> Default for Index<K> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<K: Eq + Hash> Index<K> {
    pub fn add(&mut self, key: K, cr: &Uid) {
        *self.0.entry(key).or_default().entry(cr.clone()).or_default() += 1;
    }

    pub fn remove(&mut self, key: &K, cr: &Uid) {
        let Some(crs) = self.0.get_mut(key) else { return };
        match crs.get_mut(cr) {
            Some(count @ 2..) => *count -= 1,
            _ => drop(crs.remove(cr)),
        }
        if crs.is_empty() {
            self.0.remove(key);
        }
    }

    fn change(&mut self, key: K, cr: &Uid, is_added: bool) {
        if is_added { self.add(key, cr) } else { self.remove(&key, cr) }
    }

    pub fn get(&self, key: &K) -> impl Iterator<Item = &Uid> + use<'_, K> {
        self.0.get(key).into_iter().flat_map(BTreeMap::keys)
    }

    fn matching(&self, matches: impl Fn(&K) -> bool) -> impl Iterator<Item = &Uid> {
        self.0.iter().filter(move |(key, _)| matches(key)).flat_map(|(_, crs)| crs.keys())
    }
}

#[derive(Default)]
pub(super) struct Dependencies {
    pub events: Index<(usize, Topic)>,
    pub shared_children: Index<(TypeRef, String)>,
    lookups: HashMap<WatchId, Readers>,
}

#[derive(Default)]
struct Readers {
    by_key: Index<String>,
    by_regarding: Index<String>,
    /// By the keys of the labels that their selectors require, and then by the namespace and those labels' values.
    /// A change costs one lookup for each set of keys, however many CRs read.
    by_labels: HashMap<Vec<String>, HashMap<Vec<String>, Index<LabelSelector>>>,
}

impl Readers {
    fn change(&mut self, namespace: String, pick: Pick, cr: &Uid, is_added: bool) {
        match pick {
            Pick::Name(name) => self.by_key.change(key(&namespace, &name), cr, is_added),
            Pick::WarningsAbout(uid) => self.by_regarding.change(uid, cr, is_added),
            Pick::Labels(selector) => {
                let (keys, mut values): (Vec<_>, Vec<_>) =
                    selector.equalities().map(|(key, value)| (key.to_owned(), value.to_owned())).unzip();
                values.push(namespace);
                let by_values = self.by_labels.entry(keys.clone()).or_default();
                let index = by_values.entry(values.clone()).or_default();
                index.change(selector, cr, is_added);
                if index.0.is_empty() {
                    by_values.remove(&values);
                }
                if by_values.is_empty() {
                    self.by_labels.remove(&keys);
                }
            }
        }
    }

    fn is_empty(&self) -> bool {
        self.by_key.0.is_empty() && self.by_regarding.0.is_empty() && self.by_labels.is_empty()
    }

    fn all(&self) -> impl Iterator<Item = &Uid> {
        let by_selector = self.by_labels.values().flat_map(HashMap::values);
        let by_text = [&self.by_key, &self.by_regarding].into_iter().flat_map(|it| it.matching(|_| true));
        by_text.chain(by_selector.flat_map(|index| index.matching(|_| true)))
    }

    fn of(&self, object: &Object) -> Vec<Uid> {
        let mut readers = Vec::from_iter(self.by_key.get(&object.key().to_string()).cloned());
        if !self.by_regarding.0.is_empty() {
            readers.extend(object.regarding().iter().flat_map(|uid| self.by_regarding.get(uid)).cloned());
        }
        let labels = if self.by_labels.is_empty() { Value::Null } else { object.labels() };
        for (keys, by_values) in &self.by_labels {
            for namespace in ["", object.namespace()] {
                let values = keys.iter().map(|key| labels[key].as_str()).chain([Some(namespace)]);
                let values: Option<Vec<_>> = values.map(|value| value.map(str::to_owned)).collect();
                if let Some(index) = values.and_then(|values| by_values.get(&values)) {
                    readers.extend(index.matching(|selector| selector.matches(&labels)).cloned());
                }
            }
        }
        readers
    }
}

impl Dependencies {
    pub fn add(&mut self, dependency: Dependency, cr: &Uid) {
        match dependency {
            Dependency::Events(subscription, topic) => self.events.add((subscription, topic), cr),
            Dependency::SharedChild(type_ref, key) => self.shared_children.add((type_ref, key), cr),
            Dependency::Lookup(watch, namespace, pick) => {
                self.lookups.entry(watch).or_default().change(namespace, pick, cr, true);
            }
        }
    }

    pub fn remove(&mut self, dependency: Dependency, cr: &Uid) {
        match dependency {
            Dependency::Events(subscription, topic) => self.events.remove(&(subscription, topic), cr),
            Dependency::SharedChild(type_ref, key) => self.shared_children.remove(&(type_ref, key), cr),
            Dependency::Lookup(watch, namespace, pick) => {
                let Some(readers) = self.lookups.get_mut(&watch) else { return };
                readers.change(namespace, pick, cr, false);
                if readers.is_empty() {
                    self.lookups.remove(&watch);
                }
            }
        }
    }

    /// The CRs that have looked the changed object up through this watch; without a change, all that use it.
    pub fn readers(&self, watch: WatchId, change: Option<&ObjectChange>) -> Vec<Uid> {
        let Some(readers) = self.lookups.get(&watch) else { return Vec::new() };
        let mut woken: Vec<_> = match change {
            None => readers.all().cloned().collect(),
            Some(change) => change.objects().flat_map(|object| readers.of(object)).collect(),
        };
        woken.sort_unstable();
        woken.dedup();
        woken
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::json;

    use super::*;
    use crate::{Lookup, Reads, schema};

    #[test]
    fn the_index_finds_exactly_the_readers_whose_lookup_finds_the_object() {
        let (kind, reads) = (schema::built_in_named("ConfigMap").unwrap(), Arc::new(Reads::whole()));
        let random = &mut fastrand::Rng::with_seed(1);
        let word = |random: &mut fastrand::Rng| ["a", "b", "c"][random.usize(..3)];
        let mut lookups = Vec::new();
        for _ in 0..200 {
            let expression = |random: &mut fastrand::Rng| {
                let (operator, count) =
                    [("In", 1), ("In", 2), ("NotIn", 1), ("Exists", 0), ("DoesNotExist", 0)]
                        [random.usize(..5)];
                let values = Vec::from_iter((0..count).map(|_| word(random)));
                json!({"key": word(random), "operator": operator, "values": values})
            };
            let expressions = Vec::from_iter((0..random.usize(..4)).map(|_| expression(random)));
            let selector = LabelSelector::parse(&json!({"matchExpressions": expressions})).unwrap();
            lookups.push(Lookup::new(
                &kind,
                ["", "a", "b"][random.usize(..3)],
                Pick::Labels(selector),
                &reads,
            ));
        }
        let uid = |at: usize| Uid::from(format!("{at:03}"));
        let dependency = |it: &Lookup| Dependency::Lookup(0, it.namespace.clone(), it.pick.clone());
        let mut dependencies = Dependencies::default();
        lookups.iter().enumerate().for_each(|(at, lookup)| dependencies.add(dependency(lookup), &uid(at)));

        for _ in 0..100 {
            let labels: Value = (0..random.usize(..4)).map(|_| (word(random), word(random))).collect();
            let text = json!({"metadata": {"name": "x", "namespace": word(random), "labels": labels}});
            let object = Arc::new(Object::decode(&kind, &text.to_string(), &reads).unwrap());
            let expected = (0..lookups.len()).filter(|at| lookups[*at].finds(&object)).map(uid);
            let change = ObjectChange { old: None, new: Some(object.clone()) };
            assert_eq!(dependencies.readers(0, Some(&change)), Vec::from_iter(expected), "{text}");
        }
        lookups.iter().enumerate().for_each(|(at, lookup)| dependencies.remove(dependency(lookup), &uid(at)));
        assert!(dependencies.lookups.is_empty());
    }
}
