//! The unfinished Jobs of each CronJob, with their Pods.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;
use std::sync::Arc;

use parking_lot::RwLock;

use super::views::{Job, Pod};
use crate::model::Ref;

#[derive(Debug, Clone)]
pub struct RunningJob {
    pub job: Arc<Job>,
    /// The Job's Pods that have not terminated.
    pub pods: Vec<Arc<Pod>>,
}

#[derive(Default)]
pub struct Running {
    jobs: Index<Ref, Job>,
    /// By the uid of their Job.
    pods: Index<String, Pod>,
}

impl Running {
    pub fn of(&self, cronjob: &Ref) -> Vec<RunningJob> {
        let with_pods = |job: Arc<Job>| RunningJob { pods: self.pods.of(&job.metadata.uid), job };
        self.jobs.of(cronjob).into_iter().map(with_pods).collect()
    }

    /// The newest Pod of a Job that has not terminated.
    pub fn last_pod(&self, job_uid: &String) -> Option<Arc<Pod>> {
        self.pods.of(job_uid).into_iter().max_by_key(|pod| pod.metadata.creation_timestamp)
    }

    pub fn follow_job(&self, old: Option<&Job>, new: Option<&Job>) {
        self.jobs.replace(old, new, |job| {
            Some((job.cronjob().filter(|_| job.end().is_none())?, job.metadata.name.clone()))
        });
    }

    pub fn follow_pod(&self, old: Option<&Pod>, new: Option<&Pod>) {
        self.pods.replace(old, new, |pod| {
            Some((pod.metadata.owner("Job")?.uid.clone(), pod.metadata.name.clone()))
        });
    }
}

/// Objects by their owner, and then by name.
#[derive(Default)]
struct Index<K, T>(RwLock<HashMap<K, BTreeMap<String, Arc<T>>>>);

impl<K: Hash + Eq, T: Clone> Index<K, T> {
    fn of(&self, owner: &K) -> Vec<Arc<T>> {
        self.0.read().get(owner).into_iter().flat_map(BTreeMap::values).cloned().collect()
    }

    fn replace(&self, old: Option<&T>, new: Option<&T>, key: impl Fn(&T) -> Option<(K, String)>) {
        let mut owners = self.0.write();
        if let Some((owner, name)) = old.and_then(&key)
            && let Some(owned) = owners.get_mut(&owner)
        {
            owned.remove(&name);
            if owned.is_empty() {
                owners.remove(&owner);
            }
        }
        if let Some(((owner, name), new)) = new.and_then(&key).zip(new) {
            owners.entry(owner).or_default().insert(name, Arc::new(new.clone()));
        }
    }
}
