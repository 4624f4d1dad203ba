//! The liveness and readiness probes, and `/metrics`.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use orkestra_core::rollout::Progress;

use super::process::Process;
use crate::metrics::{Gauges, METRICS, crd_label};

fn probe_reply(problems: &[String]) -> (StatusCode, String) {
    match problems {
        [] => (StatusCode::OK, "ok\n".into()),
        _ => (StatusCode::SERVICE_UNAVAILABLE, problems.join("\n") + "\n"),
    }
}

pub async fn health(State(process): State<Arc<Process>>) -> impl IntoResponse {
    probe_reply(&process.liveness_problems())
}

pub async fn ready(State(process): State<Arc<Process>>) -> impl IntoResponse {
    probe_reply(&[process.readiness_problems(), process.webhook_problems()].concat())
}

/// For a Katalog with conversions, whose caches cannot be filled until the Pod is ready and gets those requests.
pub async fn webhooks_ready(State(process): State<Arc<Process>>) -> impl IntoResponse {
    probe_reply(&process.engine().map_or_else(|starting| vec![starting.1], |_| process.webhook_problems()))
}

pub async fn metrics(State(process): State<Arc<Process>>) -> impl IntoResponse {
    let mut text = process.endpoints.metrics_text().await;
    let (mut gauges, engine) = (Gauges::default(), process.engine().ok());
    let lease = process.election.read().as_ref().map(|election| election.lease()).unwrap_or_default();
    let leads = engine.as_ref().is_some_and(|engine| engine.shared.leadership.is_leader());
    let is_ready = process.readiness_problems().is_empty() && process.webhook_problems().is_empty();
    let is_stale = process.reload_failure.read().is_some();
    gauges.set("orkestra_build_info", "The version.", &[("version", env!("CARGO_PKG_VERSION"))], true);
    gauges.set("orkestra_ready", "Whether /readyz succeeds.", &[], is_ready);
    let is_failing = process.webhooks.is_failing.load(Ordering::Relaxed);
    gauges.set(
        "orkestra_webhooks_failing",
        "Whether the webhooks cannot be kept registered.",
        &[],
        is_failing,
    );
    gauges.set("orkestra_leader", "Whether this process may write.", &[("lease", &lease)], leads);
    gauges.set("orkestra_reload_failing", "Whether the files differ from what runs.", &[], is_stale);
    for controller in engine.iter().flat_map(|engine| engine.controllers.all()) {
        let (crd, load) = (crd_label(&controller.kind().type_ref), controller.load());
        let (failing, is_degraded) = controller.failing();
        let backlog = controller.backlog_totals().unwrap_or_default();
        for (name, help, value) in [
            ("controller_resource_count", "CRs that are watched.", load.crs as f64),
            ("controller_failing_resource_count", "CRs whose last reconcile failed.", failing as f64),
            ("controller_degraded", "Whether failing CRs degrade the operator.", is_degraded.into()),
            (
                "controller_held_deletion_resources",
                "CRs from which a changed Katalog would delete something that waits for approval.",
                controller.crs_awaiting_approval() as f64,
            ),
            (
                "controller_duplicated",
                "Whether another process has lately run the operator too.",
                controller.duplicate().is_some().into(),
            ),
            ("controller_queue_depth", "CRs that wait for a worker.", load.queued as f64),
            ("controller_workers_active", "Workers that are in a reconcile.", load.busy as f64),
            ("controller_stalled", "Whether every worker has stalled.", controller.is_stalled().into()),
            (
                "controller_longest_running_reconcile_seconds",
                "The age of the oldest reconcile that is under way.",
                controller.longest_running().as_secs_f64(),
            ),
            ("orkestra_events_pending", "Events that CRs have yet to handle.", backlog.pending as f64),
            (
                "orkestra_events_oldest_pending_seconds",
                "The age of the oldest pending Event.",
                backlog.oldest_pending_seconds as f64,
            ),
            ("orkestra_events_set_aside", "Events that CRs no longer try.", backlog.set_aside_count as f64),
            (
                "orkestra_events_gap_resources",
                "CRs that may have missed Events.",
                backlog.gap_cr_count as f64,
            ),
        ] {
            gauges.set(name, help, &[("crd", &crd), ("operator", &controller.operator().name)], value);
        }
        if let Some(Progress { pending, updating, failed, updated, skipped, .. }) =
            controller.rollout().filter(|_| leads)
        {
            let states = ["pending", "updating", "failed", "updated", "skipped"];
            for (state, count) in states.into_iter().zip([pending, updating, failed, updated, skipped]) {
                let labels = [("crd", &*crd), ("operator", &controller.operator().name), ("state", state)];
                gauges.set(
                    "orkestra_rollout_resources",
                    "CRs in each state of a rollout.",
                    &labels,
                    count as f64,
                );
            }
        }
    }
    // Insert in place, since the program's metrics may be many megabytes.
    text.insert_str(0, &METRICS.text(&gauges));
    ([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text)
}
