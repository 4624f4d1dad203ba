//! The permissions that operators need.
//!
//! [`needs`] lists them with kinds as the Katalog names them; [`Grants`] turns them into RBAC rules.

mod children;
mod grants;
mod need;
mod roles;
mod survey;

use std::collections::HashSet;

pub use grants::{Account, Grants, Rule, namespace};
pub use need::{Need, Subject};
use orkestra_core::KindName;
use orkestra_core::operator::Resource;

use self::survey::Survey;
use crate::Program;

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
