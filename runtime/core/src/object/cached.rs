//! A Kubernetes object as the cache stores it: only the parts that are read, and what is needed to detect
//! drift.

use std::fmt;
use std::sync::{Arc, LazyLock};

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::metadata::Metadata;
use super::{Ownership, Reads, Uid};
use crate::json;
use crate::schema::{Kind, TypeRef};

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
    /// Who owns it, and what we last applied to it.
    pub ownership: Arc<Ownership>,
    /// When we last changed its status.
    pub status_written: Option<Timestamp>,
    /// Why the parts that are read could not be parsed, if they could not.
    pub unreadable: Option<Box<str>>,
    /// The field managers of our patches, each with its fields.
    patches: Box<[(Box<str>, Arc<str>)]>,
    /// The kept parts, as text. A parsed tree of the same data takes about ten times the memory.
    json: Box<str>,
}

/// What is kept of an object that cannot be parsed: enough to report that in its status.
static FALLBACK_READS: LazyLock<Reads> = LazyLock::new(|| {
    Reads::of(&[
        &["metadata", "finalizers"],
        &["status", "conditions"],
        &["status", "lastError"],
        &["status", "observedGeneration"],
    ])
});

static LABELS: LazyLock<Reads> = LazyLock::new(|| Reads::of(&[&["metadata", "labels"]]));
static REGARDING: LazyLock<Reads> = LazyLock::new(|| Reads::of(&[&["regarding", "uid"]]));

impl Object {
    /// Keeps the `keep` parts of an object as the server sent it.
    pub fn decode(kind: &Arc<Kind>, text: &str, keep: &Reads) -> serde_json::Result<Self> {
        #[derive(Deserialize)]
        struct Header<'a> {
            #[serde(borrow)]
            metadata: Metadata<'a>,
        }
        Ok(Self::new(kind, &serde_json::from_str::<Header<'_>>(text)?.metadata, text, keep))
    }

    fn new(kind: &Arc<Kind>, metadata: &Metadata<'_>, text: &str, keep: &Reads) -> Self {
        let (mut value, unreadable) = match keep.parse(text) {
            Ok(value) => (value, None),
            Err(error) => (FALLBACK_READS.parse(text).unwrap_or_default(), Some(error.to_string().into())),
        };
        if let Some(stored) = value.get_mut("metadata").and_then(Value::as_object_mut) {
            for stored_in_a_field in ["managedFields", "resourceVersion", "name", "namespace", "uid"] {
                stored.remove(stored_in_a_field);
            }
        }
        // The API server omits these from built-in objects in a list, but not in a watch event.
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
            ownership: metadata.ownership(&kind.type_ref.kind).shared(),
            status_written: metadata.ours("status").and_then(|entry| entry.time?.parse().ok()),
            unreadable,
            patches: metadata.patches(),
            // A copy of the exact size. Shrinking the buffer would leave a gap behind each object.
            json: json::encode(&value).as_str().into(),
        }
    }

    /// Its kind.
    pub fn type_ref(&self) -> &TypeRef {
        &self.kind.type_ref
    }

    /// Our entry in `managedFields`.
    pub fn our_fields(&self) -> Option<Value> {
        let Ownership { controller, second_owner, fields, .. } = &*self.ownership;
        let owners = [controller, second_owner].map(|uid| uid.as_deref().unwrap_or_default());
        serde_json::from_str(&fields.as_ref()?.json(self.name(), owners)).ok()
    }

    /// The entry in `managedFields` of one CR's patches.
    pub fn patched_fields(&self, manager: &str) -> Option<Value> {
        serde_json::from_str(&self.patches.iter().find(|(name, _)| **name == *manager)?.1).ok()
    }

    /// Whether any CR has patched it.
    pub fn is_patched(&self) -> bool {
        !self.patches.is_empty()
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
        match &self.ownership.controller {
            Some(controller) => **controller == *owner,
            None => self.ownership.owner_uid.as_deref() == Some(owner) && self.ownership.fields.is_some(),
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

    /// Its `metadata.labels`, as far as they were kept.
    pub fn labels(&self) -> Value {
        LABELS.parse(&self.json).unwrap_or_default()["metadata"]["labels"].take()
    }

    /// For an Event: the uid of the object that it is about.
    pub fn regarding(&self) -> Option<String> {
        REGARDING.parse(&self.json).ok()?["regarding"]["uid"].as_str().map(str::to_owned)
    }

    /// A copy that keeps only these parts.
    pub(crate) fn reduced_to(&self, keep: &Reads) -> Self {
        Self { json: keep.parse(&self.json).unwrap_or_default().to_string().into(), ..self.clone() }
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
