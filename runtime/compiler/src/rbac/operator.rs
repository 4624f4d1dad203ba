//! The permissions that one operator needs. Those for its children are in `children`.

use std::collections::HashSet;

use orkestra_core::analysis::Constants;
use orkestra_core::events::ANY_NAMESPACE;
use orkestra_core::expr::Tree;
use orkestra_core::operator::Enrichment;
use orkestra_core::operator::steps::{Call, Credential, Cross, Declaration, Patch};
use orkestra_core::schema::TypeRef;
use orkestra_core::{ChildKind, Operator, json};

use super::children::add_children;
use super::collector::{Collector, READ, built_in};
use super::permission::Permission;
use crate::Program;

/// Every permission that the operators can use, each once. `namespaces` are those of `--namespace`.
///
/// A kind that no file describes is assumed to be namespaced and to have a status. [`Permission::resolved`]
/// corrects that.
pub fn permissions(program: &Program, namespaces: &[String], runtime_namespace: &str) -> Vec<Permission> {
    let mut all = Vec::new();
    for operator in &program.operators {
        let mut collector = Collector::new(program, operator, namespaces, runtime_namespace);
        add_all(&mut collector);
        all.append(&mut collector.found);
    }
    let mut seen = HashSet::new();
    all.retain(|permission| seen.insert(permission.clone()));
    all
}

fn add_all(collector: &mut Collector<'_>) {
    let Operator { steps, watches, .. } = collector.operator;
    add_crs(collector);
    add_events(collector);
    add_children(collector);
    let is_claim = |kind: &ChildKind| kind.name.may_mean(&TypeRef::new("v1", "PersistentVolumeClaim"));
    if collector.operator.child_kinds.iter().any(is_claim) {
        collector.read(&built_in("storage.k8s.io/v1", "StorageClass"), &[], None);
    }
    for watch in watches {
        let namespaces = collector.scope.observed(watch.namespace.as_deref());
        collector.read(&watch.kind, &namespaces, watch.name.clone().map(|name| vec![name]));
    }
    steps.cross.iter().for_each(|cross| add_cross(collector, cross));
    steps.patches.iter().for_each(|patch| add_patch(collector, patch));
    for (index, kind) in collector.operator.child_kinds.iter().enumerate() {
        let has = |declarations: &[Declaration]| declarations.iter().any(|it| it.may_be(index));
        if steps.reconciler.is_some() || has(&steps.children.declarations) || !has(&steps.on_delete.jobs) {
            add_related(collector, kind);
        }
    }
    steps.all_requests().for_each(|call| add_credential(collector, call));
    add_own_rules(collector);
}

fn add_crs(collector: &mut Collector<'_>) {
    let steps = &collector.operator.steps;
    let lifecycle = &steps.lifecycle;
    collector.on_crs("", READ);
    let writes_status = steps.emit.status && !collector.has_built_in_crs();
    if writes_status {
        collector.on_crs("status", &["patch"]);
    }
    let has_finalizer =
        collector.may_clean_up() || !lifecycle.finalizers.is_empty() || lifecycle.removes_finalizers;
    let has_record = lifecycle.cleanup.is_some()
        || writes_status
        || !steps.patches.is_empty()
        || collector.operator.reads_pending()
        || collector.operator.compares_crs()
        || collector
            .operator
            .child_kinds
            .iter()
            .any(|kind| kind.name.may_mean(&TypeRef::new("batch/v1", "Job")));
    if has_finalizer || has_record || !lifecycle.labels.is_empty() || !steps.admission.mutations.is_empty() {
        collector.on_crs("", &["patch"]);
    }
    if lifecycle.cleanup.is_some() {
        collector.on_crs("", &["delete"]);
    }
}

fn add_events(collector: &mut Collector<'_>) {
    let kind = built_in("events.k8s.io/v1", "Event");
    collector.add(&kind, "", &collector.scope.own_events(), &["list", "create", "patch"]);
    for subscription in &collector.operator.subscriptions {
        collector.add(&kind, "", &collector.scope.observed(subscription.namespace()), READ);
    }
    if collector.operator.reads_pending() {
        collector.add(&kind, "", &collector.scope.own_events(), &["watch"]);
    }
    if collector.operator.lists_occurrences() {
        let revisions = built_in("apps/v1", "ControllerRevision");
        collector.add(&revisions, "", &collector.scope.own_events(), &["list", "watch", "create", "delete"]);
    }
}

fn add_cross(collector: &mut Collector<'_>, cross: &Cross) {
    let Some(kind) = &cross.kind else { return };
    if collector.constants.rule_out(&cross.when, cross.when_needs) {
        return;
    }
    let own = match collector.is_namespaced {
        true => collector.cr_namespaces(),
        false if cross.searches_all_namespaces() => collector.scope.observed(None),
        false => Vec::new(),
    };
    let constants = collector.constants;
    let texts = |tree| constants.values(tree).map(|values| json::strings(&values.into()));
    let namespaces = match &cross.namespaces {
        _ if collector.is_cluster_scoped(kind) => vec![String::new()],
        None => own,
        Some(tree) => match (texts(tree), tree) {
            (Some(names), _) if names == [ANY_NAMESPACE] => collector.scope.observed(None),
            (_, Tree::Text(text)) => collector.namespaces_of(constants, Some(text), own),
            (Some(names), _) => names,
            (None, _) => collector.computed(tree.needs()),
        },
    };
    let names = cross.names.as_ref().filter(|_| cross.is_list || cross.labels.is_none());
    collector.read(kind, &namespaces, names.and_then(texts));
}

/// A patch never creates, so it takes no `create`.
fn add_patch<'a>(collector: &mut Collector<'a>, patch: &'a Patch) {
    let Some((kind, name)) = &patch.target else { return };
    let constants = Constants { for_each: patch.for_each.as_ref(), ..collector.constants };
    let namespaces = collector.namespaces_of(constants, patch.namespace.as_ref(), collector.cr_namespaces());
    collector.add_named(kind, &namespaces, &["list", "watch", "patch"], constants.texts(name));
}

/// What is read to say why a workload is not ready, and for `enrich`.
fn add_related(collector: &mut Collector<'_>, kind: &ChildKind) {
    let (namespaces, is) = (collector.scope.children(kind), |other: &str| kind.name.name == other);
    let causes = [Enrichment::Pods, Enrichment::Warnings].into_iter().filter(|_| kind.runs_pods());
    let enriched = collector.operator.steps.enrich.iter().map(|enrich| enrich.key);
    for enrichment in causes.chain(enriched.filter(|it| it.applies_to(&kind.name.name))) {
        for (api_version, related) in enrichment.reads() {
            // The claim of a volume can be in any namespace.
            let namespaces =
                if is("PersistentVolume") { collector.scope.observed(None) } else { namespaces.clone() };
            collector.read(&built_in(api_version, related), &namespaces, None);
        }
    }
}

fn add_credential<'a>(collector: &mut Collector<'a>, call: &'a Call) {
    let Some((_, Credential::Secret { name, namespace, .. })) = &call.auth else { return };
    let constants =
        Constants { import: call.import, for_each: call.for_each.as_ref(), ..collector.constants };
    let namespaces =
        collector.namespaces_of(constants, namespace.as_ref(), vec![collector.runtime_namespace.to_owned()]);
    collector.read(&built_in("v1", "Secret"), &namespaces, constants.texts(name));
}

fn add_own_rules(collector: &mut Collector<'_>) {
    for rule in &collector.operator.access.rules {
        let namespaces = rule.namespace.clone().map_or_else(|| collector.scope.crs(), |named| vec![named]);
        let names = Some(rule.names.clone()).filter(|names| !names.is_empty());
        collector.add_rule(&rule.group, &rule.resource, &namespaces, &rule.verbs, names);
    }
}
