//! The reconciles of a CR that is being deleted: its clean-up, the children that Kubernetes will not collect, and
//! then the finalizer. An object of a built-in kind that opts out is wound up here too.

use jiff::Timestamp;
use serde_json::Value;

use super::children::Roster;
use super::emit::{Fate, ending};
use super::{Ending, Halt, Pass, Progress};
use crate::object::record::Record;
use crate::{Keep, Object, Propagation, World, Write, json};

impl<W: World> Pass<'_, W> {
    pub(super) async fn finalize(&mut self) -> Result<Ending, Halt> {
        let stored = self.cr().value();
        if !self.has_finalizer(&stored) {
            return Ok(Ending::Done);
        }
        // A record that cannot be read must not keep a CR from going.
        let _ = self.load_record();
        let mut roster = self.bare_roster();
        let orphans = self.orphans_its_children(&roster).await?;
        let mut skipped = None;
        let mut fate = as_fate(self.clean_up(&mut roster, orphans, &mut skipped).await)?;
        let deadline = self.deadline(&roster);
        let is_late = deadline.is_some_and(|deadline| deadline <= self.world.now());

        let (mut obstacle, mut retained) = (obstacle(&fate), Vec::new());
        if obstacle.is_none() || is_late {
            self.find_former_children(&mut roster).await;
            // Nothing may go until the data is safe, however late it is.
            if !orphans && obstacle.is_some() | skipped.is_some() {
                retained = self.retain_data(&mut roster).await?;
            }
            if let Err(failure) = as_fate(self.delete_children(&roster, orphans).await)? {
                obstacle = Some(failure.message.clone());
                fate = Err(failure);
            }
        }
        let obstacle = obstacle.map(|why| self.scope.secrets.redact(&why));
        if let Some(why) = obstacle.as_ref().filter(|_| !is_late) {
            deadline.iter().for_each(|deadline| self.scope.wake_at(*deadline));
            let fate = fate.map(|_| Progress::Held(format!("deleting: {why}")));
            let (fate, unready) = self.settle_status(fate, false).await?;
            let warning = fate.as_ref().err().map(|failure| self.warning("DeleteError", &failure.message));
            self.report.active_events = Some(warning.into_iter().collect());
            return Ok(ending(fate, unready));
        }
        if let Some(why) = obstacle.or(skipped) {
            let kept =
                if retained.is_empty() { String::new() } else { format!(" (kept: {})", retained.join(", ")) };
            let message = format!("clean-up was given up, and the CR is deleted without it{kept}: {why}");
            self.report.active_events = Some(vec![self.warning("CleanupAbandoned", &message)]);
        }
        self.remove_finalizer().await.map(|()| Ending::Done)
    }

    /// Prunes the children of an object that has lost the labels by which it opted in.
    pub(super) async fn withdraw(&mut self) -> Result<Ending, Halt> {
        let withdraw = async {
            let (progress, roster) = self.prune_all().await?;
            let has_finalizer = self.has_finalizer(&self.cr().value());
            if has_finalizer
                && !self.cleans_up()
                && !roster.owned.values().any(|child| goes_by_our_hand(child))
            {
                self.remove_finalizer().await?;
            }
            Ok(progress)
        };
        let fate = as_fate(withdraw.await)?;
        let fate = self.with_held_deletions(fate);
        let warning = fate.as_ref().err().map(|failure| self.warning("ReconcileError", &failure.message));
        self.report.active_events = Some(warning.into_iter().collect());
        Ok(if matches!(fate, Ok(Progress::Ready)) { Ending::Done } else { ending(fate, None) })
    }

    /// When to give up. The default starts anew for as long as the Pod of a clean-up Job is at work.
    fn deadline(&mut self, roster: &Roster) -> Option<Timestamp> {
        let (on_delete, now) = (&self.steps.on_delete, self.world.now());
        let is_cleaning_up = on_delete.has_default_timeout
            && roster.owned.values().any(|job| on_delete.has_made(job) && has_running_pod(job));
        let rare = self.memory.rare();
        if std::mem::replace(&mut rare.was_cleaning_up, is_cleaning_up) || is_cleaning_up {
            rare.deleting_since = None;
        }
        let since = *rare.deleting_since.get_or_insert(now);
        on_delete
            .timeout
            .filter(|_| !is_cleaning_up)
            .map(|timeout| since.checked_add(timeout).unwrap_or(Timestamp::MAX))
    }

    /// Deletes the children that have no owner reference, and leaves the others to the garbage collector. It
    /// needs no template, so it works for a CR that could never be rendered.
    async fn delete_children(&mut self, roster: &Roster, orphans: bool) -> Result<Progress, Halt> {
        for child in roster.owned.values().filter(|child| !orphans && goes_by_our_hand(child)) {
            self.delete(child, Propagation::Background).await?;
        }
        if roster.owned.values().any(|child| child.ownership.second_owner.is_some()) {
            self.delete_second_owner(if orphans { Propagation::Orphan } else { Propagation::Background })
                .await?;
        }
        roster.blindness().filter(|_| !orphans).map_or(Ok(Progress::Ready), |why| Err(why.clone().into()))
    }

    async fn remove_finalizer(&mut self) -> Result<(), Halt> {
        let (cr, stored) = (self.cr().clone(), self.cr().value());
        let mut released = stored.clone();
        self.set_finalizers(&mut released, false);
        // The operator that the CR has moved to may not have finished.
        if self.world.is_deselected()
            && !self.kind.built_in
            && Record::has_other_finalizer_owner(&stored, &self.operator.name)
        {
            released["metadata"]["finalizers"] = stored["metadata"]["finalizers"].clone();
        }
        let Some(patch) = json::merge_patch(&stored, &released) else { return Ok(()) };
        let written = self.write_cr(Write::Patch(&patch, &cr)).await?;
        Ok(written.map_err(|refusal| format!("cannot remove the finalizer: {refusal}"))?)
    }
}

fn as_fate(result: Result<Progress, Halt>) -> Result<Fate, Halt> {
    match result {
        Ok(progress) => Ok(Ok(progress)),
        Err(Halt::Failed(failure)) => Ok(Err(failure)),
        Err(halt) => Err(halt),
    }
}

fn obstacle(fate: &Fate) -> Option<String> {
    match fate {
        Ok(Progress::Ready) => None,
        Ok(Progress::Unready(why) | Progress::Held(why)) => Some(why.clone()),
        Err(failure) => Some(failure.message.clone()),
    }
}

fn goes_by_our_hand(child: &Object) -> bool {
    child.ownership.is_detached() && child.ownership.keep != Keep::Forever && !child.terminating
}

/// A Pod that cannot be scheduled, or pull its image, counts as active and not as ready.
fn has_running_pod(job: &Object) -> bool {
    let status = &job.value()["status"];
    ["ready", "active"]
        .iter()
        .map(|count| &status[count])
        .find_map(Value::as_u64)
        .is_some_and(|pods| pods > 0)
}
