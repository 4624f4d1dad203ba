//! What a CR's last reconcile has left of its subscriptions' Events.

use std::sync::Arc;

use jiff::Timestamp;

use super::Occurrence;

/// The Events that one CR has not handled.
#[derive(Debug, Clone, Default)]
pub struct Backlog {
    /// How many are pending.
    pub pending: usize,
    /// When the oldest of those arrived.
    pub oldest: Option<Timestamp>,
    /// Those that are set aside, oldest first.
    pub set_aside: Vec<SetAsideEvent>,
    /// Whether it reports that Events may have been missed.
    pub has_gap: bool,
    /// For each subscription that lists occurrences.
    pub(crate) progress: Vec<Progress>,
}

/// An Event that is no longer tried.
#[derive(Debug, Clone)]
pub struct SetAsideEvent {
    /// The subscription's name.
    pub subscription: String,
    /// The Event.
    pub occurrence: Arc<Occurrence>,
    /// Why it was set aside. Only the newest keep that.
    pub error: String,
}

/// Which occurrences of one subscription a CR may still need.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Progress {
    pub subscription: usize,
    /// It has seen those up to this number.
    pub seen: u64,
    /// The earliest arrival among those that are pending or recent.
    pub oldest: Option<Timestamp>,
    /// Whether all that it needs has a copy.
    pub is_copied: bool,
}
