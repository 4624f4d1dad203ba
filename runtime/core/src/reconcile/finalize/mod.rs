//! The reconcile of a CR that is being deleted. It runs the clean-up, deletes the children that the garbage
//! collector will not, and then removes the finalizer. An object of a built-in kind that opts out ends here too.

mod on_delete;
mod retain;

use jiff::Timestamp;
use serde_json::Value;

use self::on_delete::CleanedUp;
use super::approval::Approval;
use super::children::{self, ChildSet};
use super::context::Context;
use super::external::Calls;
use super::memory::Memory;
use super::outcome::{Abort, Progress, ReconcileResult, catch_failure, ending};
use super::ownership::{self, WriteState};
use super::report::Ending;
use super::{apply, cr, patches, prepare, status};
use crate::operator::steps::OnDelete;
use crate::{Keep, Object, Propagation};

pub(crate) async fn run(ctx: &mut Context<'_>, memory: &mut Memory) -> Result<Ending, Abort> {
    if !cr::has_finalizer(ctx) {
        return Ok(Ending::Done);
    }
    let writes = &mut WriteState::default();
    let may_retain =
        || ctx.steps.children.declarations.iter().any(|declaration| declaration.retain.is_some());
    if ownership::may_have_go_children(ctx, memory) && (writes.has_cleanup(ctx) || may_retain()) {
        Box::pin(take_over(ctx, memory, writes)).await?;
    }
    let children = &mut children::read_existing(ctx, memory);
    let orphans = ownership::is_orphaning(ctx, memory, children).await?;
    let CleanedUp { result, jobs_given_up } =
        on_delete::clean_up(ctx, memory, writes, children, orphans).await;
    let mut result = catch_failure(result)?;
    let deadline = deadline(&ctx.steps.on_delete, memory, children, ctx.world.now());
    let is_late = deadline.is_some_and(|deadline| deadline <= ctx.world.now());

    let is_unfinished = why_unfinished(&result).is_some();
    let mut retained = Vec::new();
    if !is_unfinished || is_late {
        apply::find_former_children(ctx, children).await;
        // Nothing may be deleted until the data is safe, however late it is.
        if !orphans && (is_unfinished || jobs_given_up.is_some()) {
            retained = retain::retain_data(ctx, memory, writes, children).await?;
        }
        if !orphans && let Err(error) = catch_failure(patches::withdraw_all(ctx, memory).await)? {
            result = Err(error);
        }
        if let Err(error) = catch_failure(delete_children(ctx, children, orphans).await)? {
            result = Err(error);
        }
    }
    let unfinished = why_unfinished(&result).map(|why| ctx.scope.secrets.redact(why));
    if let Some(why) = unfinished.as_ref().filter(|_| !is_late) {
        deadline.iter().for_each(|deadline| ctx.scope.wake_at(*deadline));
        let result = result.map(|_| Progress::Waiting(format!("deleting: {why}")));
        let written = status::run_deleting(ctx, memory, result).await?;
        warn_of_error(ctx, "DeleteError", &written.result);
        return Ok(written.ending());
    }
    if let Some(why) = unfinished.or(jobs_given_up) {
        let kept =
            if retained.is_empty() { String::new() } else { format!(" (kept: {})", retained.join(", ")) };
        let message = format!("clean-up was given up, and the CR is deleted without it{kept}: {why}");
        ctx.report.active_events = Some(vec![ctx.warning("CleanupAbandoned", &message)]);
    }
    ctx.record.patches.clear();
    cr::remove_finalizer(ctx, memory).await.map(|()| Ending::Done)
}

/// Takes over the children that only the Go runtime has seen, so that the clean-up can read and retain them.
async fn take_over(ctx: &mut Context<'_>, memory: &mut Memory, writes: &mut WriteState) -> Result<(), Abort> {
    // What cannot be prepared is withheld, and hides only the children whose names read it.
    let _ = prepare::run(ctx, memory, &mut Calls::default(), &Ok(())).await;
    let children = children::read_and_expand(ctx, memory).await;
    ownership::take_over_all(ctx, memory, writes, &children, &ctx.steps.children.declarations).await.map(drop)
}

/// Prunes the children of an object of a built-in kind that has lost the labels by which it opted in.
pub(crate) async fn opt_out(ctx: &mut Context<'_>, memory: &mut Memory) -> Result<Ending, Abort> {
    let (mut approval, mut writes) = (Approval::new(memory), WriteState::default());
    let pruned = async {
        let (progress, children) = apply::prune_all(ctx, memory, &mut writes, &mut approval).await?;
        patches::withdraw_all(ctx, memory).await?;
        if cr::has_finalizer(ctx)
            && !writes.has_cleanup(ctx)
            && !children.owned.values().any(|child| is_deleted_by_us(child))
        {
            cr::remove_finalizer(ctx, memory).await?;
        }
        Ok(progress)
    };
    let result = catch_failure(pruned.await)?;
    let result = approval.add_to_result(ctx, result);
    warn_of_error(ctx, "ReconcileError", &result);
    Ok(if matches!(result, Ok(Progress::Ready)) { Ending::Done } else { ending(result, None) })
}

/// Reports a Warning for an error, and no other event.
fn warn_of_error(ctx: &mut Context<'_>, name: &str, result: &ReconcileResult) {
    let warning = result.as_ref().err().map(|error| ctx.warning(name, &error.message));
    ctx.report.active_events = Some(warning.into_iter().collect());
}

fn why_unfinished(result: &ReconcileResult) -> Option<&String> {
    match result {
        Ok(Progress::Ready) => None,
        Ok(Progress::NotReady(why) | Progress::Waiting(why)) => Some(why),
        Err(error) => Some(&error.message),
    }
}

/// When to give up the clean-up. The default timeout does not run while a clean-up Job has a running Pod, and
/// starts again afterwards.
fn deadline(
    on_delete: &OnDelete,
    memory: &mut Memory,
    children: &ChildSet,
    now: Timestamp,
) -> Option<Timestamp> {
    let is_cleaning_up = on_delete.has_default_timeout
        && children.owned.values().any(|job| on_delete.has_made(job) && has_running_pod(job));
    let extended = memory.extend();
    if std::mem::replace(&mut extended.was_cleaning_up, is_cleaning_up) || is_cleaning_up {
        extended.deleting_since = None;
    }
    let since = *extended.deleting_since.get_or_insert(now);
    let timeout = on_delete.timeout.filter(|_| !is_cleaning_up)?;
    Some(since.checked_add(timeout).unwrap_or(Timestamp::MAX))
}

/// Deletes the children that have no owner reference, and leaves the others to the garbage collector. It
/// evaluates no template, so it works for a CR that could never be rendered.
async fn delete_children(ctx: &mut Context<'_>, children: &ChildSet, orphans: bool) -> Result<(), Abort> {
    for child in children.owned.values().filter(|child| !orphans && is_deleted_by_us(child)) {
        ctx.delete(child, Propagation::Background).await?;
    }
    if children.owned.values().any(|child| child.ownership.second_owner.is_some()) {
        let propagation = if orphans { Propagation::Orphan } else { Propagation::Background };
        ownership::delete_second_owner(ctx, propagation).await?;
    }
    children.read_error().filter(|_| !orphans).map_or(Ok(()), |error| Err(error.clone().into()))
}

/// Whether a child is to be deleted with its CR, and the garbage collector will not do that.
fn is_deleted_by_us(child: &Object) -> bool {
    child.ownership.is_detached() && child.ownership.keep != Keep::Forever && !child.terminating
}

/// A Pod that cannot be scheduled, or pull its image, counts as active and not as ready.
fn has_running_pod(job: &Object) -> bool {
    let status = &job.value()["status"];
    ["ready", "active"]
        .iter()
        .map(|count| &status[count])
        .find_map(Value::as_u64)
        .is_some_and(|pods| pods > 0)
}
