//! The compiled form of everything that a reconcile does. The compiler builds it, and the reconcile follows
//! it.

mod children;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use orkestra_katalog::Span;
use orkestra_katalog::model::{Outcome, Sentinel, SourceProtocol, ValueType};

pub use self::children::*;
use crate::expr::condition::{Condition, Conditions};
use crate::expr::{ForEach, Needs, Text, Tree};
use crate::operator::{Enrichment, Restrictions};
use crate::rollout::Rollout;
use crate::schema::Kind;
use crate::{Backoff, KindName, LabelSelector, Object, Reads};

/// The steps of a reconcile, in order.
#[derive(Debug)]
pub struct Steps {
    pub restrictions: Restrictions,
    pub normalize: Vec<Normalization>,
    /// Whether templates see what `normalize` has changed.
    pub audits_normalize: bool,
    pub cross: Vec<Cross>,
    pub gates: Gates,
    pub admission: Admission,
    /// The rules that run when a CR is written. Most are in `admission` too.
    pub at_admission: Admission,
    pub lifecycle: Lifecycle,
    pub calls: Vec<Call>,
    pub children: ChildSteps,
    pub patches: Vec<Patch>,
    pub enrich: Vec<Enrich>,
    /// A reconciler that decides the children, in place of the declarations of `children`.
    pub reconciler: Option<Reconciler>,
    pub emit: Emit,
    pub requeue: Option<(Conditions, Text)>,
    pub on_delete: OnDelete,
    /// What the steps before `emit.events` read of the status. A change there needs another reconcile.
    pub status_reads: Reads,
    pub reads_health_or_metrics: bool,
    pub revisions: Revisions,
    pub rollout: Option<Rollout>,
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

    /// Every call, also those that have no result under `.external`.
    pub fn all_requests(&self) -> impl Iterator<Item = &Call> {
        let remote = self.reconciler.iter().filter_map(|reconciler| Some(&reconciler.remote.as_ref()?.call));
        self.all_calls()
            .chain(remote)
            .chain(self.cross.iter().filter_map(|cross| Some(&cross.source.as_ref()?.call)))
    }

    /// The calls of every `external` list.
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

/// The key of the context that lists what `normalize` has changed.
pub const NORMALIZE_CHANGES: &str = "_normalizeChanges";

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
    /// Whether it gives every selected object, as `items`.
    pub is_list: bool,
    /// A namespace, or a list of them.
    pub namespaces: Option<Tree>,
    /// A name, or a list of them.
    pub names: Option<Tree>,
    /// The part of its label selector that has no template, if it selects by labels.
    pub labels: Option<LabelSelector>,
    /// The other parts, each of which gives a selector.
    pub templated_labels: Vec<(Tree, Span)>,
    pub when: Conditions,
    pub when_needs: Needs,
    pub reads: Arc<Reads>,
    /// Where it is read over HTTP. It has no `kind` then.
    pub source: Option<Box<CrossSource>>,
}

/// Another runtime, or a service, that a `cross` read asks.
#[derive(Debug)]
pub struct CrossSource {
    pub call: Call,
    /// If the URL is that of a runtime: the name of its entry, and what to ask about that.
    pub asks: Option<(String, SourceProtocol)>,
}

impl Cross {
    pub const WILDCARD_RULE: &str =
        "`*` must be the only namespace, takes no prefix, and cannot be used with names";

    /// Whether a cluster-scoped CR looks in every namespace.
    pub fn searches_all_namespaces(&self) -> bool {
        self.namespaces.is_none() && if self.is_list { self.names.is_none() } else { self.labels.is_some() }
    }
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
    /// The literal start of `url`, if that names environment variables.
    pub variables_in: Option<String>,
    /// For Prometheus: the query.
    pub query: Option<Text>,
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

/// An item of `patches`.
#[derive(Debug)]
pub struct Patch {
    /// The conditions of its block, and its own.
    pub when: [Conditions; 2],
    pub for_each: Option<ForEach>,
    /// The kind and the name of its object, unless that is the CR itself.
    pub target: Option<(KindName, Text)>,
    pub namespace: Option<Text>,
    pub body: Tree,
    /// The fields that any patch sets on this kind.
    pub reads: Arc<Reads>,
    pub force: bool,
    pub span: Span,
}

impl Patch {
    /// The kind of its object, given that of the CR.
    pub fn kind<'a>(&'a self, of_cr: &'a KindName) -> &'a KindName {
        self.target.as_ref().map_or(of_cr, |(kind, _)| kind)
    }
}

/// An item of `enrich` whose result a template reads.
#[derive(Debug)]
pub struct Enrich {
    /// The key that it adds to a child.
    pub key: Enrichment,
    pub when: Conditions,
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
    /// The subscriptions whose latest Event it reads.
    pub subscriptions: Vec<String>,
    pub span: Span,
}
