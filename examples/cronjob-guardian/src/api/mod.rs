//! The REST API and the page.

mod actions;
mod admin;
mod alert_history;
mod alerts;
mod call;
mod channel_status;
mod channels;
mod cronjobs;
mod endpoint;
mod executions;
mod export;
mod files;
mod index;
mod input;
mod jobs;
mod logs;
mod metrics;
mod monitors;
mod openapi;
mod paging;
mod patterns;
mod permissions;
mod problem;
mod process;
mod swagger;
mod table;
mod trigger;
mod visibility;

use std::sync::Arc;

use orkestra::{Routes, Runtime};

use self::call::Shared;
use self::endpoint::{NAME, PREFIX};
use self::problem::Problem;
use crate::guardian::Guardian;

pub fn install(runtime: Runtime, guardian: &Arc<Guardian>) -> Runtime {
    if !guardian.settings.ui_enabled {
        return runtime;
    }
    let shared = Arc::new(Shared::new(guardian.clone()));
    let mut router = swagger::router();
    for endpoint in table::endpoints() {
        router = router.route(&format!("{PREFIX}{}", endpoint.path), endpoint.serve(shared.clone()));
    }
    let router = router
        .fallback(async || Problem::not_found("there is no such route; see /swagger/"))
        .method_not_allowed_fallback(async || Problem::wrong_method());
    let routes = Routes::new(NAME, router).with_public_path(swagger::PATH);
    runtime.cache(&shared.channel_statuses).serve(files::add_to(routes))
}
