//! Works out what a reconciler's answer means for the pending Events that it was given.
//!
//! It answers for all of them at once, and may fail for a reason that has nothing to do with them. So a refusal
//! counts against an Event only if that was alone, and the reconciler's previous answer was a success.

use crate::reconcile::context::Context;
use crate::reconcile::deliveries::State;
use crate::reconcile::memory::Memory;

/// How a reconciler has failed.
#[derive(Clone)]
pub(super) struct Failure {
    pub message: String,
    /// Whether it says that the same request would fail again.
    pub is_refusal: bool,
}

pub(super) fn answered(ctx: &mut Context<'_>, memory: &mut Memory, failure: Option<Failure>) {
    if ctx.deliveries.all.is_empty() {
        return;
    }
    let (listed, now) = (ctx.deliveries.listed(), ctx.world.now());
    let answers = &mut memory.extend().reconciler;
    let had_succeeded =
        std::mem::replace(&mut answers.last_success, failure.is_none().then_some(ctx.cr().generation))
            == Some(ctx.cr().generation);
    let was_in_doubt = answers.is_in_doubt;
    // Reconciles without Events then show whether it refuses those too.
    answers.is_in_doubt = failure.as_ref().is_some_and(|it| it.is_refusal || was_in_doubt);
    let has_new_doubt = answers.is_in_doubt && listed > 0;
    let has_recovered =
        std::mem::replace(&mut answers.has_failed_without_events, failure.is_some() && listed == 0)
            && failure.is_none();
    if has_recovered {
        memory.end_event_backoff();
    }
    ctx.deliveries.is_reconciled = failure.is_none();
    for delivery in &mut ctx.deliveries.all {
        let retries = memory.retries(delivery.index);
        let keys: Vec<_> = delivery.listed.iter().map(|listed| listed.occurrence.key).collect();
        let has_waited =
            keys.is_empty() && !delivery.pending.is_empty() && (was_in_doubt || has_recovered || listed > 0);
        delivery.can_go_on |= has_new_doubt || (has_waited && (failure.is_none() || listed > 0));
        let state = match &failure {
            _ if keys.is_empty() => continue,
            None => {
                retries.answered(&keys);
                continue;
            }
            Some(Failure { message, is_refusal: true }) if listed == 1 && had_succeeded => {
                retries.answered(&keys);
                State::Refused { error: message.clone(), job: None }
            }
            Some(Failure { message, .. }) => {
                retries.failed(&keys, message, &ctx.operator.tuning.retry, now);
                retries.next_due(&delivery.pending, now).into_iter().for_each(|due| ctx.scope.wake_at(due));
                State::Failed
            }
        };
        delivery.listed.iter_mut().for_each(|listed| listed.state = state.clone());
    }
}
