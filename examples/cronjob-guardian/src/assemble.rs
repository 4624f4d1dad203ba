//! Registers Guardian's controllers, tasks, routes and metrics with the runtime.

use std::process::ExitCode;

use orkestra::Runtime;

use crate::guardian::Guardian;
use crate::settings::Settings;
use crate::store::StoreError;
use crate::{api, controllers, crd, delivery, metrics, tasks};

/// The path under which the runtime finds the embedded Katalog.
const KATALOG: &str = "cronjob-guardian/katalog.yaml";

pub fn runtime(settings: Settings) -> Result<Runtime, StoreError> {
    let [monitors, channels] = crd::definitions().map(|crd| crd.to_string());
    let mut runtime = Runtime::new()
        .embed(KATALOG, include_str!("../katalog.yaml"))
        .embed("cronjob-guardian/chart/files/cronjobmonitor.yaml", monitors)
        .embed("cronjob-guardian/chart/files/alertchannel.yaml", channels);
    let guardian = Guardian::new(settings, runtime.handle())?;
    for install in [controllers::install, tasks::install, delivery::install, api::install] {
        runtime = install(runtime, &guardian);
    }
    Ok(runtime.metrics(move || {
        let guardian = guardian.clone();
        async move { metrics::text(&guardian).await }
    }))
}

/// Runs the embedded Katalog, with these flags of `orkestra run`.
pub async fn run(runtime: Runtime, arguments: Vec<String>) -> ExitCode {
    runtime.main_with([KATALOG.to_owned()].into_iter().chain(arguments)).await
}
