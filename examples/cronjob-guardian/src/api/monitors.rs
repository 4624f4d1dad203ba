//! The monitors, as their status reports them.

use axum::Json;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::call::Call;
use super::input::{Name, Nothing};
use super::paging::{Limit, Paged, cut};
use super::problem::{Problem, Result};
use crate::cluster::MonitorStatusView;
use crate::crd::monitor::MonitorSpec;
use crate::crd::monitor_status::{MonitorStatus, Phase, Summary};
use crate::crd::{Condition, Time};
use crate::store::Page;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Filter {
    namespace: Option<Name>,
    /// With `false`, those that have a `problem`.
    ready: Option<bool>,
    limit: Limit<100>,
    offset: u32,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Monitor {
    name: String,
    namespace: String,
    cron_job_count: u32,
    summary: Summary,
    active_alerts: u32,
    last_reconcile: Option<Time>,
    phase: Phase,
    /// The message of its `Ready` condition, unless that is true.
    problem: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct MonitorDetail {
    #[serde(flatten)]
    monitor: Monitor,
    conditions: Vec<Condition>,
    spec: MonitorSpec,
}

impl From<&MonitorStatusView> for Monitor {
    fn from(MonitorStatusView { metadata, status }: &MonitorStatusView) -> Self {
        Self {
            name: metadata.name.clone(),
            namespace: metadata.namespace.clone(),
            cron_job_count: status.summary.total_cron_jobs,
            summary: status.summary,
            active_alerts: status.summary.active_alerts,
            last_reconcile: status.last_reconcile_time,
            phase: status.phase,
            problem: problem(status).map(Into::into),
        }
    }
}

fn problem(status: &MonitorStatus) -> Option<&str> {
    status.conditions.iter().find(|one| one.type_ == "Ready" && one.status != "True").map(|one| &*one.message)
}

pub async fn list(
    call: Call,
    Filter { namespace, ready, limit, offset }: Filter,
) -> Result<Json<Paged<Monitor>>> {
    let mut views = call.monitors().await?;
    views.retain(|view| {
        Name::matches(namespace.as_ref(), &view.metadata.namespace)
            && ready.is_none_or(|ready| ready == problem(&view.status).is_none())
    });
    views.sort_by_key(|view| problem(&view.status).is_none());
    let (page, pagination) = cut(views, Page { limit: limit.0, offset });
    Ok(Json(Paged { items: page.iter().map(|view| Monitor::from(&**view)).collect(), pagination }))
}

pub async fn one(Call { guardian, id, .. }: Call, _: Nothing) -> Result<Json<MonitorDetail>> {
    let missing = || Problem::not_found(format!("there is no monitor {id}"));
    if !guardian.watches(&id.namespace) {
        return Err(missing());
    }
    let view = guardian.cluster.monitor_statuses.get(&id.namespace, &id.name)?.ok_or_else(missing)?;
    let spec = guardian.cluster.monitors.get(&id.namespace, &id.name)?.ok_or_else(missing)?.spec.clone();
    Ok(Json(MonitorDetail {
        monitor: Monitor::from(&*view),
        conditions: view.status.conditions.clone(),
        spec,
    }))
}
