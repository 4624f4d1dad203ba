//! Expands the declarations of a chart into their targets. A CR's values can make a chart print anything, so its
//! output is checked as a CR's own data is.

use std::collections::HashSet;
use std::sync::Arc;

use super::expand::{take_quota, why_barred};
use super::releases::{Renderer, Wanted, wanted_releases};
use super::set::{ChildSet, DeclarationTargets, Target};
use super::status::ChildStatus;
use crate::chart::{Chart, ChartObject};
use crate::operator::steps::Declaration;
use crate::reconcile::context::Context;
use crate::reconcile::render::{checked_ref, location};
use crate::schema::{self, Kind};
use crate::{ObjectRef, json};

/// The targets of each of a chart's `declarations`. If anything is wrong with one object, none is written or pruned.
pub(super) async fn expand(
    ctx: &mut Context<'_>,
    renderer: &mut Renderer,
    chart: &Chart,
    declarations: &[Declaration],
    block: &Result<bool, String>,
    quota: &mut usize,
    children: &ChildSet,
) -> Vec<DeclarationTargets> {
    // The declarations differ only in their kind.
    let Some(first) = declarations.first() else { return Vec::new() };
    let (mut named, mut keys) = (Vec::new(), Vec::new());
    named.resize_with(declarations.len(), DeclarationTargets::default);
    let keeps_others = async {
        if !block.clone()? {
            return Ok(true);
        }
        let (releases, has_unwanted) = wanted_releases(ctx, first, chart, children)?;
        keys.extend(releases.iter().map(|wanted| wanted.key.clone()));
        let at = location(&ctx.scope, first.span);
        let describe = |problem: String| format!("{at}: the chart `{}`: {problem}", chart.name);
        let (limit, mut seen) = (ctx.steps.children.max_children, HashSet::new());
        // Releases may be empty, and a CR's list must still not ask for any number of runs.
        take_quota(&mut { *quota }, releases.len(), limit).map_err(describe)?;
        for wanted in &releases {
            let objects = renderer.output(ctx.world, chart, wanted).await.map_err(describe)?;
            for object in objects.iter().filter(|object| !(chart.skips_hooks && object.hook().is_some())) {
                let (at, kind) = kind_of(ctx, chart, object, children).map_err(describe)?;
                let kind = match kind {
                    Ok(kind) => kind,
                    Err(not_installed) => {
                        named[at].blocker = Some(not_installed.clone());
                        continue;
                    }
                };
                let target = target(ctx, first, chart, wanted, kind, object).map_err(describe)?;
                if !seen.insert(target.id.clone()) {
                    return Err(describe(format!("it makes {} twice", target.object_ref)));
                }
                take_quota(quota, 1, limit).map_err(describe)?;
                if !ctx.steps.restrictions.excludes_namespace(&wanted.release.namespace) {
                    named[at].targets.push(target);
                }
            }
        }
        reuse_random_values(&mut named, children).map_err(describe)?;
        Ok(has_unwanted && !first.managed)
    };
    let keeps_others: Result<bool, String> = keeps_others.await;
    for (declaration, named) in declarations.iter().zip(&mut named) {
        if let Err(error) = &keeps_others {
            (named.blocker, named.targets) = (Some(ChildStatus::Error(error.clone())), Vec::new());
        }
        named.is_partial = named.blocker.is_some() || keeps_others == Ok(true);
        if named.is_partial {
            let mut others = existing(declaration, children).targets;
            others.retain(|other| named.targets.iter().all(|target| target.id != other.id));
            named.targets.append(&mut others);
        }
        named.releases.clone_from(&keys);
    }
    named
}

/// Gives each target the random values that any of the CR's own objects has from an earlier run.
fn reuse_random_values(named: &mut [DeclarationTargets], children: &ChildSet) -> Result<(), String> {
    let random = named.iter_mut().flat_map(|named| &mut named.targets).filter_map(|target| {
        let object = target.rendered.as_mut().filter(|object| object.has_random_values())?;
        Some((object, children.owned.get(&target.id).map(|live| live.value()).unwrap_or_default()))
    });
    let random: Vec<_> = random.collect();
    let drawn = ChartObject::drawn_in(random.iter().map(|(object, live)| (object.as_ref(), live)));
    for (object, live) in random {
        *object = Arc::new(object.with_drawn(&drawn, &live)?);
    }
    Ok(())
}

/// The children that a chart's declaration has made, as targets that are left as they are.
pub(super) fn existing(declaration: &Declaration, children: &ChildSet) -> DeclarationTargets {
    let own = children.owned.values().filter(|child| {
        child.ownership.declaration.as_deref() == Some(&declaration.label)
            && children.may_come_from(child, declaration)
    });
    let targets = own.map(|child| Target::new(ObjectRef::of(child), &Vec::new())).collect();
    DeclarationTargets { targets, is_partial: true, ..DeclarationTargets::default() }
}

/// Whether the scope now gives other releases than those that the declaration at `index` was expanded from.
pub(crate) fn has_other_releases(
    ctx: &mut Context<'_>,
    declaration: &Declaration,
    children: &ChildSet,
    index: usize,
) -> bool {
    let (Some(chart), named) = (&declaration.chart, &children.declarations[index]) else { return false };
    let is_switched_off = named.releases.is_empty() && named.blocker.is_none();
    !is_switched_off
        && wanted_releases(ctx, declaration, chart, children)
            .is_ok_and(|(releases, _)| !releases.iter().map(|wanted| &wanted.key).eq(&named.releases))
}

/// The position of an object's kind among the chart's, with that kind or why it cannot be used.
fn kind_of<'c>(
    ctx: &Context<'_>,
    chart: &Chart,
    object: &ChartObject,
    children: &'c ChildSet,
) -> Result<(usize, &'c Result<Arc<Kind>, ChildStatus>), String> {
    if let Some(hook) = object.hook() {
        return Err(format!(
            "{object} is a `{}` hook, and hooks are not run; turn it off in the values, or set `skipHooks: true`",
            json::shorten(hook, 80).escape_debug()
        ));
    }
    let is_meant = |index: &usize| match &children.kinds[*index] {
        Ok(kind) => kind.type_ref == object.type_ref,
        Err(_) => ctx.operator.child_kinds[*index].name.may_mean(&object.type_ref),
    };
    match chart.kinds.iter().position(is_meant) {
        Some(at) => Ok((at, &children.kinds[chart.kinds[at]])),
        None if schema::built_in(&object.type_ref).is_some_and(|kind| !kind.namespaced) => {
            Err(not_allowed(object))
        }
        None => Err(format!(
            "{object} is of a kind that was not found in its templates; to allow it, list {} in reconcile.managedResources",
            json::shorten(&object.type_ref.to_string(), 200).escape_debug()
        )),
    }
}

fn not_allowed(object: &ChartObject) -> String {
    format!("{object} is cluster-scoped; to allow that, list its kind in `clusterKinds`")
}

fn target(
    ctx: &Context<'_>,
    declaration: &Declaration,
    chart: &Chart,
    Wanted { release, bindings, .. }: &Wanted,
    kind: &Arc<Kind>,
    object: &Arc<ChartObject>,
) -> Result<Target, String> {
    if !kind.namespaced && !chart.cluster_kinds.contains(&kind.type_ref.kind) {
        return Err(not_allowed(object));
    }
    if kind.namespaced && !["", &release.namespace].contains(&object.namespace()) {
        return Err(format!(
            "{object} is barred: it is in namespace {:?}, and a release stays in its own, {:?}",
            json::shorten(object.namespace(), 80),
            release.namespace
        ));
    }
    let object_ref = checked_ref(kind, &release.namespace, object.name())?;
    if let Some(error) = why_barred(ctx, declaration, &object_ref) {
        return Err(error);
    }
    let (managed, rendered) = (declaration.managed && !kind.is_job(), Some(object.clone()));
    Ok(Target { wanted: true, managed, rendered, ..Target::new(object_ref, bindings) })
}
