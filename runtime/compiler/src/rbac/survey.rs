//! What one operator asks of the API server, apart from its children.

use orkestra_core::analysis::{Constants, WatchNamespaces};
use orkestra_core::expr::{Needs, Text};
use orkestra_core::operator::Resource;
use orkestra_core::operator::steps::{Call, Credential, Cross};
use orkestra_core::schema::TypeRef;
use orkestra_core::{ChildKind, KindName, Operator};

use super::{Need, Subject};
use crate::Program;

/// The runtime reads one object by a list of its name, so it never needs `get`.
pub(super) const READ: &[&str] = &["list", "watch"];

/// Namespaces, in which an empty name stands for all.
pub(super) type Places = Vec<String>;

pub(super) struct Survey<'a> {
    program: &'a Program,
    pub operator: &'a Operator,
    pub scope: WatchNamespaces<'a>,
    pub constants: Constants<'a>,
    home_namespace: &'a str,
    /// Whether its CRs are.
    pub is_namespaced: bool,
    pub found: Vec<Need>,
}

impl<'a> Survey<'a> {
    pub fn new(program: &'a Program, operator: &'a Operator, allowed: &'a [String], home: &'a str) -> Self {
        let known = super::resource(program, &operator.primary.kind).map(|resource| resource.namespaced);
        let is_namespaced = known.or(operator.access.namespaced).unwrap_or(true);
        Self {
            program,
            operator,
            scope: WatchNamespaces::new(operator, allowed, is_namespaced),
            constants: Constants::new(operator, Some(home)),
            home_namespace: home,
            is_namespaced,
            found: Vec::new(),
        }
    }

    pub fn needs(mut self) -> Vec<Need> {
        let Operator { steps, watches, .. } = self.operator;
        self.crs();
        self.events();
        self.children();
        let is_claim = |kind: &ChildKind| kind.name.may_mean(&TypeRef::new("v1", "PersistentVolumeClaim"));
        if self.operator.child_kinds.iter().any(is_claim) {
            self.read(&built_in("storage.k8s.io/v1", "StorageClass"), &[], None);
        }
        for watch in watches {
            let places = self.scope.observed(watch.namespace.as_deref());
            self.read(&watch.kind, &places, watch.name.clone().map(|name| vec![name]));
        }
        steps.cross.iter().for_each(|cross| self.cross(cross));
        let remote = steps.reconciler.iter().filter_map(|reconciler| reconciler.remote.as_ref());
        steps.all_calls().chain(remote.map(|remote| &remote.call)).for_each(|call| self.credential(call));
        self.own_rules();
        self.found
    }

    fn crs(&mut self) {
        let steps = &self.operator.steps;
        let lifecycle = &steps.lifecycle;
        self.on_crs("", READ);
        if steps.emit.status && !self.has_built_in_crs() {
            self.on_crs("status", &["patch"]);
        }
        let has_finalizer =
            self.may_clean_up() || !lifecycle.finalizers.is_empty() || lifecycle.removes_finalizers;
        let has_record = lifecycle.cleanup.is_some()
            || self.operator.compares_crs()
            || self
                .operator
                .child_kinds
                .iter()
                .any(|kind| kind.name.may_mean(&TypeRef::new("batch/v1", "Job")));
        if has_finalizer
            || has_record
            || !lifecycle.labels.is_empty()
            || !steps.admission.mutations.is_empty()
        {
            self.on_crs("", &["patch"]);
        }
        if lifecycle.cleanup.is_some() {
            self.on_crs("", &["delete"]);
        }
    }

    /// Only the program knows whether a typed reconciler does.
    pub fn may_clean_up(&self) -> bool {
        self.operator.has_on_delete() || self.operator.needs_code().is_some()
    }

    fn events(&mut self) {
        let kind = built_in("events.k8s.io/v1", "Event");
        self.add(&kind, "", &self.scope.own_events(), &["list", "create", "patch"]);
        for subscription in &self.operator.subscriptions {
            self.add(&kind, "", &self.scope.observed(subscription.namespace()), READ);
        }
    }

    fn cross(&mut self, cross: &Cross) {
        let Some(kind) = &cross.kind else { return };
        if self.constants.rule_out(&cross.when, cross.when_needs) {
            return;
        }
        let own = match self.is_namespaced {
            true => self.homes(),
            false if cross.namespace.is_none() && !cross.labels.is_empty() => self.scope.observed(None),
            false => Vec::new(),
        };
        let places = match self.is_cluster_scoped(kind) {
            true => vec![String::new()],
            false => self.places(self.constants, cross.namespace.as_ref(), own),
        };
        let name = cross.name.as_ref().filter(|_| cross.labels.is_empty());
        self.read(kind, &places, name.and_then(|name| self.constants.texts(name)));
    }

    fn credential(&mut self, call: &'a Call) {
        let Some((_, Credential::Secret { name, namespace, .. })) = &call.auth else { return };
        let constants = Constants { import: call.import, for_each: call.for_each.as_ref(), ..self.constants };
        let places = self.places(constants, namespace.as_ref(), vec![self.home_namespace.to_owned()]);
        self.read(&built_in("v1", "Secret"), &places, constants.texts(name));
    }

    fn own_rules(&mut self) {
        for rule in &self.operator.access.rules {
            let places = rule.namespace.clone().map_or_else(|| self.scope.crs(), |named| vec![named]);
            let names = Some(rule.names.clone()).filter(|names| !names.is_empty());
            self.literal(&rule.group, &rule.resource, &places, &rule.verbs, names);
        }
    }

    /// The namespaces of the CRs that get passes; for cluster-scoped CRs, the one that stands in.
    pub fn homes(&self) -> Places {
        if self.is_namespaced { self.unbarred(self.scope.crs()) } else { vec!["default".to_owned()] }
    }

    /// Leaves out what `allowedNamespaces` and `restrictedNamespaces` keep the operator out of.
    pub fn unbarred(&self, mut places: Places) -> Places {
        let restrictions = &self.operator.steps.restrictions;
        let allowed = &restrictions.allowed_namespaces;
        if places.iter().any(String::is_empty) && !allowed.is_empty() && !has_pattern(allowed) {
            places.clone_from(allowed);
        }
        places.retain(|namespace| !restrictions.excludes_namespace(namespace));
        places
    }

    /// Where a `namespace` key may point; `fallback` is where it does when it is absent or empty.
    pub fn places(&self, constants: Constants<'_>, text: Option<&Text>, fallback: Places) -> Places {
        let Some(text) = text else { return fallback };
        match constants.texts(text) {
            Some(names) => or_else(names, &fallback),
            None if is_own_namespace(text) => {
                if self.is_namespaced {
                    self.homes()
                } else {
                    fallback
                }
            }
            None if text.is_untrusted() => self.computed(text.needs()),
            None => [self.computed(text.needs()), fallback].concat(),
        }
    }

    /// Where a namespace that is computed from these may be.
    pub fn computed(&self, chosen_by: Needs) -> Places {
        let homes = if self.is_namespaced { self.homes() } else { Vec::new() };
        match &self.operator.steps.restrictions.target_namespaces {
            _ if !chosen_by.any_of(Needs::UNTRUSTED) => self.scope.observed(None),
            None if self.is_namespaced => homes,
            Some(targets) if !has_pattern(targets) => [&homes[..], targets].concat(),
            Some(targets) => {
                let named = targets.iter().filter(|target| !target.contains('*')).cloned();
                self.scope.observed(None).into_iter().chain(named).collect()
            }
            None => self.scope.observed(None),
        }
    }

    fn resource(&self, kind: &KindName) -> Option<&'a Resource> {
        super::resource(self.program, kind)
    }

    pub fn has_built_in_crs(&self) -> bool {
        self.resource(&self.operator.primary.kind).is_some_and(|resource| resource.built_in)
    }

    pub fn is_cluster_scoped(&self, kind: &KindName) -> bool {
        self.resource(kind).is_some_and(|resource| !resource.namespaced)
    }

    pub fn on_crs(&mut self, subresource: &str, verbs: &[&str]) {
        let places = if self.is_namespaced { self.scope.crs() } else { vec![String::new()] };
        self.add(&self.operator.primary.kind, subresource, &places, verbs);
    }

    /// A read of the objects with these names, or of any.
    pub fn read(&mut self, kind: &KindName, places: &[String], names: Option<Vec<String>>) {
        let start = self.found.len();
        self.add(kind, "", places, READ);
        self.limit(start, names);
    }

    pub fn add(&mut self, kind: &KindName, subresource: &str, places: &[String], verbs: &[&str]) {
        if subresource == "status" && self.resource(kind).is_some_and(|resource| !resource.has_status) {
            return;
        }
        let everywhere = [String::new()];
        for namespace in if self.is_cluster_scoped(kind) { &everywhere } else { places } {
            self.found.extend(verbs.iter().map(|verb| Need {
                subject: Subject::Kind(kind.clone()),
                subresource: subresource.to_owned(),
                namespace: namespace.clone(),
                verb: (*verb).to_owned(),
                name: None,
            }));
        }
    }

    pub fn literal(
        &mut self,
        group: &str,
        resource: &str,
        places: &[String],
        verbs: &[impl AsRef<str>],
        names: Option<Vec<String>>,
    ) {
        let start = self.found.len();
        for namespace in places {
            self.found
                .extend(verbs.iter().map(|verb| Need::literal(group, resource, namespace, verb.as_ref())));
        }
        self.limit(start, names);
    }

    /// Limits the needs from `start` on to these names. No object has an empty one.
    fn limit(&mut self, start: usize, names: Option<Vec<String>>) {
        let Some(names) = names else { return };
        for need in self.found.split_off(start) {
            let names = names.iter().filter(|name| !name.is_empty());
            self.found.extend(names.map(|name| Need { name: Some(name.clone()), ..need.clone() }));
        }
    }
}

pub(super) fn built_in(api_version: &str, kind: &str) -> KindName {
    (&TypeRef::new(api_version, kind)).into()
}

/// The names, with `fallback` in place of an empty one.
pub(super) fn or_else(names: Vec<String>, fallback: &[String]) -> Places {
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
