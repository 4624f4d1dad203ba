//! Deletes the children that no entry wants any more, or lets go of those that stay.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::jobs::is_running_job;
use super::ownership::with_child;
use super::replacement::{Shortfall, Unwanted, refers_to};
use super::stamp::Marks;
use super::{Roster, Standing};
use crate::object::Share;
use crate::operator::steps::Entry;
use crate::reconcile::{Halt, Pass};
use crate::{Keep, ObjectRef, Propagation, World};

impl<W: World> Pass<'_, W> {
    /// Returns the errors, each of which costs only its own child.
    pub(super) async fn prune(
        &mut self,
        entries: &[Entry],
        roster: &mut Roster,
    ) -> Result<Vec<Standing>, Halt> {
        let targets = || roster.entries.iter().flat_map(|named| &named.targets);
        let claimed: HashSet<_> =
            targets().filter(|target| target.wanted || !target.managed).map(|target| &target.id).collect();
        let unwanted: Vec<_> = (roster.owned.iter())
            .filter(|(id, child)| !claimed.contains(id) && !child.terminating)
            .map(|(id, child)| (id.clone(), child.clone()))
            .collect();
        let missing = roster
            .unwritten
            .iter()
            .map(|(_, target)| target)
            .filter(|one| !roster.owned.contains_key(&one.id));
        let missing: HashSet<_> = missing.map(|target| target.id.clone()).collect();
        let shortfall = (!missing.is_empty())
            .then(|| Shortfall { wanted: claimed.into_iter().cloned().collect(), missing });
        let before = self.memory.rare_if_any().and_then(|rare| rare.shortfall.take());
        if shortfall.is_some() {
            self.memory.rare().shortfall = shortfall;
        }

        let (mut errors, mut outdated) = (Vec::new(), HashMap::new());
        for (id, child) in unwanted {
            let is_of_unknown_entry = self.steps.is_from_earlier_revision(&child);
            let unwanted =
                Unwanted { id: &id, child: &child, is_named: roster.names(&id), is_of_unknown_entry };
            if entries
                .iter()
                .zip(&roster.entries)
                .any(|(entry, named)| unwanted.may_be_unlisted_by(entry, named, roster))
            {
                continue;
            }
            let dismiss = async {
                let is_needed =
                    self.is_still_needed(&unwanted, entries, roster, before.as_ref(), &mut outdated).await?;
                self.dismiss(&unwanted, is_needed, entries, roster).await
            };
            match dismiss.await {
                Err(Halt::Failed(failure)) => errors.push(Standing::Error(failure.message)),
                dismissed => dismissed?,
            }
        }
        Ok(errors)
    }

    /// Whether its replacement is missing, or a child that could not be updated still refers to it. `outdated`
    /// keeps those that have been read.
    async fn is_still_needed(
        &mut self,
        unwanted: &Unwanted<'_>,
        entries: &[Entry],
        roster: &Roster,
        before: Option<&Shortfall>,
        outdated: &mut HashMap<String, serde_json::Value>,
    ) -> Result<bool, String> {
        for (entry, target) in &roster.unwritten {
            if !roster.owned.contains_key(&target.id) {
                if unwanted.may_be_replaced_by(&entries[*entry], target, before) {
                    return Ok(true);
                }
            } else if !unwanted.is_named && target.place.namespace == unwanted.child.namespace() {
                if !outdated.contains_key(&target.id) {
                    let live = self.fetch(&target.place).await?;
                    outdated.insert(target.id.clone(), live.map(|live| live.value()).unwrap_or_default());
                }
                if refers_to(&outdated[&target.id], unwanted.child.name()) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Deletes one unwanted child, or notes the marks with which it stays.
    async fn dismiss(
        &mut self,
        unwanted: &Unwanted<'_>,
        is_needed: bool,
        entries: &[Entry],
        roster: &mut Roster,
    ) -> Result<(), Halt> {
        let Unwanted { id, child, .. } = *unwanted;
        let mut marks = roster.marks.get(id).cloned().unwrap_or_else(|| Marks::found_on(child));
        let judge = entries.iter().find(|entry| {
            entry.evaluates_prune_policy
                && child.ownership.entry.as_deref() == Some(&entry.label)
                && roster.may_come_from(child, entry)
        });
        // One that is still named has had its entry's say in this reconcile.
        if let Some(entry) = judge.filter(|_| !unwanted.is_named) {
            let bindings = with_child(entry, &Vec::new(), Some(&Arc::new(child.clone())));
            marks.keep = self.keep(entry, &ObjectRef::of(child), &bindings)?;
        }
        if marks.keep == Keep::WhileNamed {
            // It is counted even if it has to stay for now, so that other CRs need not wait for its turn.
            if !self.may_destroy(child, format!("delete {child}")) {
                // Undoing the change must bring back the marks that it has.
                roster.marks.remove(id);
                return Ok(());
            }
            if !is_needed && !is_running_job(child) {
                self.delete(child, Propagation::Background).await?;
                roster.update(id, None);
                return Ok(());
            }
        }
        marks.share = marks.share.map(|share| if is_needed { share } else { Share::Released });
        roster.marks.insert(id.to_owned(), marks);
        Ok(())
    }
}
