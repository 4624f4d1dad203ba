//! The specs of autoscalers, disruption budgets, quotas and limit ranges.

use std::collections::BTreeMap;

use orkestra_katalog::shorthand::policy::{Autoscaler, DisruptionBudget, LimitRange, ResourceQuota};
use orkestra_katalog::shorthand::{FieldError, TextMap};
use serde_json::{Value, json};

use super::Expansion;
use super::labels::owned_selector;
use super::network::label_selector;
use super::values::{quantities, unless_empty};
use crate::schema::int_or_text;

pub(super) fn autoscaler(expansion: &mut Expansion<'_>) -> Result<Value, FieldError> {
    let autoscaler: Autoscaler = expansion.fields.take()?;
    let target = autoscaler.scale_target_ref;
    let metrics = autoscaler.target_cpu.map(|percent| {
        let cpu = json!({"name": "cpu", "target": {"type": "Utilization", "averageUtilization": percent}});
        json!([{"type": "Resource", "resource": cpu}])
    });
    Ok(json!({
        "scaleTargetRef": {
            "apiVersion": target.api_version.as_deref().unwrap_or("apps/v1"),
            "kind": target.kind.as_deref().unwrap_or("Deployment"),
            "name": target.name,
        },
        "minReplicas": autoscaler.min_replicas,
        "maxReplicas": autoscaler.max_replicas.ok_or_else(|| FieldError::missing("maxReplicas"))?,
        "metrics": metrics,
        "behavior": unless_empty(autoscaler.behavior),
    }))
}

pub(super) fn disruption_budget(expansion: &mut Expansion<'_>) -> Result<Value, FieldError> {
    let budget: DisruptionBudget = expansion.fields.take()?;
    let bound = |min: Option<String>, max: Option<String>| {
        min.map(|count| ("minAvailable", count)).or(max.map(|count| ("maxUnavailable", count)))
    };
    let (key, count) = bound(budget.min_available, budget.max_unavailable)
        .or_else(|| {
            budget.behavior.and_then(|behavior| bound(behavior.min_available, behavior.max_unavailable))
        })
        .ok_or_else(|| FieldError::all_missing(["minAvailable", "maxUnavailable", "behavior.profile"]))?;
    // Without a selector the budget would cover the whole namespace, and a Pod with two budgets cannot be evicted.
    let pods = budget.selector.unwrap_or_else(|| TextMap(owned_selector(expansion.context, BTreeMap::new())));
    Ok(json!({key: int_or_text(&count), "selector": label_selector(pods)}))
}

pub(super) fn quota(expansion: &mut Expansion<'_>) -> Result<Value, FieldError> {
    let quota: ResourceQuota = expansion.fields.take()?;
    if quota.hard.is_none() && quota.from_resource_quota.is_none() {
        let error = FieldError::new("hard", ", `profile` and `fromResourceQuota` is required");
        return Err(error.with_prefix("one of ").with_related(&["profile", "fromResourceQuota"]));
    }
    Ok(unless_empty(json!({"hard": quantities(quota.hard)})))
}

pub(super) fn limit_range(expansion: &mut Expansion<'_>) -> Result<Value, FieldError> {
    let range: LimitRange = expansion.fields.take()?;
    let limits = range.limits.into_iter().flatten().map(|limit| {
        json!({
            "type": limit.r#type.as_deref().unwrap_or("Container"),
            "max": quantities(limit.max),
            "min": quantities(limit.min),
            "default": quantities(limit.default),
            "defaultRequest": quantities(limit.default_request),
            "maxLimitRequestRatio": quantities(limit.max_limit_request_ratio),
        })
    });
    Ok(unless_empty(json!({"limits": unless_empty(limits.collect::<Vec<_>>())})))
}
