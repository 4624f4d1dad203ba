//! Looks for what time alone has changed.

use std::sync::Arc;
use std::time::Instant;

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;

use crate::guardian::{Guardian, Trouble};
use crate::overview::Watched;
use crate::rules::draft::Draft;

/// So many CronJobs are with the database at once, which leaves room for passes and for the API.
const AT_ONCE: usize = 2;

/// Reviews each CronJob in memory, and asks for a pass only where that changes something.
pub async fn deadlines(guardian: Arc<Guardian>) -> Result<(), Trouble> {
    let look = |Watched { id, cronjob, monitors, dossier }| {
        let mut draft = Draft::new(id, dossier, Timestamp::now());
        draft.review(&guardian.scene(&cronjob, &monitors));
        if draft.is_changed() {
            guardian.handle.wake("cronjob", &draft.id.namespace, &draft.id.name);
        }
    };
    guardian.each_watched(None, None, look).await
}

/// Takes each CronJob's statistics anew, since runs drop out of their windows.
pub async fn slas(guardian: Arc<Guardian>) -> Result<(), Trouble> {
    let (began, mut ids) = (Instant::now(), Vec::new());
    guardian.each_watched(None, None, |watched| ids.push(watched.id)).await?;
    let shared = &guardian;
    let sweep = stream::iter(ids).map(Ok::<_, Trouble>).try_for_each_concurrent(AT_ONCE, |id| async move {
        if shared.review(&id, true).await?.has_news() {
            shared.handle.wake("cronjob", &id.namespace, &id.name);
        }
        Ok(())
    });
    sweep.await?;
    guardian.counters.count_sweep(began.elapsed());
    Ok(())
}
