//! Which Events one CR is owed: news at once and in order, repeats as a slowly rising count.

use std::collections::VecDeque;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::History;
use super::manifest::{self, ActiveEvent, EventObject, Reporter, SKIPPED};
use crate::Object;
use crate::rate_limit::RateLimit;

const BURST: u32 = 20;
const INTERVAL: SignedDuration = SignedDuration::from_secs(5);
const FIRST_REPEAT_GAP: SignedDuration = SignedDuration::from_secs(10);
const LAST_REPEAT_GAP: SignedDuration = SignedDuration::from_mins(30);
/// How long the server keeps an Event by default.
const EXPIRY: SignedDuration = SignedDuration::from_hours(1);
const FIRST_RETRY: SignedDuration = SignedDuration::from_millis(250);
const LAST_RETRY: SignedDuration = SignedDuration::from_mins(1);

/// The Events of one CR, told and owed.
#[derive(Debug, Default)]
pub struct Recorder {
    series: Vec<Series>,
    /// In order, so that the newest Event in the cluster is also the latest truth.
    unwritten: VecDeque<(EventObject, Timestamp)>,
    /// Until the first reconcile.
    history: Option<History>,
    /// From a start until a reconcile has succeeded, and so has shown every occurrence that there is.
    is_resuming: bool,
    retry: Option<(Timestamp, SignedDuration)>,
    last_unique: u64,
}

#[derive(Debug)]
struct Series {
    object: EventObject,
    is_active: bool,
    rate_limit: RateLimit,
    count: u32,
    stored_count: u32,
    gap: SignedDuration,
    next_raise: Timestamp,
}

/// A finished pass, as far as Events are concerned.
#[derive(Debug, Clone, Copy)]
pub struct Reconciled<'a> {
    /// The CR as the reconcile left it.
    pub cr: &'a Object,
    /// The events whose gates held.
    pub active: &'a [ActiveEvent],
    /// Whether the reconcile failed or wrote something; only then does a repeat count.
    pub eventful: bool,
    /// Whether the reconcile succeeded.
    pub succeeded: bool,
    /// Whether a gate held it back, so that it says nothing of the declared events.
    pub gated: bool,
    /// Whether status is written, and so records the occurrences that were told.
    pub has_record: bool,
    /// The time.
    pub now: Timestamp,
}

/// One request that is due.
#[derive(Debug)]
pub struct EventWrite {
    /// The Event's namespace.
    pub namespace: String,
    /// The Event's name.
    pub name: String,
    /// A whole Event, or a merge patch if `raises` is set.
    pub body: Value,
    /// The count that a patch raises the Event to.
    pub raises: Option<u32>,
    /// What it says.
    pub event: ActiveEvent,
    /// Whether it only replaces an expired Event, and so goes behind all other work.
    pub restores: bool,
}

/// What became of a [`EventWrite`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WriteResult {
    /// It was stored, or never can be.
    Done,
    /// The Event to patch is gone.
    Expired,
    /// It may succeed later.
    Failed,
}

impl Recorder {
    /// A ledger that goes on from an earlier run.
    pub fn resume(history: History) -> Self {
        Self { history: Some(history), is_resuming: true, ..Self::default() }
    }

    /// Sorts a reconcile's events into news and repeats, and returns how many Events that has saved.
    pub fn record(&mut self, reconciled: Reconciled<'_>) -> u64 {
        let Reconciled { cr, active, eventful, succeeded, gated, has_record, now } = reconciled;
        let may_have_forgotten = self.is_resuming && !has_record;
        self.is_resuming &= !succeeded;
        let (history, mut saved) = (self.history.take(), 0);
        for series in &mut self.series {
            let name = &series.object.event.name;
            let is_unevaluated = gated && name.strip_suffix(SKIPPED) != Some(&cr.type_ref().kind);
            series.is_active &= is_unevaluated || active.iter().any(|event| event.name == *name);
        }
        for event in active {
            let known = self.series.iter_mut().find(|series| series.object.event.name == event.name);
            if let Some(series) = known.filter(|series| series.is_repeated_by(event, cr.generation)) {
                let repeats = eventful && event.occurred.is_none();
                series.count = series.count.saturating_add(repeats.into());
                saved += u64::from(repeats);
                continue;
            }
            let unevaluated = self.series.iter().filter(|series| gated && series.is_active);
            let others = active.iter().chain(unevaluated.map(|series| &series.object.event));
            let others: Vec<_> =
                others.filter(|other| other.name != event.name).map(|other| &*other.name).collect();
            let others_active = others.join(",");
            let mut object = EventObject {
                event: event.clone(),
                object_name: match event.occurred {
                    Some(time) => manifest::occurrence_name(cr, &event.name, time),
                    None => self.unique_name(cr, now),
                },
                time: now,
                generation: cr.generation,
                others_active,
                repeat: false,
            };
            if let Some(recorded) =
                history.as_ref().and_then(|history| history.recorded(event, active, cr.generation))
            {
                object.object_name.clone_from(&recorded.object_name);
                self.begin_series(object, recorded.count);
                continue;
            }
            // Its Event would have expired, so nothing shows that it was told. Every start would tell it again.
            if may_have_forgotten && event.occurred.is_some_and(|time| now.duration_since(time) > EXPIRY) {
                self.begin_series(object, 1);
                continue;
            }
            object.repeat = event.occurred.is_none()
                && history.as_ref().is_some_and(|history| history.lacks(event))
                && cr.status_written.is_some_and(|written| now.duration_since(written) > EXPIRY);
            let queued = self.unwritten.len() + 1;
            self.enqueue(object);
            saved += (queued - self.unwritten.len()) as u64;
        }
        self.history = history.filter(|_| gated);
        saved
    }

    /// Makes news of every event that holds in the next reconcile, because something else was the last word.
    pub fn record_again(&mut self) {
        self.history = None;
        self.series.iter_mut().for_each(|series| series.is_active = false);
    }

    /// The name and the latest time of each occurrence whose Event is no longer owed.
    pub(crate) fn recorded_occurrences(&self) -> Vec<(String, Timestamp)> {
        let is_unwritten = |object: &EventObject| {
            self.unwritten.iter().any(|(queued, _)| queued.object_name == object.object_name)
        };
        let recorded = self.series.iter().map(|series| &series.object).filter(|object| !is_unwritten(object));
        recorded
            .filter_map(|object| object.event.occurred.map(|time| (object.event.name.clone(), time)))
            .collect()
    }

    /// When a request is next due.
    pub fn next_due(&self) -> Option<Timestamp> {
        let due = match self.unwritten.is_empty() {
            true => self.series.iter().filter_map(Series::raise_due).min(),
            false => self.writable().map(|(_, due)| *due).min(),
        }?;
        Some(self.retry.map_or(due, |(retry, _)| retry.max(due)))
    }

    /// Whether news is yet to be written.
    pub fn has_new_events(&self) -> bool {
        self.unwritten.iter().any(|(object, _)| !object.repeat)
    }

    /// The name of an event whose news has to wait for its turn.
    pub fn slowed(&self, now: Timestamp) -> Option<&str> {
        self.unwritten.iter().find(|(_, due)| *due > now).map(|(object, _)| &*object.event.name)
    }

    /// The next request to send, if one is due.
    pub fn dispatch(&self, cr: &Object, reporter: Reporter<'_>, now: Timestamp) -> Option<EventWrite> {
        self.next_due().filter(|due| *due <= now)?;
        let (object, raises) = match self.writable().find(|(_, due)| *due <= now) {
            Some((object, _)) => (object, None),
            None => {
                let series =
                    self.series.iter().find(|series| series.raise_due().is_some_and(|due| due <= now))?;
                (&series.object, Some(series.count))
            }
        };
        Some(EventWrite {
            namespace: manifest::namespace_for(cr).to_owned(),
            name: object.object_name.clone(),
            body: match raises {
                Some(count) => json!({"series": manifest::series(count, now)}),
                None => object.manifest(cr, reporter),
            },
            raises,
            event: object.event.clone(),
            restores: object.repeat && raises.is_none(),
        })
    }

    /// Books the result of a request.
    pub fn settle(&mut self, dispatch: &EventWrite, result: WriteResult, cr: &Object, now: Timestamp) {
        if result == WriteResult::Failed {
            let wait = self.retry.map_or(FIRST_RETRY, |(_, wait)| (wait * 2).min(LAST_RETRY));
            self.retry = Some((now + wait, wait));
            return;
        }
        self.retry = None;
        self.unwritten.retain(|(object, _)| object.object_name != dispatch.name);
        self.unwritten.shrink_to_fit();
        let Some(count) = dispatch.raises else { return };
        let object_name = self.unique_name(cr, now);
        let Some(series) = self.series.iter_mut().find(|series| series.object.object_name == dispatch.name)
        else {
            return;
        };
        series.stored_count = count;
        series.gap = (series.gap * 2).min(LAST_REPEAT_GAP);
        series.next_raise = now + series.gap;
        if result == WriteResult::Expired {
            series.object = EventObject { object_name, time: now, repeat: true, ..series.object.clone() };
            self.unwritten.push_back((series.object.clone(), now));
        }
    }

    /// News may overtake a delayed Event only while that one is still true, and never an occurrence.
    fn writable(&self) -> impl Iterator<Item = &(EventObject, Timestamp)> {
        let still_true = |object: &EventObject| {
            object.event.occurred.is_none()
                && self
                    .series
                    .iter()
                    .any(|series| series.is_active && series.object.object_name == object.object_name)
        };
        let barrier = self.unwritten.iter().position(|(object, _)| !still_true(object));
        self.unwritten.iter().take(barrier.map_or(usize::MAX, |at| at + 1))
    }

    fn enqueue(&mut self, object: EventObject) {
        let now = object.time;
        let same_event = |(queued, _): &(EventObject, Timestamp)| queued.event.name == object.event.name;
        // Newer news takes the place in time of news that is waiting for its turn.
        let waiting = self.unwritten.iter().position(|queued| same_event(queued) && queued.1 > now);
        let reserved = waiting.and_then(|at| self.unwritten.remove(at)).map(|(_, due)| due);
        if self.unwritten.iter().filter(|queued| same_event(queued)).count() >= BURST as usize
            && let Some(oldest) = self.unwritten.iter().position(same_event)
        {
            self.unwritten.remove(oldest);
        }
        let series = self.begin_series(object.clone(), if object.repeat { 2 } else { 1 });
        let due = reserved.unwrap_or_else(|| series.rate_limit.spend(BURST, INTERVAL, now));
        self.unwritten.push_back((object, due));
    }

    fn begin_series(&mut self, object: EventObject, count: u32) -> &mut Series {
        let earlier = self.series.iter().position(|series| series.object.event.name == object.event.name);
        let rate_limit = earlier.map(|at| self.series.remove(at).rate_limit).unwrap_or_default();
        let next_raise = object.time + FIRST_REPEAT_GAP;
        self.series.reserve_exact(1);
        self.series.push_mut(Series {
            object,
            is_active: true,
            rate_limit,
            count,
            stored_count: count,
            gap: FIRST_REPEAT_GAP,
            next_raise,
        })
    }

    /// Rises with time, so names sort as they were made; the uid keeps CRs of one name apart.
    fn unique_name(&mut self, cr: &Object, now: Timestamp) -> String {
        let salt = cr.uid.bytes().fold(0_u64, |salt, byte| (salt * 31 + u64::from(byte)) % 997);
        let nanoseconds = u64::try_from(now.as_nanosecond()).unwrap_or(0);
        self.last_unique = (nanoseconds + salt).max(self.last_unique + 1);
        manifest::object_name(cr.name(), self.last_unique)
    }
}

impl Series {
    fn is_repeated_by(&self, event: &ActiveEvent, generation: i64) -> bool {
        let recorded = &self.object;
        if event.occurred.is_some() {
            return recorded.event.occurred == event.occurred;
        }
        self.is_active
            && recorded.generation == generation
            && recorded.event.message == event.message
            && recorded.event.reason == event.reason
    }

    fn raise_due(&self) -> Option<Timestamp> {
        (self.is_active && self.count > self.stored_count).then_some(self.next_raise)
    }
}

#[cfg(test)]
mod tests;
