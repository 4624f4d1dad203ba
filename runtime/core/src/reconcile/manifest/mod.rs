//! Renders the manifest of one child, without our labels and owner references.

mod autoscale;
mod generated;
mod overlay;
mod selectors;
mod size;
mod takeover;

use std::sync::{Arc, LazyLock};

pub(crate) use generated::{is_due_for_renewal, keep_generated_values, wake_for_renewal};
pub(crate) use selectors::find_selector_changes;
use serde_json::Value;
pub(crate) use size::check_size;

use super::children::Target;
use super::context::Context;
use super::render::{checked_ref, default_namespace, needs_of, rendered_or};
use crate::expr::{Part, Scope, Tree, derived_from_secrets, without_quotes};
use crate::object::drift::{encode_string_data, is_secret};
use crate::operator::steps::{Declaration, Source};
use crate::schema::Schema;
use crate::{Object, ObjectRef, Reads, json, shorthand};

/// How long a Job of `onDelete` stays after it has finished, for its logs.
const CLEANUP_JOB_SECONDS: u32 = 3600;
const COPIED: [&str; 4] = ["data", "binaryData", "type", "spec"];
static COPY_READS: LazyLock<Arc<Reads>> =
    LazyLock::new(|| Arc::new(Reads::of(&[&["data"], &["binaryData"], &["type"], &["spec"]])));

/// What to write of a child.
pub(crate) struct RenderedChild {
    pub manifest: Value,
    /// The status to give it when it is created.
    pub status: Option<Value>,
}

/// Renders a child as its declaration describes it.
pub(crate) async fn render(
    ctx: &mut Context<'_>,
    declaration: &Declaration,
    target: &Target,
) -> Result<RenderedChild, String> {
    record_derived_secrets(ctx, declaration, target);
    let (object_ref, kind) = (&target.object_ref, &target.object_ref.kind);
    let secret = is_secret(kind);
    // The error of a template may quote the value that was about to go into the Secret.
    let describe =
        |error: String| format!("{object_ref}: {}", if secret { without_quotes(&error) } else { error });
    let (cr, profiles) = (ctx.cr().clone(), &ctx.steps.children.profiles);
    let evaluate = |scope: &Scope<'_>| evaluate_body(declaration, object_ref, &cr, profiles, scope);
    let mut manifest = match &target.rendered {
        Some(object) => object.manifest.clone(),
        None => ctx.scope.within(declaration.import, &target.bindings, evaluate).map_err(describe)?,
    };
    if let Some(source) = source_of(ctx, declaration, target).map_err(describe)? {
        let original = ctx.look_up(&source, &COPY_READS).await.map_err(describe)?;
        let original = original.ok_or_else(|| describe(format!("its source, {source}, does not exist")))?;
        copy(&original.value(), &mut manifest, secret);
    }
    selectors::apply_change(&cr, target, &mut manifest).map_err(describe)?;
    if declaration.shorthand.is_some() {
        apply_overlay(ctx, declaration, target, &mut manifest).map_err(describe)?;
    }
    autoscale::set_replicas(ctx, declaration, target, &mut manifest).map_err(describe)?;
    generated::generate(ctx, declaration, target, &mut manifest).map_err(describe)?;
    if declaration.outlives_cr && manifest["spec"]["ttlSecondsAfterFinished"].is_null() {
        manifest["spec"]["ttlSecondsAfterFinished"] = CLEANUP_JOB_SECONDS.into();
    }
    manifest["apiVersion"] = kind.type_ref.api_version.clone().into();
    manifest["kind"] = kind.type_ref.kind.clone().into();
    let metadata = json::map_at(&mut manifest, "metadata");
    metadata.insert("name".into(), object_ref.name.clone().into());
    metadata.extend(kind.namespaced.then(|| ("namespace".to_owned(), object_ref.namespace.clone().into())));
    if let Err(mismatch) = kind.schema.coerce(&mut manifest) {
        ctx.report.schema_may_be_stale = true;
        return Err(describe(ctx.scope.error(declaration.span, &mismatch.to_string())));
    }
    if secret {
        encode_string_data(&mut manifest);
        ctx.scope.secrets.add_data(&manifest["data"]);
    }
    let status = if kind.has_status || !declaration.writes_status {
        json::map(&mut manifest).remove("status")
    } else {
        None
    };
    Ok(RenderedChild { manifest, status: status.filter(|_| declaration.writes_status) })
}

/// The object that a declaration copies, if it copies one.
pub(crate) fn source_of(
    ctx: &mut Context<'_>,
    declaration: &Declaration,
    target: &Target,
) -> Result<Option<ObjectRef>, String> {
    let Some(Source { name, namespace }) = &declaration.source else { return Ok(None) };
    let cr = ctx.cr().clone();
    let render = |scope: &Scope<'_>| {
        Ok((rendered_or(namespace.as_ref(), default_namespace(&cr), scope)?, name.render_nonsecret(scope)?))
    };
    let (source_namespace, source_name) = ctx.scope.within(declaration.import, &target.bindings, render)?;
    ctx.check_namespace(needs_of(namespace.as_ref()), &source_namespace)?;
    checked_ref(&target.object_ref.kind, &source_namespace, &source_name).map(Some)
}

/// Tells a dry run which texts of a child are computed from a Secret's value, so that a diff can hide them.
fn record_derived_secrets(ctx: &mut Context<'_>, declaration: &Declaration, target: &Target) {
    let Some(dry_run) = ctx.dry_run.as_mut() else { return };
    dry_run.derived.extend(target.rendered.iter().flat_map(|object| object.secret_texts()));
    if !ctx.scope.secrets.is_empty() {
        let find = |scope: &Scope<'_>| Ok(derived_from_secrets(&declaration.body, scope));
        dry_run
            .derived
            .extend(ctx.scope.within(declaration.import, &target.bindings, find).unwrap_or_default());
    }
}

/// Evaluates the declaration's templates, and expands its shorthand if it is one.
fn evaluate_body(
    declaration: &Declaration,
    object_ref: &ObjectRef,
    cr: &Object,
    profiles: &Tree,
    scope: &Scope<'_>,
) -> Result<Value, String> {
    let whole = Part::of(&object_ref.kind.type_ref, declaration.shorthand.is_some());
    let Some(form) = declaration.shorthand else {
        return whole.evaluate(&declaration.body, scope, &object_ref.kind.schema);
    };
    let mut fields = whole.evaluate(&overlay::without_overlay(&declaration.body), scope, Schema::any())?;
    json::map(&mut fields).insert("name".into(), object_ref.name.clone().into());
    let pod_owner = selectors::pod_owner(cr, object_ref);
    let presets = if whole == Part::PolicyShorthand { Part::Profiles } else { Part::Other };
    let profiles = &presets.evaluate(profiles, scope, Schema::any())?;
    shorthand::expand(
        form,
        fields,
        &shorthand::Context { cr_name: cr.name(), pod_owner: &pod_owner, profiles },
    )
    .map_err(|error| error.to_string())
    .map_err(|problem| scope.error(declaration.span, &problem))
}

fn apply_overlay(
    ctx: &mut Context<'_>,
    declaration: &Declaration,
    target: &Target,
    manifest: &mut Value,
) -> Result<(), String> {
    if matches!(declaration.body, Tree::Map(_)) && declaration.body.field(shorthand::OVERLAY).is_none() {
        return Ok(());
    }
    let kind = &target.object_ref.kind;
    ctx.scope.within(declaration.import, &target.bindings, |scope| {
        let overlay = overlay::evaluate(&declaration.body, kind, scope)?;
        shorthand::apply_overlay(kind, manifest, overlay)
            .map_err(|error| scope.error(declaration.span, &error.to_string()))
    })?;
    // The copies of a generated Secret take all of `data` from their original.
    if is_secret(kind) {
        encode_string_data(manifest);
    }
    Ok(())
}

/// Copies the original into a manifest. The declaration's own values win, except in a Secret's data.
fn copy(original: &Value, manifest: &mut Value, secret: bool) {
    if let Some(spec) = manifest.get_mut("spec") {
        shorthand::inherit_directions(&original["spec"], spec);
    }
    for key in COPIED.into_iter().filter(|key| !original[key].is_null()) {
        let own = std::mem::replace(&mut manifest[key], original[key].clone());
        match own {
            Value::Object(mut own) if !secret => json::map(&mut manifest[key]).append(&mut own),
            Value::String(own) => manifest[key] = own.into(),
            _ => {}
        }
    }
}
