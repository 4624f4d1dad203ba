//! What the controllers of one process share.

mod event_logger;

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use orkestra_core::scheduler::OperatorStats;
use orkestra_core::schema::{Kind, TypeRef};
use orkestra_core::{Operator, Replica, well_known};
use parking_lot::RwLock;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::task_tracker::TaskTrackerToken;

pub use self::event_logger::{EventLogger, ExpectedEvent};
use crate::cluster::{Cluster, built_in};
use crate::election::Leadership;
use crate::host::instance_name;
use crate::http::HttpClient;
use crate::informer::Informers;
use crate::shard::Shard;
use crate::typed::Registry;

/// A little longer than the minute between the bookmarks that the API server sends on a quiet watch.
pub const STALL_AFTER: Duration = Duration::from_secs(75);

/// How to run the operators.
#[derive(Default)]
pub struct Settings {
    /// The namespaces to watch. An empty list means all.
    pub namespaces: Vec<String>,
    /// The CRs to reconcile. `None` means all.
    pub shard: Option<Shard>,
    /// A name that distinguishes this installation from others in the cluster.
    pub installation: String,
    pub leadership: Leadership,
    /// How long a watch may be silent, and how long the workers may make no progress.
    pub stall_after: Option<Duration>,
    /// The program's typed reconcilers.
    pub reconcilers: Registry,
    /// The operators as they were before a reload.
    pub predecessors: Vec<Arc<Operator>>,
    /// A client that sends each request only once. Without it, the engine's own client writes the Events.
    pub event_cluster: Option<Cluster>,
}

impl Settings {
    /// The name of an installation that has no Lease: its namespace and the paths of its Katalogs.
    pub fn installation_of(namespace: &str, files: &[PathBuf]) -> String {
        let absolute = files.iter().map(|file| std::path::absolute(file).unwrap_or_else(|_| file.clone()));
        absolute.fold(namespace.to_owned(), |all, file| format!("{all} {}", file.display()))
    }
}

/// Tokens that delay two steps of the start until every controller has dropped its own. A controller that
/// has to wait for its kind drops both at once.
pub struct StartupTokens {
    /// Delays the first lists. It is dropped once the controller has registered with its informers.
    pub watches: Option<TaskTrackerToken>,
    /// Delays taking the Lease. It is dropped once the controller's caches have synced.
    pub election: Option<TaskTrackerToken>,
}

/// The clients, informers and settings that all controllers use. A reload makes a new one.
pub struct Shared {
    pub operators: Vec<Arc<Operator>>,
    pub predecessors: Vec<Arc<Operator>>,
    pub cluster: Cluster,
    /// Writes Events. The recorder retries them, since a client that did so would keep the CR and a worker waiting.
    pub event_cluster: Cluster,
    pub informers: Arc<Informers>,
    pub http: HttpClient,
    pub event_logger: Arc<EventLogger>,
    pub reconcilers: Registry,
    pub event_kind: Arc<Kind>,
    pub revision_kind: Arc<Kind>,
    pub namespaces: Vec<String>,
    pub shard: Option<Shard>,
    pub replica: Replica,
    pub leadership: Leadership,
    pub stall_after: Duration,
    /// The label values of all the operators, separated by commas.
    pub labels: String,
    /// The `reportingInstance` of our Events.
    pub instance: String,
    /// Cancelled to end the reconciles that outlast the grace period of a shutdown.
    pub abort: CancellationToken,
    /// Cancelled once each of the program's caches has synced or failed, and its `on_change` has been called
    /// for the first list.
    pub caches_synced: CancellationToken,
    stats: HashMap<String, watch::Sender<OperatorStats>>,
    /// The group and kind of the CRs to which we write a `Ready` condition.
    operated: RwLock<HashSet<(String, String)>>,
}

impl Shared {
    pub fn new(operators: Vec<Arc<Operator>>, cluster: Cluster, settings: Settings) -> Self {
        let stall_after = settings.stall_after.unwrap_or(STALL_AFTER);
        let mut namespaces = settings.namespaces;
        namespaces.sort();
        namespaces.dedup();
        Self {
            informers: Informers::new(cluster.clone(), stall_after, namespaces.is_empty()),
            event_cluster: settings.event_cluster.unwrap_or_else(|| cluster.clone()),
            http: HttpClient::default(),
            event_logger: Arc::default(),
            reconcilers: settings.reconcilers,
            event_kind: built_in("events.k8s.io/v1", "Event"),
            revision_kind: built_in("apps/v1", "ControllerRevision"),
            predecessors: settings.predecessors,
            namespaces,
            replica: Replica {
                installation: well_known::short_hash(&settings.installation),
                shard: settings.shard.as_ref().map(|shard| shard.id.to_string()),
            },
            shard: settings.shard,
            leadership: settings.leadership,
            stall_after,
            labels: operators.iter().map(|operator| &*operator.label).collect::<Vec<_>>().join(","),
            instance: instance_name(),
            stats: operators
                .iter()
                .map(|operator| (operator.name.clone(), watch::Sender::default()))
                .collect(),
            abort: CancellationToken::new(),
            caches_synced: CancellationToken::new(),
            operated: RwLock::default(),
            operators,
            cluster,
        }
    }

    /// The health and counters of an operator. The name must be that of a loaded one, which the compiler has checked.
    pub fn stats_of(&self, operator: &str) -> &watch::Sender<OperatorStats> {
        &self.stats[operator]
    }

    /// Records the kind that discovery has found for an operator's CRs.
    pub fn register_kind(&self, operator: &Operator, kind: &Kind) {
        if operator.reports_ready(kind) {
            self.operated.write().insert((kind.type_ref.group().to_owned(), kind.type_ref.kind.clone()));
        }
    }

    /// Whether one of our operators writes a `Ready` condition to the objects of this kind.
    pub fn operates(&self, type_ref: &TypeRef) -> bool {
        self.operated.read().contains(&(type_ref.group().to_owned(), type_ref.kind.clone()))
    }
}
