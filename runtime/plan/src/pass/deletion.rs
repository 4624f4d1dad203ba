//! The passes of a CR that is being deleted: `onDelete`, the children that Kubernetes will not
//! collect, and then the finalizer.

use jiff::Timestamp;
use serde_json::Value;

use super::children::{Roster, Standing, Target, is_running_job, progress};
use super::emit::ending;
use super::{Ending, Halt, Pass, Progress};
use crate::steps::Entry;
use crate::{Keep, Object, World, Write, json};

impl<W: World> Pass<'_, W> {
    pub(super) async fn finalize(&mut self) -> Result<Ending, Halt> {
        let stored = self.cr().value();
        let mut released = stored.clone();
        self.set_finalizers(&mut released, false);
        let Some(release) = json::merge_patch(&stored, &released) else { return Ok(Ending::Done) };

        let now = self.world.now();
        let since = *self.memory.rare().deleting_since.get_or_insert(now);
        let deadline =
            self.steps.on_delete.timeout.map(|timeout| since.checked_add(timeout).unwrap_or(Timestamp::MAX));
        let mut roster = self.bare_roster();
        let orphans = self.orphans_its_children(&stored, &roster);
        let mut fate = match self.clean_up(&mut roster, orphans).await {
            Ok(progress) => Ok(progress),
            Err(Halt::Failed(failure)) => Err(failure),
            Err(halt) => return Err(halt),
        };
        let obstacle = |fate: &super::emit::Fate| match fate {
            Ok(Progress::Ready) => None,
            Ok(Progress::Unready(why) | Progress::Held(why)) => Some(why.clone()),
            Err(failure) => Some(failure.message.clone()),
        };
        // Nothing can be created in a Namespace that is going, so waiting would only hold it up.
        let gives_up = |why: &String| {
            deadline.is_some_and(|deadline| deadline <= now) || why.contains("because it is being terminated")
        };
        if obstacle(&fate).as_ref().is_none_or(gives_up) && !orphans {
            match self.delete_detached(&roster).await {
                Err(Halt::Failed(failure)) => fate = Err(failure),
                other => other?,
            }
        }
        let why = obstacle(&fate).map(|why| self.scope.secrets.redact(&why));
        if why.as_ref().is_some_and(|why| !gives_up(why)) {
            deadline.iter().for_each(|deadline| self.scope.wake_at(*deadline));
            let fate = fate.map(|_| Progress::Held(format!("deleting: {}", why.unwrap_or_default())));
            let (fate, unready) = self.settle_status(fate, false).await?;
            self.report.holding = Some(
                fate.as_ref()
                    .err()
                    .map(|failure| self.warning("DeleteError", &failure.message))
                    .into_iter()
                    .collect(),
            );
            return Ok(ending(fate, unready));
        }
        if let Some(why) = why {
            let message = format!("clean-up was given up, and the CR is deleted without it: {why}");
            self.report.holding = Some(vec![self.warning("CleanupAbandoned", &message)]);
        }
        let cr = self.cr().clone();
        self.write_cr(Write::Patch(&release, &cr))
            .await?
            .map_err(|refusal| format!("cannot remove the finalizer: {refusal}"))?;
        Ok(Ending::Done)
    }

    /// Whether the CR was deleted with `--cascade=orphan`. The garbage collector soon takes that finalizer
    /// off, so we remember it; if we never saw it, the owner references that went with it tell.
    fn orphans_its_children(&mut self, cr: &Value, roster: &Roster) -> bool {
        let mut finalizers = cr["metadata"]["finalizers"].as_array().into_iter().flatten();
        let mut custodies = roster.owned.values().map(|child| &child.custody);
        let orphans = &mut self.memory.rare().orphans;
        *orphans |= finalizers.any(|finalizer| finalizer == "orphan")
            || custodies.any(|custody| custody.controller.is_none() && !custody.detached);
        *orphans
    }

    async fn clean_up(&mut self, roster: &mut Roster, orphans: bool) -> Result<Progress, Halt> {
        let progress = self.run_on_delete(roster, orphans).await?;
        if progress == Progress::Ready {
            self.clean_up_by_code().await?;
        }
        Ok(progress)
    }

    async fn run_on_delete(&mut self, roster: &mut Roster, orphans: bool) -> Result<Progress, Halt> {
        let on_delete = &self.steps.on_delete;
        if !on_delete.has_work() {
            return Ok(Progress::Ready);
        }
        // What cannot be prepared is withheld, and fails only those steps that read it.
        let _ = self.prepare().await;
        if !on_delete.when.hold(&self.scope)? {
            return Ok(Progress::Ready);
        }
        match self.memory.rare().on_delete_results.clone() {
            Some(results) => self.scope.set("external", results),
            None => {
                self.call_all(&on_delete.calls).await?;
                self.memory.rare().on_delete_results = Some(self.scope.data()["external"].clone());
            }
        }
        for entry in &on_delete.jobs {
            for target in self.wanted_targets(entry, roster)? {
                let standing = self.run_job(entry, &target, roster).await?;
                if standing != Standing::Ready {
                    return progress(&[standing]);
                }
            }
        }
        for (conditions, entries) in on_delete.groups.iter().filter(|_| !orphans) {
            let standings = if conditions.hold(&self.scope)? {
                self.delete_group(entries, roster).await?
            } else {
                Vec::new()
            };
            if !standings.is_empty() {
                return progress(&standings);
            }
        }
        Ok(Progress::Ready)
    }

    fn wanted_targets(&mut self, entry: &Entry, roster: &Roster) -> Result<Vec<Target>, String> {
        let named = self.name_all(entry, &Ok(true), &mut self.steps.family.max_children.clone(), roster);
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
        let made_by = |entry: &Entry, job: &Object| job.custody.entry.as_deref() == Some(&entry.label);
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
                || self.delete(&job, Write::Delete(&job)).await?.is_some()
            {
                return Ok(Standing::Held(format!("{} waits for {job} to give up its name", entry.label)));
            }
            roster.update(&target.id, None);
        }
        if !roster.owned.contains_key(&target.id)
            && !self.create(entry, target, Keep::Forever, roster).await?
        {
            let place = &target.place;
            let found = self
                .world
                .fetch(place)
                .await
                .map_err(|refusal| format!("cannot read {place}: {refusal}"))?
                .ok_or(Halt::Stale)?;
            if found.belongs_to(&self.cr().uid) {
                return Err(Halt::Stale);
            }
            let left_by_namesake = made_by(entry, &found)
                && found.custody.operator.as_deref() == Some(&self.operator.label)
                && !is_running_job(&found)
                && self.living_owner(&found).await?.is_none();
            if !left_by_namesake {
                return Err(format!("{found} already exists and was not made for this CR").into());
            }
            self.delete(&found, Write::Delete(&found)).await?;
            return Err(Halt::Stale);
        }
        Ok(roster.live(target).map_or(Standing::Ready, |job| self.standing(entry, target, job)))
    }

    /// Deletes a group of children, and returns those that are still there.
    async fn delete_group(&mut self, entries: &[Entry], roster: &mut Roster) -> Result<Vec<Standing>, Halt> {
        let mut left = Vec::new();
        for entry in entries {
            for target in self.wanted_targets(entry, roster)? {
                let Some(child) =
                    roster.owned.get(&target.id).filter(|child| child.custody.keep != Keep::Forever).cloned()
                else {
                    continue;
                };
                if child.terminating
                    || self.delete(&child, Write::DeleteInForeground(&child)).await?.is_some()
                {
                    left.push(Standing::Held(format!("{child} is being deleted")));
                }
            }
        }
        Ok(left)
    }

    /// Deletes the children that have no owner reference. It needs no template, so it works for a CR
    /// that could never be rendered.
    async fn delete_detached(&mut self, roster: &Roster) -> Result<(), Halt> {
        for child in roster.owned.values() {
            if child.custody.detached && child.custody.keep != Keep::Forever && !child.terminating {
                self.delete(child, Write::Delete(child)).await?;
            }
        }
        roster.blindness().map_or(Ok(()), |why| Err(why.clone().into()))
    }
}
