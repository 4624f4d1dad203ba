//! What Kubernetes does not remember of a CronJob: when it was suspended, rescheduled, deleted or made anew.

use super::draft::Draft;
use super::retention;
use super::review::Scene;
use crate::model::{Dossier, Effect};

impl Draft {
    pub(super) fn track(&mut self, scene: &Scene<'_>) {
        let Scene { cronjob, monitors, settings, .. } = scene;
        if !self.dossier.uid.is_empty() && self.dossier.uid != cronjob.metadata.uid {
            self.note_recreation(scene);
        }
        let (dossier, now) = (&mut self.dossier, self.now);
        dossier.uid.clone_from(&cronjob.metadata.uid);
        dossier.gone_since = None;
        dossier.watched_since = dossier.watched_since.or(Some(now)).filter(|_| !monitors.is_empty());
        if !monitors.is_empty() {
            dossier.retention = retention::asked_by(monitors, settings);
        }
        let schedule =
            format!("{} {}", cronjob.spec.schedule, cronjob.spec.time_zone.as_deref().unwrap_or("UTC"));
        if !dossier.schedule.is_empty() && dossier.schedule != schedule {
            dossier.rescheduled_at = Some(now);
        }
        dossier.schedule = schedule;
        if cronjob.spec.suspend {
            dossier.suspended_since.get_or_insert(now);
        } else if dossier.suspended_since.take().is_some() {
            dossier.resumed_at = Some(now);
        }
    }

    fn note_recreation(&mut self, Scene { cronjob, monitors, .. }: &Scene<'_>) {
        self.dossier.suspended_since = None;
        self.dossier.recreated_at = Some(cronjob.metadata.creation_timestamp);
        if retention::resets(monitors, self.dossier.retention) {
            self.close_all("The CronJob was made anew.", |_| true);
            self.effects.push(Effect::Forget { except_uid: Some(cronjob.metadata.uid.clone()) });
            let Dossier { revision, announcements, retention, .. } = std::mem::take(&mut self.dossier);
            self.dossier = Dossier { revision, announcements, retention, ..Dossier::default() };
        }
    }

    /// Resolves the alerts of a CronJob that no longer exists.
    pub fn note_deletion(&mut self) {
        self.dossier.gone_since.get_or_insert(self.now);
        self.close_all("The CronJob was deleted.", |_| true);
        // There is nothing left for an Event to be about.
        self.dossier.announcements.clear();
    }
}
