//! What the decide phase hands to the apply phase.

use crate::operator::steps::Declaration;
use crate::reconcile::children::{ChildSet, ChildStatus};

/// Which children should exist.
pub(crate) struct Plan {
    pub declarations: Declarations,
    /// The existing children, and the targets of the declarations.
    pub children: ChildSet,
    /// What a reconciler waits for. Its list may be incomplete then, so nothing is pruned.
    pub waiting: Vec<ChildStatus>,
}

/// The declarations that describe the children.
pub(crate) enum Declarations {
    /// Those of the Katalog.
    Declared,
    /// One for each child that a reconciler has returned.
    Returned(Vec<Declaration>),
    /// The reconciler has returned no list, which leaves the children as they are.
    Unchanged,
}
