//! The Events of one subscription, and the CRs that follow them, both indexed by topic.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use orkestra_core::events::{Interest, Observed, Subscription, Topic};
use orkestra_core::reconcile::GateInput;
use orkestra_core::schema::Kind;
use orkestra_core::{Object, Operator, Uid, events};
use parking_lot::Mutex;
use prometheus::IntCounter;

use super::audience::{Audience, Held};
use super::desk::Desk;
use super::journal;
use super::papers::Wake;
use super::spur::Spur;
use crate::host::System;
use crate::informer::{Change, Listener};
use crate::shared::EventLogger;

/// Anyone can put an operator's label on an Event.
const MOST_PRODUCERS_COUNTED: usize = 256;

pub struct Board {
    operator: Arc<Operator>,
    index: usize,
    primary: Arc<Kind>,
    desk: Arc<Desk>,
    event_logger: Arc<EventLogger>,
    observed: IntCounter,
    /// How many Events were heard, by the label of their operator; empty for all others.
    heard: Mutex<HashMap<Box<str>, u64>>,
    /// By version, the order in which the server stored them; their own times are the writer's word.
    events: Mutex<HashMap<Topic, BTreeMap<u64, Arc<Object>>>>,
    audience: Arc<Audience<Topic>>,
}

impl Board {
    pub fn new(
        operator: Arc<Operator>,
        index: usize,
        primary: Arc<Kind>,
        desk: Arc<Desk>,
        event_logger: Arc<EventLogger>,
        observed: IntCounter,
    ) -> Self {
        Self {
            operator,
            index,
            primary,
            desk,
            event_logger,
            observed,
            heard: Mutex::default(),
            events: Mutex::default(),
            audience: Arc::default(),
        }
    }

    /// The matches, oldest first. The CR joins the audience first, so that it misses nothing between.
    pub fn follow(&self, interest: &Interest, cr: &Uid, held: &mut Vec<Held>) -> Vec<Arc<Object>> {
        held.extend(interest.topics.iter().map(|topic| self.audience.join(topic.clone(), cr)));
        let events = self.events.lock();
        let most = if interest.every { usize::MAX } else { 1 };
        let topics = interest.topics.iter().filter_map(|topic| events.get(topic));
        let mut matches: Vec<_> =
            topics.flat_map(|events| events.values().rev().take(most)).cloned().collect();
        matches.sort_by_key(|event| event.version);
        matches
    }

    /// How many Events it has heard from the operator with this label, or from anyone.
    pub fn heard(&self, producer: Option<&str>) -> u64 {
        let heard = self.heard.lock();
        producer.map_or_else(|| heard.values().sum(), |label| heard.get(label).copied().unwrap_or(0))
    }

    fn count(&self, event: &Object) {
        self.observed.inc();
        let mut heard = self.heard.lock();
        let has_room = |label: &&str| heard.len() < MOST_PRODUCERS_COUNTED || heard.contains_key(*label);
        let label = event.ownership.operator.as_deref().filter(has_room).unwrap_or_default();
        *heard.entry(label.into()).or_default() += 1;
    }

    fn subscription(&self) -> &Subscription {
        &self.operator.subscriptions[self.index]
    }

    fn topics(&self, event: &Object) -> Vec<Topic> {
        self.subscription().topics(Observed(&event.value()), &self.primary)
    }

    /// Files a change, and returns the topics whose latest Event it has removed.
    fn file(&self, change: &Change) -> Vec<Topic> {
        let [old, new] =
            [&change.old, &change.new].map(|event| event.as_ref().map(|event| (self.topics(event), event)));
        let mut by_topic = self.events.lock();
        let mut lost_latest = Vec::new();
        if let Some((topics, event)) = old {
            for topic in topics {
                let Some(events) = by_topic.get_mut(&topic) else { continue };
                let was_latest =
                    events.last_key_value().is_some_and(|(version, _)| *version == event.version);
                events.remove(&event.version);
                if events.is_empty() {
                    by_topic.remove(&topic);
                }
                lost_latest.extend(was_latest.then_some(topic));
            }
        }
        if let Some((topics, event)) = new {
            for topic in topics {
                by_topic.entry(topic).or_default().insert(event.version, event.clone());
            }
        }
        lost_latest
    }

    fn followers(&self, topics: &[Topic]) -> HashSet<Uid> {
        topics.iter().flat_map(|topic| self.audience.of(topic)).collect()
    }
}

impl Listener for Board {
    fn changed(&self, change: &Change, initial: bool) {
        let lost_latest = self.file(change);
        let Some((how, event)) = change.as_observed().filter(|_| !initial) else { return };
        let Subscription { name, trigger, is_read, .. } = self.subscription();
        let value = event.value();
        let topics = self.subscription().topics(Observed(&value), &self.primary);
        if topics.is_empty() {
            return;
        }
        if trigger.fires_on(how) && self.operator.admits(trigger, &value, Some(name), &System) {
            self.count(event);
            self.event_logger.settle(event.name(), true);
            let cause = GateInput { admitted: trigger.has_gate(), ..Wake::CARRY_ON.cause };
            let woken = self.desk.wake(
                self.followers(&topics),
                Wake { cause, prompted: true, ..Wake::default() },
                &Spur::Event(event.clone()),
                None,
            );
            journal::heard(&self.operator, name, how, Observed(&value), woken);
        } else if how == events::Change::Delete && *is_read {
            self.desk.wake(self.followers(&lost_latest), Wake::CARRY_ON, &Spur::Expired(event.clone()), None);
        }
    }

    fn sync_state_changed(&self) {
        self.desk.wake_all();
    }

    fn wants(&self, event: &Object) -> bool {
        self.subscription().matches(Observed(&event.value()))
    }
}
