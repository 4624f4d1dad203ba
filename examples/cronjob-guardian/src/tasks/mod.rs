//! What the leader does in the background, apart from delivering alerts.

mod departures;
pub mod prune;
mod refresh;
mod sweeps;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use orkestra::{Failure, Runtime};
use tokio::time::{Instant, sleep};

use crate::crd::Span;
use crate::guardian::{Guardian, Trouble};

pub fn install(runtime: Runtime, guardian: &Arc<Guardian>) -> Runtime {
    let pace = guardian.settings.scheduler.clone();
    let runtime = add(runtime, guardian, "departures", departures::run);
    let runtime = add(runtime, guardian, "monitor-status", refresh::run);
    let runtime = add(runtime, guardian, "dead-man-switch", move |guardian| {
        every(guardian, pace.dead_man_switch_interval, sweeps::deadlines)
    });
    let runtime = add(runtime, guardian, "sla", move |guardian| {
        every(guardian, pace.sla_recalculation_interval, sweeps::slas)
    });
    add(runtime, guardian, "prune", move |guardian| every(guardian, pace.prune_interval, prune::by_retention))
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

/// First when the start-up grace ends. A round that takes long is followed by a rest at least as long.
async fn every<F: Future<Output = Result<(), Trouble>>>(
    guardian: Arc<Guardian>,
    interval: Duration,
    round: impl Fn(Arc<Guardian>) -> F,
) -> Result<(), Failure> {
    let age = Span::from(Timestamp::now().duration_since(guardian.started)).duration();
    sleep(guardian.settings.scheduler.startup_grace_period.saturating_sub(age)).await;
    loop {
        let began = Instant::now();
        let rest = match round(guardian.clone()).await {
            Ok(()) => interval.saturating_sub(began.elapsed()).max(began.elapsed()),
            Err(trouble) => guardian.outage.pause(&trouble),
        };
        sleep(rest).await;
    }
}
