//! A CronJob's runs.

use axum::Json;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::call::Call;
use super::export::{self, Export, Format, Row};
use super::input::{Nothing, Since};
use super::paging::{Limit, Paged};
use super::permissions::Permission;
use super::problem::{Problem, Result};
use crate::crd::{Span, Time};
use crate::model::{Ref, Run};
use crate::store::{Page, RunFilter};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Filter {
    status: Option<Outcome>,
    /// Runs that started then or later.
    since: Option<Since>,
    limit: Limit<20>,
    offset: u32,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ExportFilter {
    format: Format,
    status: Option<Outcome>,
    /// Runs that started then or later.
    since: Option<Since>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Outcome {
    Success,
    Failed,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Execution {
    id: i64,
    job_name: String,
    status: Outcome,
    start_time: Time,
    /// When it succeeded or failed.
    completion_time: Time,
    duration: Span,
    duration_seconds: f64,
    exit_code: Option<i32>,
    reason: Option<String>,
    suggested_fix: Option<String>,
    is_retry: bool,
    retry_of: Option<String>,
}

impl From<Run> for Execution {
    fn from(run: Run) -> Self {
        Self {
            id: run.id,
            status: if run.succeeded { Outcome::Success } else { Outcome::Failed },
            start_time: run.started.into(),
            completion_time: run.ended.into(),
            duration: run.duration(),
            duration_seconds: run.duration().duration().as_secs_f64(),
            job_name: run.job_name,
            exit_code: run.exit_code,
            reason: run.reason,
            suggested_fix: run.suggested_fix,
            is_retry: run.is_retry,
            retry_of: run.retry_of,
        }
    }
}

impl Row for Execution {
    const COLUMNS: &[&str] = &[
        "id",
        "jobName",
        "status",
        "startTime",
        "completionTime",
        "durationSeconds",
        "exitCode",
        "reason",
        "suggestedFix",
        "isRetry",
        "retryOf",
    ];
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ExecutionDetail {
    #[serde(flatten)]
    execution: Execution,
    stored_logs: Option<String>,
    /// Whether a log is stored that the caller may not read, for lack of `get pods/log`.
    logs_withheld: bool,
    stored_events: Vec<String>,
    /// The same for Events and `list events`.
    events_withheld: bool,
}

fn run_filter(status: Option<Outcome>, since: Option<Since>) -> RunFilter {
    let succeeded = status.map(|status| status == Outcome::Success);
    RunFilter { succeeded, since: since.map(|since| since.0), after: None }
}

pub async fn list(
    call: Call,
    Filter { status, since, limit, offset }: Filter,
) -> Result<Json<Paged<Execution>>> {
    call.expect_history().await?;
    let (store, filter, page) =
        (&call.guardian.store, run_filter(status, since), Page { limit: limit.0, offset });
    let items = store.runs(&call.id, &filter, page).await?.into_iter().map(Into::into).collect();
    Ok(Json(Paged::counted(items, page, store.count_runs(&call.id, &filter).await?)))
}

pub async fn one(call: Call, _: Nothing) -> Result<Json<ExecutionDetail>> {
    call.expect_history().await?;
    let missing =
        || Problem::not_found(format!("no run of {} by a Job {} is recorded", call.id, call.job_name));
    let (run, details) = call.guardian.store.run(&call.id, &call.job_name).await?.ok_or_else(missing)?;
    let logs_withheld = details.logs.is_some() && !Permission::READ_LOGS.is_granted(&call).await?;
    let events_withheld = !details.events.is_empty() && !Permission::LIST_EVENTS.is_granted(&call).await?;
    Ok(Json(ExecutionDetail {
        execution: run.into(),
        stored_logs: details.logs.filter(|_| !logs_withheld),
        logs_withheld,
        stored_events: if events_withheld { Vec::new() } else { details.events },
        events_withheld,
    }))
}

pub async fn export(
    call: Call,
    ExportFilter { format, status, since }: ExportFilter,
) -> Result<Export<Execution>> {
    call.expect_history().await?;
    let Ref { namespace, name } = &call.id;
    let file = format!("{namespace}-{name}-runs");
    let next_page = move |last: Option<&Run>| {
        let filter = RunFilter { after: last.map(|run| (run.started, run.id)), ..run_filter(status, since) };
        let (store, id) = (call.guardian.store.clone(), call.id.clone());
        async move { store.runs(&id, &filter, export::PAGE).await }
    };
    Ok(Export::start(&file, format, next_page).await?)
}
