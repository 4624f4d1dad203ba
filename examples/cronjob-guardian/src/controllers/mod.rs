//! The reconcilers of monitors, CronJobs and Jobs. That of channels is in `delivery`.

mod cronjob;
pub(crate) mod evidence;
mod job;
mod monitor;
mod triggers;

use std::sync::Arc;

use orkestra::Runtime;
use serde::Deserialize;

use crate::cluster::Meta;
use crate::guardian::Guardian;

/// An object of which a pass takes only the name: the rest comes from the caches, whose changes ask for it.
#[derive(Deserialize)]
struct Named {
    metadata: Meta,
}

pub fn install(runtime: Runtime, guardian: &Arc<Guardian>) -> Runtime {
    triggers::install(runtime, guardian)
        .register("monitor", monitor::Monitors(guardian.clone()))
        .register("cronjob", cronjob::CronJobs(guardian.clone()))
        .register("job", job::Jobs(guardian.clone()))
}
