//! Turns what templates give into the typed values that a reconcile needs: durations, times and names.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use orkestra_katalog::Span;

use crate::expr::{Needs, Scope, Text};
use crate::schema::Kind;
use crate::{Object, ObjectRef, json, object};

/// The duration that a text gives, or none if it is empty or zero.
pub(crate) fn duration(text: &Text, scope: &Scope<'_>) -> Result<Option<Duration>, String> {
    let rendered = text.render_public(scope)?;
    if rendered.is_empty() {
        return Ok(None);
    }
    let duration =
        orkestra_katalog::parse_duration(&rendered).map_err(|problem| text.error(scope, &problem))?;
    Ok(Some(duration).filter(|duration| !duration.is_zero()))
}

/// Parses the value of `occurredAt`.
pub fn parse_time(text: &str) -> Result<Timestamp, String> {
    text.parse().map_err(|_| format!("{text:?} is not a time such as 2026-03-04T10:30:00Z"))
}

/// The rendered text, or `fallback` if there is none or it is empty.
pub(crate) fn rendered_or(text: Option<&Text>, fallback: &str, scope: &Scope<'_>) -> Result<String, String> {
    let rendered = text.map(|text| text.render_nonsecret(scope)).transpose()?;
    Ok(rendered.filter(|text| !text.is_empty()).unwrap_or_else(|| fallback.to_owned()))
}

pub(crate) fn needs_of(text: Option<&Text>) -> Needs {
    text.map(Text::needs).unwrap_or_default()
}

/// The `file:line:column` of something in the Katalog.
pub(crate) fn location(scope: &Scope<'_>, span: Span) -> String {
    scope.definitions.sources.location(span).to_string()
}

/// The namespace of a CR's children where their declaration names none.
pub(crate) fn default_namespace(cr: &Object) -> &str {
    if cr.namespace().is_empty() { "default" } else { cr.namespace() }
}

/// A reference whose namespace and name are safe to put into a URL.
pub(crate) fn checked_ref(kind: &Arc<Kind>, namespace: &str, name: &str) -> Result<ObjectRef, String> {
    let problem = match name {
        "" => "its name is empty".to_owned(),
        _ if !object::is_name(name) => format!("{:?} is not a valid name", json::shorten(name, 300)),
        _ if kind.namespaced && !object::is_name(namespace) => {
            format!("{:?} is not a valid namespace", json::shorten(namespace, 80))
        }
        _ => return Ok(ObjectRef::new(kind, namespace, name)),
    };
    Err(format!("cannot name this {}: {problem}", kind.type_ref.kind))
}
