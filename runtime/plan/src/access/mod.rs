//! Where the runtime reads and writes in a cluster, and the permissions that this takes.
//!
//! [`needs`] lists them with kinds as the Katalog names them; [`Grants`] turns them into RBAC rules.

mod children;
mod constants;
mod grants;
mod need;
mod roles;
mod scope;
mod survey;

use std::collections::HashSet;

pub use grants::{Account, Grants, Rule, namespace};
pub use need::{Need, Subject};
pub use scope::Scope;

use self::survey::Survey;
use crate::schema::Kind;
use crate::{KindName, Program};

/// What an entry says that only its permissions depend on.
#[derive(Debug, Default)]
pub(crate) struct Access {
    /// The kinds that it names, as far as files describe them.
    pub resources: Vec<(KindName, Resource)>,
    /// `runtime.rules`, one for each group and resource.
    pub rules: Vec<OwnRule>,
    /// The entry's `namespaced`.
    pub namespaced: Option<bool>,
}

/// A kind as RBAC knows it.
#[derive(Debug, Clone)]
pub(crate) struct Resource {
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
pub(crate) struct OwnRule {
    pub group: String,
    /// Perhaps with a subresource, as in `pods/log`.
    pub resource: String,
    pub verbs: Vec<String>,
    pub names: Vec<String>,
    /// Empty for the whole cluster; absent for wherever the operator's CRs are.
    pub namespace: Option<String>,
}

/// Every permission that the operators can use, each once. `namespaces` are those of `--namespace`.
///
/// A kind that no file describes is taken to be namespaced and to have a status, which
/// [`Need::resolved`] puts right.
pub fn needs(program: &Program, namespaces: &[String], home_namespace: &str) -> Vec<Need> {
    let mut seen = HashSet::new();
    let surveys = program.operators.iter().map(|one| Survey::new(program, one, namespaces, home_namespace));
    surveys.flat_map(Survey::needs).filter(|need| seen.insert(need.clone())).collect()
}

/// What the files of any entry say of a kind. RBAC does not tell versions apart.
fn resource<'a>(program: &'a Program, name: &KindName) -> Option<&'a Resource> {
    let mut known = program.operators.iter().flat_map(|operator| &operator.access.resources);
    let is_alike = |other: &KindName| {
        name.group.is_some() && other.group == name.group && other.name.eq_ignore_ascii_case(&name.name)
    };
    let exact = known.clone().find(|(other, _)| other == name);
    exact.or_else(|| known.find(|(other, _)| is_alike(other))).map(|(_, resource)| resource)
}
