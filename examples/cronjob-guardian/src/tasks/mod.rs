//! The leader's background tasks, apart from delivering alerts.

mod deletions;
pub mod prune;
mod recovery;
mod refresh;
mod sweeps;

use std::sync::Arc;
use std::time::Duration;

use orkestra::{Failure, Runtime};
use tokio::time::{Instant, sleep};

use crate::error::Unavailable;
use crate::guardian::Guardian;

pub fn install(runtime: Runtime, guardian: &Arc<Guardian>) -> Runtime {
    let intervals = guardian.settings.scheduler.clone();
    let runtime = add(runtime, guardian, "deletions", deletions::run);
    let runtime = add(runtime, guardian, "recovery", recovery::run);
    let runtime = add(runtime, guardian, "monitor-status", refresh::run);
    let runtime = add(runtime, guardian, "dead-man-switch", move |guardian| {
        every(guardian, intervals.dead_man_switch_interval, sweeps::deadlines)
    });
    let runtime = add(runtime, guardian, "sla", move |guardian| {
        every(guardian, intervals.sla_recalculation_interval, sweeps::slas)
    });
    add(runtime, guardian, "prune", move |guardian| {
        every(guardian, intervals.prune_interval, prune::by_retention)
    })
}

fn add<F: Future<Output = Result<(), Failure>> + Send + 'static>(
    runtime: Runtime,
    guardian: &Arc<Guardian>,
    name: &str,
    run: impl Fn(Arc<Guardian>) -> F + Send + Sync + 'static,
) -> Runtime {
    let guardian = guardian.clone();
    runtime.task(name, move || run(guardian.clone()))
}

/// Runs `round` periodically, starting when the start-up grace period ends. The pause after a round is at least
/// as long as the round took.
async fn every<F: Future<Output = Result<(), Unavailable>>>(
    guardian: Arc<Guardian>,
    interval: Duration,
    round: impl Fn(Arc<Guardian>) -> F,
) -> Result<(), Failure> {
    guardian.wait_for_startup_grace().await;
    loop {
        let began = Instant::now();
        let pause = match round(guardian.clone()).await {
            Ok(()) => interval.saturating_sub(began.elapsed()).max(began.elapsed()),
            Err(error) => guardian.outage.backoff(&error),
        };
        sleep(pause).await;
    }
}
