//! A sandbox's objects, and what users and other controllers do to them.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::Timestamp;
use orkestra_core::object::{self, drift};
use orkestra_core::schema::{Kind, TypeRef};
use orkestra_core::{ApiError, ObjectRef, json};
use serde_json::{Value, json};

use super::Written;
use super::kinds::Kinds;

/// What only the server sets in `metadata`.
pub(super) const SERVER_OWNED: [&str; 6] =
    ["uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "managedFields"];

/// Group, kind and key: the versions of a kind share their objects.
type Id = (String, String, String);

#[derive(Clone, Default)]
pub(super) struct Store {
    pub kinds: Kinds,
    pub version: u64,
    pub writes: Vec<Written>,
    objects: BTreeMap<Id, Arc<Stored>>,
}

#[derive(Clone)]
pub(super) struct Stored {
    pub place: ObjectRef,
    pub value: Value,
    /// The store's version when it was made.
    pub born: u64,
    /// What a reconcile last applied, and the paths of that which nobody has changed since.
    pub ours: Option<(Value, Value)>,
    /// What a user last applied.
    pub users: Value,
    /// Whether it is to count as the child of the first CR that would create it.
    pub unclaimed: bool,
}

impl Stored {
    pub fn uid(&self) -> &str {
        json::text(&self.value, &["metadata", "uid"])
    }

    pub fn owners(&self) -> impl Iterator<Item = &Value> {
        self.value["metadata"]["ownerReferences"].as_array().into_iter().flatten()
    }

    fn has_finalizers(&self) -> bool {
        self.value["metadata"]["finalizers"].as_array().is_some_and(|finalizers| !finalizers.is_empty())
    }

    /// Merges a patch by someone else, who takes over the fields that it changes.
    fn change(&mut self, patch: &Value) {
        let before = self.value.clone();
        merge(&mut self.value, patch);
        if let Some(((_, fields), changed)) = self.ours.as_mut().zip(json::merge_patch(&before, &self.value))
        {
            disown(fields, &changed);
        }
    }
}

fn id(kind: &Kind, key: String) -> Id {
    (kind.type_ref.group().to_owned(), kind.type_ref.kind.clone(), key)
}

impl Store {
    pub fn get(&self, place: &ObjectRef) -> Option<&Arc<Stored>> {
        self.objects.get(&id(&place.kind, place.key()))
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Stored>> {
        self.objects.values()
    }

    pub fn list(&self, kind: &Kind) -> impl Iterator<Item = &Arc<Stored>> {
        let first = id(kind, String::new());
        let from_first = self.objects.range(first.clone()..);
        from_first.take_while(move |(id, _)| id.0 == first.0 && id.1 == first.1).map(|(_, stored)| stored)
    }

    pub fn event_kind(&self) -> Arc<Kind> {
        self.kinds.find_or_assume(&(&TypeRef::new("events.k8s.io/v1", "Event")).into())
    }

    pub fn events(&self) -> Vec<&Arc<Stored>> {
        let kind = self.event_kind();
        let mut events: Vec<_> = self.all().filter(|one| one.place.kind.type_ref == kind.type_ref).collect();
        events.sort_by_key(|event| event.born);
        events
    }

    pub fn place(&self, manifest: &Value) -> Result<ObjectRef, String> {
        let required = |path: &[&str]| match json::text(manifest, path) {
            "" => Err(format!("the object has no `{}`, or it is not text", path.join("."))),
            text => Ok(text),
        };
        let type_ref = TypeRef::new(required(&["apiVersion"])?, required(&["kind"])?);
        let name = required(&["metadata", "name"])?;
        let namespace = match &manifest["metadata"]["namespace"] {
            Value::Null => "default",
            _ => required(&["metadata", "namespace"])?,
        };
        if let Some(bad) = [name, namespace].into_iter().find(|name| !object::is_name(name)) {
            return Err(format!("{:?} is not a valid name", json::shorten(bad, 80)));
        }
        let is_event = type_ref == TypeRef::new("v1", "Event");
        let kind = if is_event { self.event_kind() } else { self.kinds.find_or_assume(&(&type_ref).into()) };
        Ok(ObjectRef::new(&kind, namespace, name))
    }

    /// A user's manifest as the server would take it.
    fn admit(&mut self, manifest: &Value) -> Result<(ObjectRef, Value), String> {
        let (place, mut body) = (self.place(manifest)?, manifest.clone());
        if body["apiVersion"] == "v1" && body["kind"] == "Event" {
            convert_event(&mut body);
        }
        let is_secret = drift::is_secret(&place.kind);
        if is_secret && let Some(Value::Object(plain)) = json::remove(&mut body, &["stringData"]) {
            let encode = |value: &Value| BASE64_STANDARD.encode(&*orkestra_template::to_text(value)).into();
            json::map_at(&mut body, "data")
                .extend(plain.iter().map(|(key, value)| (key.clone(), encode(value))));
        }
        json::remove(&mut body, &["metadata", "managedFields"]);
        match place.kind.schema.coerce(&mut body.clone()) {
            Err(_) if is_secret => return Err(format!("{place} has a value of the wrong type")),
            Err(mismatch) => return Err(format!("{place}: {mismatch}")),
            Ok(()) => {}
        }
        self.kinds.remember(&place.kind);
        Ok((place, body))
    }

    pub fn apply(&mut self, manifest: &Value, now: Timestamp) -> Result<ObjectRef, String> {
        let (place, mut body) = self.admit(manifest)?;
        SERVER_OWNED.iter().for_each(|key| drop(json::remove(&mut body, &["metadata", key])));
        if place.kind.has_status {
            json::remove(&mut body, &["status"]);
        }
        let mut stored = match self.get(&place) {
            Some(old) => {
                let mut stored = Stored::clone(old);
                stored.change(&replacement(&old.users, &body));
                stored
            }
            None => self.newborn(&place, body.clone(), now),
        };
        stored.users = body;
        self.save(stored, now);
        Ok(place)
    }

    pub fn load(&mut self, object: &Value, now: Timestamp) -> Result<ObjectRef, String> {
        let (place, body) = self.admit(object)?;
        let mut stored = self.newborn(&place, body, now);
        // A status that is written by hand is meant to be the current one.
        if object["metadata"]["generation"].is_null() && !object["status"].is_null() {
            let observed = &object["status"]["observedGeneration"];
            json::merge_into(&mut stored.value["metadata"], "generation", observed);
        }
        self.kinds.conform(&place.kind, &mut stored.value);
        self.insert(stored);
        Ok(place)
    }

    /// An object with what the server gives a new one, where it does not have that yet.
    pub fn newborn(&self, place: &ObjectRef, mut value: Value, now: Timestamp) -> Stored {
        let born = self.version + 1;
        let metadata = json::map_at(&mut value, "metadata");
        metadata.retain(|key, value| !value.is_null() && key != "namespace");
        metadata.extend(place.kind.namespaced.then(|| ("namespace".into(), place.namespace.clone().into())));
        metadata.entry("uid").or_insert_with(|| format!("00000000-0000-4000-8000-{born:012x}").into());
        metadata.entry("creationTimestamp").or_insert_with(|| format!("{now:.0}").into());
        if !place.kind.built_in || place.kind.schema.declares("spec") {
            metadata.entry("generation").or_insert(1.into());
        }
        Stored { place: place.clone(), value, born, ours: None, users: Value::Null, unclaimed: false }
    }

    /// Stores an object as it is, at a new version.
    pub fn insert(&mut self, mut stored: Stored) -> Arc<Stored> {
        self.version += 1;
        *json::slot(&mut stored.value, &["metadata", "resourceVersion"]) = self.version.to_string().into();
        self.kinds.learn(&stored.value);
        let stored = Arc::new(stored);
        self.objects.insert(id(&stored.place.kind, stored.place.key()), stored.clone());
        stored
    }

    /// Stores the result of a write, unless it changes nothing.
    pub fn save(&mut self, mut stored: Stored, now: Timestamp) -> Arc<Stored> {
        self.kinds.conform(&stored.place.kind, &mut stored.value);
        if let Some(old) = self.get(&stored.place).cloned() {
            let Some(changed) = json::merge_patch(&old.value, &stored.value) else {
                let stored = Arc::new(stored);
                self.objects.insert(id(&stored.place.kind, stored.place.key()), stored.clone());
                return stored;
            };
            let counts =
                |key: &String| key != "metadata" && (key != "status" || !stored.place.kind.has_status);
            if let Some(generation) = old.value["metadata"]["generation"].as_i64()
                && changed.as_object().is_some_and(|changed| changed.keys().any(counts))
            {
                *json::slot(&mut stored.value, &["metadata", "generation"]) =
                    generation.saturating_add(1).into();
            }
        }
        let stored = self.insert(stored);
        if !stored.value["metadata"]["deletionTimestamp"].is_null() && !stored.has_finalizers() {
            self.delete(&stored.place, now);
        }
        stored
    }

    pub fn patch(
        &mut self,
        place: &ObjectRef,
        patch: &Value,
        now: Timestamp,
    ) -> Result<Arc<Stored>, ApiError> {
        let mut stored = Stored::clone(self.get(place).ok_or_else(|| missing(place))?);
        stored.change(patch);
        Ok(self.save(stored, now))
    }

    pub fn delete(&mut self, place: &ObjectRef, now: Timestamp) -> bool {
        let existed = self.get(place).is_some();
        let mut doomed = vec![place.clone()];
        while let Some(place) = doomed.pop() {
            let Some(stored) = self.get(&place).cloned() else { continue };
            if !stored.has_finalizers() {
                self.objects.remove(&id(&place.kind, place.key()));
                self.version += 1;
                doomed.extend(self.dependents(&stored));
            } else if stored.value["metadata"]["deletionTimestamp"].is_null() {
                let mut stored = Stored::clone(&stored);
                let metadata = &mut stored.value["metadata"];
                metadata["deletionTimestamp"] = format!("{now:.0}").into();
                let generation = metadata["generation"].as_i64().map(|old| old.saturating_add(1));
                json::merge_into(metadata, "generation", &generation.into());
                self.insert(stored);
            }
        }
        existed
    }

    /// What goes when this object does: what it alone owns, and the contents of a Namespace.
    pub fn dependents(&self, owner: &Stored) -> Vec<ObjectRef> {
        let is_namespace = owner.place.kind.type_ref == TypeRef::new("v1", "Namespace");
        let is_owner = |reference: &Value| reference["uid"] == owner.uid();
        let is_gone = |reference: &Value| self.all().all(|other| reference["uid"] != other.uid());
        let depends = |one: &&Arc<Stored>| {
            (is_namespace && one.place.namespace == owner.place.name)
                || (one.owners().any(is_owner) && one.owners().all(|other| is_owner(other) || is_gone(other)))
        };
        self.all().filter(depends).map(|one| one.place.clone()).collect()
    }
}

pub(super) fn missing(place: &ObjectRef) -> ApiError {
    ApiError { code: 404, message: format!("{place} does not exist") }
}

/// Applies a merge patch to a map.
pub(super) fn merge(target: &mut Value, patch: &Value) {
    patch.as_object().into_iter().flatten().for_each(|(key, value)| json::merge_into(target, key, value));
}

/// The merge patch that sets all of `new`, and removes what only `old` had.
pub(super) fn replacement(old: &Value, new: &Value) -> Value {
    let Some(map) = new.as_object() else { return new.clone() };
    let dropped = old.as_object().into_iter().flatten().filter(|(key, _)| !map.contains_key(*key));
    // Others may have keys in the maps of `metadata`.
    let removal = |key: &str, value| match key {
        "labels" | "annotations" => replacement(value, &json!({})),
        _ => Value::Null,
    };
    let set = map.iter().map(|(key, value)| (key.clone(), replacement(&old[key], value)));
    Value::Object(set.chain(dropped.map(|(key, value)| (key.clone(), removal(key, value)))).collect())
}

fn disown(fields: &mut Value, changed: &Value) {
    for (key, inner) in changed.as_object().into_iter().flatten() {
        let key = format!("f:{key}");
        match fields.get_mut(&key) {
            Some(fields) if inner.is_object() => disown(fields, inner),
            _ => drop(json::remove(fields, &[key])),
        }
    }
}

/// Renames the fields of a core Event to those of `events.k8s.io/v1`.
fn convert_event(event: &mut Value) {
    event["apiVersion"] = "events.k8s.io/v1".into();
    for (old, new) in [
        ("involvedObject", "regarding"),
        ("message", "note"),
        ("reportingComponent", "reportingController"),
        ("source", "deprecatedSource"),
        ("count", "deprecatedCount"),
        ("firstTimestamp", "deprecatedFirstTimestamp"),
        ("lastTimestamp", "deprecatedLastTimestamp"),
    ] {
        if let Some(value) = json::remove(event, &[old]) {
            event[new] = value;
        }
    }
}
