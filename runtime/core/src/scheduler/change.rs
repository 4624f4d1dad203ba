//! A change to a watched object.

use std::sync::Arc;

use crate::events::Change;
use crate::{Object, Reads, Uid};

/// One object before and after a watch event or a write.
#[derive(Debug, Clone)]
pub struct ObjectChange {
    /// Absent if it is new.
    pub old: Option<Arc<Object>>,
    /// Absent if it is deleted, or no longer selected.
    pub new: Option<Arc<Object>>,
}

/// Identifies a change, so that a reconcile's own writes do not wake its CR again.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum ChangeId {
    /// The object with this uid has reached this `resourceVersion`.
    Written(Uid, u64),
    /// The object with this uid is deleted.
    Deleted(Uid),
}

impl ObjectChange {
    /// Whether a reader of `reads` could notice it.
    pub fn affects(&self, reads: &Reads) -> bool {
        self.old.as_ref().zip(self.new.as_ref()).is_none_or(|(old, new)| old.differs(new, reads))
    }

    /// The old object, then the new one.
    pub fn objects(&self) -> impl Iterator<Item = &Arc<Object>> {
        self.old.iter().chain(&self.new)
    }

    /// Whether it is a creation, an update or a deletion, and the object that filters see. `None` if the same
    /// version was only listed again.
    pub fn as_observed(&self) -> Option<(Change, &Arc<Object>)> {
        match (&self.old, &self.new) {
            (Some(old), Some(new)) if old.uid == new.uid => {
                (old.version != new.version).then_some((Change::Update, new))
            }
            (_, Some(new)) => Some((Change::Create, new)),
            (old, None) => Some((Change::Delete, old.as_ref()?)),
        }
    }

    /// The old object, unless the new one replaces it under the same name.
    pub(super) fn previous_version(&self) -> Option<&Arc<Object>> {
        self.old.as_ref().filter(|old| self.new.as_ref().is_some_and(|new| new.uid == old.uid))
    }

    /// The object that is gone, even if another has taken its name.
    pub fn removed(&self) -> Option<&Arc<Object>> {
        self.old.as_ref().filter(|_| self.previous_version().is_none())
    }

    pub(super) fn id(&self) -> Option<ChangeId> {
        let written = self.new.as_ref().map(|new| ChangeId::Written(new.uid.clone(), new.version));
        written.or_else(|| self.old.as_ref().map(|old| ChangeId::Deleted(old.uid.clone())))
    }
}
