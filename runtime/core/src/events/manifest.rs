//! Our Events, as the API server takes them.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::identity::{self, Identity};
use crate::object::event_record::StoredEvent;
use crate::{Object, json, well_known};

/// The server's limit on an Event's `note`, in bytes.
const NOTE_LIMIT: usize = 1024;
/// The server's limit on `reason`, `action` and `reportingInstance`.
pub const WORD_LIMIT: usize = 128;

/// The condition that says what a reconcile has skipped. With the CR's kind in front, it is also the name of the Warning.
pub const SKIPPED: &str = "Skipped";

/// The condition that names the Events that were set aside or missed. With the CR's kind in front, it is also the
/// name of the Warning.
pub const UNDELIVERED: &str = "Undelivered";

/// An event of `emit.events` whose conditions are true.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ActiveEvent {
    /// Its name in `emit.events`, which is the Event's `action`.
    pub name: String,
    /// Whether it is a Warning.
    pub warning: bool,
    /// Its reason.
    pub reason: String,
    /// Its message, within the server's limit.
    pub message: String,
    /// The last transition of `Ready`, for an event that must have ceased to be true at each transition.
    /// For an occurrence, its time.
    pub episode: Option<String>,
    /// Its `occurredAt`, which makes it an occurrence: only another time makes a new Event.
    pub occurred: Option<Timestamp>,
    /// Whether its message only sums up what has been logged already.
    pub is_summary: bool,
    /// If it is a new occurrence that the CR's record lists: its identity.
    pub(crate) identity: Option<Identity>,
    /// Whether it is a new occurrence that the CR's status implies.
    pub(crate) is_implied: bool,
    /// Whether it may have become true while the CR's status stayed the same.
    pub(crate) is_volatile: bool,
}

impl ActiveEvent {
    pub fn new(name: &str, warning: bool, reason: &str, message: &str) -> Self {
        Self {
            name: json::shorten(name, WORD_LIMIT),
            warning,
            reason: json::shorten(reason, WORD_LIMIT),
            message: json::shorten(message, NOTE_LIMIT),
            episode: None,
            occurred: None,
            is_summary: false,
            identity: None,
            is_implied: false,
            is_volatile: false,
        }
    }

    /// The names of the others in `active`, which its Event lists.
    pub(crate) fn others_in<'a>(&self, active: impl IntoIterator<Item = &'a Self>) -> String {
        let others = active.into_iter().filter(|other| other.name != self.name);
        others.map(|other| &*other.name).collect::<Vec<_>>().join(",")
    }

    /// An occurrence of it, as the CR's record lists it.
    pub(crate) fn stored(&self, identity: &Identity, generation: i64, others_active: &str) -> StoredEvent {
        StoredEvent {
            id: identity.id.to_string(),
            first_time: identity.first_time,
            action: self.name.clone(),
            reason: self.reason.clone(),
            message: self.message.clone(),
            generation,
            episode: self.episode.clone(),
            others_active: others_active.to_owned(),
            unwritten: None,
        }
    }

    /// Its Event about this CR, without labels or annotations.
    pub fn manifest(&self, cr: &Object, object_name: &str, time: Timestamp, instance: &str) -> Value {
        let mut regarding = json!({
            "apiVersion": cr.type_ref().api_version, "kind": cr.type_ref().kind, "name": cr.name(), "uid": *cr.uid,
        });
        if !cr.namespace().is_empty() {
            regarding["namespace"] = cr.namespace().into();
        }
        json!({
            "apiVersion": "events.k8s.io/v1",
            "kind": "Event",
            "metadata": {"name": object_name, "namespace": namespace_for(cr)},
            "eventTime": micro_time(time),
            "type": self.type_name(),
            "reason": self.reason,
            "action": self.name,
            "note": self.message,
            "regarding": regarding,
            "reportingController": well_known::MANAGER,
            "reportingInstance": json::shorten(instance, WORD_LIMIT),
        })
    }

    /// `Warning` or `Normal`.
    pub fn type_name(&self) -> &'static str {
        if self.warning { "Warning" } else { "Normal" }
    }
}

/// Who writes an Event.
#[derive(Debug, Clone, Copy)]
pub struct Reporter<'a> {
    /// The operator's label value.
    pub operator: &'a str,
    /// This process, as `reportingInstance`.
    pub instance: &'a str,
}

/// An Event that is yet to be written.
#[derive(Debug, Clone)]
pub(super) struct EventObject {
    pub event: ActiveEvent,
    pub identity: Identity,
    /// How many occurrences it stands for: its own, and the earlier ones that were merged into it.
    pub occurrences: u32,
    /// Fixed beforehand, so that sending it twice makes one Event.
    pub object_name: String,
    pub time: Timestamp,
    pub generation: i64,
    pub others_active: String,
    pub repeat: bool,
}

impl EventObject {
    pub fn manifest(&self, cr: &Object, reporter: Reporter<'_>) -> Value {
        let mut annotations = json!({
            well_known::GENERATION: self.generation.to_string(),
            well_known::ID: self.identity.id,
            well_known::FIRST_TIME: micro_time(self.identity.first_time),
        });
        if self.occurrences > 1 {
            annotations[well_known::OCCURRENCES] = self.occurrences.to_string().into();
        }
        if !self.others_active.is_empty() {
            annotations[well_known::HOLDING] = self.others_active.clone().into();
        }
        if let Some(episode) = &self.event.episode {
            annotations[well_known::EPISODE] = episode.clone().into();
        }
        let time = self.event.occurred.unwrap_or(self.time);
        let mut event = self.event.manifest(cr, &self.object_name, time, reporter.instance);
        event["metadata"]["labels"] = json!({well_known::OPERATOR: reporter.operator});
        event["metadata"]["annotations"] = annotations;
        if self.repeat {
            event["metadata"]["annotations"][well_known::REPEAT] = "true".into();
        }
        if self.first_count() > 1 {
            event["series"] = series(self.first_count(), self.time);
        }
        event
    }

    /// The count with which it is created.
    pub fn first_count(&self) -> u32 {
        self.occurrences.max(if self.repeat { 2 } else { 1 })
    }
}

pub(super) fn series(count: u32, time: Timestamp) -> Value {
    json!({"count": count.min(i32::MAX.cast_unsigned()), "lastObservedTime": micro_time(time)})
}

/// The namespace of the Events about a CR.
pub fn namespace_for(cr: &Object) -> &str {
    identity::namespace_for(cr.namespace())
}

/// A DNS subdomain, which the CR's own name need not be.
pub(super) fn object_name(cr_name: &str, unique: u64) -> String {
    let plain = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' };
    let prefix: String = cr_name.chars().take(200).map(plain).collect();
    let prefix = prefix.trim_matches('-');
    format!("{}.{unique:016x}", if prefix.is_empty() { "event" } else { prefix })
}

/// The same in every process, so that the server refuses a second Event for one occurrence.
pub(super) fn occurrence_name(cr: &Object, event: &str, time: Timestamp) -> String {
    let start = object_name(cr.name(), u64::try_from(time.as_nanosecond()).unwrap_or(0));
    format!("{start}.{:.10}", json::hash(&json!([*cr.uid, event, time.to_string()])))
}

fn micro_time(time: Timestamp) -> String {
    format!("{time:.6}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_gives_a_dns_subdomain() {
        assert_eq!(object_name("system:Foo.", 1), "system-foo.0000000000000001");
        assert_eq!(object_name(":", 1), "event.0000000000000001");
        assert_eq!(object_name(&"a".repeat(253), 1).len(), 217);
    }
}
