//! One watch's objects, and those who listen to it.

use std::sync::Arc;

use orkestra_core::schema::Kind;
use orkestra_core::{ApiError, Header, Object, Reads};
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

use super::contents::{Change, Contents};
use crate::cluster::Selection;

/// Hears of a store's changes, in order. It is called under the store's lock, so it must not wait or
/// use a store.
pub trait Listener: Send + Sync {
    /// `initial` is true of what was there before the subscription was ready.
    fn changed(&self, change: &Change, initial: bool);

    /// The watch has shown the last state of an object that goes; `changed` follows. A list shows none.
    fn saw_last_state(&self, _: &Arc<Object>) {}

    /// The store has become readable, or has ceased to be.
    fn sync_state_changed(&self) {}

    /// Whether to keep this object; what no listener wants is dropped on arrival.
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
    /// Signalled when the watch must list again, to keep more of each object.
    pub(super) widened: Notify,
    health_changes: watch::Sender<()>,
}

#[derive(Default)]
struct State {
    contents: Contents,
    keep: Arc<Reads>,
    /// Whether some objects are dropped on arrival.
    drops: bool,
    /// Each with the first listing that serves it.
    listeners: Vec<(Arc<dyn Listener>, u64)>,
    /// The first listing with the present `keep`.
    kept_since: u64,
    /// The last listing that was completed.
    listed: u64,
    failure: Option<ApiError>,
    /// Why the watch is not running, even if what it has brought can still be read.
    interruption: Option<ApiError>,
}

impl State {
    fn announce(&self, changes: impl IntoIterator<Item = Change>) {
        for change in changes {
            self.listeners
                .iter()
                .for_each(|(listener, since)| listener.changed(&change, self.listed < *since));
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
            widened: Notify::new(),
            health_changes: watch::Sender::new(()),
        }
    }

    /// Adds a listener, and returns the first listing that serves it. If any is `filters`, a new one
    /// may want what was dropped before it came.
    pub(super) fn listen(&self, listener: Arc<dyn Listener>, reads: &Reads, filters: bool) -> u64 {
        let mut state = self.state.lock();
        state.drops |= filters;
        if state.drops || state.kept_since == 0 || !state.keep.includes(reads) {
            Arc::make_mut(&mut state.keep).merge(reads);
            state.kept_since = state.contents.listing() + 1;
            self.widened.notify_waiters();
        }
        for object in state.contents.all() {
            listener.changed(&Change { old: None, new: Some(object.clone()) }, true);
        }
        let since = state.kept_since;
        state.listeners.push((listener, since));
        since
    }

    /// Has the watch start over, for a listener that now wants objects which it has turned down.
    pub fn relist(&self) {
        self.widened.notify_one();
    }

    pub(super) fn ignore(&self, listener: &Arc<dyn Listener>) {
        self.state.lock().listeners.retain(|(known, _)| !Arc::ptr_eq(known, listener));
    }

    /// Whether it has this much of every object that it watches.
    pub(super) fn keeps_all(&self, reads: &Reads) -> bool {
        let state = self.state.lock();
        !state.drops && state.keep.includes(reads)
    }

    pub(super) fn health(&self, since: u64) -> SyncState {
        let state = self.state.lock();
        match &state.failure {
            Some(failure) => SyncState::Failed(failure.clone()),
            None if state.listed < since => SyncState::Syncing,
            None => SyncState::Synced,
        }
    }

    pub(super) fn health_changes(&self) -> watch::Receiver<()> {
        self.health_changes.subscribe()
    }

    pub fn read<T>(&self, read: impl FnOnce(&Contents) -> T) -> T {
        read(&self.state.lock().contents)
    }

    /// Keeps what the listeners read of an object. Each of our writes comes back twice, as a reply and by
    /// the watch, and only the first is decoded.
    pub fn decode(&self, text: &str) -> serde_json::Result<Arc<Object>> {
        let header = Header::parse(text)?;
        let state = self.state.lock();
        // Until the listing that follows a widening has ended, what is held may lack some of what is read.
        let known = state.contents.get(&header.key()).filter(|_| state.listed >= state.kept_since);
        if let Some(known) = known.filter(|known| header.is_of(known)) {
            return Ok(known.clone());
        }
        let keep = state.keep.clone();
        drop(state);
        Ok(Arc::new(header.decode(&self.kind, text, &keep)))
    }

    /// Changes the contents, and tells the listeners.
    pub fn update(&self, update: impl FnOnce(&mut Contents) -> Option<Change>) {
        let mut state = self.state.lock();
        let change = update(&mut state.contents);
        state.announce(change);
    }

    pub(super) fn receive(&self, object: Arc<Object>, in_listing: bool) {
        let mut state = self.state.lock();
        let change = match (state.is_wanted(&object), in_listing) {
            (true, true) => state.contents.listed(object),
            (true, false) => state.contents.watched(object),
            (false, true) => None,
            (false, false) => state.contents.watched_go(&object),
        };
        state.announce(change);
    }

    pub(super) fn receive_deletion(&self, object: &Arc<Object>) {
        let mut state = self.state.lock();
        // What we have deleted ourselves is gone from the contents already, and is no news.
        if state.contents.get(object.key()).is_some_and(|known| known.uid == object.uid) {
            state.listeners.iter().for_each(|(listener, _)| listener.saw_last_state(object));
        }
        let change = state.contents.watched_go(object);
        state.announce(change);
    }

    /// Ends a listing. A failure stands until the watch, too, has been seen to work.
    pub(super) fn end_listing(&self) {
        let mut state = self.state.lock();
        let gone = state.contents.end_listing();
        state.announce(gone);
        let (before, listing) = (state.listed, state.contents.listing());
        state.listed = listing;
        state
            .listeners
            .iter()
            .filter(|(_, since)| before < *since)
            .for_each(|(listener, _)| listener.sync_state_changed());
        self.health_changes.send_replace(());
    }

    /// Records why the store cannot be read, or that it can; true if that is news.
    pub(super) fn set_failure(&self, failure: Option<ApiError>) -> bool {
        let mut state = self.state.lock();
        let is_news = state.failure != failure;
        if is_news {
            state.failure = failure;
            state.listeners.iter().for_each(|(listener, _)| listener.sync_state_changed());
            self.health_changes.send_replace(());
        }
        is_news
    }

    pub(super) fn set_interruption(&self, interruption: Option<ApiError>) {
        self.state.lock().interruption = interruption;
    }

    /// Why it may be behind the cluster.
    pub(super) fn lag(&self, since: u64) -> Option<ApiError> {
        let state = self.state.lock();
        let is_unlisted = state.listed < since;
        let unlisted =
            || is_unlisted.then(|| ApiError::new(format!("{} has not been listed yet", self.subject())));
        state.interruption.clone().or_else(unlisted)
    }

    /// What it holds, for messages.
    pub(super) fn subject(&self) -> String {
        match self.selection.namespace.as_str() {
            "" => self.kind.type_ref.to_string(),
            namespace => format!("{} in {namespace}", self.kind.type_ref),
        }
    }

    pub(super) fn has_listed(&self) -> bool {
        self.state.lock().listed > 0
    }
}
