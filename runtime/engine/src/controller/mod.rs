//! One operator at work: its watches, its queue and its workers.

mod audience;
mod board;
mod deletions;
mod departures;
mod desk;
mod extra_watches;
mod handover;
mod history;
mod inquiry;
mod journal;
mod lookups;
mod outlook;
mod pace;
mod papers;
mod recorder;
mod routes;
mod sources;
mod spur;
mod sweep;
mod turn;
mod world;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

pub use deletions::HeldDeletions;
use jiff::Timestamp;
use orkestra_core::analysis::WatchNamespaces;
use orkestra_core::events::Observed;
use orkestra_core::schema::Kind;
use orkestra_core::{ApiError, Object, Operator, Uid, events};
pub use papers::Verdict;
use parking_lot::{Mutex, RwLock};
use tokio::sync::{Notify, Semaphore};
use tokio::time::Instant;
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

use self::audience::Audience;
use self::board::Board;
use self::deletions::Tally;
use self::departures::Departures;
use self::desk::Desk;
use self::extra_watches::ExtraWatches;
use self::history::History;
use self::journal::Journal;
use self::lookups::Lookups;
use self::papers::Wake;
use self::sources::Source;
use self::spur::Spur;
use crate::cluster::{Selection, selector};
use crate::informer::{InformerSet, ListenerConfig};
use crate::metrics::{METRICS, OperatorMetrics};
use crate::queue::Backlog;
use crate::shared::{Shared, StartupTokens};
use crate::typed::Runner;

/// The children of one kind: `None` while it is not installed, an error while that cannot be told.
type ChildSource = RwLock<Result<Option<Arc<Source>>, ApiError>>;

pub struct Controller {
    operator: Arc<Operator>,
    shared: Arc<Shared>,
    desk: Arc<Desk>,
    primary: Source,
    children: Vec<ChildSource>,
    boards: Vec<(Arc<Board>, InformerSet)>,
    /// For each entry of `observe.watch`, once its kind is installed.
    watched: Vec<OnceLock<InformerSet>>,
    lookups: Lookups,
    extra_watches: ExtraWatches,
    departures: Arc<Departures>,
    deletions: Mutex<Tally>,
    /// The uids of CRs that may have left something behind that has no other owner.
    to_sweep: Arc<Backlog<Uid>>,
    unique: Arc<Audience<String>>,
    sharers: routes::Sharers,
    workers: Arc<Semaphore>,
    calls: Semaphore,
    journal: Journal,
    pub history: History,
    /// The entry's typed reconciler.
    code: Option<Runner>,
    /// Signalled when a reconcile suspects that a schema has changed.
    doubt: Notify,
    meters: OperatorMetrics,
    is_warm: AtomicBool,
    /// When a turn last began or ended, or the API server last answered one.
    progress: Mutex<Instant>,
}

/// Runs an operator until it is dropped; the turns under way are in `turns`, and finish by themselves.
pub async fn run(
    operator: Arc<Operator>,
    shared: Arc<Shared>,
    turns: TaskTracker,
    holds: StartupTokens,
    on_created: impl FnOnce(&Arc<Controller>),
) {
    let (StartupTokens { mut watches, mut election }, began) = (holds, Instant::now());
    let kind = sources::await_primary(&operator, &shared, || drop((watches.take(), election.take()))).await;
    let controller = Arc::new(Controller::new(operator, shared, &kind));
    on_created(&controller);
    controller.connect_missing(|| drop(watches.take())).await;
    let work = async {
        controller.warm_up(election).await;
        controller.meters.activations.inc();
        controller.meters.activation_seconds.observe(began.elapsed().as_secs_f64());
        let inherited = controller.open().await;
        tokio::join!(controller.work(&turns), controller.answer_stragglers(inherited), controller.sweep());
    };
    tokio::join!(controller.keep_sources_current(), controller.follow_departures(), work);
}

impl Controller {
    fn new(operator: Arc<Operator>, shared: Arc<Shared>, kind: &Arc<Kind>) -> Self {
        let vitals = shared.state_of(&operator.name).clone();
        let (desk, unique) = (Arc::new(Desk::new(vitals)), Arc::<Audience<String>>::default());
        let scope = WatchNamespaces::new(&operator, &shared.namespaces, kind.namespaced);
        shared.register_kind(&operator, kind);

        let mut reads = operator.primary.reads.clone();
        reads.merge(&operator.primary.read_by_others);
        let to_sweep = Arc::<Backlog<Uid>>::default();
        let departures = Departures::new(&operator, &shared, &desk, to_sweep.clone());
        let listener = Arc::new(routes::Primaries {
            departures: departures.clone(),
            to_sweep: to_sweep.clone(),
            operator: operator.clone(),
            desk: desk.clone(),
            unique: unique.clone(),
            is_shard: shared.shard.is_some(),
            marks_status: operator.reports_ready(kind),
        });
        let meters = METRICS.of(&operator.name, &kind.type_ref);
        let own_labels = Some(selector(operator.primary.labels.clone())).filter(|labels| !labels.is_empty());
        let labels = own_labels.into_iter().chain(shared.shard.iter().map(|shard| shard.selector.clone()));
        let selection = Selection {
            labels: labels.collect::<Vec<_>>().join(","),
            fields: selector(operator.primary.fields.clone()),
            ..Selection::default()
        };
        let primary = Source::new(
            kind.clone(),
            shared.informers.register_in(
                kind,
                &scope.crs(),
                &selection,
                &ListenerConfig { listener, reads, filters: false },
            ),
        );

        let boards = operator.subscriptions.iter().enumerate().map(|(index, subscription)| {
            let board = Arc::new(Board::new(
                operator.clone(),
                index,
                kind.clone(),
                desk.clone(),
                shared.event_logger.clone(),
                meters.observed.clone(),
            ));
            let selection =
                Selection { fields: selector(subscription.server_side()), ..Selection::default() };
            let demand = ListenerConfig { listener: board.clone(), reads: Observed::reads(), filters: true };
            (
                board,
                shared.informers.register_in(
                    &shared.event_kind,
                    &scope.observed(subscription.namespace()),
                    &selection,
                    &demand,
                ),
            )
        });
        Self {
            boards: boards.collect(),
            primary,
            children: operator.child_kinds.iter().map(|_| RwLock::new(Ok(None))).collect(),
            watched: operator.watches.iter().map(|_| OnceLock::new()).collect(),
            lookups: Lookups::new(desk.clone()),
            sharers: Arc::default(),
            extra_watches: ExtraWatches::default(),
            deletions: Mutex::default(),
            departures,
            to_sweep,
            workers: Arc::new(Semaphore::new(operator.tuning.workers)),
            calls: Semaphore::new(operator.tuning.max_calls),
            journal: Journal::default(),
            history: History::default(),
            code: shared.reconcilers.runner(&operator.name, shared.cluster.client(), &shared.leadership),
            doubt: Notify::new(),
            progress: Mutex::new(Instant::now()),
            meters,
            is_warm: AtomicBool::new(false),
            operator,
            shared,
            desk,
            unique,
        }
    }

    pub fn scope(&self) -> WatchNamespaces<'_> {
        WatchNamespaces::new(&self.operator, &self.shared.namespaces, self.primary.kind().namespaced)
    }

    /// The program wants a reconcile of the CR with this key.
    pub fn ask_for(&self, key: &str) {
        self.desk.wake(self.desk.uid_of(key), Wake::ASKED, &Spur::Asked, None);
    }

    /// The same for each CR of a namespace; the empty one stands for all.
    pub fn ask_for_all(&self, namespace: &str) {
        self.desk.wake_within(namespace, Wake::ASKED, &Spur::Asked);
    }

    async fn work(self: &Arc<Self>, turns: &TaskTracker) {
        while let Ok(worker) = self.workers.clone().acquire_owned().await {
            // A reconcile that comes back from a call needs a worker, so none is held while there is no work.
            let Some(turn) = self.desk.try_turn() else {
                drop(worker);
                self.desk.work_may_be_due().await;
                continue;
            };
            let controller = self.clone();
            let turn = async move {
                let leadership = controller.shared.leadership.clone();
                // A reconcile is a large future, which each wrapper would otherwise copy.
                leadership.run_while_leader(Box::pin(controller.take_turn(turn, worker))).await;
            };
            turns.spawn(self.shared.abort.clone().run_until_cancelled_owned(turn));
        }
    }

    /// Waits until a reconcile would see the whole truth, or know what it cannot see.
    async fn warm_up(&self, election: Option<TaskTrackerToken>) {
        self.primary.feed.synced_or_failed().await;
        // A kind that is forbidden must not keep the other operators from being elected.
        let election = election.filter(|_| self.primary.feed.stale_reasons().next().is_none());
        self.primary.feed.any_synced().await;
        for source in self.child_sources() {
            source.feed.synced_or_failed().await;
        }
        for (_, feed) in &self.boards {
            feed.synced_or_failed().await;
        }
        self.shared.caches_synced.cancelled().await;
        self.find_strays().await;
        self.find_departed().await;
        drop(election);
    }

    /// Waits for the right to write, and for the operators that come first. After an election, returns what
    /// earlier leaders told of each CR.
    async fn open(&self) -> HashMap<Uid, events::History> {
        let (operator, stands_by) = (&self.operator.name, !self.shared.leadership.is_leader());
        // Ready means that an edit is served at once, unless someone else has to act first.
        self.is_warm.store(stands_by || !self.operator.depends_on.is_empty(), Ordering::Relaxed);
        if stands_by {
            self.say_started();
            self.shared.leadership.wait_until_leader().await;
        }
        for (name, dependency) in &self.operator.depends_on {
            let mut vitals = self.shared.state_of(name).subscribe();
            if !vitals.borrow().meets(*dependency) {
                tracing::info!(operator, "waiting for the operator {name}");
            }
            drop(vitals.wait_for(|vitals| vitals.meets(*dependency)).await);
        }
        let is_behind = |cr: &Object| cr.value()["status"]["observedGeneration"] != cr.generation;
        let histories = self.histories().await;
        let crs = if self.shared.leadership.has_election() { self.desk.uids() } else { Vec::new() };
        let inherited = crs
            .into_iter()
            .map(|uid| (uid.clone(), histories.get(&uid).cloned().unwrap_or_default()))
            .collect();
        *self.deletions.lock() = Tally::of(self.desk.uids());
        self.desk.open(histories, is_behind);
        let present = self.desk.survey(|cr, _| Some(cr.clone()));
        self.shared.state_of(operator).send_modify(|vitals| vitals.start(&present, Timestamp::now()));
        self.is_warm.store(true, Ordering::Relaxed);
        if !stands_by {
            self.say_started();
        }
        inherited
    }

    fn say_started(&self) {
        let (kind, namespaces) = (self.primary.kind(), self.scope().crs());
        let place = match &namespaces[..] {
            _ if !kind.namespaced => String::new(),
            [] => " in no namespace, since its own is not among those of --namespace".to_owned(),
            [all] if all.is_empty() => " in all namespaces".to_owned(),
            some => format!(" in {}", some.join(", ")),
        };
        let shard = self.shared.shard.as_ref().map(|shard| format!(" with {}", shard.selector));
        let place = place + &shard.unwrap_or_default();
        tracing::info!(
            operator = self.operator.name,
            "started: watching {}{place}, {} found",
            kind.type_ref,
            self.desk.counts().crs
        );
    }

    fn note_progress(&self) {
        *self.progress.lock() = Instant::now();
    }

    fn child_sources(&self) -> Vec<Arc<Source>> {
        self.children.iter().filter_map(|source| source.read().clone().ok().flatten()).collect()
    }
}

impl Drop for Controller {
    fn drop(&mut self) {
        self.desk.clear();
        self.departures.clear();
    }
}
