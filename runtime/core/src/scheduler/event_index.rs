//! The Events that match one subscription, by topic.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use crate::Object;
use crate::events::{Interest, Topic};

/// Each topic's Events are kept by `resourceVersion`, the order in which the server stored them. Their own times
/// are whatever their writers say.
#[derive(Default)]
pub(super) struct EventIndex(HashMap<Topic, BTreeMap<u64, Arc<Object>>>);

impl EventIndex {
    pub fn insert(&mut self, topics: &[Topic], event: &Arc<Object>) {
        for topic in topics {
            self.0.entry(topic.clone()).or_default().insert(event.version, event.clone());
        }
    }

    /// Returns the topics of which it was the latest Event.
    pub fn remove(&mut self, mut topics: Vec<Topic>, event: &Object) -> Vec<Topic> {
        topics.retain(|topic| {
            let Some(events) = self.0.get_mut(topic) else { return false };
            let was_latest = events.last_key_value().is_some_and(|(version, _)| *version == event.version);
            events.remove(&event.version);
            if events.is_empty() {
                self.0.remove(topic);
            }
            was_latest
        });
        topics
    }

    /// The matches, oldest first.
    pub fn find(&self, interest: &Interest) -> Vec<Arc<Object>> {
        let most = if interest.every { usize::MAX } else { 1 };
        let topics = interest.topics.iter().filter_map(|topic| self.0.get(topic));
        let mut matches: Vec<_> =
            topics.flat_map(|events| events.values().rev().take(most)).cloned().collect();
        matches.sort_by_key(|event| event.version);
        matches
    }
}
