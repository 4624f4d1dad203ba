//! What was gathered about Jobs while they ran. With `restartPolicy: OnFailure`, a deadline or `Replace`, the Pods
//! are deleted before the Job has failed. It is kept in memory only, since it contains logs.

use std::collections::HashMap;

use parking_lot::Mutex;

use crate::cluster::Pod;
use crate::rules::diagnosis::Diagnostics;

/// Beyond this, further Jobs keep only the state of their Pod.
const MAX_LOG_BYTES: usize = 8 << 20;

#[derive(Default)]
pub struct EarlyDiagnostics(Mutex<Kept>);

#[derive(Default)]
struct Kept {
    /// By the uid of the Job.
    jobs: HashMap<String, Diagnostics>,
    log_bytes: usize,
}

impl EarlyDiagnostics {
    pub fn get(&self, job_uid: &str) -> Option<Diagnostics> {
        self.0.lock().jobs.get(job_uid).cloned()
    }

    pub fn set_pod(&self, job_uid: &str, pod: &Pod) {
        self.add(job_uid, Diagnostics { pod: Some(pod.clone()), ..Diagnostics::default() });
    }

    pub fn add(&self, job_uid: &str, newer: Diagnostics) {
        let mut kept = self.0.lock();
        let mut all = newer.or_earlier(kept.take(job_uid).unwrap_or_default());
        if kept.log_bytes + log_bytes(&all) > MAX_LOG_BYTES {
            all.logs.clear();
        }
        kept.log_bytes += log_bytes(&all);
        kept.jobs.insert(job_uid.to_owned(), all);
    }

    pub fn remove(&self, job_uid: &str) {
        self.0.lock().take(job_uid);
    }
}

impl Kept {
    fn take(&mut self, job_uid: &str) -> Option<Diagnostics> {
        self.jobs.remove(job_uid).inspect(|taken| self.log_bytes -= log_bytes(taken))
    }
}

fn log_bytes(diagnostics: &Diagnostics) -> usize {
    diagnostics.logs.values().map(String::len).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn logs_are_bounded_and_a_removal_makes_room() {
        let early = EarlyDiagnostics::default();
        let logs = [("main".to_owned(), "x".repeat(MAX_LOG_BYTES / 2))].into();
        let large = Diagnostics { pod: Some(Pod::default()), logs, events: Vec::new() };
        let has_log =
            |job| early.get(job).filter(|kept| kept.pod.is_some()).map(|kept| !kept.logs.is_empty());
        ["a", "a", "b", "c"].iter().for_each(|job| early.add(job, large.clone()));
        assert_eq!(["a", "b", "c"].map(has_log), [Some(true), Some(true), Some(false)]);
        early.remove("a");
        early.add("c", large);
        early.set_pod("c", &Pod::default());
        assert_eq!(["a", "c"].map(has_log), [None, Some(true)]);
    }
}
