//! One CR's work between [`super::Scheduler::next`] and [`super::Scheduler::finish`]: a reconcile, the Events that
//! are due, or both.

use std::sync::Arc;
use std::time::Duration;

use super::change::ChangeId;
use super::clock::Clock;
use super::cr_state::CrState;
use super::queue::Priority;
use super::reason::Reasons;
use super::requeue::{RequeuePolicy, Timers};
use crate::events::{Backlog, EventWrite, History, Reconciled, Recorder, Reporter, WriteResult};
use crate::reconcile::{self, Ending, Memory, Report};
use crate::rollout::Standing;
use crate::schema::Kind;
use crate::{Object, Operator, World};

/// What each of a CR's work items hands on to the next. `D` belongs to the scheduler's driver, which is the engine
/// or the simulator.
#[derive(Default)]
pub(super) struct Carried<D> {
    pub memory: Memory,
    /// Whether the recorder knows what has been recorded about the CR before.
    pub has_history: bool,
    pub policy: RequeuePolicy,
    pub driver: D,
}

/// What the scheduler has to know of a finished reconcile.
pub(super) struct Completion {
    pub timers: Timers,
    pub state: Option<CrState>,
    pub writes: Vec<ChangeId>,
    pub wrote: bool,
    /// The reconcile acted on this version, and a later one exists.
    pub stale_version: Option<u64>,
    pub is_gated: bool,
    pub backlog: Option<Backlog>,
    pub standing: Option<Standing>,
}

/// What was scheduled after a reconcile, for metrics.
pub struct Scheduled {
    /// Whether a retry or a timer is set.
    pub is_requeued: bool,
    /// How many Events were merged into others.
    pub merged_events: u64,
}

/// One CR's work. The driver calls [`Self::reconcile`] and [`Self::complete`] if there are [`Self::reasons`], and
/// then sends each [`Self::next_event`].
pub struct WorkItem<D> {
    /// The CR as it was when the work began.
    pub cr: Arc<Object>,
    /// How long it has waited in the queue.
    pub waited: Duration,
    /// How long its reconcile has computed, without its waits. A driver on a real clock sets it before
    /// [`Self::complete`].
    pub busy: Duration,
    /// Whether the CR is gone, so that only its last Events are left to write.
    pub is_removed: bool,
    pub(super) reasons: Option<Reasons>,
    pub(super) priority: Priority,
    pub(super) carried: Box<Carried<D>>,
    pub(super) completion: Option<Completion>,
    /// Whether an Event waits until the queue is empty.
    pub(super) has_deferred_event: bool,
    /// Whether its Events wait for those of a deleted CR of the same name.
    pub(super) awaits_predecessor: bool,
    pub(super) operator: Arc<Operator>,
    pub(super) clock: Arc<dyn Clock>,
}

impl<D: Default> WorkItem<D> {
    /// Why the CR is to be reconciled; `None` if only Events are due.
    pub fn reasons(&self) -> Option<&Reasons> {
        self.reasons.as_ref()
    }

    /// What the driver keeps for this CR.
    pub fn driver_state(&mut self) -> &mut D {
        &mut self.carried.driver
    }

    /// Whether it is unknown which Events other processes have recorded about the CR.
    pub fn lacks_history(&self) -> bool {
        !self.carried.has_history
    }

    /// Supplies the Events that other processes have recorded about the CR.
    pub fn resume_events(&mut self, history: History) {
        self.carried.memory.recorder = Recorder::resume(history);
    }

    /// Reconciles the CR.
    pub async fn reconcile(&mut self, kind: &Arc<Kind>, world: &dyn World) -> Report {
        self.carried.has_history = true;
        let Carried { memory, policy, .. } = &mut *self.carried;
        let gate_input = self.reasons.as_ref().map(|reasons| reasons.gate_input).unwrap_or_default();
        if self.reasons.as_ref().is_some_and(|reasons| reasons.has_new_input) {
            memory.end_event_backoff();
        }
        memory.is_unsettled = policy.is_unsettled(self.cr.generation, self.clock.now());
        reconcile::run(&self.operator, kind, self.cr.clone(), gate_input, memory, world).await
    }

    /// Decides which Events and which timers follow from a reconcile. `writes` are the changes that it made, and
    /// `error` is the one of this CR that still counts against the operator's health.
    pub fn complete(
        &mut self,
        kind: &Kind,
        report: &Report,
        writes: Vec<ChangeId>,
        error: Option<Arc<str>>,
    ) -> Scheduled {
        let Carried { memory: Memory { recorder, .. }, policy, .. } = &mut *self.carried;
        let is_gated = report.ending == Ending::Gated;
        let merged_events = report.active_events.as_ref().map_or(0, |active| {
            recorder.record(Reconciled {
                operator: &self.operator.label,
                cr: &report.cr,
                active,
                counts_as_repeat: report.wrote_or_failed(),
                succeeded: matches!(report.ending, Ending::Success { .. }),
                gated: is_gated,
                writes_status: self.operator.writes_status(kind),
                now: self.clock.now(),
            })
        });
        let none = Reasons::default();
        let reasons = self.reasons.as_ref().unwrap_or(&none);
        let timers = policy.after(report, reasons, self.busy, &self.operator.tuning.retry, &*self.clock);
        self.completion = Some(Completion {
            timers,
            state: CrState::after(report, error, self.clock.now()),
            writes,
            wrote: report.wrote,
            stale_version: (report.ending == Ending::Stale).then_some(report.cr.version),
            is_gated,
            backlog: report.backlog.clone(),
            standing: if report.cr.terminating { Some(Standing::Skipped) } else { report.standing },
        });
        Scheduled { is_requeued: timers.requeue.is_some(), merged_events }
    }

    /// The next Event to write now. `instance` names this process.
    pub fn next_event(&mut self, instance: &str) -> Option<EventWrite> {
        let (recorder, reporter) =
            (&self.carried.memory.recorder, Reporter { operator: &self.operator.label, instance });
        let write =
            recorder.next_write(&self.cr, reporter, self.clock.now()).filter(|_| !self.awaits_predecessor)?;
        self.has_deferred_event =
            write.replaces_expired && self.priority != Priority::Last && !recorder.has_new_events();
        (!self.has_deferred_event).then_some(write)
    }

    /// Takes note of what the API server made of a [`Self::next_event`].
    pub fn event_written(&mut self, write: &EventWrite, result: WriteResult) {
        self.carried.memory.recorder.written(write, result, &self.cr, self.clock.now());
    }

    /// The name of an event whose new Event the rate limit delays.
    pub fn delayed_event(&self) -> Option<&str> {
        self.carried.memory.recorder.delayed(self.clock.now())
    }

    /// Forgets what earlier reconciles remembered, which a panic in this one may have left half changed.
    pub fn reset_memory(&mut self) {
        let recorder = std::mem::take(&mut self.carried.memory.recorder);
        self.carried.memory = Memory::default();
        self.carried.memory.recorder = recorder;
    }

    /// Forgets all that is kept for the CR, after a panic outside its reconcile.
    pub fn reset(&mut self) {
        (*self.carried, self.completion, self.has_deferred_event) = (Carried::default(), None, false);
    }
}
