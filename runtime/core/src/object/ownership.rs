//! What an object's labels, annotations and owner references say about who manages it.

use std::sync::Arc;

use crate::schema::TypeRef;

use super::event_record::EventKey;
use super::intern::Interner;
use super::managed_fields::ManagedFields;
use crate::well_known;

/// An object's `metadata.uid`.
pub type Uid = Arc<str>;

/// Who owns an object, and what we last applied to it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Ownership {
    /// The uid in our owner label.
    pub owner_uid: Option<Uid>,
    /// The uid in its controlling owner reference.
    pub controller: Option<Uid>,
    /// The `apiVersion` in that reference.
    pub controller_api_version: Option<Arc<str>>,
    /// The value of our operator label.
    pub operator: Option<Arc<str>>,
    /// The uid of the ControllerRevision that we add as a second owner, so that a foreground deletion of the
    /// CR does not delete the object before `onDelete` has run.
    pub second_owner: Option<Uid>,
    /// The name in our owner label, if it also has the `managed` label.
    pub owner_name: Option<Box<str>>,
    /// If it was made without an owner reference: its CR's kind and namespace, as [`Ownership::owner_location_of`] gives them.
    pub owner_location: Option<Arc<str>>,
    /// The revision of the declaration that last produced it.
    pub revision: Option<Arc<str>>,
    /// The values of its inventory labels, joined.
    pub kinds: Option<Arc<str>>,
    /// Whether we put our labels on this object, rather than a controller that copied them from another.
    /// `None` if the labels cannot tell.
    pub(crate) is_original: Option<bool>,
    /// The hash of the body that we applied.
    pub hash: Option<Box<str>>,
    /// Our entry in `managedFields`.
    pub fields: Option<ManagedFields>,
    /// How long it stays once no declaration names it.
    pub keep: Keep,
    /// The declaration that made it, if a later reconcile needs to know.
    pub declaration: Option<Box<str>>,
    /// For a Job: the Event that it handles.
    pub event: Option<EventKey>,
    /// Present if it is `shared`.
    pub share: Option<Share>,
    /// Whether it is a workload that the Go runtime made.
    pub(crate) is_taken_over: bool,
}

impl Ownership {
    /// Objects that we did not make have few different values, such as one for all the Jobs of a CronJob.
    pub(super) fn shared(self) -> Arc<Self> {
        static FOREIGN: Interner<Ownership> = Interner::new();
        if self.owner_uid.is_none() { FOREIGN.get(self) } else { Arc::new(self) }
    }

    /// Whether it was made without an owner reference.
    pub(crate) fn is_detached(&self) -> bool {
        self.owner_location.is_some()
    }

    /// Whether its controller is named in another version than this. The garbage collector cannot follow a reference
    /// to a version that has been retired.
    pub(crate) fn has_other_api_version(&self, owner: &TypeRef) -> bool {
        self.controller_api_version.as_deref().is_some_and(|found| found != owner.api_version)
    }

    pub(crate) fn owner_location_of(kind: &str, namespace: &str) -> String {
        format!("{kind}/{namespace}")
    }
}

/// Whether the CR of a `shared` child still uses it. The names are the values of the annotation.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Share {
    Held,
    Released,
}

impl Share {
    pub fn annotation(self) -> &'static str {
        match self {
            Self::Held => "held",
            Self::Released => "released",
        }
    }
}

/// How long a child stays once no declaration names it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Keep {
    /// It is pruned.
    #[default]
    WhileNamed,
    /// It is deleted with its CR.
    WithOwner,
    /// It outlives its CR.
    Forever,
}

impl Keep {
    pub(crate) fn annotation(self) -> Option<&'static str> {
        match self {
            Self::WhileNamed => None,
            Self::WithOwner => Some("prune"),
            Self::Forever => Some("retain"),
        }
    }
}

/// Whether an owner reference is to the second owner that we give a child.
pub(crate) fn is_second_owner(kind: &str, name: &str) -> bool {
    kind == "ControllerRevision" && name.starts_with(well_known::SECOND_OWNER_PREFIX)
}
