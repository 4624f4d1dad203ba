//! One occurrence as its subscribers see it, however many Events stand for it.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::{Observed, UNDELIVERED};
use crate::object::EventKey;
use crate::{Object, json};

/// An occurrence, and an Event that tells of it.
#[derive(Debug, Clone)]
pub struct Occurrence {
    /// The Event, which may have expired.
    pub event: Arc<Object>,
    /// Stands for its id.
    pub key: EventKey,
    /// When it arrived, in whole seconds of the API server's clock. Positions and retention go by this.
    pub arrived: Timestamp,
    /// The earliest arrival that any process can give it. They differ, since each may have seen other Events or
    /// copies of it, and in another order.
    pub(crate) earliest: Timestamp,
    /// When its first Event was created, and that Event's first known version. It is delivered in this order.
    pub(crate) order: (Timestamp, u64),
    /// When it counts for a window.
    pub(crate) time: Timestamp,
    /// A hash of the object that it regards.
    pub(crate) subject: u64,
    /// Whether it is itself a Warning about undelivered Events.
    pub(crate) reports_undelivered: bool,
}

/// An occurrence, as one CR finds it.
#[derive(Debug, Clone)]
pub struct Found {
    /// The occurrence.
    pub occurrence: Arc<Occurrence>,
    /// Whether the CR's namespace has a copy of it.
    pub is_copied: bool,
}

impl Occurrence {
    /// `value` is that of `event`. A repeat without an id, as earlier releases wrote, names no occurrence.
    pub fn of(event: &Arc<Object>, value: &Value) -> Option<Self> {
        let observed = Observed(value);
        let created: Timestamp = json::text(value, &["metadata", "creationTimestamp"]).parse().ok()?;
        // Only our own writers' times count, and no one's may lie in the future.
        let latest = created.saturating_add(SignedDuration::from_secs(1)).ok()?;
        let time = observed.identity().map(|identity| identity.first_time.min(latest));
        let began = time.and_then(|time| Timestamp::from_second(time.min(created).as_second()).ok());
        let arrived = if observed.is_repeat() { began? } else { created };
        let subject = ["kind", "namespace", "name"].map(|key| json::text(value, &["regarding", key]));
        Some(Self {
            event: event.clone(),
            key: EventKey::of(observed.id()),
            arrived,
            earliest: began.unwrap_or(created),
            order: (arrived, event.version),
            time: time.unwrap_or(created),
            subject: BuildHasherDefault::<DefaultHasher>::default().hash_one(subject),
            reports_undelivered: json::text(value, &["action"]).ends_with(UNDELIVERED),
        })
    }

    /// Its id.
    pub fn id(&self) -> String {
        Observed(&self.event.value()).id().to_owned()
    }

    /// Its reason and what it regards.
    pub fn summary(&self) -> String {
        Observed(&self.event.value()).summary()
    }

    /// Its id and its summary, as messages name it.
    pub(crate) fn name(&self) -> String {
        let value = self.event.value();
        format!("{} ({})", Observed(&value).id(), json::shorten(&Observed(&value).summary(), 200))
    }

    /// What templates see of it.
    pub(crate) fn view(&self) -> Value {
        Observed(&self.event.value()).view()
    }
}

#[cfg(test)]
impl Occurrence {
    /// Another writer's Event with this number as its uid, about the object `subject`.
    pub(super) fn sample(number: usize, subject: usize, second: i64) -> Arc<Self> {
        let kind =
            crate::schema::built_in(&crate::schema::TypeRef::new("events.k8s.io/v1", "Event")).unwrap();
        let value = serde_json::json!({
            "metadata": {
                "name": "e",
                "uid": number.to_string(),
                "resourceVersion": number.to_string(),
                "creationTimestamp": Timestamp::from_second(second).unwrap(),
            },
            "regarding": {"name": subject.to_string()},
        });
        let event = Object::decode(&kind, &value.to_string(), &Observed::reads()).unwrap();
        Arc::new(Self::of(&Arc::new(event), &value).unwrap())
    }
}
