//! Feeds a store from the API server, through every kind of interruption.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use kube::api::{Api, ApiResource, ObjectMeta};
use kube::core::{DynamicObject, DynamicResourceScope, Resource};
use kube::runtime::watcher::{self, Event};
use orkestra_plan::{Backoff, Object, Refusal};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep, timeout};

use super::Store;
use crate::cluster::{Access, Cluster, escape, refusal, unreadable};

const RETRY: Backoff = Backoff::doubling(Duration::from_millis(250), Duration::from_secs(10));
const PAGE_DEADLINE: Duration = Duration::from_mins(1);
/// A watch that has not failed for this long is taken to work.
const PROBATION: Duration = Duration::from_secs(1);
/// A blip should not fail every CR, nor a dead API hold them up for ever: this many tries take about 8 s.
const PATIENCE: u32 = 6;

/// An object that is not parsed yet, so that one which cannot be does not fail the whole list.
#[derive(Clone)]
struct Unparsed {
    /// Only the `resourceVersion`, from which the watcher resumes.
    metadata: ObjectMeta,
    json: Box<RawValue>,
}

/// Runs until it is dropped.
pub(super) async fn feed(store: Arc<Store>, cluster: Cluster) {
    let mut watch = Watch {
        store,
        cluster,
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
    failures: u32,
    last_failure: Instant,
    /// The list worked and the watch did not, so the next list proves nothing.
    is_refused: bool,
    is_interrupted: bool,
}

impl Watch {
    /// Lists and watches until it has to start over.
    async fn follow(&mut self) {
        let store = self.store.clone();
        let mut events = pin!(watcher::watcher(self.api(), self.config()));
        let mut listing = false;
        loop {
            let on_probation = !listing && (self.is_refused || self.is_interrupted);
            let patience = if listing {
                PAGE_DEADLINE
            } else if on_probation {
                PROBATION
            } else {
                Duration::MAX
            };
            let failure = match timeout(patience, events.next()).await {
                Ok(Some(Ok(event))) => {
                    listing = matches!(event, Event::Init | Event::InitApply(_));
                    self.accept(event);
                    continue;
                }
                Err(_) if on_probation => {
                    self.recover();
                    continue;
                }
                Ok(Some(Err(error))) => self.explain(error),
                Ok(None) | Err(_) => Refusal::new("the API server did not answer"),
            };
            // A quiet watch outlives its version; that is routine, and only calls for a new list.
            if failure.code == 410 && self.last_failure.elapsed() > PROBATION {
                self.last_failure = Instant::now();
                return;
            }
            let starts_over = listing || (failure.code != 0 && failure.code != 429);
            self.is_refused |= !listing && matches!(failure.code, 403 | 405);
            self.fail(failure, &store).await;
            if starts_over {
                return;
            }
        }
    }

    fn accept(&mut self, event: Event<Unparsed>) {
        let store = self.store.clone();
        match event {
            Event::Init => store.update(|contents| {
                contents.begin_listing();
                None
            }),
            Event::InitApply(object) => {
                self.decode(&object).into_iter().for_each(|object| store.receive(object, true))
            }
            Event::InitDone => {
                store.end_listing();
                if !self.is_refused {
                    self.recover();
                }
            }
            Event::Apply(object) => {
                self.recover();
                self.decode(&object).into_iter().for_each(|object| store.receive(object, false));
            }
            Event::Delete(object) => self
                .decode(&object)
                .into_iter()
                .for_each(|object| store.update(|contents| contents.watched_go(&object))),
        }
    }

    fn decode(&self, object: &Unparsed) -> Option<Arc<Object>> {
        let skip = |error| {
            tracing::warn!("An object among {} is skipped: {}", self.store.kind.plural, unreadable(error))
        };
        self.store.decode(object.json.get()).map_err(skip).ok()
    }

    fn recover(&mut self) {
        if !(self.is_refused || self.is_interrupted) {
            return;
        }
        (self.is_refused, self.is_interrupted, self.failures) = (false, false, 0);
        self.store.set_failure(None);
        tracing::info!("Watching {} again", self.subject());
    }

    /// A refusal makes the store unreadable. An interruption does not: what it holds was true a moment
    /// ago, and every write has a precondition.
    async fn fail(&mut self, failure: Refusal, store: &Store) {
        const FORGIVEN: Duration = Duration::from_mins(1);
        self.failures = if self.last_failure.elapsed() > FORGIVEN { 1 } else { self.failures + 1 };
        let is_refusal = matches!(failure.code, 400 | 403 | 404 | 405);
        // An API server that is starting refuses for a moment what it allowed before.
        let is_out_of_patience = self.failures >= PATIENCE;
        let is_lasting = if store.has_listed() {
            is_refusal && is_out_of_patience
        } else {
            is_refusal || is_out_of_patience
        };
        let cause = if failure.code == 404 { "the kind is not installed" } else { &failure.message };
        let message = format!("cannot watch {}: {cause}", self.subject());
        let is_news = if is_lasting {
            store.set_failure(Some(Refusal { code: failure.code, message: message.clone() }))
        } else {
            !self.is_interrupted
        };
        match is_news {
            true if is_lasting && failure.code != 404 => tracing::error!("{message}"),
            true => tracing::warn!("{message}; trying again"),
            false => {}
        }
        self.is_interrupted = true;
        sleep(crate::queue::jittered(RETRY.wait(self.failures))).await;
        self.last_failure = Instant::now();
    }

    fn explain(&self, error: watcher::Error) -> Refusal {
        let access = Access {
            kind: &self.store.kind,
            namespace: &self.store.selection.namespace,
            subresource: "",
            verbs: "list, watch",
        };
        match error {
            watcher::Error::InitialListFailed(error)
            | watcher::Error::WatchStartFailed(error)
            | watcher::Error::WatchFailed(error) => refusal(&error, Some(access)),
            watcher::Error::WatchError(status) => refusal(&kube::Error::Api(status), Some(access)),
            other => Refusal { code: 405, message: other.to_string() },
        }
    }

    fn subject(&self) -> String {
        match self.store.selection.namespace.as_str() {
            "" => self.store.kind.type_ref.to_string(),
            namespace => format!("{} in {namespace}", self.store.kind.type_ref),
        }
    }

    fn api(&self) -> Api<Unparsed> {
        let type_ref = &self.store.kind.type_ref;
        let resource = ApiResource {
            group: type_ref.group().into(),
            version: type_ref.version().into(),
            api_version: type_ref.api_version.clone(),
            kind: type_ref.kind.clone(),
            plural: self.store.kind.plural.clone(),
        };
        match self.store.selection.namespace.as_str() {
            "" => Api::all_with(self.cluster.client().clone(), &resource),
            namespace => {
                Api::namespaced_with(self.cluster.client().clone(), &escape(namespace).to_string(), &resource)
            }
        }
    }

    fn config(&self) -> watcher::Config {
        let given = |selector: &String| Some(selector.clone()).filter(|selector| !selector.is_empty());
        let selection = &self.store.selection;
        watcher::Config {
            label_selector: given(&selection.labels),
            field_selector: given(&selection.fields),
            ..watcher::Config::default()
        }
    }
}

impl<'de> Deserialize<'de> for Unparsed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Header {
            metadata: Version,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Version {
            resource_version: Option<String>,
        }
        let json = Box::<RawValue>::deserialize(deserializer)?;
        let Header { metadata: Version { resource_version } } =
            serde_json::from_str(json.get()).map_err(serde::de::Error::custom)?;
        Ok(Self { metadata: ObjectMeta { resource_version, ..ObjectMeta::default() }, json })
    }
}

impl std::fmt::Debug for Unparsed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Unparsed").finish_non_exhaustive()
    }
}

macro_rules! as_dynamic_object {
    ($($name:ident),*) => {$(
        fn $name(resource: &ApiResource) -> std::borrow::Cow<'_, str> {
            DynamicObject::$name(resource)
        }
    )*};
}

impl Resource for Unparsed {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    as_dynamic_object!(kind, group, version, plural);

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
