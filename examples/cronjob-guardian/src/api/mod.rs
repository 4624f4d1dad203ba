//! The REST API and the page.

mod actions;
mod admin;
mod alert_history;
mod alerts;
mod call;
mod census;
mod channels;
mod cronjobs;
mod endpoint;
mod executions;
mod export;
mod files;
mod input;
mod logs;
mod metrics;
mod monitors;
mod openapi;
mod paging;
mod patterns;
mod problem;
mod process;
mod rights;
mod table;

use std::sync::Arc;

use axum::Router;
use axum::response::Redirect;
use axum::routing::get;
use orkestra::{Routes, Runtime};

use self::call::Shared;
use self::problem::Problem;
use crate::guardian::Guardian;

/// The first segment of the URLs in access rules.
const NAME: &str = "cronjob-guardian";
const PREFIX: &str = "/api/v1";

pub fn install(runtime: Runtime, guardian: &Arc<Guardian>) -> Runtime {
    if !guardian.settings.ui_enabled {
        return runtime;
    }
    let shared = Arc::new(Shared::new(guardian.clone()));
    let mut router = Router::new().route("/swagger", get(async || Redirect::permanent("swagger/")));
    for endpoint in table::endpoints() {
        router = router.route(&format!("{PREFIX}{}", endpoint.path), endpoint.serve(shared.clone()));
    }
    let router = router
        .fallback(async || Problem::not_found("there is no such route; see /swagger/"))
        .method_not_allowed_fallback(async || Problem::wrong_method());
    runtime.cache(&shared.channel_reports).serve(files::add_to(Routes::new(NAME, router)))
}
