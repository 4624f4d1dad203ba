//! How much is kept, and for how long. Where monitors disagree, the one that keeps more wins.

use std::sync::Arc;

use jiff::Timestamp;

use super::stats::start_of;
use crate::cluster::Monitor;
use crate::crd::monitor::{DataRetention, OnDeletion, OnRecreation};
use crate::model::{Dossier, Retention};
use crate::settings::Settings;

fn wishes(monitors: &[Arc<Monitor>]) -> impl Iterator<Item = &DataRetention> + Clone {
    monitors.iter().map(|monitor| &monitor.spec.data_retention)
}

pub fn asked_by(monitors: &[Arc<Monitor>], settings: &Settings) -> Retention {
    let each = wishes(monitors).map(|wish| Retention {
        days: wish.retention_days,
        log_days: wish.log_retention_days,
        purge_after_days: match wish.on_cron_job_deletion {
            OnDeletion::Retain => None,
            OnDeletion::Purge => Some(0),
            OnDeletion::PurgeAfterDays => wish.purge_after_days,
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

/// Whether the runs of an earlier CronJob of the same name are dropped.
pub fn resets(monitors: &[Arc<Monitor>], retention: Retention) -> bool {
    retention.purge_after_days == Some(0)
        || !monitors.is_empty() && wishes(monitors).all(|wish| wish.on_recreation == OnRecreation::Reset)
}

/// Whether all that is stored of a deleted CronJob may go.
pub fn is_due_for_purge(dossier: &Dossier, settings: &Settings, now: Timestamp) -> bool {
    let retention = dossier.retention;
    let days = retention.purge_after_days.unwrap_or(u32::MAX).min(run_days(retention, settings));
    dossier.gone_since.is_some_and(|gone| gone <= start_of(days, now))
}

/// How many bytes of a run's log are stored, if any.
pub fn stored_log_bytes(monitors: &[Arc<Monitor>], settings: &Settings) -> Option<usize> {
    let storing =
        wishes(monitors).filter(|wish| wish.store_logs.unwrap_or(settings.storage.log_storage_enabled));
    storing.map(|wish| wish.max_log_size_kb.unwrap_or(settings.storage.max_log_size_kb) as usize * 1024).max()
}

pub fn stores_events(monitors: &[Arc<Monitor>], settings: &Settings) -> bool {
    wishes(monitors).any(|wish| wish.store_events.unwrap_or(settings.storage.event_storage_enabled))
}
