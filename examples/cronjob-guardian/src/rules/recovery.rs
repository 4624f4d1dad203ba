//! Rebuilds a finished Job that has been deleted from the Events that the Job controller recorded about it.

use jiff::Timestamp;

use crate::cluster::{Condition, CronJob, Job, JobEvent, Meta, Owner};
use crate::model::Ref;

/// The reasons of a Job's `Failed` condition. The controller records a Warning with the same reason.
const FAILURES: [&str; 5] = [
    "BackoffLimitExceeded",
    "DeadlineExceeded",
    "PodFailurePolicy",
    "FailedIndexes",
    "MaxFailedIndexesExceeded",
];

/// What the Events about one Job say.
#[derive(Debug)]
pub struct DeletedJob {
    pub cronjob: Ref,
    name: String,
    uid: String,
    scheduled: Timestamp,
    first_pod: Option<Timestamp>,
    /// When it ended, and the reason if it failed.
    end: Option<(Timestamp, Option<&'static str>)>,
}

impl DeletedJob {
    /// An Event names no owner, but a CronJob names each Job after itself and the minute of its schedule.
    pub fn named_by(event: &JobEvent) -> Option<Self> {
        let job = &event.involved_object;
        let (cronjob, minute) = job.name.rsplit_once('-')?;
        let scheduled = Timestamp::from_second(minute.parse::<i64>().ok()?.checked_mul(60)?).ok()?;
        // Anyone may write an Event in their own namespace about a Job in another.
        (job.namespace == event.metadata.namespace).then(|| Self {
            cronjob: Ref::new(&job.namespace, cronjob),
            name: job.name.clone(),
            uid: job.uid.clone(),
            scheduled,
            first_pod: None,
            end: None,
        })
    }

    /// Takes in the Job's Events, in any order.
    pub fn add(&mut self, event: &JobEvent) {
        let time = event.metadata.creation_timestamp;
        match &*event.reason {
            "SuccessfulCreate" => self.first_pod = Some(self.first_pod.map_or(time, |first| first.min(time))),
            "Completed" => self.end = Some((time, None)),
            reason => {
                if let Some(reason) = FAILURES.into_iter().find(|failure| *failure == reason) {
                    self.end = Some((time, Some(reason)));
                }
            }
        }
    }

    pub fn ended(&self) -> Option<Timestamp> {
        self.end.map(|(time, _)| time)
    }

    /// The Job, if it has ended and this CronJob can have started it.
    pub fn into_job(self, cronjob: &CronJob) -> Option<Job> {
        let ((ended, failure), owner) = (self.end?, &cronjob.metadata);
        let started = self.first_pod.unwrap_or(self.scheduled);
        let minutes = owner.creation_timestamp.as_second() / 60..=ended.as_second() / 60;
        if !minutes.contains(&(self.scheduled.as_second() / 60)) || started < owner.creation_timestamp {
            return None;
        }
        let metadata = Meta {
            name: self.name,
            namespace: self.cronjob.namespace,
            uid: self.uid,
            creation_timestamp: started,
            owner_references: vec![Owner {
                api_version: "batch/v1".into(),
                kind: "CronJob".into(),
                name: owner.name.clone(),
                uid: owner.uid.clone(),
            }],
            ..Meta::default()
        };
        let mut job = Job { metadata, ..Job::default() };
        job.status.conditions.push(Condition {
            type_: if failure.is_some() { "Failed" } else { "Complete" }.into(),
            status: "True".into(),
            reason: failure.map(Into::into),
            message: None,
            last_transition_time: Some(ended),
        });
        Some(job)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;
    use crate::rules::record::run_of;

    /// The start, the end and the success of the run, in seconds. The CronJob was created in second 600.
    fn run(job: &str, namespace: &str, events: &[(&str, i64)]) -> Option<(i64, i64, bool)> {
        let at = |second| Timestamp::from_second(second).unwrap();
        let event = |(reason, second): &(&str, i64)| {
            let metadata = json!({"namespace": namespace, "creationTimestamp": at(*second)});
            let job = json!({"namespace": "shop", "name": job, "uid": "1"});
            from_value(json!({"metadata": metadata, "reason": reason, "involvedObject": job})).unwrap()
        };
        let events: Vec<JobEvent> = events.iter().map(event).collect();
        let mut deleted = DeletedJob::named_by(&events[0])?;
        assert_eq!(deleted.cronjob, Ref::new("shop", "db-backup"));
        events.iter().for_each(|event| deleted.add(event));
        let cronjob = from_value(json!({"metadata": {"name": "db-backup", "creationTimestamp": at(600)}}));
        let run = run_of(&deleted.into_job(&cronjob.unwrap())?).unwrap();
        Some((run.started.as_second(), run.ended.as_second(), run.succeeded))
    }

    #[test]
    fn a_run_lasts_from_its_first_pod_or_else_its_schedule_to_its_end() {
        let retried = [("Completed", 700), ("SuccessfulCreate", 662), ("SuccessfulCreate", 680)];
        assert_eq!(run("db-backup-11", "shop", &retried), Some((662, 700, true)));
        assert_eq!(run("db-backup-11", "shop", &[("DeadlineExceeded", 700)]), Some((660, 700, false)));
    }

    #[test]
    fn only_the_end_of_a_job_that_the_cronjob_can_have_started_is_a_run() {
        let failed = [("BackoffLimitExceeded", 700)];
        assert_eq!(run("db-backup-11", "shop", &[("SuccessfulCreate", 662), ("FailedCreate", 700)]), None);
        assert_eq!(run("db-backup-11", "other", &failed), None);
        for job in ["db-backup-9", "db-backup-12", "db-backup-manual", "db-backup-9223372036854775807"] {
            assert_eq!(run(job, "shop", &failed), None, "{job}");
        }
    }
}
