//! What a kubelet and a Prometheus ask.

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;

use super::Process;
use crate::controller::Controller;
use crate::engine::Shared;
use crate::metrics::{Gauges, METRICS, crd_label};

impl Process {
    /// What a restart might mend. An API server that is away is not among that.
    fn ailments(&self) -> Vec<String> {
        let controllers = self.shared().map(|shared| controllers(&shared)).unwrap_or_default();
        let stalled = controllers.iter().filter(|controller| controller.is_stalled());
        stalled
            .map(|controller| format!("{}: every worker has stalled", controller.operator().name))
            .collect()
    }

    /// Why the process cannot be relied on to work, or to take over.
    pub fn obstacles(&self) -> Vec<String> {
        let shared = match self.shared() {
            Ok(shared) => shared,
            Err(problem) => return vec![problem.1],
        };
        let mut obstacles = self.ailments();
        for name in shared.operators.iter().map(|operator| &operator.name) {
            obstacles.extend(shared.obstacles_of(name).iter().map(|lag| format!("{name}: {lag}")));
        }
        obstacles.extend(shared.cache_lags.all().iter().map(|lag| format!("the program's cache: {lag}")));
        obstacles.extend(self.election.read().as_ref().and_then(|election| election.obstacle()));
        obstacles
    }
}

impl Shared {
    pub(super) fn obstacles_of(&self, operator: &str) -> Vec<String> {
        let unstarted =
            || vec![self.vitals(operator).borrow().obstacle.clone().unwrap_or_else(|| "starting".into())];
        self.controller(operator).map_or_else(unstarted, |controller| controller.lags())
    }
}

fn controllers(shared: &Shared) -> Vec<Arc<Controller>> {
    shared.operators.iter().filter_map(|operator| shared.controller(&operator.name)).collect()
}

fn verdict(problems: &[String]) -> (StatusCode, String) {
    match problems {
        [] => (StatusCode::OK, "ok\n".into()),
        _ => (StatusCode::SERVICE_UNAVAILABLE, problems.join("\n") + "\n"),
    }
}

pub async fn health(State(process): State<Arc<Process>>) -> impl IntoResponse {
    verdict(&process.ailments())
}

pub async fn ready(State(process): State<Arc<Process>>) -> impl IntoResponse {
    verdict(&process.obstacles())
}

pub async fn metrics(State(process): State<Arc<Process>>) -> impl IntoResponse {
    let mut text = process.extensions.metrics_text().await;
    let (mut gauges, shared) = (Gauges::default(), process.shared().ok());
    let lease = process.election.read().as_ref().map(|election| election.lease()).unwrap_or_default();
    let leads = shared.as_ref().is_some_and(|shared| shared.mandate.holds());
    let is_stale = process.reload_failure.read().is_some();
    gauges.set("orkestra_build_info", "The version.", &[("version", env!("CARGO_PKG_VERSION"))], true);
    gauges.set("orkestra_ready", "Whether /readyz succeeds.", &[], process.obstacles().is_empty());
    gauges.set("orkestra_leader", "Whether this process may write.", &[("lease", &lease)], leads);
    gauges.set("orkestra_reload_failing", "Whether the files differ from what runs.", &[], is_stale);
    for controller in shared.iter().flat_map(|shared| controllers(shared)) {
        let (crd, load) = (crd_label(&controller.kind().type_ref), controller.load());
        let (failing, is_degraded) = controller.failing();
        for (name, help, value) in [
            ("controller_resource_count", "CRs.", load.crs as f64),
            ("controller_failing_resource_count", "CRs whose last pass failed.", failing as f64),
            ("controller_degraded", "Whether failing CRs degrade the operator.", is_degraded.into()),
            (
                "controller_held_deletion_resources",
                "CRs from which a changed Katalog would delete something that is held.",
                controller.held_cr_count() as f64,
            ),
            ("controller_queue_depth", "CRs that wait for a worker.", load.queued as f64),
            ("controller_workers_active", "Workers that are in a pass.", load.busy as f64),
            ("controller_stalled", "Whether every worker has stalled.", controller.is_stalled().into()),
            (
                "controller_longest_running_reconcile_seconds",
                "The age of the oldest pass that is under way.",
                controller.longest_turn().as_secs_f64(),
            ),
        ] {
            gauges.set(name, help, &[("crd", &crd), ("operator", &controller.operator().name)], value);
        }
    }
    // In place, since the program's part may be many megabytes.
    text.insert_str(0, &METRICS.text(&gauges));
    ([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text)
}
