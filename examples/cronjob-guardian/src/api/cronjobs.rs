//! The monitored CronJobs.

use axum::Json;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::alerts::{self, OngoingAlert};
use super::call::Call;
use super::executions::Execution;
use super::index::{Entry, summarize};
use super::input::{Name, Nothing, Search};
use super::metrics::{self, Recent};
use super::paging::{Limit, Pagination, cut};
use super::problem::Result;
use crate::crd::monitor_status::{ActiveJob, CronJobStatus, Health, Summary};
use crate::crd::{Span, Time};
use crate::guardian::Guardian;
use crate::model::Ref;
use crate::rules::cronjob_status::Monitored;
use crate::rules::monitor_status::INVALID_SPEC;
use crate::store::{Page, RunFilter};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Filter {
    namespace: Option<Name>,
    status: Option<State>,
    /// A part of `namespace/name`, in any case.
    search: Search,
    limit: Limit<100>,
    offset: u32,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum State {
    Healthy,
    Warning,
    Critical,
    Suspended,
    Running,
}

impl State {
    fn matches(self, entry: &Entry) -> bool {
        match self {
            Self::Healthy => entry.health == Health::Healthy,
            Self::Warning => entry.health == Health::Warning,
            Self::Critical => entry.health == Health::Critical,
            Self::Suspended => entry.cronjob.spec.suspend,
            Self::Running => entry.is_running,
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct CronJobList {
    items: Vec<CronJobItem>,
    /// Of all that match `namespace` and `search`, whatever their status.
    summary: Summary,
    pagination: Pagination,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct CronJobItem {
    #[serde(flatten)]
    fields: CronJobFields,
    active_alerts: usize,
    /// Their types, as in a monitor's status.
    alert_types: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CronJobDetail {
    #[serde(flatten)]
    fields: CronJobFields,
    active_alerts: Vec<OngoingAlert>,
    last_execution: Option<Execution>,
    metrics: Recent,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct CronJobFields {
    name: String,
    namespace: String,
    /// The worst severity among its alerts.
    status: Health,
    schedule: String,
    timezone: Option<String>,
    suspended: bool,
    /// In percent, over its monitor's SLA window; null while that holds no run.
    success_rate: Option<f64>,
    last_success: Option<Time>,
    last_failure: Option<Time>,
    last_run_duration: Option<Span>,
    next_run: Option<Time>,
    active_jobs: Vec<ActiveJob>,
    /// The first of the monitors that select it.
    monitor_ref: Option<Ref>,
    /// Those of them that have a mistake, so that an alert may not be raised or delivered.
    invalid_monitors: Vec<Ref>,
}

impl CronJobFields {
    fn of(guardian: &Guardian, monitored: &Monitored, status: CronJobStatus) -> Self {
        let is_invalid = |id: &Ref| {
            let view = guardian.cluster.monitor_statuses.get(&id.namespace, &id.name).ok().flatten();
            view.is_some_and(|view| view.status.conditions.iter().any(|one| one.reason == INVALID_SPEC))
        };
        Self {
            invalid_monitors: monitored
                .monitors
                .iter()
                .map(|one| one.metadata.id())
                .filter(is_invalid)
                .collect(),
            name: status.name,
            namespace: status.namespace,
            status: status.status,
            schedule: monitored.cronjob.spec.schedule.clone(),
            timezone: monitored.cronjob.spec.time_zone.clone(),
            suspended: status.suspended,
            success_rate: status.metrics.map(|metrics| metrics.success_rate),
            last_success: status.last_successful_time,
            last_failure: status.last_failed_time,
            last_run_duration: status.last_run_duration,
            next_run: status.next_scheduled_time,
            active_jobs: status.active_jobs,
            monitor_ref: monitored.monitors.first().map(|monitor| monitor.metadata.id()),
        }
    }
}

pub async fn list(call: Call, filter: Filter) -> Result<Json<CronJobList>> {
    let (guardian, (entries, visible)) = (&call.guardian, call.index().await?);
    let is_match = |entry: &&Entry| {
        let meta = &entry.cronjob.metadata;
        visible.has(&meta.namespace)
            && Name::matches(filter.namespace.as_ref(), &meta.namespace)
            && filter.search.matches(meta)
    };
    let mut found: Vec<_> = entries.iter().filter(is_match).collect();
    let summary = summarize(found.iter().copied());
    found.retain(|entry| filter.status.is_none_or(|state| state.matches(entry)));
    let (page, pagination) = cut(found, Page { limit: filter.limit.0, offset: filter.offset });
    let (ids, now) =
        (page.iter().map(|entry| entry.cronjob.metadata.id()).collect::<Vec<_>>(), Timestamp::now());
    let item = |monitored: Monitored| {
        let status = guardian.status_of(&monitored, now);
        let alert_types: Vec<_> = status.active_alerts.iter().map(|alert| alert.type_.clone()).collect();
        CronJobItem {
            active_alerts: alert_types.len(),
            alert_types,
            fields: CronJobFields::of(guardian, &monitored, status),
        }
    };
    let items = guardian.monitored_of(&ids).await?.into_iter().map(item).collect();
    Ok(Json(CronJobList { items, summary, pagination }))
}

pub async fn one(call: Call, _: Nothing) -> Result<Json<CronJobDetail>> {
    let (guardian, monitored, now) = (&call.guardian, call.monitored().await?, Timestamp::now());
    let status = guardian.status_of(&monitored, now);
    let mut active_alerts = OngoingAlert::all_of(&monitored, &status);
    alerts::add_notifications(guardian, &mut active_alerts).await?;
    let mut latest =
        guardian.store.runs(&call.id, &RunFilter::default(), Page { limit: 1, offset: 0 }).await?;
    Ok(Json(CronJobDetail {
        fields: CronJobFields::of(guardian, &monitored, status),
        active_alerts,
        last_execution: latest.pop().map(Into::into),
        metrics: metrics::recent(&call, now).await?,
    }))
}
