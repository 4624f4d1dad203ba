//! What an earlier run told about a CR, read back from its Events.

use serde_json::Value;

use super::Holding;
use crate::{Reads, json, marks};

/// The newest Event of each name about one CR.
#[derive(Debug, Default)]
pub struct History(Vec<Past>);

#[derive(Debug)]
pub(crate) struct Past {
    name: String,
    pub object_name: String,
    pub count: u32,
    version: u64,
    reason: String,
    message: String,
    generation: i64,
    others_holding: String,
    episode: String,
}

impl History {
    /// What [`Self::record`] reads of an Event, and the uid of its CR.
    pub fn reads() -> Reads {
        Reads::of(&[
            &["metadata", "name"],
            &["metadata", "resourceVersion"],
            &["metadata", "annotations"],
            &["action"],
            &["reason"],
            &["note"],
            &["series", "count"],
            &["regarding", "uid"],
        ])
    }

    /// Adds one of our Events, in any order.
    pub fn record(&mut self, event: &Value) {
        let text = |path: &[&str]| json::text(event, path).to_owned();
        let annotation = |key: &str| text(&["metadata", "annotations", key]);
        let past = Past {
            name: text(&["action"]),
            object_name: text(&["metadata", "name"]),
            count: event["series"]["count"].as_u64().and_then(|count| count.try_into().ok()).unwrap_or(1),
            version: text(&["metadata", "resourceVersion"]).parse().unwrap_or(0),
            reason: text(&["reason"]),
            message: text(&["note"]),
            generation: annotation(marks::GENERATION).parse().unwrap_or(-1),
            others_holding: annotation(marks::HOLDING),
            episode: annotation(marks::EPISODE),
        };
        match self.0.iter_mut().find(|known| known.name == past.name) {
            Some(known) if known.version < past.version => *known = past,
            Some(_) => {}
            None => self.0.push(past),
        }
    }

    /// The newest Event of this name.
    pub(crate) fn latest(&self, name: &str) -> Option<&Past> {
        self.0.iter().find(|past| past.name == name)
    }

    /// Whether no Event of this name is left.
    pub(super) fn lacks(&self, event: &Holding) -> bool {
        self.0.iter().all(|past| past.name != event.name)
    }

    /// The Event that already says this, unless a later one shows that it had ceased to hold.
    pub(crate) fn told(&self, event: &Holding, holding: &[Holding], generation: i64) -> Option<&Past> {
        let past = self.0.iter().find(|past| past.name == event.name)?;
        let says_the_same = past.message == event.message
            && past.reason == event.reason
            && past.generation == generation
            && past.episode == event.episode.as_deref().unwrap_or_default();
        let overtaken = self.0.iter().any(|other| {
            other.version > past.version
                && holding.iter().all(|held| held.name != other.name)
                && other.others_holding.split(',').all(|name| name != event.name)
        });
        (says_the_same && !overtaken).then_some(past)
    }
}
