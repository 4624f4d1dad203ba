//! The reconcilers of monitors and CronJobs. The reconciler of channels is in `delivery`.

mod confirm;
mod cronjob;
mod diagnostics;
mod job;
mod monitor;
mod triggers;

use std::sync::Arc;

use orkestra::Runtime;

use crate::guardian::Guardian;

pub fn install(runtime: Runtime, guardian: &Arc<Guardian>) -> Runtime {
    triggers::install(runtime, guardian)
        .register("monitor", monitor::Monitors(guardian.clone()))
        .register("cronjob", cronjob::CronJobs(guardian.clone()))
}
