//! Sends one patch, or the empty one that withdraws it.

use std::sync::Arc;

use serde_json::Value;

use crate::object::drift::{self, OwnedField};
use crate::reconcile::context::Context;
use crate::reconcile::outcome::Abort;
use crate::well_known::{self, KEPT_MANAGER_PREFIX, MANAGER, PATCH_MANAGER_PREFIX};
use crate::{ApiError, Object, ObjectRef, Write, json};

/// The inner error is the API server's.
type Sent = Result<Result<Arc<Object>, ApiError>, Abort>;

/// Makes `fields` the CR's patch of an object. A field that the patch drops stays if the object needs it.
pub(super) async fn send(ctx: &mut Context<'_>, live: &Object, fields: &Value, force: bool) -> Sent {
    let manager = ctx.operator.patch_manager(ctx.cr());
    let owned = live.patched_fields(&manager).unwrap_or_default();
    let mut kept = Vec::new();
    if drift::drops_replicas(live, &owned, fields) {
        kept = owned_fields(ctx, live, &owned, |path| path == "spec.replicas").await?;
    }
    let mut sent = apply_or_force(ctx, live, &manager, &with(live, fields, &kept), force).await?;
    if let Err(ApiError { code: 422, message }) = &sent
        && !owned.is_null()
    {
        let is_required = |path: &str| message.contains(&format!("{path}: Required value"));
        let required = owned_fields(ctx, live, &owned, is_required).await?;
        if !required.is_empty() {
            kept.extend(required);
            sent = apply_or_force(ctx, live, &manager, &with(live, fields, &kept), force).await?;
        }
    }
    if kept.is_empty() || sent.is_err() || ctx.dry_run.is_some() {
        return Ok(sent);
    }
    // Each passes to a manager of its own, so that nothing is left under the CR's name.
    for OwnedField { path, manifest } in &kept {
        if let Err(error) = apply(ctx, live, &well_known::kept_manager(path), manifest, false).await? {
            return Ok(Err(error));
        }
    }
    apply(ctx, live, &manager, fields, false).await
}

/// Reads past the cache, which has only the fields that today's Katalog patches.
async fn owned_fields(
    ctx: &Context<'_>,
    live: &Object,
    owned: &Value,
    selects: impl Fn(&str) -> bool,
) -> Result<Vec<OwnedField>, Abort> {
    let whole = ctx.fetch(&ObjectRef::of(live)).await?.ok_or(Abort::Stale)?;
    Ok(OwnedField::all(owned, &whole.value()).into_iter().filter(|field| selects(&field.path)).collect())
}

fn with(live: &Object, fields: &Value, kept: &[OwnedField]) -> Value {
    let mut body = fields.clone();
    kept.iter().for_each(|field| live.kind().schema.apply(&mut body, field.manifest.clone()));
    body
}

/// Only a conflict tells whose fields an apply would take.
async fn apply_or_force(
    ctx: &mut Context<'_>,
    live: &Object,
    manager: &str,
    fields: &Value,
    force: bool,
) -> Sent {
    match apply(ctx, live, manager, fields, false).await? {
        Err(error) if is_conflict(&error) && may_force(&error, force) => {
            apply(ctx, live, manager, fields, true).await
        }
        sent => Ok(sent),
    }
}

pub(super) fn is_conflict(error: &ApiError) -> bool {
    error.code == 409 && error.message.contains("Apply failed with")
}

/// Another CR would take back the field of its patch or its child, for ever. A field that was only kept is nobody's.
pub(super) fn may_force(conflict: &ApiError, force: bool) -> bool {
    let managers = Vec::from_iter(conflict.message.split(" with \"").skip(1));
    !managers.iter().any(|name| [PATCH_MANAGER_PREFIX, MANAGER].iter().any(|ours| name.starts_with(ours)))
        && (force || managers.iter().all(|name| name.starts_with(KEPT_MANAGER_PREFIX)))
}

/// The uid makes the server refuse to create the object.
async fn apply(ctx: &mut Context<'_>, live: &Object, manager: &str, fields: &Value, force: bool) -> Sent {
    let (object_ref, mut body) = (ObjectRef::of(live), fields.clone());
    body["apiVersion"] = live.type_ref().api_version.clone().into();
    body["kind"] = live.type_ref().kind.clone().into();
    let metadata = json::map_at(&mut body, "metadata");
    metadata.insert("name".into(), live.name().into());
    metadata.extend(object_ref.kind.namespaced.then(|| ("namespace".to_owned(), live.namespace().into())));
    let write = Write::ApplyPatch { body: &body, uid: &live.uid, manager, force };
    let written = match ctx.world.write(&object_ref, write).await {
        Ok(written) => written.ok_or(Abort::Stale)?,
        Err(error) if matches!(error.code, 404 | 409) && !is_conflict(&error) => return Err(Abort::Stale),
        Err(error) => return Ok(Err(error)),
    };
    if written.uid == ctx.cr().uid {
        // Templates have seen the CR as it was, and our own write does not wake it.
        ctx.report.again |= written.version != ctx.cr().version;
        ctx.report.cr = written.clone();
    }
    Ok(Ok(written))
}
