//! Expands a declaration into its targets, by its conditions, `forEach`, name and namespaces.

use std::collections::HashSet;

use super::set::{ChildSet, DeclarationTargets, Target, id_of};
use super::status::ChildStatus;
use crate::expr::{ForEach, Scope};
use crate::json::strings;
use crate::operator::steps::{Declaration, DeclarationKind};
use crate::reconcile::context::Context;
use crate::reconcile::render::{checked_ref, default_namespace, needs_of, rendered_or};
use crate::schema::{Schema, TypeRef};
use crate::{Object, ObjectRef, shorthand};

/// `block` is the value of the conditions of the declaration's block. `quota` is how many more children the CR may have.
pub(crate) fn expand(
    ctx: &mut Context<'_>,
    declaration: &Declaration,
    block: &Result<bool, String>,
    quota: &mut usize,
    children: &ChildSet,
) -> DeclarationTargets {
    let mut named = DeclarationTargets::default();
    let result = match block {
        Ok(is_enabled) => add_targets(ctx, declaration, *is_enabled, quota, children, &mut named),
        Err(error) => Err(ChildStatus::Error(error.clone())),
    };
    match result {
        // Its names may have changed since its block was last enabled.
        _ if *block == Ok(false) => named.is_partial = true,
        Err(blocker) => (named.blocker, named.is_partial) = (Some(blocker), true),
        Ok(()) => {}
    }
    // No part of a list is written if the rest cannot be, but its children stay in `.children`.
    for target in named.targets.iter_mut().filter(|target| named.blocker.is_some() && target.wanted) {
        (target.wanted, target.managed, target.is_blocked) = (false, false, true);
    }
    named
}

fn add_targets(
    ctx: &mut Context<'_>,
    declaration: &Declaration,
    is_enabled: bool,
    quota: &mut usize,
    children: &ChildSet,
    named: &mut DeclarationTargets,
) -> Result<(), ChildStatus> {
    let (steps, cr) = (ctx.steps, ctx.cr().clone());
    let repetitions = ctx
        .scope
        .within(declaration.import, &[], |scope| ForEach::expand(declaration.for_each.as_ref(), scope));
    let mut seen = HashSet::new();
    for bindings in repetitions.map_err(ChildStatus::Error)? {
        let evaluate = |scope: &Scope<'_>| {
            let wanted = is_enabled && declaration.when.are_true(scope)?;
            Ok((wanted, object_refs(declaration, &cr, children, scope)))
        };
        let evaluated = ctx.scope.within(declaration.import, &bindings, evaluate);
        let listed = ctx.deliveries.event_of(declaration.handles, &bindings);
        let event = listed.map(|listed| listed.occurrence.clone());
        // What is wrong with one Event must not keep the others from their Jobs.
        if let Some(listed) = listed {
            let is_taken = |one: &ObjectRef| seen.contains(&id_of(&one.kind.type_ref, &one.key()));
            let (has_to_wait, error) = match &evaluated {
                Ok((false, _)) => continue,
                _ if !listed.is_first => (true, None),
                Err(error) | Ok((_, Err(ChildStatus::Error(error)))) => (true, Some(error.clone())),
                Ok((_, Ok(all))) => {
                    (all.iter().any(is_taken), all.iter().find_map(|it| why_barred(ctx, declaration, it)))
                }
                Ok((_, Err(_))) => (false, None),
            };
            if has_to_wait || error.is_some() {
                named.postponed.push((listed.occurrence.clone(), error));
                continue;
            }
        }
        let (wanted, object_refs) = evaluated.map_err(ChildStatus::Error)?;
        let object_refs = match object_refs {
            Ok(object_refs) => object_refs,
            Err(blocker) if wanted => return Err(blocker),
            Err(_) => {
                named.is_partial |= !declaration.managed;
                continue;
            }
        };
        // A CR whose namespace was excluded after it got the finalizer is still cleaned up.
        let is_excluded = |namespace: &str| {
            steps.restrictions.excludes_namespace(namespace)
                && !(cr.terminating && namespace == cr.namespace())
        };
        for object_ref in object_refs.into_iter().filter(|object_ref| !is_excluded(&object_ref.namespace)) {
            let id = id_of(&object_ref.kind.type_ref, &object_ref.key());
            if wanted {
                let fail = |problem: String| ChildStatus::Error(ctx.scope.error(declaration.span, &problem));
                if let Some(error) = why_barred(ctx, declaration, &object_ref) {
                    named.blocker.get_or_insert(ChildStatus::Error(error));
                }
                if !seen.insert(id) {
                    return Err(fail(format!("this entry names {object_ref} twice")));
                }
                take_quota(quota, 1, steps.children.max_children).map_err(fail)?;
            }
            let managed = is_enabled && declaration.managed && !object_ref.kind.is_job();
            named.targets.push(Target {
                event: event.clone(),
                wanted,
                managed,
                ..Target::new(object_ref, &bindings)
            });
        }
    }
    Ok(())
}

/// Counts children against what is left of the CR's `limit`.
pub(super) fn take_quota(quota: &mut usize, count: usize, limit: usize) -> Result<(), String> {
    *quota = quota.checked_sub(count).ok_or_else(|| {
        format!("this is over the limit of {limit} children per CR, which runtime.maxChildren raises")
    })?;
    Ok(())
}

pub(super) fn why_barred(
    ctx: &Context<'_>,
    declaration: &Declaration,
    object_ref: &ObjectRef,
) -> Option<String> {
    let chosen_by = needs_of(declaration.namespace.as_ref())
        | declaration.to_namespaces.as_ref().map(|list| list.needs()).unwrap_or_default();
    let problem = ctx.check_namespace(chosen_by, &object_ref.namespace).err()?;
    object_ref.kind.namespaced.then(|| format!("{object_ref} is barred: {problem}"))
}

/// The objects that one repetition of a declaration names.
fn object_refs(
    declaration: &Declaration,
    cr: &Object,
    children: &ChildSet,
    scope: &Scope<'_>,
) -> Result<Vec<ObjectRef>, ChildStatus> {
    let fail = |problem: String| ChildStatus::Error(scope.error(declaration.span, &problem));
    let kind = match &declaration.kind {
        DeclarationKind::Fixed(at) => children.kinds[*at].clone()?,
        DeclarationKind::Templated { api_version, kind } => {
            let [api_version, kind] =
                [api_version, kind].map(|text| text.render_public(scope).map_err(ChildStatus::Error));
            let wanted = TypeRef::new(api_version?, kind?);
            let listed = children.kinds.iter().flatten().find(|kind| kind.type_ref == wanted).cloned();
            let unusable = || children.kinds.iter().find_map(|kind| kind.clone().err());
            listed.ok_or_else(|| {
                unusable().unwrap_or_else(|| fail(format!("{wanted} is not in reconcile.managedResources")))
            })?
        }
    };
    let default_name = match declaration.shorthand {
        Some(_) if declaration.certificate.is_some() => Some(format!("{}-orkestra-tls", cr.name())),
        shorthand => shorthand.and_then(|shorthand| shorthand::default_name(shorthand, cr.name())),
    };
    let name = rendered_or(declaration.name.as_ref(), &default_name.unwrap_or_default(), scope)
        .map_err(ChildStatus::Error)?;
    let home = default_namespace(cr);
    let namespaces = match &declaration.to_namespaces {
        Some(list) => strings(&list.evaluate_nonsecret(scope, Schema::any()).map_err(ChildStatus::Error)?),
        None => vec![rendered_or(declaration.namespace.as_ref(), home, scope).map_err(ChildStatus::Error)?],
    };
    namespaces.iter().map(|namespace| checked_ref(&kind, namespace, &name).map_err(fail)).collect()
}
