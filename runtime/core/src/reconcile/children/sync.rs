//! Brings one child to what its entry says.

use std::sync::{Arc, LazyLock};

use serde_json::Value;

use super::generated::keep_generated_values;
use super::jobs::{previous_job, withhold_ttl};
use super::ownership::{owner_of, with_child};
use super::rejection::cause;
use super::restored::UNKNOWN_HASH;
use super::stamp::Marks;
use super::{Roster, Standing, Target};
use crate::expr::Needs;
use crate::object::drift;
use crate::operator::steps::Entry;
use crate::reconcile::{Halt, Pass, Verb};
use crate::{ApiError, Keep, Object, ObjectRef, Reads, World, Write, json};

/// What is read of an object that stands at a child's place without being ours.
pub(super) static EVERYTHING: LazyLock<Arc<Reads>> = LazyLock::new(|| Arc::new(Reads::whole()));

/// Nothing if the child is as it should be; otherwise why it is not.
pub(super) type Synced = Result<Option<Standing>, Halt>;

/// One child being dealt with.
#[derive(Clone, Copy)]
pub(super) struct Task<'a> {
    pub entry: &'a Entry,
    pub target: &'a Target,
    pub keep: Keep,
    /// The entry that it comes `after` and that is not ready.
    hold: Option<&'a str>,
}

impl Task<'_> {
    fn held(&self) -> Option<Standing> {
        self.hold.map(|hold| Standing::Held(format!("{} waits for {hold}", self.target.place)))
    }
}

impl<W: World> Pass<'_, W> {
    pub(super) async fn sync(
        &mut self,
        (index, entry): (usize, &Entry),
        target: &Target,
        hold: Option<&str>,
        roster: &mut Roster,
    ) -> Synced {
        if !target.wanted && !roster.owned.contains_key(&target.id) {
            return Ok(None);
        }
        let task = Task { entry, target, keep: self.keep_of(entry, target, roster.live(target))?, hold };
        let synced = if target.wanted { self.sync_wanted(task, roster).await } else { Ok(None) };
        if matches!(synced, Err(Halt::Stale | Halt::Gone)) {
            return synced;
        }
        if matches!(synced, Ok(Some(_)) | Err(_)) {
            roster.unwritten.push((index, target.clone()));
        }
        // Even a child that is held or cannot be updated must not be lost with its CR, once it is retained.
        let marked = self.choose_marks(task, matches!(synced, Ok(None)), roster);
        synced.and_then(|standing| Ok(marked.map(|()| standing)?))
    }

    fn keep_of(
        &mut self,
        entry: &Entry,
        target: &Target,
        live: Option<&Arc<Object>>,
    ) -> Result<Keep, String> {
        self.keep(entry, &target.place, &with_child(entry, &target.bindings, live))
    }

    fn choose_marks(&mut self, task: Task<'_>, is_synced: bool, roster: &mut Roster) -> Result<(), String> {
        let Task { entry, target, mut keep, .. } = task;
        let Some(child) = roster.owned.get(&target.id) else { return Ok(()) };
        if entry.child_reads.is_some() {
            keep = self.keep_of(entry, target, Some(child))?;
        }
        let (own, found) = (Marks::of(entry, &target.place, keep), Marks::found_on(child));
        // A child takes the new revision once that is known to neither delete nor replace it.
        let only_creates = !entry.managed || target.place.kind.is_job();
        let is_spared = if target.wanted { is_synced || !entry.has_side_effects() } else { only_creates };
        let is_spared = is_spared && !self.keeps_revision(entry, child);
        let marks = Marks {
            revision: if is_spared { own.revision } else { found.revision },
            share: if target.wanted { own.share } else { found.share },
            ..own
        };
        roster.marks.insert(target.id.clone(), marks);
        Ok(())
    }

    async fn sync_wanted(&mut self, task: Task<'_>, roster: &mut Roster) -> Synced {
        let Task { entry, target, .. } = task;
        let place = &target.place;
        if self.source_of(entry, target)?.is_some_and(|source| source.key() == place.key()) {
            return Ok(None);
        }
        if self.has_run(entry, target, roster).await? {
            return Ok(None);
        }
        let mut live = roster.live(target).cloned();
        // After a restart, a child that is missing is more likely someone else's than deleted.
        let reconciled_before = !self.scope.data()["status"]["observedGeneration"].is_null();
        if live.is_none() && !self.memory.met_children && reconciled_before {
            live = self.fetch(place).await?;
        }
        if live.is_none() {
            if let Some(standing) = task.held().or_else(|| previous_job(entry, target, roster)) {
                return Ok(Some(standing));
            }
            if self.create(entry, target, task.keep, roster).await? {
                return Ok(None);
            }
            live = Some(self.fetch(place).await?.ok_or(Halt::Stale)?);
        }
        let Some(mut live) = live else { return Ok(None) };
        if self.is_restored(&live) {
            live = self.take_up(&live).await?;
            // The reconciler took it for missing, and may have made up new values for it.
            if !entry.is_declared {
                return Err(Halt::Stale);
            }
        }
        if self.is_ours(&live) && !self.steps.on_delete.has_made(&live) {
            roster.update(&target.id, Some(live.clone()));
        }
        let standing = if entry.child_reads.is_some() {
            let keep = self.keep_of(entry, target, Some(&live))?;
            let target =
                &Target { bindings: with_child(entry, &target.bindings, Some(&live)), ..target.clone() };
            self.sync_existing(Task { target, keep, ..task }, &live, roster).await
        } else {
            self.sync_existing(task, &live, roster).await
        };
        if !roster.owned.contains_key(&target.id) && !self.find_shared(entry, target, &mut roster.found) {
            // It is not watched as a child, so it is watched by name.
            self.memory.rare().unlabelled.insert(target.id.clone());
            match self.look_up(place, &EVERYTHING).await? {
                Some(found) => drop(roster.found.insert(target.id.clone(), found)),
                None => return Err(Halt::Stale),
            }
        }
        standing
    }

    pub(in crate::reconcile) async fn fetch(
        &mut self,
        place: &ObjectRef,
    ) -> Result<Option<Arc<Object>>, String> {
        self.world.fetch(place).await.map_err(|refusal| format!("cannot read {place}: {refusal}"))
    }

    /// Creates a child; false if something is there already.
    pub(in crate::reconcile) async fn create(
        &mut self,
        entry: &Entry,
        target: &Target,
        keep: Keep,
        roster: &mut Roster,
    ) -> Result<bool, Halt> {
        let place = &target.place;
        let mut body = self.render(entry, target).await?;
        self.mark(&mut body.manifest, place, &Marks::of(entry, place, keep));
        if place.kind.is_job() && !entry.outlives_cr {
            withhold_ttl(&mut body.manifest);
        }
        self.before_write(entry, place, keep).await?;
        self.seal(&mut body.manifest, Some(&entry.revision), &roster.inventory).await?;
        let mut created = match self.world.write(place, Write::Create(&body.manifest)).await {
            Ok(created) => created,
            Err(ApiError { code: 409, .. }) => return Ok(false),
            Err(refusal) => return Err(self.refused("create", place, &refusal)),
        };
        self.note_change(Verb::Created, place);
        if let Some((status, child)) = body.status.zip(created.clone()) {
            match self.world.write(place, Write::PatchStatus(&status, &child)).await {
                Ok(patched) => created = patched,
                // Its own controller was quicker, and knows better.
                Err(ApiError { code: 409, .. }) => {}
                Err(refusal) => self.skip(format!("{place} did not get its initial status: {refusal}")),
            }
        }
        if let Some(lifetime) = self.lifetime(entry, target)? {
            self.scope.wake_after(lifetime);
        }
        roster.update(&target.id, created);
        Ok(true)
    }

    async fn sync_existing(&mut self, task: Task<'_>, live: &Arc<Object>, roster: &mut Roster) -> Synced {
        let Task { entry, target, keep, .. } = task;
        let place = &target.place;
        if live.terminating {
            return Ok(Some(Standing::Held(format!("{place} is being deleted"))));
        }
        let ours = self.is_ours(live);
        if !ours && !self.may_adopt(task, live).await? {
            return Ok(None);
        }
        if ours && !target.managed && !self.is_due_for_renewal(entry, target, live)? {
            self.tell_if_outdated(task, live).await;
            return Ok(None);
        }
        let mut manifest = match (self.render(entry, target).await, task.held()) {
            (Ok(body), _) => body.manifest,
            (Err(_), Some(held)) => return Ok(Some(held)),
            (Err(error), None) => return Err(error.into()),
        };
        if !ours && entry.once && target.original.is_none() {
            keep_generated_values(&live.value(), &mut manifest);
        }
        self.mark(&mut manifest, place, &Marks::of(entry, place, keep));
        let is_current = |manifest: &Value| ours && drift::is_current(live, manifest, &place.kind);
        if is_current(&manifest)
            || (self.yield_placeholders(live, &mut manifest).await? && is_current(&manifest))
        {
            return Ok(None);
        }
        if let Some(held) = task.held() {
            return Ok(Some(held));
        }
        if ours
            && entry.generates_anew()
            && target.original.is_none()
            && live.ownership.revision.is_some()
            && !self.may_destroy(live, format!("replace the values of {place}"))
        {
            return Ok(Some(Standing::Held(format!("{place} waits for new values"))));
        }
        let verb = match ours {
            false => Verb::Adopted,
            true if drift::is_outdated(live, &manifest, &place.kind) => Verb::Updated,
            true => Verb::Repaired,
        };
        if verb == Verb::Repaired && entry.force {
            self.note_repair(&target.id, live, &manifest).await?;
        }
        self.update(task, live, manifest, verb, roster).await
    }

    pub(super) async fn before_write(
        &mut self,
        entry: &Entry,
        place: &ObjectRef,
        keep: Keep,
    ) -> Result<(), Halt> {
        if let Some(sleep) = entry.sleep {
            self.world.sleep(sleep).await;
        }
        self.prepare_to_own(place, keep).await
    }

    pub(super) fn refused(&mut self, verb: &str, place: &ObjectRef, refusal: &ApiError) -> Halt {
        self.report.schema_may_be_stale |= !place.kind.built_in;
        self.report.refused.push(place.clone());
        // The server shows a value as it got it, which a template may have made of a secret.
        let cause = cause(refusal);
        let cause =
            if self.scope.secrets.is_empty() { cause.into() } else { crate::expr::without_values(cause) };
        format!("cannot {verb} {place}: {cause}").into()
    }

    /// Whether to take over an object that is not ours. If not, an entry that only creates is content.
    async fn may_adopt(&mut self, task: Task<'_>, stranger: &Object) -> Result<bool, Halt> {
        let Task { entry, target, .. } = task;
        let is_job = target.place.kind.is_job();
        if entry.shared
            && let Some(is_held) = self.is_held(stranger).await?
        {
            return Ok(!is_held && !is_job);
        }
        let adopts =
            self.switch(entry, &target.bindings, entry.adopt.as_ref())?.unwrap_or(entry.shared) && !is_job;
        let problem = match (adopts, owner_of(stranger)) {
            (true, _) => match self.living_owner(stranger).await? {
                Some(owner) => format!("belongs to {owner}"),
                None => return Ok(true),
            },
            (false, Some(owner)) => format!(
                "belongs to another owner, {} {}",
                json::text(&owner, &["kind"]),
                json::text(&owner, &["name"])
            ),
            (false, None) => {
                "was not made for this CR; delete it, or set `adopt: true` to take it over".to_owned()
            }
        };
        if target.managed {
            Err(format!("{stranger} already exists and {problem}").into())
        } else {
            Ok(false)
        }
    }

    /// Says so if a child that is never updated is no longer what the Katalog renders.
    async fn tell_if_outdated(&mut self, task: Task<'_>, live: &Object) {
        let Task { entry, target, .. } = task;
        let is_restored = live.ownership.hash.as_deref() == Some(UNKNOWN_HASH);
        if entry.once || is_restored || entry.body.needs().any_of(Needs::RANDOM | Needs::CLOCK) {
            return;
        }
        let Ok(body) = self.render(entry, target).await else { return };
        // The hash covers how the child was to be kept when it was made, which may have changed since.
        let differs = |keep| {
            let mut manifest = body.manifest.clone();
            self.mark(&mut manifest, &target.place, &Marks::of(entry, &target.place, keep));
            drift::is_outdated(live, &manifest, &target.place.kind)
        };
        if [Keep::WhileNamed, Keep::WithOwner, Keep::Forever].into_iter().all(differs) {
            let why = if target.place.kind.is_job() {
                "a Job is never updated: put what should run it again into its name"
            } else {
                "this entry only creates: move it to onReconcile, or add `reconcile: true`, to keep the child up to date"
            };
            self.notice(format!(
                "{live} differs from what the Katalog now renders, and is left as it is. {}",
                self.scope.error(entry.span, why)
            ));
        }
    }
}
