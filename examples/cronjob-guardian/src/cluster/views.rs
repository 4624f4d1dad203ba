//! As much of each built-in kind as is read. `READS` names the same fields for the caches.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;

use crate::model::Ref;
use crate::schedule::Schedule;

/// Labels or annotations. A map of even one would take over 500 bytes.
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
    pub status: CronJobState,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CronJobSpec {
    pub schedule: String,
    pub time_zone: Option<String>,
    pub suspend: bool,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CronJobState {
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

    pub fn next_run(&self, now: Timestamp) -> Option<Timestamp> {
        self.schedule().ok().filter(|_| !self.spec.suspend)?.next_after(now)
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Job {
    pub metadata: Meta,
    pub spec: JobSpec,
    pub status: JobState,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct JobSpec {
    pub suspend: bool,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct JobState {
    pub start_time: Option<Timestamp>,
    pub completion_time: Option<Timestamp>,
    pub active: u32,
    pub succeeded: u32,
    pub failed: u32,
    /// The uids of Pods that have ended and are in none of the counts yet, by outcome.
    pub uncounted_terminated_pods: BTreeMap<String, Vec<String>>,
    pub conditions: Vec<Condition>,
}

impl JobState {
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
    pub const READS: [&str; 15] = [
        "metadata.labels",
        "metadata.annotations",
        "metadata.creationTimestamp",
        "metadata.ownerReferences",
        "spec.suspend",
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

    /// The condition that ends it. A failed Pod does not: the Job may yet succeed.
    pub fn end(&self) -> Option<&Condition> {
        let ends = |one: &&Condition| one.status == "True" && matches!(&*one.type_, "Complete" | "Failed");
        self.status.conditions.iter().find(ends)
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Pod {
    pub metadata: Meta,
    pub spec: PodSpec,
    pub status: PodState,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct PodSpec {
    pub containers: Vec<Container>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodState {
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
    pub const READS: [&str; 13] = [
        "metadata.creationTimestamp",
        "metadata.ownerReferences",
        "spec.containers.*.name",
        "status.phase",
        "status.conditions.*.type",
        "status.conditions.*.status",
        "status.conditions.*.reason",
        "status.conditions.*.message",
        "status.initContainerStatuses.*.name",
        "status.initContainerStatuses.*.state",
        "status.containerStatuses.*.name",
        "status.containerStatuses.*.ready",
        "status.containerStatuses.*.state",
    ];

    pub fn containers(&self) -> impl Iterator<Item = &Container> {
        self.status.init_container_statuses.iter().chain(&self.status.container_statuses)
    }
}
