//! All the operators of one process, from start to stop.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::Duration;

use orkestra_compiler::Program;
use orkestra_core::schema::{Kind, TypeRef};
use orkestra_core::{ApiError, Operator, Replica, schema, well_known};
use parking_lot::RwLock;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::Error;
use crate::cache::Cache;
use crate::cluster::{Cluster, Kinds};
use crate::controller::{self, Announcer, Controller, Holds, Vitals};
use crate::election::Mandate;
use crate::extend::{self, Lags};
use crate::http::Caller;
use crate::shard::Shard;
use crate::typed::Registry;

const CONTACT_DEADLINE: Duration = Duration::from_secs(10);
/// How long passes that are under way get to finish. What they leave undone, the next start does.
const GRACE: Duration = Duration::from_secs(5);
/// The same where a standby is waiting.
const HANDOVER_GRACE: Duration = Duration::from_secs(1);
/// The server sends a bookmark each minute, where it has one to send.
const STALL_AFTER: Duration = Duration::from_secs(75);

/// How to run.
#[derive(Default)]
pub struct Settings {
    /// The namespaces to watch; all if there is none.
    pub namespaces: Vec<String>,
    /// The CRs to reconcile; all if there is none.
    pub shard: Option<Shard>,
    /// What tells this installation from others in the cluster.
    pub installation: String,
    pub mandate: Mandate,
    /// For how long a watch may be silent, and the workers may make no progress.
    pub stall_after: Option<Duration>,
    /// What the program has registered.
    pub reconcilers: Registry,
    /// The operators of the version that this one replaces.
    pub predecessors: Vec<Arc<Operator>>,
}

impl Settings {
    /// An installation without a Lease is known by where it runs and by its files.
    pub fn installation_of(namespace: &str, files: &[PathBuf]) -> String {
        let absolute = files.iter().map(|file| std::path::absolute(file).unwrap_or_else(|_| file.clone()));
        absolute.fold(namespace.to_owned(), |all, file| format!("{all} {}", file.display()))
    }
}

/// What to do with a `crdFile`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Crds {
    /// Nothing.
    Leave,
    /// Install it if the cluster lacks it.
    InstallMissing,
    /// Apply it: the cluster is a throwaway of our own.
    Apply,
}

/// What the operators of a process have in common.
pub(crate) struct Shared {
    pub operators: Vec<Arc<Operator>>,
    pub predecessors: Vec<Arc<Operator>>,
    pub cluster: Cluster,
    pub kinds: Kinds,
    pub cache: Cache,
    pub caller: Caller,
    pub announcer: Arc<Announcer>,
    pub reconcilers: Registry,
    pub event_kind: Arc<Kind>,
    pub revision_kind: Arc<Kind>,
    pub namespaces: Vec<String>,
    pub shard: Option<Shard>,
    pub replica: Replica,
    pub mandate: Mandate,
    pub stall_after: Duration,
    /// The label values of all the operators, with commas between them.
    pub labels: String,
    /// The `reportingInstance` of our Events.
    pub instance: String,
    /// Ends the turns that outlast the grace period.
    pub abandon: CancellationToken,
    /// Cancelled once each of the program's caches is filled or has failed, and the program has been told.
    pub caches_settled: CancellationToken,
    pub cache_lags: Lags,
    vitals: HashMap<String, watch::Sender<Vitals>>,
    /// By name, once their kind is found.
    controllers: RwLock<HashMap<String, Weak<Controller>>>,
    /// The group and kind of the CRs that get a `Ready` condition from us.
    operated: RwLock<HashSet<(String, String)>>,
}

impl Shared {
    /// Those of a loaded operator; compiling has checked every name.
    pub fn vitals(&self, operator: &str) -> &watch::Sender<Vitals> {
        &self.vitals[operator]
    }

    pub fn register(&self, operator: &Operator, kind: &Kind) {
        if operator.reports_ready(kind) {
            self.operated.write().insert((kind.type_ref.group().to_owned(), kind.type_ref.kind.clone()));
        }
    }

    pub fn enlist(&self, controller: &Arc<Controller>) {
        self.controllers.write().insert(controller.operator().name.clone(), Arc::downgrade(controller));
    }

    pub fn controller(&self, operator: &str) -> Option<Arc<Controller>> {
        self.controllers.read().get(operator)?.upgrade()
    }

    /// If this is a shard of the CRs of this kind: the namespaces in which it watches them.
    pub fn shard_of(&self, type_ref: &TypeRef) -> Option<Vec<String>> {
        self.shard.as_ref()?;
        let controllers: Vec<_> = self.controllers.read().values().filter_map(Weak::upgrade).collect();
        let controller = controllers.iter().find(|controller| controller.kind().type_ref == *type_ref)?;
        Some(controller.scope().crs())
    }

    pub fn operates(&self, type_ref: &TypeRef) -> bool {
        self.operated.read().contains(&(type_ref.group().to_owned(), type_ref.kind.clone()))
    }
}

/// Operators that are ready to run.
pub struct Engine {
    shared: Arc<Shared>,
}

impl Engine {
    pub fn new(program: &Program, client: kube::Client, settings: Settings) -> Result<Self, Error> {
        settings.reconcilers.check(program)?;
        let (cluster, operators) = (Cluster::new(client), program.operators.clone());
        let stall_after = settings.stall_after.unwrap_or(STALL_AFTER);
        let mut namespaces = settings.namespaces;
        namespaces.sort();
        namespaces.dedup();
        let shared = Shared {
            kinds: Kinds::new(cluster.clone()),
            cache: Cache::new(cluster.clone(), stall_after),
            caller: Caller::default(),
            announcer: Arc::default(),
            reconcilers: settings.reconcilers,
            event_kind: built_in("events.k8s.io/v1", "Event")?,
            revision_kind: built_in("apps/v1", "ControllerRevision")?,
            predecessors: settings.predecessors,
            namespaces,
            replica: Replica {
                installation: well_known::short_hash(&settings.installation),
                shard: settings.shard.as_ref().map(|shard| shard.id.to_string()),
            },
            shard: settings.shard,
            mandate: settings.mandate,
            stall_after,
            labels: operators.iter().map(|operator| &*operator.label).collect::<Vec<_>>().join(","),
            instance: instance_name(),
            vitals: operators
                .iter()
                .map(|operator| (operator.name.clone(), watch::Sender::default()))
                .collect(),
            abandon: CancellationToken::new(),
            caches_settled: CancellationToken::new(),
            cache_lags: Lags::default(),
            controllers: RwLock::default(),
            operated: RwLock::default(),
            operators,
            cluster,
        };
        Ok(Self { shared: Arc::new(shared) })
    }

    pub(crate) fn shared(&self) -> &Arc<Shared> {
        &self.shared
    }

    /// Finds the kinds that are there.
    pub async fn find_kinds(&self) -> Result<(), Error> {
        let shared = &self.shared;
        for operator in &shared.operators {
            match shared.kinds.find(&operator.primary.kind).await {
                Ok(Some(kind)) => shared.register(operator, &kind),
                Err(ApiError { code: Kinds::AMBIGUOUS, message }) => {
                    return Err(Error::new(format!("the entry {message}")));
                }
                // The operator waits for its kind, and says so.
                Ok(None) | Err(_) => {}
            }
        }
        Ok(())
    }

    /// Runs until `shutdown` resolves, and calls `warm` once the caches are. Dropping it ends every reconcile
    /// at once.
    pub async fn run<T>(&self, warm: impl FnOnce(), shutdown: impl Future<Output = T>) -> T {
        let shared = &self.shared;
        let (turns, warming, mut controllers) = (TaskTracker::new(), TaskTracker::new(), JoinSet::new());
        let _abandon = shared.abandon.drop_guard_ref();
        tracing::debug!(operators = shared.operators.len(), "starting");
        let extensions = &shared.reconcilers.extensions;
        extensions.handle.point_at(shared);
        let holds = || Holds { watches: Some(shared.cache.hold()), election: Some(warming.token()) };
        // Taken first and handed over last, so that no watch starts before all have been asked for.
        let holds_of_caches = holds();
        for operator in &shared.operators {
            controllers.spawn(controller::run(operator.clone(), shared.clone(), turns.clone(), holds()));
        }
        for task in &extensions.tasks {
            controllers.spawn(task.clone().run(shared.clone()));
        }
        // Apart from the rest, since the reconciles that get to finish still read the caches.
        let mut caches = JoinSet::new();
        caches.spawn(extend::keep_current(shared.clone(), holds_of_caches));
        warming.close();
        let tell = async {
            warming.wait().await;
            warm();
            std::future::pending().await
        };
        let reason = tokio::select! { reason = shutdown => reason, never = tell => never };
        controllers.shutdown().await;
        turns.close();
        let grace = if shared.mandate.is_elected() { HANDOVER_GRACE } else { GRACE };
        if tokio::time::timeout(grace, turns.wait()).await.is_err() {
            tracing::warn!("{} passes did not finish in time, and are left to the next start", turns.len());
        }
        caches.shutdown().await;
        reason
    }
}

pub(crate) fn built_in(api_version: &str, kind: &str) -> Result<Arc<Kind>, Error> {
    schema::built_in(&TypeRef::new(api_version, kind))
        .ok_or_else(|| Error::new(format!("this build does not know {kind}")))
}

pub(crate) async fn make_contact(cluster: &Cluster, name: &str) -> Result<(), Error> {
    // Unlike `/version`, this needs credentials.
    let refusal = match tokio::time::timeout(CONTACT_DEADLINE, cluster.document("/api", None)).await {
        Ok(Ok(_)) => return Ok(()),
        Ok(Err(refusal)) => refusal,
        Err(_) => ApiError::new(format!("no answer within {} s", CONTACT_DEADLINE.as_secs())),
    };
    Err(Error::new(match refusal.code {
        401 | 403 => format!(
            "cannot sign in to {name}: {refusal}\nhelp: renew the credentials in the kubeconfig, or choose another with --context"
        ),
        _ => format!(
            "cannot reach {name}: {refusal}\nhelp: check that it is running, choose another with --kubeconfig or --context, \
             or start a local one with `run --dev`"
        ),
    }))
}

/// In a Pod, the Pod's name.
pub(crate) fn instance_name() -> String {
    let host = std::env::var("HOSTNAME").ok().or_else(|| std::fs::read_to_string("/etc/hostname").ok());
    host.map(|host| host.trim().to_owned())
        .filter(|host| !host.is_empty())
        .unwrap_or_else(|| "orkestra".to_owned())
}
