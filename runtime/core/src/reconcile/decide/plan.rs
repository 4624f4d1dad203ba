//! What the decide phase hands to the apply phase.

use crate::operator::steps::Entry;
use crate::reconcile::children::{ChildSet, ChildStatus};

/// Which children should exist.
pub(crate) struct Plan {
    pub entries: Entries,
    /// The existing children, and the targets of the entries.
    pub children: ChildSet,
    /// What a reconciler waits for. Its list may be incomplete then, so nothing is pruned.
    pub waiting: Vec<ChildStatus>,
}

/// The entries that describe the children.
pub(crate) enum Entries {
    /// Those of the Katalog.
    Declared,
    /// One for each child that a reconciler has returned.
    Returned(Vec<Entry>),
    /// The reconciler has returned no list, which leaves the children as they are.
    Unchanged,
}
