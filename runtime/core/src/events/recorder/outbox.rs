//! What of a recorder must outlive the process.
//!
//! An Event is written after the status, so a crash can fall between the two. The next process then finds the
//! occurrence in one of two places. Most are implied by the status itself, which costs no write. Any other is put
//! into the CR's record before the status, and so is each that is still unwritten when the status moves on.

use jiff::{SignedDuration, Timestamp};

use super::{EXPIRY, Queued, Recorder};
use crate::Object;
use crate::events::manifest::{self, ActiveEvent, EventObject};
use crate::events::{History, Identity};
use crate::object::event_record::StoredEvent;

/// Failures count as lasting once the wait between the tries is this long.
const LASTING: SignedDuration = SignedDuration::from_secs(2);

/// An occurrence that an earlier process may have left without its Event.
pub(crate) struct Recovered {
    pub event: ActiveEvent,
    pub generation: i64,
    pub others_active: String,
    /// How many occurrences it stands for, if its Event is known to be unwritten.
    pub unwritten: Option<u32>,
}

impl Recorder {
    /// Whether [`Self::recover`] has yet to be called.
    pub(crate) fn needs_recovery(&self) -> bool {
        !self.has_recovered
    }

    /// The Events that earlier processes have recorded, if it knows them.
    pub(crate) fn history(&self) -> Option<&History> {
        self.history.as_ref()
    }

    /// Queues the occurrences that have no Event, oldest first. `ceased` names the events that are false of the
    /// stored status.
    pub(crate) fn recover(
        &mut self,
        source: (&str, &Object),
        mut found: Vec<Recovered>,
        ceased: &[String],
        now: Timestamp,
    ) {
        let cr = source.1;
        (self.has_recovered, self.salt) = (true, super::salt(source.0, cr));
        self.is_record_outdated |= found.iter().any(|one| one.unwritten.is_some());
        if found.is_empty() && self.history.is_none() {
            return;
        }
        let mut history = self.history.take().unwrap_or_default();
        // Events are written in order, so the newest one proves those before it.
        for at in (0..found.len()).rev() {
            if let Some(last) = found.get(at).filter(|one| history.covers(&one.event, one.generation)) {
                let (name, mut number) = (last.event.name.clone(), 0..);
                found.retain(|one| number.next() > Some(at) || one.event.name != name);
            }
        }
        for Recovered { event, generation, others_active, unwritten } in found {
            let identity = self.identity_of(source, &event, generation, now);
            let written =
                cr.status_written.filter(|_| event.identity.is_none()).unwrap_or(identity.first_time);
            // The Event of an older one has most likely been written, and has expired.
            let is_missing = unwritten.is_some() || now.duration_since(written) <= EXPIRY;
            let object = EventObject {
                object_name: match event.occurred {
                    Some(time) => manifest::occurrence_name(cr, &event.name, time),
                    None => self.unique_name(cr, now),
                },
                time: identity.first_time,
                occurrences: unwritten.unwrap_or(1).max(1),
                repeat: false,
                event,
                identity,
                generation,
                others_active,
            };
            if is_missing || object.event.occurred.is_none() {
                history.assume(&object, !is_missing);
            }
            if is_missing {
                self.enqueue(object, now);
                self.unwritten
                    .back_mut()
                    .into_iter()
                    .for_each(|queued| queued.is_stored = unwritten.is_some());
            }
        }
        // The next reconcile decides by the history whether they go on.
        self.series.iter_mut().for_each(|series| series.is_active = false);
        history.cease(ceased);
        self.history = Some(history);
    }

    /// Whether this event of the running reconcile will be a new occurrence.
    pub(crate) fn is_new(
        &self,
        cr: &Object,
        event: &ActiveEvent,
        active: &[ActiveEvent],
        now: Timestamp,
    ) -> bool {
        !self.series_of(&event.name).is_some_and(|series| series.is_repeated_by(event, cr.generation))
            && self.history.as_ref().is_none_or(|history| {
                history.recorded(event, active, cr.generation).is_none()
                    && !super::has_only_expired(history, event, cr, now)
            })
    }

    /// An identity for a new occurrence that the status does not imply.
    pub(crate) fn new_identity(
        &mut self,
        source: (&str, &Object),
        event: &ActiveEvent,
        now: Timestamp,
    ) -> Identity {
        match event.occurred {
            Some(_) => self.identity_of(source, event, 0, now),
            None => Identity::unique(source, &event.name, self.next_unique(now), now),
        }
    }

    /// The unwritten Events that the record has to list before the status changes. `goes_on` says whether the
    /// latest occurrence of an event is still true, in which case it can be found again without that.
    pub(crate) fn unwritten_to_store(&mut self, goes_on: impl Fn(&str) -> bool) -> Vec<StoredEvent> {
        let is_delayed = self.is_delayed();
        self.is_record_outdated = false;
        let mut stored = Vec::new();
        for Queued { object, is_stored, .. } in
            self.unwritten.iter_mut().filter(|queued| !queued.object.repeat)
        {
            let is_latest = self.series.iter().any(|series| series.object.object_name == object.object_name);
            *is_stored |= is_delayed || object.occurrences > 1 || !is_latest || !goes_on(&object.event.name);
            if *is_stored {
                let event = object.event.stored(&object.identity, object.generation, &object.others_active);
                stored.push(StoredEvent { unwritten: Some(object.occurrences), ..event });
            }
        }
        stored
    }

    /// Whether the API server has not accepted a new Event for a while.
    pub(crate) fn is_delayed(&self) -> bool {
        self.has_new_events() && self.retry.is_some_and(|(_, wait)| wait >= LASTING)
    }

    /// Whether a reconcile is needed, to list unwritten Events in the record or to take written ones out. It is
    /// true once for each such change.
    pub(crate) fn take_record_change(&mut self) -> bool {
        let is_unstored = |queued: &Queued| !queued.is_stored && !queued.object.repeat;
        let is_delayed = self.is_delayed();
        let has_become_delayed = !std::mem::replace(&mut self.was_delayed, is_delayed) && is_delayed;
        let must_store = is_delayed && self.unwritten.iter().any(is_unstored);
        self.unwritten.iter_mut().for_each(|queued| queued.is_stored |= must_store);
        let has_written = self.retry.is_none() && std::mem::take(&mut self.is_record_outdated);
        has_become_delayed || must_store || has_written
    }
}
