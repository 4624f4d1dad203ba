//! An operator, and the settings of its watches and its scheduling.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use orkestra_functions::{Host, readiness};
use orkestra_katalog::Span;
use orkestra_katalog::model::{Dependency, Sentinel};
use serde_json::{Value, json};

use super::steps::Steps;
use super::webhooks::Webhooks;
use super::{Access, Enrichment};
use crate::events::{Observed, Subscription, Trigger};
use crate::expr::{Definitions, Scope};
use crate::object::record::{FinalizerOwner, Record};
use crate::object::{drift, unique};
use crate::schema::Kind;
use crate::{Backoff, Description, KindName, Object, Reads, Sentinels, json, shorthand, well_known};

/// One operator.
#[derive(Debug)]
pub struct Operator {
    /// The name of its entry.
    pub name: String,
    /// That name as a label value.
    pub label: String,
    /// What may be shown of its entry.
    pub description: Description,
    /// The CRs that it reconciles.
    pub primary: Primary,
    /// What to put into a cluster before it starts.
    pub installation: Installation,
    /// How its reconciles are scheduled.
    pub tuning: Tuning,
    /// The operators that start before it.
    pub depends_on: Vec<(String, Dependency)>,
    /// The kinds of its children.
    pub child_kinds: Vec<ChildKind>,
    /// Its `observe.events`.
    pub subscriptions: Vec<Subscription>,
    /// Its `observe.watch`.
    pub watches: Vec<Watch>,
    /// What it does when the API server asks.
    pub webhooks: Webhooks,
    pub access: Access,
    pub definitions: Definitions,
    pub sentinels: Vec<Sentinel>,
    pub unique_paths: Vec<Vec<String>>,
    pub steps: Steps,
}

/// The CRs of an operator.
#[derive(Debug)]
pub struct Primary {
    /// Their kind.
    pub kind: KindName,
    /// The only namespace to watch.
    pub namespace: Option<String>,
    /// Labels that they must have.
    pub labels: Vec<(String, String)>,
    /// Fields that they must have.
    pub fields: Vec<(String, String)>,
    /// What the operator reads of them.
    pub reads: Reads,
    /// What other operators read of them through `cross`.
    pub read_by_others: Reads,
}

impl Primary {
    /// Whether the entry watches only some objects of its kind.
    pub fn is_selective(&self) -> bool {
        self.namespace.is_some() || self.is_selective_by_content()
    }

    /// Whether it watches only some objects of a namespace.
    pub fn is_selective_by_content(&self) -> bool {
        !self.labels.is_empty() || !self.fields.is_empty()
    }

    /// Whether an object is in the entry's namespace, and has its labels and fields.
    pub fn selects(&self, cr: &Value) -> bool {
        let has_field = |(path, wanted): &(String, String)| {
            orkestra_template::to_text(json::get(cr, &path.split('.').collect::<Vec<_>>())) == **wanted
        };
        let namespace = cr["metadata"]["namespace"].as_str();
        self.namespace.as_ref().zip(namespace).is_none_or(|(only, own)| only == own)
            && self.is_labelled(cr)
            && self.fields.iter().all(has_field)
    }

    /// Whether an object has the entry's labels.
    pub fn is_labelled(&self, cr: &Value) -> bool {
        self.labels.iter().all(|(key, value)| cr["metadata"]["labels"][key] == *value)
    }

    /// A hash of what [`Self::selects`] asks for.
    pub fn selection(&self) -> String {
        well_known::short_hash(&json!([self.namespace, self.labels, self.fields]).to_string())
    }

    /// What [`Self::selects`] reads, and any label.
    pub fn selector_reads(&self) -> Reads {
        let mut reads = Reads::of(&[&["metadata", "labels"]]);
        self.fields.iter().filter_map(|(path, _)| Reads::dotted(path)).for_each(|field| reads.merge(&field));
        reads
    }
}

/// Which of the processes that may run an operator this is.
#[derive(Debug, Clone, Default)]
pub struct Replica {
    /// An id that all replicas and shards of an installation share, and that a change of the Katalog does not
    /// affect.
    pub installation: String,
    /// The id of its shard.
    pub shard: Option<String>,
}

/// Manifests that come with a Katalog entry.
#[derive(Debug, Default)]
pub struct Installation {
    /// The CRD of `schema` or `crdFile`.
    pub crd: Option<Manifest>,
    /// The other CRDs of `crdFile`, unless an entry has them as its own.
    pub other_crds: Vec<Manifest>,
    /// Whether it is generated from `schema`, so that there is no file to apply by hand.
    pub is_generated: bool,
    /// Where the entry defines it.
    pub span: Span,
    /// The value of `approveCrd`.
    pub approved: Option<String>,
    /// The `setup` manifests.
    pub setup: Vec<Manifest>,
    /// What to wait for after them.
    pub awaited: Vec<Awaited>,
    /// The `crFiles`.
    pub samples: Vec<Manifest>,
}

impl Installation {
    /// Its own CRD, and the others.
    pub fn crds(&self) -> impl Iterator<Item = &Manifest> {
        self.crd.iter().chain(&self.other_crds)
    }
}

/// One document of a manifest file.
#[derive(Debug, Clone, PartialEq)]
pub struct Manifest {
    /// `file:line:column`.
    pub location: String,
    /// The document.
    pub body: Value,
}

/// An entry of `setup.wait`.
#[derive(Debug)]
pub struct Awaited {
    /// Its kind.
    pub kind: KindName,
    /// Its namespace.
    pub namespace: Option<String>,
    /// Its name.
    pub name: String,
    /// How long it may take to be ready.
    pub timeout: Duration,
}

/// How an operator's reconciles are scheduled.
#[derive(Debug, Clone)]
pub struct Tuning {
    /// How many reconciles run at once.
    pub workers: usize,
    /// How many HTTP calls they have under way at once.
    pub max_calls: usize,
    /// How often every CR is reconciled, whether or not anything changed.
    pub resync: Option<Duration>,
    /// The waits between failed reconciles.
    pub retry: Backoff,
    /// How many retried failures in a row, summed over the failing CRs, make the operator degraded.
    pub failure_threshold: u32,
}

/// A kind of child.
#[derive(Debug)]
pub struct ChildKind {
    /// The kind.
    pub name: KindName,
    /// The namespaces that its entries name literally.
    pub namespaces: BTreeSet<String>,
    /// Whether an entry computes its namespace.
    pub has_dynamic_namespace: bool,
    pub read_by_templates: Reads,
}

impl ChildKind {
    /// What a reconcile reads of such a child.
    pub fn reads(&self, kind: &Kind) -> Reads {
        let mut reads = Self::least_reads(kind);
        reads.merge(&self.read_by_templates);
        reads
    }

    /// Whether it is a Pod, or a workload that makes Pods.
    pub fn runs_pods(&self) -> bool {
        let KindName { group, name, .. } = &self.name;
        matches!(group.as_deref(), None | Some("" | "apps" | "batch"))
            && (name == "Pod" || Enrichment::Pods.applies_to(name))
    }

    /// What a reconcile reads of any child of a kind, whatever the templates do.
    pub fn least_reads(kind: &Kind) -> Reads {
        let mut reads = Reads::of(readiness::paths(kind.type_ref.group(), &kind.type_ref.kind));
        if kind.is_job() {
            reads.merge(&Reads::of(&[
                &["metadata", "creationTimestamp"],
                &["metadata", "annotations", well_known::TTL],
                &["spec", "ttlSecondsAfterFinished"],
                &["status", "active"],
                &["status", "ready"],
            ]));
        }
        if kind.built_in && Enrichment::Pods.applies_to(&kind.type_ref.kind) {
            reads.merge(&Reads::of(&[&["spec", "selector"]]));
        }
        if drift::is_secret(kind) {
            reads.merge(&drift::secret_reads());
        }
        reads
    }
}

/// An entry of `observe.watch`.
#[derive(Debug)]
pub struct Watch {
    /// The kind.
    pub kind: KindName,
    /// The only namespace.
    pub namespace: Option<String>,
    /// The only name.
    pub name: Option<String>,
    /// Which changes wake which CRs.
    pub trigger: Trigger,
    /// What the trigger reads of an object.
    pub reads: Reads,
}

impl Operator {
    /// The declared sentinels that are true of a change to a CR.
    pub fn sentinels(&self, old: Option<&Object>, new: &Object) -> Sentinels {
        Sentinels::between(&self.sentinels, old, new)
    }

    /// The CR's values for the `unique` conditions, as keys that no other CR may share.
    pub fn unique_keys(&self, cr: &Object) -> Vec<String> {
        if self.unique_paths.is_empty() {
            return Vec::new();
        }
        let value = cr.value();
        let paths = self.unique_paths.iter().enumerate();
        paths.filter_map(|(index, path)| unique::key(index, json::get(&value, path))).collect()
    }

    /// The fields that decide which of several CRs gets a `unique` value.
    pub fn unique_reads(&self) -> Reads {
        unique::reads()
    }

    /// The entry's position in its file, if it needs a typed reconciler from the program.
    pub fn needs_code(&self) -> Option<String> {
        let typed = self.steps.reconciler.as_ref().filter(|reconciler| reconciler.remote.is_none())?;
        Some(self.definitions.sources.location(typed.span).to_string())
    }

    /// How long its typed reconciler may occupy a worker.
    pub fn code_timeout(&self) -> Duration {
        let typed = self.steps.reconciler.as_ref().filter(|reconciler| reconciler.remote.is_none());
        typed.map_or(Duration::ZERO, |typed| typed.timeout)
    }

    /// The revision that a person must approve when a changed Katalog would delete from many CRs.
    pub fn revision(&self) -> &str {
        &self.steps.revisions.whole
    }

    /// How to approve the deletions of its revision, for CRs of this kind.
    pub fn how_to_approve(&self, kind: &Kind) -> String {
        let scope = match &self.primary.namespace {
            _ if !kind.namespaced => String::new(),
            Some(namespace) => format!(" -n {namespace}"),
            None => " -A".to_owned(),
        };
        let revision = self.revision();
        let crs = match &self.primary.labels[..] {
            [] => "--all".to_owned(),
            labels => {
                format!("-l {}", Vec::from_iter(labels.iter().map(|(k, v)| format!("{k}={v}"))).join(","))
            }
        };
        format!(
            "set `runtime.approve: {revision}` in the operatorBox of {}, or run \
             `kubectl annotate {} {crs}{scope} --overwrite {}={revision}`",
            self.name,
            kind.resource(),
            well_known::APPROVE
        )
    }

    /// Its finalizer on CRs of this kind. Several operators may watch one built-in kind, each with its own work.
    pub fn finalizer(&self, kind: &Kind) -> String {
        match kind.built_in {
            true => {
                format!("orkestra.orkspace.io/{}", shorthand::label_value(&format!("cleanup-{}", self.name)))
            }
            false => well_known::FINALIZER.to_owned(),
        }
    }

    /// Whether a CR that it no longer watches still waits for its clean-up. Other operators and shards use
    /// the same finalizer, so the CR's record decides, or without one, whether the CR has children.
    pub fn has_pending_cleanup(&self, cr: &Object, replica: &Replica, has_children: bool) -> bool {
        let (value, finalizer) = (cr.value(), self.finalizer(cr.kind()));
        let is_own = |stored: &Value| *stored == finalizer;
        value["metadata"]["finalizers"].as_array().is_some_and(|finalizers| finalizers.iter().any(is_own))
            && match Record::read(&value, &self.name).ok().and_then(|record| record.finalizer) {
                Some(owner) => owner.is_succeeded_by(&self.finalizer_owner(replica)),
                None => has_children || (cr.kind().built_in && replica.shard.is_none()),
            }
    }

    pub(crate) fn finalizer_owner(&self, replica: &Replica) -> FinalizerOwner {
        let Replica { installation, shard } = replica.clone();
        FinalizerOwner { installation, selection: self.primary.selection(), shard }
    }

    /// Whether a child was last applied under the current label selector, which shows that its CR matched
    /// that selector then.
    pub fn has_selected_owner_of(&self, child: &Object) -> bool {
        child
            .ownership
            .revision
            .as_ref()
            .is_some_and(|revision| revision.ends_with(&self.primary.selection()))
    }

    /// Whether some CR of this kind may need its finalizer, given the kinds of its children.
    pub fn may_hold_finalizer(&self, kind: &Kind, children: &[Arc<Kind>]) -> bool {
        let has_children_elsewhere =
            self.child_kinds.iter().any(|child| child.has_dynamic_namespace || !child.namespaces.is_empty())
                || children.iter().any(|child| !child.namespaced);
        self.has_on_delete()
            || self.needs_code().is_some()
            || self.steps.patches.iter().any(|patch| patch.target.is_some())
            || !self.steps.lifecycle.finalizers.is_empty()
            || (kind.namespaced && has_children_elsewhere)
    }

    /// The field manager of a CR's patches.
    pub fn patch_manager(&self, cr: &Object) -> String {
        well_known::patch_manager(&self.label, cr.key())
    }

    /// Whether it has patched a CR, or other objects for it.
    pub fn has_patches_of(&self, cr: &Object) -> bool {
        (cr.is_patched() && cr.patched_fields(&self.patch_manager(cr)).is_some())
            || self.has_patched_others_for(cr)
    }

    /// Whether it has patched other objects for a CR that its current selectors had chosen.
    pub fn has_patched_others_for(&self, cr: &Object) -> bool {
        let Record { patches, finalizer, .. } = Record::read(&cr.value(), &self.name).unwrap_or_default();
        !patches.is_empty() && finalizer.is_some_and(|owner| owner.selection == self.primary.selection())
    }

    /// Whether it makes children before a CR is deleted.
    pub fn has_children(&self) -> bool {
        !self.steps.children.declarations.is_empty()
            || (self.steps.reconciler.is_some() && !self.child_kinds.is_empty())
    }

    /// Whether it has `onDelete`.
    pub fn has_on_delete(&self) -> bool {
        self.steps.on_delete.has_work()
    }

    /// Whether a condition compares a CR with all others.
    pub fn compares_crs(&self) -> bool {
        !self.unique_paths.is_empty()
    }

    /// Whether a subscription reads `pending` or has a window.
    pub fn lists_occurrences(&self) -> bool {
        self.subscriptions.iter().any(Subscription::lists_occurrences)
    }

    /// Whether a subscription reads `pending`.
    pub fn reads_pending(&self) -> bool {
        self.subscriptions.iter().any(|subscription| subscription.reads_pending)
    }

    /// Whether the subscription of this name exists and reads `pending`.
    pub(crate) fn reads_pending_of(&self, name: &str) -> bool {
        self.subscriptions.iter().any(|subscription| subscription.reads_pending && subscription.name == name)
    }

    /// Whether a CR's record says that the process with this heartbeat has watched its Events.
    pub fn has_watched(&self, cr: &Object, heartbeat: &str) -> bool {
        let positions = Record::read(&cr.value(), &self.name).unwrap_or_default().subscriptions;
        positions.values().any(|position| position.heartbeat.as_deref() == Some(heartbeat))
    }

    /// Whether it writes the status of CRs of this kind.
    pub fn writes_status(&self, kind: &Kind) -> bool {
        self.steps.emit.writes_status(kind)
    }

    /// Whether CRs of this kind get a `Ready` condition from this operator.
    pub fn reports_ready(&self, kind: &Kind) -> bool {
        let conditions = kind.schema.field("status").and_then(|status| status.field("conditions"));
        self.steps.emit.writes_status(kind) && self.steps.emit.conditions && conditions.is_some()
    }

    /// Whether the conditions of a trigger's `enqueueGate` are true of an observed object. An Event is also at
    /// `.events.<name>`.
    pub fn evaluate_gate(
        &self,
        trigger: &Trigger,
        observed: &Value,
        event: Option<&str>,
        host: &(dyn Host + Sync),
    ) -> Result<bool, String> {
        if !trigger.has_gate() {
            return Ok(true);
        }
        let mut scope = Scope::new(&self.definitions, host, observed.clone());
        if let Some(name) = event {
            scope.set("events", json!({name: Observed(observed).view()}));
        }
        trigger.gate.are_true(&scope)
    }
}
