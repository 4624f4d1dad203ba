//! The clean-up of a CR: the calls, Jobs and groups of `onDelete`, and then a typed reconciler's own.

use serde_json::json;

use super::children::{Roster, Standing, Target, is_running_job, progress};
use super::{Halt, Pass, Progress};
use crate::operator::steps::Entry;
use crate::{Keep, Object, Propagation, World};

/// What the server says of any creation in a Namespace that is being deleted.
const NAMESPACE_IS_GOING: &str = "because it is being terminated";

impl<W: World> Pass<'_, W> {
    /// `skipped` is set to why the Jobs are given up, if they are.
    pub(super) async fn clean_up(
        &mut self,
        roster: &mut Roster,
        orphans: bool,
        skipped: &mut Option<String>,
    ) -> Result<Progress, Halt> {
        let progress = self.run_on_delete(roster, orphans, skipped).await?;
        if progress == Progress::Ready {
            self.clean_up_by_code().await?;
        }
        Ok(progress)
    }

    async fn run_on_delete(
        &mut self,
        roster: &mut Roster,
        orphans: bool,
        skipped: &mut Option<String>,
    ) -> Result<Progress, Halt> {
        let on_delete = &self.steps.on_delete;
        if !on_delete.has_work() {
            return Ok(Progress::Ready);
        }
        // What cannot be prepared is withheld, and fails only those steps that read it.
        let _ = self.prepare().await;
        if !on_delete.when.are_true(&self.scope)? {
            return Ok(Progress::Ready);
        }
        match self.memory.rare().on_delete_results.clone() {
            Some(results) => self.scope.set("external", results),
            None => {
                self.call_all(&on_delete.calls).await?;
                self.memory.rare().on_delete_results = Some(self.scope.data()["external"].clone());
            }
        }
        match self.run_jobs(roster).await {
            // No Job can be made there, so waiting would only hold the Namespace up.
            Err(Halt::Failed(failure)) if failure.message.contains(NAMESPACE_IS_GOING) => {
                *skipped = Some(failure.message)
            }
            Ok(Standing::Ready) => {}
            Ok(standing) => {
                self.record_jobs(roster).await?;
                return progress(&[standing]);
            }
            Err(halt) => return Err(halt),
        }
        for (conditions, entries) in on_delete.groups.iter().filter(|_| !orphans) {
            let standings = if conditions.are_true(&self.scope)? {
                self.delete_group(entries, roster).await?
            } else {
                Vec::new()
            };
            if !standings.is_empty() {
                return progress(&standings);
            }
        }
        // A typed clean-up may outlast the Jobs.
        if self.code_cleans_up() {
            self.record_jobs(roster).await?;
        }
        Ok(Progress::Ready)
    }

    /// Returns where the first Job stands that has not succeeded.
    async fn run_jobs(&mut self, roster: &mut Roster) -> Result<Standing, Halt> {
        for entry in &self.steps.on_delete.jobs {
            for target in self.wanted_targets(entry, roster)? {
                let standing = self.run_job(entry, &target, roster).await?;
                if standing != Standing::Ready {
                    return Ok(standing);
                }
            }
        }
        Ok(Standing::Ready)
    }

    fn wanted_targets(&mut self, entry: &Entry, roster: &Roster) -> Result<Vec<Target>, String> {
        let named = self.name_all(entry, &Ok(true), &mut self.steps.children.max_children.clone(), roster);
        match named.obstacle {
            Some(Standing::Error(error)) => Err(error),
            _ => Ok(named.targets.into_iter().filter(|target| target.wanted).collect()),
        }
    }

    /// The Job has no owner reference, so that no way of deleting the CR takes it along.
    async fn run_job(
        &mut self,
        entry: &Entry,
        target: &Target,
        roster: &mut Roster,
    ) -> Result<Standing, Halt> {
        let (place, made_by) = (&target.place, |entry: &Entry, job: &Object| {
            job.ownership.entry.as_deref() == Some(&entry.label)
        });
        if let Some(job) = roster.owned.get(&target.id).filter(|job| !made_by(entry, job)).cloned() {
            if self.steps.on_delete.jobs.iter().any(|other| made_by(other, &job)) {
                return Err(self
                    .scope
                    .error(entry.span, &format!("an earlier entry names {job} too"))
                    .into());
            }
            // An ordinary child has the name, and its success says nothing of the clean-up.
            if is_running_job(&job)
                || job.terminating
                || self.delete(&job, Propagation::Background).await?.is_some()
            {
                return Ok(Standing::Held(format!("{} waits for {job} to give up its name", entry.label)));
            }
            roster.update(&target.id, None);
        }
        let has_run = self.has_run(entry, target, roster).await?;
        if !has_run
            && !roster.owned.contains_key(&target.id)
            && !self.create(entry, target, Keep::Forever, roster).await?
        {
            let found = self.fetch(place).await?.ok_or(Halt::Stale)?;
            if found.belongs_to(&self.cr().uid) {
                return Err(Halt::Stale);
            }
            let left_by_namesake = made_by(entry, &found)
                && found.ownership.operator.as_deref() == Some(&self.operator.label)
                && !is_running_job(&found)
                && self.living_owner(&found).await?.is_none();
            if !left_by_namesake {
                return Err(format!("{found} already exists and was not made for this CR").into());
            }
            self.delete(&found, Propagation::Background).await?;
            return Err(Halt::Stale);
        }
        let standing = roster.live(target).map_or(Standing::Ready, |job| self.standing(entry, target, job));
        // It may have gone with its Namespace, and then no retry can follow.
        if has_run
            && standing != Standing::Ready
            && let Err(refusal) =
                self.world.dry_run_create(place, &json!({"metadata": {"name": place.name}})).await
            && refusal.message.contains(NAMESPACE_IS_GOING)
        {
            return Err(format!("cannot create {place}: {refusal}").into());
        }
        Ok(standing)
    }

    /// Deletes a group of children, and returns those that are still there.
    async fn delete_group(&mut self, entries: &[Entry], roster: &mut Roster) -> Result<Vec<Standing>, Halt> {
        let mut left = Vec::new();
        for entry in entries {
            for target in self.wanted_targets(entry, roster)? {
                let Some(child) = roster
                    .owned
                    .get(&target.id)
                    .filter(|child| child.ownership.keep != Keep::Forever)
                    .cloned()
                else {
                    continue;
                };
                let now = if child.terminating {
                    Some(child)
                } else {
                    self.delete(&child, Propagation::Foreground).await?
                };
                left.extend(now.iter().map(|child| Standing::Held(format!("{child} is being deleted"))));
                roster.update(&target.id, now);
            }
        }
        Ok(left)
    }
}
