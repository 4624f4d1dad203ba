//! The routes that change a CronJob: suspend, resume and deleting its history.

use axum::Json;
use k8s_openapi::api::batch::v1::CronJob;
use kube::api::{Api, ApiResource, DynamicObject, Patch, PatchParams};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use super::call::Call;
use super::endpoint::NAME;
use super::input::Nothing;
use super::problem::{Problem, Result};
use crate::cluster::fetch;
use crate::error::Unavailable;

#[derive(Serialize, JsonSchema)]
pub struct Done {
    pub success: bool,
    pub message: String,
}

impl Done {
    /// Logs the action with the caller's name.
    pub fn by(call: &Call, message: String) -> Self {
        tracing::info!("{message}, for {}", call.who());
        Self { success: true, message }
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
// This is its name in the OpenAPI document.
#[schemars(rename = "Forgotten")]
pub struct HistoryDeleted {
    #[serde(flatten)]
    done: Done,
    records_deleted: u64,
}

/// The API is untyped, so that fields newer than this program are copied to the Job too.
pub fn api_of<K: kube::Resource<DynamicType = ()>>(call: &Call) -> Result<Api<DynamicObject>> {
    Ok(Api::namespaced_with(
        call.guardian.handle.client()?,
        &call.id.namespace,
        &ApiResource::erase::<K>(&()),
    ))
}

/// A request that is not sent has a clear outcome, and a prompt one.
pub async fn expect_changeable(call: &Call) -> Result<()> {
    call.expect_monitored()?;
    Ok(fetch::ping(&call.guardian.handle.client()?).await.map_err(Unavailable::from)?)
}

pub async fn suspend(call: Call, _: Nothing) -> Result<Json<Done>> {
    set_suspended(&call, true).await?;
    Ok(Json(Done::by(&call, format!("Suspended {}", call.id))))
}

pub async fn resume(call: Call, _: Nothing) -> Result<Json<Done>> {
    set_suspended(&call, false).await?;
    Ok(Json(Done::by(&call, format!("Resumed {}", call.id))))
}

async fn set_suspended(call: &Call, suspend: bool) -> Result<()> {
    expect_changeable(call).await?;
    let parameters = PatchParams { field_manager: Some(NAME.into()), ..PatchParams::default() };
    let patch = Patch::Merge(json!({"spec": {"suspend": suspend}}));
    api_of::<CronJob>(call)?.patch(&call.id.name, &parameters, &patch).await.map_err(Problem::of_write)?;
    Ok(())
}

pub async fn delete_history(call: Call, _: Nothing) -> Result<Json<HistoryDeleted>> {
    call.expect_history().await?;
    let records_deleted = call.guardian.delete_history(&call.id).await?;
    Ok(Json(HistoryDeleted {
        done: Done::by(&call, format!("Deleted the history of {}", call.id)),
        records_deleted,
    }))
}
