//! Drives a staged rollout: takes in where each CR stands, and wakes the next wave.

use super::queue::Priority;
use super::{ReconcileReason, Scheduler};
use crate::Object;
use crate::object::record::Record;
use crate::rollout::{Advance, Progress, Standing, Turn};

impl<D: Default> Scheduler<D> {
    pub(super) fn join_rollout(&mut self, cr: &Object) {
        let Some(rollout) = &self.operator.steps.rollout else { return };
        if self.waves.standing(&cr.uid).is_none() {
            let record =
                Record::read(&cr.value(), &self.operator.name).ok().and_then(|record| record.rollout);
            let is_outdated = record.is_none_or(|record| *record.revision != *rollout.revision);
            self.waves.set(&cr.uid, cr.key(), Standing::Unknown { is_outdated });
        }
    }

    /// `reported` is absent if the reconcile could not tell. `is_retried` says that another follows at once.
    pub(super) fn set_standing(&mut self, cr: &Object, reported: Option<Standing>, is_retried: bool) {
        let Some(known) = self.waves.standing(&cr.uid) else { return };
        let is_unknown = matches!(known, Standing::Unknown { .. }) && !is_retried;
        if let Some(standing) = reported.or(is_unknown.then_some(Standing::Skipped)) {
            self.waves.set(&cr.uid, cr.key(), standing);
        }
    }

    pub(super) fn advance_rollout(&mut self) {
        let Some(rollout) = self.operator.steps.rollout.as_ref().filter(|_| self.is_started) else { return };
        match self.waves.advance(rollout, self.clock.now()) {
            Advance::Nothing => {}
            Advance::Wake(crs) => self.wake(crs, &ReconcileReason::Rollout),
            Advance::Later(cr, time) => self.queue.push_at(&cr, Priority::Routine, time),
        }
    }

    /// What the running reconcile of this CR is told of the rollout.
    pub fn rollout_turn(&self, cr: &str) -> Turn {
        self.waves.turn(cr)
    }

    /// How far the rollout has got, if the operator has one.
    pub fn rollout_progress(&self) -> Option<Progress> {
        self.operator.steps.rollout.as_ref().map(|rollout| self.waves.progress(rollout))
    }
}
