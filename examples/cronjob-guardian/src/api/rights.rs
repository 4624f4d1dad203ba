//! What a caller must be allowed in the cluster before the program does the like with its own account.

use std::fmt;

use super::call::Call;
use super::problem::{Problem, Result};

#[derive(Debug, Clone, Copy)]
pub struct Right {
    verb: &'static str,
    group: &'static str,
    resource: &'static str,
    reach: Reach,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Reach {
    /// The object that the path names.
    Object,
    /// The path's namespace.
    Namespace,
    /// Each namespace that is watched.
    Everywhere,
}

impl Right {
    pub const READ_LOGS: Self = Self::new("get", "", "pods/log", Reach::Namespace);
    pub const CREATE_JOBS: Self = Self::new("create", "batch", "jobs", Reach::Namespace);
    pub const PATCH_CRONJOB: Self = Self::new("patch", "batch", "cronjobs", Reach::Object);
    pub const DELETE_CRONJOB: Self = Self::new("delete", "batch", "cronjobs", Reach::Object);
    pub const DELETE_ALL_CRONJOBS: Self = Self::new("delete", "batch", "cronjobs", Reach::Everywhere);
    /// Whoever has it can cause a test with `testOnSave` too.
    pub const PATCH_CHANNEL: Self =
        Self::new("patch", "guardian.illenium.net", "alertchannels", Reach::Object);

    const fn new(verb: &'static str, group: &'static str, resource: &'static str, reach: Reach) -> Self {
        Self { verb, group, resource, reach }
    }

    pub async fn is_held(self, call: &Call) -> Result<bool> {
        let (watched, all) = (&call.guardian.settings.namespaces, [String::new()]);
        let namespaces = match self.reach {
            Reach::Everywhere if watched.is_empty() => &all[..],
            Reach::Everywhere => watched,
            Reach::Object | Reach::Namespace => std::slice::from_ref(&call.id.namespace),
        };
        let name = if self.reach == Reach::Object { &call.id.name } else { "" };
        for namespace in namespaces {
            if !call.caller.may(self.verb, self.group, self.resource, namespace, name).await? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub async fn demand(self, call: &Call) -> Result<()> {
        if self.is_held(call).await? {
            return Ok(());
        }
        Err(Problem::forbidden(format!("{} lacks the right to {self}", call.who())))
    }
}

impl fmt::Display for Right {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let reach = match self.reach {
            Reach::Object => "of this name",
            Reach::Namespace => "in this namespace",
            Reach::Everywhere => "in every watched namespace",
        };
        write!(f, "{} {} {reach}", self.verb, self.resource)
    }
}
