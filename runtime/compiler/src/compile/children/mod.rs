//! Compiles the entries of `onCreate`, `onReconcile` and `onDelete`.

mod entry;
mod ingress;
mod on_delete;
mod order;
mod rehearsal;
mod view;

use std::collections::{BTreeSet, HashMap};

use orkestra_core::expr::Tree;
use orkestra_core::operator::steps::ChildSteps;
use orkestra_core::schema::TypeRef;
use orkestra_core::{ChildKind, KindName, Reads};
use orkestra_katalog::model::{Child, ManagedResource, Reconcile};
use orkestra_katalog::{Code, Diagnostic, Spanned};
use serde_json::Value;
pub(super) use view::link_family;

use self::ingress::ingress_certificate;
use super::expressions::Compiler;
use super::manifests::kind_named;

const MAX_CHILDREN: u32 = 1000;

/// Compiles children, and gathers their kinds.
pub(super) struct Nursery<'a, 'c> {
    pub compiler: &'a mut Compiler<'c>,
    pub kinds: Vec<ChildKind>,
    /// What the conditions of the two blocks read.
    pub read_by_blocks: Reads,
    reconcile: &'a Reconcile,
    profiles: Value,
    inputs: Value,
}

impl<'a, 'c> Nursery<'a, 'c> {
    pub fn new(
        compiler: &'a mut Compiler<'c>,
        reconcile: &'a Reconcile,
        profiles: Value,
        inputs: Value,
    ) -> Self {
        let (kinds, read_by_blocks) = Default::default();
        let mut nursery = Self { compiler, kinds, read_by_blocks, reconcile, profiles, inputs };
        let of_remote = reconcile.remote.iter().flat_map(|remote| &remote.managed_resources);
        for resource in reconcile.managed_resources.iter().chain(of_remote) {
            if let Some(name) = nursery.managed_kind(resource) {
                nursery.kind(name);
            }
        }
        nursery
    }

    fn managed_kind(&mut self, resource: &Spanned<ManagedResource>) -> Option<KindName> {
        let Some(name) = resource.kind.as_ref().or(resource.plural.as_ref()) else {
            self.compiler.report_dangling(Diagnostic::new(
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

    fn kind(&mut self, name: KindName) -> usize {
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

    /// Compiles `onCreate` and `onReconcile`; [`link_family`] completes them.
    pub fn children(&mut self, max_children: Option<u32>) -> ChildSteps {
        let start = self.compiler.uses.len();
        let mut declared = Vec::new();
        let mut blocks = Vec::new();
        for (block, (key, source)) in
            [("onCreate", &self.reconcile.on_create), ("onReconcile", &self.reconcile.on_reconcile)]
                .into_iter()
                .filter(|_| !self.reconcile.is_delegated())
                .enumerate()
        {
            let block_start = self.compiler.uses.len();
            let (conditions, needs) =
                self.compiler.tracking(|compiler| compiler.conditions(&source.when, &source.or));
            self.read_by_blocks.merge(&self.compiler.reads_since(block_start));
            blocks.push(conditions);
            for (child, label) in labelled(key, &source.children) {
                self.rehearse(child);
                let certificate = ingress_certificate(child).map(|secret| (secret, format!("{label}.tls")));
                for (child, label) in certificate.into_iter().chain([(child.clone(), label)]) {
                    let mut entry = self.entry(&child, label, block);
                    entry.identity_needs |= needs;
                    declared.push((child, entry));
                }
            }
        }
        let order = self.order(&mut declared);
        ChildSteps {
            blocks,
            entries: declared.into_iter().map(|(_, entry)| entry).collect(),
            order,
            reads: None,
            read_by_entries: self.compiler.reads_since(start).at("children").cloned(),
            slice_reads: None,
            reads_endpoints: false,
            max_children: max_children.unwrap_or(MAX_CHILDREN) as usize,
            force: self.reconcile.force_conflict.unwrap_or(true),
            inventory: "".into(),
            profiles: Tree::Map(Vec::new()),
        }
    }
}

/// Each child with its place in its block, such as `onCreate.jobs[0]`.
fn labelled<'a>(block: &str, children: &'a [Child]) -> impl Iterator<Item = (&'a Child, String)> {
    let mut counts = HashMap::<_, usize>::new();
    children.iter().map(move |child| {
        let count = counts.entry(child.form.key()).or_default();
        *count += 1;
        (child, format!("{block}.{}[{}]", child.form.key(), *count - 1))
    })
}
