//! Builds a monitor's status.

use std::cmp::Reverse;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;

use crate::crd::monitor_status::{CronJobStatus, MonitorStatus, Summary};
use crate::crd::{Condition, Span};
use crate::text::head;

/// The reason of `Ready` for a monitor with a mistake.
pub const INVALID_SPEC: &str = "InvalidSpec";
/// etcd limits an object to 1.5 MiB, and each write is sent to every watcher.
const MAX_LISTED: usize = 500;
const MAX_BYTES: usize = 512 << 10;
/// How often the duration of a running Job is updated.
const REFRESH: Duration = Duration::from_secs(30);

/// Counts all of a monitor's CronJobs, and lists the least healthy.
#[derive(Default)]
pub struct StatusBuilder {
    summary: Summary,
    pub listed: Vec<CronJobStatus>,
}

impl StatusBuilder {
    pub fn count(&mut self, cronjob: CronJobStatus) {
        self.summary.count(&cronjob);
        self.listed.push(cronjob);
        if self.listed.len() == 2 * MAX_LISTED {
            self.keep_worst();
        }
    }

    /// The sort is stable, so CronJobs of equal health stay ordered by name.
    pub fn keep_worst(&mut self) {
        self.listed.sort_by_key(|cronjob| Reverse(cronjob.status));
        let mut bytes = 0;
        let fitting = self.listed.iter().take(MAX_LISTED).take_while(|cronjob| {
            bytes += serde_json::to_vec(cronjob).map_or(0, |text| text.len());
            bytes <= MAX_BYTES
        });
        self.listed.truncate(fitting.count());
    }

    /// How long until the status is outdated even if nothing in the cluster changes.
    pub fn outdated_in(&self, now: Timestamp) -> Option<Duration> {
        let firing = self.listed.iter().filter_map(|cronjob| cronjob.next_scheduled_time).min();
        let until_firing =
            firing.map(|at| Span::from(at.0.duration_since(now)).duration() + Duration::from_secs(1));
        until_firing.into_iter().chain((self.summary.running > 0).then_some(REFRESH)).min()
    }

    pub fn status(
        self,
        stored: &MonitorStatus,
        generation: i64,
        problems: &[String],
        now: Timestamp,
    ) -> MonitorStatus {
        let ready = match problems {
            [] => Condition::ready(true, "Reconciled", "The spec is valid", generation),
            _ => Condition::ready(false, INVALID_SPEC, head(&problems.join("; "), 4096), generation),
        };
        let mut status = MonitorStatus {
            observed_generation: generation,
            last_reconcile_time: stored.last_reconcile_time,
            conditions: stored.conditions.clone(),
            phase: self.summary.phase(),
            summary: self.summary,
            cron_jobs: self.listed,
            last_error: None,
        };
        let conditions = ready.with_stalled(!problems.is_empty(), &stored.conditions, now);
        // Compare as JSON, because not every field is serialized.
        if json!(status) != json!(stored) || !conditions.iter().all(|it| stored.conditions.contains(it)) {
            status.last_reconcile_time = Some(now.into());
        }
        MonitorStatus { conditions, ..status }
    }
}
