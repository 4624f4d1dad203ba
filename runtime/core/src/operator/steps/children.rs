//! The compiled form of the blocks of children.

use std::sync::Arc;
use std::time::Duration;

use orkestra_katalog::Span;
use orkestra_katalog::shorthand::Shorthand;

use crate::Reads;
use crate::chart::Chart;
use crate::expr::condition::Conditions;
use crate::expr::{ForEach, Needs, Text, Tree};

/// The children of `onCreate` and `onReconcile`.
#[derive(Debug)]
pub struct ChildSteps {
    /// The conditions of each block.
    pub blocks: Vec<Conditions>,
    /// As declared.
    pub declarations: Vec<Declaration>,
    /// Indexes into `declarations`, sorted so that each comes later than those in its `after`.
    pub order: Vec<usize>,
    /// What anything reads of `.children`.
    pub reads: Option<Reads>,
    /// What the declarations themselves read of it.
    pub read_by_declarations: Option<Reads>,
    /// What is read of each Service's EndpointSlices.
    pub slice_reads: Option<Arc<Reads>>,
    /// Whether a Service is asked for `endpoints`, which only its slices have.
    pub reads_endpoints: bool,
    pub max_children: usize,
    /// The most that the children of one CR may hold together.
    pub max_children_mib: usize,
    /// Whether an apply takes over fields that others own, unless the declaration sets this itself.
    pub force: bool,
    /// The value of the inventory label.
    pub inventory: Arc<str>,
    /// The Katalog's `profiles`.
    pub profiles: Tree,
}

impl ChildSteps {
    /// The keys of `.children`.
    pub fn context_keys(&self) -> Vec<&str> {
        let kinds = self
            .declarations
            .iter()
            .flat_map(|declaration| &declaration.keys)
            .flat_map(|(one, many)| [&**one, &**many]);
        let mut keys: Vec<_> = kinds
            .chain(self.declarations.iter().filter_map(|declaration| declaration.id.as_deref()))
            .collect();
        if keys.contains(&"service") {
            keys.extend(["endpointslice", "endpointslices"]);
        }
        keys.sort_unstable();
        keys.dedup();
        keys
    }
}

/// One item of `onCreate`, `onReconcile` or `onDelete`, which produces children.
#[derive(Debug, Default)]
pub struct Declaration {
    /// Its `id`, or else its position in its block.
    pub label: String,
    pub id: Option<String>,
    /// A hash of everything in the Katalog that decides which children it has, or causes them to be replaced.
    pub revision: Arc<str>,
    /// A hash of all that it writes, unless that is a Secret.
    pub content: Arc<str>,
    /// Whether its children are the CRs of an operator in this program.
    pub makes_crs: bool,
    /// Its singular and plural keys in `.children`.
    pub keys: Option<(String, String)>,
    pub span: Span,
    pub import: Option<usize>,
    pub block: usize,
    pub when: Conditions,
    pub for_each: Option<ForEach>,
    /// For Jobs: the index of the subscription whose pending Events they handle.
    pub handles: Option<usize>,
    pub kind: DeclarationKind,
    pub namespace: Option<Text>,
    pub to_namespaces: Option<Tree>,
    pub name: Option<Text>,
    /// What its conditions and its children's names and namespaces depend on.
    pub identity_needs: Needs,
    /// Whether the CR's status or `.children` helps to decide which children it has, or when one is replaced.
    pub follows_own_writes: bool,
    /// False if a reconciler has returned it.
    pub is_declared: bool,
    pub shorthand: Option<Shorthand>,
    /// If it stands for the objects of one kind in a chart. Then `name` and `namespace` are the release's, and
    /// `body` is its values.
    pub chart: Option<Arc<Chart>>,
    pub body: Tree,
    pub source: Option<Source>,
    pub certificate: Option<Tree>,
    pub rotate_after: Option<Text>,
    pub once: bool,
    /// Whether an existing child is updated, and is deleted when the conditions are false.
    pub managed: bool,
    /// Whether it is a Job of `onDelete`.
    pub outlives_cr: bool,
    pub force: bool,
    pub recreate: bool,
    pub writes_status: bool,
    pub sleep: Option<Duration>,
    pub adopt: Option<Text>,
    pub prune: Option<Text>,
    pub retain: Option<Text>,
    /// Whether `prune` and `retain` are evaluated also for the children that it no longer names.
    pub evaluates_prune_policy: bool,
    pub shared: bool,
    /// What its body and switches read of `.child`.
    pub child_reads: Option<Reads>,
    pub after: Vec<usize>,
    pub ready_when: Conditions,
    pub autoscale: Option<Box<Autoscale>>,
}

impl Declaration {
    /// Whether it makes a child for each item of a list.
    pub fn is_repeated(&self) -> bool {
        self.for_each.is_some() || self.to_namespaces.is_some()
    }

    /// Whether a change in it can delete something, even while it still wants its children.
    pub(crate) fn has_side_effects(&self) -> bool {
        self.recreate || self.makes_crs || self.generates_anew()
    }

    /// Whether it overwrites a Secret with generated values, so that the old ones cannot be recovered.
    pub(crate) fn generates_anew(&self) -> bool {
        let is_secret = self.shorthand == Some(Shorthand::Secrets);
        (self.rotate_after.is_some() && self.certificate.is_none())
            || (is_secret && self.managed && self.body.needs().any_of(Needs::RANDOM))
    }

    /// What the manifests of its children depend on.
    pub(crate) fn body_needs(&self) -> Needs {
        let source =
            self.source.iter().flat_map(|source| [&source.name].into_iter().chain(&source.namespace));
        let texts =
            source.chain([&self.adopt, &self.prune, &self.retain, &self.rotate_after].into_iter().flatten());
        let scaling = self.autoscale.as_ref().map(|autoscale| autoscale.needs).unwrap_or_default();
        texts.fold(self.body.needs() | scaling, |needs, text| needs | text.needs())
    }

    /// Whether its children can be of the operator's child kind of this index.
    pub fn may_be(&self, child_kind: usize) -> bool {
        !matches!(self.kind, DeclarationKind::Fixed(fixed) if fixed != child_kind)
    }
}

#[derive(Debug)]
pub enum DeclarationKind {
    /// An index into the operator's child kinds.
    Fixed(usize),
    Templated {
        api_version: Text,
        kind: Text,
    },
}

impl Default for DeclarationKind {
    fn default() -> Self {
        Self::Fixed(0)
    }
}

/// The `autoscale` of a workload.
#[derive(Debug)]
pub struct Autoscale {
    pub min: Option<u32>,
    pub max: u32,
    pub cooldown: Duration,
    pub up: Option<Scaling>,
    pub down: Option<Scaling>,
    /// What the conditions depend on.
    pub needs: Needs,
    /// The names of the calls that they read.
    pub calls: Vec<String>,
}

/// One direction of an [`Autoscale`].
#[derive(Debug)]
pub struct Scaling {
    pub when: Conditions,
    pub amount: Amount,
}

#[derive(Debug, Clone, Copy)]
pub enum Amount {
    To(u32),
    By(u32),
}

/// The object that a declaration copies.
#[derive(Debug)]
pub struct Source {
    pub name: Text,
    pub namespace: Option<Text>,
}

/// The singular and plural keys of a kind in `.children`.
pub fn context_keys(kind: &str) -> (String, String) {
    let kind = kind.to_lowercase();
    match kind.as_str() {
        "ingress" => (kind, "ingresses".into()),
        "networkpolicy" => (kind, "networkpolicies".into()),
        "persistentvolumeclaim" => ("pvc".into(), kind + "s"),
        "persistentvolume" => ("pv".into(), kind + "s"),
        "horizontalpodautoscaler" => ("hpa".into(), "hpas".into()),
        "poddisruptionbudget" => ("pdb".into(), "pdbs".into()),
        _ => (kind.clone(), kind + "s"),
    }
}
