//! Wakes the monitors whose CronJobs have changed. A large monitor is woken less often, because its reconcile
//! costs more.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use orkestra::Failure;
use tokio::time::{Instant, sleep};

use crate::guardian::Guardian;

const MIN_PAUSE: Duration = Duration::from_millis(250);
const PAUSE_PER_CRONJOB: Duration = Duration::from_millis(3);
const MAX_PAUSE: Duration = Duration::from_secs(30);

pub async fn run(guardian: Arc<Guardian>) -> Result<(), Failure> {
    let (mut stale, mut paused) = (HashSet::new(), HashMap::new());
    loop {
        let more = guardian.work_queues.stale_monitors();
        stale.extend(if stale.is_empty() { more.await } else { more.now_or_never().unwrap_or_default() });
        let now = Instant::now();
        paused.retain(|_, until| *until > now);
        for id in stale.extract_if(|id| !paused.contains_key(id)).collect::<Vec<_>>() {
            let view = guardian.cluster.monitor_statuses.get(&id.namespace, &id.name).ok().flatten();
            let size = view.map_or(0, |view| view.status.summary.total_cron_jobs);
            guardian.handle.wake("monitor", &id.namespace, &id.name);
            paused.insert(id, now + (PAUSE_PER_CRONJOB * size).min(MAX_PAUSE));
        }
        sleep(MIN_PAUSE).await;
    }
}
