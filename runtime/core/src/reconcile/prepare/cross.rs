//! Reads the objects of `observe.cross`, and shows them to templates as `.cross`.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Map, Value, json};

use crate::expr::Text;
use crate::operator::steps::Cross;
use crate::reconcile::context::Context;
use crate::reconcile::render::{needs_of, rendered_or};
use crate::schema::TypeRef;
use crate::{Lookup, Object, Pick, World, json, shorthand};

pub(super) async fn show_cross(ctx: &mut Context<'_, impl World>) -> Result<(), String> {
    let mut all = Map::new();
    for cross in &ctx.steps.cross {
        let found =
            read(ctx, cross).await.map_err(|error| format!("observe.cross {}: {error}", cross.alias))?;
        all.insert(cross.alias.clone(), cross_view(found.map(|found| found.value())));
        // The templates of a later entry may read an earlier one.
        ctx.scope.set_objects("cross", all.clone().into());
    }
    Ok(())
}

async fn read(ctx: &mut Context<'_, impl World>, cross: &Cross) -> Result<Option<Arc<Object>>, String> {
    let Some(name) = &cross.kind else { return Ok(None) };
    if !cross.when.are_true(&ctx.scope)? {
        return Ok(None);
    }
    let Some(kind) = ctx.world.kind(name).await.map_err(|error| error.message)? else {
        ctx.scope.poll();
        return Ok(None);
    };
    let mut namespace = String::new();
    if kind.namespaced {
        namespace = rendered_or(cross.namespace.as_ref(), ctx.cr().namespace(), &ctx.scope)?;
        // A cluster-scoped CR searches all namespaces only by label, and only if the entry names no namespace.
        if namespace.is_empty() && (cross.namespace.is_some() || cross.labels.is_empty()) {
            ctx.skip(format!("observe.cross {} has no namespace to look in", cross.alias));
            return Ok(None);
        }
        ctx.check_namespace(needs_of(cross.namespace.as_ref()), &namespace)?;
    }
    let mut labels = BTreeMap::new();
    for (key, value) in &cross.labels {
        labels.insert(key.clone(), value.render_nonsecret(&ctx.scope)?);
    }
    let pick = match &cross.name {
        _ if !labels.is_empty() => Pick::Labels(labels),
        Some(name) => Pick::Name(name.render_nonsecret(&ctx.scope)?),
        None => Pick::Name(ctx.cr().name().to_owned()),
    };
    // No object has an invalid name or label, and such a text must not become part of a selector.
    let can_exist = match &pick {
        Pick::Name(name) => crate::object::is_name(name),
        Pick::Labels(labels) => {
            labels.values().all(|value| value.is_empty() || shorthand::label_value(value) == *value)
        }
    };
    if !can_exist || !(namespace.is_empty() || crate::object::is_name(&namespace)) {
        return Ok(None);
    }
    // Namespaces are small, so one watch of all is cheaper than a watch for each CR's own.
    let whole_kind = kind.type_ref == TypeRef::new("v1", "Namespace")
        && cross.name.as_ref().is_some_and(Text::is_untrusted);
    let lookup = Lookup { kind, namespace, pick, reads: cross.reads.clone(), whole_kind };
    let found = ctx.world.look_up(lookup).await.map_err(|error| error.message)?.into_iter().next();
    found.map(Object::readable).transpose()
}

fn cross_view(object: Option<Value>) -> Value {
    let found = object.is_some();
    let mut view = object.unwrap_or_else(|| json!({}));
    for key in ["name", "namespace", "labels", "annotations"] {
        if let Some(value) = view["metadata"].get(key).cloned() {
            view[key] = value;
        }
    }
    json::map_at(&mut view, "spec");
    json::map_at(&mut view, "status");
    view["found"] = found.into();
    view
}
