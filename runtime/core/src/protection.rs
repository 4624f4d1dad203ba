//! Decides what deletion protection and namespace protection refuse.
//!
//! The registrations of their webhooks say much the same in selectors and CEL. The API server then asks only
//! about requests that will be refused, and lets all others through while the runtime is down.

use std::sync::Arc;

use serde_json::Value;

use crate::operator::webhooks::DeletionProtection;
use crate::schema::TypeRef;
use crate::well_known::{DELETION_PROTECTION, OPERATOR, STRICT_MODE_EXEMPT};
use crate::{KindName, Operator, json};

/// The built-in kinds that the label `"true"` protects: by group, their kinds. Pods and the like are left out,
/// because they inherit labels and their controllers must be able to delete them.
pub const LABELLED_KINDS: [(&str, &[&str]); 6] = [
    (
        "",
        &[
            "ConfigMap",
            "LimitRange",
            "Namespace",
            "PersistentVolumeClaim",
            "ResourceQuota",
            "Secret",
            "Service",
            "ServiceAccount",
        ],
    ),
    ("apps", &["Deployment", "StatefulSet"]),
    ("autoscaling", &["HorizontalPodAutoscaler"]),
    ("networking.k8s.io", &["Ingress", "NetworkPolicy"]),
    ("policy", &["PodDisruptionBudget"]),
    ("rbac.authorization.k8s.io", &["ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"]),
];

/// Why this object may not be deleted, if it may not.
pub fn refuses_deletion(operators: &[Arc<Operator>], object: &Value) -> Option<String> {
    let protection = protections(operators, object).max_by_key(|protection| protection.is_strict)?;
    let exempt = if protection.is_strict { format!(" {STRICT_MODE_EXEMPT}=true") } else { String::new() };
    Some(format!(
        "{} is protected from deletion; to delete it, first run `{} {DELETION_PROTECTION}=false{exempt}`",
        name_of(object),
        label_command(object)
    ))
}

/// Why the strict mode refuses this update, if it does.
pub fn refuses_lifting(operators: &[Arc<Operator>], old: &Value, new: &Value) -> Option<String> {
    let is_refused = protections(operators, old).any(|protection| protection.is_strict)
        && label(old, DELETION_PROTECTION) != label(new, DELETION_PROTECTION)
        && protections(operators, new).next().is_none()
        && label(new, STRICT_MODE_EXEMPT) != "true";
    is_refused.then(|| {
        format!(
            "the deletion protection of {} is strict; to lift it, also set {STRICT_MODE_EXEMPT}=true",
            name_of(new)
        )
    })
}

/// Why the operator refuses a CR in this namespace, if it does.
pub fn refuses_namespace(operator: &Operator, namespace: &str) -> Option<String> {
    let restrictions = &operator.steps.restrictions;
    let is_refused =
        operator.webhooks.namespace_protection.is_some() && restrictions.excludes_namespace(namespace);
    is_refused.then(|| {
        let allowed = match &restrictions.allowed_namespaces[..] {
            [] => String::new(),
            allowed => format!("; it works in {}", allowed.join(", ")),
        };
        format!("the operator {} keeps out of the namespace {namespace}{allowed}", operator.name)
    })
}

/// Each operator's protection that covers this object.
fn protections<'a>(
    operators: &'a [Arc<Operator>],
    object: &'a Value,
) -> impl Iterator<Item = &'a DeletionProtection> {
    let is_open =
        label(object, DELETION_PROTECTION) == "false" || object["metadata"]["deletionTimestamp"].is_string();
    operators.iter().filter(move |_| !is_open).filter_map(|operator| {
        operator
            .webhooks
            .deletion_protection
            .as_ref()
            .filter(|protection| covers(operator, protection, object))
    })
}

fn covers(operator: &Operator, protection: &DeletionProtection, object: &Value) -> bool {
    let type_ref = type_of(object);
    let (own, mut children) = (&operator.primary.kind, protection.child_kinds.iter());
    if type_ref.kind == "CustomResourceDefinition" {
        let spec = &object["spec"];
        let defined =
            TypeRef::new(format!("{}/", json::text(spec, &["group"])), json::text(spec, &["names", "kind"]));
        return protection.covers_crds && children.chain([own]).any(|name| is_of(&defined, name));
    }
    let is_labelled = label(object, DELETION_PROTECTION) == "true";
    let is_cr = is_of(&type_ref, own)
        && operator.primary.selects(object)
        && !operator.steps.restrictions.excludes_namespace(json::text(object, &["metadata", "namespace"]));
    let is_child = label(object, OPERATOR) == operator.label && children.any(|name| is_of(&type_ref, name));
    let takes_label = LABELLED_KINDS
        .iter()
        .any(|(group, kinds)| *group == type_ref.group() && kinds.contains(&type_ref.kind.as_str()));
    if is_cr || is_child { protection.covers_crs || is_labelled } else { takes_label && is_labelled }
}

/// Whether a type is of this kind, in any version.
fn is_of(type_ref: &TypeRef, name: &KindName) -> bool {
    let name = KindName { version: None, name: name.name.replace('-', ""), group: name.group.clone() };
    name.may_mean(type_ref)
}

fn type_of(object: &Value) -> TypeRef {
    TypeRef::new(json::text(object, &["apiVersion"]), json::text(object, &["kind"]))
}

fn label<'a>(object: &'a Value, key: &str) -> &'a str {
    json::text(object, &["metadata", "labels", key])
}

fn name_of(object: &Value) -> String {
    format!("{} {}", type_of(object).kind, json::text(object, &["metadata", "name"]))
}

fn label_command(object: &Value) -> String {
    let type_ref = type_of(object);
    let resource = format!("{}.{}", type_ref.kind.to_lowercase(), type_ref.group());
    let namespace = object["metadata"]["namespace"].as_str().map(|name| format!(" -n {name}"));
    let name = json::text(object, &["metadata", "name"]);
    format!(
        "kubectl label {} {name}{} --overwrite",
        resource.trim_end_matches('.'),
        namespace.unwrap_or_default()
    )
}
