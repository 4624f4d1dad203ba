//! The objects of a sandbox's cluster, and the changes to them that its controllers have yet to see.

mod kinds;
mod objects;
mod patches;

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::Timestamp;
use orkestra_core::object::{self, drift};
use orkestra_core::schema::{Kind, TypeRef};
use orkestra_core::{ApiError, Lookup, Object, ObjectRef, Pick, Reads, json, well_known};
use serde_json::{Value, json};

use self::kinds::Kinds;
use self::objects::{Objects, Term, id};
use self::patches::Patches;

/// What only the server sets in `metadata`.
pub const SERVER_OWNED: [&str; 6] =
    ["uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "managedFields"];

#[derive(Default)]
pub struct Store {
    pub kinds: Kinds,
    pub version: u64,
    pub changes: Vec<StoreChange>,
    /// Whether to ignore what a reader says that it reads.
    pub keeps_whole: bool,
    objects: Objects,
}

/// What a store needs, besides its objects, to go back to an earlier state.
pub struct Savepoint {
    kinds: Kinds,
    pub version: u64,
}

/// One object before and after a write.
#[derive(Clone)]
pub struct StoreChange {
    pub old: Option<Arc<Stored>>,
    pub new: Option<Arc<Stored>>,
}

impl StoreChange {
    /// Whether the object is of this kind, in any version.
    pub fn is_of(&self, kind: &Kind) -> bool {
        self.old.iter().chain(&self.new).any(|stored| stored.is_of(kind))
    }
}

#[derive(Clone)]
pub struct Stored {
    pub target: ObjectRef,
    pub value: Value,
    /// The store's version when it was made.
    pub born: u64,
    pub ours: Option<Applied>,
    pub patches: Patches,
    /// What a user last applied.
    pub users: Arc<Value>,
    /// Whether it is to count as the child of the first CR that would create it.
    pub unclaimed: bool,
}

/// What a reconcile last applied to an object. The object's later versions share it.
#[derive(Clone)]
pub struct Applied {
    pub body: Arc<Value>,
    /// The paths of the body that nobody has changed since, as `managedFields` lists them.
    pub fields: Arc<Value>,
}

impl Stored {
    pub fn new(target: &ObjectRef, value: Value, born: u64) -> Self {
        Self {
            target: target.clone(),
            value,
            born,
            ours: None,
            patches: Patches::default(),
            users: Arc::default(),
            unclaimed: false,
        }
    }

    /// Whether it is of this kind, in any version.
    pub fn is_of(&self, kind: &Kind) -> bool {
        let own = &self.target.kind.type_ref;
        own.kind == kind.type_ref.kind && own.group() == kind.type_ref.group()
    }

    pub fn version(&self) -> &str {
        json::text(&self.value, &["metadata", "resourceVersion"])
    }

    pub fn is_terminating(&self) -> bool {
        !self.value["metadata"]["deletionTimestamp"].is_null()
    }

    pub fn is_namespace(&self) -> bool {
        self.target.kind.type_ref == TypeRef::new("v1", "Namespace")
    }

    /// Owners are compared by name, since the CR may have had another uid where this was observed.
    pub fn may_be_claimed_by(&self, cr: &Object) -> bool {
        let is_cr = |owner: &Value| owner["kind"] == cr.type_ref().kind && owner["name"] == cr.name();
        self.unclaimed && self.owners().filter(|owner| owner["controller"] == true).all(is_cr)
    }

    pub fn uid(&self) -> &str {
        json::text(&self.value, &["metadata", "uid"])
    }

    pub fn owners(&self) -> impl Iterator<Item = &Value> {
        self.value["metadata"]["ownerReferences"].as_array().into_iter().flatten()
    }

    pub fn has_finalizers(&self) -> bool {
        self.value["metadata"]["finalizers"].as_array().is_some_and(|finalizers| !finalizers.is_empty())
    }
}

impl Store {
    pub fn get(&self, target: &ObjectRef) -> Option<&Arc<Stored>> {
        self.objects.get(&id(&target.kind, target.key()))
    }

    pub fn list(&self, kind: &Kind) -> impl Iterator<Item = &Arc<Stored>> + use<'_> {
        self.objects.starting_with(id(kind, String::new()))
    }

    /// The objects of a kind that have this name, in any namespace.
    pub fn named(&self, kind: &Kind, name: &str) -> Vec<&Arc<Stored>> {
        self.objects.with(&Term::Name(name.to_owned())).filter(|one| one.is_of(kind)).collect()
    }

    /// The objects of any kind that have the label with this CR's uid.
    pub fn labelled_with(&self, cr: &Object) -> impl Iterator<Item = &Arc<Stored>> + use<'_> {
        self.objects.with(&Term::Label(well_known::OWNER_UID.to_owned(), cr.uid.to_string()))
    }

    /// The objects that a lookup may find, sorted by key.
    pub fn candidates(&self, Lookup { kind, namespace, pick, .. }: &Lookup) -> Vec<&Arc<Stored>> {
        let required = match pick {
            Pick::Name(name) => return Vec::from_iter(self.get(&ObjectRef::new(kind, namespace, name))),
            Pick::Labels(selector) => Vec::from_iter(selector.equalities()),
            Pick::WarningsAbout(_) => Vec::new(),
        };
        let labelled = required.into_iter().map(|(key, value)| Term::Label(key.into(), value.into()));
        let is_in = |one: &&Arc<Stored>| {
            one.is_of(kind) && (namespace.is_empty() || one.target.namespace == *namespace)
        };
        match labelled.map(|term| self.objects.with(&term)).min_by_key(ExactSizeIterator::len) {
            Some(rarest) => rarest.filter(is_in).collect(),
            None => self.objects.starting_with(id(kind, orkestra_core::key(namespace, ""))).collect(),
        }
    }

    /// Begins to record changes, so that they can be undone.
    pub fn save(&mut self) -> Savepoint {
        self.objects.originals = Some(Default::default());
        Savepoint { kinds: self.kinds.clone(), version: self.version }
    }

    /// Each object that has changed since [`Self::save`].
    pub fn changed_since_save(&self) -> Vec<StoreChange> {
        let originals = self.objects.originals.iter().flatten();
        originals
            .map(|(id, old)| StoreChange { old: old.clone(), new: self.objects.get(id).cloned() })
            .collect()
    }

    pub fn restore(&mut self, Savepoint { kinds, version }: Savepoint) {
        for (id, original) in self.objects.originals.take().into_iter().flatten() {
            self.objects.set(id, original);
        }
        (self.kinds, self.version) = (kinds, version);
        self.changes.clear();
    }

    pub fn event_kind(&self) -> Arc<Kind> {
        self.kinds.find_or_assume(&(&TypeRef::new("events.k8s.io/v1", "Event")).into())
    }

    pub fn events(&self) -> Vec<&Arc<Stored>> {
        let mut events: Vec<_> = self.list(&self.event_kind()).collect();
        events.sort_by_key(|event| event.born);
        events
    }

    pub fn target_of(&self, manifest: &Value) -> Result<ObjectRef, String> {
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
    pub fn admit(&mut self, manifest: &Value) -> Result<(ObjectRef, Value), String> {
        let (target, mut body) = (self.target_of(manifest)?, manifest.clone());
        if body["apiVersion"] == "v1" && body["kind"] == "Event" {
            convert_event(&mut body);
        }
        let is_secret = drift::is_secret(&target.kind);
        encode_string_data(&target.kind, &mut body);
        json::remove(&mut body, &["metadata", "managedFields"]);
        match target.kind.schema.coerce(&mut body.clone()) {
            Err(_) if is_secret => return Err(format!("{target} has a value of the wrong type")),
            Err(mismatch) => return Err(format!("{target}: {mismatch}")),
            Ok(()) => {}
        }
        self.kinds.remember(&target.kind);
        Ok((target, body))
    }

    pub fn load(&mut self, object: &Value, now: Timestamp) -> Result<ObjectRef, String> {
        let (target, body) = self.admit(object)?;
        let mut stored = self.new_object(&target, body, now);
        // A status that is written by hand is meant to be the current one.
        if object["metadata"]["generation"].is_null() && !object["status"].is_null() {
            let observed = &object["status"]["observedGeneration"];
            json::merge_into(&mut stored.value["metadata"], "generation", observed);
        }
        self.kinds.conform(&target.kind, &mut stored.value);
        self.insert(stored);
        Ok(target)
    }

    /// An object with what the server gives a new one, where it does not have that yet.
    pub fn new_object(&self, target: &ObjectRef, mut value: Value, now: Timestamp) -> Stored {
        let born = self.version + 1;
        let metadata = json::map_at(&mut value, "metadata");
        metadata.retain(|key, value| !value.is_null() && key != "namespace");
        metadata
            .extend(target.kind.namespaced.then(|| ("namespace".into(), target.namespace.clone().into())));
        metadata.entry("uid").or_insert_with(|| format!("00000000-0000-4000-8000-{born:012x}").into());
        metadata.entry("creationTimestamp").or_insert_with(|| format!("{now:.0}").into());
        if !target.kind.built_in || target.kind.schema.declares("spec") {
            metadata.entry("generation").or_insert(1.into());
        }
        Stored::new(target, value, born)
    }

    /// Stores an object at a new version.
    pub fn insert(&mut self, mut stored: Stored) -> Arc<Stored> {
        *json::slot(&mut stored.value, &["metadata", "resourceVersion"]) =
            (self.version + 1).to_string().into();
        self.put(stored)
    }

    /// Stores an object as it is. That is a change only if its `resourceVersion` is new.
    pub fn put(&mut self, stored: Stored) -> Arc<Stored> {
        let stored = Arc::new(stored);
        let old = self.objects.set(id(&stored.target.kind, stored.target.key()), Some(stored.clone()));
        if old.as_ref().is_none_or(|old| old.version() != stored.version()) {
            self.version += 1;
            self.kinds.learn(&stored.value);
            self.changes.push(StoreChange { old, new: Some(stored.clone()) });
        }
        stored
    }

    pub fn remove(&mut self, target: &ObjectRef) -> Option<Arc<Stored>> {
        let old = self.objects.set(id(&target.kind, target.key()), None)?;
        self.version += 1;
        self.changes.push(StoreChange { old: Some(old.clone()), new: None });
        Some(old)
    }

    /// An object as the engine's cache would hold it.
    pub fn decode(&self, stored: &Stored, kind: &Arc<Kind>, reads: &Reads) -> Result<Arc<Object>, ApiError> {
        let mut value = self.kinds.convert(&stored.value, kind).map_err(ApiError::new)?;
        if let Some(Applied { fields, .. }) = &stored.ours {
            let mut ours = json!({"manager": well_known::MANAGER, "operation": "Apply"});
            ours["fieldsV1"] = Value::clone(fields);
            value["metadata"]["managedFields"] = vec![ours].into();
        }
        for entry in stored.patches.managed_fields(&stored.value) {
            let entries = json::items(&value["metadata"]["managedFields"]).iter().cloned().chain([entry]);
            value["metadata"]["managedFields"] = entries.collect();
        }
        let reads = if self.keeps_whole { &Reads::whole() } else { reads };
        Object::decode(kind, &json::encode(&value), reads)
            .map(Arc::new)
            .map_err(|_| ApiError::new(format!("the metadata of {} cannot be read", stored.target)))
    }

    /// What this object alone owns, and what is therefore deleted after it.
    pub fn dependents(&self, owner: &Stored) -> Vec<ObjectRef> {
        let is_owner = |reference: &Value| reference["uid"] == owner.uid();
        let is_gone = |reference: &Value| {
            self.objects.with(&Term::Uid(json::text(reference, &["uid"]).into())).len() == 0
        };
        let depends = |one: &&Arc<Stored>| one.owners().all(|other| is_owner(other) || is_gone(other));
        let owned = self.objects.with(&Term::Owner(owner.uid().to_owned()));
        owned.filter(depends).map(|one| one.target.clone()).collect()
    }

    /// If the object is a Namespace, what is in it. That is deleted before it.
    pub fn contents<'a>(&'a self, namespace: &'a Stored) -> impl Iterator<Item = &'a Arc<Stored>> {
        let all = namespace.is_namespace().then(|| self.objects.all()).into_iter().flatten();
        all.filter(|one| one.target.namespace == namespace.target.name)
    }

    /// The Namespace of this object, if it is being deleted.
    pub fn terminating_namespace(&self, of: &ObjectRef) -> Option<ObjectRef> {
        let namespace =
            self.objects.get(&(String::new(), "Namespace".to_owned(), of.namespace.clone()).into())?;
        namespace.is_terminating().then(|| namespace.target.clone())
    }
}

/// Moves a Secret's `stringData` into its `data`, as the API server does.
pub fn encode_string_data(kind: &Kind, body: &mut Value) {
    if drift::is_secret(kind)
        && let Some(Value::Object(plain)) = json::remove(body, &["stringData"])
    {
        let encode = |value: &Value| BASE64_STANDARD.encode(&*orkestra_template::to_text(value)).into();
        let values = plain.iter().filter(|(_, value)| !value.is_null());
        json::map_at(body, "data").extend(values.map(|(key, value)| (key.clone(), encode(value))));
    }
}

/// Applies a merge patch to a map.
pub fn merge(target: &mut Value, patch: &Value) {
    json::entries(patch).for_each(|(key, value)| json::merge_into(target, key, value));
}

/// The merge patch that sets all of `new`, and removes what only `old` had.
pub fn replacement(old: &Value, new: &Value) -> Value {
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

/// A user's manifest without what an apply cannot set.
pub fn without_server_fields(mut body: Value, has_status: bool) -> Value {
    SERVER_OWNED.iter().for_each(|key| drop(json::remove(&mut body, &["metadata", key])));
    if has_status {
        json::remove(&mut body, &["status"]);
    }
    body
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
