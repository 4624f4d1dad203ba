//! Works out which objects the patches name, and which fields each is to get.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use serde_json::Value;

use crate::dry_run::{Item, checks};
use crate::expr::{ForEach, Needs, Part, Scope, Tree, derived_from_secrets, without_quotes};
use crate::object::drift::{encode_string_data, is_secret};
use crate::operator::steps::Patch;
use crate::reconcile::children::{ChildStatus, id_of};
use crate::reconcile::context::Context;
use crate::reconcile::render::{checked_ref, location, needs_of, rendered_or};
use crate::schema::{Kind, TypeRef};
use crate::{ObjectRef, json, well_known};

/// The fields that all patches of one object set.
pub(super) struct Wanted<'a> {
    pub object_ref: ObjectRef,
    pub body: Value,
    pub force: bool,
    /// The first of those patches.
    pub patch: &'a Patch,
}

/// By the id of the object.
pub(super) async fn wanted<'a>(ctx: &mut Context<'a>) -> Result<BTreeMap<String, Wanted<'a>>, ChildStatus> {
    let mut all = BTreeMap::<_, Wanted<'_>>::new();
    for patch in &ctx.steps.patches {
        let kind = match &patch.target {
            None => Some(ctx.kind.clone()),
            Some((name, _)) => {
                ctx.world.kind(name).await.map_err(|error| ChildStatus::Error(error.message))?
            }
        };
        for bindings in ForEach::expand(patch.for_each.as_ref(), &ctx.scope).map_err(ChildStatus::Error)? {
            if !is_wanted(ctx, patch, &bindings).map_err(ChildStatus::Error)? {
                continue;
            }
            let Some(kind) = &kind else {
                ctx.scope.poll();
                return Err(ChildStatus::Waiting(format!(
                    "{} is not installed in the cluster",
                    subject(patch)
                )));
            };
            let Some(next) = evaluate(ctx, patch, kind, &bindings).map_err(ChildStatus::Error)? else {
                continue;
            };
            match all.entry(id_of(&kind.type_ref, &next.object_ref.key())) {
                Entry::Vacant(entry) => _ = entry.insert(next),
                Entry::Occupied(mut entry) => {
                    let earlier = entry.get_mut();
                    kind.schema.apply(&mut earlier.body, next.body);
                    earlier.force |= next.force;
                }
            }
            let limit = ctx.steps.children.max_children;
            if all.len() > limit {
                let problem = format!(
                    "this is over the limit of {limit} patches per CR, which runtime.maxChildren raises"
                );
                return Err(ChildStatus::Error(ctx.scope.error(patch.span, &problem)));
            }
        }
    }
    Ok(all)
}

fn subject(patch: &Patch) -> String {
    patch.target.as_ref().map_or_else(|| "the CR".to_owned(), |(kind, _)| kind.name.clone())
}

fn is_wanted(ctx: &mut Context<'_>, patch: &Patch, bindings: &[(String, Value)]) -> Result<bool, String> {
    let ([block, own], explains) = (&patch.when, ctx.explains());
    let (is_wanted, conditions) = ctx.scope.within(None, bindings, |scope| {
        let shown = [("block when", block), ("when", own)].into_iter().filter(|_| explains);
        let conditions = shown.flat_map(|(clause, when)| checks(clause, when, scope)).collect();
        Ok((block.are_true(scope).and_then(|is_true| Ok(is_true && own.are_true(scope)?)), conditions))
    })?;
    if explains {
        let result = is_wanted.clone().map(|it| if it { "wanted" } else { "not wanted" }.to_owned());
        let item = Item::new(
            format!("patch of {}", subject(patch)),
            is_wanted.clone().ok(),
            result.unwrap_or_else(|it| it),
        );
        let location = Some(location(&ctx.scope, patch.span));
        ctx.explain(|all| all.patches.push(Item { location, conditions, ..item }));
    }
    is_wanted
}

/// Adds to the explanation what has come of the patches of an object.
pub(super) fn explain_result(ctx: &mut Context<'_>, object_ref: &ObjectRef, status: &ChildStatus) {
    let subject = object_ref.to_string();
    let result = match status {
        ChildStatus::Ready if ctx.report.changes.iter().any(|change| change.object == subject) => {
            "would be patched"
        }
        ChildStatus::Ready => "is patched",
        other => other.message(),
    };
    ctx.explain(|all| {
        for item in all.patches.iter_mut().filter(|item| item.subject == subject) {
            (item.is_true, item.result) = (Some(*status == ChildStatus::Ready), result.to_owned());
        }
    });
}

/// None if it sets no field, or its object is in an excluded namespace.
fn evaluate<'a>(
    ctx: &mut Context<'_>,
    patch: &'a Patch,
    kind: &Arc<Kind>,
    bindings: &[(String, Value)],
) -> Result<Option<Wanted<'a>>, String> {
    let object_ref = name_object(ctx, patch, kind, bindings)?;
    let subject = object_ref.to_string();
    ctx.explain(|all| all.patches.last_mut().into_iter().for_each(|item| item.subject.clone_from(&subject)));
    let is_namespace = kind.type_ref == TypeRef::new("v1", "Namespace");
    if ctx.steps.restrictions.excludes_namespace(if is_namespace {
        &object_ref.name
    } else {
        &object_ref.namespace
    }) {
        return Ok(None);
    }
    let is_dry_run = ctx.dry_run.is_some();
    let evaluate = |scope: &Scope<'_>| {
        let mut body = Part::of(&kind.type_ref, false).evaluate(&patch.body, scope, &kind.schema)?;
        remove_unset(&patch.body, &mut body);
        let checked = check_body(&body, kind.has_status)
            .and_then(|()| kind.schema.coerce(&mut body).map_err(|mismatch| mismatch.to_string()));
        checked.map_err(|problem| scope.error(patch.span, &problem))?;
        Ok((body, if is_dry_run { derived_from_secrets(&patch.body, scope) } else { Vec::new() }))
    };
    let (mut body, derived) = ctx.scope.within(None, bindings, evaluate).map_err(|error| {
        format!("cannot patch {object_ref}: {}", if is_secret(kind) { without_quotes(&error) } else { error })
    })?;
    ctx.dry_run.iter_mut().for_each(|dry_run| dry_run.derived.extend(derived.iter().cloned()));
    if json::entries(&body).next().is_none() {
        return Ok(None);
    }
    if is_secret(kind) {
        encode_string_data(&mut body);
        ctx.scope.secrets.add_data(&body["data"]);
    }
    Ok(Some(Wanted { object_ref, body, force: patch.force, patch }))
}

fn name_object(
    ctx: &mut Context<'_>,
    patch: &Patch,
    kind: &Arc<Kind>,
    bindings: &[(String, Value)],
) -> Result<ObjectRef, String> {
    let Some((_, name)) = &patch.target else { return Ok(ObjectRef::of(ctx.cr())) };
    let own = ctx.cr().namespace().to_owned();
    let object_ref = ctx.scope.within(None, bindings, |scope| {
        let namespace = rendered_or(patch.namespace.as_ref(), &own, scope)?;
        checked_ref(kind, &namespace, &name.render_nonsecret(scope)?)
            .map_err(|it| scope.error(patch.span, &it))
    })?;
    let allowed = match kind.namespaced {
        true => ctx.check_namespace(needs_of(patch.namespace.as_ref()), &object_ref.namespace),
        false if kind.type_ref == TypeRef::new("v1", "Namespace") => {
            ctx.check_namespace(name.needs(), &object_ref.name)
        }
        // It is outside every namespace, so only `*` covers it.
        false if name.needs().any_of(Needs::UNTRUSTED) && !own.is_empty() => {
            ctx.check_namespace(name.needs(), "*").map_err(|_| {
                "a CR chooses a cluster-scoped object only with `runtime.targetNamespaces: [\"*\"]`"
                    .to_owned()
            })
        }
        false => Ok(()),
    };
    allowed.map_err(|problem| format!("the patch of {object_ref} is barred: {problem}"))?;
    Ok(object_ref)
}

/// Removes the nulls, which an apply would take as values, and the maps all of whose values are missing.
fn remove_unset(tree: &Tree, value: &mut Value) {
    let Value::Object(map) = value else { return };
    map.retain(|key, value| {
        let tree = tree.field(key);
        remove_unset(tree.unwrap_or(&Tree::default()), value);
        let is_emptied = matches!(tree, Some(Tree::Map(written)) if !written.is_empty());
        !(value.is_null() || (is_emptied && json::entries(value).next().is_none()))
    });
}

/// Checks that a patch sets nothing that would rename its object, get it deleted, or make it pass for a child.
pub fn check_body(body: &Value, has_status: bool) -> Result<(), String> {
    if !body.is_object() && !body.is_null() {
        return Err("`apply` must be a map of fields".into());
    }
    let refuse =
        |path: String| Err(format!("a patch cannot set `{}`", json::shorten(&path, 120).escape_debug()));
    let is_fixed = |key: &str| matches!(key, "apiVersion" | "kind") || (key == "status" && has_status);
    if let Some((key, _)) = json::entries(body).find(|(key, _)| is_fixed(key)) {
        return refuse(key.clone());
    }
    let is_ours = |key: &str| {
        well_known::is_own_key(key) && ![well_known::PAUSED, well_known::RECONCILE_AT].contains(&key)
    };
    for (part, values) in json::entries(&body["metadata"]) {
        if !["labels", "annotations", "finalizers"].contains(&part.as_str()) {
            return refuse(format!("metadata.{part}"));
        }
        if let Some((key, _)) = json::entries(values).find(|(key, _)| is_ours(key)) {
            return refuse(format!("metadata.{part}.{key}"));
        }
    }
    Ok(())
}
