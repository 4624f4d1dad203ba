//! One finished Job of a CronJob.

use jiff::Timestamp;

use super::{LastCause, Ref};
use crate::crd::Span;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Run {
    /// Assigned by the store.
    pub id: i64,
    pub cronjob: Ref,
    pub cronjob_uid: String,
    pub job_name: String,
    /// Unique among all runs.
    pub job_uid: String,
    pub started: Timestamp,
    pub ended: Timestamp,
    pub succeeded: bool,
    pub exit_code: Option<i32>,
    pub reason: Option<String>,
    pub suggested_fix: Option<String>,
    pub is_retry: bool,
    pub retry_of: Option<String>,
}

impl Run {
    /// The reasons of a run whose Job was deleted before it had ended: by the next run, or otherwise.
    pub const REPLACED: &str = "Replaced";
    pub const DELETED: &str = "Deleted";
    /// The reason of a run of which only the CronJob's status tells, and only that it did not succeed.
    pub const NO_SUCCESS: &str = "NoSuccessReported";

    /// What stands in for the uid of a Job of which only the name is known.
    pub fn uid_by_name(cronjob_uid: &str, job_name: &str) -> String {
        format!("{cronjob_uid}/{job_name}")
    }

    /// Zero if its start is unknown.
    pub fn duration(&self) -> Span {
        self.ended.duration_since(self.started).into()
    }
}

/// A run's logs and Events. They are stored only on request, and may expire before the run.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Details {
    pub logs: Option<String>,
    pub events: Vec<String>,
}

/// The part of a run that statistics need.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Sample {
    pub started: Timestamp,
    pub duration: Span,
    pub succeeded: bool,
}

impl From<&Run> for Sample {
    fn from(run: &Run) -> Self {
        Self { started: run.started, duration: run.duration(), succeeded: run.succeeded }
    }
}

impl From<&Run> for LastCause {
    fn from(run: &Run) -> Self {
        let Run { job_name, exit_code, reason, suggested_fix, .. } = run.clone();
        Self { job_name, exit_code, reason, suggested_fix }
    }
}
