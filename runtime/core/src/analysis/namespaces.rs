//! In which namespaces each of an operator's watches runs. An empty name stands for all of them.

use std::collections::BTreeSet;

use super::constants::Constants;
use crate::{ChildKind, Operator};

/// The namespaces that one operator watches.
pub struct WatchNamespaces<'a> {
    operator: &'a Operator,
    /// The values of `--namespace`.
    allowed: &'a [String],
    is_namespaced: bool,
}

impl<'a> WatchNamespaces<'a> {
    /// `is_namespaced` says whether the kind of the operator's CRs is namespaced.
    pub fn new(operator: &'a Operator, allowed: &'a [String], is_namespaced: bool) -> Self {
        Self { operator, allowed, is_namespaced }
    }

    /// Where to watch an observed kind: in the namespace that the Katalog names, or else wherever the process
    /// may look.
    pub fn observed(&self, named: Option<&str>) -> Vec<String> {
        match (named, self.allowed) {
            (Some(named), _) => vec![named.to_owned()],
            (None, []) => vec![String::new()],
            (None, allowed) => allowed.to_vec(),
        }
    }

    /// Where to watch its CRs.
    pub fn crs(&self) -> Vec<String> {
        let mut namespaces =
            self.observed(self.operator.primary.namespace.as_deref().filter(|_| self.is_namespaced));
        namespaces.retain(|namespace| self.allowed.is_empty() || self.allowed.contains(namespace));
        namespaces
    }

    /// Where to watch its children of one kind.
    pub fn children(&self, kind: &ChildKind) -> Vec<String> {
        if let Some(fixed) = self.fixed(kind) {
            return fixed.into_iter().collect();
        }
        let mut namespaces: BTreeSet<_> =
            if kind.has_dynamic_namespace { self.observed(None) } else { self.crs() }.into_iter().collect();
        if namespaces.contains("") {
            return vec![String::new()];
        }
        namespaces.extend(kind.namespaces.iter().cloned());
        namespaces.into_iter().collect()
    }

    /// The namespaces of such children, if the Katalog names every one.
    fn fixed(&self, kind: &ChildKind) -> Option<BTreeSet<String>> {
        let Operator { steps, child_kinds, .. } = self.operator;
        let index = child_kinds.iter().position(|other| other.name == kind.name)?;
        let mut namespaces = BTreeSet::new();
        for declaration in steps.all_declarations().filter(|declaration| declaration.may_be(index)) {
            namespaces.extend(Constants::new(self.operator, None).namespaces(declaration)?);
        }
        (steps.reconciler.is_none() && !namespaces.is_empty() && !namespaces.contains(""))
            .then_some(namespaces)
    }

    /// Where the Events about its CRs are.
    pub fn own_events(&self) -> Vec<String> {
        if self.is_namespaced { self.crs() } else { vec!["default".to_owned()] }
    }
}
