//! Compiles one entry of `spec.crds`.

use std::sync::Arc;

use orkestra_core::analysis::inventory_of;
use orkestra_core::events::Subscription;
use orkestra_core::expr::Definitions;
use orkestra_core::operator::steps::{Lifecycle, Steps};
use orkestra_core::operator::webhooks::Webhooks;
use orkestra_core::operator::{Access, Restrictions};
use orkestra_core::{Description, Installation, Operator, Primary, Reads, Sentinels, shorthand, well_known};
use orkestra_katalog::model::{self, Profiles};
use orkestra_katalog::shorthand::ProfileClass;
use orkestra_katalog::{Code, Diagnostic, Node, Sources};
use orkestra_template::Step;
use serde_json::{Map, json};

use super::admission::{compile_admission, compile_gates, compile_normalize};
use super::calls::compile_reconcile_calls;
use super::children::{ChildCompiler, compile_blocks, compile_on_delete, link_reads};
use super::cross::{compile_cross_reads, link_cross};
use super::emit::{compile_events, compile_status};
use super::enrich::compile_enrich;
use super::observe::{compile_subscription, compile_watches};
use super::patches::compile_patches;
use super::reconciler::{compile_reconciler, reconciler_reads};
use super::rollout::compile_rollout;
use super::tuning::compile_tuning;
use super::webhooks::Served;
use super::{access, delivery, literals, revision, stages, webhooks};
use crate::expr::{CONTEXT_KEYS, Compiler, Expressions, FunctionTable, compile_definitions};
use crate::resolve::{DeclaredEntry, Entries};

/// The keys of an entry that can change which children are wanted. They are hashed into its revision.
const DELETION_KEYS: &[&str] = &[
    "labelSelector",
    "labels",
    "admission.mutation",
    "operatorBox.observe",
    "operatorBox.preReconcile.external",
    "operatorBox.runtime.allowedNamespaces",
    "operatorBox.runtime.restrictedNamespaces",
    "operatorBox.reconcile.normalize",
    "operatorBox.reconcile.args",
    "operatorBox.reconcile.reads",
    "operatorBox.reconcile.remote",
    "operatorBox.reconcile.onCreate.when",
    "operatorBox.reconcile.onCreate.or",
    "operatorBox.reconcile.onCreate.external",
    "operatorBox.reconcile.onReconcile.when",
    "operatorBox.reconcile.onReconcile.or",
    "operatorBox.reconcile.onReconcile.external",
];

pub(crate) fn compile(
    declared: &DeclaredEntry<'_>,
    entries: Entries<'_>,
    installation: Installation,
    sources: &Arc<Sources>,
    diagnostics: &mut Vec<Diagnostic>,
) -> (Operator, Expressions) {
    let DeclaredEntry { katalog, name, entry, primary: primary_kind } = declared;
    let model::OperatorBox { observe, pre_reconcile, runtime, reconcile, emit } = &entry.operator_box;
    let functions = FunctionTable::new(&katalog.notes.functions, &entry.operator_box);
    let mut compiler = Compiler::new(sources, diagnostics, functions, katalog.incomplete);
    let c = &mut compiler;
    let (functions, imports) = compile_definitions(c, &reconcile.imports);

    let normalize = compile_normalize(c, &reconcile.normalize);
    normalize.iter().for_each(|one| c.allow_only_cr(one.value.needs(), one.span, "`normalize`"));
    let mut subscriptions: Vec<_> =
        observe.events.iter().map(|(name, filter)| compile_subscription(c, name, filter)).collect();
    let watches = compile_watches(c, &observe.watch);
    let mut cross = compile_cross_reads(c, &observe.cross, entries);
    let gates = compile_gates(c, pre_reconcile);
    let (served, admission_start) = (Served::of(c, declared), c.reads.len());
    let (admission, at_admission) = compile_admission(c, &entry.admission, served);
    let admission_end = c.reads.len();
    let lifecycle = compile_lifecycle(c, entry);
    let reconciler = compile_reconciler(c, reconcile, name.span);
    let blocks = [&reconcile.on_reconcile, &reconcile.on_create].into_iter().filter(|_| reconciler.is_none());
    let calls: Vec<_> = blocks.flat_map(|block| compile_reconcile_calls(c, &block.external)).collect();

    let profiles = profiles_node(&katalog.profiles);
    let mut read_by_all = c.reads_since(0);
    let mut child_compiler =
        ChildCompiler::new(c, reconcile, profiles.to_json(), katalog.input_values.clone().into());
    let mut children = compile_blocks(&mut child_compiler, runtime);
    let on_delete = compile_on_delete(&mut child_compiler);
    read_by_all.merge(&child_compiler.read_by_blocks);
    let mut child_kinds = child_compiler.kinds;
    let mut fixed_pairs = |map: &orkestra_katalog::Map<orkestra_katalog::Text>| {
        map.iter().map(|(key, value)| (c.fixed(key), c.fixed(value))).collect()
    };
    let (labels, fields) = (fixed_pairs(&entry.label_selector), fixed_pairs(&entry.field_selector));
    let mut primary = Primary {
        kind: primary_kind.name.clone(),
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

    let patches_start = c.reads.len();
    let patches = compile_patches(c, declared, children.blocks.get(1), &cross, entries.known_kinds);
    let mut read_outside_children = c.reads_since(patches_start);
    read_outside_children.merge(&read_by_all);

    let status_start = c.reads.len();
    let decides_deletions =
        read_by_all.at("status").is_some() || children.declarations.iter().any(|one| one.follows_own_writes);
    let mut emit_steps = compile_status(c, &emit.status, runtime, decides_deletions);
    let read_by_status = c.reads_since(status_start);
    let revisions = revision::link(
        declared,
        DELETION_KEYS,
        &primary,
        &mut children,
        [&read_by_all, &read_by_status],
        approved,
    );
    let status_reads = c.reads_since(0).at("status").cloned().unwrap_or_default();
    emit_steps.events = compile_events(c, &emit.events);
    let requeue = reconcile.requeue.after.as_ref();
    let requeue = requeue
        .map(|after| (c.conditions(&reconcile.requeue.when, &reconcile.requeue.or), c.duration(after)));

    let enrich = compile_enrich(c, entry, &mut child_kinds);
    let mut reads = c.reads_since(0);
    let reads_health_or_metrics =
        !reads.is_whole() && ["metrics", "health"].iter().any(|key| reads.at(key).is_some());
    link_reads(&mut children, &mut child_kinds, &reads, &c.reads);
    let read_by_templates = reads.clone();
    if reconciler.is_some() {
        // What the user's reconciler reads is unknown, so everything is cached. `reconcile.reads` can narrow
        // that for the CR.
        reads = Reads::whole();
        for kind in &mut child_kinds {
            kind.read_by_templates = Reads::whole();
            kind.has_dynamic_namespace |= runtime.target_namespaces.is_some();
        }
        subscriptions.iter_mut().for_each(|subscription| subscription.reads_pending = true);
    }
    cross.iter_mut().for_each(|cross| link_cross(cross, &reads));
    for (subscription, filter) in subscriptions.iter_mut().enumerate().zip(observe.events.values()) {
        delivery::link(c, subscription, filter, (&calls, &children.declarations), &reads);
    }
    let mut constants = Map::new();
    for (key, value) in [
        ("inputs", katalog.input_values.clone().into()),
        ("profiles", profiles_by_name(&katalog.profiles)),
        ("ork", json!({"version": env!("CARGO_PKG_VERSION")})),
    ] {
        constants.extend(reads.at(key).map(|read| (key.to_owned(), read.project(&value))));
    }

    let mut steps = Steps {
        restrictions: compile_restrictions(c, runtime),
        normalize,
        audits_normalize: reconcile.normalize.audit,
        cross,
        gates,
        admission,
        at_admission,
        lifecycle,
        calls,
        children,
        patches,
        enrich,
        reconciler,
        emit: emit_steps,
        requeue,
        on_delete,
        status_reads,
        reads_health_or_metrics,
        revisions,
        rollout: None,
    };
    steps.rollout = compile_rollout(c, declared, &steps, (&read_outside_children, &profiles.to_json()));
    let sentinels: Vec<_> = pre_reconcile.sentinels.iter().map(|sentinel| sentinel.value).collect();
    let mut cr_reads = cr_reads(read_by_templates, &steps, &subscriptions);
    if steps.reconciler.is_some() {
        cr_reads.merge(&reconciler_reads(c, reconcile));
        // The reconciler may return any status field, and one that is not cached would be written by every
        // reconcile.
        if steps.emit.status && primary_kind.kind.as_ref().is_none_or(|kind| !kind.built_in) {
            cr_reads.merge(&Reads::of(&[&["status"]]));
        }
    }
    for patch in
        steps.patches.iter().filter(|patch| patch.kind(&declared.primary.name).name == primary.kind.name)
    {
        cr_reads.merge(&patch.reads);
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
        tuning: compile_tuning(c, reconcile, &katalog.profiles.reconciler),
        depends_on: entry
            .depends_on
            .iter()
            .map(|(name, condition)| (name.value.clone(), *condition))
            .collect(),
        child_kinds,
        subscriptions,
        watches,
        webhooks: Webhooks::default(),
        access: Access::default(),
        definitions: Definitions { sources: sources.clone(), functions, imports, constants },
        sentinels,
        unique_paths: std::mem::take(&mut c.unique_paths),
        steps,
    };
    operator.steps.children.inventory = inventory_of(&operator).into();
    operator.access = access::compile(c, declared, &operator, entries.known_kinds);
    operator.webhooks = webhooks::compile(c, declared, &operator);
    let elsewhere = c.reads[..admission_start].iter().chain(&c.reads[admission_end..]);
    c.diagnostics.extend(stages::warn_of_request(elsewhere));
    literals::check(c, declared);
    (operator, compiler.finish())
}

/// The fields of the CR that templates read, and those that the reconcile itself reads.
fn cr_reads(mut reads: Reads, steps: &Steps, subscriptions: &[Subscription]) -> Reads {
    CONTEXT_KEYS.iter().for_each(|(key, _)| reads.remove(key));
    reads.merge(&Reads::of(&[
        &["metadata", "generation"],
        &["metadata", "finalizers"],
        &["metadata", "annotations", well_known::RECORD],
        &["metadata", "annotations", well_known::APPROVE],
        &["metadata", "annotations", well_known::RETRY],
        &["metadata", "annotations", well_known::CONVERSION_ERROR],
        &["metadata", "annotations", well_known::PAUSED],
        &["metadata", "annotations", well_known::RECONCILE_AT],
        &["metadata", "annotations", well_known::GO_MANAGED_SINCE],
        &["status", well_known::LAST_HANDLED],
        &["status", "conditions"],
        &["status", "lastError"],
        &["status", "observedGeneration"],
    ]));
    for field in steps.normalize.iter().filter(|_| steps.audits_normalize) {
        reads.merge(&Reads::of(&[&Vec::from_iter(
            ["spec"].into_iter().chain(field.path.iter().map(String::as_str)),
        )]));
    }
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
    if let Some(rollout) = &steps.rollout {
        reads.merge(&Reads::of(&[&["metadata", "creationTimestamp"]]));
        rollout.canary.iter().for_each(|_| reads.merge(&Reads::of(&[&["metadata", "labels"]])));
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
            &["metadata", "annotations", well_known::REPLAY],
            &["metadata", "annotations", well_known::DISMISS],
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

fn compile_lifecycle(compiler: &mut Compiler<'_>, entry: &model::Entry) -> Lifecycle {
    let runtime = &entry.operator_box.runtime;
    let cleanup = runtime.cleanup.as_ref().map(|cleanup| {
        if cleanup.when.is_empty() && cleanup.or.is_empty() {
            let error = Diagnostic::new(
                Code::Cleanup,
                cleanup.span,
                "without conditions, `cleanup` would delete every CR",
            );
            compiler.report_if_complete(error.with_help("add `when`"));
        }
        (compiler.conditions(&cleanup.when, &cleanup.or), cleanup.delete_after.map(|wait| wait.0))
    });
    Lifecycle {
        labels: compiler.pairs(&entry.labels),
        finalizers: compiler.all_fixed(&runtime.finalizers),
        removes_finalizers: runtime.remove_finalizers,
        cleanup,
    }
}

fn compile_restrictions(compiler: &mut Compiler<'_>, runtime: &model::Runtime) -> Restrictions {
    Restrictions {
        restricted_namespaces: compiler.all_fixed(&runtime.restricted_namespaces),
        allowed_namespaces: compiler.all_fixed(&runtime.allowed_namespaces),
        target_namespaces: runtime.target_namespaces.as_ref().map(|list| compiler.all_fixed(list)),
        allowed_hosts: compiler
            .all_fixed(&runtime.allowed_hosts)
            .iter()
            .map(|host| host.to_lowercase())
            .collect(),
    }
}
