//! The occurrences of one subscription, from the Events that exist and from their copies.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::copies::Copies;
use super::{Found, Observed, Occurrence, Subscription, Topic};
use crate::Object;
use crate::object::EventKey;
use crate::schema::Kind;

/// Which occurrences a CR asks for.
pub struct Query<'a> {
    /// Those of these topics.
    pub topics: &'a [Topic],
    /// Those that arrived at this time or later.
    pub since: Timestamp,
    /// And these, whenever they arrived.
    pub keys: &'a [EventKey],
    /// The namespace whose copies it may read.
    pub namespace: &'a str,
}

/// The answer to a [`Query`].
#[derive(Debug, Default)]
pub struct Occurrences {
    /// In the order of delivery.
    pub found: Vec<Found>,
    /// The number of the newest occurrence of any topic.
    pub(crate) seen: u64,
    /// Events that were created within this long before now may be missing. Any may be, if it is unknown.
    pub lag: Option<Duration>,
}

/// Occurrences by topic and time of arrival.
#[derive(Default)]
pub struct OccurrenceIndex {
    entries: HashMap<EventKey, Entry>,
    by_topic: HashMap<Topic, BTreeSet<(Timestamp, EventKey)>>,
    newest: Timestamp,
    last_number: u64,
}

pub(crate) struct Entry {
    pub occurrence: Arc<Occurrence>,
    pub topics: Vec<Topic>,
    /// Rises with each entry, so that a CR can say which it has seen.
    pub number: u64,
    /// How many Events exist for it.
    pub events: u32,
    /// The namespace and the Event of each copy.
    pub copies: Vec<(Arc<str>, Arc<Object>)>,
    /// Whether we have seen its Event. A copy alone counts only in its own namespace, where anyone may have made it.
    is_confirmed: bool,
}

impl OccurrenceIndex {
    /// Adds an Event. If `is_new`, it has just been created, and must not fall behind any CR's position.
    pub fn add_event(&mut self, mut occurrence: Occurrence, topics: Vec<Topic>, is_new: bool) {
        if is_new {
            occurrence.arrived = occurrence.arrived.max(self.newest);
        }
        self.newest = self.newest.max(occurrence.arrived);
        if let Some(Entry { occurrence: known, copies, .. }) = self.entries.get(&occurrence.key) {
            let is_earlier = copies.is_empty() && occurrence.arrived < known.arrived;
            occurrence.arrived = if is_earlier { occurrence.arrived } else { known.arrived };
            occurrence.earliest = occurrence.earliest.min(known.earliest);
            occurrence.order = occurrence.order.min(known.order);
        }
        let entry = self.put(occurrence, topics);
        (entry.events, entry.is_confirmed) = (entry.events + 1, true);
    }

    /// Adds the copies that match the subscription of CRs of this kind, and returns their keys.
    pub fn add_copies(&mut self, copies: &Copies, subscription: &Subscription, kind: &Kind) -> Vec<EventKey> {
        let mut keys = Vec::new();
        for (copy, event) in &copies.occurrences {
            let topics = subscription.topics(Observed(event), kind);
            if !topics.is_empty() {
                keys.push(copy.key);
                self.add_copy(copy.clone(), topics, &copies.namespace);
            }
        }
        keys
    }

    /// A copy never makes an occurrence arrive earlier, which could put it behind a position.
    fn add_copy(&mut self, copy: Occurrence, topics: Vec<Topic>, namespace: &Arc<str>) {
        let mut event = copy.event.clone();
        let entry = match self.entries.get(&copy.key) {
            Some(Entry { occurrence, topics, .. }) => {
                let merged = Occurrence {
                    arrived: copy.arrived.max(occurrence.arrived),
                    earliest: copy.earliest.min(occurrence.earliest),
                    order: copy.order.min(occurrence.order),
                    ..Occurrence::clone(occurrence)
                };
                self.put(merged, topics.clone())
            }
            None => self.put(copy, topics),
        };
        // One Event is kept in memory once.
        if entry.has_seen(&event) {
            event = entry.occurrence.event.clone();
        }
        entry.copies.push((namespace.clone(), event));
    }

    fn put(&mut self, occurrence: Occurrence, topics: Vec<Topic>) -> &mut Entry {
        let (key, old) = (occurrence.key, self.remove(occurrence.key));
        for topic in &topics {
            self.by_topic.entry(topic.clone()).or_default().insert((occurrence.arrived, key));
        }
        let occurrence = Arc::new(occurrence);
        let entry = match old {
            Some(old) => Entry { occurrence, topics, ..old },
            None => {
                let number = self.next_number();
                Entry { occurrence, topics, number, events: 0, copies: Vec::new(), is_confirmed: false }
            }
        };
        self.entries.entry(key).or_insert(entry)
    }

    pub(crate) fn next_number(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }

    pub(crate) fn get(&self, key: EventKey) -> Option<&Entry> {
        self.entries.get(&key)
    }

    pub(crate) fn get_mut(&mut self, key: EventKey) -> Option<&mut Entry> {
        self.entries.get_mut(&key)
    }

    pub(crate) fn remove(&mut self, key: EventKey) -> Option<Entry> {
        let entry = self.entries.remove(&key)?;
        for topic in &entry.topics {
            let Some(keys) = self.by_topic.get_mut(topic) else { continue };
            keys.remove(&(entry.occurrence.arrived, key));
            if keys.is_empty() {
                self.by_topic.remove(topic);
            }
        }
        Some(entry)
    }

    /// The work is in proportion to what is found, not to what is indexed.
    pub fn find(&self, query: &Query<'_>) -> Occurrences {
        let topics = query.topics.iter().filter_map(|topic| self.by_topic.get(topic));
        let recent = topics.flat_map(|keys| keys.range((query.since, EventKey::default())..));
        let named = query.keys.iter().filter_map(|key| self.entries.get(key));
        let named = named.filter(|entry| entry.topics.iter().any(|topic| query.topics.contains(topic)));
        let mut found = Vec::new();
        for entry in recent.filter_map(|(_, key)| self.entries.get(key)).chain(named) {
            let copy = entry.copies.iter().find(|(namespace, _)| **namespace == *query.namespace);
            if copy.is_some() || entry.is_confirmed {
                let occurrence = entry.told_by(copy.map(|(_, event)| event));
                found.push(Found { occurrence, is_copied: copy.is_some() });
            }
        }
        found.sort_unstable_by_key(|one| (one.occurrence.order, one.occurrence.key));
        found.dedup_by_key(|one| one.occurrence.key);
        Occurrences { found, seen: self.last_number, lag: Some(Duration::ZERO) }
    }
}

impl Entry {
    fn has_seen(&self, event: &Object) -> bool {
        self.is_confirmed && event.uid == self.occurrence.event.uid
    }

    /// A copy goes before a re-emission, whose message is rendered anew and which may lack the count of a merge.
    fn told_by(&self, copy: Option<&Arc<Object>>) -> Arc<Occurrence> {
        match copy.filter(|copy| !self.has_seen(copy) && !Arc::ptr_eq(copy, &self.occurrence.event)) {
            Some(copy) => Arc::new(Occurrence { event: copy.clone(), ..Occurrence::clone(&self.occurrence) }),
            None => self.occurrence.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::object::event_record::Position;

    /// A process that has seen some of each occurrence's Events, as such or as copies, and in any order.
    fn view_of(events: &[[Occurrence; 2]], random: &mut fastrand::Rng) -> Vec<Arc<Occurrence>> {
        let (mut index, topics) = (OccurrenceIndex::default(), vec![Topic::sample()]);
        let mut seen = Vec::new();
        for [first, again] in events {
            // The first Event is copied before it expires.
            seen.push((first.clone(), random.bool()));
            seen.extend(random.bool().then(|| (again.clone(), false)));
        }
        random.shuffle(&mut seen);
        for (occurrence, is_copy) in seen {
            match is_copy {
                true => index.add_copy(occurrence, topics.clone(), &"own".into()),
                false => index.add_event(occurrence, topics.clone(), random.u8(..10) == 0),
            }
        }
        let query = Query { topics: &topics, since: Timestamp::MIN, keys: &[], namespace: "own" };
        index.find(&query).found.into_iter().map(|found| found.occurrence).collect()
    }

    #[test]
    fn what_one_process_leaves_pending_is_pending_for_any_other() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let events = Vec::from_iter((0..20).map(|number| {
                let second = random.i64(0..60);
                let first = Occurrence::clone(&Occurrence::sample(number, 0, second));
                let again = Occurrence::sample(100 + number, 0, second + random.i64(0..60));
                [first.clone(), Occurrence { key: first.key, ..Occurrence::clone(&again) }]
            }));
            let (mut position, known) = (Position::default(), view_of(&events, &mut random));
            let left = Vec::from_iter(known.iter().filter(|_| random.u8(..4) == 0).cloned());
            position.advance(&known, &left, None, Some(Duration::ZERO));
            let found = position.pending(&view_of(&events, &mut random));
            assert!(left.iter().all(|one| found.iter().any(|other| other.key == one.key)), "seed {seed}");
        }
    }

    #[test]
    fn a_copy_goes_before_a_re_emission_but_only_in_its_namespace() {
        let (first, topics) = (Occurrence::clone(&Occurrence::sample(1, 0, 10)), vec![Topic::sample()]);
        let again = Occurrence { key: first.key, ..Occurrence::clone(&Occurrence::sample(2, 0, 20)) };
        for is_copy_read_first in [true, false] {
            let mut index = OccurrenceIndex::default();
            for is_copy in [is_copy_read_first, !is_copy_read_first] {
                match is_copy {
                    true => index.add_copy(first.clone(), topics.clone(), &"own".into()),
                    false => index.add_event(again.clone(), topics.clone(), true),
                }
            }
            let uid_in = |namespace| {
                let query = Query { topics: &topics, since: Timestamp::MIN, keys: &[], namespace };
                index.find(&query).found[0].occurrence.event.uid.to_string()
            };
            assert_eq!(["own", "other"].map(uid_in), ["1", "2"]);
        }
    }
}
