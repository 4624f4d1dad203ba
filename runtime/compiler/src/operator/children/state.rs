//! What compiling the children of one operator needs, and the kinds that it has found so far.

use std::collections::BTreeSet;

use orkestra_core::schema::TypeRef;
use orkestra_core::{ChildKind, KindName, Reads};
use orkestra_katalog::model::{ManagedResource, Reconcile};
use orkestra_katalog::{Code, Diagnostic, Spanned};
use serde_json::Value;

use crate::expr::Compiler;
use crate::resolve::kind_named;

/// Compiles children, and gathers their kinds.
pub(in crate::operator) struct ChildCompiler<'a, 'c> {
    pub compiler: &'a mut Compiler<'c>,
    pub kinds: Vec<ChildKind>,
    /// How many of the first `kinds` are those of `managedResources`.
    pub listed_kinds: usize,
    /// What the `when` and `or` of `onCreate` and `onReconcile` read.
    pub read_by_blocks: Reads,
    pub reconcile: &'a Reconcile,
    pub profiles: Value,
    pub inputs: Value,
}

impl<'a, 'c> ChildCompiler<'a, 'c> {
    pub fn new(
        compiler: &'a mut Compiler<'c>,
        reconcile: &'a Reconcile,
        profiles: Value,
        inputs: Value,
    ) -> Self {
        let (kinds, read_by_blocks) = Default::default();
        let mut state =
            Self { compiler, kinds, listed_kinds: 0, read_by_blocks, reconcile, profiles, inputs };
        let of_remote = reconcile.remote.iter().flat_map(|remote| &remote.managed_resources);
        for resource in reconcile.managed_resources.iter().chain(of_remote) {
            if let Some(name) = state.managed_kind(resource) {
                state.kind(name);
            }
        }
        state.listed_kinds = state.kinds.len();
        state
    }

    fn managed_kind(&mut self, resource: &Spanned<ManagedResource>) -> Option<KindName> {
        let Some(name) = resource.kind.as_ref().or(resource.plural.as_ref()) else {
            self.compiler.report_if_complete(Diagnostic::new(
                Code::ManagedResource,
                resource.span,
                "this needs `kind` or `plural`",
            ));
            return None;
        };
        let name = self.compiler.fixed(name);
        let mut text =
            |text: &Option<orkestra_katalog::Text>| text.as_ref().map(|text| self.compiler.fixed(text));
        Some(match text(&resource.api_version) {
            Some(api_version) => (&TypeRef::new(api_version, name)).into(),
            None => kind_named(text(&resource.group), text(&resource.version), &name),
        })
    }

    /// The index of a kind in `kinds`, to which it is added if it is new.
    pub fn kind(&mut self, name: KindName) -> usize {
        self.kinds.iter().position(|kind| kind.name == name).unwrap_or_else(|| {
            self.kinds.push(ChildKind {
                name,
                namespaces: BTreeSet::new(),
                has_dynamic_namespace: false,
                read_by_templates: Reads::default(),
            });
            self.kinds.len() - 1
        })
    }
}
