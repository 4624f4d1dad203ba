//! Deletes history whose retention has ended.

use std::sync::Arc;

use jiff::Timestamp;

use crate::error::Unavailable;
use crate::guardian::Guardian;
use crate::model::{CronJobState, Ref};
use crate::rules::retention::{log_days, run_days};
use crate::rules::stats::start_of;
use crate::store::Committed;

const BATCH: u32 = 250;

/// The periodic pruning. It also finds the CronJobs that were deleted while Guardian was down.
pub(super) async fn by_retention(guardian: Arc<Guardian>) -> Result<(), Unavailable> {
    let (settings, mut states, mut dropped) = (&guardian.settings, StoredStates::default(), 0);
    while let Some((id, state)) = states.next(&guardian).await? {
        let (runs, logs) = (run_days(state.retention, settings), log_days(state.retention, settings));
        dropped += drop_older(&guardian, &id, runs, false).await?;
        if logs < runs {
            drop_older(&guardian, &id, logs, true).await?;
        }
        if guardian.selection(&id)?.is_none() {
            guardian.evaluate(&id, false).await?;
        }
    }
    let days = run_days(Default::default(), settings);
    let alerts = guardian.store.drop_alerts(start_of(days, Timestamp::now())).await?;
    guardian.counters.retain(|id| !matches!(guardian.selection(id), Ok(None)));
    if dropped + alerts > 0 {
        tracing::info!("Pruned {dropped} runs and {alerts} resolved alerts");
    }
    Ok(())
}

/// Deletes and counts old runs, or only their logs and Events; `dry_run` only counts. Without
/// `older_than_days`, each CronJob's own retention applies. Any replica may call this.
pub async fn on_request(
    guardian: &Guardian,
    older_than_days: Option<u32>,
    dry_run: bool,
    logs_only: bool,
) -> Result<u64, Unavailable> {
    let (mut states, mut count) = (StoredStates::default(), 0);
    while let Some((id, state)) = states.next(guardian).await? {
        let usual = if logs_only { log_days } else { run_days };
        let days = older_than_days.unwrap_or(usual(state.retention, &guardian.settings));
        count += if dry_run {
            guardian.store.count_expired(&id, start_of(days, Timestamp::now()), logs_only).await?
        } else {
            drop_older(guardian, &id, days, logs_only).await?
        };
    }
    Ok(count)
}

async fn drop_older(guardian: &Guardian, id: &Ref, days: u32, logs_only: bool) -> Result<u64, Unavailable> {
    let before = start_of(days, Timestamp::now());
    let dropped = guardian.store.drop_expired(id, before, logs_only).await?;
    if dropped == 0 || logs_only {
        return Ok(dropped);
    }
    loop {
        let mut update = guardian.begin_update(id).await?;
        update.mark_pruned(before);
        if guardian.commit(&update).await? == Committed::Done {
            return Ok(dropped);
        }
    }
}

/// Iterates over the stored states in the watched namespaces, reading one batch at a time.
#[derive(Default)]
struct StoredStates {
    batch: std::vec::IntoIter<(Ref, CronJobState)>,
    last: Option<Ref>,
}

impl StoredStates {
    async fn next(&mut self, guardian: &Guardian) -> Result<Option<(Ref, CronJobState)>, Unavailable> {
        loop {
            if let Some(found) = self.batch.find(|(id, _)| guardian.watches(&id.namespace)) {
                return Ok(Some(found));
            }
            let batch = guardian.store.states(None, self.last.as_ref(), BATCH).await?;
            let Some((last, _)) = batch.last() else { return Ok(None) };
            self.last = Some(last.clone());
            self.batch = batch.into_iter();
        }
    }
}
