//! Runs each Job once. The CR records how far each has got, and that record stands in for a Job that is gone.

use std::sync::Arc;

use serde_json::{Value, json};

use super::roster::id_of;
use super::{Roster, Standing, Target};
use crate::object::record::JobState;
use crate::operator::steps::Entry;
use crate::reconcile::{Halt, Pass, Verb};
use crate::{Object, ObjectRef, Propagation, Reads, World, json, schema, well_known};

/// A Job of `onDelete` may have the name of an ordinary one.
const ON_DELETE: &str = "onDelete:";
const TTL: [&str; 2] = ["spec", "ttlSecondsAfterFinished"];
const WITHHELD_TTL: [&str; 3] = ["metadata", "annotations", well_known::TTL];

impl<W: World> Pass<'_, W> {
    /// Brings the record of this reconcile up to date with the Jobs that exist and those that have gone.
    pub(super) fn review_jobs(&mut self, roster: &mut Roster) {
        if !roster.can_read_jobs() {
            return;
        }
        let deleted = self.world.take_deleted_jobs();
        let sees_every_state = deleted.is_none();
        if let Some(deleted) = deleted.filter(|deleted| !deleted.is_empty()) {
            self.memory.rare().deleted_jobs.extend(deleted);
        }
        let deleted = self.memory.rare_if_any().map(|rare| rare.deleted_jobs.clone()).unwrap_or_default();
        let jobs = roster.owned.values().filter(|child| child.kind().is_job());
        // One that has finished and is being deleted is as good as gone.
        let (going, live): (Vec<_>, _) = jobs.partition(|job| job.terminating && !is_running_job(job));
        let [deleted, live] = [deleted.iter().chain(going).collect(), live].map(|jobs: Vec<_>| {
            Vec::from_iter(jobs.into_iter().map(|job| (self.key_of(job), JobState::of(&job.value()))))
        });
        for (key, run) in deleted.iter().chain(&live) {
            // A success is final, even if a copy of the Job is restored without its status.
            if !matches!(self.record.jobs.get(key), Some(JobState::Succeeded { .. })) {
                self.record.jobs.insert(key.clone(), run.clone());
            }
        }
        let retried = self.retried_job().to_owned();
        let has = |jobs: &[(String, JobState)], key: &str| jobs.iter().any(|(own, _)| own == key);
        roster.removed_jobs.clear();
        for (key, run) in std::mem::take(&mut self.record.jobs) {
            if has(&live, &key) {
                self.record.jobs.insert(key, run);
                continue;
            }
            let Some(place) = self.place_of_job(&key) else { continue };
            let is_retried = place.name == retried && !matches!(run, JobState::Succeeded { .. });
            let was_watched = sees_every_state || has(&deleted, &key);
            let Some(run) = run.after_removal(was_watched, self.world.now()).filter(|_| !is_retried) else {
                continue;
            };
            if key.starts_with(ON_DELETE) == self.cr().terminating {
                let id = id_of(&place.kind.type_ref, &place.key());
                roster.removed_jobs.extend(stand_in(&place, &run).map(|job| (id, job)));
            }
            self.record.jobs.insert(key, run);
        }
    }

    /// Whether a Job that does not exist must not be made, because it has been.
    pub(in crate::reconcile) async fn has_run(
        &mut self,
        entry: &Entry,
        target: &Target,
        roster: &mut Roster,
    ) -> Result<bool, String> {
        if !target.place.kind.is_job() {
            return Ok(false);
        }
        let key = self.key(&target.place, entry.outlives_cr);
        if self.record.recall(&key) {
            self.review_jobs(roster);
            // Whatever reads the children has yet to see it.
            self.report.again = true;
        }
        // It may only have left our watch.
        let is_in_doubt = roster.removed_jobs.contains_key(&target.id)
            && self.record.jobs.get(&key) == Some(&JobState::Started);
        if is_in_doubt && self.fetch(&target.place).await?.is_some() {
            self.record.jobs.remove(&key);
            roster.removed_jobs.remove(&target.id);
        }
        Ok(roster.removed_jobs.contains_key(&target.id))
    }

    /// Stores how far the Jobs have got, and only then lets the TTL remove those that have finished.
    pub(in crate::reconcile) async fn record_jobs(&mut self, roster: &mut Roster) -> Result<(), Halt> {
        if !roster.can_read_jobs() {
            return Ok(());
        }
        let retried = self.retried_job().to_owned();
        let has_failed = |job: &Object| {
            job.kind().is_job() && matches!(JobState::of(&job.value()), JobState::Failed { .. })
        };
        let failed = roster.owned.iter().find(|(_, job)| job.name() == retried && has_failed(job));
        if let Some((id, job)) = failed.map(|(id, job)| (id.clone(), job.clone())) {
            roster.update(&id, self.delete(&job, Propagation::Background).await?);
            self.report.again = true;
        }
        self.review_jobs(roster);
        match self.save_record(!retried.is_empty()).await {
            Err(Halt::Failed(failure)) => {
                self.defer(Standing::Error(format!(
                    "cannot record which Jobs have run: {}",
                    failure.message
                )));
                return Ok(());
            }
            saved => saved?,
        }
        if let Some(rare) = self.memory.rare_if_any() {
            rare.deleted_jobs.clear();
        }
        let is_ordinary =
            |job: &Object| job.kind().is_job() && !job.terminating && !self.steps.on_delete.has_made(job);
        let jobs: Vec<_> = roster
            .owned
            .iter()
            .filter(|(_, job)| is_ordinary(job))
            .map(|(id, job)| (id.clone(), job.clone()))
            .collect();
        for (id, job) in jobs {
            let stored = job.value();
            let mut wanted = stored.clone();
            if is_running_job(&job) {
                withhold_ttl(&mut wanted)
            } else {
                release_ttl(&mut wanted)
            }
            if let Some(patch) = json::merge_patch(&stored, &wanted) {
                roster.update(&id, Some(self.patch_child(&job, &patch, Verb::Updated).await?));
            }
        }
        Ok(())
    }

    /// Shortens the record of the Jobs that are gone and that no entry names.
    pub(super) fn retire_jobs(&mut self, roster: &mut Roster) {
        self.review_jobs(roster);
        let unnamed = roster.removed_jobs.iter().filter(|(id, _)| !roster.names(id));
        for key in Vec::from_iter(unnamed.map(|(_, job)| self.key(&ObjectRef::of(job), false))) {
            // One whose end is not known may be wanted again, and must not run a second time then.
            if self.record.jobs.get(&key) != Some(&JobState::Started) {
                self.record.retire(&key);
            }
        }
    }

    /// The name of the Job that a person wants to be run again, or nothing.
    fn retried_job(&self) -> &str {
        json::text(self.scope.data(), &["metadata", "annotations", well_known::RETRY])
    }

    fn key_of(&self, job: &Object) -> String {
        self.key(&ObjectRef::of(job), self.steps.on_delete.has_made(job))
    }

    /// It has no namespace where that is the CR's, which a restore may change.
    fn key(&self, job: &ObjectRef, cleans_up: bool) -> String {
        let key = if job.namespace == self.cr().namespace() { job.name.clone() } else { job.key() };
        if cleans_up { format!("{ON_DELETE}{key}") } else { key }
    }

    fn place_of_job(&self, key: &str) -> Option<ObjectRef> {
        let key = key.strip_prefix(ON_DELETE).unwrap_or(key);
        let (namespace, name) = key.split_once('/').unwrap_or((self.cr().namespace(), key));
        super::checked_place(&schema::built_in_named("Job")?, namespace, name).ok()
    }
}

impl Roster {
    fn can_read_jobs(&self) -> bool {
        self.kinds.iter().flatten().any(|kind| kind.is_job())
    }
}

/// A Job with the status that the removed one had.
fn stand_in(place: &ObjectRef, run: &JobState) -> Option<Arc<Object>> {
    let condition = |name: &str, message: &str| json!([{"type": name, "status": "True", "message": message}]);
    let failed = |what: &str| {
        let message =
            format!("{what}; to run it again, annotate the CR with {}={}", well_known::RETRY, place.name);
        json!({"failed": 1, "conditions": condition("Failed", &message)})
    };
    let status = match run {
        JobState::Succeeded { status } => {
            let mut all = json!({"succeeded": 1, "conditions": condition("Complete", "")});
            json::map(&mut all).extend(status.clone());
            all
        }
        JobState::Failed { reason, .. } => failed(&format!("{reason}, and its TTL has removed it")),
        JobState::Started => {
            failed("it was removed while the runtime was not watching, so its outcome is unknown")
        }
    };
    let job = json!({"metadata": {"name": place.name, "namespace": place.namespace}, "status": status});
    Object::decode(&place.kind, &job.to_string(), &Reads::whole()).ok().map(Arc::new)
}

/// Moves a Job's TTL aside, so that it cannot remove the Job before we have seen how it ended.
pub(super) fn withhold_ttl(job: &mut Value) {
    // If it has both, an admission webhook insists on a TTL.
    if json::get(job, &WITHHELD_TTL).is_null()
        && let Some(seconds) = json::get(job, &TTL).as_u64()
    {
        json::remove(job, &TTL);
        *json::slot(job, &WITHHELD_TTL) = seconds.to_string().into();
    }
}

fn release_ttl(job: &mut Value) {
    if let Ok(seconds) = json::text(job, &WITHHELD_TTL).parse::<u32>() {
        json::remove(job, &WITHHELD_TTL);
        *json::slot(job, &TTL) = seconds.into();
    }
}

/// An entry's next Job waits for its last, which is neither pruned nor run beside it.
pub(super) fn previous_job(entry: &Entry, target: &Target, roster: &Roster) -> Option<Standing> {
    let is_previous = |(id, child): &(&String, &Arc<Object>)| {
        child.ownership.entry.as_deref() == Some(&entry.label) && !roster.names(id) && is_running_job(child)
    };
    let (_, running) = roster.owned.iter().filter(|_| target.place.kind.is_job()).find(is_previous)?;
    Some(Standing::Held(format!("{} waits for {running} to finish", target.place)))
}

pub(in crate::reconcile) fn is_running_job(child: &Object) -> bool {
    child.kind().is_job() && JobState::of(&child.value()) == JobState::Started
}
