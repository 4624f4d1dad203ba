//! One permission.

use std::fmt;

use orkestra_core::KindName;
use orkestra_core::operator::Resource;
use orkestra_core::schema::Kind;

/// One verb on one kind, in one namespace or in the whole cluster.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Permission {
    /// What it is about.
    pub target: Target,
    /// Such as `status`; empty for the objects themselves.
    pub subresource: String,
    /// Empty for the whole cluster.
    pub namespace: String,
    /// Such as `list`.
    pub verb: String,
    /// The only object.
    pub name: Option<String>,
}

/// What a [`Permission`] is about.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Target {
    /// A kind, whose plural has yet to be found.
    Kind(KindName),
    /// A resource as RBAC names it.
    Resource {
        /// Empty for the core group.
        group: String,
        /// The plural.
        resource: String,
    },
}

impl Permission {
    /// A permission as a rule writes it, so `resource` may be `pods/log`.
    pub(super) fn literal(group: &str, resource: &str, namespace: &str, verb: &str) -> Self {
        let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
        Self {
            target: Target::Resource { group: group.to_owned(), resource: resource.to_owned() },
            subresource: subresource.to_owned(),
            namespace: namespace.to_owned(),
            verb: verb.to_owned(),
            name: None,
        }
    }

    /// This permission with a [`Target::Resource`], once its kind is known. There is none if it is for a
    /// `status` that the kind lacks.
    pub fn resolved(&self, kind: &Kind) -> Option<Self> {
        self.on(&kind.into())
    }

    pub(super) fn on(&self, resource: &Resource) -> Option<Self> {
        (self.subresource != "status" || resource.has_status).then(|| Self {
            target: Target::Resource { group: resource.group.clone(), resource: resource.plural.clone() },
            namespace: if resource.namespaced { self.namespace.clone() } else { String::new() },
            ..self.clone()
        })
    }
}

impl fmt::Display for Permission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.target {
            Target::Kind(kind) => write!(f, "{} {kind}", self.verb),
            Target::Resource { group, resource } if group.is_empty() => {
                write!(f, "{} {resource}", self.verb)
            }
            Target::Resource { group, resource } => write!(f, "{} {resource}.{group}", self.verb),
        }?;
        if !self.subresource.is_empty() {
            write!(f, "/{}", self.subresource)?;
        }
        if let Some(name) = &self.name {
            write!(f, " named {name:?}")?;
        }
        match self.namespace.as_str() {
            "" => f.write_str(" in the whole cluster"),
            namespace => write!(f, " in namespace {namespace}"),
        }
    }
}
