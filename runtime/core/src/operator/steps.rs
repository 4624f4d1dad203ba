//! The compiled form of everything that a reconcile does. The compiler builds it, and the reconcile follows
//! it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use orkestra_katalog::Span;
use orkestra_katalog::model::{Outcome, Sentinel, ValueType};
use orkestra_katalog::shorthand::Shorthand;

use crate::expr::condition::{Condition, Conditions};
use crate::expr::{ForEach, Needs, Text, Tree};
use crate::operator::Restrictions;
use crate::schema::Kind;
use crate::{Backoff, KindName, Object, Reads};

/// The steps of a reconcile, in order.
#[derive(Debug)]
pub struct Steps {
    pub restrictions: Restrictions,
    pub normalize: Vec<Normalization>,
    pub cross: Vec<Cross>,
    pub gates: Gates,
    pub admission: Admission,
    /// The rules that run when a CR is written. Most are in `admission` too.
    pub at_admission: Admission,
    pub lifecycle: Lifecycle,
    pub calls: Vec<Call>,
    pub children: ChildSteps,
    /// A reconciler that decides the children, in place of the declarations of `children`.
    pub reconciler: Option<Reconciler>,
    pub emit: Emit,
    pub requeue: Option<(Conditions, Text)>,
    pub on_delete: OnDelete,
    /// What the steps before `emit.events` read of the status. A change there needs another reconcile.
    pub status_reads: Reads,
    pub reads_health_or_metrics: bool,
    pub revisions: Revisions,
}

/// Hashes of the parts of a Katalog that decide what is deleted.
#[derive(Debug, Default)]
pub struct Revisions {
    /// The hash of what all declarations share. It is also the revision of each child that a reconciler returns.
    pub context: Arc<str>,
    /// The hash of `runtime.cleanup`.
    pub cleanup: Arc<str>,
    /// The hash of all the other revisions. This is the one that a person approves.
    pub whole: Arc<str>,
    /// The value of `runtime.approve`.
    pub approved: Option<String>,
    /// Whether what is deleted depends on status or `.children`, where a change shows only in a later reconcile.
    pub follows_own_writes: bool,
    /// The revisions that a CR can have as another operator's child, by that operator's label.
    pub of_parents: BTreeMap<String, Vec<Arc<str>>>,
}

impl Revisions {
    pub fn is_approved(&self) -> bool {
        self.approved.as_deref() == Some(&self.whole)
    }
}

impl Steps {
    pub fn all_declarations(&self) -> impl Iterator<Item = &Declaration> {
        let grouped = self.on_delete.groups.iter().flat_map(|(_, declarations)| declarations);
        self.children.declarations.iter().chain(&self.on_delete.jobs).chain(grouped)
    }

    /// Whether this child was last applied before a change of the Katalog that affects it.
    pub(crate) fn is_from_earlier_revision(&self, child: &Object) -> bool {
        child.ownership.revision.as_ref().is_none_or(|revision| match self.reconciler {
            Some(_) => *revision != self.revisions.context,
            None => self.children.declarations.iter().all(|declaration| declaration.revision != *revision),
        })
    }

    pub fn all_calls(&self) -> impl Iterator<Item = &Call> {
        let Self { gates, admission, at_admission, .. } = self;
        let before = [
            &gates.calls,
            &gates.enqueue.calls,
            &gates.reconcile.calls,
            &admission.validation_calls,
            &admission.mutation_calls,
            &at_admission.validation_calls,
            &at_admission.mutation_calls,
        ];
        before.into_iter().chain([&self.calls, &self.on_delete.calls]).flatten()
    }
}

#[derive(Debug)]
pub struct Normalization {
    /// Under `spec`.
    pub path: Vec<String>,
    pub value: Text,
    pub cast: Option<ValueType>,
    pub span: Span,
}

#[derive(Debug)]
pub struct Cross {
    pub alias: String,
    /// Absent if the target's entry is disabled, or forbids `cross` reads.
    pub kind: Option<KindName>,
    pub namespace: Option<Text>,
    pub name: Option<Text>,
    pub labels: Vec<(String, Text)>,
    pub when: Conditions,
    pub when_needs: Needs,
    pub reads: Arc<Reads>,
}

#[derive(Debug)]
pub struct Gates {
    pub calls: Vec<Call>,
    pub enqueue: Gate,
    pub reconcile: Gate,
}

#[derive(Debug)]
pub struct Gate {
    pub sentinels: Vec<Sentinel>,
    pub calls: Vec<Call>,
    pub when: Conditions,
    pub fails_closed: bool,
}

#[derive(Debug, Default)]
pub struct Admission {
    pub validation_calls: Vec<Call>,
    pub rules: Vec<Rule>,
    pub mutation_calls: Vec<Call>,
    pub mutations: Vec<Mutation>,
    pub mutate_first: bool,
}

#[derive(Debug, Clone)]
pub struct Rule {
    /// Whether it runs only at admission, so that no reconcile makes up for it.
    pub is_webhook_only: bool,
    pub when: Conditions,
    pub must: Condition,
    pub field: String,
    pub message: Option<Text>,
    pub denies: bool,
    pub import: Option<usize>,
}

#[derive(Debug, Clone)]
pub struct Mutation {
    pub is_webhook_only: bool,
    /// What it reads of `metadata`, of which the API server sets some only after admission.
    pub metadata_reads: Reads,
    pub when: Conditions,
    pub path: Text,
    pub value: Tree,
    pub overrides: bool,
    pub cast: Option<ValueType>,
    pub import: Option<usize>,
    pub span: Span,
}

/// What the runtime does to the CR itself.
#[derive(Debug)]
pub struct Lifecycle {
    pub labels: Vec<(String, Text)>,
    pub finalizers: Vec<String>,
    pub removes_finalizers: bool,
    pub cleanup: Option<(Conditions, Option<Duration>)>,
}

/// An entry of `external`.
#[derive(Debug, Clone)]
pub struct Call {
    pub name: String,
    pub when: Conditions,
    pub for_each: Option<ForEach>,
    /// Whether it runs once for each pending Event.
    pub per_event: bool,
    /// The index of the subscription whose pending Events it handles one by one.
    pub handles: Option<usize>,
    pub method: Text,
    pub url: Text,
    /// The prefix of `url` that only the Katalog's author decides, if a CR can influence the rest.
    pub trusted_start: Option<Text>,
    pub headers: Vec<(String, Text)>,
    pub body: Option<Text>,
    pub auth: Option<(String, Credential)>,
    pub timeout: Duration,
    /// Each gives a status or a list of them.
    pub expected_status: Vec<Text>,
    pub discard_body: bool,
    pub continue_on_error: bool,
    pub cache_for: Option<Text>,
    pub retry: Option<Backoff>,
    pub sleep: Option<Duration>,
    pub import: Option<usize>,
}

#[derive(Debug, Clone)]
pub enum Credential {
    Secret { name: Text, namespace: Option<Text>, key: String },
    Variable(String),
    Token(Text),
}

/// A reconciler that the user has written.
#[derive(Debug)]
pub struct Reconciler {
    pub args: Tree,
    pub timeout: Duration,
    /// Absent if it is typed.
    pub remote: Option<Box<Remote>>,
    pub span: Span,
}

#[derive(Debug)]
pub struct Remote {
    pub call: Call,
    pub hidden_of_cr: Vec<Vec<String>>,
    pub hidden_of_children: Vec<Vec<String>>,
    pub sends_children: bool,
    /// All if it is empty.
    pub sent_kinds: Vec<String>,
}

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
}

impl Declaration {
    /// Whether it can make more than one child.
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
        texts.fold(self.body.needs(), |needs, text| needs | text.needs())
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

/// The object that a declaration copies.
#[derive(Debug)]
pub struct Source {
    pub name: Text,
    pub namespace: Option<Text>,
}

#[derive(Debug)]
pub struct OnDelete {
    pub when: Conditions,
    pub calls: Vec<Call>,
    /// Run one after another.
    pub jobs: Vec<Declaration>,
    /// Deleted one group after another.
    pub groups: Vec<(Conditions, Vec<Declaration>)>,
    /// `None` is for ever.
    pub timeout: Option<Duration>,
    /// Whether `timeout` is the default. The default does not count the time during which a Job's Pod is
    /// running.
    pub has_default_timeout: bool,
}

impl OnDelete {
    /// Whether a Job was made by `onDelete`, of this Katalog or an earlier one.
    pub(crate) fn has_made(&self, job: &Object) -> bool {
        let is_own =
            |label: &str| label.starts_with("onDelete.") || self.jobs.iter().any(|one| one.label == label);
        job.ownership.declaration.as_deref().is_some_and(is_own)
    }

    pub fn has_work(&self) -> bool {
        !(self.calls.is_empty() && self.jobs.is_empty() && self.groups.is_empty())
    }
}

#[derive(Debug)]
pub struct Emit {
    /// Whether status is written at all.
    pub status: bool,
    /// Whether the automatic conditions are written.
    pub conditions: bool,
    pub observed_generation: bool,
    /// Whether a gate, child or call reads `lastError`, and so sees the error of the previous reconcile.
    pub last_error_feeds_back: bool,
    pub fields: Vec<StatusField>,
    pub ready_when: Conditions,
    pub events: Vec<Event>,
}

impl Emit {
    pub fn writes_status(&self, kind: &Kind) -> bool {
        self.status && kind.has_status && !kind.built_in
    }
}

#[derive(Debug)]
pub struct StatusField {
    pub path: Vec<String>,
    pub on: Vec<Outcome>,
    pub when: Conditions,
    pub value: Text,
    pub cast: Option<ValueType>,
    pub clear_on_false: bool,
    pub import: Option<usize>,
    pub span: Span,
}

#[derive(Debug)]
pub struct Event {
    pub name: String,
    pub on: Vec<Outcome>,
    pub when: Conditions,
    pub warning: bool,
    pub reason: Text,
    pub message: Text,
    pub occurred_at: Option<Text>,
    /// Whether the stored status decides whether it fires, and its message reads nothing but the CR.
    pub follows_status: bool,
    /// Whether its conditions read more than the CR.
    pub is_volatile: bool,
    pub span: Span,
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
