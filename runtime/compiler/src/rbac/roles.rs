//! The permissions for children that are roles or bindings. Kubernetes lets an account grant only the
//! permissions that it has, unless it may `escalate` or `bind`. Having them is less powerful, so that is
//! preferred.

use orkestra_core::KindName;
use orkestra_core::expr::{Text, Tree};
use orkestra_core::json::strings;
use orkestra_core::operator::steps::{Declaration, DeclarationKind};
use orkestra_core::shorthand::OVERLAY;
use serde_json::Value;

use super::collector::{Collector, built_in};

pub(super) const GROUP: &str = "rbac.authorization.k8s.io";

/// Without a declaration, the user's reconciler decides what is granted.
pub(super) fn add_granted<'a>(
    collector: &mut Collector<'a>,
    kind: &KindName,
    declaration: Option<&'a Declaration>,
    namespaces: &[String],
) {
    match kind.name.as_str() {
        _ if kind.group.as_deref() != Some(GROUP) => {}
        "Role" => add_role(collector, "roles", declaration, namespaces),
        "ClusterRole" => add_role(collector, "clusterroles", declaration, namespaces),
        "RoleBinding" => add_binding(collector, &["Role", "ClusterRole"], declaration, namespaces),
        "ClusterRoleBinding" => add_binding(collector, &["ClusterRole"], declaration, namespaces),
        _ => {}
    }
}

fn add_role<'a>(
    collector: &mut Collector<'a>,
    resource: &str,
    declaration: Option<&'a Declaration>,
    namespaces: &[String],
) {
    let Some(rules) = declaration.and_then(|declaration| plain_rules(collector, declaration)) else {
        let names = declaration.and_then(|declaration| {
            collector.constants.within(declaration).texts(declaration.name.as_ref()?)
        });
        return collector.add_rule(GROUP, resource, namespaces, &["escalate"], names);
    };
    for rule in rules {
        let mut groups: Vec<_> =
            rule["apiGroups"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
        groups.extend(groups.is_empty().then_some(""));
        let names = Some(strings(&rule["resourceNames"])).filter(|names| !names.is_empty());
        for resource in strings(&rule["resources"]) {
            for group in &groups {
                collector.add_rule(group, &resource, namespaces, &strings(&rule["verbs"]), names.clone());
            }
        }
    }
}

/// The rules of a role, if they are the same for every CR and can be held without a wildcard.
fn plain_rules<'a>(collector: &Collector<'a>, declaration: &'a Declaration) -> Option<Vec<Value>> {
    // An overlay may replace the rules, unless it only has metadata.
    match declaration.body.field(OVERLAY) {
        Some(Tree::Map(fields)) if fields.iter().all(|(key, _)| key == "metadata") => {}
        Some(_) => return None,
        None => {}
    }
    let lists = collector.constants.within(declaration).values(declaration.body.field("rules")?)?;
    let rules: Vec<_> = lists.iter().filter_map(Value::as_array).flatten().cloned().collect();
    let is_plain = |rule: &Value| {
        rule["nonResourceURLs"].is_null() && !rule["apiGroups"].is_string() && !rule.to_string().contains('*')
    };
    (declaration.body.field("aggregationRule").is_none() && rules.iter().all(is_plain)).then_some(rules)
}

/// The first of `role_kinds` is the default.
fn add_binding<'a>(
    collector: &mut Collector<'a>,
    role_kinds: &[&str],
    declaration: Option<&'a Declaration>,
    namespaces: &[String],
) {
    let known = |key| {
        let Some(tree) = declaration?.body.field("roleRef")?.field(key) else { return Some(Vec::new()) };
        Some(strings(&collector.constants.within(declaration?).values(tree)?.into()))
    };
    let (kinds, names) = (known("kind"), known("name"));
    for (at, kind) in role_kinds.iter().enumerate() {
        let is_meant = kinds.as_ref().is_none_or(|kinds| {
            kinds.iter().any(|named| named.eq_ignore_ascii_case(kind)) || (kinds.is_empty() && at == 0)
        });
        if is_meant && !declaration.is_some_and(|declaration| binds_own_role(collector, declaration, kind)) {
            collector.add_rule(
                GROUP,
                &format!("{}s", kind.to_lowercase()),
                namespaces,
                &["bind"],
                names.clone(),
            );
        }
    }
}

/// Whether the role is certain to have been created just before the binding, from permissions that the
/// account has.
fn binds_own_role<'a>(collector: &Collector<'a>, binding: &'a Declaration, role_kind: &str) -> bool {
    let children = &collector.operator.steps.children;
    let Some(Tree::Text(name)) = binding.body.field("roleRef").and_then(|to| to.field("name")) else {
        return false;
    };
    let role_kind = built_in(&format!("{GROUP}/v1"), role_kind);
    let in_order = children.order.iter().map(|at| &children.declarations[*at]);
    in_order.take_while(|declaration| !std::ptr::eq(*declaration, binding)).any(|role| {
        let is_beside = role.namespace.as_ref().map(source) == binding.namespace.as_ref().map(source);
        matches!(role.kind, DeclarationKind::Fixed(at) if collector.operator.child_kinds[at].name == role_kind)
            && role.name.as_ref().map(source) == Some(source(name))
            && (is_beside || role_kind.name == "ClusterRole")
            && (role.block, role.import) == (binding.block, binding.import)
            && role.when.is_empty()
            && role.after.iter().all(|awaited| binding.after.contains(awaited))
            && !role.is_repeated()
            && plain_rules(collector, role).is_some()
    })
}

fn source(text: &Text) -> &str {
    match text {
        Text::Literal(text) => text,
        Text::Template { template, .. } => template.source(),
    }
}
