//! Makes the shorthand Services and budgets of a CR select the Pods of its manifests too.

use std::sync::LazyLock;

use orkestra_katalog::shorthand::{Shorthand, TextMap};
use orkestra_template::Step;
use serde::Deserialize;
use serde_json::{Value, json};

use super::takeover;
use crate::expr::{Scope, Text, Tree};
use crate::operator::steps::Declaration;
use crate::reconcile::children::{ChildSet, Target};
use crate::reconcile::context::Context;
use crate::schema::{Schema, Shape};
use crate::shorthand::{
    Labels, OVERLAY, PodSelection, Selecting, SelectorChange, SelectorChanges, Workload, label_value,
    pod_labels_path,
};
use crate::{Object, ObjectRef, json, well_known};

static LABELS: LazyLock<Schema> = LazyLock::new(|| {
    Shape::Object { fields: Default::default(), others: Some(Schema::from(Shape::String).into()) }.into()
});

/// The labels that only this CR's Pods carry.
pub(super) fn pod_owner(cr: &Object, object_ref: &ObjectRef) -> Labels {
    let kind = format!("{}.{}", cr.type_ref().kind.to_lowercase(), cr.type_ref().group());
    // Not the uid: a selector cannot change, and a workload may be retained and then adopted.
    let mut labels = Labels::from([
        (well_known::OWNER_KIND.to_owned(), label_value(kind.trim_end_matches('.'))),
        (well_known::OWNER_NAME.to_owned(), label_value(cr.name())),
    ]);
    if !cr.namespace().is_empty() && cr.namespace() != object_ref.namespace {
        labels.insert(well_known::OWNER_NAMESPACE.to_owned(), cr.namespace().to_owned());
    }
    labels
}

/// Decides, before any child is written, which selectors and Pod labels have to change.
pub(crate) fn find_selector_changes(
    ctx: &mut Context<'_>,
    declarations: &[Declaration],
    children: &ChildSet,
) -> SelectorChanges {
    let mut changes = changes_for_manifests(ctx, declarations, children);
    takeover::keep_selectors(declarations, children, &mut changes);
    changes
}

fn changes_for_manifests(
    ctx: &mut Context<'_>,
    declarations: &[Declaration],
    children: &ChildSet,
) -> SelectorChanges {
    use Shorthand::{CronJobs, Deployments, Jobs, Pdb, Pods, ReplicaSets, Services, StatefulSets};
    let has = |forms: &[Shorthand]| {
        declarations.iter().filter_map(|declaration| declaration.shorthand).any(|form| forms.contains(&form))
    };
    let has_shorthand_servers = has(&[Deployments, StatefulSets, ReplicaSets, Pods]);
    let has_manifests = declarations.iter().any(|declaration| declaration.shorthand.is_none());
    if !has(&[Services, Pdb]) || (has_shorthand_servers && !has_manifests) {
        return SelectorChanges::new();
    }
    let mut selection = PodSelection { has_shorthand_servers, ..PodSelection::default() };
    let (mut error, mut existing, mut has_custom_kinds) = (None, Vec::new(), false);
    for (declaration, named) in declarations.iter().zip(&children.declarations) {
        for target in &named.targets {
            has_custom_kinds |= !target.object_ref.kind.built_in;
            let selects = matches!(declaration.shorthand, Some(Services | Pdb));
            let path = match (pod_labels_path(&target.object_ref.kind), declaration.shorthand) {
                _ if selects => &["selector"],
                (Some(_), Some(_)) => &["labels"],
                (Some(path), None) => path,
                (None, _) => continue,
            };
            if children.live(target).is_some() && matches!(declaration.shorthand, None | Some(Services)) {
                existing.push(&target.id);
            }
            let labels = match &target.rendered {
                Some(object) => {
                    Ok(TextMap::deserialize(json::get(&object.manifest, path)).ok().map(|it| it.0))
                }
                None => ctx.scope.within(declaration.import, &target.bindings, |scope| {
                    labels_at(&declaration.body, path, scope)
                }),
            };
            let (id, namespace) = (target.id.clone(), target.object_ref.namespace.clone());
            match labels.and_then(|labels| with_overlay_labels(labels, ctx, declaration, target)) {
                // A budget's own selector is never narrowed.
                Ok(Some(_)) if declaration.shorthand == Some(Pdb) => {}
                Ok(chosen) if selects => {
                    selection.selecting.push(Selecting {
                        id,
                        namespace,
                        chosen: chosen.unwrap_or_default(),
                        reads_name: reads_name(&declaration.body, path),
                    });
                }
                Ok(labels) => selection.workloads.push(Workload {
                    id,
                    namespace,
                    labels: labels.unwrap_or_default(),
                    is_shorthand: declaration.shorthand.is_some(),
                    keeps_running: target.object_ref.kind.type_ref.group() != "batch",
                }),
                Err(problem) if target.wanted && children.live(target).is_some() => error = Some(problem),
                Err(_) => {}
            }
        }
    }
    // A reconciler may return its workload in a later reconcile.
    let runs_no_pods = ctx.steps.reconciler.is_none()
        && !has_shorthand_servers
        && !has(&[Jobs, CronJobs])
        && selection.workloads.is_empty();
    selection.expects_other_pods = has_custom_kinds || runs_no_pods;
    let mut changes = selection.changes(ctx.cr().name());
    if let Some(error) = error {
        changes.extend(existing.into_iter().map(|id| (id.clone(), SelectorChange::Unknown(error.clone()))));
    }
    changes
}

/// Adds the labels that a shorthand's overlay gives its Pods.
fn with_overlay_labels(
    labels: Option<Labels>,
    ctx: &mut Context<'_>,
    declaration: &Declaration,
    target: &Target,
) -> Result<Option<Labels>, String> {
    let path = pod_labels_path(&target.object_ref.kind).filter(|_| declaration.shorthand.is_some());
    let Some(path) = path.map(|path| [&[OVERLAY], path].concat()) else { return Ok(labels) };
    let find = |scope: &Scope<'_>| labels_at(&declaration.body, &path, scope);
    let added = ctx.scope.within(declaration.import, &target.bindings, find)?;
    Ok(Some(labels.into_iter().chain(added).flatten().collect()))
}

/// Changes a Service's selector, or the labels of a workload's Pods, so that the one selects the other.
pub(super) fn apply_change(cr: &Object, target: &Target, manifest: &mut Value) -> Result<(), String> {
    match (&target.selector_change, pod_labels_path(&target.object_ref.kind)) {
        (Some(SelectorChange::Unknown(error)), _) => return Err(error.clone()),
        (Some(SelectorChange::AsWritten(selector)), _) => {
            *json::slot(manifest, &["spec", "selector"]) = json!(selector)
        }
        (Some(SelectorChange::TakenOver), _) => {
            takeover::restore_selection(&target.object_ref.kind, manifest)
        }
        (Some(SelectorChange::Labelled { serving }), Some(path)) => {
            let serving = serving.then(|| (well_known::SERVING.to_owned(), "true".to_owned()));
            let labels = json::map(json::slot(manifest, path));
            for (key, value) in pod_owner(cr, &target.object_ref).into_iter().chain(serving) {
                // The manifest's own selector may depend on the value that it has.
                labels.entry(key).or_insert(value.into());
            }
        }
        _ => {}
    }
    Ok(())
}

/// Whether a template at a path of a body, or below it, reads the CR's name.
fn reads_name(tree: &Tree, path: &[&str]) -> bool {
    match tree {
        Tree::Map(fields) => (fields.iter())
            .filter(|(key, _)| path.first().is_none_or(|first| key == first))
            .any(|(_, inner)| reads_name(inner, path.get(1..).unwrap_or_default())),
        Tree::Text(Text::Template { template, .. })
        | Tree::OrEmpty(Text::Template { template, .. })
        | Tree::Required(Text::Template { template, .. }, _) => {
            let name = ["metadata", "name"].map(|key| Step::Key(key.to_owned()));
            template.reads().iter().any(|read| read.path == name)
        }
        _ => false,
    }
}

/// The labels at a path of a body. Only the templates on that path are evaluated.
fn labels_at(tree: &Tree, path: &[&str], scope: &Scope<'_>) -> Result<Option<Labels>, String> {
    if let (Tree::Map(fields), [first, rest @ ..]) = (tree, path) {
        let inner = fields.iter().find(|(key, _)| key == first);
        return inner.map_or(Ok(None), |(_, inner)| labels_at(inner, rest, scope));
    }
    let value = tree.evaluate(scope, if path.is_empty() { &LABELS } else { Schema::any() })?;
    Ok(TextMap::deserialize(json::get(&value, path)).ok().map(|labels| labels.0))
}
