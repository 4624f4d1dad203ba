//! Asks for passes of the monitors whose CronJobs have changed: of a large one less often, as each costs more.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use orkestra::Failure;
use tokio::time::{Instant, sleep};

use crate::guardian::Guardian;

const SHORTEST_REST: Duration = Duration::from_millis(250);
const REST_PER_CRONJOB: Duration = Duration::from_millis(3);
const LONGEST_REST: Duration = Duration::from_secs(30);

pub async fn run(guardian: Arc<Guardian>) -> Result<(), Failure> {
    let (mut stale, mut resting) = (HashSet::new(), HashMap::new());
    loop {
        let more = guardian.signals.stale_monitors();
        stale.extend(if stale.is_empty() { more.await } else { more.now_or_never().unwrap_or_default() });
        let now = Instant::now();
        resting.retain(|_, until| *until > now);
        for id in stale.extract_if(|id| !resting.contains_key(id)).collect::<Vec<_>>() {
            let report = guardian.cluster.reports.get(&id.namespace, &id.name).ok().flatten();
            let size = report.map_or(0, |report| report.status.summary.total_cron_jobs);
            guardian.handle.wake("monitor", &id.namespace, &id.name);
            resting.insert(id, now + (REST_PER_CRONJOB * size).min(LONGEST_REST));
        }
        sleep(SHORTEST_REST).await;
    }
}
