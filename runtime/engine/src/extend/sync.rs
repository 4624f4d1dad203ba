//! Feeds a program's caches from one engine's watches, and tells the program of their changes.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use futures::future::join_all;
use orkestra_core::schema::Kind;
use parking_lot::Mutex;
use tokio::time::sleep;
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::mirror::Mirror;
use crate::cluster::{KIND_POLL, Selection};
use crate::informer::{Change, InformerHandle, Listener, ListenerConfig, SyncState};
use crate::panic::panic_text;
use crate::shared::{Shared, StartupTokens};

pub type OnChange = Arc<dyn Fn(&Mirror, &Change) + Send + Sync>;

/// A registered cache.
#[derive(Clone)]
pub struct Watched {
    pub mirror: Arc<Mirror>,
    pub listeners: Vec<OnChange>,
}

/// Why an engine's caches may be behind the cluster.
#[derive(Default)]
pub struct CacheStatus(Mutex<Vec<Weak<Source>>>);

/// What feeds a cache, or a namespace of one.
enum Source {
    /// Why its kind cannot be looked up.
    Unknown(String),
    Watch(InformerHandle),
}

/// Passes on one store's changes, once the mirror has taken what came before them.
struct Relay {
    mirror: Arc<Mirror>,
    is_live: AtomicBool,
}

impl Listener for Relay {
    fn changed(&self, change: &Change, _: bool) {
        if self.is_live.load(Ordering::Relaxed) {
            self.mirror.apply(change);
        }
    }
}

impl CacheStatus {
    /// A kind that is not installed is no lag: the program may be meant to run without it.
    pub fn all(&self) -> Vec<String> {
        let sources: Vec<_> = self.0.lock().iter().filter_map(Weak::upgrade).collect();
        let lag = |source: &Arc<Source>| match &**source {
            Source::Unknown(cause) => Some(cause.clone()),
            Source::Watch(subscription) => {
                subscription.lag().filter(|lag| lag.code != 404).map(|lag| lag.message)
            }
        };
        sources.iter().filter_map(lag).collect()
    }

    /// Counts a source for as long as it is kept.
    fn track(&self, source: Source) -> Arc<Source> {
        let (source, mut known) = (Arc::new(source), self.0.lock());
        known.retain(|source| source.strong_count() > 0);
        known.push(Arc::downgrade(&source));
        source
    }
}

/// Runs until it is dropped.
pub async fn sync_caches(
    caches: Vec<Watched>,
    shared: Arc<Shared>,
    status: Arc<CacheStatus>,
    holds: StartupTokens,
) {
    let unsettled = TaskTracker::new();
    let StartupTokens { watches, election } = holds;
    let feeds =
        caches.iter().map(|cache| feed(&cache.mirror, &shared, &status, watches.clone(), unsettled.token()));
    let feeds = join_all(feeds.collect::<Vec<_>>());
    drop(watches);
    unsettled.close();
    let tell = async {
        // A listener of one cache may well read another.
        unsettled.wait().await;
        for cache in &caches {
            cache.tell_backlog().await;
        }
        shared.caches_synced.cancel();
        drop(election);
        join_all(caches.iter().map(Watched::tell_news).collect::<Vec<_>>()).await;
    };
    tokio::join!(feeds, tell);
}

async fn feed(
    mirror: &Arc<Mirror>,
    shared: &Shared,
    status: &CacheStatus,
    watches: Option<TaskTrackerToken>,
    unsettled: TaskTrackerToken,
) {
    let (mut watches, mut unsettled) = (watches, Some(unsettled));
    let kind = await_kind(mirror, shared, status, || drop((watches.take(), unsettled.take()))).await;
    let is_confined = kind.namespaced && !shared.namespaces.is_empty();
    let namespaces = if is_confined { shared.namespaces.clone() } else { vec![String::new()] };
    mirror.watch_in(&namespaces);
    let subscribe = |namespace: String| {
        let query = &mirror.query;
        let relay = Arc::new(Relay { mirror: mirror.clone(), is_live: AtomicBool::new(false) });
        let selection = Selection { namespace, labels: query.labels.clone(), fields: query.fields.clone() };
        let demand = ListenerConfig { listener: relay.clone(), reads: query.reads.clone(), filters: false };
        let source = status.track(Source::Watch(shared.informers.register(&kind, selection, demand)));
        follow(source, relay, unsettled.clone())
    };
    let follows = join_all(namespaces.into_iter().map(subscribe).collect::<Vec<_>>());
    drop((watches, unsettled));
    follows.await;
}

/// `before_waiting` is called if the kind is not there at once.
async fn await_kind(
    mirror: &Mirror,
    shared: &Shared,
    status: &CacheStatus,
    mut before_waiting: impl FnMut(),
) -> Arc<Kind> {
    let (type_ref, mut said, mut tries, mut _lag) = (&mirror.query.type_ref, String::new(), 0, None);
    loop {
        let (cause, lags) = match shared.cluster.find_kind(&type_ref.into()).await {
            Ok(Some(kind)) => return kind,
            Ok(None) => (format!("{type_ref} is not installed in the cluster"), false),
            Err(refusal) => (format!("cannot look up the kind {type_ref}: {refusal}"), true),
        };
        if said != cause {
            tracing::warn!("The program's cache is waiting: {cause}");
            mirror.fail("", &cause);
            _lag = lags.then(|| status.track(Source::Unknown(cause.clone())));
            said = cause;
        }
        before_waiting();
        tries += 1;
        sleep(KIND_POLL.wait(tries)).await;
    }
}

/// Keeps one namespace of a mirror as readable as its store is.
async fn follow(source: Arc<Source>, relay: Arc<Relay>, mut unsettled: Option<TaskTrackerToken>) {
    let Source::Watch(subscription) = &*source else { return };
    let (store, mut known) = (subscription.store(), SyncState::Syncing);
    let namespace = &store.selection.namespace;
    loop {
        known = subscription.until(|health| *health != known && *health != SyncState::Syncing).await;
        // Under the store's lock, so that no change falls between the copy and the relay.
        store.read(|contents| {
            relay.is_live.store(known == SyncState::Synced, Ordering::Relaxed);
            match &known {
                SyncState::Failed(refusal) => relay.mirror.fail(namespace, &refusal.message),
                _ => relay.mirror.replace(namespace, contents.all()),
            }
        });
        drop(unsettled.take());
    }
}

impl Watched {
    /// Only what is waiting now, so that a busy kind cannot hold up the start.
    async fn tell_backlog(&self) {
        let mut untold = self.mirror.untold.lock().await;
        for _ in 0..untold.len() {
            untold.recv().await.iter().for_each(|change| self.tell(change));
        }
    }

    async fn tell_news(&self) {
        let mut untold = self.mirror.untold.lock().await;
        while let Some(change) = untold.recv().await {
            self.tell(&change);
        }
    }

    fn tell(&self, change: &Change) {
        for listener in &self.listeners {
            if let Err(panic) = catch_unwind(AssertUnwindSafe(|| listener(&self.mirror, change)))
                && let Some(object) = change.objects().last()
            {
                tracing::error!("The program's `on_change` panicked on {object}: {}", panic_text(&*panic));
            }
        }
    }
}
