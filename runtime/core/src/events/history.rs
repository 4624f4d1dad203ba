//! What earlier processes have recorded about a CR, read back from the API server.

use jiff::Timestamp;
use serde_json::Value;

use super::manifest::{EventObject, WORD_LIMIT};
use super::{ActiveEvent, Identity};
use crate::{Reads, json, well_known};

/// The newest Event of each name about one CR.
#[derive(Debug, Clone, Default)]
pub struct History(Vec<RecordedEvent>);

#[derive(Debug, Clone)]
pub struct RecordedEvent {
    name: String,
    pub object_name: String,
    pub count: u32,
    version: u64,
    reason: String,
    message: String,
    generation: i64,
    others_active: String,
    episode: String,
    instance: String,
    /// Absent if an earlier release has written it.
    pub(super) identity: Option<Identity>,
    pub(super) occurrences: u32,
    time: Timestamp,
    /// Whether only the CR still tells of it.
    pub(super) is_expired: bool,
    has_ceased: bool,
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
            &["reportingInstance"],
            &["eventTime"],
            &["series", "count"],
            &["regarding", "uid"],
        ])
    }

    /// Adds one of our Events, in any order.
    pub fn record(&mut self, event: &Value) {
        let text = |path: &[&str]| json::text(event, path).to_owned();
        let annotation = |key: &str| text(&["metadata", "annotations", key]);
        let recorded = RecordedEvent {
            name: text(&["action"]),
            object_name: text(&["metadata", "name"]),
            count: event["series"]["count"].as_u64().and_then(|count| count.try_into().ok()).unwrap_or(1),
            version: text(&["metadata", "resourceVersion"]).parse().unwrap_or(0),
            reason: text(&["reason"]),
            message: text(&["note"]),
            generation: annotation(well_known::GENERATION).parse().unwrap_or(-1),
            others_active: annotation(well_known::HOLDING),
            episode: annotation(well_known::EPISODE),
            instance: text(&["reportingInstance"]),
            identity: Identity::parse(&annotation(well_known::ID), &annotation(well_known::FIRST_TIME)),
            occurrences: annotation(well_known::OCCURRENCES).parse().unwrap_or(1),
            time: text(&["eventTime"]).parse().unwrap_or_default(),
            is_expired: false,
            has_ceased: false,
        };
        self.add(recorded);
    }

    /// Adds an Event that is about to be written, or one that has expired.
    pub(super) fn assume(&mut self, object: &EventObject, is_expired: bool) {
        self.add(RecordedEvent {
            name: object.event.name.clone(),
            object_name: object.object_name.clone(),
            count: object.first_count(),
            version: self.0.iter().map(|known| known.version).max().unwrap_or(0).saturating_add(1),
            reason: object.event.reason.clone(),
            message: object.event.message.clone(),
            generation: object.generation,
            others_active: object.others_active.clone(),
            episode: object.event.episode.clone().unwrap_or_default(),
            instance: String::new(),
            identity: Some(object.identity.clone()),
            occurrences: object.occurrences,
            time: object.time,
            is_expired,
            has_ceased: false,
        });
    }

    /// Notes that these events have been false since their last Event.
    pub(super) fn cease(&mut self, names: &[String]) {
        self.0.iter_mut().for_each(|recorded| recorded.has_ceased |= names.contains(&recorded.name));
    }

    /// Whether this occurrence has an Event, or a later one of its name has.
    pub(super) fn covers(&self, event: &ActiveEvent, generation: i64) -> bool {
        self.latest(&event.name).is_some_and(|recorded| {
            let is_same_episode = recorded.episode == event.episode.as_deref().unwrap_or_default();
            match (&event.identity, event.occurred) {
                (_, Some(_)) => is_same_episode,
                (Some(identity), None) => {
                    recorded.identity.as_ref() == Some(identity)
                        || (recorded.generation >= generation && recorded.time > identity.first_time)
                }
                (None, None) => recorded.generation >= generation && is_same_episode,
            }
        })
    }

    fn add(&mut self, recorded: RecordedEvent) {
        match self.0.iter_mut().find(|known| known.name == recorded.name) {
            Some(known) if known.version < recorded.version => *known = recorded,
            Some(_) => {}
            None => {
                self.0.reserve_exact(1);
                self.0.push(recorded);
            }
        }
    }

    /// Whether an Event of another process than `instance` has become the newest of its name since `earlier`.
    pub fn has_late_event(&self, earlier: &Self, instance: &str) -> bool {
        let instance = json::shorten(instance, WORD_LIMIT);
        self.0.iter().filter(|recorded| recorded.instance != instance).any(|recorded| {
            // Raising the count of a predecessor's Event gives it a new version, and expiry uncovers old ones.
            let known = earlier.latest(&recorded.name);
            known.is_none_or(|known| {
                known.object_name != recorded.object_name && known.version < recorded.version
            })
        })
    }

    /// The newest Event of this name.
    pub(crate) fn latest(&self, name: &str) -> Option<&RecordedEvent> {
        self.0.iter().find(|recorded| recorded.name == name)
    }

    /// The episode of the newest Event of this name, if that is of this generation.
    pub(crate) fn episode(&self, name: &str, generation: i64) -> Option<Timestamp> {
        self.latest(name).filter(|recorded| recorded.generation == generation)?.episode.parse().ok()
    }

    /// Whether no Event of this name is left.
    pub(super) fn lacks(&self, event: &ActiveEvent) -> bool {
        self.0.iter().all(|recorded| recorded.name != event.name)
    }

    /// The Event that already says this, unless a later one shows that it had ceased to be true.
    pub fn recorded(
        &self,
        event: &ActiveEvent,
        active: &[ActiveEvent],
        generation: i64,
    ) -> Option<&RecordedEvent> {
        let recorded = self.0.iter().find(|recorded| recorded.name == event.name)?;
        let is_same_episode = recorded.episode == event.episode.as_deref().unwrap_or_default();
        if event.occurred.is_some() {
            return is_same_episode.then_some(recorded);
        }
        let says_the_same = recorded.message == event.message
            && recorded.reason == event.reason
            && recorded.generation == generation
            && is_same_episode;
        let overtaken = self.0.iter().any(|other| {
            other.version > recorded.version
                && !other.is_expired
                && active.iter().all(|one| one.name != other.name)
                && other.others_active.split(',').all(|name| name != event.name)
        });
        (says_the_same && !overtaken && !recorded.has_ceased).then_some(recorded)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn history(action: &str, name: &str, version: &str, instance: &str) -> History {
        let (mut history, metadata) = (History::default(), json!({"name": name, "resourceVersion": version}));
        history.record(&json!({"metadata": metadata, "action": action, "reportingInstance": instance}));
        history
    }

    #[test]
    fn only_a_new_event_of_another_process_is_late() {
        let earlier = history("Up", "known", "5", "old");
        for (now, is_late) in [
            (history("Up", "late", "6", "old"), true),
            (history("Down", "late", "6", "old"), true),
            (history("Up", "ours", "6", "new"), false),
            (history("Up", "known", "6", "old"), false),
            (history("Up", "uncovered", "4", "old"), false),
        ] {
            assert_eq!(now.has_late_event(&earlier, "new"), is_late, "{now:?}");
        }
    }
}
