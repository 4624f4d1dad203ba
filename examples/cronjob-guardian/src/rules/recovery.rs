//! Works out how a Job ended that was deleted before Guardian saw its end: from its last known state, its Events
//! and its CronJob's status.

use jiff::{SignedDuration, Timestamp};

use crate::cluster::{Condition, CronJob, Event, Job, LiveCronJob, Meta, Owner};
use crate::model::{Ref, Run};

/// The reasons of a Job's `Failed` condition. The controller records a Warning with the same reason.
const FAILURES: [&str; 5] = [
    "BackoffLimitExceeded",
    "DeadlineExceeded",
    "PodFailurePolicy",
    "FailedIndexes",
    "MaxFailedIndexesExceeded",
];
/// A controller records this many Events about one object. After that it drops most, perhaps that of the end too.
const EVENT_BURST: u32 = 25;
const CLOCK_SKEW: SignedDuration = SignedDuration::from_secs(5);

/// What is known of one deleted Job.
#[derive(Debug, Default)]
pub struct DeletedJob {
    pub cronjob: Ref,
    /// As it was last seen; or only its name and uid, if it never was.
    pub job: Job,
    scheduled: Option<Timestamp>,
    first_pod: Option<Timestamp>,
    last_event: Option<Timestamp>,
    events: u32,
    end: Option<End>,
    /// When a running watch saw it go. That watch would have shown its end too.
    deleted_at: Option<Timestamp>,
}

#[derive(Debug, Clone)]
struct End {
    at: Timestamp,
    failure: Option<String>,
}

impl DeletedJob {
    pub fn last_seen_as(job: Job, deleted_at: Option<Timestamp>) -> Option<Self> {
        // These conditions announce the end, which waits until the Pods have gone.
        let end = job.status.conditions.iter().filter(|one| one.status == "True").find_map(|one| {
            let failure = match &*one.type_ {
                "SuccessCriteriaMet" => None,
                "FailureTarget" => Some(one.reason.clone()?),
                _ => return None,
            };
            Some(End { at: one.last_transition_time?, failure })
        });
        let scheduled = schedule_in(&job.metadata.name).map(|(_, time)| time);
        Some(Self { cronjob: job.cronjob()?, job, scheduled, end, deleted_at, ..Self::default() })
    }

    /// An Event names no owner, but a CronJob names each Job after itself and the minute of its schedule. `owner`
    /// is the CronJob of a Job that was started by hand.
    pub fn named_by(event: &Event, owner: Option<&str>) -> Option<Self> {
        let Meta { name, namespace, uid, .. } = event.involved_object.clone();
        let (cronjob, scheduled) = match owner {
            Some(owner) => (owner, None),
            None => schedule_in(&name).map(|(cronjob, time)| (cronjob, Some(time)))?,
        };
        let cronjob = Ref::new(&namespace, cronjob);
        let job = Job { metadata: Meta { name, namespace, uid, ..Meta::default() }, ..Job::default() };
        // Anyone may write an Event in their own namespace about a Job in another.
        (cronjob.namespace == event.metadata.namespace).then(|| Self {
            cronjob,
            job,
            scheduled,
            ..Self::default()
        })
    }

    /// The Job of a CronJob's `lastScheduleTime`.
    pub fn last_scheduled_by(cronjob: &CronJob) -> Option<Self> {
        let (owner, scheduled) = (&cronjob.metadata, cronjob.status.last_schedule_time?);
        let name = format!("{}-{}", owner.name, scheduled.as_second() / 60);
        let uid = Run::uid_by_name(&owner.uid, &name);
        let metadata = Meta { name, namespace: owner.namespace.clone(), uid, ..Meta::default() };
        let job = Job { metadata, ..Job::default() };
        Some(Self { cronjob: owner.id(), job, scheduled: Some(scheduled), ..Self::default() })
    }

    /// Takes in the Job's Events, in any order.
    pub fn add(&mut self, event: &Event) {
        let at = event.metadata.creation_timestamp;
        self.events = self.events.saturating_add(event.count.unwrap_or(1).max(1));
        self.last_event = self.last_event.max(Some(at));
        match &*event.reason {
            "SuccessfulCreate" => self.first_pod = Some(self.first_pod.map_or(at, |first| first.min(at))),
            "Completed" => self.end = Some(End { at, failure: None }),
            reason if FAILURES.contains(&reason) => self.end = Some(End { at, failure: Some(reason.into()) }),
            _ => {}
        }
    }

    /// Whether this existing Job is the one that seemed deleted, and not a new one of its name.
    pub fn is_the_same_as(&self, job: &Job) -> bool {
        let by_name =
            job.metadata.owner("CronJob").map(|owner| Run::uid_by_name(&owner.uid, &job.metadata.name));
        self.job.metadata.uid == job.metadata.uid || Some(&self.job.metadata.uid) == by_name.as_ref()
    }

    pub fn last_event(&self) -> Option<Timestamp> {
        self.last_event
    }

    /// The Job with its end, if that can be told and this CronJob has started it.
    pub fn into_job(self, live: &LiveCronJob, now: Timestamp) -> Option<Job> {
        let owner = &live.cronjob.metadata;
        let seen = self.job.metadata.owner("CronJob").map(|_| self.job.metadata.creation_timestamp);
        let start = self.job.status.start_time.or(seen).or(self.first_pod);
        let earliest = start.or(self.scheduled).or(self.last_event)?;
        let End { at, failure } = self.end.clone().or_else(|| self.infer_end(live, earliest, now))?;
        let is_own = match self.job.metadata.owner("CronJob") {
            Some(own) => own.uid == owner.uid,
            None => {
                let minutes = owner.creation_timestamp.as_second() / 60..=at.as_second() / 60;
                self.scheduled.is_none_or(|time| minutes.contains(&(time.as_second() / 60)))
                    && earliest >= owner.creation_timestamp
            }
        };
        let mut job = self.job;
        // A Job can start long after its scheduled time, so that would make a success look slow.
        job.status.start_time = Some(if failure.is_some() { earliest } else { start.unwrap_or(at) });
        job.metadata.owner_references = vec![Owner {
            api_version: "batch/v1".into(),
            kind: "CronJob".into(),
            name: owner.name.clone(),
            uid: owner.uid.clone(),
        }];
        job.status.conditions = vec![Condition {
            type_: if failure.is_some() { "Failed" } else { "Complete" }.into(),
            status: "True".into(),
            reason: failure,
            message: None,
            last_transition_time: Some(at),
        }];
        is_own.then_some(job)
    }

    /// For a Job of which nothing reports the end. Where it may have succeeded unseen, it is not called a failure.
    fn infer_end(&self, live: &LiveCronJob, started: Timestamp, now: Timestamp) -> Option<End> {
        let LiveCronJob { cronjob, replaces, may_miss_successes, active } = live;
        if cronjob.metadata.deletion_timestamp.is_some() {
            return None;
        }
        // While the controller still lists it, the status has yet to take in its end.
        let may_miss_successes = *may_miss_successes || active.contains(&self.job.metadata.name);
        let success = cronjob.status.last_successful_time.filter(|at| *at >= started);
        let minute = |time: Option<Timestamp>| time.map(|time| time.as_second() / 60);
        let is_last =
            self.scheduled.is_some() && minute(self.scheduled) == minute(cronjob.status.last_schedule_time);
        let was_followed = self.deleted_at.is_some() || (1..EVENT_BURST).contains(&self.events);
        match success {
            Some(at) if is_last && self.deleted_at.is_none() => return Some(End { at, failure: None }),
            _ if !was_followed && (success.is_some() || may_miss_successes) => return None,
            _ => {}
        }
        let next = cronjob
            .schedule()
            .ok()
            .and_then(|schedule| schedule.next_after(self.scheduled.unwrap_or(started)));
        // The controller's clock may be a little ahead of ours.
        let replaced = next.filter(|next| *replaces && *next <= self.deleted_at.unwrap_or(now) + CLOCK_SKEW);
        let (at, reason) = match (self.deleted_at, replaced) {
            (Some(at), Some(_)) => (at, Run::REPLACED),
            (Some(at), None) => (at, Run::DELETED),
            (None, Some(next)) if !is_last => (next.min(now), Run::REPLACED),
            (None, _) if was_followed => (self.last_event.unwrap_or(started), Run::DELETED),
            (None, _) => (self.last_event.unwrap_or(started), Run::NO_SUCCESS),
        };
        Some(End { at, failure: Some(reason.into()) })
    }
}

/// The CronJob and the time in the name of a scheduled Job.
fn schedule_in(job_name: &str) -> Option<(&str, Timestamp)> {
    let (cronjob, minute) = job_name.rsplit_once('-')?;
    Some((cronjob, Timestamp::from_second(minute.parse::<i64>().ok()?.checked_mul(60)?).ok()?))
}
