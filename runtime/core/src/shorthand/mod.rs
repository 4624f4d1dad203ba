//! Expands a shorthand's rendered fields into a manifest, so that one apply path serves every child.
//!
//! What needs the cluster, a clock or randomness is left to the reconcile: `once`, `rotateAfter`, certificates,
//! copied content and `toNamespaces`.

mod access;
mod config;
mod container;
mod labels;
mod names;
mod network;
mod policy;
mod profiles;
mod selection;
mod storage;
#[cfg(test)]
mod tests;
mod values;
mod workload;

use std::collections::BTreeMap;

pub use labels::label_value;
pub use names::default_name;
pub(crate) use network::inherit_directions;
use orkestra_katalog::shorthand::{Copying, Fields, Metadata, Shorthand};
pub use profiles::{profile_fields, profile_names};
pub use selection::{
    Labels, PodSelection, Selecting, SelectorChange, SelectorChanges, Workload, pod_labels_path,
};
use serde_json::{Value, json};
use values::{drop_nulls, unless_empty};

use crate::schema::{TypeRef, built_in};

/// What an expansion knows beyond the entry's own fields.
#[derive(Debug, Clone, Copy)]
pub struct Context<'a> {
    /// The name of the resource being reconciled.
    pub cr_name: &'a str,
    /// Labels that only this resource's Pods carry.
    pub pod_owner: &'a BTreeMap<String, String>,
    /// The Katalog's `profiles` block, rendered; null if there is none.
    pub profiles: &'a Value,
}

/// An entry on its way to a manifest.
struct Entry<'a> {
    shorthand: Shorthand,
    scope: &'a Context<'a>,
    name: String,
    labels: BTreeMap<String, String>,
    fields: Fields,
}

/// The manifest that `fields` stand for. It has a namespace only if they give one.
///
/// An error names the field at fault, and never shows a Secret's data.
pub fn expand(shorthand: Shorthand, mut fields: Value, scope: &Context<'_>) -> Result<Value, String> {
    profiles::apply(shorthand, &mut fields, scope.profiles)?;
    let holds_certificate = shorthand == Shorthand::Secrets && fields["tls"].is_object();
    let Value::Object(fields) = fields else {
        return Err(format!("an entry of `{}` must be a map", shorthand.key()));
    };
    let mut fields = Fields::new(fields);
    let metadata: Metadata = fields.take()?;
    if shorthand.source_key().is_some() {
        fields.take::<Copying>()?;
    }
    let name = metadata
        .name
        .or_else(|| holds_certificate.then(|| format!("{}-orkestra-tls", scope.cr_name)))
        .or_else(|| default_name(shorthand, scope.cr_name))
        .ok_or_else(|| values::missing("name"))?;
    let mut entry = Entry { shorthand, scope, name, labels: metadata.labels.unwrap_or_default().0, fields };

    let mut manifest = body(&mut entry)?;
    entry.fields.finish()?;
    let is_namespaced =
        built_in(&TypeRef::new(shorthand.api_version(), shorthand.kind())).is_none_or(|kind| kind.namespaced);
    manifest["apiVersion"] = shorthand.api_version().into();
    manifest["kind"] = shorthand.kind().into();
    manifest["metadata"] = json!({
        "name": entry.name,
        "namespace": metadata.namespace.filter(|_| is_namespaced),
        "labels": unless_empty(entry.labels),
        "annotations": unless_empty(metadata.annotations),
    });
    drop_nulls(&mut manifest);
    Ok(manifest)
}

/// The manifest without its type and metadata. Null stands for a key that is left out.
fn body(entry: &mut Entry<'_>) -> Result<Value, String> {
    let spec = match entry.shorthand {
        Shorthand::ConfigMaps => return config::config_map(entry),
        Shorthand::Secrets => return config::secret(entry),
        Shorthand::Roles | Shorthand::ClusterRoles => return access::role(entry),
        Shorthand::RoleBindings | Shorthand::ClusterRoleBindings => return access::binding(entry),
        Shorthand::ServiceAccounts => return Ok(json!({})),
        Shorthand::Namespaces => access::namespace(entry),
        Shorthand::Deployments => workload::deployment(entry),
        Shorthand::ReplicaSets => workload::replica_set(entry),
        Shorthand::StatefulSets => workload::stateful_set(entry),
        Shorthand::Jobs => workload::job(entry),
        Shorthand::CronJobs => workload::cron_job(entry),
        Shorthand::Pods => workload::pod(entry),
        Shorthand::Services => network::service(entry),
        Shorthand::Ingresses => network::ingress(entry),
        Shorthand::NetworkPolicies => network::policy(entry),
        Shorthand::PersistentVolumes => storage::volume(entry),
        Shorthand::PersistentVolumeClaims => storage::claim(entry),
        Shorthand::Hpa => policy::autoscaler(entry),
        Shorthand::Pdb => policy::disruption_budget(entry),
        Shorthand::ResourceQuotas => policy::quota(entry),
        Shorthand::LimitRanges => policy::limit_range(entry),
    };
    Ok(json!({"spec": spec?}))
}
