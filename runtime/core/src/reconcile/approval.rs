//! Makes the deletions that follow from a changed Katalog wait for a person's approval, if they affect many CRs.
//!
//! Each child carries the revision of the declaration that last wanted it. A child of an earlier revision is deleted
//! because the Katalog changed, and that deletion is counted. A child of the current revision is deleted because
//! its CR asks for that, which needs no approval.

use super::children::{self, ChildStatus};
use super::conditions;
use super::context::Context;
use super::memory::Memory;
use super::outcome::{ErrorKind, Progress, ReadyReason, ReconcileError, ReconcileResult};
use super::report::{Deletions, Report};
use crate::operator::steps::Declaration;
use crate::{DeletionCount, Object, json, well_known};

/// After this many reconciles, a CR that keeps changing what it reads counts as settled.
const MAX_RECONCILES_TO_SETTLE: u8 = 5;

/// What one reconcile has found out about deletions. The deletions themselves are in [`Report::deletions`].
pub(crate) struct Approval {
    /// Whether the CR's reconciles may still be reacting to their own writes.
    is_settling: bool,
    /// Whether something was postponed until they no longer are.
    waits_to_settle: bool,
    /// From how many CRs the changed Katalog deletes, once this reconcile has had to ask.
    count: Option<DeletionCount>,
    /// The deletions that wait for the operator whose child this CR is.
    waiting_for_parent: Vec<ChildStatus>,
}

impl Approval {
    pub fn new(memory: &Memory) -> Self {
        Self {
            is_settling: memory.unsettled_reconciles < MAX_RECONCILES_TO_SETTLE,
            waits_to_settle: false,
            count: None,
            waiting_for_parent: Vec::new(),
        }
    }

    /// Whether a child may be deleted or replaced now, or have its generated values replaced. `what` describes
    /// that, as in `delete Service a/b`.
    pub fn may_destroy(&mut self, ctx: &mut Context<'_>, child: &Object, what: String) -> bool {
        !self.waits_for_cr(ctx, Some(&what))
            && (!ctx.steps.is_from_earlier_revision(child) || self.is_approved(ctx, what))
    }

    /// Whether a child must not get its declaration's current revision yet.
    pub fn keeps_revision(&mut self, ctx: &Context<'_>, declaration: &Declaration, child: &Object) -> bool {
        child.ownership.revision.as_ref() != Some(&declaration.revision) && self.waits_for_cr(ctx, None)
    }

    /// Counts a deletion that follows from a changed Katalog, and returns whether it may be made.
    pub fn is_approved(&mut self, ctx: &mut Context<'_>, what: String) -> bool {
        let (revisions, cr) = (&ctx.steps.revisions, ctx.scope.data());
        if revisions.is_approved() {
            return true;
        }
        // The stored condition is all that remains of the count of an earlier process.
        let was_waiting = conditions::find(&cr["status"], "Ready").is_some_and(|ready| {
            ready["reason"] == ReadyReason::Failed(ErrorKind::ApprovalRequired).as_str()
                && json::text(ready, &["message"]).contains(&*revisions.whole)
        });
        let count = *self.count.get_or_insert_with(|| ctx.world.count_deletion(was_waiting));
        let is_approved = count == DeletionCount::Few || is_revision_approved(ctx);
        match (is_approved, &mut ctx.report.deletions) {
            (false, Deletions::AwaitingApproval(waiting)) => waiting.push(what),
            (false, deletions) => *deletions = Deletions::AwaitingApproval(vec![what]),
            (true, deletions) => *deletions = Deletions::Made,
        }
        is_approved
    }

    /// Whether the CR may still show the effects of an earlier Katalog, in what another operator or an earlier
    /// reconcile has written. While it does, a `deletion` waits and no child gets the new revision. Otherwise a
    /// mistake in the Katalog would later look like something that the CR asks for.
    pub fn waits_for_cr(&mut self, ctx: &Context<'_>, deletion: Option<&str>) -> bool {
        let (revisions, ownership) = (&ctx.steps.revisions, &ctx.cr().ownership);
        let parent =
            ownership.operator.as_deref().and_then(|parent| revisions.of_parents.get_key_value(parent));
        if let Some(((parent, current), own)) = parent.zip(ownership.revision.as_ref())
            && !current.contains(own)
            && !is_revision_approved(ctx)
        {
            if let Some(what) = deletion {
                let how = ctx.operator.how_to_approve(ctx.kind);
                let status = ChildStatus::Waiting(format!(
                    "the runtime will {what} only once {parent} has brought this CR up to date; to go ahead, {how}"
                ));
                if !self.waiting_for_parent.contains(&status) {
                    self.waiting_for_parent.push(status);
                }
            }
            return true;
        }
        // No reconcile follows a dry run, so a dry run cannot wait for one.
        self.waits_to_settle = revisions.follows_own_writes
            && self.is_settling
            && !ctx.world.has_opted_out()
            && ctx.dry_run.is_none();
        self.waits_to_settle
    }

    pub fn take_waiting_for_parent(&mut self) -> Vec<ChildStatus> {
        std::mem::take(&mut self.waiting_for_parent)
    }

    /// Adds the deletions that wait for approval to the result of a reconcile.
    pub fn add_to_result(&self, ctx: &Context<'_>, result: ReconcileResult) -> ReconcileResult {
        let Deletions::AwaitingApproval(waiting) = &ctx.report.deletions else { return result };
        with_waiting_deletions(result, waiting, self.count, &ctx.operator.how_to_approve(ctx.kind))
    }

    /// Remembers whether the reconcile changed what it reads, and asks for another if something was postponed.
    pub fn end(self, report: &mut Report, memory: &mut Memory) {
        let reconciles = &mut memory.unsettled_reconciles;
        *reconciles = if report.again { reconciles.saturating_add(1) } else { MAX_RECONCILES_TO_SETTLE };
        report.again |= self.waits_to_settle;
    }
}

fn with_waiting_deletions(
    result: ReconcileResult,
    waiting: &[String],
    count: Option<DeletionCount>,
    how: &str,
) -> ReconcileResult {
    const MAX_NAMED: usize = 3;
    let more = waiting.len().saturating_sub(MAX_NAMED);
    let what = waiting[..waiting.len() - more].join(", ")
        + &if more > 0 { format!(" and {more} more") } else { String::new() };
    if count == Some(DeletionCount::Unfinished) {
        let why = format!(
            "the changed Katalog would {what}, which waits until the other CRs are counted; to go ahead, {how}"
        );
        return result.map(|_| Progress::Waiting(why));
    }
    let (kind, limit) = (ErrorKind::ApprovalRequired, DeletionCount::LIMIT);
    let message = format!(
        "the changed Katalog would {what}, which is held because it deletes from more than {limit} CRs; \
         to approve, {how}"
    );
    Err(match result {
        Ok(_) => ReconcileError::terminal(kind, message),
        Err(other) => ReconcileError { kind, message: format!("{message}; {}", other.message), ..other },
    })
}

/// Whether the Katalog or the CR names the current revision as approved.
pub(crate) fn is_revision_approved(ctx: &Context<'_>) -> bool {
    let revisions = &ctx.steps.revisions;
    revisions.is_approved()
        || ctx.scope.data()["metadata"]["annotations"][well_known::APPROVE] == *revisions.whole
}

/// Whether the Katalog's `cleanup` has changed since it last found no reason to delete the CR.
pub(crate) fn is_cleanup_from_earlier_revision(ctx: &Context<'_>) -> bool {
    ctx.steps.lifecycle.cleanup.is_some()
        && ctx.record.cleanup.as_deref() != Some(&ctx.steps.revisions.cleanup)
}

/// Reports that the changed Katalog deletes nothing from this CR, unless a deletion has been reported or
/// `cleanup` may yet cause one. The caller has checked that no child can be deleted.
pub(crate) fn report_no_deletions(ctx: &mut Context<'_>) {
    if ctx.report.deletions == Deletions::Unknown && !is_cleanup_from_earlier_revision(ctx) {
        ctx.report.deletions = Deletions::None;
    }
}

/// Does the same for a reconcile that has not got as far as pruning, so that other CRs need not wait for it.
pub(crate) fn report_without_pruning(ctx: &mut Context<'_>, memory: &mut Memory) {
    if ctx.cr().terminating || ctx.is_in_excluded_namespace() {
        ctx.report.deletions = Deletions::None;
        return;
    }
    let children = children::read_existing(ctx, memory);
    let are_current = children.owned.values().all(|child| !ctx.steps.is_from_earlier_revision(child));
    if are_current && children.read_error().is_none() {
        report_no_deletions(ctx);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unfinished_count_waits_and_hides_no_error() {
        let add = |result| {
            with_waiting_deletions(result, &["delete A".into()], Some(DeletionCount::Unfinished), "")
        };
        assert!(matches!(add(Ok(Progress::Ready)), Ok(Progress::Waiting(_))));
        assert_eq!(add(Err(ReconcileError::new("other".into()))).unwrap_err().message, "other");
    }

    #[test]
    fn many_deletions_need_approval_and_another_error_is_still_retried() {
        let waiting = ["a", "b", "c", "d", "e"].map(String::from);
        let add = |result| {
            with_waiting_deletions(result, &waiting, Some(DeletionCount::Many), "approve").unwrap_err()
        };
        let (alone, both) = (add(Ok(Progress::Ready)), add(Err(ReconcileError::new("other".into()))));
        assert!(alone.message.contains("would a, b, c and 2 more,") && !alone.retry);
        assert!(both.message.ends_with("approve; other") && both.retry);
        assert_eq!([alone.kind, both.kind], [ErrorKind::ApprovalRequired; 2]);
    }
}
