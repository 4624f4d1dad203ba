//! Secrets whose values we make up: their certificates, and when they are made anew.

use std::time::Duration;

use jiff::Timestamp;
use orkestra_template::to_text;
use serde_json::Value;

use super::Target;
use super::siblings::follows;
use crate::expr::Scope;
use crate::json::strings;
use crate::operator::steps::Entry;
use crate::reconcile::{Pass, certificate, duration};
use crate::schema::Schema;
use crate::{Object, World, json, well_known};

const CERTIFICATE_LIFE: Duration = Duration::from_hours(365 * 24);

/// The certificate that an entry asks for.
struct Order {
    common_name: String,
    hosts: Vec<String>,
    valid_for: Duration,
}

impl Order {
    fn of(entry: &Entry, default_name: &str, scope: &Scope<'_>) -> Result<Option<Self>, String> {
        let Some(settings) = &entry.certificate else { return Ok(None) };
        let settings = settings.evaluate_public(scope, Schema::any())?;
        let common_name = strings(&settings["commonName"]).pop().unwrap_or_else(|| default_name.to_owned());
        let mut hosts = strings(&settings["dnsNames"]);
        // Clients look only at the alternative names.
        if hosts.is_empty() {
            hosts.push(common_name.clone());
        }
        let valid_for = match &*to_text(&settings["validFor"]) {
            "" => rotation(entry, scope)?.unwrap_or(CERTIFICATE_LIFE),
            text => orkestra_katalog::parse_duration(text)
                .ok()
                .filter(|valid_for| !valid_for.is_zero())
                .ok_or_else(|| {
                    scope.error(entry.span, &format!("tls.validFor: {text} is not a duration such as 90d"))
                })?,
        };
        Ok(Some(Self { common_name, hosts, valid_for }))
    }

    fn names(&self) -> String {
        format!("{}: {}", self.common_name, self.hosts.join(", "))
    }
}

fn rotation(entry: &Entry, scope: &Scope<'_>) -> Result<Option<Duration>, String> {
    entry.rotate_after.as_ref().map_or(Ok(None), |text| duration(text, scope))
}

impl<W: World> Pass<'_, W> {
    fn order(&mut self, entry: &Entry, target: &Target) -> Result<Option<Order>, String> {
        // The copies in `toNamespaces` are one certificate, whose name must not change with that list.
        let namespace = match (&entry.to_namespaces, self.cr().namespace()) {
            (None, _) => &target.place.namespace,
            (Some(_), "") => "default",
            (Some(_), home) => home,
        };
        let name = format!("{}.{namespace}.svc", target.place.name);
        self.scope.within(entry.import, &target.bindings, |scope| Order::of(entry, &name, scope))
    }

    /// Adds the certificate to a Secret's manifest, and what tells later reconciles when to renew it.
    pub(super) fn generate(
        &mut self,
        entry: &Entry,
        target: &Target,
        secret: &mut Value,
    ) -> Result<(), String> {
        if let Some(original) = &target.original {
            json::map(secret).remove("data");
            keep_generated_values(&original.value(), secret);
            return Ok(());
        }
        let now = self.world.now();
        if let Some(order) = self.order(entry, target)? {
            *json::slot(secret, &["metadata", "annotations", well_known::CERTIFIES]) = order.names().into();
            secret["data"] = certificate::issue(&order.common_name, order.hosts, now, order.valid_for)
                .map_err(|error| {
                    self.scope.error(entry.span, &format!("cannot make the certificate: {error}"))
                })?;
        }
        if entry.rotate_after.is_some() || entry.certificate.is_some() {
            *json::slot(secret, &["metadata", "annotations", well_known::GENERATED_AT]) =
                format!("{now:.0}").into();
        }
        Ok(())
    }

    /// How long a generated Secret lives. A certificate is renewed before it expires.
    pub(super) fn lifetime(&mut self, entry: &Entry, target: &Target) -> Result<Option<Duration>, String> {
        let renewal = self.order(entry, target)?.map(|order| order.valid_for / 10 * 9);
        let rotation = self.scope.within(entry.import, &target.bindings, |scope| rotation(entry, scope))?;
        Ok(rotation.into_iter().chain(renewal).min())
    }

    /// Whether a Secret is too old, certifies other names than its entry now asks for, or differs from its original.
    pub(super) fn is_due_for_renewal(
        &mut self,
        entry: &Entry,
        target: &Target,
        live: &Object,
    ) -> Result<bool, String> {
        if let Some(original) = &target.original {
            return Ok(!follows(&live.value(), &original.value()));
        }
        let Some(lifetime) = self.lifetime(entry, target)? else { return Ok(false) };
        let metadata = &live.value()["metadata"];
        let certified = metadata["annotations"][well_known::CERTIFIES].as_str();
        if self.order(entry, target)?.zip(certified).is_some_and(|(order, names)| order.names() != names) {
            return Ok(true);
        }
        let made = [&["annotations", well_known::GENERATED_AT][..], &["creationTimestamp"]]
            .map(|path| json::text(metadata, path).parse::<Timestamp>());
        let Some(due) = made.into_iter().flatten().next().and_then(|made| made.checked_add(lifetime).ok())
        else {
            return Ok(false);
        };
        let is_due = due <= self.world.now();
        if !is_due {
            self.scope.wake_at(due);
        }
        Ok(is_due)
    }
}

/// Adopting a generated Secret must not change the password that it was retained for, nor its age.
pub(super) fn keep_generated_values(live: &Value, manifest: &mut Value) {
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
