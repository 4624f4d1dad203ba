//! How much is kept, and for how long. Where monitors disagree, the one that keeps more wins.

use std::sync::Arc;

use jiff::Timestamp;

use super::stats::start_of;
use crate::cluster::Monitor;
use crate::crd::monitor::{DataRetention, OnDeletion, OnRecreation};
use crate::model::{CronJobState, Retention};
use crate::settings::Settings;

fn retention_specs(monitors: &[Arc<Monitor>]) -> impl Iterator<Item = &DataRetention> + Clone {
    monitors.iter().map(|monitor| &monitor.spec.data_retention)
}

pub fn requested_by(monitors: &[Arc<Monitor>], settings: &Settings) -> Retention {
    let each = retention_specs(monitors).map(|spec| Retention {
        days: spec.retention_days,
        log_days: spec.log_retention_days,
        purge_after_days: match spec.on_cron_job_deletion {
            OnDeletion::Retain => None,
            OnDeletion::Purge => Some(0),
            OnDeletion::PurgeAfterDays => spec.purge_after_days,
        },
    });
    let longest =
        |days: &dyn Fn(Retention) -> u32| each.clone().max_by_key(|one| days(*one)).unwrap_or_default();
    Retention {
        days: longest(&|one| run_days(one, settings)).days,
        log_days: longest(&|one| log_days(one, settings)).log_days,
        purge_after_days: longest(&|one| one.purge_after_days.unwrap_or(u32::MAX)).purge_after_days,
    }
}

pub fn run_days(retention: Retention, settings: &Settings) -> u32 {
    retention.days.unwrap_or(settings.history.default_days).min(settings.history.max_days)
}

pub fn log_days(retention: Retention, settings: &Settings) -> u32 {
    let usual = Some(settings.storage.log_retention_days).filter(|days| *days > 0);
    retention.log_days.or(usual).unwrap_or(u32::MAX).min(run_days(retention, settings))
}

/// Whether to delete the runs of an earlier CronJob of the same name.
pub fn resets(monitors: &[Arc<Monitor>], retention: Retention) -> bool {
    retention.purge_after_days == Some(0)
        || !monitors.is_empty()
            && retention_specs(monitors).all(|spec| spec.on_recreation == OnRecreation::Reset)
}

/// Whether the state and runs of a deleted CronJob are due to be deleted.
pub fn is_due_for_purge(state: &CronJobState, settings: &Settings, now: Timestamp) -> bool {
    let retention = state.retention;
    let days = retention.purge_after_days.unwrap_or(u32::MAX).min(run_days(retention, settings));
    state.deleted_at.is_some_and(|gone| gone <= start_of(days, now))
}

/// How many bytes of a run's log are stored, if any.
pub fn stored_log_bytes(monitors: &[Arc<Monitor>], settings: &Settings) -> Option<usize> {
    let storing = retention_specs(monitors)
        .filter(|spec| spec.store_logs.unwrap_or(settings.storage.log_storage_enabled));
    storing.map(|spec| spec.max_log_size_kb.unwrap_or(settings.storage.max_log_size_kb) as usize * 1024).max()
}

pub fn stores_events(monitors: &[Arc<Monitor>], settings: &Settings) -> bool {
    retention_specs(monitors).any(|spec| spec.store_events.unwrap_or(settings.storage.event_storage_enabled))
}
