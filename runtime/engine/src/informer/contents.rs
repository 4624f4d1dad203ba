//! The objects of one store. Both the watch and the replies to our own writes update them, in either order.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use orkestra_core::scheduler::ObjectChange;
use orkestra_core::{LabelSelector, Object, Uid, json, key};

/// A key and a value.
type Label = (String, String);

#[derive(Default)]
pub struct Contents {
    /// Each object, with the number of the list during or after which it was last seen.
    objects: BTreeMap<Arc<str>, (Arc<Object>, u64)>,
    /// An index by the uid in the owner label. Objects without a controller are also indexed by the name in
    /// the owner-name label.
    by_owner: HashMap<Uid, Vec<Arc<Object>>>,
    /// The keys of the objects with each label. It is built when a selector is first used.
    by_label: Option<HashMap<Label, BTreeSet<Arc<str>>>>,
    /// Objects that we have deleted, until the watch reports it. Older watch events must not bring them back.
    deleted: HashSet<Uid>,
    /// The number of the current list, counting from 1.
    listing: u64,
    /// The watch has delivered everything up to this version.
    watched: u64,
}

impl Contents {
    pub fn get(&self, key: &str) -> Option<&Arc<Object>> {
        self.objects.get(key).map(|(object, _)| object)
    }

    /// Sorted by key.
    pub fn all(&self) -> impl Iterator<Item = &Arc<Object>> + Clone {
        self.objects.values().map(|(object, _)| object)
    }

    /// The objects of a namespace that have the rarest of the labels which a selector requires, sorted by key.
    /// The empty namespace stands for all.
    pub fn candidates(&mut self, namespace: &str, selector: Option<&LabelSelector>) -> Vec<Arc<Object>> {
        let first = Arc::<str>::from(key(namespace, ""));
        let required = Vec::from_iter(selector.into_iter().flat_map(LabelSelector::equalities));
        if required.is_empty() {
            let own = self.objects.range(first.clone()..).take_while(|(key, _)| key.starts_with(&*first));
            return own.map(|(_, (object, _))| object.clone()).collect();
        }
        let by_label = self.by_label.get_or_insert_with(|| {
            let mut index = HashMap::<_, BTreeSet<_>>::new();
            for (key, (object, _)) in &self.objects {
                labels(object).for_each(|label| _ = index.entry(label).or_default().insert(key.clone()));
            }
            index
        });
        let sets = required.into_iter().map(|(key, value)| by_label.get(&(key.to_owned(), value.to_owned())));
        let Some(keys) = sets.min_by_key(|keys| keys.map(BTreeSet::len)).flatten() else { return Vec::new() };
        let own = keys.range(first.clone()..).take_while(|key| key.starts_with(&*first));
        own.filter_map(|key| Some(self.objects.get(key)?.0.clone())).collect()
    }

    pub fn labelled_with(&self, owner: &str) -> &[Arc<Object>] {
        self.by_owner.get(owner).map_or(&[], Vec::as_slice)
    }

    /// The objects without a controller whose label names this owner. A restore from backup leaves such
    /// objects.
    pub fn ownerless_named(&self, owner: &str) -> &[Arc<Object>] {
        self.labelled_with(&name_key(owner))
    }

    pub fn listing(&self) -> u64 {
        self.listing
    }

    pub fn begin_listing(&mut self) {
        self.listing += 1;
        self.watched = 0;
        self.deleted.clear();
    }

    /// Stores an object of a list. It replaces even a higher version, because the server may have been
    /// restored from a backup. The exception is an object that we have written since the list began.
    pub fn listed(&mut self, object: Arc<Object>) -> Option<ObjectChange> {
        let written_since = self
            .objects
            .get(object.key())
            .is_some_and(|(known, listing)| *listing == self.listing && known.version > object.version);
        (!written_since && !self.deleted.contains(&object.uid)).then(|| self.insert(object))
    }

    /// Removes the objects that the list did not have.
    pub fn end_listing(&mut self) -> Vec<ObjectChange> {
        let removed: Vec<_> = self
            .objects
            .iter()
            .filter(|(_, (_, listing))| *listing != self.listing)
            .map(|(key, _)| key.clone())
            .collect();
        removed.iter().filter_map(|key| self.remove(key)).collect()
    }

    pub fn watched(&mut self, object: Arc<Object>) -> Option<ObjectChange> {
        self.watched = object.version;
        (self.is_new(&object) && !self.deleted.contains(&object.uid)).then(|| self.insert(object))
    }

    /// The watch reports that an object is deleted, or is no longer selected.
    pub fn watched_deletion(&mut self, object: &Object) -> Option<ObjectChange> {
        self.watched = object.version;
        self.deleted.remove(&object.uid);
        self.get(object.key()).filter(|known| known.version <= object.version)?;
        self.remove(object.key())
    }

    /// Stores the reply to a write that was sent during the list number `listing`. It is ignored if the watch
    /// is already past its version or a new list has begun, because the object may have been deleted since.
    pub fn written(&mut self, object: Arc<Object>, listing: u64) -> Option<ObjectChange> {
        (listing == self.listing && object.version > self.watched && self.is_new(&object))
            .then(|| self.insert(object))
    }

    /// We have deleted an object.
    pub fn we_deleted(&mut self, object: &Object) -> Option<ObjectChange> {
        self.get(object.key()).filter(|known| known.uid == object.uid)?;
        self.deleted.insert(object.uid.clone());
        self.remove(object.key())
    }

    fn is_new(&self, object: &Object) -> bool {
        object.version == 0 || self.get(object.key()).is_none_or(|known| known.version < object.version)
    }

    fn insert(&mut self, object: Arc<Object>) -> ObjectChange {
        let old = self.remove(object.key()).and_then(|change| change.old);
        for owner in owner_keys(&object) {
            self.by_owner.entry(owner).or_insert_with(|| Vec::with_capacity(1)).push(object.clone());
        }
        if let Some(index) = &mut self.by_label {
            labels(&object)
                .for_each(|label| _ = index.entry(label).or_default().insert(object.key().clone()));
        }
        self.objects.insert(object.key().clone(), (object.clone(), self.listing));
        ObjectChange { old, new: Some(object) }
    }

    fn remove(&mut self, key: &str) -> Option<ObjectChange> {
        let (old, _) = self.objects.remove(key)?;
        for owner in owner_keys(&old) {
            let Some(siblings) = self.by_owner.get_mut(&owner) else { continue };
            siblings.retain(|sibling| !Arc::ptr_eq(sibling, &old));
            if siblings.is_empty() {
                self.by_owner.remove(&owner);
            }
        }
        if let Some(index) = &mut self.by_label {
            for label in labels(&old) {
                if index.get_mut(&label).is_some_and(|keys| keys.remove(key) && keys.is_empty()) {
                    index.remove(&label);
                }
            }
        }
        Some(ObjectChange { old: Some(old), new: None })
    }
}

fn labels(object: &Object) -> impl Iterator<Item = Label> + use<> {
    let labels = std::mem::take(json::map(&mut object.labels()));
    labels.into_iter().filter_map(|(key, value)| Some((key, value.as_str()?.to_owned())))
}

fn owner_keys(object: &Object) -> impl Iterator<Item = Uid> + use<> {
    let ownership = &object.ownership;
    let name = ownership.owner_name.as_deref().filter(|_| ownership.controller.is_none()).map(name_key);
    ownership.owner_uid.clone().into_iter().chain(name.map(Uid::from))
}

/// The index key for an owner's name. It cannot collide with a uid, which has no slash.
fn name_key(owner: &str) -> String {
    format!("/{owner}")
}

#[cfg(test)]
mod tests {
    use orkestra_core::schema::TypeRef;
    use orkestra_core::{Reads, schema, well_known};
    use serde_json::json;

    use super::*;

    fn object(name: &str, uid: &str, version: u64) -> Arc<Object> {
        let kind = schema::built_in(&TypeRef::new("v1", "ConfigMap")).unwrap();
        let metadata = json!({"name": name, "uid": uid, "resourceVersion": version.to_string(), "labels": {well_known::OWNER_UID: "cr"}});
        Arc::new(
            Object::decode(&kind, &json!({"metadata": metadata}).to_string(), &Reads::default()).unwrap(),
        )
    }

    fn versions(contents: &Contents) -> Vec<u64> {
        assert_eq!(contents.labelled_with("cr").len(), contents.all().count());
        contents.all().map(|object| object.version).collect()
    }

    #[test]
    fn a_lagging_watch_does_not_undo_our_writes() {
        let mut contents = Contents::default();
        contents.written(object("a", "1", 5), 0);
        assert!(contents.watched(object("a", "1", 4)).is_none());
        assert!(contents.watched(object("a", "1", 5)).is_none());

        contents.we_deleted(&object("a", "1", 5));
        contents.watched(object("a", "1", 6));
        assert!(versions(&contents).is_empty());

        contents.written(object("a", "2", 8), 0);
        contents.watched_deletion(&object("a", "1", 7));
        assert_eq!(versions(&contents), [8]);
    }

    #[test]
    fn a_late_reply_does_not_bring_back_what_is_gone() {
        let mut contents = Contents::default();
        contents.watched(object("a", "1", 5));
        contents.watched_deletion(&object("a", "1", 6));
        contents.written(object("a", "1", 5), 0);
        contents.begin_listing();
        contents.written(object("b", "2", 7), 0);
        assert!(versions(&contents).is_empty());
    }

    #[test]
    fn a_listing_removes_what_it_lacks_but_not_what_we_wrote_meanwhile() {
        let mut contents = Contents::default();
        contents.watched(object("gone", "1", 1));
        contents.watched(object("restored", "2", 9));
        contents.begin_listing();
        contents.written(object("written", "3", 12), 1);
        contents.listed(object("restored", "2", 2));
        contents.listed(object("written", "3", 3));
        assert_eq!(contents.end_listing().len(), 1);
        assert_eq!(versions(&contents), [2, 12]);
    }
}
