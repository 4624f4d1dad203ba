//! Every alert that has been raised, whether it is over or not.

use axum::Json;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::alerts::AlertFields;
use super::call::Call;
use super::export::{self, Export, Format, Row};
use super::input::{Name, Search, Since};
use super::paging::{Limit, Paged};
use super::permissions::Permission;
use super::problem::{Problem, Result};
use crate::crd::{Severity, Time};
use crate::model::Ref;
use crate::store::{AlertFilter, Page, PastAlert};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Filter {
    severity: Option<Severity>,
    /// Alerts that began then or later.
    since: Option<Since>,
    namespace: Option<Name>,
    /// A CronJob's name; only together with `namespace`.
    cronjob: Option<Name>,
    /// A part of the CronJob's `namespace/name`, in any case.
    search: Search,
    status: Option<Status>,
    limit: Limit<50>,
    offset: u32,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ExportFilter {
    format: Format,
    severity: Option<Severity>,
    /// Alerts that began then or later.
    since: Option<Since>,
    namespace: Option<Name>,
    /// A CronJob's name; only together with `namespace`.
    cronjob: Option<Name>,
    /// A part of the CronJob's `namespace/name`, in any case.
    search: Search,
    status: Option<Status>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Status {
    Active,
    Resolved,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RecordedAlert {
    #[serde(flatten)]
    fields: AlertFields,
    occurred_at: Time,
    resolved_at: Option<Time>,
    /// Those that accepted it.
    channels_notified: Vec<String>,
}

impl From<PastAlert> for RecordedAlert {
    fn from(PastAlert { cronjob, alert, resolved, channels }: PastAlert) -> Self {
        Self {
            occurred_at: alert.since.into(),
            resolved_at: resolved.map(Into::into),
            channels_notified: channels,
            fields: AlertFields::of(cronjob, alert),
        }
    }
}

impl Row for RecordedAlert {
    const COLUMNS: &[&str] = &[
        "id",
        "type",
        "severity",
        "cronjob.namespace",
        "cronjob.name",
        "title",
        "message",
        "occurredAt",
        "resolvedAt",
        "channelsNotified",
        "exitCode",
        "reason",
        "suggestedFix",
    ];
}

async fn alert_filter(call: &Call, asked: ExportFilter) -> Result<AlertFilter> {
    let (namespace, name) = (asked.namespace.map(|it| it.0), asked.cronjob.map(|it| it.0));
    if namespace.is_none() && name.is_some() {
        return Err(Problem::invalid("query: `cronjob` needs `namespace`"));
    }
    let visibility = call.visibility(Permission::LIST_CRONJOBS);
    let mut namespaces = namespace.clone().map(|one| vec![one]);
    if !visibility.is_whole().await? {
        let mut stored = call.guardian.store.alert_namespaces().await?;
        stored.retain(|one| namespace.as_ref().is_none_or(|wanted| wanted == one));
        namespaces = visibility.among(stored.iter().map(String::as_str).collect()).await?.0;
    }
    Ok(AlertFilter {
        severity: asked.severity,
        since: asked.since.map(|since| since.0),
        cronjob: namespace.zip(name).map(|(namespace, name)| Ref::new(namespace, name)),
        namespaces,
        search: Some(asked.search.0).filter(|text| !text.is_empty()),
        is_resolved: asked.status.map(|status| status == Status::Resolved),
        after: None,
    })
}

pub async fn list(call: Call, asked: Filter) -> Result<Json<Paged<RecordedAlert>>> {
    let Filter { severity, since, namespace, cronjob, search, status, limit, offset } = asked;
    let asked = ExportFilter { format: Format::Json, severity, since, namespace, cronjob, search, status };
    let filter = alert_filter(&call, asked).await?;
    let (store, page) = (&call.guardian.store, Page { limit: limit.0, offset });
    let items = store.alerts(&filter, page).await?.into_iter().map(Into::into).collect();
    Ok(Json(Paged::counted(items, page, store.count_alerts(&filter).await?)))
}

pub async fn export(call: Call, asked: ExportFilter) -> Result<Export<RecordedAlert>> {
    let (format, filter) = (asked.format, alert_filter(&call, asked).await?);
    let next_page = move |last: Option<&PastAlert>| {
        let after = last.map(|past| (past.alert.since, past.alert.id.clone()));
        let (store, filter) = (call.guardian.store.clone(), AlertFilter { after, ..filter.clone() });
        async move { store.alerts(&filter, export::PAGE).await }
    };
    Ok(Export::start("alerts", format, next_page).await?)
}
