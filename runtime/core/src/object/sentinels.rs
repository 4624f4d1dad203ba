//! Sentinels: the functions, such as `generationChanged`, by which a gate asks what has changed in a CR.

use orkestra_katalog::model::Sentinel;
use orkestra_template::Step;

use crate::{Object, Reads};

/// The sentinels that are true of a change.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Sentinels(u16);

impl Sentinels {
    pub const NONE: Self = Self(0);
    pub(crate) const COUNT: usize = 16;
    /// A bit that no sentinel has.
    const FIRST_SEEN: u16 = 1 << (Self::COUNT - 1);

    /// Compares two versions of a CR. For a CR that we see for the first time, only `generationChanged` is
    /// true.
    pub fn between(declared: &[Sentinel], old: Option<&Object>, new: &Object) -> Self {
        let is_true = |sentinel: &&Sentinel| match (old, **sentinel) {
            (None, sentinel) => sentinel == Sentinel::GenerationChanged,
            (Some(old), Sentinel::GenerationChanged) => old.generation != new.generation,
            (Some(old), Sentinel::DeletionStarted) => !old.terminating && new.terminating,
            // Every write that changes the object changes both.
            (Some(old), Sentinel::ResourceVersionChanged | Sentinel::ManagedFieldsChanged) => {
                old.version != new.version
            }
            (Some(old), sentinel) => old.differs(new, &Self::reads(sentinel)),
        };
        let first_seen = if old.is_none() { Self::FIRST_SEEN } else { 0 };
        Self(declared.iter().filter(is_true).fold(first_seen, |bits, sentinel| bits | 1 << *sentinel as u16))
    }

    /// The fields that a sentinel compares. There are none for a CR's identity, which cannot change.
    pub fn reads(sentinel: Sentinel) -> Reads {
        let key = match sentinel {
            Sentinel::LabelsChanged => "labels",
            Sentinel::AnnotationsChanged => "annotations",
            Sentinel::FinalizersChanged => "finalizers",
            Sentinel::GenerateNameChanged => "generateName",
            Sentinel::DeletionGracePeriodSecondsChanged => "deletionGracePeriodSeconds",
            Sentinel::OwnerReferenceChanged => "ownerReferences",
            _ => return Reads::default(),
        };
        Reads::whole().behind(&Step::Key(key.into())).behind(&Step::Key("metadata".into()))
    }

    /// Whether none is true.
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Those that are true of either change.
    pub(crate) fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// Whether the CR is new, or was there when the process started.
    pub(crate) fn is_first_seen(self) -> bool {
        self.0 & Self::FIRST_SEEN != 0
    }

    pub(crate) fn has_index(self, index: usize) -> bool {
        self.0 >> index & 1 == 1
    }
}
