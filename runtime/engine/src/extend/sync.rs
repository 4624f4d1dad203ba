//! Fills a program's caches from one engine's informers, and calls their `on_change` functions.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures::future::join_all;
use orkestra_core::ApiError;
use orkestra_core::scheduler::ObjectChange;
use orkestra_core::schema::Kind;
use tokio::time::sleep;
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::contents::CacheContents;
use super::upstreams::Upstream;
use crate::cluster::{KIND_POLL, Selection};
use crate::error::{Error, ErrorKind};
use crate::informer::{Listener, ListenerConfig, SyncState};
use crate::panic::panic_text;
use crate::shared::{Shared, StartupTokens};

pub type OnChange = Arc<dyn Fn(&CacheContents, &ObjectChange) + Send + Sync>;

/// A cache that was given to the runtime, and its `on_change` functions.
#[derive(Clone)]
pub struct RegisteredCache {
    pub contents: Arc<CacheContents>,
    pub listeners: Vec<OnChange>,
}

/// Forwards an informer's changes to a cache, once the cache has copied the informer's store.
struct Forwarder {
    contents: Arc<CacheContents>,
    is_active: AtomicBool,
}

impl Listener for Forwarder {
    fn changed(&self, change: &ObjectChange, _: bool) {
        if self.is_active.load(Ordering::Relaxed) {
            self.contents.apply(change);
        }
    }
}

/// Keeps the caches current until the future is dropped.
pub async fn sync_caches(caches: Vec<RegisteredCache>, shared: Arc<Shared>, tokens: StartupTokens) {
    let (StartupTokens { watches, election }, unsynced) = (tokens, TaskTracker::new());
    let syncs =
        caches.iter().map(|cache| sync_cache(&cache.contents, &shared, watches.clone(), unsynced.token()));
    let syncs = join_all(syncs.collect::<Vec<_>>());
    drop(watches);
    unsynced.close();
    let notify = async {
        // Wait for every cache, because the `on_change` of one may read another.
        unsynced.wait().await;
        for cache in &caches {
            cache.notify_of_backlog().await;
        }
        shared.caches_synced.cancel();
        drop(election);
        join_all(caches.iter().map(RegisteredCache::notify_of_changes).collect::<Vec<_>>()).await;
    };
    tokio::join!(syncs, notify);
}

/// `unsynced` is dropped once every namespace has synced or failed.
async fn sync_cache(
    contents: &Arc<CacheContents>,
    shared: &Shared,
    mut watches: Option<TaskTrackerToken>,
    unsynced: TaskTrackerToken,
) {
    let mut unsynced = Some(unsynced);
    let kind = wait_for_kind(contents, shared, || drop((watches.take(), unsynced.take()))).await;
    let is_confined = kind.namespaced && !shared.namespaces.is_empty();
    let namespaces = if is_confined { shared.namespaces.clone() } else { vec![String::new()] };
    contents.watch_in(&namespaces);
    let register = |namespace: String| {
        let query = &contents.query;
        let forwarder = Arc::new(Forwarder { contents: contents.clone(), is_active: AtomicBool::new(false) });
        let selection = Selection {
            namespace,
            labels: query.labels.clone(),
            fields: query.fields.clone(),
            ..Selection::default()
        };
        let config =
            ListenerConfig { listener: forwarder.clone(), reads: query.reads.clone(), filters: false };
        let upstream =
            contents.upstreams.track(Upstream::Informer(shared.informers.register(&kind, selection, config)));
        sync_namespace(upstream, forwarder, unsynced.clone())
    };
    let syncs = join_all(namespaces.into_iter().map(register).collect::<Vec<_>>());
    drop((watches, unsynced));
    syncs.await;
}

/// `before_waiting` is called if the kind is not found at once.
async fn wait_for_kind(
    contents: &CacheContents,
    shared: &Shared,
    mut before_waiting: impl FnMut(),
) -> Arc<Kind> {
    let (type_ref, mut logged, mut tries, mut _tracked) = (&contents.query.type_ref, String::new(), 0, None);
    loop {
        let error = match shared.cluster.find_kind(&type_ref.into()).await {
            Ok(Some(kind)) => return kind,
            Ok(None) => {
                Error::new(ErrorKind::KindNotInstalled, format!("{type_ref} is not installed in the cluster"))
            }
            Err(error) => Error::from_api(format!("cannot look up the kind {type_ref}: {error}"), error),
        };
        let message = error.to_string();
        if logged != message {
            tracing::warn!("The program's cache is waiting: {message}");
            contents.fail("", &error);
            let has_failed = error.kind() != ErrorKind::KindNotInstalled;
            _tracked = has_failed
                .then(|| contents.upstreams.track(Upstream::DiscoveryFailed(ApiError::new(&message))));
            logged = message;
        }
        before_waiting();
        tries += 1;
        sleep(KIND_POLL.wait(tries)).await;
    }
}

/// Makes one namespace of a cache readable whenever its informer is synced, and unreadable when that fails.
async fn sync_namespace(
    upstream: Arc<Upstream>,
    forwarder: Arc<Forwarder>,
    mut unsynced: Option<TaskTrackerToken>,
) {
    let Upstream::Informer(informer) = &*upstream else { return };
    let (store, mut known) = (informer.store(), SyncState::Syncing);
    let namespace = &store.selection.namespace;
    loop {
        known = informer.until(|state| *state != known && *state != SyncState::Syncing).await;
        // The store's lock ensures that no change is lost between the copy and the start of forwarding.
        store.read(|stored| {
            forwarder.is_active.store(known == SyncState::Synced, Ordering::Relaxed);
            match &known {
                SyncState::Failed(error) => forwarder.contents.fail(namespace, &watch_error(error)),
                _ => forwarder.contents.replace(namespace, stored.all()),
            }
        });
        drop(unsynced.take());
    }
}

pub(super) fn watch_error(error: &ApiError) -> Error {
    let kind = if error.code == 404 { ErrorKind::KindNotInstalled } else { ErrorKind::of(error) };
    Error::new(kind, &error.message).with_source(error.clone())
}

impl RegisteredCache {
    /// Delivers only the changes that are queued now, so that a busy kind cannot delay the start.
    async fn notify_of_backlog(&self) {
        let mut pending = self.contents.pending.lock().await;
        for _ in 0..pending.len() {
            pending.recv().await.iter().for_each(|change| self.notify(change));
        }
    }

    async fn notify_of_changes(&self) {
        let mut pending = self.contents.pending.lock().await;
        while let Some(change) = pending.recv().await {
            self.notify(&change);
        }
    }

    fn notify(&self, change: &ObjectChange) {
        for listener in &self.listeners {
            if let Err(panic) = catch_unwind(AssertUnwindSafe(|| listener(&self.contents, change)))
                && let Some(object) = change.new.as_ref().or(change.old.as_ref())
            {
                tracing::error!("The program's `on_change` panicked on {object}: {}", panic_text(&*panic));
            }
        }
    }
}
