//! Compiles one entry of `spec.crds`.

use std::sync::Arc;

use orkestra_core::analysis::inventory_of;
use orkestra_core::events::Subscription;
use orkestra_core::expr::Definitions;
use orkestra_core::operator::steps::{Lifecycle, Steps};
use orkestra_core::operator::{Access, Restrictions};
use orkestra_core::{Description, Installation, Operator, Primary, Reads, Sentinels, shorthand, well_known};
use orkestra_katalog::model::{self, Profiles};
use orkestra_katalog::shorthand::ProfileClass;
use orkestra_katalog::{Code, Diagnostic, Node, Sources};
use orkestra_template::Step;
use serde_json::{Map, json};

use super::children::{Nursery, link_family};
use super::expressions::{CONTEXT_KEYS, Compiler};
use super::library::Notes;
use super::observe::link_cross;
use super::{Declared, Others, access, checks, literals, revision, typing};

pub(super) fn compile(
    declared: &Declared<'_>,
    others: Others<'_>,
    installation: Installation,
    sources: &Arc<Sources>,
    diagnostics: &mut Vec<Diagnostic>,
) -> Operator {
    let Declared { katalog, name, entry, subject } = declared;
    let model::OperatorBox { observe, pre_reconcile, runtime, reconcile, emit } = &entry.operator_box;
    let library = Notes::new(&katalog.notes.functions, &entry.operator_box);
    let mut compiler = Compiler::new(sources, diagnostics, library, katalog.incomplete);
    let c = &mut compiler;
    let (notes, imports) = c.define(&reconcile.imports);

    let normalize = c.normalize(&reconcile.normalize);
    normalize.iter().for_each(|one| c.allow_only_cr(one.value.needs(), one.span, "`normalize`"));
    let mut subscriptions: Vec<_> =
        observe.events.iter().map(|(name, filter)| c.subscription(name, filter)).collect();
    let watches = c.watches(&observe.watch);
    let mut cross = c.cross_reads(&observe.cross, others);
    let gates = c.gates(pre_reconcile);
    let admission = c.admission(&entry.admission);
    let lifecycle = c.lifecycle(declared);
    let reconciler = c.reconciler(reconcile, name.span);
    let blocks = [&reconcile.on_reconcile, &reconcile.on_create].into_iter().filter(|_| reconciler.is_none());
    let calls = blocks.flat_map(|block| c.calls(&block.external)).collect();

    let profiles = profiles_node(&katalog.profiles);
    let mut read_by_all = c.reads_since(0);
    let mut nursery = Nursery::new(c, reconcile, profiles.to_json(), katalog.input_values.clone().into());
    let mut children = nursery.children(runtime.max_children);
    let on_delete = nursery.on_delete();
    read_by_all.merge(&nursery.read_by_blocks);
    let mut child_kinds = nursery.kinds;
    let mut fixed_pairs = |map: &orkestra_katalog::Map<orkestra_katalog::Text>| {
        map.iter().map(|(key, value)| (c.fixed(key), c.fixed(value))).collect()
    };
    let (labels, fields) = (fixed_pairs(&entry.label_selector), fixed_pairs(&entry.field_selector));
    let mut primary = Primary {
        kind: subject.name.clone(),
        namespace: entry
            .namespace
            .as_ref()
            .map(|namespace| c.fixed(namespace))
            .filter(|namespace| !namespace.is_empty()),
        labels,
        fields,
        reads: Reads::default(),
        read_by_others: Reads::default(),
    };
    let approved = runtime.approve.as_ref().map(|text| c.fixed(text));
    children.profiles = c.tree(&profiles, true);

    let status_start = c.uses.len();
    let mut emit_steps = c.status(&emit.status, runtime);
    let read_by_status = c.reads_since(status_start);
    let revisions =
        revision::link(declared, &primary, &mut children, [&read_by_all, &read_by_status], approved);
    let status_reads = c.reads_since(0).at("status").cloned().unwrap_or_default();
    emit_steps.events = c.events(&emit.events);
    let requeue = reconcile.requeue.after.as_ref();
    let requeue = requeue
        .map(|after| (c.conditions(&reconcile.requeue.when, &reconcile.requeue.or), c.duration(after)));

    let mut reads = c.reads_since(0);
    let reads_figures = !reads.is_whole() && ["metrics", "health"].iter().any(|key| reads.at(key).is_some());
    link_family(&mut children, &mut child_kinds, &reads, &c.uses);
    let read_by_templates = reads.clone();
    if reconciler.is_some() {
        // What the user's code reads cannot be followed; only of the CR can the Katalog say it.
        reads = Reads::whole();
        for kind in &mut child_kinds {
            kind.read_by_templates = Reads::whole();
            kind.has_dynamic_namespace |= runtime.target_namespaces.is_some();
        }
        subscriptions.iter_mut().for_each(|subscription| subscription.reads_pending = true);
    }
    cross.iter_mut().for_each(|cross| link_cross(cross, &reads));
    subscriptions.iter_mut().for_each(|subscription| c.link_subscription(subscription, &reads));
    let mut constants = Map::new();
    for (key, value) in [
        ("inputs", katalog.input_values.clone().into()),
        ("profiles", profiles_by_name(&katalog.profiles)),
        ("ork", json!({"version": env!("CARGO_PKG_VERSION")})),
    ] {
        constants.extend(reads.at(key).map(|read| (key.to_owned(), read.project(&value))));
    }

    let steps = Steps {
        restrictions: c.restrictions(runtime),
        normalize,
        cross,
        gates,
        admission,
        lifecycle,
        calls,
        children,
        reconciler,
        emit: emit_steps,
        requeue,
        on_delete,
        status_reads,
        reads_figures,
        revisions,
    };
    let sentinels: Vec<_> = pre_reconcile.sentinels.iter().map(|sentinel| sentinel.value).collect();
    let mut cr_reads = cr_reads(read_by_templates, &steps, &subscriptions);
    if steps.reconciler.is_some() {
        cr_reads.merge(&c.reconciler_reads(reconcile));
        // It may return any field, and one that was not kept would be written again by every reconcile.
        if steps.emit.status && subject.kind.as_ref().is_none_or(|kind| !kind.built_in) {
            cr_reads.merge(&Reads::of(&[&["status"]]));
        }
    }
    if !c.unique_paths.is_empty() {
        cr_reads.merge(&orkestra_core::object::unique::reads());
    }
    sentinels.iter().for_each(|sentinel| cr_reads.merge(&Sentinels::reads(*sentinel)));
    primary.reads = cr_reads;
    let mut operator = Operator {
        name: name.value.clone(),
        label: shorthand::label_value(name),
        description: Description::of(katalog, entry, sources),
        primary,
        installation,
        tuning: c.tuning(reconcile, &katalog.profiles.reconciler),
        depends_on: entry
            .depends_on
            .iter()
            .map(|(name, condition)| (name.value.clone(), *condition))
            .collect(),
        child_kinds,
        subscriptions,
        watches,
        access: Access::default(),
        definitions: Definitions { sources: sources.clone(), functions: notes, imports, constants },
        sentinels,
        unique_paths: std::mem::take(&mut c.unique_paths),
        steps,
    };
    operator.steps.children.inventory = inventory_of(&operator).into();
    operator.access = access::compile(c, declared, &operator, others.catalog);
    literals::check(c, declared);
    checks::check(c, declared, &operator);
    typing::check(c, declared, &operator, others.catalog);
    operator
}

/// What templates read of the CR, and what the reconcile itself does.
fn cr_reads(mut reads: Reads, steps: &Steps, subscriptions: &[Subscription]) -> Reads {
    CONTEXT_KEYS.iter().for_each(|(key, _)| reads.remove(key));
    reads.merge(&Reads::of(&[
        &["metadata", "generation"],
        &["metadata", "finalizers"],
        &["metadata", "annotations", well_known::RECORD],
        &["metadata", "annotations", well_known::APPROVE],
        &["metadata", "annotations", well_known::RETRY],
        &["status", "conditions"],
        &["status", "lastError"],
        &["status", "observedGeneration"],
    ]));
    for field in &steps.emit.fields {
        let keys = ["status"].into_iter().chain(field.path.iter().map(String::as_str));
        reads.add(&keys.map(|key| Step::Key(key.into())).collect::<Vec<_>>());
    }
    if steps.emit.events.iter().any(|event| event.occurred_at.is_some()) {
        reads.merge(&Reads::of(&[&["status", well_known::EMITTED_EVENTS]]));
    }
    for (key, _) in &steps.lifecycle.labels {
        reads.merge(&Reads::of(&[&["metadata", "labels", key]]));
    }
    if steps.lifecycle.cleanup.is_some() {
        reads.merge(&Reads::of(&[
            &["metadata", "annotations", well_known::CLEANUP_SINCE],
            &["metadata", "creationTimestamp"],
        ]));
    }
    if subscriptions.iter().any(|subscription| subscription.reads_pending) {
        reads.merge(&Reads::of(&[
            &["metadata", "creationTimestamp"],
            &["status", well_known::EVENT_POSITIONS],
        ]));
    }
    reads
}

/// `profiles` as the shorthands take it: a list of named items for each class.
fn profiles_node(profiles: &Profiles) -> Node {
    let span = orkestra_katalog::Span::default();
    let key = |key: &str| orkestra_katalog::Text::new(key, span);
    let item = |profile: &model::Profile| {
        let mut settings = profile.body.as_map().cloned().unwrap_or_default();
        settings.insert(key("name"), Node::string(profile.name.value.clone(), profile.name.span));
        Node::map(settings, profile.body.span)
    };
    let classes = ProfileClass::ALL.into_iter().filter(|class| !profiles.of(*class).is_empty());
    Node::map(
        classes
            .map(|class| (key(class.key()), Node::list(profiles.of(class).iter().map(item).collect(), span)))
            .collect(),
        span,
    )
}

/// The value of `.profiles`: the settings of each profile, by class and name.
fn profiles_by_name(profiles: &Profiles) -> serde_json::Value {
    let class = |class: ProfileClass| {
        let named: Map<_, _> = profiles
            .of(class)
            .iter()
            .map(|profile| (profile.name.value.clone(), profile.body.to_json()))
            .collect();
        (class.key(), named)
    };
    ProfileClass::ALL.into_iter().map(class).collect()
}

impl Compiler<'_> {
    fn lifecycle(&mut self, declared: &Declared<'_>) -> Lifecycle {
        let runtime = &declared.entry.operator_box.runtime;
        let finalizers = if runtime.finalizers.is_empty() {
            &declared.katalog.spec.finalizers
        } else {
            &runtime.finalizers
        };
        let cleanup = runtime.cleanup.as_ref().map(|cleanup| {
            if cleanup.when.is_empty() && cleanup.or.is_empty() {
                let error = Diagnostic::new(
                    Code::Cleanup,
                    cleanup.span,
                    "without conditions, `cleanup` would delete every CR",
                );
                self.report_dangling(error.with_help("add `when`"));
            }
            (self.conditions(&cleanup.when, &cleanup.or), cleanup.delete_after.map(|wait| wait.0))
        });
        Lifecycle {
            labels: self.pairs(&declared.entry.labels),
            finalizers: self.all_fixed(finalizers),
            removes_finalizers: runtime.remove_finalizers,
            cleanup,
        }
    }

    fn restrictions(&mut self, runtime: &model::Runtime) -> Restrictions {
        Restrictions {
            restricted_namespaces: self.all_fixed(&runtime.restricted_namespaces),
            allowed_namespaces: self.all_fixed(&runtime.allowed_namespaces),
            target_namespaces: runtime.target_namespaces.as_ref().map(|list| self.all_fixed(list)),
            allowed_hosts: self
                .all_fixed(&runtime.allowed_hosts)
                .iter()
                .map(|host| host.to_lowercase())
                .collect(),
        }
    }

    fn all_fixed(&mut self, texts: &[orkestra_katalog::Text]) -> Vec<String> {
        texts.iter().map(|text| self.fixed(text)).collect()
    }
}
