//! Folds needs into RBAC rules, without a cluster.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::str::FromStr;

use serde::Serialize;
use serde_json::{Value, json};

use super::roles::GROUP;
use super::{Need, Subject};
use crate::Program;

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
        let namespace = self::namespace(namespace)?;
        if !name.split('.').all(is_label) || name.len() > 253 {
            return Err("an account's name is up to 253 lower-case letters, digits, hyphens and dots".into());
        }
        Ok(Self { namespace, name: name.to_owned() })
    }
}

/// Reads the name of a namespace from a command line.
pub fn namespace(text: &str) -> Result<String, String> {
    if is_label(text) && text.len() <= 63 {
        return Ok(text.to_owned());
    }
    Err("a namespace is up to 63 lower-case letters, digits and hyphens".into())
}

fn is_label(text: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    !text.is_empty() && text.trim_matches('-') == text && text.bytes().all(is_plain)
}

impl Grants {
    /// What a process needs: its operators' [`super::needs`], its Lease and, unless `namespaces` limits
    /// it, the reviews that guard its HTTP routes. The error names the kinds whose plural no file gives.
    pub fn of(program: &Program, namespaces: &[String], home_namespace: &str) -> Result<Self, String> {
        let (mut needs, mut unknown) = (HashSet::new(), BTreeSet::new());
        for need in super::needs(program, namespaces, home_namespace) {
            match &need.subject {
                Subject::Resource { .. } => drop(needs.insert(need)),
                Subject::Kind(kind) => match super::resource(program, kind) {
                    Some(resource) => needs.extend(need.on(resource)),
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
        let lease = |verb| Need::literal("coordination.k8s.io", "leases", home_namespace, verb);
        needs.extend(["get", "create", "update"].map(lease));
        if namespaces.is_empty() {
            needs.insert(Need::literal("authentication.k8s.io", "tokenreviews", "", "create"));
            needs.insert(Need::literal("authorization.k8s.io", "subjectaccessreviews", "", "create"));
        }
        Ok(Self::fold(&needs))
    }

    fn fold(needs: &HashSet<Need>) -> Self {
        let is_covered = |need: &Need| {
            let wider = [
                Need { namespace: String::new(), ..need.clone() },
                Need { name: None, ..need.clone() },
                Need { namespace: String::new(), name: None, ..need.clone() },
            ];
            wider.iter().any(|wider| wider != need && needs.contains(wider))
        };
        let mut verbs = BTreeMap::<_, BTreeSet<_>>::new();
        for need in needs.iter().filter(|need| !is_covered(need)) {
            let Subject::Resource { group, resource } = &need.subject else { continue };
            let resource = format!("{resource}/{}", need.subresource).trim_end_matches('/').to_owned();
            verbs
                .entry((&need.namespace, group, resource, &need.name))
                .or_default()
                .insert(need.verb.clone());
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
        // Neither part can hold a colon, so no two accounts share a name.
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

    /// What whoever applies the rules should know. `is_limited` says that `--namespace` was given.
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
