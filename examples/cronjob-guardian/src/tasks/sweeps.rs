//! Periodic checks for what changes with time alone: deadlines and SLA windows.

use std::sync::Arc;
use std::time::Instant;

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;

use crate::error::Unavailable;
use crate::guardian::Guardian;
use crate::rules::cronjob_status::Monitored;
use crate::rules::update::StateUpdate;

/// How many CronJobs use the database at once. It leaves connections free for reconciles and the API.
const CONCURRENCY: usize = 2;

/// Evaluates each CronJob in memory, and wakes only those whose state would change.
pub async fn deadlines(guardian: Arc<Guardian>) -> Result<(), Unavailable> {
    guardian.cluster.check_current()?;
    let check = |Monitored { id, cronjob, monitors, state }| {
        let mut update = StateUpdate::new(id, state, Timestamp::now());
        update.evaluate(&guardian.snapshot(&cronjob, &monitors));
        if update.is_changed() {
            guardian.handle.wake("cronjob", &update.id.namespace, &update.id.name);
        }
    };
    guardian.each_monitored(None, None, check).await
}

/// Recomputes each CronJob's statistics, since old runs leave their windows.
pub async fn slas(guardian: Arc<Guardian>) -> Result<(), Unavailable> {
    let (began, mut ids) = (Instant::now(), Vec::new());
    guardian.each_monitored(None, None, |monitored| ids.push(monitored.id)).await?;
    let shared = &guardian;
    let sweep =
        stream::iter(ids).map(Ok::<_, Unavailable>).try_for_each_concurrent(CONCURRENCY, |id| async move {
            if shared.evaluate(&id, true).await?.has_new_events() {
                shared.handle.wake("cronjob", &id.namespace, &id.name);
            }
            Ok(())
        });
    sweep.await?;
    guardian.counters.count_sweep(began.elapsed());
    Ok(())
}
