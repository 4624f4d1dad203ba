//! One operator at work. Its informers feed its scheduler, and its workers carry out what the scheduler hands out.

mod backlogs;
mod deletions;
mod deselected;
mod duplicates;
mod event_copies;
mod event_writer;
mod explain;
mod extra_watches;
mod foreign_writes;
mod heartbeat;
mod history;
mod inbox;
mod introspection;
mod listeners;
mod log;
mod lookups;
mod revision_cleanup;
mod scheduling;
mod shard_handover;
mod watches;
mod worker;
mod world;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

pub use backlogs::BacklogTotals;
pub use deletions::PendingDeletions;
use jiff::Timestamp;
use orkestra_core::analysis::WatchNamespaces;
use orkestra_core::events::Observed;
use orkestra_core::scheduler::ReconcileReason;
use orkestra_core::schema::Kind;
use orkestra_core::{ApiError, Backoff, Operator, Uid, events, well_known};
use parking_lot::{Mutex, RwLock};
use tokio::sync::{Notify, Semaphore};
use tokio::time::Instant;
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

use self::deletions::DeletionCounter;
use self::deselected::Deselected;
use self::duplicates::Duplicates;
use self::extra_watches::ExtraWatches;
use self::heartbeat::Heartbeat;
use self::history::History;
use self::inbox::Inbox;
use self::listeners::{CopyListener, CrListener, EventListener};
use self::log::OperatorLog;
use self::lookups::Lookups;
use self::scheduling::SharedScheduler;
use self::watches::WatchedKind;
use crate::cluster::{Selection, selector};
use crate::informer::{InformerSet, ListenerConfig};
use crate::metrics::{METRICS, OperatorMetrics};
use crate::shared::{Shared, StartupTokens};
use crate::typed::Runner;

/// The waits between the tries of a request that the controller cannot do without.
const LIST_RETRY: Backoff = Backoff::doubling(Duration::from_millis(250), Duration::from_secs(10));

/// How many reconciles of one operator have a long list of pending Events at once.
const LONG_LISTS: usize = 16;

/// The children of one kind: `None` while it is not installed, an error while that is unknown.
type ChildWatch = RwLock<Result<Option<Arc<WatchedKind>>, ApiError>>;

pub struct Controller {
    operator: Arc<Operator>,
    shared: Arc<Shared>,
    scheduler: Arc<SharedScheduler>,
    primary: WatchedKind,
    children: Vec<ChildWatch>,
    subscriptions: Vec<(Arc<EventListener>, InformerSet)>,
    /// The ControllerRevisions with copies of Events.
    copies: InformerSet,
    heartbeat: Option<Heartbeat>,
    long_lists: Semaphore,
    /// For each entry of `observe.watch`, once its kind is installed.
    watched: Vec<OnceLock<InformerSet>>,
    lookups: Lookups,
    extra_watches: ExtraWatches,
    deselected: Arc<Deselected>,
    duplicates: Arc<Duplicates>,
    deletions: Mutex<DeletionCounter>,
    /// The uids of CRs that may be deleted, and may have left ControllerRevisions behind.
    revision_owners: Arc<Inbox<Uid>>,
    workers: Arc<Semaphore>,
    calls: Semaphore,
    log: OperatorLog,
    pub history: History,
    /// The entry's typed reconciler.
    code: Option<Runner>,
    /// Signalled when a reconcile suspects that a schema has changed.
    stale_schema: Notify,
    metrics: OperatorMetrics,
    is_ready: AtomicBool,
    /// When a work item last began or ended, or the API server last answered one.
    progress: Mutex<Instant>,
}

/// Runs an operator until it is dropped; the work items under way are in `tasks`, and finish by themselves.
pub async fn run(
    operator: Arc<Operator>,
    shared: Arc<Shared>,
    tasks: TaskTracker,
    tokens: StartupTokens,
    on_created: impl FnOnce(&Arc<Controller>),
) {
    let (StartupTokens { mut watches, mut election }, began) = (tokens, Instant::now());
    let kind = watches::await_primary(&operator, &shared, || drop((watches.take(), election.take()))).await;
    let controller = Arc::new(Controller::new(operator, shared, &kind));
    on_created(&controller);
    controller.watch_missing_kinds(|| drop(watches.take())).await;
    let work = async {
        controller.wait_for_caches(election).await;
        controller.metrics.activations.inc();
        controller.metrics.activation_seconds.observe(began.elapsed().as_secs_f64());
        let inherited = controller.start().await;
        tokio::join!(
            controller.work(&tasks),
            controller.report_duplicates(),
            controller.check_for_late_events(inherited),
            controller.clean_up_revisions(),
            controller.keep_heartbeat()
        );
    };
    tokio::join!(
        controller.keep_watches_current(),
        controller.follow_deselected(),
        controller.collect_occurrences(),
        work
    );
}

impl Controller {
    fn new(operator: Arc<Operator>, shared: Arc<Shared>, kind: &Arc<Kind>) -> Self {
        let stats = shared.stats_of(&operator.name).clone();
        let scheduler = Arc::new(SharedScheduler::new(operator.clone(), kind.clone(), stats));
        let scope = WatchNamespaces::new(&operator, &shared.namespaces, kind.namespaced);
        shared.register_kind(&operator, kind);

        let mut reads = operator.primary.reads.clone();
        reads.merge(&operator.primary.read_by_others);
        let revision_owners = Arc::<Inbox<Uid>>::default();
        let deselected = Deselected::new(&operator, &shared, &scheduler, revision_owners.clone());
        let duplicates = Duplicates::new(&operator, &shared);
        let listener = Arc::new(CrListener {
            duplicates: duplicates.clone(),
            scheduler: scheduler.clone(),
            deselected: deselected.clone(),
            revision_owners: revision_owners.clone(),
            is_shard: shared.shard.is_some(),
        });
        let metrics = METRICS.of(&operator.name, &kind.type_ref);
        let own_labels = Some(selector(operator.primary.labels.clone())).filter(|labels| !labels.is_empty());
        let labels = own_labels.into_iter().chain(shared.shard.iter().map(|shard| shard.selector.clone()));
        let selection = Selection {
            labels: labels.collect::<Vec<_>>().join(","),
            fields: selector(operator.primary.fields.clone()),
            ..Selection::default()
        };
        let primary = WatchedKind::new(
            kind.clone(),
            shared.informers.register_in(
                kind,
                &scope.crs(),
                &selection,
                &ListenerConfig { listener, reads, filters: false },
            ),
        );

        let subscriptions = operator.subscriptions.iter().enumerate().map(|(index, subscription)| {
            let listener = Arc::new(EventListener {
                operator: operator.clone(),
                index,
                scheduler: scheduler.clone(),
                event_logger: shared.event_logger.clone(),
                observed: metrics.observed.clone(),
                received: Mutex::default(),
            });
            let selection =
                Selection { fields: selector(subscription.server_side()), ..Selection::default() };
            let config =
                ListenerConfig { listener: listener.clone(), reads: Observed::reads(), filters: true };
            (
                listener,
                shared.informers.register_in(
                    &shared.event_kind,
                    &scope.observed(subscription.namespace()),
                    &selection,
                    &config,
                ),
            )
        });
        let subscriptions = subscriptions.collect();
        let copies = shared.informers.register_in(
            &shared.revision_kind,
            &if operator.lists_occurrences() { scope.own_events() } else { Vec::new() },
            &Selection {
                labels: selector([(well_known::SUBSCRIBER, &operator.label)]),
                ..Selection::default()
            },
            &ListenerConfig {
                listener: Arc::new(CopyListener(scheduler.clone())),
                reads: events::copies::reads(),
                filters: false,
            },
        );
        Self {
            subscriptions,
            copies,
            heartbeat: operator
                .reads_pending()
                .then(|| Heartbeat::watch(&shared, &operator, &scope.own_events()))
                .flatten(),
            long_lists: Semaphore::new(LONG_LISTS.max(operator.tuning.workers)),
            primary,
            children: operator.child_kinds.iter().map(|_| RwLock::new(Ok(None))).collect(),
            watched: operator.watches.iter().map(|_| OnceLock::new()).collect(),
            lookups: Lookups::new(scheduler.clone()),
            extra_watches: ExtraWatches::default(),
            deletions: Mutex::default(),
            deselected,
            duplicates,
            revision_owners,
            workers: Arc::new(Semaphore::new(operator.tuning.workers)),
            calls: Semaphore::new(operator.tuning.max_calls),
            log: OperatorLog::default(),
            history: History::default(),
            code: shared.reconcilers.runner(&operator.name, shared.cluster.client(), &shared.leadership),
            stale_schema: Notify::new(),
            progress: Mutex::new(Instant::now()),
            metrics,
            is_ready: AtomicBool::new(false),
            operator,
            shared,
            scheduler,
        }
    }

    pub fn scope(&self) -> WatchNamespaces<'_> {
        WatchNamespaces::new(&self.operator, &self.shared.namespaces, self.primary.kind().namespaced)
    }

    /// A Rust program asks for a reconcile of the CR with this key.
    pub fn request(&self, key: &str) {
        self.scheduler.wake(self.scheduler.uid_of(key), &ReconcileReason::Requested);
    }

    /// The same for each CR of a namespace; the empty one stands for all.
    pub fn request_namespace(&self, namespace: &str) {
        self.scheduler.update(|scheduler| scheduler.wake_namespace(namespace, &ReconcileReason::Requested));
    }

    async fn work(self: &Arc<Self>, tasks: &TaskTracker) {
        while let Ok(permit) = self.workers.clone().acquire_owned().await {
            // A reconcile that comes back from a call needs a worker, so none is held while there is no work.
            let Some(item) = self.scheduler.next() else {
                drop(permit);
                self.scheduler.wait_for_work().await;
                continue;
            };
            let controller = self.clone();
            let task = async move {
                let leadership = controller.shared.leadership.clone();
                // A reconcile is a large future, which each wrapper would otherwise copy.
                leadership.run_while_leader(Box::pin(controller.process(item, permit))).await;
            };
            tasks.spawn(self.shared.abort.clone().run_until_cancelled_owned(task));
        }
    }

    /// Waits until a reconcile would find each cache either synced or failed.
    async fn wait_for_caches(&self, election: Option<TaskTrackerToken>) {
        self.primary.informers.synced_or_failed().await;
        // A kind that is forbidden must not keep the other operators from being elected.
        let election = election.filter(|_| self.primary.informers.stale_reasons().next().is_none());
        self.primary.informers.any_synced().await;
        for watched in self.child_watches() {
            watched.informers.synced_or_failed().await;
        }
        for (_, informers) in &self.subscriptions {
            informers.synced_or_failed().await;
        }
        self.copies.synced_or_failed().await;
        self.shared.caches_synced.cancelled().await;
        self.find_moved_crs().await;
        self.find_deselected().await;
        drop(election);
    }

    /// Waits for the right to write, and for the operators that come first. After an election, returns what
    /// earlier leaders have recorded about each CR.
    async fn start(&self) -> HashMap<Uid, events::History> {
        let (operator, stands_by) = (&self.operator.name, !self.shared.leadership.is_leader());
        // Ready means that an edit is served at once, unless someone else has to act first.
        self.is_ready.store(stands_by || !self.operator.depends_on.is_empty(), Ordering::Relaxed);
        if stands_by {
            self.log_start();
            self.shared.leadership.wait_until_leader().await;
        }
        for (name, dependency) in &self.operator.depends_on {
            let mut stats = self.shared.stats_of(name).subscribe();
            if !stats.borrow().meets(*dependency) {
                tracing::info!(operator, "waiting for the operator {name}");
            }
            drop(stats.wait_for(|stats| stats.meets(*dependency)).await);
        }
        let histories = self.histories().await;
        self.check_heartbeat().await;
        let crs = if self.shared.leadership.has_election() { self.scheduler.uids() } else { Vec::new() };
        let inherited = crs
            .into_iter()
            .map(|uid| (uid.clone(), histories.get(&uid).cloned().unwrap_or_default()))
            .collect();
        *self.deletions.lock() = DeletionCounter::of(self.scheduler.uids());
        self.scheduler.update(|scheduler| scheduler.start(histories));
        let present = self.map_crs(|cr, _| Some(cr.clone()));
        self.shared.stats_of(operator).send_modify(|stats| stats.start(&present, Timestamp::now()));
        self.is_ready.store(true, Ordering::Relaxed);
        if !stands_by {
            self.log_start();
        }
        inherited
    }

    fn log_start(&self) {
        let (kind, namespaces) = (self.primary.kind(), self.scope().crs());
        let scope = match &namespaces[..] {
            _ if !kind.namespaced => String::new(),
            [] => " in no namespace, since its own is not among those of --namespace".to_owned(),
            [all] if all.is_empty() => " in all namespaces".to_owned(),
            some => format!(" in {}", some.join(", ")),
        };
        let shard = self.shared.shard.as_ref().map(|shard| format!(" with {}", shard.selector));
        let scope = scope + &shard.unwrap_or_default();
        tracing::info!(
            operator = self.operator.name,
            "started: watching {}{scope}, {} found",
            kind.type_ref,
            self.scheduler.read(|scheduler| scheduler.cr_count())
        );
    }

    fn note_progress(&self) {
        *self.progress.lock() = Instant::now();
    }

    fn child_watches(&self) -> Vec<Arc<WatchedKind>> {
        self.children.iter().filter_map(|watched| watched.read().clone().ok().flatten()).collect()
    }
}

impl Drop for Controller {
    fn drop(&mut self) {
        self.scheduler.clear();
        self.deselected.clear();
    }
}
