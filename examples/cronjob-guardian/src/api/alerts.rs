//! The active alerts.

use std::cmp::Reverse;

use axum::Json;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::call::Call;
use super::census::{Mark, look_up, shown_alerts};
use super::input::Name;
use super::paging::{Limit, Pagination, cut};
use super::problem::Result;
use crate::crd::Time;
use crate::crd::monitor_status::CronJobStatus;
use crate::guardian::Guardian;
use crate::model::{Alert, Kind, Ref, Severity};
use crate::overview::Watched;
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
pub struct Facts {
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
}

impl Facts {
    pub fn of(cronjob: Ref, alert: Alert) -> Self {
        let Alert { id, monitor, kind, severity, message, exit_code, reason, suggested_fix, .. } = alert;
        let (type_, title) = (kind.type_name(), kind.title(&cronjob));
        Self { id, type_, severity, title, message, cronjob, monitor, exit_code, reason, suggested_fix }
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OngoingAlert {
    #[serde(skip)]
    kind: Kind,
    #[serde(flatten)]
    facts: Facts,
    since: Time,
    /// When a channel last accepted it.
    last_notified: Option<Time>,
}

impl OngoingAlert {
    /// The most severe first, and without `lastNotified`.
    pub fn all_of(watched: &Watched, status: &CronJobStatus) -> Vec<Self> {
        let ongoing = |alert: &Alert| Self {
            kind: alert.kind,
            facts: Facts::of(watched.id.clone(), alert.clone()),
            since: alert.since.into(),
            last_notified: None,
        };
        let mut all: Vec<_> = shown_alerts(watched, status).map(ongoing).collect();
        all.sort_by_key(|alert| Reverse(alert.facts.severity));
        all
    }
}

pub async fn add_notifications(guardian: &Guardian, alerts: &mut [OngoingAlert]) -> Result<()> {
    let ids: Vec<_> = alerts.iter().map(|alert| &*alert.facts.id).collect();
    let notified = guardian.store.last_notified(&ids).await?;
    for alert in alerts {
        alert.last_notified = notified.get(&alert.facts.id).map(|time| (*time).into());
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

pub async fn list(Call { shared, guardian, .. }: Call, filter: Filter) -> Result<Json<AlertList>> {
    let entries = shared.census.entries(&guardian).await?;
    let mut found = Vec::new();
    for entry in entries.iter() {
        let meta = &entry.cronjob.metadata;
        let is_sought = |mark: &&Mark| {
            filter.severity.is_none_or(|severity| severity == mark.severity)
                && filter.type_.is_none_or(|type_| type_.kinds().contains(&mark.kind))
                && Name::admits(filter.namespace.as_ref(), &meta.namespace)
                && Name::admits(filter.cronjob.as_ref(), &meta.name)
        };
        found.extend(entry.alerts.iter().filter(is_sought).map(|mark| (meta, mark)));
    }
    found.sort_by_key(|(_, mark)| Reverse((mark.severity, mark.since)));
    let count = |severity| found.iter().filter(|(_, mark)| mark.severity == severity).count();
    let by_severity = BySeverity { critical: count(Severity::Critical), warning: count(Severity::Warning) };
    let (page, pagination) = cut(found, Page { limit: filter.limit.0, offset: filter.offset });

    let mut ids: Vec<_> = page.iter().map(|(meta, _)| meta.id()).collect();
    ids.sort();
    ids.dedup();
    let (watched, now) = (look_up(&guardian, &ids).await?, Timestamp::now());
    let mut open: Vec<_> =
        watched.iter().flat_map(|one| OngoingAlert::all_of(one, &guardian.status_of(one, now))).collect();
    let mut items = Vec::new();
    for (id, kind) in page.into_iter().map(|(meta, mark)| (meta.id(), mark.kind)) {
        let place = open.iter().position(|alert| alert.kind == kind && alert.facts.cronjob == id);
        items.extend(place.map(|place| open.swap_remove(place)));
    }
    add_notifications(&guardian, &mut items).await?;
    Ok(Json(AlertList { items, total: pagination.total, by_severity, pagination }))
}
