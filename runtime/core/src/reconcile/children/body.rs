//! Renders the manifest of one child.

use std::sync::{Arc, LazyLock};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use orkestra_template::to_text;
use serde_json::Value;

use super::selection::pod_owner;
use super::{Target, checked_place};
use crate::expr::{Part, Scope, Tree, without_quotes};
use crate::object::drift::is_secret;
use crate::operator::steps::{Entry, Source};
use crate::reconcile::{Pass, needs_of, rendered_or};
use crate::schema::Schema;
use crate::{Object, ObjectRef, Reads, World, json, shorthand};

/// How long a Job of `onDelete` stays after it has finished, for its logs.
const CLEANUP_JOB_SECONDS: u32 = 3600;
const COPIED: [&str; 4] = ["data", "binaryData", "type", "spec"];
static COPY_READS: LazyLock<Arc<Reads>> =
    LazyLock::new(|| Arc::new(Reads::of(&[&["data"], &["binaryData"], &["type"], &["spec"]])));

/// What to write of a child.
pub(super) struct Body {
    pub manifest: Value,
    /// The status to give it when it is created.
    pub status: Option<Value>,
}

impl<W: World> Pass<'_, W> {
    /// The child as its entry describes it, without our marks.
    pub(super) async fn render(&mut self, entry: &Entry, target: &Target) -> Result<Body, String> {
        self.trace_body(entry, target);
        let place = &target.place;
        let secret = is_secret(&place.kind);
        // The error of a template may show the value that it was about to make a secret of.
        let blame =
            |error: String| format!("{place}: {}", if secret { without_quotes(&error) } else { error });
        let (cr, profiles) = (self.cr().clone(), &self.steps.children.profiles);
        let mut manifest = self
            .scope
            .within(entry.import, &target.bindings, |scope| draft(entry, place, &cr, profiles, scope))
            .map_err(blame)?;
        if let Some(source) = self.source_of(entry, target).map_err(blame)? {
            let original = self.look_up(&source, &COPY_READS).await.map_err(blame)?;
            copy(
                &original.ok_or_else(|| blame(format!("its source, {source}, does not exist")))?.value(),
                &mut manifest,
                secret,
            );
        }
        self.tie(target, &mut manifest).map_err(blame)?;
        self.generate(entry, target, &mut manifest).map_err(blame)?;
        if entry.outlives_cr {
            manifest["spec"]["ttlSecondsAfterFinished"] = CLEANUP_JOB_SECONDS.into();
        }
        manifest["apiVersion"] = place.kind.type_ref.api_version.clone().into();
        manifest["kind"] = place.kind.type_ref.kind.clone().into();
        let metadata = json::map_at(&mut manifest, "metadata");
        metadata.insert("name".into(), place.name.clone().into());
        metadata
            .extend(place.kind.namespaced.then(|| ("namespace".to_owned(), place.namespace.clone().into())));
        if let Err(mismatch) = place.kind.schema.coerce(&mut manifest) {
            self.report.schema_may_be_stale = true;
            return Err(blame(self.scope.error(entry.span, &mismatch.to_string())));
        }
        if secret {
            encode_string_data(&mut manifest);
            self.scope.secrets.add_data(&manifest["data"]);
        }
        let status = if place.kind.has_status || !entry.writes_status {
            json::map(&mut manifest).remove("status")
        } else {
            None
        };
        Ok(Body { manifest, status: status.filter(|_| entry.writes_status) })
    }

    /// Where the original of a copy is.
    pub(super) fn source_of(&mut self, entry: &Entry, target: &Target) -> Result<Option<ObjectRef>, String> {
        let Some(Source { name, namespace }) = &entry.source else { return Ok(None) };
        let cr = self.cr().clone();
        let home = if cr.namespace().is_empty() { "default" } else { cr.namespace() };
        let render = |scope: &Scope<'_>| {
            Ok((rendered_or(namespace.as_ref(), home, scope)?, name.render_nonsecret(scope)?))
        };
        let (source_namespace, source_name) = self.scope.within(entry.import, &target.bindings, render)?;
        self.check_reach(needs_of(namespace.as_ref()), &source_namespace)?;
        checked_place(&target.place.kind, &source_namespace, &source_name).map(Some)
    }
}

fn draft(
    entry: &Entry,
    place: &ObjectRef,
    cr: &Object,
    profiles: &Tree,
    scope: &Scope<'_>,
) -> Result<Value, String> {
    let whole = Part::of(&place.kind.type_ref, entry.shorthand.is_some());
    let Some(form) = entry.shorthand else { return whole.evaluate(&entry.body, scope, &place.kind.schema) };
    let mut fields = whole.evaluate(&entry.body, scope, Schema::any())?;
    json::map(&mut fields).insert("name".into(), place.name.clone().into());
    let pod_owner = pod_owner(cr, place);
    let presets = if whole == Part::PolicyShorthand { Part::Profiles } else { Part::Other };
    let profiles = &presets.evaluate(profiles, scope, Schema::any())?;
    shorthand::expand(
        form,
        fields,
        &shorthand::Context { cr_name: cr.name(), pod_owner: &pod_owner, profiles },
    )
    .map_err(|problem| scope.error(entry.span, &problem))
}

/// What the entry itself says lies over the copy, except a Secret's values.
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

/// `managedFields` does not follow `stringData` into `data`, so drift would go unseen.
fn encode_string_data(secret: &mut Value) {
    if let Some(Value::Object(plain)) = json::map(secret).remove("stringData") {
        let encoded =
            plain.into_iter().map(|(key, value)| (key, BASE64_STANDARD.encode(&*to_text(&value)).into()));
        json::map_at(secret, "data").extend(encoded);
    }
}
