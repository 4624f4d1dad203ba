//! The permissions that an operator needs for its children.

use orkestra_core::expr::{Needs, Text, cast};
use orkestra_core::operator::steps::Declaration;
use orkestra_core::reconcile::holds_data;
use orkestra_core::{ChildKind, KindName};

use super::collector::{Collector, Namespaces, READ, built_in, is_own_namespace, or_else};
use super::roles::add_granted;

/// An apply is a `patch`, which also takes `create` if nothing is there yet.
const APPLY: &[&str] = &["create", "patch"];

/// Where the children of a declaration may be.
struct Placement {
    namespaces: Namespaces,
    /// Whether a child may be in another namespace or cluster-scoped, where its CR cannot be its owner.
    may_be_unowned: bool,
}

pub(super) fn add_children(collector: &mut Collector<'_>) {
    let steps = &collector.operator.steps;
    for (index, kind) in collector.operator.child_kinds.iter().enumerate() {
        let watched = collector.scope.children(kind);
        collector.add(&kind.name, "", &watched, READ);
        if steps.reconciler.is_some() {
            add_returned(collector, kind);
        } else if !steps.all_declarations().any(|declaration| declaration.may_be(index)) {
            // It is listed so that what an earlier Katalog made is pruned.
            collector.add(&kind.name, "", &watched, &["delete"]);
        }
        for declaration in steps.children.declarations.iter().filter(|declaration| declaration.may_be(index))
        {
            add_declared(collector, declaration, kind);
        }
        for job in steps.on_delete.jobs.iter().filter(|declaration| declaration.may_be(index)) {
            // A Job that is left from a CR of the same name is deleted first.
            collector.add(
                &kind.name,
                "",
                &placement(collector, job, kind).namespaces,
                &["create", "patch", "delete"],
            );
        }
        let grouped = steps.on_delete.groups.iter().flat_map(|(_, declarations)| declarations);
        for declaration in grouped.filter(|declaration| declaration.may_be(index)) {
            collector.add(&kind.name, "", &placement(collector, declaration, kind).namespaces, &["delete"]);
        }
    }
}

fn add_declared<'a>(collector: &mut Collector<'a>, declaration: &'a Declaration, kind: &ChildKind) {
    let (Placement { namespaces, may_be_unowned }, name) =
        (placement(collector, declaration, kind), &kind.name);
    collector.add(name, "", &namespaces, APPLY);
    if declaration.writes_status && declaration.body.field("status").is_some() {
        collector.add(name, "status", &namespaces, &["patch"]);
    }

    let may = |text: &Option<Text>, value, default| {
        flag_may_be(collector, declaration, text.as_ref(), value, default)
    };
    let is_kept_by_default = declaration.once || name.exact().is_some_and(|type_ref| holds_data(&type_ref));
    let is_deleted_with_cr = may(&declaration.retain, false, false);
    let is_pruned = is_deleted_with_cr && may(&declaration.prune, true, !is_kept_by_default);
    // Where the cluster enforces permissions on owner references, changing one takes `delete`.
    let changes_owner = is_deleted_with_cr
        && (declaration.shared
            || declaration.chart.is_some()
            || may(&declaration.adopt, true, false)
            || may(&declaration.retain, true, false));
    if is_pruned || changes_owner || declaration.recreate || (is_deleted_with_cr && may_be_unowned) {
        collector.add(name, "", &namespaces, &["delete"]);
    }
    if is_deleted_with_cr {
        add_ownership(collector, name, &namespaces, may_be_unowned);
    }

    if let Some(source) = &declaration.source {
        let constants = collector.constants.within(declaration);
        let from = collector.namespaces_of(constants, source.namespace.as_ref(), collector.cr_namespaces());
        collector.read(name, &from, constants.texts(&source.name));
    }
    add_endpoint_slices(collector, name, &namespaces);
    // A CR's values may choose what a chart's roles grant, so `escalate` and `bind` would let it grant anything.
    if declaration.chart.is_none() {
        add_granted(collector, name, Some(declaration), &namespaces);
    }
}

/// The user's reconciler may return any child of the kind, in any namespace that a CR may choose.
fn add_returned(collector: &mut Collector<'_>, kind: &ChildKind) {
    let (namespaces, name) = (writable(collector, collector.computed(Needs::CR), kind), &kind.name);
    collector.add(name, "", &namespaces, &["create", "patch", "delete"]);
    collector.add(name, "status", &namespaces, &["patch"]);
    add_ownership(
        collector,
        name,
        &namespaces,
        collector.is_namespaced && (has_targets(collector) || collector.is_cluster_scoped(name)),
    );
    add_endpoint_slices(collector, name, &namespaces);
    add_granted(collector, name, None, &namespaces);
}

/// Adds the permissions for deleting children when their CR is deleted.
fn add_ownership(
    collector: &mut Collector<'_>,
    kind: &KindName,
    namespaces: &[String],
    may_be_unowned: bool,
) {
    if may_be_unowned {
        collector.on_crs("", &["patch"]);
    }
    if may_be_unowned || collector.may_clean_up() {
        let (revisions, cr_namespaces) =
            (built_in("apps/v1", "ControllerRevision"), collector.scope.own_events());
        collector.add(&revisions, "", &cr_namespaces, &["list", "watch", "create", "patch", "delete"]);
    }
    // The owners of a child change when a second one joins, or when its data is left behind.
    if collector.may_clean_up() {
        collector.add(kind, "", namespaces, &["delete"]);
    }
    if collector.has_built_in_crs() {
        return;
    }
    let owners = match collector.is_namespaced {
        true if collector.is_cluster_scoped(kind) => Vec::new(),
        true => common(namespaces.to_vec(), &collector.cr_namespaces()),
        false => vec![String::new()],
    };
    // For `blockOwnerDeletion`, where the cluster enforces permissions on owner references.
    collector.add(&collector.operator.primary.kind, "finalizers", &owners, &["update"]);
}

fn add_endpoint_slices(collector: &mut Collector<'_>, kind: &KindName, namespaces: &[String]) {
    if collector.operator.steps.children.slice_reads.is_some() && *kind == built_in("v1", "Service") {
        collector.add(&built_in("discovery.k8s.io/v1", "EndpointSlice"), "", namespaces, READ);
    }
}

fn placement<'a>(collector: &Collector<'a>, declaration: &'a Declaration, kind: &ChildKind) -> Placement {
    let cr_namespaces = collector.cr_namespaces();
    let (namespaces, leaves_cr_namespace) =
        match (collector.constants.namespaces(declaration), &declaration.to_namespaces) {
            (Some(names), _) => {
                let leaves_cr_namespace =
                    names.iter().any(|name| !name.is_empty() && cr_namespaces != [name.clone()]);
                (or_else(names, &cr_namespaces), leaves_cr_namespace)
            }
            (None, Some(list)) => {
                (collector.computed(list.needs()), may_leave_cr_namespace(collector, list.needs()))
            }
            (None, None) => {
                let text = declaration.namespace.as_ref();
                let leaves_cr_namespace = text.is_some_and(|text| {
                    !is_own_namespace(text) && may_leave_cr_namespace(collector, text.needs())
                });
                (
                    collector.namespaces_of(collector.constants.within(declaration), text, cr_namespaces),
                    leaves_cr_namespace,
                )
            }
        };
    let may_be_unowned =
        collector.is_namespaced && (leaves_cr_namespace || collector.is_cluster_scoped(&kind.name));
    Placement { namespaces: writable(collector, namespaces, kind), may_be_unowned }
}

fn may_leave_cr_namespace(collector: &Collector<'_>, chosen_by: Needs) -> bool {
    has_targets(collector) || !chosen_by.any_of(Needs::UNTRUSTED)
}

fn has_targets(collector: &Collector<'_>) -> bool {
    collector
        .operator
        .steps
        .restrictions
        .target_namespaces
        .as_ref()
        .is_some_and(|targets| !targets.is_empty())
}

/// A child is written only where its kind is watched.
fn writable(collector: &Collector<'_>, namespaces: Namespaces, kind: &ChildKind) -> Namespaces {
    if collector.is_cluster_scoped(&kind.name) {
        return vec![String::new()];
    }
    collector.permitted(common(namespaces, &collector.scope.children(kind)))
}

/// Whether `adopt`, `prune` or `retain` can have this value.
fn flag_may_be<'a>(
    collector: &Collector<'a>,
    declaration: &'a Declaration,
    flag: Option<&Text>,
    value: bool,
    default: bool,
) -> bool {
    let words =
        flag.map_or(Some(vec![String::new()]), |text| collector.constants.within(declaration).texts(text));
    words.is_none_or(|words| words.iter().any(|word| cast::boolean(word).unwrap_or(default) == value))
}

/// The namespaces that are among both.
fn common(namespaces: Namespaces, others: &[String]) -> Namespaces {
    let mut namespaces = or_else(namespaces, others);
    namespaces.retain(|namespace| others.iter().any(|other| other.is_empty() || other == namespace));
    namespaces
}
