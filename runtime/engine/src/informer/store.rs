//! An informer's objects and listeners.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Weak};

use orkestra_core::scheduler::ObjectChange;
use orkestra_core::schema::Kind;
use orkestra_core::{ApiError, LabelSelector, Object, Reads};
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::Instant;

use super::contents::Contents;
use crate::cluster::Selection;

/// More than the writes that can be under way between a reply and its watch event.
const RECENT_CHANGES: usize = 64;

/// Receives a store's changes, in order. It is called under the store's lock, so it must not block or use a
/// store.
pub trait Listener: Send + Sync {
    /// `initial` is true for the objects of the listener's first list.
    fn changed(&self, change: &ObjectChange, initial: bool);

    /// The watch has delivered the final state of a deleted object, and `changed` is called next. A deletion
    /// that only a relist reveals has no final state.
    fn saw_last_state(&self, _: &Arc<Object>) {}

    /// The watch has delivered the version that directly follows `old`, and `changed` is called next. A relist
    /// may skip versions, and does not call this.
    fn saw_next_version(&self, _old: &Object, _new: &Object) {}

    /// The watch has delivered a change to this object, which the store need not keep.
    fn saw_event(&self, _: &Object) {}

    /// A list has completed. The watch may have missed changes before it.
    fn listed(&self) {}

    /// The store has become readable, or has ceased to be.
    fn sync_state_changed(&self) {}

    /// Whether the store should keep this object. It drops those that no listener wants.
    fn wants(&self, _: &Object) -> bool {
        true
    }
}

/// Whether a store can be read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SyncState {
    Syncing,
    Synced,
    /// The code is 404 if the kind is not installed.
    Failed(ApiError),
}

pub struct Store {
    pub kind: Arc<Kind>,
    pub selection: Selection,
    state: Mutex<State>,
    /// Signalled when the reflector must list again, because a listener needs more fields or objects.
    pub(super) relist_needed: Notify,
    sync_state_changes: watch::Sender<()>,
    /// When it last had every change, as far as the reflector can tell. `None` during a list or an interruption.
    pub(super) current_at: Mutex<Option<Instant>>,
}

#[derive(Default)]
struct State {
    contents: Contents,
    /// The fields that any listener reads. The others are not stored.
    keep: Arc<Reads>,
    /// The latest changes that were decoded with `keep`, by a hash of their text, which has their uid and version.
    recent: VecDeque<(u64, Weak<Object>)>,
    hasher: RandomState,
    /// Whether some objects are dropped on arrival.
    drops: bool,
    /// Each listener, with the number of the first list that has all that it reads.
    listeners: Vec<(Arc<dyn Listener>, u64)>,
    /// The number of the first list that was made with the current `keep`.
    first_full_list: u64,
    /// The number of the last list that completed.
    last_list: u64,
    failure: Option<ApiError>,
    /// Why the watch is not running. The stored objects may still be readable.
    interruption: Option<ApiError>,
}

impl State {
    fn notify(&self, changes: impl IntoIterator<Item = ObjectChange>) {
        for change in changes {
            self.listeners
                .iter()
                .for_each(|(listener, first_list)| listener.changed(&change, self.last_list < *first_list));
        }
    }

    fn is_wanted(&self, object: &Object) -> bool {
        self.listeners.iter().any(|(listener, _)| listener.wants(object))
    }
}

impl Store {
    pub(super) fn new(kind: Arc<Kind>, selection: Selection) -> Self {
        Self {
            kind,
            selection,
            state: Mutex::default(),
            relist_needed: Notify::new(),
            sync_state_changes: watch::Sender::new(()),
            current_at: Mutex::default(),
        }
    }

    /// Adds a listener, and returns the number of the first list that has all that it reads. If any listener
    /// filters, the store relists, because the new one may want objects that were dropped.
    pub(super) fn add_listener(&self, listener: Arc<dyn Listener>, reads: &Reads, filters: bool) -> u64 {
        let mut state = self.state.lock();
        state.drops |= filters;
        if state.drops || state.first_full_list == 0 || !state.keep.includes(reads) {
            Arc::make_mut(&mut state.keep).merge(reads);
            state.recent.clear();
            state.first_full_list = state.contents.listing() + 1;
            self.relist_needed.notify_waiters();
        }
        for object in state.contents.all() {
            listener.changed(&ObjectChange { old: None, new: Some(object.clone()) }, true);
        }
        let first_list = state.first_full_list;
        state.listeners.push((listener, first_list));
        first_list
    }

    /// Lists again, for a listener that now wants objects which it rejected before.
    pub fn relist(&self) {
        self.relist_needed.notify_one();
    }

    pub(super) fn remove_listener(&self, listener: &Arc<dyn Listener>) {
        self.state.lock().listeners.retain(|(known, _)| !Arc::ptr_eq(known, listener));
    }

    /// Whether the store has these fields of every selected object.
    pub(super) fn keeps_all(&self, reads: &Reads) -> bool {
        let state = self.state.lock();
        !state.drops && state.keep.includes(reads)
    }

    pub(super) fn sync_state(&self, first_list: u64) -> SyncState {
        let state = self.state.lock();
        match &state.failure {
            Some(failure) => SyncState::Failed(failure.clone()),
            None if state.last_list < first_list => SyncState::Syncing,
            None => SyncState::Synced,
        }
    }

    pub(super) fn sync_state_changes(&self) -> watch::Receiver<()> {
        self.sync_state_changes.subscribe()
    }

    pub fn read<T>(&self, read: impl FnOnce(&Contents) -> T) -> T {
        read(&self.state.lock().contents)
    }

    /// See [`Contents::candidates`].
    pub fn candidates(&self, namespace: &str, selector: Option<&LabelSelector>) -> Vec<Arc<Object>> {
        self.state.lock().contents.candidates(namespace, selector)
    }

    /// Decodes the fields that the listeners read.
    pub fn decode(&self, text: &str) -> serde_json::Result<Arc<Object>> {
        let keep = self.state.lock().keep.clone();
        Object::decode(&self.kind, text, &keep).map(Arc::new)
    }

    /// The same for the reply to a write, or for a watch event. Each of our writes arrives as both, in either order,
    /// and only the first is parsed.
    pub fn decode_change(&self, text: &str) -> serde_json::Result<Arc<Object>> {
        let (hash, keep) = {
            let state = self.state.lock();
            let hash = state.hasher.hash_one(text.trim_end());
            if let Some(known) =
                state.recent.iter().find(|(own, _)| *own == hash).and_then(|(_, it)| it.upgrade())
            {
                return Ok(known);
            }
            (hash, state.keep.clone())
        };
        let object = Arc::new(Object::decode(&self.kind, text, &keep)?);
        let mut state = self.state.lock();
        if Arc::ptr_eq(&state.keep, &keep) {
            state.recent.truncate(RECENT_CHANGES - 1);
            state.recent.push_front((hash, Arc::downgrade(&object)));
        }
        Ok(object)
    }

    /// Changes the contents, and notifies the listeners.
    pub fn update(&self, update: impl FnOnce(&mut Contents) -> Option<ObjectChange>) {
        let mut state = self.state.lock();
        let change = update(&mut state.contents);
        state.notify(change);
    }

    pub(super) fn receive(&self, object: Arc<Object>, in_listing: bool) {
        let mut state = self.state.lock();
        if !in_listing {
            state.listeners.iter().for_each(|(listener, _)| listener.saw_event(&object));
        }
        let change = match (state.is_wanted(&object), in_listing) {
            (true, true) => state.contents.listed(object),
            (true, false) => state.contents.watched(object),
            (false, true) => None,
            (false, false) => state.contents.watched_deletion(&object),
        };
        if let (Some(ObjectChange { old: Some(old), new: Some(new) }), false) = (&change, in_listing) {
            state.listeners.iter().for_each(|(listener, _)| listener.saw_next_version(old, new));
        }
        state.notify(change);
    }

    pub(super) fn receive_deletion(&self, object: &Arc<Object>) {
        let mut state = self.state.lock();
        state.listeners.iter().for_each(|(listener, _)| listener.saw_event(object));
        // An object that we deleted ourselves has been removed already, and is not reported again.
        if state.contents.get(object.key()).is_some_and(|known| known.uid == object.uid) {
            state.listeners.iter().for_each(|(listener, _)| listener.saw_last_state(object));
        }
        let change = state.contents.watched_deletion(object);
        state.notify(change);
    }

    /// Completes a list. It does not clear a failure, because the watch may still be forbidden.
    pub(super) fn end_listing(&self) {
        let mut state = self.state.lock();
        let removed = state.contents.end_listing();
        state.notify(removed);
        let (before, listing) = (state.last_list, state.contents.listing());
        state.last_list = listing;
        state.listeners.iter().for_each(|(listener, _)| listener.listed());
        state
            .listeners
            .iter()
            .filter(|(_, first_list)| before < *first_list)
            .for_each(|(listener, _)| listener.sync_state_changed());
        self.sync_state_changes.send_replace(());
    }

    /// Sets or clears the reason why the store cannot be read. Returns whether it changed.
    pub(super) fn set_failure(&self, failure: Option<ApiError>) -> bool {
        let mut state = self.state.lock();
        let is_new = state.failure != failure;
        if is_new {
            state.failure = failure;
            state.listeners.iter().for_each(|(listener, _)| listener.sync_state_changed());
            self.sync_state_changes.send_replace(());
        }
        is_new
    }

    pub(super) fn set_interruption(&self, interruption: Option<ApiError>) {
        self.state.lock().interruption = interruption;
    }

    /// Why the store may be stale, if it may be.
    pub(super) fn stale_reason(&self, first_list: u64) -> Option<ApiError> {
        let state = self.state.lock();
        let is_unlisted = state.last_list < first_list;
        let unlisted =
            || is_unlisted.then(|| ApiError::new(format!("{} has not been listed yet", self.description())));
        state.interruption.clone().or_else(unlisted)
    }

    /// The kind and the namespace, for messages.
    pub(super) fn description(&self) -> String {
        match self.selection.namespace.as_str() {
            "" => self.kind.type_ref.to_string(),
            namespace => format!("{} in {namespace}", self.kind.type_ref),
        }
    }

    pub(super) fn has_listed(&self) -> bool {
        self.state.lock().last_list > 0
    }
}
