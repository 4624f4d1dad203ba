//! As little of every monitored CronJob as it takes to count, filter and sort them.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tokio::sync::Mutex;

use crate::cluster::CronJob;
use crate::crd::monitor_status::{CronJobStatus, Health, Summary};
use crate::guardian::{Guardian, Trouble};
use crate::model::{Alert, Kind, Ref, Severity};
use crate::overview::Watched;

/// A census is reused for this many times as long as it took, so that however many pages are open, they cost a
/// small share of one core, and a small install still sees every change at once.
const REUSE: u32 = 15;
const LONGEST_REUSE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Census(Mutex<Option<(Instant, Arc<[Entry]>)>>);

pub struct Entry {
    pub cronjob: Arc<CronJob>,
    pub health: Health,
    pub is_running: bool,
    pub alerts: Box<[Mark]>,
}

/// An active alert.
pub struct Mark {
    pub kind: Kind,
    pub severity: Severity,
    pub since: Timestamp,
}

impl Census {
    /// The worst off first, and then by namespace and name.
    pub async fn entries(&self, guardian: &Guardian) -> Result<Arc<[Entry]>, Trouble> {
        let mut kept = self.0.lock().await;
        kept.take_if(|(expiry, _)| *expiry <= Instant::now());
        if let Some((_, entries)) = &*kept {
            return Ok(entries.clone());
        }
        let (began, now, mut entries) = (Instant::now(), Timestamp::now(), Vec::new());
        let visit = |watched| entries.push(Entry::of(&watched, &guardian.status_of(&watched, now)));
        guardian.each_watched(None, None, visit).await?;
        entries.sort_by_key(|entry| Reverse(entry.health));
        let expiry = Instant::now() + (began.elapsed() * REUSE).min(LONGEST_REUSE);
        Ok(kept.insert((expiry, entries.into())).1.clone())
    }
}

impl Entry {
    fn of(watched: &Watched, status: &CronJobStatus) -> Self {
        let mark = |alert: &Alert| Mark { kind: alert.kind, severity: alert.severity, since: alert.since };
        Self {
            cronjob: watched.cronjob.clone(),
            health: status.status,
            is_running: !status.active_jobs.is_empty(),
            alerts: shown_alerts(watched, status).map(mark).collect(),
        }
    }
}

/// The alerts that a status lists, in full.
pub fn shown_alerts<'a>(watched: &'a Watched, status: &'a CronJobStatus) -> impl Iterator<Item = &'a Alert> {
    let open = watched.dossier.alerts.iter().map(|open| &open.alert);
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

/// These CronJobs as they are now, in the same order, less those that are no longer monitored.
pub async fn look_up(guardian: &Guardian, ids: &[Ref]) -> Result<Vec<Watched>, Trouble> {
    let (dossiers, all_monitors) =
        (guardian.store.dossiers_of(ids).await?, guardian.cluster.monitors.list(None)?);
    let mut found = Vec::new();
    for id in ids {
        let Some(cronjob) = guardian.cluster.cronjobs.get(&id.namespace, &id.name)? else { continue };
        let monitors = guardian.cluster.selecting(&all_monitors, &cronjob, &guardian.settings)?;
        if !monitors.is_empty() {
            let dossier = dossiers.get(id).cloned().unwrap_or_default();
            found.push(Watched { id: id.clone(), cronjob, monitors, dossier });
        }
    }
    Ok(found)
}
