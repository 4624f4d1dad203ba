//! Asks the API server before an alert is raised for something that has not happened. A watch on a connection
//! that has gone silent looks like a cluster in which nothing runs.

use crate::cluster::{Job, fetch};
use crate::error::Unavailable;
use crate::guardian::Guardian;
use crate::model::Kind;
use crate::rules::snapshot::Snapshot;
use crate::rules::update::StateUpdate;

impl Guardian {
    /// Fails unless the cached objects on which the update's new alerts rest are those of the cluster.
    pub(super) async fn confirm(
        &self,
        update: &StateUpdate,
        snapshot: &Snapshot<'_>,
    ) -> Result<(), Unavailable> {
        for alert in update.raised().collect::<Vec<_>>() {
            if matches!(alert.kind, Kind::DeadManTriggered | Kind::SuspendedTooLong) {
                let (cached, live) =
                    (snapshot.cronjob, fetch::cronjob(&self.handle.client()?, &update.id).await?);
                live.filter(|live| live.cronjob.spec == cached.spec && live.cronjob.status == cached.status)
                    .ok_or_else(|| Unavailable::Behind(update.id.clone()))?;
            }
            let mut running = snapshot.running.iter().map(|one| &one.job.metadata);
            if let Some(cached) = running.find(|job| Some(&job.name) == alert.job_name.as_ref()) {
                let live = fetch::job::<Job>(&self.handle.client()?, &cached.id()).await?;
                // The run that is being recorded may still be among the running ones.
                let is_recorded = update.recorded().is_some_and(|run| run.job_uid == cached.uid);
                if !is_recorded && live.is_none_or(|live| live.end().is_some()) {
                    return Err(Unavailable::Behind(cached.id()));
                }
            }
        }
        Ok(())
    }
}
