//! In-memory work queues, through which watches and reconcilers pass work to the background tasks.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::atomic::{AtomicU64, Ordering};

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::cluster::Job;
use crate::model::Ref;

/// The queue needs a bound, because a standby never empties it and the leader cannot during a database outage.
const MAX_DELETIONS: usize = 10_000;

#[derive(Default)]
pub struct WorkQueues {
    /// Notified, with `notify_one`, whenever messages are added to the outbox.
    pub outbox: Notify,
    stale_monitors: Mutex<HashSet<Ref>>,
    stale_added: Notify,
    deletions: Mutex<VecDeque<Deletion>>,
    deletion_added: Notify,
    /// By CronJob. One whose CronJob no monitor selects stays, for a monitor that comes later.
    changed_jobs: Mutex<HashMap<Ref, Vec<ChangedJob>>>,
    changes: AtomicU64,
}

/// A Job that its CronJob's reconcile has yet to deal with.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ChangedJob {
    pub name: Box<str>,
    /// Tells this change from one that comes while it is being dealt with.
    number: u64,
}

/// A deleted object. It is never reconciled, so a background task handles it.
#[derive(Debug, Clone)]
pub enum Deletion {
    CronJob(Ref),
    /// With the time, if a running watch saw it go.
    Job(Box<Job>, Option<Timestamp>),
}

impl WorkQueues {
    /// Queues these monitors for a status update.
    pub fn mark_stale(&self, monitors: impl IntoIterator<Item = Ref>) {
        self.stale_monitors.lock().extend(monitors);
        self.stale_added.notify_one();
    }

    pub async fn stale_monitors(&self) -> HashSet<Ref> {
        loop {
            let stale = std::mem::take(&mut *self.stale_monitors.lock());
            if !stale.is_empty() {
                return stale;
            }
            self.stale_added.notified().await;
        }
    }

    /// If the queue is full, the oldest deletion is dropped and returned.
    pub fn push_deletion(&self, deletion: Deletion) -> Option<Deletion> {
        let mut deletions = self.deletions.lock();
        deletions.push_back(deletion);
        self.deletion_added.notify_one();
        if deletions.len() > MAX_DELETIONS { deletions.pop_front() } else { None }
    }

    pub async fn next_deletion(&self) -> Deletion {
        loop {
            if let Some(deletion) = self.deletions.lock().pop_front() {
                return deletion;
            }
            self.deletion_added.notified().await;
        }
    }

    pub fn add_changed_job(&self, cronjob: &Ref, name: &str) {
        let mut all = self.changed_jobs.lock();
        let jobs = all.entry(cronjob.clone()).or_default();
        jobs.retain(|job| *job.name != *name);
        jobs.push(ChangedJob { name: name.into(), number: self.changes.fetch_add(1, Ordering::Relaxed) });
    }

    /// They stay queued until they are removed, so that a reconcile that fails or is cancelled loses none.
    pub fn changed_jobs(&self, cronjob: &Ref) -> Vec<ChangedJob> {
        self.changed_jobs.lock().get(cronjob).cloned().unwrap_or_default()
    }

    pub fn remove_changed_jobs(&self, cronjob: &Ref, is_done: impl Fn(&ChangedJob) -> bool) {
        let mut all = self.changed_jobs.lock();
        let Some(jobs) = all.get_mut(cronjob) else { return };
        jobs.retain(|job| !is_done(job));
        if jobs.is_empty() {
            all.remove(cronjob);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_that_changes_while_it_is_dealt_with_stays_queued() {
        let (queues, cronjob) = (WorkQueues::default(), Ref::new("shop", "backup"));
        ["a", "b"].iter().for_each(|name| queues.add_changed_job(&cronjob, name));
        let seen = queues.changed_jobs(&cronjob);
        queues.add_changed_job(&cronjob, "a");
        queues.remove_changed_jobs(&cronjob, |job| seen.contains(job));
        assert_eq!(Vec::from_iter(queues.changed_jobs(&cronjob).iter().map(|job| &*job.name)), ["a"]);
    }
}
