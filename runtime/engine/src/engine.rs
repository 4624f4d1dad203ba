//! All the operators of one process, from start to stop.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use orkestra_plan::schema::{self, Kind, TypeRef};
use orkestra_plan::{Manifest, Operator, Program, Refusal};
use parking_lot::RwLock;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::Error;
use crate::cache::Cache;
use crate::cluster::{Cluster, Kinds};
use crate::controller::{self, Announcer, Vitals};
use crate::http::Caller;
use crate::install::Installer;
use crate::typed::Registry;

const CONTACT_DEADLINE: Duration = Duration::from_secs(10);
/// How long passes that are under way get to finish. What they leave undone, the next start does.
const GRACE: Duration = Duration::from_secs(5);

/// How to run.
#[derive(Default)]
pub struct Settings {
    /// The namespaces to watch; all if there is none.
    pub namespaces: Vec<String>,
    /// What to do with each `crdFile`.
    pub crds: Crds,
    /// The cluster as the user knows it, for messages.
    pub cluster_name: Option<String>,
    /// The reconcilers that the program has registered.
    pub reconcilers: Registry,
}

/// What to do with a `crdFile`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Crds {
    /// Nothing.
    #[default]
    Leave,
    /// Install it if the cluster lacks it.
    InstallMissing,
    /// Apply it: the cluster is a throwaway of our own.
    Apply,
}

/// What the operators of a process have in common.
pub(crate) struct Shared {
    pub cluster: Cluster,
    pub kinds: Kinds,
    pub cache: Cache,
    pub caller: Caller,
    pub announcer: Arc<Announcer>,
    pub reconcilers: Registry,
    pub event_kind: Arc<Kind>,
    pub namespaces: Vec<String>,
    /// The label values of all the operators, with commas between them.
    pub labels: String,
    /// The `reportingInstance` of our Events.
    pub instance: String,
    /// Ends the turns that outlast the grace period.
    pub abandon: CancellationToken,
    vitals: HashMap<String, watch::Sender<Vitals>>,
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

    pub fn operates(&self, type_ref: &TypeRef) -> bool {
        self.operated.read().contains(&(type_ref.group().to_owned(), type_ref.kind.clone()))
    }
}

/// Operators that are ready to run.
pub struct Engine {
    operators: Vec<Arc<Operator>>,
    shared: Arc<Shared>,
}

impl Engine {
    /// Reaches the cluster, installs CRDs, and finds the kinds that are there.
    pub async fn prepare(program: &Program, client: kube::Client, settings: Settings) -> Result<Self, Error> {
        settings.reconcilers.check(program)?;
        let cluster = Cluster::new(client);
        make_contact(&cluster, settings.cluster_name.as_deref().unwrap_or("the cluster")).await?;
        let operators = program.operators.clone();
        let mut namespaces = settings.namespaces;
        namespaces.sort();
        namespaces.dedup();
        let shared = Shared {
            kinds: Kinds::new(cluster.clone()),
            cache: Cache::new(cluster.clone()),
            caller: Caller::default(),
            announcer: Arc::default(),
            reconcilers: settings.reconcilers,
            event_kind: built_in("events.k8s.io/v1", "Event")?,
            namespaces,
            labels: operators.iter().map(|operator| &*operator.label).collect::<Vec<_>>().join(","),
            instance: instance_name(),
            vitals: operators
                .iter()
                .map(|operator| (operator.name.clone(), watch::Sender::default()))
                .collect(),
            abandon: CancellationToken::new(),
            operated: RwLock::default(),
            cluster,
        };
        Installer(&shared).install_crds(&operators, settings.crds).await?;
        for operator in &operators {
            match shared.kinds.find(&operator.primary.kind).await {
                Ok(Some(kind)) => shared.register(operator, &kind),
                Err(Refusal { code: Kinds::AMBIGUOUS, message }) => {
                    return Err(Error::new(format!("the entry {message}")));
                }
                // The operator waits for its kind, and says so.
                Ok(None) | Err(_) => {}
            }
        }
        Ok(Self { operators, shared: Arc::new(shared) })
    }

    /// Applies `setup` and `crFiles`, and deletes those of `applied` that are no longer among them.
    pub async fn apply_samples(&self, applied: &mut Vec<Manifest>) -> Result<(), Error> {
        Installer(&self.shared).apply_samples(&self.operators, applied).await
    }

    /// Runs until `shutdown` resolves.
    pub async fn run(self, shutdown: impl Future<Output = ()>) {
        let (turns, mut controllers) = (TaskTracker::new(), JoinSet::new());
        tracing::debug!(operators = self.operators.len(), "starting");
        let holds: Vec<_> = self.operators.iter().map(|_| self.shared.cache.hold()).collect();
        for (operator, hold) in self.operators.into_iter().zip(holds) {
            controllers.spawn(controller::run(operator, self.shared.clone(), turns.clone(), hold));
        }
        shutdown.await;
        controllers.shutdown().await;
        turns.close();
        if tokio::time::timeout(GRACE, turns.wait()).await.is_err() {
            tracing::warn!("{} passes did not finish in time, and are left to the next start", turns.len());
        }
        self.shared.abandon.cancel();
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
        Err(_) => Refusal::new(format!("no answer within {} s", CONTACT_DEADLINE.as_secs())),
    };
    Err(Error::new(match refusal.code {
        401 | 403 => format!(
            "cannot sign in to {name}: {refusal}\nhelp: renew the credentials in the kubeconfig, or choose another with --context"
        ),
        _ => format!(
            "cannot reach {name}: {refusal}\nhelp: check that it is running, choose another with --kubeconfig or --context, \
             or start a local one with --dev"
        ),
    }))
}

/// In a Pod, the Pod's name.
fn instance_name() -> String {
    let host = std::env::var("HOSTNAME").ok().or_else(|| std::fs::read_to_string("/etc/hostname").ok());
    host.map(|host| host.trim().to_owned())
        .filter(|host| !host.is_empty())
        .unwrap_or_else(|| "orkestra".to_owned())
}
