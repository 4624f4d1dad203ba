//! The gates of `preReconcile`.

use super::{Ending, GateInput, Pass};
use crate::operator::steps::Gate;
use crate::{Sentinels, World};

/// What let a CR's last change in. The work that the change began is finished on the same terms.
#[derive(Debug, Default, Clone, Copy)]
pub(super) struct Ticket {
    sentinels: Sentinels,
    /// An observed object's own gate stood in for `enqueueGate`.
    admitted: bool,
    /// The change is past `enqueueGate`, and waits at `reconcileGate`.
    waiting: bool,
}

impl Ticket {
    /// An observed object's admission is good for one finished pass.
    pub fn punch(&mut self, ending: &Ending) {
        self.admitted &= !matches!(ending, Ending::Success { .. });
    }
}

impl Gate {
    pub(super) fn is_absent(&self) -> bool {
        self.sentinels.is_empty() && self.when.is_empty() && self.calls.is_empty() && !self.fails_closed
    }
}

impl<W: World> Pass<'_, W> {
    pub(super) async fn passes_gates(&mut self, cause: GateInput) -> bool {
        let (gates, last) = (&self.steps.gates, self.memory.ticket);
        let carried = if cause.continues || last.waiting { last } else { Ticket::default() };
        let (sentinels, admitted) =
            (cause.sentinels.union(carried.sentinels), cause.admitted || carried.admitted);
        self.scope.sentinels = sentinels;
        let shared = self.call_all(&gates.calls).await;
        if !admitted && !self.passes(&gates.enqueue, "enqueueGate", &shared).await {
            return false;
        }
        let passes = self.passes(&gates.reconcile, "reconcileGate", &shared).await;
        if passes || !gates.enqueue.is_absent() {
            self.memory.ticket = Ticket { sentinels, admitted, waiting: !passes };
        }
        passes
    }

    async fn passes(&mut self, gate: &Gate, name: &str, shared: &Result<(), String>) -> bool {
        let passes = self.judge(gate, name, shared).await;
        self.trace_gate(gate, name, passes);
        passes
    }

    async fn judge(&mut self, gate: &Gate, name: &str, shared: &Result<(), String>) -> bool {
        let sentinels = self.scope.sentinels;
        if gate.is_absent() || gate.sentinels.iter().any(|sentinel| sentinels.has_index(*sentinel as usize)) {
            return true;
        }
        // Sentinels alone choose among updates; a CR must still get its first reconcile.
        if gate.when.is_empty() && !gate.sentinels.is_empty() {
            return sentinels.is_first_sight();
        }
        let called = match shared {
            Ok(()) => self.call_all(&gate.calls).await,
            Err(error) => Err(error.clone()),
        };
        called.and_then(|()| gate.when.are_true(&self.scope)).unwrap_or_else(|error| {
            let effect = if gate.fails_closed { "is held back" } else { "is let through" };
            self.skip_gate(format!("the CR {effect}, because its {name} cannot be evaluated: {error}"));
            self.scope.poll();
            !gate.fails_closed
        })
    }
}
