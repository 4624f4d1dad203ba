//! Collects the permissions of one operator, and works out which namespaces they are needed in.

use orkestra_core::analysis::{Constants, WatchNamespaces};
use orkestra_core::expr::{Needs, Text};
use orkestra_core::operator::Resource;
use orkestra_core::schema::TypeRef;
use orkestra_core::{KindName, Operator};

use super::permission::{Permission, Target};
use crate::Program;

/// The runtime reads one object by a list of its name, so it never needs `get`.
pub(super) const READ: &[&str] = &["list", "watch"];

/// A list of namespaces, in which an empty name means all of them.
pub(super) type Namespaces = Vec<String>;

pub(super) struct Collector<'a> {
    program: &'a Program,
    pub operator: &'a Operator,
    pub scope: WatchNamespaces<'a>,
    pub constants: Constants<'a>,
    pub runtime_namespace: &'a str,
    /// Whether its CRs are namespaced.
    pub is_namespaced: bool,
    pub found: Vec<Permission>,
}

impl<'a> Collector<'a> {
    pub fn new(
        program: &'a Program,
        operator: &'a Operator,
        allowed: &'a [String],
        runtime_namespace: &'a str,
    ) -> Self {
        let known = find_resource(program, &operator.primary.kind).map(|resource| resource.namespaced);
        let is_namespaced = known.or(operator.access.namespaced).unwrap_or(true);
        Self {
            program,
            operator,
            scope: WatchNamespaces::new(operator, allowed, is_namespaced),
            constants: Constants::new(operator, Some(runtime_namespace)),
            runtime_namespace,
            is_namespaced,
            found: Vec::new(),
        }
    }

    /// Whether the operator may run a clean-up when a CR is deleted. A typed reconciler is assumed to.
    pub fn may_clean_up(&self) -> bool {
        self.operator.has_on_delete() || self.operator.needs_code().is_some()
    }

    /// The namespaces of the CRs that are reconciled. Cluster-scoped CRs use `default`.
    pub fn cr_namespaces(&self) -> Namespaces {
        if self.is_namespaced { self.permitted(self.scope.crs()) } else { vec!["default".to_owned()] }
    }

    /// Leaves out what `allowedNamespaces` and `restrictedNamespaces` keep the operator out of.
    pub fn permitted(&self, mut namespaces: Namespaces) -> Namespaces {
        let restrictions = &self.operator.steps.restrictions;
        let allowed = &restrictions.allowed_namespaces;
        if namespaces.iter().any(String::is_empty) && !allowed.is_empty() && !has_pattern(allowed) {
            namespaces.clone_from(allowed);
        }
        namespaces.retain(|namespace| !restrictions.excludes_namespace(namespace));
        namespaces
    }

    /// The namespaces that a `namespace` key can give. If it is absent or empty, they are `fallback`.
    pub fn namespaces_of(
        &self,
        constants: Constants<'_>,
        text: Option<&Text>,
        fallback: Namespaces,
    ) -> Namespaces {
        let Some(text) = text else { return fallback };
        match constants.texts(text) {
            Some(names) => or_else(names, &fallback),
            None if is_own_namespace(text) => {
                if self.is_namespaced {
                    self.cr_namespaces()
                } else {
                    fallback
                }
            }
            None if text.is_untrusted() => self.computed(text.needs()),
            None => [self.computed(text.needs()), fallback].concat(),
        }
    }

    /// The namespaces that a template with these dependencies can give.
    pub fn computed(&self, chosen_by: Needs) -> Namespaces {
        let cr_namespaces = if self.is_namespaced { self.cr_namespaces() } else { Vec::new() };
        match &self.operator.steps.restrictions.target_namespaces {
            _ if !chosen_by.any_of(Needs::UNTRUSTED) => self.scope.observed(None),
            None if self.is_namespaced => cr_namespaces,
            Some(targets) if !has_pattern(targets) => [&cr_namespaces[..], targets].concat(),
            Some(targets) => {
                let named = targets.iter().filter(|target| !target.contains('*')).cloned();
                self.scope.observed(None).into_iter().chain(named).collect()
            }
            None => self.scope.observed(None),
        }
    }

    fn resource(&self, kind: &KindName) -> Option<&'a Resource> {
        find_resource(self.program, kind)
    }

    pub fn has_built_in_crs(&self) -> bool {
        self.resource(&self.operator.primary.kind).is_some_and(|resource| resource.built_in)
    }

    pub fn is_cluster_scoped(&self, kind: &KindName) -> bool {
        self.resource(kind).is_some_and(|resource| !resource.namespaced)
    }

    pub fn on_crs(&mut self, subresource: &str, verbs: &[&str]) {
        let namespaces = if self.is_namespaced { self.scope.crs() } else { vec![String::new()] };
        self.add(&self.operator.primary.kind, subresource, &namespaces, verbs);
    }

    /// A read of the objects with these names, or of any.
    pub fn read(&mut self, kind: &KindName, namespaces: &[String], names: Option<Vec<String>>) {
        self.add_named(kind, namespaces, READ, names);
    }

    /// These verbs on the objects with these names, or on any.
    pub fn add_named(
        &mut self,
        kind: &KindName,
        namespaces: &[String],
        verbs: &[&str],
        names: Option<Vec<String>>,
    ) {
        let start = self.found.len();
        self.add(kind, "", namespaces, verbs);
        self.limit(start, names);
    }

    pub fn add(&mut self, kind: &KindName, subresource: &str, namespaces: &[String], verbs: &[&str]) {
        if subresource == "status" && self.resource(kind).is_some_and(|resource| !resource.has_status) {
            return;
        }
        let everywhere = [String::new()];
        for namespace in if self.is_cluster_scoped(kind) { &everywhere } else { namespaces } {
            self.found.extend(verbs.iter().map(|verb| Permission {
                target: Target::Kind(kind.clone()),
                subresource: subresource.to_owned(),
                namespace: namespace.clone(),
                verb: (*verb).to_owned(),
                name: None,
            }));
        }
    }

    pub fn add_rule(
        &mut self,
        group: &str,
        resource: &str,
        namespaces: &[String],
        verbs: &[impl AsRef<str>],
        names: Option<Vec<String>>,
    ) {
        let start = self.found.len();
        for namespace in namespaces {
            self.found.extend(
                verbs.iter().map(|verb| Permission::literal(group, resource, namespace, verb.as_ref())),
            );
        }
        self.limit(start, names);
    }

    /// Limits the permissions from `start` on to these object names. An empty name is skipped, since no
    /// object has it.
    fn limit(&mut self, start: usize, names: Option<Vec<String>>) {
        let Some(names) = names else { return };
        for permission in self.found.split_off(start) {
            let names = names.iter().filter(|name| !name.is_empty());
            self.found
                .extend(names.map(|name| Permission { name: Some(name.clone()), ..permission.clone() }));
        }
    }
}

pub(super) fn built_in(api_version: &str, kind: &str) -> KindName {
    (&TypeRef::new(api_version, kind)).into()
}

/// The names, with `fallback` in place of an empty one.
pub(super) fn or_else(names: Vec<String>, fallback: &[String]) -> Namespaces {
    names.into_iter().flat_map(|name| if name.is_empty() { fallback.to_vec() } else { vec![name] }).collect()
}

pub(super) fn is_own_namespace(text: &Text) -> bool {
    matches!(text, Text::Template { template, .. }
        if template.source().strip_prefix("{{").and_then(|rest| rest.strip_suffix("}}")).map(str::trim)
            == Some(".metadata.namespace"))
}

fn has_pattern(names: &[String]) -> bool {
    names.iter().any(|name| name.contains('*'))
}

/// The resource of a kind, from the files of any entry. The version is ignored, as it is in RBAC.
pub(super) fn find_resource<'a>(program: &'a Program, name: &KindName) -> Option<&'a Resource> {
    let mut known = program.operators.iter().flat_map(|operator| &operator.access.resources);
    let is_alike = |other: &KindName| {
        name.group.is_some() && other.group == name.group && other.name.eq_ignore_ascii_case(&name.name)
    };
    let exact = known.clone().find(|(other, _)| other == name);
    exact.or_else(|| known.find(|(other, _)| is_alike(other))).map(|(_, resource)| resource)
}
