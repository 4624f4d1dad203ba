//! Applies a manifest to a child that exists, and deals with the server's refusal.

use std::sync::Arc;

use serde_json::Value;

use super::rejection::{Rejection, cause, classify, name_frozen_fields, would_not_pass_once_deleted};
use super::sync::{Synced, Task};
use super::{Roster, Standing};
use crate::object::{Share, drift};
use crate::reconcile::{Halt, Pass, Verb};
use crate::{ApiError, Object, Propagation, World, Write, json};

impl<W: World> Pass<'_, W> {
    pub(super) async fn update(
        &mut self,
        task: Task<'_>,
        live: &Arc<Object>,
        mut manifest: Value,
        verb: Verb,
        roster: &mut Roster,
    ) -> Synced {
        let Task { entry, target, keep, .. } = task;
        let place = &target.place;
        let live = &if verb == Verb::Adopted { self.disown(live).await? } else { live.clone() };
        // Of two CRs that adopt at once, one must lose; and a body that reads `.child` fits only that version.
        if verb == Verb::Adopted || entry.child_reads.is_some() {
            manifest["metadata"]["resourceVersion"] = live.version.to_string().into();
        }
        if verb != Verb::Adopted && live.ownership.controller.is_none() && !live.ownership.is_detached() {
            self.confirm_cr().await?;
        }
        if drift::would_reset_replicas(live, &manifest) {
            let now = self.fetch(place).await?.ok_or(Halt::Stale)?;
            manifest["spec"]["replicas"] = now.value()["spec"]["replicas"].take();
            manifest["metadata"]["resourceVersion"] = now.version.to_string().into();
        }
        self.before_write(entry, place, keep).await?;
        // To the server, our patches are another writer's: the one that released it, and those of its labels.
        let force = entry.force || live.ownership.share == Some(Share::Released);
        match &live.ownership {
            found if found.revision.is_some() && (!force || self.keeps_revision(entry, live)) => {
                self.seal(
                    &mut manifest,
                    found.revision.as_deref(),
                    found.kinds.as_deref().unwrap_or_default(),
                )
                .await?;
            }
            _ => self.seal(&mut manifest, Some(&entry.revision), &roster.inventory).await?,
        }
        let mut applied =
            self.world.write(place, Write::Apply { body: &manifest, uid: &live.uid, force }).await;
        if let Err(refusal) = &applied
            && force
            && matches!(classify(refusal), Rejection::Invalid)
            && self.clear_invalid_merge(live, &manifest, refusal).await?
        {
            json::remove(&mut manifest, &["metadata", "resourceVersion"]);
            applied = self.world.write(place, Write::Apply { body: &manifest, uid: &live.uid, force }).await;
        }
        let applied = match applied {
            Ok(applied) => applied,
            Err(refusal) => return self.answer_refusal(task, live, &manifest, refusal, verb, roster).await,
        };
        if applied.as_ref().is_none_or(|applied| applied.version != live.version) {
            self.note_change(verb, place);
        }
        if let Some(lifetime) = self.lifetime(entry, target)? {
            self.scope.wake_after(lifetime);
        }
        // An adopted Secret has its age already, which the next reconcile looks at.
        self.report.again |= verb == Verb::Adopted && entry.once;
        roster.update(&target.id, applied);
        Ok(None)
    }

    async fn answer_refusal(
        &mut self,
        task: Task<'_>,
        live: &Object,
        manifest: &Value,
        refusal: ApiError,
        verb: Verb,
        roster: &mut Roster,
    ) -> Synced {
        let place = &task.target.place;
        match classify(&refusal) {
            Rejection::Replaced => Err(Halt::Stale),
            Rejection::Immutable if task.entry.recreate && verb != Verb::Adopted => {
                self.replace(task, live, manifest, roster).await
            }
            Rejection::Immutable => {
                let now = self.fetch(place).await?.ok_or(Halt::Stale)?;
                let cause = name_frozen_fields(cause(&refusal), &now.value(), manifest);
                let message = format!("{cause}; `recreate: true` would replace it");
                Err(self.refused("update", place, &ApiError { message, ..refusal }))
            }
            Rejection::Invalid | Rejection::Other => Err(self.refused("update", place, &refusal)),
        }
    }

    async fn replace(
        &mut self,
        task: Task<'_>,
        live: &Object,
        manifest: &Value,
        roster: &mut Roster,
    ) -> Synced {
        let Task { entry, target, keep, .. } = task;
        let place = &target.place;
        if let Err(refusal) = self.world.dry_run_create(place, manifest).await
            && would_not_pass_once_deleted(&refusal)
        {
            return Err(self.refused("replace", place, &refusal));
        }
        if !self.may_destroy(live, format!("replace {place}")) {
            return Ok(Some(Standing::Held(format!("{place} waits to be replaced"))));
        }
        let left = self.delete(live, Propagation::Background).await?;
        let gone = left.is_none();
        roster.update(&target.id, left);
        if gone && self.create(entry, target, keep, roster).await? {
            return Ok(None);
        }
        Ok(Some(Standing::Held(format!("{place} is being deleted, to be made anew"))))
    }
}
