//! An update of one CronJob's stored state. The rules build it in memory, and the caller commits it.

use jiff::Timestamp;

use crate::model::{Alert, CronJobState, Effect, EventOccurrence, Ref, Run};

pub struct StateUpdate {
    pub id: Ref,
    pub state: CronJobState,
    pub effects: Vec<Effect>,
    pub now: Timestamp,
    stored: CronJobState,
}

impl StateUpdate {
    pub fn new(id: Ref, state: CronJobState, now: Timestamp) -> Self {
        Self { id, stored: state.clone(), state, effects: Vec::new(), now }
    }

    pub fn is_changed(&self) -> bool {
        !self.effects.is_empty() || self.state != self.stored
    }

    /// Whether this update adds a Kubernetes Event to record.
    pub fn has_new_events(&self) -> bool {
        self.state.events != self.stored.events
    }

    /// The alerts that this update opens, or points at another Job.
    pub fn raised(&self) -> impl Iterator<Item = &Alert> {
        let is_stored = |alert: &Alert| {
            self.stored
                .alerts
                .iter()
                .any(|open| open.alert.id == alert.id && open.alert.job_name == alert.job_name)
        };
        self.state.alerts.iter().map(|open| &open.alert).filter(move |alert| !is_stored(alert))
    }

    /// The run that this update adds.
    pub fn recorded(&self) -> Option<&Run> {
        self.effects.iter().find_map(|effect| match effect {
            Effect::Record(run, _) => Some(run),
            _ => None,
        })
    }

    pub fn deletes_runs(&self) -> bool {
        self.effects.iter().any(|effect| matches!(effect, Effect::DeleteRuns { .. }))
    }

    /// Deletes all runs. It keeps `last_success`, because without that the dead-man's switch would trip.
    pub fn delete_runs(&mut self) {
        let last = self.state.last_run().map(|run| run.ended);
        self.state.runs_deleted_until = self.state.runs_deleted_until.max(last);
        (self.state.last_failure, self.state.last_cause) = (None, None);
        self.state.stats.clear();
        self.effects.push(Effect::DeleteRuns { except_uid: None });
    }

    pub fn mark_pruned(&mut self, before: Timestamp) {
        let last = self.state.last_run().map(|run| run.ended);
        self.state.runs_deleted_until = self.state.runs_deleted_until.max(last.min(Some(before)));
        self.state.stats_are_stale = true;
    }

    /// Adds an occurrence of an Event. Messages for the same Event in one update are joined.
    pub(super) fn add_event(&mut self, name: &str, message: &str) {
        match self.state.events.get_mut(name).filter(|known| known.at == self.now) {
            Some(known) if known.message.contains(message) => {}
            Some(known) => known.message = format!("{} {message}", known.message),
            None => {
                let occurrence = EventOccurrence { at: self.now, message: message.to_owned() };
                self.state.events.insert(name.to_owned(), occurrence);
            }
        }
    }
}
