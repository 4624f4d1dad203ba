//! Keeps a program's background work running while the process leads.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use orkestra_core::Backoff;
use tokio::time::{Instant, sleep};
use tracing::Instrument;

use crate::host::jittered;
use crate::panic::panic_text;
use crate::shared::Shared;
use crate::typed::Failure;

const RESTART: Backoff = Backoff::doubling(Duration::from_millis(250), Duration::from_mins(1));
/// The backoff starts over after a task has run for this long.
const BACKOFF_RESET: Duration = Duration::from_mins(1);

#[derive(Clone)]
pub struct Task {
    pub name: String,
    pub start: Arc<dyn Fn() -> BoxFuture<'static, Result<(), Failure>> + Send + Sync>,
}

impl Task {
    /// Runs until it succeeds or is dropped.
    pub async fn run(self, shared: Arc<Shared>) {
        shared.caches_synced.cancelled().await;
        let span = tracing::error_span!("task", task = self.name);
        shared.leadership.run_while_leader(self.run_with_retries()).instrument(span).await;
    }

    async fn run_with_retries(&self) {
        let mut failures = 0_u32;
        loop {
            let began = Instant::now();
            let cause = match AssertUnwindSafe(async { (self.start)().await }).catch_unwind().await {
                Ok(Ok(())) => return,
                Ok(Err(failure)) => format!("failed: {failure}"),
                Err(panic) => format!("panicked: {}", panic_text(&*panic)),
            };
            failures = if began.elapsed() > BACKOFF_RESET { 1 } else { failures.saturating_add(1) };
            tracing::error!("The task `{}` {cause}; it will be started again", self.name);
            sleep(jittered(RESTART.wait(failures))).await;
        }
    }
}
