//! What the routes know about the process, and whether it is live and ready.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use axum::http::StatusCode;
use parking_lot::RwLock;

use super::endpoints::Endpoints;
use super::ping::Ping;
use super::problem::Problem;
use crate::election::Election;
use crate::engine::Engine;

/// The state that outlasts reloads and elections. The `run` command writes it, and the routes read it.
#[derive(Default)]
pub struct Process {
    /// The URL of the HTTP server.
    pub url: OnceLock<String>,
    pub engine: RwLock<Option<Arc<Engine>>>,
    pub election: RwLock<Option<Arc<Election>>>,
    /// Why the last change to the files could not be loaded.
    pub reload_failure: RwLock<Option<String>>,
    pub endpoints: Endpoints,
    pub webhooks: WebhookState,
    pub ping: Ping,
}

/// How the webhooks are doing, if there are any.
#[derive(Default)]
pub struct WebhookState {
    /// Why they cannot be served.
    pub unready: RwLock<Option<String>>,
    /// Whether their certificate or their registration cannot be kept current.
    pub is_failing: AtomicBool,
    /// Whether another replica may serve them, so that a stop should let the API server move there first.
    pub has_replicas: AtomicBool,
    /// Whether the process is about to stop.
    pub is_draining: AtomicBool,
}

impl Process {
    pub fn engine(&self) -> Result<Arc<Engine>, Problem> {
        let starting =
            || Problem(StatusCode::SERVICE_UNAVAILABLE, "the operators have not started yet".into());
        self.engine.read().clone().ok_or_else(starting)
    }

    /// The problems that a restart might fix. An unreachable API server is not one of them.
    pub(super) fn liveness_problems(&self) -> Vec<String> {
        let controllers = self.engine().map(|engine| engine.controllers.all()).unwrap_or_default();
        let stalled = controllers.iter().filter(|controller| controller.is_stalled());
        stalled
            .map(|controller| format!("{}: every worker has stalled", controller.operator().name))
            .collect()
    }

    /// Why the API server should send this process no review.
    pub(super) fn webhook_problems(&self) -> Vec<String> {
        let stopping = self.webhooks.is_draining.load(Ordering::Relaxed).then(|| "stopping".to_owned());
        self.webhooks.unready.read().iter().cloned().chain(stopping).collect()
    }

    /// Why the process cannot be relied on to reconcile, or to take over from the leader.
    pub fn readiness_problems(&self) -> Vec<String> {
        let engine = match self.engine() {
            Ok(engine) => engine,
            Err(problem) => return vec![problem.1],
        };
        let mut problems = self.liveness_problems();
        for name in engine.shared.operators.iter().map(|operator| &operator.name) {
            problems.extend(
                engine.controllers.readiness_problems(name).iter().map(|why| format!("{name}: {why}")),
            );
        }
        problems.extend(
            engine.extensions.stale_reasons().iter().map(|why| format!("the program's cache: {why}")),
        );
        problems.extend(self.election.read().as_ref().and_then(|election| election.error()));
        problems
    }
}
