//! A change to what is stored of one CronJob.

use jiff::Timestamp;

use crate::model::{Announcement, Dossier, Effect, Ref, Run};

pub struct Draft {
    pub id: Ref,
    pub dossier: Dossier,
    pub effects: Vec<Effect>,
    pub now: Timestamp,
    stored: Dossier,
}

impl Draft {
    pub fn new(id: Ref, dossier: Dossier, now: Timestamp) -> Self {
        Self { id, stored: dossier.clone(), dossier, effects: Vec::new(), now }
    }

    pub fn is_changed(&self) -> bool {
        !self.effects.is_empty() || self.dossier != self.stored
    }

    /// Whether a Kubernetes Event is to be written.
    pub fn has_news(&self) -> bool {
        self.dossier.announcements != self.stored.announcements
    }

    /// The run that this change adds.
    pub fn recorded(&self) -> Option<&Run> {
        self.effects.iter().find_map(|effect| match effect {
            Effect::Record(run, _) => Some(run),
            _ => None,
        })
    }

    pub fn forgets(&self) -> bool {
        self.effects.iter().any(|effect| matches!(effect, Effect::Forget { .. }))
    }

    /// The last success stays known, or the dead-man's switch would trip.
    pub fn forget_runs(&mut self) {
        let last = self.dossier.last_run().map(|run| run.ended);
        self.dossier.forgotten_until = self.dossier.forgotten_until.max(last);
        (self.dossier.last_failure, self.dossier.last_cause) = (None, None);
        self.dossier.stats.clear();
        self.effects.push(Effect::Forget { except_uid: None });
    }

    pub fn note_pruning(&mut self, before: Timestamp) {
        let last = self.dossier.last_run().map(|run| run.ended);
        self.dossier.forgotten_until = self.dossier.forgotten_until.max(last.min(Some(before)));
        self.dossier.stats_are_stale = true;
    }

    /// News of one name in one change share an Event.
    pub(super) fn announce(&mut self, name: &str, message: &str) {
        match self.dossier.announcements.get_mut(name).filter(|known| known.at == self.now) {
            Some(known) if known.message.contains(message) => {}
            Some(known) => known.message = format!("{} {message}", known.message),
            None => {
                let announcement = Announcement { at: self.now, message: message.to_owned() };
                self.dossier.announcements.insert(name.to_owned(), announcement);
            }
        }
    }
}
