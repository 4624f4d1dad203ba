//! Holds back what a changed Katalog would delete from many CRs, until a person approves.

use super::children::Standing;
use super::emit::Fate;
use super::report::Deletions;
use super::{Failure, Pass, Progress, status};
use crate::operator::steps::Entry;
use crate::{Count, Object, World, json, well_known};

const REASON: &str = "ApprovalRequired";
/// After this many reconciles, a CR that keeps changing what it reads is waited for no longer.
const MOST_PASSES_TO_SETTLE: u8 = 5;

impl<W: World> Pass<'_, W> {
    /// Whether a child may be deleted or replaced now, or have its values replaced.
    pub(super) fn may_destroy(&mut self, child: &Object, what: String) -> bool {
        !self.waits_for_cr(Some(&what))
            && (!self.steps.is_from_earlier_revision(child) || self.is_approved(what))
    }

    /// Whether a child must not take its entry's revision yet.
    pub(super) fn keeps_revision(&mut self, entry: &Entry, child: &Object) -> bool {
        child.ownership.revision.as_ref() != Some(&entry.revision) && self.waits_for_cr(None)
    }

    /// Whether a deletion that follows from a changed Katalog may be made. `what` is such as `delete Service a/b`.
    pub(super) fn is_approved(&mut self, what: String) -> bool {
        let (revisions, cr) = (&self.steps.revisions, self.scope.data());
        if revisions.is_approved() {
            return true;
        }
        let was_held = status::find(&cr["status"], "Ready").is_some_and(|ready| {
            ready["reason"] == REASON && json::text(ready, &["message"]).contains(&*revisions.whole)
        });
        let count = *self.count.get_or_insert_with(|| self.world.count_deletion(was_held));
        let is_approved = count == Count::Few || self.is_revision_approved();
        match (is_approved, &mut self.report.deletions) {
            (false, Deletions::AwaitingApproval(held)) => held.push(what),
            (false, deletions) => *deletions = Deletions::AwaitingApproval(vec![what]),
            (true, deletions) => *deletions = Deletions::Made,
        }
        is_approved
    }

    /// Whether the CR may still show the effects of an earlier Katalog, in what another operator or an earlier
    /// pass has written. Until it does not, a `deletion` waits and nothing takes the new revision, or a mistake
    /// would pass for the CR's own wish.
    pub(super) fn waits_for_cr(&mut self, deletion: Option<&str>) -> bool {
        let (revisions, cr) = (&self.steps.revisions, self.cr().clone());
        let parent =
            cr.ownership.operator.as_deref().and_then(|parent| revisions.of_parents.get_key_value(parent));
        if let Some(((parent, current), own)) = parent.zip(cr.ownership.revision.as_ref())
            && !current.contains(own)
            && !self.is_revision_approved()
        {
            if let Some(what) = deletion {
                let how = self.operator.how_to_approve(self.kind);
                self.defer(Standing::Held(format!(
                    "the runtime will {what} only once {parent} has brought this CR up to date; to go ahead, {how}"
                )));
            }
            return true;
        }
        // A reconcile that is only looked at has no other after it.
        self.waits_to_settle = revisions.follows_own_writes
            && self.memory.unsettled_passes < MOST_PASSES_TO_SETTLE
            && !self.world.has_opted_out()
            && self.memory.rare_if_any().is_none_or(|rare| rare.trace.is_none());
        self.waits_to_settle
    }

    /// Notes whether a reconcile has left what it reads as it found it.
    pub(super) fn note_settling(&mut self) {
        let passes = &mut self.memory.unsettled_passes;
        *passes = if self.report.again { passes.saturating_add(1) } else { MOST_PASSES_TO_SETTLE };
        self.report.again |= self.waits_to_settle;
    }

    /// Whether the Katalog or the CR names this revision as approved.
    pub(super) fn is_revision_approved(&self) -> bool {
        let revisions = &self.steps.revisions;
        revisions.is_approved()
            || self.scope.data()["metadata"]["annotations"][well_known::APPROVE] == *revisions.whole
    }

    /// Adds what is held to the outcome of a reconcile.
    pub(super) fn with_held_deletions(&self, fate: Fate) -> Fate {
        const MOST_NAMED: usize = 3;
        let Deletions::AwaitingApproval(held) = &self.report.deletions else { return fate };
        let more = held.len().saturating_sub(MOST_NAMED);
        let what = held[..held.len() - more].join(", ")
            + &if more > 0 { format!(" and {more} more") } else { String::new() };
        let how = self.operator.how_to_approve(self.kind);
        if self.count == Some(Count::Unfinished) {
            let waiting = format!(
                "the changed Katalog would {what}, which waits until the other CRs are counted; to go ahead, {how}"
            );
            return fate.map(|_| Progress::Held(waiting));
        }
        let limit = Count::LIMIT;
        let message = format!(
            "the changed Katalog would {what}, which is held because it deletes from more than {limit} CRs; \
             to approve, {how}"
        );
        Err(match fate {
            Ok(_) => Failure { reason: REASON, message, retry: false },
            Err(other) => {
                Failure { reason: REASON, message: format!("{message}; {}", other.message), ..other }
            }
        })
    }

    /// Ends the count for this CR, unless something that an earlier Katalog made has yet to be decided on.
    pub(super) fn settle_deletions(&mut self, is_decided: bool) {
        if self.report.deletions == Deletions::Unknown
            && is_decided
            && !self.is_cleanup_from_earlier_revision()
        {
            self.report.deletions = Deletions::None;
        }
    }

    /// The same for a reconcile that has not got as far as the children.
    pub(super) fn settle_deletions_early(&mut self) {
        if self.cr().terminating || self.steps.restrictions.excludes_namespace(self.cr().namespace()) {
            self.report.deletions = Deletions::None;
        } else {
            let roster = self.bare_roster();
            let is_current = roster.owned.values().all(|child| !self.steps.is_from_earlier_revision(child));
            self.settle_deletions(is_current && roster.blindness().is_none());
        }
    }
}
