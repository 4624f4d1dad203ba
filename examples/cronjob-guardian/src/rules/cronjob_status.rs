//! Builds one CronJob's item in a monitor's status.

use std::cmp::Reverse;
use std::sync::Arc;

use jiff::Timestamp;

use super::stats::shown_days;
use crate::cluster::{CronJob, Monitor, RunningJob};
use crate::crd::monitor_status::{ActiveAlert, ActiveJob, CronJobStatus, Health};
use crate::crd::{Severity, Span};
use crate::model::{Alert, CronJobState, Ref};

const MAX_ACTIVE_JOBS: usize = 10;

/// A CronJob that at least one monitor selects.
pub struct Monitored {
    pub id: Ref,
    pub cronjob: Arc<CronJob>,
    pub monitors: Vec<Arc<Monitor>>,
    pub state: CronJobState,
}

pub fn status_of(monitored: &Monitored, running: &[RunningJob], now: Timestamp) -> CronJobStatus {
    let Monitored { id, cronjob, monitors, state } = monitored;
    let is_shown = |alert: &&Alert| monitors.iter().any(|monitor| monitor.metadata.id() == alert.monitor);
    let mut alerts: Vec<_> = state.alerts.iter().map(|open| &open.alert).filter(is_shown).collect();
    alerts.sort_by_key(|alert| (alert.kind, Reverse(alert.severity)));
    alerts.dedup_by_key(|alert| alert.kind);
    let stats = monitors.first().and_then(|monitor| state.stats_over(shown_days(&monitor.spec)));
    CronJobStatus {
        name: id.name.clone(),
        namespace: id.namespace.clone(),
        status: match alerts.iter().map(|alert| alert.severity).max() {
            Some(Severity::Critical) => Health::Critical,
            Some(_) => Health::Warning,
            None => Health::Healthy,
        },
        suspended: cronjob.spec.suspend,
        last_successful_time: cronjob.last_success(state).map(Into::into),
        last_failed_time: state.last_failure.map(|run| run.ended.into()),
        last_run_duration: state.last_run().map(|run| run.duration),
        next_scheduled_time: cronjob.next_run(now).map(Into::into),
        metrics: stats.and_then(|stats| stats.metrics()),
        active_jobs: running.iter().rev().take(MAX_ACTIVE_JOBS).map(|one| active_job(one, now)).collect(),
        active_alerts: alerts.into_iter().map(active_alert).collect(),
    }
}

pub fn active_job(RunningJob { job, pods }: &RunningJob, now: Timestamp) -> ActiveJob {
    let pod = pods.iter().max_by_key(|pod| pod.metadata.creation_timestamp);
    ActiveJob {
        name: job.metadata.name.clone(),
        start_time: job.status.start_time.map(Into::into),
        running_duration: job
            .status
            .start_time
            .map(|start| Span::from(now.duration_since(start)).whole_seconds()),
        pod_phase: pod.map(|pod| pod.status.phase.clone()),
        pod_name: pod.map(|pod| pod.metadata.name.clone()),
        ready: pod.map(|pod| {
            let ready = pod.status.container_statuses.iter().filter(|container| container.ready).count();
            format!("{ready}/{}", pod.spec.containers.len())
        }),
    }
}

fn active_alert(alert: &Alert) -> ActiveAlert {
    ActiveAlert {
        id: alert.id.clone(),
        type_: alert.kind.name().into(),
        severity: alert.severity,
        message: alert.message.clone(),
        since: alert.since.into(),
        last_notified: None,
        exit_code: alert.exit_code,
        reason: alert.reason.clone(),
        suggested_fix: alert.suggested_fix.clone(),
    }
}
