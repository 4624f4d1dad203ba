//! Foretells whether the runtime would hold the deletions that a diff shows.

use orkestra_core::reconcile::Deletions;
use orkestra_core::schema::Kind;
use orkestra_core::{Count, Object, Operator, well_known};

/// One operator's deletions, which would not be made without approval.
pub struct Approval {
    /// The name of its entry.
    pub operator: String,
    /// How many CRs would wait.
    pub held: usize,
    /// If the CRs are not known to be many, how many of them could not be counted.
    pub uncounted: Option<usize>,
    /// What to set or run.
    pub how: String,
}

/// What the reconciles of one operator have found.
#[derive(Default)]
pub struct Tally {
    held: usize,
    /// The CRs whose annotation approves the revision, which count all the same.
    approved: usize,
    unknown: usize,
    /// Whether a runtime has found the CRs to be many, which then holds for the last of them too.
    was_held: bool,
}

impl Tally {
    pub fn add(&mut self, operator: &Operator, cr: &Object, deletions: &Deletions, was_held: bool) {
        self.was_held |= was_held;
        let is_approved =
            || cr.value()["metadata"]["annotations"][well_known::APPROVE] == operator.revision();
        match deletions {
            Deletions::None => {}
            Deletions::Unknown => self.unknown += 1,
            Deletions::Made if is_approved() => self.approved += 1,
            Deletions::Made | Deletions::AwaitingApproval(_) => self.held += 1,
        }
    }

    /// A Katalog that approves its revision has no CR counted, and so needs none.
    pub fn approval(&self, operator: &Operator, kind: &Kind) -> Option<Approval> {
        let counted = self.held + self.approved;
        let is_many = self.was_held || counted > Count::LIMIT;
        (self.held > 0 && (is_many || counted + self.unknown > Count::LIMIT)).then(|| Approval {
            operator: operator.name.clone(),
            held: self.held,
            uncounted: (!is_many).then_some(self.unknown),
            how: operator.how_to_approve(kind),
        })
    }
}
