//! Asks the cluster whether this account may do what a new version of the Katalog needs.

use std::collections::HashSet;

use orkestra_compiler::rbac::{Permission, Target};
use orkestra_compiler::{Program, rbac};
use orkestra_core::ApiError;
use serde_json::json;

use crate::cluster::Cluster;

/// Describes the permissions that `next` needs and the account lacks. Those that `running` needs too are left
/// out, since keeping that version would not help.
pub async fn newly_lacking(
    cluster: &Cluster,
    namespaces: &[String],
    running: &Program,
    next: &Program,
) -> Result<Vec<String>, ApiError> {
    let needs = |program| rbac::permissions(program, namespaces, cluster.client().default_namespace());
    let known: HashSet<_> = needs(running).into_iter().collect();
    let mut lacking = Vec::new();
    for permission in needs(next).into_iter().filter(|permission| !known.contains(permission)) {
        // A kind that is not installed has no plural to ask about; its operator will wait for it.
        let permission = match &permission.target {
            Target::Kind(name) => cluster.find_kind(name).await?.and_then(|kind| permission.resolved(&kind)),
            Target::Resource { .. } => Some(permission),
        };
        // Few clusters enforce the `finalizers` subresource, and no review reveals whether this one does.
        if let Some(permission) = permission.filter(|permission| permission.subresource != "finalizers")
            && !is_allowed(cluster, &permission).await?
        {
            lacking.push(permission.to_string());
        }
    }
    Ok(lacking)
}

async fn is_allowed(cluster: &Cluster, permission: &Permission) -> Result<bool, ApiError> {
    let Permission { target: Target::Resource { group, resource }, subresource, namespace, verb, name } =
        permission
    else {
        return Ok(true);
    };
    let attributes = json!({
        "group": group,
        "resource": resource,
        "subresource": subresource,
        "namespace": namespace,
        "verb": verb,
        "name": name,
    });
    cluster.we_may(attributes).await
}
