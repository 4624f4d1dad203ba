//! Operators, the objects that they work on, and a clock. Nothing runs by itself: the caller changes objects, moves
//! the clock, and asks for the work that is due.

mod admission;
mod random;
mod rendering;
mod unique_keys;
mod world;

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use jiff::Timestamp;
use orkestra_compiler::Program;
use orkestra_core::events::{EventWrite, WriteResult};
use orkestra_core::reconcile::{Ending, Report};
use orkestra_core::scheduler::{Clock, ManualClock, ReconcileReason, Scheduler, WorkItem};
use orkestra_core::schema::Kind;
use orkestra_core::{KindName, Object, ObjectRef, Operator, Reply, Request, Uid};
use orkestra_functions::Host;
use parking_lot::Mutex;
use serde_json::Value;

use self::random::Random;
pub use self::rendering::Rendering;
use self::unique_keys::UniqueKeys;
use self::world::SandboxWorld;
use crate::action::Action;
use crate::backend::{ApiServer, Backend, MemoryBackend, Obstacle, RealBackend};
use crate::controller::{Controller, Environment};
use crate::store::{Store, Stored};

/// Noon UTC on Monday, 2030-01-07.
const START: Timestamp = Timestamp::constant(1_894_017_600, 0);

/// Answers a call, or says why there is no reply.
pub type Responder = Box<dyn Fn(&Request) -> Result<Reply, String> + Send + Sync>;

/// Operators and their cluster.
pub struct Sandbox {
    /// The runtime's environment variables; none at first.
    pub variables: BTreeMap<String, String>,
    /// Answers `external` calls and remote reconcilers; at first, with an error.
    pub responder: Responder,
    /// If set, every reconcile that is admitted fails with this message, ahead of its calls and children.
    pub failure: Option<String>,
    /// Who writes, as admission rules see it in `.request.userInfo`.
    pub user: Value,
    warnings: Mutex<Vec<String>>,
    operators: Vec<Arc<Operator>>,
    clock: Arc<ManualClock>,
    store: Mutex<Store>,
    backend: Mutex<Box<dyn Backend>>,
    /// One for each operator, from the time that its kind is known.
    controllers: Mutex<Vec<Option<Controller>>>,
    /// The operator's index and the CR, while only one CR is reconciled.
    only: Option<(usize, ObjectRef)>,
    unique_keys: Mutex<UniqueKeys>,
    random: Mutex<Random>,
    actions: Mutex<Vec<Action>>,
}

/// Setting it up.
impl Sandbox {
    /// An empty cluster in memory that serves the built-in kinds and those of the program's CRDs.
    pub fn new(program: &Program) -> Self {
        let sandbox = Self::of(program.operators.clone());
        program.crds.iter().for_each(|crd| sandbox.store.lock().kinds.learn(crd));
        sandbox
    }

    /// The same, for these operators.
    pub fn of(operators: Vec<Arc<Operator>>) -> Self {
        let mut store = Store::default();
        for operator in &operators {
            store.kinds.learn_own(operator);
            operator.installation.setup.iter().for_each(|one| store.kinds.learn(&one.body));
        }
        Self {
            variables: BTreeMap::new(),
            responder: Box::new(|_| Err("nothing answers it".into())),
            failure: None,
            user: serde_json::json!({"username": "user", "groups": []}),
            warnings: Mutex::default(),
            clock: Arc::new(ManualClock::new(START)),
            store: Mutex::new(store),
            backend: Mutex::new(Box::new(MemoryBackend)),
            controllers: Mutex::new(operators.iter().map(|_| None).collect()),
            only: None,
            unique_keys: Mutex::default(),
            random: Mutex::default(),
            actions: Mutex::default(),
            operators,
        }
    }

    /// Sends every write to this server from now on.
    pub(crate) fn use_api_server(&mut self, server: Box<dyn ApiServer>) {
        *self.backend.get_mut() = Box::new(RealBackend::new(server));
    }

    /// Why the API server cannot do something that was asked of it.
    pub(crate) fn obstacle(&self) -> Option<Obstacle> {
        self.backend.lock().obstacle().cloned()
    }

    /// Starts the random values anew. They are as hard to guess as the seed is.
    pub fn seed(&mut self, seed: &[u8]) {
        *self.random.get_mut() = Random::from_seed(seed);
    }

    /// Gives reconciles whole objects, instead of only what their operators say that they read.
    pub fn keep_whole_objects(&mut self) {
        self.store.get_mut().keeps_whole = true;
    }

    /// The time.
    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }

    /// Moves the clock.
    pub fn set_now(&mut self, now: Timestamp) {
        self.clock.set(now);
    }
}

/// What users and other controllers do.
impl Sandbox {
    /// The kind of this name, if it is built in, has a CRD, or an object of it has been stored.
    pub(crate) fn known_kind(&self, name: &KindName) -> Option<Arc<Kind>> {
        let store = self.store.lock();
        // Events of both APIs are stored as those of the newer one.
        store.kinds.find(name).map(|kind| {
            if kind.built_in && kind.type_ref.kind == "Event" { store.event_kind() } else { kind }
        })
    }

    /// The kind of this name. An unknown one is namespaced and free-form, and has a status.
    pub fn kind(&self, name: &KindName) -> Arc<Kind> {
        self.store.lock().kinds.find_or_assume(name)
    }

    /// The object that a manifest describes; without a namespace, in `default`.
    pub fn target_of(&self, manifest: &Value) -> Result<ObjectRef, String> {
        self.store.lock().target_of(manifest)
    }

    /// Creates or updates an object as `kubectl apply` would: what an earlier `apply` set and this one
    /// does not is removed, and `status` is ignored where it is a subresource.
    pub fn apply(&mut self, manifest: &Value) -> Result<ObjectRef, String> {
        let kind = self.target_of(manifest)?.kind;
        if self.store.get_mut().kinds.lacks_version(&kind) {
            return Err(format!(
                "the CRD of {} has no version {}",
                kind.type_ref.kind,
                kind.type_ref.version()
            ));
        }
        self.apply_admitted(manifest)
    }

    /// Stores an object as if it had been read from a cluster: with its status, uid and generation.
    pub fn load(&mut self, object: &Value) -> Result<ObjectRef, String> {
        self.store.get_mut().load(object, self.clock.now())
    }

    /// Merges into an object's status, as its controller would; a null removes a key.
    pub fn set_status(&mut self, target: &ObjectRef, status: &Value) -> Result<(), String> {
        self.patch(target, &serde_json::json!({"status": status}))
    }

    /// Merges into an object; a null removes a key.
    pub(crate) fn patch(&mut self, target: &ObjectRef, patch: &Value) -> Result<(), String> {
        let patch = &self.admitted_change(target, patch, &self.user).map_err(|error| error.message)?;
        self.backend
            .get_mut()
            .patch(self.store.get_mut(), target, patch, self.clock.now())
            .map_err(|error| error.message)
    }

    /// Deletes an object, once it has no finalizers, and then what it owns.
    pub fn delete(&mut self, target: &ObjectRef) -> Result<(), String> {
        self.check_deletion(target)?;
        self.backend
            .get_mut()
            .delete(self.store.get_mut(), target, self.clock.now())
            .map_err(|error| error.message)
    }

    /// One object.
    pub fn get(&self, target: &ObjectRef) -> Option<Value> {
        self.store.lock().get(target).map(|stored| stored.value.clone())
    }

    /// The wanted objects of a kind, with this name or with any, oldest first.
    pub(crate) fn list(
        &self,
        kind: &Kind,
        name: Option<&str>,
        mut is_wanted: impl FnMut(&Stored) -> bool,
    ) -> Vec<Value> {
        let store = self.store.lock();
        let mut objects = match name {
            Some(name) => store.named(kind, name),
            None => Vec::from_iter(store.list(kind)),
        };
        objects.retain(|stored| is_wanted(stored));
        objects.sort_by_key(|stored| stored.born);
        objects.into_iter().map(|stored| stored.value.clone()).collect()
    }

    /// Every Event, as `events.k8s.io/v1`, oldest first.
    pub fn events(&self) -> Vec<Value> {
        self.store.lock().events().into_iter().map(|stored| stored.value.clone()).collect()
    }

    /// Whether an object of the operator's kind is in its namespace, and matches its selectors.
    pub fn watches(&self, operator: &Operator, cr: &ObjectRef) -> bool {
        self.store.lock().get(cr).is_some_and(|stored| operator.primary.selects(&stored.value))
    }
}

/// Running the operators.
impl Sandbox {
    /// Forgets what a restart of the runtime would, and which Events were recorded.
    pub fn restart(&mut self) {
        self.controllers.get_mut().fill_with(|| None);
        self.store.get_mut().changes.clear();
        self.only = None;
    }

    /// What the operators have done since this was last called.
    pub fn take_actions(&mut self) -> Vec<Action> {
        std::mem::take(self.actions.get_mut())
    }

    /// Calls `each` with the scheduler of every operator that runs, and the operator's index.
    pub(crate) fn schedulers<T>(&self, mut each: impl FnMut(usize, &mut Scheduler<()>) -> T) -> Vec<T> {
        self.dispatch();
        let mut controllers = self.controllers.lock();
        let running = controllers.iter_mut().enumerate();
        running.filter_map(|(index, one)| Some(each(index, &mut one.as_mut()?.scheduler))).collect()
    }

    /// Does the work of one operator that is due now; what that causes waits for the next call. A cluster keeps no
    /// order among CRs, so they go by name here, whatever their uids are. True if any was reconciled.
    pub(crate) fn run_due(&self, operator: usize) -> bool {
        self.dispatch();
        let due = self.with_controller(operator, |controller| controller.scheduler.due());
        due.iter().flatten().filter_map(|cr| self.run_work_item(operator, cr)).count() > 0
    }

    /// Reconciles one CR whether or not that is due, and stores its Events. All other CRs stand still. `None` if
    /// the operator does not watch it.
    pub fn reconcile(&mut self, operator: &Operator, cr: &ObjectRef) -> Option<Report> {
        let index = self.operators.iter().position(|known| known.name == operator.name)?;
        if self.only.as_ref().is_none_or(|(known, only)| *known != index || only.key() != cr.key()) {
            self.restart();
            self.only = Some((index, cr.clone()));
        }
        self.unique_keys.get_mut().keep_for(self.store.get_mut().version);
        self.dispatch();
        self.with_controller(index, |controller| {
            controller.scheduler.wake_namespace("", &ReconcileReason::Requested)
        });
        let due = self.with_controller(index, |controller| controller.scheduler.due())?;
        self.run_work_item(index, due.first()?)
    }

    /// Carries out the work that is due for one CR, as a worker of the engine does.
    fn run_work_item(&self, index: usize, cr: &Uid) -> Option<Report> {
        let mut item = self.with_controller(index, |controller| controller.scheduler.next_for(cr))??;
        let report = item.reasons().is_some().then(|| self.run_reconcile(index, &mut item));
        while let Some(write) = item.next_event("sandbox") {
            let result = self.write_event(&write, &item.cr);
            item.event_written(&write, result);
        }
        self.dispatch();
        self.with_controller(index, |controller| controller.scheduler.finish(item));
        report
    }

    fn run_reconcile(&self, index: usize, item: &mut WorkItem<()>) -> Report {
        let (operator, cr) = (&*self.operators[index], item.cr.clone());
        let kind = self.kind(&operator.primary.kind);
        let world = SandboxWorld { sandbox: self, index, operator, cr: &cr, writes: Mutex::default() };
        let report = block_on(item.reconcile(&kind, &world));
        if let Ending::Failure { error, .. } = &report.ending {
            self.actions.lock().push(Action::Failed(ObjectRef::of(&cr), error.clone()));
        }
        let error = self.with_controller(index, |Controller { stats, .. }| {
            stats.record(&report, &operator.tuning, Duration::ZERO, self.now());
            stats.health.error_of(&cr.uid)
        });
        item.complete(&kind, &report, world.writes.into_inner(), error.flatten());
        report
    }

    fn write_event(&self, write: &EventWrite, cr: &Object) -> WriteResult {
        let (mut backend, mut store) = (self.backend.lock(), self.store.lock());
        let target = ObjectRef::new(&store.event_kind(), &write.namespace, &write.name);
        let answer = match write.raised_count {
            Some(_) => backend.patch(&mut store, &target, &write.body, self.now()),
            None => backend.create(&mut store, &target, &write.body, self.now()),
        };
        if answer.is_ok() && write.raised_count.is_none() {
            self.actions.lock().push(Action::emitted(ObjectRef::of(cr), &write.body));
        }
        WriteResult::of(write, &answer)
    }

    fn with_controller<T>(&self, index: usize, act: impl FnOnce(&mut Controller) -> T) -> Option<T> {
        self.controllers.lock()[index].as_mut().map(act)
    }

    /// Passes the store's changes to the controllers, and starts those whose kind has become known.
    fn dispatch(&self) {
        let mut store = self.store.lock();
        let changes = std::mem::take(&mut store.changes);
        let environment = Environment { store: &store, host: &GateHost(self) };
        for (index, (controller, operator)) in
            self.controllers.lock().iter_mut().zip(&self.operators).enumerate()
        {
            if let Some(controller) = controller {
                changes.iter().for_each(|change| controller.changed(change, environment));
            } else if self.only.as_ref().is_none_or(|(only, _)| *only == index)
                && let Some(kind) = store.kinds.find(&operator.primary.kind)
            {
                let only = self.only.as_ref().map(|(_, cr)| cr.clone());
                *controller = Some(Controller::start(operator, kind, only, self.clock.clone(), environment));
            }
        }
    }
}

/// What the gates of watches and subscriptions see. As in the engine, they know of no operator.
struct GateHost<'a>(&'a Sandbox);

impl Host for GateHost<'_> {
    fn now(&self) -> Timestamp {
        self.0.now()
    }

    fn fill_random(&self, bytes: &mut [u8]) {
        self.0.random.lock().fill(bytes);
    }

    fn operates(&self, _: &str, _: &str) -> bool {
        false
    }
}

/// Nothing in a sandbox waits, so a future needs no runtime.
fn block_on<T>(future: impl Future<Output = T>) -> T {
    let mut future = pin!(future);
    loop {
        if let Poll::Ready(result) = future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            return result;
        }
    }
}
