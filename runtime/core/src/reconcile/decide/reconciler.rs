//! Asks the user's reconciler, typed or remote, which children should exist.

use super::given_events::{self, Failure};
use super::{remote, typed};
use crate::operator::steps::Reconciler;
use crate::reconcile::children::{self, ChildSet};
use crate::reconcile::context::Context;
use crate::reconcile::jobs;
use crate::reconcile::memory::Memory;
use crate::reconcile::outcome::Abort;
use crate::reconcile::ownership::WriteState;
use crate::reconciler::{Decision, Phase};

/// What a reconciler has answered.
pub(super) struct Answer {
    pub decision: Decision,
    /// The error that a remote reconciler may send beside its status.
    pub error: Option<String>,
    /// The children that it was given.
    pub children: ChildSet,
}

pub(super) async fn ask(
    ctx: &mut Context<'_>,
    memory: &mut Memory,
    writes: &mut WriteState,
    reconciler: &Reconciler,
) -> Result<Answer, Abort> {
    let is_remote = reconciler.remote.is_some();
    let kind = if is_remote { "remote" } else { "typed" };
    ctx.check_side_effect(is_remote, || format!("its {kind} reconciler is not run"))?;
    let mut children = read_all_children(ctx, memory)?;
    jobs::record(ctx, memory, writes, &mut children).await?;
    children::read_binding_modes(ctx, children.owned.values()).await;
    let (answer, is_refusal) = match &reconciler.remote {
        Some(remote) => {
            let answer = remote::call(ctx, reconciler, remote, &children).await;
            let is_refusal = answer.as_ref().is_err_and(|failure| failure.is_refusal);
            (answer.map_err(|failure| Abort::from(failure.message)), is_refusal)
        }
        None => {
            let answer = typed::call(ctx, memory, reconciler, Phase::Reconcile, &children).await;
            let is_terminal = matches!(&answer, Err(Abort::Failed(error)) if !error.retry);
            (answer.map(|decision| (decision, None)), is_terminal)
        }
    };
    let message = match &answer {
        Ok((_, error)) => error.as_ref(),
        Err(Abort::Failed(error)) => Some(&error.message),
        Err(abort) => return Err(abort.clone()),
    };
    let failure = message.map(|message| Failure { message: ctx.scope.secrets.redact(message), is_refusal });
    given_events::answered(ctx, memory, failure);
    let (decision, error) = answer?;
    Ok(Answer { decision, error, children })
}

/// Runs a typed reconciler's clean-up, for a CR that is being deleted.
pub(crate) async fn run_typed_cleanup(
    ctx: &mut Context<'_>,
    memory: &mut Memory,
    reconciler: &Reconciler,
) -> Result<(), Abort> {
    let children = read_all_children(ctx, memory)?;
    typed::call(ctx, memory, reconciler, Phase::CleanUp, &children).await.map(drop)
}

/// Fails if any child cannot be read, because a reconciler would take it for missing.
fn read_all_children(ctx: &mut Context<'_>, memory: &mut Memory) -> Result<ChildSet, String> {
    let children = children::read_existing(ctx, memory);
    if let Some(error) = children.read_error() {
        return Err(error.clone());
    }
    for child in children.owned.values() {
        // The reconciler's errors may quote a Secret that it was given.
        ctx.scope.secrets.conceal(&mut child.clone().readable()?.value(), 0);
    }
    Ok(children)
}
