//! Connects an operator to its kinds: those that are there, those that come later, and those whose
//! schema changes.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use orkestra_core::schema::Kind;
use orkestra_core::{ApiError, KindName, Operator, well_known};
use parking_lot::RwLock;
use tokio::time::sleep;

use super::{Controller, routes};
use crate::cluster::{KIND_POLL, Selection, selector};
use crate::informer::{InformerSet, ListenerConfig};
use crate::shared::Shared;

/// Schemas cannot be watched without a permission that we do not otherwise need. They are read again
/// this long after a reconcile stumbles over one: time for a CRD that was just changed to be published.
const SCHEMA_PAUSE: Duration = Duration::from_secs(5);

/// A kind and its objects.
pub struct Source {
    kind: RwLock<Arc<Kind>>,
    pub feed: InformerSet,
}

impl Source {
    pub fn new(kind: Arc<Kind>, feed: InformerSet) -> Self {
        Self { kind: RwLock::new(kind), feed }
    }

    pub fn kind(&self) -> Arc<Kind> {
        self.kind.read().clone()
    }

    /// Reads the schema again; true if it has changed.
    async fn refresh(&self, shared: &Shared) -> bool {
        let known = self.kind();
        let found =
            shared.cluster.find_kind_within(&(&known.type_ref).into(), Duration::ZERO).await.ok().flatten();
        let changed =
            found.filter(|found| found.schema != known.schema || found.has_status != known.has_status);
        changed.map(|changed| *self.kind.write() = changed).is_some()
    }
}

/// Finds the kind that an operator reconciles, however long that takes. `before_waiting` is called if
/// it is not there at once.
pub async fn await_primary(
    operator: &Operator,
    shared: &Shared,
    mut before_waiting: impl FnMut(),
) -> Arc<Kind> {
    let (mut said, mut tries) = (String::new(), 0);
    loop {
        let obstacle = match shared.cluster.find_kind(&operator.primary.kind).await {
            Ok(Some(kind)) => return kind,
            Ok(None) => format!(
                "the cluster has no kind {}; install its CRD, or name it with `crdFile` or `apiTypes`",
                operator.primary.kind
            ),
            Err(refusal) => refusal.message,
        };
        before_waiting();
        if said != obstacle {
            tracing::warn!(operator = operator.name, "waiting to start: {obstacle}");
            shared.state_of(&operator.name).send_modify(|vitals| vitals.obstacle = Some(obstacle.clone()));
            said = obstacle;
        }
        tries += 1;
        sleep(KIND_POLL.wait(tries)).await;
    }
}

impl Controller {
    /// Subscribes to the kinds that have been missing, and calls `subscribed`; true if some still are.
    pub(super) async fn connect_missing(&self, subscribed: impl FnOnce()) -> bool {
        let mut arrivals = Vec::new();
        for (index, slot) in
            self.children.iter().enumerate().filter(|(_, slot)| !matches!(*slot.read(), Ok(Some(_))))
        {
            let found = self.find(&self.operator.child_kinds[index].name).await;
            arrivals
                .push((slot, found.map(|kind| kind.map(|kind| Arc::new(self.child_source(index, kind))))));
        }
        for (index, feed) in self.watched.iter().enumerate().filter(|(_, feed)| feed.get().is_none()) {
            if let Ok(Some(kind)) = self.find(&self.operator.watches[index].kind).await {
                feed.get_or_init(|| self.watch_feed(index, &kind));
            }
        }
        subscribed();
        for (slot, arrival) in arrivals {
            // Until it is listed it stays "not installed", for which a reconcile waits instead of failing.
            if let Ok(Some(source)) = &arrival {
                source.feed.synced_or_failed().await;
            }
            let is_news = !matches!((&*slot.read(), &arrival), (Ok(None), Ok(None)) | (Err(_), Err(_)));
            *slot.write() = arrival;
            if is_news {
                self.desk.wake_all();
            }
        }
        for feed in self.watched.iter().filter_map(OnceLock::get) {
            feed.synced_or_failed().await;
        }
        self.child_sources().len() < self.children.len()
            || self.watched.iter().any(|feed| feed.get().is_none())
    }

    pub(super) async fn keep_sources_current(&self) {
        let connect = async {
            let mut tries = 0;
            while self.connect_missing(|| {}).await {
                tries += 1;
                sleep(KIND_POLL.wait(tries)).await;
            }
        };
        let refresh = async {
            loop {
                self.doubt.notified().await;
                sleep(SCHEMA_PAUSE).await;
                let mut changed = self.primary.refresh(&self.shared).await;
                for source in self.child_sources() {
                    changed |= source.refresh(&self.shared).await;
                }
                if changed {
                    tracing::info!(operator = self.operator.name, "a schema has changed");
                    self.shared.register_kind(&self.operator, &self.primary.kind());
                    self.desk.wake_all();
                }
            }
        };
        tokio::join!(connect, refresh);
    }

    async fn find(&self, name: &KindName) -> Result<Option<Arc<Kind>>, ApiError> {
        let found = self.shared.cluster.find_kind(name).await;
        let found = found.map_err(|refusal| ApiError {
            message: format!("cannot look up the kind {name}: {refusal}"),
            ..refusal
        });
        match &found {
            Ok(Some(_)) => {}
            Ok(None) => self.journal.notice(
                &self.operator,
                &format!("{name} is not installed in the cluster; it is used as soon as it is"),
            ),
            Err(refusal) => self.journal.notice(&self.operator, &refusal.message),
        }
        found
    }

    fn child_source(&self, index: usize, kind: Arc<Kind>) -> Source {
        let child_kind = &self.operator.child_kinds[index];
        let reads = child_kind.reads(&kind);
        let listener = Arc::new(routes::Children {
            desk: self.desk.clone(),
            reads: reads.clone(),
            sharers: self.sharers.clone(),
            is_shard: self.shared.shard.is_some(),
            wakes_all: true,
            to_sweep: None,
        });
        // The same for every operator of the process, so that they share the watch.
        let mut labels = format!("{} in ({})", well_known::OPERATOR, self.shared.labels);
        labels.extend(self.shared.shard.iter().map(|shard| format!(",{}={}", well_known::SHARD, shard.id)));
        let selection = Selection { labels, ..Selection::default() };
        let feed = self.shared.informers.register_in(
            &kind,
            &self.scope().children(child_kind),
            &selection,
            &ListenerConfig { listener, reads, filters: false },
        );
        Source::new(kind, feed)
    }

    fn watch_feed(&self, index: usize, kind: &Arc<Kind>) -> InformerSet {
        let watch = &self.operator.watches[index];
        let listener = Arc::new(routes::Watched {
            operator: self.operator.clone(),
            index,
            primary: self.primary.kind(),
            desk: self.desk.clone(),
            journal: Default::default(),
        });
        let selection = Selection {
            fields: selector(watch.name.iter().map(|name| ("metadata.name", name))),
            ..Selection::default()
        };
        let demand = ListenerConfig { listener, reads: watch.reads.clone(), filters: false };
        self.shared.informers.register_in(
            kind,
            &self.scope().observed(watch.namespace.as_deref()),
            &selection,
            &demand,
        )
    }
}
