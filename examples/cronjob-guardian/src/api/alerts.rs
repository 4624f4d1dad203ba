//! The active alerts.

use std::cmp::Reverse;

use axum::Json;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::call::Call;
use super::index::{IndexedAlert, shown_alerts};
use super::input::{Name, Search};
use super::paging::{Limit, Pagination, cut};
use super::problem::Result;
use crate::crd::monitor_status::CronJobStatus;
use crate::crd::{Severity, Time};
use crate::guardian::Guardian;
use crate::model::{Alert, Kind, Ref};
use crate::rules::cronjob_status::Monitored;
use crate::store::Page;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Filter {
    severity: Option<Severity>,
    #[serde(rename = "type")]
    type_: Option<Type>,
    namespace: Option<Name>,
    /// A CronJob's name.
    cronjob: Option<Name>,
    /// A part of the CronJob's `namespace/name`, in any case.
    search: Search,
    limit: Limit<100>,
    offset: u32,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
enum Type {
    JobFailed,
    DeadManTriggered,
    #[serde(rename = "SLABreached")]
    SlaBreached,
    SuccessRate,
    MaxDuration,
    DurationRegression,
    SuspendedTooLong,
}

impl Type {
    fn kinds(self) -> &'static [Kind] {
        match self {
            Self::JobFailed => &[Kind::JobFailed],
            Self::DeadManTriggered => &[Kind::DeadManTriggered],
            Self::SlaBreached => &[Kind::SuccessRate, Kind::MaxDuration],
            Self::SuccessRate => &[Kind::SuccessRate],
            Self::MaxDuration => &[Kind::MaxDuration],
            Self::DurationRegression => &[Kind::DurationRegression],
            Self::SuspendedTooLong => &[Kind::SuspendedTooLong],
        }
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AlertFields {
    id: String,
    #[serde(rename = "type")]
    type_: &'static str,
    severity: Severity,
    title: String,
    message: String,
    cronjob: Ref,
    monitor: Ref,
    exit_code: Option<i32>,
    reason: Option<String>,
    suggested_fix: Option<String>,
    /// The Job that `message` is about.
    job_name: Option<String>,
    /// When what `message` tells happened. It is later than the alert's start if that has happened again.
    last_occurred_at: Option<Time>,
}

impl AlertFields {
    pub fn of(cronjob: Ref, alert: Alert) -> Self {
        Self {
            id: alert.id,
            type_: alert.kind.type_name(),
            severity: alert.severity,
            title: alert.kind.title(&cronjob),
            message: alert.message,
            cronjob,
            monitor: alert.monitor,
            exit_code: alert.exit_code,
            reason: alert.reason,
            suggested_fix: alert.suggested_fix,
            job_name: alert.job_name,
            last_occurred_at: alert.occurred.map(Into::into),
        }
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OngoingAlert {
    #[serde(skip)]
    kind: Kind,
    #[serde(flatten)]
    fields: AlertFields,
    since: Time,
    /// When a channel last accepted it.
    last_notified: Option<Time>,
}

impl OngoingAlert {
    /// Returns a CronJob's active alerts, the most severe first. `lastNotified` is not set.
    pub fn all_of(monitored: &Monitored, status: &CronJobStatus) -> Vec<Self> {
        let ongoing = |alert: &Alert| Self {
            kind: alert.kind,
            fields: AlertFields::of(monitored.id.clone(), alert.clone()),
            since: alert.since.into(),
            last_notified: None,
        };
        let mut all: Vec<_> = shown_alerts(monitored, status).map(ongoing).collect();
        all.sort_by_key(|alert| Reverse(alert.fields.severity));
        all
    }
}

pub async fn add_notifications(guardian: &Guardian, alerts: &mut [OngoingAlert]) -> Result<()> {
    let ids: Vec<_> = alerts.iter().map(|alert| &*alert.fields.id).collect();
    let notified = guardian.store.last_notified(&ids).await?;
    for alert in alerts {
        alert.last_notified = notified.get(&alert.fields.id).map(|time| (*time).into());
    }
    Ok(())
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AlertList {
    items: Vec<OngoingAlert>,
    /// How many match, on all pages.
    total: u64,
    by_severity: BySeverity,
    pagination: Pagination,
}

#[derive(Serialize, JsonSchema)]
struct BySeverity {
    critical: usize,
    warning: usize,
}

pub async fn list(call: Call, filter: Filter) -> Result<Json<AlertList>> {
    let (guardian, (entries, visible)) = (&call.guardian, call.index().await?);
    let mut found = Vec::new();
    for entry in entries.iter().filter(|entry| visible.has(entry.namespace())) {
        let meta = &entry.cronjob.metadata;
        let is_match = |indexed: &&IndexedAlert| {
            filter.severity.is_none_or(|severity| severity == indexed.severity)
                && filter.type_.is_none_or(|type_| type_.kinds().contains(&indexed.kind))
                && Name::matches(filter.namespace.as_ref(), &meta.namespace)
                && Name::matches(filter.cronjob.as_ref(), &meta.name)
                && filter.search.matches(meta)
        };
        found.extend(entry.alerts.iter().filter(is_match).map(|indexed| (meta, indexed)));
    }
    found.sort_by_key(|(_, indexed)| Reverse((indexed.severity, indexed.since)));
    let count = |severity| found.iter().filter(|(_, indexed)| indexed.severity == severity).count();
    let by_severity = BySeverity { critical: count(Severity::Critical), warning: count(Severity::Warning) };
    let (page, pagination) = cut(found, Page { limit: filter.limit.0, offset: filter.offset });

    let mut ids: Vec<_> = page.iter().map(|(meta, _)| meta.id()).collect();
    ids.sort();
    ids.dedup();
    let (monitored, now) = (guardian.monitored_of(&ids).await?, Timestamp::now());
    let mut open: Vec<_> =
        monitored.iter().flat_map(|one| OngoingAlert::all_of(one, &guardian.status_of(one, now))).collect();
    let mut items = Vec::new();
    for (id, kind) in page.into_iter().map(|(meta, indexed)| (meta.id(), indexed.kind)) {
        let position = open.iter().position(|alert| alert.kind == kind && alert.fields.cronjob == id);
        items.extend(position.map(|position| open.swap_remove(position)));
    }
    add_notifications(guardian, &mut items).await?;
    Ok(Json(AlertList { items, total: pagination.total, by_severity, pagination }))
}
