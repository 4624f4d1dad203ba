//! The contents of a program's cache. They outlast the watches that feed them, so that after a reload only
//! real differences are news.

use std::any::Any;
use std::collections::{BTreeMap, HashSet};
use std::ops::Bound;
use std::sync::Arc;

use orkestra_core::{Object, key};
use parking_lot::RwLock;
use tokio::sync::Mutex;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::query::Query;
use crate::informer::Change;

type Memo = Arc<dyn Any + Send + Sync>;

/// In all of this, the empty namespace stands for all.
pub struct Mirror {
    pub query: Query,
    state: RwLock<State>,
    news: UnboundedSender<Change>,
    /// What the contents show and the program has not been told.
    pub untold: Mutex<UnboundedReceiver<Change>>,
}

struct State {
    objects: BTreeMap<Arc<str>, Held>,
    /// The namespaces that are watched, each with why it cannot be read.
    scopes: BTreeMap<String, Option<String>>,
    is_registered: bool,
}

/// An object, which the store shares, and its Rust value if it has been listed.
#[derive(Clone)]
pub struct Held {
    pub object: Arc<Object>,
    pub memo: Option<Memo>,
    has_warned: bool,
}

impl Mirror {
    pub fn new(query: Query) -> Self {
        let (news, untold) = unbounded_channel();
        let scopes = BTreeMap::from([(String::new(), Some(unlisted(&query)))]);
        let state = RwLock::new(State { objects: BTreeMap::new(), scopes, is_registered: false });
        Self { query, state, news, untold: Mutex::new(untold) }
    }

    pub fn register(&self) {
        self.state.write().is_registered = true;
    }

    pub fn get(&self, namespace: &str, name: &str) -> Result<Option<Held>, String> {
        let state = self.state.read();
        self.check(&state, namespace)?;
        Ok(state.objects.get(&*key(namespace, name)).cloned())
    }

    pub fn list(&self, namespace: &str) -> Result<Vec<Held>, String> {
        let state = self.state.read();
        self.check(&state, namespace)?;
        Ok(state.within(namespace).cloned().collect())
    }

    /// Keeps the value of an object, unless another version has arrived while it was decoded.
    pub fn memoize(&self, object: &Arc<Object>, memo: Memo) {
        if let Some(held) = self.state.write().held(object) {
            held.memo.get_or_insert(memo);
        }
    }

    pub fn warn_once(&self, object: &Arc<Object>, misfit: &str) {
        if self.state.write().held(object).is_some_and(|held| !std::mem::replace(&mut held.has_warned, true))
        {
            tracing::warn!("{misfit}; it is left out of the program's cache");
        }
    }

    /// Says which namespaces are watched. Those that were before stay readable until they are listed again:
    /// what they hold was true a moment ago.
    pub fn watch_in(&self, namespaces: &[String]) {
        let scopes = &mut self.state.write().scopes;
        let scope = |namespace: &String| {
            (namespace.clone(), scopes.remove(namespace).unwrap_or_else(|| Some(unlisted(&self.query))))
        };
        *scopes = namespaces.iter().map(scope).collect();
    }

    /// Says why a namespace cannot be read.
    pub fn fail(&self, namespace: &str, cause: &str) {
        let scopes = &mut self.state.write().scopes;
        for (_, obstacle) in scopes.iter_mut().filter(|(own, _)| overlap(own, namespace)) {
            *obstacle = Some(cause.to_owned());
        }
    }

    /// Takes all that a namespace has, which makes it readable.
    pub fn replace<'a>(&self, namespace: &str, objects: impl Iterator<Item = &'a Arc<Object>> + Clone) {
        let mut state = self.state.write();
        let present: HashSet<_> = objects.clone().map(|object| object.key()).collect();
        let known = state.within(namespace).map(|held| held.object.key());
        for gone in known.filter(|key| !present.contains(key)).cloned().collect::<Vec<_>>() {
            self.remove(&mut state, &gone);
        }
        objects.for_each(|object| self.put(&mut state, object));
        state.scopes.insert(namespace.to_owned(), None);
    }

    pub fn apply(&self, change: &Change) {
        let mut state = self.state.write();
        match (&change.old, &change.new) {
            (_, Some(new)) => self.put(&mut state, new),
            (Some(old), None) => self.remove(&mut state, old.key()),
            (None, None) => {}
        }
    }

    fn put(&self, state: &mut State, object: &Arc<Object>) {
        let same = state.objects.get(object.key()).filter(|known| known.object.uid == object.uid);
        let is_news = same.is_none_or(|known| self.query.tells_apart(&known.object, object));
        if same.is_none() {
            self.remove(state, object.key());
        }
        // Even if it is no news, so that the older version and its key are not kept alive.
        let (object, known) = (object.clone(), state.objects.remove(object.key()));
        let held = match known {
            Some(known) if !is_news => Held { object, ..known },
            known => {
                self.tell(Change { old: known.map(|known| known.object), new: Some(object.clone()) });
                Held { object, memo: None, has_warned: false }
            }
        };
        state.objects.insert(held.object.key().clone(), held);
    }

    fn remove(&self, state: &mut State, key: &str) {
        if let Some(gone) = state.objects.remove(key) {
            self.tell(Change { old: Some(gone.object), new: None });
        }
    }

    /// Under the lock, so whoever hears of a change and then reads finds it made.
    fn tell(&self, change: Change) {
        // The receiver lives as long as the sender.
        drop(self.news.send(change));
    }

    fn check(&self, state: &State, namespace: &str) -> Result<(), String> {
        let kind = &self.query.type_ref;
        if !state.is_registered {
            return Err(format!(
                "the cache of {kind} is not registered\nhelp: give it to `Runtime::cache` or `Runtime::watch`"
            ));
        }
        let mut scopes = state.scopes.iter().filter(|(own, _)| overlap(own, namespace)).peekable();
        if scopes.peek().is_none() {
            return Err(format!(
                "{kind} is not watched in {namespace}, which is not among those of --namespace"
            ));
        }
        scopes.find_map(|(_, obstacle)| obstacle.clone()).map_or(Ok(()), Err)
    }
}

impl State {
    fn within(&self, namespace: &str) -> impl Iterator<Item = &Held> {
        let prefix = key(namespace, "");
        let from = self.objects.range::<str, _>((Bound::Included(&*prefix), Bound::Unbounded));
        from.take_while(move |(key, _)| key.starts_with(&prefix)).map(|(_, held)| held)
    }

    fn held(&mut self, object: &Arc<Object>) -> Option<&mut Held> {
        self.objects.get_mut(object.key()).filter(|held| Arc::ptr_eq(&held.object, object))
    }
}

fn overlap(one: &str, other: &str) -> bool {
    one.is_empty() || other.is_empty() || one == other
}

fn unlisted(query: &Query) -> String {
    format!("{} has not been listed yet", query.type_ref)
}
