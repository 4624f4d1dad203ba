//! The RBAC permissions that a caller needs before Guardian shows them something, or acts for them with its own
//! ServiceAccount.

use std::fmt;

use orkestra::Caller;

use super::call::Call;
use super::problem::{Problem, Result};
use crate::model::Ref;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Permission {
    verb: &'static str,
    group: &'static str,
    resource: &'static str,
    scope: Scope,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Scope {
    /// The object that the path names.
    Object,
    /// The path's namespace.
    Namespace,
    /// Each namespace that is watched.
    Everywhere,
    /// A kind that has no namespaces.
    Cluster,
}

const GUARDIAN: &str = "guardian.illenium.net";

impl Permission {
    pub const GET_CRONJOB: Self = Self::new("get", "batch", "cronjobs", Scope::Object);
    pub const LIST_CRONJOBS: Self = Self::new("list", "batch", "cronjobs", Scope::Everywhere);
    pub const GET_MONITOR: Self = Self::new("get", GUARDIAN, "cronjobmonitors", Scope::Object);
    pub const LIST_MONITORS: Self = Self::new("list", GUARDIAN, "cronjobmonitors", Scope::Everywhere);
    pub const GET_CHANNEL: Self = Self::new("get", GUARDIAN, "alertchannels", Scope::Object);
    pub const LIST_CHANNELS: Self = Self::new("list", GUARDIAN, "alertchannels", Scope::Cluster);
    pub const LIST_EVENTS: Self = Self::new("list", "", "events", Scope::Namespace);
    pub const READ_LOGS: Self = Self::new("get", "", "pods/log", Scope::Namespace);
    pub const CREATE_JOBS: Self = Self::new("create", "batch", "jobs", Scope::Namespace);
    pub const PATCH_CRONJOB: Self = Self::new("patch", "batch", "cronjobs", Scope::Object);
    pub const DELETE_CRONJOB: Self = Self::new("delete", "batch", "cronjobs", Scope::Object);
    pub const DELETE_ALL_CRONJOBS: Self = Self::new("delete", "batch", "cronjobs", Scope::Everywhere);
    /// Whoever has this permission can already send a test alert, by setting `testOnSave`.
    pub const PATCH_CHANNEL: Self = Self::new("patch", GUARDIAN, "alertchannels", Scope::Object);

    const fn new(verb: &'static str, group: &'static str, resource: &'static str, scope: Scope) -> Self {
        Self { verb, group, resource, scope }
    }

    pub async fn is_granted(self, call: &Call) -> Result<bool> {
        let (watched, all) = (&call.guardian.settings.namespaces, [String::new()]);
        let namespaces = match self.scope {
            Scope::Everywhere if watched.is_empty() => &all[..],
            Scope::Everywhere => watched,
            Scope::Cluster => &all[..],
            Scope::Object | Scope::Namespace => std::slice::from_ref(&call.id.namespace),
        };
        let name = if self.scope == Scope::Object { &call.id.name } else { "" };
        for namespace in namespaces {
            if !call.caller.may(self.verb, self.group, self.resource, namespace, name).await? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether the caller has it in a namespace, or with `""` in the whole cluster.
    pub async fn is_granted_in(self, caller: &Caller, namespace: &str) -> Result<bool> {
        Ok(caller.may(self.verb, self.group, self.resource, namespace, "").await?)
    }

    pub async fn require(self, call: &Call) -> Result<()> {
        if self.is_granted(call).await? {
            return Ok(());
        }
        let Ref { namespace, name } = &call.id;
        let subject = match self.scope {
            Scope::Object if namespace.is_empty() => format!(" ({name})"),
            Scope::Object => format!(" ({})", call.id),
            Scope::Namespace => format!(" ({namespace})"),
            Scope::Everywhere | Scope::Cluster => String::new(),
        };
        Err(Problem::forbidden(format!("{} lacks the right to {self}{subject}", call.who())))
    }
}

impl fmt::Display for Permission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scope = match self.scope {
            Scope::Object => "of this name",
            Scope::Namespace => "in this namespace",
            Scope::Everywhere => "in every watched namespace",
            Scope::Cluster => "in the cluster",
        };
        write!(f, "{} {} {scope}", self.verb, self.resource)
    }
}
