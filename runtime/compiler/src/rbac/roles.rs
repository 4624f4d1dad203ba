//! Children that grant permissions. Kubernetes lets an account grant only what it holds itself, unless
//! it may `escalate` or `bind`; holding is the lesser power, so that comes first.

use orkestra_core::KindName;
use orkestra_core::expr::{Text, Tree};
use orkestra_core::json::strings;
use orkestra_core::operator::steps::{Entry, EntryKind};
use serde_json::Value;

use super::survey::{Survey, built_in};

pub(super) const GROUP: &str = "rbac.authorization.k8s.io";

impl<'a> Survey<'a> {
    /// Without an entry, the user's reconciler decides what is granted.
    pub(super) fn granting(&mut self, kind: &KindName, entry: Option<&'a Entry>, places: &[String]) {
        match kind.name.as_str() {
            _ if kind.group.as_deref() != Some(GROUP) => {}
            "Role" => self.role("roles", entry, places),
            "ClusterRole" => self.role("clusterroles", entry, places),
            "RoleBinding" => self.binding(&["Role", "ClusterRole"], entry, places),
            "ClusterRoleBinding" => self.binding(&["ClusterRole"], entry, places),
            _ => {}
        }
    }

    fn role(&mut self, resource: &str, entry: Option<&'a Entry>, places: &[String]) {
        let Some(rules) = entry.and_then(|entry| self.plain_rules(entry)) else {
            let names = entry.and_then(|entry| self.constants.within(entry).texts(entry.name.as_ref()?));
            return self.literal(GROUP, resource, places, &["escalate"], names);
        };
        for rule in rules {
            let mut groups: Vec<_> =
                rule["apiGroups"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
            groups.extend(groups.is_empty().then_some(""));
            let names = Some(strings(&rule["resourceNames"])).filter(|names| !names.is_empty());
            for resource in strings(&rule["resources"]) {
                for group in &groups {
                    self.literal(group, &resource, places, &strings(&rule["verbs"]), names.clone());
                }
            }
        }
    }

    /// The rules of a role, if they are the same for every CR and can be held without a wildcard.
    fn plain_rules(&self, entry: &'a Entry) -> Option<Vec<Value>> {
        let lists = self.constants.within(entry).values(entry.body.field("rules")?)?;
        let rules: Vec<_> = lists.iter().filter_map(Value::as_array).flatten().cloned().collect();
        let is_plain = |rule: &Value| {
            rule["nonResourceURLs"].is_null()
                && !rule["apiGroups"].is_string()
                && !rule.to_string().contains('*')
        };
        (entry.body.field("aggregationRule").is_none() && rules.iter().all(is_plain)).then_some(rules)
    }

    /// The first of `role_kinds` is the default.
    fn binding(&mut self, role_kinds: &[&str], entry: Option<&'a Entry>, places: &[String]) {
        let known = |key| {
            let Some(tree) = entry?.body.field("roleRef")?.field(key) else { return Some(Vec::new()) };
            Some(strings(&self.constants.within(entry?).values(tree)?.into()))
        };
        let (kinds, names) = (known("kind"), known("name"));
        for (at, kind) in role_kinds.iter().enumerate() {
            let is_meant = kinds.as_ref().is_none_or(|kinds| {
                kinds.iter().any(|named| named.eq_ignore_ascii_case(kind)) || (kinds.is_empty() && at == 0)
            });
            if is_meant && !entry.is_some_and(|entry| self.binds_own_role(entry, kind)) {
                self.literal(GROUP, &format!("{}s", kind.to_lowercase()), places, &["bind"], names.clone());
            }
        }
    }

    /// Whether the role is sure to have been made just before, from rules that the account holds.
    fn binds_own_role(&self, binding: &'a Entry, role_kind: &str) -> bool {
        let children = &self.operator.steps.children;
        let Some(Tree::Text(name)) = binding.body.field("roleRef").and_then(|to| to.field("name")) else {
            return false;
        };
        let role_kind = built_in(&format!("{GROUP}/v1"), role_kind);
        let in_order = children.order.iter().map(|at| &children.entries[*at]);
        in_order.take_while(|entry| !std::ptr::eq(*entry, binding)).any(|role| {
            let is_beside = role.namespace.as_ref().map(source) == binding.namespace.as_ref().map(source);
            matches!(role.kind, EntryKind::Fixed(at) if self.operator.child_kinds[at].name == role_kind)
                && role.name.as_ref().map(source) == Some(source(name))
                && (is_beside || role_kind.name == "ClusterRole")
                && (role.block, role.import) == (binding.block, binding.import)
                && role.when.is_empty()
                && role.after.iter().all(|awaited| binding.after.contains(awaited))
                && !role.is_repeated()
                && self.plain_rules(role).is_some()
        })
    }
}

fn source(text: &Text) -> &str {
    match text {
        Text::Literal(text) => text,
        Text::Template { template, .. } => template.source(),
    }
}
