//! Connects an operator to its kinds: those that are there, those that come later, and those whose
//! schema changes.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use orkestra_core::scheduler::CrState;
use orkestra_core::schema::Kind;
use orkestra_core::{ApiError, KindName, Operator, well_known};
use parking_lot::RwLock;
use tokio::time::{Instant, sleep};

use super::{ChildWatch, Controller, listeners};
use crate::cluster::{KIND_POLL, Selection, selector};
use crate::informer::{InformerSet, ListenerConfig};
use crate::shared::Shared;

/// Schemas cannot be watched without a permission that we do not otherwise need. They are read again
/// this long after a reconcile suspects one: time for a CRD that was just changed to be published.
const SCHEMA_PAUSE: Duration = Duration::from_secs(5);
/// How often a missing kind is looked for while no CR waits. A chart may render more once it is there.
const UNUSED_KIND_POLL: Duration = Duration::from_mins(10);

/// A kind and its objects.
pub struct WatchedKind {
    kind: RwLock<Arc<Kind>>,
    pub informers: InformerSet,
}

impl WatchedKind {
    pub fn new(kind: Arc<Kind>, informers: InformerSet) -> Self {
        Self { kind: RwLock::new(kind), informers }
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
    let (mut logged, mut tries) = (String::new(), 0);
    loop {
        let obstacle = match shared.cluster.find_kind(&operator.primary.kind).await {
            Ok(Some(kind)) => return kind,
            Ok(None) if operator.installation.crd.is_some() => format!(
                "the cluster has no kind {}; install its CRD, which `orkestra generate crd` prints",
                operator.primary.kind
            ),
            Ok(None) => format!(
                "the cluster has no kind {}; install its CRD, or name it with `crdFile` or `apiTypes`",
                operator.primary.kind
            ),
            Err(error) => error.message,
        };
        before_waiting();
        if logged != obstacle {
            tracing::warn!(operator = operator.name, "waiting to start: {obstacle}");
            shared.stats_of(&operator.name).send_modify(|stats| stats.obstacle = Some(obstacle.clone()));
            logged = obstacle;
        }
        tries += 1;
        sleep(KIND_POLL.wait(tries)).await;
    }
}

impl Controller {
    /// Subscribes to the kinds that have been missing, and calls `subscribed`; true if some still are.
    pub(super) async fn watch_missing_kinds(&self, subscribed: impl FnOnce()) -> bool {
        let mut found_kinds = Vec::new();
        for (index, slot) in
            self.children.iter().enumerate().filter(|(_, slot)| !matches!(*slot.read(), Ok(Some(_))))
        {
            let found = self.find(&self.operator.child_kinds[index].name).await;
            found_kinds
                .push((slot, found.map(|kind| kind.map(|kind| Arc::new(self.watch_children(index, kind))))));
        }
        for (index, informers) in
            self.watched.iter().enumerate().filter(|(_, informers)| informers.get().is_none())
        {
            if let Ok(Some(kind)) = self.find(&self.operator.watches[index].kind).await {
                informers.get_or_init(|| self.watch_observed(index, &kind));
            }
        }
        subscribed();
        for (slot, found) in found_kinds {
            // Until it is listed it stays "not installed", for which a reconcile waits instead of failing.
            if let Ok(Some(watched)) = &found {
                watched.informers.synced_or_failed().await;
            }
            let has_changed = !matches!((&*slot.read(), &found), (Ok(None), Ok(None)) | (Err(_), Err(_)));
            *slot.write() = found;
            if has_changed {
                self.scheduler.watches_changed();
            }
        }
        for informers in self.watched.iter().filter_map(OnceLock::get) {
            informers.synced_or_failed().await;
        }
        self.child_watches().len() < self.children.len()
            || self.watched.iter().any(|informers| informers.get().is_none())
    }

    /// Charts have templates for kinds that few clusters install. While every CR is ready, none needs those.
    fn may_wait_for_a_kind(&self) -> bool {
        let is_of_chart = |index| {
            let mut declarations =
                self.operator.steps.all_declarations().filter(|it| it.may_be(index)).peekable();
            declarations.peek().is_some() && declarations.all(|it| it.chart.is_some())
        };
        let is_awaited = |(index, slot): (usize, &ChildWatch)| match *slot.read() {
            Ok(Some(_)) => false,
            Ok(None) => !is_of_chart(index),
            Err(_) => true,
        };
        self.children.iter().enumerate().any(is_awaited)
            || self.watched.iter().any(|informers| informers.get().is_none())
            || self
                .scheduler
                .read(|it| it.crs().any(|(_, state)| matches!(state, CrState::Waiting | CrState::Failing(_))))
    }

    pub(super) async fn keep_watches_current(&self) {
        let connect = async {
            let mut tries = 0;
            while self.watch_missing_kinds(|| {}).await {
                tries += 1;
                let began = Instant::now();
                sleep(KIND_POLL.wait(tries)).await;
                while !self.may_wait_for_a_kind() && began.elapsed() < UNUSED_KIND_POLL {
                    sleep(KIND_POLL.wait(tries)).await;
                }
            }
        };
        let refresh = async {
            loop {
                self.stale_schema.notified().await;
                sleep(SCHEMA_PAUSE).await;
                let mut changed = self.primary.refresh(&self.shared).await;
                for watched in self.child_watches() {
                    changed |= watched.refresh(&self.shared).await;
                }
                if changed {
                    tracing::info!(operator = self.operator.name, "a schema has changed");
                    self.shared.register_kind(&self.operator, &self.primary.kind());
                    self.scheduler.watches_changed();
                }
            }
        };
        tokio::join!(connect, refresh);
    }

    async fn find(&self, name: &KindName) -> Result<Option<Arc<Kind>>, ApiError> {
        let found = self.shared.cluster.find_kind(name).await;
        let found = found.map_err(|error| ApiError {
            message: format!("cannot look up the kind {name}: {error}"),
            ..error
        });
        match &found {
            Ok(Some(_)) => {}
            Ok(None) => self.log.warn_once(
                &self.operator,
                &format!("{name} is not installed in the cluster; it is used as soon as it is"),
            ),
            Err(error) => self.log.warn_once(&self.operator, &error.message),
        }
        found
    }

    fn watch_children(&self, index: usize, kind: Arc<Kind>) -> WatchedKind {
        let child_kind = &self.operator.child_kinds[index];
        let reads = child_kind.reads(&kind);
        let listener = Arc::new(listeners::ChildListener {
            scheduler: self.scheduler.clone(),
            reads: reads.clone(),
            is_shard: self.shared.shard.is_some(),
            wakes_all: true,
            revision_owners: None,
        });
        // The same for every operator of the process, so that they share the watch.
        let mut labels = format!("{} in ({})", well_known::OPERATOR, self.shared.labels);
        labels.extend(self.shared.shard.iter().map(|shard| format!(",{}={}", well_known::SHARD, shard.id)));
        let selection = Selection { labels, ..Selection::default() };
        let informers = self.shared.informers.register_in(
            &kind,
            &self.scope().children(child_kind),
            &selection,
            &ListenerConfig { listener, reads, filters: false },
        );
        WatchedKind::new(kind, informers)
    }

    fn watch_observed(&self, index: usize, kind: &Arc<Kind>) -> InformerSet {
        let watch = &self.operator.watches[index];
        let listener = Arc::new(listeners::WatchListener {
            operator: self.operator.clone(),
            index,
            scheduler: self.scheduler.clone(),
            log: Default::default(),
        });
        let selection = Selection {
            fields: selector(watch.name.iter().map(|name| ("metadata.name", name))),
            ..Selection::default()
        };
        let config = ListenerConfig { listener, reads: watch.reads.clone(), filters: false };
        self.shared.informers.register_in(
            kind,
            &self.scope().observed(watch.namespace.as_deref()),
            &selection,
            &config,
        )
    }
}
