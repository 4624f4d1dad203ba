//! Work that one part of the program leaves for another.

use std::collections::{HashMap, HashSet, VecDeque};

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::cluster::Job;
use crate::model::Ref;

/// A standby only collects, and a leader cannot record while the database is away.
const MOST_DEPARTURES: usize = 10_000;

#[derive(Default)]
pub struct Signals {
    /// Told, with `notify_one`, whenever messages were stored.
    pub outbox: Notify,
    stale_monitors: Mutex<HashSet<Ref>>,
    staleness: Notify,
    departures: Mutex<VecDeque<Departure>>,
    departed: Notify,
    unrecorded: Mutex<HashMap<Ref, HashSet<String>>>,
}

/// An object that has been deleted, and so gets no pass.
#[derive(Debug, Clone)]
pub enum Departure {
    CronJob(Ref),
    FinishedJob(Box<Job>),
}

impl Signals {
    /// Has the status of these monitors brought up to date soon.
    pub fn touch(&self, monitors: impl IntoIterator<Item = Ref>) {
        self.stale_monitors.lock().extend(monitors);
        self.staleness.notify_one();
    }

    pub async fn stale_monitors(&self) -> HashSet<Ref> {
        loop {
            let stale = std::mem::take(&mut *self.stale_monitors.lock());
            if !stale.is_empty() {
                return stale;
            }
            self.staleness.notified().await;
        }
    }

    /// Returns the oldest departure if that had to make room.
    pub fn depart(&self, departure: Departure) -> Option<Departure> {
        let mut departures = self.departures.lock();
        departures.push_back(departure);
        self.departed.notify_one();
        if departures.len() > MOST_DEPARTURES { departures.pop_front() } else { None }
    }

    pub async fn next_departure(&self) -> Departure {
        loop {
            if let Some(departure) = self.departures.lock().pop_front() {
                return departure;
            }
            self.departed.notified().await;
        }
    }

    /// Remembers a finished Job for when its CronJob comes to be monitored.
    pub fn park(&self, cronjob: &Ref, job: &str) {
        self.unrecorded.lock().entry(cronjob.clone()).or_default().insert(job.to_owned());
    }

    pub fn unpark(&self, cronjob: &Ref, job: &str) {
        let mut unrecorded = self.unrecorded.lock();
        if unrecorded.get_mut(cronjob).is_some_and(|jobs| jobs.remove(job) && jobs.is_empty()) {
            unrecorded.remove(cronjob);
        }
    }

    pub fn take_parked(&self, cronjob: &Ref) -> HashSet<String> {
        self.unrecorded.lock().remove(cronjob).unwrap_or_default()
    }
}
