//! The objects of a program's cache. They outlast the informers that fill them, so that after a reload only
//! real differences are reported as changes.

use std::any::Any;
use std::collections::{BTreeMap, HashSet};
use std::ops::Bound;
use std::sync::Arc;

use orkestra_core::scheduler::ObjectChange;
use orkestra_core::{Object, key};
use parking_lot::RwLock;
use tokio::sync::Mutex;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::query::Query;
use super::upstreams::Upstreams;
use crate::error::{Error, ErrorKind};

type Typed = Arc<dyn Any + Send + Sync>;

/// The part of a `Cache` that its clones share. In every method, the empty namespace stands for all.
pub struct CacheContents {
    pub query: Query,
    pub upstreams: Upstreams,
    /// Whether the objects were given by a test, and no informer fills them.
    is_fixed: bool,
    state: RwLock<State>,
    changes: UnboundedSender<ObjectChange>,
    /// The changes that have been applied, and that `on_change` has not received yet.
    pub pending: Mutex<UnboundedReceiver<ObjectChange>>,
}

struct State {
    objects: BTreeMap<Arc<str>, Entry>,
    /// The namespaces that are watched, each with the error that makes it unreadable.
    namespaces: BTreeMap<String, Option<Error>>,
    is_registered: bool,
}

/// An object, shared with the informer, and its Rust value once `list` has decoded it.
#[derive(Clone)]
pub struct Entry {
    pub object: Arc<Object>,
    pub typed: Option<Typed>,
    has_warned: bool,
}

impl CacheContents {
    pub fn new(query: Query) -> Self {
        let (changes, pending) = unbounded_channel();
        let namespaces = BTreeMap::from([(String::new(), Some(unlisted(&query)))]);
        let state = RwLock::new(State { objects: BTreeMap::new(), namespaces, is_registered: false });
        Self {
            query,
            upstreams: Upstreams::default(),
            is_fixed: false,
            state,
            changes,
            pending: Mutex::new(pending),
        }
    }

    /// Contents that have these objects, and can be read without a runtime.
    pub fn fixed(query: Query, objects: &[Arc<Object>]) -> Self {
        let contents = Self { is_fixed: true, ..Self::new(query) };
        contents.register();
        contents.replace("", objects.iter());
        contents
    }

    /// Why this cache cannot be given to a runtime.
    pub fn problem(&self) -> Option<String> {
        let kind = &self.query.type_ref;
        let fixed = || format!("the cache of {kind} is filled by `with_objects`, which is only for tests");
        self.query.problem().or_else(|| self.is_fixed.then(fixed))
    }

    pub fn register(&self) {
        self.state.write().is_registered = true;
    }

    pub fn check_readable(&self) -> Result<(), Error> {
        self.check(&self.state.read(), "")
    }

    pub fn get(&self, namespace: &str, name: &str) -> Result<Option<Entry>, Error> {
        let state = self.state.read();
        self.check(&state, namespace)?;
        Ok(state.objects.get(&*key(namespace, name)).cloned())
    }

    pub fn list(&self, namespace: &str) -> Result<Vec<Entry>, Error> {
        let state = self.state.read();
        self.check(&state, namespace)?;
        Ok(state.within(namespace).cloned().collect())
    }

    /// Keeps the value of an object, unless another version has arrived while it was decoded.
    pub fn store_typed(&self, object: &Arc<Object>, typed: Typed) {
        if let Some(entry) = self.state.write().entry(object) {
            entry.typed.get_or_insert(typed);
        }
    }

    pub fn warn_once(&self, object: &Arc<Object>, error: &Error) {
        if self
            .state
            .write()
            .entry(object)
            .is_some_and(|entry| !std::mem::replace(&mut entry.has_warned, true))
        {
            tracing::warn!("{error}; it is left out of the program's cache");
        }
    }

    /// Sets the namespaces that are watched. Those that were watched before a reload stay readable while they
    /// are listed again.
    pub fn watch_in(&self, namespaces: &[String]) {
        let known = &mut self.state.write().namespaces;
        let with_error = |namespace: &String| {
            (namespace.clone(), known.remove(namespace).unwrap_or_else(|| Some(unlisted(&self.query))))
        };
        *known = namespaces.iter().map(with_error).collect();
    }

    /// Makes a namespace unreadable, with this error.
    pub fn fail(&self, namespace: &str, cause: &Error) {
        let namespaces = &mut self.state.write().namespaces;
        for (_, error) in namespaces.iter_mut().filter(|(own, _)| overlap(own, namespace)) {
            *error = Some(cause.clone());
        }
    }

    /// Replaces the objects of a namespace with those of a list, and makes it readable.
    pub fn replace<'a>(&self, namespace: &str, objects: impl Iterator<Item = &'a Arc<Object>> + Clone) {
        let mut state = self.state.write();
        let present: HashSet<_> = objects.clone().map(|object| object.key()).collect();
        let known = state.within(namespace).map(|entry| entry.object.key());
        for removed in known.filter(|key| !present.contains(key)).cloned().collect::<Vec<_>>() {
            self.remove(&mut state, &removed);
        }
        objects.for_each(|object| self.put(&mut state, object));
        state.namespaces.insert(namespace.to_owned(), None);
    }

    pub fn apply(&self, change: &ObjectChange) {
        let mut state = self.state.write();
        match (&change.old, &change.new) {
            (_, Some(new)) => self.put(&mut state, new),
            (Some(old), None) => self.remove(&mut state, old.key()),
            (None, None) => {}
        }
    }

    fn put(&self, state: &mut State, object: &Arc<Object>) {
        let same = state.objects.get(object.key()).filter(|known| known.object.uid == object.uid);
        let has_changed = same.is_none_or(|known| self.query.differs(&known.object, object));
        if same.is_none() {
            self.remove(state, object.key());
        }
        // Store the object even if nothing that is read has changed, so that the old version can be freed.
        let (object, known) = (object.clone(), state.objects.remove(object.key()));
        let entry = match known {
            Some(known) if !has_changed => Entry { object, ..known },
            known => {
                self.queue(ObjectChange { old: known.map(|known| known.object), new: Some(object.clone()) });
                Entry { object, typed: None, has_warned: false }
            }
        };
        state.objects.insert(entry.object.key().clone(), entry);
    }

    fn remove(&self, state: &mut State, key: &str) {
        if let Some(removed) = state.objects.remove(key) {
            self.queue(ObjectChange { old: Some(removed.object), new: None });
        }
    }

    /// Called under the lock, so that an `on_change` which reads the cache finds the change applied.
    fn queue(&self, change: ObjectChange) {
        // The receiver lives as long as the sender.
        drop(self.changes.send(change));
    }

    fn check(&self, state: &State, namespace: &str) -> Result<(), Error> {
        let kind = &self.query.type_ref;
        if !state.is_registered {
            let help = "help: give it to `Runtime::cache` or `Runtime::watch`";
            return Err(Error::new(
                ErrorKind::InvalidSetup,
                format!("the cache of {kind} is not registered\n{help}"),
            ));
        }
        let mut namespaces = state.namespaces.iter().filter(|(own, _)| overlap(own, namespace)).peekable();
        if namespaces.peek().is_none() {
            let message =
                format!("{kind} is not watched in {namespace}, which is not among those of --namespace");
            return Err(Error::new(ErrorKind::NamespaceNotWatched, message));
        }
        namespaces.find_map(|(_, error)| error.clone()).map_or(Ok(()), Err)
    }
}

impl State {
    fn within(&self, namespace: &str) -> impl Iterator<Item = &Entry> {
        let prefix = key(namespace, "");
        let from = self.objects.range::<str, _>((Bound::Included(&*prefix), Bound::Unbounded));
        from.take_while(move |(key, _)| key.starts_with(&prefix)).map(|(_, entry)| entry)
    }

    fn entry(&mut self, object: &Arc<Object>) -> Option<&mut Entry> {
        self.objects.get_mut(object.key()).filter(|entry| Arc::ptr_eq(&entry.object, object))
    }
}

fn overlap(one: &str, other: &str) -> bool {
    one.is_empty() || other.is_empty() || one == other
}

fn unlisted(query: &Query) -> Error {
    Error::new(ErrorKind::NotSynced, format!("{} has not been listed yet", query.type_ref))
}
