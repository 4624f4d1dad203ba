//! Runs one version of the operators, from start to stop. It is what controller-runtime calls a manager.

use std::sync::Arc;
use std::time::Duration;

use orkestra_compiler::Program;
use tokio::task::JoinSet;
use tokio_util::task::TaskTracker;

use crate::cluster::{AMBIGUOUS_KIND, Cluster};
use crate::controller;
use crate::controllers::Controllers;
use crate::error::{Error, ErrorKind};
use crate::extend::{self, Extensions};
use crate::shared::{Settings, Shared, StartupTokens};

/// How long running reconciles get to finish at a stop. The next start does whatever they leave undone.
const GRACE: Duration = Duration::from_secs(5);
/// The grace period under leader election, which is shorter because a standby is waiting.
const HANDOVER_GRACE: Duration = Duration::from_secs(1);

/// The operators of one version of the Katalog. A reload or the loss of the Lease replaces the engine.
pub struct Engine {
    pub shared: Arc<Shared>,
    pub controllers: Arc<Controllers>,
    pub extensions: Extensions,
}

impl Engine {
    pub fn new(program: &Program, cluster: Cluster, settings: Settings, extensions: Extensions) -> Self {
        let shared = Arc::new(Shared::new(program.operators.clone(), cluster, settings));
        let controllers = Arc::new(Controllers::new(shared.clone()));
        Self { shared, controllers, extensions }
    }

    /// Discovers the kinds of the operators' CRs. Only an ambiguous name is an error.
    pub async fn find_kinds(&self) -> Result<(), Error> {
        let shared = &self.shared;
        for operator in &shared.operators {
            match shared.cluster.find_kind(&operator.primary.kind).await {
                Ok(Some(kind)) => shared.register_kind(operator, &kind),
                Err(error) if error.code == AMBIGUOUS_KIND => {
                    return Err(Error::new(ErrorKind::InvalidKatalog, format!("the entry {error}")));
                }
                // The operator's controller waits for the kind, and logs why.
                Ok(None) | Err(_) => {}
            }
        }
        Ok(())
    }

    /// Runs until `shutdown` resolves, and calls `on_synced` once the caches have synced. Dropping the future
    /// ends every reconcile at once.
    pub async fn run<T>(&self, on_synced: impl FnOnce(), shutdown: impl Future<Output = T>) -> T {
        let Self { shared, extensions, .. } = self;
        let (reconciles, syncing, mut tasks) = (TaskTracker::new(), TaskTracker::new(), JoinSet::new());
        let _abort = shared.abort.drop_guard_ref();
        tracing::debug!(operators = shared.operators.len(), "starting");
        extensions.handle.attach(&self.controllers);
        let tokens = || StartupTokens {
            watches: Some(shared.informers.delay_start()),
            election: Some(syncing.token()),
        };
        // These are taken first and handed over last, so that no watch starts before all are registered.
        let tokens_of_caches = tokens();
        for operator in &shared.operators {
            let controllers = self.controllers.clone();
            let add = move |controller: &_| controllers.add(controller);
            tasks.spawn(controller::run(operator.clone(), shared.clone(), reconciles.clone(), tokens(), add));
        }
        for task in &extensions.tasks {
            tasks.spawn(task.clone().run(shared.clone()));
        }
        // The program's caches stop last, because the reconciles in the grace period still read them.
        let mut caches = JoinSet::new();
        caches.spawn(extend::sync_caches(extensions.caches.clone(), shared.clone(), tokens_of_caches));
        syncing.close();
        let report_synced = async {
            syncing.wait().await;
            on_synced();
            std::future::pending().await
        };
        let reason = tokio::select! { reason = shutdown => reason, never = report_synced => never };
        tasks.shutdown().await;
        reconciles.close();
        let grace = if shared.leadership.has_election() { HANDOVER_GRACE } else { GRACE };
        if tokio::time::timeout(grace, reconciles.wait()).await.is_err() {
            let unfinished = reconciles.len();
            tracing::warn!("{unfinished} reconciles did not finish in time, and are left to the next start");
        }
        caches.shutdown().await;
        reason
    }
}
