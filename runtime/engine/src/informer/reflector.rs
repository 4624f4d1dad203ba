//! Lists and watches to keep a store current, and recovers from every interruption.

use std::sync::Arc;
use std::time::Duration;

use orkestra_core::{ApiError, Backoff, Object, ObjectRef};
use tokio::time::{Instant, sleep, timeout};

use super::Informers;
use super::by_name::{Following, SharedWatches};
use super::store::Store;
use crate::blocking::checkpoint;
use crate::cluster::{Cluster, WatchEvent, unreadable, version_of};
use crate::metrics::{METRICS, crd_label};

const RETRY: Backoff = Backoff::doubling(Duration::from_millis(250), Duration::from_secs(10));
/// A watch that has been open for this long without an error counts as working.
const STABLE_AFTER: Duration = Duration::from_secs(1);
/// After this many failures in a row, which take about 8 s, a store may become unreadable. A brief outage
/// should not fail every CR, and a long one should not block them silently.
const MAX_FAILURES: u32 = 6;

/// Whether the server will not serve the request, however often it is repeated.
pub(super) fn is_denial(error: &ApiError) -> bool {
    matches!(error.code, 400 | 403 | 404 | 405)
}

pub(super) struct Reflector {
    store: Arc<Store>,
    cluster: Cluster,
    stall_after: Duration,
    failures: u32,
    last_failure: Instant,
    /// Listing works and watching does not, so a successful list does not mean recovery.
    is_watch_failing: bool,
    is_interrupted: bool,
}

impl Reflector {
    /// A watch that is silent for `stall_after` may have stalled, and is replaced.
    pub fn new(store: Arc<Store>, cluster: Cluster, stall_after: Duration) -> Self {
        // Create the series now, or `rate()` would miss their first increment.
        for reason in ["expired", "silent", "failed"] {
            METRICS.watch_restarts.with_label_values(&[&crd_label(&store.kind.type_ref), reason]);
        }
        let last_failure = Instant::now();
        Self {
            store,
            cluster,
            stall_after,
            failures: 0,
            last_failure,
            is_watch_failing: false,
            is_interrupted: false,
        }
    }

    /// Runs until it is dropped.
    pub async fn run(mut self) {
        loop {
            let store = self.store.clone();
            tokio::select! {
                biased;
                () = store.relist_needed.notified() => {}
                () = self.list_and_watch() => {}
            }
        }
    }

    /// As [`Self::run`] for one object, through a shared watch if there is one.
    pub async fn run_shared(mut self, informers: Arc<Informers>, target: ObjectRef) {
        // The rare steps are boxed, since thousands of these wait for a change.
        loop {
            match Box::pin(informers.follow(&target)).await {
                Ok(Some(following)) => self.follow(&following, &informers.shared_watches).await,
                Ok(None) => return Box::pin(self.run()).await,
                Err(failure) => self.fail(failure).await,
            }
        }
    }

    /// Lists whenever a shared watch reports a change, for as long as that watch works.
    async fn follow(&mut self, following: &Following, watches: &SharedWatches) {
        let store = self.store.clone();
        loop {
            let (relist_needed, permit) = (store.relist_needed.notified(), watches.permit_to_list().await);
            let listed = Box::pin(self.list()).await;
            drop(permit);
            if let Err(failure) = listed {
                self.fail(failure).await;
                continue;
            }
            tokio::select! {
                () = relist_needed => {}
                is_working = following.changed() => if !is_working { return },
            }
        }
    }

    /// Lists and watches until it has to start over.
    async fn list_and_watch(&mut self) {
        let mut version = match self.list().await {
            Ok(version) => version,
            Err(failure) => return self.fail(failure).await,
        };
        loop {
            let (began, before) = (Instant::now(), version.clone());
            let failure = match self.watch(&mut version).await {
                Ok(()) if began.elapsed() > STABLE_AFTER => continue,
                Ok(()) if version != before => {
                    sleep(RETRY.wait(1)).await;
                    continue;
                }
                // The next watch from this version would end alike.
                Ok(()) => {
                    self.is_watch_failing = true;
                    return self.fail(ApiError::new("the API server closed the watch at once")).await;
                }
                Err(failure) => failure,
            };
            // The version of a quiet watch expires in time. That is routine, and only needs a relist.
            if failure.code == 410 && self.last_failure.elapsed() > STABLE_AFTER {
                self.last_failure = Instant::now();
                return self.count_restart("expired");
            }
            // A relist would add load to a server that is already struggling. But an error that lasts may be
            // about this version, such as an object in its history that cannot be converted.
            let is_transient = matches!(failure.code, 0 | 500 | 502 | 503);
            let resumes = failure.code == 429 || (is_transient && self.failures < MAX_FAILURES);
            self.is_watch_failing |= is_transient || matches!(failure.code, 403 | 405);
            self.fail(failure).await;
            if !resumes {
                return;
            }
        }
    }

    /// Returns the version to watch from.
    async fn list(&mut self) -> Result<String, ApiError> {
        let (store, began) = (self.store.clone(), Instant::now());
        *store.current_at.lock() = None;
        store.update(|contents| {
            contents.begin_listing();
            None
        });
        let receive = |text: &str| {
            self.readable(store.decode(text)).into_iter().for_each(|object| store.receive(object, true))
        };
        let version = self.cluster.list_to_watch(&store.kind, &store.selection, receive).await?;
        store.end_listing();
        self.note_current(began);
        if !self.is_watch_failing {
            self.recover();
        }
        Ok(version)
    }

    /// Reads one watch to its end, and keeps `version` at the latest that it has seen.
    async fn watch(&mut self, version: &mut String) -> Result<(), ApiError> {
        let store = self.store.clone();
        let mut stream = self.cluster.watch(&store.kind, &store.selection, version, self.stall_after).await?;
        let opened = Instant::now();
        loop {
            let deadline = if self.is_interrupted { STABLE_AFTER } else { self.stall_after };
            let (text, is_deleted) = match timeout(deadline, stream.next()).await {
                Ok(Ok(Some(WatchEvent::Applied(text)))) => (text, false),
                Ok(Ok(Some(WatchEvent::Deleted(text)))) => (text, true),
                Ok(Ok(Some(WatchEvent::Bookmark(text)))) => {
                    version_of(text).into_iter().for_each(|latest| *version = latest);
                    self.note_current(Instant::now());
                    continue;
                }
                Ok(Ok(None)) => return Ok(()),
                Ok(Err(failure)) => return Err(failure),
                Err(_) if self.is_interrupted => {
                    self.recover();
                    self.note_current(opened);
                    continue;
                }
                Err(_) => {
                    self.count_restart("silent");
                    // The watch may have stalled at any time since.
                    self.note_current(opened);
                    return Ok(());
                }
            };
            self.recover();
            let object = self.readable(store.decode_change(text));
            let number = object.as_ref().map(|object| object.version).filter(|number| *number > 0);
            if let Some(latest) = number.map(|number| number.to_string()).or_else(|| version_of(text)) {
                *version = latest;
            }
            match object {
                Some(object) if is_deleted => store.receive_deletion(&object),
                Some(object) => store.receive(object, false),
                None => {}
            }
            self.note_current(Instant::now());
        }
    }

    /// One object that cannot be read must not fail the whole list.
    fn readable(&self, decoded: serde_json::Result<Arc<Object>>) -> Option<Arc<Object>> {
        checkpoint(0);
        let skip = |error| {
            tracing::warn!("An object among {} is skipped: {}", self.store.kind.plural, unreadable(error))
        };
        decoded.map_err(skip).ok()
    }

    fn note_current(&self, time: Instant) {
        let mut current_at = self.store.current_at.lock();
        *current_at = Some(time).max(*current_at);
    }

    fn recover(&mut self) {
        if !self.is_interrupted {
            return;
        }
        (self.is_watch_failing, self.is_interrupted, self.failures) = (false, false, 0);
        self.store.set_failure(None);
        self.store.set_interruption(None);
        tracing::info!("Watching {} again", self.store.description());
    }

    /// Records a failure, and waits for the backoff. After the first list, only a denial makes the store
    /// unreadable. Through an outage its objects stay usable, because every write that relies on them has a
    /// precondition.
    async fn fail(&mut self, failure: ApiError) {
        const BACKOFF_RESET: Duration = Duration::from_mins(1);
        self.count_restart("failed");
        *self.store.current_at.lock() = None;
        self.failures = if self.last_failure.elapsed() > BACKOFF_RESET { 1 } else { self.failures + 1 };
        let is_denied = is_denial(&failure);
        // An API server that is starting briefly denies what it allowed before.
        let has_failed_too_often = self.failures >= MAX_FAILURES;
        let is_lasting = if self.store.has_listed() {
            is_denied && has_failed_too_often
        } else {
            is_denied || has_failed_too_often
        };
        let cause = if failure.code == 404 { "the kind is not installed" } else { &failure.message };
        let message = format!("cannot watch {}: {cause}", self.store.description());
        let error = ApiError { code: failure.code, message: message.clone() };
        self.store.set_interruption(Some(error.clone()));
        let is_new = if is_lasting { self.store.set_failure(Some(error)) } else { !self.is_interrupted };
        match is_new {
            true if is_lasting && failure.code != 404 => tracing::error!("{message}"),
            true => tracing::warn!("{message}; trying again"),
            false => {}
        }
        self.is_interrupted = true;
        sleep(crate::host::jittered(RETRY.wait(self.failures))).await;
        self.last_failure = Instant::now();
    }

    fn count_restart(&self, reason: &str) {
        METRICS.watch_restarts.with_label_values(&[&crd_label(&self.store.kind.type_ref), reason]).inc();
    }
}
