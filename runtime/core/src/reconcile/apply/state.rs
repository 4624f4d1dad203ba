//! The values that the steps of the apply phase pass to each other.

use crate::Keep;
use crate::operator::steps::Declaration;
use crate::reconcile::approval::Approval;
use crate::reconcile::children::{ChildMarks, ChildSet, ChildStatus, Target};
use crate::reconcile::memory::Memory;
use crate::reconcile::outcome::Abort;
use crate::reconcile::ownership::WriteState;

/// Everything besides the context that writing a child can change.
pub(super) struct ApplyState<'s> {
    pub memory: &'s mut Memory,
    pub writes: &'s mut WriteState,
    pub approval: &'s mut Approval,
    pub children: &'s mut ChildSet,
}

/// One child to be written.
#[derive(Clone, Copy)]
pub(crate) struct Task<'a> {
    pub declaration: &'a Declaration,
    pub target: &'a Target,
    pub keep: Keep,
    /// The label of a declaration that it comes `after` and that is not ready.
    pub waits_for: Option<&'a str>,
}

impl Task<'_> {
    pub(super) fn marks(&self) -> ChildMarks {
        ChildMarks::of(self.declaration, &self.target.object_ref, self.keep)
    }

    /// The child's status if it has to wait for another declaration.
    pub(super) fn waiting(&self) -> Option<ChildStatus> {
        self.waits_for
            .map(|other| ChildStatus::Waiting(format!("{} waits for {other}", self.target.object_ref)))
    }
}

/// What has come of a [`Task`] that did not fail.
pub(super) enum Synced {
    /// The child needs no more writes.
    Done,
    /// The child could not be written yet, and has this status.
    Postponed(ChildStatus),
}

impl Synced {
    pub fn waiting(why: String) -> Self {
        Self::Postponed(ChildStatus::Waiting(why))
    }
}

pub(super) type SyncResult = Result<Synced, Abort>;
