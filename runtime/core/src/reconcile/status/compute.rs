//! Computes the new status: what a reconciler has returned, the declared fields, and the runtime's own keys.

use jiff::Timestamp;
use orkestra_katalog::model::Outcome;
use serde_json::Value;

use super::{fields, kstatus};
use crate::reconcile::admit::Violations;
use crate::reconcile::conditions::{self, MESSAGE_LIMIT, StatusCondition};
use crate::reconcile::context::Context;
use crate::reconcile::memory::Memory;
use crate::reconcile::outcome::{MetOutcomes, NotReady, Progress, ReadyReason, ReconcileResult};
use crate::reconcile::{on_call, rollout};
use crate::{json, well_known};

/// What the earlier phases contribute to status, besides their result.
pub(crate) struct Inputs {
    pub violations: Option<Violations>,
    /// What the user's reconciler wants merged into status, or null.
    pub reconciler_status: Value,
}

pub(super) struct Computed {
    pub status: Value,
    pub not_ready: Option<NotReady>,
}

/// Leaves the status in the scope too. Without `inputs`, only what tells of the result changes.
pub(super) fn compute(
    ctx: &mut Context<'_>,
    memory: &Memory,
    stored: &Value,
    result: &ReconcileResult,
    inputs: Option<&Inputs>,
) -> Computed {
    let emit = &ctx.steps.emit;
    let reconciler_status = inputs.map_or(&Value::Null, |inputs| &inputs.reconciler_status);
    let has_returned = reconciler_status.as_object().is_some_and(|fields| !fields.is_empty());
    ctx.report.has_status =
        emit.writes_status(ctx.kind) && (emit.conditions || !emit.fields.is_empty() || has_returned);
    let mut status = stored.clone();
    merge_reconciler_status(&mut status, reconciler_status, ctx.world.now());
    match result {
        Err(error) => json::map(&mut status).insert("lastError".into(), error.message.clone().into()),
        Ok(_) => json::map(&mut status).remove("lastError"),
    };
    ctx.scope.set("status", status.clone());
    if inputs.is_some() {
        status = with_fields(ctx, &status, result, reconciler_status);
        set_unique_values(ctx, &mut status);
    }
    let not_ready = why_not_ready(ctx, result, reconciler_status);
    if !ctx.cr().terminating {
        on_call::show_handled(ctx, &mut status, stored);
        rollout::judge(ctx, conditions::is_ready(stored), not_ready.is_none());
    }
    let (now, generation) = (ctx.world.now(), emit.observed_generation.then_some(ctx.cr().generation));
    if let Some(generation) = generation.filter(|_| !ctx.kind.built_in) {
        status["observedGeneration"] = generation.into();
    }
    // The conditions of a built-in kind belong to its controller, and templates must see those.
    if emit.conditions && !ctx.kind.built_in {
        let (reason, message) =
            not_ready.as_ref().map_or((ReadyReason::Succeeded, ""), |why| (why.reason, &why.message));
        let ready =
            StatusCondition { name: "Ready", is_true: not_ready.is_none(), reason: reason.as_str(), message };
        let since = memory.extended().and_then(|it| it.failing_since).filter(|_| !ready.is_true);
        ready.set(&mut status, stored, generation, since.unwrap_or(now));
        if let Some(violations) = inputs.and_then(|inputs| inputs.violations.as_ref()) {
            set_violations(&mut status, stored, violations, now);
        }
        if sets_kstatus(ctx, reconciler_status) {
            kstatus::set(&mut status, stored, &ready, result, generation, now);
        }
    }
    if ctx
        .deliveries
        .all
        .iter()
        .all(|it| ctx.record.subscriptions.contains_key(&it.subscription.name) || it.position.is_none())
        && !ctx.record.subscriptions.is_empty()
    {
        json::map(&mut status).remove(well_known::EVENT_POSITIONS);
    }
    ctx.scope.set("status", status.clone());
    Computed { status, not_ready }
}

/// Not if the reconciler returns one of those conditions itself, or if the CRD's schema would refuse one.
fn sets_kstatus(ctx: &Context<'_>, reconciler_status: &Value) -> bool {
    let types = ctx.status_schema().and_then(|status| status.field("conditions")?.item()?.field("type"));
    let allowed = types.map_or(&[][..], |types| &types.one_of);
    kstatus::CONDITIONS.into_iter().all(|name| {
        conditions::find(reconciler_status, name).is_none()
            && (allowed.is_empty() || allowed.iter().any(|one| one == name))
    })
}

/// Conditions are merged by their type, so that those of other controllers survive.
fn merge_reconciler_status(status: &mut Value, returned: &Value, now: Timestamp) {
    for (key, value) in returned.as_object().into_iter().flatten() {
        if key == "conditions" {
            conditions::merge(status, value, now);
        } else {
            json::merge_into(status, key, value);
        }
    }
}

/// Adds the declared fields. `readyWhen` reads the new fields, so those with `on: [ready]` need a second round.
fn with_fields(
    ctx: &mut Context<'_>,
    base: &Value,
    result: &ReconcileResult,
    reconciler_status: &Value,
) -> Value {
    let status = fields::evaluate(ctx, base, MetOutcomes::new(result, false));
    let awaits_ready = ctx.steps.emit.fields.iter().any(|field| field.on.contains(&Outcome::Ready));
    if !awaits_ready || why_not_ready(ctx, result, reconciler_status).is_some() {
        return status;
    }
    ctx.scope.set("status", base.clone());
    fields::evaluate(ctx, base, MetOutcomes::new(result, true))
}

fn why_not_ready(ctx: &Context<'_>, result: &ReconcileResult, reconciler_status: &Value) -> Option<NotReady> {
    let (reason, message) = match result {
        Err(error) => (ReadyReason::Failed(error.kind), error.message.clone()),
        Ok(Progress::Waiting(why)) => (ReadyReason::Waiting, why.clone()),
        Ok(Progress::NotReady(why)) => (ReadyReason::ChildNotReady, why.clone()),
        Ok(Progress::Ready) if let Some(why) = reconciler_not_ready(ctx, reconciler_status) => {
            (ReadyReason::Waiting, why)
        }
        Ok(Progress::Ready) => {
            let message = match ctx.steps.emit.ready_when.unmet(&ctx.scope).transpose()? {
                Ok(condition) => format!("readyWhen does not hold for {}", condition.label),
                Err(error) => format!("readyWhen cannot be evaluated: {error}"),
            };
            (ReadyReason::ReadyWhenNotMet, message)
        }
    };
    Some(NotReady { reason, message })
}

/// The message of a reconciler that writes `Ready` itself, if that is not true.
fn reconciler_not_ready(ctx: &Context<'_>, reconciler_status: &Value) -> Option<String> {
    let conditions = reconciler_status["conditions"].as_array().filter(|_| !ctx.steps.emit.conditions)?;
    let ready = conditions.iter().find(|one| one["type"] == "Ready" && one["status"] != "True")?;
    let why = ready["message"].as_str().filter(|text| !text.is_empty()).unwrap_or("Ready is not true");
    Some(json::shorten(&ctx.scope.secrets.redact(why), MESSAGE_LIMIT))
}

fn set_violations(status: &mut Value, stored: &Value, violations: &Violations, now: Timestamp) {
    for (name, messages, if_none, if_any) in [
        ("ValidationFailed", &violations.denials, "ValidationPassed", "DenyRuleViolation"),
        ("ValidationWarning", &violations.warnings, "NoWarnings", "WarnRuleViolation"),
    ] {
        let is_true = !messages.is_empty();
        let reason = if is_true { if_any } else { if_none };
        StatusCondition { name, is_true, reason, message: &messages.join("; ") }
            .set(status, stored, None, now);
    }
}

/// Confirms which `unique` values belong to the CR, if the schema has a field for that. The CR's author can edit
/// the record, but not status.
fn set_unique_values(ctx: &Context<'_>, status: &mut Value) {
    if !ctx.operator.compares_crs() {
        return;
    }
    json::map(status).remove(well_known::UNIQUE_VALUES);
    let schema = ctx.status_schema().and_then(|status| status.field(well_known::UNIQUE_VALUES));
    for (path, record) in &ctx.record.unique {
        if record.holds && schema.is_some_and(|schema| schema.field(path).is_some()) {
            *json::slot(status, &[well_known::UNIQUE_VALUES, path]) = record.digest.clone().into();
        }
    }
}
