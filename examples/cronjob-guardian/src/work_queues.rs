//! In-memory work queues, through which watches and reconcilers pass work to the background tasks.

use std::collections::{HashMap, HashSet, VecDeque};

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
    unrecorded: Mutex<HashMap<Ref, HashSet<String>>>,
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

    /// Remembers a finished Job, so that it can be recorded if a monitor selects its CronJob later.
    pub fn add_unrecorded(&self, cronjob: &Ref, job: &str) {
        self.unrecorded.lock().entry(cronjob.clone()).or_default().insert(job.to_owned());
    }

    pub fn remove_unrecorded(&self, cronjob: &Ref, job: &str) {
        let mut unrecorded = self.unrecorded.lock();
        if unrecorded.get_mut(cronjob).is_some_and(|jobs| jobs.remove(job) && jobs.is_empty()) {
            unrecorded.remove(cronjob);
        }
    }

    pub fn take_unrecorded(&self, cronjob: &Ref) -> HashSet<String> {
        self.unrecorded.lock().remove(cronjob).unwrap_or_default()
    }
}
