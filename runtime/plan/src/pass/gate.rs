//! The gates of `preReconcile`.

use super::{Cause, Pass};
use crate::World;
use crate::steps::Gate;

impl<W: World> Pass<'_, W> {
    pub(super) async fn passes_gates(&mut self, cause: Cause) -> bool {
        let gates = &self.steps.gates;
        // Work that a change began is finished under that change's sentinels.
        self.scope.sentinels =
            if cause.continues { cause.sentinels.union(self.memory.sentinels) } else { cause.sentinels };
        let shared = self.call_all(&gates.calls).await;
        let passes = (cause.admitted || self.passes(&gates.enqueue, "enqueueGate", &shared).await)
            && self.passes(&gates.reconcile, "reconcileGate", &shared).await;
        if passes {
            self.memory.sentinels = self.scope.sentinels;
        }
        passes
    }

    async fn passes(&mut self, gate: &Gate, name: &str, shared: &Result<(), String>) -> bool {
        if gate.sentinels.iter().any(|sentinel| self.scope.sentinels.has_index(*sentinel as usize)) {
            return true;
        }
        if gate.when.is_empty() && !gate.sentinels.is_empty() {
            return false;
        }
        let called = match shared {
            Ok(()) => self.call_all(&gate.calls).await,
            Err(error) => Err(error.clone()),
        };
        called.and_then(|()| gate.when.hold(&self.scope)).unwrap_or_else(|error| {
            let effect = if gate.fails_closed { "is held back" } else { "is let through" };
            self.notice(format!("{} {effect}, because its {name} cannot be evaluated: {error}", self.cr()));
            self.scope.poll();
            !gate.fails_closed
        })
    }
}
