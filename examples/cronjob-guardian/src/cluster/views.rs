//! Partial types with only the fields that Guardian reads. Each `READS` lists the same fields for the cache.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use crate::crd::monitor::MonitorSpec;
use crate::crd::monitor_status::MonitorStatus;
use crate::model::{CronJobState, Ref};
use crate::schedule::Schedule;

/// Labels or annotations, kept as a slice because a map with even one item takes over 500 bytes.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(from = "BTreeMap<Box<str>, Box<str>>")]
pub struct Labels(Box<[(Box<str>, Box<str>)]>);

impl From<BTreeMap<Box<str>, Box<str>>> for Labels {
    fn from(map: BTreeMap<Box<str>, Box<str>>) -> Self {
        Self(map.into_iter().collect())
    }
}

impl Labels {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().find(|(own, _)| **own == *key).map(|(_, value)| &**value)
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Meta {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub generation: i64,
    pub labels: Labels,
    pub annotations: Labels,
    pub creation_timestamp: Timestamp,
    pub deletion_timestamp: Option<Timestamp>,
    pub owner_references: Vec<Owner>,
}

impl Meta {
    pub fn id(&self) -> Ref {
        Ref::new(&self.namespace, &self.name)
    }

    pub fn owner(&self, kind: &str) -> Option<&Owner> {
        self.owner_references
            .iter()
            .find(|owner| owner.kind == kind && owner.api_version.starts_with("batch/"))
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Owner {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub uid: String,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Namespace {
    pub metadata: Meta,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct CronJob {
    pub metadata: Meta,
    pub spec: CronJobSpec,
    pub status: CronJobStatus,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CronJobSpec {
    pub schedule: String,
    pub time_zone: Option<String>,
    pub suspend: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CronJobStatus {
    pub last_schedule_time: Option<Timestamp>,
    pub last_successful_time: Option<Timestamp>,
}

impl CronJob {
    pub const READS: [&str; 7] = [
        "metadata.labels",
        "metadata.creationTimestamp",
        "spec.schedule",
        "spec.timeZone",
        "spec.suspend",
        "status.lastScheduleTime",
        "status.lastSuccessfulTime",
    ];

    pub fn schedule(&self) -> Result<Schedule, String> {
        let origin = self.status.last_schedule_time.unwrap_or(self.metadata.creation_timestamp);
        Schedule::parse(&self.spec.schedule, self.spec.time_zone.as_deref(), origin)
    }

    /// Takes the later of the stored time and the CronJob's status, which also covers Jobs that were never recorded.
    pub fn last_success(&self, state: &CronJobState) -> Option<Timestamp> {
        state.last_success.map(|run| run.ended).max(self.status.last_successful_time)
    }

    pub fn next_run(&self, now: Timestamp) -> Option<Timestamp> {
        self.schedule().ok().filter(|_| !self.spec.suspend)?.next_after(now)
    }
}

/// A CronJob as the API server has it now, with the fields that are not worth caching.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(try_from = "Value")]
pub struct LiveCronJob {
    pub cronjob: CronJob,
    /// Whether its `concurrencyPolicy` is `Replace`.
    pub replaces: bool,
    /// Whether a successful Job can be deleted before the controller has set `lastSuccessfulTime`.
    pub may_miss_successes: bool,
    /// The names in `status.active`.
    pub active: Vec<String>,
}

impl TryFrom<Value> for LiveCronJob {
    type Error = serde_json::Error;

    fn try_from(whole: Value) -> serde_json::Result<Self> {
        let (spec, active) = (&whole["spec"], whole["status"]["active"].as_array().into_iter().flatten());
        let ttl = spec["jobTemplate"]["spec"]["ttlSecondsAfterFinished"].as_u64();
        Ok(Self {
            cronjob: CronJob::deserialize(&whole)?,
            replaces: spec["concurrencyPolicy"] == "Replace",
            may_miss_successes: spec["successfulJobsHistoryLimit"] == 0 || ttl.is_some_and(|ttl| ttl < 60),
            active: active.filter_map(|job| job["name"].as_str().map(Into::into)).collect(),
        })
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Job {
    pub metadata: Meta,
    pub spec: JobSpec,
    pub status: JobStatus,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct JobSpec {
    pub suspend: bool,
    pub active_deadline_seconds: Option<u64>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct JobStatus {
    pub start_time: Option<Timestamp>,
    pub completion_time: Option<Timestamp>,
    pub active: u32,
    pub succeeded: u32,
    pub failed: u32,
    /// The uids of terminated Pods that the counts above do not include yet, by outcome.
    pub uncounted_terminated_pods: BTreeMap<String, Vec<String>>,
    pub conditions: Vec<Condition>,
}

impl JobStatus {
    pub fn has_had_a_pod(&self) -> bool {
        [self.active, self.succeeded, self.failed] != [0; 3]
            || self.uncounted_terminated_pods.values().any(|uids| !uids.is_empty())
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    #[serde(rename = "type")]
    pub type_: String,
    pub status: String,
    pub reason: Option<String>,
    pub message: Option<String>,
    pub last_transition_time: Option<Timestamp>,
}

impl Job {
    pub const READS: [&str; 19] = [
        "metadata.labels['guardian.illenium.net/retry']",
        "metadata.annotations['guardian.illenium.net/retry-of']",
        "metadata.creationTimestamp",
        "metadata.ownerReferences.*.apiVersion",
        "metadata.ownerReferences.*.kind",
        "metadata.ownerReferences.*.name",
        "metadata.ownerReferences.*.uid",
        "spec.suspend",
        "spec.activeDeadlineSeconds",
        "status.startTime",
        "status.completionTime",
        "status.active",
        "status.succeeded",
        "status.failed",
        "status.uncountedTerminatedPods",
        "status.conditions.*.type",
        "status.conditions.*.status",
        "status.conditions.*.reason",
        "status.conditions.*.lastTransitionTime",
    ];

    pub fn cronjob(&self) -> Option<Ref> {
        Some(Ref::new(&self.metadata.namespace, &self.metadata.owner("CronJob")?.name))
    }

    /// The Job's `Complete` or `Failed` condition. A failed Pod does not end a Job, which may still succeed.
    pub fn end(&self) -> Option<&Condition> {
        let ends = |one: &&Condition| one.status == "True" && matches!(&*one.type_, "Complete" | "Failed");
        self.status.conditions.iter().find(ends)
    }

    pub fn has_succeeded(&self) -> bool {
        self.end().is_some_and(|end| end.type_ == "Complete")
    }

    /// When `activeDeadlineSeconds` runs out.
    pub fn deadline(&self) -> Option<Timestamp> {
        self.status.start_time?.checked_add(Duration::from_secs(self.spec.active_deadline_seconds?)).ok()
    }
}

/// An Event about a Job or a CronJob.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Event {
    pub metadata: Meta,
    pub involved_object: Meta,
    pub reason: String,
    pub message: String,
    pub count: Option<u32>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Pod {
    pub metadata: Meta,
    pub spec: PodSpec,
    pub status: PodStatus,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct PodSpec {
    pub containers: Vec<Container>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodStatus {
    pub phase: String,
    pub reason: Option<String>,
    pub message: Option<String>,
    pub conditions: Vec<Condition>,
    pub init_container_statuses: Vec<Container>,
    pub container_statuses: Vec<Container>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Container {
    pub name: String,
    pub ready: bool,
    pub state: ContainerState,
    /// How it ended before it was restarted, as it is with `restartPolicy: OnFailure`.
    pub last_state: ContainerState,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct ContainerState {
    pub waiting: Option<Phase>,
    pub running: Option<Phase>,
    pub terminated: Option<Phase>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Phase {
    pub reason: Option<String>,
    pub exit_code: Option<i32>,
}

impl Pod {
    pub const READS: [&str; 16] = [
        "metadata.creationTimestamp",
        "metadata.deletionTimestamp",
        "metadata.ownerReferences",
        "spec.containers.*.name",
        "status.phase",
        "status.conditions.*.type",
        "status.conditions.*.status",
        "status.conditions.*.reason",
        "status.conditions.*.message",
        "status.initContainerStatuses.*.name",
        "status.initContainerStatuses.*.state",
        "status.initContainerStatuses.*.lastState",
        "status.containerStatuses.*.name",
        "status.containerStatuses.*.ready",
        "status.containerStatuses.*.state",
        "status.containerStatuses.*.lastState",
    ];

    pub fn containers(&self) -> impl Iterator<Item = &Container> {
        self.status.init_container_statuses.iter().chain(&self.status.container_statuses)
    }
}

/// A CronJobMonitor without its status, so that a status write does not count as a change.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Monitor {
    pub metadata: Meta,
    pub spec: MonitorSpec,
}

/// A CronJobMonitor's status, without its list of CronJobs.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct MonitorStatusView {
    pub metadata: Meta,
    pub status: MonitorStatus,
}
