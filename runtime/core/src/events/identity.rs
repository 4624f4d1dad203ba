//! The id and the first time of an occurrence, which all of its Events carry.

use jiff::{Timestamp, Unit};
use serde_json::json;

use crate::{Object, json};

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
            id: json::hash(&json!([*cr.uid, operator, event, generation, episode])).into(),
            first_time: episode.and_then(|time| time.parse().ok()).or(cr.status_written).unwrap_or(now),
        }
    }

    /// One that no other occurrence has. It outlives the process only in its Event, or in the CR's record.
    pub(crate) fn unique((operator, cr): (&str, &Object), event: &str, number: u64, now: Timestamp) -> Self {
        let whole_microseconds = jiff::TimestampRound::new().smallest(Unit::Microsecond);
        Self {
            id: json::hash(&json!([*cr.uid, operator, event, cr.version, number])).into(),
            first_time: now.round(whole_microseconds.mode(jiff::RoundMode::Floor)).unwrap_or(now),
        }
    }

    /// Reads it from an Event's annotations. Anyone may write those, and an id ends up in names and headers.
    pub(super) fn parse(id: &str, first_time: &str) -> Option<Self> {
        Some(Self { id: is_id(id).then(|| id.into())?, first_time: first_time.parse().ok()? })
    }
}

pub(crate) fn is_id(text: &str) -> bool {
    text.len() == 24 && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}
