//! Every alert that has been raised, whether it is over or not.

use axum::Json;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::alerts::AlertFields;
use super::call::Call;
use super::export::{self, Export, Format, Row};
use super::input::{Name, Since};
use super::paging::{Limit, Paged};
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
    /// Only together with `cronjob`.
    namespace: Option<Name>,
    /// A CronJob's name; only together with `namespace`.
    cronjob: Option<Name>,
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
    /// Only together with `cronjob`.
    namespace: Option<Name>,
    /// A CronJob's name; only together with `namespace`.
    cronjob: Option<Name>,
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

fn alert_filter(
    severity: Option<Severity>,
    since: Option<Since>,
    namespace: Option<Name>,
    cronjob: Option<Name>,
) -> Result<AlertFilter> {
    if namespace.is_some() != cronjob.is_some() {
        return Err(Problem::invalid("query: `namespace` and `cronjob` must be given together"));
    }
    let cronjob = namespace.zip(cronjob).map(|(namespace, name)| Ref::new(namespace.0, name.0));
    Ok(AlertFilter { severity, since: since.map(|since| since.0), cronjob, after: None })
}

pub async fn list(call: Call, asked: Filter) -> Result<Json<Paged<RecordedAlert>>> {
    let filter = alert_filter(asked.severity, asked.since, asked.namespace, asked.cronjob)?;
    let (store, page) = (&call.guardian.store, Page { limit: asked.limit.0, offset: asked.offset });
    let items = store.alerts(&filter, page).await?.into_iter().map(Into::into).collect();
    Ok(Json(Paged::counted(items, page, store.count_alerts(&filter).await?)))
}

pub async fn export(call: Call, asked: ExportFilter) -> Result<Export<RecordedAlert>> {
    let filter = alert_filter(asked.severity, asked.since, asked.namespace, asked.cronjob)?;
    let next_page = move |last: Option<&PastAlert>| {
        let after = last.map(|past| (past.alert.since, past.alert.id.clone()));
        let (store, filter) = (call.guardian.store.clone(), AlertFilter { after, ..filter.clone() });
        async move { store.alerts(&filter, export::PAGE).await }
    };
    Ok(Export::start("alerts", asked.format, next_page).await?)
}
