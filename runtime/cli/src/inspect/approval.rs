//! Predicts whether the deletions that a diff shows would wait for approval.

use orkestra_core::reconcile::Deletions;
use orkestra_core::schema::Kind;
use orkestra_core::{DeletionCount, Object, Operator, well_known};

/// One operator's deletions, which would not be made without approval.
pub struct Approval {
    /// The name of its entry.
    pub operator: String,
    /// How many CRs would wait.
    pub waiting: usize,
    /// How many CRs could not be counted. `None` if the limit is exceeded anyway.
    pub uncounted: Option<usize>,
    /// How to approve the deletions.
    pub how: String,
}

/// Counts the CRs of one operator from which objects would be deleted.
#[derive(Default)]
pub struct DeletionCounter {
    waiting: usize,
    /// The CRs whose annotation approves the revision. They still count towards the limit.
    approved: usize,
    unknown: usize,
    /// Whether a running operator has already found the limit exceeded. The remaining CRs then wait too,
    /// however few they are.
    was_waiting: bool,
}

impl DeletionCounter {
    pub fn add(&mut self, operator: &Operator, cr: &Object, deletions: &Deletions, was_waiting: bool) {
        self.was_waiting |= was_waiting;
        let is_approved =
            || cr.value()["metadata"]["annotations"][well_known::APPROVE] == operator.revision();
        match deletions {
            Deletions::None => {}
            Deletions::Unknown => self.unknown += 1,
            Deletions::Made if is_approved() => self.approved += 1,
            Deletions::Made | Deletions::AwaitingApproval(_) => self.waiting += 1,
        }
    }

    /// The approval that is needed, if any. A Katalog that approves its own revision has no CRs counted.
    pub fn approval(&self, operator: &Operator, kind: &Kind) -> Option<Approval> {
        let counted = self.waiting + self.approved;
        let is_many = self.was_waiting || counted > DeletionCount::LIMIT;
        (self.waiting > 0 && (is_many || counted + self.unknown > DeletionCount::LIMIT)).then(|| Approval {
            operator: operator.name.clone(),
            waiting: self.waiting,
            uncounted: (!is_many).then_some(self.unknown),
            how: operator.how_to_approve(kind),
        })
    }
}
