//! Carries out what a person asks of one CR with the annotations `paused` and `reconcile-at`.

use serde_json::Value;

use super::conditions::{self, PAUSED, StatusCondition};
use super::context::Context;
use super::memory::{GateState, Memory};
use crate::events::ActiveEvent;
use crate::expr::cast;
use crate::{json, well_known};

/// Stands in for the status field where the CRD's schema lacks that.
const HANDLED: &str = "ReconcileRequestHandled";
const LONGEST_REQUEST: usize = 256;

fn annotation<'a>(ctx: &'a Context<'_>, key: &str) -> &'a str {
    json::text(ctx.scope.data(), &["metadata", "annotations", key])
}

/// Whether the CR is paused, which its condition is then to show.
pub(super) fn is_paused(ctx: &mut Context<'_>, memory: &mut Memory) -> bool {
    let value = annotation(ctx, well_known::PAUSED);
    // Someone who writes `yes` is about to edit a child by hand, so only a clear "no" lets the reconcile go on.
    if value.is_empty() || cast::boolean(value) == Some(false) {
        ctx.show_condition(PAUSED, None);
        return false;
    }
    // Whatever changes meanwhile is reconciled afterwards, even if `enqueueGate` would filter that update out.
    memory.gate = GateState { admitted: true, waiting: true, ..memory.gate };
    let key = well_known::PAUSED;
    let message =
        format!("nothing is written for this CR until the annotation {key} is removed or is `false`");
    if !ctx.operator.reports_ready(ctx.kind) {
        let name = format!("{}{PAUSED}", ctx.kind.type_ref.kind);
        ctx.report.active_events = Some(vec![ActiveEvent::new(&name, false, &name, &message)]);
    }
    ctx.hold(PAUSED, "PausedByAnnotation", message);
    true
}

fn request(ctx: &Context<'_>) -> String {
    json::shorten(annotation(ctx, well_known::RECONCILE_AT), LONGEST_REQUEST)
}

/// Whether a person has asked for this reconcile. It then relies on no earlier call.
pub(super) fn is_requested(ctx: &Context<'_>, memory: &mut Memory) -> bool {
    let (request, status) = (request(ctx), &ctx.scope.data()["status"]);
    let handled = (status[well_known::LAST_HANDLED].as_str())
        .or_else(|| conditions::find(status, HANDLED)?["message"].as_str())
        .or_else(|| memory.extended()?.handled_request.as_deref());
    let is_new = !request.is_empty() && handled != Some(&request);
    if is_new {
        memory.extend().cached_calls.clear();
        memory.end_event_backoff();
    }
    is_new
}

/// Adds the handled request to the status of a reconcile that no gate has stopped.
pub(super) fn show_handled(ctx: &Context<'_>, status: &mut Value, stored: &Value) {
    let request = request(ctx);
    if request.is_empty() {
        return;
    }
    if ctx.status_schema().is_some_and(|schema| schema.field(well_known::LAST_HANDLED).is_some()) {
        status[well_known::LAST_HANDLED] = request.into();
        conditions::remove(status, HANDLED);
    } else if ctx.operator.reports_ready(ctx.kind) {
        let condition =
            StatusCondition { name: HANDLED, is_true: true, reason: "Reconciled", message: &request };
        condition.set(status, stored, None, ctx.world.now());
    }
}

pub(super) fn remember_handled(ctx: &Context<'_>, memory: &mut Memory) {
    memory.extend().handled_request = Some(request(ctx));
}
