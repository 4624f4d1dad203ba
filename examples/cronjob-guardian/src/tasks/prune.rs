//! Drops what has been kept long enough.

use std::sync::Arc;

use jiff::Timestamp;

use crate::guardian::{Guardian, Trouble};
use crate::model::{Dossier, Ref};
use crate::rules::retention::{log_days, run_days};
use crate::rules::stats::start_of;
use crate::store::Committed;

const BATCH: u32 = 250;

/// It also finds the CronJobs that were deleted while the program was down.
pub(super) async fn by_retention(guardian: Arc<Guardian>) -> Result<(), Trouble> {
    let (settings, mut dossiers, mut dropped) = (&guardian.settings, Dossiers::default(), 0);
    while let Some((id, dossier)) = dossiers.next(&guardian).await? {
        let (runs, logs) = (run_days(dossier.retention, settings), log_days(dossier.retention, settings));
        dropped += drop_older(&guardian, &id, runs, false).await?;
        if logs < runs {
            drop_older(&guardian, &id, logs, true).await?;
        }
        if guardian.subject(&id)?.is_none() {
            guardian.review(&id, false).await?;
        }
    }
    let days = run_days(Default::default(), settings);
    let alerts = guardian.store.drop_alerts(start_of(days, Timestamp::now())).await?;
    guardian.counters.retain(|id| !matches!(guardian.subject(id), Ok(None)));
    if dropped + alerts > 0 {
        tracing::info!("Pruned {dropped} runs and {alerts} resolved alerts");
    }
    Ok(())
}

/// Counts, and unless `dry_run` drops, the runs or only their logs and Events. Without `older_than_days`, each
/// CronJob's own retention holds. Any replica may.
pub async fn on_request(
    guardian: &Guardian,
    older_than_days: Option<u32>,
    dry_run: bool,
    logs_only: bool,
) -> Result<u64, Trouble> {
    let (mut dossiers, mut count) = (Dossiers::default(), 0);
    while let Some((id, dossier)) = dossiers.next(guardian).await? {
        let usual = if logs_only { log_days } else { run_days };
        let days = older_than_days.unwrap_or(usual(dossier.retention, &guardian.settings));
        count += if dry_run {
            guardian.store.count_expired(&id, start_of(days, Timestamp::now()), logs_only).await?
        } else {
            drop_older(guardian, &id, days, logs_only).await?
        };
    }
    Ok(count)
}

async fn drop_older(guardian: &Guardian, id: &Ref, days: u32, logs_only: bool) -> Result<u64, Trouble> {
    let before = start_of(days, Timestamp::now());
    let dropped = guardian.store.drop_expired(id, before, logs_only).await?;
    if dropped == 0 || logs_only {
        return Ok(dropped);
    }
    loop {
        let mut draft = guardian.draft(id).await?;
        draft.note_pruning(before);
        if guardian.commit(&draft).await? == Committed::Done {
            return Ok(dropped);
        }
    }
}

/// Those of the watched namespaces, a batch at a time.
#[derive(Default)]
struct Dossiers {
    batch: std::vec::IntoIter<(Ref, Dossier)>,
    last: Option<Ref>,
}

impl Dossiers {
    async fn next(&mut self, guardian: &Guardian) -> Result<Option<(Ref, Dossier)>, Trouble> {
        loop {
            if let Some(found) = self.batch.find(|(id, _)| guardian.watches(&id.namespace)) {
                return Ok(Some(found));
            }
            let batch = guardian.store.dossiers(None, self.last.as_ref(), BATCH).await?;
            let Some((last, _)) = batch.last() else { return Ok(None) };
            self.last = Some(last.clone());
            self.batch = batch.into_iter();
        }
    }
}
