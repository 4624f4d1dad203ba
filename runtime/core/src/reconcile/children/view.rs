//! Shows the children to templates as `.children`.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::set::{ChildSet, Target};
use crate::expr::{Needs, Scope, derived_from_secrets};
use crate::object::drift::is_secret;
use crate::operator::steps::{Declaration, context_keys};
use crate::reconcile::context::Context;
use crate::schema::{Kind, TypeRef};
use crate::{Object, json};

/// Sets `.children`, if anything reads it. With `includes_missing`, a wanted child that does not exist yet takes
/// the singular key of its kind, so that an earlier child is not mistaken for it.
pub(crate) fn show(ctx: &mut Context<'_>, children: &ChildSet, includes_missing: bool) {
    let declared = &ctx.steps.children;
    let Some(reads) = &declared.reads else { return };
    if ctx.steps.reconciler.is_some() {
        return ctx.scope.set_objects("children", view_by_kind(children, |_| true, |_| {}));
    }
    let shown = |target: &Target| {
        ctx.world.checkpoint(0);
        let live = children.live(target)?;
        let mut child = with_status(live.value());
        if declared.reads_endpoints && *live.type_ref() == TypeRef::new("v1", "Service") {
            child["endpoints"] = endpoints(children.slices.get(&target.id).map_or(&[], Vec::as_slice));
        }
        Some(child)
    };
    let (mut view, mut visible) = (json!({}), Vec::new());
    for (declaration, named) in declared.declarations.iter().zip(&children.declarations) {
        let (one, many) = declaration.keys.as_ref().map(|(one, many)| (one, many)).unzip();
        let is_read = |key: &&String| reads.at(key).is_some();
        let singular: Vec<_> = one
            .into_iter()
            .chain(declaration.id.iter().filter(|_| !declaration.is_repeated()))
            .filter(is_read)
            .collect();
        let plural: Vec<_> = many
            .into_iter()
            .chain(declaration.id.iter().filter(|_| declaration.is_repeated()))
            .filter(is_read)
            .collect();
        if !singular.is_empty() || !plural.is_empty() {
            visible.push((declaration, &named.targets));
        }
        for key in &singular {
            json::map(&mut view).entry(*key).or_insert_with(placeholder);
        }
        for key in &plural {
            let by_name = named
                .targets
                .iter()
                .filter_map(|target| Some((target.object_ref.name.clone(), shown(target)?)));
            json::map_at(&mut view, key).extend(by_name);
        }
        if let Some(last) = named
            .targets
            .iter()
            .rfind(|target| children.live(target).is_some() || (includes_missing && target.wanted))
        {
            for key in singular {
                view[key] = shown(last).unwrap_or_else(placeholder);
            }
        }
    }
    if declared.slice_reads.is_some() {
        show_slices(children, &mut view);
    }
    ctx.scope.set_objects("children", view);
    ctx.scope.redacts_on_suspicion = false;
    for (declaration, targets) in visible {
        conceal_derived(&mut ctx.scope, declaration, targets, children);
    }
}

/// `.children` for a reconciler, which has no declarations: by kind, with the last child by name under the singular key.
pub(crate) fn view_by_kind(
    children: &ChildSet,
    includes: impl Fn(&Kind) -> bool,
    edit: impl Fn(&mut Value),
) -> Value {
    let mut view = json!({});
    for kind in children.kinds.iter().flatten().filter(|kind| includes(kind)) {
        let (one, many) = context_keys(if kind.built_in { &kind.type_ref.kind } else { "custom" });
        json::map(&mut view).entry(&one).or_insert_with(placeholder);
        json::map_at(&mut view, &many);
        for child in children.all().filter(|child| *child.type_ref() == kind.type_ref) {
            let mut value = with_status(child.value());
            edit(&mut value);
            view[&many][child.name()] = value.clone();
            view[&one] = value;
        }
    }
    view
}

/// A password is as secret in a Deployment's `env` as in the Secret that the template took it from.
fn conceal_derived(
    scope: &mut Scope<'_>,
    declaration: &Declaration,
    targets: &[Target],
    children: &ChildSet,
) {
    let reads_secrets =
        scope.has_secrets() && declaration.body.needs().any_of(Needs::CHILDREN | Needs::CROSS);
    let draws_passwords = declaration.chart.as_ref().is_some_and(|chart| {
        chart.second_run.is_some()
            && chart.kinds.iter().flat_map(|at| &children.kinds[*at]).any(|it| is_secret(it))
    });
    if !reads_secrets && !draws_passwords {
        return;
    }
    let mut derived = HashMap::new();
    for target in targets {
        let Some(live) = children.live(target).filter(|live| !is_secret(live.kind())) else { continue };
        let find = |scope: &Scope<'_>| Ok(derived_from_secrets(&declaration.body, scope));
        let texts = match &target.rendered {
            Some(object) if object.has_random_values() => object.with_values_of(&live.value()).secret_texts(),
            Some(object) => object.secret_texts(),
            // Without its chart's output, any text may be secret.
            None if declaration.chart.is_some() => {
                scope.redacts_on_suspicion = true;
                json::texts_not_in(&live.value(), [])
            }
            None => scope.within(declaration.import, &target.bindings, find).unwrap_or_default(),
        };
        derived.extend((!texts.is_empty()).then_some((&*live.uid, texts)));
    }
    scope.conceal_in_children(&derived);
}

fn placeholder() -> Value {
    json!({"_placeholder": true, "status": {}})
}

fn with_status(mut child: Value) -> Value {
    json::map_at(&mut child, "status");
    child
}

/// Adds the first EndpointSlice of each Service.
fn show_slices(children: &ChildSet, view: &mut Value) {
    let (mut last, mut by_service) = (placeholder(), Map::new());
    for target in children.targets().filter(|target| children.live(target).is_some()) {
        let Some(slices) = children.slices.get(&target.id) else { continue };
        last = slices.first().map_or_else(placeholder, |slice| with_status(slice.value()));
        by_service.extend(slices.first().map(|_| (target.object_ref.name.clone(), last.clone())));
    }
    view["endpointslice"] = last;
    view["endpointslices"] = by_service.into();
}

/// The endpoints of all of a Service's slices.
fn endpoints(slices: &[Arc<Object>]) -> Value {
    slices.iter().filter_map(|slice| slice.value()["endpoints"].as_array().cloned()).flatten().collect()
}
