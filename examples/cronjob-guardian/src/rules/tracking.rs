//! Tracks what Kubernetes does not keep: when a CronJob was suspended, rescheduled, deleted or recreated.

use super::retention;
use super::snapshot::Snapshot;
use super::update::StateUpdate;
use crate::model::{CronJobState, Effect};

impl StateUpdate {
    pub(super) fn track(&mut self, snapshot: &Snapshot<'_>) {
        let Snapshot { cronjob, monitors, settings, .. } = snapshot;
        if !self.state.uid.is_empty() && self.state.uid != cronjob.metadata.uid {
            self.handle_recreation(snapshot);
        }
        let (state, now) = (&mut self.state, self.now);
        state.uid.clone_from(&cronjob.metadata.uid);
        state.deleted_at = None;
        state.monitored_since = state.monitored_since.or(Some(now)).filter(|_| !monitors.is_empty());
        if !monitors.is_empty() {
            state.retention = retention::requested_by(monitors, settings);
        }
        let schedule =
            format!("{} {}", cronjob.spec.schedule, cronjob.spec.time_zone.as_deref().unwrap_or("UTC"));
        if !state.schedule.is_empty() && state.schedule != schedule {
            state.rescheduled_at = Some(now);
        }
        state.schedule = schedule;
        if cronjob.spec.suspend {
            state.suspended_since.get_or_insert(now);
        } else if state.suspended_since.take().is_some() {
            state.resumed_at = Some(now);
        }
    }

    fn handle_recreation(&mut self, Snapshot { cronjob, monitors, .. }: &Snapshot<'_>) {
        self.state.suspended_since = None;
        self.state.recreated_at = Some(cronjob.metadata.creation_timestamp);
        if retention::resets(monitors, self.state.retention) {
            self.close_all("The CronJob was made anew.", |_| true);
            self.effects.push(Effect::DeleteRuns { except_uid: Some(cronjob.metadata.uid.clone()) });
            let CronJobState { revision, events, retention, .. } = std::mem::take(&mut self.state);
            self.state = CronJobState { revision, events, retention, ..CronJobState::default() };
        }
    }

    /// Resolves the alerts of a CronJob that no longer exists.
    pub fn mark_deleted(&mut self) {
        self.state.deleted_at.get_or_insert(self.now);
        self.close_all("The CronJob was deleted.", |_| true);
        // An Event cannot refer to a CronJob that no longer exists.
        self.state.events.clear();
    }
}
