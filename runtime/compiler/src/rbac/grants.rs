//! Merges permissions into RBAC rules, without a cluster.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::str::FromStr;

use orkestra_katalog::is_dns_subdomain;
use serde::Serialize;
use serde_json::{Value, json};

use super::collector::find_resource;
use super::operator::permissions;
use super::permission::{Permission, Target};
use super::roles::GROUP;
use crate::Program;
use crate::webhooks::Names;

/// The rules of one account, in a stable order.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Grants {
    /// For a ClusterRole.
    pub cluster: Vec<Rule>,
    /// For a Role in each namespace.
    pub namespaces: BTreeMap<String, Vec<Rule>>,
}

/// A rule of a role.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Rule {
    /// One group.
    pub api_groups: [String; 1],
    /// Plurals, each perhaps with a subresource.
    pub resources: BTreeSet<String>,
    /// The only objects, if there are any.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub resource_names: BTreeSet<String>,
    /// What may be done.
    pub verbs: BTreeSet<String>,
}

/// A ServiceAccount, written `NAMESPACE/NAME`.
#[derive(Debug, Clone)]
pub struct Account {
    /// Its namespace, which is also the runtime's own.
    pub namespace: String,
    /// Its name.
    pub name: String,
}

impl FromStr for Account {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (namespace, name) = text.split_once('/').ok_or("write NAMESPACE/NAME")?;
        let namespace = crate::names::namespace(namespace)?;
        if !is_dns_subdomain(name) {
            return Err("an account's name is up to 253 lower-case letters, digits, hyphens and dots".into());
        }
        Ok(Self { namespace, name: name.to_owned() })
    }
}

impl Grants {
    /// What a process needs: the [`permissions`] of its operators, its Lease and, unless `namespaces` limits
    /// it, the reviews that protect its HTTP routes. The error names the kinds whose plural is in no file.
    pub fn of(program: &Program, namespaces: &[String], runtime_namespace: &str) -> Result<Self, String> {
        let (mut required, mut unknown) = (HashSet::new(), BTreeSet::new());
        for permission in permissions(program, namespaces, runtime_namespace) {
            match &permission.target {
                Target::Resource { .. } => drop(required.insert(permission)),
                Target::Kind(kind) => match find_resource(program, kind) {
                    Some(resource) => required.extend(permission.on(resource)),
                    None => drop(unknown.insert(kind.to_string())),
                },
            }
        }
        if !unknown.is_empty() {
            return Err(format!(
                "a rule needs the group and plural of a kind, and no file gives those of {}\n\
                 help: pass its CRD with --crd FILE; for an entry's own kind, `crdFile` will do, or `apiTypes` \
                 with `group` and `plural`",
                Vec::from_iter(unknown).join(", ")
            ));
        }
        let lease = |verb| Permission::literal("coordination.k8s.io", "leases", runtime_namespace, verb);
        required.extend(["get", "create", "update"].map(lease));
        if namespaces.is_empty() {
            required.insert(Permission::literal("authentication.k8s.io", "tokenreviews", "", "create"));
            required.insert(Permission::literal(
                "authorization.k8s.io",
                "subjectaccessreviews",
                "",
                "create",
            ));
        }
        Ok(Self::fold(&required))
    }

    /// What the webhooks need besides. `creates` says whether the runtime makes its webhook configurations itself.
    pub fn of_webhooks(program: &Program, names: &Names, creates: bool) -> Self {
        Self::fold(&super::webhooks::permissions(program, names, creates))
    }

    /// Adds the rules of `other`.
    pub fn extend(&mut self, other: Self) {
        self.cluster.extend(other.cluster);
        other
            .namespaces
            .into_iter()
            .for_each(|(name, rules)| self.namespaces.entry(name).or_default().extend(rules));
    }

    fn fold(required: &HashSet<Permission>) -> Self {
        let is_covered = |permission: &Permission| {
            let wider = [
                Permission { namespace: String::new(), ..permission.clone() },
                Permission { name: None, ..permission.clone() },
                Permission { namespace: String::new(), name: None, ..permission.clone() },
            ];
            wider.iter().any(|wider| wider != permission && required.contains(wider))
        };
        let mut verbs = BTreeMap::<_, BTreeSet<_>>::new();
        for permission in required.iter().filter(|permission| !is_covered(permission)) {
            let Target::Resource { group, resource } = &permission.target else { continue };
            let resource = format!("{resource}/{}", permission.subresource).trim_end_matches('/').to_owned();
            verbs
                .entry((&permission.namespace, group, resource, &permission.name))
                .or_default()
                .insert(permission.verb.clone());
        }
        // Resources with the same verbs share a rule, and so do the named objects of one resource.
        let mut rules = BTreeMap::new();
        for ((namespace, group, resource, name), verbs) in verbs {
            let key = (namespace, group, name.as_ref().map(|_| resource.clone()), verbs.clone());
            let rule = rules.entry(key).or_insert_with(|| Rule {
                api_groups: [group.clone()],
                resources: BTreeSet::new(),
                resource_names: BTreeSet::new(),
                verbs,
            });
            rule.resources.insert(resource);
            rule.resource_names.extend(name.clone());
        }
        let mut namespaces = BTreeMap::<_, Vec<_>>::new();
        for ((namespace, ..), rule) in rules {
            namespaces.entry(namespace.clone()).or_default().push(rule);
        }
        namespaces.values_mut().for_each(|rules| rules.sort());
        Self { cluster: namespaces.remove("").unwrap_or_default(), namespaces }
    }

    /// The roles, each followed by its binding to the account.
    pub fn manifests(&self, account: &Account) -> Vec<Value> {
        // Neither part can contain a colon, so no two accounts share a name.
        let name = format!("orkestra:{}:{}", account.namespace, account.name);
        let api_version = format!("{GROUP}/v1");
        let cluster = Some(&self.cluster).filter(|rules| !rules.is_empty());
        let cluster = cluster.map(|rules| ("ClusterRole", json!({"name": name}), rules));
        let roles = (self.namespaces.iter())
            .map(|(namespace, rules)| ("Role", json!({"name": name, "namespace": namespace}), rules));
        let pair = |(kind, metadata, rules): (&str, Value, &Vec<Rule>)| {
            [
                json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "rules": rules}),
                json!({
                    "apiVersion": api_version,
                    "kind": format!("{kind}Binding"),
                    "metadata": metadata,
                    "roleRef": {"apiGroup": GROUP, "kind": kind, "name": name},
                    "subjects": [{"kind": "ServiceAccount", "name": account.name, "namespace": account.namespace}],
                }),
            ]
        };
        cluster.into_iter().chain(roles).flat_map(pair).collect()
    }

    /// Notes for the person who applies the rules. `is_limited` says whether `--namespace` was given.
    pub fn remarks(&self, account: &Account, is_limited: bool) -> Vec<String> {
        let mut remarks = Vec::new();
        if is_limited && !self.cluster.is_empty() {
            let resources: Vec<_> = self.cluster.iter().flat_map(|rule| rule.resources.clone()).collect();
            remarks.push(format!(
                "despite --namespace there is a ClusterRole, because no Role can grant {}",
                resources.join(", ")
            ));
        }
        let unlimited: BTreeSet<_> = (self.cluster.iter().chain(self.namespaces.values().flatten()))
            .filter(|rule| rule.resource_names.is_empty())
            .flat_map(|rule| rule.verbs.iter().map(String::as_str))
            .filter(|verb| ["bind", "escalate"].contains(verb))
            .collect();
        remarks.extend(unlimited.into_iter().map(|verb| {
            format!(
                "`{verb}` is not limited to named roles, so the account can give itself more; \
                 a fixed `roleRef`, and fixed `rules` without a wildcard, avoid that"
            )
        }));
        if is_limited {
            let Account { namespace, name } = account;
            remarks.push(format!(
                "no Role can grant the token checks that --listen makes beyond loopback. For those, run\n  \
                 kubectl create clusterrolebinding orkestra:{namespace}:{name}:reviews \
                 --clusterrole system:auth-delegator --serviceaccount {namespace}:{name}"
            ));
        }
        remarks
    }
}
