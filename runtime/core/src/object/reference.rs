//! A reference to an object, which need not exist.

use std::fmt;
use std::sync::Arc;

use super::{Object, key};
use crate::schema::Kind;

/// The kind, namespace and name of an object.
#[derive(Clone)]
pub struct ObjectRef {
    /// Its kind.
    pub kind: Arc<Kind>,
    /// Empty if the kind is cluster-scoped.
    pub namespace: String,
    /// Its name.
    pub name: String,
}

impl ObjectRef {
    /// A reference to this object.
    pub fn of(object: &Object) -> Self {
        Self::new(object.kind(), object.namespace(), object.name())
    }

    /// The namespace is dropped for a cluster-scoped kind.
    pub fn new(kind: &Arc<Kind>, namespace: &str, name: &str) -> Self {
        let namespace = if kind.namespaced { namespace } else { "" };
        Self { kind: kind.clone(), namespace: namespace.to_owned(), name: name.to_owned() }
    }

    /// The [`Object::key`] of the object.
    pub fn key(&self) -> String {
        key(&self.namespace, &self.name)
    }
}

impl fmt::Debug for ObjectRef {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl fmt::Display for ObjectRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind.type_ref.kind, self.key().escape_debug())
    }
}
