//! A cluster of plain values, which answers the one reconcile without an API server.
//!
//! It keeps identities, versions, a CRD's defaults and pruning, field ownership, finalizers and the
//! collection of dependents. It has no controllers, no defaults for built-in kinds and no validation
//! beyond names and types. Nothing runs by itself: the caller decides which CR has a reconcile, and when.

mod kinds;
mod rendering;
mod store;
mod world;
mod writes;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};

use jiff::Timestamp;
use orkestra_compiler::Program;
use orkestra_core::events::{Reconciled, Recorder, Reporter};
use orkestra_core::reconcile::{Ending, GateInput, Memory, Report};
use orkestra_core::schema::Kind;
use orkestra_core::{
    KindName, Lookup, Object, ObjectRef, Operator, OperatorHealth, Reply, Request, Uid, reconcile,
};
use serde_json::Value;

pub use self::rendering::Rendering;
use self::store::Store;
use self::world::{Random, View};

/// Answers a call, or says why there is no reply.
pub type Rule = Box<dyn Fn(&Request) -> Result<Reply, String> + Send + Sync>;

/// The objects of a cluster, and what the runtime remembers of each CR.
pub struct Sandbox {
    /// The clock, which only the caller moves. It starts at noon UTC on Monday, 2030-01-07.
    pub now: Timestamp,
    /// The runtime's environment variables; none at first.
    pub variables: BTreeMap<String, String>,
    /// Answers `external` calls and remote reconcilers; at first, with an error.
    pub answer: Rule,
    /// If set, every reconcile that is admitted fails with this message, ahead of its calls and children.
    pub failure: Option<String>,
    /// Whether a reconcile gets whole objects, instead of only what its operator says that it reads.
    pub reads_whole: bool,
    operators: Vec<Arc<Operator>>,
    store: Mutex<Store>,
    random: Mutex<Random>,
    lookups: Mutex<Vec<Lookup>>,
    /// By the operator's name and the CR's uid.
    files: HashMap<(String, Uid), File>,
    /// By the operator's name.
    health: HashMap<String, OperatorHealth>,
}

/// What the runtime keeps about one CR.
#[derive(Default)]
struct File {
    memory: Memory,
    recorder: Recorder,
    /// The CR as its last reconcile left it.
    seen: Option<Arc<Object>>,
}

/// One write of a reconcile.
#[derive(Clone)]
pub struct Written {
    /// `create`, `update`, `patch`, `status` or `delete`.
    pub verb: &'static str,
    /// The object; `place.kind.plural` is its resource.
    pub place: ObjectRef,
    /// The manifest or the patch; null for a deletion. It may be a Secret's.
    pub body: Value,
}

impl Sandbox {
    /// An empty cluster that serves the built-in kinds and those of the program's CRDs.
    pub fn new(program: &Program) -> Self {
        let sandbox = Self::of(program.operators.clone());
        program.crds.iter().for_each(|crd| lock(&sandbox.store).kinds.learn(crd));
        sandbox
    }

    /// The same, for these operators.
    pub fn of(operators: Vec<Arc<Operator>>) -> Self {
        let mut store = Store::default();
        for installation in operators.iter().map(|operator| &operator.installation) {
            installation.crd.iter().chain(&installation.setup).for_each(|one| store.kinds.learn(&one.body));
        }
        Self {
            now: Timestamp::constant(1_894_017_600, 0),
            variables: BTreeMap::new(),
            answer: Box::new(|_| Err("nothing answers it".into())),
            failure: None,
            reads_whole: false,
            operators,
            store: Mutex::new(store),
            random: Mutex::default(),
            lookups: Mutex::default(),
            files: HashMap::new(),
            health: HashMap::new(),
        }
    }

    /// Starts the random values anew. They are as hard to guess as the seed is.
    pub fn seed(&mut self, seed: &[u8]) {
        *lock(&self.random) = Random::from_seed(seed);
    }

    /// Forgets what a restart of the runtime would, and which Events were told.
    pub fn restart(&mut self) {
        self.files.clear();
        self.health.clear();
    }

    /// The kind of this name, if it is built in, has a CRD, or an object of it has been stored.
    pub fn known_kind(&self, name: &KindName) -> Option<Arc<Kind>> {
        self.store().kinds.find(name)
    }

    /// The kind of this name. An unknown one is namespaced and free-form, and has a status.
    pub fn kind(&self, name: &KindName) -> Arc<Kind> {
        self.store().kinds.find_or_assume(name)
    }

    /// Where a manifest belongs; without a namespace, in `default`.
    pub fn place(&self, manifest: &Value) -> Result<ObjectRef, String> {
        self.store().place(manifest)
    }

    /// Creates or updates an object as `kubectl apply` would: what an earlier `apply` set and this one
    /// does not is removed, and `status` is ignored where it is a subresource.
    pub fn apply(&mut self, manifest: &Value) -> Result<ObjectRef, String> {
        self.store().apply(manifest, self.now)
    }

    /// Stores an object as if it had been read from a cluster: with its status, uid and generation.
    pub fn load(&mut self, object: &Value) -> Result<ObjectRef, String> {
        self.store().load(object, self.now)
    }

    /// Merges into an object's status, as its controller would; a null removes a key.
    pub fn set_status(&mut self, place: &ObjectRef, status: &Value) -> Result<(), String> {
        self.patch(place, &serde_json::json!({"status": status}))
    }

    /// Merges into an object; a null removes a key.
    pub fn patch(&mut self, place: &ObjectRef, patch: &Value) -> Result<(), String> {
        self.store().patch(place, patch, self.now).map(drop).map_err(|refusal| refusal.message)
    }

    /// Deletes an object, once it has no finalizers, and then what it owns. False if there is none.
    pub fn delete(&mut self, place: &ObjectRef) -> bool {
        self.store().delete(place, self.now)
    }

    /// One object.
    pub fn get(&self, place: &ObjectRef) -> Option<Value> {
        self.store().get(place).map(|stored| stored.value.clone())
    }

    /// The objects of a kind, by namespace and name.
    pub fn list(&self, kind: &Kind) -> Vec<Value> {
        self.store().list(kind).map(|stored| stored.value.clone()).collect()
    }

    /// Every Event, as `events.k8s.io/v1`, in the order in which they were made.
    pub fn events(&self) -> Vec<Value> {
        self.store().events().into_iter().map(|stored| stored.value.clone()).collect()
    }

    /// A number that rises whenever any object changes.
    pub fn version(&self) -> u64 {
        self.store().version
    }

    /// The writes of reconciles since this was last called, Events aside.
    pub fn take_writes(&mut self) -> Vec<Written> {
        std::mem::take(&mut self.store().writes)
    }

    /// What passes have looked up since this was last called.
    pub fn take_lookups(&mut self) -> Vec<Lookup> {
        std::mem::take(&mut lock(&self.lookups))
    }

    /// The CRs that an operator watches: those of its kind, in its namespace, that its selectors match.
    pub fn crs(&self, operator: &Operator) -> Vec<ObjectRef> {
        let kind = self.kind(&operator.primary.kind);
        let store = self.store();
        let watched = store.list(&kind).filter(|stored| operator.primary.selects(&stored.value));
        watched.map(|stored| ObjectRef { kind: kind.clone(), ..stored.place.clone() }).collect()
    }

    /// Whether a CR of the operator's kind is among [`Self::crs`].
    pub fn watches(&self, operator: &Operator, cr: &ObjectRef) -> bool {
        self.store().get(cr).is_some_and(|stored| operator.primary.selects(&stored.value))
    }

    /// Gives a CR one reconcile, and stores the Events that are due. `None` if the CR does not exist.
    pub fn pass(&mut self, operator: &Operator, cr: &ObjectRef) -> Option<Report> {
        self.pass_for(operator, cr, GateInput::NONE)
    }

    /// The same, with a cause besides the changes to the CR since its last reconcile.
    pub fn pass_for(&mut self, operator: &Operator, cr: &ObjectRef, cause: GateInput) -> Option<Report> {
        let kind = &cr.kind;
        let stored = self.store().get(cr).cloned()?;
        let cr = self.decode(&stored, kind, &operator.primary.reads).ok()?;
        let key = (operator.name.clone(), cr.uid.clone());
        let mut file = self.files.remove(&key).unwrap_or_default();
        let cause = cause.and(GateInput {
            sentinels: operator.sentinels(file.seen.as_deref(), &cr),
            continues: file.seen.as_ref().is_some_and(|seen| seen.version == cr.version),
            admitted: false,
        });
        file.memory.catch_up(&file.recorder);
        if file.seen.is_none() {
            let health = self.health.entry(operator.name.clone()).or_default();
            health.admit(&cr.uid);
            health.resume(&cr);
        }
        if operator.steps.reads_figures {
            self.dismiss_departed();
        }
        let view = View { sandbox: self, operator, cr: &cr };
        let report = finish(reconcile::run(operator, kind, cr.clone(), cause, &mut file.memory, &view));
        self.emit(operator, &report, &mut file.recorder);
        let health = self.health.entry(operator.name.clone()).or_default();
        health.admit(&cr.uid);
        health.record(&report.cr, &report.ending, &operator.tuning.retry);
        file.seen = Some(report.cr.clone());
        self.files.insert(key, file);
        Some(report)
    }

    /// Takes the CRs that are no longer watched out of each operator's health.
    fn dismiss_departed(&mut self) {
        for operator in &self.operators {
            let uid = |cr: &ObjectRef| self.store().get(cr).map(|stored| stored.uid().to_owned());
            let present: HashSet<_> = self.crs(operator).iter().filter_map(uid).collect();
            if let Some(health) = self.health.get_mut(&operator.name) {
                health.retain(|uid| present.contains(uid));
            }
        }
    }

    fn is_degraded(&self, operator: &Operator) -> bool {
        self.health
            .get(&operator.name)
            .is_some_and(|health| health.is_degraded(operator.tuning.failure_threshold))
    }

    fn emit(&self, operator: &Operator, report: &Report, recorder: &mut Recorder) {
        let (cr, now) = (&*report.cr, self.now);
        if let Some(active) = &report.active_events {
            let eventful = report.wrote || matches!(report.ending, Ending::Failure { .. });
            let succeeded = matches!(report.ending, Ending::Success { .. });
            let has_record = operator.writes_status(cr.kind());
            let gated = report.ending == Ending::Gated;
            recorder.record(Reconciled { cr, active, eventful, succeeded, gated, has_record, now });
        }
        let reporter = Reporter { operator: &operator.label, instance: "sandbox" };
        while let Some(dispatch) = recorder.dispatch(cr, reporter, now) {
            let delivery = self.store().deliver(&dispatch, now);
            recorder.settle(&dispatch, delivery, cr, now);
        }
    }

    fn store(&self) -> MutexGuard<'_, Store> {
        lock(&self.store)
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Nothing in a sandbox waits, so a future needs no runtime.
fn finish<T>(future: impl Future<Output = T>) -> T {
    let mut future = pin!(future);
    loop {
        if let Poll::Ready(result) = future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            return result;
        }
    }
}
