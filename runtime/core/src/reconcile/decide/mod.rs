//! The decide phase: makes the `external` calls, and works out which children should exist, from the Katalog's
//! declarations or by asking the user's reconciler.
//!
//! It writes only what the decision depends on: it adopts restored children, and records how far the Jobs have got.

mod declared;
mod given_events;
mod plan;
mod reconciler;
mod remote;
mod returned;
mod typed;

pub(crate) use plan::{Declarations, Plan};
pub(crate) use reconciler::run_typed_cleanup;
use serde_json::Value;

use self::reconciler::Answer;
use super::children;
use super::context::Context;
use super::external::Calls;
use super::memory::Memory;
use super::outcome::Abort;
use super::ownership::{self, WriteState};

/// The result of the decide phase.
pub(crate) struct Decided {
    pub plan: Result<Plan, Abort>,
    /// What the user's reconciler wants merged into status, or null. Status shows it also after an error.
    pub reconciler_status: Value,
}

pub(crate) async fn run(
    ctx: &mut Context<'_>,
    memory: &mut Memory,
    calls: &mut Calls,
    writes: &mut WriteState,
) -> Decided {
    let steps = ctx.steps;
    let mut reconciler_status = Value::Null;
    let plan = async {
        if let Some(message) = ctx.world.injected_failure() {
            return Err(message.to_owned().into());
        }
        if ownership::adopt_all_restored(ctx, memory, writes).await? && steps.children.reads.is_some() {
            // The calls must see the adopted children in `.children`.
            children::read_and_expand(ctx, memory).await;
        }
        calls.run(ctx, memory, &steps.calls).await?;
        let Some(reconciler) = &steps.reconciler else { return declared::plan(ctx, memory, writes).await };

        let Answer { decision, error, children } = reconciler::ask(ctx, memory, writes, reconciler).await?;
        reconciler_status = decision.status;
        decision.requeue_after.into_iter().for_each(|wait| ctx.scope.wake_after(wait));
        if let Some(error) = error {
            return Err(error.into());
        }
        Ok(returned::plan(ctx, memory, children, decision.children, decision.waiting_for, reconciler.span)
            .await?)
    };
    Decided { plan: plan.await, reconciler_status }
}
