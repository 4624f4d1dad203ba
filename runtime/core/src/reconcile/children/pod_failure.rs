//! Finds out what is wrong with the Pods of a workload that is not ready.

use jiff::{SignedDuration, Timestamp};
use orkestra_functions::readiness::{self, Readiness};
use serde_json::Value;

use super::pod_problem::{self, Problem};
use super::related;
use super::set::ChildSet;
use crate::operator::Enrichment;
use crate::reconcile::conditions;
use crate::reconcile::context::Context;
use crate::{ApiError, Object, json};

/// A CR that is ready within this time costs no read of Pods.
const GRACE: SignedDuration = SignedDuration::from_secs(3);
/// The most workloads of one CR that are looked into. A message names no more.
const MAX_WORKLOADS: usize = 3;

/// Notes in the scope what is wrong with each workload, for its status to name.
pub(crate) async fn read_pod_failures(ctx: &mut Context<'_>, children: &ChildSet) {
    let unready: Vec<_> = children
        .owned
        .values()
        .inspect(|_| ctx.world.checkpoint(0))
        .filter_map(|child| Some((child, if_unready(child)?)))
        .collect();
    if unready.is_empty() {
        return;
    }
    let has_failed = unready.iter().any(|(_, (_, has_failed))| *has_failed);
    if let Some(end) = end_of_grace(ctx).filter(|end| *end > ctx.world.now() && !has_failed) {
        return ctx.scope.wake_at(end);
    }
    for (child, (workload, _)) in unready {
        match worst_problem(ctx, &workload).await {
            Ok(Some(Problem { text, .. })) => {
                let text = ctx.scope.secrets.redact(&text);
                ctx.scope.pod_failures.insert(child.uid.clone(), (child.generation, text));
            }
            Ok(None) => {}
            Err(error) => ctx.skip(format!("it is unknown why {child} is not ready: {error}")),
        }
        if ctx.scope.pod_failures.len() == MAX_WORKLOADS {
            break;
        }
    }
}

/// Forgets the failures of the workloads that the reconcile has changed or deleted.
pub(crate) fn forget_past_pod_failures(ctx: &mut Context<'_>, children: &ChildSet) {
    ctx.scope.pod_failures.retain(|uid, (generation, _)| {
        children.owned.values().any(|child| child.uid == *uid && child.generation == *generation)
    });
}

/// A workload whose controller has seen it, and whether it has failed.
fn if_unready(child: &Object) -> Option<(Value, bool)> {
    let kind = &child.type_ref().kind;
    if !child.kind().built_in || child.terminating || !(kind == "Pod" || Enrichment::Pods.applies_to(kind)) {
        return None;
    }
    let value = child.value();
    let is_seen = match kind.as_str() {
        "Pod" | "Job" => true,
        _ => value["status"]["observedGeneration"] == child.generation,
    };
    let readiness = readiness::readiness(&value, false);
    (is_seen && readiness != Readiness::Ready).then_some((value, matches!(readiness, Readiness::Failed(_))))
}

/// It counts from the stored condition, so that a restart does not drop the cause. Only a running process can wait.
fn end_of_grace(ctx: &Context<'_>) -> Option<Timestamp> {
    ctx.world.replica().filter(|_| ctx.operator.reports_ready(ctx.kind))?;
    let ready = conditions::find(&ctx.scope.data()["status"], "Ready").filter(|it| it["status"] == "False");
    let since = ready.and_then(|ready| json::text(ready, &["lastTransitionTime"]).parse().ok());
    since.unwrap_or_else(|| ctx.world.now()).checked_add(GRACE).ok()
}

async fn worst_problem(ctx: &Context<'_>, workload: &Value) -> Result<Option<Problem>, ApiError> {
    if let Some(refusal) = pod_problem::of_workload(workload) {
        return Ok(Some(refusal));
    }
    let mut pods = related::pods(ctx, workload).await?;
    pods.retain(|pod| pod["metadata"]["deletionTimestamp"].is_null());
    if let Some(worst) = pods.iter().filter_map(pod_problem::of_pod).min() {
        return Ok(Some(worst));
    }
    // What is left shows only in Events: a volume that cannot be mounted, or a Pod that could not be created.
    let has_own_condition = matches!(json::text(workload, &["kind"]), "Deployment" | "ReplicaSet" | "Pod");
    let about = match pods.iter().find(|pod| !pod_problem::is_ready(pod)) {
        Some(pod) if pod["status"]["phase"] == "Pending" => pod,
        None if !has_own_condition && (pods.is_empty() || workload["kind"] != "Job") => workload,
        _ => return Ok(None),
    };
    Ok(related::warnings(ctx, workload, about)
        .await?
        .iter()
        .rev()
        .find_map(|event| pod_problem::of_event(about, event)))
}
