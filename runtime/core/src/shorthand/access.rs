//! Namespaces, roles and bindings.

use orkestra_katalog::shorthand::access::{Binding, Namespace, Role};
use orkestra_katalog::shorthand::{FieldError, Shorthand};
use serde_json::{Value, json};

use super::Expansion;
use super::values::{choice, each, filled, unless_empty};

const RBAC_GROUP: &str = "rbac.authorization.k8s.io";

pub(super) fn namespace(expansion: &mut Expansion<'_>) -> Result<Value, FieldError> {
    let namespace: Namespace = expansion.fields.take()?;
    Ok(unless_empty(json!({"finalizers": unless_empty(filled(namespace.finalizers))})))
}

pub(super) fn role(expansion: &mut Expansion<'_>) -> Result<Value, FieldError> {
    let role: Role = expansion.fields.take()?;
    let rules = each("rules", required("rules", role.rules)?, |rule| {
        let names = rule.resource_names.map(filled);
        if names.as_ref().is_some_and(Vec::is_empty) {
            let problem = "is empty, which would allow every object; remove it if that is meant";
            return Err(FieldError::new("resourceNames", problem));
        }
        Ok(json!({
            "apiGroups": if rule.api_groups.is_empty() { vec![String::new()] } else { rule.api_groups },
            "resources": required("resources", filled(rule.resources))?,
            "verbs": required("verbs", filled(rule.verbs))?,
            "resourceNames": names,
        }))
    })?;
    Ok(json!({"rules": rules}))
}

pub(super) fn binding(expansion: &mut Expansion<'_>) -> Result<Value, FieldError> {
    let Binding { role_ref, subjects } = expansion.fields.take()?;
    let is_cluster_wide = expansion.shorthand == Shorthand::ClusterRoleBindings;
    let role_kinds: &[_] = if is_cluster_wide { &["ClusterRole"] } else { &["Role", "ClusterRole"] };
    let subjects = each("subjects", required("subjects", subjects)?, |subject| {
        let kind = choice("kind", subject.kind.as_deref(), &["ServiceAccount", "User", "Group"])?;
        let is_account = kind == "ServiceAccount";
        if is_account && is_cluster_wide && subject.namespace.is_none() {
            return Err(FieldError::missing("namespace"));
        }
        Ok(json!({
            "kind": kind,
            "name": subject.name,
            "namespace": subject.namespace,
            "apiGroup": subject.api_group.as_deref().or((!is_account).then_some(RBAC_GROUP)),
        }))
    })?;
    Ok(json!({
        "roleRef": {
            "apiGroup": role_ref.api_group.as_deref().unwrap_or(RBAC_GROUP),
            "kind": choice("roleRef.kind", role_ref.kind.as_deref(), role_kinds)?,
            "name": role_ref.name,
        },
        "subjects": subjects,
    }))
}

fn required<T>(field: &str, items: Vec<T>) -> Result<Vec<T>, FieldError> {
    if items.is_empty() { Err(FieldError::missing(field)) } else { Ok(items) }
}
