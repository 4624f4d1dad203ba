//! The admit phase: validates and mutates the CR, and then sets its labels and finalizers or deletes it. It
//! writes only to the CR. [`review`] evaluates the same rules for an admission webhook.

mod lifecycle;
mod mutation;
pub mod review;
mod validation;

pub(crate) use validation::Violations;

use super::approval::Approval;
use super::context::Context;
use super::cr;
use super::external::Calls;
use super::memory::Memory;
use super::outcome::{Abort, catch_failure};
use super::ownership::WriteState;

/// The result of the admit phase.
pub(crate) struct Admitted {
    pub result: Result<(), Abort>,
    /// What the validation rules have found, if they were evaluated. Status shows it also after an error.
    pub violations: Option<Violations>,
}

pub(crate) async fn run(
    ctx: &mut Context<'_>,
    memory: &mut Memory,
    calls: &mut Calls,
    approval: &mut Approval,
    writes: &WriteState,
) -> Admitted {
    let mutate_first = ctx.steps.admission.mutate_first;
    let mut violations = None;
    let result = async {
        record_unique_values(ctx, memory).await?;
        if mutate_first {
            mutation::mutate(ctx, memory, calls).await?;
        }
        violations = validation::validate(ctx, memory, calls).await?;
        violations.as_ref().map_or(Ok(()), Violations::check)?;
        if !mutate_first {
            mutation::mutate(ctx, memory, calls).await?;
        }
        lifecycle::update_or_delete(ctx, memory, approval, writes.has_cleanup(ctx)).await
    };
    Admitted { result: result.await, violations }
}

/// Stores on the CR which of its `unique` values belong to it, if that has changed.
async fn record_unique_values(ctx: &mut Context<'_>, memory: &mut Memory) -> Result<(), Abort> {
    if ctx.operator.compares_crs()
        && let Err(error) = catch_failure(cr::save_record(ctx, memory, false).await)?
    {
        ctx.skip(format!("its `unique` values are not recorded: {}", error.message));
    }
    Ok(())
}
