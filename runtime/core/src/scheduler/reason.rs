//! Why a CR is reconciled.

use std::mem::discriminant;
use std::sync::Arc;

use super::change::ObjectChange;
use crate::events::Change;
use crate::reconcile::GateInput;
use crate::schema::TypeRef;
use crate::{Object, Sentinels};

const MAX_LISTED: usize = 4;

/// Why a CR is reconciled. A change to the CR itself comes with the sentinels that are true of it.
#[derive(Debug, Clone)]
pub enum ReconcileReason {
    /// The operator has started.
    Start,
    /// The CR is new.
    Created(Sentinels),
    /// It has a new generation.
    Edited(Sentinels),
    /// Its metadata or its status has changed.
    Touched(Sentinels),
    /// Its deletion has begun.
    Deleting(Sentinels),
    /// It has come from another shard.
    MovedIn(Sentinels),
    /// Another shard has children of it.
    ChildrenInOtherShard,
    /// The operator no longer selects it, and has yet to clean up after it.
    Deselected,
    /// Its `resync` interval has passed.
    Resync,
    /// The backoff after a failure has passed.
    Retry,
    /// The time that its last reconcile asked for has come.
    Timer,
    /// Its last reconcile changed something that it had read, or acted on an old version.
    FollowUp,
    /// An earlier leader's Event about it was stored after ours.
    LateEvent,
    /// A watch was lost or regained, or a kind was installed or changed.
    WatchesChanged,
    /// Its wave of a rollout has begun, or the rollout has halted or goes on.
    Rollout,
    /// A Rust program has asked for it.
    Requested,
    /// Another CR took or gave up a value that must be unique.
    UniqueValue(Arc<ChangedObject>),
    /// A child has changed.
    Child {
        /// The child.
        object: Arc<ChangedObject>,
        /// Whether it has left the watch of a shard, which a late write by another shard also causes.
        may_have_moved: bool,
    },
    /// An object that its last reconcile read has changed.
    Read(Arc<ChangedObject>),
    /// An object of `observe.watch` has changed.
    Watched {
        /// The object.
        object: Arc<ChangedObject>,
        /// Whether it has passed the watch's own `enqueueGate`.
        passed_gate: bool,
    },
    /// An Event of `observe.events` has arrived or changed.
    Event {
        /// The Event.
        event: Arc<Object>,
        /// Whether it has passed the subscription's own `enqueueGate`.
        passed_gate: bool,
    },
    /// An Event has expired that was the latest of its subscription, or that the CR still needs.
    Expired(Arc<Object>),
}

/// An object that changed, without its content.
#[derive(Debug, PartialEq, Eq)]
pub struct ChangedObject {
    /// Its type.
    pub type_ref: TypeRef,
    /// Its [`Object::key`].
    pub key: Arc<str>,
    /// What happened to it.
    pub how: Change,
}

impl ReconcileReason {
    /// The reason that names the changed object. A watch that only lists again has changed no object.
    pub(super) fn about(change: &ObjectChange, reason: impl FnOnce(Arc<ChangedObject>) -> Self) -> Self {
        change.as_observed().map_or(Self::WatchesChanged, |(how, object)| {
            reason(Arc::new(ChangedObject {
                type_ref: object.type_ref().clone(),
                key: object.key().clone(),
                how,
            }))
        })
    }

    /// Whether a reconcile for this reason is worth showing even if it changes nothing.
    pub fn is_notable(&self) -> bool {
        self.is_edit() || matches!(self, Self::Event { .. })
    }

    /// Whether someone has created, edited or deleted the CR itself.
    pub(super) fn is_edit(&self) -> bool {
        matches!(self, Self::Created(_) | Self::Edited(_) | Self::Deleting(_))
    }

    /// The other object whose change it is, unless that is an Event.
    pub fn object(&self) -> Option<&ChangedObject> {
        match self {
            Self::UniqueValue(object)
            | Self::Read(object)
            | Self::Child { object, .. }
            | Self::Watched { object, .. } => Some(object),
            _ => None,
        }
    }

    /// The Event whose change it is.
    pub fn event(&self) -> Option<&Object> {
        if let Self::Event { event, .. } | Self::Expired(event) = self { Some(event) } else { None }
    }

    fn gate_input(&self) -> GateInput {
        match *self {
            Self::Start | Self::Resync => GateInput::NONE,
            Self::Created(sentinels)
            | Self::Edited(sentinels)
            | Self::Touched(sentinels)
            | Self::Deleting(sentinels)
            | Self::MovedIn(sentinels) => GateInput { sentinels, ..GateInput::NONE },
            Self::Watched { passed_gate, .. } | Self::Event { passed_gate, .. } => {
                GateInput { continues: true, admitted: passed_gate, ..GateInput::NONE }
            }
            _ => GateInput { continues: true, ..GateInput::NONE },
        }
    }

    fn repeats(&self, other: &Self) -> bool {
        discriminant(self) == discriminant(other)
            && self.object() == other.object()
            && self.event().map(|event| &event.uid) == other.event().map(|event| &event.uid)
    }
}

/// All reasons for one reconcile. Each has its effect, though only the last few are kept to be shown.
#[derive(Debug, Default)]
pub struct Reasons {
    listed: Vec<ReconcileReason>,
    pub(super) gate_input: GateInput,
    /// Whether a new spec, an Event or a program's request is among them. Those are never rate limited, and what
    /// the reconcile then writes is no sign of a CR that does not settle.
    pub(super) is_from_outside: bool,
    pub(super) has_edit: bool,
    /// Whether the first came during the CR's last reconcile or right after it, as in a burst or a loop.
    pub(super) is_prompt: bool,
    has_child: bool,
    /// Whether an object has changed that is neither the CR, a child nor an Event.
    has_other_object: bool,
    /// Whether there is a reason besides changed objects and what the last reconcile left to do.
    has_more_than_objects: bool,
    pub(super) has_late_event: bool,
    pub(super) has_more_than_events: bool,
    /// Whether the spec or an object that is read has changed, such as the Secret with a URL.
    pub(super) has_new_input: bool,
    may_have_moved: bool,
}

impl Reasons {
    pub(super) fn new(is_prompt: bool) -> Self {
        Self { is_prompt, ..Self::default() }
    }

    pub(super) fn add(&mut self, reason: ReconcileReason) {
        use ReconcileReason as R;
        self.gate_input = self.gate_input.and(reason.gate_input());
        self.is_from_outside |= reason.is_notable() || matches!(reason, R::MovedIn(_) | R::Requested);
        self.has_edit |= reason.is_edit();
        match reason {
            R::Child { .. } => self.has_child = true,
            R::Read(_) | R::Watched { .. } | R::UniqueValue(_) => self.has_other_object = true,
            R::FollowUp => {}
            _ => self.has_more_than_objects = true,
        }
        self.has_more_than_events |= reason.event().is_none();
        self.has_new_input |= matches!(reason, R::Edited(_) | R::Read(_));
        self.has_late_event |= matches!(reason, R::LateEvent);
        self.may_have_moved |=
            matches!(reason, R::MovedIn(_) | R::ChildrenInOtherShard | R::Child { may_have_moved: true, .. });

        self.listed.retain(|known| !known.repeats(&reason));
        if self.listed.len() == MAX_LISTED {
            self.listed.remove(self.listed.iter().position(|known| !known.is_notable()).unwrap_or(0));
        }
        self.listed.reserve_exact(1);
        self.listed.push(reason);
    }

    /// Whether only changes to other objects have woken the CR. Further ones can share the reconcile.
    pub(super) fn are_objects(&self) -> bool {
        (self.has_child || self.has_other_object) && !self.has_more_than_objects
    }

    pub(super) fn are_children(&self) -> bool {
        self.are_objects() && !self.has_other_object
    }

    pub(super) fn last_object(&self) -> Option<&ChangedObject> {
        self.listed.iter().rev().find_map(ReconcileReason::object)
    }

    /// Whatever happened before the operator started is shown as its start.
    pub(super) fn list_as_start(&mut self) {
        self.listed = vec![ReconcileReason::Start];
    }

    /// The last few, oldest first. Notable ones are the last to be dropped.
    pub fn listed(&self) -> &[ReconcileReason] {
        &self.listed
    }

    /// Whether another shard may have children of the CR.
    pub fn may_have_moved(&self) -> bool {
        self.may_have_moved
    }
}

#[cfg(test)]
mod tests {
    use super::ReconcileReason::*;
    use super::*;

    #[test]
    fn a_reason_is_listed_once_and_keeps_its_effect_when_it_is_no_longer_listed() {
        let mut reasons = Reasons::default();
        for reason in [Edited(Sentinels::NONE), LateEvent, Timer, Retry, Retry, Resync, WatchesChanged] {
            reasons.add(reason);
        }
        assert!(matches!(reasons.listed(), [Edited(_), Retry, Resync, WatchesChanged]));
        assert!(reasons.has_late_event && reasons.is_from_outside && !reasons.may_have_moved());
    }
}
