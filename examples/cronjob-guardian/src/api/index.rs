//! A briefly cached index of all monitored CronJobs, with just enough to count, filter and sort them.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tokio::sync::Mutex;

use crate::cluster::CronJob;
use crate::crd::Severity;
use crate::crd::monitor_status::{CronJobStatus, Health, Summary};
use crate::error::Unavailable;
use crate::guardian::Guardian;
use crate::model::{Alert, Kind};
use crate::rules::cronjob_status::Monitored;

/// The index is reused for this many times as long as it took to build. Any number of open pages then costs a
/// small share of one core, and a small install still sees every change at once.
const REUSE: u32 = 15;
const MAX_REUSE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct CronJobIndex(Mutex<Option<(Instant, Arc<[Entry]>)>>);

pub struct Entry {
    pub cronjob: Arc<CronJob>,
    pub health: Health,
    pub is_running: bool,
    pub alerts: Box<[IndexedAlert]>,
}

/// An active alert.
pub struct IndexedAlert {
    pub kind: Kind,
    pub severity: Severity,
    pub since: Timestamp,
}

impl CronJobIndex {
    /// Returns the least healthy first, and then by namespace and name.
    pub async fn entries(&self, guardian: &Guardian) -> Result<Arc<[Entry]>, Unavailable> {
        let mut kept = self.0.lock().await;
        kept.take_if(|(expiry, _)| *expiry <= Instant::now());
        if let Some((_, entries)) = &*kept {
            return Ok(entries.clone());
        }
        let (began, now, mut entries) = (Instant::now(), Timestamp::now(), Vec::new());
        let visit = |monitored| entries.push(Entry::of(&monitored, &guardian.status_of(&monitored, now)));
        guardian.each_monitored(None, None, visit).await?;
        entries.sort_by_key(|entry| Reverse(entry.health));
        let expiry = Instant::now() + (began.elapsed() * REUSE).min(MAX_REUSE);
        Ok(kept.insert((expiry, entries.into())).1.clone())
    }
}

impl Entry {
    pub fn namespace(&self) -> &str {
        &self.cronjob.metadata.namespace
    }

    fn of(monitored: &Monitored, status: &CronJobStatus) -> Self {
        let indexed =
            |alert: &Alert| IndexedAlert { kind: alert.kind, severity: alert.severity, since: alert.since };
        Self {
            cronjob: monitored.cronjob.clone(),
            health: status.status,
            is_running: !status.active_jobs.is_empty(),
            alerts: shown_alerts(monitored, status).map(indexed).collect(),
        }
    }
}

/// Returns the stored alerts that a status lists.
pub fn shown_alerts<'a>(
    monitored: &'a Monitored,
    status: &'a CronJobStatus,
) -> impl Iterator<Item = &'a Alert> {
    let open = monitored.state.alerts.iter().map(|open| &open.alert);
    open.filter(|alert| status.active_alerts.iter().any(|shown| shown.id == alert.id))
}

pub fn summarize<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Summary {
    entries.into_iter().fold(Summary::default(), |sum, entry| Summary {
        total_cron_jobs: sum.total_cron_jobs + 1,
        healthy: sum.healthy + u32::from(entry.health == Health::Healthy),
        warning: sum.warning + u32::from(entry.health == Health::Warning),
        critical: sum.critical + u32::from(entry.health == Health::Critical),
        suspended: sum.suspended + u32::from(entry.cronjob.spec.suspend),
        running: sum.running + u32::from(entry.is_running),
        active_alerts: sum.active_alerts + entry.alerts.len() as u32,
    })
}
