//! The fields of `namespaces`, and of roles and their bindings.

use schemars::JsonSchema;
use serde::Deserialize;

/// The keys of `namespaces`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Namespace {
    /// The Namespace's `spec.finalizers`.
    #[serde(default)]
    pub finalizers: Vec<String>,
}

/// The keys of `roles` and `clusterRoles`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Role {
    /// What the role allows.
    pub rules: Vec<Rule>,
}

/// One permission.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Rule {
    /// The API groups; `""` is the core group, and the default.
    #[serde(default)]
    pub api_groups: Vec<String>,
    /// The resources, by their plural names.
    #[serde(default)]
    pub resources: Vec<String>,
    /// What may be done, such as `get`.
    pub verbs: Vec<String>,
    /// Limits the rule to the objects with these names.
    pub resource_names: Option<Vec<String>>,
}

/// The keys of `roleBindings` and `clusterRoleBindings`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Binding {
    /// The role that is granted.
    pub role_ref: RoleRef,
    /// Who gets it.
    pub subjects: Vec<Subject>,
}

/// A role.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct RoleRef {
    /// Its name.
    pub name: String,
    /// `Role` or `ClusterRole`. Defaults to the kind that matches the binding.
    pub kind: Option<String>,
    /// Defaults to `rbac.authorization.k8s.io`.
    pub api_group: Option<String>,
}

/// A ServiceAccount, user or group that is granted a role.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Subject {
    /// `ServiceAccount` (default), `User` or `Group`.
    pub kind: Option<String>,
    /// Its name.
    pub name: String,
    /// A ServiceAccount's namespace. In a RoleBinding it defaults to the binding's.
    pub namespace: Option<String>,
    /// Defaults to the group that `kind` has.
    pub api_group: Option<String>,
}
