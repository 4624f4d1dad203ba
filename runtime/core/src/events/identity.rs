//! The id and the first time of an occurrence, which all of its Events carry.

use jiff::{Timestamp, Unit};
use serde_json::{Value, json};

use crate::{Object, json, well_known};

/// How many of an id's 24 digits stand for the occurrence. The others tie it to its namespace.
const OWN_DIGITS: usize = 16;

/// What tells one occurrence from all others.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Identity {
    pub id: Box<str>,
    pub first_time: Timestamp,
}

impl Identity {
    /// The one that any process derives from the CR's status, for the occurrence that began with this
    /// `episode`, or without one, with this generation.
    pub(crate) fn implied(
        (operator, cr): (&str, &Object),
        event: &str,
        generation: Option<i64>,
        episode: Option<&str>,
        now: Timestamp,
    ) -> Self {
        Self {
            id: id_from(cr, &json!([operator, event, generation, episode])),
            first_time: episode.and_then(|time| time.parse().ok()).or(cr.status_written).unwrap_or(now),
        }
    }

    /// One that no other occurrence has. It outlives the process only in its Event, or in the CR's record.
    pub(crate) fn unique((operator, cr): (&str, &Object), event: &str, number: u64, now: Timestamp) -> Self {
        let whole_microseconds = jiff::TimestampRound::new().smallest(Unit::Microsecond);
        Self {
            id: id_from(cr, &json!([operator, event, cr.version, number])),
            first_time: now.round(whole_microseconds.mode(jiff::RoundMode::Floor)).unwrap_or(now),
        }
    }

    /// Reads it from an Event's annotations. Anyone may write those, and an id ends up in names and headers.
    pub(super) fn parse(id: &str, first_time: &str) -> Option<Self> {
        Some(Self { id: is_id(id).then(|| id.into())?, first_time: first_time.parse().ok()? })
    }

    /// Whether it was made for this namespace. Otherwise a tenant could have another's occurrence taken for a
    /// duplicate, by recording an Event with its id first.
    pub(super) fn is_of(&self, namespace: &str) -> bool {
        self.id
            .split_at_checked(OWN_DIGITS)
            .is_some_and(|(own, check)| check_digits(own, namespace).starts_with(check))
    }
}

fn id_from(cr: &Object, parts: &Value) -> Box<str> {
    let own = &json::hash(&json!([*cr.uid, parts]))[..OWN_DIGITS];
    format!("{own}{:.8}", check_digits(own, namespace_for(cr.namespace()))).into()
}

fn check_digits(own: &str, namespace: &str) -> String {
    well_known::short_hash(&format!("{namespace}/{own}"))
}

/// The server keeps Events about cluster-scoped objects in `default`.
pub(super) fn namespace_for(regarded: &str) -> &str {
    if regarded.is_empty() { "default" } else { regarded }
}

pub(crate) fn is_id(text: &str) -> bool {
    text.len() == 24 && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Reads, schema};

    #[test]
    fn an_id_is_pinned_and_counts_only_in_its_namespace() {
        let text = r#"{"metadata":{"name":"a","namespace":"shop","uid":"u"}}"#;
        let cr =
            Object::decode(&schema::built_in_named("ConfigMap").unwrap(), text, &Reads::default()).unwrap();
        let identity = Identity::implied(("db", &cr), "Ready", Some(1), None, Timestamp::UNIX_EPOCH);
        assert_eq!(&*identity.id, "57ed0998a96dfd8ffd2aae38");
        assert!(identity.is_of("shop") && !identity.is_of("other"));
    }
}
