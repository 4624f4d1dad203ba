//! A reference to a namespaced object.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The namespace and name of a CronJob or a monitor.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Ref {
    pub namespace: String,
    pub name: String,
}

impl Ref {
    pub fn new(namespace: impl Into<String>, name: impl Into<String>) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }
}

impl fmt::Display for Ref {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}
