//! Reads the objects of `observe.cross`, and shows them to templates as `.cross`.

use std::sync::Arc;

use orkestra_katalog::model::SourceProtocol;
use orkestra_template::to_text;
use serde_json::{Map, Value, json};

use super::cross_source;
use crate::events::ANY_NAMESPACE;
use crate::expr::{Needs, Scope, Tree};
use crate::object::is_name;
use crate::operator::steps::{Cross, CrossSource};
use crate::reconcile::context::Context;
use crate::reconcile::external::Calls;
use crate::reconcile::memory::Memory;
use crate::schema::{Kind, Schema, TypeRef};
use crate::{LabelSelector, Lookup, Object, Pick, WatchScope, WatchedObjects, json};

/// The most names times namespaces of one read. A CR may choose both lists.
const MAX_LOOKUPS: usize = 10_000;

pub(super) async fn show_cross(
    ctx: &mut Context<'_>,
    memory: &mut Memory,
    calls: &mut Calls,
) -> Result<(), String> {
    let mut all = Map::new();
    for cross in &ctx.steps.cross {
        let found = match &cross.source {
            // Boxed, so that other reconciles do not carry the state of a call.
            Some(source) => Box::pin(read_source(ctx, memory, calls, cross, source)).await,
            None => read(ctx, cross).await.map(|found| {
                found.iter().inspect(|_| ctx.world.checkpoint(0)).map(|object| object.value()).collect()
            }),
        };
        let found = found.map_err(|error| format!("observe.cross {}: {error}", cross.alias))?;
        let (is_found, mut views) = (!found.is_empty(), found.into_iter().map(object_view));
        let mut view = match cross.is_list {
            true => json!({"items": Vec::from_iter(views)}),
            false => views.next().unwrap_or_else(|| object_view(json!({}))),
        };
        view["found"] = is_found.into();
        all.insert(cross.alias.clone(), view);
        // The templates of a later entry may read an earlier one.
        ctx.scope.set_objects("cross", all.clone().into());
    }
    Ok(())
}

async fn read_source(
    ctx: &mut Context<'_>,
    memory: &mut Memory,
    calls: &mut Calls,
    cross: &Cross,
    source: &CrossSource,
) -> Result<Vec<Value>, String> {
    if !cross.when.are_true(&ctx.scope)? {
        return Ok(Vec::new());
    }
    let (mut namespace, mut name) = (String::new(), String::new());
    if matches!(source.asks, Some((_, SourceProtocol::Cr | SourceProtocol::Events))) {
        let is_namespaced = cross.namespaces.is_some() || !ctx.cr().namespace().is_empty();
        let found = if is_namespaced { namespaces(ctx, cross)?.pop() } else { Some(String::new()) };
        let pick = picks(cross, &LabelSelector::default(), ctx.cr(), &ctx.scope)?.pop();
        let (Some(found), Some(Pick::Name(picked))) = (found, pick) else { return Ok(Vec::new()) };
        (namespace, name) = (found, picked);
    }
    Ok(Vec::from_iter(cross_source::fetch(ctx, memory, calls, source, (&namespace, &name)).await?))
}

/// The selected objects, sorted by namespace and name.
async fn read(ctx: &mut Context<'_>, cross: &Cross) -> Result<Vec<Arc<Object>>, String> {
    let Some(name) = &cross.kind else { return Ok(Vec::new()) };
    if !cross.when.are_true(&ctx.scope)? {
        return Ok(Vec::new());
    }
    let Some(kind) = ctx.world.kind(name).await.map_err(|error| error.message)? else {
        ctx.scope.poll();
        return Ok(Vec::new());
    };
    let namespaces = if kind.namespaced { namespaces(ctx, cross)? } else { vec![String::new()] };
    let Some(selector) = selector(cross, &ctx.scope)? else { return Ok(Vec::new()) };
    let picks = picks(cross, &selector, ctx.cr(), &ctx.scope)?;
    if picks.len().saturating_mul(namespaces.len()) > MAX_LOOKUPS {
        return Err(format!("its names times its namespaces are over the limit of {MAX_LOOKUPS}"));
    }
    let (watch, mut found) = (watch_scope(ctx, cross, &kind), Vec::new());
    for namespace in &namespaces {
        for pick in &picks {
            let lookup =
                Lookup { watch: watch.clone(), ..Lookup::new(&kind, namespace, pick.clone(), &cross.reads) };
            found.extend(ctx.world.look_up(lookup).await.map_err(|error| error.message)?);
        }
    }
    if cross.is_list {
        let is_selected = |object: &Object| cross.names.is_none() || selector.matches(&object.labels());
        found.retain(|it| is_selected(it) && !ctx.steps.restrictions.excludes_namespace(it.namespace()));
        found.sort_by(|a, b| (a.namespace(), a.name()).cmp(&(b.namespace(), b.name())));
    } else {
        found.truncate(1);
    }
    found.into_iter().map(Object::readable).collect()
}

/// Where to look. The empty name stands for all namespaces.
fn namespaces(ctx: &mut Context<'_>, cross: &Cross) -> Result<Vec<String>, String> {
    let own = ctx.cr().namespace().to_owned();
    let given = cross.namespaces.as_ref().map(|tree| tree.evaluate_nonsecret(&ctx.scope, Schema::any()));
    let mut namespaces = match given.transpose()? {
        Some(list @ Value::Array(_)) if cross.is_list => json::strings(&list),
        Some(one) if !json::is_blank(&one) => vec![to_text(&one).into_owned()],
        _ if !own.is_empty() => vec![own],
        // A cluster-scoped CR searches all namespaces only by label, and only if the entry names no namespace.
        None if cross.searches_all_namespaces() => return Ok(vec![String::new()]),
        _ => {
            ctx.skip(format!("observe.cross {} has no namespace to look in", cross.alias));
            Vec::new()
        }
    };
    for namespace in &namespaces {
        ctx.check_namespace(needs_of(&cross.namespaces), namespace)?;
    }
    if cross.is_list && namespaces.iter().any(|namespace| namespace.contains('*')) {
        let is_all = namespaces == [ANY_NAMESPACE] && cross.names.is_none();
        return is_all.then(|| vec![String::new()]).ok_or_else(|| Cross::WILDCARD_RULE.to_owned());
    }
    namespaces.retain(|namespace| is_name(namespace));
    Ok(namespaces)
}

/// None if a whole selector is missing, which in Kubernetes selects nothing.
fn selector(cross: &Cross, scope: &Scope<'_>) -> Result<Option<LabelSelector>, String> {
    let mut selector = cross.labels.clone().unwrap_or_default();
    for (tree, span) in &cross.templated_labels {
        let part = tree.evaluate_nonsecret(scope, Schema::any())?;
        if json::is_blank(&part) {
            return Ok(None);
        }
        let parse =
            if matches!(tree, Tree::Map(_)) { LabelSelector::parse } else { LabelSelector::parse_whole };
        selector = selector.and(&parse(&part).map_err(|problem| scope.error(*span, &problem))?);
    }
    Ok(Some(selector))
}

fn picks(
    cross: &Cross,
    selector: &LabelSelector,
    cr: &Object,
    scope: &Scope<'_>,
) -> Result<Vec<Pick>, String> {
    let names = match &cross.names {
        Some(tree) if cross.is_list => json::strings(&tree.evaluate_nonsecret(scope, Schema::any())?),
        _ if cross.is_list || cross.labels.is_some() => return Ok(vec![Pick::Labels(selector.clone())]),
        Some(tree) => vec![to_text(&tree.evaluate_nonsecret(scope, Schema::any())?).into_owned()],
        None => vec![cr.name().to_owned()],
    };
    // No object has an invalid name, and such a text must not become part of a request.
    Ok(names.into_iter().filter(|name| is_name(name)).map(Pick::Name).collect())
}

/// All CRs read a list through one watch. A single object has its own, since its kind may be large.
fn watch_scope(ctx: &Context<'_>, cross: &Cross, kind: &Kind) -> WatchScope {
    let has_fixed_names = cross.names.as_ref().is_some_and(|names| names.needs() == Needs::default());
    // Namespaces are small, so one watch of all is cheaper than a watch for each CR's own.
    let is_chosen_namespace =
        kind.type_ref == TypeRef::new("v1", "Namespace") && needs_of(&cross.names).any_of(Needs::UNTRUSTED);
    let (labels, is_by_label) = (cross.labels.clone().unwrap_or_default(), cross.labels.is_some());
    let (objects, may_widen) = match cross.is_list {
        true if !has_fixed_names => (WatchedObjects::Selected(labels), true),
        false if is_chosen_namespace => (WatchedObjects::Selected(LabelSelector::default()), false),
        false if is_by_label => (WatchedObjects::PickedWhileFew(labels), true),
        is_list => (WatchedObjects::Picked, is_list),
    };
    let namespace = cross.namespaces.as_ref().map(Tree::needs);
    WatchScope { objects, all_namespaces: may_widen && ctx.may_watch_all_namespaces(namespace) }
}

fn needs_of(tree: &Option<Tree>) -> Needs {
    tree.as_ref().map(Tree::needs).unwrap_or_default()
}

fn object_view(mut view: Value) -> Value {
    for key in ["name", "namespace", "labels", "annotations"] {
        if let Some(value) = view["metadata"].get(key).cloned() {
            view[key] = value;
        }
    }
    json::map_at(&mut view, "spec");
    json::map_at(&mut view, "status");
    view
}
