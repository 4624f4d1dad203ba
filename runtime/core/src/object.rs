//! A Kubernetes object as the cache holds it: what is read, and what detects drift.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, LazyLock};

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::claims::{Claims, shared};
use crate::reads::Key;
use crate::schema::{Kind, TypeRef};
use crate::{Reads, inventory, json, marks};

/// An object's `metadata.uid`.
pub type Uid = Arc<str>;

/// One version of an object.
#[derive(Clone)]
pub struct Object {
    kind: Arc<Kind>,
    key: Arc<str>,
    /// Its uid.
    pub uid: Uid,
    /// Its `resourceVersion`, which rises with each write; 0 from a server that does not use numbers.
    pub version: u64,
    /// Its `metadata.generation`, or 0.
    pub generation: i64,
    /// Whether its deletion has begun.
    pub terminating: bool,
    /// What it says of its owner and of our last write.
    pub custody: Custody,
    /// When we last changed its status.
    pub status_written: Option<Timestamp>,
    /// Why the parts that are read could not be kept.
    pub unreadable: Option<Box<str>>,
    /// Text, since a tree of the same data takes about ten times the memory.
    json: Box<str>,
}

/// Who holds an object.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Custody {
    /// The uid in our owner label.
    pub labelled: Option<Uid>,
    /// The uid in its controlling owner reference.
    pub controller: Option<Uid>,
    /// The value of our operator label.
    pub operator: Option<Arc<str>>,
    /// The uid of the owner that keeps it through a foreground deletion of its CR.
    pub second_owner: Option<Uid>,
    /// The name in our owner label, if it also has the `managed` label.
    pub owner_name: Option<Box<str>>,
    /// If it was made without an owner reference: its CR's kind and namespace, as [`Custody::home_of`] gives them.
    pub home: Option<Arc<str>>,
    /// The revision of the entry that last wanted it.
    pub revision: Option<Arc<str>>,
    /// Our labels of kinds, joined.
    pub kinds: Option<Arc<str>>,
    /// Whether our labels were made for this object, and not copied from another. `None` if they do not say.
    pub(crate) is_original: Option<bool>,
    /// The hash of the body that we applied.
    pub hash: Option<Box<str>>,
    /// Our entry in `managedFields`.
    pub fields: Option<Claims>,
    /// How long it stays once no entry names it.
    pub keep: Keep,
    /// The entry that made it, if a later reconcile needs to know.
    pub entry: Option<Box<str>>,
    /// Present if it is `shared`.
    pub share: Option<Share>,
}

impl Custody {
    /// Whether it was made without an owner reference.
    pub fn is_detached(&self) -> bool {
        self.home.is_some()
    }

    pub(crate) fn home_of(kind: &str, namespace: &str) -> String {
        format!("{kind}/{namespace}")
    }
}

/// Whether the CR of a `shared` child still wants it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Share {
    Held,
    Released,
}

impl Share {
    pub fn annotation(self) -> &'static str {
        match self {
            Self::Held => "held",
            Self::Released => "released",
        }
    }
}

/// How long a child stays once no entry names it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Keep {
    /// It is pruned.
    #[default]
    WhileNamed,
    /// It goes with its CR.
    WithOwner,
    /// It outlives its CR.
    Forever,
}

impl Keep {
    pub(crate) fn annotation(self) -> Option<&'static str> {
        match self {
            Self::WhileNamed => None,
            Self::WithOwner => Some("prune"),
            Self::Forever => Some("retain"),
        }
    }
}

/// Enough to report in status that the rest cannot be read.
static LAST_RESORT: LazyLock<Reads> = LazyLock::new(|| {
    Reads::of(&[
        &["metadata", "finalizers"],
        &["status", "conditions"],
        &["status", "lastError"],
        &["status", "observedGeneration"],
    ])
});

impl Object {
    /// Keeps the `keep` parts of an object as the server sent it.
    pub fn decode(kind: &Arc<Kind>, text: &str, keep: &Reads) -> serde_json::Result<Self> {
        Ok(Header::parse(text)?.decode(kind, text, keep))
    }

    fn new(kind: &Arc<Kind>, metadata: &Metadata<'_>, text: &str, keep: &Reads) -> Self {
        let (mut value, unreadable) = match keep.parse(text) {
            Ok(value) => (value, None),
            Err(error) => (LAST_RESORT.parse(text).unwrap_or_default(), Some(error.to_string().into())),
        };
        if let Some(stored) = value.get_mut("metadata").and_then(Value::as_object_mut) {
            for held_apart in ["managedFields", "resourceVersion", "name", "namespace", "uid"] {
                stored.remove(held_apart);
            }
        }
        // Lists leave these out of built-in objects, and watches do not.
        if let Some(top) = value.as_object_mut() {
            top.remove("apiVersion");
            top.remove("kind");
        }
        Self {
            kind: kind.clone(),
            key: key(metadata.namespace, &metadata.name).into(),
            uid: metadata.uid.as_ref().into(),
            version: metadata.resource_version.parse().unwrap_or(0),
            generation: metadata.generation,
            terminating: metadata.deletion_timestamp.is_some(),
            custody: metadata.custody(&kind.type_ref.kind),
            status_written: metadata.ours("status").and_then(|entry| entry.time?.parse().ok()),
            unreadable,
            json: serde_json::to_string(&value).unwrap_or_default().into(),
        }
    }

    /// Its kind.
    pub fn type_ref(&self) -> &TypeRef {
        &self.kind.type_ref
    }

    /// Our entry in `managedFields`.
    pub(crate) fn our_fields(&self) -> Option<Value> {
        let Custody { controller, second_owner, fields, .. } = &self.custody;
        let owners = [controller, second_owner].map(|uid| uid.as_deref().unwrap_or_default());
        serde_json::from_str(&fields.as_ref()?.json(self.name(), owners)).ok()
    }

    /// Its kind, with the schema.
    pub fn kind(&self) -> &Arc<Kind> {
        &self.kind
    }

    /// `namespace/name`, or the bare name of a cluster-scoped object.
    pub fn key(&self) -> &Arc<str> {
        &self.key
    }

    /// Its namespace; empty if it is cluster-scoped.
    pub fn namespace(&self) -> &str {
        self.key.split_once('/').map_or("", |(namespace, _)| namespace)
    }

    /// Its name.
    pub fn name(&self) -> &str {
        self.key.split_once('/').map_or(&self.key, |(_, name)| name)
    }

    /// Whether it is a child of the CR with this uid. The label alone proves nothing, because other
    /// controllers copy labels from our children to theirs.
    pub fn belongs_to(&self, owner: &str) -> bool {
        match &self.custody.controller {
            Some(controller) => **controller == *owner,
            None => self.custody.labelled.as_deref() == Some(owner) && self.custody.fields.is_some(),
        }
    }

    /// What was kept of it, with its identity.
    pub fn value(&self) -> Value {
        let mut value = self.kept();
        let top = json::map(&mut value);
        top.insert("apiVersion".into(), self.type_ref().api_version.clone().into());
        top.insert("kind".into(), self.type_ref().kind.clone().into());
        let metadata = json::map_at(&mut value, "metadata");
        metadata.insert("name".into(), self.name().into());
        if !self.namespace().is_empty() {
            metadata.insert("namespace".into(), self.namespace().into());
        }
        metadata.insert("uid".into(), (*self.uid).into());
        metadata.insert("resourceVersion".into(), self.version.to_string().into());
        value
    }

    /// Whether it has all of these labels, among those that were kept.
    pub fn has_labels(&self, labels: &BTreeMap<String, String>) -> bool {
        // Most objects are ruled out without being parsed; a label has nothing that JSON escapes.
        labels.values().all(|value| self.json.contains(value.as_str())) && {
            let kept = self.kept();
            labels.iter().all(|(key, value)| kept["metadata"]["labels"][key] == *value)
        }
    }

    /// Whether a reader of `reads` could tell this version from `other`.
    pub fn differs(&self, other: &Self, reads: &Reads) -> bool {
        self.uid != other.uid
            || self.terminating != other.terminating
            || self.unreadable.is_some() != other.unreadable.is_some()
            || (self.json != other.json && reads.differ(&self.kept(), &other.kept()))
    }

    /// Itself, or an error if what is read of it could not be kept.
    pub(crate) fn readable(self: Arc<Self>) -> Result<Arc<Self>, String> {
        match &self.unreadable {
            Some(cause) => Err(format!("{self} cannot be read: {cause}")),
            None => Ok(self),
        }
    }

    fn kept(&self) -> Value {
        serde_json::from_str(&self.json).unwrap_or_else(|_| Value::Object(Map::new()))
    }
}

/// The [`Object::key`] of this name.
pub fn key(namespace: &str, name: &str) -> String {
    if namespace.is_empty() { name.to_owned() } else { [namespace, name].join("/") }
}

/// Whether an owner reference is to the second owner that we give a child.
pub(crate) fn is_second_owner(kind: &str, name: &str) -> bool {
    kind == "ControllerRevision" && name.starts_with(marks::SECOND_OWNER_PREFIX)
}

/// Whether any kind could have an object of this name. The server checks the rest.
pub fn is_name(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && name.len() <= 253 && !name.contains(['/', '%'])
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.type_ref().kind, self.key)
    }
}

/// Shows no content, which may be a Secret's.
impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} at {}", self.version)
    }
}

/// The metadata of an object, which tells whether the rest is worth decoding.
#[derive(Deserialize)]
pub struct Header<'a> {
    #[serde(borrow)]
    metadata: Metadata<'a>,
}

impl<'a> Header<'a> {
    /// Reads it from the object as the server sent it.
    pub fn parse(text: &'a str) -> serde_json::Result<Self> {
        serde_json::from_str(text)
    }

    /// The object's [`Object::key`].
    pub fn key(&self) -> String {
        key(self.metadata.namespace, &self.metadata.name)
    }

    /// Whether it is that of this very version.
    pub fn is_of(&self, object: &Object) -> bool {
        *object.uid == *self.metadata.uid && self.metadata.resource_version.parse() == Ok(object.version)
    }

    /// Keeps the `keep` parts of the text that it was read from.
    pub fn decode(&self, kind: &Arc<Kind>, text: &str, keep: &Reads) -> Object {
        Object::new(kind, &self.metadata, text, keep)
    }
}

type Strings<'a> = Option<BTreeMap<Key<'a>, &'a RawValue>>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata<'a> {
    #[serde(borrow)]
    name: Cow<'a, str>,
    namespace: &'a str,
    #[serde(borrow)]
    uid: Cow<'a, str>,
    resource_version: &'a str,
    generation: i64,
    deletion_timestamp: Option<&'a str>,
    #[serde(borrow)]
    labels: Strings<'a>,
    #[serde(borrow)]
    annotations: Strings<'a>,
    owner_references: Vec<OwnerReference>,
    managed_fields: Vec<ManagedFields<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct OwnerReference {
    kind: String,
    name: String,
    /// Only in our annotation.
    namespace: String,
    uid: String,
    controller: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ManagedFields<'a> {
    #[serde(borrow)]
    manager: Cow<'a, str>,
    operation: &'a str,
    subresource: &'a str,
    time: Option<&'a str>,
    #[serde(borrow)]
    fields_v1: Option<&'a RawValue>,
}

impl Metadata<'_> {
    fn ours(&self, subresource: &str) -> Option<&ManagedFields<'_>> {
        // Children are applied; status is patched.
        let operation = if subresource.is_empty() { "Apply" } else { "Update" };
        self.managed_fields.iter().find(|entry| {
            entry.manager == marks::MANAGER
                && entry.subresource == subresource
                && entry.operation == operation
        })
    }

    fn custody(&self, kind: &str) -> Custody {
        let text = |map: &Strings<'_>, key: &str| -> Option<Box<str>> {
            serde_json::from_str(map.as_ref()?.iter().find(|(own, _)| own.0 == key)?.1.get()).ok()
        };
        let keep = text(&self.annotations, marks::KEEP);
        let share = text(&self.annotations, marks::SHARED);
        let labelled = text(&self.labels, marks::OWNER_UID).map(Uid::from);
        let controller = self.owner_references.iter().find(|owner| owner.controller).map(|owner| &*owner.uid);
        let second_owner =
            self.owner_references.iter().find(|owner| is_second_owner(&owner.kind, &owner.name));
        let second_owner = second_owner.map(|owner| &*owner.uid);
        let owners = [controller, second_owner].map(Option::unwrap_or_default);
        let claims = |fields: &RawValue| Claims::new(fields.get(), &self.name, owners);
        let home = |owner: Box<str>| {
            let owner: OwnerReference = serde_json::from_str(&owner).unwrap_or_default();
            shared(&Custody::home_of(&owner.kind, &owner.namespace))
        };
        let kinds: Vec<_> = inventory::label_keys().map_while(|key| text(&self.labels, &key)).collect();
        let is_managed = text(&self.labels, marks::MANAGED).is_some_and(|managed| *managed == *"true");
        Custody {
            controller: controller
                .map(|uid| labelled.clone().filter(|same| **same == *uid).unwrap_or_else(|| uid.into())),
            labelled,
            operator: text(&self.labels, marks::OPERATOR).as_deref().map(shared),
            second_owner: second_owner.map(Uid::from),
            owner_name: text(&self.labels, marks::OWNER_NAME).filter(|_| is_managed),
            home: text(&self.annotations, marks::OWNER).map(home),
            revision: text(&self.labels, marks::REVISION).as_deref().map(shared),
            kinds: (!kinds.is_empty()).then(|| shared(&kinds.join(inventory::SEPARATOR))),
            is_original: text(&self.labels, marks::CHILD).map(|id| *id == marks::child_id(kind, &self.name)),
            hash: text(&self.annotations, marks::HASH),
            fields: self.ours("").and_then(|entry| entry.fields_v1).map(claims),
            keep: [Keep::WithOwner, Keep::Forever]
                .into_iter()
                .find(|policy| policy.annotation() == keep.as_deref())
                .unwrap_or_default(),
            entry: text(&self.annotations, marks::ENTRY),
            share: [Share::Held, Share::Released]
                .into_iter()
                .find(|one| Some(one.annotation()) == share.as_deref()),
        }
    }
}
