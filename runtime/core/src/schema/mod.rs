//! What is known about a kind: its names, its scope and the shape of its objects.
//!
//! A kind comes from a CRD ([`from_crd`]), from the table of built-in kinds ([`built_in`]), or from a
//! cluster's discovery and OpenAPI documents ([`from_openapi`]).

mod apply;
mod coerce;
pub mod compatibility;
pub mod crd;
mod kind_name;
mod merge;
mod openapi;
mod prune;
mod reader;
mod table;
#[cfg(test)]
mod tests;
pub mod validation;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

pub use coerce::Mismatch;
pub(crate) use coerce::int_or_text;
pub use kind_name::{KindName, plural_of};
pub use merge::DIRECTIVE;
pub(crate) use merge::merge_overlay;
pub use openapi::{from_crd, from_openapi};
use serde_json::Value;
pub use table::{built_in, built_in_named, built_in_types, object_meta};

/// The `apiVersion` and `kind` of an object.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TypeRef {
    /// `group/version`, or only the version for the core group.
    pub api_version: String,
    /// The kind, such as `Deployment`.
    pub kind: String,
}

impl TypeRef {
    /// Names a kind at one version.
    pub fn new(api_version: impl Into<String>, kind: impl Into<String>) -> Self {
        Self { api_version: api_version.into(), kind: kind.into() }
    }

    /// The API group, which is empty for the core group.
    pub fn group(&self) -> &str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    /// The version, without the group.
    pub fn version(&self) -> &str {
        self.api_version.split_once('/').map_or(&self.api_version, |(_, version)| version)
    }
}

impl fmt::Display for TypeRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.kind, self.api_version)
    }
}

/// A kind as an API server serves it.
#[derive(Debug, Clone, PartialEq)]
pub struct Kind {
    /// Its `apiVersion` and `kind`.
    pub type_ref: TypeRef,
    /// Its name in URLs and RBAC rules.
    pub plural: String,
    /// Whether its objects live in namespaces.
    pub namespaced: bool,
    /// Whether it has the status subresource.
    pub has_status: bool,
    /// Whether it is part of Kubernetes itself.
    pub built_in: bool,
    /// The shape of a whole object.
    pub schema: Arc<Schema>,
}

impl Kind {
    /// Its plural and its group, as `kubectl` takes them.
    pub fn resource(&self) -> String {
        format!("{}.{}", self.plural, self.type_ref.group()).trim_end_matches('.').to_owned()
    }

    /// Whether it is the Job of `batch`.
    pub fn is_job(&self) -> bool {
        self.type_ref.kind == "Job" && self.type_ref.group() == "batch"
    }
}

/// What a value in an object may be.
#[derive(Debug, Clone, PartialEq)]
pub struct Schema {
    /// Its type.
    pub shape: Shape,
    /// Whether null is stored.
    pub nullable: bool,
    /// Whether server-side apply treats this list or map as one value, with one owner.
    pub atomic: bool,
    /// The fields that identify an item, if this is a list whose items are merged.
    pub merge_keys: Vec<String>,
    /// The allowed values, if they are listed.
    pub one_of: Vec<Value>,
}

/// The type of a value.
#[derive(Debug, Clone, PartialEq)]
pub enum Shape {
    /// Anything at all.
    Any,
    /// Text.
    String,
    /// A whole number.
    Integer,
    /// Any number.
    Number,
    /// True or false.
    Boolean,
    /// A whole number or text, such as a port or `25%`.
    IntOrString,
    /// An amount, such as `500m` or `2`.
    Quantity,
    /// A list of these.
    List(Arc<Schema>),
    /// A map.
    Object {
        /// The keys that are declared by name.
        fields: BTreeMap<String, Arc<Schema>>,
        /// What any other key holds, if other keys are allowed.
        others: Option<Arc<Schema>>,
    },
}

static ANY: Schema =
    Schema { shape: Shape::Any, nullable: true, atomic: false, merge_keys: Vec::new(), one_of: Vec::new() };

impl Schema {
    /// The schema that rules nothing out.
    pub fn any() -> &'static Schema {
        &ANY
    }

    /// The schema of the value under `key`, or `None` if there can be none.
    pub fn field(&self, key: &str) -> Option<&Schema> {
        match &self.shape {
            Shape::Any => Some(&ANY),
            Shape::Object { fields, others } => fields.get(key).or(others.as_ref()).map(Arc::as_ref),
            _ => None,
        }
    }

    /// The keys that it names, if it is a map's.
    pub fn field_names(&self) -> impl Iterator<Item = &str> {
        let fields = if let Shape::Object { fields, .. } = &self.shape { Some(fields.keys()) } else { None };
        fields.into_iter().flatten().map(String::as_str)
    }

    /// The schema of this list's items, or `None` if it cannot be a list.
    pub fn item(&self) -> Option<&Schema> {
        match &self.shape {
            Shape::Any => Some(&ANY),
            Shape::List(item) => Some(item),
            _ => None,
        }
    }

    /// Whether `key` is declared by name, rather than merely allowed.
    pub fn declares(&self, key: &str) -> bool {
        matches!(&self.shape, Shape::Object { fields, .. } if fields.contains_key(key))
    }
}

impl From<Shape> for Schema {
    fn from(shape: Shape) -> Self {
        Self {
            nullable: matches!(shape, Shape::Any),
            shape,
            atomic: false,
            merge_keys: Vec::new(),
            one_of: Vec::new(),
        }
    }
}
