//! The gate phase: `enqueueGate` and `reconcileGate` of `preReconcile` decide whether the reconcile goes on.

use super::conditions::GATED;
use super::context::Context;
use super::external::Calls;
use super::memory::{GateState, Memory};
use super::report::{Ending, GateInput};
use crate::Sentinels;
use crate::dry_run::{Item, camel_case, checks};
use crate::expr::condition::Condition;
use crate::operator::steps::Gate;

/// Returns whether both gates let the reconcile through.
pub(crate) async fn run(
    ctx: &mut Context<'_>,
    memory: &mut Memory,
    calls: &mut Calls,
    input: GateInput,
) -> bool {
    let (gates, state) = (&ctx.steps.gates, next_state(memory.gate, input));
    ctx.scope.sentinels = state.sentinels;
    let shared_calls = calls.run(ctx, memory, &gates.calls).await;
    if !state.admitted && !passes(ctx, memory, calls, &gates.enqueue, "enqueueGate", &shared_calls).await {
        return false;
    }
    let passes = passes(ctx, memory, calls, &gates.reconcile, "reconcileGate", &shared_calls).await;
    if passes || !is_absent(&gates.enqueue) {
        memory.gate = GateState { waiting: !passes, ..state };
    }
    if passes {
        memory.gated_generation = 0;
        ctx.show_condition(GATED, None);
    }
    passes
}

/// An observed object that passed its own gate replaces `enqueueGate` only until a reconcile succeeds.
pub(crate) fn end(state: &mut GateState, ending: &Ending) {
    state.admitted &= !matches!(ending, Ending::Success { .. });
}

/// What the gates see. The last change still counts if this reconcile continues its work, or if it is waiting.
fn next_state(last: GateState, input: GateInput) -> GateState {
    let carried = if input.continues || last.waiting { last } else { GateState::default() };
    GateState {
        sentinels: input.sentinels.union(carried.sentinels),
        admitted: input.admitted || carried.admitted,
        waiting: false,
    }
}

fn is_absent(gate: &Gate) -> bool {
    gate.sentinels.is_empty() && gate.when.is_empty() && gate.calls.is_empty() && !gate.fails_closed
}

/// Whether a gate passes, if that can be decided without its calls and conditions.
fn decide_by_sentinels(gate: &Gate, sentinels: Sentinels) -> Option<bool> {
    if is_absent(gate) || gate.sentinels.iter().any(|sentinel| sentinels.has_index(*sentinel as usize)) {
        return Some(true);
    }
    // A gate with only sentinels filters updates. A CR must still get its first reconcile.
    (gate.when.is_empty() && !gate.sentinels.is_empty()).then(|| sentinels.is_first_seen())
}

/// Evaluates one gate. If that fails, its `failPolicy` decides, and the CR is polled.
async fn passes(
    ctx: &mut Context<'_>,
    memory: &mut Memory,
    calls: &mut Calls,
    gate: &Gate,
    name: &str,
    shared_calls: &Result<(), String>,
) -> bool {
    let evaluated = match (decide_by_sentinels(gate, ctx.scope.sentinels), shared_calls) {
        (Some(passes), _) => Ok(passes),
        (None, Ok(())) => {
            let unmet = calls.run(ctx, memory, &gate.calls).await.and_then(|()| gate.when.unmet(&ctx.scope));
            unmet.map(|unmet| unmet.inspect(|condition| show_closed(ctx, gate, name, condition)).is_none())
        }
        (None, Err(error)) => Err(error.clone()),
    };
    let passes = evaluated.unwrap_or_else(|error| {
        let effect = if gate.fails_closed { "is held back" } else { "is let through" };
        ctx.skipped.has_gate = true;
        ctx.skip(format!("the CR {effect}, because its {name} cannot be evaluated: {error}"));
        ctx.scope.poll();
        if gate.fails_closed {
            ctx.hold(GATED, "GateNotEvaluated", format!("its {name} cannot be evaluated: {error}"));
        }
        !gate.fails_closed
    });
    explain(ctx, gate, name, passes);
    passes
}

/// A gate with sentinels filters updates, and holds the CR only if that leaves its spec unreconciled.
fn show_closed(ctx: &mut Context<'_>, gate: &Gate, name: &str, unmet: &Condition) {
    if gate.sentinels.is_empty() || ctx.scope.data()["status"]["observedGeneration"] != ctx.cr().generation {
        let subject = if unmet.label.is_empty() { "the time" } else { &unmet.label };
        let message = format!("its {name} is closed, since the condition on {subject} does not hold");
        ctx.hold(GATED, "GateClosed", message);
    }
}

fn explain(ctx: &mut Context<'_>, gate: &Gate, name: &str, passes: bool) {
    if !ctx.explains() || is_absent(gate) {
        return;
    }
    let conditions = checks("when", &gate.when, &ctx.scope);
    let (is_true, mut result) = match passes {
        _ if ctx.is_incomplete_dry_run() => (None, "not evaluated".to_owned()),
        true => (Some(true), "lets the pass through".to_owned()),
        false => (Some(false), "holds the pass back".to_owned()),
    };
    if !gate.sentinels.is_empty() {
        let sentinels: Vec<_> = gate.sentinels.iter().map(camel_case).collect();
        result += &format!(" at a start; later changes are judged by {}", sentinels.join(", "));
    }
    let location = conditions.first().map(|first| first.location.clone());
    ctx.explain(|all| all.gates.push(Item { location, conditions, ..Item::new(name, is_true, result) }));
}

#[cfg(test)]
mod tests {
    use super::*;

    const ADMITTED: GateState = GateState { sentinels: Sentinels::NONE, admitted: true, waiting: false };

    #[test]
    fn the_last_change_counts_only_while_its_work_continues_or_it_waits() {
        assert!(!next_state(ADMITTED, GateInput::NONE).admitted);
        assert!(next_state(ADMITTED, GateInput { continues: true, ..GateInput::NONE }).admitted);
        assert!(next_state(GateState { waiting: true, ..ADMITTED }, GateInput::NONE).admitted);
    }

    #[test]
    fn an_admission_lasts_until_a_reconcile_succeeds() {
        let mut state = ADMITTED;
        end(&mut state, &Ending::Waiting(String::new()));
        assert!(state.admitted);
        end(&mut state, &Ending::Success { unready: None });
        assert!(!state.admitted);
    }
}
