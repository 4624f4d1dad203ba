//! Decides which Events to write about one CR. A new Event is written at once and in order; a repeat raises the
//! count of its series, less and less often.

mod outbox;

use std::collections::{HashSet, VecDeque};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

pub(crate) use self::outbox::Recovered;
use super::manifest::{self, ActiveEvent, EventObject, Reporter, SKIPPED, UNDELIVERED};
use super::{History, Identity};
use crate::rate_limit::RateLimit;
use crate::{ApiError, Object};

const BURST: u32 = 20;
const INTERVAL: SignedDuration = SignedDuration::from_secs(5);
const FIRST_REPEAT_GAP: SignedDuration = SignedDuration::from_secs(10);
const LAST_REPEAT_GAP: SignedDuration = SignedDuration::from_mins(30);
/// How long the server keeps an Event by default.
const EXPIRY: SignedDuration = SignedDuration::from_hours(1);
const FIRST_RETRY: SignedDuration = SignedDuration::from_millis(250);
const LAST_RETRY: SignedDuration = SignedDuration::from_mins(1);

/// The Events about one CR: those that are recorded, and those that are yet to be written.
#[derive(Debug, Default)]
pub struct Recorder {
    series: Vec<Series>,
    /// In order, so that the newest Event in the cluster is also the latest truth.
    unwritten: VecDeque<Queued>,
    /// What earlier processes have recorded. It is kept until the first reconcile that passes its gates.
    history: Option<History>,
    /// True after a start until the first successful reconcile, which is the first to see every occurrence.
    is_resuming: bool,
    retry: Option<(Timestamp, SignedDuration)>,
    /// Added to the time in the names of Events.
    salt: u32,
    last_unique: u64,
    has_recovered: bool,
    /// Whether the CR's record lists an Event as unwritten that is not.
    is_record_outdated: bool,
    was_delayed: bool,
}

/// An Event that is yet to be written.
#[derive(Debug)]
struct Queued {
    object: EventObject,
    due: Timestamp,
    /// Whether the CR's record is to list it.
    is_stored: bool,
}

/// The latest Event of one name, and its repeats.
#[derive(Debug)]
struct Series {
    object: EventObject,
    is_active: bool,
    /// Whether an outdated Event has been stored after its own.
    is_overtaken: bool,
    rate_limit: RateLimit,
    count: u32,
    stored_count: u32,
    gap: SignedDuration,
    next_raise: Timestamp,
}

/// A finished reconcile, as far as Events are concerned.
#[derive(Debug, Clone, Copy)]
pub struct Reconciled<'a> {
    /// The label value of the operator.
    pub operator: &'a str,
    /// The CR as the reconcile left it.
    pub cr: &'a Object,
    /// The events whose conditions are true.
    pub active: &'a [ActiveEvent],
    /// Whether the reconcile failed or wrote something; only then does a repeat count.
    pub counts_as_repeat: bool,
    /// Whether the reconcile succeeded.
    pub succeeded: bool,
    /// Whether a gate stopped it, so that the declared events were not evaluated.
    pub gated: bool,
    /// Whether status is written, and so records the occurrences whose Events are written.
    pub writes_status: bool,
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
    /// A whole Event, or a merge patch if `raised_count` is set.
    pub body: Value,
    /// The count that a patch raises the Event to.
    pub raised_count: Option<u32>,
    /// What it says.
    pub event: ActiveEvent,
    /// Whether it only replaces an expired Event, and so goes behind all other work.
    pub replaces_expired: bool,
}

/// The result of an [`EventWrite`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WriteResult {
    /// It was stored.
    Stored,
    /// An earlier try has stored it, or its Namespace is deleted or being deleted.
    Needless,
    /// It can never be stored.
    Invalid,
    /// The Event to patch is gone.
    Expired,
    /// It may succeed later.
    Failed,
}

impl Recorder {
    /// A recorder that continues where an earlier process stopped.
    pub fn resume(history: History) -> Self {
        Self { history: Some(history), is_resuming: true, ..Self::default() }
    }

    /// Sorts a reconcile's events into new Events and repeats, and returns how many were merged into others.
    pub fn record(&mut self, reconciled: Reconciled<'_>) -> u64 {
        let Reconciled { operator, cr, active, counts_as_repeat, succeeded, gated, writes_status, now } =
            reconciled;
        self.salt = salt(operator, cr);
        let may_have_forgotten = self.is_resuming && !writes_status;
        self.is_resuming &= !succeeded;
        let (history, mut saved) = (self.history.take(), 0);
        for series in &mut self.series {
            let name = &series.object.event.name;
            let is_summary = matches!(name.strip_prefix(&cr.type_ref().kind), Some(SKIPPED | UNDELIVERED));
            let is_unevaluated = gated && !is_summary;
            series.is_active &= is_unevaluated || active.iter().any(|event| event.name == *name);
        }
        for event in active {
            let known = self.series.iter_mut().find(|series| series.object.event.name == event.name);
            if let Some(series) = known.filter(|series| series.is_repeated_by(event, cr.generation)) {
                let repeats = counts_as_repeat && event.occurred.is_none();
                series.count = series.count.saturating_add(repeats.into());
                saved += u64::from(repeats);
                if std::mem::take(&mut series.is_overtaken) && event.occurred.is_none() {
                    let object = EventObject { time: now, repeat: false, ..series.object.clone() };
                    let object_name = self.unique_name(cr, now);
                    self.enqueue(EventObject { object_name, ..object }, now);
                }
                continue;
            }
            let unevaluated = self.series.iter().filter(|series| gated && series.is_active);
            let others_active = event.others_in(active.iter().chain(unevaluated.map(|it| &it.object.event)));
            let recorded =
                history.as_ref().and_then(|history| history.recorded(event, active, cr.generation));
            let has_expired =
                history.as_ref().is_some_and(|history| has_only_expired(history, event, cr, now));
            // Nothing else is known of an Event without an id, or of one that has expired.
            let is_implied = event.is_implied || recorded.is_some() || has_expired;
            let identity = recorded.and_then(|recorded| recorded.identity.clone()).unwrap_or_else(|| {
                self.identity_of(
                    (operator, cr),
                    &ActiveEvent { is_implied, ..event.clone() },
                    cr.generation,
                    now,
                )
            });
            let mut object = EventObject {
                event: ActiveEvent { identity: None, ..event.clone() },
                identity,
                occurrences: recorded.map_or(1, |recorded| recorded.occurrences),
                object_name: match event.occurred {
                    Some(time) => manifest::occurrence_name(cr, &event.name, time),
                    None => self.unique_name(cr, now),
                },
                time: now,
                generation: cr.generation,
                others_active,
                repeat: has_expired || recorded.is_some_and(|recorded| recorded.is_expired),
            };
            if let Some(recorded) = recorded.filter(|recorded| !recorded.is_expired) {
                object.object_name.clone_from(&recorded.object_name);
                self.begin_series(object, recorded.count);
                continue;
            }
            // Its Event would have expired, so nothing shows that it was recorded, and every start would record it again.
            if may_have_forgotten && event.occurred.is_some_and(|time| now.duration_since(time) > EXPIRY) {
                self.begin_series(object, 1);
                continue;
            }
            let queued = self.unwritten.len() + 1;
            self.enqueue(object, now);
            saved += (queued - self.unwritten.len()) as u64;
        }
        self.history = history.filter(|_| gated);
        saved
    }

    /// Records each occurrence that the next reconcile finds going on again, under its id, because an outdated Event
    /// has become the latest.
    pub fn record_again(&mut self) {
        self.history = None;
        self.series.iter_mut().for_each(|series| series.is_overtaken = true);
    }

    /// The name and the latest time of each occurrence whose Event has been written.
    pub(crate) fn recorded_occurrences(&self) -> Vec<(String, Timestamp)> {
        let is_unwritten = |object: &EventObject| {
            self.unwritten.iter().any(|queued| queued.object.object_name == object.object_name)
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
            false => self.writable().map(|queued| queued.due).min(),
        }?;
        Some(self.retry.map_or(due, |(retry, _)| retry.max(due)))
    }

    /// Whether a new Event is yet to be written.
    pub fn has_new_events(&self) -> bool {
        self.unwritten.iter().any(|queued| !queued.object.repeat)
    }

    /// The name of an event whose new Event the rate limit delays.
    pub fn delayed(&self, now: Timestamp) -> Option<&str> {
        self.unwritten.iter().find(|queued| queued.due > now).map(|queued| &*queued.object.event.name)
    }

    /// The next request to send, if one is due.
    pub fn next_write(&self, cr: &Object, reporter: Reporter<'_>, now: Timestamp) -> Option<EventWrite> {
        self.next_due().filter(|due| *due <= now)?;
        let (object, raised_count) = match self.writable().find(|queued| queued.due <= now) {
            Some(queued) => (&queued.object, None),
            None => {
                let series =
                    self.series.iter().find(|series| series.raise_due().is_some_and(|due| due <= now))?;
                (&series.object, Some(series.count))
            }
        };
        Some(EventWrite {
            namespace: manifest::namespace_for(cr).to_owned(),
            name: object.object_name.clone(),
            body: match raised_count {
                Some(count) => json!({"series": manifest::series(count, now)}),
                None => object.manifest(cr, reporter),
            },
            raised_count,
            event: object.event.clone(),
            replaces_expired: object.repeat && raised_count.is_none(),
        })
    }

    /// Takes note of the result of a request.
    pub fn written(&mut self, write: &EventWrite, result: WriteResult, cr: &Object, now: Timestamp) {
        if result == WriteResult::Failed {
            let wait = self.retry.map_or(FIRST_RETRY, |(_, wait)| (wait * 2).min(LAST_RETRY));
            self.retry = Some((now + wait, wait));
            return;
        }
        self.retry = None;
        let is_written = |queued: &Queued| queued.object.object_name == write.name;
        self.is_record_outdated |= self.unwritten.iter().any(|queued| queued.is_stored && is_written(queued));
        self.unwritten.retain(|queued| !is_written(queued));
        self.unwritten.shrink_to_fit();
        let Some(count) = write.raised_count else { return };
        let object_name = self.unique_name(cr, now);
        let Some(series) = self.series.iter_mut().find(|series| series.object.object_name == write.name)
        else {
            return;
        };
        series.stored_count = count;
        series.gap = (series.gap * 2).min(LAST_REPEAT_GAP);
        series.next_raise = now + series.gap;
        if result == WriteResult::Expired {
            series.object = EventObject { object_name, time: now, repeat: true, ..series.object.clone() };
            self.unwritten.push_back(Queued { object: series.object.clone(), due: now, is_stored: false });
        }
    }

    /// A new Event may overtake a delayed Event only while that one is still true, and never an occurrence.
    fn writable(&self) -> impl Iterator<Item = &Queued> {
        let active = self.series.iter().filter(|series| series.is_active);
        let active: HashSet<_> = active.map(|series| &series.object.object_name).collect();
        let still_true =
            |object: &EventObject| object.event.occurred.is_none() && active.contains(&object.object_name);
        let barrier = self.unwritten.iter().position(|queued| !still_true(&queued.object));
        self.unwritten.iter().take(barrier.map_or(usize::MAX, |at| at + 1))
    }

    fn enqueue(&mut self, mut object: EventObject, now: Timestamp) {
        let name = object.event.name.clone();
        let same_event = |queued: &Queued| queued.object.event.name == name;
        // A newer Event replaces one that the rate limit delays, and inherits its time.
        let waiting = self.unwritten.iter().position(|queued| same_event(queued) && queued.due > now);
        let replaced = waiting.and_then(|at| self.unwritten.remove(at));
        replaced.iter().for_each(|replaced| replaced.merge_into(&mut object));
        if self.unwritten.iter().filter(|queued| same_event(queued)).count() >= BURST as usize
            && let Some(oldest) =
                self.unwritten.iter().position(same_event).and_then(|at| self.unwritten.remove(at))
            && let Some(next) = self.unwritten.iter_mut().find(|queued| same_event(queued))
        {
            oldest.merge_into(&mut next.object);
        }
        let series = self.begin_series(object.clone(), object.first_count());
        let due = replaced.map_or_else(|| series.rate_limit.reserve(BURST, INTERVAL, now), |it| it.due);
        self.unwritten.push_back(Queued { object, due, is_stored: false });
    }

    fn series_of(&self, event: &str) -> Option<&Series> {
        self.series.iter().find(|series| series.object.event.name == event)
    }

    fn identity_of(
        &mut self,
        source: (&str, &Object),
        event: &ActiveEvent,
        generation: i64,
        now: Timestamp,
    ) -> Identity {
        let implied =
            |generation| Identity::implied(source, &event.name, generation, event.episode.as_deref(), now);
        match &event.identity {
            Some(identity) => identity.clone(),
            None if event.occurred.is_some() => implied(None),
            None if event.is_implied => implied(Some(generation)),
            None => Identity::unique(source, &event.name, self.next_unique(now), now),
        }
    }

    fn begin_series(&mut self, object: EventObject, count: u32) -> &mut Series {
        let earlier = self.series.iter().position(|series| series.object.event.name == object.event.name);
        let rate_limit = earlier.map(|at| self.series.remove(at).rate_limit).unwrap_or_default();
        let next_raise = object.time + FIRST_REPEAT_GAP;
        self.series.reserve_exact(1);
        self.series.push_mut(Series {
            object,
            is_active: true,
            is_overtaken: false,
            rate_limit,
            count,
            stored_count: count,
            gap: FIRST_REPEAT_GAP,
            next_raise,
        })
    }

    /// Rises with time, so that the names sort in the order of the Events.
    fn unique_name(&mut self, cr: &Object, now: Timestamp) -> String {
        manifest::object_name(cr.name(), self.next_unique(now))
    }

    fn next_unique(&mut self, now: Timestamp) -> u64 {
        let nanoseconds = u64::try_from(now.as_nanosecond()).unwrap_or(0);
        self.last_unique = (nanoseconds + u64::from(self.salt)).max(self.last_unique + 1);
        self.last_unique
    }
}

/// Whether an event that is true at a start has no Event only because that has expired.
fn has_only_expired(history: &History, event: &ActiveEvent, cr: &Object, now: Timestamp) -> bool {
    event.occurred.is_none()
        && !event.is_volatile
        && history.lacks(event)
        && cr.status_written.is_some_and(|written| now.duration_since(written) > EXPIRY)
}

impl Queued {
    /// Counts its occurrences in the Event that takes its place.
    fn merge_into(&self, later: &mut EventObject) {
        if !self.object.repeat {
            later.occurrences = later.occurrences.saturating_add(self.object.occurrences);
        }
    }
}

/// Up to a second, in nanoseconds. It keeps apart the Events that two operators, or two CRs of one name, record
/// at the same instant, as they do in a simulation.
fn salt(operator: &str, cr: &Object) -> u32 {
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one((operator, &cr.uid));
    (hash % 1_000_000_000) as u32
}

impl WriteResult {
    /// Classifies the API server's answer to a write.
    pub fn of(write: &EventWrite, answer: &Result<(), ApiError>) -> Self {
        match answer {
            Ok(()) => Self::Stored,
            Err(ApiError { code: 404, .. }) if write.raised_count.is_some() => Self::Expired,
            Err(ApiError { code: 404 | 409, .. }) => Self::Needless,
            Err(ApiError { code: 403, message }) if message.contains(ApiError::NAMESPACE_TERMINATING) => {
                Self::Needless
            }
            Err(ApiError { code: 400 | 413 | 422, .. }) => Self::Invalid,
            Err(_) => Self::Failed,
        }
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
