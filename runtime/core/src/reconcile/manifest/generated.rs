//! Secrets whose values we generate: their certificates, and when they are renewed.

use std::time::Duration;

use jiff::Timestamp;
use orkestra_template::to_text;
use serde_json::Value;

use crate::expr::Scope;
use crate::json::strings;
use crate::object::drift;
use crate::operator::steps::Declaration;
use crate::reconcile::children::Target;
use crate::reconcile::context::Context;
use crate::reconcile::render::{default_namespace, duration};
use crate::schema::Schema;
use crate::{Object, certificate, json, well_known};

const CERTIFICATE_LIFE: Duration = Duration::from_hours(365 * 24);

/// The certificate that a declaration asks for.
struct CertificateSpec {
    common_name: String,
    hosts: Vec<String>,
    valid_for: Duration,
}

impl CertificateSpec {
    fn of(declaration: &Declaration, default_name: &str, scope: &Scope<'_>) -> Result<Option<Self>, String> {
        let Some(settings) = &declaration.certificate else { return Ok(None) };
        let settings = settings.evaluate_public(scope, Schema::any())?;
        let common_name = strings(&settings["commonName"]).pop().unwrap_or_else(|| default_name.to_owned());
        let mut hosts = strings(&settings["dnsNames"]);
        // Clients look only at the alternative names.
        if hosts.is_empty() {
            hosts.push(common_name.clone());
        }
        let valid_for = match &*to_text(&settings["validFor"]) {
            "" => rotation(declaration, scope)?.unwrap_or(CERTIFICATE_LIFE),
            text => orkestra_katalog::parse_duration(text)
                .ok()
                .filter(|valid_for| !valid_for.is_zero())
                .ok_or_else(|| {
                    scope.error(
                        declaration.span,
                        &format!("tls.validFor: {text} is not a duration such as 90d"),
                    )
                })?,
        };
        Ok(Some(Self { common_name, hosts, valid_for }))
    }

    fn names(&self) -> String {
        format!("{}: {}", self.common_name, self.hosts.join(", "))
    }
}

fn rotation(declaration: &Declaration, scope: &Scope<'_>) -> Result<Option<Duration>, String> {
    declaration.rotate_after.as_ref().map_or(Ok(None), |text| duration(text, scope))
}

fn certificate_spec(
    ctx: &mut Context<'_>,
    declaration: &Declaration,
    target: &Target,
) -> Result<Option<CertificateSpec>, String> {
    // The copies in `toNamespaces` are one certificate, whose name must not change with that list.
    let namespace = match declaration.to_namespaces {
        None => &target.object_ref.namespace,
        Some(_) => default_namespace(ctx.cr()),
    };
    let name = format!("{}.{namespace}.svc", target.object_ref.name);
    ctx.scope
        .within(declaration.import, &target.bindings, |scope| CertificateSpec::of(declaration, &name, scope))
}

/// Adds the certificate to a Secret's manifest, and the annotations by which later reconciles renew it.
pub(super) fn generate(
    ctx: &mut Context<'_>,
    declaration: &Declaration,
    target: &Target,
    secret: &mut Value,
) -> Result<(), String> {
    if let Some(original) = &target.original {
        json::map(secret).remove("data");
        keep_generated_values(&original.value(), secret);
        return Ok(());
    }
    let now = ctx.world.now();
    if let Some(spec) = certificate_spec(ctx, declaration, target)? {
        *json::slot(secret, &["metadata", "annotations", well_known::CERTIFIES]) = spec.names().into();
        let mut issued =
            certificate::issue(&spec.common_name, spec.hosts, now, spec.valid_for).map_err(|error| {
                ctx.scope.error(declaration.span, &format!("cannot make the certificate: {error}"))
            })?;
        json::map_at(secret, "data").append(json::map(&mut issued));
    }
    if declaration.rotate_after.is_some() || declaration.certificate.is_some() {
        *json::slot(secret, &["metadata", "annotations", well_known::GENERATED_AT]) =
            format!("{now:.0}").into();
    }
    Ok(())
}

/// How long a generated Secret keeps its values. A certificate is renewed before it expires.
fn lifetime(
    ctx: &mut Context<'_>,
    declaration: &Declaration,
    target: &Target,
) -> Result<Option<Duration>, String> {
    let renewal = certificate_spec(ctx, declaration, target)?.map(|spec| spec.valid_for / 10 * 9);
    let rotation =
        ctx.scope.within(declaration.import, &target.bindings, |scope| rotation(declaration, scope))?;
    Ok(rotation.into_iter().chain(renewal).min())
}

/// Asks for a reconcile at the time when a Secret that has just been written is to be renewed.
pub(crate) fn wake_for_renewal(
    ctx: &mut Context<'_>,
    declaration: &Declaration,
    target: &Target,
) -> Result<(), String> {
    if let Some(lifetime) = lifetime(ctx, declaration, target)? {
        ctx.scope.wake_after(lifetime);
    }
    Ok(())
}

/// Whether a Secret is too old, certifies other names than its declaration now asks for, or differs from its original.
pub(crate) fn is_due_for_renewal(
    ctx: &mut Context<'_>,
    declaration: &Declaration,
    target: &Target,
    live: &Object,
) -> Result<bool, String> {
    if let Some(original) = &target.original {
        return Ok(!matches_original(&live.value(), &original.value()));
    }
    let Some(lifetime) = lifetime(ctx, declaration, target)? else { return Ok(false) };
    let metadata = &live.value()["metadata"];
    let certified = metadata["annotations"][well_known::CERTIFIES].as_str();
    if certificate_spec(ctx, declaration, target)?
        .zip(certified)
        .is_some_and(|(spec, names)| spec.names() != names)
    {
        return Ok(true);
    }
    let made = [&["annotations", well_known::GENERATED_AT][..], &["creationTimestamp"]]
        .map(|path| json::text(metadata, path).parse::<Timestamp>());
    let Some(due) = made.into_iter().flatten().next().and_then(|made| made.checked_add(lifetime).ok()) else {
        return Ok(false);
    };
    let is_due = due <= ctx.world.now();
    if !is_due {
        ctx.scope.wake_at(due);
    }
    Ok(is_due)
}

/// Whether a copy has the values of the original, and their age.
fn matches_original(copy: &Value, original: &Value) -> bool {
    let same_mark = |mark| copy["metadata"]["annotations"][mark] == original["metadata"]["annotations"][mark];
    drift::has_entries(&copy["data"], &original["data"])
        && [well_known::GENERATED_AT, well_known::CERTIFIES].into_iter().all(same_mark)
}

/// Copies the values of a generated Secret, and their age, into a manifest. Adopting a Secret must not change the
/// password that it was retained for.
pub(crate) fn keep_generated_values(live: &Value, manifest: &mut Value) {
    if let Some(data) = live["data"].as_object() {
        json::map_at(manifest, "data").extend(data.clone());
    }
    for mark in [well_known::GENERATED_AT, well_known::CERTIFIES] {
        let path = ["metadata", "annotations", mark];
        match json::get(live, &path) {
            Value::Null => drop(json::remove(manifest, &path)),
            value => *json::slot(manifest, &path) = value.clone(),
        }
    }
}
