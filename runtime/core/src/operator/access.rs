//! The parts of an entry that matter only to its RBAC rules.

use crate::KindName;
use crate::schema::Kind;

/// What an entry says that only its permissions depend on.
#[derive(Debug, Default)]
pub struct Access {
    /// The kinds that it names, as far as files describe them.
    pub resources: Vec<(KindName, Resource)>,
    /// `runtime.rules`, one for each group and resource.
    pub rules: Vec<OwnRule>,
    /// The entry's `namespaced`.
    pub namespaced: Option<bool>,
}

/// A kind as RBAC knows it.
#[derive(Debug, Clone)]
pub struct Resource {
    pub group: String,
    pub plural: String,
    pub namespaced: bool,
    pub has_status: bool,
    pub built_in: bool,
}

impl From<&Kind> for Resource {
    fn from(kind: &Kind) -> Self {
        let Kind { namespaced, has_status, built_in, .. } = *kind;
        let (group, plural) = (kind.type_ref.group().to_owned(), kind.plural.clone());
        Self { group, plural, namespaced, has_status, built_in }
    }
}

/// A part of `runtime.rules`.
#[derive(Debug)]
pub struct OwnRule {
    pub group: String,
    /// Perhaps with a subresource, as in `pods/log`.
    pub resource: String,
    pub verbs: Vec<String>,
    pub names: Vec<String>,
    /// Empty for the whole cluster; absent for wherever the operator's CRs are.
    pub namespace: Option<String>,
}
