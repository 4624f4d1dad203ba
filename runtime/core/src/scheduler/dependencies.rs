//! Indexes from what can change to the CRs whose reconciles have read it.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;

use super::change::ObjectChange;
use crate::events::Topic;
use crate::schema::TypeRef;
use crate::{Object, Pick, Uid, key};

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
    /// By namespace and labels.
    by_labels: Index<(String, BTreeMap<String, String>)>,
}

impl Dependencies {
    pub fn add(&mut self, dependency: Dependency, cr: &Uid) {
        match dependency {
            Dependency::Events(subscription, topic) => self.events.add((subscription, topic), cr),
            Dependency::SharedChild(type_ref, key) => self.shared_children.add((type_ref, key), cr),
            Dependency::Lookup(watch, namespace, pick) => {
                let readers = self.lookups.entry(watch).or_default();
                match pick {
                    Pick::Name(name) => readers.by_key.add(key(&namespace, &name), cr),
                    Pick::Labels(labels) => readers.by_labels.add((namespace, labels), cr),
                }
            }
        }
    }

    pub fn remove(&mut self, dependency: Dependency, cr: &Uid) {
        match dependency {
            Dependency::Events(subscription, topic) => self.events.remove(&(subscription, topic), cr),
            Dependency::SharedChild(type_ref, key) => self.shared_children.remove(&(type_ref, key), cr),
            Dependency::Lookup(watch, namespace, pick) => {
                let Some(readers) = self.lookups.get_mut(&watch) else { return };
                match pick {
                    Pick::Name(name) => readers.by_key.remove(&key(&namespace, &name), cr),
                    Pick::Labels(labels) => readers.by_labels.remove(&(namespace, labels), cr),
                }
                if readers.by_key.0.is_empty() && readers.by_labels.0.is_empty() {
                    self.lookups.remove(&watch);
                }
            }
        }
    }

    /// The CRs that have looked the changed object up through this watch; without a change, all that use it.
    pub fn readers(&self, watch: WatchId, change: Option<&ObjectChange>) -> Vec<Uid> {
        let Some(Readers { by_key, by_labels }) = self.lookups.get(&watch) else { return Vec::new() };
        match change {
            None => by_key.matching(|_| true).chain(by_labels.matching(|_| true)).cloned().collect(),
            Some(change) => {
                let named = change.objects().take(1).flat_map(|object| by_key.get(&object.key().to_string()));
                let labelled = by_labels.matching(|(namespace, labels)| {
                    change.objects().any(|object| has_labels_in(object, namespace, labels))
                });
                named.chain(labelled).cloned().collect()
            }
        }
    }
}

/// Whether a lookup by labels finds this object. The empty namespace stands for all.
pub fn has_labels_in(object: &Object, namespace: &str, labels: &BTreeMap<String, String>) -> bool {
    (namespace.is_empty() || object.namespace() == namespace) && object.has_labels(labels)
}
