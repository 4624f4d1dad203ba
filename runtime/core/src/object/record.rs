//! What the runtime must remember of a CR. It is one annotation on the CR itself, so it fits any kind, is
//! restored with the CR, and is absent where there is nothing to remember. Each operator has its own key in it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use orkestra_functions::readiness::{Readiness, readiness};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::event_record::{Position, StoredEvent};
use crate::{json, well_known};

const PATH: [&str; 3] = ["metadata", "annotations", well_known::RECORD];
/// All annotations of an object may take 256 kB.
const PAST_JOBS_BYTES: usize = 100_000;
/// The TTL controller's clock may differ from ours.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_secs(5);

/// One operator's part of the annotation.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Record {
    /// Present if this operator has put the finalizer on the CR.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finalizer: Option<FinalizerOwner>,
    /// The revision of `runtime.cleanup` that last found no reason to delete the CR.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cleanup: Option<String>,
    /// The Jobs that exist or are desired.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub jobs: BTreeMap<String, JobState>,
    /// The other Jobs that have succeeded, oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub past_jobs: Vec<String>,
    /// Which of its `unique` values belong to the CR.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub unique: UniqueRecords,
    /// The CR's own occurrences that a later process could not find otherwise, oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub events: Vec<StoredEvent>,
    /// Which Events it has handled, by the name of the subscription.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub subscriptions: BTreeMap<String, Position>,
    /// The ids of the other objects that the CR may have patched.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub patches: BTreeSet<String>,
    /// How far a staged rollout has got with the CR.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollout: Option<RolloutRecord>,
    /// Keys that a later release has written, which must be preserved.
    #[serde(flatten)]
    other: Map<String, Value>,
}

/// The process that is responsible for the finalizer. The entry's name is not enough: several installations
/// may use the same name and divide the CRs of a kind among them.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct FinalizerOwner {
    pub installation: String,
    /// A hash of the entry's namespace and selectors.
    pub selection: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shard: Option<String>,
}

impl FinalizerOwner {
    /// Whether `other` is the same process, even if it has since been moved or given another selector.
    pub fn is_succeeded_by(&self, other: &Self) -> bool {
        let shards = self.shard.as_ref().zip(other.shard.as_ref());
        shards.is_none_or(|(then, now)| then == now)
            && (self.installation == other.installation || self.selection == other.selection)
    }
}

/// Which revision of the Katalog a CR has, and how it came by it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct RolloutRecord {
    pub revision: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub previous: Option<String>,
    /// The CR's generation when it got the revision, if the rollout watches it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub generation: Option<i64>,
    /// Whether the rollout waits for it to be ready.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub awaited: bool,
    /// Whether it was created during a rollout, and has yet to be ready.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub never_ready: bool,
}

/// The state of each of a CR's `unique` values, by dotted path.
pub type UniqueRecords = BTreeMap<String, UniqueRecord>;

/// What a CR's last reconcile found for one path.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct UniqueRecord {
    /// A hash of the value and the CR's name, so that the record does not apply to a copy of the CR.
    pub digest: String,
    /// Whether the value belongs to this CR.
    pub holds: bool,
    /// The digest of the CR that this one waits or has waited for. It is a digest because that CR may be
    /// another tenant's. It stays after the wait, since a restore may recreate this CR before the other.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<String>,
}

/// How far a Job has got.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "camelCase")]
pub(crate) enum JobState {
    Started,
    Succeeded {
        /// The counts and times in its status that templates read.
        #[serde(default, skip_serializing_if = "Map::is_empty")]
        status: Map<String, Value>,
    },
    Failed {
        reason: String,
        /// When its TTL removes it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        expires: Option<String>,
        /// Whether that is what removed it.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        expired: bool,
    },
}

impl Record {
    /// An operator's record in a CR.
    pub fn read(cr: &Value, operator: &str) -> Result<Self, String> {
        let mut all = all(cr)?;
        // The entry may have been renamed.
        Ok(all.remove(operator).unwrap_or_else(|| Self {
            past_jobs: all.values().flat_map(Self::successes).cloned().collect(),
            jobs: (all.into_values().flat_map(|record| record.jobs))
                .filter(|(_, run)| matches!(run, JobState::Failed { expired: true, .. }))
                .collect(),
            ..Self::default()
        }))
    }

    /// Puts it into a CR, beside those of other operators.
    pub fn write(&self, cr: &mut Value, operator: &str) {
        let mut all = all(cr).unwrap_or_default();
        all.insert(operator.to_owned(), self.clone());
        all.retain(|_, record| *record != Self::default());
        match serde_json::to_string(&all).ok().filter(|_| !all.is_empty()) {
            Some(text) => *json::slot(cr, &PATH) = text.into(),
            None => drop(json::remove(cr, &PATH)),
        }
    }

    /// Whether a CR has the annotation.
    pub fn is_in(cr: &Value) -> bool {
        !json::get(cr, &PATH).is_null()
    }

    /// The CR as templates and reconcilers see it: without the record, and without the labels that change
    /// with a parent's Katalog. A template that copies the CR's metadata into a Pod would otherwise restart
    /// that Pod whenever those change. A CR that was never reconciled has no status, whatever its CRD's default.
    pub fn hidden_in(mut cr: Value) -> Value {
        if cr["status"]["observedGeneration"] == well_known::UNOBSERVED_GENERATION {
            json::remove(&mut cr, &["status", "observedGeneration"]);
            json::map(&mut cr).retain(|key, value| key != "status" || *value != serde_json::json!({}));
        }
        json::remove(&mut cr, &PATH);
        if let Some(labels) = cr.pointer_mut("/metadata/labels").and_then(Value::as_object_mut) {
            labels.retain(|key, _| key == well_known::SHARD || !well_known::is_unhashed(key));
        }
        cr
    }

    /// Whether another operator has put the finalizer on a CR too.
    pub fn has_other_finalizer_owner(cr: &Value, operator: &str) -> bool {
        all(cr)
            .unwrap_or_default()
            .iter()
            .any(|(name, record)| name != operator && record.finalizer.is_some())
    }

    /// Forgets a Job that is deleted and no longer desired. If it had succeeded, only its name is remembered.
    pub fn retire(&mut self, job: &str) {
        if let Some(JobState::Succeeded { .. }) = self.jobs.remove(job) {
            self.past_jobs.push(job.to_owned());
        }
        while self.past_jobs.iter().map(|name| name.len() + 3).sum::<usize>() > PAST_JOBS_BYTES {
            self.past_jobs.remove(0);
        }
    }

    /// Records that a Job is desired again, and returns whether it succeeded in the past.
    pub fn recall(&mut self, job: &str) -> bool {
        let Some(at) = self.past_jobs.iter().position(|past| past == job) else { return false };
        self.jobs.insert(self.past_jobs.remove(at), JobState::Succeeded { status: Map::new() });
        true
    }

    fn successes(&self) -> impl Iterator<Item = &String> {
        let current = self.jobs.iter().filter(|(_, run)| matches!(run, JobState::Succeeded { .. }));
        self.past_jobs.iter().chain(current.map(|(name, _)| name))
    }
}

fn all(cr: &Value) -> Result<BTreeMap<String, Record>, String> {
    let Some(text) = json::get(cr, &PATH).as_str() else { return Ok(BTreeMap::new()) };
    serde_json::from_str(text).map_err(|error| {
        format!("the annotation {} cannot be read ({error}); correct or remove it", well_known::RECORD)
    })
}

impl JobState {
    /// The state of a live Job.
    pub fn of(job: &Value) -> Self {
        // A Job that is being deleted keeps its result, but `readiness` would report it as waiting.
        let mut job = job.clone();
        json::remove(&mut job, &["metadata", "deletionTimestamp"]);
        match readiness(&job, false) {
            Readiness::Waiting(_) => Self::Started,
            Readiness::Ready => {
                let status = job["status"].as_object().cloned().unwrap_or_default();
                let is_kept =
                    |key: &str| ["succeeded", "failed", "startTime", "completionTime"].contains(&key);
                Self::Succeeded { status: status.into_iter().filter(|(key, _)| is_kept(key)).collect() }
            }
            Readiness::Failed(why) => {
                let expires = expiry(&job).map(|time| time.to_string());
                Self::Failed { reason: json::shorten(&why, 200), expires, expired: false }
            }
        }
    }

    /// The state to keep once the Job is deleted, or `None` if it must run again. `was_watched` says that a
    /// watch showed this to be the Job's final state.
    pub fn after_removal(self, was_watched: bool, now: Timestamp) -> Option<Self> {
        match self {
            Self::Started => (!was_watched).then_some(self),
            Self::Failed { reason, expires, expired } => {
                let expiry = expires.as_ref().and_then(|time| time.parse::<Timestamp>().ok());
                let expired =
                    expired || expiry.is_some_and(|expiry| expiry.duration_since(now) <= CLOCK_SKEW);
                expired.then_some(Self::Failed { reason, expires, expired })
            }
            Self::Succeeded { .. } => Some(self),
        }
    }
}

fn expiry(job: &Value) -> Option<Timestamp> {
    let from_annotation = || json::text(job, &["metadata", "annotations", well_known::TTL]).parse().ok();
    let seconds = job["spec"]["ttlSecondsAfterFinished"].as_i64().or_else(from_annotation)?;
    let conditions = job["status"]["conditions"].as_array()?.iter();
    let times =
        conditions.map(|one| &one["lastTransitionTime"]).chain([&job["metadata"]["creationTimestamp"]]);
    let finished = times.filter_map(|time| time.as_str()?.parse::<Timestamp>().ok()).max()?;
    finished.checked_add(SignedDuration::from_secs(seconds)).ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_stored_form_is_pinned_and_keeps_what_it_does_not_know() {
        let text = r#"{"a":{"finalizer":{"installation":"i","selection":"l","shard":"s"},"cleanup":"r","jobs":{"x":{"state":"started"},"y":{"state":"succeeded"}},"pastJobs":["z"],"later":1},"b":{"cleanup":"r"}}"#;
        let mut cr = json!({"metadata": {"annotations": {well_known::RECORD: text}}});
        Record::read(&cr, "a").unwrap().write(&mut cr, "a");
        assert_eq!(json::text(&cr, &PATH), text);
        assert_eq!(Record::read(&cr, "renamed").unwrap().past_jobs, ["z", "y"]);
        ["a", "b"].iter().for_each(|operator| Record::default().write(&mut cr, operator));
        assert!(!Record::is_in(&cr));
    }

    #[test]
    fn templates_do_not_see_the_labels_that_change_with_a_parents_katalog() {
        let labels =
            json!({well_known::REVISION: "r", well_known::KINDS: "k", well_known::CHILD: "c", "team": "a"});
        let seen = Record::hidden_in(json!({"metadata": {"labels": labels}}));
        assert_eq!(seen["metadata"]["labels"], json!({"team": "a"}));
    }

    #[test]
    fn a_renamed_entry_knows_the_failed_job_that_its_ttl_removed() {
        let text =
            r#"{"a":{"jobs":{"x":{"state":"failed","reason":"r","expired":true},"y":{"state":"started"}}}}"#;
        let cr = json!({"metadata": {"annotations": {well_known::RECORD: text}}});
        assert_eq!(Vec::from_iter(Record::read(&cr, "renamed").unwrap().jobs.into_keys()), ["x"]);
    }

    #[test]
    fn only_a_job_that_a_person_removed_without_success_runs_again() {
        let at = |time: &str| format!("2030-01-01T{time}Z");
        let job = |ending: &str| {
            let conditions =
                [json!({"type": ending, "status": "True", "lastTransitionTime": at("10:00:00")})];
            let spec = json!({"ttlSecondsAfterFinished": 60});
            JobState::of(
                &json!({"apiVersion": "batch/v1", "kind": "Job", "spec": spec, "status": {"conditions": conditions}}),
            )
        };
        for (ending, was_watched, now, runs_again) in [
            ("Complete", true, "10:00:01", false),
            ("Failed", true, "10:00:30", true),
            ("Failed", false, "10:00:30", true),
            ("Failed", true, "10:00:59", false),
            ("Suspended", true, "10:00:00", true),
            ("Suspended", false, "10:00:00", false),
        ] {
            let left = job(ending).after_removal(was_watched, at(now).parse().unwrap());
            assert_eq!(left.is_none(), runs_again, "{ending} {was_watched} {now}");
        }
    }

    #[test]
    fn the_oldest_successes_go_before_the_annotation_is_full() {
        let mut record = Record::default();
        for number in 0..2000 {
            let name = format!("{number:063}");
            record.jobs.insert(name.clone(), JobState::Succeeded { status: Map::new() });
            record.retire(&name);
        }
        assert_eq!(record.past_jobs.len(), 1515);
        assert!(record.recall(&format!("{:063}", 1999)) && !record.recall(&format!("{:063}", 0)));
    }
}
