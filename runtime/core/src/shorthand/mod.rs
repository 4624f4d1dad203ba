//! Expands a shorthand's rendered fields into a manifest, so that one apply path serves every child.
//!
//! What needs the cluster, a clock or randomness is left to the reconcile: `once`, `rotateAfter`, certificates,
//! copied content and `toNamespaces`. So is the overlay, which goes over copied content too.

mod access;
mod config;
mod container;
mod expansion;
mod labels;
mod names;
mod network;
mod overlay;
mod policy;
mod profiles;
mod selection;
mod storage;
#[cfg(test)]
mod tests;
mod values;
mod workload;

pub use expansion::Context;
use expansion::Expansion;
pub use labels::label_value;
pub(crate) use names::default_name;
pub(crate) use network::inherit_directions;
use orkestra_katalog::shorthand::{Copying, FieldError, Fields, Metadata, Overlay, Shorthand};
pub use overlay::{OVERLAY, apply_overlay, check_overlay};
pub use profiles::{profile_fields, profile_names};
pub(crate) use selection::{
    Labels, PodSelection, Selecting, SelectorChange, SelectorChanges, Workload, pod_labels_path,
};
use serde_json::{Value, json};
use values::{drop_nulls, unless_empty};

use crate::schema::{TypeRef, built_in};

/// The manifest that `fields` stand for. It has a namespace only if they give one.
///
/// An error names the field at fault, and never shows a Secret's data.
pub fn expand(shorthand: Shorthand, mut fields: Value, context: &Context<'_>) -> Result<Value, FieldError> {
    profiles::apply(shorthand, &mut fields, context.profiles)?;
    let has_certificate = shorthand == Shorthand::Secrets && fields["tls"].is_object();
    let Value::Object(fields) = fields else {
        return Err(FieldError::new(shorthand.key(), "must be a map").with_prefix("an entry of "));
    };
    let mut fields = Fields::new(fields);
    let metadata: Metadata = fields.take()?;
    fields.take::<Overlay>()?;
    if shorthand.source_key().is_some() {
        fields.take::<Copying>()?;
    }
    let name = metadata
        .name
        .or_else(|| has_certificate.then(|| format!("{}-orkestra-tls", context.cr_name)))
        .or_else(|| default_name(shorthand, context.cr_name))
        .ok_or_else(|| FieldError::missing("name"))?;
    let mut expansion =
        Expansion { shorthand, context, name, labels: metadata.labels.unwrap_or_default().0, fields };

    let mut manifest = body(&mut expansion)?;
    expansion.fields.finish()?;
    let is_namespaced =
        built_in(&TypeRef::new(shorthand.api_version(), shorthand.kind())).is_none_or(|kind| kind.namespaced);
    manifest["apiVersion"] = shorthand.api_version().into();
    manifest["kind"] = shorthand.kind().into();
    manifest["metadata"] = json!({
        "name": expansion.name,
        "namespace": metadata.namespace.filter(|_| is_namespaced),
        "labels": unless_empty(expansion.labels),
        "annotations": unless_empty(metadata.annotations),
    });
    drop_nulls(&mut manifest);
    Ok(manifest)
}

/// The manifest without its type and metadata. Null stands for a key that is left out.
fn body(expansion: &mut Expansion<'_>) -> Result<Value, FieldError> {
    let spec = match expansion.shorthand {
        Shorthand::ConfigMaps => return config::config_map(expansion),
        Shorthand::Secrets => return config::secret(expansion),
        Shorthand::Roles | Shorthand::ClusterRoles => return access::role(expansion),
        Shorthand::RoleBindings | Shorthand::ClusterRoleBindings => return access::binding(expansion),
        Shorthand::ServiceAccounts => return Ok(json!({})),
        Shorthand::Namespaces => access::namespace(expansion),
        Shorthand::Deployments => workload::deployment(expansion),
        Shorthand::ReplicaSets => workload::replica_set(expansion),
        Shorthand::StatefulSets => workload::stateful_set(expansion),
        Shorthand::Jobs => workload::job(expansion),
        Shorthand::CronJobs => workload::cron_job(expansion),
        Shorthand::Pods => workload::pod(expansion),
        Shorthand::Services => network::service(expansion),
        Shorthand::Ingresses => network::ingress(expansion),
        Shorthand::NetworkPolicies => network::policy(expansion),
        Shorthand::PersistentVolumes => storage::volume(expansion),
        Shorthand::PersistentVolumeClaims => storage::claim(expansion),
        Shorthand::Hpa => policy::autoscaler(expansion),
        Shorthand::Pdb => policy::disruption_budget(expansion),
        Shorthand::ResourceQuotas => policy::quota(expansion),
        Shorthand::LimitRanges => policy::limit_range(expansion),
    };
    Ok(crate::json::object([("spec", spec?)]))
}
