//! One operator at work: its watches, its queue and its workers.

mod audience;
mod board;
mod desk;
mod journal;
mod lookups;
mod pace;
mod recorder;
mod routes;
mod sources;
mod turn;
mod vitals;
mod world;

use std::sync::Arc;

use jiff::Timestamp;
pub use journal::Announcer;
pub(crate) use orkestra_plan::access::Scope;
use orkestra_plan::events::Observed;
use orkestra_plan::schema::Kind;
use orkestra_plan::{Operator, Refusal};
use parking_lot::RwLock;
use tokio::sync::{Notify, Semaphore};
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;
pub use vitals::Vitals;

use self::audience::Audience;
use self::board::Board;
use self::desk::Desk;
use self::journal::Journal;
use self::lookups::Lookups;
use self::sources::Source;
use crate::cache::{Demand, Feed};
use crate::cluster::{Selection, selector};
use crate::engine::Shared;
use crate::typed::Runner;

/// A call holds no worker, so without this a start-up over many CRs would open a connection for each.
const CALLS_AT_ONCE: usize = 64;

/// The children of one kind: `None` while it is not installed, an error while that cannot be told.
type ChildSource = RwLock<Result<Option<Arc<Source>>, Refusal>>;

pub struct Controller {
    operator: Arc<Operator>,
    shared: Arc<Shared>,
    desk: Arc<Desk>,
    primary: Source,
    children: Vec<ChildSource>,
    boards: Vec<(Arc<Board>, Feed)>,
    lookups: Lookups,
    unique: Arc<Audience<String>>,
    workers: Arc<Semaphore>,
    calls: Semaphore,
    journal: Journal,
    /// The entry's typed reconciler.
    code: Option<Runner>,
    /// Signalled when a pass suspects that a schema has changed.
    doubt: Notify,
}

/// Runs an operator until it is dropped; the turns under way are in `turns`, and finish by themselves.
/// `hold` is released once it has asked for the watches that it can.
pub async fn run(operator: Arc<Operator>, shared: Arc<Shared>, turns: TaskTracker, hold: TaskTrackerToken) {
    let mut hold = Some(hold);
    let kind = sources::await_primary(&operator, &shared, || drop(hold.take())).await;
    let controller = Arc::new(Controller::new(operator, shared, &kind));
    let mut watched = controller.no_watches_yet();
    controller.connect_missing(&mut watched, || drop(hold.take())).await;
    tokio::join!(controller.keep_sources_current(watched), controller.work(&turns));
}

impl Controller {
    fn new(operator: Arc<Operator>, shared: Arc<Shared>, kind: &Arc<Kind>) -> Self {
        let (desk, unique) = (Arc::<Desk>::default(), Arc::<Audience<String>>::default());
        let scope = Scope::new(&operator, &shared.namespaces, kind.namespaced);
        shared.register(&operator, kind);

        let mut reads = operator.primary.reads.clone();
        reads.merge(&operator.primary.read_by_others);
        let listener = Arc::new(routes::Primaries {
            operator: operator.clone(),
            desk: desk.clone(),
            unique: unique.clone(),
        });
        let selection = Selection {
            labels: selector(operator.primary.labels.clone()),
            fields: selector(operator.primary.fields.clone()),
            ..Selection::default()
        };
        let primary = Source::new(
            kind.clone(),
            shared.cache.feed(kind, &scope.crs(), &selection, &Demand { listener, reads, choosy: false }),
        );

        let boards = operator.subscriptions.iter().enumerate().map(|(index, subscription)| {
            let board = Arc::new(Board::new(
                operator.clone(),
                index,
                kind.clone(),
                desk.clone(),
                shared.announcer.clone(),
            ));
            let selection =
                Selection { fields: selector(subscription.server_side()), ..Selection::default() };
            let demand = Demand { listener: board.clone(), reads: Observed::reads(), choosy: true };
            (
                board,
                shared.cache.feed(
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
            lookups: Lookups::new(desk.clone()),
            workers: Arc::new(Semaphore::new(operator.tuning.workers)),
            calls: Semaphore::new(operator.tuning.workers.max(CALLS_AT_ONCE)),
            journal: Journal::default(),
            code: shared.reconcilers.runner(&operator.name, shared.cluster.client()),
            doubt: Notify::new(),
            operator,
            shared,
            desk,
            unique,
        }
    }

    fn scope(&self) -> Scope<'_> {
        Scope::new(&self.operator, &self.shared.namespaces, self.primary.kind().namespaced)
    }

    async fn work(self: &Arc<Self>, turns: &TaskTracker) {
        self.get_ready().await;
        while let Ok(worker) = self.workers.clone().acquire_owned().await {
            // A pass that comes back from a call needs a worker, so none is held while there is no work.
            let Some(turn) = self.desk.try_turn() else {
                drop(worker);
                self.desk.work_may_be_due().await;
                continue;
            };
            turns.spawn(
                self.shared.abandon.clone().run_until_cancelled_owned(self.clone().take_turn(turn, worker)),
            );
        }
    }

    /// Waits until a pass would see the whole truth, or know what it cannot see.
    async fn get_ready(&self) {
        let operator = &self.operator.name;
        for (name, dependency) in &self.operator.depends_on {
            let mut vitals = self.shared.vitals(name).subscribe();
            if !vitals.borrow().meets(*dependency) {
                tracing::info!(operator, "waiting for the operator {name}");
            }
            drop(vitals.wait_for(|vitals| vitals.meets(*dependency)).await);
        }
        self.primary.feed.settled().await;
        self.primary.feed.any_ready().await;
        for source in self.child_sources() {
            source.feed.settled().await;
        }
        for (_, feed) in &self.boards {
            feed.settled().await;
        }
        self.desk.resume(self.histories(&self.scope().own_events()).await);
        self.shared.vitals(operator).send_modify(|vitals| vitals.started = Some(Timestamp::now()));
        let (kind, namespaces) = (self.primary.kind(), self.scope().crs());
        let place = match &namespaces[..] {
            _ if !kind.namespaced => String::new(),
            [] => " in no namespace, since its own is not among those of --namespace".to_owned(),
            [all] if all.is_empty() => " in all namespaces".to_owned(),
            some => format!(" in {}", some.join(", ")),
        };
        tracing::info!(
            operator,
            "started: watching {}{place}, {} found",
            kind.type_ref,
            self.desk.counts().0
        );
    }

    fn child_sources(&self) -> Vec<Arc<Source>> {
        self.children.iter().filter_map(|source| source.read().clone().ok().flatten()).collect()
    }
}

impl Drop for Controller {
    fn drop(&mut self) {
        self.desk.clear();
    }
}
