//! Feeds a store from the API server, through every kind of interruption.

use std::sync::Arc;
use std::time::Duration;

use orkestra_core::{ApiError, Backoff, Object};
use tokio::time::{Instant, sleep, timeout};

use super::Store;
use crate::cluster::{Cluster, WatchEvent, unreadable, version_of};
use crate::metrics::{METRICS, crd_label};

const RETRY: Backoff = Backoff::doubling(Duration::from_millis(250), Duration::from_secs(10));
/// A watch that has not failed for this long is taken to work.
const PROBATION: Duration = Duration::from_secs(1);
/// A blip should not fail every CR, nor a dead API hold them up for ever: this many tries take about 8 s.
const PATIENCE: u32 = 6;

/// Runs until it is dropped. A watch that says nothing for `silence` may have stalled, and is replaced.
pub(super) async fn feed(store: Arc<Store>, cluster: Cluster, silence: Duration) {
    // A rate sees the first increment only of a series that was there before.
    for reason in ["expired", "silent", "failed"] {
        METRICS.watch_restarts.with_label_values(&[&crd_label(&store.kind.type_ref), reason]);
    }
    let mut watch = Watch {
        store,
        cluster,
        silence,
        failures: 0,
        last_failure: Instant::now(),
        is_refused: false,
        is_interrupted: false,
    };
    loop {
        let store = watch.store.clone();
        tokio::select! {
            biased;
            () = store.widened.notified() => {}
            () = watch.follow() => {}
        }
    }
}

struct Watch {
    store: Arc<Store>,
    cluster: Cluster,
    silence: Duration,
    failures: u32,
    last_failure: Instant,
    /// The list worked and the watch did not, so the next list proves nothing.
    is_refused: bool,
    is_interrupted: bool,
}

impl Watch {
    /// Lists and watches until it has to start over.
    async fn follow(&mut self) {
        let mut version = match self.list().await {
            Ok(version) => version,
            Err(failure) => return self.fail(failure).await,
        };
        loop {
            let Err(failure) = self.watch(&mut version).await else { continue };
            // A quiet watch outlives its version; that is routine, and only calls for a new list.
            if failure.code == 410 && self.last_failure.elapsed() > PROBATION {
                self.last_failure = Instant::now();
                return self.count_restart("expired");
            }
            // A server that is struggling must not be asked for every object again.
            let resumes = matches!(failure.code, 0 | 429 | 500 | 502 | 503);
            self.is_refused |= matches!(failure.code, 403 | 405);
            self.fail(failure).await;
            if !resumes {
                return;
            }
        }
    }

    /// Returns the version to watch from.
    async fn list(&mut self) -> Result<String, ApiError> {
        let store = self.store.clone();
        store.update(|contents| {
            contents.begin_listing();
            None
        });
        let receive =
            |text: &str| self.decode(text).into_iter().for_each(|object| store.receive(object, true));
        let version = self.cluster.list_to_watch(&store.kind, &store.selection, receive).await?;
        store.end_listing();
        if !self.is_refused {
            self.recover();
        }
        Ok(version)
    }

    /// Follows one connection to its end, and keeps `version` at the last that was seen.
    async fn watch(&mut self, version: &mut String) -> Result<(), ApiError> {
        let store = self.store.clone();
        let mut stream = self.cluster.watch(&store.kind, &store.selection, version, self.silence).await?;
        let opened = Instant::now();
        loop {
            let patience = if self.is_interrupted { PROBATION } else { self.silence };
            let (text, is_gone) = match timeout(patience, stream.next()).await {
                Ok(Ok(Some(WatchEvent::Applied(text)))) => (text, false),
                Ok(Ok(Some(WatchEvent::Deleted(text)))) => (text, true),
                Ok(Ok(Some(WatchEvent::Bookmark(text)))) => {
                    version_of(text).into_iter().for_each(|latest| *version = latest);
                    continue;
                }
                Ok(Ok(None)) if opened.elapsed() > PROBATION => return Ok(()),
                Ok(Ok(None)) => return Err(ApiError::new("the API server closed the watch at once")),
                Ok(Err(failure)) => return Err(failure),
                Err(_) if self.is_interrupted => {
                    self.recover();
                    continue;
                }
                Err(_) => {
                    self.count_restart("silent");
                    return Ok(());
                }
            };
            self.recover();
            let object = self.decode(text);
            let number = object.as_ref().map(|object| object.version).filter(|number| *number > 0);
            if let Some(latest) = number.map(|number| number.to_string()).or_else(|| version_of(text)) {
                *version = latest;
            }
            match object {
                Some(object) if is_gone => store.receive_deletion(&object),
                Some(object) => store.receive(object, false),
                None => {}
            }
        }
    }

    /// One object that cannot be read must not fail the whole list.
    fn decode(&self, text: &str) -> Option<Arc<Object>> {
        let skip = |error| {
            tracing::warn!("An object among {} is skipped: {}", self.store.kind.plural, unreadable(error))
        };
        self.store.decode(text).map_err(skip).ok()
    }

    fn recover(&mut self) {
        if !self.is_interrupted {
            return;
        }
        (self.is_refused, self.is_interrupted, self.failures) = (false, false, 0);
        self.store.set_failure(None);
        self.store.set_interruption(None);
        tracing::info!("Watching {} again", self.store.subject());
    }

    /// A refusal makes the store unreadable. An interruption does not: what it holds was true a moment
    /// ago, and every write has a precondition.
    async fn fail(&mut self, failure: ApiError) {
        const FORGIVEN: Duration = Duration::from_mins(1);
        self.count_restart("failed");
        self.failures = if self.last_failure.elapsed() > FORGIVEN { 1 } else { self.failures + 1 };
        let is_refusal = matches!(failure.code, 400 | 403 | 404 | 405);
        // An API server that is starting refuses for a moment what it allowed before.
        let is_out_of_patience = self.failures >= PATIENCE;
        let is_lasting = if self.store.has_listed() {
            is_refusal && is_out_of_patience
        } else {
            is_refusal || is_out_of_patience
        };
        let cause = if failure.code == 404 { "the kind is not installed" } else { &failure.message };
        let message = format!("cannot watch {}: {cause}", self.store.subject());
        let refusal = ApiError { code: failure.code, message: message.clone() };
        self.store.set_interruption(Some(refusal.clone()));
        let is_news = if is_lasting { self.store.set_failure(Some(refusal)) } else { !self.is_interrupted };
        match is_news {
            true if is_lasting && failure.code != 404 => tracing::error!("{message}"),
            true => tracing::warn!("{message}; trying again"),
            false => {}
        }
        self.is_interrupted = true;
        sleep(crate::queue::jittered(RETRY.wait(self.failures))).await;
        self.last_failure = Instant::now();
    }

    fn count_restart(&self, reason: &str) {
        METRICS.watch_restarts.with_label_values(&[&crd_label(&self.store.kind.type_ref), reason]).inc();
    }
}
