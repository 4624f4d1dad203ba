//! The declarative reconciler: names the children, writes them in order, then prunes.

mod after;
mod body;
mod former;
mod generated;
mod invalid_merge;
mod jobs;
mod ownership;
mod prune;
mod rejection;
mod replacement;
mod restored;
mod returned;
mod rivals;
mod roster;
mod selection;
mod sharing;
mod siblings;
mod stamp;
mod sync;
mod update;
mod view;

use std::sync::Arc;

pub(super) use jobs::is_running_job;
use orkestra_functions::readiness;
use orkestra_functions::readiness::Readiness;
pub use ownership::holds_data;
pub(super) use replacement::Shortfall;
pub(super) use rivals::Repairs;
pub(super) use roster::{Roster, Target, checked_place};

use super::{Changed, Failure, Halt, Pass, Progress, Verb};
use crate::expr::Needs;
use crate::operator::steps::Entry;
use crate::schema::TypeRef;
use crate::{ApiError, Keep, Object, ObjectRef, Propagation, World, Write};

/// Where one child stands after a reconcile has dealt with it. Each message names the child.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Standing {
    Ready,
    Unready(String),
    /// It cannot be written yet.
    Held(String),
    Failed(String),
    /// Another writer keeps undoing our writes.
    Contested(String),
    /// It could not be evaluated or written.
    Error(String),
}

impl<'a, W: World> Pass<'a, W> {
    pub(super) async fn reconcile_children(&mut self) -> Result<Progress, Halt> {
        let children = &self.steps.children;
        let mut roster = self.roster().await;
        self.trace_roster(&roster);
        self.record_jobs(&mut roster).await?;
        let is_unchanged = self.scope.data()["status"]["observedGeneration"] == self.cr().generation;
        let wants_child = roster.entries.iter().flat_map(|named| &named.targets).any(|target| target.wanted);
        roster.has_lost_every_child =
            !self.memory.met_children && is_unchanged && wants_child && roster.children().next().is_none();
        self.find_ties(&children.entries, &roster);
        let first_view = children.read_by_entries.as_ref().map(|_| self.scope.data()["children"].clone());
        let mut standings: Vec<Vec<Standing>> = vec![Vec::new(); children.entries.len()];
        for &index in &children.order {
            let entry = &children.entries[index];
            let hold = self.awaited(index, &standings, &roster).await;
            standings[index] = self.reconcile_entry(entry, index, hold, &mut roster).await?;
        }
        // An entry may have judged an object that another wrote later in this reconcile.
        let judges_for_another = |(entry, named): (&Entry, &roster::Named)| {
            entry.id.is_some() && named.targets.iter().any(|target| target.yields && target.wanted)
        };
        self.report.again |=
            self.report.wrote && children.entries.iter().zip(&roster.entries).any(judges_for_another);

        // In the order of work, so that the cause is named ahead of what waits for it.
        let mut standings: Vec<_> =
            children.order.iter().flat_map(|index| std::mem::take(&mut standings[*index])).collect();
        // A Service that this reconcile made has not had its slices looked up, nor subscribed to.
        standings.extend(self.find_endpoint_slices(&mut roster).await.err().map(Standing::Error));
        self.finish_children(Some(&children.entries), &mut standings, &mut roster).await?;
        if let Some((reads, first_view)) = children.read_by_entries.as_ref().zip(first_view) {
            self.report.again |=
                self.report.wrote && reads.differ(&first_view, &self.scope.data()["children"]);
        }
        progress(&standings)
    }

    /// Prunes, unless the entries are not known; then brings marks and record up to date, and shows the result.
    async fn finish_children(
        &mut self,
        entries: Option<&[Entry]>,
        standings: &mut Vec<Standing>,
        roster: &mut Roster,
    ) -> Result<(), Halt> {
        self.memory.met_children = true;
        if let Some(entries) = entries {
            // An entry that makes the kind has said so already.
            let blindness = roster.blindness().cloned().map(Standing::Error);
            standings.extend(blindness.filter(|error| !standings.contains(error)));
            standings.extend(self.find_former_children(roster).await);
            standings.extend(self.prune(entries, roster).await?);
            self.trim_inventory(roster);
            self.retire_jobs(roster);
        }
        standings.extend(self.stamp_all(roster).await?);
        self.record_jobs(roster).await?;
        standings.append(&mut self.deferred);
        standings.extend(self.fights());
        let may_go = |(id, child): (&String, &Arc<Object>)| {
            let may_be_replaced = roster.unwritten.iter().any(|(_, target)| target.id == *id);
            (child.ownership.keep == Keep::WhileNamed || may_be_replaced)
                && !child.terminating
                && self.steps.is_from_earlier_revision(child)
        };
        self.settle_deletions(roster.blindness().is_none() && !roster.owned.iter().any(may_go));
        if let Some(rare) = self.memory.rare_if_any() {
            rare.unlabelled.retain(|id| roster.names(id));
            rare.managers.retain(|uid, _| roster.owned.values().any(|child| child.uid == *uid));
        }
        self.show_children(roster, true);
        Ok(())
    }

    /// Prunes as if no entry's conditions held.
    pub(super) async fn prune_all(&mut self) -> Result<(Progress, Roster), Halt> {
        let entries = &self.steps.children.entries;
        let mut roster = self.roster().await;
        for (entry, named) in entries.iter().zip(&mut roster.entries) {
            named.is_partial &= !entry.managed;
            for target in &mut named.targets {
                (target.wanted, target.managed) = (false, entry.managed && !target.place.kind.is_job());
            }
        }
        let mut standings = Vec::new();
        self.finish_children(Some(entries), &mut standings, &mut roster).await?;
        Ok((progress(&standings)?, roster))
    }

    /// Has a problem reported once the children have been dealt with.
    pub(super) fn defer(&mut self, standing: Standing) {
        if !self.deferred.contains(&standing) {
            self.deferred.push(standing);
        }
    }

    /// Leaves the children that hold data behind when their CR goes, and returns them.
    pub(super) async fn retain_data(&mut self, roster: &mut Roster) -> Result<Vec<String>, Halt> {
        let may_go = |child: &Object| child.ownership.keep != Keep::Forever && !child.terminating;
        let children: Vec<_> = roster.owned.clone().into_iter().filter(|(_, child)| may_go(child)).collect();
        for (id, child) in children {
            let mut holds_data = child.ownership.keep == Keep::WithOwner;
            if *child.type_ref() == TypeRef::new("apps/v1", "StatefulSet")
                && let Some(set) = self.fetch(&ObjectRef::of(&child)).await?.map(|set| set.value())
                && !set["spec"]["volumeClaimTemplates"][0].is_null()
            {
                holds_data |= set["spec"]["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete";
                self.note_retained(format!("the claims of {child}"));
            }
            if holds_data {
                let marks = stamp::Marks { keep: Keep::Forever, ..stamp::Marks::found_on(&child) };
                let retained = self.stamp(&child, &marks, &roster.inventory).await?;
                self.note_retained(retained.to_string());
                roster.update(&id, Some(retained));
            }
        }
        Ok(self.memory.rare().retained.clone())
    }

    fn note_retained(&mut self, what: String) {
        let retained = &mut self.memory.rare().retained;
        retained.extend((!retained.contains(&what)).then_some(what));
    }

    async fn reconcile_entry(
        &mut self,
        entry: &Entry,
        index: usize,
        hold: Option<&str>,
        roster: &mut Roster,
    ) -> Result<Vec<Standing>, Halt> {
        let mut standings = Vec::new();
        match (roster.entries[index].obstacle.clone(), hold) {
            // What it is waiting for may be just what it lacks.
            (Some(Standing::Error(_)), Some(hold)) => {
                standings.push(Standing::Held(format!("{} waits for {hold}", entry.label)))
            }
            (Some(obstacle), _) => standings.push(obstacle),
            (None, _) => {}
        }
        let targets = roster.entries[index].targets.clone();
        roster
            .unwritten
            .extend(targets.iter().filter(|target| target.is_blocked).map(|target| (index, target.clone())));
        if entry.body_needs().any_of(Needs::CHILDREN) {
            self.show_children(roster, true);
        }
        let mut settled = Vec::new();
        let mut own: Vec<_> = targets.iter().filter(|target| !target.yields).cloned().collect();
        for repetition in own.chunk_by_mut(|one, next| one.bindings == next.bindings) {
            let shares_values = siblings::shares_values(entry);
            let mut original = None;
            if shares_values {
                match self.choose_original(entry, repetition, roster).await {
                    Ok(chosen) => original = chosen,
                    Err(error) => {
                        standings.push(Standing::Error(error));
                        roster.unwritten.extend(repetition.iter().map(|target| (index, target.clone())));
                        continue;
                    }
                }
            }
            for target in repetition {
                target.original.clone_from(&original);
                let known = standings.len();
                match self.sync((index, entry), target, hold, roster).await {
                    Ok(None) => {
                        if shares_values && original.is_none() {
                            original = roster.owned.get(&target.id).cloned();
                        }
                        settled.push(&*target);
                    }
                    Ok(Some(standing)) => standings.push(standing),
                    Err(Halt::Failed(failure)) => standings.push(Standing::Error(failure.message)),
                    Err(halt) => return Err(halt),
                }
                self.trace_standing(index, target, standings.get(known), None);
            }
        }
        let live: Vec<_> = targets.iter().filter_map(|target| roster.live(target)).collect();
        self.find_binding_modes(live).await;
        if !entry.ready_when.is_empty() {
            self.show_children(roster, true);
        }
        for target in settled.into_iter().filter(|target| target.wanted || !target.managed) {
            let standing = roster.live(target).map(|child| self.standing(entry, target, child));
            self.trace_standing(index, target, standing.as_ref(), roster.live(target));
            standings.extend(standing);
        }
        // What comes `after` this entry waits for its objects, even those that another entry writes.
        for target in targets.iter().filter(|target| entry.id.is_some() && target.yields && target.wanted) {
            standings.push(match roster.live(target) {
                Some(child) => self.standing(entry, target, child),
                None => Standing::Unready(format!("{} does not exist yet", target.place)),
            });
        }
        Ok(standings)
    }

    pub(super) fn standing(&mut self, entry: &Entry, target: &Target, child: &Object) -> Standing {
        if let Some(cause) = &child.unreadable {
            return Standing::Error(format!("{child} cannot be read: {cause}"));
        }
        if entry.ready_when.is_empty() {
            return self.standing_by_kind(child);
        }
        let bindings: Vec<_> =
            target.bindings.iter().cloned().chain([("child".to_owned(), child.value())]).collect();
        match self.scope.within(entry.import, &bindings, |scope| entry.ready_when.unmet(scope)) {
            Ok(None) => Standing::Ready,
            Ok(Some(unmet)) => Standing::Unready(format!(
                "{child} is not ready: readyWhen does not hold for {}",
                unmet.label
            )),
            Err(error) => Standing::Error(format!("{child}: {error}")),
        }
    }

    fn standing_by_kind(&self, child: &Object) -> Standing {
        match readiness::in_cluster(&child.value(), &self.scope) {
            Readiness::Ready => Standing::Ready,
            Readiness::Waiting(why) => Standing::Unready(format!("{child} is not ready: {why}")),
            Readiness::Failed(why) => Standing::Failed(format!("{child} has failed: {why}")),
        }
    }

    /// Deletes an object, and returns what is left of it while it terminates.
    pub(super) async fn delete(
        &mut self,
        object: &Object,
        propagation: Propagation,
    ) -> Result<Option<Arc<Object>>, Halt> {
        match self.world.write(&ObjectRef::of(object), Write::Delete(object, propagation)).await {
            Ok(left) => {
                self.note_change(Verb::Deleted, &ObjectRef::of(object));
                Ok(left)
            }
            // It is gone, or another object has its name.
            Err(ApiError { code: 404 | 409, .. }) => Ok(None),
            Err(refusal) => Err(format!("cannot delete {object}: {refusal}").into()),
        }
    }

    pub(super) fn note_change(&mut self, verb: Verb, place: &ObjectRef) {
        self.report.wrote = true;
        self.report.changes.push(Changed { verb, object: place.to_string(), details: Vec::new() });
    }
}

pub(super) fn progress(standings: &[Standing]) -> Result<Progress, Halt> {
    const MOST_NAMED: usize = 3;
    let summary = |pick: fn(&Standing) -> Option<&String>| {
        let mut messages: Vec<_> = standings.iter().filter_map(pick).map(String::as_str).collect();
        messages.dedup();
        let more = messages
            .len()
            .checked_sub(MOST_NAMED)
            .filter(|more| *more > 0)
            .map(|more| format!("; and {more} more"));
        messages.truncate(MOST_NAMED);
        (!messages.is_empty()).then(|| messages.join("; ") + &more.unwrap_or_default())
    };
    if let Some(message) =
        summary(|standing| if let Standing::Error(why) = standing { Some(why) } else { None })
    {
        return Err(message.into());
    }
    if let Some(message) =
        summary(|standing| if let Standing::Failed(why) = standing { Some(why) } else { None })
    {
        return Err(Halt::Failed(Failure { reason: "ChildFailed", message, retry: false }));
    }
    if let Some(message) =
        summary(|standing| if let Standing::Contested(why) = standing { Some(why) } else { None })
    {
        return Err(Halt::Failed(Failure { reason: "FieldConflict", message, retry: false }));
    }
    let awaited =
        summary(
            |standing| {
                if let Standing::Unready(why) | Standing::Held(why) = standing { Some(why) } else { None }
            },
        );
    Ok(match awaited {
        Some(why) if standings.iter().any(|standing| matches!(standing, Standing::Held(_))) => {
            Progress::Held(why)
        }
        Some(why) => Progress::Unready(why),
        None => Progress::Ready,
    })
}
